/* SPDX-License-Identifier: MIT */
/*
 * PTX text as a typed tree, and back.
 *
 * The parser checks the grammar and resolves every name, so each index in the tree is in
 * range. It does not know what operands an instruction takes: whoever runs one checks their
 * number, kinds and types. A module owns all that it points to, and not the text.
 */
#ifndef PTX_PTX_H
#define PTX_PTX_H

#include <stdio.h>

#include "ptx/words.h"
#include "util/detail.h"

/* Past any of these, parsing fails with E2BIG. */
#define PTX_MAX_TEXT (1 * GIB)
#define PTX_MAX_NESTING 256 /* of scopes, and of expressions */
#define PTX_MAX_NAME (64 * KIB)
#define PTX_MAX_FORMS 65536 /* different mnemonics */
#define PTX_MAX_WORDS 24 /* in a mnemonic */
#define PTX_MAX_OPERANDS 255 /* of an instruction */
#define PTX_MAX_DIMENSIONS 16
#define PTX_MAX_VARIABLE (1024 * GIB)
#define PTX_MAX_ALIGN (16 * MIB)
#define PTX_MAX_PARAM_BYTES (16 * MIB) /* of a function */
#define PTX_MAX_IMPLIED (64 * MIB) /* of gaps in initializers and of "x<N>" in memory */

#define PTX_NONE UINT32_MAX
#define PTX_PM_COUNT 8 /* %pm0_64 is number 8 of PTX_SREG_PM */
/* %reserved_smem_offset_1, where cooperative groups keep their scratch space. */
#define PTX_RESERVED_SHARED_USER 256

/* clang-format off */
enum ptx_opcode {
	PTX_OP_UNKNOWN,
#define X(id, ...) PTX_OP_##id,
	PTX_OPCODES(X)
#undef X
	PTX_OP_COUNT
};

enum ptx_type {
	PTX_TYPE_NONE,
#define X(id, ...) PTX_TYPE_##id,
	PTX_TYPES(X)
#undef X
	PTX_TYPE_COUNT
};

enum ptx_mod {
	PTX_MOD_NONE,
#define X(id, ...) PTX_MOD_##id,
	PTX_MODS(X)
#undef X
	PTX_MOD_COUNT
};

enum ptx_sreg {
#define X(id, ...) PTX_SREG_##id,
	PTX_SREGS(X)
#undef X
	PTX_SREG_COUNT
};
/* clang-format on */

enum ptx_class {
	PTX_CLASS_NONE,
	PTX_CLASS_PREDICATE,
	PTX_CLASS_BITS,
	PTX_CLASS_UNSIGNED,
	PTX_CLASS_SIGNED,
	PTX_CLASS_FLOAT,
	PTX_CLASS_OPAQUE,
};

/* .shared::cta and .param::func are plain; ::cluster and ::entry also set a modifier. */
enum ptx_space {
	PTX_SPACE_GENERIC,
	PTX_SPACE_GLOBAL,
	PTX_SPACE_CONST,
	PTX_SPACE_SHARED,
	PTX_SPACE_LOCAL,
	PTX_SPACE_PARAM,
	PTX_SPACE_REG,
	PTX_SPACE_TEX,
	PTX_SPACE_COUNT
};

enum ptx_linkage {
	PTX_LINK_STATIC,
	PTX_LINK_VISIBLE,
	PTX_LINK_WEAK,
	PTX_LINK_COMMON,
	PTX_LINK_EXTERN,
};

/**
 * struct ptx_form - a mnemonic, shared by all instructions of a module that spell it alike
 * @text: all of it, such as "ld.global.nc.v4.f32"
 * @unknown: its first word that words.h lacks, without the dot, or NULL
 * @index: below &ptx_module.form_count, for tables kept beside the tree
 * @opcode: &enum ptx_opcode
 * @vector: 2, 4 or 8 for .v2, .v4 or .v8, else 1
 * @type_count: entries in @types
 * @mod_count: entries in @mods
 * @types: &enum ptx_type, in order; the rest are PTX_TYPE_NONE
 * @spaces: &enum ptx_space, in order; the rest are PTX_SPACE_GENERIC
 * @mods: &enum ptx_mod for each other known word, in order
 * @mod_set: the same as bits, for ptx_has()
 */
