// SPDX-License-Identifier: MIT
/*
 * Loads and stores. Almost always one region holds what all the lanes want, and they are
 * checked together. Anything else, and all of strict mode, goes lane by lane.
 *
 * op[0] is the address, to which aux is added, op[1] to op[4] are the elements, and op[5]
 * is a struct transfer.
 */
#include <string.h>

#include "backend/sim/decoder.h"
#include "backend/sim/race.h"

#define MAX_ELEMENTS 4
#define MAX_TRANSFER 32
#define PREFETCH_DISTANCE 1024

/**
 * struct transfer - what each lane moves
 * @space: &enum ptx_space
 * @size: bytes in an element
 * @count: elements
 * @flags: SIM_STRONG or SIM_PADDED
 */
struct transfer {
	uint8_t space;
	uint8_t size;
	uint8_t count;
	uint8_t flags;
};

/**
 * struct span - where the lanes' bytes are
 * @wide: their addresses, if those have 64 bits
 * @narrow: or else
 * @offset: to add to a narrow address
 * @delta: then to add to either, for a pointer
 * @stride: and to add for each lane
 */
struct span {
	const uint64_t *wide;
	const uint32_t *narrow;
	uint32_t offset;
	uintptr_t delta;
	size_t stride;
};

/* One load or store of this is not torn, which algorithms that pack a flag with data rely on. */
typedef uint64_t chunk128 __attribute__((vector_size(16)));

union chunk {
	uint8_t bytes[MAX_TRANSFER];
	chunk128 halves[2];
};

SIM_INLINE struct transfer transfer_of(const struct sim_insn *insn)
{
	struct transfer transfer;

	memcpy(&transfer, &insn->op[5], sizeof(transfer));
	return transfer;
}

SIM_INLINE void *span_at(const struct span *span, bool wide, size_t lane)
{
	uint64_t address = wide ? span->wide[lane] : (uint32_t)(span->narrow[lane] + span->offset);

	return u64_to_ptr(span->delta + address + lane * span->stride);
}

enum layout {
	SCATTERED, /* or faulty */
	ONE_REGION,
	CONSECUTIVE, /* all 32 lanes, in order */
};

SIM_INLINE enum layout locate_wide(struct sim_warp *warp, const struct sim_insn *insn,
				   uint32_t mask, uint32_t size, bool write, struct span *span)
{
	const uint64_t *address = sim_row64(&warp->regs, insn->op[0]);
	unsigned int first = __builtin_ctz(mask);
	const struct sim_region *region = sim_cached_region(warp, insn);
	uint64_t bias, limit, outside = 0, misaligned = 0;
	struct sim_region found;

	if (address[first] + insn->aux - region->start >= region->size) {
		found = sim_find_region(warp, insn, first, transfer_of(insn).space,
					address[first] + insn->aux);
		region = &found;
	}
	if (region->size < size || region->start & (size - 1) || (write && !region->writable))
		return SCATTERED;
	bias = insn->aux - region->start;
	limit = region->size - size;
	*span = (struct span){
		.wide = address,
		.delta = (uintptr_t)region->host + bias,
		.stride = region->stride,
	};

	if (mask == SIM_ALL_LANES && address[1] - address[0] == size && !region->stride) {
		uint64_t offset = address[0] + bias, differs = offset & (size - 1);

		for_all_lanes(i)
			differs |= address[i] ^ (address[0] + (uint64_t)i * size);
		if (!differs && offset <= limit && offset + (SIM_LANES - 1) * size <= limit)
			return CONSECUTIVE;
	}
	for_all_lanes(i) {
		uint64_t offset = (address[i] + bias) & sim_lane_mask64(mask, i);

		outside |= offset | (limit - offset);
		misaligned |= offset;
	}
	return outside >> 63 || misaligned & (size - 1) ? SCATTERED : ONE_REGION;
}

SIM_INLINE enum layout locate_narrow(struct sim_warp *warp, const struct sim_insn *insn,
				     uint32_t mask, uint32_t size, bool write, struct span *span)
{
	const uint32_t *address = sim_row32(&warp->regs, insn->op[0]);
	struct sim_region region =
		sim_window_region(warp, transfer_of(insn).space, __builtin_ctz(mask));
	uint32_t bias = insn->aux, limit = region.size - size, bad = 0;

	if (region.size < size || (write && !region.writable))
		return SCATTERED;
	*span = (struct span){
		.narrow = address,
		.offset = bias,
		.delta = (uintptr_t)region.host,
		.stride = region.stride,
	};
	for_all_lanes(i) {
		uint32_t offset = (address[i] + bias) & sim_lane_mask32(mask, i);

		bad |= offset | ((limit - offset) & 0x80000000);
	}
	return bad & (0x80000000 | (size - 1)) ? SCATTERED : ONE_REGION;
}

