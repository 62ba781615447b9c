// SPDX-License-Identifier: MIT
/* One look at a stream: take in what has finished, feed it, and decide when to look again. */
#include <stdlib.h>

#include "worker/loan.h"
#include "worker/rack.h"
#include "worker/stream.h"
#include "worker/submitter.h"

/* A faulted queue writes no fence, so one that is silent for this long is asked. */
#define CHECK_EVERY (200 * NSEC_PER_USEC)
#define RETRY_EVERY (20 * NSEC_PER_USEC)

/* With nothing on the GPU, all that has been read is finished. Return: whether that is news. */
static bool settle(struct stream *stream, uint64_t now)
{
	bool news;

	if (stream->lane)
		loan_end(stream, now);
	if (stream->broken)
		stream->ring.head = stream->ring.tail;
	news = stream->done_position != stream->ring.head;
	stream->fence = stream->consumed;
	stream->done_position = stream->ring.head;
	free(stream->batch.trace);
	stream_clear_batch(stream);
	if (news || stream->broken)
		ring_publish_fence(&stream->ring, stream->broken ? UINT64_MAX : stream->fence);
	return news;
}

bool stream_has_news(const struct stream *stream)
{
	return stream->poked ||
	       (!stream->watch.deaf && (ring_shared_tail(&stream->ring) != stream->watch.tail ||
					ring_shared_gate(&stream->ring) != stream->watch.gate));
}

bool stream_wants_plain_lane(const struct stream *stream)
{
	const struct board_orders *orders = &stream->turn.slot->orders;

	return !stream->lane && !stream->poked && !stream->watch.deaf &&
	       ring_shared_tail(&stream->ring) != stream->watch.tail &&
	       relaxed_get(&orders->rank) == RANK_NORMAL && !relaxed_get(&orders->partition);
}

static void prefetch(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += 64)
		__builtin_prefetch((const char *)start + offset, 1);
}

void stream_prefetch(const struct stream *stream, const struct stream *after)
{
	const unsigned char *record =
		stream->ring.data + (stream->ring.head & (stream->ring.size - 1));
	const struct guest *guest = stream->guest;

	__builtin_prefetch(record);
	__builtin_prefetch(record + 64);
	prefetch(stream->ring.shared, sizeof(*stream->ring.shared));
	prefetch(&guest->lock, offsetof(struct guest, failure) - offsetof(struct guest, lock));
	prefetch(stream->turn.slot, sizeof(*stream->turn.slot));
	if (after)
		prefetch(after, sizeof(*after));
}

/* Return: when to look again, or 0 if there is no need to. */
static uint64_t next_look(const struct stream *stream, enum feed_stop stop, uint64_t now)
{
	uint64_t sleepy_at;

	if (stop == FEED_HELD && !stream->lane)
		return now + RETRY_EVERY;
	if (stop <= FEED_PROMPT && stream->ring.head != stream->ring.tail)
		return now;
	if (stream->lane)
		return stream->lane->checked_at + CHECK_EVERY;
	sleepy_at = stream->watch.active_at + submitter_patience(stream->submitter);
	return !stream->sealed && now < sleepy_at ? sleepy_at : 0;
}

static enum pump_result pump_locked(struct stream *stream, struct feeder *feeder, bool may_start,
				    uint64_t now)
{
	uint64_t head = stream->ring.head;
	enum feed_stop stop;
	bool advanced, read;

	stream_refresh(stream);
	advanced = stream_collect(stream);
	stop = stream_feed(stream, feeder, may_start, now);
	if (stop != FEED_HELD)
		turn_want(&stream->turn, 0);
	if (stop != FEED_NO_LANE)
		rack_leave_line(&stream->borrower);
	read = stream->ring.head != head;
	if (!stream->lane || !stream->lane->count)
		read |= settle(stream, now);
	if (read)
		stream_advanced(stream);
	if (read || advanced)
		stream->watch.active_at = now;
	turn_set_queued(&stream->turn, ring_backlog(&stream->ring, stream->consumed) +
					       stream->consumed - stream->fence);

	if (stop == FEED_DEFERRED)
		return PUMP_DEFERRED;
	if (stop == FEED_NO_LANE)
		return PUMP_STARVED;
	/* While it can take no more, looking at the ring would only slow its writer. */
	stream->watch.deaf =
		stream->sealed || (stream->lane && (stop == FEED_FULL || stop == FEED_HELD));
	stream->watch.again_at = next_look(stream, stop, now);
	if (stream->watch.again_at)
		return read || advanced ? PUMP_ADVANCED : PUMP_WAITING;
	ring_want_kick(&stream->ring, true);
	return stream->sealed || !stream->pin ? PUMP_SPENT : PUMP_IDLE;
}

static void check_lane(struct stream *stream, uint64_t now)
{
	stream->lane->checked_at = now;
	pthread_mutex_unlock(&stream->guest->lock);
	stream_check_fault(stream);
	pthread_mutex_lock(&stream->guest->lock);
	stream_collect(stream);
	stream_charge(stream, now);
	stream_check_time(stream, now);
}

enum pump_result stream_pump(struct stream *stream, struct feeder *feeder, bool may_start,
			     uint64_t now)
{
	struct guest *guest = stream->guest;
	struct lane *lane = stream->lane;
	uint64_t word = lane ? __atomic_load_n(lane->word, __ATOMIC_RELAXED) : 0;
	bool silent = word == stream->watch.word;
	enum pump_result result;

	if (now < stream->watch.again_at && silent && !stream_has_news(stream))
		return PUMP_WAITING;
	stream->poked = false;
	stream->watch.word = word;
	stream->watch.tail = ring_shared_tail(&stream->ring);
	stream->watch.gate = ring_shared_gate(&stream->ring);
	stream->watch.again_at = 0;

	pthread_mutex_lock(&guest->lock);
	if (lane && silent && now >= lane->checked_at + CHECK_EVERY)
		check_lane(stream, now);
	result = pump_locked(stream, feeder, may_start, now);
	pthread_mutex_unlock(&guest->lock);
	return result;
}
