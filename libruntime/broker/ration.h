/* SPDX-License-Identifier: MIT */
/* What one process or one user may take of the daemon itself. */
#ifndef BROKER_RATION_H
#define BROKER_RATION_H

#include "broker/request.h"
#include "util/range.h"

/**
 * struct rations - how the daemon itself is shared
 * @processes: those that have clients, by pid
 * @descriptors: its limit on them, as it started
 * @last_caller: the process that made the last request
 * @called_at: when
 * @other_called_at: when any other last made one
 * @opens_paid_until: when request_rate will have paid for the connections so far
 * @resting: requests that have come too fast
 */
struct rations {
	struct range_tree processes;
	uint64_t descriptors;
	pid_t last_caller;
	uint64_t called_at, other_called_at, opens_paid_until;
	struct queue resting;
};

void rations_init(struct broker *broker);

/** ration_contexts() - the most that @client's user may have, so as to leave some; 0 for any */
uint64_t ration_contexts(const struct client *client);

/** ration_open() - count a new client, and see whether there is room for it */
int ration_open(struct client *client, struct detail *why);
void ration_close(struct client *client);

#endif
