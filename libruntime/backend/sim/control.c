// SPDX-License-Identifier: MIT
/* Branches, and the other instructions that decide whether and when a thread goes on. */
#include "backend/sim/decoder.h"
#include "backend/sim/grid.h"

#define MAX_SLEEP NSEC_PER_MSEC
/* A shorter sleep is over by the warp's next turn. */
#define MIN_SLEEP (2 * NSEC_PER_USEC)

SIM_HANDLER(trap)
{
	sim_fault(regs, insn, __builtin_ctz(mask), CUDA_ERROR_LAUNCH_FAILED,
		  "the thread executed %s", (const char *)insn->data);
}

SIM_HANDLER(exit_threads)
{
	struct sim_warp *warp = sim_warp_of(regs);

	sim_path_exit(warp, sim_divert(warp, insn, mask));
	if (warp->live)
		sim_collectives_resolve(warp);
	/* Nobody waits at a barrier while every other warp is ready. */
	if (warp->live || warp->block->live & ~warp->block->ready || warp->block->races)
		sim_barriers_recount(warp);
}

/* data is the list of labels. */
SIM_HANDLER(branch_indexed)
{
	struct sim_warp *warp = sim_warp_of(regs);
	const struct sim_func *func = warp->path->frame->func;
	const struct ptx_operand *targets = insn->data;
	const uint32_t *index = sim_row32(regs, insn->op[0]);

	warp->budget -= SIM_LANES;
	while (mask) {
		unsigned int lane = __builtin_ctz(mask);
		uint32_t same = mask & SIM_TEST(i, index[i] == index[lane]);

		if (index[lane] >= targets->count) {
			sim_fault(regs, insn, lane, CUDA_ERROR_INVALID_PC,
				  "brx.idx has the index %u, and only %u targets", index[lane],
				  targets->count);
			return;
		}
		sim_divert(warp, insn, same)->pc =
			func->code + func->labels[targets->items[index[lane]].index];
		mask &= ~same;
	}
}

SIM_HANDLER(nap)
{
	struct sim_warp *warp = sim_warp_of(regs);
	uint64_t time = min_u64(sim_row32(regs, insn->op[0])[__builtin_ctz(mask)], MAX_SLEEP);

	/* Any time from none to twice as much is right, and none keeps a seeded run repeatable. */
	warp->polls += SIM_POLL_LIMIT;
	if (time >= MIN_SLEEP && mask == warp->live && !warp->block->grid->random) {
		warp->wake = now_ns() + time;
		sim_divert(warp, insn, mask)->state = SIM_PATH_YIELDED;
	}
}

static const struct ptx_label *label_operand(struct sim_decoder *dec, unsigned int index,
					     enum ptx_label_kind kind)
{
	const struct ptx_operand *operand = sim_operand(dec, index);

	if (sim_expect(dec, index + 1, index + 1) && operand->kind == PTX_OPERAND_LABEL &&
	    dec->func->ptx->labels[operand->index].kind == kind)
		return &dec->func->ptx->labels[operand->index];
	sim_refuse(dec, "its target is not the right kind of label");
	return NULL;
}

static void decode_bra(struct sim_decoder *dec)
{
	const struct ptx_label *label = label_operand(dec, 0, PTX_LABEL_CODE);

	if (label)
		sim_emit(dec, NULL)->aux = sim_layout_label(&dec->layout, dec->block,
							    dec->layout.block_of[label->insn]);
}

static void decode_brx(struct sim_decoder *dec)
{
	const struct ptx_label *label = label_operand(dec, 1, PTX_LABEL_BRANCH_TARGETS);
	struct sim_insn *out = sim_emit(dec, &branch_indexed);

	out->op[0] = sim_src(dec, sim_operand(dec, 0), PTX_TYPE_U32);
	out->data = label ? &label->targets : NULL;
	dec->computed_branch = true;
}

bool sim_control_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	switch (in->form->opcode) {
	case PTX_OP_BRA:
		decode_bra(dec);
		return true;
	case PTX_OP_BRX:
		decode_brx(dec);
		return true;
	case PTX_OP_RET:
		if (!dec->func->kernel)
			return false;
		/* fall through */
	case PTX_OP_EXIT:
		sim_emit(dec, &exit_threads);
		return true;
	case PTX_OP_TRAP:
	case PTX_OP_BRKPT:
		sim_emit(dec, &trap)->data = in->form->text;
		return true;
	case PTX_OP_NANOSLEEP:
		sim_emit(dec, &nap)->op[0] = sim_src(dec, sim_operand(dec, 0), PTX_TYPE_U32);
		return true;
	case PTX_OP_GRIDDEPCONTROL: /* a grid starts only when those before it are done */
	case PTX_OP_PMEVENT:
	case PTX_OP_SETMAXNREG:
		return true;
	default:
		return false;
	}
}
