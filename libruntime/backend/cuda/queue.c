// SPDX-License-Identifier: MIT
/* Commands on a driver stream. None of these calls may wait for the stream. */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/builtin.h"
#include "backend/cuda/internal.h"
#include "util/embed.h"
#include "util/os.h"

#define BUILTIN_THREADS 256
#define BUILTIN_BLOCKS_PER_SM 4

EMBED(builtin_ptx, "libruntime/backend/cuda/builtin.ptx");

int cuda_load_builtins(struct cuda *cuda, struct detail *why)
{
	CUfunction signal = NULL;
	const struct {
		const char *name;
		CUfunction *function;
	} kernels[] = {
		{ "gpuplex_copy", &cuda->builtin.copy },
		{ "gpuplex_fill", &cuda->builtin.fill },
		{ "gpuplex_write", &cuda->builtin.write },
		{ "gpuplex_timestamp", &cuda->builtin.timestamp },
		{ "gpuplex_signal", &signal },
	};
	CUmodule module = NULL;
	int err = CUDA_CALL(why, cuModuleLoadData, &module, builtin_ptx);

	for (size_t i = 0; !err && i < ARRAY_SIZE(kernels); i++)
		err = CUDA_CALL(why, cuModuleGetFunction, kernels[i].function, module,
				kernels[i].name);
	return err ?: chains_start(cuda, signal, why);
}

/* The driver's lowest is 0, and it brings a number past its highest into range. */
int cuda_priority(int priority)
{
	return -1 - priority;
}

int cuda_queue_create_kind(struct backend *be, const struct backend_queue_kind *kind,
			   struct backend_queue **out, struct detail *why)
{
	struct backend_queue *queue = calloc(1, sizeof(*queue));
	int err = 0;

	if (!queue)
		return os_fail(why, ENOMEM, "cannot make a stream");
	queue->cuda = to_cuda(be);
	list_init(&queue->chains);
	if (kind->groups != ALL_GROUPS)
		err = green_stream_create(queue, kind, why);
	/* A bank that can have no green context is only slower. */
	else if (!kind->bank || !be->groups || green_stream_create(queue, kind, why))
		err = CUDA_CALL(why, cuStreamCreateWithPriority, &queue->stream,
				CU_STREAM_NON_BLOCKING, cuda_priority(kind->priority));
	if (err) {
		free(queue);
		return err;
	}
	*out = queue;
	/* Those with a pair are never destroyed. */
	return !kind->priority && kind->groups == ALL_GROUPS ? chain_create_pair(queue, why) : 0;
}

int cuda_queue_create(struct backend *be, struct backend_queue **out, struct detail *why)
{
	static const struct backend_queue_kind plain = { .groups = ALL_GROUPS };

	return cuda_queue_create_kind(be, &plain, out, why);
}

void cuda_queue_destroy(struct backend_queue *queue)
{
	CUDA_RELEASE(queue->cuda, cuStreamDestroy_v2, queue->stream);
	if (queue->green)
		green_put(queue->green);
	free(queue);
}

static int launch_with_attributes(struct backend_queue *queue, CUfunction function,
				  const struct gpuplex_cmd_launch *cmd, void **extra,
				  struct detail *why)
{
	CUlaunchAttribute attributes[2] = { 0 }, *next = attributes;
	CUlaunchConfig config = {
		cmd->grid[0],  cmd->grid[1], cmd->grid[2],  cmd->block[0], cmd->block[1],
		cmd->block[2], cmd->shared,  queue->stream, attributes,	   0,
	};

	if (cmd->flags & GPUPLEX_LAUNCH_COOPERATIVE) {
		next->id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
		next++->value.cooperative = 1;
	}
	if (cmd->cluster[0]) {
		next->id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
		memcpy(&next++->value.clusterDim, cmd->cluster, sizeof(cmd->cluster));
	}
	config.numAttrs = next - attributes;
	return CUDA_CALL(why, cuLaunchKernelEx, &config, function, NULL, extra);
}

int cuda_launch(struct backend_queue *queue, const struct backend_launch *launch,
		struct detail *why)
{
	const struct gpuplex_cmd_launch *cmd = launch->cmd;
	size_t size = cmd->args_size;
	PACKED_ARGS(packed, launch->args, size);
	void **extra = size ? packed : NULL;

	if (unlikely(cmd->flags || cmd->cluster[0]))
		return launch_with_attributes(queue, launch->kernel->impl, cmd, extra, why);
	return CUDA_CALL(why, cuLaunchKernel, launch->kernel->impl, cmd->grid[0], cmd->grid[1],
			 cmd->grid[2], cmd->block[0], cmd->block[1], cmd->block[2], cmd->shared,
			 queue->stream, NULL, extra);
}

static int launch_builtin(struct backend_queue *queue, CUfunction function, uint64_t blocks,
			  unsigned int threads, void *arg, struct detail *why)
{
	return CUDA_CALL(why, cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0,
			 queue->stream, &arg, NULL);
}

static int launch_move(struct backend_queue *queue, CUfunction function, struct builtin_move *job,
		       struct detail *why)
{
	uint64_t bits = 16 | job->extent.width | job->dst.address | job->dst.pitch |
			job->dst.slice | job->src.address | job->src.pitch | job->src.slice;
	uint64_t most = BUILTIN_BLOCKS_PER_SM * queue->cuda->config.gpu.multiprocessors;

	job->unit = bits & -bits;
	return launch_builtin(
		queue, function,
		min_u64(extent_bytes(&job->extent) / job->unit / BUILTIN_THREADS + 1, most),
		BUILTIN_THREADS, job, why);
}

static bool is_dense(const struct gpuplex_pitched *side, const struct gpuplex_extent *extent)
{
	return side->pitch == extent->width && side->slice == extent->width * extent->height;
}