SIM_INLINE enum layout locate(SIM_HANDLER_ARGS, bool wide, uint32_t size, bool write,
			      struct span *span)
{
	return (wide ? locate_wide : locate_narrow)(sim_warp_of(regs), insn, mask, size, write,
						    span);
}

SIM_INLINE void copy_chunk(void *dst, const void *src, uint32_t size)
{
	switch (size) {
	case 1:
		*(uint8_t *)dst = *(const uint8_t *)src;
		break;
	case 2:
		*(uint16_t *)dst = *(const uint16_t *)src;
		break;
	case 4:
		*(uint32_t *)dst = *(const uint32_t *)src;
		break;
	case 8:
		*(uint64_t *)dst = *(const uint64_t *)src;
		break;
	default:
		for (uint32_t i = 0; i < size / sizeof(chunk128); i++)
			((volatile chunk128 *)dst)[i] = ((const volatile chunk128 *)src)[i];
	}
}

static void unpack(SIM_HANDLER_ARGS, const union chunk *chunks)
{
	struct transfer transfer = transfer_of(insn);

	for (unsigned int k = 0; k < transfer.count; k++) {
		const uint8_t *from = chunks->bytes + k * transfer.size;
		void *row = sim_row(regs, insn->op[1 + k]);

		if (transfer.size == 8)
			for_each_lane(i, mask)
				((uint64_t *)row)[i] =
					*(const uint64_t *)(from + i * sizeof(*chunks));
		else if (transfer.size == 4)
			for_each_lane(i, mask)
				((uint32_t *)row)[i] =
					*(const uint32_t *)(from + i * sizeof(*chunks));
		else if (transfer.size == 2)
			for_each_lane(i, mask)
				((uint32_t *)row)[i] =
					*(const uint16_t *)(from + i * sizeof(*chunks));
		else
			for_each_lane(i, mask)
				((uint32_t *)row)[i] = from[i * sizeof(*chunks)];
	}
}

static void pack(SIM_HANDLER_ARGS, union chunk *chunks)
{
	struct transfer transfer = transfer_of(insn);
	size_t step = transfer.size == 8 ? sizeof(uint64_t) : sizeof(uint32_t);

	for (unsigned int k = 0; k < transfer.count; k++) {
		const uint8_t *row = sim_row(regs, insn->op[1 + k]);

		for_each_lane(i, mask)
			copy_chunk(chunks[i].bytes + k * transfer.size, row + i * step,
				   transfer.size);
	}
}

static void move_each(SIM_HANDLER_ARGS, bool write)
{
	struct transfer transfer = transfer_of(insn);
	struct sim_request request = {
		.size = transfer.size * transfer.count,
		.space = transfer.space,
		.flags = transfer.flags | (write ? SIM_WRITE : SIM_READ),
	};
	union chunk chunks[SIM_LANES] = { 0 };

	if (write)
		pack(regs, insn, mask, chunks);
	for_each_lane(lane, mask) {
		void *memory;

		request.address = sim_lane_address(regs, insn, request.space, lane);
		request.data = write ? &chunks[lane] : NULL;
		memory = sim_reach(sim_warp_of(regs), insn, lane, &request);
		if (!memory)
			return;
		if (write)
			copy_chunk(memory, &chunks[lane], request.size);
		else
			copy_chunk(&chunks[lane], memory, request.size);
	}
	if (!write)
		unpack(regs, insn, mask, chunks);
}

SIM_HANDLER(load_each)
{
	move_each(regs, insn, mask, false);
}

SIM_HANDLER(store_each)
{
	move_each(regs, insn, mask, true);
}

SIM_INLINE void move_lane(void *row, size_t lane, void *memory, uint32_t size, bool write)
{
	if (write)
		copy_chunk(memory, (char *)row + lane * size, size);
	else
		copy_chunk((char *)row + lane * size, memory, size);
}

SIM_INLINE void move_row(void *row, uint8_t *memory, uint32_t size, bool write)
{
	/* The warps that follow most likely want what comes next. */
	for (uint32_t at = 0; at < SIM_LANES * size; at += 64)
		__builtin_prefetch(u64_to_ptr(ptr_to_u64(memory) + PREFETCH_DISTANCE + at));
	for_all_lanes(i)
		move_lane(row, i, memory + (size_t)i * size, size, write);
}

