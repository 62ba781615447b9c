// SPDX-License-Identifier: MIT
/* How far a stream has got, how it fails, and who hears of either. */
#include "worker/partition.h"
#include "worker/request.h"
#include "worker/stream.h"
#include "worker/submitter.h"
#include "worker/trace.h"

/*
 * A stream keeps about this much work on the GPU: enough to ride out a late submitter, and
 * little enough that a pause, or the end of its client, need not wait long.
 */
#define TARGET_BACKLOG (4 * NSEC_PER_MSEC)

/* Less, while a client of higher priority is at work. */
#define OUTRANKED_BACKLOG (500 * NSEC_PER_USEC)

void stream_refresh(struct stream *stream)
{
	struct detail why;

	if (stream->sealed)
		return;
	stream->gate = max_u64(stream->gate, ring_shared_gate(&stream->ring));
	if (ring_refresh(&stream->ring, &why))
		stream_break(stream, stream->consumed + 1, &why);
}

/*
 * A batch also looks slow when it has waited for other contexts, and a stream that then queued
 * little would waste each of its slices. But the next batch runs in the same slice, so it takes
 * two slow ones in a row to lower the load.
 */
static void adapt_load(struct stream *stream, uint32_t load, uint64_t elapsed)
{
	bool outranked = relaxed_get(&stream->turn.slot->orders.outranked);
	uint64_t fits = (outranked ? OUTRANKED_BACKLOG : TARGET_BACKLOG) * load / (elapsed + 1);

	stream->max_load = clamp_u64(min_u64(max_u64(fits, stream->last_fit), 2 * stream->max_load),
				     STREAM_MIN_LOAD, LANE_MAX_LOAD);
	stream->last_fit = fits;
}

/* A kernel that the guard stops counts as finished, so its error must be out before its fence. */
static void check_guard(struct stream *stream)
{
	struct guest *guest = stream->guest;
	struct detail why;

	if (guest->failed || likely(!worker.ops->space_status(guest->space, &why)))
		return;
	why.abi.stream = stream_handle(stream);
	why.abi.fence = stream->fence + 1;
	guest_fail(guest, &why);
}

void stream_charge(struct stream *stream, uint64_t now)
{
	const struct lane *lane = stream->lane;
	uint32_t width = lane->count ? turn_width(lane_threads(lane)) : 0;

	/* Work on SMs of its own is in nobody's way. */
	if (unlikely(partition_is_own(lane->kind.groups)))
		width = min_u64(width, WIDTH_WIDE / 4);
	turn_charge(&stream->turn, width, now);
}

bool stream_collect(struct stream *stream)
{
	struct lane *lane = stream->lane;
	uint64_t reached, since, now;
	uint32_t load = 0, first;

	if (!lane)
		return false;
	reached = __atomic_load_n(lane->word, __ATOMIC_ACQUIRE);
	if (worker_guarded() && lane->count)
		check_guard(stream);
	if (!lane->count || lane->batches[lane->first].fence > reached)
		return false;

	now = now_ns();
	since = lane->busy_since;
	first = lane->batches[lane->first].load;
	do {
		struct batch batch = lane_pop(lane);

		stream->fence = batch.fence;
		stream->done_position = batch.position;
		load += batch.load;
		if (unlikely(batch.trace))
			trace_end(batch.trace, load == batch.load ? since : now, now);
	} while (lane->count && lane->batches[lane->first].fence <= reached);

	/* Those after the first have run since the lane was last seen silent. */
	if (load > first && (now - lane->checked_at) * load < (now - since) * (load - first))
		adapt_load(stream, load - first, now - lane->checked_at);
	else
		adapt_load(stream, load, now - since);
	relaxed_set(&lane->busy_since, now);
	lane->checked_at = now;
	stream_charge(stream, now);
	if (worker_guarded())
		ring_publish_fence(&stream->ring, stream->fence);
	stream_advanced(stream);
	return true;
}

void stream_advanced(struct stream *stream)
{
	if (stream->has_dependents) {
		stream->has_dependents = false;
		list_for_each(struct stream, other, &stream->guest->streams, link)
			if (other->awaited == stream)
				stream_wake(other);
	}
	ring_wake(&stream->ring, stream->broken && !stream->lane ? UINT64_MAX : stream->fence);
	stream_update_notified(stream);
	request_retry_parked(stream);
	object_stream_advanced(stream);
}

bool stream_busy(struct stream *stream, const struct object *object)
{
	bool own = &stream->object == object;

	stream_refresh(stream);
	stream_collect(stream);
	if (own && !stream->sealed) {
		stream->sealed = true;
		stream->notify_fence = 0;
		stream_advanced(stream);
	}
	if (stream_drained(stream) && !(own && stream->submitter))
		return false;
	stream_wake(stream);
	return true;
}

void stream_fail(struct stream *stream, uint64_t fence, const struct detail *why)
{
	if (stream_failed_by(stream, fence))
		return;
	stream->error = *why;
	stream->error.abi.stream = stream_handle(stream);
	stream->error.abi.fence = fence;
	ring_publish_error(&stream->ring, why->abi.error, fence);
}

void stream_break(struct stream *stream, uint64_t fence, const struct detail *why)
{
	bool finished = stream_finished(stream) && !stream->submitter;

	stream_fail(stream, fence, why);
	stream->sealed = stream->broken = true;
	if (finished)
		return;
	/* The submitter drops the records, and ends the fence once the GPU has let go of it. */
	submitter_adopt(stream);
}

void stream_cancel_kernels(struct stream *stream)
{
	if (!stream->lane)
		return;
	stream->stopped_at = stream->stopped_at ?: now_ns();
	if (worker_guarded())
		worker.ops->space_stop(stream->guest->space);
	else if (worker.ops->queue_cancel)
		worker.ops->queue_cancel(stream->lane->queue);
}

void stream_abort(struct stream *stream, const struct detail *why)
{
	bool culprit = why->abi.stream == stream_handle(stream);

	/* A cancelled kernel counts as finished, so the error goes out first. */
	stream_break(stream, culprit ? why->abi.fence : stream->fence + 1, why);
	stream_cancel_kernels(stream);
}

bool stream_has_kernel_in_flight(const struct stream *stream)
{
	return stream->batch.threads || (stream->lane && lane_threads(stream->lane));
}

/* Return: whether the GPU has none of its work. */
static bool guest_set_paused(struct guest *guest, bool paused)
{
	bool quiet = true;

	pthread_mutex_lock(&guest->lock);
	list_for_each(struct stream, stream, &guest->streams, link) {
		stream->paused = paused;
		quiet &= !stream->lane;
	}
	pthread_mutex_unlock(&guest->lock);
	return quiet;
}

bool guest_hold(struct guest *guest, uint64_t deadline)
{
	uint64_t start = now_ns();

	while (!guest_set_paused(guest, true)) {
		uint64_t now = now_ns();
		struct timespec nap = ns_to_timespec(min_u64((now - start) / 8, NSEC_PER_MSEC));

		if (now >= deadline) {
			guest_resume(guest);
			return false;
		}
		nanosleep(&nap, NULL);
	}
	return true;
}

void guest_resume(struct guest *guest)
{
	guest_set_paused(guest, false);
}
