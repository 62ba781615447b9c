// SPDX-License-Identifier: MIT
/*
 * The device runtime: launches and copies from a kernel. They run in the order in which they
 * were made, so streams and events have nothing to do. Each call has an old name, cudaX, and
 * a new one, __cudaCDP2X, and either may end in _ptsz.
 */
#include <string.h>

#include "backend/sim/intrinsic.h"
#include "backend/sim/op.h"

#define MAX_PENDING 65536 /* of a client */
#define STREAM_TAIL_LAUNCH 3
#define FIRST_HANDLE 0x100

/* cudaError_t */
enum runtime_error {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	MEMORY_ALLOCATION = 2,
	INVALID_CONFIGURATION = 9,
	INVALID_PITCH = 12,
	PENDING_COUNT_EXCEEDED = 69,
	INVALID_DEVICE_FUNCTION = 98,
	INVALID_DEVICE = 101,
};

/* What cudaGetParameterBufferV2() keeps in the heap, just before the buffer that it gives. */
struct launch_header {
	uint64_t func;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t shared;
};

#define HEADER_SIZE 64

static uint64_t fail(struct sim_call *call, enum runtime_error error)
{
	call->warp->last_error[call->lane] = error;
	call->warp->has_errors = true;
	return error;
}

/* Stores a result where the first argument points. */
static uint64_t give(struct sim_call *call, uint64_t value, unsigned int size)
{
	uint64_t address = sim_call_u64(call, 0);
	void *to;

	if (!address)
		return fail(call, INVALID_VALUE);
	to = sim_access(&call->warp->regs, call->insn, call->lane, address, size, true);
	if (to)
		memcpy(to, &value, size);
	return SUCCESS;
}

static uint64_t enqueue(struct sim_call *call, struct sim_op *op, uint64_t stream)
{
	struct sim_grid *grid = sim_call_grid(call);

	op->child = true;
	op->fence = grid->fence;
	if (grid->space->children++ >= MAX_PENDING) {
		sim_op_destroy(op);
		return fail(call, PENDING_COUNT_EXCEEDED);
	}
	pthread_mutex_lock(&grid->lock);
	list_add_tail(stream == STREAM_TAIL_LAUNCH ? &grid->tails : &grid->children, &op->link);
	pthread_mutex_unlock(&grid->lock);
	return SUCCESS;
}

static const struct sim_kernel *kernel_at(const struct sim_call *call, uint64_t address)
{
	const struct sim_func *func =
		sim_program_func_at(sim_call_grid(call)->entry.module->program, address);

	return func ? func->kernel : NULL;
}

static bool fits(const struct gpuplex_ioc_gpu *gpu, const struct sim_kernel *kernel,
		 const struct sim_shape *shape)
{
	for (int axis = 0; axis < 3; axis++)
		if (shape->grid[axis] - 1 >= gpu->max_grid[axis] ||
		    shape->block[axis] - 1 >= gpu->max_block[axis])
			return false;
	return shape->block[0] * shape->block[1] * shape->block[2] <= kernel->info.max_threads &&
	       (uint64_t)kernel->info.static_shared + shape->shared <= gpu->max_shared;
}

/* The bytes of the heap block at @address, if it has @size of them. */
static const void *heap_bytes(struct sim_call *call, uint64_t address, uint64_t size)
{
	struct sim_region region;

	if (!sim_space_find(sim_call_grid(call)->space, address, &region) ||
	    size > region.start + region.size - address)
		return NULL;
	return u64_to_ptr(address);
}

