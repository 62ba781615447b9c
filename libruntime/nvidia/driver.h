/* SPDX-License-Identifier: MIT */
/* NVIDIA's own driver, loaded at run time, and those of its functions that we call. */
#ifndef NVIDIA_DRIVER_H
#define NVIDIA_DRIVER_H

#include "nvidia/result.h"
#include "nvidia/types.h"

/* Exported by the libcuda.so.1 that forwards to a gpuplex daemon, and by no real one. */
#define STAND_IN_MARK "gpuplex_stand_in"

/* X(exported symbol, parameters); each returns a CUresult. All are in CUDA 12.4 and later. */
/* clang-format off */
#define CUDA_FUNCTIONS(X) \
	X(cuGetErrorString, (CUresult, const char **)) \
	X(cuInit, (unsigned int)) \
	X(cuDriverGetVersion, (int *)) \
	X(cuDeviceGetCount, (int *)) \
	X(cuDeviceGet, (CUdevice *, int)) \
	X(cuDeviceGetName, (char *, int, CUdevice)) \
	X(cuDeviceGetUuid_v2, (CUuuid *, CUdevice)) \
	X(cuDeviceGetPCIBusId, (char *, int, CUdevice)) \
	X(cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
	X(cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
	X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
	X(cuCtxSetCurrent, (CUcontext)) \
	X(cuCtxGetLimit, (size_t *, CUlimit)) \
	X(cuCtxSetLimit, (CUlimit, size_t)) \
	X(cuMemGetInfo_v2, (size_t *, size_t *)) \
	X(cuMemGetAllocationGranularity, \
	  (size_t *, const CUmemAllocationProp *, CUmemAllocationGranularity_flags)) \
	X(cuMemAddressReserve, (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)) \
	X(cuMemAddressFree, (CUdeviceptr, size_t)) \
	X(cuMemCreate, (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, \
			unsigned long long)) \
	X(cuMemRelease, (CUmemGenericAllocationHandle)) \
	X(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle *, void *)) \
	X(cuMemExportToShareableHandle, (void *, CUmemGenericAllocationHandle, \
					 CUmemAllocationHandleType, unsigned long long)) \
	X(cuMemImportFromShareableHandle, \
	  (CUmemGenericAllocationHandle *, void *, CUmemAllocationHandleType)) \
	X(cuMemMap, \
	  (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
	X(cuMemUnmap, (CUdeviceptr, size_t)) \
	X(cuMemSetAccess, (CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)) \
	X(cuMemHostRegister_v2, (void *, size_t, unsigned int)) \
	X(cuMemHostUnregister, (void *)) \
	X(cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
	X(cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
	X(cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
	X(cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *, CUstream)) \
	X(cuMemsetD32Async, (CUdeviceptr, unsigned int, size_t, CUstream)) \
	X(cuArray3DCreate_v2, (CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *)) \
	X(cuArrayDestroy, (CUarray)) \
	X(cuTexObjectCreate, (CUtexObject *, const CUDA_RESOURCE_DESC *, \
			      const CUDA_TEXTURE_DESC *, const CUDA_RESOURCE_VIEW_DESC *)) \
	X(cuTexObjectDestroy, (CUtexObject)) \
	X(cuSurfObjectCreate, (CUsurfObject *, const CUDA_RESOURCE_DESC *)) \
	X(cuSurfObjectDestroy, (CUsurfObject)) \
	X(cuLinkCreate_v2, (unsigned int, CUjit_option *, void **, CUlinkState *)) \
	X(cuLinkAddData_v2, (CUlinkState, CUjitInputType, void *, size_t, const char *, \
			     unsigned int, CUjit_option *, void **)) \
	X(cuLinkAddFile_v2, \
	  (CUlinkState, CUjitInputType, const char *, unsigned int, CUjit_option *, void **)) \
	X(cuLinkComplete, (CUlinkState, void **, size_t *)) \
	X(cuLinkDestroy, (CUlinkState)) \
	X(cuModuleLoadData, (CUmodule *, const void *)) \
	X(cuModuleUnload, (CUmodule)) \
	X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
	X(cuModuleGetFunctionCount, (unsigned int *, CUmodule)) \
	X(cuModuleEnumerateFunctions, (CUfunction *, unsigned int, CUmodule)) \
	X(cuModuleGetGlobal_v2, (CUdeviceptr *, size_t *, CUmodule, const char *)) \
	X(cuFuncLoad, (CUfunction)) \
	X(cuFuncGetName, (const char **, CUfunction)) \
	X(cuFuncGetParamInfo, (CUfunction, size_t, size_t *, size_t *)) \
	X(cuFuncGetAttribute, (int *, CUfunction_attribute, CUfunction)) \
	X(cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int)) \
	X(cuStreamCreate, (CUstream *, unsigned int)) \
	X(cuStreamCreateWithPriority, (CUstream *, unsigned int, int)) \
	X(cuStreamDestroy_v2, (CUstream)) \
	X(cuDeviceGetDevResource, (CUdevice, CUdevResource *, CUdevResourceType)) \
	X(cuDevSmResourceSplitByCount, (CUdevResource *, unsigned int *, const CUdevResource *, \
					CUdevResource *, unsigned int, unsigned int)) \
	X(cuDevResourceGenerateDesc, (CUdevResourceDesc *, CUdevResource *, unsigned int)) \
	X(cuGreenCtxCreate, (CUgreenCtx *, CUdevResourceDesc, CUdevice, unsigned int)) \
	X(cuGreenCtxDestroy, (CUgreenCtx)) \
	X(cuGraphCreate, (CUgraph *, unsigned int)) \
	X(cuGraphAddKernelNode_v2, (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
				    const CUDA_KERNEL_NODE_PARAMS *)) \
	X(cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long)) \
	X(cuGraphExecKernelNodeSetParams_v2, \
	  (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *)) \
	X(cuGraphLaunch, (CUgraphExec, CUstream)) \
	X(cuGraphExecDestroy, (CUgraphExec)) \
	X(cuGraphDestroy, (CUgraph)) \
	X(cuGraphGetNodes, (CUgraph, CUgraphNode *, size_t *)) \
	X(cuGraphGetEdges_v2, \
	  (CUgraph, CUgraphNode *, CUgraphNode *, CUgraphEdgeData *, size_t *)) \
	X(cuGraphNodeGetType, (CUgraphNode, CUgraphNodeType *)) \
	X(cuGraphKernelNodeGetParams_v2, (CUgraphNode, CUDA_KERNEL_NODE_PARAMS *)) \
	X(cuGraphKernelNodeGetAttribute, \
	  (CUgraphNode, CUlaunchAttributeID, CUlaunchAttributeValue *)) \
	X(cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
	X(cuStreamEndCapture, (CUstream, CUgraph *)) \
	X(cuStreamQuery, (CUstream)) \
	X(cuStreamSynchronize, (CUstream)) \
	X(cuStreamBatchMemOp_v2, \
	  (CUstream, unsigned int, CUstreamBatchMemOpParams *, unsigned int)) \
	X(cuLaunchKernel, (CUfunction, unsigned int, unsigned int, unsigned int, unsigned int, \
			   unsigned int, unsigned int, unsigned int, CUstream, void **, void **)) \
	X(cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **))
/* clang-format on */

struct cuda_driver {
#define X(symbol, params) CUresult(*symbol) params;
	CUDA_FUNCTIONS(X)
#undef X
};

/* The driver's functions, once cuda_driver_load() has succeeded. */
extern struct cuda_driver cu;

/** cuda_driver_load() - load NVIDIA's libcuda.so.1, never our stand-in for it, and cuInit() */
int cuda_driver_load(struct detail *why);

/** cuda_driver_symbol() - any other function of the loaded driver, or NULL */
void *cuda_driver_symbol(const char *name);

/** CUDA_CALL() - call a driver function; yields 0, or a negative errno with @why filled in */
#define CUDA_CALL(why, symbol, ...) cuda_check(why, (int)cu.symbol(__VA_ARGS__), #symbol)

#endif
