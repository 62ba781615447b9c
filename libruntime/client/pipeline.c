// SPDX-License-Identifier: MIT
/*
 * Task lists. Each lane of a pipeline runs one task at a time from start to end, so the
 * lanes fall into step behind each other at the bus and the GPU. A lane has a thread since
 * ordinary memory must be copied by one, and a stream so that a failure is its task's alone.
 */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/schedule.h"
#include "client/task.h"
#include "util/os.h"

/* A lane's memory grows in steps, so that tasks of nearly one size do not each replace it. */
#define MEMORY_STEP (64 * KIB)

/**
 * struct lane - runs one task at a time
 * @pipeline: its owner
 * @thread: does so
 * @stream: NULL before its first task, and after a failure that a reset did not clear
 * @memory: device memory for all of a task's buffers, or 0
 * @memory_size: bytes
 */
struct lane {
	struct gpuplex_pipeline *pipeline;
	pthread_t thread;
	struct gpuplex_stream *stream;
	uint64_t memory;
	uint64_t memory_size;
};

struct registration {
	struct range id;
	const struct gpuplex_kernel *kernel;
};

/**
 * struct gpuplex_pipeline - what runs task lists
 * @node: in its client's list
 * @client: its owner
 * @poll_fd: an eventfd, set when a list ends
 * @memory_lock: shared by lanes that use their memory; held alone by one that takes it all
 * @done_lock: held while @done is called
 * @lock: guards the rest
 * @work: signalled when a task may be ready, or the lanes must stop
 * @idle: signalled when a list ends
 * @kernels: its registrations
 * @schedule: of the list under way, or NULL
 * @tasks: that list
 * @done: its callback
 * @done_data: passed to that
 * @failure: of the task that failed first; its errno is 0 if none has
 * @lost: a task found the context or the daemon gone
 * @stopping: it is being destroyed
 * @depth: lanes whose thread runs
 * @lanes: the lanes
 */
struct gpuplex_pipeline {
	struct list node;
	struct gpuplex *client;
	int poll_fd;
	pthread_rwlock_t memory_lock;
	pthread_mutex_t done_lock;

	pthread_mutex_t lock;
	pthread_cond_t work;
	pthread_cond_t idle;
	struct range_tree kernels;
	struct gx_schedule *schedule;
	struct gpuplex_task *tasks;
	void (*done)(void *data, struct gpuplex_task *task);
	void *done_data;
	struct detail failure;
	bool lost;
	bool stopping;

	unsigned int depth;
	struct lane lanes[];
};

static void lane_free_memory(struct lane *lane)
{
	if (lane->memory)
		gx_discard_memory(lane->pipeline->client, lane->memory);
	lane->memory = lane->memory_size = 0;
}

static int lane_reserve(struct lane *lane, uint64_t size)
{
	int ret;

	if (size <= lane->memory_size)
		return 0;
	lane_free_memory(lane);
	size = align_up(size, MEMORY_STEP);
	ret = gpuplex_alloc(lane->pipeline->client, size, &lane->memory);
	if (!ret)
		lane->memory_size = size;
	return ret;
}

static void lane_drop_stream(struct lane *lane)
{
	struct detail cause = *gx_why();

	if (lane->stream)
		gpuplex_stream_destroy(lane->stream);
	lane->stream = NULL;
	*gx_why() = cause;
}

static int lane_run(struct lane *lane, struct gx_job *job)
{
	struct gpuplex_pipeline *pipeline = lane->pipeline;
	int ret = gx_job_check(job);

	if (!ret && !lane->stream)
		ret = gpuplex_stream_create(pipeline->client, &lane->stream);
	if (ret)
		return ret;

	pthread_rwlock_rdlock(&pipeline->memory_lock);
	ret = lane_reserve(lane, job->memory);
	/* A task that does not fit beside the others may fit alone. */
	if (ret == -ENOMEM || ret == -EDQUOT) {
		pthread_rwlock_unlock(&pipeline->memory_lock);
		pthread_rwlock_wrlock(&pipeline->memory_lock);
		for (unsigned int i = 0; i < pipeline->depth; i++)
			lane_free_memory(&pipeline->lanes[i]);
		ret = lane_reserve(lane, job->memory);
	}
	if (!ret) {
		ret = gx_job_run(job, lane->stream, lane->memory);
		if (ret && !gx_stream_recover(lane->stream)) {
			/* Its commands may still be running in that memory. */
			lane_drop_stream(lane);
			lane_free_memory(lane);
		}
	}
	pthread_rwlock_unlock(&pipeline->memory_lock);
	return ret;
}