static uint64_t launch(struct sim_call *call, const struct launch_header *header, uint64_t buffer,
		       uint64_t stream)
{
	struct sim_grid *parent = sim_call_grid(call);
	struct sim_entry entry = { parent->entry.module, kernel_at(call, header->func) };
	struct sim_shape shape = { .shared = header->shared };
	const void *args;
	struct detail why;
	struct sim_op *op;
	int err;

	memcpy(shape.grid, header->grid, sizeof(shape.grid));
	memcpy(shape.block, header->block, sizeof(shape.block));
	if (!entry.kernel)
		return fail(call, INVALID_DEVICE_FUNCTION);
	args = heap_bytes(call, buffer, entry.kernel->info.args_size);
	if (!args && entry.kernel->info.args_size)
		return fail(call, INVALID_VALUE);
	if (!fits(&parent->space->gpu->props, entry.kernel, &shape))
		return fail(call, INVALID_CONFIGURATION);
	op = sim_op_create(SIM_OP_LAUNCH, parent->space, 0, NULL);
	if (!op)
		return fail(call, MEMORY_ALLOCATION);

	err = sim_grid_create(&entry, parent->space, &shape, args, &op->grid, &why);
	if (!err) {
		op->grid->fence = parent->fence;
		return enqueue(call, op, stream);
	}
	sim_op_destroy(op);
	if (err == -ENOEXEC)
		sim_call_fault(call, CUDA_ERROR_INVALID_PTX, "it launches %s", why.abi.message);
	return fail(call, err == -ENOMEM ? MEMORY_ALLOCATION : INVALID_CONFIGURATION);
}

/* The function is argument 0, and the grid, the block and the shared memory start at @shape. */
static void read_header(const struct sim_call *call, uint32_t shape, struct launch_header *header)
{
	*header = (struct launch_header){ .func = sim_call_u64(call, 0) };
	sim_call_bytes(call, shape, header->grid, sizeof(header->grid));
	sim_call_bytes(call, shape + 1, header->block, sizeof(header->block));
	header->shared = sim_call_u32(call, shape + 2);
}

static uint64_t new_buffer(struct sim_call *call, uint64_t size)
{
	uint64_t block = 0;

	if (size <= GPUPLEX_MAX_ARGS)
		block = sim_heap_alloc(sim_call_grid(call)->space,
				       HEADER_SIZE + align_up(size + 1, 16));
	if (block)
		return block + HEADER_SIZE;
	fail(call, MEMORY_ALLOCATION);
	return 0;
}

static uint64_t get_buffer(struct sim_call *call)
{
	return new_buffer(call, sim_call_u64(call, 1));
}

static uint64_t get_buffer_v2(struct sim_call *call)
{
	const struct sim_kernel *kernel = kernel_at(call, sim_call_u64(call, 0));
	uint64_t buffer;

	if (!kernel) {
		fail(call, INVALID_DEVICE_FUNCTION);
		return 0;
	}
	buffer = new_buffer(call, kernel->info.args_size);
	if (buffer)
		read_header(call, 1, u64_to_ptr(buffer - HEADER_SIZE));
	return buffer;
}

static uint64_t launch_device(struct sim_call *call)
{
	uint64_t buffer = sim_call_u64(call, 1), result;
	struct launch_header header;

	read_header(call, 2, &header);
	result = launch(call, &header, buffer, sim_call_u64(call, 5));
	if (buffer)
		sim_call_free(call, buffer - HEADER_SIZE);
	return result;
}

static uint64_t launch_device_v2(struct sim_call *call)
{
	uint64_t buffer = sim_call_u64(call, 0), result;
	const void *kept = heap_bytes(call, buffer - HEADER_SIZE, HEADER_SIZE);
	struct launch_header header;

	if (!kept)
		return fail(call, INVALID_VALUE);
	/* The kernel could have written anything there; launch() checks this copy. */
	memcpy(&header, kept, sizeof(header));
	result = launch(call, &header, buffer, sim_call_u64(call, 1));
	sim_call_free(call, buffer - HEADER_SIZE);
	return result;
}

static uint64_t synchronize(struct sim_call *call)
{
	struct sim_grid *grid = sim_call_grid(call);

	/* Children run while no runner is in their parent, so those that have gone are done. */
	pthread_mutex_lock(&grid->lock);
	if (!list_empty(&grid->children))
		grid->syncing = call->again = true;
	pthread_mutex_unlock(&grid->lock);
	return SUCCESS;
}

/* @src is the source of a copy, or the byte of a fill. */
static uint64_t transfer(struct sim_call *call, enum sim_op_kind kind, struct gpuplex_pitched dst,
			 struct gpuplex_pitched src, uint64_t width, uint64_t height)
{
	struct sim_op *op;

