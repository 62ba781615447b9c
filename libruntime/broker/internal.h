/* SPDX-License-Identifier: MIT */
/* The broker's parts, as they see each other. */
#ifndef BROKER_INTERNAL_H
#define BROKER_INTERNAL_H

#include "broker/account.h"
#include "broker/broker.h"
#include "broker/mailbox.h"
#include "broker/nvml.h"
#include "util/packet.h"
#include "util/timer.h"
#include "worker/protocol.h"

#define REMEMBERED_ERRORS 8

/**
 * struct queue - requests that wait in the broker
 * @parked: in the order in which they came
 * @wake: has their handlers called again
 */
struct queue {
	struct list parked;
	struct event wake;
};

/**
 * struct gpu - a GPU
 * @broker: whose
 * @info: as the probe described it
 * @arbiter: shares out its time
 * @draining: it takes no new client
 * @open_count: its clients that have not closed or been evicted
 * @used: bytes that clients hold
 * @charged: the same with what workers have cached, and are about to map
 * @changed_at: when that last changed
 * @overhead: bytes that contexts themselves take
 * @measured_cost: the least that the monitor has seen one take, or 0
 * @direct: bytes that others hold
 * @seen: who those are, the largest first; NULL unless the monitor knows
 * @failures: workers that have failed to start since one last did
 * @failure: why the last one failed
 * @retry: pending during the back-off, when no worker is started
 */
struct gpu {
	struct broker *broker;
	struct gpuplex_ioc_gpu info;
	struct arbiter *arbiter;
	bool draining;
	unsigned int open_count;
	uint64_t used, charged, changed_at, overhead, measured_cost, direct;
	struct monitor_gpu *seen;
	unsigned int failures;
	struct detail failure;
	struct event retry;
};

/**
 * struct journal - what has happened
 * @ring: the last events, by their sequence numbers
 * @last: the newest one's
 * @counts: of events, by type
 * @denials: by reason
 * @readers: wait for the next event
 */
struct journal {
	struct entry *ring;
	uint64_t last;
	uint64_t counts[GPUPLEX_EVENT_TYPES];
	uint64_t denials[GPUPLEX_DENIALS];
	struct queue readers;
};

/**
 * struct monitor - the process that asks NVML
 * @pid: or 0
 * @mailbox: the way to it; closed while there is none
 * @readable: it has sent something
 * @timer: asks it once a new context has settled
 * @busy: it has been asked, at @asked_at, and has not answered
 * @asked_at: see @busy
 * @answered_at: when it last did
 * @restart_at: none is started before this
 * @callers: wait for its answer
 */
struct monitor {
	pid_t pid;
	struct mailbox mailbox;
	struct event readable, timer;
	bool busy;
	uint64_t asked_at, answered_at, restart_at;
	struct queue callers;
};

/**
 * struct reload - reading the configuration again
 * @running: a thread is at it, since @started_at
 * @again: and another is to follow
 * @started_at: see @running
 * @done: that thread has finished
 * @done_from: when the last one that has finished was started
 * @result: its failure; all zero if there was none
 * @note: or what it left for a restart
 * @callers: wait for one that started after they came
 */
struct reload {
	bool running, again;
	uint64_t started_at;
	struct event done;
	uint64_t done_from;
	struct detail result;
	char note[64];
	struct queue callers;
};

/**
 * struct rations - how the daemon itself is shared
 * @processes: those that have clients, by pid
 * @descriptors: its limit on them, as it started
 * @last_caller: the process that made the last request
 * @called_at: when
 * @other_called_at: when any other last made one
 * @opens_paid_until: when request_rate will have paid for the connections so far
 * @resting: requests that have come too fast
 */
struct rations {
	struct range_tree processes;
	uint64_t descriptors;
	pid_t last_caller;
	uint64_t called_at, other_called_at, opens_paid_until;
	struct queue resting;
};

