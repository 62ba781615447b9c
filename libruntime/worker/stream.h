/* SPDX-License-Identifier: MIT */
/*
 * A stream is asleep, and costs nothing, or with one submitter, which pumps it or lets it doze.
 * All of it is guarded by its guest's lock, which every function here needs unless it says
 * otherwise.
 */
#ifndef WORKER_STREAM_H
#define WORKER_STREAM_H

#include "worker/feed.h"
#include "worker/lane.h"
#include "worker/ring.h"
#include "worker/turn.h"

struct pin;
struct submitter;

/**
 * struct stream - an ordered queue of commands
 * @object: its life
 * @handle: its name
 * @guest: its owner
 * @link: in &guest.streams
 * @ring: its records: the client's ring, or one of the worker's for GPUPLEX_IOC_STREAM_SUBMIT
 * @pin: the client's ring, or NULL
 * @submitted: commands that came by ioctl
 * @consumed: commands read from the ring
 * @fence: commands known to have finished; the truth behind the shared fence
 * @done_position: where in the ring they end
 * @gate: its highest value yet
 * @error: why a command failed; all zero if none has
 * @sealed: the tail moves no more
 * @broken: it has failed for good, and reads no more
 * @parked: requests that wait for it to advance
 * @marks: grace periods that do
 * @awaited: the stream that its next command waits for, or NULL
 * @has_dependents: some stream's @awaited may be this one
 * @notify_fence: what poll() is to report, or 0
 * @notified: that has passed
 * @lane: on loan while it has work on the GPU
 * @batch: commands read since the last write of the fence was queued
 * @issued: some of those are on the GPU
 * @threads_issued: &batch.threads of those alone
 * @turn: its part on the board
 * @stopped_at: when its kernels were told to stop, or 0
 * @shadowed_at: when it was last seen waiting for another's kernel
 * @max_load: how much it may have in flight; follows how long its commands take
 * @last_fit: what its last batch suggested for that
 * @paused: guest_hold() keeps it off the GPU
 * @borrower: for lane_take()
 * @lone_batches: how many in a row have been one launch, since it last queued one behind another
 * @submitter: whose it is; NULL while it is asleep
 * @poked: its submitter has reason to look at it; also read without the lock
 * @watch: the submitter's own, and used without the lock
 * @watch.link: among the submitter's streams
 * @watch.tail: the shared tail, when it last looked
 * @watch.gate: likewise the gate
 * @watch.word: likewise the lane's word
 * @watch.deaf: the tail and the gate are no news
 * @watch.again_at: look again then, even if nothing changes
 * @watch.active_at: when the stream last advanced
 */
struct stream {
	struct object object;
	struct handle handle;
	struct guest *guest;
	struct list link;
	struct ring ring;
	struct pin *pin;

	uint64_t submitted;
	uint64_t consumed;
	uint64_t fence;
	uint64_t done_position;
	uint64_t gate;
	struct detail error;
	bool sealed;
	bool broken;

	struct list parked;
	struct list marks;
	struct stream *awaited;
	bool has_dependents;
	uint64_t notify_fence;
	bool notified;

	struct lane *lane;
	struct batch batch;
	bool issued;
	uint64_t threads_issued;
	struct turn turn;
	uint64_t stopped_at;
	uint64_t shadowed_at;
	uint32_t max_load;
	uint64_t last_fit;
	bool paused;
	struct borrower borrower;
	uint64_t lone_batches;

	struct submitter *submitter;
	_Atomic bool poked;
	struct {
		struct list link;
		uint64_t tail, gate, word;
		bool deaf;
		uint64_t again_at;
		uint64_t active_at;
	} watch;
};

/* One command runs while the next is on its way. */
#define STREAM_MIN_LOAD 2

static inline uint32_t stream_handle(const struct stream *stream)
{
	return (uint32_t)stream->handle.id.start;
}

/* Everything that it has been given has finished or been dropped. */
static inline bool stream_drained(const struct stream *stream)
{
	return stream->done_position == stream->ring.tail && stream->fence == stream->consumed;
}

