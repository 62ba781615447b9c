/* SPDX-License-Identifier: MIT */
/* The decoder's state, and what the engine's own families need beyond decode.h. */
#ifndef SIM_DECODER_H
#define SIM_DECODER_H

#include "backend/sim/layout.h"
#include "backend/sim/program.h"

#define SIM_STAGE_SIZE 128 /* instructions in each stage of one PTX instruction */
#define SIM_MAX_ARG_ROWS 128
#define SIM_MAX_DECODE_ALLOC 1024

/* A growing array. After a failure to grow, the program is given up. */
struct sim_vec {
	void *items;
	size_t count;
	size_t room;
};

/* Rows of one size can stand in for each other. */
enum sim_width {
	SIM_WIDTH_PRED,
	SIM_WIDTH_32,
	SIM_WIDTH_64,
	SIM_WIDTH_128,
	SIM_WIDTHS,
};

/* Operands are converted before an instruction's own work, and results after it. */
enum sim_stage {
	SIM_STAGE_BEFORE,
	SIM_STAGE_MAIN,
	SIM_STAGE_AFTER,
	SIM_STAGES,
};

/**
 * struct sim_term - a register's value, if that is @base + @index * @scale
 * @index: a register of 32 bits, or NULL if it has no such value
 * @offset: the register that holds just the product, if there is a @base
 * @base: a row whose lanes are all the same, or 0
 * @version: of @index at the time
 * @block: in which it was worked out
 * @position: of the instruction that did so, in &sim_decoder.code
 * @scale: bytes in an element
 * @sign: @index is signed
 */
struct sim_term {
	struct sim_reg *index;
	struct sim_reg *offset;
	uint32_t base;
	uint32_t version;
	uint32_t block;
	uint32_t position;
	uint8_t scale;
	bool sign;
};

/**
 * struct sim_reg - what is known of a register
 * @row: where it is; 0 until it is first needed
 * @reads: places that read it
 * @writes: instructions that may write it
 * @version: those that have been decoded
 * @block: the one that mentions it
 * @last: the last instruction there that does
 * @pauses: instructions before the first, at which a path may stop while others run
 * @seen: some instruction mentions it
 * @brief: its value never outlives @block, so its row is free after @last
 * @exposed: it may be live while its path is stopped
 * @term: for index.c
 */
struct sim_reg {
	uint32_t row;
	uint32_t reads;
	uint32_t writes;
	uint32_t version;
	uint32_t block;
	uint32_t last;
	uint32_t pauses;
	bool seen;
	bool brief;
	bool exposed;
	struct sim_term term;
};

/* A constant that has a row; @row is 0 in a free entry of the table. */
struct sim_constant {
	uint64_t value;
	uint32_t row;
	bool wide;
};

/**
 * struct sim_decoder - decodes a program, a function at a time
 * @program: the result
 * @log: takes each refusal, up to a limit
 * @refusals: how many there have been
 * @exhausted: memory ran out
 * @constants: a hash table
 * @constant_slots: its size, a power of two
 * @constant_count: entries in use
 * @constant_bytes: the size of SIM_BANK_PROGRAM
 * @module_locals: bytes of .local variables outside any function, which start each stack
 * @largest_argument: bytes in the largest .param variable that a call could pass
 * @func: being decoded
 * @layout: of @func
 * @block: being decoded
 * @regs: of @func
 * @code: &struct sim_insn so far
 * @pauses: as in &struct sim_reg, while the registers are studied
 * @spare: rows of each width that are free again, by &sim_reg.exposed
 * @temps: rows of each width that the instruction has borrowed
 * @carry: the row of the carry flag, or 0
 * @next_pred: where the next predicate goes, if that is not a multiple of 64
 * @scratch: where local memory is free for a call's arguments
 * @computed_branch: @func has a brx.idx
 * @arg_rows: of a kernel
 * @in: being decoded
 * @writes_guard: it writes the predicate that guards it
 * @writes_kept: it writes a row in which other paths may have values
 * @refusal: why it cannot run; empty if it can
 * @staged: what it has emitted
 * @staged_count: entries in each of @staged
 * @nowhere: what callers get after a failure
 */
struct sim_decoder {
	struct sim_program *program;
	FILE *log;
	unsigned int refusals;
	bool exhausted;
	struct sim_constant *constants;
	size_t constant_slots;
	size_t constant_count;
	uint32_t constant_bytes;
	uint32_t module_locals;
	uint32_t largest_argument;

	struct sim_func *func;
	struct sim_layout layout;
	uint32_t block;
	struct sim_reg *regs;
	struct sim_vec code;
	uint32_t pauses;
	struct sim_vec spare[2][SIM_WIDTHS];
	struct sim_vec temps[SIM_WIDTHS];
	uint32_t carry;
	uint32_t next_pred;
	uint32_t scratch;
	bool computed_branch;
	struct sim_arg_row arg_rows[SIM_MAX_ARG_ROWS];

	const struct ptx_insn *in;
	bool writes_guard;
	bool writes_kept;
	char refusal[256];
	struct sim_insn staged[SIM_STAGES][SIM_STAGE_SIZE];
	unsigned int staged_count[SIM_STAGES];
	_Alignas(16) char nowhere[SIM_MAX_DECODE_ALLOC];
};

/**
 * struct sim_place - an address, decoded
 * @row: has 64 bits for a global or generic address, and otherwise 32
 * @offset: to add to it
 * @space: where the bytes really are: a function's parameters are in local memory
 */
struct sim_place {
	uint32_t row;
	uint64_t offset;
	enum ptx_space space;
};

