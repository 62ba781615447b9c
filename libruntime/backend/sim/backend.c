// SPDX-License-Identifier: MIT
/* The simulator as a back end. */
#include <stdlib.h>
#include <string.h>

#include "backend/channels.h"
#include "backend/sim/mapping.h"
#include "backend/sim/queue.h"
#include "backend/sim/texture.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

static int sim_probe(const struct backend_config *config, struct gpuplex_ioc_gpu *gpus,
		     struct detail *why)
{
	int count = min_u64(config->sim.gpus, GPUPLEX_MAX_GPUS);

	for (int i = 0; i < count; i++) {
		int err = sim_gpu_describe(&config->sim, i, &gpus[i], why);

		if (err)
			return err;
	}
	return count;
}

static enum sim_isa best_isa(void)
{
#ifdef __x86_64__
	unsigned int eax, ebx, ecx, edx;
	const char *limit = getenv("GPUPLEX_SIM_ISA");

	if (limit && !strcmp(limit, "base"))
		return SIM_ISA_BASE;
	/* The built-in also asks whether the system saves the wide registers. */
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
	    __builtin_cpu_supports("bmi2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
	    ecx & bit_F16C && __get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && ecx & bit_LZCNT)
		return SIM_ISA_AVX2;
#endif
	return SIM_ISA_BASE;
}

static int sim_open(const struct backend_config *config, struct backend **out, struct detail *why)
{
	struct sim_gpu *gpu = calloc(1, sizeof(*gpu));
	int err;

	if (!gpu)
		return sim_no_memory(why);
	err = sim_gpu_describe(&config->sim, config->gpu.index, &gpu->props, why);
	if (err) {
		free(gpu);
		return err;
	}
	gpu->base.channels = config->sim.mimic_driver && !config->exclusive ? channels_usable() : 0;
	gpu->base.shared_fate = config->sim.mimic_driver;
	/* A guarded kernel may use a host buffer for as long as it is pinned. */
	gpu->base.stalls = config->sim.mimic_driver || config->guarded;
	gpu->config = *config;
	gpu->isa = best_isa();
	pthread_mutex_init(&gpu->lock, NULL);
	pthread_mutex_init(&gpu->backed_lock, NULL);
	pthread_cond_init(&gpu->work, NULL);
	list_init(&gpu->ready);
	/* If this fails, the runners that did start keep @gpu until the process exits. */
	*out = &gpu->base;
	return sim_runners_start(gpu, why);
}

static int sim_memory_free(struct backend *be, uint64_t *bytes, struct detail *why)
{
	struct sim_gpu *gpu = sim_gpu_of(be);

	*bytes = gpu->props.memory - gpu->mapped;
	return 0;
}

static int sim_transfer(struct backend_space *space, uint64_t address, void *host, uint64_t size,
			bool to_device, struct detail *why)
{
	if (to_device) {
		memcpy(u64_to_ptr(address), host, size);
		sim_space_wrote(sim_space_of(space), address, 0, size);
	} else {
		memcpy(host, u64_to_ptr(address), size);
	}
	return 0;
}

static int sim_launch(struct backend_queue *queue, const struct backend_launch *launch,
		      struct detail *why)
{
	const struct gpuplex_cmd_launch *cmd = launch->cmd;
	struct sim_space *space = sim_space_of(launch->space);
	struct sim_shape shape = {
		.grid = { cmd->grid[0], cmd->grid[1], cmd->grid[2] },
		.block = { cmd->block[0], cmd->block[1], cmd->block[2] },
		.shared = cmd->shared,
		.cooperative = cmd->flags & GPUPLEX_LAUNCH_COOPERATIVE,
	};
	struct sim_op *op;
	int err;

	if (cmd->cluster[0] > 1 || cmd->cluster[1] > 1 || cmd->cluster[2] > 1)
		return sim_fail(why, CUDA_ERROR_NOT_SUPPORTED,
				"the simulator has no clusters of several blocks");
	op = sim_op_create(SIM_OP_LAUNCH, space, 0, NULL);
	if (!op)
		return sim_no_memory(why);
	err = sim_grid_create(launch->kernel->impl, space, &shape, launch->args, &op->grid, why);
	if (err) {
		sim_op_destroy(op);
		return err;
	}
	op->grid->fence = launch->fence;
	sim_queue_add(queue, op);
	return 0;
}

