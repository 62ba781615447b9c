// SPDX-License-Identifier: MIT
/* Tenants: their places in the trees and on the boards, and their terms. */
#include <stdlib.h>
#include <string.h>

#include "sched/internal.h"
#include "util/os.h"

void tenant_init(struct tenant *tenant, struct tenant *parent)
{
	*tenant = (struct tenant){ .parent = parent };
	list_init(&tenant->stakes);
}

static struct stake *stake_parent(const struct stake *stake)
{
	return stake->tenant->parent ? container_of(stake->entity.parent, struct stake, entity)
				     : NULL;
}

void tenant_exit(struct tenant *tenant)
{
	struct stake *stake;

	while ((stake = list_pop(&tenant->stakes, struct stake, link)))
		free(stake);
}

static void stake_take_terms(struct stake *stake)
{
	const struct time_terms *terms = &stake->tenant->terms;

	stake->entity.weight = terms->weight;
	stake->entity.cap = terms->cap < 100 ? terms->cap : 0;
	stake->entity.rank = RANK_NORMAL + (terms->priority > 0) - (terms->priority < 0);
}

static struct stake *stake_get(struct tenant *tenant, struct arbiter *arbiter)
{
	struct stake *parent = NULL, *stake;

	list_for_each(struct stake, known, &tenant->stakes, link)
		if (known->arbiter == arbiter)
			return known;
	if (tenant->parent) {
		parent = stake_get(tenant->parent, arbiter);
		if (!parent)
			return NULL;
	}
	stake = malloc(sizeof(*stake));
	if (!stake)
		return NULL;
	*stake = (struct stake){ .tenant = tenant, .arbiter = arbiter };
	stake->number = ++arbiter->last_number;
	fair_init(&stake->entity, parent ? &parent->entity : &arbiter->root);
	stake->entity.vtime = stake->entity.parent->floor - FAIR_QUANTUM;
	stake_take_terms(stake);
	list_add(&tenant->stakes, &stake->link);
	return stake;
}

static void seat_post_terms(struct seat *seat)
{
	struct board_orders *orders = &seat->slot->orders;
	const struct stake *owner = seat->stake;

	relaxed_set(&orders->rank, owner->entity.rank);
	relaxed_set(&orders->watchdog, owner->tenant->terms.watchdog);
	while (owner && !owner->tenant->terms.sms)
		owner = stake_parent(owner);
	relaxed_set(&orders->sms, owner ? owner->tenant->terms.sms : 0);
	relaxed_set(&orders->partition, owner ? owner->number : 0);
}

void tenant_set_terms(struct tenant *tenant, const struct time_terms *terms)
{
	bool inherited = terms->sms != tenant->terms.sms;

	tenant->terms = *terms;
	list_for_each(struct stake, stake, &tenant->stakes, link) {
		stake_take_terms(stake);
		if (tenant->seat)
			seat_post_terms(tenant->seat);
		else if (inherited)
			list_for_each(struct seat, seat, &stake->arbiter->seats, link)
				seat_post_terms(seat);
		arbiter_hurry(stake->arbiter);
	}
}

int tenant_seat(struct tenant *client, struct venue *venue, uint64_t id, pid_t pid, uid_t uid,
		struct detail *why)
{
	struct board_slot *slot = board_find(venue->board, id, 0);
	struct seat *seat;

	if (!slot)
		return detail_fail(why, EBUSY, "a context has at most %u clients", BOARD_SLOTS);
	seat = calloc(1, sizeof(*seat));
	if (seat)
		seat->stake = stake_get(client, venue->arbiter);
	if (!seat || !seat->stake) {
		free(seat);
		return os_fail(why, ENOMEM, "cannot open the client's account");
	}
	seat->venue = venue;
	seat->slot = slot;
	list_add_tail(&venue->arbiter->seats, &seat->link);
	list_init(&seat->watch);
	client->seat = seat;

	memset(slot, 0, sizeof(*slot));
	slot->orders.pid = (uint32_t)pid;
	slot->orders.uid = uid;
	slot->orders.held = fair_in_debt(&seat->stake->entity);
	seat_post_terms(seat);
	slot->orders.client = id;
	return 0;
}

void tenant_unseat(struct tenant *client)
{
	struct seat *seat = client->seat;
	uint64_t now = now_ns(), time;

	if (!seat)
		return;
	time = seat_unsampled_time(seat, now);
	seat_settle(seat, time, time, now);
	seat_unwatch(seat);
	seat->slot->orders.client = 0;
	list_del(&seat->link);
	tenant_exit(client);
	arbiter_hurry(seat->venue->arbiter);
	free(seat);
	client->seat = NULL;
}
