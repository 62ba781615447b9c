// SPDX-License-Identifier: MIT
#include "backend/sim/alu/fragment.h"

/* The lanes of a warp form eight groups of four, and each group works on one line of a tile. */
#define TILE_LINES 8
#define GROUP_LANES 4

struct matrix_shape matrix_shape_of(struct sim_decoder *dec, const struct ptx_form *form)
{
	static const struct matrix_shape shapes[PTX_MOD_COUNT] = {
		[PTX_MOD_M8N8K4] = { 8, 8, 4 },	      [PTX_MOD_M8N8K16] = { 8, 8, 16 },
		[PTX_MOD_M8N8K32] = { 8, 8, 32 },     [PTX_MOD_M8N8K128] = { 8, 8, 128 },
		[PTX_MOD_M16N8K4] = { 16, 8, 4 },     [PTX_MOD_M16N8K8] = { 16, 8, 8 },
		[PTX_MOD_M16N8K16] = { 16, 8, 16 },   [PTX_MOD_M16N8K32] = { 16, 8, 32 },
		[PTX_MOD_M16N8K64] = { 16, 8, 64 },   [PTX_MOD_M16N8K128] = { 16, 8, 128 },
		[PTX_MOD_M16N8K256] = { 16, 8, 256 }, [PTX_MOD_M16N16K8] = { 16, 16, 8 },
		[PTX_MOD_M16N16K16] = { 16, 16, 16 }, [PTX_MOD_M8N32K16] = { 8, 32, 16 },
		[PTX_MOD_M32N8K16] = { 32, 8, 16 },
	};

	for (unsigned int i = 0; i < form->mod_count; i++)
		if (shapes[form->mods[i]].m)
			return shapes[form->mods[i]];
	sim_refuse(dec, "it names no shape");
	return shapes[PTX_MOD_M16N8K16];
}

bool matrix_is_column_major(const struct ptx_form *form, unsigned int index)
{
	for (unsigned int i = 0; i < form->mod_count; i++)
		if ((form->mods[i] == PTX_MOD_ROW || form->mods[i] == PTX_MOD_COL) && !index--)
			return form->mods[i] == PTX_MOD_COL;
	return false;
}

bool matrix_is_fourfold(const struct ptx_insn *in)
{
	return in->form->opcode == PTX_OP_MMA && ptx_has(in->form, PTX_MOD_M8N8K4) &&
	       in->form->types[1] == PTX_TYPE_F16;
}

/* The four products' matrices are stacked, each belonging to lanes 4q to 4q + 3 and 16 more. */
static void lay_out_fourfold(struct fragment *out, enum fragment_role role, bool across_lines)
{
	unsigned int length = role == FRAGMENT_SUM ? 8 : 4;
	bool scattered = out->bits == 32;

	out->length = out->distinct = length;
	for (unsigned int lane = 0; lane < SIM_LANES; lane++) {
		unsigned int line = lane / 4 % 4 * 8 + lane / 16 * 4, within = lane % 4 * length;

		if (scattered)
			within = (lane & 1) * length + (lane & 2);
		else if (across_lines)
			within = lane % 4;
		out->lane_start[lane] = line * length + within;
	}
	for (unsigned int slot = 0; slot < length; slot++) {
		if (scattered)
			out->slot_offset[slot] = (slot & 2) * length + (slot & 5);
		else
			out->slot_offset[slot] = across_lines ? slot * length : slot;
	}
}

/**
 * struct tiling - how a matrix is cut into tiles of eight lines
 * @lines: in the matrix
 * @length: of a line
 * @run: neighbours in a line that one lane holds
 * @paired: tiles come in pairs, the second eight lines on from the first
 * @transposed: the tiles are those of the transposed matrix
 */
struct tiling {
	unsigned int lines;
	unsigned int length;
	unsigned int run;
	bool paired;
	bool transposed;
};

static bool lay_out_tiles(struct fragment *out, const struct tiling *t)
{
	unsigned int lines = t->transposed ? t->length : t->lines;
	unsigned int length = t->transposed ? t->lines : t->length;
	unsigned int line_step = t->transposed ? 1 : t->length;
	unsigned int step = t->transposed ? t->length : 1;
	unsigned int across = length / (GROUP_LANES * t->run);
	unsigned int pair = t->paired && lines > TILE_LINES ? 2 : 1;

	if (!across || lines * length > FRAGMENT_ELEMENTS)
		return false;
	out->length = t->length;
	out->distinct = lines * length / SIM_LANES;
	for (unsigned int lane = 0; lane < SIM_LANES; lane++)
		out->lane_start[lane] =
			lane / GROUP_LANES * line_step + lane % GROUP_LANES * t->run * step;
	for (unsigned int slot = 0; slot < out->distinct; slot++) {
		unsigned int tile = slot / t->run;
		unsigned int line = (tile % pair + tile / (pair * across) * pair) * TILE_LINES;
		unsigned int place = tile / pair % across * GROUP_LANES * t->run + slot % t->run;

		out->slot_offset[slot] = line * line_step + place * step;
	}
	return true;
}

