// SPDX-License-Identifier: MIT
/* atom and red, as the host's compare-and-swap: blocks on other runners, and clients, see them. */
#include <math.h>
#include <string.h>

#include "backend/sim/alu/alu.h"
#include "backend/sim/alu/real.h"
#include "backend/sim/decoder.h"
#include "backend/sim/race.h"

#define MAX_ELEMENTS 8
#define F64_QUIET (UINT64_C(1) << 51)
#define F32_NAN 0x7fffffffU

/**
 * struct atomic - at &sim_insn.data; op[0] is the address, to which aux is added
 * @operation: &enum ptx_mod
 * @type: &enum ptx_type of an element
 * @space: &enum ptx_space
 * @size: bytes in an element; a .b128 counts as two
 * @count: elements, each of which is atomic by itself
 * @old: rows for what memory held; 0 for red
 * @operand: rows; for cas, what to compare
 * @swap: for cas, rows of what to store
 */
struct atomic {
	uint8_t operation;
	uint8_t type;
	uint8_t space;
	uint8_t size;
	uint8_t count;
	uint32_t old[MAX_ELEMENTS];
	uint32_t operand[MAX_ELEMENTS];
	uint32_t swap[2];
};

static uint32_t add_f32(uint32_t a, uint32_t b, bool ftz)
{
	union {
		uint32_t bits;
		float value;
	} x = { ftz ? real_flush(&real_f32, a) : a }, y = { ftz ? real_flush(&real_f32, b) : b };

	x.value += y.value;
	return isnan(x.value) ? F32_NAN : ftz ? real_flush(&real_f32, x.bits) : x.bits;
}

static uint64_t add_f64(uint64_t a, uint64_t b, bool global)
{
	union {
		uint64_t bits;
		double value;
	} x = { a }, y = { b };

	/* Which NaN the GPU hands on, and whether it quietens it, depends on the space. */
	if (global && (isnan(x.value) || isnan(y.value)))
		return isnan(y.value) ? b : a;
	if (isnan(x.value))
		return a | F64_QUIET;
	x.value += y.value;
	return x.bits;
}

static uint16_t apply_half(const struct atomic *atomic, uint16_t old, uint16_t operand)
{
	bool bf16 = atomic->type == PTX_TYPE_BF16 || atomic->type == PTX_TYPE_BF16X2;

	if (atomic->operation == PTX_MOD_ADD)
		return sim_half_add(old, operand, bf16);
	return sim_half_minmax(old, operand, bf16, atomic->operation == PTX_MOD_MAX);
}

static uint64_t apply_float(const struct atomic *atomic, uint64_t old, uint64_t operand,
			    bool global)
{
	if (atomic->type == PTX_TYPE_F32)
		return add_f32(old, operand, global);
	if (atomic->type == PTX_TYPE_F64)
		return add_f64(old, operand, global);
	return apply_half(atomic, old, operand) |
	       (uint32_t)apply_half(atomic, old >> 16, operand >> 16) << 16;
}

static uint64_t apply_integer(const struct atomic *atomic, uint64_t old, uint64_t operand,
			      uint64_t swap)
{
	bool is_signed = atomic->type == PTX_TYPE_S32 || atomic->type == PTX_TYPE_S64;
	uint64_t sign = (uint64_t)is_signed << (8 * atomic->size - 1);

	switch (atomic->operation) {
	case PTX_MOD_ADD:
		return old + operand;
	case PTX_MOD_AND:
		return old & operand;
	case PTX_MOD_OR:
		return old | operand;
	case PTX_MOD_XOR:
		return old ^ operand;
	case PTX_MOD_MIN:
		return min_u64(old ^ sign, operand ^ sign) ^ sign;
	case PTX_MOD_MAX:
		return max_u64(old ^ sign, operand ^ sign) ^ sign;
	case PTX_MOD_INC:
		return old >= operand ? 0 : old + 1;
	case PTX_MOD_DEC:
		return !old || old > operand ? operand : old - 1;
	case PTX_MOD_CAS:
		return old == operand ? swap : old;
	default:
		return operand;
	}
}

