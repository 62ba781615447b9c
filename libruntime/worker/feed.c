// SPDX-License-Identifier: MIT
/*
 * A command that waits is held here rather than on the GPU, where it would block every queue that
 * shares its hardware channel. Launches that follow one another are gathered into a run, which
 * the back end may have a quicker way with; anything else sends the run out first.
 */
#include "worker/feed.h"

#include <inttypes.h>

#include "worker/rack.h"
#include "worker/stream.h"
#include "worker/trace.h"

#define BYTES_PER_LOAD 512

/* So that one client's long kernels cannot keep all the others off the GPU. */
#define GUEST_MAX_LANES 64

/* With fewer lanes out, a submitter has time for a second call, and that way is the prompter. */
#define LANES_TO_FUSE 3

/**
 * struct feed - one batch being read
 * @stream: whose
 * @feeder: its run
 * @kind: the lanes that the stream belongs on
 * @may_borrow: see stream_feed()
 * @traced: its commands are recorded
 * @now: the time
 */
struct feed {
	struct stream *stream;
	struct feeder *feeder;
	struct backend_queue_kind kind;
	bool may_borrow;
	bool traced;
	uint64_t now;
};

/* Return: 0 if the command may go ahead, a negative errno if it never can, or 1 to hold it. */
static int check_dependency(const struct command *command, struct detail *why)
{
	struct stream *stream = command->stream, *awaited = command->awaited;
	uint64_t fence = command->record->wait_fence.fence;

	if (command->record->cmd.opcode == GPUPLEX_CMD_WAIT_GATE) {
		if (stream->gate >= command->record->wait_gate.value)
			return 0;
		return stream->sealed ? detail_fail(why, ECANCELED,
						    "the stream was destroyed with its gate shut")
				      : 1;
	}
	if (!awaited)
		return 0;
	if (stream_failed_by(awaited, fence))
		return detail_fail(why, ECANCELED,
				   "it waited for stream %u, whose command %" PRIu64 " failed: %s",
				   stream_handle(awaited), (uint64_t)awaited->error.abi.fence,
				   awaited->error.abi.message);
	if (awaited->fence >= fence)
		return 0;
	if (stream_finished(awaited))
		return detail_fail(why, ECANCELED,
				   "it waited for stream %u, which was destroyed short of fence "
				   "%" PRIu64,
				   stream_handle(awaited), fence);
	stream->awaited = awaited;
	awaited->has_dependents = true;
	return 1;
}

/* Its size was chosen for the whole GPU, or a library has chosen it. */
static bool needs_all_sms(const struct command *command)
{
	return command->kernel ? command->record->launch.flags & GPUPLEX_LAUNCH_COOPERATIVE
			       : command->runs_kernels;
}

static bool guest_may_borrow(struct guest *guest)
{
	unsigned int lanes = 0;

	if (likely(guest->awake <= GUEST_MAX_LANES))
		return true;
	list_for_each(struct stream, stream, &guest->streams, link)
		lanes += stream->lane != NULL;
	return lanes < GUEST_MAX_LANES;
}

static enum feed_stop borrow_lane(const struct feed *feed, const struct command *command)
{
	struct backend_queue_kind kind = feed->kind;
	struct stream *stream = feed->stream;
	bool held, all_out;

	if (unlikely(needs_all_sms(command)))
		kind.groups = ALL_GROUPS;
	if (likely(stream->lane))
		return kind.groups == ALL_GROUPS && stream->lane->kind.groups != ALL_GROUPS
			       ? FEED_HELD
			       : FEED_MORE;

	held = turn_held(&stream->turn);
	turn_want(&stream->turn, held ? turn_width(command->threads) : 0);
	if (held || stream->paused || !guest_may_borrow(stream->guest))
		return FEED_HELD;
	if (!feed->may_borrow && kind_is_plain(&kind))
		return FEED_NO_LANE;
	stream->lane = lane_take(&kind, &stream->bench, feed->now, &all_out);
	if (!stream->lane)
		return all_out && kind_is_plain(&kind) ? FEED_NO_LANE : FEED_HELD;
	__atomic_store_n(stream->lane->word, stream->fence, __ATOMIC_RELAXED);
	stream->watch.word = stream->fence;
	return FEED_MORE;
}

/* What a command uses stays alive meanwhile: no grace period ends before its record has. */
static void enter_driver(struct stream *stream)
{
	stream->issued = true;
	pthread_mutex_unlock(&stream->guest->lock);
}

