// SPDX-License-Identifier: MIT
/* Contexts, primary and created, and each thread's stack of them. */
#include <stdlib.h>

#include "compat/driver/graph.h"
#include "compat/driver/memory.h"

/* The last version in which the meaning of a context changed. */
#define CONTEXT_API_VERSION 3020
/* The simulator grows a thread's stack as it needs, up to this. */
#define SIMULATED_STACK (512 * KIB)

static OBJECT_TYPE(context_type, struct context, NULL);

_Thread_local struct thread this_thread;
struct context *_Atomic newest_context;

/* Guards opening and closing, and the primary contexts. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key;

/*
 * The daemon fixes these for all of a context's clients. A program may ask for as much as
 * there is, and is told what it asked for.
 */
static const struct limit {
	size_t initial, most;
} limits[CONTEXT_LIMITS] = {
	[CU_LIMIT_STACK_SIZE] = { 1024, 1024 },
	[CU_LIMIT_PRINTF_FIFO_SIZE] = { 8 * MIB, 8 * MIB },
	[CU_LIMIT_MALLOC_HEAP_SIZE] = { 8 * MIB, 64 * MIB },
	[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = { 2, 24 },
	[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = { 2048, 2048 },
	[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = { 64, 128 },
	[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = { 0, 0 },
};

static void thread_end(void *unused)
{
	if (!driver_check()) {
		pthread_mutex_lock(&contexts_lock);
		for_each_context(context)
			stream_leave_thread(context);
		pthread_mutex_unlock(&contexts_lock);
	}
	free(this_thread.below);
	this_thread.below = NULL;
	this_thread.depth = 0;
}

static void thread_key_create(void)
{
	pthread_key_create(&thread_key, thread_end);
}

void thread_watch(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, thread_key_create);
	pthread_setspecific(thread_key, &this_thread);
}

static CUresult thread_push(struct context *context)
{
	struct thread *thread = &this_thread;

	if (thread->current) {
		void *grown = reallocarray(thread->below, thread->depth + 1, sizeof(context));

		if (!grown)
			return CUDA_ERROR_OUT_OF_MEMORY;
		thread_watch();
		thread->below = grown;
		thread->below[thread->depth++] = thread->current;
	}
	thread->current = context;
	return CUDA_SUCCESS;
}

static void thread_pop(void)
{
	this_thread.current = this_thread.depth ? this_thread.below[--this_thread.depth] : NULL;
}

static struct context *context_create(struct device *device)
{
	struct context *context = object_create(&context_type, NULL);

	if (!context)
		return NULL;
	context->device = device;
	context->error = CUDA_ERROR_CONTEXT_IS_DESTROYED;
	list_init(&context->objects);
	list_init(&context->stamps);
	list_init(&context->stamp_pages);
	pthread_rwlock_init(&context->close_lock, NULL);
	pthread_mutex_init(&context->lock, NULL);
	context->older = newest_context;
	newest_context = context;
	return context;
}

static void context_close(struct context *context)
{
	if (!context->client)
		return;
	if (!context->error)
		channels_wait(context, false, GPUPLEX_NO_DEADLINE);
	pthread_rwlock_wrlock(&context->close_lock);
	context->error = CUDA_ERROR_CONTEXT_IS_DESTROYED;
	pthread_rwlock_unlock(&context->close_lock);
	objects_destroy(context);
	channels_release(context);
	stamps_release(context);
	regions_release(context);
	gpuplex_close(context->client);
	context->client = NULL;
}

static CUresult context_open(struct context *context)
{
	CUresult result;

	if (context->client)
		return CUDA_SUCCESS;
	result = device_attach(context->device, &context->client);
	if (result)
		return result;
	result = stream_create(context, CU_STREAM_DEFAULT, &context->legacy);
	if (result) {
		context_close(context);
		return result;
	}
	for (int i = 0; i < CONTEXT_LIMITS; i++)
		context->limits[i] = limits[i].initial;
	context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
	context->object.id = unique_id();
	context->error = CUDA_SUCCESS;
	return CUDA_SUCCESS;
}

/* For calls that work on a context that has failed. NULL means the current one. */
static CUresult context_find(CUcontext handle, struct context **out)
{
	*out = handle ? object_of(handle, &context_type) : this_thread.current;
	if (driver_check())
		return CUDA_ERROR_NOT_INITIALIZED;
	if (!*out)
		return CUDA_ERROR_INVALID_CONTEXT;
	return (*out)->client ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_get(CUcontext handle, struct context **out)
{
	return context_find(handle, out) ?: context_check(*out);
}

CUresult gpuplex_cu_client(struct gpuplex **client, uint64_t *id)
{
	struct context *context;
	CUresult result = context_current(&context);

	if (!result && id)
		*id = context->object.id;
	return result ?: answer(client, context->client);
}

static CUresult flags_check(unsigned int flags)
{
	unsigned int policy = flags & CU_CTX_SCHED_MASK;

	return (flags & ~CU_CTX_FLAGS_MASK) || (policy & (policy - 1)) ? CUDA_ERROR_INVALID_VALUE
								       : CUDA_SUCCESS;
}

/* Returns with contexts_lock held, if it succeeds. */
static CUresult primary_lock(CUdevice ordinal, struct device **out)
{
	CUresult result = device_get(ordinal, out);

	if (result)
		return result;
	pthread_mutex_lock(&contexts_lock);
	if (!(*out)->primary)
		(*out)->primary = context_create(*out);
	if ((*out)->primary)
		return CUDA_SUCCESS;
	pthread_mutex_unlock(&contexts_lock);
	return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult primary_open(CUcontext *out, CUdevice ordinal, bool hold)
{
	struct device *device;
	CUresult result = out ? primary_lock(ordinal, &device) : CUDA_ERROR_INVALID_VALUE;

	if (result)
		return result;
	result = context_open(device->primary);
	if (!result) {
		device->primary_users += !hold || !atomic_exchange(&device->primary_held, true);
		*out = (CUcontext)device->primary;
	}
	pthread_mutex_unlock(&contexts_lock);
	return result;
}

static void primary_close(struct device *device)
{
	if (atomic_exchange(&device->primary_held, false) && device->primary_users)
		device->primary_users--;
	context_close(device->primary);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice ordinal)
{
	return primary_open(out, ordinal, false);
}

CUresult gpuplex_cu_primary(CUcontext *out, CUdevice ordinal)
{
	return primary_open(out, ordinal, true);
}

CUresult gpuplex_cu_enter(CUdevice ordinal)
{
	const struct context *context = this_thread.current;
	CUcontext primary;

	if (likely(context) &&
	    (context->device->primary_held || context != context->device->primary))
		return driver_check();
	if (context)
		ordinal = context->device->ordinal;
	return cuInit(0) ?: gpuplex_cu_primary(&primary, ordinal) ?: cuCtxSetCurrent(primary);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
	struct device *device;
	CUresult result = primary_lock(ordinal, &device);

	if (result)
		return result;
	if (!device->primary_users)
		result = CUDA_ERROR_INVALID_CONTEXT;
	else if (!--device->primary_users)
		primary_close(device);
	pthread_mutex_unlock(&contexts_lock);
	return result;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
	struct device *device;
	CUresult result = primary_lock(ordinal, &device);

	if (result)
		return result;
	primary_close(device);
	device->primary->flags = 0;
	pthread_mutex_unlock(&contexts_lock);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned int flags)
{
	struct device *device;
	CUresult result = flags_check(flags) ?: primary_lock(ordinal, &device);

	if (result)
		return result;
	device->primary->flags = flags;
	pthread_mutex_unlock(&contexts_lock);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned int *flags, int *active)
{
	struct device *device;
	CUresult result = primary_lock(ordinal, &device);

	if (result)
		return result;
	result = answer(flags, device->primary->flags)
			 ?: answer(active, device->primary->client != NULL);
	pthread_mutex_unlock(&contexts_lock);
	return result;
}

CUresult cuCtxCreate_v2(CUcontext *out, unsigned int flags, CUdevice ordinal)
{
	struct context *context;
	struct device *device;
	CUresult result = device_get(ordinal, &device) ?: flags_check(flags);

	if (result || !out)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	pthread_mutex_lock(&contexts_lock);
	context = context_create(device);
	result = context ? context_open(context) ?: thread_push(context) : CUDA_ERROR_OUT_OF_MEMORY;
	if (!result) {
		context->flags = flags;
		*out = (CUcontext)context;
	} else if (context) {
		context_close(context);
	}
	pthread_mutex_unlock(&contexts_lock);
	return result;
}

CUresult cuCtxCreate_v3(CUcontext *out, CUexecAffinityParam *affinities, int count,
			unsigned int flags, CUdevice ordinal)
{
	if (affinities && count)
		return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
	return cuCtxCreate_v2(out, flags, ordinal);
}

CUresult cuCtxCreate_v4(CUcontext *out, CUctxCreateParams *params, unsigned int flags,
			CUdevice ordinal)
{
	if (!params)
		return cuCtxCreate_v2(out, flags, ordinal);
	if (params->cigParams)
		return unsupported("cuCtxCreate within a graphics context");
	return cuCtxCreate_v3(out, params->execAffinityParams, params->numExecAffinityParams, flags,
			      ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
	struct context *context;
	CUresult result = handle ? context_find(handle, &context) : CUDA_ERROR_INVALID_VALUE;

	if (result)
		return result;
	if (context == context->device->primary)
		return CUDA_ERROR_INVALID_CONTEXT;
	pthread_mutex_lock(&contexts_lock);
	context_close(context);
	pthread_mutex_unlock(&contexts_lock);
	if (context == this_thread.current)
		thread_pop();
	return CUDA_SUCCESS;
}

/* Without cuCtxAttach(), a context has one user. */
CUresult cuCtxDetach(CUcontext handle)
{
	return cuCtxDestroy_v2(handle);
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
	struct context *context = object_of(handle, &context_type);

	if (driver_check() || !handle)
		return driver_check() ?: CUDA_ERROR_INVALID_VALUE;
	return context ? thread_push(context) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent_v2(CUcontext *out)
{
	if (driver_check() || !this_thread.current)
		return driver_check() ?: CUDA_ERROR_INVALID_CONTEXT;
	if (out)
		*out = (CUcontext)this_thread.current;
	thread_pop();
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
	struct context *context = object_of(handle, &context_type);

	if (driver_check() || (handle && !context))
		return driver_check() ?: CUDA_ERROR_INVALID_CONTEXT;
	if (context)
		this_thread.current = context;
	else
		thread_pop();
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *out)
{
	return driver_check() ?: answer(out, (CUcontext)this_thread.current);
}

CUresult cuCtxGetDevice_v2(CUdevice *out, CUcontext handle)
{
	struct context *context;

	return context_find(handle, &context) ?: answer(out, context->device->ordinal);
}

CUresult cuCtxGetDevice(CUdevice *out)
{
	return cuCtxGetDevice_v2(out, NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
	struct context *context;

	return context_get(handle, &context) ?: capture_forbid_context(context) ?:
		       channels_wait(context, false, GPUPLEX_NO_DEADLINE);
}

CUresult cuCtxSynchronize(void)
{
	return cuCtxSynchronize_v2(NULL);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id)
{
	struct context *context;

	return context_find(handle, &context) ?: answer(id, context->object.id);
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned int *version)
{
	struct context *context;
	CUresult result = context_find(handle, &context);

	if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
		return CUDA_ERROR_INVALID_CONTEXT;
	return result ?: answer(version, CONTEXT_API_VERSION);
}

CUresult cuCtxGetFlags(unsigned int *flags)
{
	struct context *context;

	return context_find(NULL, &context) ?: answer(flags, context->flags);
}

CUresult cuCtxSetFlags(unsigned int flags)
{
	struct context *context;
	CUresult result = context_current(&context) ?: flags_check(flags);

	if (!result)
		context->flags = flags;
	return result;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
	struct context *context;
	CUresult result = context_current(&context);

	if (result || limit >= CONTEXT_LIMITS)
		return result
			       ?: (limit < CU_LIMIT_MAX ? CUDA_ERROR_UNSUPPORTED_LIMIT
							: CUDA_ERROR_INVALID_VALUE);
	return answer(value, context->limits[limit]);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
	size_t before, most;
	CUresult result = cuCtxGetLimit(&before, limit);

	if (result)
		return result;
	most = limits[limit].most;
	if (limit == CU_LIMIT_STACK_SIZE &&
	    (this_thread.current->device->gpu.flags & GPUPLEX_GPU_SIMULATED))
		most = SIMULATED_STACK;
	if (value > most)
		return unsupported("cuCtxSetLimit above what the daemon gives each client");
	this_thread.current->limits[limit] = value;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *config)
{
	struct context *context;

	return context_current(&context) ?: answer(config, context->cache_config);
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
	struct context *context;
	CUresult result = context_current(&context);

	if (result || config > CU_FUNC_CACHE_PREFER_EQUAL)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	context->cache_config = config;
	return CUDA_SUCCESS;
}

/* No GPU since Kepler has a choice of bank size. */
CUresult cuCtxGetSharedMemConfig(CUsharedconfig *config)
{
	struct context *context;

	return context_current(&context)
		       ?: answer(config, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

CUresult cuCtxSetSharedMemConfig(CUsharedconfig config)
{
	struct context *context;

	if (config > CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)
		return CUDA_ERROR_INVALID_VALUE;
	return context_current(&context);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	struct context *context;

	if (least)
		*least = 0;
	if (greatest)
		*greatest = 0;
	return context_current(&context);
}

/* No line can be made to persist, so none needs resetting. */
CUresult cuCtxResetPersistingL2Cache(void)
{
	struct context *context;

	return context_current(&context);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned int flags)
{
	struct context *context;

	return context_current(&context) ?: context_get(peer, &context) ?:
		       CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
	struct context *context;

	return context_current(&context) ?: context_get(peer, &context) ?:
		       CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}
