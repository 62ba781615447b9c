/* SPDX-License-Identifier: MIT */
/* What waits in a queue. */
#ifndef SIM_OP_H
#define SIM_OP_H

#include "backend/sim/grid.h"

enum sim_op_kind {
	SIM_OP_LAUNCH,
	SIM_OP_COPY,
	SIM_OP_FILL,
	SIM_OP_WRITE,
	SIM_OP_TIMESTAMP,
	SIM_OP_SIGNAL,
};

/**
 * struct sim_op - an operation
 * @link: in a queue, or among a grid's children
 * @kind: what it does
 * @child: a kernel queued it, so the worker has not checked it and does not keep its memory
 * @cancelled: it is a child, and what is left of it is to be skipped
 * @space: whose it is; NULL for a signal
 * @grid: of a launch
 * @fence: of a child, the command that led to it
 * @dst: where it writes
 * @src: where a copy reads
 * @extent: how much; the width of a write or a signal is the bytes in @data
 * @pattern: of a fill, as it repeats every 4 bytes
 * @row: rows that are done; slices that a launch has had
 * @column: bytes of the next that are
 * @data: bytes to write, or &struct backend_store
 */
struct sim_op {
	struct list link;
	enum sim_op_kind kind;
	bool child;
	atomic_bool cancelled;
	struct sim_space *space;
	struct sim_grid *grid;
	uint64_t fence;
	struct gpuplex_pitched dst;
	struct gpuplex_pitched src;
	struct gpuplex_extent extent;
	uint32_t pattern;
	uint64_t row;
	uint64_t column;
	uint64_t data[];
};

/** sim_op_create() - one row of @size bytes, with a copy of them if @data is given; or NULL */
struct sim_op *sim_op_create(enum sim_op_kind kind, struct sim_space *space, uint64_t size,
			     const void *data);

/** sim_op_destroy() - free @op, which is on no list, and any children that it has left */
void sim_op_destroy(struct sim_op *op);

/**
 * sim_op_run() - work on anything but a launch until about @deadline
 *
 * Return: 1 if it is done, 0 if not, or a negative errno with @why.
 */
int sim_op_run(struct sim_op *op, uint64_t deadline, struct detail *why);

#endif
