// SPDX-License-Identifier: MIT
/*
 * Requests that a worker answers. The worker may be slow or stopped, so the broker itself
 * keeps the promises that cannot wait: deadlines pass, waits are interrupted, and a caller
 * that has been killed dies.
 */
#include <stdlib.h>
#include <string.h>

#include "broker/internal.h"
#include "broker/spawn.h"
#include "util/os.h"

/* How long the worker has to say whether a fence passed before the deadline did. */
#define VERDICT_PATIENCE NSEC_PER_SEC

/*
 * How long it has to answer an interrupted wait. With no time at all, a stream of signals
 * would keep even a wait for a passed fence from succeeding, and flood the worker with repeats.
 */
#define INTERRUPT_PATIENCE (50 * NSEC_PER_MSEC)

/* FUSE reports only a request's first signal, so a later, fatal one has to be looked for. */
#define DEATH_WATCH_EVERY (20 * NSEC_PER_MSEC)

/* Past this backlog, kicks are bounded like any other request. */
#define MAX_UNCOUNTED_KICKS 1024

/* Each is a descriptor, here or in a worker that others need too. */
#define MAX_MEMFDS 64

/**
 * struct call - a forwarded request
 * @id: its tag towards the worker, in &broker.calls
 * @link: in &client.calls
 * @client: whose
 * @msg: as it came from the node
 * @cmd: as it went to the worker
 * @has_memfd: one went with it
 * @timer: its deadline, or its next look after being cancelled
 * @cancelled: the errno that the worker has been asked to give, or 0
 * @answered: the caller has gone on without the worker's answer
 * @retried: it has been forwarded a second time, or is about to be
 * @reclaim_link: in &broker.reclaimers, while it is about to be
 * @kept: the argument of one that may be
 */
struct call {
	struct range id;
	struct list link;
	struct client *client;
	struct gpuplex_msg msg;
	uint32_t cmd;
	bool has_memfd;
	struct event timer;
	int cancelled;
	bool answered;
	bool retried;
	struct list reclaim_link;
	union {
		struct gpuplex_ioc_attach attach;
		struct gpuplex_ioc_mem_alloc alloc;
		struct gpuplex_ioc_array_create array;
	} kept;
};

static void call_send(struct call *call, uint32_t type, const void *arg, int fd)
{
	const struct gpuplex_msg msg = {
		.type = type,
		.cmd = call->cmd,
		.tag = call->id.start,
		.client = call->client->id.start,
		.result = -call->cancelled,
		.thread = call->client->opener.uid,
	};

	mailbox_send(&call->client->context->mailbox, &msg, arg, arg ? _IOC_SIZE(call->cmd) : 0,
		     fd);
}

static void call_answer(struct call *call, const void *arg, const struct detail *why)
{
	event_del(&call->timer);
	if (!call->answered)
		client_answer(call->client, &call->msg, arg, _IOC_SIZE(call->cmd), why);
	call->answered = true;
}

/* Return: the quota that @cmd takes one of, or QUOTAS. */
static enum field quota_taken(uint32_t cmd)
{
	if (cmd == GPUPLEX_IOC_STREAM_CREATE)
		return FIELD_STREAMS;
	return cmd == GPUPLEX_IOC_MODULE_LOAD ? FIELD_MODULES : QUOTAS;
}

static enum field quota_returned(uint32_t cmd)
{
	if (cmd == GPUPLEX_IOC_STREAM_DESTROY)
		return FIELD_STREAMS;
	return cmd == GPUPLEX_IOC_MODULE_UNLOAD ? FIELD_MODULES : QUOTAS;
}

static bool allocates(uint32_t cmd)
{
	return cmd == GPUPLEX_IOC_MEM_ALLOC || cmd == GPUPLEX_IOC_ARRAY_CREATE;
}

/* A client with no ring pays for a sleep of the broker's four times in each launch and wait. */
static bool call_is_brisk(const struct call *call)
{
	return call->cmd == GPUPLEX_IOC_STREAM_SUBMIT ||
	       (call->cmd == GPUPLEX_IOC_STREAM_WAIT && call->client->submits);
}

