// SPDX-License-Identifier: MIT
#include "sched/fair.h"

/* A little more than all: a small kernel costs a large one next to nothing. */
#define WIDTH_TOGETHER (WIDTH_FULL * 5 / 4)

#define for_each_child(child, entity) list_for_each(struct entity, child, &(entity)->children, link)

/**
 * struct round - one decision
 * @now: its time
 * @taken: by those whose turn it is
 * @leaving: by the kernels of those who have just been told to stop
 * @lingering: the same, of those who were told longer ago
 * @lingering_rank: the highest among those
 * @unsettled: see fair_decide()
 */
struct round {
	uint64_t now;
	struct claim taken;
	struct claim leaving;
	struct claim lingering;
	enum rank lingering_rank;
	bool unsettled;
};

void fair_init(struct entity *entity, struct entity *parent)
{
	*entity = (struct entity){ .parent = parent, .rank = RANK_NORMAL };
	list_init(&entity->link);
	list_init(&entity->children);
}

static bool is_client(const struct entity *entity)
{
	return entity->parent && list_empty(&entity->children);
}

static bool is_eager(const struct entity *entity)
{
	return entity->hungry && !entity->capped;
}

/* Virtual time wraps, so it is only ever compared by its difference. */
static bool before(uint64_t a, uint64_t b)
{
	return (int64_t)(a - b) < 0;
}

static uint64_t virtual_time(const struct entity *entity, enum rank rank, uint64_t time)
{
	time = time * GPUPLEX_DEFAULT_WEIGHT / (entity->weight ?: GPUPLEX_DEFAULT_WEIGHT);
	if (rank == RANK_NORMAL)
		return time;
	return rank == RANK_LOW ? time * FAIR_RANK_FACTOR : time / FAIR_RANK_FACTOR;
}

static uint64_t quantum(const struct entity *entity)
{
	return virtual_time(entity, entity->rank, FAIR_QUANTUM);
}

void fair_activate(struct entity *client)
{
	for (struct entity *e = client; e->parent && list_empty(&e->link); e = e->parent) {
		uint64_t least = e->parent->floor - 2 * quantum(e);

		if (before(e->vtime, least))
			e->vtime = least;
		list_add_tail(&e->parent->children, &e->link);
	}
}

void fair_deactivate(struct entity *client)
{
	for (struct entity *e = client; e->parent && list_empty(&e->children); e = e->parent) {
		list_del(&e->link);
		e->held = e->beaten = false;
		e->stopped_at = 0;
	}
}

void fair_charge(struct entity *client, uint64_t time)
{
	for (struct entity *e = client; e->parent; e = e->parent) {
		/* Time that nobody else wanted is no debt, however late it is entered. */
		if (e->parent->contested)
			e->vtime += virtual_time(e, client->rank, time);
		if (e->cap)
			e->credit -= (int64_t)time;
	}
}

bool fair_in_debt(const struct entity *client)
{
	for (const struct entity *e = client; e->parent; e = e->parent)
		if ((e->cap && e->credit < 0) || (!list_empty(&e->parent->children) &&
						  before(e->parent->floor + quantum(e), e->vtime)))
			return true;
	return false;
}

static void claim_add(struct claim *sum, const struct claim *claim)
{
	if (!claim->context)
		return;
	sum->context =
		!sum->context || sum->context == claim->context ? claim->context : CLAIM_SEVERAL;
	sum->width += claim->width;
}

/* The GPU runs one context at a time. */
static bool claims_fit(const struct claim *a, const struct claim *b)
{
	return !a->context || !b->context ||
	       (a->context == b->context && a->context != CLAIM_SEVERAL &&
		min_u64(a->width, WIDTH_FULL) + min_u64(b->width, WIDTH_FULL) <= WIDTH_TOGETHER);
}

static void apply_cap(struct entity *entity, struct round *round)
{
	uint64_t elapsed = min_u64(round->now - entity->credit_at, 1000 * NSEC_PER_SEC);

	entity->credit_at = round->now;
	entity->credit += (int64_t)(elapsed * entity->cap / 100);
	if (!entity->cap || entity->credit > (int64_t)FAIR_QUANTUM)
		entity->credit = FAIR_QUANTUM;
	entity->capped = entity->credit < 0 || (entity->parent && entity->parent->capped);
	round->unsettled |= entity->cap != 0;
}