/* Its fence will never move again. */
static inline bool stream_finished(const struct stream *stream)
{
	return stream->sealed && stream_drained(stream);
}

/* Whether one of the first @fence commands has failed. */
static inline bool stream_failed_by(const struct stream *stream, uint64_t fence)
{
	return stream->error.abi.error && stream->error.abi.fence <= fence;
}

static inline void stream_clear_batch(struct stream *stream)
{
	stream->batch = (struct batch){ 0 };
	stream->issued = false;
	stream->threads_issued = 0;
}

/* stream.c */

/** stream_find() - the stream with @handle, or NULL with ENOENT in @why */
struct stream *stream_find(const struct viewpoint *from, uint32_t handle, struct detail *why);

/** stream_update_notified() - tell the broker if the guest's poll bits have changed */
void stream_update_notified(struct stream *stream);

/* progress.c */

/** stream_refresh() - take in what the client has written to the ring's tail and gate */
void stream_refresh(struct stream *stream);

/** stream_collect() - take in what the GPU has finished; returns whether there was any */
bool stream_collect(struct stream *stream);

/** stream_charge() - charge it for its work on the GPU up to @now; it has a lane */
void stream_charge(struct stream *stream, uint64_t now);

/** stream_advanced() - tell whoever waits that the head, the fence or the error has moved */
void stream_advanced(struct stream *stream);

/** stream_busy() - whether the grace period of @object, which is being freed, must wait for it */
bool stream_busy(struct stream *stream, const struct object *object);

/** stream_fail() - record that command @fence failed, unless an earlier one has */
void stream_fail(struct stream *stream, uint64_t fence, const struct detail *why);

/** stream_break() - fail it for good at command @fence, and drop the records not yet read */
void stream_break(struct stream *stream, uint64_t fence, const struct detail *why);

/** stream_cancel_kernels() - stop those that it has on the GPU, if the back end can */
void stream_cancel_kernels(struct stream *stream);

/** stream_abort() - break it, and cancel its kernels */
void stream_abort(struct stream *stream, const struct detail *why);

bool stream_has_kernel_in_flight(const struct stream *stream);

/**
 * guest_hold() - wait until a guest has nothing on the GPU, and keep it so until guest_resume()
 * @guest: the caller is its strand, without the lock
 * @deadline: when to give up
 *
 * Return: whether it is held.
 */
bool guest_hold(struct guest *guest, uint64_t deadline);

void guest_resume(struct guest *guest);

/* watchdog.c: for the submitter of a stream that has a lane */

/** stream_check_fault() - fail whoever must if its lane has faulted, and say so; without the lock */
bool stream_check_fault(struct stream *stream);

/** stream_check_time() - end its kernel, if that has run for too long */
void stream_check_time(struct stream *stream, uint64_t now);

/* pump.c */

enum pump_result {
	PUMP_ADVANCED,
	PUMP_WAITING, /* for the GPU or its turn, or to see whether more comes */
	PUMP_DEFERRED, /* it waits for nothing but leave to start */
	PUMP_STARVED, /* it is in line for a lane */
	PUMP_IDLE, /* it has asked for a kick */
	PUMP_SPENT, /* likewise, but no kick through its ring can come */
};

/**
 * stream_pump() - move a stream along as far as it goes now; for its submitter, without the lock
 * @stream: the stream
 * @feeder: scratch space
 * @may_start: the submitter has time for one more stream on the GPU
 * @now: the time
 */
enum pump_result stream_pump(struct stream *stream, struct feeder *feeder, bool may_start,
			     uint64_t now);

/** stream_wants_plain_lane() - a guess from its ring's tail, without the lock */
bool stream_wants_plain_lane(const struct stream *stream);

/** stream_prefetch() - start to fetch what pumping it will read, and @after itself; no lock */
void stream_prefetch(const struct stream *stream, const struct stream *after);

/** stream_has_news() - whether one that has asked for a kick needs a look all the same; no lock */
bool stream_has_news(const struct stream *stream);

#endif
