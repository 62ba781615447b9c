// SPDX-License-Identifier: MIT
/* Arrays, textures and surfaces. The daemon keeps them, so a handle is all that is needed. */
#include "client/client.h"

#include <string.h>

static int destroy(struct gpuplex *client, unsigned long cmd, uint32_t handle)
{
	return gx_insist(client, cmd, &(struct gpuplex_ioc_destroy){ .handle = handle });
}

int gpuplex_array_create(struct gpuplex *client, const struct gpuplex_array_shape *shape,
			 uint32_t *array)
{
	struct gpuplex_ioc_array_create create = {
		.format = shape->format,
		.channels = shape->channels,
		.width = shape->width,
		.height = shape->height,
		.depth = shape->depth,
		.flags = shape->flags,
	};
	int ret = gx_ioctl(client, GPUPLEX_IOC_ARRAY_CREATE, &create);

	if (!ret)
		*array = create.handle;
	return ret;
}

int gpuplex_array_destroy(struct gpuplex *client, uint32_t array)
{
	return destroy(client, GPUPLEX_IOC_ARRAY_DESTROY, array);
}

static int texture_create(struct gpuplex *client, struct gpuplex_ioc_texture_create *create,
			  const struct gpuplex_sampler *sampler, struct gpuplex_texture *out)
{
	int ret;

	create->flags = sampler->flags;
	memcpy(create->address_mode, sampler->address_mode, sizeof(create->address_mode));
	memcpy(create->border, sampler->border.bits, sizeof(create->border));
	ret = gx_ioctl(client, GPUPLEX_IOC_TEXTURE_CREATE, create);
	if (!ret)
		*out = (struct gpuplex_texture){ .object = create->object,
						 .handle = create->handle };
	return ret;
}

int gpuplex_texture_create(struct gpuplex *client, uint32_t array,
			   const struct gpuplex_sampler *sampler, struct gpuplex_texture *out)
{
	return texture_create(client, &(struct gpuplex_ioc_texture_create){ .array = array },
			      sampler, out);
}

int gpuplex_texture_view(struct gpuplex *client, uint64_t address, uint32_t pitch,
			 const struct gpuplex_array_shape *shape,
			 const struct gpuplex_sampler *sampler, struct gpuplex_texture *out)
{
	struct gpuplex_ioc_texture_create create = {
		.format = shape->format,
		.channels = shape->channels,
		.width = shape->width,
		.height = shape->height,
		.address = address,
		.pitch = pitch,
	};

	if (shape->depth || shape->flags)
		return gx_fail(EINVAL, "a view of memory has no depth, layers or surface");
	return texture_create(client, &create, sampler, out);
}

int gpuplex_surface_create(struct gpuplex *client, uint32_t array, struct gpuplex_texture *out)
{
	return gpuplex_texture_create(
		client, array, &(struct gpuplex_sampler){ .flags = GPUPLEX_TEXTURE_SURFACE }, out);
}

int gpuplex_texture_destroy(struct gpuplex *client, const struct gpuplex_texture *texture)
{
	return destroy(client, GPUPLEX_IOC_TEXTURE_DESTROY, texture->handle);
}

int gpuplex_array_copy(struct gpuplex_stream *stream, uint32_t array, const uint32_t origin[3],
		       const struct gpuplex_pitched *memory, const struct gpuplex_extent *extent,
		       unsigned int flags)
{
	struct gpuplex_cmd_copy_array copy = {
		.cmd = { .opcode = GPUPLEX_CMD_COPY_ARRAY, .size = sizeof(copy) },
		.array = array,
		.flags = flags,
		.x = origin ? origin[0] : 0,
		.y = origin ? origin[1] : 0,
		.z = origin ? origin[2] : 0,
		.memory = *memory,
		.extent = *extent,
	};

	return gx_command(stream, &copy.cmd, NULL);
}
