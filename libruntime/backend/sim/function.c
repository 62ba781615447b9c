// SPDX-License-Identifier: MIT
/* Decoding a function: its local memory, its instructions in order, and its branches. */
#include <stdlib.h>
#include <string.h>

#include "backend/sim/decoder.h"
#include "backend/sim/texture.h"

#define MAX_LOGGED 100

static sim_decode_fn *const families[] = {
	sim_memory_decode,  sim_move_decode,	   sim_control_decode, sim_call_decode,
	sim_barrier_decode, sim_collective_decode, sim_atomic_decode,  sim_async_decode,
	sim_alu_decode,	    sim_image_decode,
};

/* A last parameter "x[]" takes whatever is passed. */
static uint32_t local_size(const struct sim_decoder *dec, const struct ptx_var *var)
{
	return var->formal && !var->size ? dec->largest_argument
					 : min_u64(var->size, SIM_MAX_STACK + 1);
}

/* NVIDIA's compiler keeps most of these in registers, which hides a missing .align. */
static uint32_t local_align(const struct ptx_var *var)
{
	return max_u64(var->align, var->size >= 16 || !var->size ? 16 : 8);
}

/* Past the limit, offsets stop growing; a thread then faults as it enters the function. */
static uint32_t place_at(struct sim_decoder *dec, const struct ptx_var *var, uint32_t *top)
{
	uint32_t offset = min_u64(align_up(*top, local_align(var)), SIM_MAX_STACK);

	*top = min_u64(offset + align_up(local_size(dec, var), min_u64(var->align, 16)),
		       SIM_MAX_STACK + 1);
	dec->program->places[var->index] = offset;
	return offset;
}

void sim_frames_prepare(struct sim_decoder *dec)
{
	const struct ptx_module *ptx = dec->program->ptx;

	for (uint32_t i = 0; i < ptx->var_count; i++) {
		const struct ptx_var *var = ptx->vars[i];

		if (var->space == PTX_SPACE_LOCAL && var->func == PTX_NONE)
			place_at(dec, var, &dec->module_locals);
		else if (var->space == PTX_SPACE_PARAM && !var->formal)
			dec->largest_argument =
				max_u64(dec->largest_argument, local_size(dec, var));
	}
}

static uint32_t place_local(struct sim_decoder *dec, const struct ptx_var *var, uint32_t *top)
{
	struct sim_func *func = dec->func;
	uint32_t offset = place_at(dec, var, top);

	func->local_size = max_u64(func->local_size, *top);
	func->local_align = max_u64(func->local_align, local_align(var));
	return offset;
}

static void place_formals(struct sim_decoder *dec, uint32_t *top)
{
	const struct ptx_signature *sig = &dec->func->ptx->sig;
	uint32_t count = sig->result_count + sig->param_count;
	struct sim_slot *slots = sim_keep(dec, NULL, count * sizeof(*slots));

	for (uint32_t i = 0; slots && i < count; i++) {
		const struct ptx_var *var = i < sig->result_count
						    ? sig->results[i]
						    : sig->params[i - sig->result_count];

		slots[i].offset = place_local(dec, var, top);
		slots[i].size = min_u64(local_size(dec, var), SIM_MAX_STACK);
	}
	dec->func->slots = slots;
}

/* The arguments of each call are in a scope of their own, so they share memory. */
static void place_locals(struct sim_decoder *dec)
{
	const struct ptx_func *func = dec->func->ptx;
	struct ptx_var **vars = dec->program->ptx->vars;
	uint32_t scopes[PTX_MAX_NESTING + 1] = { 0 };
	uint32_t top = 0, depth = 0;

	dec->func->local_align = 16;
	if (func->kernel)
		dec->func->local_size = top = dec->module_locals;
	else
		place_formals(dec, &top);
	for (uint32_t i = func->first_var; i < func->first_var + func->var_count; i++)
		if (vars[i]->space == PTX_SPACE_LOCAL)
			place_local(dec, vars[i], &top);

	for (uint32_t i = 0; i < func->stmt_count; i++) {
		const struct ptx_stmt *stmt = &func->stmts[i];

		if (stmt->kind == PTX_STMT_OPEN && depth <= PTX_MAX_NESTING)
			scopes[depth++] = top;
		else if (stmt->kind == PTX_STMT_CLOSE && depth)
			top = scopes[--depth];
		else if (stmt->kind == PTX_STMT_VAR && vars[stmt->index]->space == PTX_SPACE_PARAM)
			place_local(dec, vars[stmt->index], &top);
	}
	dec->scratch = align_up(dec->func->local_size, 16);
}

