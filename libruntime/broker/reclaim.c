// SPDX-License-Identifier: MIT
/*
 * Memory pressure. Before an allocation is refused, workers give back what they have cached and
 * empty contexts end. Each of those is a chore; once none is left, the allocations that failed
 * are tried again.
 */
#include "broker/internal.h"
#include "worker/protocol.h"

/* A worker may be stopped, and the driver may be slow to let a dead one go. */
#define CHORE_PATIENCE NSEC_PER_SEC

static void on_done(evutil_socket_t unused, short what, void *data)
{
	struct broker *broker = data;

	/* Whoever is this late is not waited for again until it has answered. */
	id_for_each(struct context, context, &broker->contexts)
		if (context->chore == CHORE_AWAITED)
			context->chore = CHORE_OVERDUE;
	broker->chores = 0;
	calls_retry(broker);
}

void reclaim_init(struct broker *broker)
{
	list_init(&broker->reclaimers);
	evtimer_assign(&broker->reclaim_timer, broker->base, on_done, broker);
}

void reclaim_check(struct broker *broker)
{
	if (!broker->chores && !monitor_is_busy(broker) && !list_empty(&broker->reclaimers))
		event_active(&broker->reclaim_timer, EV_TIMEOUT, 0);
}

void reclaim_chore_done(struct context *context)
{
	struct broker *broker = context_broker(context);

	broker->chores -= context->chore == CHORE_AWAITED;
	context->chore = CHORE_NONE;
	reclaim_check(broker);
}

static void send_trim(struct context *context, uint64_t tag)
{
	mailbox_send(&context->mailbox, &(struct gpuplex_msg){ .type = WORKER_TRIM, .tag = tag },
		     NULL, 0, -1);
}

void reclaim_trim(struct context *context, uint64_t changed_at)
{
	/* One is enough for all its clients. Past a backlog, it could only add to it. */
	if (context->trimmed_for == changed_at || context->mailbox.count > GPUPLEX_MAX_PENDING)
		return;
	context->trimmed_for = changed_at;
	send_trim(context, 0);
}

/* Whether memory in @context counts against some quota of @client's. */
static bool shares_a_quota(const struct context *context, const struct client *client)
{
	return (context->flags & GPUPLEX_CONTEXT_MULTI_USER) ||
	       chain_has(client, context->payers[0]) || chain_has(client, context->payers[1]);
}

void reclaim_start(struct client *client, bool quota)
{
	struct broker *broker = client->broker;

	id_for_each(struct context, context, &broker->contexts) {
		bool empty = !context->client_count;

		if (context->chore || context->ending ||
		    !(context->flags & GPUPLEX_CONTEXT_READY) ||
		    (quota ? !shares_a_quota(context, client) : context->gpu != client->gpu))
			continue;
		if (empty && context->overhead && (!quota || chain_has(client, context->payers[0])))
			context_retire(context);
		else
			send_trim(context, 1);
		context->chore = CHORE_AWAITED;
		broker->chores++;
	}
	if (!quota)
		monitor_refresh(broker);
	if (!evtimer_pending(&broker->reclaim_timer, NULL))
		timer_start(&broker->reclaim_timer, CHORE_PATIENCE);
	reclaim_check(broker);
}
