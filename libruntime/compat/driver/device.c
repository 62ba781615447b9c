// SPDX-License-Identifier: MIT
/* Starting up, and the devices that a program sees. All queries are answered from here. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compat/common/view.h"
#include "compat/driver/driver.h"

atomic_bool driver_ready;

static struct device devices[GPUPLEX_MAX_GPUS];
static int device_count;
static CUresult init_result;

/* The node that answered first. */
static char *node_path;

/* The client that found the devices, until the first context takes it; and who opened it. */
static struct gpuplex *scout;
static uid_t scout_user;

/* What the GPU may well have, but no client of ours can use. */
static const unsigned char absent[] = {
	CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES,
	CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
	CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1,
	CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
	CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1,
	CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
	CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1,
	CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
	CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
	CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
	CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
	CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
	CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE,
	CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE,
	CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
	CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT,
	CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
	CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK,
	CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH,
	CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
	CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
	CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
	CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
	CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS,
	CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
};

static int device_add(struct gpuplex *client, unsigned int index)
{
	struct device *device = &devices[device_count];
	int ret = view_gpu(client, index, &device->gpu);

	if (ret)
		return ret;
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		device->gpu.attributes[absent[i]] = 0;
	ATTRIBUTE(device, MEMORY_POOLS_SUPPORTED) = 1;
	ATTRIBUTE(device, IPC_EVENT_SUPPORTED) = 1;
	ATTRIBUTE(device, HOST_REGISTER_SUPPORTED) = 1;
	device->ordinal = device_count++;
	return 0;
}

/*
 * As with NVIDIA's driver, the list ends at a name that is wrong, and may not repeat a GPU. Only
 * the GPUs that have a bit in @allowed count.
 */
static CUresult devices_add_named(struct gpuplex *client, const char *names, uint64_t allowed)
{
	while (*names && device_count < GPUPLEX_MAX_GPUS) {
		size_t length = strcspn(names, ",");
		char name[64];
		int index;

		snprintf(name, sizeof(name), "%.*s", (int)min_u64(length, sizeof(name)), names);
		names += length + (names[length] == ',');
		index = gpuplex_find_gpu(client, name + strspn(name, " "));
		if (index < 0)
			break;
		/* A script in a job that has one GPU takes it for GPU 0, as it is under Slurm. */
		if (!index && is_power_of_2(allowed) && !device_count && !*names)
			index = __builtin_ctzll(allowed);
		if (!(allowed >> index & 1))
			continue;
		for (int i = 0; i < device_count; i++)
			if (devices[i].gpu.index == (unsigned int)index)
				return CUDA_ERROR_INVALID_DEVICE;
		if (device_add(client, index))
			break;
	}
	return CUDA_SUCCESS;
}

static CUresult find_devices(void)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	struct gpuplex_ioc_job job = { 0 };
	CUresult result = CUDA_SUCCESS;
	struct gpuplex *client;
	uint64_t allowed;

	if (gpuplex_connect(NULL, &client)) {
		say("%s", gpuplex_error()->message);
		return CUDA_ERROR_NO_DEVICE;
	}
	node_path = strdup(gpuplex_path(client));
	allowed = gpuplex_ioctl(client, GPUPLEX_IOC_JOB, &job) ? UINT64_MAX : job.gpus;
	if (visible)
		result = devices_add_named(client, visible, allowed);
	for (unsigned int i = 0; !visible && i < GPUPLEX_MAX_GPUS; i++)
		if ((allowed >> i & 1) && device_add(client, i))
			break;
	if (result || !device_count) {
		gpuplex_close(client);
		return result ?: CUDA_ERROR_NO_DEVICE;
	}
	scout = client;
	scout_user = geteuid();
	return CUDA_SUCCESS;
}

/* As with NVIDIA's driver, the child of a process that used CUDA cannot use it. */
static void forked(void)
{
	init_result = CUDA_ERROR_NOT_INITIALIZED;
	driver_ready = false;
}

static void init(void)
{
	init_result = find_devices();
	if (init_result)
		return;
	pthread_atfork(NULL, NULL, forked);
	driver_ready = true;
}

CUresult cuInit(unsigned int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	pthread_once(&once, init);
	return init_result;
}

CUresult device_get(CUdevice ordinal, struct device **out)
{
	if (driver_check())
		return CUDA_ERROR_NOT_INITIALIZED;
	if (ordinal < 0 || ordinal >= device_count)
		return CUDA_ERROR_INVALID_DEVICE;
	*out = &devices[ordinal];
	return CUDA_SUCCESS;
}

CUresult device_attach(const struct device *device, struct gpuplex **out)
{
	struct gpuplex *client = scout;
	int gpu = (int)device->gpu.index, ret = -ENODEV;

	scout = NULL;
	if (client && scout_user == geteuid())
		ret = gpuplex_attach(client, gpu, NULL, 0);
	/* The daemon may have been restarted since cuInit(). */
	if (ret == -ENODEV) {
		gpuplex_close(client);
		client = NULL;
		ret = gpuplex_connect(node_path, &client) ?: gpuplex_attach(client, gpu, NULL, 0);
	}
	if (!ret) {
		*out = client;
		return CUDA_SUCCESS;
	}
	say("%s", gpuplex_error()->message);
	gpuplex_close(client);
	return ret == -ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_DEVICE_UNAVAILABLE;
}

