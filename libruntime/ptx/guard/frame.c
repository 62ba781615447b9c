// SPDX-License-Identifier: MIT
/*
 * How a function starts. Registers, local memory and shared memory still hold what the last kernel
 * left there, which may have been another client's, so whatever could be read is zeroed first.
 */
#include "ptx/guard/pass.h"

#define ARGS GUARD_PREFIX "args"
#define LOCALS GUARD_PREFIX "locals"
#define ARG(field) offsetof(struct guard_args, field)
#define ZERO_LOOP_FUEL 8 /* for a round in shared memory; local memory costs one for each byte */
#define MAX_UNROLLED_ZEROS 256 /* bytes */
/* No GPU has as much. The compiler takes gigabytes, whose sizes the checks would get wrong. */
#define MAX_SHARED (16 * MIB)

/* When a function needs a register of the guard's from its caller. */
enum need {
	ALWAYS,
	WITH_GLOBALS,
	WITH_GRID,
	WITH_PARAMS,
	WITH_DEPTH,
};

static const struct context_reg {
	const char *name;
	unsigned int bits;
	enum need need;
} context[] = {
	{ "$base", 32, ALWAYS },	 { "$size", 32, ALWAYS },
	{ "$table", 64, ALWAYS },	 { "$data", 64, WITH_GLOBALS },
	{ "$workspace", 64, WITH_GRID }, { "$params", 64, WITH_PARAMS },
	{ "$tag", 32, ALWAYS },		 { "$shared", 32, ALWAYS },
	{ "$shared_size", 32, ALWAYS },	 { "$local", 32, ALWAYS },
	{ "$top", 32, ALWAYS },		 { "$end", 32, ALWAYS },
	{ "$stack", 32, WITH_DEPTH },	 { "$params_size", 32, WITH_PARAMS },
};

/* Lists those that are needed, each with @prefix before its name unless it is to be declared. */
static void put_context_list(struct pass *g, bool declared, const char *prefix)
{
	const bool needed[] = { true, g->result->banks[GUARD_GLOBALS].size, g->result->syncs_grid,
				g->generic_params, g->result->deep };

	for (size_t i = 0; i < ARRAY_SIZE(context); i++)
		if (needed[context[i].need])
			put(g, "%s%s%s%s", i ? ", " : "",
			    declared ? word(".reg .b%u ", context[i].bits).s : "", prefix,
			    context[i].name);
}

void put_context(struct pass *g)
{
	put_context_list(g, false, "");
}

/* A vector of registers keeps a name of its own there, since the ABI allows only one result. */
static void put_formals(struct pass *g, struct ptx_var *const *formals, uint32_t count, bool first)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct ptx_var *var = formals[i];

		put(g, "%s", first && !i ? "" : ", ");
		if (var->space == PTX_SPACE_PARAM)
			ptx_print_declarator(var, g->out);
		else if (var->vector > 1)
			put(g, ".reg .v%u .%s $v%u", var->vector, ptx_type_name(var->type),
			    var->index);
		else if (var->func == PTX_NONE)
			put(g, ".reg .%s _", ptx_type_name(var->type));
		else
			put(g, ".reg .%s %%r%u", ptx_type_name(var->type), var->reg);
	}
}

void put_vector_formals(struct pass *g, bool results)
{
	const struct ptx_signature *sig = &g->fn->ptx->sig;

	for (uint32_t i = 0; i < (results ? sig->result_count : sig->param_count); i++) {
		const struct ptx_var *var = results ? sig->results[i] : sig->params[i];

		for (uint32_t k = 0;
		     var->space == PTX_SPACE_REG && var->vector > 1 && k < var->vector; k++) {
			struct word whole = word("$v%u.%c", var->index, "xyzw"[k % 4]);
			struct word part = word("%%r%u", var->reg + k);

			put(g, "mov.b%u %s, %s;\n", ptx_type_bits(var->type),
			    results ? whole.s : part.s, results ? part.s : whole.s);
		}
	}
}

void put_signature(struct pass *g, const char *name, const struct ptx_signature *sig)
{
	if (sig->result_count) {
		put(g, "(");
		put_formals(g, sig->results, sig->result_count, true);
		put(g, ") ");
	}
	put(g, "%s (", name);
	put_context_list(g, true, *name == '_' && !name[1] ? "_" : "");
	put_formals(g, sig->params, sig->param_count, false);
	put(g, ")");
}

