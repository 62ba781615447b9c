// SPDX-License-Identifier: MIT
/* Writing a function out again, instruction by instruction. */
#include <string.h>

#include "ptx/guard/pass.h"

static bool is_replaced(const struct ptx_operand *operand)
{
	if (operand->kind != PTX_OPERAND_SREG)
		return false;
	if (operand->index == PTX_SREG_ENVREG)
		return operand->value == 1 || operand->value == 2;
	return operand->index >= PTX_SREG_RESERVED_SMEM_OFFSET_BEGIN &&
	       operand->index <= PTX_SREG_RESERVED_SMEM_OFFSET;
}

static void vet_operand(struct pass *g, const struct ptx_operand *operand)
{
	if (operand->deref || is_replaced(operand))
		refuse(g, "the guard does not expect an address here");
	switch (operand->kind) {
	case PTX_OPERAND_VECTOR:
	case PTX_OPERAND_PAIR:
		for (uint32_t i = 0; i < operand->count; i++)
			vet_operand(g, &operand->items[i]);
		return;
	case PTX_OPERAND_REG:
	case PTX_OPERAND_SREG:
	case PTX_OPERAND_INT:
	case PTX_OPERAND_F32:
	case PTX_OPERAND_F64:
	case PTX_OPERAND_SINK:
		return;
	default:
		refuse(g, "only mov and cvta may take the address of a variable or a function");
	}
}

/* Every operand that is copied passes through here, so no unchecked address can slip by. */
void put_operand(struct pass *g, const struct ptx_operand *operand)
{
	struct ptx_var all = { .name = "%r", .range = UINT32_MAX, .vector = 1 }, *vars = &all;

	vet_operand(g, operand);
	ptx_print_operand(&(struct ptx_module){ .vars = &vars },
			  &(struct ptx_func){ .regs = g->renamed }, operand, g->out);
}

void put_value(struct pass *g, const char *dst, unsigned int bits,
	       const struct ptx_operand *operand)
{
	unsigned int from = operand->kind == PTX_OPERAND_REG ? reg_bits(g, operand->index) : bits;

	if (from == 1) {
		put(g, "selp.u%u %s, %d, %d, %%r%u;\n", bits, dst, !operand->inverted,
		    operand->inverted, operand->index);
		return;
	}
	if (operand->kind == PTX_OPERAND_SREG)
		from = 32;
	if (from == bits)
		put(g, "mov.b%u %s, ", bits, dst);
	else
		put(g, "cvt.u%u.u%u %s, ", bits, from, dst);
	put_operand(g, operand);
	put(g, ";\n");
}

void put_plain(struct pass *g)
{
	put(g, "%s", g->insn->form->text);
	for (unsigned int i = 0; i < g->insn->operand_count; i++) {
		put(g, i ? ", " : " ");
		put_operand(g, &g->insn->operands[i]);
	}
	put(g, ";\n");
}

static void put_predicate(struct pass *g, bool opposite)
{
	if (g->insn->guard != PTX_NONE)
		put(g, "@%s%%r%u ", g->insn->guard_inverted != opposite ? "!" : "", g->insn->guard);
}

/* These name memory of the driver's, for which the client has stand-ins of its own. */
static void put_replacement(struct pass *g, const struct ptx_operand *sreg)
{
	uint64_t offset = 0;

	if (sreg->index == PTX_SREG_ENVREG) {
		put(g, "shr.u64 $d0, $workspace, %d;\n", sreg->value == 1 ? 32 : 0);
		return;
	}
	if (!g->reserved)
		refuse(g, "the module has taken the name of one of the guard's variables");
	if (sreg->index == PTX_SREG_RESERVED_SMEM_OFFSET)
		offset = sreg->value * PTX_RESERVED_SHARED_USER;
	else if (sreg->index != PTX_SREG_RESERVED_SMEM_OFFSET_BEGIN)
		offset = g->reserved->size;
	put_var_address(g, "$d0", g->reserved);
	put(g, "add.u64 $d0, $d0, %" PRIu64 ";\n", offset);
}

static void put_address_insn(struct pass *g)
{
	const struct ptx_form *form = g->insn->form;
	const struct ptx_operand *source = insn_operand(g, 1);
	const struct ptx_var *var = source->deref ? NULL : operand_var(g, source);
	bool converts = form->opcode == PTX_OP_CVTA, to = ptx_has(form, PTX_MOD_TO);
	bool own_param = converts && form->spaces[0] == PTX_SPACE_PARAM && !g->fn->ptx->kernel;
	unsigned int bits = ptx_type_bits(form->types[0]);

	if (var) {
		put_address(g, "$d0", source, converts && !to ? PTX_SPACE_GENERIC : PTX_SPACE_COUNT,
			    NULL);
	} else if (source->kind == PTX_OPERAND_FUNC) {
		put(g, "mov.u64 $d0, %" PRIu64 ";\n", function_pointer(g, source->index));
	} else if (is_replaced(source)) {
		put_replacement(g, source);
	} else if (own_param) {
		put_value(g, "$d0", 64, source);
		put(g, "cvta%s.local.u64 $d0, $d0;\n", to ? ".to" : "");
	} else {
		put_predicate(g, false);
		put_plain(g);
		return;
	}
	if (bits < 32 || bits > 64 || form->vector > 1 || !is_plain_reg(insn_operand(g, 0)))
		refuse(g, "an address needs one register of 32 or 64 bits");
	put(g, "cvt.u32.u64 $w0, $d0;\n");
	put_predicate(g, false);
	put(g, "mov.b%u %%r%u, %s;\n", bits, insn_operand(g, 0)->index, bits == 64 ? "$d0" : "$w0");
}

