// SPDX-License-Identifier: MIT
/*
 * Instructions that wait for other threads, which may have been stopped.
 *
 * The hardware stops waiting for a thread that has exited only at a barrier of the whole block,
 * and at a warp's collectives. So all such barriers become barrier 0, at which no two groups can
 * wait for each other, and the rest become loops in soft.cu, which can be stopped like any other.
 */
#include "ptx/guard/pass.h"

#define BARRIERS 16
/* As in soft.cu. */
#define MBARRIER_PENDING_SHIFT 21
#define MBARRIER_COUNT_BITS 20

/* A lane that leaves itself out of the mask is an illegal instruction. */
static void put_collective(struct pass *g)
{
	const struct ptx_insn *insn = g->insn;
	const struct ptx_operand *mask =
		insn_operand(g, insn->operand_count - !!insn->operand_count);

	if (ptx_has(insn->form, PTX_MOD_SYNC) &&
	    !(is_integer(mask) && (uint32_t)mask->value == UINT32_MAX)) {
		put_value(g, "$w0", 32, mask);
		put(g, "mov.u32 $w1, %%lanemask_eq;\nand.b32 $w1, $w1, $w0;\n");
		put(g, "setp.eq.u32 $p0, $w1, 0;\n");
		put_violation(g, "$p0", GUARD_BAD_MASK, "$w0", 32);
	}
	put_plain(g);
}

static void put_barrier_check(struct pass *g, const struct ptx_operand *id)
{
	if (is_integer(id) && id->value < BARRIERS)
		return;
	put_value(g, "$w0", 32, id);
	put(g, "setp.ge.u32 $p0, $w0, %d;\n", BARRIERS);
	put_violation(g, "$p0", GUARD_BAD_BARRIER, "$w0", 32);
}

static void put_block_barrier(struct pass *g)
{
	bool reduces = ptx_has(g->insn->form, PTX_MOD_RED);

	put_barrier_check(g, insn_operand(g, reduces));
	put(g, "%s ", g->insn->form->text);
	if (reduces) {
		put_operand(g, insn_operand(g, 0));
		put(g, ", 0, ");
		put_operand(g, insn_operand(g, 2));
	}
	put(g, "%s;\n", reduces ? "" : "0");
}

/* Gives the first operand its value: @mnemonic, that operand, and then @sources. */
static void put_result(struct pass *g, const char *mnemonic, const char *sources)
{
	if (insn_operand(g, 0)->kind == PTX_OPERAND_SINK)
		return;
	put(g, "%s ", mnemonic);
	put_operand(g, insn_operand(g, 0));
	put(g, ", %s;\n", sources);
}

static void put_counted_barrier(struct pass *g)
{
	const struct ptx_form *form = g->insn->form;
	bool reduces = ptx_has(form, PTX_MOD_RED), all = ptx_has(form, PTX_MOD_AND);

	put_barrier_check(g, insn_operand(g, reduces));
	put_value(g, "$d1", 64, insn_operand(g, reduces));
	put_value(g, "$d2", 64, insn_operand(g, reduces + 1));
	put(g, "mov.u64 $d3, %d;\nmov.u64 $d4, 0;\n", !ptx_has(form, PTX_MOD_ARRIVE));
	if (reduces) {
		put_value(g, "$d4", 64, insn_operand(g, 3));
		put(g, "xor.b64 $d4, $d4, %d;\n", all);
	}
	put_routine_call(g, ROUTINE_BARRIER);
	if (reduces && ptx_has(form, PTX_MOD_POPC))
		put_result(g, "cvt.u32.u64", "$d0");
	else if (reduces)
		put_result(g, all ? "setp.eq.u64" : "setp.ne.u64", "$d0, 0");
}

/* Sets @dst to the generic address of operand @index, which is in @space. */
static void put_generic_address(struct pass *g, const char *dst, unsigned int index,
				enum ptx_space space)
{
	put_address(g, dst, insn_address(g, index, space), space, NULL);
	if (!ptx_space_is_wide(space))
		put(g, "and.b64 %s, %s, 0xffffffff;\n", dst, dst);
	if (space != PTX_SPACE_GENERIC)
		put(g, "cvta.%s.u64 %s, %s;\n", ptx_space_name(space), dst, dst);
}

/* The routine takes the arrivals in $d2, the bytes to expect in $d3, and in $d4 those to drop. */
static void put_mbarrier_update(struct pass *g, bool arrives)
{
	const struct ptx_form *form = g->insn->form;
	bool completes = ptx_has(form, PTX_MOD_COMPLETE_TX);

	put(g, "mov.u64 $d2, %d;\n", arrives || ptx_has(form, PTX_MOD_NOINC));
	if (form->opcode == PTX_OP_CP)
		put(g, "cp.async.wait_all;\n");
	else if (completes || ptx_has(form, PTX_MOD_EXPECT_TX))
		put_value(g, "$d3", 64, insn_operand(g, arrives + 1));
	else if (g->insn->operand_count > 2)
		put_value(g, "$d2", 64, insn_operand(g, 2));
	if (completes)
		put(g, "neg.s64 $d3, $d3;\n");
	if (ptx_has(form, PTX_MOD_ARRIVE_DROP))
		put(g, "mov.u64 $d4, $d2;\n");
}

static void put_mbarrier(struct pass *g)
{
	const struct ptx_form *form = g->insn->form;
	enum routine routine = insn_routine(g, RULE_MBARRIER);
	bool answers = !insn_operand(g, 0)->deref;

	if (routine == ROUTINE_NONE) {
		put_value(g, "$d0", 64, insn_operand(g, 1));
		put(g, "bfe.u64 $d0, $d0, %d, %d;\n", MBARRIER_PENDING_SHIFT, MBARRIER_COUNT_BITS);
		put_result(g, "cvt.u32.u64", "$d0");
		return;
	}
	put_generic_address(g, "$d1", answers, form->spaces[0]);
	put(g, "mov.u64 $d2, 0;\nmov.u64 $d3, 0;\nmov.u64 $d4, 0;\n");
	if (routine == ROUTINE_MBARRIER_UPDATE)
		put_mbarrier_update(g, answers);
	else if (!ptx_has(form, PTX_MOD_INVAL))
		put_value(g, "$d2", 64, insn_operand(g, answers + 1));
	put_routine_call(g, routine);
	if (routine == ROUTINE_MBARRIER_TEST)
		put_result(g, "setp.ne.u64", "$d0, 0");
	else if (answers)
		put_result(g, "mov.b64", "$d0");
}

static void put_bulk_copy(struct pass *g)
{
	const struct ptx_form *form = g->insn->form;

	put_generic_address(g, "$d1", 0, form->spaces[0]);
	put_generic_address(g, "$d2", 1, form->spaces[1]);
	put_value(g, "$d3", 64, insn_operand(g, 2));
	if (form->spaces[0] == PTX_SPACE_SHARED)
		put_generic_address(g, "$d4", 3, PTX_SPACE_SHARED);
	else
		put(g, "mov.u64 $d4, 0;\n");
	put_routine_call(g, ROUTINE_BULK);
}

void put_sync_insn(struct pass *g, enum rule rule)
{
	if (rule == RULE_MEMBERS)
		put_collective(g);
	else if (rule == RULE_BARRIER)
		put_block_barrier(g);
	else if (rule == RULE_COUNTED_BARRIER)
		put_counted_barrier(g);
	else if (rule == RULE_MBARRIER)
		put_mbarrier(g);
	else
		put_bulk_copy(g);
}
