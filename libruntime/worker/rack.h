/* SPDX-License-Identifier: MIT */
/*
 * A rack holds lanes of one kind: a priority, and a set of SMs. The plain rack is made at the
 * start. Making another stalls the context, so that is done in a pause when one is first asked
 * for, and until then the plain rack stands in.
 *
 * Where lanes share &backend.channels, a rack has no more lanes than that, so that
 * nobody is queued behind another's long kernel. An express rack then stands beside the plain
 * one. Its lanes take one launch at a time, which blocks no channel.
 */
#ifndef WORKER_RACK_H
#define WORKER_RACK_H

#include "sched/board.h"
#include "worker/lane.h"

static inline bool kind_is_plain(const struct backend_queue_kind *kind)
{
	return !kind->priority && kind->groups == ALL_GROUPS;
}

int racks_start(struct detail *why);

/** rack_bank() - the &backend_queue_kind.bank for submitter number @index */
unsigned int rack_bank(unsigned int index);

/** rack_kind() - where the work of the client with @orders belongs now */
struct backend_queue_kind rack_kind(const struct board_orders *orders, uint64_t now);

/** rack_suits() - whether a borrower who wants @kind would get another lane like this one */
bool rack_suits(const struct lane *lane, const struct backend_queue_kind *kind);

/**
 * rack_take() - a lane of @kind, or of the rack that stands in
 * @kind: its bank is only a preference
 * @borrower: who asks
 * @now: the time
 *
 * Return: NULL if all those are out, or if there is a line for them and it is not @borrower's turn.
 */
struct lane *rack_take(const struct backend_queue_kind *kind, const struct borrower *borrower,
		       uint64_t now);

void rack_return(struct lane *lane);

/** rack_join_line() - wait for a lane of @kind, and no other. The caller keeps the order. */
void rack_join_line(const struct backend_queue_kind *kind, struct borrower *borrower, uint64_t now);

/** rack_leave_line() - wait no more, if it did */
void rack_leave_line(struct borrower *borrower);

/* These four take no lock, and tell of a moment ago. */

/** rack_has_line() - whether anybody waits for a lane like this one */
bool rack_has_line(const struct lane *lane);

/** rack_wants_back() - whether somebody does, and @lane has been out for long enough */
bool rack_wants_back(const struct lane *lane, uint64_t now);

/** rack_has_offer() - whether it has both a line and a free lane */
bool rack_has_offer(const struct rack *rack);

/** racks_have_offers() - whether any has */
bool racks_have_offers(void);

bool rack_is_express(const struct rack *rack);

/** rack_least_used() - a queue that is seldom on loan, and lasts for good */
struct backend_queue *rack_least_used(void);

#endif
