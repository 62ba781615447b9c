// SPDX-License-Identifier: MIT
/* Text that is wrong, huge or random, and memory that runs out. */
#include "common.h"

#define MUTANTS 3000

static const struct {
	const char *text, *message;
} mistakes[] = {
	{ "", "line 1, column 1: expected .version, with which PTX starts, but the text ends" },
	{ ".version 8.0\n.target debug", "line 2, column 9: .target names no architecture" },
	{ HEAD "\x1b[2J", "line 4, column 1: stray byte 0x1b" },
	{ HEAD "#include <x>", "line 4, column 1: this needs the C preprocessor" },
	{ HEAD "  /* \n\n", "line 4, column 3: this comment is never closed" },
	{ HEAD ".file 1 \"a\n", "line 4, column 9: this string is never closed" },
	{ HEAD ".global x;", "line 4, column 9: expected a type, found 'x'" },
	{ HEAD ".global .align 3 .b8 x;", "column 16: an alignment must be a power of two" },
	{ HEAD ".global .b8 x[2] = { 1, 2, 3 };", "column 28: too many initial values" },
	{ HEAD ".global .b8 x[2] = { { 1 } };", "column 22: more braces than" },
	{ HEAD ".global .b8 x; .global .b8 y = x;", "column 32: a .b8 cannot hold an address" },
	{ HEAD ".shared .b8 x = 1;", "only a .global or a .const can have an initializer" },
	{ HEAD ".func f() {} .func f() {}", "column 20: 'f' is defined twice" },
	{ HEAD ".func f(); .func f(.reg .b32 a) {}", "does not match its declaration on line 4" },
	{ HEAD ".func f(.reg .b32 a, .reg .b32 a) {}", "column 35: 'a' is declared twice" },
	{ HEAD ".entry k() { ret;", "expected '}', but the text ends" },
	{ KERNEL("mov.b32 %r10, 0;"), "line 6, column 9: '%r10' is not declared" },
	{ KERNEL("{ L: } bra L;"), "line 6, column 12: 'L' is not declared" },
	{ KERNEL("L: L:"), "line 6, column 4: 'L' is declared twice" },
	{ KERNEL(".local .b8 x1; .local .b8 x<2>;"), "column 31: 'x1' is declared twice" },
	{ HEAD ".func x1(); .global .b8 x<2>;", "column 29: 'x1' is declared twice" },
	{ KERNEL("@%r1 ret;"), "line 6, column 2: '%r1' is not a predicate" },
	{ KERNEL("mov.b32 %r1 0;"), "line 6, column 13: expected ';', found '0'" },
	{ KERNEL("mov.b32 %r1, ;"), "line 6, column 14: expected an operand, found ';'" },
	{ KERNEL("mov.b32 %r1, %tid.q;"), "column 18: expected a component" },
	{ KERNEL("mov.b32 %r1, 1 / 0;"), "line 6, column 16: division by zero" },
	{ KERNEL("mov.b32 %r1, 0f123;"), "0f takes exactly 8 hexadecimal digits" },
	{ KERNEL("mov.b32 %r1, 09;"), "column 14: malformed number" },
	{ KERNEL("mov.b32 %r1, 18446744073709551616;"), "does not fit in 64 bits" },
	{ KERNEL(".local .b32 a[2]; ld.b32 %r1, a[a];"),
	  "column 33: 'a' is not a scalar register" },
	{ KERNEL("T: .branchtargets L<2>; L0:"), "'L1' is not declared" },
	{ KERNEL("ld.b32 %r1, [nowhere];"), "column 14: 'nowhere' is not declared" },
	{ KERNEL("ld.b32 %r1, [%r2 + 1.5];"), "an integer is needed here" },
};

static void assert_refused(const char *text, size_t size, int error, const char *message)
{
	struct ptx_module *module;
	struct detail why;

	ck_assert_int_eq(ptx_parse(text, size, &module, &why), -error);
	assert_contains(why.abi.message, message);
}

TEST_LOOP(an_error_gives_line_column_and_cause, ARRAY_SIZE(mistakes))
{
	assert_refused(mistakes[_i].text, strlen(mistakes[_i].text), ENOEXEC, mistakes[_i].message);
}

/* @start, then @count times @before, a number if there is an @after, and that; then @end. */
struct pattern {
	const char *start, *before, *after, *end;
	unsigned int count;
	const char *message;
};

static struct blob expand(const struct pattern *pattern)
{
	struct blob text;
	FILE *out = open_memstream(&text.data, &text.size);

	ck_assert_ptr_nonnull(out);
	fprintf(out, HEAD "%s", pattern->start);
	for (unsigned int i = 0; i < pattern->count; i++) {
		fputs(pattern->before, out);
		if (pattern->after)
			fprintf(out, "%u%s", i, pattern->after);
	}
	fputs(pattern->end, out);
	ck_assert_int_eq(fclose(out), 0);
	return text;
}