struct ptx_form {
	const char *text;
	const char *unknown;
	uint32_t index;
	uint8_t opcode;
	uint8_t vector;
	uint8_t type_count;
	uint8_t mod_count;
	uint8_t types[6];
	uint8_t spaces[2];
	uint8_t mods[PTX_MAX_WORDS];
	uint64_t mod_set[4];
};

enum ptx_operand_kind {
	PTX_OPERAND_REG, /* regs[index] of the function, plus value */
	PTX_OPERAND_SREG, /* enum ptx_sreg index; value is the component or number */
	PTX_OPERAND_INT, /* value */
	PTX_OPERAND_F32, /* value holds its bits: 0f3F800000 */
	PTX_OPERAND_F64, /* value holds its bits: 0d3FF0000000000000 or 1.0 */
	PTX_OPERAND_VAR, /* the address of vars[index] of the module, plus value */
	PTX_OPERAND_FUNC, /* funcs[index] of the module */
	PTX_OPERAND_LABEL, /* labels[index] of the function */
	PTX_OPERAND_SINK, /* _ */
	PTX_OPERAND_VECTOR, /* {a, b}: count items; also a whole vector register */
	PTX_OPERAND_PAIR, /* a|b: two items */
	PTX_OPERAND_LIST, /* (a, b), in a call: count items, perhaps none */
	PTX_OPERAND_TUPLE, /* [a, {b, c}], for a texture, surface or tensor: count items */
	PTX_OPERAND_ELEMENT, /* a[i + 1]: two items, a VAR and a REG; without deref, its address */
};

/**
 * struct ptx_operand - an operand, with constant expressions folded
 * @kind: &enum ptx_operand_kind. A vector of one, "{ %r1 }", is just its element.
 * @has_offset: an offset was written. Unoptimized code differs even for "+0".
 * @deref: it stands in brackets: [reg + value], [var + value] or [value]; or it is an
 *	element of an array, and not the address of that
 * @inverted: !p
 * @negated: -r, in a video instruction
 * @unified: [address].unified
 * @selector_halves: the selector is .hN..., not .bN...
 * @selector_digits: digits in a video instruction's selector; 0 if it has none
 * @selector: those digits, read as hexadecimal: .b3210 is 0x3210
 * @braced: it was written as a vector of one
 * @index: see @kind
 * @count: see @kind
 * @value: see @kind
 * @items: see @kind
 */
struct ptx_operand {
	uint8_t kind : 7;
	bool has_offset : 1;
	bool deref : 1;
	bool inverted : 1;
	bool negated : 1;
	bool unified : 1;
	bool selector_halves : 1;
	uint8_t selector_digits : 3;
	uint16_t selector : 15;
	bool braced : 1;
	union {
		uint32_t index;
		uint32_t count;
	};
	union {
		uint64_t value;
		struct ptx_operand *items;
	};
};

/**
 * struct ptx_insn - an instruction
 * @form: its mnemonic
 * @operands: as written; a call has [LIST,] FUNC or REG [, LIST] [, LABEL or VAR]
 * @line: in the PTX text, from 1
 * @loc: the .loc in force, in &ptx_module.locs, or PTX_NONE
 * @guard: the register of "@p", or PTX_NONE
 * @guard_inverted: it is "@!p"
 * @operand_count: entries in @operands
 */
struct ptx_insn {
	const struct ptx_form *form;
	struct ptx_operand *operands;
	uint32_t line;
	uint32_t loc;
	uint32_t guard;
	bool guard_inverted;
	uint8_t operand_count;
};

/**
 * struct ptx_reloc - an address among a variable's initial values
 * @offset: where in &ptx_var.init, which holds zeros there
 * @addend: to add to the address
 * @index: in &ptx_module.funcs if @function, else in &ptx_module.vars
 * @size: bytes to store
 * @shift: bits to shift the sum right by first; only if @masked
 * @function: see @index
 * @generic: generic(x), rather than the address within x's own space
 * @masked: 0xFF00(x): one byte of the sum, zero-extended to @size
 */
struct ptx_reloc {
	uint64_t offset;
	uint64_t addend;
	uint32_t index;
	uint8_t size;
	uint8_t shift;
	bool function : 1;
	bool generic : 1;
	bool masked : 1;
};

