// SPDX-License-Identifier: MIT
/*
 * mbarriers and asynchronous copies. A copy is made at once, which is one of the times that
 * PTX allows, so waiting for it takes nothing.
 */
#include <string.h>

#include "backend/sim/decoder.h"
#include "backend/sim/race.h"

#define MAX_COUNT ((1U << 20) - 1)
#define BULK_ALIGN 16

/* The 64 bits that are opaque to a kernel. What an arrival returns is a copy from before it. */
struct mbarrier {
	uint64_t phase : 1;
	uint64_t expected : 20;
	uint64_t pending : 20;
	uint64_t bytes : 23; /* of transactions that are still to complete, modulo 2^23 */
};

/* The operands of the mbarrier instructions; one that is 0 is not there. */
enum {
	ADDRESS,
	RESULT,
	COUNT,
	BYTES,
	STATE,
};

/* Flags in aux. */
#define DROP (1 << 0)
#define COMPLETE (1 << 1) /* BYTES have been moved, rather than being expected */

static struct mbarrier *reach_mbarrier(SIM_HANDLER_ARGS, uint32_t row, unsigned int lane,
				       unsigned int flags)
{
	struct sim_request request = {
		.address = sim_row64(regs, row)[lane],
		.size = sizeof(struct mbarrier),
		.flags = flags | SIM_STRONG,
	};

	if (sim_window_of(request.address) == PTX_SPACE_SHARED)
		return sim_reach(sim_warp_of(regs), insn, lane, &request);
	sim_fault(regs, insn, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE,
		  "an mbarrier is not in shared memory");
	return NULL;
}

static uint32_t lane_operand(const struct sim_regs *regs, const struct sim_insn *insn, int index,
			     unsigned int lane)
{
	return insn->op[index] ? sim_row32(regs, insn->op[index])[lane] : 0;
}

static void advance(struct sim_regs *regs, struct mbarrier *mbarrier)
{
	sim_warp_of(regs)->block->stalled_since = 0;
	if (mbarrier->pending || mbarrier->bytes)
		return;
	mbarrier->phase ^= 1;
	mbarrier->pending = mbarrier->expected;
}

/* With no COUNT, this invalidates it. */
SIM_HANDLER(mbarrier_init)
{
	for_each_lane(lane, mask) {
		struct mbarrier *mbarrier =
			reach_mbarrier(regs, insn, mask, insn->op[ADDRESS], lane, SIM_WRITE);
		uint32_t count = lane_operand(regs, insn, COUNT, lane) & MAX_COUNT;

		if (!mbarrier)
			return;
		*mbarrier = (struct mbarrier){ .expected = count, .pending = count };
	}
}

SIM_HANDLER(mbarrier_update)
{
	for_each_lane(lane, mask) {
		struct mbarrier *mbarrier = reach_mbarrier(regs, insn, mask, insn->op[ADDRESS],
							   lane, SIM_READ | SIM_WRITE);
		uint32_t count = lane_operand(regs, insn, COUNT, lane);
		uint32_t bytes = lane_operand(regs, insn, BYTES, lane);

		if (!mbarrier)
			return;
		if (count > mbarrier->pending) {
			sim_fault(regs, insn, lane, CUDA_ERROR_LAUNCH_FAILED,
				  "%u arrivals at an mbarrier that waits for %u", count,
				  (unsigned int)mbarrier->pending);
			return;
		}
		if (insn->op[RESULT])
			memcpy(&sim_row64(regs, insn->op[RESULT])[lane], mbarrier,
			       sizeof(*mbarrier));
		mbarrier->bytes += insn->aux & COMPLETE ? -bytes : bytes;
		mbarrier->pending -= count;
		if (insn->aux & DROP)
			mbarrier->expected -= count;
		advance(regs, mbarrier);
	}
}

static struct mbarrier lane_state(const struct sim_regs *regs, const struct sim_insn *insn,
				  unsigned int lane)
{
	struct mbarrier state;

	memcpy(&state, &sim_row64(regs, insn->op[STATE])[lane], sizeof(state));
	return state;
}

/* Without a STATE, COUNT is the parity. */
SIM_HANDLER(mbarrier_test)
{
	struct sim_warp *warp = sim_warp_of(regs);
	uint32_t done = 0;

	for_each_lane(lane, mask) {
		const struct mbarrier *mbarrier =
			reach_mbarrier(regs, insn, mask, insn->op[ADDRESS], lane, SIM_READ);
		uint32_t phase = insn->op[STATE] ? lane_state(regs, insn, lane).phase
						 : lane_operand(regs, insn, COUNT, lane) & 1;

		if (!mbarrier)
			return;
		done |= (uint32_t)(mbarrier->phase != phase) << lane;
	}
	sim_set_pred(regs, insn->op[RESULT], mask, done);
	if (done == mask)
		return;
	warp->polls += SIM_POLL_LIMIT;
	warp->polled_mbarrier = true;
	if (!warp->block->stalled_since)
		warp->block->stalled_since = now_ns();
}

