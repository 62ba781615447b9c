// SPDX-License-Identifier: MIT
/* mov with vector operands: packing and unpacking. */
#include "backend/sim/alu/fast.h"

/* clang-format off */
MAP_HANDLER(copy64, 64, U64(1))
MAP_HANDLER(join32, 32, (U32(1) & ((1U << aux) - 1)) | U32(2) << aux)
MAP_HANDLER(join64, 64, U32(1) | (uint64_t)U32(2) << 32)
MAP_HANDLER(split64, 32, U64(1) >> aux)

static enum ptx_type bits_type(unsigned int bits)
/* clang-format on */
{
	switch (bits) {
	case 8:
		return PTX_TYPE_B8;
	case 16:
		return PTX_TYPE_B16;
	case 32:
		return PTX_TYPE_B32;
	default:
		return PTX_TYPE_B64;
	}
}

/* Sets the row @dst, of @bits, to @low with @high above it. */
static void emit_join(struct sim_decoder *dec, uint32_t dst, unsigned int bits, uint32_t low,
		      uint32_t high)
{
	if (bits == 128) {
		alu_emit(dec, &copy64, dst, low, 0, 0);
		alu_emit(dec, &copy64, dst + SIM_HIGH_HALF, high, 0, 0);
		return;
	}
	alu_emit(dec, bits == 64 ? &join64 : &join32, dst, low, high, 0)->aux = bits / 2;
}

static void decode_pack(struct sim_decoder *dec, enum ptx_type type, unsigned int count)
{
	unsigned int bits = ptx_type_bits(type);
	uint32_t parts[4] = { 0 };

	for (unsigned int i = 0; i < count; i++)
		parts[i] = sim_src(dec, sim_item(dec, sim_operand(dec, 1), i, count),
				   bits_type(bits / count));
	for (size_t i = 0; count == 4 && i < 2; i++) {
		uint32_t half = sim_temp(dec, bits / 2);

		emit_join(dec, half, bits / 2, parts[2 * i], parts[2 * i + 1]);
		parts[i] = half;
	}
	emit_join(dec, sim_dst(dec, sim_operand(dec, 0), type), bits, parts[0], parts[1]);
}

static void decode_unpack(struct sim_decoder *dec, enum ptx_type type, unsigned int count)
{
	unsigned int bits = ptx_type_bits(type), part = bits / count;
	uint32_t whole = sim_src(dec, sim_operand(dec, 1), type);
	const struct sim_handler *split = bits > 32 ? &split64 : alu_shift_right32;

	for (unsigned int i = 0; i < count; i++) {
		const struct ptx_operand *item = sim_item(dec, sim_operand(dec, 0), i, count);
		unsigned int start = i * part;

		if (item->kind != PTX_OPERAND_SINK)
			alu_emit(dec, part == 64 ? &copy64 : split,
				 sim_dst(dec, item, bits_type(part)),
				 whole + start / 64 * SIM_HIGH_HALF, 0, 0)
				->aux = start % 64;
	}
}

static void decode_move(struct sim_decoder *dec, const struct ptx_insn *in)
{
	const struct ptx_operand *dst = sim_operand(dec, 0), *src = sim_operand(dec, 1);
	const struct ptx_operand *vector = dst->kind == PTX_OPERAND_VECTOR ? dst : src;
	enum ptx_type type = in->form->types[0];
	unsigned int count = vector->count, bits = ptx_type_bits(type);

	if (count != 2 && count != 4)
		sim_refuse(dec, "a vector here has two or four elements");
	else if (bits / count < 8)
		sim_refuse(dec, "its elements would be narrower than a byte");
	else if (vector == dst)
		decode_unpack(dec, type, count);
	else
		decode_pack(dec, type, count);
}

const struct alu_rule alu_move_rules[] = {
	RULE(MOV, INT8 | INTEGERS | TYPE(B8) | BITS | TYPE(B128) | FLOATS | HALVES,
	     .decode = decode_move),
	{ 0 },
};
