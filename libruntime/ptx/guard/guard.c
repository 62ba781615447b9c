// SPDX-License-Identifier: MIT
/* The pass from end to end: its input, its memory, its failures and the top level of its output. */
#include <stdlib.h>
#include <string.h>

#include "ptx/arena.h"
#include "ptx/guard/pass.h"
#include "util/embed.h"

/* What the checks themselves need: activemask and stacksave. */
#define LEAST_VERSION 62
#define LEAST_ARCH 52
#define DEEP_VERSION 73
#define MAX_DYNAMIC_ALIGN 1024

EMBED(soft_ptx, "libruntime/ptx/guard/soft.ptx");

void guard_fail(struct pass *g, int error, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	detail_vformat(g->why, error, fmt, args);
	va_end(args);
	if (g->insn)
		detail_prefix(g->why, "line %u: %.100s", g->insn->line, g->insn->form->text);
	longjmp(g->failed, 1);
}

void *guard_alloc(struct pass *g, struct ptx_arena **arena, size_t count, size_t size)
{
	void *memory = arena_alloc(arena, count * size ?: 1);

	if (!memory)
		guard_fail(g, ENOMEM, "out of memory");
	return memory;
}

void *guard_grow(struct pass *g, struct ptx_arena **arena, void *items, size_t count, size_t size)
{
	if (!count)
		return guard_alloc(g, arena, 1, size);
	if (!is_power_of_2(count))
		return items;
	return memcpy(guard_alloc(g, arena, 2 * count, size), items, count * size);
}

const char *guard_string(struct pass *g, struct ptx_arena **arena, const char *fmt, ...)
{
	va_list args;
	char *text;
	size_t size;

	va_start(args, fmt);
	size = vsnprintf(NULL, 0, fmt, args) + 1;
	va_end(args);
	text = guard_alloc(g, arena, size, 1);
	va_start(args, fmt);
	vsnprintf(text, size, fmt, args);
	va_end(args);
	return text;
}

void guard_check_output(struct pass *g)
{
	if ((uint64_t)(ftell(g->hot) + ftell(g->cold)) > GUARD_MAX_OUTPUT)
		guard_fail(g, E2BIG, "guarded, it is more than %d MiB of PTX",
			   (int)(GUARD_MAX_OUTPUT / MIB));
}

void numbers_add(struct pass *g, struct numbers *numbers, uint32_t number)
{
	numbers->items =
		guard_grow(g, &g->ptx->arena, numbers->items, numbers->count, sizeof(number));
	numbers->items[numbers->count++] = number;
}

struct word word(const char *fmt, ...)
{
	struct word made;
	va_list args;

	va_start(args, fmt);
	vsnprintf(made.s, sizeof(made.s), fmt, args);
	va_end(args);
	return made;
}

/* After the lookups by name. It also drops what a declaration promises, such as .ptr .align. */
static void rename_variables(struct pass *g)
{
	for (uint32_t i = 0; i < g->ptx->var_count; i++) {
		struct ptx_var *var = g->ptx->vars[i];

		var->attributes = NULL;
		if (ptx_is_dynamic_shared(var))
			var->name = DYNAMIC_SHARED;
		else if (var->space == PTX_SPACE_SHARED || var->space == PTX_SPACE_PARAM)
			var->name = guard_string(g, &g->ptx->arena, GUARD_PREFIX "v%u", i);
	}
}

/* All at the top level, where a kernel can name those of its callees. */
static void put_shared_variables(struct pass *g)
{
	uint32_t dynamic_align = 0;

	for (uint32_t i = 0; i < g->ptx->var_count; i++) {
		const struct ptx_var *var = g->ptx->vars[i];

		if (var->space != PTX_SPACE_SHARED || !g->variables[i].used)
			continue;
		if (ptx_is_dynamic_shared(var))
			dynamic_align = max_u64(dynamic_align, max_u64(var->align, FRAME_ALIGN));
		else
			put(g, ".shared .align %u .b8 %s[%" PRIu64 "];\n", var->align, var->name,
			    max_u64(var->size, 1));
	}
	if (dynamic_align > MAX_DYNAMIC_ALIGN)
		refuse(g, "dynamic shared memory is aligned to more than %d bytes",
		       MAX_DYNAMIC_ALIGN);
	if (dynamic_align)
		put(g, ".extern .shared .align %u .b8 " DYNAMIC_SHARED "[];\n", dynamic_align);
}