static int sim_copy(struct backend_queue *queue, const struct backend_copy *copy,
		    struct detail *why)
{
	struct sim_op *op = sim_op_create(SIM_OP_COPY, sim_space_of(copy->space), 0, NULL);

	if (!op)
		return sim_no_memory(why);
	op->dst = copy->cmd->dst;
	op->src = copy->cmd->src;
	op->extent = copy->cmd->extent;
	sim_queue_add(queue, op);
	return 0;
}

static int sim_fill(struct backend_queue *queue, struct backend_space *space,
		    const struct gpuplex_cmd_fill *cmd, struct detail *why)
{
	struct sim_op *op = sim_op_create(SIM_OP_FILL, sim_space_of(space), 0, NULL);

	if (!op)
		return sim_no_memory(why);
	op->dst = cmd->dst;
	op->extent = cmd->extent;
	op->pattern = cmd->value * (cmd->element == 1	? 0x01010101
				    : cmd->element == 2 ? 0x10001
							: 1);
	sim_queue_add(queue, op);
	return 0;
}

static int add_simple(struct backend_queue *queue, struct sim_op *op, uint64_t address,
		      struct detail *why)
{
	if (!op)
		return sim_no_memory(why);
	op->dst.address = address;
	sim_queue_add(queue, op);
	return 0;
}

static int sim_write(struct backend_queue *queue, struct backend_space *space, uint64_t address,
		     bool host, const void *data, size_t size, struct detail *why)
{
	return add_simple(queue, sim_op_create(SIM_OP_WRITE, sim_space_of(space), size, data),
			  address, why);
}

static int sim_timestamp(struct backend_queue *queue, struct backend_space *space, uint64_t address,
			 struct detail *why)
{
	return add_simple(
		queue, sim_op_create(SIM_OP_TIMESTAMP, sim_space_of(space), sizeof(uint64_t), NULL),
		address, why);
}

static int sim_signal(struct backend_queue *queue, const struct backend_store *stores,
		      unsigned int count, struct detail *why)
{
	return add_simple(
		queue, sim_op_create(SIM_OP_SIGNAL, NULL, count * sizeof(*stores), stores), 0, why);
}

const struct backend_ops sim_backend = {
	.name = "sim",
	.probe = sim_probe,
	.open = sim_open,

	.memory_free = sim_memory_free,
	.reserve = sim_reserve,
	.unreserve = sim_unreserve,
	.space_create = sim_space_create,
	.space_destroy = sim_space_destroy,
	.map = sim_map,
	.unmap = sim_unmap,
	.export = sim_export,
	.scratch_create = sim_scratch_create,
	.alias = sim_map_alias,
	.unalias = sim_unmap_alias,
	.zero = sim_zero,
	.track = sim_space_track,
	.untrack = sim_space_untrack,
	.shared = sim_shared,
	.transfer = sim_transfer,
	.pin = sim_pin,
	.unpin = sim_unpin,

	.compile = sim_program_compile,
	.program_free = sim_program_free,
	.load = sim_module_load,
	.detach = sim_module_detach,
	.unload = sim_module_unload,
	.global = sim_module_global,
	.read_output = sim_space_read_output,

	.array_create = sim_array_create,
	.array_destroy = sim_array_destroy,
	.texture_create = sim_texture_create,
	.texture_destroy = sim_texture_destroy,

	.queue_create = sim_queue_create,
	.launch = sim_launch,
	.copy = sim_copy,
	.copy_array = sim_array_copy,
	.write = sim_write,
	.fill = sim_fill,
	.timestamp = sim_timestamp,
	.signal = sim_signal,
	.queue_status = sim_queue_status,
	.queue_cancel = sim_queue_cancel,
	.queue_recover = sim_queue_recover,
};