CUresult cuDriverGetVersion(int *version)
{
	return answer(version, CUDA_API_LEVEL);
}

CUresult cuDeviceGetCount(int *count)
{
	return driver_check() ?: answer(count, device_count);
}

CUresult cuDeviceGet(CUdevice *out, int ordinal)
{
	struct device *device;

	return device_get(ordinal, &device) ?: answer(out, ordinal);
}

static CUresult answer_text(char *out, int size, const char *text)
{
	if (!out || size <= 0)
		return CUDA_ERROR_INVALID_VALUE;
	snprintf(out, size, "%s", text);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice ordinal)
{
	struct device *device;

	return device_get(ordinal, &device) ?: answer_text(name, size, device->gpu.name);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal)
{
	struct device *device;

	return device_get(ordinal, &device) ?: answer(uuid, *(const CUuuid *)device->gpu.uuid);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice ordinal)
{
	struct device *device;

	return device_get(ordinal, &device) ?: answer(bytes, device->gpu.memory);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
	struct device *device;
	CUresult result = device_get(ordinal, &device);

	if (result)
		return result;
	if (!attribute || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
		return CUDA_ERROR_INVALID_VALUE;
	return answer(value, device->gpu.attributes[attribute]);
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice ordinal)
{
	return cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal)
		       ?: cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
					       ordinal);
}

CUresult cuDeviceGetProperties(CUdevprop *properties, CUdevice ordinal)
{
	struct device *device;
	CUresult result = device_get(ordinal, &device);

	if (result || !properties)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	*properties = (CUdevprop){
		.maxThreadsPerBlock = ATTRIBUTE(device, MAX_THREADS_PER_BLOCK),
		.sharedMemPerBlock = ATTRIBUTE(device, MAX_SHARED_MEMORY_PER_BLOCK),
		.totalConstantMemory = ATTRIBUTE(device, TOTAL_CONSTANT_MEMORY),
		.SIMDWidth = ATTRIBUTE(device, WARP_SIZE),
		.memPitch = ATTRIBUTE(device, MAX_PITCH),
		.regsPerBlock = ATTRIBUTE(device, MAX_REGISTERS_PER_BLOCK),
		.clockRate = ATTRIBUTE(device, CLOCK_RATE),
		.textureAlign = ATTRIBUTE(device, TEXTURE_ALIGNMENT),
	};
	memcpy(properties->maxThreadsDim, device->gpu.max_block, sizeof(device->gpu.max_block));
	memcpy(properties->maxGridSize, device->gpu.max_grid, sizeof(device->gpu.max_grid));
	return CUDA_SUCCESS;
}

#define PCI_TEXT_SIZE sizeof("01234567:01234567:01234567.0")

static char *pci_format(char text[PCI_TEXT_SIZE], const struct device *device)
{
	snprintf(text, PCI_TEXT_SIZE, "%04X:%02X:%02X.0", ATTRIBUTE(device, PCI_DOMAIN_ID),
		 ATTRIBUTE(device, PCI_BUS_ID), ATTRIBUTE(device, PCI_DEVICE_ID));
	return text;
}

CUresult cuDeviceGetPCIBusId(char *out, int size, CUdevice ordinal)
{
	char text[PCI_TEXT_SIZE];
	struct device *device;

	return device_get(ordinal, &device) ?: answer_text(out, size, pci_format(text, device));
}

CUresult cuDeviceGetByPCIBusId(CUdevice *out, const char *text)
{
	struct view_pci wanted;

	if (driver_check() || !view_parse_pci(text, &wanted))
		return driver_check() ?: CUDA_ERROR_INVALID_VALUE;
	for (const struct device *device = devices; device < devices + device_count; device++)
		if (view_is_at(&device->gpu, wanted))
			return answer(out, device->ordinal);
	return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t *elements, CUarray_format format,
					    unsigned int channels, CUdevice ordinal)
{
	struct device *device;

	return device_get(ordinal, &device)
		       ?: answer(elements, ATTRIBUTE(device, MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
}

CUresult cuDeviceGetExecAffinitySupport(int *supported, CUexecAffinityType type, CUdevice ordinal)
{
	struct device *device;

	return device_get(ordinal, &device) ?: answer(supported, 0);
}

/* Each GPU's memory is in another worker, so copies between them pass through the host. */
CUresult cuDeviceCanAccessPeer(int *can, CUdevice ordinal, CUdevice peer)
{
	struct device *device;

	return device_get(ordinal, &device) ?: device_get(peer, &device) ?: answer(can, 0);
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from,
				 CUdevice to)
{
	return cuDeviceCanAccessPeer(value, from, to)
		       ?: (from == to ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS);
}

/* With no profiler attached these do nothing in NVIDIA's driver either. */
CUresult cuProfilerStart(void)
{
	struct context *context;

	return context_current(&context);
}

CUresult cuProfilerStop(void)
{
	return cuProfilerStart();
}
