// SPDX-License-Identifier: MIT
/*
 * A runner keeps to one block until that ends. Only a block that seems to wait for others
 * is parked to let more start, up to as many as the simulated SMs hold.
 */
#include "backend/sim/grid.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BATCH 32
#define WORKSPACE_SIZE 64
/* A block can wait for another without any sign of it. It gives way after this many rounds. */
#define MAX_ROUNDS 4096

static int check_shape(const struct sim_grid *grid, struct detail *why)
{
	const struct sim_kernel *kernel = grid->entry.kernel;
	const struct ptx_func *ptx = kernel->func->ptx;
	const uint32_t *required = ptx->reqntid, *cluster = ptx->reqnctapercluster;

	if (kernel->refusal)
		return sim_fail(why, CUDA_ERROR_INVALID_PTX, "kernel %.300s: %s", ptx->name,
				kernel->refusal);
	if (cluster[0] > 1 || cluster[1] > 1 || cluster[2] > 1)
		return sim_fail(
			why, CUDA_ERROR_INVALID_PTX,
			"kernel %.300s: line %u: the simulator has no clusters of several blocks",
			ptx->name, ptx->line);
	if (required[0] && memcmp(required, grid->shape.block, sizeof(ptx->reqntid)))
		return sim_fail(why, CUDA_ERROR_INVALID_VALUE,
				"kernel %.300s requires blocks of (%u,%u,%u) threads", ptx->name,
				required[0], required[1], required[2]);
	if (grid->shape.cooperative && grid->blocks > grid->max_resident)
		return sim_fail(why, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
				"a cooperative launch of %.300s has %" PRIu64
				" blocks, and only %u fit on the GPU at once",
				ptx->name, grid->blocks, grid->max_resident);
	return 0;
}

static void fill_rows(struct sim_grid *grid)
{
	const struct sim_kernel *kernel = grid->entry.kernel;
	uint32_t(*dims)[SIM_LANES] = (void *)grid->rows;

	for (int axis = 0; axis < 3; axis++) {
		SIM_MAP(32, dims[axis], SIM_ALL_LANES, lane, grid->shape.block[axis]);
		SIM_MAP(32, dims[3 + axis], SIM_ALL_LANES, lane, grid->shape.grid[axis]);
	}
	for (uint32_t i = 0; i < kernel->arg_row_count; i++) {
		const struct sim_arg_row *arg = &kernel->arg_rows[i];
		void *row = grid->rows + SIM_GRID_ARG_ROWS + i * SIM_ROW64;
		uint64_t value = 0, sign = (uint64_t)arg->sign << (8 * arg->size - 1);

		memcpy(&value, grid->args.host + arg->offset, arg->size);
		value = (value ^ sign) - sign;
		if (arg->wide)
			SIM_MAP(64, row, SIM_ALL_LANES, lane, value);
		else
			SIM_MAP(32, row, SIM_ALL_LANES, lane, value);
	}
}

static int add_workspace(struct sim_grid *grid, struct detail *why)
{
	grid->workspace = sim_heap_alloc(grid->space, WORKSPACE_SIZE);
	if (!grid->workspace)
		return sim_fail(why, CUDA_ERROR_OUT_OF_MEMORY,
				"the device heap has no room for a cooperative launch's barrier");
	*(uint32_t *)u64_to_ptr(grid->workspace) = WORKSPACE_SIZE;
	sim_space_wrote(grid->space, grid->workspace, 0, WORKSPACE_SIZE);
	return 0;
}

int sim_grid_create(const struct sim_entry *entry, struct sim_space *space,
		    const struct sim_shape *shape, const void *args, struct sim_grid **out,
		    struct detail *why)
{
	const struct sim_kernel *kernel = entry->kernel;
	size_t rows = SIM_GRID_ARG_ROWS + kernel->arg_row_count * SIM_ROW64;
	size_t args_size = align_up(kernel->info.args_size, 16);
	struct sim_grid *grid = sim_alloc_rows(sizeof(*grid) + rows + args_size);
	struct sim_gpu *gpu = space->gpu;
	uint64_t shared = (uint64_t)kernel->info.static_shared + shape->shared;
	int err;

	if (!grid)
		return sim_no_memory(why);
	grid->entry = *entry;
	grid->space = space;
	grid->shape = *shape;
	grid->blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
	grid->threads = shape->block[0] * shape->block[1] * shape->block[2];
	grid->warps = (grid->threads + SIM_LANES - 1) / SIM_LANES;
	grid->max_resident =
		SIM_MULTIPROCESSORS * max_u64(sim_gpu_occupancy(gpu, grid->threads, shared), 1);
	err = check_shape(grid, why);
	if (!err && shape->cooperative)
		err = add_workspace(grid, why);
	if (err) {
		free(grid);
		return err;
	}

	grid->id = ++gpu->grids;
	grid->random = gpu->config.sim.seed;
	/* The blocks of a batch run in turn, so a grid that could be resident gets no batches. */
	grid->batch = clamp_u64(grid->blocks / grid->max_resident, 1, MAX_BATCH);
	grid->args = (struct sim_region){ .size = args_size, .host = grid->rows + rows };
	if (args_size)
		memcpy(grid->args.host, args, kernel->info.args_size);
	fill_rows(grid);
	pthread_mutex_init(&grid->lock, NULL);
	list_init(&grid->parked);
	list_init(&grid->spare);
	list_init(&grid->children);
	list_init(&grid->tails);
	*out = grid;
	return 0;
}

