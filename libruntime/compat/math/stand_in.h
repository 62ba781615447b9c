/* SPDX-License-Identifier: MIT */
/*
 * The inside of our libcublas.so.13 and libcublasLt.so.13. Handles, modes and descriptors live
 * here in the client; the worker only sees whole calls. Functions here return a cublasStatus_t.
 */
#ifndef COMPAT_MATH_STAND_IN_H
#define COMPAT_MATH_STAND_IN_H

#include <pthread.h>

#include "compat/extension.h"
#include "compat/math/absent.h"
#include "math/table/call.h"
#include "util/list.h"

/* submit.c */

/** math_explain() - say why something failed, unless that was just said; returns its status */
cublasStatus_t math_explain(const struct gpuplex_ioc_error *why);

/** math_status_of() - for what a function of the driver returned */
cublasStatus_t math_status_of(CUresult result);

const char *math_status_sentence(cublasStatus_t status);
cublasStatus_t math_property(libraryPropertyType type, int *value);

#define MATH_API_VERSION (MATH_API_MAJOR * 10000 + MATH_API_MINOR * 100)

/** math_enter() - see that the calling thread has a context; NVIDIA's libraries use the runtime */
static inline CUresult math_enter(void)
{
	return gpuplex_cu_enter(0);
}

/** math_open() - have the worker of the current context load NVIDIA's libraries */
cublasStatus_t math_open(void);

/** math_begin() - start a record of @call, with all of it zero but its head */
struct math_record *math_begin(union math_buffer *buffer, uint32_t call);

/**
 * math_prepare() - ask the worker about a call, unless it has been asked about that shape
 * @view: the call
 * @flags: GPUPLEX_LIBRARY_*
 * @value: gets &gpuplex_ioc_library.value
 */
cublasStatus_t math_prepare(const struct math_view *view, uint32_t flags, int64_t *value);

/** math_queue() - queue a call that has been prepared, or capture it */
cublasStatus_t math_queue(const struct math_record *record, cudaStream_t stream);

/* handle.c */

/**
 * struct cublasContext - a cublasHandle_t
 * @magic: tells it from anything else
 * @stream: where its calls go
 * @modes: for them
 * @workspace: what the program gave
 * @workspace_size: bytes there
 * @lock: held during a call that uses one of @spares, or reads its workspace back
 * @spares: workspaces of its own, one for each stream, the last used first
 */
struct cublasContext {
	uint64_t magic;
	cudaStream_t stream;
	struct math_modes modes;
	uint64_t workspace;
	uint64_t workspace_size;
	pthread_mutex_t lock;
	struct list spares;
};

bool handle_is_valid(cublasHandle_t handle);

/* spare.c */

/** handle_free_spares() - free the workspaces that it has taken, but for those of graphs */
void handle_free_spares(cublasHandle_t handle);

/** handle_find_workspace() - fill in the workspace of @record; needs the lock */
cublasStatus_t handle_find_workspace(cublasHandle_t handle, struct math_record *record);

/** stream_capture_id() - of the capture that @stream is in, or 0 */
uint64_t stream_capture_id(cudaStream_t stream);

#endif
