// SPDX-License-Identifier: MIT
/*
 * A driver call that waits for a long kernel holds up every other thread meanwhile. So a
 * pause does the waiting outside the driver, and lets short work go on while it does:
 *
 *  CLOSING   no lane is lent. If all come back within CLOSING_TIME, the pause begins.
 *  DRAINING  otherwise those still out are slow. They are recalled, and their borrowers
 *            benched as they return, while everybody else carries on. Then CLOSING again.
 */
#include "worker/lane.h"

#include "util/os.h"
#include "worker/guest.h"
#include "worker/rack.h"
#include "worker/submitter.h"
#include "worker/turn.h"

#define CLOSING_TIME (2 * NSEC_PER_MSEC)
#define FIRST_BENCH_TIME (2 * NSEC_PER_SEC)
/* A borrower that came back within this time of a closing sits out no more of each round. */
#define BRIEF_TIME (100 * NSEC_PER_MSEC)
#define JOIN_TIME (5 * NSEC_PER_MSEC)
#define QUIET_TIME (50 * NSEC_PER_MSEC)

/* An express launch has been taken up after this long, or this long before a lane came back. */
#define UPTAKE_TIME (50 * NSEC_PER_MSEC)
#define RETURN_LAG NSEC_PER_MSEC

/* So many express launches may always be on their way, and other lanes go ahead of them. */
#define EXPRESS_RESERVE 2

enum gate {
	OPEN,
	CLOSING,
	DRAINING,
	PAUSED
};

/**
 * struct pool - the lanes, and the gate in front of them
 * @lock: guards the rest; the atomic ones and &lane.slow are also read without it
 * @changed: the gate has moved, or what a pause waits for has come back
 * @lent: the lanes on loan
 * @lent_count: how many
 * @express: how many of those are express lanes
 * @returned_at: when a lane last came back
 * @gate: see above
 * @bench: a borrower that holds this number sits out, and with its negative briefly; it changes
 *	to free them all
 * @bench_all: bench each slow borrower, and not only the last to return
 * @slow: slow lanes still out
 * @holders: threads in the pause
 * @closed_at: when the gate last closed
 * @paused_at: when the pause began
 * @next_pause: none begins sooner, so that pauses take half the time at most
 * @hindered: a stream has been turned away since @closed_at
 */
static struct pool {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list lent;
	_Atomic unsigned int lent_count;
	unsigned int express;
	uint64_t returned_at;
	_Atomic enum gate gate;
	uint64_t bench;
	bool bench_all;
	unsigned int slow;
	unsigned int holders;
	uint64_t closed_at, paused_at, next_pause;
	_Atomic bool hindered;
} pool = {
	.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
	.changed = PTHREAD_COND_INITIALIZER,
	.lent = LIST_INITIALIZER(pool.lent),
	.bench = 1,
};

static void note_oldest(struct lane *lane)
{
	uint64_t threads = lane->count ? lane->batches[lane->first].threads : 0;

	relaxed_set(&lane->wide, threads && turn_width(threads) >= WIDTH_WIDE);
}

void lane_push(struct lane *lane, const struct batch *batch, uint64_t now)
{
	lane->batches[(lane->first + lane->count++) % LANE_MAX_LOAD] = *batch;
	lane->load += batch->load;
	if (lane->count > 1)
		return;
	relaxed_set(&lane->busy_since, now);
	lane->checked_at = now;
	note_oldest(lane);
}

struct batch lane_pop(struct lane *lane)
{
	struct batch batch = lane->batches[lane->first];

	lane->first = --lane->count ? (lane->first + 1) % LANE_MAX_LOAD : 0;
	lane->load -= batch.load;
	note_oldest(lane);
	return batch;
}

uint64_t lane_threads(const struct lane *lane)
{
	uint64_t threads = 0;

	for (uint32_t i = 0; i < lane->count; i++)
		threads =
			max_u64(threads, lane->batches[(lane->first + i) % LANE_MAX_LOAD].threads);
	return threads;
}

bool lane_overshadowed(const struct lane *lane)
{
	bool found = false;

	pthread_mutex_lock(&pool.lock);
	list_for_each(struct lane, other, &pool.lent, link)
		found |= other->wide && other->busy_since < lane->busy_since;
	pthread_mutex_unlock(&pool.lock);
	return found;
}

unsigned int lanes_lent(void)
{
	return relaxed_get(&pool.lent_count);
}

static bool gate_shut(void)
{
	enum gate gate = pool.gate;

	return gate == CLOSING || gate == PAUSED;
}

static bool benched(uint64_t bench, uint64_t now)
{
	return bench == pool.bench || (bench == -pool.bench && now < pool.closed_at + BRIEF_TIME);
}

/*
 * Even an express launch has a channel until the GPU takes it up, and that is a long time while
 * another context has its slice. With all channels taken, the next launch would go behind the
 * oldest work. That does no harm if there are only express lanes, which leave nothing there.
 */
static bool channels_taken(const struct backend_queue_kind *kind, uint64_t now)
{
	unsigned int limit = worker.be->channels + 1 + (kind->bank ? 0 : EXPRESS_RESERVE);
	unsigned int others = lanes_lent() - pool.express, waiting = 0;
	uint64_t since;

	if (likely(lanes_lent() < limit || !pool.express || !others) || kind->priority > 0)
		return false;
	since = max_u64(less_or_zero(now, UPTAKE_TIME), less_or_zero(pool.returned_at, RETURN_LAG));
	list_for_each(struct lane, lane, &pool.lent, link)
		waiting += lane->kind.bank && relaxed_get(&lane->busy_since) > since;
	return waiting >= EXPRESS_RESERVE && others + waiting >= limit;
}

