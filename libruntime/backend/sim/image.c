// SPDX-License-Identifier: MIT
/* The texture and surface instructions. Each takes its object from the row op[0]. */
#include "backend/sim/texture.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "backend/sim/grid.h"
#include "backend/sim/warp.h"

#define MAX_ELEMENT 16

static const struct geometry {
	enum ptx_mod mod;
	unsigned int axes;
	bool layered, cube;
} geometries[] = {
	{ PTX_MOD_1D, 1, false, false },  { PTX_MOD_2D, 2, false, false },
	{ PTX_MOD_3D, 3, false, false },  { PTX_MOD_A1D, 1, true, false },
	{ PTX_MOD_A2D, 2, true, false },  { PTX_MOD_CUBE, 3, false, true },
	{ PTX_MOD_ACUBE, 3, true, true },
};

/**
 * struct image_op - what a handler needs beyond its object
 * @form: the mnemonic
 * @geometry: that it names
 * @layer: a row, if @geometry is layered
 * @coords: rows
 * @offsets: rows, or 0
 * @values: rows of the results, or of what is stored
 * @resident: a predicate to set, or 0
 * @count: entries in @values
 * @size: bytes in each
 * @channel: that tld4 gathers
 */
struct image_op {
	const struct ptx_form *form;
	const struct geometry *geometry;
	uint32_t layer;
	uint32_t coords[3];
	uint32_t offsets[3];
	uint32_t values[4];
	uint32_t resident;
	unsigned int count;
	unsigned int size;
	unsigned int channel;
};

static const struct sim_texture *find_object(struct sim_regs *regs, const struct sim_insn *insn,
					     unsigned int lane, bool surface)
{
	uint64_t object = sim_row64(regs, insn->op[0])[lane];
	const struct sim_texture *texture =
		sim_texture_find(sim_warp_of(regs)->block->grid->space, object);

	if (texture && !!(texture->sampler.flags & GPUPLEX_TEXTURE_SURFACE) == surface)
		return texture;
	sim_fault(regs, insn, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
		  "%#" PRIx64 " is no %s of this client", object, surface ? "surface" : "texture");
	return NULL;
}

static uint32_t to_half(uint32_t bits)
{
	return sim_to_half(bits, REAL_NEAREST_EVEN);
}

static union sim_texel look_up(struct sim_lookup *lookup, const struct image_op *op)
{
	uint32_t slices = lookup->texture->size[2], faces = op->geometry->cube ? SIM_CUBE_FACES : 1;
	union {
		int32_t whole[3];
		float real[3];
	} coords = { 0 };

	for (unsigned int axis = 0; axis < lookup->axes; axis++) {
		coords.whole[axis] =
			(int32_t)sim_row32(lookup->regs, op->coords[axis])[lookup->lane];
		/* An offset has four bits. */
		if (op->offsets[axis])
			lookup->offset[axis] =
				(int32_t)(sim_row32(lookup->regs, op->offsets[axis])[lookup->lane]
					  << 28) >>
				28;
	}
	if (op->geometry->layered)
		lookup->slice = min_u64(sim_row32(lookup->regs, op->layer)[lookup->lane],
					max_u64(slices / faces, 1) - 1) *
				faces;
	if (op->geometry->cube) {
		lookup->slice = min_u64(lookup->slice + sim_cube_project(coords.real), slices - 1);
		lookup->axes = 2;
	}
	/* A 1-D texture is a single row, sampled at a y of 0, where its border can show. */
	if (op->geometry->mod == PTX_MOD_1D)
		lookup->axes = 2;
	if (op->form->opcode == PTX_OP_TLD4)
		return sim_gather(lookup, coords.real, op->channel);
	return op->form->types[1] == PTX_TYPE_F32 ? sim_sample(lookup, coords.real)
						  : sim_fetch(lookup, coords.whole);
}