/* Decides whether a task starts, and finds its kernel. The caller holds the lock. */
static int job_admit(struct gpuplex_pipeline *pipeline, struct gx_job *job, size_t blame)
{
	struct range *found = range_find(&pipeline->kernels, job->task->kernel);

	if (blame != GX_NO_TASK)
		return gx_fail(ECANCELED, "it waits for task %zu, which failed", blame);
	if (pipeline->lost)
		return gx_fail(ECANCELED, "the context was lost before it started");
	if (pipeline->stopping)
		return gx_fail(ECANCELED, "the pipeline was destroyed before it started");
	if (!found)
		return gx_fail(ENOENT, "no kernel is registered with the id %u", job->task->kernel);
	job->kernel = container_of(found, struct registration, id)->kernel;
	return 0;
}

static void list_end(struct gpuplex_pipeline *pipeline)
{
	free(pipeline->schedule);
	pipeline->schedule = NULL;
	eventfd_write(pipeline->poll_fd, 1);
	pthread_cond_broadcast(&pipeline->idle);
}

static void task_report(struct gpuplex_pipeline *pipeline, size_t index, int ret)
{
	struct detail *why = gx_why();

	pipeline->tasks[index].error = ret;
	if (ret) {
		detail_prefix(why, "task %zu", index);
		pthread_mutex_lock(&pipeline->lock);
		if (!pipeline->failure.abi.error)
			pipeline->failure = *why;
		pipeline->lost |= ret == -ENODEV || (why->abi.flags & GPUPLEX_ERROR_FATAL);
		pthread_mutex_unlock(&pipeline->lock);
	}
	if (pipeline->done) {
		pthread_mutex_lock(&pipeline->done_lock);
		pipeline->done(pipeline->done_data, &pipeline->tasks[index]);
		pthread_mutex_unlock(&pipeline->done_lock);
	}
}

static void *lane_thread(void *arg)
{
	struct lane *lane = arg;
	struct gpuplex_pipeline *pipeline = lane->pipeline;

	pthread_mutex_lock(&pipeline->lock);
	while (pipeline->schedule || !pipeline->stopping) {
		struct gx_job job = { .index = GX_NO_TASK };
		size_t blame;
		int ret;

		if (pipeline->schedule)
			job.index = gx_schedule_next(pipeline->schedule, &blame);
		if (job.index == GX_NO_TASK) {
			pthread_cond_wait(&pipeline->work, &pipeline->lock);
			continue;
		}
		job.task = &pipeline->tasks[job.index];
		ret = job_admit(pipeline, &job, blame);
		/* Each lane that finds a task wakes another, for as long as there are some. */
		pthread_cond_signal(&pipeline->work);
		pthread_mutex_unlock(&pipeline->lock);

		if (!ret)
			ret = lane_run(lane, &job);
		task_report(pipeline, job.index, ret);

		pthread_mutex_lock(&pipeline->lock);
		if (gx_schedule_finish(pipeline->schedule, job.index, ret))
			list_end(pipeline);
	}
	pthread_cond_signal(&pipeline->work);
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

static void pipeline_stop(struct gpuplex_pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->lock);
	pipeline->stopping = true;
	pthread_cond_signal(&pipeline->work);
	pthread_mutex_unlock(&pipeline->lock);
	for (unsigned int i = 0; i < pipeline->depth; i++)
		pthread_join(pipeline->lanes[i].thread, NULL);
}

static void pipeline_free(struct gpuplex_pipeline *pipeline)
{
	gx_list_del(pipeline->client, &pipeline->node);
	/* In a child the threads are gone, and may have left the rest half changed. */
	if (!pipeline->client->inherited) {
		pipeline_stop(pipeline);
		for (unsigned int i = 0; i < pipeline->depth; i++) {
			lane_free_memory(&pipeline->lanes[i]);
			lane_drop_stream(&pipeline->lanes[i]);
		}
		for (struct range *id; (id = pipeline->kernels.root);) {
			range_remove(&pipeline->kernels, id);
			free(container_of(id, struct registration, id));
		}
		close(pipeline->poll_fd);
	}
	free(pipeline);
}

static void pipeline_init_locks(struct gpuplex_pipeline *pipeline)
{
	pthread_rwlockattr_t fair;

	/* Lanes take turns as readers without end, and would starve a writer. */
	pthread_rwlockattr_init(&fair);
	pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&pipeline->memory_lock, &fair);
	pthread_rwlockattr_destroy(&fair);
	pthread_mutex_init(&pipeline->done_lock, NULL);
	pthread_mutex_init(&pipeline->lock, NULL);
	pthread_cond_init(&pipeline->work, NULL);
	pthread_cond_init(&pipeline->idle, NULL);
}

int gpuplex_pipeline_create(struct gpuplex *client, unsigned int depth,
			    struct gpuplex_pipeline **out)
{
	struct gpuplex_pipeline *pipeline;
	int ret = gx_check(client);

