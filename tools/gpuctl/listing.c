// SPDX-License-Identifier: MIT
/* The ABI's listings, turned into JSON. */
#include "listing.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "util/uuid.h"

const char *const priority_names[] = {
	[GPUPLEX_PRIORITY_LOW] = "low",
	[GPUPLEX_PRIORITY_NORMAL] = "normal",
	[GPUPLEX_PRIORITY_HIGH] = "high",
};

const char *const scope_names[] = {
	[GPUPLEX_SCOPE_CLIENT] = "client", [GPUPLEX_SCOPE_JOB] = "job",
	[GPUPLEX_SCOPE_USER] = "user",	   [GPUPLEX_SCOPE_CONTEXT] = "context",
	[GPUPLEX_SCOPE_CGROUP] = "cgroup",
};

const char *const event_names[GPUPLEX_EVENT_TYPES] = {
	[GPUPLEX_EVENT_FINISHED] = "finished", [GPUPLEX_EVENT_FAULT] = "fault",
	[GPUPLEX_EVENT_WATCHDOG] = "watchdog", [GPUPLEX_EVENT_DENIED] = "denied",
	[GPUPLEX_EVENT_EVICTED] = "evicted",   [GPUPLEX_EVENT_CONTEXT_LOST] = "context-lost",
	[GPUPLEX_EVENT_POLICY] = "policy",     [GPUPLEX_EVENT_DRAIN] = "drain",
	[GPUPLEX_EVENT_RESUME] = "resume",     [GPUPLEX_EVENT_RELOAD] = "reload",
};

static const char *const denial_names[GPUPLEX_DENIALS] = {
	[GPUPLEX_DENIED_MEMORY] = "memory",	    [GPUPLEX_DENIED_PINNED] = "pinned",
	[GPUPLEX_DENIED_CLIENTS] = "clients",	    [GPUPLEX_DENIED_STREAMS] = "streams",
	[GPUPLEX_DENIED_MODULES] = "modules",	    [GPUPLEX_DENIED_ADMISSION] = "admission",
	[GPUPLEX_DENIED_PERMISSION] = "permission", [GPUPLEX_DENIED_BUSY] = "busy",
};

void put_number(json_t *row, const char *key, uint64_t value)
{
	json_object_set_new(row, key, json_integer((json_int_t)min_u64(value, INT64_MAX)));
}

void put_nonzero(json_t *row, const char *key, uint64_t value)
{
	if (value)
		put_number(row, key, value);
	else
		json_object_set_new(row, key, json_null());
}

void put_seconds(json_t *row, const char *key, uint64_t ns)
{
	json_object_set_new(row, key, json_real((double)ns / NSEC_PER_SEC));
}

void put_errno(json_t *row, const char *key, uint32_t error)
{
	const char *name = strerrorname_np((int)error);

	if (!error)
		json_object_set_new(row, key, json_null());
	else
		json_object_set_new(row, key,
				    name ? json_string(name) : json_sprintf("%" PRIu32, error));
}

void put_name(json_t *row, const char *key, const char *const *names, size_t count, uint32_t value)
{
	json_object_set_new(row, key,
			    json_string(value < count && names[value] ? names[value] : "unknown"));
}

static void put_flag(json_t *row, const char *key, uint32_t flag)
{
	json_object_set_new(row, key, json_boolean(flag));
}

/* A lookup may go over the network, and top would repeat it for each client in each second. */
static json_t *user_name(uint32_t uid)
{
	static json_t *known;
	const struct passwd *user;
	char number[16];

	if (!known)
		known = json_object();
	snprintf(number, sizeof(number), "%" PRIu32, uid);
	if (!json_object_get(known, number)) {
		user = getpwuid(uid);
		json_object_set_new(known, number,
				    json_text(user ? user->pw_name : number, MAX_TEXT));
	}
	return json_incref(json_object_get(known, number));
}

