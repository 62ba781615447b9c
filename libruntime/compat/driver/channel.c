// SPDX-License-Identifier: MIT
/* Channels: lending them, ordering them, waiting for them, and running host functions in them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "compat/driver/stream.h"

/**
 * struct caller - the thread that runs a channel's host functions
 * @thread: itself
 * @lock: guards the rest
 * @changed: tells it of either
 * @calls: oldest first
 * @stop: end once @calls is empty
 */
struct caller {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list calls;
	bool stop;
};

/* Runs once @fence has passed, and then lets the channel go on by raising its gate to @gate. */
struct call {
	struct list node;
	uint64_t fence;
	uint64_t gate;
	void (*run)(const void *data, CUresult state);
	uint64_t data[];
};

static CUresult channel_create(struct context *context, struct channel **out)
{
	struct channel *channel = calloc(1, sizeof(*channel));
	int ret;

	if (!channel)
		return CUDA_ERROR_OUT_OF_MEMORY;
	ret = gpuplex_stream_create(context->client, &channel->ring);
	if (ret) {
		free(channel);
		if (ret != -E2BIG)
			return result_of(context, ret);
		say("%s", gpuplex_error()->message);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	channel->context = context;
	pthread_mutex_init(&channel->call_lock, NULL);
	pthread_mutex_init(&channel->bounce_lock, NULL);
	channel->older = context->channels;
	context->channels = channel;
	*out = channel;
	return CUDA_SUCCESS;
}

static CUresult channel_find_idle(struct context *context, struct channel **out)
{
	for_each_channel(channel, context) {
		if (!channel->lent && point_passed(channel_end(channel))) {
			*out = channel;
			return CUDA_SUCCESS;
		}
	}
	return channel_create(context, out);
}

CUresult channel_borrow(struct stream *stream)
{
	struct context *context = stream->object.context;
	CUresult result = CUDA_SUCCESS;
	struct channel *channel = NULL;

	pthread_mutex_lock(&context->lock);
	if (!stream->channel)
		result = channel_find_idle(context, &channel);
	if (channel) {
		channel->lent = true;
		channel->blocking = !(stream->flags & CU_STREAM_NON_BLOCKING);
		stream->channel = channel;
	}
	pthread_mutex_unlock(&context->lock);
	return result;
}

void channel_return(struct channel *channel)
{
	pthread_mutex_lock(&channel->context->lock);
	channel->lent = false;
	pthread_mutex_unlock(&channel->context->lock);
}

CUresult channel_mark(struct channel *channel, struct point *out)
{
	out->channel = channel;
	return result_of(channel->context, gpuplex_stream_mark(channel->ring, &out->fence));
}

bool lasting_point_wait(struct lasting_point lasting, uint64_t deadline)
{
	struct context *context = lasting.context;
	CUresult result = CUDA_SUCCESS;

	if (!context)
		return true;
	pthread_rwlock_rdlock(&context->close_lock);
	if (!context->error && context->object.id == lasting.context_id)
		result = point_wait(lasting.point, deadline);
	pthread_rwlock_unlock(&context->close_lock);
	return result != CUDA_ERROR_NOT_READY;
}

static void await_foreign(const void *data, CUresult state)
{
	lasting_point_wait(*(const struct lasting_point *)data, GPUPLEX_NO_DEADLINE);
}

CUresult channel_after(struct channel *channel, struct point point)
{
	if (point.channel == channel || point_passed(point))
		return CUDA_SUCCESS;
	if (point.channel->context != channel->context) {
		const struct lasting_point foreign = point_keep(point);

		return channel_call(channel, await_foreign, &foreign, sizeof(foreign));
	}
	return result_of(channel->context,
			 gpuplex_stream_after(channel->ring, point.channel->ring, point.fence));
}

/* Queues nothing if @other is idle, or has had no work since @channel last followed it. */
static CUresult channel_follow(struct channel *channel, struct channel *other,
			       _Atomic uint64_t *seen)
{
	struct point end = channel_end(other);
	CUresult result = CUDA_SUCCESS;

	if (likely(end.fence <= *seen))
		return CUDA_SUCCESS;
	if (!point_passed(end))
		result = channel_mark(other, &end) ?: channel_after(channel, end);
	if (!result)
		*seen = end.fence;
	return result;
}

CUresult channel_order(struct channel *channel)
{
	struct channel *legacy = channel->context->legacy->channel;
	CUresult result = CUDA_SUCCESS;

	if (!legacy || !channel->blocking)
		return CUDA_SUCCESS;
	if (channel != legacy)
		return channel_follow(channel, legacy, &channel->legacy_seen);
	for_each_channel(other, channel->context)
		if (other != legacy && other->blocking && !result)
			result = channel_follow(legacy, other, &other->seen_by_legacy);
	return result;
}

CUresult point_wait(struct point point, uint64_t deadline)
{
	if (!point.channel)
		return CUDA_SUCCESS;
	return result_of_wait(point.channel->context,
			      gpuplex_stream_wait(point.channel->ring, point.fence, deadline));
}

CUresult channel_wait(struct channel *channel, uint64_t deadline)
{
	return channel ? point_wait(channel_end(channel), deadline) : CUDA_SUCCESS;
}

CUresult channels_wait(struct context *context, bool only_blocking, uint64_t deadline)
{
	CUresult result = CUDA_SUCCESS;

	for_each_channel(channel, context)
		if (!result && (channel->blocking || !only_blocking))
			result = channel_wait(channel, deadline);
	return result;
}

static struct call *caller_next(struct caller *caller)
{
	struct call *call;

	pthread_mutex_lock(&caller->lock);
	while (!(call = list_pop(&caller->calls, struct call, node)) && !caller->stop)
		pthread_cond_wait(&caller->changed, &caller->lock);
	pthread_mutex_unlock(&caller->lock);
	return call;
}

static void *caller_run(void *arg)
{
	struct channel *channel = arg;
	struct call *call;

	pthread_setname_np(pthread_self(), "gpuplex-host");
	while ((call = caller_next(channel->caller))) {
		call->run(call->data,
			  point_wait((struct point){ channel, call->fence }, GPUPLEX_NO_DEADLINE));
		channel->context->callbacks--;
		gpuplex_stream_release(channel->ring, call->gate);
		free(call);
	}
	return NULL;
}

CUresult host_thread_start(pthread_t *thread, void *(*run)(void *), void *data)
{
	sigset_t blocked, before;
	int error;

	/* The faults of the program's code are for the program's handlers. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGFPE);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = pthread_create(thread, NULL, run, data);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

static CUresult caller_start(struct channel *channel)
{
	struct caller *caller = calloc(1, sizeof(*caller));
	CUresult result;

	if (!caller)
		return CUDA_ERROR_OUT_OF_MEMORY;
	pthread_mutex_init(&caller->lock, NULL);
	pthread_cond_init(&caller->changed, NULL);
	list_init(&caller->calls);
	channel->caller = caller;
	result = host_thread_start(&caller->thread, caller_run, channel);
	if (result) {
		channel->caller = NULL;
		free(caller);
	}
	return result;
}

static void caller_stop(struct caller *caller)
{
	pthread_mutex_lock(&caller->lock);
	caller->stop = true;
	pthread_cond_signal(&caller->changed);
	pthread_mutex_unlock(&caller->lock);
	pthread_join(caller->thread, NULL);
	free(caller);
}

/* Under the call lock, since gates must be raised in the order of their holds. */
static CUresult call_queue(struct channel *channel, struct call *call)
{
	struct caller *caller = channel->caller;
	int ret = gpuplex_stream_mark(channel->ring, &call->fence)
			  ?: gpuplex_stream_hold(channel->ring, channel->gate + 1);

	if (ret)
		return result_of(channel->context, ret);
	call->gate = ++channel->gate;
	channel->context->callbacks++;
	pthread_mutex_lock(&caller->lock);
	list_add_tail(&caller->calls, &call->node);
	pthread_cond_signal(&caller->changed);
	pthread_mutex_unlock(&caller->lock);
	return CUDA_SUCCESS;
}

CUresult channel_call(struct channel *channel, void (*run)(const void *data, CUresult state),
		      const void *data, size_t size)
{
	struct call *call = malloc(sizeof(*call) + size);
	CUresult result;

	if (!call)
		return CUDA_ERROR_OUT_OF_MEMORY;
	call->run = run;
	memcpy(call->data, data, size);
	pthread_mutex_lock(&channel->call_lock);
	result = (channel->caller ? CUDA_SUCCESS : caller_start(channel))
			 ?: call_queue(channel, call);
	pthread_mutex_unlock(&channel->call_lock);
	if (result)
		free(call);
	return result;
}

/* The rings and the bounce buffers go with the client. */
void channels_release(struct context *context)
{
	struct channel *channel;

	for_each_channel(each, context)
		if (each->caller)
			caller_stop(each->caller);
	while ((channel = context->channels)) {
		context->channels = channel->older;
		free(channel);
	}
}