SIM_HANDLER(mbarrier_pending)
{
	for_each_lane(lane, mask)
		sim_row32(regs, insn->op[RESULT])[lane] = lane_state(regs, insn, lane).pending;
}

/* op[0] is the destination, op[1] the source, and op[2] how many of the aux bytes to read. */
SIM_HANDLER(copy_async)
{
	uint32_t size = insn->aux;

	for_each_lane(lane, mask) {
		uint32_t real = min_u64(sim_row32(regs, insn->op[2])[lane], size);
		uint64_t from = sim_row64(regs, insn->op[1])[lane];
		uint8_t bytes[16] = { 0 };
		void *memory;

		/* Only a whole source is sure to be there. */
		for (uint32_t at = 0, step = real == size ? size : 1; at < real; at += step) {
			memory = sim_access(regs, insn, lane, from + at, step, false);
			if (!memory)
				return;
			memcpy(bytes + at, memory, step);
		}
		memory = sim_access(regs, insn, lane, sim_row64(regs, insn->op[0])[lane], size,
				    true);
		if (!memory)
			return;
		memcpy(memory, bytes, size);
	}
}

SIM_HANDLER(size_unless)
{
	uint32_t ignored = sim_pred(regs, insn->op[1]);

	SIM_MAP(32, sim_row32(regs, insn->op[0]), mask, lane, ignored >> lane & 1 ? 0 : insn->aux);
}

/* As copy_async, of all op[2] bytes. */
SIM_HANDLER(copy_bulk)
{
	struct sim_warp *warp = sim_warp_of(regs);

	for_each_lane(lane, mask) {
		uint64_t to = sim_row64(regs, insn->op[0])[lane],
			 from = sim_row64(regs, insn->op[1])[lane];
		uint32_t size = sim_row32(regs, insn->op[2])[lane];

		/* One side is in shared memory, which bounds how long a turn can take. */
		if (size > warp->block->shared.size) {
			sim_fault(regs, insn, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
				  "a bulk copy of %u bytes is larger than all shared memory", size);
			return;
		}
		warp->budget -= size / BULK_ALIGN;
		for (uint32_t at = 0; at < size; at += BULK_ALIGN) {
			const void *src =
				sim_access(regs, insn, lane, from + at, BULK_ALIGN, false);
			void *dst = src ? sim_access(regs, insn, lane, to + at, BULK_ALIGN, true)
					: NULL;

			if (!dst)
				return;
			memmove(dst, src, BULK_ALIGN);
		}
	}
}

static struct sim_insn *emit_mbarrier(struct sim_decoder *dec, const struct sim_handler *handler,
				      unsigned int index, enum ptx_space space)
{
	return sim_stage(dec, SIM_STAGE_MAIN, handler,
			 sim_address(dec, sim_operand(dec, index), space), 0, 0);
}

static uint32_t u32_operand(struct sim_decoder *dec, unsigned int index)
{
	return sim_src(dec, sim_operand(dec, index), PTX_TYPE_U32);
}

static void decode_arrive(struct sim_decoder *dec, const struct ptx_insn *in)
{
	struct sim_insn *out = emit_mbarrier(dec, &mbarrier_update, 1, in->form->spaces[0]);

	out->aux = ptx_has(in->form, PTX_MOD_ARRIVE_DROP) ? DROP : 0;
	out->op[RESULT] = sim_dst(dec, sim_operand(dec, 0), PTX_TYPE_B64);
	out->op[COUNT] = sim_const(dec, 1, 32);
	if (ptx_has(in->form, PTX_MOD_EXPECT_TX))
		out->op[BYTES] = u32_operand(dec, 2);
	else if (in->operand_count > 2)
		out->op[COUNT] = u32_operand(dec, 2);
}