/* One element, which fills a lane of its row. */
SIM_INLINE void move_word(SIM_HANDLER_ARGS, bool wide, uint32_t size, bool write)
{
	void *row = sim_row(regs, insn->op[1]);
	struct span span;
	enum layout layout = locate(regs, insn, mask, wide, size, write, &span);

	if (layout == CONSECUTIVE) {
		move_row(row, span_at(&span, wide, 0), size, write);
	} else if (layout == SCATTERED) {
		move_each(regs, insn, mask, write);
	} else if (mask == SIM_ALL_LANES && !span.stride) {
		span.stride = 0;
#pragma GCC unroll 8
		for (int i = 0; i < SIM_LANES; i++)
			move_lane(row, i, span_at(&span, wide, i), size, write);
	} else {
		for_each_lane(i, mask)
			move_lane(row, i, span_at(&span, wide, i), size, write);
	}
}

SIM_INLINE void move_any(SIM_HANDLER_ARGS, bool wide, bool write)
{
	uint32_t size = transfer_of(insn).size * transfer_of(insn).count;
	union chunk chunks[SIM_LANES];
	struct span span;

	if (locate(regs, insn, mask, wide, size, write, &span) == SCATTERED) {
		move_each(regs, insn, mask, write);
	} else if (write) {
		pack(regs, insn, mask, chunks);
		for_each_lane(i, mask)
			copy_chunk(span_at(&span, wide, i), &chunks[i], size);
	} else {
		for_each_lane(i, mask)
			copy_chunk(&chunks[i], span_at(&span, wide, i), size);
		unpack(regs, insn, mask, chunks);
	}
}

