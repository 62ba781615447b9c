/* SPDX-License-Identifier: MIT */
/* Finding and checking the memory behind an address. */
#ifndef SIM_ACCESS_H
#define SIM_ACCESS_H

#include "backend/printf.h"
#include "backend/sim/grid.h"

#define SIM_READ (1 << 0)
#define SIM_WRITE (1 << 1)
#define SIM_STRONG (1 << 2) /* atomic or volatile: it is meant to meet other threads' accesses */
#define SIM_PADDED (1 << 3) /* of an argument, which may have bytes that nothing wrote */

/**
 * struct sim_request - one lane's access
 * @address: in @space
 * @size: bytes, a power of two
 * @space: generic, global, shared, local, const or the kernel's param
 * @flags: SIM_READ and so on
 * @data: what a store will write, if that is known
 */
struct sim_request {
	uint64_t address;
	uint32_t size;
	enum ptx_space space;
	unsigned int flags;
	const void *data;
};

/** sim_window_of() - the space whose window holds the generic @address, else PTX_SPACE_GLOBAL */
static inline enum ptx_space sim_window_of(uint64_t address)
{
	uint64_t space = (address - SIM_WINDOW(0)) / SIM_WINDOW_SIZE;

	return space >= PTX_SPACE_SHARED && space <= PTX_SPACE_PARAM ? space : PTX_SPACE_GLOBAL;
}

/** sim_window_region() - all of @space, which is not global or generic, as @lane sees it */
SIM_INLINE struct sim_region sim_window_region(const struct sim_warp *warp, enum ptx_space space,
					       unsigned int lane)
{
	const struct sim_grid *grid = warp->block->grid;

	if (space == PTX_SPACE_SHARED)
		return warp->block->shared;
	if (space == PTX_SPACE_PARAM)
		return grid->args;
	if (space == PTX_SPACE_CONST)
		return (struct sim_region){
			.size = grid->entry.module->program->const_size,
			.host = u64_to_ptr(grid->entry.module->rows[0][0]),
		};
	return (struct sim_region){
		.size = warp->stack_top[lane],
		.host = warp->stack,
		.written = warp->stack_written,
		.stride = warp->stack_size,
		.writable = true,
	};
}

/** sim_cached_region() - where the runner keeps what @insn last used of global memory */
static inline struct sim_region *sim_cached_region(const struct sim_warp *warp,
						   const struct sim_insn *insn)
{
	return &warp->block->regions[(uintptr_t)insn / sizeof(*insn) % SIM_CACHED_REGIONS];
}

/** sim_lane_address() - op[0] plus aux, for an @insn that has them from sim_locate() */
static inline uint64_t sim_lane_address(const struct sim_regs *regs, const struct sim_insn *insn,
					enum ptx_space space, unsigned int lane)
{
	if (ptx_space_is_wide(space))
		return sim_row64(regs, insn->op[0])[lane] + insn->aux;
	return (uint32_t)(sim_row32(regs, insn->op[0])[lane] + insn->aux);
}

/** sim_find_region() - what holds @address in @space, for @lane; its size is 0 if nothing does */
struct sim_region sim_find_region(const struct sim_warp *warp, const struct sim_insn *insn,
				  unsigned int lane, enum ptx_space space, uint64_t address);

/** sim_reach() - where the bytes of @request are, or NULL after reporting a fault */
void *sim_reach(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane,
		const struct sim_request *request);

/**
 * struct sim_reader - lets the host's printf() read what a lane can
 * @base: for device_printf()
 * @warp: the lane's
 * @insn: that is running
 * @lane: which
 * @missed: the last address that could not be read
 */
struct sim_reader {
	struct device_reader base;
	struct sim_warp *warp;
	const struct sim_insn *insn;
	unsigned int lane;
	uint64_t missed;
};

struct sim_reader sim_reader(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane);

#endif