static void decode_mbarrier(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_form *form = in->form;
	struct sim_insn *out;

	if (ptx_has(form, PTX_MOD_INIT)) {
		emit_mbarrier(dec, &mbarrier_init, 0, form->spaces[0])->op[COUNT] =
			u32_operand(dec, 1);
	} else if (ptx_has(form, PTX_MOD_INVAL)) {
		emit_mbarrier(dec, &mbarrier_init, 0, form->spaces[0]);
	} else if (ptx_has(form, PTX_MOD_ARRIVE) || ptx_has(form, PTX_MOD_ARRIVE_DROP)) {
		decode_arrive(dec, in);
	} else if (ptx_has(form, PTX_MOD_EXPECT_TX) || ptx_has(form, PTX_MOD_COMPLETE_TX)) {
		out = emit_mbarrier(dec, &mbarrier_update, 0, form->spaces[0]);
		out->op[BYTES] = u32_operand(dec, 1);
		out->aux = ptx_has(form, PTX_MOD_COMPLETE_TX) ? COMPLETE : 0;
	} else if (ptx_has(form, PTX_MOD_TEST_WAIT) || ptx_has(form, PTX_MOD_TRY_WAIT)) {
		out = emit_mbarrier(dec, &mbarrier_test, 1, form->spaces[0]);
		out->op[RESULT] = sim_dst(dec, sim_operand(dec, 0), PTX_TYPE_PRED);
		if (ptx_has(form, PTX_MOD_PARITY))
			out->op[COUNT] = u32_operand(dec, 2);
		else
			out->op[STATE] = sim_src(dec, sim_operand(dec, 2), PTX_TYPE_B64);
	} else if (ptx_has(form, PTX_MOD_PENDING_COUNT)) {
		out = sim_emit(dec, &mbarrier_pending);
		out->op[RESULT] = sim_dst(dec, sim_operand(dec, 0), PTX_TYPE_B32);
		out->op[STATE] = sim_src(dec, sim_operand(dec, 1), PTX_TYPE_B64);
	} else {
		sim_refuse(dec, "it has no such operation on an mbarrier");
	}
}

static struct sim_insn *emit_copy(struct sim_decoder *dec, const struct sim_handler *handler,
				  uint32_t size_row)
{
	const struct ptx_form *form = dec->in->form;

	return sim_stage(dec, SIM_STAGE_MAIN, handler,
			 sim_address(dec, sim_operand(dec, 0), form->spaces[0]),
			 sim_address(dec, sim_operand(dec, 1), form->spaces[1]), size_row);
}

static void decode_copy(struct sim_decoder *dec, const struct ptx_insn *in)
{
	unsigned int operands = in->operand_count - ptx_has(in->form, PTX_MOD_L2_CACHE_HINT);
	uint64_t size;
	uint32_t real;

	if (!ptx_immediate(sim_operand(dec, 2), PTX_TYPE_U32, &size) ||
	    (size != 4 && size != 8 && size != 16)) {
		sim_refuse(dec, "its size must be 4, 8 or 16");
		return;
	}
	if (operands < 4) {
		real = sim_const(dec, size, 32);
	} else if (sim_operand_bits(dec, &in->operands[3]) == 1) {
		real = sim_temp(dec, 32);
		sim_stage(dec, SIM_STAGE_MAIN, &size_unless, real,
			  sim_src(dec, &in->operands[3], PTX_TYPE_PRED), 0)
			->aux = size;
	} else {
		real = u32_operand(dec, 3);
	}
	emit_copy(dec, &copy_async, real)->aux = size;
}

static void decode_bulk(struct sim_decoder *dec, const struct ptx_insn *in)
{
	uint32_t size = u32_operand(dec, 2);
	struct sim_insn *out;

	emit_copy(dec, &copy_bulk, size);
	if (in->form->spaces[0] != PTX_SPACE_SHARED)
		return;
	out = emit_mbarrier(dec, &mbarrier_update, 3, PTX_SPACE_SHARED);
	out->op[BYTES] = size;
	out->aux = COMPLETE;
}

static void decode_cp(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_form *form = in->form;
	struct sim_insn *out;

	if (ptx_has(form, PTX_MOD_ARRIVE)) {
		/* Unless it is .noinc, it adds to the pending count what it then takes off. */
		out = emit_mbarrier(dec, &mbarrier_update, 0, form->spaces[0]);
		out->op[COUNT] = sim_const(dec, ptx_has(form, PTX_MOD_NOINC), 32);
	} else if (!ptx_has(form, PTX_MOD_COMMIT_GROUP) && !ptx_has(form, PTX_MOD_WAIT_GROUP) &&
		   !ptx_has(form, PTX_MOD_WAIT_ALL) && !ptx_has(form, PTX_MOD_PREFETCH)) {
		(ptx_has(form, PTX_MOD_BULK) ? decode_bulk : decode_copy)(dec, in);
	}
}

bool sim_async_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	if (in->form->opcode == PTX_OP_MBARRIER)
		decode_mbarrier(dec, in);
	else if (in->form->opcode == PTX_OP_CP)
		decode_cp(dec, in);
	else
		return false;
	return true;
}