/**
 * struct ptx_init - a variable's initial value
 * @bytes: its first @size bytes, little-endian; the rest are zero
 * @size: at most &ptx_var.size
 * @relocs: in rising order, each within @size
 * @reloc_count: how many
 * @fields: instead of all that, the text between the braces of an opaque type's initializer
 */
struct ptx_init {
	const uint8_t *bytes;
	uint64_t size;
	const struct ptx_reloc *relocs;
	uint32_t reloc_count;
	const char *fields;
};

/**
 * struct ptx_var - a variable, a parameter, or a declaration of registers
 * @name: unique only within its scope
 * @attributes: the text of .attribute(...) or of .ptr and what follows it, or NULL
 * @init: NULL if it has no initializer
 * @size: in bytes; 0 for "x[]"
 * @align: as declared, else natural; a power of two
 * @index: in &ptx_module.vars
 * @func: the function that declares it, in &ptx_module.funcs, or PTX_NONE
 * @line: where it is declared
 * @offset: for a parameter, its place among the parameters, or among the results
 * @reg: for a parameter in PTX_SPACE_REG, its first register; @vector of them follow in a row
 * @range: N in "%r<N>", else 0
 * @space: &enum ptx_space
 * @type: &enum ptx_type of an element
 * @vector: 1, 2, 4 or 8
 * @linkage: &enum ptx_linkage
 * @array: it has dimensions, which are flattened into @size
 * @aligned: it has .align
 * @managed: it has .attribute(.managed)
 * @formal: it is a parameter or result of @func, not an argument that @func passes on
 */
struct ptx_var {
	const char *name;
	const char *attributes;
	const struct ptx_init *init;
	uint64_t size;
	uint32_t align;
	uint32_t index;
	uint32_t func;
	uint32_t line;
	uint32_t offset;
	uint32_t reg;
	uint32_t range;
	uint8_t space;
	uint8_t type;
	uint8_t vector;
	uint8_t linkage;
	bool array : 1;
	bool aligned : 1;
	bool managed : 1;
	bool formal : 1;
};

/**
 * struct ptx_reg - a scalar register. Only those that are used exist, in order of first use.
 * @var: its declaration, in &ptx_module.vars
 * @number: 7 for %r7 of "%r<N>"
 * @type: &enum ptx_type
 * @component: which element of a vector register it is
 */
struct ptx_reg {
	uint32_t var;
	uint32_t number;
	uint8_t type;
	uint8_t component;
};

/**
 * struct ptx_signature - what a function takes and gives
 * @params: its parameters
 * @results: its return values
 * @param_count: how many parameters
 * @result_count: how many return values
 * @param_size: the end of the last parameter
 * @result_size: the end of the last return value
 * @directives: the text of those that follow the parameters, such as ".noreturn", or NULL
 */
struct ptx_signature {
	struct ptx_var **params;
	struct ptx_var **results;
	uint32_t param_count;
	uint32_t result_count;
	uint32_t param_size;
	uint32_t result_size;
	const char *directives;
};

enum ptx_label_kind {
	PTX_LABEL_CODE,
	PTX_LABEL_BRANCH_TARGETS,
	PTX_LABEL_CALL_TARGETS,
	PTX_LABEL_PROTOTYPE,
};

/**
 * struct ptx_label - a label
 * @name: unique only within its scope
 * @kind: what it names
 * @insn: the instruction that follows it; &ptx_func.insn_count at the very end
 * @targets: for a list of targets, a PTX_OPERAND_LIST of labels or of functions
 * @prototype: for a .callprototype
 */
struct ptx_label {
	const char *name;
	enum ptx_label_kind kind;
	uint32_t insn;
	struct ptx_operand targets;
	const struct ptx_signature *prototype;
};

enum ptx_stmt_kind {
	PTX_STMT_VAR, /* declares vars[index] */
	PTX_STMT_EXTERN, /* declares vars[index] as .extern; it may be defined later */
	PTX_STMT_PROTOTYPE, /* declares funcs[index] */
	PTX_STMT_FUNC, /* defines funcs[index] */
	PTX_STMT_LABEL, /* defines labels[index] */
	PTX_STMT_LOC, /* is locs[index] */
	PTX_STMT_TEXT, /* is texts[index]: .pragma, .file, .section or .alias */
	PTX_STMT_OPEN, /* { */
	PTX_STMT_CLOSE, /* } */
};

