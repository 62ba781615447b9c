/* SPDX-License-Identifier: MIT */
/*
 * Accounts: whatever has a policy and is charged for what clients use. A client is a member of
 * a short chain of them: its own, its jobs' from the inside out, its cgroup's if the
 * configuration matches that, its user's, and its named context's. Every quota along the chain
 * binds it.
 */
#ifndef BROKER_ACCOUNT_H
#define BROKER_ACCOUNT_H

#include "broker/config.h"
#include "sched/arbiter.h"
#include "util/range.h"

#define MAX_JOB_DEPTH 8
#define MAX_CHAIN (MAX_JOB_DEPTH + 4)

struct broker;
struct client;
struct context;
struct gpu;
struct ioctl_request;
struct worker_charge;

/**
 * struct account - a client, a job, a cgroup, a user or a named context
 * @id: in &broker.accounts, unless it is a client's
 * @scope: enum gpuplex_scope
 * @number: the client's or the job's id, or the uid
 * @name: the cgroup's or the context's; else empty
 * @refs: its members, and whatever else points to it
 * @members: the clients that are in it
 * @value: its policy
 * @configured: what the configuration says that is
 * @imposed: a bit for each field that an admin has set from outside
 * @charged: what counts against each quota: cached memory and @overhead too
 * @owed: bytes of its debts, which count against its memory too
 * @overhead: bytes that its contexts themselves take
 * @contexts: how many those are
 * @usage: what its clients hold, as their workers last said
 * @tenant: its GPU time
 * @aside: totals of past members that were not below @tenant
 * @denials: by enum gpuplex_denial
 */
struct account {
	struct range id;
	uint32_t scope;
	uint64_t number;
	const char *name;
	unsigned int refs;
	struct list members;
	uint64_t value[FIELDS];
	uint64_t configured[FIELDS];
	uint32_t imposed;
	uint64_t charged[QUOTAS];
	uint64_t owed;
	uint64_t overhead;
	unsigned int contexts;
	struct gpuplex_usage usage;
	struct tenant tenant;
	struct gpuplex_activity aside;
	uint64_t denials[GPUPLEX_DENIALS];
};

/**
 * struct member - a client's place in an account
 * @link: in &account.members
 * @account: which
 * @client: whose
 */
struct member {
	struct list link;
	struct account *account;
	struct client *client;
};

/**
 * struct user - a user's account
 * @account: its head
 * @uid: in &broker.users
 * @groups: all that its clients have had since it last had none
 * @files: its clients, attached or not
 * @descriptors: what they have the daemon keep open
 * @served: one has attached, so its totals are worth keeping
 * @denials_paid_until: rations its denials in the journal
 */
struct user {
	struct account account;
	struct range uid;
	struct id_set groups;
	unsigned int files, descriptors;
	bool served;
	uint64_t denials_paid_until;
};

/**
 * struct job - a process tree's account
 * @account: its head
 * @root: in &broker.jobs, by its user and the pid at its top, until the client that began it closes
 * @uid: only this user's clients belong to it
 * @above: its outer job's account, or else its cgroup's or its user's
 * @depth: 1 if it is within no other
 * @flags: GPUPLEX_JOB_*, those of outer jobs too
 * @gpus: a bit for each that its clients may use
 * @gpu: the one that was chosen for it
 * @expected_until: it counts in that GPU's load until then, or until a client of it attaches
 * @reserved: bytes that it has waited for
 * @reservation: in &broker.waiting while it waits, and then in &broker.reservations
 * @awaited: a bit for each GPU that it waits for
 * @asked_at: when its request was last looked at
 * @findings: as the ABI has them
 * @finding: likewise
 */
struct job {
	struct account account;
	struct range root;
	uid_t uid;
	struct account *above;
	unsigned int depth;
	uint32_t flags, gpu;
	uint64_t gpus, expected_until, reserved;
	struct list reservation;
	uint64_t awaited, asked_at;
	uint32_t findings;
	struct detail finding;
};

/**
 * struct debt - the charge for memory that its owner has let go of, and that others still use
 * @link: in &client.debts, as long as the owner's own account is the first of @accounts
 * @accounts: the owner's chain at the time, and then NULL
 * @gpu: where the memory is; NULL until the debt is incurred
 * @bytes: how much
 */
