// SPDX-License-Identifier: MIT
/*
 * Mapping and unmapping a chunk takes the driver hundreds of microseconds, so an empty one stays
 * idle in case its size is wanted again. It is still charged, and cache.c says for how long.
 *
 * A guarded kernel may touch anything below the end of the highest chunk. So in a guarded context
 * every gap between chunks is plugged with the guest's one scratch granule, and whatever is below
 * that mark changes only while the guest is held, with nothing in flight.
 */
#include "worker/chunk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/ask.h"
#include "worker/stream.h"
#include "worker/window.h"

#define MAX_IDLE_CHUNKS 16
#define MAX_IDLE_BYTES (256 * MIB)

/* Enough for an ordinary backlog to drain. A longer kernel is worked round. */
#define HOLD_PATIENCE (20 * NSEC_PER_MSEC)

static uint64_t high_water(const struct guest *guest)
{
	return guest->chunks.root ? guest->chunks.root->high : guest->window->device_base;
}

static struct chunk *lowest_chunk(const struct guest *guest)
{
	return range_owner(range_next(&guest->chunks, 0), struct chunk, range);
}

static void publish_mark(struct guest *guest)
{
	worker.ops->space_limit(guest->space, high_water(guest) - guest->window->device_base);
}

static void plug(struct guest *guest, const struct range *gap)
{
	struct detail why;

	if (!worker.ops->alias(guest->space, gap->start, gap->size, guest->scratch, BACKEND_GRANULE,
			       &why))
		return;
	/* With a gap below its mark, the guest's next kernel could fault the context. */
	detail_prefix(&why, "cannot back freed addresses for guarded kernels");
	pthread_mutex_lock(&guest->lock);
	guest_fail(guest, &why);
	pthread_mutex_unlock(&guest->lock);
}

static int back(struct guest *guest, const struct range *range, int fd, struct detail *why)
{
	int err = fd < 0 ? worker.ops->map(guest->space, range->start, range->size, why)
			 : worker.ops->alias(guest->space, range->start, range->size, fd,
					     range->size, why);

	if (err)
		detail_prefix(why, "cannot %s %" PRIu64 " MiB of device memory",
			      fd < 0 ? "allocate" : "import", range->size / MIB);
	return err;
}

static void unback(struct guest *guest, const struct chunk *chunk)
{
	if (chunk->imported)
		worker.ops->unalias(guest->space, chunk->range.start, chunk->range.size);
	else
		worker.ops->unmap(guest->space, chunk->range.start, chunk->range.size);
}

/* Return: whether @range is in a gap, and the guest held; if not, it has been put at @mark. */
static bool hold_for_gap(struct guest *guest, struct range *range, uint64_t mark)
{
	const struct window *window = guest->window;
	bool fits_above = range->size <= window->device_base + window->device_size - mark;

	if (range->start >= mark)
		return false;
	if (guest_hold(guest, fits_above ? now_ns() + HOLD_PATIENCE : GPUPLEX_NO_DEADLINE))
		return true;
	range_remove(&guest->chunks, range);
	range_insert(&guest->chunks, range, mark, range->size);
	return false;
}

static int back_guarded(struct guest *guest, struct range *range, uint64_t mark, int fd,
			struct detail *why)
{
	int err;

	/* A second chunk makes gaps possible, and a free must not depend on a GPU with room. */
	if (guest->scratch < 0 && mark != guest->window->device_base) {
		err = worker.ops->scratch_create(worker.be, &guest->scratch, why);
		if (err)
			return err;
	}
	if (hold_for_gap(guest, range, mark)) {
		worker.ops->unalias(guest->space, range->start, range->size);
		err = back(guest, range, fd, why);
		if (err)
			plug(guest, range);
		guest_resume(guest);
		return err;
	}
	err = back(guest, range, fd, why);
	if (!err)
		publish_mark(guest);
	return err;
}

static void unback_guarded(struct guest *guest, const struct chunk *chunk)
{
	uint64_t mark = high_water(guest);

	publish_mark(guest);
	unback(guest, chunk);
	if (chunk->range.start < mark)
		plug(guest, &chunk->range);
	else if (chunk->range.start > mark)
		worker.ops->unalias(guest->space, mark, chunk->range.start - mark);
}

/* Backs it with new memory, or with that behind @fd. */
static int chunk_create(struct guest *guest, uint64_t size, int fd, struct chunk **out,
			struct detail *why)
{
	const struct window *window = guest->window;
	struct chunk *chunk = calloc(1, sizeof(*chunk));
	uint64_t mark = high_water(guest);
	int err;