	if (!width || !height)
		return SUCCESS;
	if (height > UINT32_MAX)
		return fail(call, INVALID_VALUE);
	if (height > 1 && (dst.pitch < width || (kind == SIM_OP_COPY && src.pitch < width)))
		return fail(call, INVALID_PITCH);
	op = sim_op_create(kind, sim_call_grid(call)->space, width, NULL);
	if (!op)
		return fail(call, MEMORY_ALLOCATION);
	op->dst = dst;
	op->src = src;
	op->extent.height = height;
	op->pattern = (uint8_t)src.address * UINT32_C(0x01010101);
	return enqueue(call, op, sim_call_u64(call, call->arg_count - 1));
}

static struct gpuplex_pitched side(const struct sim_call *call, uint32_t index, bool pitched)
{
	return (struct gpuplex_pitched){
		.address = sim_call_u64(call, index),
		.pitch = pitched ? sim_call_u64(call, index + 1) : 0,
	};
}

static uint64_t copy(struct sim_call *call)
{
	return transfer(call, SIM_OP_COPY, side(call, 0, false), side(call, 1, false),
			sim_call_u64(call, 2), 1);
}

static uint64_t copy_2d(struct sim_call *call)
{
	return transfer(call, SIM_OP_COPY, side(call, 0, true), side(call, 2, true),
			sim_call_u64(call, 4), sim_call_u64(call, 5));
}

static uint64_t fill(struct sim_call *call)
{
	return transfer(call, SIM_OP_FILL, side(call, 0, false), side(call, 1, false),
			sim_call_u64(call, 2), 1);
}

static uint64_t fill_2d(struct sim_call *call)
{
	return transfer(call, SIM_OP_FILL, side(call, 0, true), side(call, 2, false),
			sim_call_u64(call, 3), sim_call_u64(call, 4));
}

static uint64_t allocate(struct sim_call *call)
{
	uint64_t address = sim_heap_alloc(sim_call_grid(call)->space, sim_call_u64(call, 1));

	return address ? give(call, address, sizeof(address)) : fail(call, MEMORY_ALLOCATION);
}

static uint64_t release(struct sim_call *call)
{
	sim_call_free(call, sim_call_u64(call, 0));
	return SUCCESS;
}

static uint64_t create_handle(struct sim_call *call)
{
	return give(call, FIRST_HANDLE, sizeof(uint64_t));
}

static uint64_t in_order_already(struct sim_call *call)
{
	return SUCCESS;
}

static uint64_t peek_error(struct sim_call *call)
{
	return call->warp->last_error[call->lane];
}

static uint64_t take_error(struct sim_call *call)
{
	uint64_t error = peek_error(call);

	call->warp->last_error[call->lane] = SUCCESS;
	return error;
}

static uint64_t error_text(struct sim_call *call, bool name)
{
	static const struct {
		enum runtime_error error;
		char name[40], sentence[32];
	} texts[] = {
		{ SUCCESS, "cudaSuccess", "no error" },
		{ INVALID_VALUE, "cudaErrorInvalidValue", "invalid argument" },
		{ MEMORY_ALLOCATION, "cudaErrorMemoryAllocation", "out of memory" },
		{ INVALID_CONFIGURATION, "cudaErrorInvalidConfiguration",
		  "invalid configuration argument" },
		{ INVALID_PITCH, "cudaErrorInvalidPitchValue", "invalid pitch argument" },
		{ PENDING_COUNT_EXCEEDED, "cudaErrorLaunchPendingCountExceeded",
		  "too many launches are pending" },
		{ INVALID_DEVICE_FUNCTION, "cudaErrorInvalidDeviceFunction",
		  "invalid device function" },
		{ INVALID_DEVICE, "cudaErrorInvalidDevice", "invalid device ordinal" },
	};
	static const char unknown[] = "unrecognized error code";
	const char *text = unknown;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i].error == sim_call_u32(call, 0))
			text = name ? texts[i].name : texts[i].sentence;
	return sim_space_string(sim_call_grid(call)->space, text);
}

static uint64_t error_name(struct sim_call *call)
{
	return error_text(call, true);
}

static uint64_t error_string(struct sim_call *call)
{
	return error_text(call, false);
}

