// SPDX-License-Identifier: MIT
#include "worker/rack.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/partition.h"
#include "worker/worker.h"

/* A GPU runs no more kernels than this at once. */
#define MAX_LANES 128
#define EXPRESS_LANES 96
#define MAX_BANKS 6
#define MAX_RACKS 13
#define WORD_STRIDE 128

/* While streams wait for a rack's lanes, a loan ends after this. */
#define LOAN_TIME (4 * NSEC_PER_MSEC)

/*
 * Each submitter keeps the order of its own part of a line, and one that naps would lose every
 * race with one that returns the lanes. So nobody passes a borrower who came this much earlier.
 */
#define MAX_OVERTAKING (8 * NSEC_PER_MSEC)

/* One that has not asked for this long has no use for a lane now. */
#define CLAIM_TIME (5 * NSEC_PER_MSEC)

/* A rack that could not be made, or has just been used, keeps its place for this long. */
#define RACK_TENURE NSEC_PER_SEC

enum rack_state {
	RACK_EMPTY,
	RACK_ORDERED,
	RACK_READY,
	RACK_FAILED
};

/**
 * struct rack - lanes of one kind
 * @state: the builder alone touches one that is ordered
 * @kind: of its lanes
 * @used_at: when it was last asked for
 * @waiting: borrowers in line for it
 * @eldest: the &borrower.joined_at of the one among them who has waited longest
 * @claimed_until: when that is forgotten
 * @lanes: all, or NULL
 * @count: how many have a queue
 * @lent: how many are out
 * @free: the others by bank, the last returned first
 */
struct rack {
	enum rack_state state;
	struct backend_queue_kind kind;
	uint64_t used_at;
	_Atomic unsigned int waiting;
	uint64_t eldest, claimed_until;
	struct lane *lanes;
	_Atomic unsigned int count, lent;
	struct list free[MAX_BANKS + 1];
};

