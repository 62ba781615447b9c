// SPDX-License-Identifier: MIT
#include "backend/sim/gpu.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "nvidia/result.h"

#define EIGHT_BITS(one, from)                                                                      \
	one << (from), one << (from + 1), one << (from + 2), one << (from + 3), one << (from + 4), \
		one << (from + 5), one << (from + 6), one << (from + 7)
#define LANE_BITS(one) \
	EIGHT_BITS(one, 0), EIGHT_BITS(one, 8), EIGHT_BITS(one, 16), EIGHT_BITS(one, 24)

const uint32_t sim_lane_bit[SIM_LANES] = { LANE_BITS(UINT32_C(1)) };
const uint64_t sim_lane_bit64[SIM_LANES] = { LANE_BITS(UINT64_C(1)) };

/* What one SM of each architecture holds. Shared memory is in KiB. */
static const struct architecture {
	uint16_t arch, threads, blocks, shared, block_shared;
} architectures[] = {
	{ 50, 2048, 32, 64, 48 },   { 52, 2048, 32, 96, 48 },	{ 53, 2048, 32, 64, 48 },
	{ 60, 2048, 32, 64, 48 },   { 61, 2048, 32, 96, 48 },	{ 62, 2048, 32, 64, 48 },
	{ 70, 2048, 32, 96, 96 },   { 72, 2048, 32, 96, 96 },	{ 75, 1024, 16, 64, 64 },
	{ 80, 2048, 32, 164, 163 }, { 86, 1536, 16, 100, 99 },	{ 87, 1536, 16, 164, 163 },
	{ 89, 1536, 24, 100, 99 },  { 90, 2048, 32, 228, 227 },
};

/* By CUdevice_attribute: those that are the same for every architecture. */
static const int32_t common_attributes[GPUPLEX_GPU_ATTRIBUTES] = {
	[1] = SIM_MAX_THREADS,
	[2] = 1024,
	1024,
	64, /* block */
	[5] = INT32_MAX,
	65535,
	65535, /* grid */
	[8] = SIM_MAX_STATIC_SHARED,
	[9] = SIM_MAX_CONST,
	[10] = SIM_LANES,
	[11] = INT32_MAX, /* pitch */
	[12] = 65536, /* registers in a block */
	[13] = 1000000, /* kHz: %clock counts nanoseconds */
	[14] = GPUPLEX_MEM_ALIGN, /* of a texture */
	[15] = 1, /* copies overlap kernels */
	[16] = SIM_MULTIPROCESSORS,
	[19] = 1, /* maps host memory */
	[21] = 131072,
	131072,
	65536,
	16384,
	16384,
	16384, /* textures in 1-D, 2-D and 3-D */
	[27] = 32768,
	32768,
	2048, /* layered 2-D textures */
	[30] = GPUPLEX_MEM_ALIGN, /* of a surface */
	[31] = 1, /* concurrent kernels */
	[36] = 1000000,
	128, /* memory's kHz and bus width */
	[38] = 4 * MIB, /* L2 cache */
	[40] = 2, /* copy engines */
	[41] = 1, /* unified addressing */
	[42] = 32768,
	2048, /* layered 1-D textures */
	[51] = 32, /* alignment of a texture's pitch */
	[52] = 32768,
	32768,
	2046, /* cubemaps, and layered ones */
	[55] = 32768,
	131072,
	65536,
	16384,
	16384,
	16384, /* surfaces in 1-D, 2-D and 3-D */
	[61] = 32768,
	2048,
	32768,
	32768,
	2048, /* layered surfaces */
	[66] = 32768,
	32768,
	2046, /* cubemap surfaces */
	[69] = 1 << 28,
	131072,
	65000,
	2097120, /* textures in linear memory */
	[79] = 1,
	1, /* L1 caches global and local memory */
	[82] = 65536, /* registers in an SM */
	[87] = 2, /* f32 against f64 speed */
	[90] = 1, /* preemption */
	[91] = 1, /* host pointers work on the device */
	[95] = 1, /* cooperative launches */
	[99] = 1, /* host memory can be registered */
};

int sim_gpu_describe(const struct sim_config *config, uint32_t index, struct gpuplex_ioc_gpu *props,
		     struct detail *why)
{
	const struct architecture *sm = NULL;
	int32_t *attributes = props->attributes;

	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i].arch == config->arch)
			sm = &architectures[i];
	if (!sm)
		return sim_fail(
			why, CUDA_ERROR_INVALID_VALUE,
			"the simulator has no arch %" PRIu64
			"; it has 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89 and 90",
			config->arch);

	memcpy(attributes, common_attributes, sizeof(common_attributes));
	attributes[SIM_THREADS_PER_SM] = sm->threads;
	attributes[75] = sm->arch / 10;
	attributes[76] = sm->arch % 10;
	attributes[SIM_SHARED_PER_SM] = sm->shared * KIB;
	attributes[97] = sm->block_shared * KIB;
	attributes[SIM_BLOCKS_PER_SM] = sm->blocks;
	attributes[SIM_RESERVED_SHARED] = sm->arch >= 80 ? KIB : 0;

	props->index = index;
	props->flags = GPUPLEX_GPU_SIMULATED;
	props->memory = config->memory;
	memcpy(props->uuid, "gpuplex-sim", sizeof("gpuplex-sim"));
	props->uuid[14] = sm->arch;
	props->uuid[15] = index;
	snprintf(props->name, sizeof(props->name), "gpuplex simulator (sm_%u)", sm->arch);
	props->arch = sm->arch;
	props->multiprocessors = SIM_MULTIPROCESSORS;
	props->max_threads = SIM_MAX_THREADS;
	props->max_shared = attributes[97];
	memcpy(props->max_block, &attributes[2], sizeof(props->max_block));
	memcpy(props->max_grid, &attributes[5], sizeof(props->max_grid));
	props->driver_version = SIM_CUDA_VERSION;
	return 0;
}

uint32_t sim_gpu_occupancy(const struct sim_gpu *gpu, uint32_t threads, uint64_t shared)
{
	const int32_t *attributes = gpu->props.attributes;
	uint64_t blocks = min_u64(attributes[SIM_BLOCKS_PER_SM],
				  attributes[SIM_THREADS_PER_SM] / align_up(threads, SIM_LANES));

	shared += attributes[SIM_RESERVED_SHARED];
	return shared ? min_u64(blocks, attributes[SIM_SHARED_PER_SM] / shared) : blocks;
}

int sim_gpu_charge(struct sim_gpu *gpu, uint64_t size, struct detail *why)
{
	uint64_t mapped = gpu->mapped;

	do {
		if (size > gpu->props.memory - mapped)
			return sim_fail(why, CUDA_ERROR_OUT_OF_MEMORY,
					"%" PRIu64
					" bytes are wanted, and the simulated GPU has %" PRIu64
					" of its %" PRIu64 " free",
					size, (uint64_t)gpu->props.memory - mapped,
					(uint64_t)gpu->props.memory);
	} while (!atomic_compare_exchange_weak(&gpu->mapped, &mapped, mapped + size));
	return 0;
}

void sim_explain(struct detail *why, CUresult result, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	detail_vformat(why, cuda_errno(result), fmt, args);
	va_end(args);
	why->abi.curesult = result;
}

void *sim_alloc_rows(size_t size)
{
	void *rows = aligned_alloc(64, align_up(size, 64));

	return rows ? memset(rows, 0, size) : NULL;
}