SIM_HANDLER(texture_read)
{
	const struct image_op *op = insn->data;
	enum ptx_type type = op->form->types[0];

	for_each_lane(lane, mask) {
		struct sim_lookup lookup = {
			.regs = regs,
			.insn = insn,
			.lane = lane,
			.texture = find_object(regs, insn, lane, false),
			.axes = op->geometry->axes,
		};
		union sim_texel texel;

		if (!lookup.texture)
			return;
		texel = look_up(&lookup, op);
		if (lookup.faulted)
			return;
		for (unsigned int i = 0; i < op->count; i++) {
			uint32_t bits =
				type == PTX_TYPE_F16 ? to_half(texel.bits[i]) : texel.bits[i];

			if (type == PTX_TYPE_F16X2)
				bits = to_half(texel.bits[2 * i]) | to_half(texel.bits[2 * i + 1])
									    << 16;
			sim_row32(regs, op->values[i])[lane] = bits;
		}
	}
	if (op->resident)
		sim_set_pred(regs, op->resident, mask, SIM_ALL_LANES);
}

/* Layers count as the next dimension, and one that the object lacks is mostly 0. */
static uint32_t stated_size(const struct sim_texture *texture, unsigned int axis)
{
	const struct gpuplex_ioc_array_create *shape = &texture->shape;
	bool has_row = !texture->view && !(texture->sampler.flags & GPUPLEX_TEXTURE_SURFACE);

	if (axis == 0)
		return shape->width;
	if (axis == 1)
		return shape->height ?: shape->depth ?: has_row;
	if (shape->flags & GPUPLEX_ARRAY_CUBEMAP)
		return shape->depth / SIM_CUBE_FACES;
	return shape->height ? shape->depth : 0;
}

/* aux is the axis; the result goes to op[1]. */
SIM_HANDLER(image_size)
{
	const struct ptx_form *form = insn->data;

	for_each_lane(lane, mask) {
		const struct sim_texture *texture =
			find_object(regs, insn, lane, form->opcode == PTX_OP_SUQ);

		if (!texture)
			return;
		sim_row32(regs, insn->op[1])[lane] = stated_size(texture, insn->aux);
	}
}

/*
 * Finds the bytes that a lane's access covers. Returns false after a fault, and leaves *@bytes
 * NULL for an access that is outside the surface and is to do nothing.
 */
static bool surface_locate(struct sim_regs *regs, const struct sim_insn *insn, unsigned int lane,
			   const struct sim_texture *surface, uint8_t **bytes)
{
	const struct image_op *op = insn->data;
	bool formatted = ptx_has(op->form, PTX_MOD_P), outside = false;
	int64_t size = formatted ? surface->element : op->count * op->size, at[3] = { 0 };
	int64_t last[3] = { (int64_t)surface->size[0] * surface->element / size - 1,
			    surface->size[1] - 1, surface->size[2] - 1 };

	*bytes = NULL;
	for (unsigned int axis = 0; axis < op->geometry->axes; axis++)
		at[axis] = (int32_t)sim_row32(regs, op->coords[axis])[lane];
	if (op->geometry->layered)
		at[2] = sim_row32(regs, op->layer)[lane];
	if (!formatted && at[0] % size) {
		sim_fault(regs, insn, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
			  "byte %" PRId64 " of a surface's row is not aligned to %" PRId64, at[0],
			  size);
		return false;
	}
	at[0] /= formatted ? 1 : size;

	for (int axis = 0; axis < 3; axis++) {
		if (ptx_has(op->form, PTX_MOD_CLAMP))
			at[axis] = at[axis] > last[axis] ? last[axis] : at[axis] < 0 ? 0 : at[axis];
		outside |= at[axis] < 0 || at[axis] > last[axis];
	}
	if (!outside) {
		*bytes = u64_to_ptr(sim_texel_address(surface, at[0] * size, at[1], at[2]));
	} else if (ptx_has(op->form, PTX_MOD_TRAP)) {
		sim_fault(regs, insn, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
			  "byte %" PRId64 " of row %" PRId64 " of slice %" PRId64
			  " is outside a surface of %u x %u x %u elements of %u bytes",
			  at[0] * size, at[1], at[2], surface->size[0], surface->size[1],
			  surface->size[2], surface->element);
		return false;
	}
	return true;
}