void put_user(json_t *row, uint32_t uid)
{
	bool known = uid != GPUPLEX_UNKNOWN_UID;

	json_object_set_new(row, "uid", known ? json_integer(uid) : json_null());
	json_object_set_new(row, "user", known ? user_name(uid) : json_null());
}

void put_policy(json_t *row, const struct gpuplex_policy *policy)
{
	const struct gpuplex_terms *terms = &policy->terms;

	put_nonzero(row, "memory_limit", policy->limits.memory);
	put_nonzero(row, "pinned_limit", policy->limits.pinned);
	put_nonzero(row, "clients_limit", policy->limits.clients);
	put_nonzero(row, "streams_limit", policy->limits.streams);
	put_nonzero(row, "modules_limit", policy->limits.modules);
	json_object_set_new(row, "priority", json_null());
	if (terms->priority)
		put_name(row, "priority", priority_names, ARRAY_SIZE(priority_names),
			 terms->priority);
	put_nonzero(row, "weight", terms->weight);
	put_nonzero(row, "cap", terms->cap);
	put_nonzero(row, "sms", terms->multiprocessors);
	json_object_set_new(row, "watchdog", json_null());
	if (terms->watchdog)
		put_seconds(row, "watchdog", terms->watchdog);
}

void put_totals(json_t *row, const struct gpuplex_activity *activity)
{
	put_seconds(row, "gpu_time", activity->gpu_time);
	put_number(row, "launches", activity->launches);
	put_number(row, "copies", activity->copies);
	put_number(row, "copied", activity->copied);
}

static void put_activity(json_t *row, const struct gpuplex_activity *activity)
{
	json_object_set_new(row, "gpu_percent",
			    json_real(100.0 * activity->load / GPUPLEX_FULL_LOAD));
	put_number(row, "queued", activity->queued);
	put_totals(row, activity);
}

static void put_usage(json_t *row, const struct gpuplex_usage *usage)
{
	put_number(row, "memory", usage->memory);
	put_number(row, "pinned", usage->pinned);
	put_number(row, "streams", usage->streams);
	put_number(row, "modules", usage->modules);
}

static void put_counters(json_t *row, const char *key, const char *const *names, size_t count,
			 const __u64 *counters)
{
	json_t *object = json_object();

	for (size_t i = 0; i < count; i++)
		if (names[i])
			put_number(object, names[i], counters[i]);
	json_object_set_new(row, key, object);
}

/* @entry starts as zeroes, and each answer is the next question. */
static json_t *list_all(unsigned long cmd, void *entry, void (*put)(json_t *row, void *entry))
{
	json_t *rows = json_array();
	int err;

	while (!(err = request(cmd, entry))) {
		json_t *row = json_object();

		put(row, entry);
		json_array_append_new(rows, row);
	}
	if (err == -ENOENT)
		return rows;
	json_decref(rows);
	return NULL;
}

static void put_client(json_t *row, void *entry)
{
	static const char *const states[] = {
		[GPUPLEX_CLIENT_ATTACHED] = "attached",
		[GPUPLEX_CLIENT_FAILED] = "failed",
		[GPUPLEX_CLIENT_CLOSING] = "closing",
	};
	const struct gpuplex_ioc_list_client *client = entry;
	struct gpuplex_policy policy = client->policy;

	/* Nothing is left for these to be inherited from. */
	if (!policy.terms.priority)
		policy.terms.priority = GPUPLEX_PRIORITY_NORMAL;
	if (!policy.terms.weight)
		policy.terms.weight = GPUPLEX_DEFAULT_WEIGHT;

	put_number(row, "id", client->id);
	put_nonzero(row, "pid", client->pid);
	put_user(row, client->uid);
	json_object_set_new(row, "command", JSON_FIELD(client->command));
	json_object_set_new(row, "cgroup", JSON_FIELD(client->cgroup));
	put_nonzero(row, "job", client->job);
	put_number(row, "gpu", client->gpu);
	put_number(row, "context", client->context);
	put_flag(row, "guarded", client->context_flags & GPUPLEX_CONTEXT_GUARDED);
	put_name(row, "state", states, ARRAY_SIZE(states), client->state);
	put_seconds(row, "age", client->age);
	put_errno(row, "error", client->error ? client->error : client->last_error);
	json_object_set_new(row, "message", JSON_FIELD(client->message));
	put_usage(row, &client->usage);
	put_number(row, "peak_memory", client->peak_memory);
	put_policy(row, &policy);
	put_activity(row, &client->activity);
}

