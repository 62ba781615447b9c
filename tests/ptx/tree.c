// SPDX-License-Identifier: MIT
/* What the tree says of well-formed text. */
#include "common.h"

static const struct ptx_var *var_named(const struct ptx_module *module, const char *name)
{
	for (uint32_t i = 0; i < module->var_count; i++)
		if (!strcmp(module->vars[i]->name, name))
			return module->vars[i];
	ck_abort_msg("no variable %s", name);
	abort();
}

static const struct ptx_func *last_func(const struct ptx_module *module)
{
	return module->funcs[module->func_count - 1];
}

/* The first instruction of the last function that is spelled @text. */
static const struct ptx_insn *insn_spelled(const struct ptx_module *module, const char *text)
{
	const struct ptx_func *func = last_func(module);

	for (uint32_t i = 0; i < func->insn_count; i++)
		if (!strcmp(func->insns[i].form->text, text))
			return &func->insns[i];
	ck_abort_msg("no instruction %s", text);
	abort();
}

TEST(parameters_are_laid_out_by_their_own_alignment)
{
	struct ptx_module *module = parse_grammar();
	const struct ptx_func *kernel = last_func(module);
	static const uint32_t offsets[] = { 0, 8, 16, 40 };

	ck_assert(kernel->kernel && module->version == 83 && module->arch == 90);
	ck_assert_int_eq(kernel->sig.param_count, ARRAY_SIZE(offsets));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		ck_assert_int_eq(kernel->sig.params[i]->offset, offsets[i]);
	ck_assert_int_eq(kernel->sig.param_size, 48);
	ck_assert_mem_eq(kernel->reqntid, ((uint32_t[]){ 32, 2, 1 }), sizeof(kernel->reqntid));
	ck_assert_int_eq(kernel->maxntid[0], 0);
	ck_assert_int_eq(kernel->maxnreg, 64);
	ptx_free(module);
}

TEST(initializers_become_bytes)
{
	struct ptx_module *module = parse_grammar();
	const struct ptx_var *weights = var_named(module, "weights");

	ck_assert_mem_eq(var_named(module, "counter")->init->bytes, &(uint32_t){ 19 }, 4);
	ck_assert_ptr_null(var_named(module, "spare")->init);
	ck_assert_mem_eq(var_named(module, "managed")->init->bytes, &(int16_t){ -2 }, 2);
	ck_assert(var_named(module, "managed")->managed);
	ck_assert_int_eq(weights->size, 16);
	ck_assert_mem_eq(weights->init->bytes,
			 ((uint32_t[]){ 0x3e800000, 0xc4bb8000, 0x7fc00001, 0x3f000000 }), 16);
	ck_assert_mem_eq(var_named(module, "third")->init->bytes, &(double){ 1.0 / 3 }, 8);
	ck_assert_mem_eq(var_named(module, "pairs")->init->bytes, ((uint16_t[]){ 1, 2, 3, 4 }), 8);
	ck_assert_int_eq(var_named(module, "$str")->size, 4);
	ck_assert_int_eq(var_named(module, "$str")->init->size, 3);
	ck_assert_int_eq(var_named(module, "dynamic")->size, 0);
	ptx_free(module);

	module = must_parse(HEAD ".global .u8 rows[][3] = { { 1 }, { 2, 3 } };");
	ck_assert_int_eq(module->vars[0]->size, 6);
	ck_assert_int_eq(module->vars[0]->init->size, 5);
	ck_assert_mem_eq(module->vars[0]->init->bytes, "\1\0\0\2\3", 5);
	ptx_free(module);
}

