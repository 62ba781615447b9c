/* SPDX-License-Identifier: MIT */
/* Driver streams, and the quicker ways of launching on them. */
#ifndef BACKEND_CUDA_QUEUE_H
#define BACKEND_CUDA_QUEUE_H

#include "backend/backend.h"
#include "nvidia/driver.h"
#include "util/list.h"

#define QUEUE_RECENT_KEYS 16

struct chain;
struct cuda;
struct green;

/**
 * struct backend_queue - a driver stream
 * @cuda: its context
 * @stream: the driver's
 * @green: the SMs that it is held to, or its bank; or NULL
 * @pair: its own chain of a kernel and a signal, or NULL
 * @chains: those that it has borrowed, the last used first
 * @recent: keys of runs that it had no chain for
 * @misses: how many such runs there have been
 */
struct backend_queue {
	struct cuda *cuda;
	CUstream stream;
	struct green *green;
	struct chain *pair;
	struct list chains;
	uint64_t recent[QUEUE_RECENT_KEYS];
	unsigned int misses;
};

/* Declares the "extra" of a launch whose arguments are packed. */
#define PACKED_ARGS(name, args, size)                                                       \
	void *name[] = { u64_to_ptr(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT), (void *)(args), \
			 u64_to_ptr(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT), &(size),           \
			 u64_to_ptr(CU_LAUNCH_PARAM_END_AS_INT) }

/* queue.c */
int cuda_queue_create_kind(struct backend *be, const struct backend_queue_kind *kind,
			   struct backend_queue **out, struct detail *why);
void cuda_queue_destroy(struct backend_queue *queue);

/** cuda_priority() - the driver's number for -1, 0 or 1 */
int cuda_priority(int priority);

/* chain.c */

/** chains_start() - make the chains that queues borrow; @signal is the built-in kernel */
int chains_start(struct cuda *cuda, CUfunction signal, struct detail *why);

/** chain_create_pair() - make @queue->pair; stalls */
int chain_create_pair(struct backend_queue *queue, struct detail *why);

/** chains_forget() - take every client's kernel out of the chains; the GPU is quiet */
void chains_forget(void);

unsigned int cuda_launch_run(struct backend_queue *queue, const struct backend_launch *launches,
			     unsigned int count);
bool cuda_launch_and_signal(struct backend_queue *queue, const struct backend_launch *launch,
			    const struct backend_store *stores, unsigned int count);
void cuda_queue_idle(struct backend_queue *queue);

/* green.c */

/** greens_start() - fill in &backend.groups, which stays 0 where the SMs cannot be split */
void greens_start(struct cuda *cuda);

/** green_stream_create() - give @queue a stream on the SMs, or in the bank, of @kind; stalls */
int green_stream_create(struct backend_queue *queue, const struct backend_queue_kind *kind,
			struct detail *why);

/** green_put() - one of its streams has been destroyed */
void green_put(struct green *green);

#endif
