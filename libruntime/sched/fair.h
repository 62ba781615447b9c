/* SPDX-License-Identifier: MIT */
/*
 * Who may use one GPU now. This is all of the policy, and it has no clock and no I/O.
 *
 * Entities form a tree: the GPU, users, jobs, clients. Siblings are ordered by virtual time,
 * which is GPU time over weight. Work that fits on the GPU together runs together. Where it does
 * not fit, the siblings take turns, because nothing tells whose kernels a crowded GPU is running:
 * time is only measured well, and so only shared well, when one has it at once.
 */
#ifndef SCHED_FAIR_H
#define SCHED_FAIR_H

#include "sched/board.h"
#include "util/list.h"

/* Each rank gets this many times the share of the one below. */
#define FAIR_RANK_FACTOR 16

/* A turn ends when its holder is ahead by this much GPU time. */
#define FAIR_QUANTUM (4 * NSEC_PER_MSEC)

/*
 * How long a turn waits for the last holder's kernels to end. The hardware shares time evenly
 * between contexts, so there an overlap is measured fairly well; within one it is not.
 */
#define FAIR_DRAIN_LIMIT (10 * NSEC_PER_MSEC)
#define FAIR_LINGER_LIMIT NSEC_PER_SEC

/* A kernel that runs on may be waiting for a command that is held, so now and then that goes. */
#define FAIR_RELIEF_EVERY (2 * NSEC_PER_SEC)
#define FAIR_RELIEF_TIME (5 * NSEC_PER_MSEC)

/**
 * struct claim - what some work takes of the GPU
 * @context: where it runs; CLAIM_SEVERAL if in more than one, and 0 if there is no work
 * @width: how much it can fill
 */
struct claim {
	uint64_t context;
	uint64_t width;
};

#define CLAIM_SEVERAL UINT64_MAX

/**
 * struct entity - a node of the tree
 * @parent: NULL for the GPU
 * @weight: against its siblings'. 0 counts as GPUPLEX_DEFAULT_WEIGHT, but where nobody below a
 *	user has a weight or a different rank, their work is left to the hardware to arrange.
 * @cap: the percentage of the time that it may have, or 0
 * @rank: of a client; of others, the highest below
 * @claim: of a client, its latest work, also if that has ended
 * @hungry: of a client, it has work on the GPU or held back
 * @running: of a client, it has work on the GPU
 * @held: the verdict: a client is to give the GPU nothing more
 * @link: in &entity.children, while it is active
 * @children: those that are active
 * @vtime: its virtual time
 * @floor: the virtual time that its children have reached
 * @credit: GPU time that its cap has left it
 * @credit_at: when that was last topped up
 * @capped: it has none left
 * @contested: it takes turns to keep to the terms of those below it
 * @beaten: it is not its turn
 * @stopped_at: when a client lost its turn, or 0 if it has it
 * @relief_at: when a client that is stopped is next let through, if its work is still running
 *
 * The caller sets the fields up to @running, and zeroes the rest through fair_init().
 */
struct entity {
	struct entity *parent;
	uint32_t weight;
	uint32_t cap;
	enum rank rank;
	struct claim claim;
	bool hungry;
	bool running;

	bool held;
	struct list link;
	struct list children;
	uint64_t vtime;
	uint64_t floor;
	int64_t credit;
	uint64_t credit_at;
	bool capped;
	bool contested;
	bool beaten;
	uint64_t stopped_at;
	uint64_t relief_at;
};

void fair_init(struct entity *entity, struct entity *parent);

/** fair_activate() - let a client take part in decisions */
void fair_activate(struct entity *client);

/** fair_deactivate() - leave it out again; any debt stays with it */
void fair_deactivate(struct entity *client);

/** fair_charge() - note that a client has used @time */
void fair_charge(struct entity *client, uint64_t time);

/** fair_in_debt() - whether a client that is not active, or one above it, may have to wait */
bool fair_in_debt(const struct entity *client);

/**
 * fair_decide() - set &entity.held of every active client
 * @root: the GPU
 * @now: the time, which never goes back
 *
 * Return: whether the verdict can change with no change of terms and no newly active client.
 */
bool fair_decide(struct entity *root, uint64_t now);

#endif
