// SPDX-License-Identifier: MIT
/* Task lists. */
#include <poll.h>
#include <semaphore.h>

#include "library/rig.h"

#define TASKS 60
#define WORDS 96

enum {
	MIX = 7,
	BOTH = 0,
	INCREMENT = INT32_MAX,
	TRAP = 3,
};

/**
 * struct plan - a list of tasks that each mix one row of words into another
 * @rig: its client
 * @pipeline: has all the kernels
 * @tasks: as first made, task i mixes row i in place
 * @salts: their parameters
 * @after: room for their dependencies
 * @rows: their buffers
 * @words: in those
 * @expected: starts out the same
 * @order: the tasks, as note_done() heard of them
 * @done: how many
 * @messages: what it heard of each that failed
 */
struct plan {
	struct rig rig;
	struct gpuplex_pipeline *pipeline;
	struct gpuplex_task tasks[TASKS];
	uint32_t salts[TASKS];
	size_t after[TASKS][2];
	struct gpuplex_span rows[TASKS];
	uint32_t words[TASKS][WORDS];
	uint32_t expected[TASKS][WORDS];
	size_t order[TASKS];
	size_t done;
	char messages[TASKS][GPUPLEX_MAX_MESSAGE];
};

static struct plan plan;

static void plan_make(unsigned int depth)
{
	struct rig *rig = &plan.rig;

	assert_done(gpuplex_pipeline_create(rig->client, depth, &plan.pipeline));
	assert_done(gpuplex_pipeline_register(plan.pipeline, MIX, rig_kernel(rig, "task_mix")));
	assert_done(gpuplex_pipeline_register(plan.pipeline, BOTH, rig_kernel(rig, "task_both")));
	assert_done(gpuplex_pipeline_register(plan.pipeline, TRAP, rig_kernel(rig, "task_trap")));
	assert_done(gpuplex_pipeline_register(plan.pipeline, INCREMENT,
					      rig_kernel(rig, "task_increment")));
	pattern_fill(plan.words, sizeof(plan.words), 1);
	memcpy(plan.expected, plan.words, sizeof(plan.words));
	for (size_t i = 0; i < TASKS; i++) {
		plan.salts[i] = 1000 + i;
		plan.rows[i] = (struct gpuplex_span){ plan.words[i], sizeof(plan.words[i]) };
		plan.tasks[i] = (struct gpuplex_task){
			.kernel = MIX,
			.flags = GPUPLEX_TASK_IN_PLACE,
			.range.size = { WORDS },
			.params = { &plan.salts[i], sizeof(plan.salts[i]) },
			.inputs = &plan.rows[i],
			.input_count = 1,
			.after = plan.after[i],
			.error = 1,
		};
	}
}

static void plan_open(unsigned int depth)
{
	rig_open(&plan.rig, daemon_shared());
	plan_make(depth);
}

static void plan_after(size_t task, size_t other)
{
	plan.after[task][plan.tasks[task].after_count++] = other;
}

static void note_done(void *data, struct gpuplex_task *task)
{
	size_t index = task - plan.tasks;

	plan.order[plan.done++] = index;
	if (task->error)
		memcpy(plan.messages[index], gpuplex_error()->message, GPUPLEX_MAX_MESSAGE);
}

static int plan_run(size_t count)
{
	assert_done(gpuplex_pipeline_start(plan.pipeline, plan.tasks, count, note_done, NULL));
	return gpuplex_pipeline_wait(plan.pipeline, GPUPLEX_NO_DEADLINE);
}

static void plan_finish(void)
{
	ck_assert(!memcmp(plan.words, plan.expected, sizeof(plan.words)));
	gpuplex_close(plan.rig.client);
}

/* Each task but the last mixes a later one's output, so the list runs against its order. */
TEST_LOOP(a_task_sees_the_outputs_of_those_it_waits_for, 3)
{
	uint16_t seed[3] = { _i };
	bool finished[TASKS] = { 0 };

	plan_open(_i == 2 ? GPUPLEX_PIPELINE_MAX_DEPTH : _i);
	mix_on_cpu(plan.expected[TASKS - 1], WORDS, plan.salts[TASKS - 1]);
	for (size_t i = TASKS - 1; i--;) {
		size_t source = i + 1 + nrand48(seed) % (TASKS - 1 - i);

		plan_after(i, source);
		plan_after(i, i + 1 + nrand48(seed) % (TASKS - 1 - i));
		plan.tasks[i].flags = 0;
		plan.tasks[i].inputs = &plan.rows[source];
		plan.tasks[i].outputs = &plan.rows[i];
		plan.tasks[i].output_count = 1;
		memcpy(plan.expected[i], plan.expected[source], sizeof(plan.expected[i]));
		mix_on_cpu(plan.expected[i], WORDS, plan.salts[i]);
	}
	assert_done(plan_run(TASKS));

	ck_assert_uint_eq(plan.done, TASKS);
	for (size_t i = 0; i < TASKS; i++) {
		const struct gpuplex_task *task = &plan.tasks[plan.order[i]];

		ck_assert_int_eq(task->error, 0);
		for (size_t k = 0; k < task->after_count; k++)
			ck_assert(finished[task->after[k]]);
		finished[plan.order[i]] = true;
	}
	plan_finish();
}