static uint64_t get_value(struct sim_regs *regs, const struct image_op *op, unsigned int index,
			  unsigned int lane)
{
	return op->size == sizeof(uint64_t) ? sim_row64(regs, op->values[index])[lane]
					    : sim_row32(regs, op->values[index])[lane];
}

static void surface_load(struct sim_regs *regs, const struct image_op *op, unsigned int lane,
			 const uint8_t *bytes)
{
	for (unsigned int i = 0; i < op->count; i++) {
		uint64_t value = 0;

		if (bytes)
			memcpy(&value, bytes + i * op->size, op->size);
		if (op->size == sizeof(uint64_t))
			sim_row64(regs, op->values[i])[lane] = value;
		else
			sim_row32(regs, op->values[i])[lane] = value;
	}
}

/* What sust.p makes of a 32-bit value in a channel of @format. */
static uint32_t to_channel(uint32_t format, uint32_t bits)
{
	int64_t largest = UINT32_MAX >> (32 - 8 * format_size(format)) >> format_is_signed(format);
	int64_t value = format_is_signed(format) ? (int32_t)bits : (int64_t)bits;

	if (format_is_float(format))
		return format == GPUPLEX_FORMAT_F16 ? sim_to_half(bits, REAL_TO_ZERO) : bits;
	return value > largest ? largest : value < -largest - 1 ? -largest - 1 : value;
}

static void surface_store(struct sim_regs *regs, const struct image_op *op, unsigned int lane,
			  const struct sim_texture *surface, uint8_t *bytes)
{
	bool formatted = ptx_has(op->form, PTX_MOD_P);
	unsigned int size = formatted ? format_size(surface->shape.format) : op->size;

	for (unsigned int i = 0; i < (formatted ? surface->shape.channels : op->count); i++) {
		uint64_t value = i < op->count ? get_value(regs, op, i, lane) : 0;

		if (formatted)
			value = to_channel(surface->shape.format, value);
		memcpy(bytes + i * size, &value, size);
	}
}

/* The operands are at the top of their 64 bits, so that one comparison suits both widths. */
static uint64_t reduce(const struct ptx_form *form, bool is_signed, uint64_t old, uint64_t value)
{
	bool less = is_signed ? (int64_t)value < (int64_t)old : value < old;

	if (ptx_has(form, PTX_MOD_ADD))
		return old + value;
	if (ptx_has(form, PTX_MOD_AND) || ptx_has(form, PTX_MOD_OR))
		return ptx_has(form, PTX_MOD_AND) ? old & value : old | value;
	return less == ptx_has(form, PTX_MOD_MIN) ? value : old;
}

/* Rows are dense, so a word may be aligned within its row and yet not for an atomic. */
static pthread_mutex_t reduce_lock = PTHREAD_MUTEX_INITIALIZER;

static void surface_reduce(const struct image_op *op, const struct sim_texture *surface,
			   void *bytes, uint64_t value)
{
	bool is_signed = ptx_has(op->form, PTX_MOD_P)
				 ? format_is_signed(surface->shape.format)
				 : ptx_type_class(op->form->types[0]) == PTX_CLASS_SIGNED;
	unsigned int shift = 64 - 8 * op->size;
	uint64_t word = 0;

	pthread_mutex_lock(&reduce_lock);
	memcpy(&word, bytes, op->size);
	word = reduce(op->form, is_signed, word << shift, value << shift) >> shift;
	memcpy(bytes, &word, op->size);
	pthread_mutex_unlock(&reduce_lock);
}