/**
 * struct broker - everything that the daemon knows
 * @base: the event loop
 * @config: its settings
 * @simulate: the back end is sim
 * @uid: who runs it
 * @started_at: when it was made
 * @nodes: for the status
 * @gpus: @gpu_count of them
 * @gpu_count: at least 1
 * @clients: by id, the closing ones too
 * @contexts: by id
 * @calls: requests that a worker has, by tag
 * @accounts: by id, all but the clients'
 * @jobs: those that take new clients
 * @users: by uid
 * @claims: on shared memory, by id
 * @named: the accounts of cgroups and contexts
 * @last_client: the last id given
 * @last_context: likewise
 * @last_call: likewise
 * @last_account: likewise
 * @last_claim: likewise
 * @client_count: entries in @clients
 * @attached_count: those that have attached
 * @context_count: entries in @contexts
 * @reservations: jobs that have been given their turn at memory
 * @waiting: those that wait for it, in order
 * @reservers: their requests
 * @reserve_timer: looks at them
 * @reclaimers: calls that have failed for want of memory, and will be tried again
 * @chores: contexts that they wait for
 * @reclaim_timer: ends that wait
 * @spin_until: the loop does not sleep before this
 * @rations: of the daemon itself
 * @journal: events
 * @monitor: NVML
 * @reload: of @config
 * @child_exit: SIGCHLD
 * @idle_exit: pending while a daemon that exits when idle has no client
 */
struct broker {
	struct event_base *base;
	struct config config;
	bool simulate;
	uid_t uid;
	uint64_t started_at;
	char nodes[sizeof(((struct gpuplex_ioc_status *)0)->nodes)];
	struct gpu *gpus;
	unsigned int gpu_count;

	struct range_tree clients, contexts, calls, accounts, jobs, users, claims;
	struct list named;
	uint64_t last_client, last_context, last_call, last_account, last_claim;
	unsigned int client_count, attached_count, context_count;

	struct list reservations, waiting;
	struct queue reservers;
	struct event reserve_timer;

	struct list reclaimers;
	unsigned int chores;
	struct event reclaim_timer;

	uint64_t spin_until;
	struct rations rations;
	struct journal journal;
	struct monitor monitor;
	struct reload reload;
	struct event child_exit, idle_exit;
};

/* Whether a context has been told to give memory back, by trimming or by ending. */
enum chore {
	CHORE_NONE,
	CHORE_AWAITED,
	CHORE_OVERDUE
};

/**
 * struct context - a worker, as the broker sees it
 * @id: in &broker.contexts
 * @gpu: where it runs
 * @venue: its part in the sharing of GPU time
 * @uid: the user whose attach made it
 * @name: empty for a user's own
 * @flags: GPUPLEX_CONTEXT_*
 * @spin_time: its worker's
 * @payers: are charged @overhead: its name's account if it is open to several users, and else its
 *	user's and perhaps a cgroup's. One with none only shows whether a worker can start.
 * @overhead: bytes that it takes for itself
 * @charged: and for its clients
 * @usage: what they hold
 * @chore: what it owes reclaim.c
 * @trimmed_for: when the last change of policy was made that it has been told to trim for
 * @pid: the worker's
 * @mailbox: the way to it
 * @readable: it has sent something
 * @timer: it has been idle for too long, or its worker is gone and not yet reaped
 * @start_timer: its worker has taken too long to start
 * @clients: those in it, or on their way in or out
 * @client_count: how many
 * @open_count: how many of them are not on their way out
 * @ending: it takes no new client
 * @retired: and that is the broker's doing
 * @cause: what its worker said as it ended; all zero if nothing
 */
struct context {
	struct range id;
	struct gpu *gpu;
	struct venue *venue;
	uid_t uid;
	char name[GPUPLEX_MAX_NAME];
	uint32_t flags;
	uint64_t spin_time;
	struct account *payers[2];
	uint64_t overhead, charged;
	struct gpuplex_usage usage;
	enum chore chore;
	uint64_t trimmed_for;
	pid_t pid;
	struct mailbox mailbox;
	struct event readable, timer, start_timer;
	struct list clients;
	unsigned int client_count, open_count;
	bool ending, retired;
	struct detail cause;
};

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

