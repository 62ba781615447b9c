/* SPDX-License-Identifier: MIT */
/*
 * libcudart.so.13: NVIDIA's runtime API, as a thin layer over the driver API. What it adds is
 * the implicit context, the last error, and the kernels and variables that nvcc registers.
 */
#ifndef COMPAT_RUNTIME_RUNTIME_H
#define COMPAT_RUNTIME_RUNTIME_H

#include "compat/common/say.h"
#include "compat/runtime/types.h"
#include "util/util.h"

#define RT_EXPORT(type, name, params)                            \
	__attribute__((visibility("default"))) type name params; \
	type name params

#define RT_DEFINE(name, params, prepare, thread_stream, result)                \
	RT_EXPORT(CUresult, name, params)                                      \
	{                                                                      \
		__attribute__((unused)) const bool per_thread = thread_stream; \
                                                                               \
		return rt_note(prepare ?: (result));                           \
	}                                                                      \
	struct rt_semicolon

/* Each defines a call that yields @result. This kind needs no context; all the others do. */
#define RT_QUERY(name, params, result) RT_DEFINE(name, params, cuInit(0), false, result)
#define RT_CALL(name, params, result) RT_DEFINE(name, params, rt_enter(), false, result)

/* These also define the twin for programs built with a default stream for each thread. */
#define RT_ASYNC(name, params, result) \
	RT_CALL(name, params, result); \
	RT_DEFINE(name##_ptsz, params, rt_enter(), true, result)
#define RT_SYNC(name, params, result)  \
	RT_CALL(name, params, result); \
	RT_DEFINE(name##_ptds, params, rt_enter(), true, result)

/* For @result: the stream that the caller means, and how a copy or a fill is to be ordered. */
#define ON(stream) ((stream) ?: per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY)
#define QUEUED_ON(stream) ((struct rt_order){ ON(stream), per_thread })
#define BLOCKING ((struct rt_order){ NULL, per_thread })

/**
 * struct rt_order - how a copy or a fill is ordered
 * @stream: where to queue it, or NULL for the driver's blocking call
 * @per_thread: the default stream is the thread's own
 */
struct rt_order {
	CUstream stream;
	bool per_thread;
};

/* Calls the driver's @name@version, its twin or its async form, as @order says. */
#define RT_ORDERED(order, name, version, ...)                                     \
	((order).stream	      ? name##Async##version(__VA_ARGS__, (order).stream) \
	 : (order).per_thread ? name##version##_ptds(__VA_ARGS__)                 \
			      : name##version(__VA_ARGS__))

/* error.c */

/** rt_note() - make a failure the thread's last error; returns @result */
CUresult rt_note(CUresult result);

/* Yields NOT_SUPPORTED, and names @what on stderr the first time. */
#define rt_unsupported(what) (say_unsupported_once(what), (CUresult)CUDA_ERROR_NOT_SUPPORTED)

/* device.c */

/** rt_enter() - make sure that the thread has a context: its device's primary one by default */
CUresult rt_enter(void);

/* registry.c */

/** rt_kernel() - the driver's handle for a kernel's host stub; a handle stands for itself */
CUresult rt_kernel(const void *stub, CUfunction *kernel);

/** rt_function() - the same, as a function in the current context */
CUresult rt_function(const void *stub, CUfunction *function);

/** rt_stub() - the way back from rt_function() */
const void *rt_stub(CUfunction function);

/** rt_variable() - where the variable whose host shadow is @shadow lies in the current context */
CUresult rt_variable(const void *shadow, CUdeviceptr *address, size_t *size);

/* copy.c */

/** rt_plan_copy() - put a copy in the driver's terms */
CUresult rt_plan_copy(const struct rt_copy *copy, CUDA_MEMCPY3D *plan);

/** rt_linear_copy() - describe a copy of @size bytes in a row */
struct rt_copy rt_linear_copy(void *dst, const void *src, size_t size, unsigned int kind);

/* texture.c */

/** rt_element_size() - bytes in one element of @array */
CUresult rt_element_size(CUarray array, size_t *size);

#endif
