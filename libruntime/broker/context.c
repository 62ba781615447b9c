// SPDX-License-Identifier: MIT
/* Supervising workers: their start, what they say, and their end. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "broker/spawn.h"
#include "util/log.h"
#include "util/os.h"
#include "worker/protocol.h"

/* How long clients wait to be told how a worker died, when the driver is slow to let it go. */
#define REAP_PATIENCE (200 * NSEC_PER_MSEC)

/* How long closed clients' work may keep a context that nobody else is in. */
#define ORPHAN_PATIENCE (5 * NSEC_PER_SEC)
#define MESSAGES_PER_TURN 64

void context_tell(struct context *context, uint32_t type, const struct client *client,
		  const void *payload, size_t size)
{
	const struct gpuplex_msg msg = { .type = type, .client = client->id.start };

	mailbox_send(&context->mailbox, &msg, payload, size, -1);
}

void context_assign(struct context *context, uid_t uid, const char *name,
		    struct account *const *payers)
{
	context->uid = uid;
	memcpy(context->name, name, strlen(name));
	for (size_t i = 0; i < ARRAY_SIZE(context->payers) && payers[i]; i++) {
		context->payers[i] = account_get(payers[i]);
		payers[i]->contexts++;
	}
	ledger_set_overhead(context, gpu_context_cost(context->gpu));
}

void context_retire(struct context *context)
{
	if (context->ending)
		return;
	context->ending = context->retired = true;
	event_del(&context->timer);
	event_del(&context->start_timer);
	if (context->pid)
		kill(context->pid, SIGKILL);
}

void context_destroy(struct context *context)
{
	struct broker *broker = context_broker(context);

	if (context->pid)
		kill(context->pid, SIGKILL);
	event_del(&context->readable);
	event_del(&context->timer);
	event_del(&context->start_timer);
	mailbox_close(&context->mailbox);
	reclaim_chore_done(context);
	ledger_set_overhead(context, 0);
	for (size_t i = 0; i < ARRAY_SIZE(context->payers) && context->payers[i]; i++) {
		context->payers[i]->contexts--;
		account_put(broker, context->payers[i]);
	}
	venue_destroy(context->venue);
	range_remove(&broker->contexts, &context->id);
	broker->context_count--;
	free(context);
}

void context_watch_idle(struct context *context)
{
	uint64_t patience = context_broker(context)->config.idle_time;

	if (context->ending || context->open_count || !(context->flags & GPUPLEX_CONTEXT_READY))
		return;
	/* Only the worker's end stops a kernel, and one that runs on blocks every first load. */
	if (context->client_count)
		patience = min_u64(patience, ORPHAN_PATIENCE);
	else if (context->gpu->draining)
		patience = 0;
	timer_start(&context->timer, context->flags & GPUPLEX_CONTEXT_PRIVATE ? 0 : patience);
}

int context_join(struct context *context, struct client *client, struct detail *why)
{
	int err;

	policy_apply(&client->account);
	err = tenant_seat(&client->account.tenant, context->venue, client->id.start,
			  client->opener.pid, client->opener.uid, why);
	if (err)
		return err;
	event_del(&context->timer);
	client->context = context;
	client->gpu = context->gpu;
	list_add_tail(&context->clients, &client->link);
	context->client_count++;
	context->open_count++;
	context->gpu->open_count++;
	return 0;
}

void context_leave(struct client *client)
{
	struct context *context = client->context;

	if (!context)
		return;
	tenant_unseat(&client->account.tenant);
	client_settle(client);
	client->context = NULL;
	list_del(&client->link);
	context->client_count--;
	context->open_count -= !client->dismissed;
	context->gpu->open_count -= !client->dismissed;
	context_watch_idle(context);
}

/* A client that is still open stays, as a failed one. */
static void context_release(struct client *client)
{
	if (client->state == GPUPLEX_CLIENT_CLOSING)
		client_free(client);
	else
		context_leave(client);
}

bool context_admits(const struct context *context, const struct client *client)
{
	const struct rule *rule;

	/* Pods of one user are kept apart like users. */
	if (!(context->flags & GPUPLEX_CONTEXT_MULTI_USER))
		return !(context->flags & GPUPLEX_CONTEXT_PRIVATE) &&
		       context->payers[0] == &client->user->account &&
		       context->payers[1] == client->cgroup;
	rule = config_find_context(&client->broker->config, context->name);
	return rule && client_is_among(client, &rule->users);
}

bool context_visible(const struct context *context, const struct client *client)
{
	return client_is_admin(client) || context_admits(context, client) ||
	       (context->payers[0] == &client->user->account &&
		client_owns(client, context->uid, context->payers[1]));
}