SIM_HANDLER(surface_access)
{
	const struct image_op *op = insn->data;
	enum ptx_opcode opcode = op->form->opcode;

	for_each_lane(lane, mask) {
		const struct sim_texture *surface = find_object(regs, insn, lane, true);
		uint8_t *bytes;

		if (!surface || !surface_locate(regs, insn, lane, surface, &bytes))
			return;
		if (opcode == PTX_OP_SURED && ptx_has(op->form, PTX_MOD_P) &&
		    surface->element != op->size) {
			sim_fault(regs, insn, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
				  "the surface's elements have %u bytes, not %u", surface->element,
				  op->size);
			return;
		}
		if (opcode == PTX_OP_SULD)
			surface_load(regs, op, lane, bytes);
		else if (bytes && opcode == PTX_OP_SUST)
			surface_store(regs, op, lane, surface, bytes);
		else if (bytes)
			surface_reduce(op, surface, bytes, get_value(regs, op, 0, lane));
	}
}

static uint32_t decode_object(struct sim_decoder *dec, const struct ptx_operand *operand)
{
	struct ptx_operand object = *operand;

	object.deref = false;
	if (object.kind == PTX_OPERAND_VAR)
		sim_refuse(dec, "texture and surface references are not supported; use objects");
	return sim_src(dec, &object, PTX_TYPE_U64);
}

/* Three coordinates come as a vector of four. */
static const struct ptx_operand *coordinate(struct sim_decoder *dec,
					    const struct ptx_operand *vector, unsigned int index,
					    unsigned int needed)
{
	unsigned int count = vector->kind == PTX_OPERAND_VECTOR ? vector->count : 1;

	return sim_item(dec, vector, index, max_u64(count, needed));
}

/* Decodes "[object, {coordinates}]" and emits @handler. Returns NULL after a refusal. */
static struct image_op *decode_place(struct sim_decoder *dec, const struct ptx_form *form,
				     const struct ptx_operand *place, enum ptx_type type,
				     const struct sim_handler *handler)
{
	struct image_op *op = sim_decode_alloc(dec, sizeof(*op));
	const struct ptx_operand *coords;
	unsigned int first, needed;
	struct sim_insn *out;

	for (size_t i = 0; i < ARRAY_SIZE(geometries); i++)
		if (ptx_has(form, geometries[i].mod))
			op->geometry = &geometries[i];
	if (!op->geometry || place->kind != PTX_OPERAND_TUPLE || place->count != 2) {
		sim_refuse(dec, "multisampled textures and separate samplers are not supported");
		return NULL;
	}
	op->form = form;
	op->count = form->vector;
	op->size = ptx_type_size(form->types[0]);
	if (ptx_type_bits(form->types[0]) < 8 || op->size > sizeof(uint64_t) ||
	    op->count > ARRAY_SIZE(op->values) || op->count * op->size > MAX_ELEMENT) {
		sim_refuse(dec, "it must move from 1 to %d bytes", MAX_ELEMENT);
		return NULL;
	}

	out = sim_emit(dec, handler);
	out->data = op;
	out->op[0] = decode_object(dec, &place->items[0]);
	coords = &place->items[1];
	first = op->geometry->layered;
	needed = first + op->geometry->axes;
	if (first)
		op->layer = sim_src(dec, coordinate(dec, coords, 0, needed), PTX_TYPE_U32);
	for (unsigned int axis = 0; axis < op->geometry->axes; axis++)
		op->coords[axis] =
			sim_src(dec, coordinate(dec, coords, first + axis, needed), type);
	return op;
}

