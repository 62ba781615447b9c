// SPDX-License-Identifier: MIT
/*
 * Giving registers and constants their rows.
 *
 * Compilers use each virtual register once, so a row for each would overflow the host's
 * caches. A register that only copies a row which never changes gets no row of its own,
 * and one that lives within a block lends its row to others afterwards. If its path cannot
 * even stop meanwhile, no other lanes have a value in that row, and writes need no mask.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/sim/decoder.h"

#define PRED_SIZE SIM_BANKS /* the low bits of a reference are taken */
#define MAX_FRAME (SIM_MAX_STACK * SIM_LANES)
#define MAX_CONSTANT_BYTES (2 * GIB)

void *sim_vec_add(struct sim_decoder *dec, struct sim_vec *array, size_t size)
{
	if (array->count == array->room) {
		size_t room = 2 * array->room + 64;
		void *items = reallocarray(array->items, room, size);

		if (!items) {
			dec->exhausted = true;
			return dec->nowhere;
		}
		array->items = items;
		array->room = room;
	}
	return (char *)array->items + size * array->count++;
}

void *sim_keep(struct sim_decoder *dec, const void *data, size_t size)
{
	void *copy = ptx_alloc(dec->program->ptx, max_u64(size, 1));

	if (!copy)
		dec->exhausted = true;
	else if (data)
		memcpy(copy, data, size);
	return copy;
}

void *sim_decode_alloc(struct sim_decoder *dec, size_t size)
{
	void *memory = sim_keep(dec, NULL, size + _Alignof(max_align_t) - 1);

	if (!memory)
		return memset(dec->nowhere, 0, size);
	return u64_to_ptr(align_up(ptr_to_u64(memory), _Alignof(max_align_t)));
}

static bool has_items(const struct ptx_operand *operand)
{
	return operand->kind >= PTX_OPERAND_VECTOR;
}

bool sim_may_pause(const struct ptx_insn *insn)
{
	enum ptx_opcode opcode = insn->form->opcode;

	return opcode == PTX_OP_BAR || opcode == PTX_OP_BARRIER || opcode == PTX_OP_CALL ||
	       opcode == PTX_OP_NANOSLEEP || ptx_has(insn->form, PTX_MOD_SYNC);
}

enum mention {
	MENTION_READ,
	MENTION_WRITE,
	MENTION_EITHER,
};

static void note(struct sim_decoder *dec, uint32_t index, uint32_t at, enum mention how)
{
	struct sim_reg *reg = &dec->regs[index];
	uint32_t block = dec->layout.block_of[at];

	if (!reg->seen) {
		reg->seen = true;
		reg->block = block;
		reg->pauses = dec->pauses;
		reg->brief = how == MENTION_WRITE;
	}
	reg->brief &= reg->block == block;
	reg->exposed |= reg->pauses != dec->pauses || sim_may_pause(&dec->func->ptx->insns[at]);
	reg->reads += how != MENTION_WRITE;
	reg->writes += how != MENTION_READ;
	reg->last = at;
}

static void note_operand(struct sim_decoder *dec, const struct ptx_operand *operand, uint32_t at,
			 enum mention how)
{
	if (operand->deref || operand->kind == PTX_OPERAND_TUPLE)
		how = MENTION_READ;
	if (operand->kind == PTX_OPERAND_REG)
		note(dec, operand->index, at, how);
	else if (has_items(operand))
		for (uint32_t i = 0; i < operand->count; i++)
			note_operand(dec, &operand->items[i], at, how);
}

/* No instruction writes any operand but its first. */
static enum mention first_operand(const struct ptx_insn *insn)
{
	switch (insn->form->opcode) {
	case PTX_OP_BAR:
	case PTX_OP_BARRIER:
		return ptx_has(insn->form, PTX_MOD_RED) ? MENTION_EITHER : MENTION_READ;
	case PTX_OP_BRX:
	case PTX_OP_NANOSLEEP:
	case PTX_OP_STACKRESTORE:
		return MENTION_READ;
	case PTX_OP_CALL:
		return MENTION_EITHER;
	default:
		return insn->guard == PTX_NONE ? MENTION_WRITE : MENTION_EITHER;
	}
}

/* A formal in a register is also written on entry, or read on return. */
static void note_formals(struct sim_decoder *dec, struct ptx_var *const *vars, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t k = 0; vars[i]->space == PTX_SPACE_REG && k < vars[i]->vector; k++)
			dec->regs[vars[i]->reg + k] =
				(struct sim_reg){ .seen = true, .reads = 1, .writes = 1 };
}