void sim_grid_destroy(struct sim_grid *grid)
{
	list_splice(&grid->spare, &grid->parked);
	list_for_each(struct sim_block, block, &grid->spare, link)
		sim_block_destroy(block);
	if (grid->workspace)
		sim_heap_free(grid->space, grid->workspace);
	free(grid);
}

void sim_grid_fail(struct sim_grid *grid, const struct detail *why)
{
	pthread_mutex_lock(&grid->lock);
	if (!grid->error.abi.error) {
		grid->error = *why;
		grid->error.abi.fence = grid->fence;
	}
	grid->stopped = true;
	pthread_mutex_unlock(&grid->lock);
}

uint32_t sim_grid_random(struct sim_grid *grid)
{
	/* xorshift64*, whose state is never 0 */
	grid->random ^= grid->random >> 12;
	grid->random ^= grid->random << 25;
	grid->random ^= grid->random >> 27;
	return grid->random * UINT64_C(0x2545f4914f6cdd1d) >> 32;
}

static uint64_t startable(const struct sim_grid *grid)
{
	return min_u64(grid->blocks - grid->next_block, grid->max_resident - grid->resident);
}

uint64_t sim_grid_waiting(struct sim_grid *grid)
{
	uint64_t waiting;

	if (grid->stopped || grid->syncing)
		return 0;
	pthread_mutex_lock(&grid->lock);
	waiting = startable(grid) + grid->parked_count;
	pthread_mutex_unlock(&grid->lock);
	return waiting;
}

bool sim_grid_is_over(const struct sim_grid *grid)
{
	return grid->stopped || (grid->next_block == grid->blocks && !grid->resident);
}

/* Called with the lock, which it drops. */
static struct sim_block *start_batch(struct sim_grid *grid)
{
	struct sim_block *block = list_pop(&grid->spare, struct sim_block, link);
	uint64_t first = grid->next_block;
	/* Batches shrink towards the end, so that the runners finish together. */
	uint64_t count = clamp_u64((grid->blocks - first) / 16, 1, grid->batch);
	struct detail why;

	grid->next_block += count;
	grid->resident++;
	pthread_mutex_unlock(&grid->lock);

	if (!block)
		block = sim_block_create(grid);
	if (!block) {
		sim_explain(&why, CUDA_ERROR_OUT_OF_MEMORY,
			    "the simulator has no host memory for a block");
		sim_grid_fail(grid, &why);
		return NULL;
	}
	block->last = first + count - 1;
	sim_block_start(block, first);
	return block;
}

/* Gives up @block, if any, for the one that should run next, if any. */
static struct sim_block *exchange_block(struct sim_grid *grid, struct sim_block *block)
{
	bool waits = block && block->live;

	pthread_mutex_lock(&grid->lock);
	if (waits) {
		list_add_tail(&grid->parked, &block->link);
		grid->parked_count++;
	} else if (block) {
		list_add(&grid->spare, &block->link);
		grid->resident--;
	}
	if (startable(grid) && (waits || !grid->parked_count))
		return start_batch(grid);

	block = list_pop(&grid->parked, struct sim_block, link);
	if (block)
		grid->parked_count--;
	pthread_mutex_unlock(&grid->lock);
	return block;
}

/* It will be the next to run, so the time at which this happens does not alter the schedule. */
static void preempt_block(struct sim_grid *grid, struct sim_block *block)
{
	pthread_mutex_lock(&grid->lock);
	list_add(&grid->parked, &block->link);
	grid->parked_count++;
	pthread_mutex_unlock(&grid->lock);
}

static bool gives_way(struct sim_grid *grid, struct sim_block *block, enum sim_progress progress)
{
	if (progress != SIM_WORKED || ++block->rounds % MAX_ROUNDS == 0)
		return true;
	return grid->random && sim_grid_random(grid) % 8 == 0;
}

enum sim_progress sim_grid_run(struct sim_grid *grid, uint64_t deadline)
{
	struct sim_region regions[SIM_CACHED_REGIONS] = { 0 };
	struct sim_space *space = grid->space;
	enum sim_progress most = SIM_SLEPT;
	struct sim_block *block;

	sim_space_enter(space);
	block = exchange_block(grid, NULL);
	while (block) {
		enum sim_progress progress = SIM_WORKED;

		block->regions = regions;
		if (!grid->stopped)
			progress = sim_block_run(block);
		most = progress > most ? progress : most;

		if (progress == SIM_FINISHED && block->number < block->last && !block->failed) {
			sim_block_start(block, block->number + 1);
			/* A short block takes little longer than reading the clock. */
			if (block->number % 8)
				continue;
		} else if (!block->failed && gives_way(grid, block, progress)) {
			block = exchange_block(grid, block);
		}
		if (block &&
		    (grid->stopped || grid->syncing || space->evicting || now_ns() >= deadline)) {
			preempt_block(grid, block);
			break;
		}
	}
	sim_space_leave(space);
	return block ? most : SIM_FINISHED;
}
