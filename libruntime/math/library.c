// SPDX-License-Identifier: MIT
/* The command and the ioctl: checking a library call against its client's memory. */
#include "math/library.h"

#include <inttypes.h>
#include <string.h>

#include "math/replay.h"
#include "math/trial.h"
#include "worker/stream.h"

/* The kernels of a matrix product give each thread at least about this much of the result. */
#define OUTPUTS_PER_THREAD 8

_Static_assert(SCRIPT_MAX_LAUNCHES <= COMMAND_MAX_PARTS, "a script is one command");
_Static_assert(sizeof(union math_buffer) <= GPUPLEX_LIBRARY_INLINE, "a trial carries any call");
_Static_assert(MATH_MAX_BATCH * sizeof(uint64_t) <= GPUPLEX_MAX_INLINE, "an array is one write");
_Static_assert(MATH_MAX_ARRAYS *MATH_MAX_BATCH * sizeof(uint64_t) < MATH_MIN_WORKSPACE / 2,
	       "the arrays leave most of the workspace");

static int check_allowed(struct detail *why)
{
	if (!worker.ops->queue_stream)
		return detail_fail(
			why, EOPNOTSUPP,
			"NVIDIA's math libraries need a real GPU, and this one is simulated");
	if (worker_guarded() && !worker.setup.library_guarded)
		return detail_fail(why, EPERM,
				   "the kernels of NVIDIA's math libraries cannot be guarded; "
				   "\"in_guarded\" under [libraries] in the daemon's configuration "
				   "allows them in a guarded context all the same");
	return 0;
}

static int check_operand(const struct viewpoint *from, const struct math_param *param,
			 uint64_t address, struct detail *why)
{
	uint64_t bytes;

	if (!param->count)
		return 0;
	if (unlikely(__builtin_mul_overflow(param->count, param->size, &bytes) ||
		     bytes == UINT64_MAX))
		return detail_fail(why, EFAULT, "%s has a negative stride, or is too large",
				   param->name);
	if (unlikely(address & (param->size - 1)))
		return detail_fail(why, EINVAL, "%s, at %#" PRIx64 ", is not aligned to %u",
				   param->name, address, param->size);
	if (likely(region_find(from, address, bytes, why)))
		return 0;
	detail_prefix(why, "%s", param->name);
	return -EFAULT;
}

static int check_workspace(const struct viewpoint *from, const struct math_record *record,
			   struct detail *why)
{
	const struct region *region;

	if (record->head.call != MATH_CALL_LT_MATMUL && record->workspace_size < MATH_MIN_WORKSPACE)
		return detail_fail(why, EINVAL, "it needs %" PRIu64 " bytes of workspace",
				   MATH_MIN_WORKSPACE);
	if (!record->workspace_size)
		return 0;
	region = region_find(from, record->workspace, record->workspace_size, why);
	if (!region) {
		detail_prefix(why, "the workspace");
		return -EFAULT;
	}
	if (region->host || record->workspace % MATH_WORKSPACE_ALIGN)
		return detail_fail(why, EINVAL, "a workspace is device memory, aligned to %u",
				   MATH_WORKSPACE_ALIGN);
	return 0;
}

/* @pointers is how many each array has in the record. */
static int check_params(const struct viewpoint *from, const struct math_view *view,
			uint32_t pointers, struct detail *why)
{
	const struct math_record *record = view->record;
	const uint64_t *pointer = record->args + view->call->args;
	int err = 0;

	for (unsigned int i = 0; !err && i < view->call->args; i++) {
		const struct math_param *param = &view->params[i];

		if (param->kind == MATH_ARRAY)
			for (uint32_t left = pointers; !err && left; left--)
				err = check_operand(from, param, *pointer++, why);
		else if (param->kind == MATH_RESULT && !record->modes.on_device)
			err = detail_fail(why, EINVAL, "its result must go to the device");
		else if (param->kind > MATH_SCALAR ||
			 (param->kind == MATH_SCALAR && record->modes.on_device))
			err = check_operand(from, param, record->args[i], why);
	}
	return err;
}

static int check_call(const struct viewpoint *from, const struct math_view *view, uint32_t pointers,
		      struct detail *why)
{
	uint64_t size = math_record_size(view->call) + view->arrays * sizeof(uint64_t) * pointers;
	int err;

	/* They pass through the workspace, where the client could change them after their check. */
	if (unlikely(view->arrays && worker_guarded()))
		err = detail_fail(why, EPERM, "a guarded context takes no arrays of pointers");
	else if (unlikely(view->batch > MATH_MAX_BATCH))
		err = detail_fail(why, E2BIG, "an array has at most %u pointers", MATH_MAX_BATCH);
	else if (unlikely(view->record->head.cmd.size != size))
		err = detail_fail(why, EINVAL, "its record has %u bytes, not %" PRIu64,
				  view->record->head.cmd.size, size);
	else
		err = check_workspace(from, view->record, why)
			      ?: check_params(from, view, pointers, why);
	if (unlikely(err))
		detail_prefix(why, "%s", view->call->name);
	return err;
}