json_t *list_clients(void)
{
	return list_all(GPUPLEX_IOC_LIST_CLIENT, &(struct gpuplex_ioc_list_client){ 0 },
			put_client);
}

static const char *context_sharing(const struct gpuplex_ioc_list_context *context)
{
	if (context->flags & GPUPLEX_CONTEXT_PRIVATE)
		return "private";
	return context->flags & GPUPLEX_CONTEXT_MULTI_USER ? "multi-user" : "user";
}

static const char *context_state(const struct gpuplex_ioc_list_context *context)
{
	if (!(context->flags & GPUPLEX_CONTEXT_READY))
		return "starting";
	return context->clients ? "active" : "idle";
}

static void put_context(json_t *row, void *entry)
{
	const struct gpuplex_ioc_list_context *context = entry;

	put_number(row, "id", context->id);
	json_object_set_new(row, "name", JSON_FIELD(context->name));
	put_number(row, "pid", context->pid);
	put_user(row, context->uid);
	put_number(row, "gpu", context->gpu);
	json_object_set_new(row, "sharing", json_string(context_sharing(context)));
	put_flag(row, "guarded", context->flags & GPUPLEX_CONTEXT_GUARDED);
	json_object_set_new(row, "state", json_string(context_state(context)));
	put_number(row, "clients", context->clients);
	put_nonzero(row, "overhead", context->overhead);
	put_usage(row, &context->usage);
	put_activity(row, &context->activity);
}

json_t *list_contexts(void)
{
	return list_all(GPUPLEX_IOC_LIST_CONTEXT, &(struct gpuplex_ioc_list_context){ 0 },
			put_context);
}

static json_t *account_name(const struct gpuplex_target *target)
{
	if (target->scope == GPUPLEX_SCOPE_USER)
		return user_name(target->id);
	if (*target->name)
		return JSON_FIELD(target->name);
	return json_sprintf("%" PRIu64, (uint64_t)target->id);
}

static void put_account(json_t *row, void *entry)
{
	const struct gpuplex_ioc_list_account *account = entry;
	uint32_t scope = account->target.scope;
	bool has_user = scope == GPUPLEX_SCOPE_USER || scope == GPUPLEX_SCOPE_JOB;

	put_name(row, "scope", scope_names, ARRAY_SIZE(scope_names), scope);
	json_object_set_new(row, "name", account_name(&account->target));
	put_user(row, has_user ? account->uid : GPUPLEX_UNKNOWN_UID);
	put_nonzero(row, "pid", account->pid);
	put_number(row, "clients", account->clients);
	put_number(row, "overhead", account->overhead);
	put_usage(row, &account->usage);
	put_policy(row, &account->policy);
	put_activity(row, &account->activity);
	put_counters(row, "denials", denial_names, GPUPLEX_DENIALS, account->denials);
}

json_t *list_accounts(void)
{
	return list_all(GPUPLEX_IOC_LIST_ACCOUNT, &(struct gpuplex_ioc_list_account){ 0 },
			put_account);
}

static void put_process(json_t *row, void *entry)
{
	const struct gpuplex_ioc_list_process *process = entry;

	put_number(row, "gpu", process->gpu);
	put_number(row, "pid", process->pid);
	put_user(row, process->uid);
	json_object_set_new(row, "command", JSON_FIELD(process->command));
	put_number(row, "memory", process->memory);
}