static void report_loss(struct context *context, const struct detail *why)
{
	struct gpuplex_ioc_event *event =
		journal_post(context_broker(context), GPUPLEX_EVENT_CONTEXT_LOST, NULL, why, "%s",
			     why->abi.message);

	event->context = context->id.start;
	event->gpu = context->gpu->info.index;
	journal_set_owner(context_broker(context), context->uid, context->payers[1]);
	log_line("context %" PRIu64 " is lost: %s", context->id.start, why->abi.message);
}

/* @why is what to tell the clients, unless the worker has said better. */
static void context_end(struct context *context, struct detail *why)
{
	bool started = context->retired || (context->flags & GPUPLEX_CONTEXT_READY);
	struct client *client;

	context->ending = true;
	if (context->cause.abi.error)
		*why = context->cause;
	if (!started)
		gpu_start_failed(context->gpu, why);
	else if (!context->retired)
		report_loss(context, why);

	while ((client = list_first(&context->clients, struct client, link))) {
		context_leave(client);
		if (client->state == GPUPLEX_CLIENT_CLOSING)
			client_free(client);
		else if (client->state)
			client_fail(client, why);
		else if (!started || !calls_reattach(client))
			calls_fail(client, why);
	}
	context_destroy(context);
}

static void context_ready(struct context *context)
{
	context->flags |= GPUPLEX_CONTEXT_READY;
	event_del(&context->start_timer);
	gpu_started(context->gpu);
	monitor_refresh_later(context_broker(context));
	context_watch_idle(context);
}

/* Whatever is asked is answered, also about a client that has left. */
static bool handle_charge(struct context *context, struct client *client,
			  const struct packet *packet)
{
	struct gpuplex_msg answer = { .type = WORKER_ANSWER,
				      .tag = packet->msg.tag,
				      .client = packet->msg.client };
	struct detail why;

	if (packet->size != sizeof(struct worker_charge))
		return false;
	answer.result = client ? ledger_charge_memory(client, (const void *)packet->payload, &why)
			       : detail_fail(&why, ENODEV, "the client is closed");
	mailbox_send(&context->mailbox, &answer, &why, answer.result ? sizeof(why) : 0, -1);
	return true;
}

static bool handle_refund(struct client *client, const struct packet *packet)
{
	const struct worker_charge *refund = (const void *)packet->payload;

	if (packet->size != sizeof(*refund))
		return false;
	ledger_refund(client, FIELD_MEMORY, refund->memory);
	ledger_refund(client, FIELD_PINNED, refund->pinned);
	return true;
}

static bool handle_client_message(struct client *client, const struct packet *packet)
{
	struct detail why;

	switch (packet->msg.type) {
	case WORKER_FAILED:
		if (!worker_read_detail(packet, &why))
			return false;
		job_note_failure(client, &why);
		/* One that is still attaching has lost nothing, and is sent elsewhere. */
		if (client->state == GPUPLEX_CLIENT_ATTACHED)
			client_fail(client, &why);
		return true;
	case WORKER_EVENTS:
		if (client->state == GPUPLEX_CLIENT_ATTACHED)
			client_set_events(client, packet->msg.result & POLLIN);
		return true;
	case WORKER_USAGE:
		if (packet->size != sizeof(struct gpuplex_usage))
			return false;
		ledger_set_usage(client, (const void *)packet->payload);
		return true;
	case WORKER_REFUND:
		return handle_refund(client, packet);
	case WORKER_UNSHARE:
		return share_end(client, packet);
	case WORKER_ACTIVE:
		tenant_wake(&client->account.tenant);
		return true;
	case WORKER_RELEASED:
		if (client->dismissed)
			context_release(client);
		return true;
	default:
		return false;
	}
}

/* A worker runs its clients' code, so it is believed only about its own context. */
static bool handle_message(struct context *context, struct packet *packet)
{
	struct client *client = client_find(context_broker(context), packet->msg.client);

	if (client && client->context != context)
		client = NULL;
	switch (packet->msg.type) {
	case GPUPLEX_MSG_REPLY:
		return call_reply(context, packet);
	case WORKER_READY:
		context_ready(context);
		return true;
	case WORKER_EXITING:
		context->ending = true;
		return worker_read_detail(packet, &context->cause);
	case WORKER_ANSWER:
		if (!context->retired)
			reclaim_chore_done(context);
		return true;
	case WORKER_CHARGE:
		return handle_charge(context, client, packet);
	case WORKER_EXPORT:
	case WORKER_IMPORT:
		return share_ask(context, client, packet);
	default:
		return !client || handle_client_message(client, packet);
	}
}

