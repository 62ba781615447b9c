// SPDX-License-Identifier: MIT
/* Devices, and the primary context that the runtime enters on a program's behalf. */
#include <string.h>

#include "compat/extension.h"
#include "compat/runtime/runtime.h"

#define DEVICE_MAP_HOST 0x08
#define INIT_FLAGS_ARE_VALID 0x01

static _Thread_local int thread_device;

static CUresult set_device(int device)
{
	CUcontext context;
	CUresult result = gpuplex_cu_primary(&context, device) ?: cuCtxSetCurrent(context);

	if (!result)
		thread_device = device;
	return result;
}

CUresult rt_enter(void)
{
	return gpuplex_cu_enter(thread_device);
}

static CUresult get_device(int *device)
{
	if (!device)
		return CUDA_ERROR_INVALID_VALUE;
	/* A context that the program made current through the driver decides. */
	if (cuCtxGetDevice(device))
		*device = thread_device;
	return CUDA_SUCCESS;
}

static CUresult reset_device(void)
{
	/* From here on the context cannot say which device this thread is on. */
	get_device(&thread_device);
	return cuDevicePrimaryCtxReset_v2(thread_device);
}

/* Host memory is always mapped, so the runtime takes that flag and reports it. */
static CUresult set_flags(int device, unsigned int flags)
{
	return cuDevicePrimaryCtxSetFlags_v2(device, flags & ~DEVICE_MAP_HOST);
}

static CUresult set_own_flags(unsigned int flags)
{
	int device;

	get_device(&device);
	return set_flags(device, flags);
}

static CUresult get_flags(unsigned int *flags)
{
	int device, active;
	CUresult result = get_device(&device) ?: cuDevicePrimaryCtxGetState(device, flags, &active);

	if (!result)
		*flags |= DEVICE_MAP_HOST;
	return result;
}

static CUresult init_device(int device, unsigned int device_flags, unsigned int flags)
{
	CUcontext context;

	if (flags & ~INIT_FLAGS_ARE_VALID)
		return CUDA_ERROR_INVALID_VALUE;
	return (flags ? set_flags(device, device_flags) : CUDA_SUCCESS)
		       ?: gpuplex_cu_primary(&context, device);
}

static int attribute(int device, CUdevice_attribute which)
{
	int value;

	/* One that this driver does not know is a feature that it does not have. */
	return cuDeviceGetAttribute(&value, which, device) ? 0 : value;
}

static CUresult get_properties(struct rt_properties *properties, int device)
{
	CUdevice handle;
	CUresult result = properties ? cuDeviceGet(&handle, device) : CUDA_ERROR_INVALID_VALUE;

	if (result)
		return result;
	memset(properties, 0, sizeof(*properties));
#define ONE(type, field, which) properties->field = (type)attribute(device, which);
#define MANY(field, count, ...)         \
	for (int i = 0; i < count; i++) \
		properties->field[i] = attribute(device, (CUdevice_attribute[]){ __VA_ARGS__ }[i]);
	RT_PROPERTIES(ONE, MANY)
#undef ONE
#undef MANY
	return cuDeviceGetName(properties->name, sizeof(properties->name), device) ?:
		       cuDeviceGetUuid_v2(&properties->uuid, device) ?:
		       cuDeviceTotalMem_v2(&properties->totalGlobalMem, device);
}

