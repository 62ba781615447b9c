// SPDX-License-Identifier: MIT
/* The life of accounts, and which of them a client is in. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "broker/internal.h"
#include "util/os.h"

/* A cgroup that runs one process after another must not shed what it owes under its cap. */
#define CAP_REMEMBERED_FOR (60 * NSEC_PER_SEC)

/**
 * struct named - the account of a cgroup or a context
 * @account: its head
 * @link: in &broker.named
 * @kept_until: it lasts until then, if it has a cap
 * @name: which
 */
struct named {
	struct account account;
	struct list link;
	uint64_t kept_until;
	char name[];
};

void account_init(struct broker *broker, struct account *account, uint32_t scope,
		  struct account *above)
{
	account->scope = scope;
	account->name = "";
	account->refs = 1;
	list_init(&account->members);
	tenant_init(&account->tenant, above ? &above->tenant : NULL);
	if (scope != GPUPLEX_SCOPE_CLIENT)
		range_insert(&broker->accounts, &account->id, ++broker->last_account, 1);
}

struct account *account_get(struct account *account)
{
	if (account)
		account->refs++;
	return account;
}

/* Return: the account that it held a reference to, or NULL. */
static struct account *account_free(struct broker *broker, struct account *account)
{
	struct account *above = NULL;

	range_remove(&broker->accounts, &account->id);
	tenant_exit(&account->tenant);
	if (account->scope == GPUPLEX_SCOPE_USER) {
		range_remove(&broker->users, &container_of(account, struct user, account)->uid);
	} else if (account->scope == GPUPLEX_SCOPE_JOB) {
		above = container_of(account, struct job, account)->above;
		list_del(&container_of(account, struct job, account)->reservation);
	} else {
		list_del(&container_of(account, struct named, account)->link);
	}
	free(account);
	return above;
}

static const struct rule *rule_of(const struct config *config, uint32_t scope, const char *name)
{
	const struct rule *rule;
	size_t length = 0;

	if (scope == GPUPLEX_SCOPE_CONTEXT)
		return config_find_context(config, name);
	rule = config_find_cgroup(config, name, &length);
	return rule && !name[length] ? rule : NULL;
}

/* Counters of users and contexts never fall, whereas jobs and cgroups come and go without end. */
static bool account_lasts(const struct broker *broker, const struct account *account)
{
	if (account->scope == GPUPLEX_SCOPE_USER)
		return account->imposed || container_of(account, struct user, account)->served ||
		       !mem_is_zero(account->denials, sizeof(account->denials));
	if (account->scope <= GPUPLEX_SCOPE_JOB)
		return account->scope == GPUPLEX_SCOPE_CLIENT;
	if (!rule_of(&broker->config, account->scope, account->name))
		return false;
	/* A cgroup must not shake off an admin's order by closing all its clients. */
	if (account->scope == GPUPLEX_SCOPE_CONTEXT ||
	    memcmp(account->value, account->configured, sizeof(account->value)))
		return true;
	return account->value[FIELD_CAP] &&
	       now_ns() < container_of(account, struct named, account)->kept_until;
}

void account_put(struct broker *broker, struct account *account)
{
	while (account && !--account->refs)
		account = account_lasts(broker, account) ? NULL : account_free(broker, account);
}

void accounts_free(struct broker *broker)
{
	while (broker->accounts.root)
		account_free(broker, container_of(broker->accounts.root, struct account, id));
}

/* What an admin has set stands until a reload changes that same field. */
static void account_configure(struct broker *broker, struct account *account, bool reloaded)
{
	uint64_t fresh[FIELDS] = { 0 };

	if (account->scope == GPUPLEX_SCOPE_USER) {
		config_user_policy(&broker->config, (uid_t)account->number,
				   &container_of(account, struct user, account)->groups, fresh);
	} else {
		const struct rule *rule = rule_of(&broker->config, account->scope, account->name);

		if (rule)
			memcpy(fresh, rule->value, sizeof(fresh));
	}
	if (!memcmp(fresh, account->configured, sizeof(fresh)))
		return;
	for (enum field field = 0; field < FIELDS; field++) {
		if (reloaded && fresh[field] != account->configured[field])
			account->imposed &= ~(1U << field);
		if (!(account->imposed & (1U << field)))
			account->value[field] = fresh[field];
		account->configured[field] = fresh[field];
	}
	policy_apply(account);
}

static struct user *user_get(struct broker *broker, uid_t uid)
{
	struct user *user = range_owner(range_find(&broker->users, uid), struct user, uid);

	if (user) {
		account_get(&user->account);
		return user;
	}
	user = calloc(1, sizeof(*user));
	if (!user)
		return NULL;
	account_init(broker, &user->account, GPUPLEX_SCOPE_USER, NULL);
	user->account.number = uid;
	range_insert(&broker->users, &user->uid, uid, 1);
	account_configure(broker, &user->account, false);
	return user;
}