/* The lock guards the racks and the partitions, and nests inside the gate's. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct rack racks[MAX_RACKS];
static struct rack *const plain = racks, *const express = racks + 1;
static unsigned int banks;
static struct partitions partitions;
static _Atomic uint64_t partitioned_until;
static char *words;

static bool same_place(const struct backend_queue_kind *a, const struct backend_queue_kind *b)
{
	return a->priority == b->priority && a->groups == b->groups;
}

static void rack_clear(struct rack *rack)
{
	while (rack->count)
		worker.ops->queue_destroy(rack->lanes[--rack->count].queue);
	free(rack->lanes);
	rack->lanes = NULL;
}

static unsigned int rack_size(const struct rack *rack)
{
	return rack == express ? EXPRESS_LANES : worker.be->channels ?: MAX_LANES;
}

static int make_queue(struct lane *lane, struct detail *why)
{
	if (lane->rack == plain || !worker.ops->queue_create_kind)
		return worker.ops->queue_create(worker.be, &lane->queue, why);
	return worker.ops->queue_create_kind(worker.be, &lane->kind, &lane->queue, why);
}

static int rack_fill(struct rack *rack, struct detail *why)
{
	size_t first = (size_t)(rack - racks) * MAX_LANES, size = rack_size(rack);

	for (size_t i = 0; i < ARRAY_SIZE(rack->free); i++)
		list_init(&rack->free[i]);
	rack->lanes = calloc(size, sizeof(*rack->lanes));
	if (!rack->lanes)
		return os_fail(why, ENOMEM, "cannot make streams");
	for (; rack->count < size; rack->count++) {
		struct lane *lane = &rack->lanes[rack->count];
		int err;

		lane->rack = rack;
		lane->kind = rack->kind;
		if (rack == express)
			lane->kind.bank = rack_bank(rack->count);
		err = make_queue(lane, why);
		if (err)
			return err;
		lane->word = (uint64_t *)(words + (first + rack->count) * WORD_STRIDE);
		list_add_tail(&rack->free[lane->kind.bank], &lane->rack_link);
	}
	return 0;
}

static void *rack_build(void *data)
{
	struct rack *rack = data;
	struct detail why;
	int err;

	worker_thread_enter();
	pause_begin();
	rack_clear(rack);
	err = rack_fill(rack, &why);
	if (err)
		rack_clear(rack);
	pause_end();
	if (err)
		dprintf(STDERR_FILENO, "gpuplexd: a priority or a set of SMs is not in force: %s\n",
			why.abi.message);

	pthread_mutex_lock(&lock);
	rack->state = err ? RACK_FAILED : RACK_READY;
	rack->used_at = now_ns();
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void rack_order(const struct backend_queue_kind *kind, uint64_t now)
{
	struct rack *oldest = NULL;
	struct detail why;

	for (struct rack *rack = express + 1; rack < racks + MAX_RACKS; rack++)
		if (rack->state != RACK_ORDERED && !rack->lent && !rack->waiting &&
		    (!oldest || rack->used_at < oldest->used_at))
			oldest = rack;
	if (!oldest || (oldest->state != RACK_EMPTY && now < oldest->used_at + RACK_TENURE))
		return;
	oldest->kind = *kind;
	oldest->used_at = now;
	oldest->state = thread_start("rack", rack_build, oldest, &why) ? RACK_FAILED : RACK_ORDERED;
}

static struct rack *rack_find(const struct backend_queue_kind *kind, uint64_t now)
{
	if (kind->bank)
		return express;
	for (struct rack *rack = racks; rack < racks + MAX_RACKS; rack++) {
		if (rack->state == RACK_EMPTY || !same_place(&rack->kind, kind))
			continue;
		if (rack->state == RACK_FAILED && now > rack->used_at + 60 * RACK_TENURE)
			rack->state = RACK_EMPTY;
		if (rack->state != RACK_READY)
			return plain;
		rack->used_at = now;
		return rack;
	}
	if (worker.ops->queue_create_kind)
		rack_order(kind, now);
	return plain;
}

unsigned int rack_bank(unsigned int index)
{
	return 1 + index % banks;
}

struct backend_queue_kind rack_kind(const struct board_orders *orders, uint64_t now)
{
	struct backend_queue_kind kind = { relaxed_get(&orders->rank) - RANK_NORMAL, ALL_GROUPS,
					   0 };
	uint64_t owner = relaxed_get(&orders->partition), size = worker.be->group_sms;

	if (likely(!owner && now >= relaxed_get(&partitioned_until)) || !size)
		return kind;
	pthread_mutex_lock(&lock);
	if (owner) {
		kind.groups = partitions_claim(&partitions, owner,
					       (relaxed_get(&orders->sms) + size - 1) / size, now);
		relaxed_set(&partitioned_until, now + PARTITION_IDLE_TIME);
	} else {
		kind.groups = partitions_rest(&partitions, now);
	}
	pthread_mutex_unlock(&lock);
	return kind;
}

bool rack_suits(const struct lane *lane, const struct backend_queue_kind *kind)
{
	bool suits;

	if (likely(same_place(&lane->kind, kind)))
		return true;
	pthread_mutex_lock(&lock);
	suits = rack_find(kind, now_ns()) == lane->rack;
	pthread_mutex_unlock(&lock);
	return suits;
}

static struct lane *pop_lane(struct rack *rack, unsigned int bank)
{
	struct lane *lane = NULL;

	for (unsigned int i = 0; !lane && i <= banks; i++)
		lane = list_pop(&rack->free[(bank + i) % (banks + 1)], struct lane, rack_link);
	relaxed_add(&rack->lent, lane != NULL);
	return lane;
}

static struct lane *pop_lane_in_turn(struct rack *rack, unsigned int bank, uint64_t joined_at,
				     uint64_t now)
{
	struct lane *lane;

	if (joined_at > rack->eldest && now < rack->claimed_until)
		return joined_at < rack->eldest + MAX_OVERTAKING ? pop_lane(rack, bank) : NULL;
	lane = pop_lane(rack, bank);
	rack->eldest = joined_at;
	rack->claimed_until = lane ? 0 : now + CLAIM_TIME;
	return lane;
}

struct lane *rack_take(const struct backend_queue_kind *kind, const struct borrower *borrower,
		       uint64_t now)
{
	struct lane *lane = NULL;
	struct rack *rack;

	pthread_mutex_lock(&lock);
	rack = rack_find(kind, now);
	if (!rack->waiting)
		lane = pop_lane(rack, kind->bank);
	else if (borrower->line == rack)
		lane = pop_lane_in_turn(rack, kind->bank, borrower->joined_at, now);
	pthread_mutex_unlock(&lock);
	return lane;
}

void rack_return(struct lane *lane)
{
	pthread_mutex_lock(&lock);
	list_add(&lane->rack->free[lane->kind.bank], &lane->rack_link);
	relaxed_add(&lane->rack->lent, -1);
	pthread_mutex_unlock(&lock);
}

void rack_join_line(const struct backend_queue_kind *kind, struct borrower *borrower, uint64_t now)
{
	struct rack *rack;

	pthread_mutex_lock(&lock);
	rack = rack_find(kind, now);
	rack->waiting++;
	if (!borrower->line)
		borrower->joined_at = now;
	rack_leave_line(borrower);
	borrower->line = rack;
	pthread_mutex_unlock(&lock);
}

void rack_leave_line(struct borrower *borrower)
{
	if (likely(!borrower->line))
		return;
	borrower->line->waiting--;
	borrower->line = NULL;
}

bool rack_has_line(const struct lane *lane)
{
	return relaxed_get(&lane->rack->waiting);
}

bool rack_wants_back(const struct lane *lane, uint64_t now)
{
	return now > lane->taken_at + LOAN_TIME && rack_has_line(lane);
}

bool rack_has_offer(const struct rack *rack)
{
	return relaxed_get(&rack->waiting) && relaxed_get(&rack->lent) < relaxed_get(&rack->count);
}

bool racks_have_offers(void)
{
	for (struct rack *rack = racks; rack < racks + MAX_RACKS; rack++)
		if (rack_has_offer(rack))
			return true;
	return false;
}

bool rack_is_express(const struct rack *rack)
{
	return rack == express;
}

struct backend_queue *rack_least_used(void)
{
	return plain->lanes[plain->count - 1].queue;
}

int racks_start(struct detail *why)
{
	size_t size = align_up((size_t)MAX_RACKS * MAX_LANES * WORD_STRIDE, 64 * KIB);
	int err;

	words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (words == MAP_FAILED)
		return os_fail(why, errno, "cannot map the private fences");
	partitions.groups = worker.be->groups;
	banks = clamp_u64(worker.setup.submit_threads, 1, MAX_BANKS);
	plain->state = RACK_READY;
	plain->kind.groups = ALL_GROUPS;
	err = worker.ops->pin(worker.be, words, size, why) ?: rack_fill(plain, why);
	if (err || !worker.be->channels || !worker.setup.batching)
		return err;
	express->state = RACK_READY;
	express->kind = (struct backend_queue_kind){ 0, ALL_GROUPS, 1 };
	return rack_fill(express, why);
}