static void put_shape(struct pass *g, const char *directive, const uint32_t shape[3])
{
	if (shape[0])
		put(g, "\n%s %u, %u, %u", directive, shape[0], shape[1], shape[2]);
}

void put_head(struct pass *g, const struct function *fn)
{
	const struct ptx_func *func = fn->ptx;

	if (!func->kernel) {
		put(g, "\n.func ");
		put_signature(g, fn->name, &func->sig);
		return;
	}
	put(g, "\n.visible .entry %s (", fn->name);
	put_formals(g, func->sig.params, func->sig.param_count, true);
	put(g, "%s.param .align 8 .b8 " ARGS "[%zu])", func->sig.param_count ? ", " : "",
	    sizeof(struct guard_args));
	put_shape(g, ".maxntid", func->maxntid);
	put_shape(g, ".reqntid", func->reqntid);
	put_shape(g, ".reqnctapercluster", func->reqnctapercluster);
	if (func->maxnreg)
		put(g, "\n.maxnreg %u", func->maxnreg);
	if (func->minnctapersm)
		put(g, "\n.minnctapersm %u", func->minnctapersm);
}

/* Marks the registers that may be read before they are written, as far as one block can tell. */
static void note_uses(const struct ptx_operand *operand, uint32_t *written, bool *exposed,
		      uint32_t block, bool writes)
{
	if (operand->kind == PTX_OPERAND_REG && writes)
		written[operand->index] = block;
	else if (operand->kind == PTX_OPERAND_REG)
		exposed[operand->index] |= written[operand->index] != block;
	else if (operand->kind >= PTX_OPERAND_VECTOR)
		for (uint32_t i = 0; i < operand->count; i++)
			note_uses(&operand->items[i], written, exposed, block, writes);
}

static bool *find_exposed(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;
	uint32_t *written = guard_alloc(g, &g->scratch, func->reg_count, sizeof(*written));
	bool *exposed = guard_alloc(g, &g->scratch, func->reg_count, sizeof(*exposed));
	uint32_t block = 1;

	for (uint32_t i = 0; i < func->insn_count; i++) {
		const struct ptx_insn *insn = &func->insns[i];
		const struct ptx_operand *result = insn_result(insn);

		block += g->steps[i].target;
		if (insn->guard != PTX_NONE)
			exposed[insn->guard] |= written[insn->guard] != block;
		for (unsigned int k = !!result; k < insn->operand_count; k++)
			note_uses(&insn->operands[k], written, exposed, block, false);
		if (result && insn->guard == PTX_NONE && g->steps[i].rule != RULE_DROP)
			note_uses(result, written, exposed, block, true);
	}
	return exposed;
}

static void put_first_value(struct pass *g, uint32_t reg)
{
	unsigned int bits = reg_bits(g, reg);

	if (g->facts[reg].var)
		put(g, "mov.u%u %%r%u, %s;\n", bits, reg, g->facts[reg].var->name);
	else if (bits == 1)
		put(g, "mov.pred %%r%u, 0;\n", reg);
	else if (bits == 8)
		put(g, "cvt.u8.u32 %%r%u, 0;\n", reg);
	else if (bits == 128)
		put(g, "mov.b64 $d0, 0;\nmov.b128 %%r%u, {$d0, $d0};\n", reg);
	else
		put(g, "mov.b%u %%r%u, 0;\n", bits, reg);
}

/* An undefined value could also be one thing to a check, and another to the access. */
static void put_registers(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;
	const bool *exposed = find_exposed(g);

	put(g, ".reg .b64 $d<5>, $a<%d>, $m<2>, $zero, $value, $index, $span;\n", MAX_CHECKS);
	put(g, ".reg .b32 $w<3>, $frame, $fuel, $rounds, $site, $askew, $high, $reach, $far;\n");
	put(g, ".reg .pred $p<2>, $c<%d>, $doubt;\n", MAX_CHECKS);
	put(g, "add.cc.u32 $w0, 0, 0;\n"); /* the carry */
	for (uint32_t i = 0; i < func->insn_count; i++)
		if (g->steps[i].early)
			put(g, ".reg .%s $h%u;\n",
			    ptx_type_name(reg_type(g, func->insns[i].operands[0].index)), i);
	for (uint32_t i = 0; i < func->reg_count; i++) {
		const struct ptx_var *var = g->ptx->vars[func->regs[i].var];

		if (!var->formal || var->vector > 1)
			put(g, ".reg .%s %%r%u;\n", ptx_type_name(reg_type(g, i)), i);
		if (var->formal ? var->index - func->first_var < func->sig.result_count
				: exposed[i])
			put_first_value(g, i);
	}
}

