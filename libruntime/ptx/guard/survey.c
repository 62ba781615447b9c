// SPDX-License-Identifier: MIT
/* What the kernels of a module can reach, and what each call costs in memory and time. */
#include "ptx/guard/pass.h"
#include "ptx/traits.h"

/* A function that burns more, or has a loop, keeps track of its own fuel. */
#define MAX_LIGHT_FUEL 1024
#define SMALL_PARAMS 4096 /* bytes that a kernel can have before LARGE_PARAMS_VERSION */
#define LARGE_PARAMS_VERSION 81

static bool is_service(const char *name)
{
	struct ptx_traits traits = { 0 };

	traits_note_import(&traits, name);
	return traits.prints || traits.asserts || traits.allocates;
}

static bool is_reserved_shared(const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_SREG &&
	       operand->index >= PTX_SREG_RESERVED_SMEM_OFFSET_BEGIN &&
	       operand->index <= PTX_SREG_RESERVED_SMEM_OFFSET;
}

static bool insn_needs_library(const struct ptx_insn *insn)
{
	const struct ptx_form *form = insn->form;

	if (form->opcode == PTX_OP_BAR || form->opcode == PTX_OP_BARRIER)
		return insn->operand_count > 1;
	return form->opcode == PTX_OP_MBARRIER || form->opcode == PTX_OP_CP ||
	       (insn->operand_count > 1 && is_reserved_shared(&insn->operands[1]));
}

bool survey_needs_library(const struct ptx_module *module)
{
	for (uint32_t i = 0; i < module->func_count; i++) {
		const struct ptx_func *func = module->funcs[i];

		if (!func->defined && is_service(func->name))
			return true;
		for (uint32_t k = 0; k < func->insn_count; k++)
			if (insn_needs_library(&func->insns[k]))
				return true;
	}
	return false;
}

/* The library's function GUARD_PREFIX @kind @name, or NULL. */
static struct function *library_function(struct pass *g, const char *kind, const char *name)
{
	struct word full = word(GUARD_PREFIX "%s%.20s", kind, name);

	for (uint32_t i = 0; i < g->ptx->func_count; i++)
		if (g->ptx->funcs[i]->line > g->last_line &&
		    !strcmp(g->ptx->funcs[i]->name, full.s))
			return &g->functions[i];
	return NULL;
}

static void find_library(struct pass *g)
{
	static const char *const names[ROUTINE_NONE] = {
		"barrier", "mbarrier_init", "mbarrier_update", "mbarrier_test", "bulk_copy",
	};

	for (int i = 0; i < ROUTINE_NONE; i++)
		g->routines[i] = library_function(g, "", names[i]);
	for (uint32_t i = 0; i < g->ptx->var_count; i++)
		if (g->ptx->vars[i]->line > g->last_line &&
		    !strcmp(g->ptx->vars[i]->name, GUARD_PREFIX "reserved"))
			g->reserved = g->ptx->vars[i];
	for (uint32_t i = 0; i < g->ptx->func_count; i++) {
		struct ptx_func *func = g->ptx->funcs[i];
		const struct function *service;

		if (func->defined || func->kernel || func->alias != PTX_NONE ||
		    !is_service(func->name))
			continue;
		service = library_function(g, "as_", func->name);
		if (!service)
			continue;
		func->alias = service->ptx->index;
		traits_note_import(&g->result->traits, func->name);
	}
}

static struct function *function_at(struct pass *g, uint32_t index)
{
	uint32_t alias = g->ptx->funcs[index]->alias;

	return &g->functions[alias == PTX_NONE ? index : alias];
}

uint64_t function_pointer(struct pass *g, uint32_t index)
{
	return 16 * (function_at(g, index)->ptx->index + UINT64_C(1));
}

static void reach(struct pass *g, struct function *fn)
{
	if (!fn->reached)
		numbers_add(g, &g->reached, fn->ptx->index);
	fn->reached = true;
}

static void count_edges(struct pass *g, uint64_t count)
{
	g->edges += count;
	if (g->edges > GUARD_MAX_EDGES)
		guard_fail(g, E2BIG, "the guard follows at most %u calls in a module",
			   GUARD_MAX_EDGES);
}