static uint64_t low_bytes(uint64_t value, unsigned int size)
{
	return value & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t lane_value(const struct sim_regs *regs, uint32_t row, unsigned int size,
			   unsigned int lane)
{
	if (!row)
		return 0;
	return size == 8 ? sim_row64(regs, row)[lane] : low_bytes(sim_row32(regs, row)[lane], size);
}

/* Like the built-in, leaves what memory held in *@old. */
static bool compare_swap(void *memory, unsigned int size, uint64_t *old, uint64_t value)
{
	uint64_t expected = *old;

	if (size == 2)
		*old = __sync_val_compare_and_swap((uint16_t *)memory, expected, value);
	else if (size == 4)
		*old = __sync_val_compare_and_swap((uint32_t *)memory, expected, value);
	else
		*old = __sync_val_compare_and_swap((uint64_t *)memory, expected, value);
	return *old == expected;
}

/* Returns whether it changed memory. */
static bool update(const struct sim_regs *regs, const struct atomic *atomic, unsigned int lane,
		   unsigned int k, void *memory, bool global, uint64_t *old)
{
	uint64_t operand = lane_value(regs, atomic->operand[k], atomic->size, lane);
	uint64_t swap = lane_value(regs, atomic->swap[0], atomic->size, lane), value;
	bool real = ptx_type_class(atomic->type) == PTX_CLASS_FLOAT;

	*old = atomic->size == 2   ? *(volatile uint16_t *)memory
	       : atomic->size == 4 ? *(volatile uint32_t *)memory
				   : *(volatile uint64_t *)memory;
	do {
		value = low_bytes(real ? apply_float(atomic, *old, operand, global)
				       : apply_integer(atomic, *old, operand, swap),
				  atomic->size);
	} while (!compare_swap(memory, atomic->size, old, value));
	return value != *old;
}

/* Atomic only against others of 128 bits, since not every host has such an instruction. */
static bool update_wide(const struct sim_regs *regs, const struct atomic *atomic, unsigned int lane,
			void *memory, uint64_t *old)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	uint64_t operand[2], swap[2];
	const uint64_t *value = operand;

	for (int k = 0; k < 2; k++) {
		operand[k] = lane_value(regs, atomic->operand[k], 8, lane);
		swap[k] = lane_value(regs, atomic->swap[k], 8, lane);
	}
	pthread_mutex_lock(&lock);
	memcpy(old, memory, sizeof(operand));
	if (atomic->operation == PTX_MOD_CAS)
		value = memcmp(old, operand, sizeof(operand)) ? old : swap;
	memcpy(memory, value, sizeof(operand));
	pthread_mutex_unlock(&lock);
	return memcmp(old, value, sizeof(operand)) != 0;
}

static bool update_lane(const struct sim_regs *regs, const struct atomic *atomic, unsigned int lane,
			char *memory, bool global)
{
	uint64_t old[MAX_ELEMENTS] = { 0 };
	bool changed = false;

	if (atomic->type == PTX_TYPE_B128)
		changed = update_wide(regs, atomic, lane, memory, old);
	else
		for (unsigned int k = 0; k < atomic->count; k++)
			changed |= update(regs, atomic, lane, k, memory + k * atomic->size, global,
					  &old[k]);
	for (unsigned int k = 0; k < atomic->count && atomic->old[k]; k++) {
		if (atomic->size == 8)
			sim_row64(regs, atomic->old[k])[lane] = old[k];
		else
			sim_row32(regs, atomic->old[k])[lane] = old[k];
	}
	return changed;
}

SIM_HANDLER(read_modify_write)
{
	struct sim_warp *warp = sim_warp_of(regs);
	const struct atomic *atomic = insn->data;
	struct sim_request request = {
		.size = atomic->size * atomic->count,
		.space = atomic->space,
		.flags =
			SIM_WRITE | SIM_STRONG | (atomic->operation == PTX_MOD_EXCH ? 0 : SIM_READ),
	};
	bool changed = false;

	for_each_lane(lane, mask) {
		char *memory;

		request.address = sim_lane_address(regs, insn, request.space, lane);
		memory = sim_reach(warp, insn, lane, &request);
		if (!memory)
			return;
		changed |= update_lane(regs, atomic, lane, memory,
				       ptx_space_is_wide(request.space) &&
					       sim_window_of(request.address) == PTX_SPACE_GLOBAL);
	}
	/* A loop that makes no difference is most likely spinning on a lock. */
	if (!changed && atomic->old[0])
		warp->polls += atomic->operation == PTX_MOD_CAS || atomic->operation == PTX_MOD_EXCH
				       ? SIM_POLL_LIMIT / 2
				       : 1;
}

