// SPDX-License-Identifier: MIT
#include "hog.h"

#include <math.h>

#include "api_cuda.h"

#define HOG_THREADS 1024
/* A multiprocessor holds this many such blocks at once. */
#define BLOCKS_PER_SM 2
#define SIMULATED_HOG_THREADS 32
/* Batches in flight: the queue never runs dry while we wait for the oldest. */
#define BACKLOG 4
#define LEAD_TIME (5 * NSEC_PER_MSEC)
#define TUNING_ROUNDS 4
#define TUNING_TIME (20 * NSEC_PER_MSEC)

/*
 * What an order's arg holds. The GPU's size is part of it, because a client that has been given
 * only some of the multiprocessors is told of no others, and would make itself a smaller kernel.
 */
union hog_arg {
	struct {
		uint16_t kind;
		uint16_t multiprocessors;
		uint32_t steps;
	};
	uint64_t all;
};

static const struct {
	uint64_t duration;
	uint32_t waves;
	uint32_t batch;
} kinds[HOG_KIND_COUNT] = {
	[HOG_SHORT] = { 50 * NSEC_PER_USEC, 1, 40 },
	[HOG_LONG] = { 2 * NSEC_PER_MSEC, 10, 1 },
};

/* What an agent keeps for each kind. */
struct load {
	uint64_t words;
	uint32_t blocks, threads, batch;
	uint32_t steps;
	uint64_t total_steps;
	void *events[BACKLOG];
};

static int load_make(struct session *session, union hog_arg arg, struct load *load)
{
	int err = 0;

	load->blocks = kinds[arg.kind].waves * BLOCKS_PER_SM * arg.multiprocessors;
	load->threads = session->simulated ? SIMULATED_HOG_THREADS : HOG_THREADS;
	load->batch = kinds[arg.kind].batch;
	for (size_t i = 0; !err && i < BACKLOG; i++)
		err = DRIVER_CALL(session, cuEventCreate, &load->events[i],
				  CU_EVENT_DISABLE_TIMING);
	return err ? err : words_make(session, (size_t)load->blocks * load->threads, &load->words);
}

static int load_get(struct session *session, const struct order *order, struct load **load)
{
	static struct load loads[HOG_KIND_COUNT];
	union hog_arg arg = { .all = order->arg };

	*load = &loads[arg.kind];
	(*load)->steps = arg.steps;
	return (*load)->words ? 0 : load_make(session, arg, *load);
}

static int load_launch(struct session *session, struct load *load, uint32_t count)
{
	struct affine step = ADVANCE_STEP;
	void *args[] = { &load->words, &load->steps, &step.multiplier, &step.increment };
	int err = 0;

	for (uint32_t i = 0; !err && i < count; i++) {
		err = DRIVER_CALL(session, cuLaunchKernel, session->kernels[KERNEL_ADVANCE],
				  load->blocks, 1, 1, load->threads, 1, 1, 0, session->stream, args,
				  NULL);
		load->total_steps += load->steps;
	}
	return err;
}

static int load_check(struct session *session, const struct load *load)
{
	const struct affine effect = affine_of_steps(load->total_steps);

	return words_check(session, load->words, &effect, 1, (size_t)load->blocks * load->threads);
}

/*
 * Runs until a batch ends after @end. Each batch counts by the part of its time, from the end of
 * the one before, that lies between @start and @end; so the count has no rounding error.
 */
static int load_run(struct session *session, struct load *load, uint64_t start, uint64_t end,
		    double *rate)
{
	uint64_t previous = now_ns();
	double batches = 0;
	int err = 0;

	start = max_u64(start, previous);
	end = max_u64(end, start + NSEC_PER_MSEC);
	for (uint64_t i = 0; !err && previous < end; i++) {
		void *event = load->events[i % BACKLOG];

		if (i >= BACKLOG) {
			uint64_t now;

			err = DRIVER_CALL(session, cuEventSynchronize, event);
			now = max_u64(now_ns(), previous + 1);
			batches += (double)(clamp_u64(now, start, end) -
					    clamp_u64(previous, start, end)) /
				   (double)(now - previous);
			previous = now;
		}
		if (!err)
			err = load_launch(session, load, load->batch);
		if (!err)
			err = DRIVER_CALL(session, cuEventRecord, event, session->stream);
	}
	*rate = batches * load->batch * NSEC_PER_SEC / (double)(end - start);
	return err;
}

int task_hog(struct session *session, const struct order *order, struct outcome *outcome)
{
	struct load *load;
	int err = load_get(session, order, &load);

	outcome_start(outcome);
	if (!err)
		err = load_run(session, load, order->start + order->settle, order->end,
			       &outcome->value);
	outcome_stop(outcome);
	return err ? err : load_check(session, load);
}

int task_paced(struct session *session, const struct order *order, struct outcome *outcome)
{
	struct load *load;
	int err = load_get(session, order, &load);

	outcome_start(outcome);
	while (!err && now_ns() < order->end) {
		err = load_launch(session, load, 1);
		if (!err)
			err = session_sync(session);
		sleep_until(outcome->start + ++outcome->count * order->period);
	}
	outcome_stop(outcome);
	outcome->value = outcome_rate(outcome);
	return err ? err : load_check(session, load);
}

struct order hog_order(const struct hog *hog, uint64_t duration)
{
	uint64_t start = now_ns() + LEAD_TIME, settle = window(HOG_SETTLE_TIME);

	return (struct order){ .start = start,
			       .end = start + settle + window(duration),
			       .arg = hog->arg,
			       .settle = settle };
}

static int hog_time(struct contender *contender, struct hog *hog, uint64_t duration)
{
	struct order order = hog_order(hog, 0);
	struct outcome outcome = { 0 };
	int err;

	order.settle = window(TUNING_TIME) / 2;
	order.end = order.start + order.settle + window(duration);
	crew_send(&contender->pool, 0, task_hog, &order);
	err = crew_collect(&contender->pool, 0, &outcome);
	hog->seconds = 1 / outcome.value;
	return err;
}

static int task_count_multiprocessors(struct session *session, const struct order *order,
				      struct outcome *outcome)
{
	int count = 0;
	int err = DRIVER_CALL(session, cuDeviceGetAttribute, &count,
			      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);

	outcome->count = session->simulated ? 1 : count;
	return err;
}

int hog_get(struct contender *contender, enum hog_kind kind, struct hog *hog)
{
	static struct hog tuned[HOG_KIND_COUNT];
	struct outcome size = { 0 };
	double steps = 1000;
	int err;

	*hog = tuned[kind];
	if (hog->arg)
		return 0;
	err = crew_run(&contender->pool, 1, task_count_multiprocessors, 0, 0, &size);
	for (int round = 1; !err && round <= TUNING_ROUNDS; round++) {
		union hog_arg arg = { { kind, size.count, (uint32_t)fmax(steps, 1) } };

		hog->arg = arg.all;
		/* The last round gives the duration that shares are worked out from. */
		err = hog_time(contender, hog,
			       round < TUNING_ROUNDS ? TUNING_TIME : 5 * TUNING_TIME);
		steps *= (double)kinds[kind].duration / NSEC_PER_SEC / hog->seconds;
	}
	if (!err)
		tuned[kind] = *hog;
	return err;
}
