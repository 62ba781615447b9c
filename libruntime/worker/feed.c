// SPDX-License-Identifier: MIT
/*
 * A command that waits is held here rather than on the GPU, where it would block every queue that
 * shares its hardware channel. Launches that follow one another are gathered into a run, which
 * the back end may have a quicker way with; anything else sends the run out first.
 */
#include "worker/feed.h"

#include <inttypes.h>

#include "worker/loan.h"
#include "worker/rack.h"
#include "worker/stream.h"
#include "worker/trace.h"

#define BYTES_PER_LOAD 512

/**
 * struct feed - one batch being read
 * @stream: whose
 * @feeder: its run
 * @terms: for its lane
 * @traced: its commands are recorded
 */
struct feed {
	struct stream *stream;
	struct feeder *feeder;
	struct loan_terms terms;
	bool traced;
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

static bool is_bulky(const struct backend_launch *launch)
{
	return launch->cmd->args_size > BACKEND_MAX_RUN_ARGS;
}

/* Return: how many the back end has taken; if not all, @why explains the next. */
static unsigned int launch_all(struct backend_queue *queue, const struct backend_launch *launches,
			       unsigned int count, struct detail *why)
{
	unsigned int done = 0;

	while (done < count) {
		unsigned int end = done;

		while (end < count && !is_bulky(&launches[end]))
			end++;
		if (end > done + 1 && worker.ops->launch_run && worker.setup.batching)
			done += worker.ops->launch_run(queue, launches + done, end - done);
		for (; done <= end && done < count; done++)
			if (worker.ops->launch(queue, &launches[done], why))
				return done;
	}
	return done;
}

static void flush_run(struct stream *stream, struct feeder *feeder)
{
	struct backend_queue *queue;
	unsigned int done;
	struct detail why;

	if (!feeder->count)
		return;
	queue = stream->lane->queue;
	enter_driver(stream);
	done = launch_all(queue, feeder->launches, feeder->count, &why);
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
	bool joins = !err && command_joins_runs(command);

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

	stop = loan_begin(command, &feed->terms);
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

static bool fuse(struct stream *stream, struct feeder *feeder, const struct backend_store *stores,
		 unsigned int count)
{
	const struct lane *lane = stream->lane;
	uint64_t start;
	bool fused;

	if (feeder->count != 1 || is_bulky(feeder->launches) || !worker.ops->launch_and_signal ||
	    (!lane->kind.bank && !worth_fusing(stream->batch.threads)))
		return false;
	start = now_ns();
	enter_driver(stream);
	fused = worker.ops->launch_and_signal(lane->queue, feeder->launches, stores, count);
	leave_driver(stream);
	feeder->lone_time += now_ns() - start;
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
	bool lone = feeder->count == 1 && !stream->issued;
	bool fused = fuse(stream, feeder, stores, count);
	struct detail why;
	uint64_t now;

	stream->lone_batches = lone ? stream->lone_batches + 1 : 0;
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

enum feed_stop stream_feed(struct stream *stream, struct feeder *feeder, bool may_start,
			   uint64_t now)
{
	struct feed feed = {
		stream, feeder, { { 0 }, feeder->bank, may_start, true, now }, tracing(now)
	};
	uint64_t head = stream->ring.head;
	bool work = !stream->broken && head != stream->ring.tail;
	enum feed_stop stop = FEED_MORE;
	uint32_t room;

	stream->awaited = NULL;
	/* Asking is also what keeps a client's own SMs from being lent out. */
	if (work || stream->lane)
		feed.terms.kind = rack_kind(&stream->turn.slot->orders, now);
	if (!work)
		return FEED_BLOCKED;
	room = batch_room(&feed);
	if (!room)
		return FEED_FULL;
	if (stream->lane && stream->lane->count)
		feed.terms.waited = ring_shared_fence(&stream->ring) == stream->consumed;
	if (!feed.terms.waited)
		stream->lone_batches = 0;
	if (stream->lane && loan_is_over(stream, &feed.terms)) {
		if (stream->lane->count)
			return FEED_HELD;
		loan_end(stream, now);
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
