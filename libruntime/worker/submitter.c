// SPDX-License-Identifier: MIT
/*
 * A submitter spins while its streams advance. When they have waited long for the GPU it naps, for
 * a small fraction of the time that they have waited so far, and with no streams it sleeps.
 */
#include "worker/submitter.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/doorbell.h"
#include "worker/loan.h"
#include "worker/rack.h"
#include "worker/stream.h"
#include "worker/waker.h"

#define MAX_SUBMITTERS 16

/*
 * Threads in the driver hinder each other, so another takes streams only from one that is busy
 * for this percentage of a window, and only while it is itself below that.
 */
#define BUSY_PERCENT 90
#define BUSY_WINDOW (4 * NSEC_PER_MSEC)

/*
 * Lone launches each take twice as long from two threads. So for those it also takes a queue for
 * this percentage of a window, and the help ends once nobody has queued for CALM_TIME.
 */
#define QUEUED_PERCENT 10
#define CALM_TIME (20 * NSEC_PER_MSEC)

/* Sleepers and dependent streams hear of a finished command only through its submitter. */
#define SPINS_BEFORE_NAP 10
#define NAP_FRACTION 128
#define MIN_NAP (20 * NSEC_PER_USEC)
#define MAX_NAP NSEC_PER_MSEC

/* In a crowd a client waits longer for a CPU, so its stream stays awake for longer. */
#define STREAMS_PER_SPIN 4
#define MAX_CROWD_PATIENCE (20 * NSEC_PER_MSEC)

/*
 * Between looks at the work in flight, only so many streams get a lane. A crowd then keeps using
 * the same few lanes, which stay in the CPU's cache, and waits in a queue that nobody scans.
 */
#define STARTS_PER_ROUND 4

/* How soon a stream that is in line hears of anything else, such as its client's end. */
#define SWEEP_EVERY (2 * NSEC_PER_MSEC)

/* The first few then ask even with no lane on offer: it shows other submitters that they wait. */
#define REFUSALS_PER_SWEEP 8

/* With fewer CPUs, a spinning thread keeps one from the client that it is waiting for. */
#define CPUS_TO_SPIN_ALONE 4

/**
 * struct submitter - a thread, as others see it
 * @lock: guards @arrivals
 * @arrivals: streams that it has yet to take up
 * @bell: rung when there is news
 * @count: streams that it has, arrivals too, but for those that doze
 * @busy: it was, in the last window
 */
struct submitter {
	pthread_mutex_t lock;
	struct list arrivals;
	struct doorbell bell;
	_Atomic unsigned int count;
	_Atomic bool busy;
} __attribute__((aligned(128)));

/**
 * struct rota - a submitter's own
 * @self: whose
 * @streams: those that it looks at in every round
 * @queue: those that wait for leave to start, the longest waiting first
 * @line: likewise those that have been refused a lane
 * @dozing: those that have asked for a kick, and whose rings it sleeps on; the oldest first
 * @dozers: how many
 * @max_dozers: and how many there may be
 * @swept_at: when all of @line was last looked at
 * @window_at: when this window began
 * @worked: the time in it that went to rounds in which a stream advanced
 * @queued: the part of that in which streams waited in @queue
 * @queued_at: when the last window with any such time ended
 * @feeder: scratch space
 */
struct rota {
	struct submitter *self;
	struct list streams;
	struct list queue;
	struct list line;
	struct list dozing;
	unsigned int dozers, max_dozers;
	uint64_t swept_at;
	uint64_t window_at;
	uint64_t worked, queued;
	uint64_t queued_at;
	struct feeder feeder;
};

static struct submitter submitters[MAX_SUBMITTERS];
static unsigned int submitter_count;
static bool crowded;

void submitters_nudge(void)
{
	for (unsigned int i = 0; i < submitter_count; i++)
		if (submitters[i].count)
			doorbell_ring(&submitters[i].bell);
}

static struct submitter *choose_submitter(void)
{
	struct submitter *least = submitters;

	for (unsigned int i = 0; i < submitter_count; i++) {
		if (!submitters[i].busy)
			return &submitters[i];
		if (submitters[i].count < least->count)
			least = &submitters[i];
	}
	return least;
}

static void assign(struct stream *stream, struct submitter *submitter)
{
	stream->submitter = submitter;
	submitter->count++;
	pthread_mutex_lock(&submitter->lock);
	list_add_tail(&submitter->arrivals, &stream->watch.link);
	pthread_mutex_unlock(&submitter->lock);
}

static void rouse(struct stream *stream)
{
	ring_want_kick(&stream->ring, false);
	stream->watch.active_at = now_ns();
}

void submitter_adopt(struct stream *stream)
{
	stream->poked = true;
	if (!stream->submitter) {
		rouse(stream);
		stream->guest->awake++;
		assign(stream, choose_submitter());
	}
	doorbell_ring(&stream->submitter->bell);
}