bool sim_rows_begin(struct sim_decoder *dec)
{
	const struct ptx_func *func = dec->func->ptx;

	dec->regs = calloc(func->reg_count + 1, sizeof(*dec->regs));
	if (!dec->regs)
		return false;
	for (int width = 0; width < SIM_WIDTHS; width++)
		dec->spare[false][width].count = dec->spare[true][width].count = 0;
	dec->func->frame_size = SIM_ROW32;
	dec->carry = 0;
	dec->next_pred = 0;

	note_formals(dec, func->sig.params, func->sig.param_count);
	note_formals(dec, func->sig.results, func->sig.result_count);
	for (uint32_t at = 0; at < func->insn_count; at++) {
		const struct ptx_insn *insn = &func->insns[at];

		if (insn->guard != PTX_NONE)
			note(dec, insn->guard, at, MENTION_READ);
		for (uint32_t i = insn->operand_count; i--;)
			note_operand(dec, &insn->operands[i], at,
				     i ? MENTION_READ : first_operand(insn));
		dec->pauses += sim_may_pause(insn);
		/* A load may come to read it later than it seems. */
		if (sim_is_scaling(insn))
			dec->regs[insn->operands[1].index].brief = false;
	}
	return true;
}

static uint32_t grow_frame(struct sim_decoder *dec, uint32_t size)
{
	uint32_t row = dec->func->frame_size;

	if (row > MAX_FRAME)
		sim_refuse(dec, "a thread's registers take more than %u bytes",
			   (unsigned int)SIM_MAX_STACK);
	else
		dec->func->frame_size += size;
	return row;
}

static uint32_t new_row(struct sim_decoder *dec, enum sim_width width)
{
	if (width != SIM_WIDTH_PRED)
		return grow_frame(dec, SIM_ROW32 << (width - SIM_WIDTH_32));
	if (dec->next_pred % 64 == 0)
		dec->next_pred = grow_frame(dec, 64);
	dec->next_pred += PRED_SIZE;
	return dec->next_pred - PRED_SIZE;
}

static uint32_t borrow_row(struct sim_decoder *dec, enum sim_width width, bool exposed)
{
	struct sim_vec *spare = &dec->spare[exposed][width];

	return spare->count ? ((uint32_t *)spare->items)[--spare->count] : new_row(dec, width);
}

static void add_row(struct sim_decoder *dec, struct sim_vec *rows, uint32_t row)
{
	*(uint32_t *)sim_vec_add(dec, rows, sizeof(row)) = row;
}

static enum sim_width reg_width(const struct sim_decoder *dec, uint32_t index)
{
	return sim_width_of(ptx_type_bits(dec->func->ptx->regs[index].type));
}

/* Before PTX 3.0 a register may be declared outside any function, but each frame has its own. */
static void check_owner(struct sim_decoder *dec, uint32_t index)
{
	const struct ptx_var *var = dec->program->ptx->vars[dec->func->ptx->regs[index].var];

	if (!dec->func->kernel && var->func == PTX_NONE)
		sim_refuse(dec, "functions cannot share the register %.100s", var->name);
}

uint32_t sim_reg_row(struct sim_decoder *dec, uint32_t index)
{
	struct sim_reg *reg = &dec->regs[index];

	check_owner(dec, index);
	if (!reg->row)
		reg->row = reg->brief ? borrow_row(dec, reg_width(dec, index), reg->exposed)
				      : new_row(dec, reg_width(dec, index));
	return reg->row;
}

uint32_t sim_temp(struct sim_decoder *dec, unsigned int bits)
{
	uint32_t row = borrow_row(dec, sim_width_of(bits), sim_may_pause(dec->in));

	add_row(dec, &dec->temps[sim_width_of(bits)], row);
	return row;
}

uint32_t sim_carry(struct sim_decoder *dec)
{
	dec->writes_kept = true;
	if (!dec->carry)
		dec->carry = new_row(dec, SIM_WIDTH_32);
	return dec->carry;
}

static void release_reg(struct sim_decoder *dec, uint32_t index)
{
	struct sim_reg *reg = &dec->regs[index];

	if (!reg->brief || !reg->row || &dec->func->ptx->insns[reg->last] != dec->in)
		return;
	reg->brief = false;
	add_row(dec, &dec->spare[reg->exposed][reg_width(dec, index)], reg->row);
}

static void release_operand(struct sim_decoder *dec, const struct ptx_operand *operand)
{
	if (operand->kind == PTX_OPERAND_REG)
		release_reg(dec, operand->index);
	else if (has_items(operand))
		for (uint32_t i = 0; i < operand->count; i++)
			release_operand(dec, &operand->items[i]);
}

