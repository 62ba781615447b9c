/* SPDX-License-Identifier: MIT */
/*
 * A worker: one process, one context, and the clients in it, which it calls guests.
 *
 * Threads
 *  main       reads the broker's socket, and handles the requests that cannot block
 *  service    run everything else, one job of a guest at a time (service.c)
 *  submit     feed streams to the GPU (submitter.c)
 *  wake       wake clients for a busy submitter (waker.c)
 *  rack       makes lanes of a new kind, and ends (rack.c)
 *  leases     ends the leases on cached memory, and answers trims (cache.c)
 *  janitor    makes the deferred calls that would stall a busy GPU (janitor.c)
 *
 * A guest's lock is never held across a call that enters the driver. It nests inside
 * the lock of the list of guests, and outside every other.
 */
#ifndef WORKER_WORKER_H
#define WORKER_WORKER_H

#include "worker/protocol.h"

/**
 * struct worker - constant once the worker is ready
 * @setup: its orders
 * @ops: the back end
 * @be: the context
 */
struct worker {
	struct worker_setup setup;
	const struct backend_ops *ops;
	struct backend *be;
};

extern struct worker worker;

static inline const struct gpuplex_ioc_gpu *worker_gpu(void)
{
	return &worker.setup.backend.gpu;
}

static inline bool worker_guarded(void)
{
	return worker.setup.backend.guarded;
}

/** worker_thread_enter() - let the calling thread use the back end */
void worker_thread_enter(void);

/** worker_send() - send a message to the broker, which is always reading */
void worker_send(const struct gpuplex_msg *msg, const void *payload, size_t size);

/** worker_tell() - send a message of @type about @client, or about nobody if that is 0 */
void worker_tell(uint32_t type, uint64_t client, const void *payload, size_t size);

/** worker_exit() - end at once; the driver's own clean-up could wait for a kernel */
_Noreturn void worker_exit(int status);

#endif
