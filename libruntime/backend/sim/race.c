// SPDX-License-Identifier: MIT
/*
 * Vector clocks, by warp between warps and by lane within one. Where that is too coarse to
 * tell, accesses count as ordered: a race may go unseen, but none is made up.
 */
#include "backend/sim/race.h"

#include <stdlib.h>
#include <string.h>

/* An access; there was none if @insn is NULL. */
struct touch {
	const struct sim_insn *insn;
	uint64_t time : 54;
	uint64_t thread : 10;
};

/* A byte's last write, its last read, and the last by some other thread before that. */
struct history {
	struct touch write;
	struct touch reads[2];
};

/**
 * struct sim_races - a block's accesses to shared memory
 * @now: advances with each synchronization
 * @warps: [a][b] is the time before which warp a has seen all that warp b did
 * @syncs: likewise, what has been published through each barrier, and through memory
 * @lanes: [w][a][b] is as @warps, for lanes of warp w
 * @bytes: followed by &sim_region.written
 */
struct sim_races {
	uint64_t now;
	uint64_t warps[SIM_MAX_WARPS][SIM_MAX_WARPS];
	uint64_t syncs[SIM_SYNC_MEMORY + 1][SIM_MAX_WARPS];
	uint64_t lanes[SIM_MAX_WARPS][SIM_LANES][SIM_LANES];
	struct history bytes[];
};

bool sim_races_create(struct sim_block *block)
{
	size_t size = block->shared.size;

	block->races = calloc(1, sizeof(*block->races) + size * (sizeof(struct history) + 1));
	if (block->races)
		block->shared.written = (uint8_t *)&block->races->bytes[size];
	return block->races;
}

void sim_races_reset(struct sim_block *block)
{
	const struct sim_gpu *gpu = block->grid->space->gpu;

	/* Time goes on, so what the last block's threads had seen says nothing of this one's. */
	memset(block->races->bytes, 0, block->shared.size * (sizeof(struct history) + 1));
	memset(block->shared.written, 1, gpu->props.attributes[SIM_RESERVED_SHARED]);
}

static bool is_ordered(const struct sim_races *races, const struct touch *before, uint32_t thread)
{
	uint32_t warp = thread / SIM_LANES, other = before->thread / SIM_LANES;

	if (!before->insn || before->thread == thread || before->time < races->warps[warp][other])
		return true;
	return warp == other &&
	       before->time < races->lanes[warp][thread % SIM_LANES][before->thread % SIM_LANES];
}

static bool report(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane,
		   uint32_t offset, bool write, const struct touch *other, bool other_write)
{
	const struct sim_warp *its_warp = &warp->block->warps[other->thread / SIM_LANES];
	uint32_t its_lane = other->thread % SIM_LANES;
	char line[200];

	sim_describe_line(warp, other->insn, line, sizeof(line));
	sim_fault(
		&warp->regs, insn, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
		"race in shared memory at 0x%x: no barrier lies between this %s and the %s by thread (%u,%u,%u) at %s",
		offset, write ? "write" : "read", other_write ? "write" : "read",
		its_warp->tid[0][its_lane], its_warp->tid[1][its_lane], its_warp->tid[2][its_lane],
		line);
	return false;
}

bool sim_races_check(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane,
		     uint32_t offset, const struct sim_request *request)
{
	struct sim_races *races = warp->block->races;
	uint32_t thread = warp->index * SIM_LANES + lane;
	struct touch touch = { insn, races->now, thread };
	bool write = request->flags & SIM_WRITE;
	/* No order of writes matters if they all write the same. */
	bool changes = !request->data ||
		       memcmp(request->data, warp->block->shared.host + offset, request->size);

	if (request->flags & SIM_STRONG) {
		sim_races_release(warp, SIM_SYNC_MEMORY);
		sim_races_acquire(warp, SIM_SYNC_MEMORY);
		return true;
	}
	for (uint32_t at = offset; at < offset + request->size; at++) {
		struct history *byte = &races->bytes[at];

		if (changes && !is_ordered(races, &byte->write, thread))
			return report(warp, insn, lane, at, write, &byte->write, true);
		for (int i = 0; write && changes && i < 2; i++)
			if (!is_ordered(races, &byte->reads[i], thread))
				return report(warp, insn, lane, at, true, &byte->reads[i], false);

		if (write && (changes || is_ordered(races, &byte->write, thread))) {
			byte->write = touch;
		} else if (!write) {
			if (byte->reads[0].thread != thread)
				byte->reads[1] = byte->reads[0];
			byte->reads[0] = touch;
		}
	}
	return true;
}

static void join(uint64_t *clock, const uint64_t *other)
{
	for (int i = 0; i < SIM_MAX_WARPS; i++)
		clock[i] = max_u64(clock[i], other[i]);
}

void sim_races_release(struct sim_warp *warp, unsigned int sync)
{
	struct sim_races *races = warp->block->races;

	if (!races)
		return;
	join(races->syncs[sync], races->warps[warp->index]);
	races->syncs[sync][warp->index] = ++races->now;
}

void sim_races_acquire(struct sim_warp *warp, unsigned int sync)
{
	struct sim_races *races = warp->block->races;

	if (races)
		join(races->warps[warp->index], races->syncs[sync]);
}

void sim_races_converge(struct sim_warp *warp, uint32_t lanes)
{
	struct sim_races *races = warp->block->races;
	uint64_t seen[SIM_LANES] = { 0 };

	if (!races)
		return;
	races->now++;
	for_each_lane(lane, lanes) {
		join(seen, races->lanes[warp->index][lane]);
		seen[lane] = races->now;
	}
	for_each_lane(lane, lanes)
		memcpy(races->lanes[warp->index][lane], seen, sizeof(seen));
}
