// SPDX-License-Identifier: MIT
/*
 * Runners take the queue that has waited longest, and work on its first operation for a
 * slice of time. Several may share a grid; the last to leave it decides what comes next.
 */
#include "backend/sim/queue.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/os.h"

#define SLICE_NS NSEC_PER_MSEC
#define NAP_US 200
/* A smaller grid tends to finish before another runner has woken. */
#define MIN_SHARED_WARPS 256

/**
 * struct backend_queue - all under &sim_gpu.lock
 * @gpu: its context
 * @link: in &sim_gpu.ready
 * @ops: the first is running
 * @runners: that are busy with it
 * @error: the fault, which is complete before @status is set
 * @status: 0, or its errno; may be read without the lock
 */
struct backend_queue {
	struct sim_gpu *gpu;
	struct list link;
	struct list ops;
	unsigned int runners;
	struct detail error;
	atomic_int status;
};

int sim_queue_create(struct backend *be, struct backend_queue **out, struct detail *why)
{
	struct backend_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return sim_no_memory(why);
	queue->gpu = sim_gpu_of(be);
	list_init(&queue->link);
	list_init(&queue->ops);
	*out = queue;
	return 0;
}

static void make_ready(struct backend_queue *queue)
{
	if (list_empty(&queue->link))
		list_add_tail(&queue->gpu->ready, &queue->link);
}

void sim_queue_add(struct backend_queue *queue, struct sim_op *op)
{
	struct sim_gpu *gpu = queue->gpu;
	bool dropped, wake;

	pthread_mutex_lock(&gpu->lock);
	dropped = queue->status;
	wake = !dropped && !queue->runners && list_empty(&queue->ops);
	if (!dropped)
		list_add_tail(&queue->ops, &op->link);
	if (wake)
		make_ready(queue);
	pthread_mutex_unlock(&gpu->lock);

	if (wake)
		pthread_cond_signal(&gpu->work);
	if (dropped)
		sim_op_destroy(op);
}

int sim_queue_status(struct backend_queue *queue, struct detail *why)
{
	int status = queue->status;

	if (status)
		*why = queue->error;
	return status;
}

void sim_queue_cancel(struct backend_queue *queue)
{
	pthread_mutex_lock(&queue->gpu->lock);
	list_for_each(struct sim_op, op, &queue->ops, link)
		if (op->grid)
			op->grid->stopped = true;
		else if (op->child)
			op->cancelled = true;
	pthread_mutex_unlock(&queue->gpu->lock);
}

void sim_queue_recover(struct backend_queue *queue)
{
	queue->status = 0;
}

/* The following are called with the lock, and most of them drop it for a while. */

static void report_progress(struct sim_gpu *gpu)
{
	if (!gpu->config.progress)
		return;
	pthread_mutex_unlock(&gpu->lock);
	gpu->config.progress();
	pthread_mutex_lock(&gpu->lock);
}

static void retire(struct sim_gpu *gpu, struct sim_op *op)
{
	list_del(&op->link);
	pthread_mutex_unlock(&gpu->lock);
	sim_op_destroy(op);
	pthread_mutex_lock(&gpu->lock);
}

/* Once the worker sees the fault, it may free whatever the queue's operations used. */
static void fail(struct backend_queue *queue, const struct detail *why)
{
	struct sim_op *op;

	queue->error = *why;
	while ((op = list_pop(&queue->ops, struct sim_op, link)))
		retire(queue->gpu, op);
	queue->status = detail_errno(&queue->error);
	report_progress(queue->gpu);
}

/*
 * What a kernel queues runs when it has ended or waits for it, one operation at a time.
 * That is an order which every stream and event of the device runtime allows.
 */
static void adopt_children(struct backend_queue *queue, struct sim_grid *grid, bool tails)
{
	if (tails)
		list_splice(&grid->children, &grid->tails);
	list_splice(&grid->children, &queue->ops);
	list_splice(&queue->ops, &grid->children);
	grid->syncing = false;
}

