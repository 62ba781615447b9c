// SPDX-License-Identifier: MIT
/* Makes the driver of tests/mock one with memory, on which all work is done at once. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nvidia/driver.h"
#include "report.h"

#define X(symbol, params) CUresult symbol params;
CUDA_FUNCTIONS(X)
#undef X

struct CUgraphNode_st {
	struct mock_args args;
	void *params[1];
};

static _Thread_local struct CUgraph_st {
	size_t count;
	struct CUgraphNode_st nodes[MOCK_MAX_NODES];
} captured;

/* There is only one. Any other function is a module's, and does nothing. */
static mock_kernel *_Atomic library_kernel;

_Thread_local bool mock_capturing;
_Atomic uint32_t mock_instantiated, mock_signals;

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	*value = attribute == CU_DEVICE_ATTRIBUTE_MAX_PITCH ? INT32_MAX : 8;
	return CUDA_SUCCESS;
}

static CUresult map_at(CUdeviceptr address, size_t size, int protection)
{
	return mmap(u64_to_ptr(address), size, protection,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED
		       ? CUDA_ERROR_OUT_OF_MEMORY
		       : CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	void *start = mmap(u64_to_ptr(hint), size + (hint ? 0 : alignment), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	*address = align_up(ptr_to_u64(start), alignment);
	return start == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, unsigned long long memory,
		  unsigned long long flags)
{
	return map_at(address, size, PROT_READ | PROT_WRITE);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
	return map_at(address, size, PROT_NONE);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
	*free_bytes = *total = GIB;
	return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned int flags)
{
	return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t size, CUstream stream)
{
	memcpy(u64_to_ptr(dst), src, size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t size, CUstream stream)
{
	memcpy(dst, u64_to_ptr(src), size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
	for (size_t row = 0; row < copy->Height; row++)
		memcpy(u64_to_ptr(copy->dstDevice + row * copy->dstPitch),
		       u64_to_ptr(copy->srcDevice + row * copy->srcPitch), copy->WidthInBytes);
	return CUDA_SUCCESS;
}

static void store(const CUstreamBatchMemOpParams *ops, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__atomic_store_n((uint64_t *)u64_to_ptr(ops[i].writeValue.address),
				 ops[i].writeValue.value64, __ATOMIC_RELEASE);
}

struct late_stores {
	const _Atomic uint32_t *release;
	unsigned int count;
	CUstreamBatchMemOpParams ops[];
};

static void *store_late(void *arg)
{
	struct late_stores *late = arg;

	while (!*late->release)
		usleep(1000);
	store(late->ops, late->count);
	free(late);
	return NULL;
}

static _Thread_local const _Atomic uint32_t *lingering;

void mock_linger(const _Atomic uint32_t *release)
{
	lingering = release;
}

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned int count, CUstreamBatchMemOpParams *ops,
			       unsigned int flags)
{
	struct late_stores *late;
	pthread_t thread;

	mock_signals++;
	if (!lingering) {
		store(ops, count);
		return CUDA_SUCCESS;
	}
	late = malloc(sizeof(*late) + count * sizeof(*ops));
	if (!late)
		abort();
	*late = (struct late_stores){ lingering, count };
	memcpy(late->ops, ops, count * sizeof(*ops));
	lingering = NULL;
	if (pthread_create(&thread, NULL, store_late, late) || pthread_detach(thread))
		abort();
	return CUDA_SUCCESS;
}

void mock_launch(mock_kernel *kernel, const struct mock_args *args)
{
	library_kernel = kernel;
	if (!mock_capturing)
		kernel(args);
	else if (captured.count < MOCK_MAX_NODES)
		captured.nodes[captured.count++].args = *args;
}

CUresult cuLaunchKernel(CUfunction function, unsigned int gx, unsigned int gy, unsigned int gz,
			unsigned int bx, unsigned int by, unsigned int bz, unsigned int shared,
			CUstream stream, void **params, void **extra)
{
	if (function && function == (CUfunction)library_kernel)
		library_kernel(extra[1]);
	return CUDA_SUCCESS;
}

/* So the worker makes plain launches of every run. */
CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
	return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
	mock_capturing = true;
	captured.count = 0;
	return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	mock_capturing = false;
	*graph = &captured;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
	mock_instantiated += graph == &captured;
	return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	*count = nodes ? min_u64(*count, graph->count) : graph->count;
	for (size_t i = 0; nodes && i < *count; i++)
		nodes[i] = &graph->nodes[i];
	return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
			    CUgraphEdgeData *kinds, size_t *count)
{
	for (*count = 0; *count + 1 < graph->count; ++*count) {
		from[*count] = &graph->nodes[*count];
		to[*count] = &graph->nodes[*count + 1];
	}
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
	*type = CU_GRAPH_NODE_TYPE_KERNEL;
	return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params)
{
	node->params[0] = &node->args;
	*params = (CUDA_KERNEL_NODE_PARAMS){ .func = (CUfunction)library_kernel,
					     .gridDimX = 1,
					     .blockDimX = 1,
					     .kernelParams = node->params };
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
	*value = 0;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
	*offset = 0;
	*size = sizeof(struct mock_args);
	return index ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