/* A function that is only declared gets a number too, but no call can go there. */
static void take_address(struct pass *g, uint32_t index)
{
	struct function *fn = function_at(g, index);

	if (fn->ptx->kernel)
		refuse(g, "it takes the address of the kernel %.100s, for a device-side launch",
		       fn->ptx->name);
	if (fn->taken || !fn->ptx->defined)
		return;
	fn->taken = fn->heavy = true;
	numbers_add(g, &g->taken, fn->ptx->index);
	reach(g, fn);
}

struct call call_parse(struct pass *g)
{
	struct ptx_call parts = ptx_call_parts(g->ptx, g->fn->ptx, g->insn);
	struct call call = { .results = parts.results, .target = parts.target, .args = parts.args };

	if (call.target && call.target->kind == PTX_OPERAND_FUNC)
		call.callee = function_at(g, call.target->index);
	else if (!call.target || !is_plain_reg(call.target))
		guard_fail(g, ENOEXEC, "its target is neither a function nor a register");
	else if (!parts.promise)
		guard_fail(g, ENOEXEC, "it has neither a prototype nor a list of targets");
	else
		call.signature = parts.promise;
	return call;
}

struct function *insn_callee(struct pass *g, enum rule rule)
{
	enum routine routine = insn_routine(g, rule);

	if (routine != ROUTINE_NONE && !g->routines[routine])
		refuse(g, "the module has taken the name of one of the guard's routines");
	if (routine != ROUTINE_NONE)
		return g->routines[routine];
	return rule == RULE_CALL ? call_parse(g).callee : NULL;
}

static bool formals_match(struct ptx_var *const *a, struct ptx_var *const *b, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (a[i]->space != b[i]->space || a[i]->size != b[i]->size ||
		    a[i]->align != b[i]->align || a[i]->array != b[i]->array ||
		    a[i]->vector != b[i]->vector ||
		    (a[i]->type == PTX_TYPE_PRED) != (b[i]->type == PTX_TYPE_PRED))
			return false;
	return true;
}

bool signatures_match(const struct ptx_signature *a, const struct ptx_signature *b)
{
	return a->param_count == b->param_count && a->result_count == b->result_count &&
	       formals_match(a->params, b->params, a->param_count) &&
	       formals_match(a->results, b->results, a->result_count);
}

static void note_var(struct pass *g, const struct ptx_var *var)
{
	struct variable *variable = &g->variables[var->index];

	if (var->space == PTX_SPACE_TEX || ptx_type_class(var->type) == PTX_CLASS_OPAQUE)
		refuse(g, "%.100s is a texture, a sampler or a surface", var->name);
	if (var->linkage == PTX_LINK_EXTERN && !ptx_is_dynamic_shared(var))
		refuse(g, "the module does not define %.100s", var->name);
	if (var->func == PTX_NONE &&
	    (var->space == PTX_SPACE_LOCAL || var->space == PTX_SPACE_PARAM))
		refuse(g, "%.100s is a thread's own, but is declared outside any function",
		       var->name);
	variable->used = true;
	if (var->space == PTX_SPACE_SHARED && variable->visit != g->visits)
		numbers_add(g, &g->fn->shared, var->index);
	variable->visit = g->visits;
}

/* The results come first among a function's variables. */
static bool is_sized_param(const struct ptx_func *func, const struct ptx_var *var)
{
	return var->formal && var->index - func->first_var >= func->sig.result_count && var->size;
}

/* A parameter's padding is a register or a piece of the stack that no caller has written. */
static bool reads_padding(struct pass *g, const struct ptx_var *var, uint64_t offset)
{
	const struct ptx_form *form = g->insn->form;

	return is_sized_param(g->fn->ptx, var) &&
	       offset + form->vector * ptx_type_size(form->types[0]) > var->size;
}

static void note_param_address(struct pass *g, const struct ptx_var *var)
{
	if (!is_sized_param(g->fn->ptx, var))
		refuse(g, "it takes the address of %.100s, which is no parameter of known size",
		       var->name);
	g->variables[var->index].in_frame = !g->fn->ptx->kernel;
}

static void note_operand(struct pass *g, const struct ptx_operand *operand, enum rule rule)
{
	const struct ptx_var *var = operand_var(g, operand);

	if (var) {
		note_var(g, var);
		if (var->space == PTX_SPACE_PARAM &&
		    (rule == RULE_ADDRESS || operand->kind == PTX_OPERAND_ELEMENT ||
		     (operand->deref && (g->insn->form->spaces[0] != PTX_SPACE_PARAM ||
					 reads_padding(g, var, operand->value)))))
			note_param_address(g, var);
	} else if (operand->kind >= PTX_OPERAND_VECTOR) {
		for (uint32_t i = 0; i < operand->count; i++)
			note_operand(g, &operand->items[i], rule);
	} else if (operand->kind == PTX_OPERAND_FUNC && rule != RULE_CALL) {
		take_address(g, operand->index);
	} else if (is_reserved_shared(operand) && g->reserved) {
		note_var(g, g->reserved);
	} else if (operand->kind == PTX_OPERAND_SREG && operand->index == PTX_SREG_ENVREG) {
		g->result->syncs_grid = true;
	}
}