static const struct pattern excesses[] = {
	{ ".entry k() ", "{", NULL, "", 100000, "scopes nest more than 256 deep" },
	{ ".global .b8 x = ", "(", NULL, "", 100000, "an expression nests" },
	{ ".global .b8 x = ", "-", NULL, "", 100000, "an expression nests" },
	{ ".global .b8 x = ", "0?0:", NULL, "", 100000, "an expression nests" },
	{ ".global .b8 ", "x", NULL, ";", 100000, "a name is longer" },
	{ ".global .f64 x = 1.", "0", NULL, ";", 100000, "a number has more" },
	{ ".global .b8 x", "[1]", NULL, ";", 17, "more than 16 dimensions" },
	{ ".global .b8 x", "[65536]", NULL, ";", 4, "a variable is larger" },
	{ ".global .b8 x[][1000000] = {", "{1},", NULL, "};", 100, "initializers skip" },
	{ ".global .b8 x<4000000000>;", "", NULL, "", 0, "too many variables" },
	{ ".entry k() { T: .branchtargets L<4000000000>;", "", NULL, "", 0, "too many labels" },
	{ ".entry k(", ".param .b8 a", "[1000000],", "", 17, "the parameters take" },
	{ ".entry k() { op", ".x", NULL, "", 24, "a mnemonic is over" },
	{ ".entry k() { op ", "1,", NULL, "", 256, "more than 255 operands" },
	{ ".entry k() {", "op", ";", "", 65537, "different mnemonics" },
};

TEST_LOOP(each_limit_is_named, ARRAY_SIZE(excesses))
{
	struct blob text = expand(&excesses[_i]);

	assert_refused(text.data, text.size, E2BIG, excesses[_i].message);
	free(text.data);
}

/* A parser that searched lists would take minutes over these. */
static const struct pattern crowds[] = {
	{ ".entry k() {", "{ bra L; L: bra M; } L", ":", "M: }", 200000, NULL },
	{ ".entry k() { .reg .b32 %r<4000000000>;", "op %r", ";", "}", 200000, NULL },
	{ "", ".func f", "() { .reg .b32 r; op r; }", "", 100000, NULL },
	{ "", ".global .b8 v", ";", "", 200000, NULL },
};

TEST_LOOP(any_number_of_names_is_accepted, ARRAY_SIZE(crowds))
{
	struct blob text = expand(&crowds[_i]);
	struct ptx_module *module = must_parse(text.data);

	ck_assert_uint_ge(module->var_count +
				  (module->func_count ? module->funcs[0]->insn_count : 0),
			  crowds[_i].count);
	ptx_free(module);
	free(text.data);
}

/* Whatever parses must print as text that parses, and that prints the same again. */
static bool parse_or_refuse(const char *data, size_t size)
{
	struct blob text = blob_copy(data, size), first, second;
	struct ptx_module *module;
	struct detail why;
	int err = ptx_parse(text.data, text.size, &module, &why);

	free(text.data);
	if (err) {
		assert_contains(why.abi.message, ", column ");
		return false;
	}
	first = module_text(module);
	ptx_free(module);
	module = must_parse(first.data);
	second = module_text(module);
	ck_assert(!strcmp(first.data, second.data));
	ptx_free(module);
	free(first.data);
	free(second.data);
	return true;
}

TEST(text_may_end_anywhere)
{
	struct blob text = grammar_ptx();

	for (size_t size = 0; size < text.size; size++)
		parse_or_refuse(text.data, size);
	ck_assert(parse_or_refuse(text.data, text.size));
	free(text.data);
}

TEST(mutated_text_is_parsed_or_refused)
{
	unsigned int parsed = 0;
	uint64_t seed = 1;

	for (int i = 0; i < MUTANTS; i++) {
		struct blob text = grammar_ptx();
		size_t length = 1 + next_random(&seed) % (i % 2 ? 2 : 12);
		size_t from = next_random(&seed) % (text.size - length);

		memmove(text.data + next_random(&seed) % (text.size - length), text.data + from,
			length);
		parsed += parse_or_refuse(text.data, text.size);
		free(text.data);
	}
	ck_assert(parsed > MUTANTS / 20 && parsed < MUTANTS);
}

/* mk/tests.mk has the linker send this program's allocations here. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);

/* The allocation that brings this to zero fails. */
static unsigned int countdown;

static bool allocation_fails(void)
{
	return countdown && !--countdown;
}

void *__wrap_malloc(size_t size)
{
	return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
	return allocation_fails() ? NULL : __real_realloc(old, size);
}

TEST_LOOP(any_allocation_may_fail, 3)
{
	static const struct pattern large = { ".entry k() {", "bra M; L", ":", "M: }", 5000, NULL };
	struct blob image = _i == 0 ? grammar_ptx() : _i == 1 ? zstd_fatbin() : expand(&large);
	struct ptx_module *module;
	unsigned int failures = 0;
	struct detail why;
	bool spared;
	int err;

	do {
		countdown = ++failures;
		err = image_parse_ptx(image.data, image.size, 90, &module, &why);
		spared = countdown;
		countdown = 0;
		ck_assert_int_eq(err, spared ? 0 : -ENOMEM);
	} while (err);
	ck_assert_uint_gt(failures, 10);
	ptx_free(module);
	free(image.data);
}