static struct account *named_find(struct broker *broker, uint32_t scope, const char *name)
{
	list_for_each(struct named, named, &broker->named, link)
		if (named->account.scope == scope && !strcmp(named->name, name))
			return &named->account;
	return NULL;
}

struct account *account_get_named(struct broker *broker, const struct rule *rule, const char *name)
{
	uint32_t scope =
		rule->kind == SECTION_CGROUP ? GPUPLEX_SCOPE_CGROUP : GPUPLEX_SCOPE_CONTEXT;
	struct account *found = named_find(broker, scope, name);
	struct named *named;

	if (found)
		return account_get(found);
	/* New ones push out those that have lasted long enough, which needs no timer. */
	list_for_each(struct named, old, &broker->named, link)
		if (!old->account.refs && !account_lasts(broker, &old->account))
			account_free(broker, &old->account);
	named = calloc(1, sizeof(*named) + strlen(name) + 1);
	if (!named)
		return NULL;
	account_init(broker, &named->account, scope, NULL);
	named->account.name = memcpy(named->name, name, strlen(name) + 1);
	list_add_tail(&broker->named, &named->link);
	account_configure(broker, &named->account, false);
	return &named->account;
}

/* Its cgroup's account, or else its user's. */
static const struct account *job_tenant(const struct job *job)
{
	while (job->above->scope == GPUPLEX_SCOPE_JOB)
		job = container_of(job->above, struct job, account);
	return job->above;
}

bool account_visible(const struct account *account, const struct client *to)
{
	const struct client *client;
	const struct rule *rule;
	const struct job *job;

	if (client_is_admin(to))
		return true;
	switch (account->scope) {
	case GPUPLEX_SCOPE_CLIENT:
		client = container_of(account, struct client, account);
		return client_owns(to, client->opener.uid, client->cgroup);
	case GPUPLEX_SCOPE_JOB:
		job = container_of(account, struct job, account);
		return chain_has(to, account) || client_owns(to, job->uid, job_tenant(job));
	case GPUPLEX_SCOPE_CONTEXT:
		rule = config_find_context(&to->broker->config, account->name);
		return rule && client_is_among(to, &rule->users);
	default:
		return chain_has(to, account);
	}
}

static struct account *account_lookup(struct client *caller, const struct gpuplex_target *target)
{
	struct broker *broker = caller->broker;
	const struct rule *rule;
	struct account *account;
	struct client *client;

	switch (target->scope) {
	case GPUPLEX_SCOPE_CLIENT:
		client = target->id ? client_find(broker, target->id) : caller;
		return client ? account_get(&client->account) : NULL;
	case GPUPLEX_SCOPE_JOB:
		if (!target->id)
			return caller->job ? account_get(&caller->job->account) : NULL;
		account =
			range_owner(range_find(&broker->accounts, target->id), struct account, id);
		return account && account->scope == GPUPLEX_SCOPE_JOB ? account_get(account) : NULL;
	case GPUPLEX_SCOPE_USER:
		/* A user is the head of its account. */
		return target->id < UINT32_MAX
			       ? (struct account *)user_get(broker, (uid_t)target->id)
			       : NULL;
	default:
		/* One that a reload has dropped lives on while it has clients. */
		rule = rule_of(&broker->config, target->scope, target->name);
		return rule ? account_get_named(broker, rule, target->name)
			    : account_get(named_find(broker, target->scope, target->name));
	}
}

struct account *account_find(struct ioctl_request *req, const struct gpuplex_target *target)
{
	bool named = target->scope >= GPUPLEX_SCOPE_CONTEXT;
	struct account *account;

	if (!target->scope || target->scope > GPUPLEX_SCOPE_CGROUP || target->pad ||
	    !memchr(target->name, 0, sizeof(target->name)) ||
	    (named ? target->id || !target->name[0] : target->name[0])) {
		detail_format(&req->why, EINVAL,
			      "a target is a client, a job or a user by its id, or a context or a "
			      "cgroup by its name");
		return NULL;
	}
	account = account_lookup(req->client, target);
	if (account && account_visible(account, req->client))
		return account;
	account_put(req->client->broker, account);
	detail_format(&req->why, ENOENT, "%s is not there, or is not this user's to see",
		      account_describe(&(struct account){ .scope = target->scope,
							  .number = target->id,
							  .name = target->name }));
	return NULL;
}

const char *account_describe(const struct account *account)
{
	static const char *const scopes[] = { NULL, "client", "job", "user", "context", "cgroup" };
	static char text[GPUPLEX_MAX_CGROUP + 16];

	if (account->name[0])
		snprintf(text, sizeof(text), "%s \"%s\"", scopes[account->scope], account->name);
	else
		snprintf(text, sizeof(text), "%s %" PRIu64, scopes[account->scope],
			 account->number);
	return text;
}

void activity_add(struct gpuplex_activity *activity, const struct time_stats *stats)
{
	activity->gpu_time += stats->gpu_time;
	activity->launches += stats->launches;
	activity->copies += stats->copies;
	activity->copied += stats->copied;
	activity->load += stats->load;
	activity->queued += (uint32_t)stats->queued;
}

