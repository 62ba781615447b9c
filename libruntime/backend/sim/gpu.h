/* SPDX-License-Identifier: MIT */
/* The simulated GPU. */
#ifndef SIM_GPU_H
#define SIM_GPU_H

#include <pthread.h>
#include <stdatomic.h>

#include "backend/backend.h"
#include "backend/sim/decode.h"
#include "util/list.h"
#include "util/range.h"

#define SIM_MULTIPROCESSORS 16
#define SIM_MAX_THREADS 1024
#define SIM_MAX_WARPS (SIM_MAX_THREADS / SIM_LANES)
#define SIM_MAX_STATIC_SHARED (48 * KIB)
#define SIM_MAX_CONST (64 * KIB)
#define SIM_MAX_STACK (512 * KIB) /* of a thread: local memory, and the registers of its calls */
#define SIM_CUDA_VERSION 13000

/* Those of CUdevice_attribute that the simulator itself reads. */
enum sim_attribute {
	SIM_THREADS_PER_SM = 39,
	SIM_SHARED_PER_SM = 81,
	SIM_BLOCKS_PER_SM = 106,
	SIM_RESERVED_SHARED = 111,
};

/**
 * struct sim_gpu - an open context
 * @base: as the worker sees it
 * @config: its settings
 * @props: what probing says of it
 * @isa: the handlers to use
 * @mapped: bytes of device memory in use
 * @grids: launches so far, for %gridid
 * @lock: guards @ready and every queue
 * @work: signalled when a queue becomes ready
 * @ready: queues that a runner should look at, the longest waiting first
 * @backed_lock: guards @backed
 * @backed: in a guarded context, all that is mapped or pinned. As on a real GPU, a kernel can
 *	reach any of it, and only the guard keeps clients apart.
 */
struct sim_gpu {
	struct backend base;
	struct backend_config config;
	struct gpuplex_ioc_gpu props;
	enum sim_isa isa;
	_Atomic uint64_t mapped;
	_Atomic uint64_t grids;
	pthread_mutex_t lock;
	pthread_cond_t work;
	struct list ready;
	pthread_mutex_t backed_lock;
	struct range_tree backed;
};

static inline struct sim_gpu *sim_gpu_of(struct backend *be)
{
	return container_of(be, struct sim_gpu, base);
}

/** sim_gpu_describe() - fill in the zeroed @props for GPU @index of @config */
int sim_gpu_describe(const struct sim_config *config, uint32_t index, struct gpuplex_ioc_gpu *props,
		     struct detail *why);

/** sim_gpu_occupancy() - how many blocks of @threads and @shared bytes fit on one SM */
uint32_t sim_gpu_occupancy(const struct sim_gpu *gpu, uint32_t threads, uint64_t shared);

/** sim_gpu_charge() - take @size bytes of device memory, or fail with ENOMEM */
int sim_gpu_charge(struct sim_gpu *gpu, uint64_t size, struct detail *why);

/** sim_explain() - fill in @why with @result, its errno and a sentence */
void sim_explain(struct detail *why, CUresult result, const char *fmt, ...) PRINTF_LIKE(3, 4);

/** sim_fail() - sim_explain(), yielding the negative errno */
#define sim_fail(why, result, ...) (sim_explain(why, result, __VA_ARGS__), detail_errno(why))
#define sim_no_memory(why) \
	sim_fail(why, CUDA_ERROR_OUT_OF_MEMORY, "the simulator is out of host memory")

/** sim_alloc_rows() - zeroed memory that is aligned for rows, for free(); or NULL */
void *sim_alloc_rows(size_t size);

#endif