/**
 * struct ioctl_request - a checked request on its way through a handler
 * @client: whose
 * @msg: as it came
 * @cmd: the ioctl, with the size that this daemon knows
 * @arg: the argument, zero-extended
 * @fd: its checked memfd, or -1; a handler may take it
 * @parked: its place in a queue, if the handler has had it before
 * @since: when that first was
 * @why: explains a failure
 */
struct ioctl_request {
	struct client *client;
	const struct gpuplex_msg *msg;
	uint32_t cmd;
	void *arg;
	int fd;
	struct parked *parked;
	uint64_t since;
	struct detail why;
};

/* From a handler: the answer comes later, from the worker or from another call of the handler. */
#define IOCTL_FORWARDED 1
#define IOCTL_PARKED 2

static inline struct client *client_find(const struct broker *broker, uint64_t id)
{
	return range_owner(range_find(&broker->clients, id), struct client, id);
}

static inline struct context *context_find(const struct broker *broker, uint64_t id)
{
	return range_owner(range_find(&broker->contexts, id), struct context, id);
}

static inline struct broker *context_broker(const struct context *context)
{
	return context->gpu->broker;
}

static inline uint64_t gpu_bit(const struct gpu *gpu)
{
	return UINT64_C(1) << gpu->info.index;
}

/* Return: a bit for each GPU that @client may use. */
static inline uint64_t client_gpus(const struct client *client)
{
	return client->job ? client->job->gpus : UINT64_MAX >> (64 - client->broker->gpu_count);
}

/* Whether more than one bit is set. */
static inline bool several(uint64_t bits)
{
	return bits & (bits - 1);
}

/* Declares @pos and walks a tree of ids. The body may remove any entry but must not free @pos. */
#define id_for_each(type, pos, tree)                                                  \
	for (__typeof__(type) *pos = range_owner(range_next(tree, 0), type, id); pos; \
	     pos = range_owner(range_next(tree, pos->id.start + 1), type, id))

/* broker.c */

/** broker_count_client() - note that a client has come (+1) or gone (-1) */
void broker_count_client(struct broker *broker, int change);

/** broker_spin() - keep the loop awake for a moment, since a message is about to come */
void broker_spin(struct broker *broker);

/* ration.c */

void rations_init(struct broker *broker);

/** ration_contexts() - the most that @client's user may have, so as to leave some; 0 for any */
uint64_t ration_contexts(const struct client *client);

/** ration_open() - count a new client, and see whether there is room for it */
int ration_open(struct client *client, struct detail *why);
void ration_close(struct client *client);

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

/* ioctl.c */

/** ioctl_run() - call the handler of a checked request, and answer unless that comes later */
int ioctl_run(struct ioctl_request *req);

/* queue.c */

void queue_init(struct queue *queue, struct event_base *base);

/** queue_park() - for a handler to return: call it again when @queue is woken, or at @deadline */
int queue_park(struct queue *queue, struct ioctl_request *req, uint64_t deadline);

/** queue_wake() - have queue_run() called from the loop */
void queue_wake(struct queue *queue);

/** queue_run() - call the handlers of all its requests, in order */
void queue_run(struct queue *queue);

void parked_cancel(struct client *client, uint64_t tag);
void parked_fail_all(struct client *client, const struct detail *why);

/* call.c */

/** call_forward() - a handler: give the request to the client's worker */
int call_forward(struct ioctl_request *req);

/** call_kick() - a handler: tell the worker, and wait for no answer */
int call_kick(struct ioctl_request *req);

/** call_reply() - @context's worker has answered; false if it makes no sense */
bool call_reply(struct context *context, struct packet *packet);

/** calls_fail() - answer all that @client has out with @why */
void calls_fail(struct client *client, const struct detail *why);

/** calls_reattach() - the context went before it took @client in; try another, once */
bool calls_reattach(struct client *client);