struct lane *lane_take(const struct backend_queue_kind *kind, const struct borrower *borrower,
		       uint64_t now, bool *all_out)
{
	struct lane *lane = NULL;

	pthread_mutex_lock(&pool.lock);
	*all_out = !gate_shut() && !benched(borrower->bench, now);
	if (!*all_out)
		pool.hindered = true;
	else if (!channels_taken(kind, now))
		lane = rack_take(kind, borrower, now);
	if (lane) {
		list_add(&pool.lent, &lane->link);
		relaxed_add(&pool.lent_count, 1);
		pool.express += lane->kind.bank != 0;
		lane->taken_at = now;
		relaxed_set(&lane->busy_since, now);
	}
	pthread_mutex_unlock(&pool.lock);
	return lane;
}

bool lane_recalled(const struct lane *lane, uint64_t now)
{
	return gate_shut() || __atomic_load_n(&lane->slow, __ATOMIC_RELAXED) ||
	       rack_wants_back(lane, now);
}

void lane_return(struct lane *lane, struct borrower *borrower, uint64_t now)
{
	if (worker.ops->queue_idle)
		worker.ops->queue_idle(lane->queue);
	pthread_mutex_lock(&pool.lock);
	list_del(&lane->link);
	relaxed_add(&pool.lent_count, -1);
	pool.express -= lane->kind.bank != 0;
	pool.returned_at = now;
	if (lane->slow) {
		lane->slow = false;
		if (!--pool.slow || pool.bench_all)
			borrower->bench =
				now < pool.closed_at + BRIEF_TIME ? -pool.bench : pool.bench;
	}
	if ((pool.gate == CLOSING && list_empty(&pool.lent)) ||
	    (pool.gate == DRAINING && !pool.slow))
		pthread_cond_broadcast(&pool.changed);
	rack_return(lane);
	pthread_mutex_unlock(&pool.lock);
}

void lanes_check_context(void)
{
	struct detail why;

	/* Any queue shows a fault that all share. */
	if (worker.be->shared_fate && worker.ops->queue_status(rack_least_used(), &why))
		context_fail(&why);
}

static void gate_close(enum gate gate)
{
	pool.gate = gate;
	pool.closed_at = now_ns();
	pool.hindered = false;
}

static void mark_lent_lanes(bool slow)
{
	pool.slow = 0;
	list_for_each(struct lane, lane, &pool.lent, link) {
		__atomic_store_n(&lane->slow, slow, __ATOMIC_RELAXED);
		pool.slow += slow;
	}
}

static void make_quiet(void)
{
	uint64_t bench_time = FIRST_BENCH_TIME, deadline;

	for (pool.bench_all = false;; pool.bench_all = true) {
		gate_close(CLOSING);
		while (!list_empty(&pool.lent) &&
		       cond_wait_until(&pool.changed, &pool.lock, pool.closed_at + CLOSING_TIME))
			;
		if (list_empty(&pool.lent))
			return;

		mark_lent_lanes(true);
		pool.gate = DRAINING;
		submitters_nudge();
		deadline = now_ns() + bench_time;
		while (pool.slow && cond_wait_until(&pool.changed, &pool.lock, deadline))
			;
		if (!pool.slow)
			continue;

		/* A kernel that does not end may be waiting for a benched stream. */
		mark_lent_lanes(false);
		pool.bench++;
		deadline = now_ns() + bench_time;
		while (!list_empty(&pool.lent) && now_ns() < deadline)
			cond_wait_until(&pool.changed, &pool.lock, now_ns() + QUIET_TIME);
		bench_time *= 2;
	}
}

static void gate_pause(void)
{
	pool.gate = PAUSED;
	pool.paused_at = now_ns();
	pthread_cond_broadcast(&pool.changed);
}

void pause_begin(void)
{
	if (!worker.be->stalls)
		return;
	pthread_mutex_lock(&pool.lock);
	while (pool.gate != PAUSED || (pool.hindered && now_ns() > pool.paused_at + JOIN_TIME)) {
		if (pool.gate != OPEN) {
			pthread_cond_wait(&pool.changed, &pool.lock);
		} else if (now_ns() < pool.next_pause) {
			cond_wait_until(&pool.changed, &pool.lock, pool.next_pause);
		} else {
			make_quiet();
			gate_pause();
			break;
		}
	}
	pool.holders++;
	pthread_mutex_unlock(&pool.lock);
}

bool pause_try(void)
{
	bool quiet;

	pthread_mutex_lock(&pool.lock);
	quiet = pool.gate == OPEN && list_empty(&pool.lent) &&
		now_ns() > max_u64(pool.returned_at, pool.next_pause) + QUIET_TIME;
	if (quiet) {
		gate_close(PAUSED);
		gate_pause();
		pool.holders++;
	}
	pthread_mutex_unlock(&pool.lock);
	return quiet;
}

bool pause_hinders(void)
{
	return pool.hindered;
}

void pause_end(void)
{
	if (!worker.be->stalls)
		return;
	pthread_mutex_lock(&pool.lock);
	if (!--pool.holders) {
		uint64_t now = now_ns();

		if (pool.hindered)
			pool.next_pause = now + (now - pool.closed_at);
		pool.gate = OPEN;
		pool.bench++;
		pthread_cond_broadcast(&pool.changed);
		submitters_nudge();
	}
	pthread_mutex_unlock(&pool.lock);
}
