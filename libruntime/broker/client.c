// SPDX-License-Identifier: MIT
/* A client's life, and what it is told. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "util/log.h"
#include "util/os.h"
#include "util/proc.h"
#include "worker/protocol.h"

static void client_identify(struct client *client, const struct opener *opener)
{
	gid_t found[CONFIG_MAX_IDS];
	const gid_t *groups = opener->groups ?: found;
	ssize_t count = (ssize_t)opener->group_count;
	pid_t pid = proc_process_of(opener->pid);

	client->opener = (struct opener){ .pid = pid, .uid = opener->uid, .gid = opener->gid };
	proc_command(pid, client->command, sizeof(client->command));
	proc_cgroup(pid, client->cgroup_path, sizeof(client->cgroup_path));
	if (!opener->groups)
		count = proc_groups(opener->pid, opener->uid, found, ARRAY_SIZE(found));
	id_set_add(&client->groups, opener->gid);
	client->groups_cut = count < 0 || count >= CONFIG_MAX_IDS;
	for (ssize_t i = 0; i < count && i < CONFIG_MAX_IDS; i++)
		id_set_add(&client->groups, groups[i]);
}

int client_open(struct broker *broker, const struct opener *opener, const struct client_ops *ops,
		void *data, struct client **out, struct detail *why)
{
	struct client *client = calloc(1, sizeof(*client));
	int err;

	if (!client)
		return os_fail(why, ENOMEM, "cannot take another client");
	client->broker = broker;
	client->ops = ops;
	client->data = data;
	client->gpu = broker->gpus;
	client->opened_at = now_ns();
	list_init(&client->claims);
	list_init(&client->debts);
	list_init(&client->calls);
	list_init(&client->parked);
	client_identify(client, opener);
	client->job = job_of(broker, &client->opener);
	err = chain_open(client, why);
	if (err) {
		free(client);
		return err;
	}
	range_insert(&broker->clients, &client->id, ++broker->last_client, 1);
	client->account.number = client->id.start;
	broker_count_client(broker, +1);

	err = ration_open(client, why);
	if (err) {
		journal_deny(client, err == -EBUSY ? GPUPLEX_DENIED_BUSY : GPUPLEX_DENIED_ADMISSION,
			     why);
		client_free(client);
		return err;
	}
	*out = client;
	return 0;
}

void client_settle(struct client *client)
{
	shares_release(client);
	ledger_clear(client);
	if (client->chain[client->chain_length - 1]->scope == GPUPLEX_SCOPE_CONTEXT)
		chain_pop(client);
}

void client_free(struct client *client)
{
	struct broker *broker = client->broker;
	const struct detail *failure = &client->failure;

	context_leave(client);
	if (client->state) {
		journal_post(broker, GPUPLEX_EVENT_FINISHED, client, failure, "%s",
			     failure->abi.error ? failure->abi.message : "closed");
		broker->attached_count--;
	}
	job_end(client);
	ration_close(client);
	chain_close(client);
	range_remove(&broker->clients, &client->id);
	broker_count_client(broker, -1);
	for (size_t i = 0; i < REMEMBERED_ERRORS; i++)
		free(client->errors[i]);
	free(client);
}

void client_dismiss(struct client *client)
{
	struct context *context = client->context;

	if (client->dismissed)
		return;
	client->dismissed = true;
	context->open_count--;
	context->gpu->open_count--;
	/* Its memory stays charged until it is really gone. */
	for (enum field quota = FIELD_CLIENTS; quota < QUOTAS; quota++)
		ledger_refund(client, quota, UINT64_MAX);
	context_tell(context, WORKER_CLOSE, client, NULL, 0);
	context_watch_idle(context);
}

void client_close(struct client *client)
{
	struct detail why;

	detail_format(&why, ENODEV, "the client is closed");
	parked_fail_all(client, &why);
	calls_fail(client, &why);
	/* Its pid may be reused while its last work runs. */
	job_end(client);
	/* A private context goes with its client, and takes a runaway kernel with it. */
	if (!client->context || (client->context->flags & GPUPLEX_CONTEXT_PRIVATE)) {
		client_free(client);
		return;
	}
	client->ops = NULL;
	client->state = GPUPLEX_CLIENT_CLOSING;
	client_dismiss(client);
}