static uint64_t device(struct sim_call *call)
{
	return give(call, 0, sizeof(int32_t));
}

static uint64_t device_count(struct sim_call *call)
{
	return give(call, 1, sizeof(int32_t));
}

static uint64_t attribute(struct sim_call *call)
{
	uint32_t which = sim_call_u32(call, 1);

	if (sim_call_u32(call, 2))
		return fail(call, INVALID_DEVICE);
	if (!which || which >= GPUPLEX_GPU_ATTRIBUTES)
		return fail(call, INVALID_VALUE);
	return give(call, sim_call_grid(call)->space->gpu->props.attributes[which],
		    sizeof(int32_t));
}

static uint64_t limit(struct sim_call *call)
{
	/* By cudaLimit: the stack, the output, the heap, the depth of waits, pending launches. */
	static const uint64_t limits[] = {
		SIM_MAX_STACK, SIM_MAX_OUTPUT, SIM_HEAP_SIZE, MAX_PENDING, MAX_PENDING,
	};
	uint32_t which = sim_call_u32(call, 1);

	return which < ARRAY_SIZE(limits) ? give(call, limits[which], sizeof(uint64_t))
					  : fail(call, INVALID_VALUE);
}

static uint64_t version(struct sim_call *call)
{
	return give(call, SIM_CUDA_VERSION, sizeof(int32_t));
}

static uint64_t occupancy(struct sim_call *call)
{
	const struct sim_kernel *kernel = kernel_at(call, sim_call_u64(call, 1));
	uint32_t threads = sim_call_u32(call, 2);
	uint64_t shared = min_u64(sim_call_u64(call, 3), UINT32_MAX);

	if (!kernel || !threads)
		return fail(call, kernel ? INVALID_VALUE : INVALID_DEVICE_FUNCTION);
	return give(call,
		    sim_gpu_occupancy(sim_call_grid(call)->space->gpu, threads,
				      kernel->info.static_shared + shared),
		    sizeof(int32_t));
}

#define CALL(its_name, its_run)                  \
	{                                        \
		.name = its_name, .run = its_run \
	}

static const struct sim_intrinsic calls[] = {
	CALL("GetParameterBuffer", get_buffer),
	CALL("GetParameterBufferV2", get_buffer_v2),
	CALL("LaunchDevice", launch_device),
	CALL("LaunchDeviceV2", launch_device_v2),
	CALL("DeviceSynchronize", synchronize),
	CALL("DeviceSynchronizeDeprecationAvoidance", synchronize),
	CALL("MemcpyAsync", copy),
	CALL("Memcpy2DAsync", copy_2d),
	CALL("MemsetAsync", fill),
	CALL("Memset2DAsync", fill_2d),
	CALL("Malloc", allocate),
	CALL("Free", release),
	CALL("StreamCreateWithFlags", create_handle),
	CALL("StreamDestroy", in_order_already),
	CALL("StreamWaitEvent", in_order_already),
	CALL("EventCreateWithFlags", create_handle),
	CALL("EventRecord", in_order_already),
	CALL("EventRecordWithFlags", in_order_already),
	CALL("EventDestroy", in_order_already),
	CALL("GetLastError", take_error),
	CALL("PeekAtLastError", peek_error),
	CALL("GetErrorName", error_name),
	CALL("GetErrorString", error_string),
	CALL("GetDevice", device),
	CALL("GetDeviceCount", device_count),
	CALL("DeviceGetAttribute", attribute),
	CALL("DeviceGetLimit", limit),
	CALL("RuntimeGetVersion", version),
	CALL("OccupancyMaxActiveBlocksPerMultiprocessor", occupancy),
	CALL("OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy),
};

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

const struct sim_intrinsic *sim_runtime_find(const char *name)
{
	static const char *const prefixes[] = { "__cudaCDP2", "__cuda", "cuda" };
	const char *stem = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !stem; i++)
		stem = after(name, prefixes[i]);
	for (size_t i = 0; stem && i < ARRAY_SIZE(calls); i++) {
		const char *suffix = after(stem, calls[i].name);

		if (suffix && (!*suffix || !strcmp(suffix, "_ptsz")))
			return &calls[i];
	}
	return NULL;
}