void sim_rows_release(struct sim_decoder *dec)
{
	for (int width = 0; width < SIM_WIDTHS; width++) {
		struct sim_vec *temps = &dec->temps[width];

		while (temps->count)
			add_row(dec, &dec->spare[sim_may_pause(dec->in)][width],
				((uint32_t *)temps->items)[--temps->count]);
	}
	if (dec->in->guard != PTX_NONE)
		release_reg(dec, dec->in->guard);
	for (uint32_t i = 0; i < dec->in->operand_count; i++)
		release_operand(dec, &dec->in->operands[i]);
}

bool sim_alias(struct sim_decoder *dec, const struct ptx_operand *dst, uint32_t row,
	       unsigned int bits)
{
	struct sim_reg *reg;

	/* A guard does not matter: where it is false, the register's value is undefined. */
	if (row % SIM_BANKS == SIM_BANK_FRAME || sim_operand_bits(dec, dst) != bits)
		return false;
	reg = &dec->regs[dst->index];
	if (reg->row || reg->writes != 1)
		return false;
	check_owner(dec, dst->index);
	reg->row = row;
	reg->brief = false;
	return true;
}

static struct sim_constant *find_constant(struct sim_constant *table, size_t slots, uint64_t value,
					  bool wide)
{
	size_t at = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	for (;; at++) {
		struct sim_constant *entry = &table[at & (slots - 1)];

		if (!entry->row || (entry->value == value && entry->wide == wide))
			return entry;
	}
}

static bool grow_constants(struct sim_decoder *dec)
{
	size_t slots = max_u64(2 * dec->constant_slots, 64);
	struct sim_constant *table = calloc(slots, sizeof(*table));

	if (!table)
		return false;
	for (size_t i = 0; i < dec->constant_slots; i++) {
		const struct sim_constant *old = &dec->constants[i];

		if (old->row)
			*find_constant(table, slots, old->value, old->wide) = *old;
	}
	free(dec->constants);
	dec->constants = table;
	dec->constant_slots = slots;
	return true;
}

uint32_t sim_const(struct sim_decoder *dec, uint64_t value, unsigned int bits)
{
	struct sim_constant *entry;
	bool wide = bits > 32;

	if (bits == 1)
		return SIM_BANK_PROGRAM + (value & 1) * PRED_SIZE;
	if (dec->constant_bytes > MAX_CONSTANT_BYTES ||
	    (dec->constant_count >= dec->constant_slots / 2 && !grow_constants(dec))) {
		dec->exhausted = true;
		return SIM_BANK_PROGRAM;
	}
	if (!wide)
		value = (uint32_t)value;
	entry = find_constant(dec->constants, dec->constant_slots, value, wide);
	if (!entry->row) {
		*entry = (struct sim_constant){ value, dec->constant_bytes + SIM_BANK_PROGRAM,
						wide };
		dec->constant_bytes += wide ? SIM_ROW64 : SIM_ROW32;
		dec->constant_count++;
	}
	return entry->row;
}

void *sim_rows_build(const struct sim_decoder *dec)
{
	uint32_t(*rows)[SIM_LANES] = sim_alloc_rows(dec->constant_bytes);

	if (!rows)
		return NULL;
	rows[SIM_ROW_PREDICATES][PRED_SIZE / sizeof(uint32_t)] = SIM_ALL_LANES;
	for (uint32_t lane = 0; lane < SIM_LANES; lane++) {
		uint32_t bit = sim_lane_bit[lane], below = bit - 1;

		rows[SIM_ROW_LANEID][lane] = lane;
		rows[SIM_ROW_LANEMASK_EQ][lane] = bit;
		rows[SIM_ROW_LANEMASK_LE][lane] = below | bit;
		rows[SIM_ROW_LANEMASK_LT][lane] = below;
		rows[SIM_ROW_LANEMASK_GE][lane] = ~below;
		rows[SIM_ROW_LANEMASK_GT][lane] = ~(below | bit);
	}
	for (size_t i = 0; i < dec->constant_slots; i++) {
		const struct sim_constant *entry = &dec->constants[i];
		void *row = rows[entry->row / SIM_ROW32];

		if (entry->row && entry->wide)
			SIM_MAP(64, row, SIM_ALL_LANES, lane, entry->value);
		else if (entry->row)
			SIM_MAP(32, row, SIM_ALL_LANES, lane, entry->value);
	}
	return rows;
}
