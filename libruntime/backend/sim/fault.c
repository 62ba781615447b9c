// SPDX-License-Identifier: MIT
/* Saying where a kernel went wrong. */
#include "backend/sim/grid.h"

void sim_describe_line(const struct sim_warp *warp, const struct sim_insn *insn, char *text,
		       size_t size)
{
	const struct ptx_module *ptx = warp->block->grid->entry.module->program->ptx;
	const struct ptx_loc *loc = insn->loc == PTX_NONE ? NULL : &ptx->locs[insn->loc];
	const char *file = loc && loc->line ? ptx_file_name(ptx, loc->file) : NULL;

	if (file)
		snprintf(text, size, "line %u (%.150s:%u)", insn->line, file, loc->line);
	else
		snprintf(text, size, "line %u", insn->line);
}

void sim_fault(struct sim_regs *regs, const struct sim_insn *insn, unsigned int lane,
	       CUresult result, const char *fmt, ...)
{
	struct sim_warp *warp = sim_warp_of(regs);
	struct sim_block *block = warp->block;
	char line[200], what[GPUPLEX_MAX_MESSAGE];
	struct detail why;
	va_list args;

	va_start(args, fmt);
	vsnprintf(what, sizeof(what), fmt, args);
	va_end(args);
	sim_describe_line(warp, insn, line, sizeof(line));
	sim_explain(&why, result, "kernel %.200s, PTX %s, block (%u,%u,%u), thread (%u,%u,%u): %s",
		    block->grid->entry.kernel->func->ptx->name, line, block->ctaid[0][0],
		    block->ctaid[1][0], block->ctaid[2][0], warp->tid[0][lane], warp->tid[1][lane],
		    warp->tid[2][lane], what);
	sim_grid_fail(block->grid, &why);
	block->failed = true;
	warp->interrupted = true;
}
