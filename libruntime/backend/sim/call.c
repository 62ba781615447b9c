// SPDX-License-Identifier: MIT
/*
 * Calls and the stack. Arguments and results lie in the local memory of both frames, and are
 * copied from one to the other. Those that PTX passes in registers are put there first.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/sim/decoder.h"
#include "backend/sim/intrinsic.h"

/**
 * struct call_site - what a call passes
 * @callee: NULL if op[0] has a pointer to it
 * @result_count: entries at the start of @slots
 * @arg_count: entries after those
 * @slots: in the caller's frame
 */
struct call_site {
	const struct sim_func *callee;
	uint32_t result_count;
	uint32_t arg_count;
	struct sim_slot slots[];
};

static void copy_slot(struct sim_warp *warp, uint32_t mask, const struct sim_frame *to_frame,
		      struct sim_slot to, const struct sim_frame *from_frame, struct sim_slot from)
{
	uint32_t size = min_u64(to.size, from.size);

	for_each_lane(lane, mask) {
		uint8_t *dst = sim_stack(warp, lane, to_frame->local + to.offset);
		const uint8_t *src = sim_stack(warp, lane, from_frame->local + from.offset);

		if (size == sizeof(uint32_t))
			memcpy(dst, src, sizeof(uint32_t));
		else if (size == sizeof(uint64_t))
			memcpy(dst, src, sizeof(uint64_t));
		else
			memcpy(dst, src, size);
		if (warp->stack_written)
			memset(warp->stack_written + (dst - warp->stack), 1, size);
	}
}

static uint32_t highest_top(const struct sim_warp *warp, uint32_t mask)
{
	uint32_t top = 0;

	for_each_lane(lane, mask)
		top = max_u64(top, warp->stack_top[lane]);
	return top;
}

static void enter(struct sim_warp *warp, const struct sim_insn *insn, uint32_t mask,
		  const struct sim_func *callee)
{
	const struct call_site *site = insn->data;
	const struct ptx_signature *sig = &callee->ptx->sig;
	struct sim_frame *caller = warp->path->frame, *frame = sim_frame_create(callee);
	uint64_t local = align_up(highest_top(warp, mask), callee->local_align);
	struct sim_path *path;

	if (!frame) {
		sim_fault(&warp->regs, insn, __builtin_ctz(mask), CUDA_ERROR_OUT_OF_MEMORY,
			  "the simulator has no host memory for the call");
		return;
	}
	memcpy(frame->caller_top, warp->stack_top, sizeof(frame->caller_top));
	if (!sim_stack_claim(warp, insn, mask, local, local + callee->local_size)) {
		free(frame);
		return;
	}
	frame->parent = caller;
	frame->call = insn;
	frame->depth = caller->depth + 1;
	frame->lanes = mask;
	frame->local = local;
	frame->saved = caller->saved + (sizeof(*frame) + callee->frame_size) / SIM_LANES;
	SIM_MAP(32, frame->rows, SIM_ALL_LANES, lane, local);
	for (uint32_t i = 0; i < min_u64(site->arg_count, sig->param_count); i++)
		copy_slot(warp, mask, frame, callee->slots[sig->result_count + i], caller,
			  site->slots[site->result_count + i]);

	warp->budget -= callee->length;
	path = sim_divert(warp, insn, mask);
	path->frame = frame;
	path->pc = callee->code;
}

SIM_HANDLER(leave)
{
	struct sim_warp *warp = sim_warp_of(regs);
	struct sim_path *path = sim_divert(warp, insn, mask);
	struct sim_frame *frame = path->frame;
	const struct call_site *site = frame->call->data;

	for (uint32_t i = 0; i < min_u64(site->result_count, frame->func->ptx->sig.result_count);
	     i++)
		copy_slot(warp, mask, frame->parent, site->slots[i], frame, frame->func->slots[i]);
	for_each_lane(lane, mask)
		warp->stack_top[lane] = frame->caller_top[lane];
	path->frame = frame->parent;
	path->pc = frame->call + 1;
	frame->lanes &= ~mask;
	if (!frame->lanes)
		free(frame);
}

static void run_intrinsic(struct sim_warp *warp, const struct sim_insn *insn, uint32_t mask,
			  const struct sim_intrinsic *intrinsic)
{
	const struct call_site *site = insn->data;
	struct sim_call call = {
		.warp = warp,
		.insn = insn,
		.args = site->slots + site->result_count,
		.arg_count = site->arg_count,
	};
	struct sim_path *path;

	warp->budget -= 16 * __builtin_popcount(mask);
	for_each_lane(lane, mask) {
		uint64_t result;

		call.lane = lane;
		result = intrinsic->run(&call);
		if (site->result_count)
			memcpy(sim_stack(warp, lane,
					 warp->path->frame->local + site->slots[0].offset),
			       &result, min_u64(sizeof(result), site->slots[0].size));
	}
	if (call.again) {
		path = sim_divert(warp, insn, mask);
		path->pc = insn;
		path->state = SIM_PATH_YIELDED;
	}
}

