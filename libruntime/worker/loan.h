/* SPDX-License-Identifier: MIT */
/*
 * Which lane a stream gets, and when it must give it back. All of this is for the stream's
 * submitter, and needs the guest's lock unless it says otherwise.
 */
#ifndef WORKER_LOAN_H
#define WORKER_LOAN_H

#include "worker/feed.h"

/**
 * struct loan_terms - what holds while one batch is read
 * @kind: the lanes that the stream belongs on
 * @bank: its submitter's, for an express lane
 * @may_start: the submitter has time for one more stream on the GPU
 * @waited: the stream seems to have nothing on the GPU. Its client may see that before we do.
 * @now: the time
 */
struct loan_terms {
	struct backend_queue_kind kind;
	unsigned int bank;
	bool may_start;
	bool waited;
	uint64_t now;
};

/** loan_begin() - see that @command's stream has a lane for it; FEED_MORE, or why it has none */
enum feed_stop loan_begin(const struct command *command, const struct loan_terms *terms);

/** loan_is_over() - whether it is to add nothing to its lane, and return it once that drains */
bool loan_is_over(const struct stream *stream, const struct loan_terms *terms);

/** loan_end() - give back its lane, which has drained */
void loan_end(struct stream *stream, uint64_t now);

/**
 * loan_is_near() - a guess at whether a stream that is in line would get a lane; without the lock
 * @stream: the stream
 * @hopeful: suppose that one is free
 */
bool loan_is_near(const struct stream *stream, bool hopeful);

/** worth_fusing() - whether a kernel of @threads should go out in one call with its fence */
bool worth_fusing(uint64_t threads);

#endif