	if (!chunk)
		return os_fail(why, ENOMEM, "cannot allocate");
	list_init(&chunk->link);
	chunk->imported = fd >= 0;
	if (!range_place(&guest->chunks, &chunk->range, size, window->device_base,
			 window->device_size)) {
		err = -ENOMEM;
		window_explain_full(window, false, size, why);
		detail_prefix(why, "with %" PRIu64 " MiB in use",
			      (uint64_t)guest->usage.memory / MIB);
		goto free_chunk;
	}
	err = worker_guarded() ? back_guarded(guest, &chunk->range, mark, fd, why)
			       : back(guest, &chunk->range, fd, why);
	if (err)
		goto unplace;
	*out = chunk;
	return 0;

unplace:
	range_remove(&guest->chunks, &chunk->range);
free_chunk:
	free(chunk);
	return err;
}

static void idle_remove(struct guest *guest, struct chunk *chunk)
{
	list_del(&chunk->link);
	guest->idle_chunks--;
	guest->idle_bytes -= chunk->range.size;
}

static void idle_destroy(struct guest *guest, struct chunk *chunk)
{
	idle_remove(guest, chunk);
	range_remove(&guest->chunks, &chunk->range);
	if (worker_guarded())
		unback_guarded(guest, chunk);
	else
		unback(guest, chunk);
	/* The broker refunds shared memory when its last user has left. */
	if (chunk->loan)
		worker_tell(WORKER_UNSHARE, guest->id.start, &chunk->loan, sizeof(chunk->loan));
	else
		guest_refund(guest, chunk->range.size, 0);
	free(chunk);
}

/* Unmaps idle chunks, from the front, until no more than @count of @bytes are left. */
static void idle_shrink(struct guest *guest, uint32_t count, uint64_t bytes)
{
	if (guest->idle_chunks <= count && guest->idle_bytes <= bytes)
		return;
	if (worker_guarded() && !guest_hold(guest, now_ns() + HOLD_PATIENCE))
		return;
	list_for_each(struct chunk, chunk, &guest->idle, link)
		if (guest->idle_chunks > count || guest->idle_bytes > bytes)
			idle_destroy(guest, chunk);
	if (worker_guarded())
		guest_resume(guest);
}

static struct chunk *idle_find(struct guest *guest, uint64_t size)
{
	list_for_each(struct chunk, chunk, &guest->idle, link)
		if (chunk->range.size == size && !chunk->loan)
			return chunk;
	return NULL;
}

int chunk_get(struct guest *guest, uint64_t size, struct chunk **out, struct detail *why)
{
	struct chunk *chunk = idle_find(guest, size);
	int err = cache_charge(guest, chunk ? 0 : size, why);

	if (err)
		return err;
	if (chunk)
		idle_remove(guest, chunk);
	else
		err = chunk_create(guest, size, -1, &chunk, why);
	if (err) {
		guest_refund(guest, size, 0);
		return err;
	}
	guest_account(guest, (int64_t)size, 0);
	*out = chunk;
	return 0;
}

int chunk_import(struct guest *guest, int fd, uint64_t size, uint64_t loan, struct chunk **out,
		 struct detail *why)
{
	int err = chunk_create(guest, size, fd, out, why);

	if (!err)
		(*out)->loan = loan;
	return err;
}

void chunk_put(struct guest *guest, struct chunk *chunk)
{
	uint64_t size = chunk->range.size;

	list_del(&chunk->link);
	if (!chunk->imported)
		guest_account(guest, -(int64_t)size, 0);
	if (guest->leaving)
		return;

	guest->idle_chunks++;
	guest->idle_bytes += size;
	if (chunk->loan || size > MAX_IDLE_BYTES) {
		list_add(&guest->idle, &chunk->link);
		idle_shrink(guest, guest->idle_chunks - 1, MAX_IDLE_BYTES);
	} else {
		list_add_tail(&guest->idle, &chunk->link);
		idle_shrink(guest, MAX_IDLE_CHUNKS, MAX_IDLE_BYTES);
	}
	if (guest->idle_chunks)
		cache_lease(guest);
}

void chunks_flush(struct guest *guest)
{
	idle_shrink(guest, 0, 0);
}

void chunks_release(struct guest *guest)
{
	uint64_t end = guest->window->device_base;
	struct chunk *chunk;

	while ((chunk = lowest_chunk(guest))) {
		if (worker_guarded() && chunk->range.start > end)
			worker.ops->unalias(guest->space, end, chunk->range.start - end);
		end = chunk->range.start + chunk->range.size;
		unback(guest, chunk);
		range_remove(&guest->chunks, &chunk->range);
		free(chunk);
	}
	if (guest->scratch >= 0)
		close(guest->scratch);
	guest->scratch = -1;
}