/* Time is shared along one tree, which has no contexts, and a cgroup in place of its users. */
static bool is_below(const struct client *client, const struct account *account)
{
	const struct tenant *tenant = &client->account.tenant;

	while (tenant && tenant != &account->tenant)
		tenant = tenant->parent;
	return tenant;
}

void account_activity(struct account *account, struct gpuplex_activity *activity)
{
	struct time_stats stats;

	*activity = account->aside;
	list_for_each(struct member, member, &account->members, link) {
		tenant_stats(&member->client->account.tenant, &stats);
		if (is_below(member->client, account))
			stats = (struct time_stats){ .queued = stats.queued };
		activity_add(activity, &stats);
	}
	tenant_stats(&account->tenant, &stats);
	stats.queued = 0;
	activity_add(activity, &stats);
}

void accounts_configure(struct broker *broker)
{
	const struct config *config = &broker->config;
	struct account *account;

	for (uint64_t id = 0;
	     (account = range_owner(range_next(&broker->accounts, id), struct account, id));) {
		id = account->id.start + 1;
		if (account->scope == GPUPLEX_SCOPE_JOB)
			continue;
		account_configure(broker, account_get(account), true);
		account_put(broker, account);
	}
	/* So that they are listed before their first client comes. */
	for (size_t i = 0; i < config->rule_count; i++) {
		const struct rule *rule = &config->rules[i];

		if (rule->kind == SECTION_CONTEXT)
			account_put(broker, account_get_named(broker, rule, rule->name));
	}
}

void chain_push(struct client *client, struct account *account)
{
	struct member *member = &client->members[client->chain_length];

	*member = (struct member){ .account = account, .client = client };
	list_add_tail(&account->members, &member->link);
	client->chain[client->chain_length++] = account_get(account);
}

void chain_pop(struct client *client)
{
	struct member *member = &client->members[--client->chain_length];
	struct time_stats stats;

	if (!is_below(client, member->account)) {
		tenant_stats(&client->account.tenant, &stats);
		stats.load = 0;
		activity_add(&member->account->aside, &stats);
	}
	list_del(&member->link);
	client->chain[client->chain_length] = NULL;
	account_put(client->broker, member->account);
}

bool chain_has(const struct client *client, const struct account *account)
{
	chain_for_each(at, client)
		if (at == account)
			return true;
	return false;
}

void chain_set_job(struct client *client, struct job *job)
{
	struct account *held = job ? account_get(&job->account) : NULL;

	while (client->chain_length)
		chain_pop(client);
	client->job = job;
	chain_push(client, &client->account);
	for (struct account *at = held; at && at->scope == GPUPLEX_SCOPE_JOB;
	     at = container_of(at, struct job, account)->above)
		chain_push(client, at);
	if (client->cgroup)
		chain_push(client, client->cgroup);
	chain_push(client, &client->user->account);
	tenant_init(&client->account.tenant, &client->chain[1]->tenant);
	account_put(client->broker, held);
}

static void user_take_groups(struct client *client)
{
	struct user *user = client->user;

	if (!user->files)
		user->groups.count = 0;
	for (size_t i = 0; i < client->groups.count; i++)
		id_set_add(&user->groups, client->groups.ids[i]);
	account_configure(client->broker, &user->account, false);
}

int chain_open(struct client *client, struct detail *why)
{
	struct broker *broker = client->broker;
	char name[GPUPLEX_MAX_CGROUP];
	size_t length = 0;
	const struct rule *rule = config_find_cgroup(&broker->config, client->cgroup_path, &length);

	/* Or a process could slip its cgroup's quota by exiting as soon as it has connected. */
	if (!client->cgroup_path[0] && config_has_cgroups(&broker->config))
		return detail_fail(
			why, EACCES,
			"the daemon has policy for cgroups, and cannot tell this process's; "
			"it must be in the daemon's PID namespace or one below");
	snprintf(name, sizeof(name), "%.*s", (int)length, client->cgroup_path);
	client->cgroup = rule ? account_get_named(broker, rule, name) : NULL;
	client->user = rule && !client->cgroup ? NULL : user_get(broker, client->opener.uid);
	if (!client->user) {
		account_put(broker, client->cgroup);
		return os_fail(why, ENOMEM, "cannot take another client");
	}
	user_take_groups(client);
	client->user->files++;
	account_init(broker, &client->account, GPUPLEX_SCOPE_CLIENT, NULL);
	chain_set_job(client, client->job);
	return 0;
}

void chain_close(struct client *client)
{
	while (client->chain_length)
		chain_pop(client);
	client->user->files--;
	if (client->cgroup)
		container_of(client->cgroup, struct named, account)->kept_until =
			now_ns() + CAP_REMEMBERED_FOR;
	account_put(client->broker, client->cgroup);
	account_put(client->broker, &client->user->account);
}
