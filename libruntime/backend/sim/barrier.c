// SPDX-License-Identifier: MIT
/*
 * Named barriers. Lanes first wait for the rest of their warp, which then arrives as one.
 *
 * op[0] is the barrier, op[1] the number of threads or 0, op[2] the predicate to reduce,
 * op[3] the result, and aux an enum action.
 */
#include "backend/sim/decoder.h"
#include "backend/sim/race.h"

enum action {
	SYNC,
	ARRIVE,
	REDUCE_POPC,
	REDUCE_AND,
	REDUCE_OR,
};

static uint32_t path_operand(const struct sim_warp *warp, const struct sim_path *path, int index)
{
	struct sim_regs regs = sim_path_regs(warp, path);

	return sim_row32(&regs, path->pc[-1].op[index])[__builtin_ctz(path->lanes)];
}

static void give_result(struct sim_warp *warp, const struct sim_path *path,
			const struct sim_barrier *barrier)
{
	const struct sim_insn *insn = path->pc - 1;
	struct sim_regs regs = sim_path_regs(warp, path);
	bool truth = insn->aux == REDUCE_AND ? !barrier->dissent : barrier->votes;

	if (insn->aux == REDUCE_POPC)
		SIM_MAP(32, sim_row32(&regs, insn->op[3]), path->lanes, lane, barrier->votes);
	else
		sim_set_pred(&regs, insn->op[3], path->lanes, truth ? SIM_ALL_LANES : 0);
}

/* Threads that have exited are not waited for. */
static bool is_complete(const struct sim_block *block, const struct sim_barrier *barrier)
{
	uint32_t live = __builtin_popcount(block->live);

	if (!barrier->expected)
		return barrier->waiting == block->live;
	return barrier->arrived >= barrier->expected ||
	       (barrier->waiting == block->live && live < block->grid->warps &&
		barrier->expected <= block->grid->warps * SIM_LANES);
}

static void try_release(struct sim_block *block, unsigned int id)
{
	struct sim_barrier *barrier = &block->barriers[id];

	if (!barrier->arrived || !is_complete(block, barrier))
		return;
	for_each_lane(index, barrier->waiting) {
		struct sim_warp *warp = &block->warps[index];

		for_each_path(path, warp)
		{
			if (path->state != SIM_PATH_ARRIVED)
				continue;
			path->state = SIM_PATH_READY;
			if (path->pc[-1].aux >= REDUCE_POPC)
				give_result(warp, path, barrier);
		}
		sim_races_acquire(warp, id);
		warp->polls = 0;
	}
	block->ready |= barrier->waiting;
	*barrier = (struct sim_barrier){ 0 };
}

static void try_arrive(struct sim_warp *warp)
{
	struct sim_barrier *barrier;
	uint32_t id = 0;

	for_each_path(path, warp)
	{
		if (path->state != SIM_PATH_BARRIER ||
		    (path != warp->paths && path_operand(warp, path, 0) != id))
			return;
		id = path_operand(warp, path, 0);
	}

	barrier = &warp->block->barriers[id];
	barrier->arrived += SIM_LANES;
	for_each_path(path, warp)
	{
		const struct sim_insn *insn = path->pc - 1;

		barrier->expected = insn->op[1] ? path_operand(warp, path, 1) : 0;
		path->state = insn->aux == ARRIVE ? SIM_PATH_READY : SIM_PATH_ARRIVED;
		if (insn->aux != ARRIVE)
			barrier->waiting |= sim_lane_bit[warp->index];
		if (insn->aux >= REDUCE_POPC) {
			struct sim_regs regs = sim_path_regs(warp, path);
			uint32_t votes = sim_pred(&regs, insn->op[2]) & path->lanes;

			barrier->votes += __builtin_popcount(votes);
			barrier->dissent |= votes != path->lanes;
		}
	}
	sim_races_release(warp, id);
	/* The last to arrive goes on no sooner than the others. */
	warp->budget = -1;
	try_release(warp->block, id);
}

void sim_barriers_recount(struct sim_warp *warp)
{
	if (warp->live) {
		try_arrive(warp);
		return;
	}
	for (unsigned int id = 0; id < SIM_BARRIERS; id++) {
		sim_races_release(warp, id);
		try_release(warp->block, id);
	}
}

