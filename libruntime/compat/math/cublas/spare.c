// SPDX-License-Identifier: MIT
/* Workspaces for a program that gave none. They count as the program's memory. */
#include <stdlib.h>

#include "compat/math/stand_in.h"

#define SPARE_SIZE (4 * MIB)
#define MAX_SPARES 16

/**
 * struct spare - a workspace
 * @link: in its handle's list, or in graph_spares
 * @context: that it is in
 * @life: the id that @context had then
 * @stream: the id of the one stream that uses it
 * @capture: the id of the capture whose graph uses it; 0 if none does, or does any more
 * @address: where it is
 */
struct spare {
	struct list link;
	CUcontext context;
	unsigned long long life;
	unsigned long long stream;
	_Atomic uint64_t capture;
	CUdeviceptr address;
};

/* A graph outlives the handles that it was made with. Once it has gone, another has its spares. */
static struct list graph_spares = LIST_INITIALIZER(graph_spares);
static pthread_mutex_t graph_spares_lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t stream_capture_id(cudaStream_t stream)
{
	CUstreamCaptureStatus status;
	cuuint64_t id;

	return cuStreamGetCaptureInfo(stream, &status, &id) || !status ? 0 : id;
}

/* Return: the id of @context, or of the current one for NULL; 0 if it is not open. */
static unsigned long long life_of(CUcontext context)
{
	unsigned long long id;

	return cuCtxGetId(context, &id) ? 0 : id;
}

static void spare_free(struct spare *spare)
{
	/* After a reset, the address may be something else's. */
	if (spare->life == life_of(spare->context))
		cuMemFree_v2(spare->address);
	list_del(&spare->link);
	free(spare);
}

void handle_free_spares(cublasHandle_t handle)
{
	list_for_each(struct spare, spare, &handle->spares, link)
		spare_free(spare);
}

/* Puts it first in @spares, and frees the last of those to keep them to @most. */
static CUresult spare_create(struct list *spares, size_t most, struct spare **out)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	struct spare *spare = calloc(1, sizeof(*spare));
	size_t count = 0;
	CUresult result;

	if (!spare)
		return CUDA_ERROR_OUT_OF_MEMORY;
	cuCtxGetCurrent(&spare->context);
	spare->life = life_of(spare->context);
	/* Neither call concerns the capture that this thread or another may be making. */
	cuThreadExchangeStreamCaptureMode(&mode);
	list_for_each(struct spare, old, spares, link)
		if (++count >= most)
			spare_free(old);
	result = cuMemAlloc_v2(&spare->address, SPARE_SIZE);
	cuThreadExchangeStreamCaptureMode(&mode);
	if (result) {
		free(spare);
		return result;
	}
	list_add(spares, &spare->link);
	*out = spare;
	return CUDA_SUCCESS;
}

static CUresult spare_for_stream(cublasHandle_t handle, uint64_t stream, struct spare **out)
{
	CUresult result;

	list_for_each(struct spare, spare, &handle->spares, link) {
		if (spare->stream == stream) {
			list_del(&spare->link);
			list_add(&handle->spares, &spare->link);
			*out = spare;
			return CUDA_SUCCESS;
		}
	}
	result = spare_create(&handle->spares, MAX_SPARES, out);
	if (!result)
		(*out)->stream = stream;
	return result;
}

/* The driver calls this when the graph, all that was made from it and their launches are over. */
static void spare_vacate(void *spare)
{
	((struct spare *)spare)->capture = 0;
}

static CUresult spare_lend(struct spare *spare, cudaStream_t stream)
{
	CUstreamCaptureStatus status;
	CUuserObject loan;
	CUgraph graph = NULL;
	cuuint64_t id = 0;
	CUresult result = cuStreamGetCaptureInfo_v2(stream, &status, &id, &graph, NULL, NULL)
				  ?: cuUserObjectCreate(&loan, spare, spare_vacate, 1,
							CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);

	if (result)
		return result;
	spare->capture = id;
	result = cuGraphRetainUserObject(graph, loan, 1, 0);
	/* Then it is soon vacated, so the graph's next call must not find it. */
	if (result)
		spare->stream = 0;
	cuUserObjectRelease(loan, 1);
	return result;
}

/* Needs graph_spares_lock. */
static CUresult spare_for_graph(cublasHandle_t handle, uint64_t stream, uint64_t capture,
				struct spare **out)
{
	unsigned long long life = life_of(NULL);
	CUresult result;

	*out = NULL;
	list_for_each(struct spare, spare, &graph_spares, link) {
		if (spare->capture == capture && spare->stream == stream) {
			*out = spare;
			return CUDA_SUCCESS;
		}
		if (!spare->capture && spare->life == life)
			*out = spare;
	}
	result = *out ? CUDA_SUCCESS : spare_create(&graph_spares, SIZE_MAX, out);
	if (result)
		return result;
	(*out)->stream = stream;
	return spare_lend(*out, handle->stream);
}

static CUresult spare_find(cublasHandle_t handle, struct spare **out)
{
	uint64_t capture = stream_capture_id(handle->stream);
	unsigned long long stream;
	CUresult result = cuStreamGetId(handle->stream, &stream);

	if (result || !capture)
		return result ?: spare_for_stream(handle, stream, out);
	pthread_mutex_lock(&graph_spares_lock);
	result = spare_for_graph(handle, stream, capture, out);
	pthread_mutex_unlock(&graph_spares_lock);
	return result;
}

cublasStatus_t handle_find_workspace(cublasHandle_t handle, struct math_record *record)
{
	struct spare *spare;
	CUresult result;

	/* A result on its way to the host takes some, and the worker wants its minimum after that. */
	if (likely(handle->workspace_size >= MATH_MIN_WORKSPACE + MATH_WORKSPACE_ALIGN)) {
		record->workspace = handle->workspace;
		record->workspace_size = handle->workspace_size;
		return CUBLAS_STATUS_SUCCESS;
	}
	result = math_enter() ?: spare_find(handle, &spare);
	if (result)
		return math_status_of(result);
	record->workspace = spare->address;
	record->workspace_size = SPARE_SIZE;
	return CUBLAS_STATUS_SUCCESS;
}
