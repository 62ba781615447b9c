// SPDX-License-Identifier: MIT
/* Who may do what, and the admin's orders to evict and to drain. */
#include <inttypes.h>
#include <stdio.h>

#include "broker/internal.h"
#include "util/log.h"
#include "worker/protocol.h"

bool client_is_admin(const struct client *client)
{
	const struct broker *broker = client->broker;

	/* Root in a container would otherwise lift the container's own quota. */
	if (client->cgroup)
		return false;
	return !client->opener.uid || client->opener.uid == broker->uid ||
	       id_sets_meet(&broker->config.admin_group, &client->groups);
}

bool client_owns(const struct client *client, uid_t uid, const struct account *cgroup)
{
	return client->opener.uid == uid && (!client->cgroup || client->cgroup == cgroup);
}

bool client_is_among(const struct client *client, const struct roster *roster)
{
	return roster_has(roster, client->opener.uid, &client->groups);
}

int require_admin(struct ioctl_request *req)
{
	if (client_is_admin(req->client))
		return 0;
	return detail_fail(&req->why, EPERM,
			   "only root, the daemon's owner and its admin_group may do this");
}

int require_admission(const struct client *client, struct detail *why)
{
	const struct config *config = &client->broker->config;
	const struct roster *allow = &config->allow;

	if (client_is_admin(client))
		return 0;
	if (client_is_among(client, &config->deny))
		return detail_fail(why, EACCES,
				   "user %u is not admitted: see the daemon's \"deny\"",
				   client->opener.uid);
	if (config->deny.groups.count && client->groups_cut)
		return detail_fail(why, EACCES,
				   "the daemon denies some groups, and cannot tell all of this "
				   "process's: it has %d or more, or is not to be seen in /proc",
				   CONFIG_MAX_IDS);
	if ((allow->users.count || allow->groups.count) && !client_is_among(client, allow))
		return detail_fail(why, EACCES,
				   "user %u is not admitted: see the daemon's \"allow\"",
				   client->opener.uid);
	return 0;
}

static bool evict_client(struct client *client, const struct client *by)
{
	struct detail why;

	if (!client->state || !client->context || client->dismissed)
		return false;
	detail_format(&why, ECANCELED, "evicted by user %u (pid %d)", by->opener.uid,
		      by->opener.pid);
	log_line("client %" PRIu64 " (pid %d, %s) is %s", client->id.start, client->opener.pid,
		 client->command, why.abi.message);
	journal_post(client->broker, GPUPLEX_EVENT_EVICTED, client, &why, "%s", why.abi.message);
	client_fail(client, &why);
	context_tell(client->context, WORKER_EVICT, client, &client->failure,
		     sizeof(client->failure));
	client_dismiss(client);
	return true;
}

/* This also ends a kernel that nothing else could stop. */
static int evict_context(struct ioctl_request *req, struct gpuplex_ioc_evict *arg)
{
	struct context *context = context_find(req->client->broker, arg->target.id);
	bool admin = client_is_admin(req->client);

	if (!context || (!admin && !context_visible(context, req->client)))
		return detail_fail(&req->why, ENOENT,
				   "context %" PRIu64 " is not there, or is not this user's to see",
				   (uint64_t)arg->target.id);
	if ((context->flags & GPUPLEX_CONTEXT_MULTI_USER) && require_admin(req))
		return -EPERM;
	list_for_each(struct client, client, &context->clients, link)
		arg->count += evict_client(client, req->client);
	context_retire(context);
	return 0;
}

int evict_request(struct ioctl_request *req)
{
	struct gpuplex_ioc_evict *arg = req->arg;
	const struct gpuplex_target *target = &arg->target;
	struct account *account;
	int err = 0;

	arg->count = 0;
	if (target->scope == GPUPLEX_SCOPE_CONTEXT && target->id && !target->name[0] &&
	    !target->pad)
		return evict_context(req, arg);
	account = account_find(req, target);
	if (!account)
		return detail_errno(&req->why);
	/* These may hold clients of other users, or of other cgroups. */
	if (account->scope >= GPUPLEX_SCOPE_CONTEXT ||
	    (account->scope == GPUPLEX_SCOPE_USER && req->client->cgroup))
		err = require_admin(req);
	if (!err)
		list_for_each(struct member, member, &account->members, link)
			arg->count += evict_client(member->client, req->client);
	account_put(req->client->broker, account);
	return err;
}

int drain_request(struct ioctl_request *req)
{
	const struct gpuplex_ioc_drain *arg = req->arg;
	struct broker *broker = req->client->broker;
	bool one = arg->flags & GPUPLEX_DRAIN_GPU, drain = !(arg->flags & GPUPLEX_DRAIN_RESUME);
	char news[48] = "every GPU";
	int err = check_gpu_choice(broker, one, arg->gpu, &req->why) ?: require_admin(req);

	if (err)
		return err;
	for (unsigned int i = 0; i < broker->gpu_count; i++)
		if (!one || i == arg->gpu)
			broker->gpus[i].draining = drain;
	id_for_each(struct context, context, &broker->contexts)
		if (!one || context->gpu->info.index == arg->gpu)
			context_watch_idle(context);

	if (one)
		snprintf(news, sizeof(news), "GPU %u", arg->gpu);
	log_line("%s", journal_post(broker, drain ? GPUPLEX_EVENT_DRAIN : GPUPLEX_EVENT_RESUME,
				    req->client, NULL, "%s %s", news,
				    drain ? "is draining" : "takes clients again")
			       ->message);
	return 0;
}