void stream_wake(struct stream *stream)
{
	if (stream->submitter || !stream_finished(stream))
		submitter_adopt(stream);
}

uint64_t submitter_patience(const struct submitter *submitter)
{
	uint64_t spin = worker.setup.spin_time;

	return spin + min_u64(spin * (submitter->count / STREAMS_PER_SPIN), MAX_CROWD_PATIENCE);
}

static void move_to(struct list *list, struct stream *stream)
{
	list_del(&stream->watch.link);
	list_add_tail(list, &stream->watch.link);
}

static void stop_dozing(struct rota *rota, struct stream *stream)
{
	rota->dozers--;
	rota->self->count++;
	move_to(&rota->streams, stream);
	rouse(stream);
}

/* The stream leaves its submitter, and may be gone when this returns. */
static void put_to_sleep(struct rota *rota, struct stream *stream)
{
	struct guest *guest = stream->guest;

	pthread_mutex_lock(&guest->lock);
	if (stream_has_news(stream)) {
		stop_dozing(rota, stream);
	} else {
		rota->dozers--;
		list_del(&stream->watch.link);
		stream->submitter = NULL;
		stream_advanced(stream);
		guest_stream_asleep(guest);
	}
	pthread_mutex_unlock(&guest->lock);
}

static void doze(struct rota *rota, struct stream *stream, bool for_good)
{
	rota->dozers++;
	rota->self->count--;
	move_to(&rota->dozing, stream);
	if (for_good || stream_has_news(stream))
		put_to_sleep(rota, stream);
	else if (rota->dozers > rota->max_dozers)
		put_to_sleep(rota, list_first(&rota->dozing, struct stream, watch.link));
}

/* Return: whether any had news. */
static bool wake_dozers(struct rota *rota)
{
	unsigned int before = rota->dozers;

	list_for_each(struct stream, stream, &rota->dozing, watch.link)
		if (stream_has_news(stream))
			stop_dozing(rota, stream);
	return rota->dozers != before;
}

static void sleep_on_dozers(struct rota *rota)
{
	const struct ring *rings[DOORBELL_MAX_RINGS];
	unsigned int count = 0;

	list_for_each(struct stream, stream, &rota->dozing, watch.link)
		rings[count++] = &stream->ring;
	doorbell_sleep(&rota->self->bell, rings, count);
	/* A client that scribbles on its flags must not keep us from sleeping for long. */
	if (count && !wake_dozers(rota) && !rota->self->bell.rung)
		put_to_sleep(rota, list_first(&rota->dozing, struct stream, watch.link));
}

/* Moves the stream to the list where it now belongs, unless that is @from. */
static enum pump_result pump(struct rota *rota, struct stream *stream, const struct list *from,
			     bool may_start, uint64_t now)
{
	enum pump_result result = stream_pump(stream, &rota->feeder, may_start, now);
	struct list *to = result == PUMP_DEFERRED  ? &rota->queue
			  : result == PUMP_STARVED ? &rota->line
						   : &rota->streams;

	if (result == PUMP_IDLE || result == PUMP_SPENT)
		doze(rota, stream, result == PUMP_SPENT);
	else if (to != from)
		move_to(to, stream);
	return result;
}

/* Return: whether any stream has left the line. */
static bool serve_line(struct rota *rota, uint64_t now)
{
	bool sweep = now > rota->swept_at + SWEEP_EVERY, served = false;
	unsigned int refusals = sweep ? REFUSALS_PER_SWEEP : 1;

	if (list_empty(&rota->line) || (!sweep && !racks_have_offers()))
		return false;
	if (sweep)
		rota->swept_at = now;
	list_for_each(struct stream, stream, &rota->line, watch.link) {
		bool asks = refusals && loan_is_near(stream, sweep);

		if (!asks && !(sweep && stream_has_news(stream)))
			continue;
		if (pump(rota, stream, &rota->line, true, now) != PUMP_STARVED)
			served = true;
		else
			refusals -= asks;
		if (!sweep && (!refusals || !racks_have_offers()))
			break;
	}
	return served;
}

static bool serve_queue(struct rota *rota, uint64_t now)
{
	struct stream *stream;
	int served = 0;

	while (served < STARTS_PER_ROUND &&
	       (stream = list_first(&rota->queue, struct stream, watch.link))) {
		struct stream *next =
			list_after(&rota->queue, &stream->watch.link, struct stream, watch.link);

		if (next)
			stream_prefetch(next, list_after(&rota->queue, &next->watch.link,
							 struct stream, watch.link));
		pump(rota, stream, &rota->queue, true, now);
		served++;
	}
	return served;
}

