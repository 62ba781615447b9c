// SPDX-License-Identifier: MIT
/* Compiling a module: its variables, its call graph, and what each kernel needs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/sim/decoder.h"
#include "backend/sim/intrinsic.h"
#include "ptx/arena.h"
#include "ptx/image.h"

#define MAX_GLOBALS (1U << 22)

/*
 * Many kernels can reach one long list of functions or variables, and many branches one of labels,
 * so the work can grow with the square of the text. A step that takes memory counts as several.
 */
#define MAX_STEPS (1U << 27)
#define KEPT_STEPS 32

/**
 * struct compiler - what is needed only while compiling
 * @dec: the decoder
 * @pass: numbers each scan of a function and each walk of the call graph
 * @func_pass: the last that met each function
 * @var_pass: the last that met each variable
 * @funcs: the functions that this one has met
 * @vars: the shared variables that it has
 * @func_count: entries in @funcs
 * @var_count: entries in @vars
 * @steps: so far, against MAX_STEPS
 */
struct compiler {
	struct sim_decoder dec;
	uint32_t pass;
	uint32_t *func_pass;
	uint32_t *var_pass;
	uint32_t *funcs;
	uint32_t *vars;
	uint32_t func_count;
	uint32_t var_count;
	uint64_t steps;
};

const struct sim_func *sim_program_func_at(const struct sim_program *program, uint64_t address)
{
	uint64_t index = (address - SIM_FUNC_ADDRESS(0)) / 16;

	if (index >= program->ptx->func_count || address != SIM_FUNC_ADDRESS(index))
		return NULL;
	return sim_program_func(program, index);
}