static bool lay_out(struct sim_decoder *dec, const struct ptx_insn *in, struct fragment *out,
		    enum fragment_role role)
{
	struct matrix_shape shape = matrix_shape_of(dec, in->form);
	unsigned int k = out->type == PTX_TYPE_B1 ? shape.k / 32 : shape.k;
	unsigned int run = out->bits < 32 ? 32 / out->bits : 1;
	/* The GPU computes this shape as the transpose of m32n8k16. */
	bool swapped = shape.n == 32;

	if (matrix_is_fourfold(in)) {
		lay_out_fourfold(out, role,
				 role != FRAGMENT_SUM && matrix_is_column_major(in->form, role) ==
								 (role == FRAGMENT_A));
		return true;
	}
	if (role == FRAGMENT_SUM)
		return lay_out_tiles(out, &(struct tiling){ shape.m, shape.n, 2, true, swapped });
	if (role == FRAGMENT_B)
		return lay_out_tiles(out, &(struct tiling){ shape.n, k, run, swapped, false });
	if (matrix_is_sparse(in->form))
		k /= 2;
	return lay_out_tiles(out, &(struct tiling){ shape.m, k, run, true, false });
}

void fragment_decode(struct sim_decoder *dec, const struct ptx_insn *in, struct fragment *out,
		     unsigned int index, enum fragment_role role, enum ptx_type type)
{
	unsigned int bits = type == PTX_TYPE_B1 ? 32 : ptx_type_bits(type), width, count;
	bool repeats =
		in->form->opcode == PTX_OP_WMMA && type == PTX_TYPE_F16 && role != FRAGMENT_SUM;
	enum ptx_type register_type = bits == 64 ? PTX_TYPE_F64 : PTX_TYPE_B32;

	out->type = type;
	out->bits = bits;
	if (bits < 4 || bits > 64 || !lay_out(dec, in, out, role)) {
		sim_refuse(dec, "its shape and types do not go together");
		return;
	}
	width = ptx_type_bits(register_type);
	count = repeats ? FRAGMENT_REGISTERS : out->distinct * bits / width;
	if (count > FRAGMENT_REGISTERS || count * width < out->distinct * bits) {
		sim_refuse(dec, "its shape and types do not go together");
		return;
	}
	out->registers = count;
	out->slots = count * width / bits;
	for (unsigned int slot = out->distinct; slot < out->slots; slot++)
		out->slot_offset[slot] = out->slot_offset[slot - out->distinct];
	for (unsigned int i = 0; i < count; i++) {
		const struct ptx_operand *item = sim_item(dec, sim_operand(dec, index), i, count);

		/* The type decides how a constant is read. */
		if (type == PTX_TYPE_F32)
			register_type = type;
		out->rows[i] = index ? sim_src(dec, item, register_type)
				     : sim_dst(dec, item, register_type);
	}
}

void fragment_read(const struct sim_regs *regs, const struct fragment *fragment, uint64_t *elements)
{
	unsigned int bits = fragment->bits;
	uint32_t all = low_mask(bits);

	for (unsigned int slot = 0; slot < fragment->distinct; slot++) {
		unsigned int start = bits == 64 ? slot * 32 : slot * bits;
		const void *row = sim_row(regs, fragment->rows[start / 32]);
		uint64_t *to = elements + fragment->slot_offset[slot];

		for (unsigned int lane = 0; lane < SIM_LANES; lane++)
			to[fragment->lane_start[lane]] =
				bits == 64 ? ((const uint64_t *)row)[lane]
					   : ((const uint32_t *)row)[lane] >> start % 32 & all;
	}
}

void fragment_write(const struct sim_regs *regs, const struct fragment *fragment, uint32_t mask,
		    const uint64_t *elements)
{
	unsigned int bits = fragment->bits, run = fragment->slots / fragment->registers;

	for (unsigned int i = 0; i < fragment->registers; i++) {
		const uint16_t *offsets = fragment->slot_offset + i * run;
		void *row = sim_row(regs, fragment->rows[i]);

		for_each_lane(lane, mask) {
			uint64_t word = 0;

			for (unsigned int j = 0; j < run; j++)
				word |= elements[fragment->lane_start[lane] + offsets[j]]
					<< j * bits;
			if (bits == 64)
				((uint64_t *)row)[lane] = word;
			else
				((uint32_t *)row)[lane] = word;
		}
	}
}