#define MOVERS(name, wide, write)                            \
	SIM_VECTOR_HANDLER(name##_32)                        \
	{                                                    \
		move_word(regs, insn, mask, wide, 4, write); \
	}                                                    \
	SIM_VECTOR_HANDLER(name##_64)                        \
	{                                                    \
		move_word(regs, insn, mask, wide, 8, write); \
	}                                                    \
	SIM_VECTOR_HANDLER(name##_any)                       \
	{                                                    \
		move_any(regs, insn, mask, wide, write);     \
	}                                                    \
	static const struct sim_handler *const name[] = { &name##_32, &name##_64, &name##_any }

MOVERS(load_narrow, false, false);
MOVERS(load_wide, true, false);
MOVERS(store_narrow, false, true);
MOVERS(store_wide, true, true);

/*
 * The array is op[2], the index op[3], and op[4] is true if that is signed. Unless the lanes
 * are consecutive, this puts their addresses in op[0] and leaves the rest to data, a handler.
 */
SIM_INLINE void move_element(SIM_HANDLER_ARGS, uint32_t size, bool write)
{
	const struct sim_region *region = sim_cached_region(sim_warp_of(regs), insn);
	const uint32_t *index = sim_row32(regs, insn->op[3]);
	const uint64_t base = sim_row64(regs, insn->op[2])[0];
	const uint32_t sign = insn->op[4] << 31, first = index[0];
	const uint64_t address = base + insn->aux + (uint64_t)first * size;
	const uint64_t offset = address - region->start;
	void *row = sim_row(regs, insn->op[1]);
	uint32_t differs = ~mask | first >> 30 | (address & (size - 1));

	for_all_lanes(i)
		differs |= index[i] ^ (first + i);
	if (likely(!differs && offset < region->size && region->size - offset >= SIM_LANES * size &&
		   (!write || region->writable))) {
		move_row(row, region->host + offset, size, write);
		return;
	}
	SIM_MAP(64, sim_row64(regs, insn->op[0]), SIM_ALL_LANES, i,
		base + ((uint64_t)(index[i] ^ sign) - sign) * size);
	((sim_run_fn *)insn->data)(regs, insn, mask);
}

#define ELEMENT_MOVER(verb, bits, write)                         \
	SIM_VECTOR_HANDLER(verb##_element_##bits)                \
	{                                                        \
		move_element(regs, insn, mask, bits / 8, write); \
	}

/* clang-format off */
ELEMENT_MOVER(load, 32, false)
ELEMENT_MOVER(load, 64, false)
ELEMENT_MOVER(store, 32, true)
ELEMENT_MOVER(store, 64, true)
/* clang-format on */

/* aux is the C memory order, and op[0] how much a loop that has this seems to be waiting. */
SIM_HANDLER(fence)
{
	struct sim_warp *warp = sim_warp_of(regs);

	warp->polls += insn->op[0];
	if (insn->aux == memory_order_relaxed)
		return;
	if (insn->aux == memory_order_seq_cst)
		atomic_thread_fence(memory_order_seq_cst);
	else
		atomic_thread_fence(memory_order_acq_rel);
	sim_races_release(warp, SIM_SYNC_MEMORY);
	sim_races_acquire(warp, SIM_SYNC_MEMORY);
}

static void emit_fence(struct sim_decoder *dec, memory_order order, uint32_t polls)
{
	sim_stage(dec, SIM_STAGE_MAIN, &fence, polls, 0, 0)->aux = order;
}

static struct sim_insn *emit_transfer(struct sim_decoder *dec, struct sim_place place,
				      struct transfer transfer, bool write)
{
	static const struct sim_handler *const *const movers[2][2] = {
		{ load_narrow, load_wide },
		{ store_narrow, store_wide },
	};
	int shape = transfer.count > 1 || transfer.size < 4 ? 2 : transfer.size == 8;
	const struct sim_handler *handler = movers[write][ptx_space_is_wide(place.space)][shape];
	struct sim_insn *out;

	if (dec->program->gpu->config.sim.strict)
		handler = write ? &store_each : &load_each;
	transfer.space = place.space;
	out = sim_emit(dec, handler);
	out->op[0] = place.row;
	out->aux = place.offset;
	memcpy(&out->op[5], &transfer, sizeof(transfer));
	return out;
}

static void emit_elements(struct sim_decoder *dec, struct sim_place place,
			  const struct ptx_operand *data, enum ptx_type type,
			  struct transfer transfer, bool write)
{
	uint32_t rows[2 * MAX_ELEMENTS] = { 0 };
	unsigned int count = transfer.count, size = ptx_type_size(type);

	if (!size || count > MAX_ELEMENTS || size * count > MAX_TRANSFER ||
	    ptx_type_bits(type) < 8) {
		sim_refuse(dec, "memory is not moved in that type or so many of it");
		return;
	}
	transfer.size = min_u64(size, 8);
	transfer.count = 0;
	for (unsigned int k = 0; k < count; k++) {
		uint32_t row =
			(write ? sim_src : sim_dst)(dec, sim_item(dec, data, k, count), type);

		rows[transfer.count++] = row;
		if (size == 16)
			rows[transfer.count++] = row + SIM_HIGH_HALF;
	}
	memcpy(&emit_transfer(dec, place, transfer, write)->op[1], rows,
	       MAX_ELEMENTS * sizeof(*rows));
}

void sim_spill(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type,
	       uint32_t offset, bool store)
{
	struct sim_place place = { .offset = offset, .space = PTX_SPACE_LOCAL };
	struct transfer transfer = { .count = 1, .flags = SIM_PADDED };
	uint32_t row;

	if (type != PTX_TYPE_PRED) {
		emit_elements(dec, place, operand, type, transfer, store);
		return;
	}
	row = sim_temp(dec, 32);
	transfer.size = 1;
	if (store)
		sim_resize(dec, SIM_STAGE_MAIN, row, 32, sim_src(dec, operand, type), type);
	emit_transfer(dec, place, transfer, store)->op[1] = row;
	if (!store)
		sim_resize(dec, SIM_STAGE_MAIN, sim_dst(dec, operand, type), 1, row, PTX_TYPE_U8);
}

static uint32_t arg_row(struct sim_decoder *dec, struct sim_arg_row arg)
{
	struct sim_kernel *kernel = dec->func->kernel;
	uint32_t i;

	for (i = 0; i < kernel->arg_row_count; i++) {
		const struct sim_arg_row *old = &dec->arg_rows[i];

		if (old->offset == arg.offset && old->size == arg.size && old->sign == arg.sign &&
		    old->wide == arg.wide)
			break;
	}
	if (i == kernel->arg_row_count)
		dec->arg_rows[kernel->arg_row_count++] = arg;
	return SIM_GRID_ARG_ROWS + i * SIM_ROW64 + SIM_BANK_GRID;
}

/* A kernel's argument at a fixed place is the same for every thread, so it is loaded once. */
static bool emit_arguments(struct sim_decoder *dec, const struct ptx_insn *in,
			   struct sim_place place)
{
	const struct sim_kernel *kernel = dec->func->kernel;
	enum ptx_type type = in->form->types[0];
	unsigned int count = in->form->vector, size = ptx_type_size(type);

	if (!kernel || place.space != PTX_SPACE_PARAM || place.row != sim_const(dec, 0, 32) ||
	    ptx_type_bits(type) < 8 || size > 8 || place.offset > GPUPLEX_MAX_ARGS ||
	    place.offset + size * count > align_up(dec->func->ptx->sig.param_size, 16) ||
	    kernel->arg_row_count + count > SIM_MAX_ARG_ROWS)
		return false;

	for (unsigned int k = 0; k < count; k++) {
		const struct ptx_operand *dst = sim_item(dec, &in->operands[0], k, count);
		unsigned int bits = clamp_u64(sim_operand_bits(dec, dst), 8 * size, 64);
		struct sim_arg_row arg = {
			.offset = place.offset + k * size,
			.size = size,
			.sign = ptx_type_class(type) == PTX_CLASS_SIGNED,
			.wide = bits == 64,
		};

		sim_assign(dec, dst, arg_row(dec, arg), bits);
	}
	return true;
}

/* Turns the last instruction, if it moves an element of an array, into one that knows so. */
static void use_index(struct sim_decoder *dec, const struct ptx_operand *address, bool write)
{
	static const struct sim_handler *const movers[2][2] = {
		{ &load_element_32, &load_element_64 },
		{ &store_element_32, &store_element_64 },
	};
	const struct sim_gpu *gpu = dec->program->gpu;
	const struct sim_term *term;
	struct transfer transfer;
	struct sim_insn *out;

	if (dec->refusal[0] || gpu->config.sim.strict)
		return;
	out = &dec->staged[SIM_STAGE_MAIN][dec->staged_count[SIM_STAGE_MAIN] - 1];
	transfer = transfer_of(out);
	if (transfer.count > 1 || !ptx_space_is_wide(transfer.space))
		return;
	term = sim_index_take(dec, address, transfer.size);
	if (!term)
		return;
	out->data = out->run;
	out->run = movers[write][transfer.size == 8]->run[gpu->isa];
	out->op[0] = sim_temp(dec, 64);
	out->op[2] = term->base;
	out->op[3] = term->index->row;
	out->op[4] = term->sign;
}

static void decode_transfer(struct sim_decoder *dec, const struct ptx_insn *in, bool write)
{
	const struct ptx_form *form = in->form;
	bool ordered = ptx_has(form, write ? PTX_MOD_RELEASE : PTX_MOD_ACQUIRE);
	bool strong = ordered || ptx_has(form, PTX_MOD_VOLATILE) || ptx_has(form, PTX_MOD_RELAXED);
	struct transfer transfer = { .count = form->vector, .flags = strong ? SIM_STRONG : 0 };
	struct sim_place place;

	/* A third operand is a cache policy. */
	if (!sim_expect(dec, 2, 3))
		return;
	place = sim_locate(dec, &in->operands[!write], form->spaces[0]);
	if (form->spaces[0] == PTX_SPACE_PARAM)
		transfer.flags |= SIM_PADDED;
	if (!write && emit_arguments(dec, in, place))
		return;

	if (write && ordered)
		emit_fence(dec, memory_order_release, 0);
	emit_elements(dec, place, &in->operands[write], form->types[0], transfer, write);
	use_index(dec, &in->operands[!write], write);
	if (!write && (strong || ptx_has(form, PTX_MOD_CV)))
		emit_fence(dec, ordered ? memory_order_acquire : memory_order_relaxed, 1);
}

bool sim_memory_decode(struct sim_decoder *dec, const struct ptx_insn *in)
{
	switch (in->form->opcode) {
	case PTX_OP_LD:
	case PTX_OP_LDU:
	case PTX_OP_ST:
		decode_transfer(dec, in, in->form->opcode == PTX_OP_ST);
		return true;
	case PTX_OP_FENCE:
	case PTX_OP_MEMBAR:
		emit_fence(dec, memory_order_seq_cst, 1);
		return true;
	case PTX_OP_CREATEPOLICY:
		sim_assign(dec, sim_operand(dec, 0), sim_const(dec, 0, 64), 64);
		return true;
	case PTX_OP_APPLYPRIORITY:
	case PTX_OP_DISCARD:
	case PTX_OP_PREFETCH:
	case PTX_OP_PREFETCHU:
		/* Advice to caches, of which there are none. */
		return true;
	default:
		return false;
	}
}
