// SPDX-License-Identifier: MIT
/* A block's memory, and the rounds in which its warps take turns. */
#include <stdlib.h>
#include <string.h>

#include "backend/sim/grid.h"
#include "backend/sim/race.h"

#define TURN_BUDGET 4096
#define STALL_LIMIT (3 * NSEC_PER_SEC)

static uint32_t low_bits(uint32_t count)
{
	return count >= 32 ? UINT32_MAX : (UINT32_C(1) << count) - 1;
}

static void set_bank(struct sim_warp *warp, enum sim_bank bank, const void *rows)
{
	/* A reference has the bank's number added in. */
	warp->regs.banks[bank] = (uintptr_t)rows - bank;
}

static void init_warps(struct sim_block *block)
{
	const struct sim_grid *grid = block->grid;
	uint32_t tid[3] = { 0 };

	for (uint32_t i = 0; i < grid->warps; i++) {
		struct sim_warp *warp = &block->warps[i];

		warp->block = block;
		warp->index = i;
		warp->present = low_bits(grid->threads - i * SIM_LANES);
		set_bank(warp, SIM_BANK_WARP, warp->tid);
		set_bank(warp, SIM_BANK_BLOCK, block->ctaid);
		set_bank(warp, SIM_BANK_GRID, grid->rows);
		set_bank(warp, SIM_BANK_MODULE, grid->entry.module->rows);
		set_bank(warp, SIM_BANK_PROGRAM, grid->entry.module->program->rows);

		for (int lane = 0; lane < SIM_LANES; lane++) {
			for (int axis = 0; axis < 3; axis++)
				warp->tid[axis][lane] = tid[axis];
			for (int axis = 0; axis < 3 && ++tid[axis] == grid->shape.block[axis];
			     axis++)
				tid[axis] = 0;
		}
	}
}

struct sim_block *sim_block_create(struct sim_grid *grid)
{
	size_t head = sizeof(struct sim_block) + grid->warps * sizeof(struct sim_warp);
	/* Guarded code counts on the rounding that a GPU does. */
	size_t shared = align_up((size_t)grid->entry.kernel->dynamic_shared + grid->shape.shared,
				 grid->space->gpu->config.guarded ? 16 : 1);
	struct sim_block *block = sim_alloc_rows(head + shared);

	if (!block)
		return NULL;
	block->grid = grid;
	block->shared = (struct sim_region){
		.size = shared,
		.host = (uint8_t *)block + head,
		.writable = true,
	};
	init_warps(block);
	if (grid->space->gpu->config.sim.strict && !sim_races_create(block)) {
		free(block);
		return NULL;
	}
	return block;
}

void sim_block_destroy(struct sim_block *block)
{
	for (uint32_t i = 0; i < block->grid->warps; i++) {
		struct sim_warp *warp = &block->warps[i];

		while (warp->path_count)
			sim_path_exit(warp, warp->paths);
		free(warp->stack);
		free(warp->stack_written);
	}
	for (struct sim_frame *frame = block->spare_frames, *next; frame; frame = next) {
		next = frame->parent;
		free(frame);
	}
	free(block->races);
	free(block);
}

void sim_block_start(struct sim_block *block, uint64_t number)
{
	const struct sim_grid *grid = block->grid;

	block->number = number;
	block->live = block->ready = low_bits(grid->warps);
	block->started = 0;
	block->rounds = 0;
	block->stalled_since = 0;
	memset(block->barriers, 0, sizeof(block->barriers));
	for (int axis = 0; axis < 3; axis++) {
		uint32_t size = grid->shape.grid[axis];
		uint32_t index = number < size ? number : number % size;

		number = number < size ? 0 : number / size;
		SIM_MAP(32, block->ctaid[axis], SIM_ALL_LANES, lane, index);
	}
	if (block->races)
		sim_races_reset(block);
}

/* A warp gets its registers only now, so that warps which never wait can all use the same. */
static bool start_warp(struct sim_warp *warp)
{
	struct sim_block *block = warp->block;
	const struct sim_func *func = block->grid->entry.kernel->func;
	struct sim_frame *frame = block->spare_frames;

	if (frame)
		block->spare_frames = frame->parent;
	else
		frame = sim_frame_create(func);
	if (!frame) {
		sim_fault(&warp->regs, func->code, 0, CUDA_ERROR_OUT_OF_MEMORY,
			  "the simulator has no host memory for the registers");
		return false;
	}
	block->started |= sim_lane_bit[warp->index];
	warp->live = warp->present;
	warp->paths[0] = (struct sim_path){ func->code, frame, warp->present, SIM_PATH_READY };
	warp->path = warp->paths;
	warp->path_count = 1;
	warp->polls = 0;
	warp->wake = 0;
	if (warp->has_errors)
		memset(warp->last_error, 0, sizeof(warp->last_error));
	warp->has_errors = false;
	if (!func->local_size && !warp->stack)
		return true;
	return sim_stack_claim(warp, func->code, SIM_ALL_LANES, 0, func->local_size);
}

static enum sim_progress take_turn(struct sim_warp *warp)
{
	struct sim_block *block = warp->block;
	struct sim_grid *grid = block->grid;

	if (!(block->started & sim_lane_bit[warp->index]) && !start_warp(warp))
		return SIM_WORKED;
	if (warp->wake) {
		if (now_ns() < warp->wake)
			return SIM_SLEPT;
		warp->wake = 0;
	}
	return sim_warp_run(warp, grid->random ? sim_grid_random(grid) % 256 : TURN_BUDGET);
}

/* Polling an mbarrier is a loop like any other, so only time can tell that it is hopeless. */
static bool is_stalled(struct sim_block *block, enum sim_progress progress)
{
	if (progress == SIM_WORKED)
		block->stalled_since = 0;
	return block->stalled_since && now_ns() - block->stalled_since > STALL_LIMIT;
}

enum sim_progress sim_block_run(struct sim_block *block)
{
	struct sim_grid *grid = block->grid;
	uint32_t shuffle = grid->random ? sim_grid_random(grid) : 0;
	uint32_t turns = grid->random ? SIM_MAX_WARPS : grid->warps;
	enum sim_progress most = SIM_SLEPT;

	for (uint32_t i = 0; i < turns && !block->failed; i++) {
		uint32_t index = (i * (shuffle >> 5 | 1) + shuffle) % SIM_MAX_WARPS;

		if (block->ready & sim_lane_bit[index]) {
			enum sim_progress progress = take_turn(&block->warps[index]);

			most = progress > most ? progress : most;
		}
	}
	if (block->live && !block->failed && (!block->ready || is_stalled(block, most)))
		sim_report_deadlock(block);
	return block->live && !block->failed ? most : SIM_FINISHED;
}