json_t *list_processes(void)
{
	return list_all(GPUPLEX_IOC_LIST_PROCESS, &(struct gpuplex_ioc_list_process){ 0 },
			put_process);
}

static json_t *json_gpu(const struct gpuplex_ioc_gpu *gpu,
			const struct gpuplex_ioc_gpu_state *state)
{
	char uuid[UUID_TEXT_SIZE];
	json_t *row = json_object();

	put_number(row, "index", gpu->index);
	json_object_set_new(row, "name", JSON_FIELD(gpu->name));
	json_object_set_new(row, "uuid", json_string(uuid_format(uuid, gpu->uuid)));
	put_number(row, "memory", gpu->memory);
	put_flag(row, "draining", state->flags & GPUPLEX_GPU_DRAINING);
	put_flag(row, "monitored", state->flags & GPUPLEX_GPU_MONITORED);
	put_number(row, "clients", state->clients);
	put_number(row, "contexts", state->contexts);
	put_number(row, "used", state->used);
	put_number(row, "overhead", state->overhead);
	put_number(row, "direct", state->direct);
	put_number(row, "reserved", state->reserved);
	put_number(row, "free", state->free);
	put_activity(row, &state->activity);
	return row;
}

json_t *list_gpus(void)
{
	struct gpuplex_ioc_version version = { 0 };
	int err = request(GPUPLEX_IOC_VERSION, &version);
	json_t *rows = json_array();

	for (uint32_t i = 0; !err && i < version.gpus; i++) {
		struct gpuplex_ioc_gpu_state state = { .index = i };
		struct gpuplex_ioc_gpu gpu = { .index = i };

		err = request(GPUPLEX_IOC_GPU, &gpu) || request(GPUPLEX_IOC_GPU_STATE, &state);
		json_array_append_new(rows, json_gpu(&gpu, &state));
	}
	if (!err)
		return rows;
	json_decref(rows);
	return NULL;
}

static json_t *json_lines(const char *text, size_t size)
{
	const char *end = text + strnlen(text, size);
	json_t *lines = json_array();

	while (text < end) {
		const char *newline = memchr(text, '\n', end - text);
		size_t length = (newline ? newline : end) - text;

		json_array_append_new(lines, json_text(text, length));
		text += length + !!newline;
	}
	return lines;
}

json_t *list_status(void)
{
	struct gpuplex_ioc_version version = { 0 };
	struct gpuplex_ioc_status status = { 0 };
	json_t *row;

	if (request(GPUPLEX_IOC_VERSION, &version) || request(GPUPLEX_IOC_STATUS, &status))
		return NULL;

	row = json_object();
	json_object_set_new(row, "device", json_text(request_path(), PATH_MAX));
	json_object_set_new(row, "release", JSON_FIELD(status.release));
	put_number(row, "abi", version.version);
	put_number(row, "pid", status.pid);
	put_user(row, status.uid);
	put_flag(row, "admin", status.flags & GPUPLEX_STATUS_ADMIN);
	put_flag(row, "draining", status.flags & GPUPLEX_STATUS_DRAINING);
	put_seconds(row, "uptime", status.uptime);
	json_object_set_new(row, "backend", JSON_FIELD(status.backend));
	json_object_set_new(row, "config", JSON_FIELD(status.config));
	json_object_set_new(row, "nodes", json_lines(status.nodes, sizeof(status.nodes)));
	put_number(row, "gpus", version.gpus);
	put_number(row, "contexts", status.contexts);
	put_number(row, "clients", status.clients);
	put_number(row, "start_failures", status.start_failures);
	json_object_set_new(row, "start_error", JSON_FIELD(status.start_error));
	put_counters(row, "events", event_names, GPUPLEX_EVENT_TYPES, status.events);
	put_counters(row, "denials", denial_names, GPUPLEX_DENIALS, status.denials);
	return row;
}

int list_print(json_t *rows, const struct column *columns, bool json)
{
	return rows ? output_table(rows, columns, json) : request_fail();
}
