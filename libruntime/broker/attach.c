// SPDX-License-Identifier: MIT
/* Admission and placement: which context a client gets. */
#include <inttypes.h>
#include <string.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "util/os.h"
#include "worker/protocol.h"

/*
 * A GPU's load is the percentage of its memory that is taken, that of its time, and CLIENT_LOAD
 * for each client and each job that is on its way, since those show nothing else yet. One that has
 * a context for the newcomer counts as WARM_BONUS less.
 */
#define CLIENT_LOAD 10
#define WARM_BONUS 35

/**
 * struct wish - the context that a client is to have
 * @client: whose
 * @name: empty for a user's own
 * @rule: the section that opens that name to several users, or NULL
 * @flags: GPUPLEX_CONTEXT_*
 * @gpus: a bit for each that will do
 */
struct wish {
	struct client *client;
	const char *name;
	const struct rule *rule;
	uint32_t flags;
	uint64_t gpus;
};

static bool wants_guard(const struct wish *wish)
{
	const struct roster *users = wish->rule ? &wish->rule->users : NULL;

	chain_for_each(account, wish->client)
		if (account->value[FIELD_GUARD] == GUARD_YES)
			return true;
	if (users && wish->rule->value[FIELD_GUARD])
		return wish->rule->value[FIELD_GUARD] == GUARD_YES;
	return users && (users->everybody || users->groups.count || users->users.count > 1);
}

static struct wish wish_of(struct client *client, const struct gpuplex_ioc_attach *attach)
{
	struct broker *broker = client->broker;
	uint32_t job = client->job ? client->job->flags : 0;
	struct wish wish = { client, attach->name,
			     config_find_context(&broker->config, attach->name), 0,
			     client_gpus(client) };

	if (wish.rule)
		wish.flags = GPUPLEX_CONTEXT_MULTI_USER;
	if ((attach->flags & GPUPLEX_ATTACH_PRIVATE) ||
	    ((job & GPUPLEX_JOB_PRIVATE) && !*wish.name))
		wish.flags = GPUPLEX_CONTEXT_PRIVATE;
	if ((attach->flags & GPUPLEX_ATTACH_GUARD) || (job & GPUPLEX_JOB_GUARD) ||
	    wants_guard(&wish))
		wish.flags |= GPUPLEX_CONTEXT_GUARDED;
	if (attach->flags & GPUPLEX_ATTACH_GPU)
		wish.gpus = gpu_bit(&broker->gpus[attach->gpu]);
	return wish;
}

static bool context_suits(const struct context *context, const struct wish *wish)
{
	return !context->ending && (context->flags & ~GPUPLEX_CONTEXT_READY) == wish->flags &&
	       !strcmp(context->name, wish->name) && context_admits(context, wish->client);
}

/* Return: the suitable one on @gpu that has the fewest clients, or NULL. */
static struct context *find_context(const struct wish *wish, const struct gpu *gpu,
				    unsigned int *count)
{
	struct context *best = NULL;

	id_for_each(struct context, context, &gpu->broker->contexts) {
		if (context->gpu != gpu || !context_suits(context, wish))
			continue;
		++*count;
		if (!best || context->open_count < best->open_count)
			best = context;
	}
	return best;
}

static uint64_t gpu_load(struct gpu *gpu, const struct wish *wish)
{
	uint64_t memory = gpu->info.memory, load;
	unsigned int suitable = 0;
	struct time_stats stats;
	bool warm = find_context(wish, gpu, &suitable);

	if (gpu->draining)
		return UINT64_MAX;
	if (gpu->failures && !warm)
		return UINT64_MAX - 1;
	arbiter_stats(gpu->arbiter, &stats);
	load = 100 * (memory - gpu_free(gpu) + reserved_on(gpu)) / max_u64(memory, 1) +
	       100 * (uint64_t)stats.load / GPUPLEX_FULL_LOAD +
	       CLIENT_LOAD * (uint64_t)(gpu->open_count + jobs_expected_on(gpu));
	return warm ? load : load + WARM_BONUS;
}

