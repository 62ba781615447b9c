// SPDX-License-Identifier: MIT
/* The interpreter's loop, and the choice of a warp's next path. */
#include "backend/sim/warp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/sim/grid.h"

/* A loop can wait for another lane without any sign of it. It gives way after this many turns. */
#define MAX_LONG_TURNS 256

struct sim_path *sim_path_split(struct sim_warp *warp, struct sim_path *path, uint32_t lanes)
{
	struct sim_path *part;

	if (lanes == path->lanes)
		return path;
	part = &warp->paths[warp->path_count++];
	*part = *path;
	part->lanes = lanes;
	path->lanes &= ~lanes;
	return part;
}

struct sim_path *sim_divert(struct sim_warp *warp, const struct sim_insn *insn, uint32_t mask)
{
	warp->interrupted = true;
	warp->path->pc = insn + 1;
	return sim_path_split(warp, warp->path, mask);
}

struct sim_frame *sim_frame_create(const struct sim_func *func)
{
	struct sim_frame *frame = calloc(1, sizeof(*frame) + 63 + func->frame_size);

	if (frame) {
		frame->func = func;
		frame->rows = u64_to_ptr(align_up(ptr_to_u64(frame + 1), 64));
	}
	return frame;
}

void sim_path_exit(struct sim_warp *warp, struct sim_path *path)
{
	struct sim_block *block = warp->block;
	struct sim_frame *frame = path->frame;

	for (struct sim_frame *parent; frame->depth; frame = parent) {
		parent = frame->parent;
		frame->lanes &= ~path->lanes;
		if (!frame->lanes)
			free(frame);
	}
	warp->live &= ~path->lanes;
	*path = warp->paths[--warp->path_count];
	if (warp->live)
		return;

	/* The next warp to start finds these rows in the host's cache. */
	frame->parent = block->spare_frames;
	block->spare_frames = frame;
	block->live &= ~sim_lane_bit[warp->index];
}

static bool restride(uint8_t **lanes, size_t old_size, size_t size)
{
	uint8_t *moved = calloc(SIM_LANES, size);

	if (!moved)
		return false;
	for (int lane = 0; *lanes && lane < SIM_LANES; lane++)
		memcpy(moved + lane * size, *lanes + lane * old_size, old_size);
	free(*lanes);
	*lanes = moved;
	return true;
}

bool sim_stack_claim(struct sim_warp *warp, const struct sim_insn *insn, uint32_t mask,
		     uint64_t from, uint64_t to)
{
	bool strict = warp->block->races;

	if (to + warp->path->frame->saved > SIM_MAX_STACK) {
		sim_fault(&warp->regs, insn, __builtin_ctz(mask), CUDA_ERROR_ILLEGAL_ADDRESS,
			  "stack overflow: %u calls deep, the thread needs more than %" PRIu64
			  " bytes",
			  warp->path->frame->depth, SIM_MAX_STACK);
		return false;
	}
	if (to > warp->stack_size || !warp->stack) {
		/* An odd number of cache lines keeps the lanes in different sets. */
		size_t size = align_up(max_u64(to, 2 * (size_t)warp->stack_size), 64) | 64;

		if (!restride(&warp->stack, warp->stack_size, size) ||
		    (strict && !restride(&warp->stack_written, warp->stack_size, size))) {
			sim_fault(&warp->regs, insn, __builtin_ctz(mask), CUDA_ERROR_OUT_OF_MEMORY,
				  "the simulator has no host memory for the stack");
			return false;
		}
		warp->stack_size = size;
	}
	SIM_MAP(32, warp->stack_top, mask, lane, to);
	for_each_lane(lane, strict ? mask : 0)
		memset(warp->stack_written + lane * warp->stack_size + from, 0, to - from);
	return true;
}

static bool is_runnable(const struct sim_path *path)
{
	return path->state == SIM_PATH_READY || path->state == SIM_PATH_YIELDED;
}