static void append(struct sim_decoder *dec, struct sim_insn insn)
{
	insn.line = dec->in->line;
	insn.loc = dec->in->loc;
	*(struct sim_insn *)sim_vec_add(dec, &dec->code, sizeof(insn)) = insn;
}

static void begin(struct sim_decoder *dec, const struct ptx_insn *in)
{
	dec->in = in;
	dec->writes_guard = false;
	dec->writes_kept = in->guard != PTX_NONE;
	dec->refusal[0] = '\0';
	memset(dec->staged_count, 0, sizeof(dec->staged_count));
}

/* No thread enters the function after this, so its code and its rows need not make sense. */
static void record_refusal(struct sim_decoder *dec)
{
	const struct ptx_insn *in = dec->in;
	char text[512];

	snprintf(text, sizeof(text), "line %u: the simulator cannot run \"%.100s\": %s", in->line,
		 in->form->text, dec->refusal);
	if (!dec->func->refusal)
		dec->func->refusal = sim_keep(dec, text, strlen(text) + 1);
	if (dec->refusals++ < MAX_LOGGED)
		fprintf(dec->log, "%.200s: %s\n", dec->func->ptx->name, text);
	memset(dec->staged_count, 0, sizeof(dec->staged_count));
}

/* Lanes that start an instruction must finish it, even if it changes its own guard. */
static uint32_t copy_guard(struct sim_decoder *dec, uint32_t guard)
{
	uint32_t copy = sim_temp(dec, 1);

	sim_move(dec, SIM_STAGE_AFTER, copy, guard, 1);
	append(dec, dec->staged[SIM_STAGE_AFTER][--dec->staged_count[SIM_STAGE_AFTER]]);
	return copy;
}

static void finish(struct sim_decoder *dec)
{
	const struct ptx_insn *in = dec->in;
	uint32_t guard = 0;

	if (in->guard != PTX_NONE) {
		guard = sim_reg_row(dec, in->guard);
		if (dec->writes_guard)
			guard = copy_guard(dec, guard);
	}
	if (dec->refusal[0])
		record_refusal(dec);
	for (int stage = 0; stage < SIM_STAGES; stage++) {
		for (unsigned int i = 0; i < dec->staged_count[stage]; i++) {
			struct sim_insn *insn = &dec->staged[stage][i];

			/* Operands are converted in rows that are borrowed for the purpose. */
			if (sim_may_pause(in) || (stage != SIM_STAGE_BEFORE && dec->writes_kept))
				insn->spare = 0;
			insn->guard = guard;
			insn->invert = in->guard_inverted ? -1 : 0;
			append(dec, *insn);
		}
	}
	sim_rows_release(dec);
}

/* What the instruction belongs to, if that is something that the simulator leaves out. */
static const char *lacking_feature(const struct ptx_form *form)
{
	switch (form->opcode) {
	case PTX_OP_WGMMA:
		return "warpgroup matrix instructions";
	case PTX_OP_MULTIMEM:
		return "multicast memory";
	case PTX_OP_TENSORMAP:
		return "tensor maps";
	case PTX_OP_CP:
		if (ptx_has(form, PTX_MOD_TENSOR))
			return "tensor maps";
		return ptx_has(form, PTX_MOD_REDUCE) ? "bulk reductions" : NULL;
	case PTX_OP_BARRIER:
		return ptx_has(form, PTX_MOD_CLUSTER) ? "clusters" : NULL;
	case PTX_OP_ST:
		if (ptx_has(form, PTX_MOD_BULK))
			return "bulk stores";
		/* fall through */
	case PTX_OP_RED:
		return ptx_has(form, PTX_MOD_ASYNC) ? "clusters" : NULL;
	case PTX_OP_GETCTARANK:
	case PTX_OP_MAPA:
		return "clusters";
	default:
		return NULL;
	}
}

static sim_decode_fn *offer(struct sim_decoder *dec, const struct ptx_insn *in)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (families[i](dec, in))
			return families[i];
	sim_refuse(dec, "it does not have that instruction");
	return NULL;
}