static void leave_driver(struct stream *stream)
{
	pthread_mutex_lock(&stream->guest->lock);
	/* An abort that came meanwhile may have been too early for this kernel. */
	if (unlikely(stream->broken) && (stream->guest->closing || stream->guest->failed))
		stream_cancel_kernels(stream);
}

/* The driver may be reporting somebody's earlier fault, in which this command has no part. */
static void refused(struct stream *stream, uint64_t fence, const struct detail *why)
{
	stream->batch.threads = stream->threads_issued;
	pthread_mutex_unlock(&stream->guest->lock);
	stream_check_fault(stream);
	pthread_mutex_lock(&stream->guest->lock);
	stream_fail(stream, fence, why);
}

static void flush_run(struct stream *stream, struct feeder *feeder)
{
	struct backend_queue *queue;
	unsigned int done = 0;
	struct detail why;

	if (!feeder->count)
		return;
	queue = stream->lane->queue;
	enter_driver(stream);
	if (feeder->count > 1 && worker.ops->launch_run && worker.setup.batching)
		done = worker.ops->launch_run(queue, feeder->launches, feeder->count);
	while (done < feeder->count && !worker.ops->launch(queue, &feeder->launches[done], &why))
		done++;
	leave_driver(stream);

	turn_count(&stream->turn, done, 0);
	if (done)
		stream->threads_issued = stream->batch.threads;
	if (unlikely(done < feeder->count))
		refused(stream, feeder->launches[done].fence, &why);
	feeder->count = 0;
	feeder->used = 0;
}

static void issue(struct stream *stream, const struct command *command)
{
	struct detail why;
	int err;

	enter_driver(stream);
	err = command->issue(command, stream->lane->queue, &why);
	leave_driver(stream);
	if (unlikely(err)) {
		refused(stream, command->fence, &why);
		return;
	}
	stream->batch.load += command->extra_load;
	stream->threads_issued = stream->batch.threads;
	turn_count(&stream->turn, command->runs_kernels, command->bytes);
}

static bool joins_runs(const struct command *command)
{
	const struct gpuplex_cmd_launch *launch = &command->record->launch;

	if (!command->kernel)
		return command->parts_join;
	return !command->kernel->solitary && !launch->flags && !launch->cluster[0];
}

static void join_run(struct stream *stream, struct feeder *feeder, const struct command *command)
{
	if (likely(command->kernel)) {
		feeder->launches[feeder->count++] = command_launch(command);
		feeder->used += command->record->cmd.size;
		return;
	}
	for (unsigned int i = 0; i < command->part_count; i++) {
		feeder->launches[feeder->count] = command->parts[i];
		feeder->launches[feeder->count++].fence = command->fence;
	}
	/* The load of a batch is what bounds its run. */
	stream->batch.load += command->part_count - 1;
}

/* Return: FEED_MORE if the command is dealt with, in whatever way. */
static enum feed_stop run_command(const struct feed *feed, struct command *command)
{
	struct stream *stream = feed->stream;
	const struct viewpoint from = { stream->guest, stream };
	struct feeder *feeder = feed->feeder;
	enum feed_stop stop;
	struct detail why;
	int err = command_check(&from, command, &why);
	bool joins = !err && joins_runs(command);

	if (!joins) {
		flush_run(stream, feeder);
		if (stream->error.abi.error)
			return FEED_MORE;
		err = err ?: check_dependency(command, &why);
	}
	if (err > 0)
		return FEED_BLOCKED;
	if (err)
		stream_fail(stream, command->fence, &why);
	if (err || !command->issue)
		return FEED_MORE;

	stop = borrow_lane(feed, command);
	if (stop != FEED_MORE)
		return stop;
	stream->batch.threads = max_u64(stream->batch.threads, command->threads);
	if (feed->traced)
		stream->batch.trace = trace_begin(command);
	if (joins)
		join_run(stream, feeder, command);
	else
		issue(stream, command);
	return FEED_MORE;
}

static enum feed_stop step(const struct feed *feed)
{
	struct stream *stream = feed->stream;
	struct feeder *feeder = feed->feeder;
	union record *record = (union record *)((char *)feeder->records + feeder->used);
	struct command command = { .stream = stream, .record = record };
	enum feed_stop stop = FEED_MORE;
	struct detail why;

	command.fence = stream->consumed + 1;
	if (ring_peek(&stream->ring, &record->cmd, &why)) {
		flush_run(stream, feeder);
		stream_break(stream, command.fence, &why);
		return FEED_PROMPT;
	}
	if (!stream->error.abi.error)
		stop = run_command(feed, &command);
	if (stop != FEED_MORE)
		return stop;
	stream->consumed++;
	stream->ring.head += record->cmd.size;
	stream->batch.load += 1 + record->cmd.size / BYTES_PER_LOAD;
	return record->cmd.flags & GPUPLEX_CMD_PROMPT || feeder->used > FEED_BYTES ? FEED_PROMPT
										   : FEED_MORE;
}