/* The first device that meets the most wishes; a zero wishes for nothing. */
static CUresult choose_device(int *chosen, const struct rt_properties *wish)
{
	struct rt_properties has;
	int best = -1;

	if (!chosen || !wish)
		return CUDA_ERROR_INVALID_VALUE;
	for (int device = 0; !get_properties(&has, device); device++) {
		int score = !strncmp(has.name, wish->name, sizeof(has.name)) +
			    (has.totalGlobalMem >= wish->totalGlobalMem) +
			    (has.major * 10 + has.minor >= wish->major * 10 + wish->minor);

		if (score > best) {
			best = score;
			*chosen = device;
		}
	}
	return best < 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

static CUresult enable_peer(int device, unsigned int flags)
{
	CUcontext peer;

	return gpuplex_cu_primary(&peer, device) ?: cuCtxEnablePeerAccess(peer, flags);
}

static CUresult disable_peer(int device)
{
	CUcontext peer;

	return gpuplex_cu_primary(&peer, device) ?: cuCtxDisablePeerAccess(peer);
}

RT_EXPORT(CUresult, cudaGetDeviceCount, (int *count))
{
	if (count)
		*count = 0;
	return rt_note(cuInit(0) ?: cuDeviceGetCount(count));
}

RT_EXPORT(CUresult, cudaRuntimeGetVersion, (int *version))
{
	if (!version)
		return rt_note(CUDA_ERROR_INVALID_VALUE);
	*version = CUDA_API_LEVEL;
	return CUDA_SUCCESS;
}

RT_EXPORT(CUresult, cudaDriverGetVersion, (int *version))
{
	return rt_note(cuDriverGetVersion(version));
}

RT_QUERY(cudaSetDevice, (int device), set_device(device));
RT_QUERY(cudaGetDevice, (int *device), get_device(device));
RT_QUERY(cudaInitDevice, (int device, unsigned int device_flags, unsigned int flags),
	 init_device(device, device_flags, flags));
RT_QUERY(cudaDeviceReset, (void), reset_device());
RT_QUERY(cudaSetDeviceFlags, (unsigned int flags), set_own_flags(flags));
RT_QUERY(cudaGetDeviceFlags, (unsigned int *flags), get_flags(flags));
RT_QUERY(cudaGetDeviceProperties, (struct rt_properties * properties, int device),
	 get_properties(properties, device));
RT_QUERY(cudaChooseDevice, (int *device, const struct rt_properties *wish),
	 choose_device(device, wish));
RT_QUERY(cudaDeviceGetAttribute, (int *value, CUdevice_attribute which, int device),
	 cuDeviceGetAttribute(value, which, device));
RT_QUERY(cudaDeviceGetByPCIBusId, (int *device, const char *id), cuDeviceGetByPCIBusId(device, id));
RT_QUERY(cudaDeviceGetPCIBusId, (char *id, int size, int device),
	 cuDeviceGetPCIBusId(id, size, device));
RT_QUERY(cudaDeviceCanAccessPeer, (int *can, int device, int peer),
	 cuDeviceCanAccessPeer(can, device, peer));
RT_QUERY(cudaDeviceGetP2PAttribute, (int *value, CUdevice_P2PAttribute which, int from, int to),
	 cuDeviceGetP2PAttribute(value, which, from, to));
RT_CALL(cudaDeviceEnablePeerAccess, (int peer, unsigned int flags), enable_peer(peer, flags));
RT_CALL(cudaDeviceDisablePeerAccess, (int peer), disable_peer(peer));
RT_CALL(cudaDeviceSynchronize, (void), cuCtxSynchronize());
RT_CALL(cudaDeviceSetLimit, (CUlimit limit, size_t value), cuCtxSetLimit(limit, value));
RT_CALL(cudaDeviceGetLimit, (size_t * value, CUlimit limit), cuCtxGetLimit(value, limit));
RT_CALL(cudaDeviceSetCacheConfig, (CUfunc_cache config), cuCtxSetCacheConfig(config));
RT_CALL(cudaDeviceGetCacheConfig, (CUfunc_cache * config), cuCtxGetCacheConfig(config));
RT_CALL(cudaDeviceSetSharedMemConfig, (CUsharedconfig config), cuCtxSetSharedMemConfig(config));
RT_CALL(cudaDeviceGetSharedMemConfig, (CUsharedconfig * config), cuCtxGetSharedMemConfig(config));
RT_CALL(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
	cuCtxGetStreamPriorityRange(least, greatest));
RT_CALL(cudaCtxResetPersistingL2Cache, (void), cuCtxResetPersistingL2Cache());
RT_CALL(cudaProfilerStart, (void), cuProfilerStart());
RT_CALL(cudaProfilerStop, (void), cuProfilerStop());

#define DEFAULT_STREAM_FLAGS \
	(flags ?: per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0)
RT_ASYNC(cudaGetDriverEntryPointByVersion,
	 (const char *name, void **function, unsigned int version, unsigned long long flags,
	  CUdriverProcAddressQueryResult *status),
	 cuGetProcAddress_v2(name, function, (int)version, DEFAULT_STREAM_FLAGS, status));
RT_ASYNC(cudaGetDriverEntryPoint,
	 (const char *name, void **function, unsigned long long flags,
	  CUdriverProcAddressQueryResult *status),
	 cuGetProcAddress_v2(name, function, CUDA_API_LEVEL, DEFAULT_STREAM_FLAGS, status));
RT_QUERY(cudaGetExportTable, (const void **table, const CUuuid *id), cuGetExportTable(table, id));
