// SPDX-License-Identifier: MIT
/*
 * Copies from and to ordinary memory, in pieces that pass through staging buffers. The bus
 * is several times as fast as one thread's memcpy(), so several threads share a large one.
 */
#include <inttypes.h>
#include <string.h>

#include "client/staging.h"

#define MAX_THREADS 8
/* Starting a thread takes about as long as copying half a MiB. */
#define BYTES_PER_THREAD (4 * MIB)
/* Less is on the bus for hardly longer than the next thread takes to wake for its turn. */
#define BYTES_PER_TURN (4 * MIB)

/**
 * struct transfer - a copy that threads take pieces of
 * @stream: where the pieces are queued
 * @run: moves pieces until none is left
 * @host: the ordinary memory
 * @device: the other end
 * @size: bytes
 * @piece: most bytes in a piece
 * @next: where the next piece starts
 * @failed: set by the first thread to fail, which then fills in @why
 * @why: a thread's own gx_why() ends with it
 */
struct transfer {
	struct gpuplex_stream *stream;
	int (*run)(struct transfer *transfer);
	char *host;
	uint64_t device;
	size_t size;
	size_t piece;
	atomic_size_t next;
	atomic_bool failed;
	struct detail why;
};

struct piece {
	struct gx_chunk *chunk;
	size_t offset;
	size_t size;
};

/* Claims the next piece and a chunk for it; the chunk is NULL if there is none. */
static int piece_take(struct transfer *transfer, struct piece *piece)
{
	piece->chunk = NULL;
	piece->offset = atomic_fetch_add(&transfer->next, transfer->piece);
	if (piece->offset >= transfer->size || transfer->failed)
		return 0;
	piece->size = min_u64(transfer->piece, transfer->size - piece->offset);
	/* The stream would drop all the rest, so say why now. */
	if (gx_ring_failed(&transfer->stream->ring, UINT64_MAX)) {
		int ret = gpuplex_stream_sync(transfer->stream);

		if (ret)
			return ret;
	}
	return gx_chunk_take(transfer->stream, piece->size, &piece->chunk);
}

static int upload_pieces(struct transfer *transfer)
{
	/* A lone piece's buffer is not wanted back at any particular time. */
	uint16_t flags = transfer->size > transfer->piece ? GPUPLEX_CMD_PROMPT : 0;

	for (;;) {
		struct piece piece;
		int ret = piece_take(transfer, &piece);

		if (!piece.chunk)
			return ret;
		memcpy(piece.chunk->host, transfer->host + piece.offset, piece.size);
		ret = gx_copy(transfer->stream, transfer->device + piece.offset,
			      piece.chunk->address, piece.size, flags, &piece.chunk->fence);
		gx_chunk_put(piece.chunk);
		if (ret)
			return ret;
	}
}

/* Keeps one piece on the bus while it copies out the one before. */
static int download_pieces(struct transfer *transfer)
{
	struct piece next, due = { 0 };
	int ret;

	do {
		ret = piece_take(transfer, &next);
		if (next.chunk)
			ret = gx_copy(transfer->stream, next.chunk->address,
				      transfer->device + next.offset, next.size, GPUPLEX_CMD_PROMPT,
				      &next.chunk->fence);
		if (due.chunk) {
			if (!ret)
				ret = gpuplex_stream_wait(transfer->stream, due.chunk->fence,
							  GPUPLEX_NO_DEADLINE);
			if (!ret)
				memcpy(transfer->host + due.offset, due.chunk->host, due.size);
			gx_chunk_put(due.chunk);
		}
		due = next;
	} while (due.chunk && !ret);
	if (due.chunk)
		gx_chunk_put(due.chunk);
	return ret;
}

static void *transfer_thread(void *arg)
{
	struct transfer *transfer = arg;

	if (transfer->run(transfer) && !atomic_exchange(&transfer->failed, true))
		transfer->why = *gx_why();
	return NULL;
}

/* Leaves a share of the CPUs to the worker. A thread that cannot start is not missed. */
static int transfer_share(struct transfer *transfer)
{
	struct gpuplex *client = transfer->stream->client;
	size_t wanted = transfer->size / BYTES_PER_THREAD, share, count = 0;
	pthread_t helpers[MAX_THREADS - 1];

	if (wanted < 2 || client->cpus < 2 || client->frugal)
		return transfer->run(transfer);
	/* Or all the threads would spin behind whatever is queued. */
	if (transfer->run == download_pieces) {
		int ret = gpuplex_stream_wait(transfer->stream, transfer->stream->queued,
					      GPUPLEX_NO_DEADLINE);

		if (ret)
			return ret;
	}
	share = client->cpus / (++client->transfers + 1);
	wanted = min_u64(wanted, clamp_u64(share, 2, MAX_THREADS));
	while (count < wanted - 1 && gx_thread_start(&helpers[count], transfer_thread, transfer))
		count++;

	transfer_thread(transfer);
	while (count)
		pthread_join(helpers[--count], NULL);
	client->transfers--;
	if (!transfer->failed)
		return 0;
	*gx_why() = transfer->why;
	return detail_errno(&transfer->why);
}

