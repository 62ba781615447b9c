/* SPDX-License-Identifier: MIT */
/* Reading a stream's records and giving them to the GPU, a batch at a time. */
#ifndef WORKER_FEED_H
#define WORKER_FEED_H

#include "worker/command.h"

#define FEED_BYTES (64 * KIB)

/**
 * struct feeder - a thread's scratch space
 * @bank: the express lanes that it prefers
 * @count: launches that have been read and checked, and wait to go out as a run
 * @used: bytes of @records that they take
 * @lone_time: spent on launches that went out with their fences; for the owner to reset
 * @launches: those
 * @records: theirs, and room for one more of any size
 */
struct feeder {
	unsigned int bank;
	unsigned int count;
	size_t used;
	uint64_t lone_time;
	struct backend_launch launches[BACKEND_MAX_RUN + COMMAND_MAX_PARTS];
	uint64_t records[(FEED_BYTES + sizeof(union record)) / sizeof(uint64_t)];
};

/* Why a batch has ended. */
enum feed_stop {
	FEED_MORE, /* for no reason but its size, or the end of the records */
	FEED_PROMPT,
	FEED_BLOCKED, /* only the client or another stream can let it go on */
	FEED_FULL,
	FEED_HELD, /* by the arbiter, a pause, or until it has drained */
	FEED_DEFERRED, /* it has no lane, and may not start */
	FEED_NO_LANE, /* it is in line for one */
};

/**
 * stream_feed() - read a batch, issue it, and have the GPU write the fence after it
 * @stream: for its submitter, with the guest's lock, which is dropped round driver calls
 * @feeder: empty, before and after
 * @may_start: the submitter has time for one more stream on the GPU
 * @now: the time
 */
enum feed_stop stream_feed(struct stream *stream, struct feeder *feeder, bool may_start,
			   uint64_t now);

#endif
