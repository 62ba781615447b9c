/* SPDX-License-Identifier: MIT */
/* The broker's whole state, and the ways from one part of it to another. */
#ifndef BROKER_INTERNAL_H
#define BROKER_INTERNAL_H

#include "broker/client.h"
#include "broker/context.h"
#include "broker/gpu.h"
#include "broker/journal.h"
#include "broker/monitor.h"
#include "broker/ration.h"
#include "broker/reload.h"

/**
 * struct broker - everything that the daemon knows
 * @base: the event loop
 * @config: its settings
 * @simulate: the back end is sim
 * @uid: who runs it
 * @started_at: when it was made
 * @nodes: for the status
 * @gpus: @gpu_count of them
 * @gpu_count: at least 1
 * @clients: by id, the closing ones too
 * @contexts: by id
 * @calls: requests that a worker has, by tag
 * @accounts: by id, all but the clients'
 * @jobs: those that take new clients
 * @users: by uid
 * @claims: on shared memory, by id
 * @named: the accounts of cgroups and contexts
 * @last_client: the last id given
 * @last_context: likewise
 * @last_call: likewise
 * @last_account: likewise
 * @last_claim: likewise
 * @client_count: entries in @clients
 * @attached_count: those that have attached
 * @context_count: entries in @contexts
 * @reservations: jobs that have been given their turn at memory
 * @waiting: those that wait for it, in order
 * @reservers: their requests
 * @reserve_timer: looks at them
 * @reclaimers: calls that have failed for want of memory, and will be tried again
 * @chores: contexts that they wait for
 * @reclaim_timer: ends that wait
 * @spin_until: the loop does not sleep before this
 * @rations: of the daemon itself
 * @journal: events
 * @monitor: NVML
 * @reload: of @config
 * @child_exit: SIGCHLD
 * @idle_exit: pending while a daemon that exits when idle has no client
 */
struct broker {
	struct event_base *base;
	struct config config;
	bool simulate;
	uid_t uid;
	uint64_t started_at;
	char nodes[sizeof(((struct gpuplex_ioc_status *)0)->nodes)];
	struct gpu *gpus;
	unsigned int gpu_count;

	struct range_tree clients, contexts, calls, accounts, jobs, users, claims;
	struct list named;
	uint64_t last_client, last_context, last_call, last_account, last_claim;
	unsigned int client_count, attached_count, context_count;

	struct list reservations, waiting;
	struct queue reservers;
	struct event reserve_timer;

	struct list reclaimers;
	unsigned int chores;
	struct event reclaim_timer;

	uint64_t spin_until;
	struct rations rations;
	struct journal journal;
	struct monitor monitor;
	struct reload reload;
	struct event child_exit, idle_exit;
};

static inline struct client *client_find(const struct broker *broker, uint64_t id)
{
	return range_owner(range_find(&broker->clients, id), struct client, id);
}

static inline struct context *context_find(const struct broker *broker, uint64_t id)
{
	return range_owner(range_find(&broker->contexts, id), struct context, id);
}

static inline struct broker *context_broker(const struct context *context)
{
	return context->gpu->broker;
}

/* Return: a bit for each GPU that @client may use. */
static inline uint64_t client_gpus(const struct client *client)
{
	return client->job ? client->job->gpus : UINT64_MAX >> (64 - client->broker->gpu_count);
}

/* Declares @pos and walks a tree of ids. The body may remove any entry but must not free @pos. */
#define id_for_each(type, pos, tree)                                                  \
	for (__typeof__(type) *pos = range_owner(range_next(tree, 0), type, id); pos; \
	     pos = range_owner(range_next(tree, pos->id.start + 1), type, id))

/** broker_count_client() - note that a client has come (+1) or gone (-1) */
void broker_count_client(struct broker *broker, int change);

/** broker_spin() - keep the loop awake for a moment, since a message is about to come */
void broker_spin(struct broker *broker);

#endif