/** calls_retry() - forward again those that have waited for memory to be reclaimed */
void calls_retry(struct broker *broker);

/* attach.c */

int attach_request(struct ioctl_request *req);

/** attach_choose_gpu() - where a plain attach of @client's would go now */
struct gpu *attach_choose_gpu(struct client *client);

/** attach_place() - find or make a context that suits @attach, and put @client in it */
int attach_place(struct client *client, const struct gpuplex_ioc_attach *attach,
		 struct detail *why);

/** attach_finish() - complete the worker's answer, or with NULL undo attach_place() */
void attach_finish(struct client *client, struct gpuplex_ioc_attach *answer);

/* context.c */

/** context_create() - start a worker, which is nobody's yet */
int context_create(struct gpu *gpu, uint32_t flags, struct context **out, struct detail *why);

/** context_assign() - say whose a new context is, and charge it to them */
void context_assign(struct context *context, uid_t uid, const char *name,
		    struct account *const *payers);

/** context_retire() - kill its worker; it goes once that is reaped */
void context_retire(struct context *context);

/** context_tell() - send its worker a message about @client */
void context_tell(struct context *context, uint32_t type, const struct client *client,
		  const void *payload, size_t size);

/** context_destroy() - kill its worker and free it; it has no clients */
void context_destroy(struct context *context);

/** context_watch_idle() - if it has no open client, start the time after which it goes */
void context_watch_idle(struct context *context);

int context_join(struct context *context, struct client *client, struct detail *why);

/** context_leave() - take @client out of its context, if it is in one */
void context_leave(struct client *client);

/** context_admits() - whether @client may join it */
bool context_admits(const struct context *context, const struct client *client);

/** context_visible() - whether it is in @client's listings */
bool context_visible(const struct context *context, const struct client *client);

/** context_reaped() - its worker has ended with the wait status @status */
void context_reaped(struct context *context, int status);

/* gpu.c */

/** gpu_init() - get a probed GPU ready for contexts; false if there is no memory */
bool gpu_init(struct gpu *gpu, struct broker *broker);
void gpu_release(struct gpu *gpu);

void gpu_started(struct gpu *gpu);
void gpu_start_failed(struct gpu *gpu, struct detail *why);

/** gpu_free() - bytes that nobody holds, or that are only cached */
uint64_t gpu_free(const struct gpu *gpu);

/** gpu_context_cost() - bytes that a new context on it is expected to take */
uint64_t gpu_context_cost(const struct gpu *gpu);

/** check_gpu_choice() - check a request's GPU, which is 0 unless a flag says that it is @named */
int check_gpu_choice(const struct broker *broker, bool named, uint32_t index, struct detail *why);

/* share.c */

/** share_ask() - answer WORKER_EXPORT or WORKER_IMPORT; it may take the packet's descriptor */
bool share_ask(struct context *context, struct client *client, struct packet *packet);

/** share_end() - act on WORKER_UNSHARE; both give false if the message makes no sense */
bool share_end(struct client *client, const struct packet *packet);

/** shares_release() - @client maps and exports nothing any more */
void shares_release(struct client *client);

/* spawn.c */

/**
 * struct first_message - a helper's orders
 * @type: of the message
 * @payload: its bytes
 * @size: how many
 * @fd: goes with it, unless it is -1
 */
struct first_message {
	uint32_t type;
	const void *payload;
	size_t size;
	int fd;
};

/** helper_spawn() - run this program again with @option; *@sock leads to it */
int helper_spawn(const char *option, const struct first_message *orders, pid_t *pid, int *sock,
		 struct detail *why);

/** worker_describe_exit() - fill in @why with @error and how a worker ended */
void worker_describe_exit(struct detail *why, int error, int status);

/** worker_read_detail() - take a worker's explanation out of @packet, trusting none of it */
bool worker_read_detail(const struct packet *packet, struct detail *why);

/* probe.c */

/** broker_probe() - choose the back end and find its GPUs */
int broker_probe(struct broker *broker, struct detail *why);