/* In "mov.b32 d, {a, _}" and "mov.b32 d, {a}" the compiler takes the missing parts as undefined. */
static void vet_move(struct pass *g)
{
	const struct ptx_operand *source = insn_operand(g, 1);
	bool gaps = source->braced;

	for (uint32_t i = 0; source->kind == PTX_OPERAND_VECTOR && i < source->count; i++)
		gaps |= source->items[i].kind == PTX_OPERAND_SINK;
	if (gaps)
		refuse(g, "a part of its source is missing");
}

static void note_callee(struct pass *g, struct function *callee)
{
	struct ptx_traits traits = { 0 };

	traits_note_import(&traits, callee->ptx->name);
	if (callee->ptx->kernel || (!callee->ptx->defined && traits.launches))
		refuse(g, "%.100s is for device-side launches, which the guard cannot follow",
		       callee->ptx->name);
	if (!callee->ptx->defined)
		refuse(g, "the module does not define %.100s", callee->ptx->name);
	numbers_add(g, &g->fn->callees, callee->ptx->index);
	reach(g, callee);
}

static void survey_insn(struct pass *g)
{
	const struct ptx_insn *insn = g->insn;
	struct function *fn = g->fn;
	enum rule rule = insn_rule(g);
	struct function *callee = insn_callee(g, rule);
	uint32_t count;
	const struct ptx_operand *targets = insn_targets(g, rule, &count);

	if (rule == RULE_ADDRESS)
		vet_move(g);
	fn->fuel += insn_fuel(insn);
	for (unsigned int i = 0; rule != RULE_DROP && i < insn->operand_count; i++)
		note_operand(g, &insn->operands[i], rule);
	count_edges(g, count);
	for (uint32_t i = 0; i < count; i++)
		fn->heavy |= fn->ptx->insns + fn->ptx->labels[targets[i].index].insn <= insn;
	if (callee)
		note_callee(g, callee);
	else if (rule == RULE_CALL)
		fn->calls_pointers = fn->deep = fn->heavy = true;
	fn->deep |= insn->form->opcode == PTX_OP_ALLOCA;
	g->generic_params |= insn->form->opcode == PTX_OP_CVTA &&
			     insn->form->spaces[0] == PTX_SPACE_PARAM && fn->ptx->kernel;
}

static void survey_kernel(struct pass *g, struct function *fn)
{
	const char *name = fn->ptx->name;
	uint64_t size = align_up(fn->ptx->sig.param_size, 8) + sizeof(struct guard_args);

	/* The compiler links helpers of its own, which a kernel must not replace. */
	if (starts_with(name, GUARD_PREFIX) || starts_with(name, "__cuda_") || *name == '$' ||
	    *name == '%')
		refuse(g, "the name of the kernel %.100s is reserved", name);
	if (size > GPUPLEX_MAX_ARGS)
		refuse(g, "the parameters of %.100s leave no room for the guard's %zu bytes", name,
		       sizeof(struct guard_args));
	if (size > SMALL_PARAMS)
		g->version = LARGE_PARAMS_VERSION;
	fn->name = name;
	fn->heavy = true;
	reach(g, fn);
}

static void survey_function(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;

	g->visits++;
	if (func->sig.result_count > 1)
		refuse(g, "%.100s has several results, which the ABI does not allow", func->name);
	for (uint32_t i = 0; i < func->reg_count; i++)
		if (g->ptx->vars[func->regs[i].var]->func == PTX_NONE)
			refuse(g, "%.100s uses a register that is declared outside it", func->name);
	for (uint32_t i = 0; i < func->insn_count; i++) {
		g->insn = &func->insns[i];
		survey_insn(g);
	}
	g->insn = NULL;
	data_place_frame(g);
	if (!func->kernel)
		g->fn->name = guard_string(g, &g->ptx->arena, GUARD_PREFIX "f%u", func->index);
}