static inline enum sim_width sim_width_of(unsigned int bits)
{
	if (bits == 1)
		return SIM_WIDTH_PRED;
	return bits <= 32 ? SIM_WIDTH_32 : bits == 64 ? SIM_WIDTH_64 : SIM_WIDTH_128;
}

static inline bool sim_names_variable(const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_VAR || operand->kind == PTX_OPERAND_ELEMENT;
}

/* rows.c */

/** sim_vec_add() - room for one more item of @size at the end of @array; never NULL */
void *sim_vec_add(struct sim_decoder *dec, struct sim_vec *array, size_t size);

/** sim_keep() - a copy that lasts as long as the program; zeroed without @data; or NULL */
void *sim_keep(struct sim_decoder *dec, const void *data, size_t size);

/** sim_rows_begin() - study how @dec->func uses its registers; false if memory ran out */
bool sim_rows_begin(struct sim_decoder *dec);

/** sim_may_pause() - whether a path may stop at @insn, in the middle of its block */
bool sim_may_pause(const struct ptx_insn *insn);

/** sim_rows_release() - free the rows that are not needed after @dec->in */
void sim_rows_release(struct sim_decoder *dec);

/** sim_reg_row() - the row of register @index */
uint32_t sim_reg_row(struct sim_decoder *dec, uint32_t index);

/**
 * sim_alias() - make a register another name for a row, instead of copying the row
 * @dec: the decoder
 * @dst: what the instruction writes
 * @row: what it writes there
 * @bits: of that
 *
 * Return: whether that is safe and has been done.
 */
bool sim_alias(struct sim_decoder *dec, const struct ptx_operand *dst, uint32_t row,
	       unsigned int bits);

/** sim_rows_build() - make SIM_BANK_PROGRAM, once every function is decoded; or NULL */
void *sim_rows_build(const struct sim_decoder *dec);

/* index.c */

/* Where a branch would have its label: the instruction is to be left out. */
#define SIM_DROPPED UINT64_MAX

/** sim_is_scaling() - whether @in may turn its second operand, an index, into an offset */
bool sim_is_scaling(const struct ptx_insn *in);

/** sim_index_note() - look at @dec->in, whose code starts at @position */
void sim_index_note(struct sim_decoder *dec, size_t position);

/**
 * sim_index_take() - see "[...]" as an element of @size bytes in an array
 *
 * Return: NULL, or the term that the instruction must then use in place of the register.
 */
const struct sim_term *sim_index_take(struct sim_decoder *dec, const struct ptx_operand *address,
				      unsigned int size);

/* operand.c */

/** sim_stage() - sim_emit() in any stage, with its first three operands */
struct sim_insn *sim_stage(struct sim_decoder *dec, enum sim_stage stage,
			   const struct sim_handler *handler, uint32_t op0, uint32_t op1,
			   uint32_t op2);

/** sim_wide_src() - sim_src() of an unsigned @type, in a row of 64 bits */
uint32_t sim_wide_src(struct sim_decoder *dec, const struct ptx_operand *operand,
		      enum ptx_type type);

/** sim_locate() - decode "[...]" in an instruction for @space */
struct sim_place sim_locate(struct sim_decoder *dec, const struct ptx_operand *operand,
			    enum ptx_space space);

/** sim_window_row() - a 64-bit row to add to an address in @space to make it generic */
uint32_t sim_window_row(struct sim_decoder *dec, enum ptx_space space, bool negated);

/* function.c */

/** sim_frames_prepare() - study what the module's variables mean for every frame */
void sim_frames_prepare(struct sim_decoder *dec);

/** sim_function_decode() - decode @func; a kernel's shared memory is laid out already */
void sim_function_decode(struct sim_decoder *dec, struct sim_func *func);

/* move.c: op[0] is the destination, and op[1] and op[2] are sources. */

/** sim_move() - emit a copy of a row of @bits */
void sim_move(struct sim_decoder *dec, enum sim_stage stage, uint32_t dst, uint32_t src,
	      unsigned int bits);

/** sim_assign() - make the register @dst equal to @row, which has @bits */
void sim_assign(struct sim_decoder *dec, const struct ptx_operand *dst, uint32_t row,
		unsigned int bits);

/** sim_resize() - emit a copy from a row that holds a @type to a row of @bits */
void sim_resize(struct sim_decoder *dec, enum sim_stage stage, uint32_t dst, unsigned int bits,
		uint32_t src, enum ptx_type type);

/** sim_sum() - a row of @bits, 32 or 64, that holds @a + @b before the instruction */
uint32_t sim_sum(struct sim_decoder *dec, uint32_t a, uint32_t b, unsigned int bits);

/** sim_negation() - a predicate that holds !@pred before the instruction */
uint32_t sim_negation(struct sim_decoder *dec, uint32_t pred);

/* special.c */

/** sim_special_row() - a row that holds the special register @operand, which has *@bits */
uint32_t sim_special_row(struct sim_decoder *dec, const struct ptx_operand *operand,
			 unsigned int *bits);

/** sim_shared_row() - a row with the address of the shared variable @var in the running kernel */
uint32_t sim_shared_row(struct sim_decoder *dec, uint32_t var);

/* memory.c */

/** sim_spill() - emit a move between @operand and the frame's local memory at @offset */
void sim_spill(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type,
	       uint32_t offset, bool store);

/* call.c */

/** sim_emit_prologue() - emit what a function does first */
void sim_emit_prologue(struct sim_decoder *dec);

/* The engine's own families. */
sim_decode_fn sim_async_decode;
sim_decode_fn sim_atomic_decode;
sim_decode_fn sim_barrier_decode;
sim_decode_fn sim_call_decode;
sim_decode_fn sim_collective_decode;
sim_decode_fn sim_control_decode;
sim_decode_fn sim_memory_decode;
sim_decode_fn sim_move_decode;

#endif