/* The driver states a slice in rows. Return: that number, or 0 if there is none. */
static size_t rows_per_slice(const struct cuda *cuda, const struct gpuplex_pitched *side,
			     const struct gpuplex_extent *extent)
{
	if (side->pitch > (uint64_t)cuda->config.gpu.attributes[CU_DEVICE_ATTRIBUTE_MAX_PITCH])
		return 0;
	if (extent->depth == 1)
		return extent->height;
	return side->slice % side->pitch ? 0 : side->slice / side->pitch;
}

static int copy_pitched(struct backend_queue *queue, const struct backend_copy *copy,
			struct detail *why)
{
	const struct gpuplex_cmd_copy *cmd = copy->cmd;
	struct builtin_move job = { .dst = cmd->dst, .src = cmd->src, .extent = cmd->extent };
	const CUDA_MEMCPY3D plan = {
		.srcMemoryType = copy->src_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
		.srcHost = u64_to_ptr(cmd->src.address),
		.srcDevice = cmd->src.address,
		.srcPitch = cmd->src.pitch,
		.srcHeight = rows_per_slice(queue->cuda, &cmd->src, &cmd->extent),
		.dstMemoryType = copy->dst_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
		.dstHost = u64_to_ptr(cmd->dst.address),
		.dstDevice = cmd->dst.address,
		.dstPitch = cmd->dst.pitch,
		.dstHeight = rows_per_slice(queue->cuda, &cmd->dst, &cmd->extent),
		.WidthInBytes = cmd->extent.width,
		.Height = cmd->extent.height,
		.Depth = cmd->extent.depth,
	};

	/* The driver copies between host buffers on the CPU, and is fussy about device pitches. */
	if (copy->src_host == copy->dst_host || !plan.srcHeight || !plan.dstHeight)
		return launch_move(queue, queue->cuda->builtin.copy, &job, why);
	return CUDA_CALL(why, cuMemcpy3DAsync_v2, &plan, queue->stream);
}

int cuda_copy(struct backend_queue *queue, const struct backend_copy *copy, struct detail *why)
{
	const struct gpuplex_cmd_copy *cmd = copy->cmd;
	uint64_t dst = cmd->dst.address, src = cmd->src.address, size = extent_bytes(&cmd->extent);

	if (!is_dense(&cmd->dst, &cmd->extent) || !is_dense(&cmd->src, &cmd->extent) ||
	    (copy->dst_host && copy->src_host))
		return copy_pitched(queue, copy, why);
	if (copy->src_host)
		return CUDA_CALL(why, cuMemcpyHtoDAsync_v2, dst, u64_to_ptr(src), size,
				 queue->stream);
	if (copy->dst_host)
		return CUDA_CALL(why, cuMemcpyDtoHAsync_v2, u64_to_ptr(dst), src, size,
				 queue->stream);
	return CUDA_CALL(why, cuMemcpyDtoDAsync_v2, dst, src, size, queue->stream);
}

int cuda_write(struct backend_queue *queue, struct backend_space *space, uint64_t address,
	       bool host, const void *data, size_t size, struct detail *why)
{
	int err = 0;

	/* The driver carries up to 64 KiB inside its own command. */
	if (!host)
		return CUDA_CALL(why, cuMemcpyHtoDAsync_v2, address, data, size, queue->stream);
	for (size_t done = 0; !err && done < size; done += BUILTIN_WRITE_CHUNK) {
		struct builtin_write job = { .address = address + done };

		job.size = min_u64(size - done, BUILTIN_WRITE_CHUNK);
		memcpy(job.data, (const char *)data + done, job.size);
		err = launch_builtin(queue, queue->cuda->builtin.write, 1, BUILTIN_THREADS, &job,
				     why);
	}
	return err;
}

int cuda_fill(struct backend_queue *queue, struct backend_space *space,
	      const struct gpuplex_cmd_fill *cmd, struct detail *why)
{
	static const uint32_t repeat[] = { [1] = 0x01010101, [2] = 0x00010001, [4] = 1 };
	struct builtin_move job = { .dst = cmd->dst, .extent = cmd->extent };

	/* Never the driver's: it may wait for host memory, and load a kernel of its own. */
	job.pattern = cmd->value * repeat[cmd->element];
	if (is_dense(&cmd->dst, &cmd->extent)) {
		job.extent = (struct gpuplex_extent){ extent_bytes(&cmd->extent), 1, 1 };
		job.dst.pitch = job.dst.slice = 0;
	}
	return launch_move(queue, queue->cuda->builtin.fill, &job, why);
}

int cuda_timestamp(struct backend_queue *queue, struct backend_space *space, uint64_t address,
		   struct detail *why)
{
	return launch_builtin(queue, queue->cuda->builtin.timestamp, 1, 1, &address, why);
}

int cuda_signal(struct backend_queue *queue, const struct backend_store *stores, unsigned int count,
		struct detail *why)
{
	CUstreamBatchMemOpParams writes[BUILTIN_MAX_STORES] = { 0 };

	if (count > BUILTIN_MAX_STORES)
		return detail_fail(why, EINVAL, "a signal has at most %d stores",
				   BUILTIN_MAX_STORES);
	for (unsigned int i = 0; i < count; i++) {
		writes[i].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
		writes[i].writeValue.address = ptr_to_u64(stores[i].word);
		writes[i].writeValue.value64 = stores[i].value;
	}
	return CUDA_CALL(why, cuStreamBatchMemOp_v2, queue->stream, count, writes, 0);
}

int cuda_queue_status(struct backend_queue *queue, struct detail *why)
{
	CUresult result = cu.cuStreamQuery(queue->stream);

	return result == CUDA_ERROR_NOT_READY ? 0 : cuda_check(why, (int)result, "a kernel failed");
}