/* Zeroes @space from $w0 to the register @end, in strides of @stride. */
static void put_zero_loop(struct pass *g, const char *space, const char *end, const char *stride)
{
	uint32_t again = ++g->labels, done = ++g->labels;

	put(g, "setp.ge.u32 $p0, $w0, %s;\n@$p0 bra $G%u;\n$G%u:\n.pragma \"nounroll\";\n", end,
	    done, again);
	put(g, "st.%s.v4.u32 [$w0], {0, 0, 0, 0};\nadd.u32 $w0, $w0, %s;\n", space, stride);
	put(g, "setp.lt.u32 $p0, $w0, %s;\n@$p0 bra $G%u;\n$G%u:\n", end, again, done);
}

/*
 * Burns the fuel in $w0 for a kernel's zeroing. If that is more than there is, a stopped block does
 * without it, all threads together: any that went on could read what the others have not zeroed.
 */
static void put_early_stop(struct pass *g)
{
	uint32_t done = ++g->labels;

	put(g, "sub.s32 $fuel, $fuel, $w0;\nsetp.ge.s32 $p0, $fuel, 0;\n@$p0 bra $G%u;\n", done);
	put(g, "ld.global.cg.u32 $w0, [$table+%zu];\n", offsetof(struct guard_table, stop));
	put(g, "setp.ne.u32 $p0, $w0, 0;\nbar.red.or.pred $p0, 0, $p0;\n@$p0 exit;\n$G%u:\n", done);
}

/* The block's variables lie together, in an order that only the compiler knows. */
static void put_shared_setup(struct pass *g)
{
	struct numbers vars = survey_shared(g);
	uint64_t size = 0;

	put(g, "mov.u32 $shared, %d;\nmov.u32 $w1, 0;\n", vars.count ? -1 : 0);
	for (uint32_t i = 0; i < vars.count; i++) {
		const struct ptx_var *var = g->ptx->vars[vars.items[i]];

		size += var->size + var->align;
		if (size > MAX_SHARED)
			guard_fail(g, ENOEXEC, "%.100s needs more than %d MiB of shared memory",
				   g->fn->name, (int)(MAX_SHARED / MIB));
		put(g, "mov.u32 $w0, %s;\nmin.u32 $shared, $shared, $w0;\n", var->name);
		put(g, "mov.u32 $w2, %s;\n",
		    ptx_is_dynamic_shared(var) ? "%dynamic_smem_size"
					       : word("%" PRIu64, var->size).s);
		put(g, "add.u32 $w0, $w0, $w2;\nmax.u32 $w1, $w1, $w0;\n");
	}
	put(g, "and.b32 $shared, $shared, -%d;\nadd.u32 $w1, $w1, %d;\nand.b32 $w1, $w1, -%d;\n",
	    FRAME_ALIGN, FRAME_ALIGN - 1, FRAME_ALIGN);
	put(g, "sub.u32 $shared_size, $w1, $shared;\n");
	if (!vars.count && g->fn->frame_size <= MAX_UNROLLED_ZEROS)
		return;
	put(g, "{\n.reg .b32 $t<3>, $n<3>;\n");
	for (int i = 0; i < 3; i++)
		put(g, "mov.u32 $t%d, %%tid.%c;\nmov.u32 $n%d, %%ntid.%c;\n", i, "xyz"[i], i,
		    "xyz"[i]);
	put(g, "mul.lo.u32 $w2, $n0, $n1;\nmul.lo.u32 $w2, $w2, $n2;\nmul.lo.u32 $w2, $w2, %d;\n",
	    FRAME_ALIGN);
	put(g, "bfind.u32 $w0, $w2;\nshr.u32 $w0, $shared_size, $w0;\n");
	put(g, "mad.lo.u32 $w0, $w0, %d, %" PRIu64 ";\n", ZERO_LOOP_FUEL, g->fn->frame_size);
	put_early_stop(g);
	put(g, "mad.lo.u32 $w0, $t2, $n1, $t1;\nmad.lo.u32 $w0, $w0, $n0, $t0;\n");
	put(g, "mad.lo.u32 $w0, $w0, %d, $shared;\n}\n", FRAME_ALIGN);
	if (!vars.count)
		return;
	put_zero_loop(g, "shared", "$w1", "$w2");
	put(g, "bar.sync 0;\n");
}