/* Return: 0 if there may be more, -EAGAIN if there is not, or why nothing more will come. */
static int read_message(struct context *context)
{
	struct packet packet;
	int err = packet_receive(context->mailbox.sock, &packet, MSG_DONTWAIT);
	bool understood = err || handle_message(context, &packet);

	if (packet.fd >= 0)
		close(packet.fd);
	/* A worker that dies with mail unread resets the socket; what it sent is still there. */
	if (err == -ECONNRESET)
		return 0;
	if (understood)
		return err;
	detail_format(&context->cause, ECANCELED, "the worker broke the protocol");
	return -EPROTO;
}

static void on_readable(evutil_socket_t sock, short what, void *data)
{
	struct context *context = data;
	int err = 0;

	for (int i = 0; !err && i < MESSAGES_PER_TURN; i++)
		err = read_message(context);
	if (!err || err == -EAGAIN)
		return;
	context->ending = true;
	event_del(&context->readable);
	mailbox_close(&context->mailbox);
	timer_start(&context->timer, context->cause.abi.error ? 0 : REAP_PATIENCE);
}

static void on_timer(evutil_socket_t unused, short what, void *data)
{
	struct context *context = data;
	struct detail why;

	if (!context->ending) {
		list_for_each(struct client, client, &context->clients, link)
			context_release(client);
		context_destroy(context);
		return;
	}
	detail_format(&why, ECANCELED, "the worker died");
	context_end(context, &why);
}

static void on_start_timeout(evutil_socket_t unused, short what, void *data)
{
	struct detail why;

	detail_format(&why, ENODEV, "the driver did not make a context within start_timeout");
	context_end(data, &why);
}

void context_reaped(struct context *context, int status)
{
	struct detail why;

	context->pid = 0;
	while (!read_message(context))
		;
	worker_describe_exit(&why, ECANCELED, status);
	context_end(context, &why);
}

static int context_spawn(struct context *context, int *sock, struct detail *why)
{
	const struct broker *broker = context_broker(context);
	const struct config *config = &broker->config;
	struct worker_setup setup = {
		.simulate = broker->simulate,
		.uid = config->worker_user.uid,
		.gid = config->worker_user.gid,
		.spin_time = context->spin_time,
		.batching = config->batching,
		.submit_threads = (unsigned int)config->submit_threads,
		.library_guarded = config->libraries.in_guarded,
		.backend.gpu = context->gpu->info,
		.backend.exclusive = context->flags & GPUPLEX_CONTEXT_PRIVATE,
		.backend.guarded = context->flags & GPUPLEX_CONTEXT_GUARDED,
		.backend.sim = config->sim,
	};
	struct first_message orders = { WORKER_SETUP, &setup, sizeof(setup), -1 };
	int err = venue_create(context->gpu->arbiter, &context->venue, &orders.fd, why);

	if (err)
		return err;
	memcpy(setup.library_path, config->libraries.path, sizeof(setup.library_path));
	err = helper_spawn(WORKER_OPTION, &orders, &context->pid, sock, why);
	close(orders.fd);
	if (err)
		venue_destroy(context->venue);
	return err;
}

int context_create(struct gpu *gpu, uint32_t flags, struct context **out, struct detail *why)
{
	struct context *context = calloc(1, sizeof(*context));
	struct broker *broker = gpu->broker;
	int sock, err;

	if (!context)
		return os_fail(why, ENOMEM, "cannot start a worker");
	context->gpu = gpu;
	context->flags = flags;
	context->uid = broker->uid;
	context->spin_time = broker->config.spin_time;
	err = context_spawn(context, &sock, why);
	if (err) {
		free(context);
		/* A limit refuses only this request; anything else would befall the next as well. */
		if (err != -EBUSY && err != -ENOMEM)
			gpu_start_failed(gpu, why);
		return detail_errno(why);
	}
	list_init(&context->clients);
	mailbox_open(&context->mailbox, broker->base, sock);
	evtimer_assign(&context->timer, broker->base, on_timer, context);
	evtimer_assign(&context->start_timer, broker->base, on_start_timeout, context);
	timer_start(&context->start_timer, broker->config.start_timeout);
	event_assign(&context->readable, broker->base, sock, EV_READ | EV_PERSIST, on_readable,
		     context);
	range_insert(&broker->contexts, &context->id, ++broker->last_context, 1);
	broker->context_count++;
	if (event_add(&context->readable, NULL)) {
		context_destroy(context);
		return os_fail(why, ENOMEM, "cannot watch a worker");
	}
	*out = context;
	return 0;
}