/* The library reads the pointers that were checked, not the client's own array of them. */
static int write_arrays(const struct command *command, const struct math_view *view,
			struct backend_queue *queue, struct detail *why)
{
	const uint64_t *pointers = view->record->args + view->call->args;
	int err = 0;

	for (size_t i = 0; !err && view->batch && i < view->arrays; i++)
		err = worker.ops->write(queue, command->stream->guest->space,
					view->record->workspace + i * engine_array_bytes(view),
					false, pointers + i * view->batch,
					view->batch * sizeof(*pointers), why);
	return err;
}

static int errno_of(cublasStatus_t status)
{
	switch (status) {
	case CUBLAS_STATUS_INVALID_VALUE:
		return EINVAL;
	case CUBLAS_STATUS_NOT_SUPPORTED:
		return EOPNOTSUPP;
	case CUBLAS_STATUS_ALLOC_FAILED:
		return ENOMEM;
	default:
		return EIO;
	}
}

static int library_issue(const struct command *command, struct backend_queue *queue,
			 struct detail *why)
{
	struct math_view view;
	struct engine *engine;
	cublasStatus_t status;
	int info, err;

	err = math_describe(&view, (const struct math_record *)command->record, why)
		      ?: write_arrays(command, &view, queue, why);
	if (unlikely(err))
		return err;
	engine = engine_take();
	status = engine_run(engine, &view, queue, &info);
	if (likely(!status))
		replay_learn(engine, &view);
	engine_put(engine);
	if (unlikely(status))
		return detail_fail(why, errno_of(status), "%s gave %s", view.call->name,
				   math_status_name(status));
	return 0;
}

static int issue_parts(const struct command *command, struct backend_queue *queue,
		       struct detail *why)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < command->part_count; i++)
		err = worker.ops->launch(queue, &command->parts[i], why);
	return err;
}

static void use_script(struct command *command, const struct script *script)
{
	command->issue = issue_parts;
	command->parts = script->launches;
	command->part_count = script->count;
	command->parts_join = script->plain;
	for (unsigned int i = 0; i < script->count; i++)
		command->threads = max_u64(command->threads,
					   launch_threads(&script->cmds[i], &script->kernels[i]));
}

/* A call with no output to speak of is a reduction, whose width is that of its input. */
static uint64_t estimate_threads(const struct math_view *view)
{
	uint64_t outputs = 0, inputs = 0;

	for (unsigned int i = 0; i < view->call->args; i++) {
		const struct math_param *param = &view->params[i];

		if (param->kind == MATH_OUTPUT)
			outputs += param->count;
		else if (param->kind == MATH_ARRAY)
			outputs += param->count * view->batch;
		else if (param->kind == MATH_INPUT)
			inputs += param->count;
	}
	return (outputs ?: inputs) / OUTPUTS_PER_THREAD + 1;
}

int library_check(const struct viewpoint *from, struct command *command, struct detail *why)
{
	const struct script *script;
	struct math_view view;
	unsigned int kernels;
	int err = check_allowed(why)
			  ?: math_describe(&view, (const struct math_record *)command->record, why);

	err = err ?: check_call(from, &view, view.batch, why);
	if (unlikely(err))
		return err;
	command->runs_kernels = true;
	script = replay_find(view.record);
	if (likely(script)) {
		use_script(command, script);
		return 0;
	}
	kernels = trial_kernels(&view);
	if (unlikely(!kernels))
		return detail_fail(why, EINVAL, "GPUPLEX_IOC_LIBRARY has not prepared for this %s",
				   view.call->name);
	command->issue = library_issue;
	/* The driver blocks a thread that queues too much, and that thread serves others too. */
	command->extra_load = kernels - 1 + view.arrays;
	command->threads = estimate_threads(&view);
	return 0;
}

int library_prepare(struct request *req, void *arg)
{
	struct gpuplex_ioc_library *ioc = arg;
	const struct math_record *record = (const struct math_record *)ioc->record;
	struct math_view view;
	int err = check_allowed(&req->why) ?: trials_start(&req->why);

	ioc->status = CUBLAS_STATUS_SUCCESS;
	ioc->value = 0;
	if (err || mem_is_zero(ioc->record, sizeof(ioc->record)))
		return err;
	if (record->head.cmd.opcode != GPUPLEX_CMD_LIBRARY)
		return request_fail(req, EINVAL, "the record is not a library call");
	err = math_describe(&view, record, &req->why);
	if (err)
		return err;
	if (!(ioc->flags & GPUPLEX_LIBRARY_QUERY))
		err = check_call(GUEST_NOW(req->guest), &view, 0, &req->why);
	else if (record->head.call != MATH_CALL_LT_MATMUL)
		err = request_fail(req, EINVAL, "%s has no algorithms to choose", view.call->name);
	return err ?: trial_run(&view, ioc, &req->why);
}
