/* SPDX-License-Identifier: MIT */
/* The arbiter's parts, as they see each other. */
#ifndef SCHED_INTERNAL_H
#define SCHED_INTERNAL_H

#include "sched/arbiter.h"
#include "sched/fair.h"
#include "util/relaxed.h"
#include "util/timer.h"

/**
 * struct arbiter - one GPU
 * @root: of its tree
 * @account: its totals
 * @seats: all
 * @watched: those that have been busy lately
 * @tick: pending while there are any
 * @sampled_at: when they were last sampled
 * @last_number: given to a venue or a stake
 */
struct arbiter {
	struct entity root;
	struct tenant account;
	struct list seats;
	struct list watched;
	struct event tick;
	uint64_t sampled_at;
	uint64_t last_number;
};

/**
 * struct venue - a context
 * @arbiter: of its GPU
 * @number: names it in claims
 * @board: shared with its worker, which may write anything there
 * @account: its totals
 * @busy: its GPU time in the sample being taken
 */
struct venue {
	struct arbiter *arbiter;
	uint64_t number;
	struct board *board;
	struct tenant account;
	uint64_t busy;
};

/**
 * struct stake - a tenant on one GPU; it outlasts the clients below it, and so does its debt
 * @entity: in the tree
 * @link: in &tenant.stakes
 * @tenant: whose
 * @arbiter: where
 * @number: names its partition
 */
struct stake {
	struct entity entity;
	struct list link;
	struct tenant *tenant;
	struct arbiter *arbiter;
	uint64_t number;
};

/**
 * struct seat - a client in a context
 * @link: in &arbiter.seats
 * @watch: in &arbiter.watched, or in no list
 * @venue: where
 * @stake: the client's
 * @slot: on the board
 * @seen: the slot's counters when they were last sampled
 * @fresh: its GPU time in the sample being taken
 * @busy_at: when it last had work
 */
struct seat {
	struct list link;
	struct list watch;
	struct venue *venue;
	struct stake *stake;
	struct board_slot *slot;
	struct time_stats seen;
	uint64_t fresh;
	uint64_t busy_at;
};

/* arbiter.c */

/** arbiter_sample() - bring the accounts of the watched seats up to date */
void arbiter_sample(struct arbiter *arbiter, uint64_t now);

/** arbiter_hurry() - sample and decide soon, if anybody is being watched */
void arbiter_hurry(struct arbiter *arbiter);

/** seat_unwatch() - stop sampling it */
void seat_unwatch(struct seat *seat);

/* account.c */

/** seat_unsampled_time() - what its slot shows beyond the accounts, as far as is believable */
uint64_t seat_unsampled_time(const struct seat *seat, uint64_t now);

/** seat_settle() - enter its slot's news in the accounts: @shown time, which counts as @time */
void seat_settle(struct seat *seat, uint64_t shown, uint64_t time, uint64_t now);

#endif
