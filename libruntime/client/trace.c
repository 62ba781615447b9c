// SPDX-License-Identifier: MIT
#include "client/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

void gx_trace_start(struct gx_trace *trace, struct gpuplex_stream *stream,
		    const struct gpuplex_kernel *kernel, const size_t *task)
{
	int used = 0;

	trace->stream = stream;
	trace->kernel = kernel;
	trace->start = 0;
	if (likely(!stream->client->tracing))
		return;
	if (task)
		used = snprintf(trace->label, sizeof(trace->label), "task %zu, ", *task);
	text_escape(trace->label + used, sizeof(trace->label) - used, kernel->name);
	trace->start = now_ns();
}

static double microseconds_since(uint64_t then)
{
	return (double)(now_ns() - then) / NSEC_PER_USEC;
}

/* One call of fprintf(), so that the lines of several threads do not mix. */
#define trace_line(trace, fmt, ...)                                         \
	fprintf(stderr, "gpuplex: %s: +%.1f us: " fmt "\n", (trace)->label, \
		microseconds_since((trace)->start), __VA_ARGS__)

void gx_trace_argument(struct gx_trace *trace, size_t index, const char *type,
		       const struct gpuplex_span *bytes, const uint64_t *address)
{
	uint64_t bits = 0;

	if (likely(!trace->start))
		return;
	if (!address)
		memcpy(&bits, bytes->data, min_u64(bytes->size, sizeof(bits)));
	trace_line(trace, "argument %zu: %s, %zu bytes %s 0x%" PRIx64 "%s", index + 1, type,
		   bytes->size, address ? "at" : "=", address ? *address : bits,
		   !address && bytes->size > sizeof(bits) ? "..." : "");
}

static uint64_t step_begin(const struct gx_trace *trace)
{
	return unlikely(trace->start) ? now_ns() : 0;
}

static int copy_end(struct gx_trace *trace, const char *what, size_t size, uint64_t began, int ret)
{
	if (likely(!began) || ret || !size)
		return ret;
	ret = gpuplex_stream_sync(trace->stream);
	trace_line(trace, "%s of %zu bytes %s %.1f us", what, size, ret ? "failed after" : "took",
		   microseconds_since(began));
	return ret;
}

int gx_trace_upload(struct gx_trace *trace, uint64_t dst, const struct gpuplex_span *src)
{
	uint64_t began = step_begin(trace);

	return copy_end(trace, "upload", src->size, began,
			gx_upload_borrowed(trace->stream, dst, src->data, src->size));
}

int gx_trace_copy_out(struct gx_trace *trace, uint64_t dst, uint64_t src, size_t size)
{
	uint64_t began = step_begin(trace);

	return copy_end(trace, "download", size, began,
			gpuplex_copy(trace->stream, dst, src, size));
}

int gx_trace_download(struct gx_trace *trace, const struct gpuplex_span *dst, uint64_t src)
{
	uint64_t began = step_begin(trace);

	return copy_end(trace, "download", dst->size, began,
			gx_download_in_turn(trace->stream, dst->data, src, dst->size));
}

int gx_trace_launch(struct gx_trace *trace, const struct gpuplex_shape *shape, void *const *args)
{
	uint64_t began = step_begin(trace);
	int ret;

	if (!shape->grid[0])
		return 0;
	ret = gpuplex_launch(trace->stream, trace->kernel, shape, args);
	if (likely(!began) || ret)
		return ret;
	ret = gpuplex_stream_sync(trace->stream);
	trace_line(trace, "launch of %ux%ux%u blocks of %ux%ux%u threads %s %.1f us",
		   shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0], shape->block[1],
		   shape->block[2], ret ? "failed after" : "took", microseconds_since(began));
	return ret;
}