/* A call ends before its caller goes on, and otherwise the path that is behind catches up. */
static bool runs_before(const struct sim_path *a, const struct sim_path *b)
{
	if (a->frame->depth != b->frame->depth)
		return a->frame->depth > b->frame->depth;
	return (uintptr_t)a->pc < (uintptr_t)b->pc;
}

/* Merges into the path to run all that are with it, and sets *@meet to where the next waits. */
static struct sim_path *choose_path(struct sim_warp *warp, uintptr_t *meet)
{
	struct sim_path *best = NULL;

	for_each_path(path, warp) if (path->state == SIM_PATH_READY &&
				      (!best || runs_before(path, best))) best = path;
	if (!best)
		return NULL;

	for (uint32_t i = warp->path_count; i--;) {
		struct sim_path *path = &warp->paths[i], *last;

		if (path == best || path->frame != best->frame || !is_runnable(path))
			continue;
		if (path->pc > best->pc) {
			*meet = min_u64(*meet, (uintptr_t)path->pc);
		} else if (path->pc == best->pc) {
			best->lanes |= path->lanes;
			last = &warp->paths[--warp->path_count];
			*path = *last;
			if (best == last)
				best = path;
		}
	}
	return best;
}

static void give_way(struct sim_warp *warp, struct sim_path *path)
{
	path->state = SIM_PATH_YIELDED;
	if (!warp->polled_mbarrier)
		warp->block->stalled_since = 0;
	warp->polled_mbarrier = false;
	warp->polls = 0;
}

/* Runs @path until it reaches @meet, splits, waits, or has had its share. */
static void run_path(struct sim_warp *warp, struct sim_path *path, uintptr_t meet)
{
	const struct sim_insn *insn = path->pc, *target;
	const uint32_t lanes = path->lanes;

	while ((uintptr_t)insn < meet) {
		uint32_t mask = lanes;

		if (insn->guard) {
			mask &= sim_pred(&warp->regs, insn->guard) ^ insn->invert;
			if (!mask) {
				insn++;
				continue;
			}
		}
		if (likely(insn->run)) {
			insn->run(&warp->regs, insn, mask | insn->spare);
			if (unlikely(warp->interrupted))
				return;
			insn++;
			continue;
		}

		target = insn->data;
		if (target <= insn)
			warp->budget -= insn - target + 1;
		if (mask != lanes) {
			path->pc = insn + 1;
			path = sim_path_split(warp, path, mask);
		}
		if (target <= insn && warp->polls >= SIM_POLL_LIMIT)
			give_way(warp, path);
		insn = target;
		if (mask != lanes || path->state != SIM_PATH_READY || warp->budget < 0)
			break;
	}
	path->pc = insn;
}

/* With no path ready, those that gave way get their next chance, after the other warps. */
static enum sim_progress end_turn(struct sim_warp *warp)
{
	bool yielded = false;

	for_each_path(path, warp)
	{
		if (path->state == SIM_PATH_YIELDED) {
			path->state = SIM_PATH_READY;
			yielded = true;
		}
	}
	warp->long_turns = 0;
	if (yielded)
		return SIM_POLLED;
	warp->block->ready &= ~sim_lane_bit[warp->index];
	return SIM_WORKED;
}

enum sim_progress sim_warp_run(struct sim_warp *warp, int64_t budget)
{
	struct sim_block *block = warp->block;

	warp->budget = budget;
	while (!block->failed) {
		uintptr_t meet = UINTPTR_MAX;
		struct sim_path *path = warp->paths;

		if (warp->path_count != 1 || path->state != SIM_PATH_READY)
			path = choose_path(warp, &meet);
		if (!path)
			return end_turn(warp);
		if (warp->budget < 0) {
			if (++warp->long_turns % MAX_LONG_TURNS == 0)
				path->state = SIM_PATH_YIELDED;
			break;
		}

		warp->path = path;
		warp->interrupted = false;
		warp->regs.banks[SIM_BANK_FRAME] = (uintptr_t)path->frame->rows;
		run_path(warp, path, meet);
	}
	return SIM_WORKED;
}
