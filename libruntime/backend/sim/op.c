// SPDX-License-Identifier: MIT
#include "backend/sim/op.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK MIB

struct sim_op *sim_op_create(enum sim_op_kind kind, struct sim_space *space, uint64_t size,
			     const void *data)
{
	struct sim_op *op = malloc(sizeof(*op) + (data ? size : 0));

	if (!op)
		return NULL;
	*op = (struct sim_op){ .kind = kind, .space = space, .extent = { size, 1, 1 } };
	if (data)
		memcpy(op->data, data, size);
	return op;
}

void sim_op_destroy(struct sim_op *op)
{
	if (op->grid) {
		/* These have not run, so they have no children of their own. */
		list_splice(&op->grid->children, &op->grid->tails);
		list_for_each(struct sim_op, child, &op->grid->children, link)
			sim_op_destroy(child);
		sim_grid_destroy(op->grid);
	}
	if (op->child)
		op->space->children--;
	free(op);
}

static uint64_t next_address(const struct sim_op *op, const struct gpuplex_pitched *side)
{
	return side->address + op->row / op->extent.height * side->slice +
	       op->row % op->extent.height * side->pitch + op->column;
}

static void fill(uint8_t *dst, uint32_t pattern, size_t size)
{
	size_t whole = size - size % sizeof(pattern);

	for (size_t at = 0; at < whole; at += sizeof(pattern))
		memcpy(dst + at, &pattern, sizeof(pattern));
	memcpy(dst + whole, &pattern, size - whole);
}

static int check_range(const struct sim_op *op, uint64_t address, uint64_t size, bool write,
		       struct detail *why)
{
	struct sim_region region;
	char nearest[256];

	if (sim_space_find(op->space, address, &region) && (region.writable || !write) &&
	    size <= region.start + region.size - address)
		return 0;
	sim_space_explain(op->space, address, nearest, sizeof(nearest));
	sim_explain(why, CUDA_ERROR_ILLEGAL_ADDRESS,
		    "a copy or fill that a kernel queued makes an illegal %s of %" PRIu64
		    " bytes at 0x%" PRIx64 ", %s",
		    write ? "write" : "read", size, address, nearest);
	why->abi.fence = op->fence;
	return detail_errno(why);
}

static int move_chunk(struct sim_op *op, uint64_t size, struct detail *why)
{
	uint64_t dst = next_address(op, &op->dst), src = next_address(op, &op->src);
	bool copy = op->kind == SIM_OP_COPY;

	if (op->child && (check_range(op, dst, size, true, why) ||
			  (copy && check_range(op, src, size, false, why))))
		return detail_errno(why);
	if (copy)
		memmove(u64_to_ptr(dst), u64_to_ptr(src), size);
	else
		fill(u64_to_ptr(dst), op->pattern, size);
	sim_space_wrote(op->space, dst, copy ? src : 0, size);

	op->column += size;
	if (op->column == op->extent.width) {
		op->column = 0;
		op->row++;
	}
	return 0;
}

static int move_rows(struct sim_op *op, uint64_t deadline, struct detail *why)
{
	uint64_t rows = (uint64_t)op->extent.height * op->extent.depth, effort = 0;
	int err = 0;

	while (op->row < rows && !err) {
		uint64_t size = min_u64(op->extent.width - op->column, CHUNK);

		err = move_chunk(op, size, why);
		effort += size + 256;
		if (effort >= CHUNK && now_ns() >= deadline)
			break;
		effort %= CHUNK;
	}
	return err ? err : op->row == rows;
}

static void signal_stores(const struct sim_op *op)
{
	const struct backend_store *stores = (const void *)op->data;

	for (size_t i = 0; i < op->extent.width / sizeof(*stores); i++)
		__atomic_store_n(stores[i].word, stores[i].value, __ATOMIC_RELEASE);
}

static int write_memory(struct sim_op *op, uint64_t deadline, struct detail *why)
{
	switch (op->kind) {
	case SIM_OP_WRITE:
		memcpy(u64_to_ptr(op->dst.address), op->data, op->extent.width);
		break;
	case SIM_OP_TIMESTAMP:
		*(uint64_t *)u64_to_ptr(op->dst.address) = now_ns();
		break;
	default:
		return move_rows(op, deadline, why);
	}
	sim_space_wrote(op->space, op->dst.address, 0, op->extent.width);
	return 1;
}

int sim_op_run(struct sim_op *op, uint64_t deadline, struct detail *why)
{
	int result;

	if (op->kind == SIM_OP_SIGNAL) {
		signal_stores(op);
		return 1;
	}
	if (op->cancelled)
		return 1;
	/* An export moves the memory while nobody is in the space. */
	sim_space_enter(op->space);
	result = write_memory(op, deadline, why);
	sim_space_leave(op->space);
	return result;
}
