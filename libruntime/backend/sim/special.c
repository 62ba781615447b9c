// SPDX-License-Identifier: MIT
/* Special registers. Each block is a cluster of its own. */
#include "backend/sim/decoder.h"
#include "backend/sim/grid.h"

static uint64_t special_value(struct sim_warp *warp, enum ptx_sreg sreg, uint32_t number)
{
	const struct sim_grid *grid = warp->block->grid;
	uint64_t now;

	switch (sreg) {
	case PTX_SREG_WARPID:
		return warp->index;
	case PTX_SREG_SMID:
		return warp->block->number % SIM_MULTIPROCESSORS;
	case PTX_SREG_GRIDID:
		return grid->id;
	case PTX_SREG_DYNAMIC_SMEM_SIZE:
		return grid->shape.shared;
	case PTX_SREG_TOTAL_SMEM_SIZE:
		return align_up(grid->entry.kernel->info.static_shared + grid->shape.shared, 128);
	case PTX_SREG_AGGR_SMEM_SIZE:
		return align_up(warp->block->shared.size, 128);
	case PTX_SREG_ENVREG:
		return number == 1 ? grid->workspace >> 32 : (uint32_t)grid->workspace;
	default:
		/* A loop that reads the clock is waiting for it. */
		warp->polls += SIM_POLL_LIMIT / 8;
		now = now_ns();
		return sreg == PTX_SREG_CLOCK_HI || sreg == PTX_SREG_GLOBALTIMER_HI ? now >> 32
										    : now;
	}
}

/* op[1] is the register, op[2] its number, and aux the bits of the row. */
SIM_HANDLER(read_special)
{
	uint64_t value = special_value(sim_warp_of(regs), insn->op[1], insn->op[2]);

	if (insn->aux == 64)
		SIM_MAP(64, sim_row64(regs, insn->op[0]), mask, lane, value);
	else
		SIM_MAP(32, sim_row32(regs, insn->op[0]), mask, lane, value);
}

static uint32_t axis_row(struct sim_decoder *dec, enum sim_bank bank, uint32_t first, uint64_t axis)
{
	return axis < 3 ? (first + axis) * SIM_ROW32 + bank : sim_const(dec, 0, 32);
}

static uint32_t fixed_row(enum sim_fixed_row row)
{
	return row * SIM_ROW32 + SIM_BANK_PROGRAM;
}

/* Gives 0 for a register that has to be read as the thread runs. */
static uint32_t steady_row(struct sim_decoder *dec, enum ptx_sreg sreg, uint64_t number,
			   unsigned int bits)
{
	const int32_t *attributes = dec->program->gpu->props.attributes;

	switch (sreg) {
	case PTX_SREG_TID:
		return axis_row(dec, SIM_BANK_WARP, 0, number);
	case PTX_SREG_CTAID:
	case PTX_SREG_CLUSTERID:
		return axis_row(dec, SIM_BANK_BLOCK, 0, number);
	case PTX_SREG_NTID:
		return axis_row(dec, SIM_BANK_GRID, 0, number);
	case PTX_SREG_NCTAID:
	case PTX_SREG_NCLUSTERID:
		return axis_row(dec, SIM_BANK_GRID, 3, number);
	case PTX_SREG_LANEID:
		return fixed_row(SIM_ROW_LANEID);
	case PTX_SREG_LANEMASK_EQ ... PTX_SREG_LANEMASK_GT:
		return fixed_row(SIM_ROW_LANEMASK_EQ + (sreg - PTX_SREG_LANEMASK_EQ));
	case PTX_SREG_NWARPID:
		return sim_const(dec, attributes[SIM_THREADS_PER_SM] / SIM_LANES, bits);
	case PTX_SREG_NSMID:
		return sim_const(dec, SIM_MULTIPROCESSORS, bits);
	case PTX_SREG_CLUSTER_NCTAID:
	case PTX_SREG_CLUSTER_NCTARANK:
		return sim_const(dec, number < 3, bits);
	case PTX_SREG_RESERVED_SMEM_OFFSET_END:
	case PTX_SREG_RESERVED_SMEM_OFFSET_CAP:
		return sim_const(dec, attributes[SIM_RESERVED_SHARED], bits);
	case PTX_SREG_RESERVED_SMEM_OFFSET:
		return sim_const(dec, number ? PTX_RESERVED_SHARED_USER : 0, bits);
	case PTX_SREG_ENVREG:
		return number == 1 || number == 2 ? 0 : sim_const(dec, 0, bits);
	case PTX_SREG_CLUSTER_CTAID:
	case PTX_SREG_CLUSTER_CTARANK:
	case PTX_SREG_IS_EXPLICIT_CLUSTER:
	case PTX_SREG_CURRENT_GRAPH_EXEC:
	case PTX_SREG_RESERVED_SMEM_OFFSET_BEGIN:
	case PTX_SREG_PM:
		return sim_const(dec, 0, bits);
	default:
		return 0;
	}
}

uint32_t sim_special_row(struct sim_decoder *dec, const struct ptx_operand *operand,
			 unsigned int *bits)
{
	enum ptx_sreg sreg = operand->index;
	uint32_t row;

	*bits = sreg == PTX_SREG_IS_EXPLICIT_CLUSTER ? 1 : 32;
	if (sreg == PTX_SREG_CLOCK64 || sreg == PTX_SREG_GLOBALTIMER || sreg == PTX_SREG_GRIDID)
		*bits = 64;
	row = steady_row(dec, sreg, operand->value, *bits);
	if (row)
		return row;
	row = sim_temp(dec, *bits);
	sim_stage(dec, SIM_STAGE_BEFORE, &read_special, row, sreg, operand->value)->aux = *bits;
	return row;
}

/* op[1] is the variable. */
SIM_HANDLER(read_shared_address)
{
	const struct sim_kernel *kernel = sim_warp_of(regs)->block->grid->entry.kernel;
	uint32_t address = sim_kernel_shared_address(kernel, insn->op[1]);

	SIM_MAP(32, sim_row32(regs, insn->op[0]), mask, lane, address);
}

uint32_t sim_shared_row(struct sim_decoder *dec, uint32_t var)
{
	uint32_t row = sim_temp(dec, 32);

	sim_stage(dec, SIM_STAGE_BEFORE, &read_shared_address, row, var, 0);
	return row;
}