static struct gpu *choose_gpu(const struct wish *wish)
{
	struct broker *broker = wish->client->broker;
	struct gpu *best = &broker->gpus[__builtin_ctzll(wish->gpus)];
	uint64_t least = UINT64_MAX;

	for (unsigned int i = 0; several(wish->gpus) && i < broker->gpu_count; i++) {
		struct gpu *gpu = &broker->gpus[i];
		uint64_t load = wish->gpus & gpu_bit(gpu) ? gpu_load(gpu, wish) : UINT64_MAX;

		if (load < least) {
			least = load;
			best = gpu;
		}
	}
	return best;
}

struct gpu *attach_choose_gpu(struct client *client)
{
	static const struct gpuplex_ioc_attach plain;
	const struct wish wish = wish_of(client, &plain);

	return choose_gpu(&wish);
}

/* Ends the oldest empty context, of those on @gpu and of @payer unless these are NULL. */
static bool end_empty_context(struct broker *broker, const struct gpu *gpu,
			      const struct account *payer)
{
	id_for_each(struct context, context, &broker->contexts) {
		if (context->ending || context->client_count || (gpu && context->gpu != gpu) ||
		    (payer && context->payers[0] != payer && context->payers[1] != payer))
			continue;
		context_destroy(context);
		return true;
	}
	return false;
}

static int make_room_in_account(struct client *client, const struct account *payer, uint64_t cost,
				struct detail *why)
{
	uint64_t most = payer->value[FIELD_CONTEXTS];

	if (payer == &client->user->account)
		most = tighter(most, ration_contexts(client));
	while (most && payer->contexts >= most) {
		if (end_empty_context(client->broker, NULL, payer))
			continue;
		return detail_fail(why, EBUSY, "%s is at its limit of %" PRIu64 " contexts",
				   account_describe(payer), most);
	}
	while (cost && ledger_check_room(client, payer, FIELD_MEMORY, cost, why)) {
		if (end_empty_context(client->broker, NULL, payer))
			continue;
		detail_prefix(why, "a new context takes device memory itself");
		return -EDQUOT;
	}
	return 0;
}

/* A context that is ending has made its room already, and is not ours to destroy. */
static int make_room(struct gpu *gpu, struct detail *why)
{
	struct broker *broker = gpu->broker;
	unsigned int live = 0;

	while (gpu_free(gpu) < gpu_context_cost(gpu) && end_empty_context(broker, gpu, NULL))
		;
	id_for_each(struct context, context, &broker->contexts)
		live += !context->ending;
	if (live < broker->config.max_contexts || end_empty_context(broker, NULL, NULL))
		return 0;
	return detail_fail(why, EBUSY, "the daemon is at its limit of %u contexts (max_contexts)",
			   live);
}

static int start_context(const struct wish *wish, struct gpu *gpu, struct context **out,
			 struct detail *why)
{
	struct client *client = wish->client;
	struct account *payers[] = { &client->user->account, client->cgroup };
	int err = 0;

	if (evtimer_pending(&gpu->retry, NULL)) {
		*why = gpu->failure;
		return detail_errno(why);
	}
	if (wish->rule) {
		payers[0] = client->chain[client->chain_length - 1];
		payers[1] = NULL;
	}
	for (size_t i = 0; !err && i < ARRAY_SIZE(payers) && payers[i]; i++)
		err = make_room_in_account(client, payers[i], gpu_context_cost(gpu), why);
	err = err ?: make_room(gpu, why) ?: context_create(gpu, wish->flags, out, why);
	if (!err)
		context_assign(*out, client->opener.uid, wish->name, payers);
	return err;
}

