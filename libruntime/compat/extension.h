/* SPDX-License-Identifier: MIT */
/* What our libcuda.so.1 offers to the other stand-ins, beyond NVIDIA's API. */
#ifndef COMPAT_EXTENSION_H
#define COMPAT_EXTENSION_H

#include "compat/cuda_api.h"
#include "gpuplex.h"

/* Puts the commands that @data describes on @stream. Returns as libgpuplex's functions do. */
typedef int gpuplex_cu_queue_fn(struct gpuplex_stream *stream, const void *data, size_t size);

/**
 * gpuplex_cu_submit() - queue commands on a CUstream, in order with all its other work
 * @stream: any stream, or one of the default ones of the current context
 * @queue: called now; or, if @stream captures, at each launch of the graph
 * @data: for @queue; a graph keeps a copy, aligned as by malloc()
 * @size: bytes in @data
 */
CUresult gpuplex_cu_submit(CUstream stream, gpuplex_cu_queue_fn *queue, const void *data,
			   size_t size);

/** gpuplex_cu_primary() - open a device's primary context, and hold it open until it is reset */
CUresult gpuplex_cu_primary(CUcontext *out, CUdevice device);

/**
 * gpuplex_cu_enter() - see that the calling thread has a context, as NVIDIA's runtime does
 * @device: whose primary context a thread with none gets
 *
 * A primary context that is current is held as by gpuplex_cu_primary(), whoever opened it, and so
 * is opened again after a reset.
 */
CUresult gpuplex_cu_enter(CUdevice device);

/**
 * gpuplex_cu_client() - the gpuplex client behind the current context
 * @client: valid until that context is destroyed or reset
 * @id: unique in the process to this life of the context; may be NULL
 */
CUresult gpuplex_cu_client(struct gpuplex **client, uint64_t *id);

#endif