static int transfer_try(struct gpuplex_stream *stream, int (*run)(struct transfer *transfer),
			void *host, uint64_t device, size_t size)
{
	struct transfer transfer = {
		.stream = stream,
		.run = run,
		.host = host,
		.device = device,
		.size = size,
		.piece = size < GX_CHUNK_LARGE || stream->client->frugal ? GX_CHUNK_SMALL
									 : GX_CHUNK_LARGE,
	};
	struct gx_region region;
	int ret = gx_check(stream->client);

	if (ret || size <= transfer.piece)
		return ret ? ret : run(&transfer);
	/*
	 * The worker sees only pieces, so it cannot tell that they cross from one allocation
	 * into the next. Where we do not know the allocation, they go in order, and the
	 * first bad one stops the rest.
	 */
	if (!gx_region_find(stream->client, device, &region))
		return run(&transfer);
	if (size > region.range.size - (device - region.range.start))
		return gx_fail(EFAULT,
			       "%zu bytes at %#" PRIx64 " pass the end of the %" PRIu64
			       " bytes allocated at %#" PRIx64,
			       size, device, region.range.size, region.range.start);
	return transfer_share(&transfer);
}

/* A quota on pinned memory makes a transfer slower, as long as it leaves two small buffers. */
static int transfer_run(struct gpuplex_stream *stream, int (*run)(struct transfer *transfer),
			void *host, uint64_t device, size_t size)
{
	/* Read first: other threads may meet the quota while this try is still a lavish one. */
	bool frugal = stream->client->frugal;
	int ret = transfer_try(stream, run, host, device, size);

	if (ret != -EDQUOT || frugal)
		return ret;
	stream->client->frugal = true;
	ret = gpuplex_stream_sync(stream);
	if (ret)
		return ret;
	gx_chunks_trim(stream->client);
	return transfer_try(stream, run, host, device, size);
}

int gx_span_check(const struct gpuplex_span *span)
{
	/* More than any address space, and so little that sums of sizes cannot overflow. */
	uint64_t most = min_u64(UINT64_C(1) << 48, UINTPTR_MAX - (uintptr_t)span->data);

	if (span->size > most || (span->size && !span->data))
		return gx_fail(EFAULT, "there cannot be %zu bytes at %#" PRIx64, span->size,
			       ptr_to_u64(span->data));
	return 0;
}

/* Whether @size bytes at @host lie in a host buffer, where commands know them by that address. */
static bool is_pinned(struct gpuplex *client, const void *host, size_t size)
{
	struct gx_region region;

	return client->reserved && gx_region_find(client, ptr_to_u64(host), &region) &&
	       region.host && size <= region.range.size - (ptr_to_u64(host) - region.range.start);
}

/* Pointers that the GPU gave look like ours, and to follow one would be a crash. */
static int host_check(const struct gpuplex *client, const void *host, size_t size)
{
	if (client->reserved &&
	    ptr_to_u64(host) - client->attach.device_base < client->attach.device_size)
		return gx_fail(EFAULT, "%p is device memory; use gpuplex_copy()", host);
	return gx_span_check(&(struct gpuplex_span){ (void *)host, size });
}

int gpuplex_upload(struct gpuplex_stream *stream, uint64_t dst, const void *src, size_t size)
{
	int ret = size ? host_check(stream->client, src, size) : gx_check(stream->client);

	if (ret || !size)
		return ret;
	if (size <= GPUPLEX_MAX_INLINE)
		return gx_write(stream, dst, src, size);
	return transfer_run(stream, upload_pieces, (void *)src, dst, size);
}

static int copy_and_wait(struct gpuplex_stream *stream, uint64_t dst, uint64_t src, size_t size)
{
	uint64_t fence;
	int ret = gx_copy(stream, dst, src, size, GPUPLEX_CMD_PROMPT, &fence);

	return ret ? ret : gpuplex_stream_wait(stream, fence, GPUPLEX_NO_DEADLINE);
}

int gpuplex_download(struct gpuplex_stream *stream, void *dst, uint64_t src, size_t size)
{
	int ret;

	if (!size)
		return gpuplex_stream_sync(stream);
	ret = host_check(stream->client, dst, size);
	if (ret)
		return ret;
	if (!is_pinned(stream->client, dst, size))
		return transfer_run(stream, download_pieces, dst, src, size);
	return copy_and_wait(stream, ptr_to_u64(dst), src, size);
}

/*
 * Copies that share a direction of the bus all end late and together, and then so does what
 * follows them, while the bus idles. So they take turns. Queueing the next before the last has
 * ended is slower.
 */
static int copy_in_turn(struct gpuplex_stream *stream, pthread_mutex_t *turn, uint64_t dst,
			uint64_t src, size_t size)
{
	int ret;

	pthread_mutex_lock(turn);
	ret = copy_and_wait(stream, dst, src, size);
	pthread_mutex_unlock(turn);
	return ret;
}

int gx_upload_borrowed(struct gpuplex_stream *stream, uint64_t dst, const void *src, size_t size)
{
	if (!size || !is_pinned(stream->client, src, size))
		return gpuplex_upload(stream, dst, src, size);
	if (size < BYTES_PER_TURN)
		return gpuplex_copy(stream, dst, ptr_to_u64(src), size);
	return copy_in_turn(stream, &stream->client->upload_turn, dst, ptr_to_u64(src), size);
}

int gx_download_in_turn(struct gpuplex_stream *stream, void *dst, uint64_t src, size_t size)
{
	int ret;

	if (size < BYTES_PER_TURN || !is_pinned(stream->client, dst, size))
		return gpuplex_download(stream, dst, src, size);
	/* Or the turn would be held for as long as the kernel runs. */
	ret = gpuplex_stream_sync(stream);
	if (ret)
		return ret;
	return copy_in_turn(stream, &stream->client->download_turn, ptr_to_u64(dst), src, size);
}