static int get_context(const struct wish *wish, struct context **out, struct detail *why)
{
	struct gpu *gpu = choose_gpu(wish);
	uint64_t spread = *wish->name ? 1 : policy_of(wish->client, FIELD_SPREAD);
	unsigned int count = 0;
	struct context *found = find_context(wish, gpu, &count);
	struct detail ignored;

	if (gpu->draining)
		return detail_fail(why, EBUSY, "GPU %u is draining, and takes no new client",
				   gpu->info.index);
	if (!found)
		return start_context(wish, gpu, out, why);
	/* Spreading is a wish, and no reason to refuse anybody. */
	if (count >= spread || !found->open_count || start_context(wish, gpu, out, &ignored))
		*out = found;
	return 0;
}

static int enter_named(const struct wish *wish, struct detail *why)
{
	struct client *client = wish->client;
	struct account *account;

	if (!client_is_among(client, &wish->rule->users))
		return detail_fail(why, EACCES, "user %u is not among the users of context \"%s\"",
				   client->opener.uid, wish->name);
	account = account_get_named(client->broker, wish->rule, wish->name);
	if (!account)
		return os_fail(why, ENOMEM, "cannot attach");
	chain_push(client, account);
	account_put(client->broker, account);
	return 0;
}

int attach_place(struct client *client, const struct gpuplex_ioc_attach *attach, struct detail *why)
{
	const struct wish wish = wish_of(client, attach);
	struct context *context = NULL;
	int err = require_admission(client, why) ?: wish.rule ? enter_named(&wish, why) : 0;

	if (err)
		return err;
	job_arrived(client);
	err = ledger_charge(client, FIELD_CLIENTS, 1, why) ?: get_context(&wish, &context, why);
	if (!err)
		err = context_join(context, client, why);
	if (err)
		client_settle(client);
	return err;
}

void attach_finish(struct client *client, struct gpuplex_ioc_attach *answer)
{
	struct context *context = client->context;

	if (answer) {
		client->broker->attached_count += !client->state;
		client->state = client->state ?: GPUPLEX_CLIENT_ATTACHED;
		client->user->served = true;
		answer->client = client->id.start;
		answer->context = client->context_id = context->id.start;
		answer->gpu = context->gpu->info.index;
		answer->spin_time = context->spin_time;
		answer->context_flags = client->context_flags = context->flags;
	} else if (!client->state && context) {
		context_tell(context, WORKER_CLOSE, client, NULL, 0);
		context_leave(client);
	}
}

static int check_attach(const struct client *client, const struct gpuplex_ioc_attach *attach,
			struct detail *why)
{
	if (client->context || client->state)
		return detail_fail(why, EINVAL, "this client has already attached");
	if (!context_name_valid(attach->name))
		return detail_fail(
			why, EINVAL,
			"a context's name has up to %d letters, digits, '.', '_' and '-'",
			GPUPLEX_MAX_NAME - 1);
	if ((attach->flags & GPUPLEX_ATTACH_PRIVATE) && attach->name[0])
		return detail_fail(why, EINVAL, "a private context has no name");
	return check_gpu_choice(client->broker, attach->flags & GPUPLEX_ATTACH_GPU, attach->gpu,
				why);
}

int attach_request(struct ioctl_request *req)
{
	const struct gpuplex_ioc_attach *attach = req->arg;
	struct client *client = req->client;
	uint64_t gpus;
	int err;

	if (attach->flags & GPUPLEX_ATTACH_MOVE)
		return client->state
			       ? call_forward(req)
			       : detail_fail(&req->why, EINVAL, "only an attached client can move");
	err = check_attach(client, attach, &req->why);
	if (err)
		return err;
	gpus = wish_of(client, attach).gpus;
	err = job_check_gpus(client, gpus, &req->why) ?: several(gpus) ? monitor_await(req) : 0;
	if (err)
		return err;
	err = attach_place(client, attach, &req->why) ?: call_forward(req);
	if (err < 0)
		context_leave(client);
	if (err == -EBUSY)
		journal_deny(client, GPUPLEX_DENIED_BUSY, &req->why);
	return err;
}