static void put_kernel_context(struct pass *g)
{
	const struct function *fn = g->fn;
	const struct ptx_signature *sig = &fn->ptx->sig;
	uint64_t room = fn->local_size + (fn->deep ? GUARD_DEEP_LOCAL : 0);

	for (size_t i = 0; i < ARRAY_SIZE(context); i++)
		put(g, ".reg .b%u %s;\nmov.b%u %s, 0;\n", context[i].bits, context[i].name,
		    context[i].bits, context[i].name);
	put(g, "ld.param.u32 $base, [" ARGS "+%zu];\n", ARG(base));
	put(g, "ld.param.u32 $size, [" ARGS "+%zu];\n", ARG(size));
	put(g, "ld.param.u64 $data, [" ARGS "+%zu];\n", ARG(data));
	put(g, "ld.param.u64 $table, [" ARGS "+%zu];\n", ARG(table));
	put(g, "ld.param.u64 $workspace, [" ARGS "+%zu];\n", ARG(workspace));
	put(g, "ld.param.u32 $tag, [" ARGS "+%zu];\n", ARG(tag));
	put(g, "ld.param.u32 $fuel, [" ARGS "+%zu];\n", ARG(fuel));
	if (g->generic_params && sig->param_count)
		put(g, "cvta.param.u64 $params, %s;\nmov.u32 $params_size, %u;\n",
		    sig->params[0]->name, sig->param_size);
	if (room || fn->callees.count) {
		put(g, ".local .align %d .b8 " LOCALS "[%" PRIu64 "];\n", FRAME_ALIGN,
		    FUEL_SLOT + room);
		put(g, "mov.u32 $local, " LOCALS ";\nadd.u32 $local, $local, %d;\n", FUEL_SLOT);
		put(g, "mov.u32 $top, $local;\nadd.u32 $end, $local, %" PRIu64 ";\n", room);
	}
	if (g->result->deep && fn->callees.count)
		put(g, "stacksave.u32 $stack;\n");
	put_shared_setup(g);
}

static void put_function_context(struct pass *g)
{
	if (g->fn->heavy)
		put(g, "ld.local.u32 $fuel, [$local+-%d];\n", FUEL_SLOT);
	else
		put(g, "mov.u32 $fuel, 0;\n");
	for (uint32_t i = 0; i < g->fn->ptx->sig.result_count; i++)
		if (g->fn->ptx->sig.results[i]->space == PTX_SPACE_PARAM)
			put_blank_param(g, g->fn->ptx->sig.results[i]);
	/* Otherwise the driver knows how much stack each kernel needs. */
	if (!g->result->deep)
		return;
	put(g, "stacksave.u32 $w0;\nsub.s32 $w0, $w0, $stack;\nabs.s32 $w0, $w0;\n");
	put(g, "setp.gt.u32 $p0, $w0, %u;\n", g->options->stack);
	put_violation(g, "$p0", GUARD_STACK_OVERFLOW, "$w0", 32);
}

/* Takes $d1 bytes of local memory, which is a multiple of FRAME_ALIGN, and leaves them in $w1. */
static void put_claim(struct pass *g, uint64_t align, bool checked)
{
	if (align > FRAME_ALIGN)
		put(g, "add.u32 $w1, $top, %" PRIu64 ";\nand.b32 $w1, $w1, -%" PRIu64 ";\n",
		    align - 1, align);
	else
		put(g, "mov.u32 $w1, $top;\n");
	put(g, "cvt.u64.u32 $d0, $w1;\nadd.u64 $d0, $d0, $d1;\n");
	if (checked) {
		put(g, "cvt.u64.u32 $d2, $end;\nsetp.gt.u64 $p0, $d0, $d2;\n");
		put_violation(g, "$p0", GUARD_STACK_OVERFLOW, "$d1", 64);
	}
	put(g, "mov.u32 $w0, $top;\ncvt.u32.u64 $top, $d0;\n");
	put(g, "sub.s32 $w2, $top, $w0;\nsub.s32 $fuel, $fuel, $w2;\n");
}