/* Sums up the clients below @entity: the hungry ones, or with none of those the widest. */
static void survey(struct entity *entity, struct round *round)
{
	const struct entity *first = list_first(&entity->children, struct entity, link);
	struct claim hungry = { 0 }, widest = { 0 };
	bool terms = !entity->parent, contested = false;
	enum rank rank = RANK_LOW;

	apply_cap(entity, round);
	if (!first) {
		entity->contested = false;
		return;
	}
	for_each_child(child, entity) {
		survey(child, round);
		if (is_eager(child))
			claim_add(&hungry, &child->claim);
		if (child->claim.width >= widest.width)
			widest = child->claim;
		rank = child->rank > rank ? child->rank : rank;
		terms |= child->weight || child->rank != first->rank;
		contested |= child->contested;
	}
	entity->rank = rank;
	entity->hungry = hungry.context;
	entity->claim = entity->hungry ? hungry : widest;
	entity->contested = contested || (terms && first->link.next != &entity->children);
}

/* Whoever has the turn keeps it until it is a quantum ahead. */
static uint64_t precedence(const struct entity *entity)
{
	return entity->vtime - (entity->hungry && !entity->beaten ? quantum(entity) : 0);
}

/* An insertion sort: the order changes little from one round to the next. */
static void sort_children(struct entity *entity)
{
	for_each_child(child, entity) {
		struct list *after = child->link.prev;

		while (after != &entity->children &&
		       before(precedence(child),
			      precedence(container_of(after, struct entity, link))))
			after = after->prev;
		if (after == child->link.prev)
			continue;
		list_del(&child->link);
		list_add(after, &child->link);
	}
}

static void stop(struct entity *client, struct round *round)
{
	if (!client->stopped_at || !client->running ||
	    (!client->held && round->now >= client->relief_at + FAIR_RELIEF_TIME))
		client->relief_at = round->now + FAIR_RELIEF_EVERY;
	else if (client->held && round->now > client->relief_at)
		client->relief_at = round->now;
	if (!client->stopped_at)
		client->stopped_at = round->now ?: 1;
	client->held = round->now < client->relief_at;
	if (!client->running || round->now >= client->stopped_at + FAIR_LINGER_LIMIT)
		return;
	if (round->now < client->stopped_at + FAIR_DRAIN_LIMIT) {
		claim_add(&round->leaving, &client->claim);
		return;
	}
	claim_add(&round->lingering, &client->claim);
	if (client->rank > round->lingering_rank)
		round->lingering_rank = client->rank;
}

static void give_verdict(struct entity *entity, bool beaten, struct round *round)
{
	entity->beaten = beaten;
	for_each_child(child, entity) {
		child->vtime = entity->floor;
		give_verdict(child, beaten, round);
	}
	if (is_client(entity) && (beaten || entity->capped))
		stop(entity, round);
}

/*
 * Nobody saves up time by being idle or small, beyond what lets a light user in at once. And
 * nobody runs into debt while it is in no one's way.
 */
static void move_floor(struct entity *entity)
{
	const struct entity *widest = NULL;
	uint64_t least, longest = 0;

	for_each_child(child, entity)
		if (is_eager(child) && !child->beaten &&
		    (!widest || child->claim.width > widest->claim.width))
			widest = child;
	if (!widest)
		return;
	least = widest->vtime;
	for_each_child(child, entity) {
		if (child != widest && !(is_eager(child) && child->beaten))
			continue;
		least = before(child->vtime, least) ? child->vtime : least;
		longest = max_u64(longest, quantum(child));
	}
	if (before(entity->floor, least))
		entity->floor = least;
	for_each_child(child, entity) {
		uint64_t slack = longest + quantum(child);

		if (before(child->vtime, entity->floor - slack))
			child->vtime = entity->floor - slack;
		else if (!child->beaten && before(entity->floor + slack, child->vtime))
			child->vtime = entity->floor + slack;
	}
}

static void admit(struct entity *entity, struct round *round)
{
	bool beaten = true;

	if (!entity->contested) {
		beaten = !claims_fit(&round->taken, &entity->claim);
		if (!beaten && is_eager(entity))
			claim_add(&round->taken, &entity->claim);
		give_verdict(entity, beaten, round);
		return;
	}
	sort_children(entity);
	for_each_child(child, entity) {
		admit(child, round);
		beaten &= child->beaten || (entity->hungry && !child->hungry);
	}
	entity->beaten = beaten;
	move_floor(entity);
}

static void release(struct entity *entity, const struct round *round)
{
	for_each_child(child, entity)
		release(child, round);
	if (!is_client(entity) || entity->beaten || entity->capped)
		return;
	entity->stopped_at = 0;
	/* Short kernels that linger may be stuck between this client's long ones. */
	if (round->lingering.context == entity->claim.context &&
	    !claims_fit(&round->lingering, &entity->claim))
		entity->held |= entity->running && entity->rank <= round->lingering_rank;
	else if (claims_fit(&round->leaving, &entity->claim))
		entity->held = false;
}

bool fair_decide(struct entity *root, uint64_t now)
{
	struct round round = { .now = now };

	survey(root, &round);
	admit(root, &round);
	release(root, &round);
	return round.unsettled || root->contested;
}
