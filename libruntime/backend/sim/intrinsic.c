// SPDX-License-Identifier: MIT
/* The C library of a kernel: printf(), assert(), malloc() and free(). */
#include "backend/sim/intrinsic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void sim_call_bytes(const struct sim_call *call, uint32_t index, void *data, size_t size)
{
	const struct sim_warp *warp = call->warp;

	memset(data, 0, size);
	if (index < call->arg_count)
		memcpy(data,
		       sim_stack(warp, call->lane,
				 warp->path->frame->local + call->args[index].offset),
		       min_u64(size, call->args[index].size));
}

static uint64_t run_vprintf(struct sim_call *call)
{
	struct sim_reader reader = sim_reader(call->warp, call->insn, call->lane);
	struct sim_space *space = sim_call_grid(call)->space;
	char *text = NULL, nearest[256];
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	int result = -ENOMEM;

	if (out) {
		result = device_printf(out, &reader.base, sim_call_u64(call, 0),
				       sim_call_u64(call, 1));
		if (fclose(out))
			result = -ENOMEM;
	}
	if (result == -ENOMEM) {
		sim_call_fault(call, CUDA_ERROR_OUT_OF_MEMORY,
			       "the simulator has no host memory for printf()");
	} else if (result == -EFAULT) {
		sim_space_explain(space, reader.missed, nearest, sizeof(nearest));
		sim_call_fault(call, CUDA_ERROR_ILLEGAL_ADDRESS,
			       "printf() makes an illegal read at 0x%" PRIx64 ", %s", reader.missed,
			       nearest);
	} else {
		sim_space_print(space, text, size);
	}
	free(text);
	return result;
}

static uint64_t run_assertfail(struct sim_call *call)
{
	struct sim_reader reader = sim_reader(call->warp, call->insn, call->lane);
	struct device_assert failed = {
		.message = sim_call_u64(call, 0),
		.file = sim_call_u64(call, 1),
		.line = sim_call_u32(call, 2),
		.function = sim_call_u64(call, 3),
	};
	char text[GPUPLEX_MAX_MESSAGE];
	size_t length;

	for (int axis = 0; axis < 3; axis++) {
		failed.block[axis] = call->warp->block->ctaid[axis][0];
		failed.thread[axis] = call->warp->tid[axis][call->lane];
	}
	device_assert_format(text, sizeof(text), &reader.base, &failed);
	sim_call_fault(call, CUDA_ERROR_ASSERT, "%s", text);
	length = strlen(text);
	text[length] = '\n';
	sim_space_print(sim_call_grid(call)->space, text, length + 1);
	return 0;
}

static uint64_t run_malloc(struct sim_call *call)
{
	return sim_heap_alloc(sim_call_grid(call)->space, sim_call_u64(call, 0));
}

void sim_call_free(struct sim_call *call, uint64_t address)
{
	struct sim_space *space = sim_call_grid(call)->space;
	char nearest[256];

	if (address && !sim_heap_free(space, address)) {
		sim_space_explain(space, address, nearest, sizeof(nearest));
		sim_call_fault(call, CUDA_ERROR_ILLEGAL_ADDRESS,
			       "free() of 0x%" PRIx64
			       ", which is not a live block from malloc(): %s",
			       address, nearest);
	}
	/* So that a use after this is caught. */
	memset(call->warp->block->regions, 0, SIM_CACHED_REGIONS * sizeof(struct sim_region));
}

static uint64_t run_free(struct sim_call *call)
{
	sim_call_free(call, sim_call_u64(call, 0));
	return 0;
}

const struct sim_intrinsic *sim_intrinsic_find(const char *name)
{
	static const struct sim_intrinsic library[] = {
		{ "vprintf", run_vprintf, true },
		{ "__assertfail", run_assertfail, true },
		{ "malloc", run_malloc, false },
		{ "free", run_free, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(library); i++)
		if (!strcmp(name, library[i].name))
			return &library[i];
	return sim_runtime_find(name);
}
