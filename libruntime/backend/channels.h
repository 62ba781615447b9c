/* SPDX-License-Identifier: MIT */
/* The hardware channels of a shared context, for NVIDIA's driver and for the simulator's mimicry. */
#ifndef BACKEND_CHANNELS_H
#define BACKEND_CHANNELS_H

#include <stdlib.h>

#include "util/util.h"

#define CHANNELS_VARIABLE "CUDA_DEVICE_MAX_CONNECTIONS"
#define MAX_CHANNELS 32

/*
 * Whatever waits for earlier work on its stream blocks a channel. The driver looks for one that
 * is not blocked, but is slow to see that; with none, it takes the oldest.
 */
#define MIN_SPARE_CHANNELS 4

/** channels_wanted() - as many as there can be, unless the environment asks for fewer */
static inline unsigned int channels_wanted(void)
{
	const char *text = getenv(CHANNELS_VARIABLE);
	uint64_t asked = text ? strtoull(text, NULL, 10) : 0;

	return min_u64(asked ?: MAX_CHANNELS, MAX_CHANNELS);
}

/** channels_usable() - &backend.channels of a context that has those */
static inline unsigned int channels_usable(void)
{
	unsigned int all = channels_wanted();

	return max_u64(less_or_zero(all, max_u64(all / 4, MIN_SPARE_CHANNELS)), 2);
}

#endif
