// SPDX-License-Identifier: MIT
/* The top level of a module. */
#include "ptx/parser.h"

#include <stdlib.h>

#include "ptx/arena.h"

static void keep_text(struct parser *p, const char *start)
{
	const char *text = lex_text_since(p, start);

	stmt_add(p, PTX_STMT_TEXT, p->vecs[VEC_TEXTS].count);
	*vec_add(p, VEC_TEXTS, const char *) = text;
}

void parse_pragma(struct parser *p)
{
	lex_take(p);
	do
		lex_expect_kind(p, TOKEN_STRING, "a string");
	while (lex_accept(p, ','));
	lex_expect(p, ';');
}

static void parse_file(struct parser *p)
{
	struct ptx_file file = { .number = lex_expect_u32(p) };
	struct token name = lex_expect_kind(p, TOKEN_STRING, "the name of a file");

	/* Some versions of clang put the folder first. */
	if (p->token.kind == TOKEN_STRING)
		name = lex_take(p);
	while (lex_accept(p, ','))
		lex_expect_kind(p, TOKEN_INT, "a time or a size");
	file.name = parse_strdup(p, name.text + 1, name.length - 2);
	*vec_add(p, VEC_FILES, struct ptx_file) = file;
}

static void parse_loc(struct parser *p)
{
	struct ptx_loc loc = { .file = lex_expect_u32(p) };

	loc.line = lex_expect_u32(p);
	loc.column = lex_expect_u32(p);
	if (lex_accept(p, ',')) {
		const char *start = p->token.text;

		if (!lex_accept_word(p, "function_name"))
			parse_expected(p, "function_name");
		if (!lex_accept(p, TOKEN_WORD))
			lex_expect_kind(p, TOKEN_NAME, "a label");
		parse_offset(p);
		lex_expect(p, ',');
		if (!lex_accept_word(p, "inlined_at"))
			parse_expected(p, "inlined_at");
		for (int i = 0; i < 3; i++)
			lex_expect_u32(p);
		loc.inlined = lex_text_since(p, start);
	}
	p->loc = p->vecs[VEC_LOCS].count;
	*vec_add(p, VEC_LOCS, struct ptx_loc) = loc;
	stmt_add(p, PTX_STMT_LOC, p->loc);
}

/* Debugging data means nothing to us, so it is only split into tokens. */
static void parse_section(struct parser *p)
{
	if (!lex_accept(p, TOKEN_NAME))
		lex_expect_kind(p, TOKEN_WORD, "the name of a section");
	lex_expect(p, '{');
	while (!lex_accept(p, '}')) {
		if (p->token.kind == TOKEN_END)
			parse_expected(p, "'}'");
		lex_take(p);
	}
}

static struct ptx_func *func_lookup(struct parser *p, const struct token *token)
{
	const struct name *name = name_find(p, token->text, token->length);

	if (!name || !name->bindings[BINDING_FUNC])
		return NULL;
	return vec_items(p, VEC_FUNCS, struct ptx_func *)[name->bindings[BINDING_FUNC]->index];
}

struct ptx_func *func_find(struct parser *p, const struct token *name)
{
	struct ptx_func *func = func_lookup(p, name);

	if (!func)
		parse_fail(p, name, ENOEXEC, "no function '%.*s' is declared", QUOTE(*name));
	return func;
}

static void parse_alias(struct parser *p)
{
	struct token name = lex_expect_kind(p, TOKEN_NAME, "a function"), other;
	struct ptx_func *alias = func_find(p, &name), *target;

	lex_expect(p, ',');
	other = lex_expect_kind(p, TOKEN_NAME, "a function");
	target = func_find(p, &other);
	lex_expect(p, ';');
	if (alias->defined || alias->kernel || !target->defined || target->kernel)
		parse_fail(p, &name, ENOEXEC,
			   ".alias takes a .func with no body, then one with a body");
	alias->alias = target->index;
}

/* Parses a directive that may stand both in and between functions, if one comes next. */
bool parse_note(struct parser *p)
{
	const char *start = p->token.text;

	if (lex_accept_word(p, ".loc")) {
		parse_loc(p);
		return true;
	}
	if (token_is(&p->token, ".pragma"))
		parse_pragma(p);
	else if (lex_accept_word(p, ".file"))
		parse_file(p);
	else if (lex_accept_word(p, ".section"))
		parse_section(p);
	else if (lex_accept_word(p, ".alias"))
		parse_alias(p);
	else
		return false;
	keep_text(p, start);
	return true;
}