/**
 * struct ptx_stmt - anything but an instruction, kept in order for the printer
 * @kind: what it is
 * @index: see @kind
 * @insn: in a function, the instruction that follows it
 */
struct ptx_stmt {
	enum ptx_stmt_kind kind;
	uint32_t index;
	uint32_t insn;
};

/**
 * struct ptx_func - a kernel or a function; its prototypes and its definition are one
 * @name: unique in the module
 * @attributes: the text of .attribute(...), or NULL
 * @sig: its parameters
 * @insns: its body
 * @regs: the registers that it uses
 * @labels: its labels
 * @stmts: the rest of its body
 * @insn_count: entries in @insns
 * @reg_count: entries in @regs
 * @label_count: entries in @labels
 * @stmt_count: entries in @stmts
 * @first_var: the variables of its definition, formal ones first, are in a row in
 *	&ptx_module.vars from here; those of its .callprototypes have no &ptx_var.func
 * @var_count: how many
 * @index: in &ptx_module.funcs
 * @alias: the defined function that .alias makes it stand for, or PTX_NONE
 * @line: where it is defined, else declared
 * @maxntid: as the directive says, missing dimensions being 1; zeros without it
 * @reqntid: likewise
 * @reqnctapercluster: likewise
 * @maxnreg: as the directive says, or 0
 * @minnctapersm: likewise
 * @linkage: who sees it
 * @kernel: it is an .entry
 * @defined: it has a body
 */
struct ptx_func {
	const char *name;
	const char *attributes;
	struct ptx_signature sig;
	struct ptx_insn *insns;
	struct ptx_reg *regs;
	struct ptx_label *labels;
	struct ptx_stmt *stmts;
	uint32_t insn_count;
	uint32_t reg_count;
	uint32_t label_count;
	uint32_t stmt_count;
	uint32_t first_var;
	uint32_t var_count;
	uint32_t index;
	uint32_t alias;
	uint32_t line;
	uint32_t maxntid[3];
	uint32_t reqntid[3];
	uint32_t reqnctapercluster[3];
	uint32_t maxnreg;
	uint32_t minnctapersm;
	enum ptx_linkage linkage;
	bool kernel;
	bool defined;
};

/**
 * struct ptx_loc - a place in the source
 * @file: for ptx_file_name()
 * @line: from 1; 0 if the compiler knew none
 * @column: from 1, or 0
 * @inlined: the text from "function_name" on, or NULL
 */
struct ptx_loc {
	uint32_t file;
	uint32_t line;
	uint32_t column;
	const char *inlined;
};

/**
 * struct ptx_file - a .file
 * @number: what a .loc calls it
 * @name: as written between the quotes
 */
struct ptx_file {
	uint32_t number;
	const char *name;
};

/**
 * struct ptx_module - a parsed module
 * @version: 87 for ".version 8.7"
 * @arch: 90 for sm_90 and sm_90a
 * @arch_suffix: 'a', 'f' or 0
 * @address_size: 32 or 64; 0 if it does not say, which NVIDIA's compiler takes as 64
 * @target: the text after .target
 * @vars: every variable of every scope
 * @funcs: every kernel and function
 * @locs: every .loc
 * @files: every .file, by rising number
 * @texts: directives kept as written
 * @stmts: the top level, in order
 * @var_count: entries in @vars
 * @func_count: entries in @funcs
 * @loc_count: entries in @locs
 * @file_count: entries in @files
 * @text_count: entries in @texts
 * @stmt_count: entries in @stmts
 * @form_count: different mnemonics
 * @arena: private
 */
struct ptx_module {
	uint32_t version;
	uint32_t arch;
	char arch_suffix;
	uint32_t address_size;
	const char *target;
	struct ptx_var **vars;
	struct ptx_func **funcs;
	struct ptx_loc *locs;
	struct ptx_file *files;
	const char **texts;
	struct ptx_stmt *stmts;
	uint32_t var_count;
	uint32_t func_count;
	uint32_t loc_count;
	uint32_t file_count;
	uint32_t text_count;
	uint32_t stmt_count;
	uint32_t form_count;
	struct ptx_arena *arena;
};

/**
 * struct ptx_traits - what a loader must know of a module, be it PTX or machine code
 * @variables: bytes in its globals and constants, string literals too
 * @stateful: it has globals or constants, other than string literals, so it cannot be shared
 * @prints: it calls vprintf
 * @asserts: it calls __assertfail
 * @allocates: it calls malloc or free
 * @launches: it calls the device runtime
 */
