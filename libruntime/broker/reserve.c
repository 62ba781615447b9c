// SPDX-License-Identifier: MIT
/*
 * Jobs that queue for device memory. Processes outside the daemon free theirs without a word, so
 * the queue is looked at by the clock, for as long as anybody is in it.
 */
#include <inttypes.h>

#include "broker/internal.h"
#include "broker/job.h"

#define LOOK_EVERY (50 * NSEC_PER_MSEC)
/* A job whose request stays away for longer is stopped. It keeps its place, but holds nobody up. */
#define INTERRUPTED_FOR NSEC_PER_SEC

static uint64_t job_unclaimed(const struct job *job)
{
	return less_or_zero(job->reserved, job->account.usage.memory);
}

uint64_t reserved_on(struct gpu *gpu)
{
	uint64_t bytes = 0;

	list_for_each(struct job, job, &gpu->broker->reservations, reservation)
		if (job->gpu == gpu->info.index)
			bytes += job_unclaimed(job);
	return bytes;
}

static bool job_is_within(const struct job *job, const struct account *account)
{
	while (job->above != account && job->above->scope == GPUPLEX_SCOPE_JOB)
		job = container_of(job->above, struct job, account);
	return job->above == account ||
	       (account->scope == GPUPLEX_SCOPE_USER && account->number == job->uid);
}

/* Empty contexts do not count: they go when their memory is wanted. */
static uint64_t taken_in(struct broker *broker, const struct account *account)
{
	uint64_t bytes = account->usage.memory + account->owed;

	list_for_each(struct job, job, &broker->reservations, reservation)
		if (job_is_within(job, account))
			bytes += job_unclaimed(job);
	id_for_each(struct context, context, &broker->contexts)
		if (context->client_count &&
		    (context->payers[0] == account || context->payers[1] == account))
			bytes += context->overhead;
	return bytes;
}

static uint64_t available_on(struct gpu *gpu)
{
	uint64_t bytes = gpu_free(gpu);

	id_for_each(struct context, context, &gpu->broker->contexts)
		if (context->gpu == gpu && !context->client_count)
			bytes += context->overhead;
	return less_or_zero(bytes, reserved_on(gpu));
}

/* What a context for the job would take, unless it can join one that is in use. */
static uint64_t overhead_for(const struct client *client, struct gpu *gpu)
{
	if (!(client->job->flags & GPUPLEX_JOB_PRIVATE))
		id_for_each(struct context, context, &gpu->broker->contexts)
			if (context->gpu == gpu && context->client_count &&
			    context_admits(context, client))
				return 0;
	return gpu_context_cost(gpu);
}

/* An outer job that has reserved memory has done so for those within it too. */
static uint64_t covered_on(const struct job *job, const struct gpu *gpu)
{
	uint64_t bytes = 0;

	while (job->above->scope == GPUPLEX_SCOPE_JOB) {
		job = container_of(job->above, struct job, account);
		if (job->gpu == gpu->info.index)
			bytes += job_unclaimed(job);
	}
	return bytes;
}

static bool quotas_have_room(struct client *client, uint64_t size, uint64_t overhead,
			     uint64_t covered)
{
	chain_for_each(account, client) {
		uint64_t limit = account->value[FIELD_MEMORY], needed = size;

		if (!limit || account == &client->account || account == &client->job->account)
			continue;
		if (account->scope != GPUPLEX_SCOPE_JOB)
			needed = less_or_zero(size + overhead, covered);
		if (taken_in(client->broker, account) + needed > limit)
			return false;
	}
	return true;
}

/* Return: a bit for each GPU that could ever do, or 0 with @why filled in. */
static uint64_t candidates(struct ioctl_request *req)
{
	const struct gpuplex_ioc_reserve *arg = req->arg;
	struct client *client = req->client;
	struct broker *broker = client->broker;
	uint64_t gpus = 0, least_cost = UINT64_MAX;

	for (unsigned int i = 0; i < broker->gpu_count; i++) {
		uint64_t cost = gpu_context_cost(&broker->gpus[i]);

		if (!(client->job->gpus & gpu_bit(&broker->gpus[i])) ||
		    arg->size > less_or_zero(broker->gpus[i].info.memory, cost))
			continue;
		gpus |= gpu_bit(&broker->gpus[i]);
		least_cost = min_u64(least_cost, cost);
	}
	if (!gpus) {
		detail_format(&req->why, ENOMEM, "%" PRIu64 " MiB will never be free on %s",
			      (uint64_t)arg->size / MIB,
			      several(client->job->gpus) ? "any GPU" : "that GPU");
		return 0;
	}
	chain_for_each(account, client) {
		uint64_t limit = account->value[FIELD_MEMORY];
		uint64_t cost = account->scope > GPUPLEX_SCOPE_JOB ? least_cost : 0;

		if (!limit || arg->size + cost <= limit)
			continue;
		client->lacking = FIELD_MEMORY;
		detail_format(&req->why, EDQUOT,
			      "%" PRIu64 " MiB, and %" PRIu64 " for a context, will never fit the "
			      "quota of %s, which is %" PRIu64 " MiB",
			      (uint64_t)arg->size / MIB, cost / MIB, account_describe(account),
			      limit / MIB);
		return 0;
	}
	return gpus;
}

