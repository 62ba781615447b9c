/* SPDX-License-Identifier: MIT */
/* A GPU, as the broker has found it and accounts for it. */
#ifndef BROKER_GPU_H
#define BROKER_GPU_H

#include "broker/broker.h"
#include "util/timer.h"

/**
 * struct gpu - a GPU
 * @broker: whose
 * @info: as the probe described it
 * @arbiter: shares out its time
 * @draining: it takes no new client
 * @open_count: its clients that have not closed or been evicted
 * @used: bytes that clients hold
 * @charged: the same with what workers have cached, and are about to map
 * @changed_at: when that last changed
 * @overhead: bytes that contexts themselves take
 * @measured_cost: the least that the monitor has seen one take, or 0
 * @direct: bytes that others hold
 * @seen: who those are, the largest first; NULL unless the monitor knows
 * @failures: workers that have failed to start since one last did
 * @failure: why the last one failed
 * @retry: pending during the back-off, when no worker is started
 */
struct gpu {
	struct broker *broker;
	struct gpuplex_ioc_gpu info;
	struct arbiter *arbiter;
	bool draining;
	unsigned int open_count;
	uint64_t used, charged, changed_at, overhead, measured_cost, direct;
	struct monitor_gpu *seen;
	unsigned int failures;
	struct detail failure;
	struct event retry;
};

static inline uint64_t gpu_bit(const struct gpu *gpu)
{
	return UINT64_C(1) << gpu->info.index;
}

/* Whether more than one bit is set. */
static inline bool several(uint64_t bits)
{
	return bits & (bits - 1);
}

/* gpu.c */

/** gpu_init() - get a probed GPU ready for contexts; false if there is no memory */
bool gpu_init(struct gpu *gpu, struct broker *broker);
void gpu_release(struct gpu *gpu);

void gpu_started(struct gpu *gpu);
void gpu_start_failed(struct gpu *gpu, struct detail *why);

/** gpu_free() - bytes that nobody holds, or that are only cached */
uint64_t gpu_free(const struct gpu *gpu);

/** gpu_context_cost() - bytes that a new context on it is expected to take */
uint64_t gpu_context_cost(const struct gpu *gpu);

/** check_gpu_choice() - check a request's GPU, which is 0 unless a flag says that it is @named */
int check_gpu_choice(const struct broker *broker, bool named, uint32_t index, struct detail *why);

/* probe.c */

/** broker_probe() - choose the back end and find its GPUs */
int broker_probe(struct broker *broker, struct detail *why);

#endif