SIM_HANDLER(reach_barrier)
{
	struct sim_warp *warp = sim_warp_of(regs);
	const uint32_t *id = sim_row32(regs, insn->op[0]);
	unsigned int lane = __builtin_ctz(mask);

	if (id[lane] >= SIM_BARRIERS) {
		sim_fault(regs, insn, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
			  "there is no barrier %u; the last is %u", id[lane], SIM_BARRIERS - 1);
		return;
	}
	sim_divert(warp, insn, mask)->state = SIM_PATH_BARRIER;
	try_arrive(warp);
}

static enum action action_of(const struct ptx_form *form)
{
	if (!ptx_has(form, PTX_MOD_RED))
		return ptx_has(form, PTX_MOD_ARRIVE) ? ARRIVE : SYNC;
	if (ptx_has(form, PTX_MOD_POPC))
		return REDUCE_POPC;
	return ptx_has(form, PTX_MOD_AND) ? REDUCE_AND : REDUCE_OR;
}

bool sim_barrier_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	enum action action;
	struct sim_insn *out;
	unsigned int first, least;

	if ((in->form->opcode != PTX_OP_BAR && in->form->opcode != PTX_OP_BARRIER) ||
	    ptx_has(in->form, PTX_MOD_WARP))
		return false;
	action = action_of(in->form);
	first = action >= REDUCE_POPC;
	least = first ? 3 : 1;
	if (!sim_expect(dec, least + (action == ARRIVE), least + 1))
		return true;

	out = sim_emit(dec, &reach_barrier);
	out->aux = action;
	out->op[0] = sim_src(dec, &in->operands[first], PTX_TYPE_U32);
	if (in->operand_count > least)
		out->op[1] = sim_src(dec, &in->operands[first + 1], PTX_TYPE_U32);
	if (first) {
		out->op[2] = sim_src(dec, &in->operands[in->operand_count - 1], PTX_TYPE_PRED);
		out->op[3] = sim_dst(dec, &in->operands[0],
				     action == REDUCE_POPC ? PTX_TYPE_U32 : PTX_TYPE_PRED);
	}
	return true;
}

static void describe_wait(const struct sim_warp *warp, const struct sim_path *path, char *text,
			  size_t size)
{
	unsigned int lane = __builtin_ctz(path->lanes);
	const struct sim_barrier *barrier;
	uint32_t id;

	if (path->state == SIM_PATH_COLLECTIVE) {
		snprintf(text, size, "waits for the lanes 0x%08x of its warp", warp->members[lane]);
		return;
	}
	if (path->state < SIM_PATH_COLLECTIVE) {
		snprintf(text, size, "polls an mbarrier at which nobody arrives");
		return;
	}
	id = path_operand(warp, path, 0);
	barrier = &warp->block->barriers[id];
	snprintf(text, size, "waits at barrier %u, where %u of %u threads have arrived", id,
		 barrier->arrived,
		 barrier->expected
			 ? barrier->expected
			 : __builtin_popcount(warp->block->live) * (unsigned int)SIM_LANES);
}

static const struct sim_insn *waiting_insn(const struct sim_path *path)
{
	return path->state < SIM_PATH_COLLECTIVE ? path->pc : path->pc - 1;
}

void sim_report_deadlock(struct sim_block *block)
{
	struct sim_warp *first = &block->warps[__builtin_ctz(block->live)];
	const struct sim_insn *insn = waiting_insn(first->paths);
	char wait[100], line[200], others[400] = "";

	for_each_lane(index, block->live) {
		struct sim_warp *warp = &block->warps[index];

		for_each_path(path, warp)
		{
			unsigned int lane = __builtin_ctz(path->lanes);

			if (others[0] || waiting_insn(path) == insn)
				continue;
			describe_wait(warp, path, wait, sizeof(wait));
			sim_describe_line(warp, waiting_insn(path), line, sizeof(line));
			snprintf(others, sizeof(others), "; at %s, thread (%u,%u,%u) %s", line,
				 warp->tid[0][lane], warp->tid[1][lane], warp->tid[2][lane], wait);
		}
	}
	describe_wait(first, first->paths, wait, sizeof(wait));
	sim_fault(&first->regs, insn, __builtin_ctz(first->paths->lanes), CUDA_ERROR_LAUNCH_FAILED,
		  "deadlock: the thread %s%s", wait, others);
}
