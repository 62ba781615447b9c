/* SPDX-License-Identifier: MIT */
/* The driver's calls, for tasks that are only ever CUDA programs and need more than struct api. */
#ifndef BENCH_API_CUDA_H
#define BENCH_API_CUDA_H

#include "nvidia/driver.h"
#include "session.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
	X(cuInit, (unsigned int)) \
	X(cuDeviceGet, (CUdevice *, int)) \
	X(cuDeviceGetName, (char *, int, CUdevice)) \
	X(cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
	X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
	X(cuCtxSetCurrent, (CUcontext)) \
	X(cuMemGetInfo_v2, (size_t *, size_t *)) \
	X(cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
	X(cuMemFree_v2, (CUdeviceptr)) \
	X(cuMemAllocHost_v2, (void **, size_t)) \
	X(cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
	X(cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
	X(cuMemsetD32Async, (CUdeviceptr, unsigned int, size_t, CUstream)) \
	X(cuModuleLoadData, (CUmodule *, const void *)) \
	X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
	X(cuStreamCreate, (CUstream *, unsigned int)) \
	X(cuStreamSynchronize, (CUstream)) \
	X(cuEventCreate, (void **, unsigned int)) \
	X(cuEventRecord, (void *, CUstream)) \
	X(cuEventSynchronize, (void *)) \
	X(cuEventElapsedTime, (float *, void *, void *)) \
	X(cuLaunchKernel, (CUfunction, unsigned int, unsigned int, unsigned int, unsigned int, \
			   unsigned int, unsigned int, unsigned int, CUstream, void **, void **))
/* clang-format on */

struct driver {
#define X(symbol, params) CUresult(*symbol) params;
	DRIVER_FUNCTIONS(X)
#undef X
};

/* NVIDIA's functions or the stand-in's, once a session on api_cuda is open. */
extern struct driver driver;

/** DRIVER_CALL() - call one; yields 0, or a negative errno explained in the session */
#define DRIVER_CALL(session, symbol, ...) \
	cuda_check(&(session)->why, (int)driver.symbol(__VA_ARGS__), #symbol)

#endif