static void add_pointer_callees(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;

	for (uint32_t i = 0; g->fn->calls_pointers && i < func->insn_count; i++) {
		const struct ptx_signature *sig;

		g->insn = &func->insns[i];
		sig = g->insn->form->opcode == PTX_OP_CALL ? call_parse(g).signature : NULL;
		for (uint32_t k = 0; sig && k < g->taken.count; k++) {
			count_edges(g, 1 + sig->param_count);
			if (signatures_match(sig, &g->ptx->funcs[g->taken.items[k]]->sig))
				numbers_add(g, &g->fn->callees, g->taken.items[k]);
		}
	}
	g->insn = NULL;
}

/* Each callee has been summed up, or else is open, and so on a cycle with @fn. */
static void sum_up(struct pass *g, struct function *fn)
{
	for (uint32_t i = 0; i < fn->callees.count; i++) {
		const struct function *callee = &g->functions[fn->callees.items[i]];

		fn->deep |= callee->deep || callee->open;
		fn->heavy |= callee->heavy || callee->open;
		fn->fuel += callee->heavy || callee->open ? 0 : callee->fuel;
		fn->local_size = max_u64(fn->local_size, callee->local_size);
	}
	if (fn->frame_size)
		fn->local_size += fn->frame_size + fn->frame_align - FRAME_ALIGN;
	fn->heavy |= fn->fuel > MAX_LIGHT_FUEL;
	fn->open = false;
	g->result->deep |= fn->deep;
	if (fn->local_size > GUARD_MAX_LOCAL)
		guard_fail(g, E2BIG, "%.100s needs more than %d KiB of local memory", fn->ptx->name,
			   (int)(GUARD_MAX_LOCAL / KIB));
}

/* Depth first, with a stack of its own, since the module decides how deep that goes. */
static void sum_up_all(struct pass *g)
{
	struct function **stack =
		guard_alloc(g, &g->ptx->arena, g->reached.count, sizeof(struct function *));
	uint32_t depth = 0, root = 0, visit = ++g->visits;

	while (depth || root < g->reached.count) {
		struct function *top = depth ? stack[depth - 1] : NULL, *next;

		if (top && top->next == top->callees.count) {
			sum_up(g, stack[--depth]);
			continue;
		}
		next = &g->functions[top ? top->callees.items[top->next++]
					 : g->reached.items[root++]];
		if (next->visit == visit)
			continue;
		next->visit = visit;
		next->open = true;
		stack[depth++] = next;
	}
}

void survey(struct pass *g)
{
	const struct ptx_module *ptx = g->ptx;

	for (uint32_t i = 0; i < ptx->func_count; i++) {
		g->functions[i].ptx = ptx->funcs[i];
		if (ptx->funcs[i]->kernel && ptx->funcs[i]->defined)
			survey_kernel(g, &g->functions[i]);
	}
	find_library(g);
	for (uint32_t i = 0; i < ptx->var_count; i++) {
		const struct ptx_init *init = ptx->vars[i]->init;

		for (uint32_t k = 0; init && k < init->reloc_count; k++)
			if (init->relocs[k].function)
				take_address(g, init->relocs[k].index);
	}
	for (uint32_t i = 0; i < g->reached.count; i++) {
		g->fn = &g->functions[g->reached.items[i]];
		survey_function(g);
	}
	for (uint32_t i = 0; i < g->reached.count; i++) {
		g->fn = &g->functions[g->reached.items[i]];
		add_pointer_callees(g);
	}
	sum_up_all(g);
}

struct numbers survey_shared(struct pass *g)
{
	struct numbers found = { 0 }, queue = { 0 };
	uint32_t visit = ++g->visits;

	numbers_add(g, &queue, g->fn->ptx->index);
	for (uint32_t i = 0; i < queue.count; i++) {
		const struct function *fn = &g->functions[queue.items[i]];

		count_edges(g, fn->callees.count + fn->shared.count);
		for (uint32_t k = 0; k < fn->shared.count; k++) {
			if (g->variables[fn->shared.items[k]].visit != visit)
				numbers_add(g, &found, fn->shared.items[k]);
			g->variables[fn->shared.items[k]].visit = visit;
		}
		for (uint32_t k = 0; k < fn->callees.count; k++) {
			if (g->functions[fn->callees.items[k]].visit != visit)
				numbers_add(g, &queue, fn->callees.items[k]);
			g->functions[fn->callees.items[k]].visit = visit;
		}
	}
	return found;
}