static void settle_grid(struct backend_queue *queue, struct sim_op *op)
{
	struct sim_grid *grid = op->grid;

	list_del(&queue->link);
	if (grid->error.abi.error) {
		fail(queue, &grid->error);
	} else if (sim_grid_is_over(grid)) {
		if (!grid->stopped)
			adopt_children(queue, grid, true);
		retire(queue->gpu, op);
	} else if (grid->syncing) {
		adopt_children(queue, grid, false);
	}
}

static bool wants_help(struct sim_grid *grid, uint64_t runners)
{
	return !grid->random && sim_grid_waiting(grid) >= runners;
}

static enum sim_progress serve_grid(struct backend_queue *queue, struct sim_op *op)
{
	struct sim_gpu *gpu = queue->gpu;
	struct sim_grid *grid = op->grid;
	enum sim_progress progress;

	if ((op->row++ || grid->blocks >= MIN_SHARED_WARPS / grid->warps) && wants_help(grid, 2)) {
		make_ready(queue);
		pthread_cond_signal(&gpu->work);
	}
	pthread_mutex_unlock(&gpu->lock);
	progress = sim_grid_run(grid, now_ns() + SLICE_NS);
	pthread_mutex_lock(&gpu->lock);

	if (queue->runners == 1)
		settle_grid(queue, op);
	else if (wants_help(grid, 1))
		make_ready(queue);
	return progress;
}

static void serve_other(struct backend_queue *queue, struct sim_op *op)
{
	struct sim_gpu *gpu = queue->gpu;
	bool signal = op->kind == SIM_OP_SIGNAL;
	struct detail why;
	int done;

	pthread_mutex_unlock(&gpu->lock);
	done = sim_op_run(op, now_ns() + SLICE_NS, &why);
	if (signal && gpu->config.progress)
		gpu->config.progress();
	pthread_mutex_lock(&gpu->lock);

	if (done < 0)
		fail(queue, &why);
	else if (done)
		retire(gpu, op);
}

/* Short operations follow one another within a slice, so a long kernel delays them only once. */
static enum sim_progress serve(struct backend_queue *queue)
{
	uint64_t deadline = now_ns() + SLICE_NS;
	enum sim_progress progress = SIM_FINISHED;
	struct sim_op *op;

	queue->runners++;
	while ((op = list_first(&queue->ops, struct sim_op, link))) {
		if (op->grid)
			progress = serve_grid(queue, op);
		else
			serve_other(queue, op);
		if (queue->runners > 1 || now_ns() >= deadline)
			break;
	}
	if (!--queue->runners && !list_empty(&queue->ops))
		make_ready(queue);
	return progress;
}

static void *run(void *data)
{
	struct sim_gpu *gpu = data;

	pthread_mutex_lock(&gpu->lock);
	for (;;) {
		struct backend_queue *queue = list_pop(&gpu->ready, struct backend_queue, link);
		bool alone;

		if (!queue) {
			pthread_cond_wait(&gpu->work, &gpu->lock);
			continue;
		}
		if (!list_empty(&gpu->ready))
			pthread_cond_signal(&gpu->work);
		if (serve(queue) > SIM_POLLED)
			continue;

		/* Whatever that kernel waits for may need this CPU. */
		alone = gpu->ready.next == gpu->ready.prev;
		pthread_mutex_unlock(&gpu->lock);
		if (alone)
			usleep(NAP_US);
		pthread_mutex_lock(&gpu->lock);
	}
	return NULL;
}

int sim_runners_start(struct sim_gpu *gpu, struct detail *why)
{
	uint64_t count = gpu->config.sim.threads ? gpu->config.sim.threads : os_cpus();
	int err = 0;

	for (uint64_t i = 0; i < count && !err; i++)
		err = thread_start("sim", run, gpu, why);
	return err;
}