TEST(addresses_in_initializers_become_relocations)
{
	struct ptx_module *module = parse_grammar();
	const struct ptx_init *pointers = var_named(module, "pointers")->init;
	const struct ptx_init *packed = var_named(module, "packed")->init;
	const struct ptx_reloc *r = pointers->relocs;

	ck_assert_int_eq(pointers->reloc_count, 4);
	ck_assert(r[0].generic && r[0].size == 8 &&
		  r[0].index == var_named(module, "counter")->index);
	ck_assert(!r[1].generic && r[1].offset == 8 && r[1].addend == 8);
	ck_assert(r[3].function);
	ck_assert_str_eq(module->funcs[r[3].index]->name, "add2");
	r = packed->relocs;
	ck_assert_int_eq(packed->reloc_count, 2);
	ck_assert(r[1].masked && r[1].shift == 8 && r[1].offset == 2 && r[1].addend == 4);
	ck_assert_mem_eq(packed->bytes, "\7\0\0\x12", 4);
	ptx_free(module);
}

TEST(a_mnemonic_is_split_into_its_kinds_of_word)
{
	struct ptx_module *module =
		must_parse(KERNEL("ld.global.nc.L2::128B.v2.u32 {%r1, %r2}, [%r3];"
				  "cp.async.ca.shared::cta.global [%r1], [%r2], 4;"
				  "cvt .rz .f32.s32 %r1, %r2; cvt.rz.f32.s32 %r1, %r2;"
				  "frobnicate.u32 %r1; add.gently.L9::x.u32 %r1, 1, 2;"));
	const struct ptx_insn *insns = last_func(module)->insns;
	const struct ptx_form *form = insns[0].form;

	ck_assert(form->opcode == PTX_OP_LD && form->vector == 2 && !form->unknown);
	ck_assert(ptx_has(form, PTX_MOD_L2_128B) && !ptx_has(form, PTX_MOD_CA));
	ck_assert(form->mod_count == 2 && form->mods[0] == PTX_MOD_NC);
	form = insns[1].form;
	ck_assert(form->spaces[0] == PTX_SPACE_SHARED && form->spaces[1] == PTX_SPACE_GLOBAL);
	form = insns[2].form;
	ck_assert(form->types[0] == PTX_TYPE_F32 && form->types[1] == PTX_TYPE_S32);
	ck_assert_ptr_eq(form, insns[3].form);
	ck_assert_int_eq(insns[4].form->opcode, PTX_OP_UNKNOWN);
	ck_assert_str_eq(insns[4].form->unknown, "frobnicate");
	ck_assert_str_eq(insns[5].form->unknown, "gently");
	ck_assert_str_eq(insns[5].form->text, "add.gently.L9::x.u32");
	ck_assert_int_eq(module->form_count, 5);
	ptx_free(module);
}

TEST(operands_of_every_kind)
{
	struct ptx_module *module = parse_grammar();
	const struct ptx_operand *op = insn_spelled(module, "ld.global.nc.L2::128B.b32")->operands;
	uint32_t v;

	ck_assert(op[0].kind == PTX_OPERAND_REG && op[1].deref && (int64_t)op[1].value == -4);
	op = insn_spelled(module, "mov.u32")->operands;
	ck_assert(op[1].kind == PTX_OPERAND_SREG && op[1].index == PTX_SREG_TID &&
		  op[1].value == 1);
	op = insn_spelled(module, "ld.global.v4.f32")->operands;
	ck_assert(op[0].kind == PTX_OPERAND_VECTOR && op[0].count == 4);
	v = op[0].items[0].index;
	op = insn_spelled(module, "add.f32")->operands;
	ck_assert(op[0].index == v && op[1].index == v + 1 && op[2].kind == PTX_OPERAND_F32);
	op = insn_spelled(module, "ld.global.u32")->operands;
	ck_assert(op[1].kind == PTX_OPERAND_VAR && op[1].deref && op[1].value == 12);
	op = insn_spelled(module, "shfl.sync.down.b32")->operands;
	ck_assert(op[0].kind == PTX_OPERAND_PAIR && op[4].value == UINT64_MAX);
	ck_assert(insn_spelled(module, "setp.ne.and.s32")->operands[3].inverted);
	op = insn_spelled(module, "vmad.s32.s32.s32")->operands;
	ck_assert(op[1].negated && op[1].selector_halves && op[2].selector == 3);
	op = insn_spelled(module, "vadd4.u32.u32.u32")->operands;
	ck_assert(op[1].selector == 0x0123 && op[1].selector_digits == 4);
	op = insn_spelled(module, "tex.2d.v4.f32.f32")->operands;
	ck_assert(op[1].kind == PTX_OPERAND_TUPLE && op[1].count == 3 && op[1].items[2].count == 2);
	op = insn_spelled(module, "call")->operands;
	ck_assert(op[0].kind == PTX_OPERAND_LIST && op[1].kind == PTX_OPERAND_FUNC);
	ck_assert(module->funcs[op[1].index]->defined && op[2].items[1].value == 5);
	ptx_free(module);
}