TEST(several_buffers_arrive_in_order_and_outputs_start_at_zero)
{
	uint32_t *total, sum = 0;
	struct gpuplex_span outputs[2];

	plan_open(1);
	assert_done(gpuplex_host_alloc(plan.rig.client, sizeof(*total), (void **)&total,
				       &(uint64_t){ 0 }));
	outputs[0] = plan.rows[2];
	outputs[1] = (struct gpuplex_span){ total, sizeof(*total) };
	plan.tasks[0] = (struct gpuplex_task){ .kernel = BOTH,
					       .range.size = { WORDS },
					       .inputs = plan.rows,
					       .input_count = 2,
					       .outputs = outputs,
					       .output_count = 2 };
	plan.tasks[1] = plan.tasks[0];
	/* This kernel takes the buffer once, where task_mix takes it twice. */
	plan.tasks[3].kernel = INCREMENT;
	plan.tasks[2].range.size[0] = 0;
	assert_done(plan_run(4));
	for (int i = 0; i < WORDS; i++) {
		sum += plan.expected[0][i];
		plan.expected[2][i] = plan.expected[0][i] + plan.expected[1][i];
		plan.expected[3][i]++;
	}
	ck_assert_uint_eq(*total, sum);
	plan_finish();
}

TEST(large_host_buffers_are_copied_whole)
{
	enum {
		SIZE = (5 << 20) + 4,
		COUNT = 3
	};
	uint32_t *expected = pattern_make(SIZE, 1);

	plan_open(0);
	for (size_t i = 0; i < COUNT; i++) {
		plan.rows[i].size = SIZE;
		assert_done(gpuplex_host_alloc(plan.rig.client, SIZE, &plan.rows[i].data,
					       &(uint64_t){ 0 }));
		memcpy(plan.rows[i].data, expected, SIZE);
		plan.salts[i] = 5;
	}
	assert_done(plan_run(COUNT));
	mix_on_cpu(expected, WORDS, 5);
	for (size_t i = 0; i < COUNT; i++)
		ck_assert(!memcmp(plan.rows[i].data, expected, SIZE));
	free(expected);
	plan_finish();
}

TEST(a_failed_task_cancels_its_dependents_and_no_other)
{
	static const struct {
		int error;
		const char *message;
	} outcomes[] = {
		{ ENOENT, "task 0: no kernel is registered with the id 99" },
		{ E2BIG, "task 1: " },
		{ EINVAL, "has 5 parameters" },
		{ EFAULT, "argument 2 (input)" },
		{ EINVAL, "needs an input" },
		{ ECANCELED, "waits for task 1" },
		{ ECANCELED, "waits for task 5" },
	};

	plan_open(2);
	plan.tasks[0].kernel = 99;
	plan.tasks[1].range.shared = 1 << 30;
	plan.tasks[2].kernel = BOTH;
	plan.rows[3].data = NULL;
	plan.tasks[4].input_count = 0;
	plan_after(5, 1);
	plan_after(6, 5);
	plan_after(6, 7);
	ck_assert_int_lt(plan_run(TASKS), 0);
	ck_assert_int_ne(gpuplex_error()->error, ECANCELED);
	for (size_t i = 0; i < TASKS; i++) {
		if (i < ARRAY_SIZE(outcomes)) {
			ck_assert_int_eq(plan.tasks[i].error, -outcomes[i].error);
			assert_contains(plan.messages[i], outcomes[i].message);
		} else {
			ck_assert_int_eq(plan.tasks[i].error, 0);
			mix_on_cpu(plan.expected[i], WORDS, plan.salts[i]);
		}
	}
	assert_done(gpuplex_pipeline_run(plan.pipeline, NULL, 0));
	plan_finish();
}

TEST(a_lost_context_cancels_the_rest)
{
	rig_open_private(&plan.rig);
	plan_make(1);
	plan.tasks[1] = (struct gpuplex_task){ .kernel = TRAP, .range.size = { 1 } };
	assert_fails(plan_run(TASKS), EIO, "task 1");
	mix_on_cpu(plan.expected[0], WORDS, plan.salts[0]);
	ck_assert(plan.tasks[0].error == 0 && plan.tasks[1].error == -EIO);
	for (size_t i = 2; i < TASKS; i++)
		ck_assert_int_eq(plan.tasks[i].error, -ECANCELED);
	plan_finish();
}

TEST(a_fault_is_reported_ahead_of_a_large_download)
{
	enum {
		SIZE = 5 << 20
	};
	uint32_t *before = pattern_make(SIZE, 1);

	rig_open_private(&plan.rig);
	plan_make(1);
	plan.rows[0].size = SIZE;
	assert_done(gpuplex_host_alloc(plan.rig.client, SIZE, &plan.rows[0].data, NULL));
	memcpy(plan.rows[0].data, before, SIZE);
	/* The kernel reads its salt through a null pointer. */
	plan.tasks[0].params.size = 0;
	assert_fails(plan_run(1), EFAULT, "task 0");
	ck_assert(!memcmp(plan.rows[0].data, before, SIZE));
	free(before);
	plan_finish();
}

