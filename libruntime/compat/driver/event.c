// SPDX-License-Identifier: MIT
/* Events: a point in a channel, and the GPU's time there. */
#include <stdlib.h>

#include "compat/driver/graph.h"

#define STAMPS_PER_PAGE 512

/**
 * struct stamp - a place for the GPU to store its clock
 * @node: among its context's unused stamps
 * @time: in a host buffer
 * @written: until this passes, the GPU may still store there
 */
struct stamp {
	struct list node;
	uint64_t *time;
	struct point written;
};

struct stamp_page {
	struct list node;
	struct stamp stamps[STAMPS_PER_PAGE];
};

static CUresult stamps_grow(struct context *context)
{
	struct stamp_page *page = calloc(1, sizeof(*page));
	void *times;
	int ret;

	if (!page)
		return CUDA_ERROR_OUT_OF_MEMORY;
	ret = gpuplex_host_alloc(context->client, STAMPS_PER_PAGE * sizeof(uint64_t), &times, NULL);
	if (ret) {
		free(page);
		return result_of(context, ret);
	}
	for (int i = 0; i < STAMPS_PER_PAGE; i++) {
		page->stamps[i].time = (uint64_t *)times + i;
		list_add(&context->stamps, &page->stamps[i].node);
	}
	list_add(&context->stamp_pages, &page->node);
	return CUDA_SUCCESS;
}

/* Makes the first stamp one that is free, if it can. One stream's may be held up for long. */
static bool stamps_turn(struct context *context)
{
	for (int i = 0; i < STAMPS_PER_PAGE && !list_empty(&context->stamps); i++) {
		struct stamp *first = container_of(context->stamps.next, struct stamp, node);

		if (point_passed(first->written))
			return true;
		list_del(&first->node);
		list_add_tail(&context->stamps, &first->node);
	}
	return false;
}

/* Each record takes another stamp, since the last one's store may be yet to come. */
static CUresult stamp_take(struct context *context, struct stamp **out)
{
	CUresult result;

	pthread_mutex_lock(&context->lock);
	result = stamps_turn(context) ? CUDA_SUCCESS : stamps_grow(context);
	if (!result)
		*out = list_pop(&context->stamps, struct stamp, node);
	pthread_mutex_unlock(&context->lock);
	return result;
}

void stamps_release(struct context *context)
{
	struct stamp_page *page;

	list_init(&context->stamps);
	while ((page = list_pop(&context->stamp_pages, struct stamp_page, node)))
		free(page);
}

static void event_set(struct event *event, struct point point, struct stamp *stamp)
{
	struct context *context = event->object.context;

	pthread_mutex_lock(&context->lock);
	if (event->stamp) {
		event->stamp->written = event->point;
		list_add_tail(&context->stamps, &event->stamp->node);
	}
	event->point = point;
	event->stamp = stamp;
	event->capture = 0;
	pthread_mutex_unlock(&context->lock);
}

static struct point event_point(struct event *event)
{
	struct point point;

	pthread_mutex_lock(&event->object.context->lock);
	point = event->point;
	pthread_mutex_unlock(&event->object.context->lock);
	return point;
}

static void event_release(void *object)
{
	struct event *event = object;

	event_set(event, (struct point){ 0 }, NULL);
	node_set_clear(&event->tail);
	if (event->beacon)
		beacon_put(event->beacon);
}

static OBJECT_TYPE(event_type, struct event, event_release);

