/* SPDX-License-Identifier: MIT */
/* A context: a worker, as the broker supervises it and asks it for memory back. */
#ifndef BROKER_CONTEXT_H
#define BROKER_CONTEXT_H

#include "broker/account.h"
#include "broker/mailbox.h"

/* Whether a context has been told to give memory back, by trimming or by ending. */
enum chore {
	CHORE_NONE,
	CHORE_AWAITED,
	CHORE_OVERDUE
};

/**
 * struct context - a worker, as the broker sees it
 * @id: in &broker.contexts
 * @gpu: where it runs
 * @venue: its part in the sharing of GPU time
 * @uid: the user whose attach made it
 * @name: empty for a user's own
 * @flags: GPUPLEX_CONTEXT_*
 * @spin_time: its worker's
 * @payers: are charged @overhead: its name's account if it is open to several users, and else its
 *	user's and perhaps a cgroup's. One with none only shows whether a worker can start.
 * @overhead: bytes that it takes for itself
 * @charged: and for its clients
 * @usage: what they hold
 * @chore: what it owes reclaim.c
 * @trimmed_for: when the last change of policy was made that it has been told to trim for
 * @pid: the worker's
 * @mailbox: the way to it
 * @readable: it has sent something
 * @timer: it has been idle for too long, or its worker is gone and not yet reaped
 * @start_timer: its worker has taken too long to start
 * @clients: those in it, or on their way in or out
 * @client_count: how many
 * @open_count: how many of them are not on their way out
 * @ending: it takes no new client
 * @retired: and that is the broker's doing
 * @cause: what its worker said as it ended; all zero if nothing
 */
struct context {
	struct range id;
	struct gpu *gpu;
	struct venue *venue;
	uid_t uid;
	char name[GPUPLEX_MAX_NAME];
	uint32_t flags;
	uint64_t spin_time;
	struct account *payers[2];
	uint64_t overhead, charged;
	struct gpuplex_usage usage;
	enum chore chore;
	uint64_t trimmed_for;
	pid_t pid;
	struct mailbox mailbox;
	struct event readable, timer, start_timer;
	struct list clients;
	unsigned int client_count, open_count;
	bool ending, retired;
	struct detail cause;
};

/* context.c */

/** context_create() - start a worker, which is nobody's yet */
int context_create(struct gpu *gpu, uint32_t flags, struct context **out, struct detail *why);

/** context_assign() - say whose a new context is, and charge it to them */
void context_assign(struct context *context, uid_t uid, const char *name,
		    struct account *const *payers);

/** context_retire() - kill its worker; it goes once that is reaped */
void context_retire(struct context *context);

/** context_tell() - send its worker a message about @client */
void context_tell(struct context *context, uint32_t type, const struct client *client,
		  const void *payload, size_t size);

/** context_destroy() - kill its worker and free it; it has no clients */
void context_destroy(struct context *context);

/** context_watch_idle() - if it has no open client, start the time after which it goes */
void context_watch_idle(struct context *context);

int context_join(struct context *context, struct client *client, struct detail *why);

/** context_leave() - take @client out of its context, if it is in one */
void context_leave(struct client *client);

/** context_admits() - whether @client may join it */
bool context_admits(const struct context *context, const struct client *client);

/** context_visible() - whether it is in @client's listings */
bool context_visible(const struct context *context, const struct client *client);

/** context_reaped() - its worker has ended with the wait status @status */
void context_reaped(struct context *context, int status);

/* reclaim.c */

void reclaim_init(struct broker *broker);

/** reclaim_start() - get back what could help @client, which lacks GPU memory or @quota */
void reclaim_start(struct client *client, bool quota);

/** reclaim_check() - retry the calls that wait, if there is nothing left to wait for */
void reclaim_check(struct broker *broker);

/** reclaim_chore_done() - @context has trimmed, or is gone */
void reclaim_chore_done(struct context *context);

/** reclaim_trim() - have it drop its caches, once for the change of policy at @changed_at */
void reclaim_trim(struct context *context, uint64_t changed_at);

#endif