static void decode_insn(struct sim_decoder *dec, const struct ptx_insn *in)
{
	size_t position = dec->code.count;
	sim_decode_fn *family = NULL;

	begin(dec, in);
	if (lacking_feature(in->form))
		sim_refuse(dec, "it has no %s", lacking_feature(in->form));
	else if (in->form->unknown)
		sim_refuse(dec, "it does not know \"%.100s\"", in->form->unknown);
	else
		family = offer(dec, in);
	/* Only these do nothing but compute. */
	if (family != sim_alu_decode && family != sim_move_decode)
		dec->writes_kept = true;
	finish(dec);
	sim_index_note(dec, position);
}

static void append_jump(struct sim_decoder *dec, uint32_t label)
{
	append(dec, (struct sim_insn){ .aux = label });
}

static void close_gaps(struct sim_decoder *dec, size_t first)
{
	struct sim_insn *code = dec->code.items;
	size_t end = dec->code.count;

	dec->code.count = first;
	for (size_t i = first; i < end; i++)
		if (code[i].run || code[i].aux != SIM_DROPPED)
			code[dec->code.count++] = code[i];
}

static void decode_block(struct sim_decoder *dec, uint32_t block, uint32_t next_label)
{
	const struct sim_layout *layout = &dec->layout;
	size_t first = dec->code.count;
	struct sim_insn *last;

	dec->block = block;
	for (uint32_t i = layout->starts[block]; i < layout->starts[block + 1]; i++)
		decode_insn(dec, &dec->func->ptx->insns[i]);
	if (sim_falls_through(dec->in))
		append_jump(dec, sim_layout_label(layout, block, block + 1));

	close_gaps(dec, first);
	if (dec->code.count == first)
		return;
	last = (struct sim_insn *)dec->code.items + dec->code.count - 1;
	if (!last->run && last->aux == next_label)
		dec->code.count--;
}

/* Until now a branch has had its label in &sim_insn.aux. */
static void link_code(struct sim_decoder *dec, const uint32_t *positions)
{
	struct sim_func *func = dec->func;
	struct sim_insn *code = sim_keep(dec, dec->code.items, dec->code.count * sizeof(*code));
	uint32_t *labels;

	if (dec->exhausted)
		return;
	func->code = code;
	func->length = dec->code.count;
	for (uint32_t i = 0; i < func->length; i++)
		if (!code[i].run)
			code[i].data = &code[positions[code[i].aux]];

	if (!dec->computed_branch)
		return;
	func->labels = labels = sim_keep(dec, NULL, func->ptx->label_count * sizeof(*labels));
	for (uint32_t i = 0; labels && i < func->ptx->label_count; i++)
		if (func->ptx->labels[i].kind == PTX_LABEL_CODE)
			labels[i] = positions[dec->layout.block_of[func->ptx->labels[i].insn]];
}

static void decode_body(struct sim_decoder *dec, uint32_t *positions)
{
	static const struct ptx_form ret_form = { .text = "ret",
						  .opcode = PTX_OP_RET,
						  .vector = 1 };
	const struct sim_layout *layout = &dec->layout;
	const struct ptx_insn implied = {
		.form = &ret_form,
		.line = dec->func->ptx->line,
		.loc = PTX_NONE,
		.guard = PTX_NONE,
	};

	begin(dec, &implied);
	dec->writes_kept = true;
	sim_emit_prologue(dec);
	finish(dec);

	for (uint32_t i = 0; i < layout->length; i++) {
		uint32_t label = layout->order[i];

		positions[label] = dec->code.count;
		if (label >= layout->count)
			append_jump(dec, label - layout->count);
		else if (label == layout->count - 1)
			decode_insn(dec, &implied);
		else
			decode_block(dec, label,
				     i + 1 < layout->length ? layout->order[i + 1] : PTX_NONE);
	}
	dec->in = NULL;
	link_code(dec, positions);
}

void sim_function_decode(struct sim_decoder *dec, struct sim_func *func)
{
	uint32_t *positions = NULL;

	dec->func = func;
	dec->layout = (struct sim_layout){ 0 };
	dec->regs = NULL;
	dec->code.count = 0;
	dec->computed_branch = false;
	place_locals(dec);

	if (sim_layout_build(&dec->layout, func->ptx) && sim_rows_begin(dec))
		positions = calloc(dec->layout.count, 2 * sizeof(*positions));
	if (positions && !dec->exhausted)
		decode_body(dec, positions);
	else
		dec->exhausted = true;

	free(positions);
	free(dec->regs);
	sim_layout_free(&dec->layout);
}