static void call_func(struct sim_warp *warp, const struct sim_insn *insn, uint32_t mask,
		      const struct sim_func *callee)
{
	if (callee->intrinsic)
		run_intrinsic(warp, insn, mask, callee->intrinsic);
	else if (callee->refusal)
		sim_fault(&warp->regs, insn, __builtin_ctz(mask), CUDA_ERROR_INVALID_PTX,
			  "it calls %.100s: %s", callee->ptx->name, callee->refusal);
	else
		enter(warp, insn, mask, callee);
}

static bool is_callable(const struct sim_func *func)
{
	return func->intrinsic || (func->ptx->defined && !func->ptx->kernel);
}

SIM_HANDLER(call_direct)
{
	call_func(sim_warp_of(regs), insn, mask, ((const struct call_site *)insn->data)->callee);
}

SIM_HANDLER(call_pointer)
{
	struct sim_warp *warp = sim_warp_of(regs);
	const uint64_t *pointer = sim_row64(regs, insn->op[0]);

	while (mask && !warp->block->failed) {
		unsigned int lane = __builtin_ctz(mask);
		uint32_t same = mask & SIM_TEST(i, pointer[i] == pointer[lane]);
		const struct sim_func *callee = sim_program_func_at(
			warp->block->grid->entry.module->program, pointer[lane]);

		if (callee && is_callable(callee))
			call_func(warp, insn, same, callee);
		else
			sim_fault(regs, insn, lane, CUDA_ERROR_INVALID_PC,
				  "call of 0x%" PRIx64 ", which is not a function of this module",
				  pointer[lane]);
		mask &= ~same;
	}
}

/* op[0] is the result, op[1] the size, and aux the alignment. All lanes get the largest size. */
SIM_HANDLER(stack_allocate)
{
	struct sim_warp *warp = sim_warp_of(regs);
	uint64_t start = align_up(highest_top(warp, mask), insn->aux), size = 0;

	for_each_lane(lane, mask)
		size = clamp_u64(sim_row64(regs, insn->op[1])[lane], size, UINT32_MAX);
	if (sim_stack_claim(warp, insn, mask, start, start + align_up(size, 8)))
		SIM_MAP(64, sim_row64(regs, insn->op[0]), mask, lane, start);
}

SIM_HANDLER(stack_save)
{
	SIM_MAP(64, sim_row64(regs, insn->op[0]), mask, lane, sim_warp_of(regs)->stack_top[lane]);
}

SIM_HANDLER(stack_restore)
{
	struct sim_warp *warp = sim_warp_of(regs);
	const struct sim_frame *frame = warp->path->frame;
	const uint64_t *top = sim_row64(regs, insn->op[0]);

	for_each_lane(lane, mask) {
		if (top[lane] < frame->local + frame->func->local_size ||
		    top[lane] > warp->stack_top[lane]) {
			sim_fault(regs, insn, lane, CUDA_ERROR_HARDWARE_STACK_ERROR,
				  "stackrestore of 0x%" PRIx64
				  ", which stacksave did not give in this call",
				  top[lane]);
			return;
		}
		warp->stack_top[lane] = top[lane];
	}
}

/* Moves formals that are registers between those and their slots. */
static void spill_formals(struct sim_decoder *dec, struct ptx_var *const *vars, uint32_t count,
			  bool store)
{
	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t k = 0; vars[i]->space == PTX_SPACE_REG && k < vars[i]->vector; k++) {
			struct ptx_operand reg = { .kind = PTX_OPERAND_REG,
						   .index = vars[i]->reg + k };

			sim_spill(dec, &reg, vars[i]->type,
				  dec->program->places[vars[i]->index] +
					  k * ptx_type_size(vars[i]->type),
				  store);
		}
	}
}

void sim_emit_prologue(struct sim_decoder *dec)
{
	const struct ptx_signature *sig = &dec->func->ptx->sig;

	if (!dec->func->kernel)
		spill_formals(dec, sig->params, sig->param_count, false);
}

static enum ptx_type passed_type(struct sim_decoder *dec, const struct ptx_operand *operand,
				 const struct ptx_var *formal)
{
	if (operand->kind == PTX_OPERAND_REG)
		return dec->func->ptx->regs[operand->index].type;
	if (formal && !formal->array)
		return formal->type;
	return operand->kind == PTX_OPERAND_F32 ? PTX_TYPE_F32 : PTX_TYPE_B64;
}