/* job.c */

/** job_of() - the nearest job that @opener descends from, or NULL */
struct job *job_of(const struct broker *broker, const struct opener *opener);

/** job_end() - if @client began a job, that takes no more clients */
void job_end(struct client *client);

/** job_check_gpus() - 0 if @client may use each GPU that has a bit in @gpus; else ENODEV or EPERM */
int job_check_gpus(const struct client *client, uint64_t gpus, struct detail *why);

/** job_arrived() - @client's job, if it has one, shows in the load by itself from now on */
void job_arrived(struct client *client);

/** jobs_expected_on() - how many have been sent to @gpu, and are yet to arrive */
unsigned int jobs_expected_on(const struct gpu *gpu);

/** job_note_failure() - tell a client's job what its worker has failed it with */
void job_note_failure(struct client *client, const struct detail *why);

int job_request(struct ioctl_request *req);

/* reserve.c */

void reserve_init(struct broker *broker);

/** reserved_on() - bytes that jobs have been promised there, and do not hold yet */
uint64_t reserved_on(struct gpu *gpu);

/** reserve_end() - @job no longer waits for memory, or has any reserved */
void reserve_end(struct job *job);

int reserve_request(struct ioctl_request *req);

/* reclaim.c */

void reclaim_init(struct broker *broker);

/** reclaim_start() - get back what could help @client, which lacks GPU memory or @quota */
void reclaim_start(struct client *client, bool quota);

/** reclaim_check() - retry the calls that wait, if there is nothing left to wait for */
void reclaim_check(struct broker *broker);

/** reclaim_chore_done() - @context has trimmed, or is gone */
void reclaim_chore_done(struct context *context);

/** reclaim_trim() - have it drop its caches, once for the change of policy at @changed_at */
void reclaim_trim(struct context *context, uint64_t changed_at);

/* monitor.c */

void monitor_init(struct broker *broker);
void monitor_stop(struct broker *broker);

/** monitor_refresh() - ask NVML, unless it has just answered or is not there */
void monitor_refresh(struct broker *broker);
void monitor_refresh_later(struct broker *broker);

/** monitor_is_busy() - whether an answer is on its way and worth waiting for */
bool monitor_is_busy(const struct broker *broker);

/** monitor_is_fresh() - whether what is known will do for @req; if not, NVML has been asked */
bool monitor_is_fresh(struct ioctl_request *req);

/** monitor_await() - for a handler: 0 if monitor_is_fresh(), and else what to return */
int monitor_await(struct ioctl_request *req);

/** monitor_explain() - add to @why who else holds @gpu's memory */
void monitor_explain(const struct gpu *gpu, struct detail *why);

int list_process(struct ioctl_request *req);

/* journal.c */

bool journal_init(struct journal *journal, struct event_base *base);
void journal_free(struct journal *journal);

/** journal_post() - add an event, which the caller may complete; @client and @why may be NULL */
struct gpuplex_ioc_event *journal_post(struct broker *broker, enum gpuplex_event_type type,
				       struct client *client, const struct detail *why,
				       const char *fmt, ...) PRINTF_LIKE(5, 6);

/** journal_set_owner() - say whose the newest event is, if it is about no client */
void journal_set_owner(struct broker *broker, uid_t uid, const struct account *cgroup);

void journal_deny(struct client *client, enum gpuplex_denial reason, const struct detail *why);
int journal_request(struct ioctl_request *req);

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

/* reload.c */

void reload_stop(struct broker *broker);
int reload_request(struct ioctl_request *req);

/* listing.c: handlers */

int list_version(struct ioctl_request *req);
int list_gpu(struct ioctl_request *req);
int list_status(struct ioctl_request *req);
int list_client(struct ioctl_request *req);
int list_context(struct ioctl_request *req);
int list_account(struct ioctl_request *req);
int list_gpu_state(struct ioctl_request *req);
int list_trace(struct ioctl_request *req);

#endif
