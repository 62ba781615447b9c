// SPDX-License-Identifier: MIT
/* Loading a program: giving its variables memory and their first values. */
#include <stdlib.h>
#include <string.h>

#include "backend/sim/program.h"

/* Between variables, so that an access a little outside one does not land in the next. */
#define RED_ZONE 256

static struct sim_module *module_of(struct backend_module *module)
{
	return container_of(module, struct sim_module, base);
}

static bool is_loaded(const struct sim_program *program, const struct ptx_var *var)
{
	return (var->space == PTX_SPACE_GLOBAL || var->space == PTX_SPACE_CONST) &&
	       program->places[var->index] != PTX_NONE;
}

static uint64_t var_address(const struct sim_module *module, const struct ptx_var *var)
{
	uint32_t place = module->program->places[var->index];

	if (var->space == PTX_SPACE_CONST)
		return sim_module_constants(module)->range.start + place;
	return module->areas[place].range.start;
}

/* Lays the areas out from @at, and returns where they end. */
static uint64_t place_areas(struct sim_module *module, uint64_t at)
{
	const struct sim_program *program = module->program;

	module->areas[program->global_count] = (struct sim_area){
		.range = { .start = at, .size = max_u64(program->const_size, 1) },
		.kind = SIM_AREA_READ_ONLY,
		.name = "constant memory",
	};
	at += program->const_size + RED_ZONE;

	for (uint32_t i = 0; i < program->ptx->var_count; i++) {
		const struct ptx_var *var = program->ptx->vars[i];
		uint64_t size;

		if (var->space != PTX_SPACE_GLOBAL || !is_loaded(program, var))
			continue;
		/* A compiler may widen an access to the variable's alignment. */
		size = align_up(max_u64(var->size, 1), min_u64(var->align, 16));
		at = align_up(at, max_u64(var->align, RED_ZONE));
		module->areas[program->places[i]] = (struct sim_area){
			.range = { .start = at, .size = size },
			.kind = module->space ? SIM_AREA_VARIABLE : SIM_AREA_READ_ONLY,
			.name = var->name,
		};
		at = min_u64(at + size + RED_ZONE, INT64_MAX);
	}
	return at;
}

static int relocate(const struct sim_module *module, const struct ptx_var *var,
		    const struct ptx_reloc *reloc, struct detail *why)
{
	const struct sim_program *program = module->program;
	uint64_t value = SIM_FUNC_ADDRESS(reloc->index);

	if (!reloc->function) {
		const struct ptx_var *target = program->ptx->vars[reloc->index];

		if (!is_loaded(program, target))
			return sim_fail(
				why, CUDA_ERROR_INVALID_PTX,
				"line %u: %.200s holds the address of %.200s, which is not a global or constant of this module",
				var->line, var->name, target->name);
		value = target->space == PTX_SPACE_CONST && !reloc->generic
				? program->places[target->index]
				: var_address(module, target);
	}
	value += reloc->addend;
	if (reloc->masked)
		value = value >> reloc->shift & 0xff;
	memcpy(u64_to_ptr(var_address(module, var) + reloc->offset), &value,
	       min_u64(reloc->size, sizeof(value)));
	return 0;
}

static int initialize(const struct sim_module *module, const struct ptx_var *var,
		      struct detail *why)
{
	const struct ptx_init *init = var->init;
	int err = 0;

	if (!init || !init->size || !is_loaded(module->program, var))
		return 0;
	memcpy(u64_to_ptr(var_address(module, var)), init->bytes, init->size);
	for (uint32_t i = 0; i < init->reloc_count && !err; i++)
		err = relocate(module, var, &init->relocs[i], why);
	return err;
}