static void call_finish(struct call *call, void *arg, const struct detail *why)
{
	enum field unused = why ? quota_taken(call->cmd) : quota_returned(call->cmd);
	struct client *client = call->client;

	if (unused < QUOTAS)
		ledger_refund(client, unused, 1);
	if (call->cmd == GPUPLEX_IOC_ATTACH)
		attach_finish(client, arg);
	if (call->cmd == GPUPLEX_IOC_MEM_INFO && arg)
		ledger_view(client, arg);
	if (call_is_brisk(call))
		broker_spin(client->broker);
	client->memfd_count -= call->has_memfd;
	client_return_descriptors(client, call->has_memfd);
	list_del(&call->reclaim_link);
	call_answer(call, arg, why);
	range_remove(&client->broker->calls, &call->id);
	list_del(&call->link);
	client->call_count--;
	free(call);
}

/* The call stays until the worker answers, which bounds what a stopped worker piles up. */
static void call_give_up(struct call *call, int error)
{
	struct detail why;

	detail_format(&why, error, "%s", strerror(error));
	call_answer(call, NULL, &why);
}

static void call_cancel(struct call *call, int error)
{
	if (call->cancelled)
		return;
	call->cancelled = error;
	call_send(call, GPUPLEX_MSG_CANCEL, NULL, -1);
}

static void call_watch_caller(struct call *call)
{
	if (call->client->ops->caller_dying(call->msg.thread))
		call_give_up(call, EINTR);
	else
		timer_start(&call->timer, DEATH_WATCH_EVERY);
}

static void on_timer(evutil_socket_t unused, short what, void *data)
{
	struct call *call = data;

	if (call->cmd != GPUPLEX_IOC_STREAM_WAIT) {
		call_watch_caller(call);
	} else if (call->cancelled) {
		call_give_up(call, call->cancelled);
	} else {
		call_cancel(call, ETIME);
		timer_start(&call->timer, VERDICT_PATIENCE);
	}
}

static void call_set_deadline(struct call *call, uint64_t deadline)
{
	uint64_t now = now_ns();

	if (deadline <= now)
		on_timer(-1, EV_TIMEOUT, call);
	else if (deadline != GPUPLEX_NO_DEADLINE)
		timer_start(&call->timer, deadline - now);
}

void client_cancel(struct client *client, uint64_t tag)
{
	parked_cancel(client, tag);
	list_for_each(struct call, call, &client->calls, link) {
		if (call->msg.tag != tag || call->answered)
			continue;
		/* A wait that is past its deadline ends soon in any case. */
		if (call->cancelled)
			return;
		call_cancel(call, EINTR);
		if (call->cmd == GPUPLEX_IOC_STREAM_WAIT)
			timer_start(&call->timer, INTERRUPT_PATIENCE);
		else if (client->ops->caller_dying)
			call_watch_caller(call);
		return;
	}
}

static int check_client(struct ioctl_request *req)
{
	const struct client *client = req->client;

	/* What a failed client printed can be read for as long as its worker lives. */
	if (client->state != GPUPLEX_CLIENT_FAILED ||
	    (client->context && !client->dismissed && req->cmd == GPUPLEX_IOC_TEXT))
		return 0;
	req->why = client->failure;
	return detail_errno(&req->why);
}

static int take_room(struct ioctl_request *req)
{
	enum field quota = quota_taken(req->cmd);
	struct client *client = req->client;
	int err = 0;

	if (client->call_count == GPUPLEX_MAX_PENDING)
		return detail_fail(&req->why, EBUSY, "a client has at most %u unanswered requests",
				   GPUPLEX_MAX_PENDING);
	if (req->fd >= 0 && client->memfd_count == MAX_MEMFDS)
		return detail_fail(&req->why, EBUSY,
				   "a client has at most %d unanswered requests with a memfd",
				   MAX_MEMFDS);
	if (req->fd >= 0)
		err = client_take_descriptors(client, 1, &req->why);
	if (err || quota == QUOTAS)
		return err;
	err = ledger_charge(client, quota, 1, &req->why);
	if (err)
		client_return_descriptors(client, req->fd >= 0);
	return err;
}

