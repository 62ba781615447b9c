/* SPDX-License-Identifier: MIT */
/* The reading side of a ring. The client may write anything to it, at any time. */
#ifndef WORKER_RING_H
#define WORKER_RING_H

#include "util/detail.h"

/**
 * struct ring - a ring, and the truth about it
 * @shared: the header; nothing that is read from it is trusted
 * @data: the records
 * @size: bytes at @data, a power of two
 * @head: bytes read
 * @tail: bytes written, as last seen and checked
 * @counted: how far ring_backlog() has looked
 * @records: how many begin before that
 */
struct ring {
	struct gpuplex_ring *shared;
	unsigned char *data;
	uint64_t size;
	uint64_t head;
	uint64_t tail;
	uint64_t counted;
	uint64_t records;
};

/** ring_init() - take over GPUPLEX_RING_DATA + @size bytes at @memory */
void ring_init(struct ring *ring, void *memory, uint64_t size);

/** ring_refresh() - move @ring->tail up to the client's; -EINVAL if that makes no sense */
int ring_refresh(struct ring *ring, struct detail *why);

/**
 * ring_peek() - copy out the record at the head of a ring that is not empty
 * @ring: the ring
 * @record: room for GPUPLEX_MAX_RECORD bytes
 * @why: explains a failure
 *
 * Return: 0, or -EINVAL if its size makes no sense.
 */
int ring_peek(const struct ring *ring, struct gpuplex_cmd *record, struct detail *why);

/** ring_backlog() - how many records are not yet read, after @read that are; only for show */
uint64_t ring_backlog(struct ring *ring, uint64_t read);

/** ring_append() - write records to a ring of the worker's own that has room for them */
void ring_append(struct ring *ring, const void *records, size_t size);

/** ring_want_kick() - ask for a kick or stop asking; a look at the ring after asking is safe */
void ring_want_kick(struct ring *ring, bool wanted);

/** ring_publish_error() - do this before the fence passes @fence; an @error of 0 clears it */
void ring_publish_error(struct ring *ring, uint32_t error, uint64_t fence);

/** ring_wake() - wake the client's threads that sleep on the ring, if @fence is enough for one */
void ring_wake(struct ring *ring, uint64_t fence);

/** record_check_size() - whether a record that claims @size bytes can be in @available */
int record_check_size(uint32_t size, uint64_t available, struct detail *why);

static inline uint64_t ring_shared_tail(const struct ring *ring)
{
	/* Pairs with the client's release: the records below the tail are complete. */
	return __atomic_load_n(&ring->shared->tail, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_shared_fence(const struct ring *ring)
{
	return __atomic_load_n(&ring->shared->fence, __ATOMIC_RELAXED);
}

static inline uint64_t ring_shared_gate(const struct ring *ring)
{
	return __atomic_load_n(&ring->shared->gate, __ATOMIC_ACQUIRE);
}

static inline void ring_publish_head(struct ring *ring)
{
	/* The client overwrites what is below the head, so our reads must come first. */
	__atomic_store_n(&ring->shared->head, ring->head, __ATOMIC_RELEASE);
}

/* Only while the GPU has no write of this fence pending. */
static inline void ring_publish_fence(struct ring *ring, uint64_t fence)
{
	__atomic_store_n(&ring->shared->fence, fence, __ATOMIC_RELEASE);
}

#endif
