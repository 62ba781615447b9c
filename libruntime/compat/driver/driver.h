/* SPDX-License-Identifier: MIT */
/*
 * The inside of our libcuda.so.1: handles, devices, contexts and errors.
 *
 * A context is one gpuplex client, so it has its own memory, modules and failure. Functions
 * here return a CUresult; those of libgpuplex pass through result_of().
 */
#ifndef DRIVER_DRIVER_H
#define DRIVER_DRIVER_H

#include <pthread.h>
#include <stdatomic.h>

#include "compat/common/say.h"
#include "compat/extension.h"
#include "util/list.h"
#include "util/range.h"

struct channel;
struct context;
struct object;
struct stream;

/*
 * object.c: what handles point to
 */

/**
 * struct object_type - a kind of handle
 * @size: of its struct, which starts with a struct object
 * @release: frees what one holds in this process; may be NULL
 * @spare: destroyed ones, oldest first
 * @spare_count: how many
 *
 * Programs use handles after their context has gone, and expect an error. So an object's
 * memory never becomes anything but another of its kind, and a stale handle can be examined.
 */
struct object_type {
	size_t size;
	void (*release)(void *object);
	struct list spare;
	size_t spare_count;
};

#define OBJECT_TYPE(name, type, release) \
	struct object_type name = { sizeof(type), release, LIST_INITIALIZER(name.spare), 0 }

/**
 * struct object - the start of every object
 * @type: NULL once it is destroyed
 * @context: takes the object with it; NULL if it belongs to none
 * @node: in @context's objects
 * @id: unique in the process, for ever
 */
struct object {
	struct object_type *_Atomic type;
	struct context *context;
	struct list node;
	uint64_t id;
};

/* No handle is this low, though some constants that stand for one are. */
#define HANDLE_MIN 4096

/* The object behind @handle, or NULL if that is not a live one of this type. */
static inline void *object_of(const void *handle, const struct object_type *type)
{
	struct object *object = (struct object *)handle;

	return ptr_to_u64(handle) >= HANDLE_MIN && object->type == type ? object : NULL;
}

uint64_t unique_id(void);
/* A zeroed object, or NULL. */
void *object_create(struct object_type *type, struct context *context);
void object_destroy(void *object);
/* The first of @context's objects of this type for which @matches holds, or NULL. */
void *object_find(struct context *context, const struct object_type *type,
		  bool (*matches)(const void *object, const void *key), const void *key);
void objects_destroy(struct context *context);

/*
 * result.c
 */

/* Yields CUDA_ERROR_NOT_SUPPORTED, and names @what on stderr the first time. */
#define unsupported(what) (say_unsupported_once(what), (CUresult)CUDA_ERROR_NOT_SUPPORTED)

/* For what a function of libgpuplex has just returned. A fatal error fails @context. */
CUresult result_of_failure(struct context *context, int ret);

static inline CUresult result_of(struct context *context, int ret)
{
	return likely(!ret) ? CUDA_SUCCESS : result_of_failure(context, ret) ?: CUDA_ERROR_UNKNOWN;
}

/* The same for a wait: any failure is fatal there, since the work behind it was dropped. */
CUresult result_of_wait(struct context *context, int ret);

/* The end of most queries. */
#define answer(out, value) \
	((out) ? (*(out) = (value), CUDA_SUCCESS) : (CUresult)CUDA_ERROR_INVALID_VALUE)

/*
 * device.c
 */

/**
 * struct device - a GPU that this process may see
 * @ordinal: its CUdevice
 * @gpu: its properties, as the program is to see them
 * @primary: its primary context, open or not
 * @primary_users: retains less releases
 * @primary_held: one of those is gpuplex_cu_primary()'s; @primary is then open
 * @default_pool: for stream-ordered memory; NULL until it is needed
 * @pool: the one to use in its place, or NULL
 */
struct device {
	CUdevice ordinal;
	struct gpuplex_ioc_gpu gpu;
	struct context *_Atomic primary;
	unsigned int primary_users;
	atomic_bool primary_held;
	struct pool *default_pool;
	struct pool *pool;
};

#define ATTRIBUTE(device, name) ((device)->gpu.attributes[CU_DEVICE_ATTRIBUTE_##name])

/* cuInit() has succeeded in this very process. */
extern atomic_bool driver_ready;

static inline CUresult driver_check(void)
{
	return driver_ready ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult device_get(CUdevice ordinal, struct device **out);
/* Opens a client on @device, for one thread at a time. Its job decides what context it joins. */
CUresult device_attach(const struct device *device, struct gpuplex **out);

/*
 * context.c
 */

#define CONTEXT_LIMITS (CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1)

/**
 * struct context - a CUcontext; never freed, since threads keep pointers to it
 * @object: its handle
 * @older: the context that was made before it
 * @device: its GPU
 * @error: what every call on it gives: it is not open, or its work has failed
 * @client: NULL while it is not open
 * @flags: CU_CTX_*
 * @cache_config: a hint that is only stored
 * @limits: by CUlimit
 * @objects: what it takes with it; under the lock in object.c
 * @legacy: its default stream
 * @channels: all that it has had; the list only grows, and is read without a lock
 * @callbacks: host functions that are queued or running
 * @blocking_captures: its streams that capture and that order with @legacy
 * @close_lock: held for reading by another context that waits for one of @channels
 * @lock: guards the rest, and its events
 * @regions: its memory, by address
 * @stamps: for events, those that no event has, mostly the oldest first
 * @stamp_pages: where they all lie
 */
struct context {
	struct object object;
	struct context *older;
	struct device *device;
	_Atomic CUresult error;
	struct gpuplex *client;
	unsigned int flags;
	CUfunc_cache cache_config;
	size_t limits[CONTEXT_LIMITS];
	struct list objects;
	struct stream *legacy;
	struct channel *_Atomic channels;
	atomic_uint callbacks;
	atomic_uint blocking_captures;
	pthread_rwlock_t close_lock;

	pthread_mutex_t lock;
	struct range_tree regions;
	struct list stamps;
	struct list stamp_pages;
};

/**
 * struct thread - what the driver knows of a thread
 * @current: its context, or NULL
 * @per_thread: inside a _ptsz or _ptds call
 * @stream: its own default stream in the context where it last used one; may be stale
 * @capture_mode: see cuThreadExchangeStreamCaptureMode()
 * @depth: entries in @below
 * @below: the rest of its stack of contexts
 */
struct thread {
	struct context *current;
	bool per_thread;
	struct stream *stream;
	CUstreamCaptureMode capture_mode;
	size_t depth;
	struct context **below;
};

extern _Thread_local struct thread this_thread;
extern struct context *_Atomic newest_context;

#define for_each_context(pos) for (struct context *pos = newest_context; pos; pos = pos->older)

/* Whether calls on @context can work. */
static inline CUresult context_check(const struct context *context)
{
	CUresult error = context->error;

	return driver_check() ?: error;
}

/* The calling thread's context, if calls on it can work. */
static inline CUresult context_current(struct context **out)
{
	*out = this_thread.current;
	return *out ? context_check(*out) : driver_check() ?: CUDA_ERROR_INVALID_CONTEXT;
}

/* The same for a handle, where NULL means the current one. */
CUresult context_get(CUcontext handle, struct context **out);
/* Has the calling thread's stack and streams freed when it ends. */
void thread_watch(void);

#endif