TEST(an_array_element_is_a_scaled_offset)
{
	struct ptx_module *module =
		must_parse(KERNEL(".local .u32 a[4]; ld %r1, a[3]; mov %r1, a[2];"));
	const struct ptx_insn *insns = last_func(module)->insns;

	ck_assert(insns[0].operands[1].deref && insns[0].operands[1].value == 12);
	ck_assert(!insns[1].operands[1].deref && insns[1].operands[1].value == 8);
	ptx_free(module);
}

static const struct {
	const char *text;
	uint64_t value;
} expressions[] = {
	{ "1 + 2 * 3 - 4", 3 },
	{ "-WARP_SZ / 5", -6 },
	{ "0x10 | 0b11 ^ 010", 27 },
	{ "-8 >> 1", -4 },
	{ "(.u64)-8 >> 60", 15 },
	{ "(-1 < 1) + 2 * (-1 < 1U)", 1 },
	{ "0 ? 1 : 0 ? 2 : 3", 3 },
	{ "!5 || 2 && 1.5 > 1.0", 1 },
	{ "17 % 5 + ~0", 1 },
	{ "(.s64)0x8000000000000000 / -1", UINT64_C(1) << 63 },
	{ "18446744073709551615", UINT64_MAX },
};

TEST_LOOP(constant_expressions_are_folded, ARRAY_SIZE(expressions))
{
	struct ptx_module *module;
	char text[256];

	snprintf(text, sizeof(text), "%s.entry k() { op %s; }", HEAD, expressions[_i].text);
	module = must_parse(text);
	ck_assert_uint_eq(last_func(module)->insns[0].operands[0].value, expressions[_i].value);
	ptx_free(module);
}

TEST(a_constant_takes_the_type_of_its_instruction)
{
	struct ptx_module *module = must_parse(KERNEL("op 1.5, 0f3FC00000, -2, %r1;"));
	const struct ptx_operand *op = last_func(module)->insns[0].operands;
	uint64_t bits;

	ck_assert(ptx_immediate(&op[0], PTX_TYPE_F32, &bits) && bits == 0x3fc00000);
	ck_assert(ptx_immediate(&op[1], PTX_TYPE_F64, &bits) && bits == 0x3fc00000);
	ck_assert(ptx_immediate(&op[1], PTX_TYPE_B32, &bits) && bits == 0x3fc00000);
	ck_assert(ptx_immediate(&op[2], PTX_TYPE_PRED, &bits) && bits == 1);
	ck_assert(!ptx_immediate(&op[3], PTX_TYPE_B32, &bits));
	ptx_free(module);
}

TEST(the_innermost_declaration_wins)
{
	struct ptx_module *module = must_parse(KERNEL(
		"L: op %r1, %r5; { .reg .b16 %r<2>; op %r1, %r5; bra L; L: } bra L; { bra M; } M:"));
	const struct ptx_func *func = last_func(module);
	const struct ptx_insn *insns = func->insns;

	ck_assert_int_eq(func->reg_count, 3);
	ck_assert_int_eq(func->regs[insns[1].operands[0].index].type, PTX_TYPE_B16);
	ck_assert_int_eq(insns[1].operands[1].index, insns[0].operands[1].index);
	ck_assert_int_eq(func->labels[insns[2].operands[0].index].insn, 3);
	ck_assert_int_eq(func->labels[insns[3].operands[0].index].insn, 0);
	ck_assert_int_eq(func->labels[insns[4].operands[0].index].insn, func->insn_count);
	ptx_free(module);
}