int call_forward(struct ioctl_request *req)
{
	struct client *client = req->client;
	struct broker *broker = client->broker;
	struct call *call = calloc(1, sizeof(*call));
	int err;

	if (!call)
		return os_fail(&req->why, ENOMEM, "cannot take the request");
	err = check_client(req) ?: take_room(req);
	if (err) {
		free(call);
		return err;
	}
	call->has_memfd = req->fd >= 0;
	client->memfd_count += call->has_memfd;
	client->submits |= req->cmd == GPUPLEX_IOC_STREAM_SUBMIT;
	list_init(&call->reclaim_link);
	call->client = client;
	call->msg = *req->msg;
	call->cmd = req->cmd;
	evtimer_assign(&call->timer, broker->base, on_timer, call);
	range_insert(&broker->calls, &call->id, ++broker->last_call, 1);
	list_add_tail(&client->calls, &call->link);
	client->call_count++;

	call_send(call, GPUPLEX_MSG_IOCTL, req->arg, req->fd);
	req->fd = -1;
	if (call_is_brisk(call))
		broker_spin(broker);
	if (req->cmd == GPUPLEX_IOC_ATTACH || allocates(req->cmd))
		memcpy(&call->kept, req->arg, _IOC_SIZE(req->cmd));
	if (req->cmd == GPUPLEX_IOC_STREAM_WAIT)
		call_set_deadline(call, ((struct gpuplex_ioc_stream_wait *)req->arg)->deadline);
	return IOCTL_FORWARDED;
}

int call_kick(struct ioctl_request *req)
{
	struct client *client = req->client;
	const struct gpuplex_msg msg = {
		.type = GPUPLEX_MSG_IOCTL,
		.cmd = req->cmd,
		.client = client->id.start,
	};
	int err = check_client(req);

	if (err)
		return err;
	if (client->context->mailbox.count > MAX_UNCOUNTED_KICKS)
		return call_forward(req);
	mailbox_send(&client->context->mailbox, &msg, req->arg, _IOC_SIZE(req->cmd), -1);
	return 0;
}

/* One that could never succeed is no reason to end anybody's warm context. */
static bool call_may_fit(const struct call *call)
{
	const struct client *client = call->client;

	return call->cmd != GPUPLEX_IOC_MEM_ALLOC ||
	       call->kept.alloc.size <=
		       tighter(policy_of(client, FIELD_MEMORY), client->gpu->info.memory);
}

static void call_refused(struct call *call, struct detail *why)
{
	bool quota = why->abi.error == EDQUOT, full = why->abi.error == ENOMEM;
	struct client *client = call->client;

	if ((quota || full) && allocates(call->cmd) && !call->retried && call_may_fit(call)) {
		call->retried = true;
		list_add_tail(&client->broker->reclaimers, &call->reclaim_link);
		reclaim_start(client, quota);
		return;
	}
	if (full && why->abi.curesult)
		monitor_explain(client->gpu, why);
	call_finish(call, NULL, why);
}

void calls_retry(struct broker *broker)
{
	struct call *call;

	while ((call = list_pop(&broker->reclaimers, struct call, reclaim_link)))
		call_send(call, GPUPLEX_MSG_IOCTL, &call->kept, -1);
}

bool call_reply(struct context *context, struct packet *packet)
{
	struct call *call = range_owner(
		range_find(&context_broker(context)->calls, packet->msg.tag), struct call, id);
	struct detail why;

	/* Its client has closed or failed meanwhile. */
	if (!call || call->client->context != context)
		return true;
	if (packet->msg.result ? !worker_read_detail(packet, &why)
			       : packet->size != _IOC_SIZE(call->cmd))
		return false;
	/* A context that is ending takes nobody in; the attach is sent elsewhere when it has. */
	if (!call->client->state && context->ending)
		return true;
	if (packet->msg.result)
		call_refused(call, &why);
	else
		call_finish(call, packet->payload, NULL);
	return true;
}

void calls_fail(struct client *client, const struct detail *why)
{
	list_for_each(struct call, call, &client->calls, link)
		call_finish(call, NULL, why);
}

bool calls_reattach(struct client *client)
{
	struct call *call = list_first(&client->calls, struct call, link);
	struct detail why;

	if (!call || call->retried)
		return false;
	call->retried = true;
	if (attach_place(client, &call->kept.attach, &why))
		call_finish(call, NULL, &why);
	else
		call_send(call, GPUPLEX_MSG_IOCTL, &call->kept.attach, -1);
	return true;
}