static bool is_valid(const struct atomic *atomic)
{
	enum ptx_mod operation = atomic->operation;

	switch (atomic->type) {
	case PTX_TYPE_B128:
	case PTX_TYPE_B16:
		return atomic->count == 1 &&
		       (operation == PTX_MOD_CAS || operation == PTX_MOD_EXCH);
	case PTX_TYPE_B32:
	case PTX_TYPE_U32:
	case PTX_TYPE_S32:
	case PTX_TYPE_B64:
	case PTX_TYPE_U64:
	case PTX_TYPE_S64:
		return atomic->count == 1 && operation;
	case PTX_TYPE_F32:
	case PTX_TYPE_F64:
		return operation == PTX_MOD_ADD;
	case PTX_TYPE_F16:
	case PTX_TYPE_F16X2:
	case PTX_TYPE_BF16:
	case PTX_TYPE_BF16X2:
		return operation == PTX_MOD_ADD || operation == PTX_MOD_MIN ||
		       operation == PTX_MOD_MAX;
	default:
		return false;
	}
}

static void decode_operands(struct sim_decoder *dec, struct atomic *atomic, bool returns)
{
	for (unsigned int k = 0; k < atomic->count; k++) {
		atomic->operand[k] =
			sim_src(dec, sim_item(dec, sim_operand(dec, returns + 1), k, atomic->count),
				atomic->type);
		if (returns)
			atomic->old[k] =
				sim_dst(dec, sim_item(dec, sim_operand(dec, 0), k, atomic->count),
					atomic->type);
	}
	if (atomic->operation == PTX_MOD_CAS)
		atomic->swap[0] = sim_src(dec, sim_operand(dec, returns + 2), atomic->type);
	atomic->size = min_u64(ptx_type_size(atomic->type), 8);
	if (atomic->type != PTX_TYPE_B128)
		return;
	atomic->count = 2;
	atomic->operand[1] = atomic->operand[0] + SIM_HIGH_HALF;
	atomic->old[1] = atomic->old[0] ? atomic->old[0] + SIM_HIGH_HALF : 0;
	atomic->swap[1] = atomic->swap[0] ? atomic->swap[0] + SIM_HIGH_HALF : 0;
}

bool sim_atomic_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	static const enum ptx_mod operations[] = {
		PTX_MOD_ADD, PTX_MOD_AND, PTX_MOD_OR,  PTX_MOD_XOR, PTX_MOD_MIN,
		PTX_MOD_MAX, PTX_MOD_INC, PTX_MOD_DEC, PTX_MOD_CAS, PTX_MOD_EXCH,
	};
	bool returns = in->form->opcode == PTX_OP_ATOM;
	struct sim_place place;
	struct atomic *atomic;
	struct sim_insn *out;

	if (!returns && in->form->opcode != PTX_OP_RED)
		return false;
	atomic = sim_decode_alloc(dec, sizeof(*atomic));
	atomic->type = in->form->types[0];
	atomic->count = in->form->vector;
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (ptx_has(in->form, operations[i]))
			atomic->operation = operations[i];
	if (!is_valid(atomic)) {
		sim_refuse(dec, "it has no such atomic operation");
		return true;
	}
	place = sim_locate(dec, sim_operand(dec, returns), in->form->spaces[0]);
	atomic->space = place.space;
	decode_operands(dec, atomic, returns);
	out = sim_stage(dec, SIM_STAGE_MAIN, &read_modify_write, place.row, 0, 0);
	out->aux = place.offset;
	out->data = atomic;
	return true;
}