/* A kernel that writes the fence would wait for a place on a GPU that is full. */
static bool worth_fusing(const struct stream *stream, const struct feeder *feeder)
{
	return feeder->count == 1 && worker.ops->launch_and_signal && worker.setup.batching &&
	       lanes_lent() >= LANES_TO_FUSE && !turns_wide() &&
	       turn_width(stream->batch.threads) < WIDTH_WIDE;
}

static bool fuse(struct stream *stream, struct feeder *feeder, const struct backend_store *stores,
		 unsigned int count)
{
	uint64_t start = now_ns();
	bool fused;

	enter_driver(stream);
	fused = worker.ops->launch_and_signal(stream->lane->queue, feeder->launches, stores, count);
	leave_driver(stream);
	feeder->serial_time += now_ns() - start;
	if (fused) {
		turn_count(&stream->turn, 1, 0);
		feeder->count = 0;
		feeder->used = 0;
	}
	return fused;
}

static void end_batch(struct stream *stream, struct feeder *feeder)
{
	struct lane *lane = stream->lane;
	/* The private word comes last: once it has passed, the GPU is done with the client's. */
	const struct backend_store both[] = {
		{ (uint64_t *)&stream->ring.shared->fence, stream->consumed },
		{ lane->word, stream->consumed },
	};
	unsigned int count = stream->pin && !worker_guarded() ? 2 : 1;
	const struct backend_store *stores = both + ARRAY_SIZE(both) - count;
	bool fused = worth_fusing(stream, feeder) && fuse(stream, feeder, stores, count);
	struct detail why;
	uint64_t now;

	flush_run(stream, feeder);
	if (!stream->issued && !lane->count)
		return;
	now = now_ns();
	stream->batch.fence = stream->consumed;
	stream->batch.position = stream->ring.head;
	lane_push(lane, &stream->batch, now);
	stream_clear_batch(stream);
	if (!fused) {
		pthread_mutex_unlock(&stream->guest->lock);
		/* With no way to learn when its work ends, nothing could ever be freed. */
		if (worker.ops->signal(lane->queue, stores, count, &why))
			context_fail(&why);
		pthread_mutex_lock(&stream->guest->lock);
	}
	stream_charge(stream, now);
}

/* Return: the load that the next batch may have, or 0 if the stream has enough in flight. */
static uint32_t batch_room(const struct feed *feed)
{
	const struct stream *stream = feed->stream;
	/* At least two batches in flight, so that the GPU has the second while we see the first. */
	uint32_t room = min_u64(stream->max_load / 2, BACKEND_MAX_RUN);

	/* To time each command, it must have a fence of its own. */
	if (feed->traced || relaxed_get(&stream->turn.slot->orders.watchdog))
		room = 1;
	return stream->lane && stream->lane->load + room > stream->max_load ? 0 : room;
}

static bool must_leave_lane(const struct feed *feed)
{
	const struct stream *stream = feed->stream;

	return (!feed->may_borrow && !stream->lane->count) || turn_held(&stream->turn) ||
	       stream->paused || lane_recalled(stream->lane, feed->now) ||
	       !rack_suits(stream->lane, &feed->kind);
}

enum feed_stop stream_feed(struct stream *stream, struct feeder *feeder, bool may_borrow,
			   uint64_t now)
{
	struct feed feed = { stream, feeder, { 0 }, may_borrow, tracing(now), now };
	uint64_t head = stream->ring.head;
	bool work = !stream->broken && head != stream->ring.tail;
	enum feed_stop stop = FEED_MORE;
	uint32_t room;

	stream->awaited = NULL;
	/* Asking is also what keeps a client's own SMs from being lent out. */
	if (work || stream->lane)
		feed.kind = rack_kind(&stream->turn.slot->orders, now);
	if (!work)
		return FEED_BLOCKED;
	room = batch_room(&feed);
	if (!room)
		return FEED_FULL;
	if (stream->lane && must_leave_lane(&feed)) {
		if (stream->lane->count)
			return FEED_HELD;
		stream_return_lane(stream, now);
	}

	while (stop == FEED_MORE && stream->batch.load < room && !stream->broken &&
	       stream->ring.head != stream->ring.tail)
		stop = step(&feed);
	if (stream->ring.head == head)
		return stop;
	ring_publish_head(&stream->ring);
	if (stream->lane)
		end_batch(stream, feeder);
	return stop;
}