static void decode_texture_read(struct sim_decoder *dec, const struct ptx_insn *in)
{
	static const enum ptx_mod channels[] = { PTX_MOD_R, PTX_MOD_G, PTX_MOD_B, PTX_MOD_A };
	const struct ptx_operand *results = sim_operand(dec, 0);
	const struct ptx_form *form = in->form;
	/* There is one level of detail, so the operands that choose among levels go unused. */
	unsigned int extra = 2 + ptx_has(form, PTX_MOD_LEVEL) + 2 * ptx_has(form, PTX_MOD_GRAD);
	struct image_op *op;

	if (form->types[1] != PTX_TYPE_F32 && form->types[1] != PTX_TYPE_S32) {
		sim_refuse(dec, "coordinates must be .f32 or .s32");
		return;
	}
	op = decode_place(dec, form, sim_operand(dec, 1), form->types[1], &texture_read);
	if (!op)
		return;
	if (op->size > sizeof(uint32_t) ||
	    op->count != (form->types[0] == PTX_TYPE_F16X2 ? 2 : 4)) {
		sim_refuse(dec, "a texture gives four channels");
		return;
	}
	if (results->kind == PTX_OPERAND_PAIR) {
		op->resident = sim_dst(dec, sim_item(dec, results, 1, 2), PTX_TYPE_PRED);
		results = sim_item(dec, results, 0, 2);
	}
	for (unsigned int i = 0; i < op->count; i++)
		op->values[i] = sim_dst(dec, sim_item(dec, results, i, op->count), form->types[0]);
	for (unsigned int i = 0; i < ARRAY_SIZE(channels); i++)
		if (ptx_has(form, channels[i]))
			op->channel = i;

	if (in->operand_count <= extra)
		return;
	if (in->operand_count > extra + 1 ||
	    (in->operands[extra].kind != PTX_OPERAND_VECTOR && !in->operands[extra].braced))
		sim_refuse(dec, "depth comparison is not supported");
	for (unsigned int axis = 0; axis < op->geometry->axes; axis++)
		op->offsets[axis] = sim_src(
			dec, coordinate(dec, &in->operands[extra], axis, op->geometry->axes),
			PTX_TYPE_S32);
}

static void decode_surface_access(struct sim_decoder *dec, const struct ptx_form *form)
{
	bool load = form->opcode == PTX_OP_SULD;
	const struct ptx_operand *values = sim_operand(dec, !load);
	struct image_op *op;

	if (!sim_expect(dec, 2, 2))
		return;
	op = decode_place(dec, form, sim_operand(dec, load), PTX_TYPE_S32, &surface_access);
	if (!op)
		return;
	if (op->geometry->cube || (load && ptx_has(form, PTX_MOD_P)) ||
	    (form->opcode == PTX_OP_SURED && (op->count > 1 || op->size < sizeof(uint32_t))))
		sim_refuse(dec, "PTX has no such form");
	for (unsigned int i = 0; i < op->count; i++) {
		const struct ptx_operand *value = sim_item(dec, values, i, op->count);

		op->values[i] = load ? sim_dst(dec, value, form->types[0])
				     : sim_src(dec, value, form->types[0]);
	}
}

static void decode_query(struct sim_decoder *dec, const struct ptx_form *form)
{
	struct sim_insn *out = sim_emit(dec, &image_size);

	if (!ptx_has(form, PTX_MOD_WIDTH) && !ptx_has(form, PTX_MOD_HEIGHT) &&
	    !ptx_has(form, PTX_MOD_DEPTH))
		sim_refuse(dec, "only width, height and depth can be asked of an object");
	out->aux = ptx_has(form, PTX_MOD_HEIGHT) ? 1 : ptx_has(form, PTX_MOD_DEPTH) ? 2 : 0;
	out->data = form;
	out->op[0] = decode_object(dec, sim_operand(dec, 1));
	out->op[1] = sim_dst(dec, sim_operand(dec, 0), PTX_TYPE_B32);
}

bool sim_image_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	switch (in->form->opcode) {
	case PTX_OP_TEX:
	case PTX_OP_TLD4:
		decode_texture_read(dec, in);
		return true;
	case PTX_OP_SULD:
	case PTX_OP_SUST:
	case PTX_OP_SURED:
		decode_surface_access(dec, in->form);
		return true;
	case PTX_OP_TXQ:
	case PTX_OP_SUQ:
		decode_query(dec, in->form);
		return true;
	default:
		return false;
	}
}
