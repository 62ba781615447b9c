// SPDX-License-Identifier: MIT
/*
 * Who holds what. Every charge is made here, on the one event loop, before the thing exists, so no
 * race can pass a quota.
 */
#include <inttypes.h>
#include <stdio.h>

#include "broker/internal.h"
#include "nvidia/errors.h"
#include "worker/protocol.h"

struct amount {
	char text[32];
};

static struct amount amount_of(enum field quota, uint64_t value)
{
	struct amount amount;

	if (quota > FIELD_PINNED)
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64, value);
	else if (value % MIB)
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " bytes", value);
	else
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " MiB", value / MIB);
	return amount;
}

static uint64_t limit_on(const struct client *client, const struct account *account,
			 enum field quota)
{
	uint64_t limit = account->value[quota];

	if (account == &client->account)
		chain_for_each(above, client)
			limit = tighter(limit, above->value[FIELD_EACH + quota]);
	return limit;
}

int ledger_check_room(struct client *client, const struct account *account, enum field quota,
		      uint64_t amount, struct detail *why)
{
	static const char *const names[QUOTAS] = { "device memory", "pinned memory", "clients",
						   "streams", "modules" };
	uint64_t limit = limit_on(client, account, quota), held = account->charged[quota];
	char overhead[80] = "";

	if (quota == FIELD_MEMORY)
		held += account->owed;
	if (!limit || (held <= limit && amount <= limit - held))
		return 0;
	if (quota == FIELD_MEMORY && account->overhead)
		snprintf(overhead, sizeof(overhead), " (%" PRIu64 " MiB for contexts themselves)",
			 account->overhead / MIB);
	client->lacking = quota;
	detail_format(why, EDQUOT, "the quota of %s on %s is %s; it has %s%s",
		      account_describe(account), names[quota], amount_of(quota, limit).text,
		      amount_of(quota, held).text, overhead);
	if (amount)
		detail_prefix(why, "no room for %s more", amount_of(quota, amount).text);
	return -EDQUOT;
}

static void ledger_add(struct client *client, enum field quota, uint64_t change)
{
	chain_for_each(account, client)
		account->charged[quota] += change;
	if (quota == FIELD_MEMORY && change) {
		client->gpu->charged += change;
		client->gpu->changed_at = now_ns();
	}
	if (quota == FIELD_MEMORY && client->context)
		client->context->charged += change;
}

static int check_chain(struct client *client, enum field quota, uint64_t amount, struct detail *why)
{
	chain_for_each(account, client)
		if (ledger_check_room(client, account, quota, amount, why))
			return -EDQUOT;
	return 0;
}

int ledger_charge(struct client *client, enum field quota, uint64_t amount, struct detail *why)
{
	int err = check_chain(client, quota, amount, why);

	if (!err)
		ledger_add(client, quota, amount);
	return err;
}

void ledger_refund(struct client *client, enum field quota, uint64_t amount)
{
	ledger_add(client, quota, -min_u64(amount, client->account.charged[quota]));
}

static void debt_add(const struct debt *debt, uint64_t change)
{
	for (size_t i = list_empty(&debt->link); debt->accounts[i]; i++)
		debt->accounts[i]->owed += change;
	debt->gpu->charged += change;
	debt->gpu->used += change;
	debt->gpu->changed_at = now_ns();
}

void ledger_incur(struct debt *debt, struct client *client, uint64_t bytes)
{
	*debt = (struct debt){
		.accounts = { &client->account },
		.gpu = client->gpu,
		.bytes = min_u64(bytes, client->account.charged[FIELD_MEMORY]),
	};
	for (unsigned int i = 1; i < client->chain_length; i++)
		debt->accounts[i] = account_get(client->chain[i]);
	list_add(&client->debts, &debt->link);
	ledger_refund(client, FIELD_MEMORY, debt->bytes);
	debt_add(debt, debt->bytes);
}

void ledger_settle(struct debt *debt)
{
	debt_add(debt, -debt->bytes);
	list_del(&debt->link);
	for (size_t i = 1; debt->accounts[i]; i++)
		account_put(debt->gpu->broker, debt->accounts[i]);
}

/* Each worker simulates a GPU to itself, so only the broker can tell that it is full. */
static int check_gpu(const struct gpu *gpu, uint64_t bytes, struct detail *why)
{
	uint64_t room = gpu->info.memory;

	if (gpu->broker->simulate)
		room = less_or_zero(room, gpu->charged + gpu->overhead + gpu->direct);
	if (bytes <= room)
		return 0;
	detail_format(why, ENOMEM, "GPU %u has %" PRIu64 " MiB left of %" PRIu64, gpu->info.index,
		      gpu_free(gpu) / MIB, (uint64_t)gpu->info.memory / MIB);
	why->abi.curesult = CUDA_ERROR_OUT_OF_MEMORY;
	return -ENOMEM;
}

int ledger_charge_memory(struct client *client, const struct worker_charge *charge,
			 struct detail *why)
{
	int err = 0;

	if (charge->memory || !charge->pinned)
		err = check_chain(client, FIELD_MEMORY, charge->memory, why)
			      ?: check_gpu(client->gpu, charge->memory, why);
	if (!err && charge->pinned)
		err = ledger_charge(client, FIELD_PINNED, charge->pinned, why);
	if (!err)
		ledger_add(client, FIELD_MEMORY, charge->memory);
	return err;
}

static void usage_move(struct gpuplex_usage *sum, const struct gpuplex_usage *from,
		       const struct gpuplex_usage *to)
{
	sum->memory += to->memory - from->memory;
	sum->pinned += to->pinned - from->pinned;
	sum->streams += to->streams - from->streams;
	sum->modules += to->modules - from->modules;
}

void ledger_set_usage(struct client *client, const struct gpuplex_usage *usage)
{
	const struct gpuplex_usage old = client->account.usage;

	chain_for_each(account, client)
		usage_move(&account->usage, &old, usage);
	if (client->context)
		usage_move(&client->context->usage, &old, usage);
	client->gpu->used += usage->memory - old.memory;
	client->peak_memory = max_u64(client->peak_memory, usage->memory);
}

void ledger_clear(struct client *client)
{
	for (enum field quota = 0; quota < QUOTAS; quota++)
		ledger_refund(client, quota, UINT64_MAX);
	ledger_set_usage(client, &(struct gpuplex_usage){ 0 });
	list_for_each(struct debt, debt, &client->debts, link)
		list_del(&debt->link);
	client->account.owed = 0;
}

void ledger_set_overhead(struct context *context, uint64_t bytes)
{
	uint64_t change = bytes - context->overhead;

	for (size_t i = 0; i < ARRAY_SIZE(context->payers) && context->payers[i]; i++) {
		context->payers[i]->overhead += change;
		context->payers[i]->charged[FIELD_MEMORY] += change;
	}
	context->gpu->overhead += change;
	context->overhead = bytes;
}

/* Cached memory counts as free: it is given back before anybody is refused. */
void ledger_view(const struct client *client, struct gpuplex_ioc_mem_info *info)
{
	if (client->broker->simulate)
		info->free = min_u64(info->free, gpu_free(client->gpu));
	chain_for_each(account, client) {
		uint64_t limit = limit_on(client, account, FIELD_MEMORY);

		if (!limit)
			continue;
		info->total = min_u64(info->total, limit);
		info->free = min_u64(info->free,
				     less_or_zero(limit, account->usage.memory + account->owed +
								 account->overhead));
	}
}