TEST_ONCE(a_list_that_cannot_finish_is_refused_whole)
{
	struct gpuplex_pipeline *deep;

	plan_open(0);
	plan_after(0, 5);
	plan_after(5, 1);
	plan_after(5, 6);
	plan_after(6, 7);
	plan_after(7, 5);
	assert_fails(gpuplex_pipeline_run(plan.pipeline, plan.tasks, 8), EINVAL,
		     "task 5 is in a cycle, by waiting for task 6");
	assert_fails(gpuplex_pipeline_run(plan.pipeline, plan.tasks, 7), EINVAL,
		     "task 6 waits for task 7, in a list of 7");
	plan.after[0][0] = 0;
	assert_fails(gpuplex_pipeline_run(plan.pipeline, plan.tasks, 2), EINVAL, "cycle");
	ck_assert_int_eq(plan.tasks[1].error, 1);
	assert_fails(gpuplex_pipeline_register(plan.pipeline, MIX, rig_kernel(&plan.rig, "empty")),
		     EINVAL, "already");
	assert_fails(
		gpuplex_pipeline_create(plan.rig.client, GPUPLEX_PIPELINE_MAX_DEPTH + 1, &deep),
		E2BIG, "");
	plan_finish();
}

static void await_permit(void *data, struct gpuplex_task *task)
{
	while (sem_wait(data))
		;
}

TEST_ONCE(the_end_of_a_list_can_be_polled_for)
{
	struct pollfd ready = { .events = POLLIN };
	sem_t permits;

	sem_init(&permits, 0, 0);
	plan_open(0);
	ready.fd = gpuplex_pipeline_poll_fd(plan.pipeline);
	for (int round = 0; round < 2; round++) {
		assert_done(gpuplex_pipeline_start(plan.pipeline, plan.tasks, 1, await_permit,
						   &permits));
		assert_fails(gpuplex_pipeline_run(plan.pipeline, NULL, 0), EBUSY, "not finished");
		assert_fails(gpuplex_pipeline_wait(plan.pipeline, now_ns() + NSEC_PER_MSEC), ETIME,
			     "");
		ck_assert_int_le(poll(&ready, 1, 0), 0);
		sem_post(&permits);
		EVENTUALLY(poll(&ready, 1, 0) == 1);
		assert_done(gpuplex_pipeline_wait(plan.pipeline, 0));
		mix_on_cpu(plan.expected[0], WORDS, plan.salts[0]);
	}
	plan_finish();
}

TEST_ONCE(destroying_a_pipeline_finishes_or_cancels_every_task)
{
	plan_open(0);
	assert_done(gpuplex_pipeline_start(plan.pipeline, plan.tasks, TASKS, note_done, NULL));
	assert_done(gpuplex_pipeline_destroy(plan.pipeline));
	ck_assert_uint_eq(plan.done, TASKS);
	for (size_t i = 0; i < TASKS; i++) {
		if (plan.tasks[i].error)
			ck_assert_int_eq(plan.tasks[i].error, -ECANCELED);
		else
			mix_on_cpu(plan.expected[i], WORDS, plan.salts[i]);
	}
	EVENTUALLY(client_usage(plan.rig.client).memory == 0);
	plan_finish();
}

TEST_ONCE(memory_follows_the_depth_and_not_the_list)
{
	char *large = pattern_make(MIB, 1);
	struct gpuplex_usage usage;

	plan_open(3);
	for (size_t i = 0; i < TASKS; i++) {
		plan.tasks[i].kernel = INCREMENT;
		plan.tasks[i].params = (struct gpuplex_span){ large, MIB };
	}
	assert_done(plan_run(TASKS));
	usage = client_usage(plan.rig.client);
	ck_assert_uint_le(usage.memory, 3 * 2 * MIB);
	ck_assert_uint_le(usage.pinned, 3 * 2 * MIB);
	ck_assert_uint_le(usage.streams, 1 + 3);
	gpuplex_close(plan.rig.client);
	free(large);
}

TEST_ONCE(tasks_too_large_to_overlap_take_turns)
{
	char *large = pattern_make(20 * MIB, 1);

	rig_open(&plan.rig, daemon_own_sim("[sim]\nmemory = 16M\n"));
	plan_make(0);
	for (size_t i = 0; i < 8; i++) {
		plan.tasks[i].kernel = INCREMENT;
		plan.tasks[i].params = (struct gpuplex_span){ large, (i == 3 ? 20 : 10) * MIB };
		for (int k = 0; i != 3 && k < WORDS; k++)
			plan.expected[i][k]++;
	}
	assert_fails(plan_run(8), ENOMEM, "task 3");
	plan_finish();
	free(large);
}
