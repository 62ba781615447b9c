// SPDX-License-Identifier: MIT
/* An array is dense rows in this process. A texture's object is its place in a table, plus one. */
#include "backend/sim/texture.h"

#include <stdlib.h>

#include "backend/sim/space.h"

struct sim_array {
	struct backend_array base;
	struct sim_gpu *gpu;
	struct gpuplex_pitched texels;
};

/* Runners read it without a lock. The worker changes it from one thread at a time. */
struct sim_textures {
	uint32_t next;
	struct sim_texture *_Atomic slots[GPUPLEX_MAX_TEXTURES];
};

static struct sim_array *array_of(struct backend_array *base)
{
	return container_of(base, struct sim_array, base);
}

int sim_array_create(struct backend_space *space, const struct gpuplex_ioc_array_create *shape,
		     struct backend_array **out, struct detail *why)
{
	struct gpuplex_extent extent = array_extent(shape);
	struct sim_gpu *gpu = sim_space_of(space)->gpu;
	uint64_t size = array_bytes(shape);
	struct sim_array *array;
	void *texels;
	int err = sim_gpu_charge(gpu, size, why);

	if (err)
		return err;
	array = malloc(sizeof(*array));
	texels = calloc(1, size);
	if (!array || !texels) {
		free(texels);
		free(array);
		gpu->mapped -= size;
		return sim_no_memory(why);
	}
	*array = (struct sim_array){
		.base.shape = *shape,
		.gpu = gpu,
		.texels = { ptr_to_u64(texels), extent.width, extent.width * extent.height },
	};
	*out = &array->base;
	return 0;
}

void sim_array_destroy(struct backend_array *base)
{
	struct sim_array *array = array_of(base);

	array->gpu->mapped -= array_bytes(&base->shape);
	free(u64_to_ptr(array->texels.address));
	free(array);
}

int sim_array_copy(struct backend_queue *queue, const struct backend_array_copy *copy,
		   struct detail *why)
{
	const struct gpuplex_cmd_copy_array *cmd = copy->cmd;
	struct gpuplex_pitched box = array_of(copy->array)->texels;
	bool out = cmd->flags & GPUPLEX_COPY_FROM_ARRAY;
	struct gpuplex_cmd_copy plain = { .extent = cmd->extent };

	box.address += cmd->x + cmd->y * box.pitch + cmd->z * box.slice;
	plain.dst = out ? cmd->memory : box;
	plain.src = out ? box : cmd->memory;
	return sim_backend.copy(queue,
				&(struct backend_copy){ .space = copy->space, .cmd = &plain }, why);
}

static void describe(struct sim_texture *texture, struct backend_array *array,
		     const struct gpuplex_ioc_texture_create *create)
{
	struct gpuplex_ioc_array_create *shape = &texture->shape;

	*texture = (struct sim_texture){
		.shape = { create->format, create->channels, create->width, create->height },
		.sampler = *create,
		.texels = { create->address, create->pitch },
		.view = !array,
	};
	if (array) {
		*shape = array->shape;
		texture->texels = array_of(array)->texels;
	}
	texture->element = shape->channels * format_size(shape->format);
	texture->size[0] = shape->width;
	texture->size[1] = shape->height ?: 1;
	texture->size[2] = shape->depth ?: 1;
}

int sim_texture_create(struct backend_space *base, struct backend_array *array,
		       struct gpuplex_ioc_texture_create *create, struct detail *why)
{
	struct sim_space *space = sim_space_of(base);
	struct sim_textures *table = space->textures ?: calloc(1, sizeof(*table));
	struct sim_texture *texture = table ? malloc(sizeof(*texture)) : NULL;

	space->textures = table;
	if (!texture)
		return sim_no_memory(why);
	describe(texture, array, create);
	/* The worker has made sure of room. Going round in turn exposes stale objects. */
	while (table->slots[table->next])
		table->next = (table->next + 1) % GPUPLEX_MAX_TEXTURES;
	table->slots[table->next] = texture;
	create->object = table->next + 1;
	table->next = (table->next + 1) % GPUPLEX_MAX_TEXTURES;
	return 0;
}

void sim_texture_destroy(struct backend_space *base,
			 const struct gpuplex_ioc_texture_create *created)
{
	struct sim_space *space = sim_space_of(base);
	struct sim_texture *texture =
		atomic_exchange(&space->textures->slots[created->object - 1], NULL);

	/* A kernel that was queued too late to count as a user may be looking at it. */
	sim_space_evict(space);
	free(texture);
}

const struct sim_texture *sim_texture_find(struct sim_space *space, uint64_t object)
{
	struct sim_textures *table = space->textures;

	return table && object - 1 < GPUPLEX_MAX_TEXTURES ? table->slots[object - 1] : NULL;
}
