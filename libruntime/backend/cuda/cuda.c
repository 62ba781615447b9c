// SPDX-License-Identifier: MIT
/* The cuda back end: finding the GPUs, and making the context. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/channels.h"
#include "backend/cuda/internal.h"
#include "backend/cuda/memory.h"

static int read_attributes(CUdevice device, struct gpuplex_ioc_gpu *gpu, struct detail *why)
{
	const int *value = gpu->attributes;

	for (unsigned int i = 1; i < GPUPLEX_GPU_ATTRIBUTES; i++) {
		CUresult result = cu.cuDeviceGetAttribute(&gpu->attributes[i], i, device);

		/* Each driver knows only so many. */
		if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED)
			gpu->attributes[i] = 0;
		else if (result)
			return cuda_check(why, (int)result, "cuDeviceGetAttribute");
	}
	gpu->arch = 10 * value[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] +
		    value[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR];
	gpu->multiprocessors = value[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT];
	gpu->max_threads = value[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK];
	gpu->max_shared = value[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN];
	for (int i = 0; i < 3; i++) {
		gpu->max_block[i] = value[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i];
		gpu->max_grid[i] = value[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + i];
	}
	return 0;
}

static int describe(int index, struct gpuplex_ioc_gpu *gpu, struct detail *why)
{
	int version = 0, err;
	CUdevice device = 0;
	size_t memory = 0;

	err = CUDA_CALL(why, cuDeviceGet, &device, index) ?:
		      CUDA_CALL(why, cuDeviceGetName, gpu->name, sizeof(gpu->name) - 1, device) ?:
		      CUDA_CALL(why, cuDeviceGetUuid_v2, (CUuuid *)gpu->uuid, device) ?:
		      CUDA_CALL(why, cuDeviceGetPCIBusId, gpu->pci, sizeof(gpu->pci) - 1, device) ?:
		      CUDA_CALL(why, cuDeviceTotalMem_v2, &memory, device) ?:
		      CUDA_CALL(why, cuDriverGetVersion, &version) ?:
		      read_attributes(device, gpu, why);
	for (char *c = gpu->pci; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	gpu->memory = memory;
	gpu->driver_version = version;
	return err;
}

static int cuda_probe(const struct backend_config *config, struct gpuplex_ioc_gpu *gpus,
		      struct detail *why)
{
	int count = 0;
	int err = cuda_driver_load(why) ?: CUDA_CALL(why, cuDeviceGetCount, &count);

	count = (int)min_u64(count, GPUPLEX_MAX_GPUS);
	for (int i = 0; !err && i < count; i++)
		err = describe(i, &gpus[i], why);
	return err ?: count;
}

static int check_features(const struct gpuplex_ioc_gpu *gpu, struct detail *why)
{
	static const struct {
		int attribute;
		const char *what;
	} needs[] = {
		{ CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
		  "virtual memory management" },
		{ CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
		  "pinned memory at its host address" },
		{ CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
		  "64-bit stream memory writes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (!gpu->attributes[needs[i].attribute])
			return detail_fail(why, ENODEV, "%s does not offer %s", gpu->name,
					   needs[i].what);
	return 0;
}

static int find_device(struct cuda *cuda, struct detail *why)
{
	const struct gpuplex_ioc_gpu *gpu = &cuda->config.gpu;
	CUuuid uuid;
	int err = CUDA_CALL(why, cuDeviceGet, &cuda->device, (int)gpu->index)
			  ?: CUDA_CALL(why, cuDeviceGetUuid_v2, &uuid, cuda->device);

	if (!err && memcmp(&uuid, gpu->uuid, sizeof(uuid)))
		return detail_fail(why, ENODEV, "the GPUs have changed since the daemon started");
	return err;
}

/* The driver's default is only 8. Return: &backend.channels. */
static unsigned int ask_for_channels(void)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", channels_wanted());
	setenv(CHANNELS_VARIABLE, text, 1);
	return channels_usable();
}

static int cuda_open(const struct backend_config *config, struct backend **out, struct detail *why)
{
	static struct cuda cuda = {
		.be = { .stalls = true, .shared_fate = true },
		.stack_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int err;

	/* Channels are few, so a context for one client makes do with what it would have alone. */
	if (!config->exclusive)
		cuda.be.channels = ask_for_channels();
	/* Library calls bring their clients' workspaces, so a handle's own 64 MiB would lie idle. */
	setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8", 1);
	cuda.config = *config;
	*out = &cuda.be;
	err = check_features(&config->gpu, why) ?:
		       cuda_driver_load(why) ?:
		       console_capture(config->exclusive, why) ?: find_device(&cuda, why) ?:
		       CUDA_CALL(why, cuDevicePrimaryCtxRetain, &cuda.context, cuda.device) ?:
		       CUDA_CALL(why, cuCtxSetCurrent, cuda.context) ?:
		       CUDA_CALL(why, cuCtxGetLimit, &cuda.stack_size, CU_LIMIT_STACK_SIZE) ?:
		       CUDA_CALL(why, cuStreamCreateWithPriority, &cuda.housekeeping, CU_STREAM_NON_BLOCKING, cuda_priority(1)) ?:
		       cuda_check_granule(&cuda, why) ?:
		       cuda_load_builtins(&cuda, why);
	if (!err)
		greens_start(&cuda);
	return err;
}

void cuda_released(struct cuda *cuda, CUresult result, const char *what)
{
	CUresult state;

	if (likely(!result))
		return;
	state = cu.cuStreamQuery(cuda->housekeeping);
	if (state != CUDA_SUCCESS && state != CUDA_ERROR_NOT_READY)
		return;
	dprintf(STDERR_FILENO, "gpuplexd: a worker gives up: %s: %s\n", what,
		cuda_result_name((int)result));
	abort();
}

static void cuda_enter(struct backend *be)
{
	CUDA_RELEASE(to_cuda(be), cuCtxSetCurrent, to_cuda(be)->context);
}

static void *cuda_queue_stream(struct backend_queue *queue)
{
	return queue->stream;
}

const struct backend_ops cuda_backend = {
	.name = "cuda",
	.probe = cuda_probe,
	.open = cuda_open,
	.enter = cuda_enter,
	.memory_free = cuda_memory_free,
	.reserve = cuda_reserve,
	.unreserve = cuda_unreserve,
	.space_create = cuda_space_create,
	.space_destroy = cuda_space_destroy,
	.map = cuda_map,
	.unmap = cuda_unmap,
	.export = cuda_export,
	.scratch_create = cuda_granule_create,
	.alias = cuda_alias,
	.unalias = cuda_unmap,
	.zero = cuda_zero,
	.transfer = cuda_transfer,
	.pin = cuda_pin,
	.unpin = cuda_unpin,
	.compile = cuda_compile,
	.program_free = cuda_program_free,
	.load = cuda_load,
	.unload = cuda_unload,
	.global = cuda_global,
	.read_output = cuda_read_output,
	.owns_fault = cuda_owns_fault,
	.array_create = cuda_array_create,
	.array_destroy = cuda_array_destroy,
	.texture_create = cuda_texture_create,
	.texture_destroy = cuda_texture_destroy,
	.queue_create = cuda_queue_create,
	.queue_create_kind = cuda_queue_create_kind,
	.queue_destroy = cuda_queue_destroy,
	.queue_idle = cuda_queue_idle,
	.launch = cuda_launch,
	.launch_run = cuda_launch_run,
	.launch_and_signal = cuda_launch_and_signal,
	.copy = cuda_copy,
	.copy_array = cuda_array_copy,
	.write = cuda_write,
	.fill = cuda_fill,
	.timestamp = cuda_timestamp,
	.signal = cuda_signal,
	.queue_stream = cuda_queue_stream,
	.queue_status = cuda_queue_status,
};