struct debt {
	struct list link;
	struct account *accounts[MAX_CHAIN + 1];
	struct gpu *gpu;
	uint64_t bytes;
};

/* Declares @pos and walks the accounts that @client is in, from its own outwards. */
#define chain_for_each(pos, client)                                                       \
	for (struct account * pos, *const *pos##_at = (client)->chain; (pos = *pos##_at); \
	     pos##_at++)

/** tighter() - the lesser of two limits, of which 0 is none */
static inline uint64_t tighter(uint64_t a, uint64_t b)
{
	return a && b ? min_u64(a, b) : a | b;
}

/* account.c */

/** account_init() - start an account with one reference, below @above in the sharing of time */
void account_init(struct broker *broker, struct account *account, uint32_t scope,
		  struct account *above);

struct account *account_get(struct account *account);

/** account_put() - drop a reference, if @account is not NULL */
void account_put(struct broker *broker, struct account *account);

/** account_get_named() - find or make that of a cgroup or a context, whose section is @rule */
struct account *account_get_named(struct broker *broker, const struct rule *rule, const char *name);

/** account_find() - a reference to the account that @req may see as @target, or NULL */
struct account *account_find(struct ioctl_request *req, const struct gpuplex_target *target);

bool account_visible(const struct account *account, const struct client *to);

/** account_describe() - its name in a sentence; good until the next call */
const char *account_describe(const struct account *account);

void account_activity(struct account *account, struct gpuplex_activity *activity);

/** activity_add() - add @stats to @activity */
void activity_add(struct gpuplex_activity *activity, const struct time_stats *stats);

/** accounts_configure() - the configuration has changed */
void accounts_configure(struct broker *broker);

/** accounts_free() - at the end, when there are no clients and no contexts */
void accounts_free(struct broker *broker);

/** chain_open() - find the accounts of a new client, whose job is known, and join them */
int chain_open(struct client *client, struct detail *why);

/** chain_close() - leave them all; it is in no context */
void chain_close(struct client *client);

/** chain_set_job() - move a client that is in no context to @job, which may be NULL */
void chain_set_job(struct client *client, struct job *job);

/** chain_push() - join one more account */
void chain_push(struct client *client, struct account *account);

/** chain_pop() - leave the last; it holds nothing and has no seat */
void chain_pop(struct client *client);

bool chain_has(const struct client *client, const struct account *account);

/* ledger.c */

/** ledger_charge() - charge @amount of a quota to @client's chain, all or nothing; or EDQUOT */
int ledger_charge(struct client *client, enum field quota, uint64_t amount, struct detail *why);

/** ledger_refund() - take back up to as much as it has been charged */
void ledger_refund(struct client *client, enum field quota, uint64_t amount);

/** ledger_charge_memory() - answer WORKER_CHARGE */
int ledger_charge_memory(struct client *client, const struct worker_charge *charge,
			 struct detail *why);

/** ledger_incur() - turn @bytes of what @client has been charged into a debt, which outlives it */
void ledger_incur(struct debt *debt, struct client *client, uint64_t bytes);

/** ledger_settle() - the memory behind @debt is gone */
void ledger_settle(struct debt *debt);

void ledger_set_usage(struct client *client, const struct gpuplex_usage *usage);

/** ledger_clear() - @client holds nothing any more */
void ledger_clear(struct client *client);

/** ledger_check_room() - whether @account could be charged @amount more of @quota */
int ledger_check_room(struct client *client, const struct account *account, enum field quota,
		      uint64_t amount, struct detail *why);

/** ledger_set_overhead() - what @context itself takes; its payers cannot refuse */
void ledger_set_overhead(struct context *context, uint64_t bytes);

/** ledger_view() - cut a worker's figures down to what @client's quotas leave it */
void ledger_view(const struct client *client, struct gpuplex_ioc_mem_info *info);

/* policy.c */

/** policy_of() - a client's effective value of a field */
uint64_t policy_of(const struct client *client, enum field field);

void policy_export(const uint64_t *value, struct gpuplex_policy *policy);
void policy_export_effective(const struct client *client, struct gpuplex_policy *policy);

/** policy_apply() - make @account's changed policy hold for its live clients */
void policy_apply(struct account *account);

int policy_request(struct ioctl_request *req);

#endif
