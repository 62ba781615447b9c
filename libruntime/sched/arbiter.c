// SPDX-License-Identifier: MIT
/* The tick: sample the boards, let fair.c decide, and write its verdicts back. */
#include <stdlib.h>

#include "sched/internal.h"

#define FAST_TICK NSEC_PER_MSEC
#define SLOW_TICK (100 * NSEC_PER_MSEC)

/* However often workers ask, the broker has time for other things. */
#define MIN_TICK (100 * NSEC_PER_USEC)

/* A client that has had no work for this long is left out of decisions. */
#define WATCH_TIME (200 * NSEC_PER_MSEC)

#define for_each_watched(seat, arbiter) list_for_each(struct seat, seat, &(arbiter)->watched, watch)

/*
 * Each worker counts the time that it has work on the GPU, but the GPU runs one context at a
 * time. So where several were busy at once, they share the time that has really passed.
 */
void arbiter_sample(struct arbiter *arbiter, uint64_t now)
{
	uint64_t elapsed = now - arbiter->sampled_at, crowd = 0;

	for_each_watched(seat, arbiter)
		seat->venue->busy = 0;
	for_each_watched(seat, arbiter) {
		uint64_t counted;

		seat->fresh = seat_unsampled_time(seat, now);
		counted = min_u64(seat->fresh, elapsed - seat->venue->busy);
		seat->venue->busy += counted;
		crowd += counted;
	}
	for_each_watched(seat, arbiter) {
		double part = crowd > elapsed ? (double)elapsed / (double)crowd : 1;

		seat_settle(seat, seat->fresh, (uint64_t)((double)seat->fresh * part), now);
		if (seat->fresh)
			seat->busy_at = now;
	}
	arbiter->sampled_at = now;
}

void seat_unwatch(struct seat *seat)
{
	list_del(&seat->watch);
	fair_deactivate(&seat->stake->entity);
	/* A debtor's worker must ask first, or each rest would buy a kernel of any length. */
	relaxed_set(&seat->slot->orders.held, fair_in_debt(&seat->stake->entity));
	relaxed_set(&seat->slot->orders.outranked, false);
}

static void unwatch_if_idle(struct seat *seat, uint64_t now)
{
	struct board_slot *slot = seat->slot;

	if (now < seat->busy_at + WATCH_TIME)
		return;
	/* The worker stores its width, and then loads this. So one of us sees the other. */
	slot->orders.watched = false;
	if (slot->report.width || slot->report.wanted || seat_unsampled_time(seat, now))
		slot->orders.watched = true;
	else
		seat_unwatch(seat);
}

static void describe(struct seat *seat, uint64_t elapsed, uint64_t now)
{
	struct entity *entity = &seat->stake->entity;
	uint64_t width = relaxed_get(&seat->slot->report.width);
	uint64_t wanted = relaxed_get(&seat->slot->report.wanted);

	entity->running = width;
	/* One that waits for each kernel is often caught between two. */
	entity->hungry = width || wanted || seat->fresh > elapsed * 3 / 4;
	entity->claim.context = seat->venue->number;
	if (width || wanted) {
		entity->claim.width = max_u64(width, wanted);
		seat->busy_at = now;
	}
}

static void on_tick(evutil_socket_t unused, short what, void *data)
{
	struct arbiter *arbiter = data;
	uint64_t now = now_ns(), elapsed = now - arbiter->sampled_at;
	const struct venue *venue = NULL;
	bool fast;

	arbiter_sample(arbiter, now);
	for_each_watched(seat, arbiter) {
		describe(seat, elapsed, now);
		unwatch_if_idle(seat, now);
	}
	fast = fair_decide(&arbiter->root, now);
	for_each_watched(seat, arbiter) {
		const struct entity *entity = &seat->stake->entity;
		struct board_orders *orders = &seat->slot->orders;
		bool outranked = entity->rank < arbiter->root.rank;

		/* The worker reads this line for every batch. */
		if (relaxed_get(&orders->held) != entity->held)
			relaxed_set(&orders->held, entity->held);
		if (relaxed_get(&orders->outranked) != outranked)
			relaxed_set(&orders->outranked, outranked);
		/* Only short samples show when contexts were busy at once. */
		fast |= venue && venue != seat->venue;
		venue = seat->venue;
	}
	if (venue)
		timer_start(&arbiter->tick, fast ? FAST_TICK : SLOW_TICK);
}

void arbiter_hurry(struct arbiter *arbiter)
{
	uint64_t elapsed = now_ns() - arbiter->sampled_at;

	if (list_empty(&arbiter->watched))
		return;
	if (elapsed < MIN_TICK)
		timer_start(&arbiter->tick, MIN_TICK - elapsed);
	else
		event_active(&arbiter->tick, EV_TIMEOUT, 0);
}

void tenant_wake(struct tenant *client)
{
	struct seat *seat = client->seat;
	struct arbiter *arbiter;

	if (!seat)
		return;
	arbiter = seat->venue->arbiter;
	seat->busy_at = now_ns();
	if (list_empty(&arbiter->watched))
		arbiter->sampled_at = seat->busy_at;
	if (list_empty(&seat->watch)) {
		list_add_tail(&arbiter->watched, &seat->watch);
		fair_activate(&seat->stake->entity);
		seat->slot->orders.watched = true;
	}
	arbiter_hurry(arbiter);
}

struct arbiter *arbiter_create(struct event_base *base)
{
	struct arbiter *arbiter = calloc(1, sizeof(*arbiter));

	if (!arbiter)
		return NULL;
	fair_init(&arbiter->root, NULL);
	tenant_init(&arbiter->account, NULL);
	list_init(&arbiter->seats);
	list_init(&arbiter->watched);
	evtimer_assign(&arbiter->tick, base, on_tick, arbiter);
	return arbiter;
}

void arbiter_destroy(struct arbiter *arbiter)
{
	if (arbiter)
		event_del(&arbiter->tick);
	free(arbiter);
}