/* Merges @model with what earlier declarations of @name said. */
static struct ptx_func *func_declare(struct parser *p, const struct token *name,
				     struct ptx_func *model)
{
	struct ptx_func *func = func_lookup(p, name);

	if (!func) {
		func = parse_alloc(p, &p->module->arena, sizeof(*func));
		model->name = parse_strdup(p, name->text, name->length);
		model->index = p->vecs[VEC_FUNCS].count;
		*func = *model;
		*vec_add(p, VEC_FUNCS, struct ptx_func *) = func;
		name_bind(p, name, BINDING_FUNC, func->index);
		return func;
	}
	if (func->kernel != model->kernel || func->sig.param_count != model->sig.param_count ||
	    func->sig.result_count != model->sig.result_count)
		parse_fail(p, name, ENOEXEC, "'%.*s' does not match its declaration on line %u",
			   QUOTE(*name), func->line);
	if (model->defined) {
		if (func->defined || func->alias != PTX_NONE)
			parse_fail(p, name, ENOEXEC, "'%.*s' is defined twice", QUOTE(*name));
		model->name = func->name;
		model->index = func->index;
		*func = *model;
	}
	return func;
}

static void parse_function(struct parser *p, enum ptx_linkage linkage, bool kernel)
{
	struct ptx_func *func, model = {
		.linkage = linkage,
		.kernel = kernel,
		.alias = PTX_NONE,
		.first_var = p->vecs[VEC_VARS].count,
	};
	bool managed = false;
	struct token name;

	if (token_is(&p->token, ".attribute"))
		model.attributes = parse_attribute(p, &managed);
	if (!kernel)
		parse_results(p, &model.sig);
	name = lex_expect_kind(p, TOKEN_NAME, "the name of a function");
	model.line = name.line;
	parse_params(p, &model);
	for (uint32_t i = 0; kernel && i < model.sig.param_count; i++)
		if (model.sig.params[i]->space != PTX_SPACE_PARAM)
			parse_fail(p, &name, ENOEXEC, "a kernel's parameters must be .param");
	model.defined = p->token.kind == '{';
	if (!model.defined && !lex_accept(p, ';'))
		parse_expected(p, "'{' or ';'");
	func = func_declare(p, &name, &model);
	stmt_add(p, model.defined ? PTX_STMT_FUNC : PTX_STMT_PROTOTYPE, func->index);
	if (model.defined)
		parse_body(p, func);
}

static enum ptx_linkage parse_linkage(struct parser *p)
{
	if (lex_accept_word(p, ".visible"))
		return PTX_LINK_VISIBLE;
	if (lex_accept_word(p, ".extern"))
		return PTX_LINK_EXTERN;
	if (lex_accept_word(p, ".weak"))
		return PTX_LINK_WEAK;
	return lex_accept_word(p, ".common") ? PTX_LINK_COMMON : PTX_LINK_STATIC;
}

static void parse_declaration(struct parser *p)
{
	enum ptx_linkage linkage = parse_linkage(p);

	if (lex_accept_word(p, ".entry"))
		parse_function(p, linkage, true);
	else if (lex_accept_word(p, ".func"))
		parse_function(p, linkage, false);
	else if (token_keyword(p, &p->token, KEYWORD_SPACE) >= 0)
		parse_variables(p, linkage);
	else
		parse_expected(p, "a kernel, a function or a variable");
}

/* Takes up to four digits off the front of @token. */
static uint32_t take_digits(struct token *token)
{
	uint32_t number = 0;

	for (int i = 0; i < 4 && token->length && *token->text >= '0' && *token->text <= '9'; i++) {
		number = number * 10 + (*token->text++ - '0');
		token->length--;
	}
	return number;
}

static bool take_prefix(struct token *token, const char *prefix)
{
	size_t length = strlen(prefix);

	if (token->length < length || memcmp(token->text, prefix, length))
		return false;
	token->text += length;
	token->length -= length;
	return true;
}