/* Return: those of @gpus that a job ahead of @job waits for. */
static uint64_t awaited_ahead(struct broker *broker, const struct job *job, uint64_t gpus)
{
	uint64_t awaited = 0, now = now_ns();

	list_for_each(struct job, ahead, &broker->waiting, reservation) {
		if (ahead == job || awaited == gpus)
			break;
		if (now < ahead->asked_at + INTERRUPTED_FOR)
			awaited |= ahead->awaited & gpus;
	}
	return awaited;
}

/* A job that waits for a GPU holds up those behind it; one that waits for its own quota does not. */
static struct gpu *choose(struct client *client, uint64_t size, uint64_t gpus)
{
	struct broker *broker = client->broker;
	struct job *job = client->job;
	uint64_t most = 0, taken = awaited_ahead(broker, job, gpus);
	struct gpu *best = NULL;

	job->awaited = 0;
	for (struct gpu *gpu = broker->gpus; gpu < broker->gpus + broker->gpu_count; gpu++) {
		uint64_t bit = gpu_bit(gpu), overhead, room;
		uint64_t covered = covered_on(job, gpu);

		if (!(gpus & bit) || gpu->draining)
			continue;
		/* Its own quota is not looked at yet, or each look at a long queue would be slow. */
		if (!covered && (taken & bit)) {
			job->awaited |= bit;
			continue;
		}
		overhead = overhead_for(client, gpu);
		if (!quotas_have_room(client, size, overhead, covered))
			continue;
		job->awaited |= bit;
		room = available_on(gpu) + covered;
		if (room >= size + overhead && room > most) {
			most = room;
			best = gpu;
		}
	}
	return best;
}

static void on_look(evutil_socket_t unused, short what, void *data)
{
	struct broker *broker = data;

	monitor_refresh(broker);
	queue_run(&broker->reservers);
}

void reserve_init(struct broker *broker)
{
	list_init(&broker->reservations);
	list_init(&broker->waiting);
	queue_init(&broker->reservers, broker->base);
	evtimer_assign(&broker->reserve_timer, broker->base, on_look, broker);
}

static int wait_for_turn(struct ioctl_request *req, uint64_t deadline)
{
	struct broker *broker = req->client->broker;

	if (!evtimer_pending(&broker->reserve_timer, NULL))
		timer_start(&broker->reserve_timer, LOOK_EVERY);
	return queue_park(&broker->reservers, req, deadline);
}

void reserve_end(struct job *job)
{
	list_del(&job->reservation);
	job->reserved = 0;
}

/* Return: what the handler does. */
static int take_turn(struct ioctl_request *req)
{
	struct gpuplex_ioc_reserve *arg = req->arg;
	struct client *client = req->client;
	uint64_t gpus = require_admission(client, &req->why) ? 0 : candidates(req);
	struct job *job = client->job;
	struct gpu *gpu;

	if (!gpus)
		return detail_errno(&req->why);
	if (list_empty(&job->reservation)) {
		list_add_tail(&client->broker->waiting, &job->reservation);
		job->awaited = gpus;
	}
	job->asked_at = now_ns();
	if (!monitor_is_fresh(req))
		return wait_for_turn(req, GPUPLEX_NO_DEADLINE);
	gpu = choose(client, arg->size, gpus);
	if (!gpu)
		return arg->deadline <= now_ns()
			       ? detail_fail(&req->why, ETIME, "the memory is not free yet")
			       : wait_for_turn(req, arg->deadline);
	job->reserved = arg->size;
	job->gpus = gpu_bit(gpu);
	job->gpu = arg->gpu = gpu->info.index;
	list_del(&job->reservation);
	list_add_tail(&client->broker->reservations, &job->reservation);
	return 0;
}

int reserve_request(struct ioctl_request *req)
{
	const struct gpuplex_ioc_reserve *arg = req->arg;
	struct job *job = req->client->job;
	int result;

	if (!req->client->began_job)
		return detail_fail(&req->why, EINVAL,
				   "only the client that began a job may reserve memory for it");
	if (arg->size && job->reserved)
		return detail_fail(&req->why, EINVAL, "this job has reserved its memory already");
	result = arg->size ? take_turn(req) : 0;
	if (result < 0 || !arg->size)
		reserve_end(job);
	return result;
}
