/* SPDX-License-Identifier: MIT */
/* The last events, and the counts of denials. */
#ifndef BROKER_JOURNAL_H
#define BROKER_JOURNAL_H

#include "broker/account.h"
#include "broker/request.h"

/**
 * struct journal - what has happened
 * @ring: the last events, by their sequence numbers
 * @last: the newest one's
 * @counts: of events, by type
 * @denials: by reason
 * @readers: wait for the next event
 */
struct journal {
	struct entry *ring;
	uint64_t last;
	uint64_t counts[GPUPLEX_EVENT_TYPES];
	uint64_t denials[GPUPLEX_DENIALS];
	struct queue readers;
};

bool journal_init(struct journal *journal, struct event_base *base);
void journal_free(struct journal *journal);

/** journal_post() - add an event, which the caller may complete; @client and @why may be NULL */
struct gpuplex_ioc_event *journal_post(struct broker *broker, enum gpuplex_event_type type,
				       struct client *client, const struct detail *why,
				       const char *fmt, ...) PRINTF_LIKE(5, 6);

/** journal_set_owner() - say whose the newest event is, if it is about no client */
void journal_set_owner(struct broker *broker, uid_t uid, const struct account *cgroup);

void journal_deny(struct client *client, enum gpuplex_denial reason, const struct detail *why);
int journal_request(struct ioctl_request *req);

#endif