static void parse_version(struct parser *p)
{
	struct token version;
	uint32_t major;

	if (!lex_accept_word(p, ".version"))
		parse_expected(p, ".version, with which PTX starts");
	version = p->token;
	major = take_digits(&version);
	if (!take_prefix(&version, ".") || version.length != 1)
		parse_expected(p, "a version such as 8.0");
	p->module->version = major * 10 + take_digits(&version);
	lex_take(p);
}

static void parse_target(struct parser *p)
{
	struct ptx_module *module = p->module;
	struct token first;

	if (!lex_accept_word(p, ".target"))
		parse_expected(p, ".target");
	first = p->token;
	do {
		struct token name = lex_expect_kind(p, TOKEN_NAME, "a target such as sm_90");

		if (take_prefix(&name, "sm_") || take_prefix(&name, "compute_")) {
			module->arch = take_digits(&name);
			module->arch_suffix = name.length ? *name.text : '\0';
		}
	} while (lex_accept(p, ','));
	if (!module->arch)
		parse_fail(p, &first, ENOEXEC, ".target names no architecture, such as sm_90");
	module->target = lex_text_since(p, first.text);
}

static int compare_files(const void *a, const void *b)
{
	const struct ptx_file *left = a, *right = b;

	return (left->number > right->number) - (left->number < right->number);
}

static void parse_module(struct parser *p)
{
	struct ptx_module *m = p->module;

	names_init(p);
	lex_take(p);
	parse_version(p);
	parse_target(p);
	if (lex_accept_word(p, ".address_size")) {
		if (p->token.kind != TOKEN_INT || (p->token.value != 32 && p->token.value != 64))
			parse_expected(p, "32 or 64");
		m->address_size = lex_take(p).value;
	}
	while (p->token.kind != TOKEN_END)
		if (!lex_accept(p, ';') && !parse_note(p))
			parse_declaration(p);

	m->vars = vec_commit(p, VEC_VARS, 0, sizeof(*m->vars), &m->var_count);
	m->funcs = vec_commit(p, VEC_FUNCS, 0, sizeof(*m->funcs), &m->func_count);
	m->locs = vec_commit(p, VEC_LOCS, 0, sizeof(*m->locs), &m->loc_count);
	m->files = vec_commit(p, VEC_FILES, 0, sizeof(*m->files), &m->file_count);
	if (m->files)
		qsort(m->files, m->file_count, sizeof(*m->files), compare_files);
	m->texts = vec_commit(p, VEC_TEXTS, 0, sizeof(*m->texts), &m->text_count);
	m->stmts = vec_commit(p, VEC_TOP_STMTS, 0, sizeof(*m->stmts), &m->stmt_count);
}

/* On its own, so that no variable of the function that calls setjmp() changes after it. */
static int try_parse(struct parser *p)
{
	if (setjmp(p->failed))
		return detail_errno(p->why);
	parse_module(p);
	return 0;
}

int ptx_parse(const char *text, size_t size, struct ptx_module **out, struct detail *why)
{
	struct parser p = {
		.start = text,
		.end = text + strnlen(text, size),
		.cursor = text,
		.line = 1,
		.token = { .text = text, .line = 1 },
		.why = why,
	};
	int err;

	if ((size_t)(p.end - text) > PTX_MAX_TEXT)
		return detail_fail(why, E2BIG, "the PTX is larger than %d MiB",
				   (int)(PTX_MAX_TEXT / MIB));
	p.module = calloc(1, sizeof(*p.module));
	if (!p.module)
		return detail_fail(why, ENOMEM, "out of memory");
	err = try_parse(&p);
	for (int i = 0; i < VEC_COUNT; i++)
		free(p.vecs[i].items);
	arena_free(p.scratch);
	if (err)
		ptx_free(p.module);
	else
		*out = p.module;
	return err;
}

void ptx_free(struct ptx_module *module)
{
	if (module)
		arena_free(module->arena);
	free(module);
}

void *ptx_alloc(struct ptx_module *module, size_t size)
{
	return arena_alloc(&module->arena, size);
}

const char *ptx_file_name(const struct ptx_module *module, uint32_t number)
{
	const struct ptx_file key = { .number = number }, *file = NULL;

	if (module->files)
		file = bsearch(&key, module->files, module->file_count, sizeof(key), compare_files);
	return file ? file->name : NULL;
}