static int load_variables(struct sim_module *module, struct detail *why)
{
	const struct sim_program *program = module->program;
	uint64_t align = RED_ZONE, size;
	int err;

	for (uint32_t i = 0; i < program->ptx->var_count; i++)
		if (is_loaded(program, program->ptx->vars[i]))
			align = max_u64(align, program->ptx->vars[i]->align);
	size = place_areas(module, 0) + align;
	err = sim_gpu_charge(program->gpu, size, why);
	if (err)
		return err;
	module->memory_size = size;
	module->memory = calloc(1, size);
	if (!module->memory)
		return sim_no_memory(why);
	place_areas(module, align_up(ptr_to_u64(module->memory), align));

	for_all_lanes(lane) {
		module->rows[0][lane] = sim_module_constants(module)->range.start;
		module->rows[1][lane] = -sim_module_constants(module)->range.start;
	}
	for (uint32_t i = 0; i < program->global_count; i++)
		for_all_lanes(lane)
			module->rows[2 + i][lane] = module->areas[i].range.start;
	for (uint32_t i = 0; i < program->ptx->var_count && !err; i++)
		err = initialize(module, program->ptx->vars[i], why);
	return err;
}

static void list_kernels(struct sim_module *module, struct backend_kernel *kernels)
{
	const struct sim_program *program = module->program;

	for (uint32_t i = 0; i < program->ptx->func_count; i++) {
		const struct sim_kernel *kernel = program->funcs[i].kernel;
		struct sim_entry *entry = &module->entries[module->base.kernel_count];

		if (!kernel)
			continue;
		*entry = (struct sim_entry){ module, kernel };
		kernels[module->base.kernel_count++] = (struct backend_kernel){
			.name = kernel->func->ptx->name,
			.info = kernel->info,
			.params = kernel->params,
			.impl = entry,
		};
	}
}

static void module_free(struct sim_module *module)
{
	module->program->gpu->mapped -= module->memory_size;
	free(module->memory);
	free(module->rows);
	free(module->areas);
	free(module->entries);
	free((void *)module->base.kernels);
	free(module);
}

int sim_module_load(struct backend_program *base, struct backend_space *space,
		    struct backend_module **out, struct detail *why)
{
	const struct sim_program *program = container_of(base, struct sim_program, base);
	struct sim_module *module = calloc(1, sizeof(*module));
	size_t areas = (size_t)program->global_count + 1;
	struct backend_kernel *kernels;
	int err;

	if (!module)
		return sim_no_memory(why);
	module->program = program;
	module->space = sim_space_of(space);
	module->base.kernels = kernels = calloc(program->kernel_count + 1, sizeof(*kernels));
	module->entries = calloc(program->kernel_count + 1, sizeof(*module->entries));
	module->areas = calloc(areas, sizeof(*module->areas));
	module->rows = sim_alloc_rows(SIM_MODULE_GLOBAL_ROWS + (areas - 1) * SIM_ROW64);
	if (!kernels || !module->entries || !module->areas || !module->rows) {
		module_free(module);
		return sim_no_memory(why);
	}
	err = load_variables(module, why);
	if (err) {
		module_free(module);
		return err;
	}

	list_kernels(module, kernels);
	if (module->space)
		sim_space_add(module->space, module->areas, areas);
	else
		for (struct sim_area *area = module->areas; area < module->areas + areas; area++)
			range_insert(&module->strings, &area->range, area->range.start,
				     area->range.size);
	*out = &module->base;
	return 0;
}

void sim_module_detach(struct backend_module *base)
{
	struct sim_module *module = module_of(base);

	if (module->space)
		sim_space_remove(module->space, module->areas, module->program->global_count + 1);
	module->space = NULL;
}

void sim_module_unload(struct backend_module *base)
{
	sim_module_detach(base);
	module_free(module_of(base));
}

int sim_module_global(struct backend_module *base, const char *name, uint64_t *address,
		      uint64_t *size, struct detail *why)
{
	const struct sim_module *module = module_of(base);
	const struct ptx_module *ptx = module->program->ptx;

	for (uint32_t i = 0; i < ptx->var_count; i++) {
		const struct ptx_var *var = ptx->vars[i];

		if (var->func != PTX_NONE || !is_loaded(module->program, var) ||
		    strcmp(var->name, name))
			continue;
		*address = var_address(module, var);
		*size = var->size;
		return 0;
	}
	return sim_fail(why, CUDA_ERROR_NOT_FOUND, "the module has no variable named \"%.200s\"",
			name);
}