	if (ret)
		return ret;
	if (depth > GPUPLEX_PIPELINE_MAX_DEPTH)
		return gx_fail(E2BIG, "a pipeline's depth is at most %d",
			       GPUPLEX_PIPELINE_MAX_DEPTH);
	if (!depth)
		depth = GPUPLEX_PIPELINE_DEFAULT_DEPTH;
	pipeline = calloc(1, sizeof(*pipeline) + depth * sizeof(pipeline->lanes[0]));
	if (!pipeline)
		return gx_no_memory();
	pipeline->poll_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (pipeline->poll_fd < 0) {
		ret = gx_fail(EBUSY, "no descriptor for a pipeline (RLIMIT_NOFILE): %m");
		free(pipeline);
		return ret;
	}
	pipeline->client = client;
	pipeline_init_locks(pipeline);
	gx_list_add(client, &client->pipelines, &pipeline->node);

	for (; pipeline->depth < depth; pipeline->depth++) {
		struct lane *lane = &pipeline->lanes[pipeline->depth];

		lane->pipeline = pipeline;
		if (!gx_thread_start(&lane->thread, lane_thread, lane)) {
			pipeline_free(pipeline);
			return gx_fail(EBUSY, "cannot start a thread (RLIMIT_NPROC, RLIMIT_AS)");
		}
	}
	*out = pipeline;
	return 0;
}

int gpuplex_pipeline_destroy(struct gpuplex_pipeline *pipeline)
{
	int ret = gx_check(pipeline->client);

	if (!ret)
		pipeline_free(pipeline);
	return ret;
}

void gx_pipelines_release(struct gpuplex *client)
{
	list_for_each(struct gpuplex_pipeline, pipeline, &client->pipelines, node)
		pipeline_free(pipeline);
}

int gpuplex_pipeline_register(struct gpuplex_pipeline *pipeline, uint32_t id,
			      const struct gpuplex_kernel *kernel)
{
	struct registration *entry;
	bool taken;
	int ret = gx_check(pipeline->client);

	if (ret)
		return ret;
	if (kernel->client != pipeline->client)
		return gx_fail(EINVAL, "kernel %s belongs to another client", kernel->name);
	entry = malloc(sizeof(*entry));
	if (!entry)
		return gx_no_memory();
	entry->kernel = kernel;

	pthread_mutex_lock(&pipeline->lock);
	taken = range_find(&pipeline->kernels, id);
	if (!taken)
		range_insert(&pipeline->kernels, &entry->id, id, 1);
	pthread_mutex_unlock(&pipeline->lock);
	if (!taken)
		return 0;
	free(entry);
	return gx_fail(EINVAL, "the id %u already has a kernel", id);
}

int gpuplex_pipeline_start(struct gpuplex_pipeline *pipeline, struct gpuplex_task *tasks,
			   size_t count, void (*done)(void *data, struct gpuplex_task *task),
			   void *data)
{
	eventfd_t ended;
	int ret = gx_check(pipeline->client);

	if (ret)
		return ret;
	pthread_mutex_lock(&pipeline->lock);
	if (pipeline->schedule)
		ret = gx_fail(EBUSY, "the pipeline's last list has not finished");
	else
		ret = gx_schedule_create(tasks, count, &pipeline->schedule);
	if (!ret) {
		eventfd_read(pipeline->poll_fd, &ended);
		pipeline->tasks = tasks;
		pipeline->done = done;
		pipeline->done_data = data;
		pipeline->failure.abi.error = 0;
		pipeline->lost = false;
		if (count)
			pthread_cond_signal(&pipeline->work);
		else
			list_end(pipeline);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return ret;
}

int gpuplex_pipeline_wait(struct gpuplex_pipeline *pipeline, uint64_t deadline)
{
	/* Any time_t holds this, and no machine stays up so long. */
	uint64_t until = min_u64(deadline, INT32_MAX * NSEC_PER_SEC);
	int ret = gx_check(pipeline->client);

	if (ret)
		return ret;
	pthread_mutex_lock(&pipeline->lock);
	while (pipeline->schedule && cond_wait_until(&pipeline->idle, &pipeline->lock, until))
		;
	if (pipeline->schedule) {
		ret = gx_fail(ETIME, "the deadline passed before the list had finished");
	} else if (pipeline->failure.abi.error) {
		*gx_why() = pipeline->failure;
		ret = detail_errno(&pipeline->failure);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return ret;
}

int gpuplex_pipeline_run(struct gpuplex_pipeline *pipeline, struct gpuplex_task *tasks,
			 size_t count)
{
	int ret = gpuplex_pipeline_start(pipeline, tasks, count, NULL, NULL);

	return ret ? ret : gpuplex_pipeline_wait(pipeline, GPUPLEX_NO_DEADLINE);
}

int gpuplex_pipeline_poll_fd(struct gpuplex_pipeline *pipeline)
{
	int ret = gx_check(pipeline->client);

	return ret ? ret : pipeline->poll_fd;
}
