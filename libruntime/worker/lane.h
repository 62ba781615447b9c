/* SPDX-License-Identifier: MIT */
/*
 * Lanes are the back end's queues, made ahead and lent to a stream while it has work on the
 * GPU. With none on loan the GPU is quiet, which is what a pause waits for.
 */
#ifndef WORKER_LANE_H
#define WORKER_LANE_H

#include "backend/backend.h"
#include "util/list.h"

/* Far below the depth at which the driver blocks the thread that launches. */
#define LANE_MAX_LOAD 256

/**
 * struct batch - commands that share one write of the fence
 * @fence: the stream's fence after them
 * @position: its ring's head after them
 * @load: their weight: one for each, and more for a large record
 * @threads: the most that one of them keeps busy; 0 if none runs a kernel
 * @trace: the record of its one command, or NULL
 */
struct batch {
	uint64_t fence;
	uint64_t position;
	uint32_t load;
	uint64_t threads;
	struct gpuplex_trace_record *trace;
};

/**
 * struct lane - a queue, and what is in flight on it
 * @link: among those on loan
 * @rack_link: among the free ones of its rack
 * @rack: where it belongs
 * @kind: the rack's, with a bank of its own
 * @queue: the back end's
 * @word: pinned and private; the GPU stores the fence here after the client's copy
 * @taken_at: when this loan began
 * @slow: it kept a pause waiting
 * @busy_since: when the oldest batch could start to run
 * @wide: that batch keeps other kernels waiting
 * @checked_at: when the queue was last asked for a fault
 * @load: sum over the batches
 * @first: index of the oldest
 * @count: how many there are
 * @batches: a circular queue
 *
 * The borrower's guest lock guards the fields from @busy_since on; others read the first two.
 */
struct lane {
	struct list link, rack_link;
	struct rack *rack;
	struct backend_queue_kind kind;
	struct backend_queue *queue;
	uint64_t *word;
	uint64_t taken_at;
	bool slow;

	_Atomic uint64_t busy_since;
	_Atomic bool wide;
	uint64_t checked_at;
	uint32_t load;
	uint32_t first;
	uint32_t count;
	struct batch batches[LANE_MAX_LOAD];
};

/**
 * struct borrower - what a stream keeps between loans; it starts as zeros
 * @bench: whether it sits out while a pause is being made
 * @line: the rack that it waits for, or NULL; its submitter also reads this without the lock
 * @joined_at: since when
 */
struct borrower {
	uint64_t bench;
	struct rack *line;
	uint64_t joined_at;
};

/** lane_push() - add a batch that has been issued */
void lane_push(struct lane *lane, const struct batch *batch, uint64_t now);

/** lane_pop() - take off the oldest */
struct batch lane_pop(struct lane *lane);

/** lane_threads() - the most that one of its batches keeps busy */
uint64_t lane_threads(const struct lane *lane);

/** lane_overshadowed() - whether its oldest batch may be waiting for wide work that is older */
bool lane_overshadowed(const struct lane *lane);

/** lanes_lent() - how many are on loan, more or less */
unsigned int lanes_lent(void);

/**
 * lane_take() - borrow a lane
 * @kind: what the borrower would like
 * @borrower: who that is
 * @now: the time
 * @all_out: set to whether a refusal is for want of a free lane or channel
 *
 * Return: the lane, or NULL if the borrower is to try again later.
 */
struct lane *lane_take(const struct backend_queue_kind *kind, const struct borrower *borrower,
		       uint64_t now, bool *all_out);

/** lane_recalled() - whether the borrower should add nothing, and return it once it drains */
bool lane_recalled(const struct lane *lane, uint64_t now);

/** lane_return() - give back a drained lane */
void lane_return(struct lane *lane, struct borrower *borrower, uint64_t now);

/** lanes_check_context() - end the worker if a fault has poisoned it; hold no lock */
void lanes_check_context(void);

/** pause_begin() - wait until the GPU is quiet, and keep it so; several threads may share that */
void pause_begin(void);

/** pause_try() - begin a pause only if the GPU has been quiet for a while */
bool pause_try(void);

/** pause_hinders() - whether a stream is waiting for the pause to end */
bool pause_hinders(void);

void pause_end(void);

#endif