/* Finds the slot of an argument or a result. If that is no variable, it takes one at *@top. */
static struct sim_slot pass(struct sim_decoder *dec, const struct ptx_operand *operand,
			    const struct ptx_var *formal, uint32_t *top, bool store)
{
	unsigned int count = operand->kind == PTX_OPERAND_VECTOR ? operand->count : 1;
	struct sim_slot slot = { .offset = *top };

	if (operand->kind == PTX_OPERAND_VAR) {
		const struct ptx_var *var = dec->program->ptx->vars[operand->index];
		uint32_t place = dec->program->places[var->index];

		if (var->space == PTX_SPACE_PARAM && place != PTX_NONE)
			return (struct sim_slot){ place, min_u64(var->size, SIM_MAX_STACK) };
		if (var->space == PTX_SPACE_PARAM)
			sim_refuse(dec, "a kernel's own parameter cannot be passed on");
	}
	for (unsigned int k = 0; k < count; k++) {
		const struct ptx_operand *item = sim_item(dec, operand, k, count);
		enum ptx_type type = passed_type(dec, item, formal);

		sim_spill(dec, item, type, slot.offset + slot.size, store);
		slot.size += ptx_type_size(type);
	}
	*top += align_up(slot.size, 16);
	dec->func->local_size = max_u64(dec->func->local_size, *top);
	return slot;
}

/* Nothing need be passed for a last parameter "x[]". */
static bool takes(const struct ptx_signature *sig, uint32_t count)
{
	return count == sig->param_count ||
	       (count + 1 == sig->param_count && !sig->params[count]->size);
}

static const struct ptx_signature *signature_of(struct sim_decoder *dec, struct call_site *site,
						const struct ptx_call *call)
{
	const struct ptx_func *callee;

	if (call->target->kind != PTX_OPERAND_FUNC)
		return call->promise;
	site->callee = sim_program_func(dec->program, call->target->index);
	callee = site->callee->ptx;
	if (!is_callable(site->callee))
		sim_refuse(dec, "the module does not define a function %.150s", callee->name);
	else if (!takes(&callee->sig, site->arg_count))
		sim_refuse(dec, "%.150s takes %u arguments, not %u", callee->name,
			   callee->sig.param_count, site->arg_count);
	return &callee->sig;
}

static void decode_call(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_call call = ptx_call_parts(dec->program->ptx, dec->func->ptx, in);
	const struct ptx_operand *results = call.results, *target = call.target, *args = call.args;
	struct call_site *site = sim_keep(
		dec, NULL, sizeof(*site) + (results->count + args->count) * sizeof(*site->slots));
	const struct ptx_signature *sig;
	uint32_t top = dec->scratch;
	struct sim_insn *out;

	if (!target)
		sim_refuse(dec, "it names no function");
	if (!site || !target)
		return;
	site->result_count = results->count;
	site->arg_count = args->count;
	sig = signature_of(dec, site, &call);

	for (uint32_t i = 0; i < args->count; i++)
		site->slots[results->count + i] =
			pass(dec, &args->items[i],
			     sig && i < sig->param_count ? sig->params[i] : NULL, &top, true);
	out = sim_emit(dec, site->callee ? &call_direct : &call_pointer);
	out->data = site;
	if (!site->callee)
		out->op[0] = sim_wide_src(dec, target,
					  sim_operand_bits(dec, target) == 32 ? PTX_TYPE_U32
									      : PTX_TYPE_U64);
	for (uint32_t i = 0; i < results->count; i++)
		site->slots[i] = pass(dec, &results->items[i], NULL, &top, false);
}

static void decode_stack(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_operand *first = sim_operand(dec, 0);
	uint64_t align = 8;
	struct sim_insn *out;

	if (in->form->opcode == PTX_OP_STACKRESTORE) {
		sim_emit(dec, &stack_restore)->op[0] = sim_wide_src(dec, first, in->form->types[0]);
		return;
	}
	out = sim_emit(dec, in->form->opcode == PTX_OP_ALLOCA ? &stack_allocate : &stack_save);
	out->op[0] = sim_temp(dec, 64);
	if (ptx_type_bits(in->form->types[0]) == 64)
		out->op[0] = sim_dst(dec, first, PTX_TYPE_U64);
	else
		sim_resize(dec, SIM_STAGE_MAIN, sim_dst(dec, first, PTX_TYPE_U32), 32, out->op[0],
			   PTX_TYPE_U64);
	if (in->form->opcode != PTX_OP_ALLOCA)
		return;
	out->op[1] = sim_wide_src(dec, sim_operand(dec, 1), in->form->types[0]);
	if (in->operand_count > 2 && (!ptx_immediate(&in->operands[2], PTX_TYPE_U32, &align) ||
				      !is_power_of_2(align) || align > PTX_MAX_ALIGN))
		sim_refuse(dec, "its alignment is not a power of two");
	out->aux = max_u64(align, 8);
}

bool sim_call_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_signature *sig = &dec->func->ptx->sig;

	switch (in->form->opcode) {
	case PTX_OP_CALL:
		decode_call(dec, in);
		return true;
	case PTX_OP_RET: /* of a function; a kernel's is an exit */
		spill_formals(dec, sig->results, sig->result_count, true);
		sim_emit(dec, &leave);
		return true;
	case PTX_OP_ALLOCA:
	case PTX_OP_STACKSAVE:
	case PTX_OP_STACKRESTORE:
		decode_stack(dec, in);
		return true;
	default:
		return false;
	}
}
