// SPDX-License-Identifier: MIT
#include "backend/sim/access.h"

#include <inttypes.h>
#include <string.h>

#include "backend/sim/race.h"

static bool holds(const struct sim_region *region, uint64_t address, uint64_t size)
{
	return size <= region->size && address - region->start <= region->size - size;
}

static struct sim_region find_global(const struct sim_warp *warp, const struct sim_insn *insn,
				     uint64_t address)
{
	const struct sim_grid *grid = warp->block->grid;
	struct sim_region *cached = sim_cached_region(warp, insn);
	struct range *string;

	if (holds(cached, address, 1) || sim_space_find(grid->space, address, cached))
		return *cached;
	string = range_find(&grid->entry.module->strings, address);
	if (!string)
		return (struct sim_region){ 0 };
	*cached = sim_area_region(container_of(string, struct sim_area, range));
	return *cached;
}

/* The kernel's parameters also count as global memory. */
static enum ptx_space real_space(enum ptx_space space, uint64_t address)
{
	enum ptx_space window = sim_window_of(address);

	if (space == PTX_SPACE_GENERIC || (space == PTX_SPACE_GLOBAL && window == PTX_SPACE_PARAM))
		return window;
	return space;
}

struct sim_region sim_find_region(const struct sim_warp *warp, const struct sim_insn *insn,
				  unsigned int lane, enum ptx_space space, uint64_t address)
{
	enum ptx_space real = real_space(space, address);
	struct sim_region region;

	if (real == PTX_SPACE_GLOBAL)
		return find_global(warp, insn, address);
	region = sim_window_region(warp, real, lane);
	if (real != space)
		region.start = SIM_WINDOW(real);
	return region;
}

static void report(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane,
		   const struct sim_request *request, CUresult result, const char *kind)
{
	enum ptx_space space = real_space(request->space, request->address);
	uint64_t address = request->address;
	const char *verb = request->flags & SIM_WRITE ? "write" : "read";
	char where[256];

	if (request->flags & SIM_READ && request->flags & SIM_WRITE)
		verb = "atomic access";
	if (space != PTX_SPACE_GLOBAL) {
		address = (uint32_t)address;
		snprintf(where, sizeof(where), "in %s memory, which ends at 0x%" PRIx64,
			 ptx_space_name(space), sim_window_region(warp, space, lane).size);
	} else if (sim_window_of(address) != PTX_SPACE_GLOBAL) {
		snprintf(where, sizeof(where), "which is in %s memory and not in global memory",
			 ptx_space_name(sim_window_of(address)));
	} else {
		sim_space_explain(warp->block->grid->space, address, where, sizeof(where));
	}
	sim_fault(&warp->regs, insn, lane, result, "%s %s of %u bytes at 0x%" PRIx64 ", %s", kind,
		  verb, request->size, address, where);
}

/* A copy of a struct reads its padding too, so one written byte is enough. */
static bool check_written(uint8_t *written, const struct sim_request *request)
{
	if (request->flags & SIM_READ && !(request->flags & SIM_PADDED) &&
	    mem_is_zero(written, request->size))
		return false;
	if (request->flags & SIM_WRITE)
		memset(written, 1, request->size);
	return true;
}

void *sim_reach(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane,
		const struct sim_request *request)
{
	struct sim_region region =
		sim_find_region(warp, insn, lane, request->space, request->address);
	uint64_t offset = request->address - region.start + (uint64_t)lane * region.stride;

	if (unlikely(request->address & (request->size - 1))) {
		report(warp, insn, lane, request, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
		return NULL;
	}
	if (unlikely(!holds(&region, request->address, request->size) ||
		     (request->flags & SIM_WRITE && !region.writable))) {
		report(warp, insn, lane, request, CUDA_ERROR_ILLEGAL_ADDRESS, "illegal");
		return NULL;
	}
	if (unlikely(region.written)) {
		if (!check_written(region.written + offset, request)) {
			report(warp, insn, lane, request, CUDA_ERROR_ILLEGAL_ADDRESS,
			       "uninitialized");
			return NULL;
		}
		if (region.host == warp->block->shared.host &&
		    !sim_races_check(warp, insn, lane, offset, request))
			return NULL;
	}
	return region.host + offset;
}

void *sim_access(struct sim_regs *regs, const struct sim_insn *insn, unsigned int lane,
		 uint64_t address, unsigned int size, bool write)
{
	struct sim_request request = {
		.address = address,
		.size = size,
		.space = PTX_SPACE_GENERIC,
		.flags = write ? SIM_WRITE : SIM_READ,
	};

	return sim_reach(sim_warp_of(regs), insn, lane, &request);
}

static bool read_bytes(struct device_reader *base, uint64_t address, void *data, size_t size)
{
	struct sim_reader *reader = container_of(base, struct sim_reader, base);
	struct sim_region region = sim_find_region(reader->warp, reader->insn, reader->lane,
						   PTX_SPACE_GENERIC, address);

	if (!size)
		return true;
	if (!holds(&region, address, size)) {
		reader->missed = address;
		return false;
	}
	memcpy(data, region.host + (address - region.start) + (size_t)reader->lane * region.stride,
	       size);
	return true;
}

struct sim_reader sim_reader(struct sim_warp *warp, const struct sim_insn *insn, unsigned int lane)
{
	return (struct sim_reader){ { read_bytes }, warp, insn, lane, 0 };
}