/* Return: whether any stream has advanced. */
static bool make_round(struct rota *rota, uint64_t now)
{
	bool advanced = serve_line(rota, now), queued;
	unsigned int started = 0;
	uint64_t elapsed;

	list_for_each(struct stream, stream, &rota->streams, watch.link) {
		bool may_start = list_empty(&rota->queue) && started < STARTS_PER_ROUND;
		bool starts = stream_wants_plain_lane(stream);

		if (starts && !may_start) {
			move_to(&rota->queue, stream);
			continue;
		}
		started += starts;
		advanced |= pump(rota, stream, &rota->streams, may_start, now) == PUMP_ADVANCED;
	}
	queued = serve_queue(rota, now);
	if (!advanced && !queued)
		return false;
	elapsed = now_ns() - now;
	rota->worked += elapsed;
	rota->queued += queued ? elapsed : 0;
	return true;
}

/* Return: one of its streams that does not doze, or NULL. Most of a crowd is in the queue. */
static struct stream *any_awake(struct rota *rota)
{
	struct list *list = !list_empty(&rota->queue) ? &rota->queue : &rota->streams;

	return list_first(list_empty(list) ? &rota->line : list, struct stream, watch.link);
}

static void hand_over(struct stream *stream, struct submitter *other)
{
	struct guest *guest = stream->guest;

	pthread_mutex_lock(&guest->lock);
	list_del(&stream->watch.link);
	stream->submitter->count--;
	assign(stream, other);
	pthread_mutex_unlock(&guest->lock);
	doorbell_ring(&other->bell);
}

/* A busy submitter evens itself out with another, and an idle one hands back to an earlier one. */
static void balance(struct rota *rota, uint64_t now)
{
	uint64_t percent = rota->worked * 100 / (now - rota->window_at);
	bool queued = rota->queued * 100 >= QUEUED_PERCENT * (now - rota->window_at);
	bool lone = rota->feeder.lone_time > rota->worked / 3;
	struct submitter *self = rota->self, *other;
	struct stream *stream;

	rota->window_at = now;
	if (rota->queued || !lone)
		rota->queued_at = now;
	rota->worked = rota->queued = rota->feeder.lone_time = 0;
	waker_delegate(queued || percent >= BUSY_PERCENT * 2 / 3);
	self->busy = percent >= BUSY_PERCENT && (queued || !lone);
	other = choose_submitter();
	if (!self->busy) {
		if (other >= self ||
		    (percent >= BUSY_PERCENT / 4 && now < rota->queued_at + CALM_TIME))
			return;
		while ((stream = any_awake(rota)))
			hand_over(stream, other);
		return;
	}
	while (self->count > other->count + 1 && (stream = any_awake(rota)))
		hand_over(stream, other);
}

static void rest(struct rota *rota, uint64_t quiet)
{
	if (!any_awake(rota)) {
		rota->self->busy = false;
		sleep_on_dozers(rota);
	} else if (quiet > worker.setup.spin_time * (crowded ? 1 : SPINS_BEFORE_NAP)) {
		doorbell_nap(&rota->self->bell, clamp_u64(quiet / NAP_FRACTION, MIN_NAP, MAX_NAP));
	} else if (crowded && quiet) {
		sched_yield();
	} else {
		cpu_relax();
	}
}

void submitter_hasten(void)
{
	/* The simulator's threads need the CPU more. */
	if (!crowded && !worker.setup.simulate)
		setpriority(PRIO_PROCESS, gettid(), SUBMITTER_NICE);
}

static void *submitter_thread(void *data)
{
	struct submitter *self = data;
	struct rota rota = { .self = self, .max_dozers = doorbell_capacity() };
	uint64_t active_at = 0;

	rota.feeder.bank = rack_bank(self - submitters);
	list_init(&rota.streams);
	list_init(&rota.queue);
	list_init(&rota.line);
	list_init(&rota.dozing);
	worker_thread_enter();
	submitter_hasten();
	prctl(PR_SET_TIMERSLACK, NSEC_PER_USEC);
	for (;;) {
		uint64_t now = now_ns();

		if (doorbell_answer(&self->bell)) {
			pthread_mutex_lock(&self->lock);
			list_splice(&rota.streams, &self->arrivals);
			pthread_mutex_unlock(&self->lock);
			wake_dozers(&rota);
			active_at = now;
		}
		if (make_round(&rota, now))
			active_at = now;
		if (now > rota.window_at + BUSY_WINDOW)
			balance(&rota, now);
		rest(&rota, now - active_at);
	}
	return NULL;
}

int submitters_start(struct detail *why)
{
	int err;

	crowded = os_cpus() < CPUS_TO_SPIN_ALONE;
	submitter_count = clamp_u64(worker.setup.submit_threads, 1, MAX_SUBMITTERS);
	err = wakers_start(crowded || !worker.setup.spin_time ? 0 : submitter_count, why);
	for (unsigned int i = 0; !err && i < submitter_count; i++) {
		pthread_mutex_init(&submitters[i].lock, NULL);
		list_init(&submitters[i].arrivals);
		err = thread_start("submit", submitter_thread, &submitters[i], why);
	}
	return err;
}
