/* SPDX-License-Identifier: MIT */
/*
 * The worker's side of the board: what a stream may do, and what it has done. Every function
 * that takes a turn needs its guest's lock.
 */
#ifndef WORKER_TURN_H
#define WORKER_TURN_H

#include "sched/board.h"
#include "util/detail.h"

/* Work this wide is likely to keep other kernels waiting. */
#define WIDTH_WIDE (WIDTH_FULL / 4)

/**
 * struct turn - a stream's part in its guest's slot
 * @slot: the guest's
 * @width: of its work on the GPU
 * @wanted: of the command that is held back, or 0
 * @queued: its commands that have not finished
 * @clock: the context's meter, when the stream was last charged
 */
struct turn {
	struct board_slot *slot;
	uint32_t width;
	uint32_t wanted;
	uint64_t queued;
	uint64_t clock;
};

extern struct board *board;

/** turns_start() - map the board, and close @fd */
int turns_start(int fd, struct detail *why);

/** turn_init() - find the slot of the guest @id */
int turn_init(struct turn *turn, uint64_t id, struct detail *why);

static inline bool turn_held(const struct turn *turn)
{
	return relaxed_get(&turn->slot->orders.held);
}

/** turn_width() - the part of the GPU that @threads fill, or copies do if that is 0 */
uint32_t turn_width(uint64_t threads);

/** turn_charge() - charge the time up to @now, and from then on at @width; 0 ends the charging */
void turn_charge(struct turn *turn, uint32_t width, uint64_t now);

/** turn_want() - say that a command of @width is held back, or with 0 that none is */
void turn_want(struct turn *turn, uint32_t width);

/** turn_count() - count @launches that the GPU has been given, and a copy unless @bytes is 0 */
void turn_count(struct turn *turn, uint64_t launches, uint64_t bytes);

static inline void turn_set_queued(struct turn *turn, uint64_t queued)
{
	if (queued == turn->queued)
		return;
	relaxed_add(&turn->slot->report.queued, queued - turn->queued);
	turn->queued = queued;
}

/** turns_wide() - whether any stream has wide work on the GPU */
bool turns_wide(void);

#endif
