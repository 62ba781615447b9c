// SPDX-License-Identifier: MIT
/* The requests that the broker answers from what it knows. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "broker/internal.h"
#include "broker/job.h"

#define FEATURES                                                                    \
	(GPUPLEX_FEATURE_RING | GPUPLEX_FEATURE_JOB | GPUPLEX_FEATURE_POLICY |      \
	 GPUPLEX_FEATURE_EVENTS | GPUPLEX_FEATURE_GUARD | GPUPLEX_FEATURE_LIBRARY | \
	 GPUPLEX_FEATURE_TRACE | GPUPLEX_FEATURE_SHELF | GPUPLEX_FEATURE_FUTEX)

int list_version(struct ioctl_request *req)
{
	*(struct gpuplex_ioc_version *)req->arg = (struct gpuplex_ioc_version){
		.version = GPUPLEX_ABI_VERSION,
		.gpus = req->client->broker->gpu_count,
		.features = FEATURES | req->client->ops->features,
	};
	return 0;
}

int list_gpu(struct ioctl_request *req)
{
	const struct broker *broker = req->client->broker;
	struct gpuplex_ioc_gpu *gpu = req->arg;

	if (check_gpu_choice(broker, true, gpu->index, &req->why))
		return -ENODEV;
	*gpu = broker->gpus[gpu->index].info;
	return 0;
}

int list_status(struct ioctl_request *req)
{
	const struct broker *broker = req->client->broker;
	struct gpuplex_ioc_status *status = req->arg;

	*status = (struct gpuplex_ioc_status){
		.pid = (uint32_t)getpid(),
		.uid = broker->uid,
		.flags = GPUPLEX_STATUS_DRAINING |
			 (client_is_admin(req->client) ? GPUPLEX_STATUS_ADMIN : 0),
		.clients = broker->attached_count,
		.last_event = broker->journal.last,
		.contexts = broker->context_count,
		.uptime = now_ns() - broker->started_at,
		.release = GPUPLEX_RELEASE,
	};
	snprintf(status->backend, sizeof(status->backend), broker->simulate ? "sim" : "cuda");
	memcpy(status->nodes, broker->nodes, sizeof(status->nodes));
	snprintf(status->config, sizeof(status->config), "%s", broker->config.path ?: "");
	memcpy(status->events, broker->journal.counts, sizeof(status->events));
	memcpy(status->denials, broker->journal.denials, sizeof(status->denials));
	for (const struct gpu *gpu = broker->gpus; gpu < broker->gpus + broker->gpu_count; gpu++) {
		if (!gpu->draining)
			status->flags &= ~GPUPLEX_STATUS_DRAINING;
		status->start_failures += gpu->failures;
		if (gpu->failures)
			memcpy(status->start_error, gpu->failure.abi.message,
			       sizeof(status->start_error));
	}
	return 0;
}

static struct range *entry_after(const struct range_tree *tree, uint64_t id)
{
	return id == UINT64_MAX ? NULL : range_next(tree, id + 1);
}

int list_client(struct ioctl_request *req)
{
	const struct range_tree *clients = &req->client->broker->clients;
	struct gpuplex_ioc_list_client *entry = req->arg;
	const struct detail *why;
	struct client *client;
	uint64_t id = entry->id;

	do {
		client = range_owner(entry_after(clients, id), struct client, id);
		if (!client)
			return detail_fail(&req->why, ENOENT, "there are no more clients");
		id = client->id.start;
	} while (!client->state || !account_visible(&client->account, req->client));

	*entry = (struct gpuplex_ioc_list_client){
		.id = id,
		.context = client->context_id,
		.pid = (uint32_t)client->opener.pid,
		.uid = client->opener.uid,
		.gpu = client->gpu->info.index,
		.state = client->state,
		.error = client->failure.abi.error,
		.usage = client->account.usage,
		.job = client->job ? client->job->account.number : 0,
		.age = now_ns() - client->opened_at,
		.peak_memory = client->peak_memory,
		.context_flags = client->context_flags,
		.last_error = client->errors[0] ? client->errors[0]->why.abi.error : 0,
	};
	why = entry->error || !entry->last_error ? &client->failure : &client->errors[0]->why;
	snprintf(entry->message, sizeof(entry->message), "%.*s", (int)sizeof(entry->message) - 1,
		 why->abi.message);
	policy_export_effective(client, &entry->policy);
	account_activity(&client->account, &entry->activity);
	memcpy(entry->cgroup, client->cgroup_path, sizeof(entry->cgroup));
	memcpy(entry->command, client->command, sizeof(entry->command));
	return 0;
}

static void add_queued(struct context *context, struct gpuplex_activity *activity)
{
	struct time_stats stats;

	list_for_each(struct client, client, &context->clients, link) {
		tenant_stats(&client->account.tenant, &stats);
		activity->queued += (uint32_t)stats.queued;
	}
}

int list_context(struct ioctl_request *req)
{
	const struct range_tree *contexts = &req->client->broker->contexts;
	struct gpuplex_ioc_list_context *entry = req->arg;
	uint64_t id = entry->id;
	struct time_stats stats;
	struct context *context;
	int waiting = id ? 0 : monitor_await(req);

	if (waiting)
		return waiting;
	do {
		context = range_owner(entry_after(contexts, id), struct context, id);
		if (!context)
			return detail_fail(&req->why, ENOENT, "there are no more contexts");
		id = context->id.start;
	} while (!context_visible(context, req->client));

	*entry = (struct gpuplex_ioc_list_context){
		.id = id,
		.pid = (uint32_t)context->pid,
		.uid = context->uid,
		.gpu = context->gpu->info.index,
		.flags = context->flags,
		.clients = context->client_count,
		.overhead = context->overhead,
		.usage = context->usage,
	};
	add_queued(context, &entry->activity);
	venue_stats(context->venue, &stats);
	activity_add(&entry->activity, &stats);
	memcpy(entry->name, context->name, sizeof(entry->name));
	return 0;
}

int list_account(struct ioctl_request *req)
{
	const struct range_tree *accounts = &req->client->broker->accounts;
	struct gpuplex_ioc_list_account *entry = req->arg;
	struct account *account;
	uint64_t id = entry->id;

	do {
		account = range_owner(entry_after(accounts, id), struct account, id);
		if (!account)
			return detail_fail(&req->why, ENOENT, "there are no more accounts");
		id = account->id.start;
	} while (!account_visible(account, req->client));

	*entry = (struct gpuplex_ioc_list_account){
		.id = id,
		.target = { .scope = account->scope, .id = account->number },
		.uid = account->scope == GPUPLEX_SCOPE_USER ? (uint32_t)account->number : 0,
		.clients = (uint32_t)account->charged[FIELD_CLIENTS],
		.overhead = account->overhead,
		.usage = account->usage,
	};
	if (account->scope == GPUPLEX_SCOPE_JOB) {
		const struct job *job = container_of(account, struct job, account);

		entry->uid = job->uid;
		entry->pid = (uint32_t)job->root.start;
	}
	snprintf(entry->target.name, sizeof(entry->target.name), "%s", account->name);
	entry->usage.memory += account->overhead + account->owed;
	policy_export(account->value, &entry->policy);
	account_activity(account, &entry->activity);
	memcpy(entry->denials, account->denials, sizeof(entry->denials));
	return 0;
}

int list_gpu_state(struct ioctl_request *req)
{
	struct broker *broker = req->client->broker;
	struct gpuplex_ioc_gpu_state *state = req->arg;
	int err = check_gpu_choice(broker, true, state->index, &req->why) ?: monitor_await(req);
	struct time_stats stats;
	struct gpu *gpu;

	if (err)
		return err;
	gpu = &broker->gpus[state->index];
	*state = (struct gpuplex_ioc_gpu_state){
		.index = gpu->info.index,
		.flags = gpu->info.flags | (gpu->draining ? GPUPLEX_GPU_DRAINING : 0) |
			 (gpu->seen ? GPUPLEX_GPU_MONITORED : 0),
		.used = gpu->used,
		.overhead = gpu->overhead,
		.direct = gpu->direct,
		.reserved = reserved_on(gpu),
		.free = gpu_free(gpu),
	};
	id_for_each(struct context, context, &broker->contexts) {
		if (context->gpu != gpu)
			continue;
		state->contexts++;
		state->clients += context->client_count;
		add_queued(context, &state->activity);
	}
	arbiter_stats(gpu->arbiter, &stats);
	activity_add(&state->activity, &stats);
	return 0;
}

/* In a context that is open to several, one user's records may come from several cgroups. */
static void keep_own_records(const struct client *reader, struct gpuplex_ioc_trace *trace)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < trace->count; i++) {
		const struct client *client = client_find(reader->broker, trace->records[i].client);

		if (client && account_visible(&client->account, reader))
			trace->records[kept++] = trace->records[i];
	}
	memset(trace->records + kept, 0, (trace->count - kept) * sizeof(trace->records[0]));
	trace->count = kept;
}

int list_trace(struct ioctl_request *req)
{
	const struct client *client = req->client;
	struct gpuplex_ioc_trace *trace = req->arg;
	struct context *context = context_find(client->broker, trace->context);

	if (!context || !context_visible(context, client))
		return detail_fail(&req->why, ENOENT, "there is no such context");
	venue_read_trace(context->venue, client_is_admin(client) ? NULL : &client->opener.uid,
			 trace);
	if (client->cgroup && (context->flags & GPUPLEX_CONTEXT_MULTI_USER))
		keep_own_records(client, trace);
	return 0;
}