/* The widest access in which all of @var can be written, an instruction at a time. */
static unsigned int param_unit(struct pass *g, const struct ptx_var *var)
{
	if (var->size > GPUPLEX_MAX_ARGS)
		guard_fail(g, E2BIG, "a call passes more than %u bytes", GPUPLEX_MAX_ARGS);
	guard_check_output(g);
	return 1U << __builtin_ctzll(var->align | var->size | sizeof(uint64_t));
}

void put_blank_param(struct pass *g, const struct ptx_var *var)
{
	unsigned int unit = param_unit(g, var);

	for (uint64_t at = 0; at < var->size; at += unit)
		put(g, "st.param.b%u [%s+%" PRIu64 "], 0;\n", 8 * unit, var->name, at);
}

static void put_param_copy(struct pass *g, const struct ptx_var *var)
{
	unsigned int unit = param_unit(g, var);

	for (uint64_t at = 0; at < var->size; at += unit)
		put(g,
		    "ld.param.u%u $d0, [%s+%" PRIu64 "];\nst.local.u%u [$frame+%" PRIu64
		    "], $d0;\n",
		    8 * unit, var->name, at, 8 * unit, g->variables[var->index].offset + at);
}

static void put_frame(struct pass *g)
{
	const struct function *fn = g->fn;

	if (!fn->frame_size)
		return;
	put(g, "mov.u64 $d1, %" PRIu64 ";\n", fn->frame_size);
	put_claim(g, fn->frame_align, !fn->ptx->kernel && g->result->deep);
	put(g, "mov.u32 $frame, $w1;\n");
	if (fn->frame_align > FRAME_ALIGN || fn->frame_size > MAX_UNROLLED_ZEROS)
		put_zero_loop(g, "local", "$top", word("%d", FRAME_ALIGN).s);
	else
		for (uint64_t at = 0; at < fn->frame_size; at += FRAME_ALIGN)
			put(g, "st.local.v4.u32 [$frame+%" PRIu64 "], {0, 0, 0, 0};\n", at);
	for (uint32_t i = 0; i < fn->ptx->sig.param_count; i++)
		if (g->variables[fn->ptx->sig.params[i]->index].in_frame)
			put_param_copy(g, fn->ptx->sig.params[i]);
}

void put_prologue(struct pass *g)
{
	put_registers(g);
	put_vector_formals(g, false);
	if (g->fn->ptx->kernel)
		put_kernel_context(g);
	else
		put_function_context(g);
	put(g, "and.b64 $zero, $table, 1;\n");
	put_frame(g);
}

void put_stack_insn(struct pass *g)
{
	const struct ptx_operand *first = insn_operand(g, 0);
	unsigned int bits = ptx_type_bits(g->insn->form->types[0]);
	uint64_t align = FRAME_ALIGN;

	if (g->insn->form->opcode == PTX_OP_STACKRESTORE) {
		/* Memory that comes back without being zeroed may not be the thread's own. */
		put_value(g, "$w0", 32, first);
		put(g, "and.b32 $w1, $w0, %d;\nsetp.ne.u32 $p0, $w1, 0;\n", FRAME_ALIGN - 1);
		put(g,
		    "setp.gt.or.u32 $p0, $w0, $top, $p0;\nsetp.lt.or.u32 $p0, $w0, $local, $p0;\n");
		put_violation(g, "$p0", GUARD_BAD_RESTORE, "$w0", 32);
		put(g, "mov.u32 $top, $w0;\n");
		return;
	}
	put(g, "mov.u32 $w1, $top;\n");
	if (g->insn->form->opcode == PTX_OP_ALLOCA) {
		if (g->insn->operand_count > 2 &&
		    (!ptx_immediate(insn_operand(g, 2), PTX_TYPE_U32, &align) ||
		     !is_power_of_2(align) || align > GUARD_MAX_LOCAL))
			guard_fail(g, ENOEXEC, "its alignment is not a small power of two");
		put_value(g, "$d1", 64, insn_operand(g, 1));
		put(g,
		    "min.u64 $d1, $d1, 0xffffffff;\nadd.u64 $d1, $d1, %d;\nand.b64 $d1, $d1, -%d;\n",
		    FRAME_ALIGN - 1, FRAME_ALIGN);
		put_claim(g, align, true);
		put_zero_loop(g, "local", "$top", word("%d", FRAME_ALIGN).s);
	}
	put(g, "cvt.u%u.u32 ", bits);
	put_operand(g, first);
	put(g, ", $w1;\n");
}