static void put_module(struct pass *g)
{
	const struct guard_bank *constants = &g->result->banks[GUARD_CONSTS];
	const struct ptx_module *ptx = g->ptx;
	uint32_t version = max_u64(max_u64(ptx->version, g->version),
				   g->result->deep ? DEEP_VERSION : LEAST_VERSION);
	char suffix = ptx->arch_suffix;

	put(g, ".version %u.%u\n.target sm_%u%s\n.address_size 64\n", version / 10, version % 10,
	    (uint32_t)max_u64(ptx->arch, LEAST_ARCH),
	    suffix == 'a'   ? "a"
	    : suffix == 'f' ? "f"
			    : "");
	if (constants->size)
		put(g, ".visible .const .align %" PRIu64 " .b8 " GUARD_CONSTANTS "[%" PRIu64 "];\n",
		    constants->align, constants->size);
	put_shared_variables(g);
	for (uint32_t i = 0; i < ptx->func_count; i++) {
		if (g->functions[i].reached && !ptx->funcs[i]->kernel) {
			put_head(g, &g->functions[i]);
			put(g, ";\n");
		}
	}
	for (uint32_t i = 0; i < ptx->func_count; i++) {
		g->fn = &g->functions[i];
		if (g->fn->reached)
			put_function(g);
		arena_free(g->scratch);
		g->scratch = NULL;
	}
}

static int compare_limits(const void *a, const void *b)
{
	return strcmp(((const struct guard_limit *)a)->name, ((const struct guard_limit *)b)->name);
}

struct guard_limit *guarded_limit(const struct guarded *guarded, const char *name)
{
	return bsearch(&(struct guard_limit){ .name = name }, guarded->limits, guarded->limit_count,
		       sizeof(*guarded->limits), compare_limits);
}

static void limit_registers(struct pass *g)
{
	struct guarded *result = g->result;

	result->limits = guard_alloc(g, &result->arena, g->reached.count, sizeof(*result->limits));
	for (uint32_t i = 0; i < g->reached.count; i++) {
		struct ptx_func *func = g->ptx->funcs[g->reached.items[i]];
		const struct guard_limit *limit;

		if (!func->kernel || func->maxnreg || func->maxntid[0] || func->reqntid[0])
			continue;
		result->limits[result->limit_count++].name =
			guard_string(g, &result->arena, "%s", func->name);
		limit = g->options->earlier ? guarded_limit(g->options->earlier, func->name) : NULL;
		func->maxnreg = limit ? limit->registers : 0;
	}
	qsort(result->limits, result->limit_count, sizeof(*result->limits), compare_limits);
}

/* On its own, so that no variable of the function that calls setjmp() changes after it. */
static int try_pass(struct pass *g)
{
	struct ptx_module *ptx = g->ptx;

	if (setjmp(g->failed))
		return detail_errno(g->why);
	if (ptx->address_size == 32 || ptx->arch < 20)
		refuse(g, "the module has 32-bit addresses, or is for a GPU before sm_20");
	g->functions = guard_alloc(g, &ptx->arena, ptx->func_count, sizeof(*g->functions));
	g->variables = guard_alloc(g, &ptx->arena, ptx->var_count, sizeof(*g->variables));
	survey(g);
	data_place(g);
	rename_variables(g);
	limit_registers(g);
	put_module(g);
	return 0;
}

static const char *after_header(const char *text)
{
	return strchr(strstr(text, ".address_size"), '\n');
}

/* The library comes last, so the module's lines keep their numbers. */
static int parse_input(struct pass *g, const char *text)
{
	size_t size = strlen(text);
	char *both;
	int err;

	if (size > GUARD_MAX_TEXT)
		return detail_fail(g->why, E2BIG, "the guard takes at most %d MiB of PTX",
				   (int)(GUARD_MAX_TEXT / MIB));
	g->last_line = 1;
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		g->last_line++;
	err = ptx_parse(text, size, &g->ptx, g->why);
	if (err || !survey_needs_library(g->ptx))
		return err;
	ptx_free(g->ptx);
	g->ptx = NULL;
	if (asprintf(&both, "%s\n%s%s", text, after_header(soft_ptx),
		     after_header(g->options->services)) < 0)
		return detail_fail(g->why, ENOMEM, "out of memory");
	err = ptx_parse(both, strlen(both), &g->ptx, g->why);
	free(both);
	return err;
}

static bool stream_close(FILE *stream)
{
	return stream && !(ferror(stream) | fclose(stream));
}

int guard_ptx(const char *text, const struct guard_options *options, struct guarded **out,
	      struct detail *why)
{
	struct pass g = { .options = options, .why = why, .result = calloc(1, sizeof(*g.result)) };
	bool written;
	int err;

	if (!g.result)
		return detail_fail(why, ENOMEM, "out of memory");
	g.out = g.hot = open_memstream(&g.result->text, &g.result->size);
	g.cold = open_memstream(&g.cold_text, &g.cold_size);
	err = g.hot && g.cold ? parse_input(&g, text) ?: try_pass(&g) : 0;
	written = stream_close(g.hot);
	if (!(stream_close(g.cold) && written && g.result->text) && !err)
		err = detail_fail(why, ENOMEM, "out of memory");
	free(g.cold_text);
	arena_free(g.scratch);
	ptx_free(g.ptx);
	if (err)
		guarded_free(g.result);
	else
		*out = g.result;
	return err;
}

void guarded_free(struct guarded *guarded)
{
	if (!guarded)
		return;
	arena_free(guarded->arena);
	free(guarded->text);
	free(guarded);
}