uint32_t client_events(const struct client *client)
{
	return client->events;
}

void client_set_events(struct client *client, uint32_t events)
{
	if (events == client->events)
		return;
	client->events = events;
	client->ops->events(client->data, events);
}

static void report_fault(struct client *client)
{
	const struct detail *why = &client->failure;

	log_line("client %" PRIu64 " (pid %d, %s) failed: %s", client->id.start, client->opener.pid,
		 client->command, why->abi.message);
	journal_post(client->broker,
		     why->abi.error == ETIMEDOUT ? GPUPLEX_EVENT_WATCHDOG : GPUPLEX_EVENT_FAULT,
		     client, why, "%s", why->abi.message);
}

void client_fail(struct client *client, const struct detail *why)
{
	if (client->state != GPUPLEX_CLIENT_FAILED) {
		client->state = GPUPLEX_CLIENT_FAILED;
		client->failure = *why;
		client->failure.abi.flags |= GPUPLEX_ERROR_FATAL;
		if (why->abi.error != ECANCELED)
			report_fault(client);
	}
	calls_fail(client, &client->failure);
	client_set_events(client, POLLIN | POLLERR);
}

/* Where @thread's error is, or else the first empty place or the last. */
static size_t error_slot(const struct client *client, uint32_t thread)
{
	size_t i = 0;

	while (i < REMEMBERED_ERRORS - 1 && client->errors[i] &&
	       client->errors[i]->thread != thread)
		i++;
	return i;
}

static void remember_error(struct client *client, uint32_t thread, const struct detail *why)
{
	size_t slot = error_slot(client, thread);
	struct remembered_error *error;

	if (why->abi.error == EINTR || why->abi.error == ETIME || why->abi.error == EAGAIN)
		return;
	error = client->errors[slot] ?: malloc(sizeof(*error));
	if (!error)
		return;
	*error = (struct remembered_error){ thread, client->state == GPUPLEX_CLIENT_FAILED, *why };
	memmove(client->errors + 1, client->errors, slot * sizeof(client->errors[0]));
	client->errors[0] = error;
}

int client_read_error(struct ioctl_request *req)
{
	const struct client *client = req->client;
	const struct remembered_error *error = client->errors[error_slot(client, req->msg->thread)];
	struct gpuplex_ioc_error *out = req->arg;

	if (!error || error->thread != req->msg->thread)
		error = client->errors[0];
	/* A failure that poll() reported has not been any request's errno yet. */
	if (error && (client->state != GPUPLEX_CLIENT_FAILED || error->after_failure))
		*out = error->why.abi;
	else
		*out = client->failure.abi;
	return 0;
}

static void note_denial(struct client *client, const struct detail *why)
{
	if (why->abi.error == EDQUOT)
		journal_deny(client, (enum gpuplex_denial)client->lacking, why);
	else if (why->abi.error == EACCES)
		journal_deny(client, GPUPLEX_DENIED_ADMISSION, why);
	else if (why->abi.error == EPERM)
		journal_deny(client, GPUPLEX_DENIED_PERMISSION, why);
}

void client_answer(struct client *client, const struct gpuplex_msg *msg, const void *arg,
		   size_t size, const struct detail *why)
{
	uint64_t extended[GPUPLEX_MAX_IOCTL / 8];

	if (why) {
		remember_error(client, msg->thread, why);
		note_denial(client, why);
		arg = NULL;
	} else if (arg && _IOC_SIZE(msg->cmd) > size) {
		memset(extended, 0, _IOC_SIZE(msg->cmd));
		arg = memcpy(extended, arg, size);
	}
	client->ops->reply(client->data, msg->tag, msg->cmd, arg, why);
}

void client_refuse(struct client *client, const struct gpuplex_msg *msg, const struct detail *why)
{
	client_answer(client, msg, NULL, 0, why);
}
