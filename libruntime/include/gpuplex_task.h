/* SPDX-License-Identifier: MIT */
/*
 * Task lists: many kernel runs on the caller's memory, with one task's upload, another's
 * kernel and a third's download going on at once. gpuplex.h's rules hold.
 */
#ifndef GPUPLEX_TASK_H
#define GPUPLEX_TASK_H

#include "gpuplex_call.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GPUPLEX_PIPELINE_DEFAULT_DEPTH 3
#define GPUPLEX_PIPELINE_MAX_DEPTH 64

struct gpuplex_pipeline;

/*
 * The first input is also the first output, and is copied back. The kernel may take it
 * once, or a second time ahead of the other outputs.
 */
#define GPUPLEX_TASK_IN_PLACE (1 << 0)

/**
 * struct gpuplex_task - one run of a kernel; this struct never grows
 * @kernel: an id from gpuplex_pipeline_register()
 * @flags: GPUPLEX_TASK_IN_PLACE or 0
 * @range: its threads
 * @params: scalar parameters, laid out as the kernel wants them
 * @inputs: copied to the device when the task starts
 * @input_count: how many
 * @outputs: zeroed on the device, and copied back when the kernel has ended
 * @output_count: how many
 * @after: indices in the list of the tasks that must succeed before this one starts
 * @after_count: how many
 * @error: out: 0 or a negative errno; -ECANCELED if it did not start for another's failure
 *
 * The kernel gets a pointer to the parameters, then one to each input, then one to each
 * output. What is empty comes as NULL. Buffers from gpuplex_host_alloc() are the fastest.
 */
struct gpuplex_task {
	uint32_t kernel;
	uint32_t flags;
	struct gpuplex_range range;
	struct gpuplex_span params;
	const struct gpuplex_span *inputs;
	size_t input_count;
	const struct gpuplex_span *outputs;
	size_t output_count;
	const size_t *after;
	size_t after_count;
	int error;
};

/**
 * gpuplex_pipeline_create() - make what runs task lists, one list at a time
 * @client: its owner
 * @depth: most tasks under way at once, each with a thread, a stream and a device buffer
 *	that later tasks reuse; 0 for GPUPLEX_PIPELINE_DEFAULT_DEPTH
 * @out: the new pipeline
 */
int gpuplex_pipeline_create(struct gpuplex *client, unsigned int depth,
			    struct gpuplex_pipeline **out);

/** gpuplex_pipeline_destroy() - cancel the tasks not yet started, wait for the rest, and free it */
int gpuplex_pipeline_destroy(struct gpuplex_pipeline *pipeline);

/** gpuplex_pipeline_register() - give a kernel any unused @id; its module must stay loaded */
int gpuplex_pipeline_register(struct gpuplex_pipeline *pipeline, uint32_t id,
			      const struct gpuplex_kernel *kernel);

/**
 * gpuplex_pipeline_start() - start a list
 * @pipeline: EBUSY if its last list has not finished
 * @tasks: these and all that they point to are the pipeline's until each has finished
 * @count: how many
 * @done: NULL, or called once for each task, before any that waits for it starts. Calls
 *	come from the pipeline's threads, one at a time, and gpuplex_error() explains a
 *	failed task there. It must not wait for or destroy this pipeline, or its client.
 * @data: passed to it
 *
 * A list with a cycle, or with an index past its end, gets EINVAL and none of it runs.
 */
int gpuplex_pipeline_start(struct gpuplex_pipeline *pipeline, struct gpuplex_task *tasks,
			   size_t count, void (*done)(void *data, struct gpuplex_task *task),
			   void *data);

/**
 * gpuplex_pipeline_wait() - wait until every task of the last list has finished
 * @pipeline: the pipeline
 * @deadline: as for gpuplex_stream_wait()
 *
 * Return: 0, -ETIME, or the errno of the task that failed first.
 */
int gpuplex_pipeline_wait(struct gpuplex_pipeline *pipeline, uint64_t deadline);

/** gpuplex_pipeline_run() - start a list and wait for it */
int gpuplex_pipeline_run(struct gpuplex_pipeline *pipeline, struct gpuplex_task *tasks,
			 size_t count);

/**
 * gpuplex_pipeline_poll_fd() - a descriptor that gives POLLIN from a list's end to the next start
 * @pipeline: owns the descriptor; poll it, and do not read it
 *
 * Return: the descriptor, or a negative errno.
 */
int gpuplex_pipeline_poll_fd(struct gpuplex_pipeline *pipeline);

#ifdef __cplusplus
}
#endif

#endif /* GPUPLEX_TASK_H */