CUresult event_get(CUevent handle, struct event **out)
{
	*out = object_of(handle, &event_type);
	return *out ? context_check((*out)->object.context) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult event_record(struct channel *channel, CUevent handle)
{
	struct context *context = channel->context;
	struct stamp *stamp = NULL;
	struct point point = { 0 };
	struct event *event;
	CUresult result = event_get(handle, &event);

	if (result || event->object.context != context)
		return result ?: CUDA_ERROR_INVALID_HANDLE;
	if (event->beacon) {
		event->capture = 0;
		return beacon_record(event->beacon, channel);
	}
	if (!(event->flags & CU_EVENT_DISABLE_TIMING))
		result = stamp_take(context, &stamp)
				 ?: result_of(context, gpuplex_timestamp(channel->ring,
									 ptr_to_u64(stamp->time)));
	if (!result)
		result = channel_mark(channel, &point);
	event_set(event, point, stamp);
	return result;
}

CUresult event_await(struct channel *channel, CUevent handle)
{
	struct event *event;
	CUresult result = event_get(handle, &event);

	if (result)
		return result;
	return event->beacon ? beacon_await(event->beacon, channel)
			     : channel_after(channel, event_point(event));
}

/* An event for several processes is made anew, unless it comes @from another. */
static CUresult event_create(CUevent *out, unsigned int flags, const CUipcEventHandle *from)
{
	struct context *context;
	struct event *event;
	CUresult result = context_current(&context);

	if (result)
		return result;
	event = object_create(&event_type, context);
	if (!event)
		return CUDA_ERROR_OUT_OF_MEMORY;
	event->flags = flags;
	if (flags & CU_EVENT_INTERPROCESS)
		result = from ? beacon_import(from, &event->beacon) : beacon_create(&event->beacon);
	result = result ?: answer(out, (CUevent)event);
	if (result)
		object_destroy(event);
	return result;
}

CUresult cuEventCreate(CUevent *out, unsigned int flags)
{
	if ((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)) ||
	    ((flags & CU_EVENT_INTERPROCESS) && !(flags & CU_EVENT_DISABLE_TIMING)))
		return CUDA_ERROR_INVALID_VALUE;
	return event_create(out, flags, NULL);
}

CUresult cuIpcOpenEventHandle(CUevent *out, CUipcEventHandle handle)
{
	return event_create(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, &handle);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *out, CUevent handle)
{
	struct event *event;
	CUresult result = out ? event_get(handle, &event) : CUDA_ERROR_INVALID_VALUE;

	if (result || !event->beacon)
		return result ?: CUDA_ERROR_INVALID_HANDLE;
	beacon_export(event->beacon, out);
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
	struct event *event;
	CUresult result = event_get(handle, &event);

	if (event && !driver_check())
		object_destroy(event);
	return result;
}

/*
 * Under capture, recording and waiting make edges of the graph. With the flag "external"
 * they make nodes, as other work does.
 */
CUresult cuEventRecordWithFlags(CUevent handle, CUstream on, unsigned int flags)
{
	struct stream *stream;
	struct event *event;
	CUresult result = event_get(handle, &event) ?: stream_get(on, &stream);

	if (result || (flags & ~CU_EVENT_RECORD_EXTERNAL))
		return result ?: CUDA_ERROR_INVALID_VALUE;
	if (stream->capture && !flags)
		return capture_record(stream, event);
	if (!stream->capture && flags)
		return CUDA_ERROR_ILLEGAL_STATE;
	return stream_submit(on,
			     &(struct work){ CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = handle });
}

CUresult cuEventRecord(CUevent handle, CUstream on)
{
	return cuEventRecordWithFlags(handle, on, 0);
}

CUresult cuStreamWaitEvent(CUstream on, CUevent handle, unsigned int flags)
{
	struct stream *stream;
	struct event *event;
	CUresult result = stream_get(on, &stream) ?: event_get(handle, &event);

	if (result || (flags & ~CU_EVENT_WAIT_EXTERNAL))
		return result ?: CUDA_ERROR_INVALID_VALUE;
	if (event->capture || (stream->capture && !flags))
		return capture_await(stream, event);
	return stream_submit(on, &(struct work){ CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = handle });
}

static CUresult event_wait(CUevent handle, uint64_t deadline)
{
	struct event *event;
	CUresult result = event_get(handle, &event) ?: capture_forbid_event(event);

	if (result)
		return result;
	return event->beacon ? beacon_wait(event->beacon, deadline)
				       ?: context_check(event->object.context)
			     : point_wait(event_point(event), deadline);
}

CUresult cuEventSynchronize(CUevent handle)
{
	return event_wait(handle, GPUPLEX_NO_DEADLINE);
}

CUresult cuEventQuery(CUevent handle)
{
	return event_wait(handle, 0);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent from, CUevent to)
{
	struct event *start, *end;
	CUresult result = event_get(from, &start) ?: event_get(to, &end) ?:
				  capture_forbid_event(start) ?: capture_forbid_event(end);

	if (result)
		return result;
	if (!start->stamp || !end->stamp || start->object.context != end->object.context)
		return CUDA_ERROR_INVALID_HANDLE;
	return cuEventQuery(from) ?: cuEventQuery(to) ?:
		       answer(milliseconds,
			      (double)(int64_t)(*end->stamp->time - *start->stamp->time) /
				      NSEC_PER_MSEC);
}