static void put_indexed_branch(struct pass *g)
{
	uint32_t count, list = ++g->labels;
	const struct ptx_operand *targets = insn_targets(g, RULE_INDEXED_BRANCH, &count);

	put_value(g, "$w0", 32, insn_operand(g, 0));
	put(g, "setp.ge.u32 $p0, $w0, %u;\n", count);
	put_violation(g, "$p0", GUARD_BAD_BRANCH, "$w0", 32);
	put(g, "$G%u: .branchtargets ", list);
	for (uint32_t i = 0; i < count; i++)
		put(g, "%s$L%u", i ? ", " : "", g->fn->ptx->labels[targets[i].index].insn);
	put(g, ";\nbrx.idx $w0, $G%u;\n", list);
}

/* Those that take more than one instruction, all of which the caller has put under the predicate. */
static void put_compound(struct pass *g, enum rule rule)
{
	switch (rule) {
	case RULE_POLICY:
		put(g, "mov.b64 ");
		put_operand(g, insn_operand(g, 0));
		put(g, ", 0;\n");
		break;
	case RULE_ROWS:
	case RULE_TILE:
		put_memory_insn(g, rule);
		break;
	case RULE_WHOLE_WARP:
		put_whole_warp(g);
		put_plain(g);
		break;
	case RULE_STACK:
		put_stack_insn(g);
		break;
	case RULE_CALL:
		put_call(g);
		break;
	case RULE_INDEXED_BRANCH:
		put_indexed_branch(g);
		break;
	case RULE_RETURN:
		put_return(g);
		break;
	case RULE_TRAP:
		put_violation(g, NULL, GUARD_TRAP, "0", 64);
		break;
	default:
		put_sync_insn(g, rule);
	}
}

/* Promises such as .uni are left out, since a kernel need not keep them. */
static void put_insn(struct pass *g, const struct step *step)
{
	uint32_t skip;

	if (step->early) {
		uint32_t reg = g->insn->operands[0].index;

		put(g, "mov.%s %%r%u, $h%td;\n", ptx_type_name(reg_type(g, reg)), reg,
		    step - g->steps);
		return;
	}
	switch (step->rule) {
	case RULE_DROP:
		break;
	case RULE_PLAIN:
	case RULE_EXIT:
		put_predicate(g, false);
		put_plain(g);
		break;
	case RULE_ADDRESS:
		put_address_insn(g);
		break;
	case RULE_MEMORY:
	case RULE_COPY:
		put_memory_insn(g, step->rule);
		break;
	case RULE_BRANCH:
		if (step->strip && step != &g->steps[step->strip->head])
			put_strip_branch(g, step->strip);
		put_predicate(g, false);
		put(g, "bra $L%u;\n", g->fn->ptx->labels[g->insn->operands[0].index].insn);
		break;
	default:
		skip = g->insn->guard == PTX_NONE ? 0 : ++g->labels;
		put_predicate(g, true);
		if (skip)
			put(g, "bra $G%u;\n", skip);
		put_compound(g, step->rule);
		if (skip)
			put(g, "$G%u:\n", skip);
	}
	if (rule_may_leave(step->rule))
		g->whole_warp = false;
}

/* Names are unique now, so scopes are not needed. */
static void put_stmt(struct pass *g, const struct ptx_stmt *stmt)
{
	const struct ptx_var *var = stmt->kind == PTX_STMT_VAR ? g->ptx->vars[stmt->index] : NULL;

	if (var && var->space == PTX_SPACE_PARAM) {
		ptx_print_declarator(var, g->out);
		put(g, ";\n");
		put_blank_param(g, var);
	} else if (stmt->kind == PTX_STMT_TEXT &&
		   strstr(g->ptx->texts[stmt->index], "\"nounroll\"")) {
		put(g, ".pragma \"nounroll\";\n");
	}
}

static void rename_registers(struct pass *g)
{
	uint32_t count = g->fn->ptx->reg_count;

	g->renamed = guard_alloc(g, &g->scratch, count, sizeof(*g->renamed));
	for (uint32_t i = 0; i < count; i++)
		g->renamed[i].number = i;
}

static void put_body(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;
	uint32_t next = 0;

	for (uint32_t i = 0; i <= func->insn_count; i++) {
		const struct step *step = &g->steps[i];

		g->insn = i < func->insn_count ? &func->insns[i] : NULL;
		guard_check_output(g);
		if (step->target) {
			put(g, "$L%u:\n", i);
			g->whole_warp = false;
		}
		if (step->strip && step->strip->head == i) {
			put_checkpoint(g, i);
			put_strip_head(g, step->strip);
		}
		for (; next < func->stmt_count && func->stmts[next].insn <= i; next++)
			put_stmt(g, &func->stmts[next]);
		if (step->checkpoint && !(step->strip && step->strip->head == i))
			put_checkpoint(g, i);
		if (g->insn)
			put_insn(g, step);
	}
	put_return(g);
}

void put_function(struct pass *g)
{
	find_facts(g);
	plan_checks(g);
	plan_loads(g);
	vet_passing(g);
	plan_loops(g);
	put_head(g, g->fn);
	put(g, "\n{\n");
	rename_registers(g);
	g->whole_warp = false;
	put_prologue(g);
	put_body(g);
	if (fflush(g->cold))
		guard_fail(g, ENOMEM, "out of memory");
	fwrite(g->cold_text, 1, g->cold_size, g->hot);
	fseek(g->cold, 0, SEEK_SET);
	put_reporter(g);
	put(g, "}\n");
}