static int compare_indices(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

uint32_t sim_kernel_shared_address(const struct sim_kernel *kernel, uint32_t var)
{
	const struct sim_shared_var *found = bsearch(&var, kernel->shared, kernel->shared_count,
						     sizeof(*found), compare_indices);

	return found ? found->address : PTX_NONE;
}

static int check_steps(const struct compiler *cc, struct detail *why)
{
	if (cc->steps <= MAX_STEPS)
		return 0;
	return detail_fail(
		why, E2BIG,
		"the simulator follows at most %u calls, or %u shared variables and branch targets, summed over a module's kernels",
		MAX_STEPS, MAX_STEPS / KEPT_STEPS);
}

static void begin_pass(struct compiler *cc)
{
	cc->pass++;
	cc->func_count = 0;
	cc->var_count = 0;
}

static void meet_func(struct compiler *cc, uint32_t index)
{
	if (cc->func_pass[index] != cc->pass)
		cc->funcs[cc->func_count++] = index;
	cc->func_pass[index] = cc->pass;
}

static void meet_var(struct compiler *cc, uint32_t index)
{
	if (cc->var_pass[index] != cc->pass)
		cc->vars[cc->var_count++] = index;
	cc->var_pass[index] = cc->pass;
}

static void scan_operand(struct compiler *cc, const struct ptx_operand *operand, bool callee)
{
	struct sim_program *program = cc->dec.program;

	if (operand->kind == PTX_OPERAND_VAR) {
		if (program->ptx->vars[operand->index]->space == PTX_SPACE_SHARED)
			meet_var(cc, operand->index);
	} else if (operand->kind == PTX_OPERAND_FUNC) {
		struct sim_func *func = sim_program_func(program, operand->index);

		/* A kernel whose address is taken may be launched, and may then print. */
		if (callee || func->ptx->kernel)
			meet_func(cc, func->ptx->index);
		else
			func->address_taken = true;
	} else if (operand->kind >= PTX_OPERAND_VECTOR) {
		for (uint32_t i = 0; i < operand->count; i++)
			scan_operand(cc, &operand->items[i], false);
	}
}

static void scan_function(struct compiler *cc, struct sim_func *func)
{
	begin_pass(cc);
	for (uint32_t i = 0; i < func->ptx->insn_count; i++) {
		const struct ptx_insn *insn = &func->ptx->insns[i];
		bool call = insn->form->opcode == PTX_OP_CALL;

		for (uint32_t k = 0; k < insn->operand_count; k++) {
			const struct ptx_operand *operand = &insn->operands[k];

			scan_operand(cc, operand, call);
			func->calls_pointers |= call && operand->kind == PTX_OPERAND_REG;
			if (!call && operand->kind == PTX_OPERAND_LABEL)
				cc->steps +=
					KEPT_STEPS *
					(uint64_t)func->ptx->labels[operand->index].targets.count;
		}
	}
	func->callees = sim_keep(&cc->dec, cc->funcs, cc->func_count * sizeof(*cc->funcs));
	func->callee_count = cc->func_count;
	func->shared = sim_keep(&cc->dec, cc->vars, cc->var_count * sizeof(*cc->vars));
	func->shared_count = cc->var_count;
}

static int place_variables(struct sim_program *program, struct detail *why)
{
	uint64_t const_size = 0;

	for (uint32_t i = 0; i < program->ptx->var_count; i++) {
		const struct ptx_var *var = program->ptx->vars[i];

		program->places[i] = PTX_NONE;
		if (var->linkage == PTX_LINK_EXTERN)
			continue;
		if (var->space == PTX_SPACE_GLOBAL) {
			program->places[i] = program->global_count++;
		} else if (var->space == PTX_SPACE_CONST) {
			program->places[i] = const_size = align_up(const_size, var->align);
			const_size += var->size;
		}
		if (const_size > SIM_MAX_CONST)
			return sim_fail(
				why, CUDA_ERROR_INVALID_PTX,
				"line %u: %.200s takes constant memory past its limit of %" PRIu64
				" bytes",
				var->line, var->name, SIM_MAX_CONST);
		for (uint32_t k = 0; var->init && k < var->init->reloc_count; k++)
			if (var->init->relocs[k].function)
				sim_program_func(program, var->init->relocs[k].index)
					->address_taken = true;
	}
	program->const_size = align_up(const_size, 16);
	if (program->global_count > MAX_GLOBALS)
		return detail_fail(why, E2BIG, "the module has more than %u global variables",
				   MAX_GLOBALS);
	return 0;
}

/* Meets all that those from @next on call by name. Returns whether any also calls a pointer. */
static bool follow_calls(struct compiler *cc, uint32_t next, struct sim_kernel *kernel)
{
	bool pointers = false;

	for (; next < cc->func_count; next++) {
		const struct sim_func *func = &cc->dec.program->funcs[cc->funcs[next]];

		if (func->intrinsic && func->intrinsic->prints)
			kernel->info.flags |= GPUPLEX_KERNEL_PRINTS;
		pointers |= func->calls_pointers;
		cc->steps += func->callee_count + func->shared_count;
		for (uint32_t i = 0; i < func->shared_count; i++)
			meet_var(cc, func->shared[i]);
		for (uint32_t i = 0; i < func->callee_count; i++)
			if (!cc->dec.program->funcs[func->callees[i]].ptx->kernel)
				meet_func(cc, func->callees[i]);
			else if (cc->dec.program->prints)
				kernel->info.flags |= GPUPLEX_KERNEL_PRINTS;
	}
	return pointers;
}

static void walk_calls(struct compiler *cc, struct sim_kernel *kernel)
{
	const struct sim_program *program = cc->dec.program;
	uint32_t named;
	bool pointers;

	begin_pass(cc);
	meet_func(cc, kernel->func->ptx->index);
	pointers = follow_calls(cc, 0, kernel);
	named = cc->func_count;
	for (uint32_t i = 0; i < named && !kernel->refusal; i++)
		kernel->refusal = program->funcs[cc->funcs[i]].refusal;
	if (!pointers)
		return;
	cc->steps += program->ptx->func_count;
	for (uint32_t i = 0; i < program->ptx->func_count; i++)
		if (program->funcs[i].address_taken && !program->funcs[i].ptx->kernel)
			meet_func(cc, i);
	follow_calls(cc, named, kernel);
}

static int place_shared(struct compiler *cc, struct sim_kernel *kernel, struct detail *why)
{
	const struct sim_program *program = cc->dec.program;
	struct sim_shared_var *shared = sim_keep(&cc->dec, NULL, cc->var_count * sizeof(*shared));
	uint64_t first = program->gpu->props.attributes[SIM_RESERVED_SHARED];
	uint64_t top = first, dynamic_align = 16;

	if (!shared)
		return sim_no_memory(why);
	qsort(cc->vars, cc->var_count, sizeof(*cc->vars), compare_indices);
	for (uint32_t i = 0; i < cc->var_count; i++) {
		const struct ptx_var *var = program->ptx->vars[cc->vars[i]];

		shared[i].var = var->index;
		if (ptx_is_dynamic_shared(var)) {
			dynamic_align = max_u64(dynamic_align, var->align);
		} else {
			shared[i].address = top = align_up(top, var->align);
			top += var->size;
		}
		if (align_up(top, dynamic_align) - first > program->gpu->props.max_shared)
			return sim_fail(
				why, CUDA_ERROR_INVALID_PTX,
				"line %u: %.200s takes the shared memory of %.200s past the limit of %u bytes",
				var->line, var->name, kernel->func->ptx->name,
				program->gpu->props.max_shared);
	}
	kernel->info.static_shared = top - first;
	kernel->dynamic_shared = align_up(top, dynamic_align);
	for (uint32_t i = 0; i < cc->var_count; i++)
		if (ptx_is_dynamic_shared(program->ptx->vars[shared[i].var]))
			shared[i].address = kernel->dynamic_shared;
	kernel->shared = shared;
	kernel->shared_count = cc->var_count;
	return 0;
}

static uint32_t limit_threads(uint32_t limit, const uint32_t *shape)
{
	uint64_t plane = min_u64((uint64_t)shape[0] * shape[1], limit);

	return shape[0] ? min_u64(plane * shape[2], limit) : limit;
}

static void describe_kernel(const struct sim_program *program, struct sim_kernel *kernel)
{
	const struct ptx_func *ptx = kernel->func->ptx;
	struct gpuplex_kernel_info *info = &kernel->info;

	for (uint32_t i = 0; i < ptx->sig.param_count; i++)
		kernel->params[i] = (struct gpuplex_param){ ptx->sig.params[i]->offset,
							    ptx->sig.params[i]->size };
	info->params = ptx->sig.param_count;
	info->args_size = ptx->sig.param_size;
	info->max_threads =
		limit_threads(limit_threads(SIM_MAX_THREADS, ptx->maxntid), ptx->reqntid);
	info->local_size = kernel->func->local_size;
	info->const_size = program->const_size;
	/* No more than lets the SMs hold as many threads as they can. */
	info->registers = clamp_u64(kernel->func->frame_size / SIM_ROW32, 8, 32);
	if (ptx->maxnreg)
		info->registers = min_u64(info->registers, ptx->maxnreg);
	info->ptx_arch = program->ptx->arch;
	info->binary_arch = program->gpu->props.arch;
}

static int compile_kernel(struct compiler *cc, struct sim_func *func, struct detail *why)
{
	struct sim_decoder *dec = &cc->dec;
	const struct ptx_signature *sig = &func->ptx->sig;
	struct sim_kernel *kernel = sim_keep(dec, NULL, sizeof(*kernel));
	int err;

	if (!kernel)
		return sim_no_memory(why);
	if (sig->param_size > GPUPLEX_MAX_ARGS)
		return sim_fail(
			why, CUDA_ERROR_INVALID_PTX,
			"line %u: the parameters of %.200s take %u bytes, and the limit is %u",
			func->ptx->line, func->ptx->name, sig->param_size, GPUPLEX_MAX_ARGS);
	kernel->func = func;
	func->kernel = kernel;
	dec->program->kernel_count++;
	walk_calls(cc, kernel);
	cc->steps += KEPT_STEPS * (uint64_t)cc->var_count;
	err = check_steps(cc, why) ?: place_shared(cc, kernel, why);
	if (err)
		return err;

	sim_function_decode(dec, func);
	if (func->refusal)
		kernel->refusal = func->refusal;
	kernel->arg_rows =
		sim_keep(dec, dec->arg_rows, kernel->arg_row_count * sizeof(*dec->arg_rows));
	kernel->params = sim_keep(dec, NULL, sig->param_count * sizeof(*kernel->params));
	if (dec->exhausted)
		return sim_no_memory(why);
	describe_kernel(dec->program, kernel);
	return 0;
}

static int compile_functions(struct compiler *cc, struct detail *why)
{
	struct sim_program *program = cc->dec.program;
	struct sim_func *funcs = program->funcs, *end = funcs + program->ptx->func_count, *func;
	int err;

	for (func = funcs; func < end; func++) {
		func->ptx = program->ptx->funcs[func - funcs];
		if (!func->ptx->defined)
			func->intrinsic = sim_intrinsic_find(func->ptx->name);
		program->prints |= func->intrinsic && func->intrinsic->prints;
	}
	err = place_variables(program, why);
	if (err)
		return err;
	sim_frames_prepare(&cc->dec);
	for (func = funcs; func < end; func++)
		scan_function(cc, func);
	err = check_steps(cc, why);
	if (err)
		return err;

	/* Functions come first, since a kernel answers for those that it calls. */
	for (func = funcs; func < end && !cc->dec.exhausted; func++)
		if (func->ptx->defined && !func->ptx->kernel)
			sim_function_decode(&cc->dec, func);
	if (cc->dec.exhausted)
		return sim_no_memory(why);
	for (func = funcs; func < end && !err; func++)
		if (func->ptx->defined && func->ptx->kernel)
			err = compile_kernel(cc, func, why);
	if (err)
		return err;
	program->rows = sim_rows_build(&cc->dec);
	program->base.size = arena_size(program->ptx->arena) + cc->dec.constant_bytes;
	return program->rows ? 0 : sim_no_memory(why);
}

static int compile(struct sim_program *program, FILE *log, struct detail *why)
{
	size_t funcs = program->ptx->func_count + 1, vars = program->ptx->var_count + 1;
	struct compiler *cc = calloc(1, sizeof(*cc));
	int err;

	if (!cc)
		return sim_no_memory(why);
	cc->dec.program = program;
	cc->dec.log = log;
	cc->dec.constant_bytes = SIM_FIXED_ROWS * SIM_ROW32;
	cc->func_pass = calloc(2 * (funcs + vars), sizeof(uint32_t));
	program->funcs = ptx_alloc(program->ptx, funcs * sizeof(*program->funcs));
	program->places = ptx_alloc(program->ptx, vars * sizeof(*program->places));
	if (cc->func_pass && program->funcs && program->places) {
		cc->funcs = cc->func_pass + funcs;
		cc->var_pass = cc->funcs + funcs;
		cc->vars = cc->var_pass + vars;
		err = compile_functions(cc, why);
	} else {
		err = sim_no_memory(why);
	}

	for (int width = 0; width < SIM_WIDTHS; width++) {
		free(cc->dec.spare[false][width].items);
		free(cc->dec.spare[true][width].items);
		free(cc->dec.temps[width].items);
	}
	free(cc->dec.code.items);
	free(cc->dec.constants);
	free(cc->func_pass);
	free(cc);
	return err;
}

static int parse(struct sim_program *program, const void *image, size_t size, struct detail *why)
{
	uint32_t arch = program->gpu->props.arch;
	const struct ptx_module *ptx;
	struct ptx_traits traits;
	int err = image_parse_ptx(image, size, arch, &program->ptx, why);

	if (err) {
		if (!why->abi.curesult && err == -ENOEXEC)
			why->abi.curesult = image_kind(image, size) == IMAGE_PTX
						    ? CUDA_ERROR_INVALID_PTX
						    : CUDA_ERROR_NO_BINARY_FOR_GPU;
		return err;
	}
	ptx = program->ptx;
	if (ptx->arch > arch || (ptx->arch_suffix == 'a' && ptx->arch != arch))
		return sim_fail(
			why, CUDA_ERROR_INVALID_PTX,
			"the module is for %.100s, and the simulated GPU is sm_%u; compile it with -arch=compute_%u",
			ptx->target, arch, arch);
	if (ptx->address_size == 32)
		return sim_fail(why, CUDA_ERROR_INVALID_PTX,
				"the module has 32-bit addresses; it needs \".address_size 64\"");
	traits = ptx_module_traits(ptx);
	program->base.shareable = !traits.stateful;
	program->base.variables = traits.variables;
	return 0;
}

int sim_program_compile(struct backend *be, const void *image, size_t size,
			struct backend_program **out, char **log, struct detail *why)
{
	struct sim_program *program = calloc(1, sizeof(*program));
	size_t log_size;
	char *text = NULL;
	FILE *stream;
	int err;

	if (!program)
		return sim_no_memory(why);
	stream = open_memstream(&text, &log_size);
	if (!stream) {
		free(program);
		return sim_no_memory(why);
	}
	program->gpu = sim_gpu_of(be);
	err = parse(program, image, size, why);
	if (!err)
		err = compile(program, stream, why);
	if (err) {
		fprintf(stream, "%s\n", why->abi.message);
		sim_program_free(&program->base);
	} else {
		*out = &program->base;
	}
	if (fclose(stream) || !log_size)
		free(text);
	else
		*log = text;
	return err;
}

void sim_program_free(struct backend_program *base)
{
	struct sim_program *program = container_of(base, struct sim_program, base);

	free(program->rows);
	ptx_free(program->ptx);
	free(program);
}