TEST(an_instruction_knows_its_line_and_its_source)
{
	struct ptx_module *module = must_parse(
		".version 8.0\r\n.target sm_90a\r\n# 1 \"x\"\r\n.entry k() {\r\n/* a\r\nb */ exit;\r\n"
		".loc 7 12 3\r\nret;\r\n}\r\n.file 7 \"C:\\k.cu\"\r\n.file 3 \"a\" .file 2 \"b\"");
	const struct ptx_insn *insns = last_func(module)->insns;

	ck_assert_int_eq(module->arch_suffix, 'a');
	ck_assert(insns[0].line == 6 && insns[0].loc == PTX_NONE && insns[1].line == 8);
	ck_assert_int_eq(module->locs[insns[1].loc].line, 12);
	ck_assert_str_eq(ptx_file_name(module, module->locs[insns[1].loc].file), "C:\\k.cu");
	ck_assert_ptr_null(ptx_file_name(module, 1));
	ptx_free(module);
}

TEST(a_declaration_and_its_definition_are_one)
{
	struct ptx_module *module =
		must_parse(HEAD ".extern .global .u32 x; .func f(); .global .u64 t[] = { x, f };"
				".visible .global .u32 x = 3; .func f() { ret; } .func f();");

	ck_assert(module->var_count == 2 && module->func_count == 1 && module->funcs[0]->defined);
	ck_assert(module->vars[0]->init && module->vars[0]->linkage == PTX_LINK_VISIBLE);
	ptx_free(module);
}

static const struct {
	const char *text;
	struct ptx_traits traits;
} traits[] = {
	{ HEAD ".global .b8 $str$1[2] = { 1 }; .shared .b8 s[4];",
	  { .variables = 2, .stateful = false } },
	{ HEAD ".visible .global .b8 $str[2] = { 1 };", { .variables = 2, .stateful = true } },
	{ HEAD ".global .b8 _ZN12_INTERNAL_ab4cuda3std3__46ignoreE[1];",
	  { .variables = 1, .stateful = false } },
	{ HEAD ".global .b8 _ZN12_INTERNAL_ab4mine4flagE[1];",
	  { .variables = 1, .stateful = true } },
	{ HEAD ".global .b8 _ZN99_INTERNAL_ab6thrust3seqE[1];",
	  { .variables = 1, .stateful = true } },
	{ HEAD ".global .b8 mrg32k3aM1[4] = { 1 };", { .variables = 4, .stateful = false } },
	{ HEAD ".const .b8 table[2] = { 1 };", { .variables = 2, .stateful = true } },
	{ KERNEL(".global .b32 inner;"), { .variables = 4, .stateful = true } },
	{ HEAD ".global .b8 $str[16777217];", { .variables = 16777217, .stateful = true } },
	{ HEAD ".extern .func vprintf(); .func free() { ret; }", { .prints = true } },
	{ HEAD ".extern .func __assertfail();", { .asserts = true } },
	{ HEAD ".extern .func free();", { .allocates = true } },
	{ HEAD ".extern .func __cudaCDP2LaunchDeviceV2();", { .launches = true } },
};

TEST_LOOP(traits_follow_from_variables_and_imports, ARRAY_SIZE(traits))
{
	struct ptx_module *module = must_parse(traits[_i].text);
	struct ptx_traits found = ptx_module_traits(module);

	ck_assert_mem_eq(&found, &traits[_i].traits, TRAITS_BYTES);
	ptx_free(module);
}
