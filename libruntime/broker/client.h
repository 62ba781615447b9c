/* SPDX-License-Identifier: MIT */
/* A client: its life, its rights, its placement and what it shares. */
#ifndef BROKER_CLIENT_H
#define BROKER_CLIENT_H

#include "broker/account.h"
#include "broker/request.h"

#define REMEMBERED_ERRORS 8

struct remembered_error {
	uint32_t thread;
	bool after_failure;
	struct detail why;
};

/**
 * struct client - an open file
 * @id: in &broker.clients
 * @broker: whose
 * @ops: its node's; NULL once it is closed
 * @data: for @ops
 * @opener: its identity
 * @groups: the opener's
 * @groups_cut: it may have more than those
 * @command: the opener's name
 * @cgroup_path: and its cgroup
 * @opened_at: when
 * @process: the opener
 * @descriptors: what it has the daemon keep open
 * @account: its own
 * @user: its user's
 * @cgroup: that of the cgroup that the configuration matched, or NULL
 * @job: the innermost one that it is in, or NULL
 * @began_job: that job takes new clients only while this one is open
 * @chain: all its accounts, from its own outwards, and then NULL
 * @members: its place in each
 * @chain_length: how many
 * @lacking: the quota that it last ran into
 * @denied_at: when a denial of its was last put in the journal
 * @peak_memory: the most that it has held
 * @claims: its part in shared memory
 * @exports: how many of those are tokens
 * @debts: for shared memory that it has freed
 * @state: enum gpuplex_client_state, or 0 before it has attached
 * @context: where it is or is attaching, or NULL
 * @dismissed: that context's worker has been told to let it go
 * @link: in &context.clients
 * @context_id: outlives @context
 * @context_flags: likewise
 * @gpu: likewise; the first one until it has had a context
 * @calls: its requests that the worker has
 * @call_count: how many
 * @memfd_count: how many of them have a memfd
 * @parked: those that wait in the broker
 * @parked_count: how many, but for those that only rest
 * @submits: it has fed a stream by ioctl
 * @events: its poll bits
 * @failure: why it has failed, in that state
 * @errors: its last failures, the newest first; NULL where there is none
 */
struct client {
	struct range id;
	struct broker *broker;
	const struct client_ops *ops;
	void *data;

	struct opener opener;
	struct id_set groups;
	bool groups_cut;
	char command[16];
	char cgroup_path[GPUPLEX_MAX_CGROUP];
	uint64_t opened_at;
	struct process *process;
	unsigned int descriptors;

	struct account account;
	struct user *user;
	struct account *cgroup;
	struct job *job;
	bool began_job;
	struct account *chain[MAX_CHAIN + 1];
	struct member members[MAX_CHAIN];
	unsigned int chain_length;
	enum field lacking;
	uint64_t denied_at, peak_memory;
	struct list claims;
	unsigned int exports;
	struct list debts;

	uint32_t state;
	struct context *context;
	bool dismissed;
	struct list link;
	uint64_t context_id;
	uint32_t context_flags;
	struct gpu *gpu;

	struct list calls, parked;
	unsigned int call_count, memfd_count, parked_count;
	bool submits;
	uint32_t events;
	struct detail failure;
	struct remembered_error *errors[REMEMBERED_ERRORS];
};

/* client.c */

/** client_answer() - reply to @msg with @arg, which has @size bytes, or with the failure @why */
void client_answer(struct client *client, const struct gpuplex_msg *msg, const void *arg,
		   size_t size, const struct detail *why);

void client_set_events(struct client *client, uint32_t events);

/** client_fail() - fail an attached client for good, and the requests that it has out */
void client_fail(struct client *client, const struct detail *why);

/** client_dismiss() - have its worker free all that it holds; it has closed or been evicted */
void client_dismiss(struct client *client);

/** client_settle() - close the books of a client that has left its context, or got none */
void client_settle(struct client *client);

/** client_free() - forget a closed client that holds nothing */
void client_free(struct client *client);

int client_read_error(struct ioctl_request *req);

/* admin.c */

bool client_is_admin(const struct client *client);

/** client_owns() - whether what is @uid's, in @cgroup or in none, is @client's own */
bool client_owns(const struct client *client, uid_t uid, const struct account *cgroup);

bool client_is_among(const struct client *client, const struct roster *roster);

/** require_admin() - 0 or EPERM */
int require_admin(struct ioctl_request *req);

/** require_admission() - 0 or EACCES */
int require_admission(const struct client *client, struct detail *why);

int evict_request(struct ioctl_request *req);
int drain_request(struct ioctl_request *req);

/* attach.c */

int attach_request(struct ioctl_request *req);

/** attach_choose_gpu() - where a plain attach of @client's would go now */
struct gpu *attach_choose_gpu(struct client *client);

/** attach_place() - find or make a context that suits @attach, and put @client in it */
int attach_place(struct client *client, const struct gpuplex_ioc_attach *attach,
		 struct detail *why);

/** attach_finish() - complete the worker's answer, or with NULL undo attach_place() */
void attach_finish(struct client *client, struct gpuplex_ioc_attach *answer);

/* share.c */

/** share_ask() - answer WORKER_EXPORT or WORKER_IMPORT; it may take the packet's descriptor */
bool share_ask(struct context *context, struct client *client, struct packet *packet);

/** share_end() - act on WORKER_UNSHARE; both give false if the message makes no sense */
bool share_end(struct client *client, const struct packet *packet);

/** shares_release() - @client maps and exports nothing any more */
void shares_release(struct client *client);

#endif
