// SPDX-License-Identifier: MIT
/* Jobs: the clients that descend from one process. */
#include <stdlib.h>
#include <string.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "util/os.h"
#include "util/proc.h"

/* The walk runs on the event loop, so it has an end. Real process trees are far shallower. */
#define MAX_ANCESTORS 128

/* An ancestor that exits during the walk cuts it short, and its children get another parent. */
#define MAX_WALKS 4

/* A large program takes this long to get to its first CUDA call. */
#define EXPECTED_FOR (30 * NSEC_PER_SEC)

/* A job may outlive the process at its top, and must not stand in the next user's way at that pid. */
static uint64_t job_key(uid_t uid, pid_t pid)
{
	return (uint64_t)uid << 32 | (uint32_t)pid;
}

static struct job *job_at(const struct broker *broker, uid_t uid, pid_t pid)
{
	return range_owner(range_find(&broker->jobs, job_key(uid, pid)), struct job, root);
}

struct job *job_of(const struct broker *broker, const struct opener *opener)
{
	pid_t pid = broker->jobs.root ? -1 : 0;

	for (int walks = 0; pid < 0 && walks < MAX_WALKS; walks++) {
		pid = opener->pid;
		for (int i = 0; pid > 0 && i < MAX_ANCESTORS; i++, pid = proc_parent(pid)) {
			struct job *job = job_at(broker, opener->uid, pid);

			if (job)
				return job;
		}
	}
	return NULL;
}

void job_end(struct client *client)
{
	if (!client->began_job)
		return;
	client->began_job = false;
	range_remove(&client->broker->jobs, &client->job->root);
	reserve_end(client->job);
}

unsigned int jobs_expected_on(const struct gpu *gpu)
{
	const struct range_tree *jobs = &gpu->broker->jobs;
	unsigned int count = 0;
	uint64_t now = now_ns();

	for (struct range *at = range_next(jobs, 0); at; at = range_next(jobs, at->start + 1)) {
		const struct job *job = container_of(at, struct job, root);

		count += job->gpu == gpu->info.index && now < job->expected_until;
	}
	return count;
}

static bool is_strict(const struct broker *broker)
{
	return broker->simulate && broker->config.sim.strict;
}

void job_note_failure(struct client *client, const struct detail *why)
{
	struct job *job = client->job;

	if (!job || !is_strict(client->broker) || why->abi.error != EFAULT)
		return;
	if (!job->findings++)
		job->finding = *why;
}

static int check_begin(const struct client *client, const struct job *outer, struct detail *why)
{
	if (!client->opener.pid)
		return detail_fail(why, EOPNOTSUPP,
				   "this process is outside the daemon's PID namespace");
	if (job_at(client->broker, client->opener.uid, client->opener.pid))
		return detail_fail(why, EINVAL, "this process has already begun a job");
	if (client->state || client->context)
		return detail_fail(why, EINVAL, "a client that has attached cannot begin a job");
	if (outer && outer->depth == MAX_JOB_DEPTH)
		return detail_fail(why, E2BIG, "jobs nest at most %d deep", MAX_JOB_DEPTH);
	return 0;
}

int job_check_gpus(const struct client *client, uint64_t gpus, struct detail *why)
{
	uint64_t others = gpus & ~client_gpus(client);
	uint32_t index;

	if (!others)
		return 0;
	index = (uint32_t)__builtin_ctzll(others);
	return check_gpu_choice(client->broker, true, index, why)
		       ?: detail_fail(why, EPERM, "GPU %u is not among those of %s", index,
				      account_describe(&client->job->account));
}

void job_arrived(struct client *client)
{
	if (client->job)
		client->job->expected_until = 0;
}

static int job_begin(struct ioctl_request *req)
{
	const struct gpuplex_ioc_job *arg = req->arg;
	struct client *client = req->client;
	struct broker *broker = client->broker;
	struct job *outer = client->job, *job;
	uint64_t gpus = arg->gpus ?: client_gpus(client);
	struct detail *why = &req->why;
	int err = check_begin(client, outer, why) ?: job_check_gpus(client, gpus, why);

	if (!err && several(gpus))
		err = monitor_await(req);
	if (err)
		return err;
	job = calloc(1, sizeof(*job));
	if (!job)
		return os_fail(why, ENOMEM, "cannot begin a job");

	job->above = account_get(client->chain[1]);
	account_init(broker, &job->account, GPUPLEX_SCOPE_JOB, job->above);
	job->account.number = job->account.id.start;
	job->uid = client->opener.uid;
	job->depth = outer ? outer->depth + 1 : 1;
	job->flags = arg->flags | (outer ? outer->flags : 0);
	job->gpus = gpus;
	list_init(&job->reservation);
	range_insert(&broker->jobs, &job->root, job_key(job->uid, client->opener.pid), 1);
	/* It is expected in the outer one's place. */
	job_arrived(client);
	chain_set_job(client, job);
	job->gpu = attach_choose_gpu(client)->info.index;
	job->expected_until = now_ns() + EXPECTED_FOR;
	client->began_job = true;
	account_put(broker, &job->account);
	return 0;
}

int job_request(struct ioctl_request *req)
{
	struct gpuplex_ioc_job *arg = req->arg;
	struct client *client = req->client;
	int err = 0;

	if (arg->flags & GPUPLEX_JOB_BEGIN)
		err = job_begin(req);
	else if (arg->flags)
		err = detail_fail(&req->why, EINVAL, "a job gets its flags as it begins");
	if (err)
		return err;
	if (!client->job)
		return detail_fail(&req->why, ENOENT, "this client is in no job");
	arg->id = client->job->account.number;
	arg->gpus = client->job->gpus;
	arg->gpu = client->job->gpu;
	arg->findings = client->job->findings;
	memcpy(arg->finding, client->job->finding.abi.message, sizeof(arg->finding));
	return 0;
}