struct ptx_traits {
	uint64_t variables;
	bool stateful;
	bool prints;
	bool asserts;
	bool allocates;
	bool launches;
};

/**
 * ptx_parse() - parse a module, in time and memory linear in its size
 * @text: ends after @size bytes or at a NUL, whichever comes first
 * @size: see @text
 * @out: receives the module, for ptx_free()
 * @why: reads "line L, column C: cause"
 *
 * Return: 0, -ENOEXEC, -E2BIG or -ENOMEM.
 */
int ptx_parse(const char *text, size_t size, struct ptx_module **out, struct detail *why);

/** ptx_free() - free @module, which may be NULL */
void ptx_free(struct ptx_module *module);

/** ptx_alloc() - zeroed memory that goes with @module, for passes that rewrite it; or NULL */
void *ptx_alloc(struct ptx_module *module, size_t size);

/** ptx_print() - write @module as PTX; the caller checks @out for errors */
void ptx_print(const struct ptx_module *module, FILE *out);

/** ptx_print_operand() - the same for one @operand of an instruction in @func */
void ptx_print_operand(const struct ptx_module *module, const struct ptx_func *func,
		       const struct ptx_operand *operand, FILE *out);

/** ptx_print_declarator() - the same for @var, without its linkage and initializer */
void ptx_print_declarator(const struct ptx_var *var, FILE *out);

/** ptx_module_traits() - find what @module has and uses */
struct ptx_traits ptx_module_traits(const struct ptx_module *module);

/**
 * struct ptx_call - the operands of a call
 * @results: a list, perhaps empty
 * @target: a function or a register if the call is well formed; NULL if there is no such operand
 * @args: a list, perhaps empty
 * @promise: what a prototype, or a list or a table of targets, says of the callee; or NULL
 */
struct ptx_call {
	const struct ptx_operand *results;
	const struct ptx_operand *target;
	const struct ptx_operand *args;
	const struct ptx_signature *promise;
};

/** ptx_call_parts() - take apart the call @insn, which is in @func */
struct ptx_call ptx_call_parts(const struct ptx_module *module, const struct ptx_func *func,
			       const struct ptx_insn *insn);

/** ptx_file_name() - the name of the .file @number, or NULL */
const char *ptx_file_name(const struct ptx_module *module, uint32_t number);

/**
 * ptx_immediate() - a constant as an instruction of some type reads it
 * @operand: any operand
 * @type: the type
 * @bits: receives the value. A double is rounded for .f32, and a 0f constant is never converted. An
 *	integer is converted for those two, is 0 or 1 for .pred, and else keeps all 64 bits.
 *
 * Return: false if @operand is no constant.
 */
bool ptx_immediate(const struct ptx_operand *operand, enum ptx_type type, uint64_t *bits);

/* Spellings, without the dot or the percent sign. */
const char *ptx_type_name(enum ptx_type type);
const char *ptx_space_name(enum ptx_space space);
const char *ptx_mod_name(enum ptx_mod mod);
const char *ptx_sreg_name(enum ptx_sreg sreg);

unsigned int ptx_type_bits(enum ptx_type type);
enum ptx_class ptx_type_class(enum ptx_type type);

/** ptx_type_size() - bytes in a @type, rounded up */
static inline unsigned int ptx_type_size(enum ptx_type type)
{
	return (ptx_type_bits(type) + 7) / 8;
}

/** ptx_space_is_wide() - whether addresses in @space have 64 bits, rather than 32 */
static inline bool ptx_space_is_wide(enum ptx_space space)
{
	return space == PTX_SPACE_GENERIC || space == PTX_SPACE_GLOBAL;
}

/** ptx_is_dynamic_shared() - whether @var names the shared memory that a launch asks for */
static inline bool ptx_is_dynamic_shared(const struct ptx_var *var)
{
	return var->space == PTX_SPACE_SHARED && var->linkage == PTX_LINK_EXTERN && !var->size;
}

/** ptx_has() - whether @form has the modifier @mod */
static inline bool ptx_has(const struct ptx_form *form, enum ptx_mod mod)
{
	return form->mod_set[mod / 64] >> (mod % 64) & 1;
}

#endif
