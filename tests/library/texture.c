// SPDX-License-Identifier: MIT
#include "kernels/texture_ops.h"
#include "rig.h"
#include "util/embed.h"

EMBED(texture_ptx, "tests/kernels/texture.ptx");

static struct rig rig;
static struct gpuplex_kernel *apply;

/* In a host buffer. */
static struct {
	union {
		float real[4];
		uint32_t whole[4];
	} in, out;
	float texels[2][2];
} * io;

static void start(void)
{
	struct gpuplex_module *module;

	rig_open(&rig, daemon_shared());
	assert_done(gpuplex_module_load(rig.client, texture_ptx, EMBED_SIZE(texture_ptx), &module));
	assert_done(gpuplex_module_kernel(module, "apply", &apply));
	assert_done(gpuplex_host_alloc(rig.client, sizeof(*io), (void **)&io, NULL));
	memcpy(io->texels, (float[]){ 1, 2, 3, 4 }, sizeof(io->texels));
}

static float run(struct gpuplex_texture *texture, uint32_t op)
{
	void *in = &io->in, *out = &io->out;
	uint32_t count = 1;

	assert_done(gpuplex_launch(rig.stream, apply, SHAPE(1, 1),
				   (void *[]){ &texture->object, &in, &out, &op, &count }));
	assert_done(gpuplex_stream_sync(rig.stream));
	return io->out.real[0];
}

TEST(an_array_is_filled_sampled_written_and_read_back)
{
	const struct gpuplex_array_shape shape = { GPUPLEX_FORMAT_F32,	 1, 2, 2, 0,
						   GPUPLEX_ARRAY_SURFACE };
	const struct gpuplex_sampler sampler = {
		.flags = GPUPLEX_TEXTURE_FILTER,
		.address_mode = { GPUPLEX_ADDRESS_BORDER },
		.border.real = { 9 },
	};
	struct gpuplex_texture texture, surface;
	struct gpuplex_pitched host;
	uint32_t array;

	start();
	host = (struct gpuplex_pitched){ .address = ptr_to_u64(io->texels), .pitch = 8 };
	assert_done(gpuplex_array_create(rig.client, &shape, &array));
	assert_done(gpuplex_array_copy(rig.stream, array, NULL, &host,
				       &(struct gpuplex_extent){ 8, 2, 1 }, 0));
	assert_done(gpuplex_texture_create(rig.client, array, &sampler, &texture));
	io->in.real[0] = io->in.real[1] = 1;
	ck_assert_float_eq(run(&texture, TEX_2D), 2.5F);
	io->in.real[0] = -5;
	ck_assert_float_eq(run(&texture, TEX_2D), 9);

	/* Adds one to the exponent of the last texel. */
	assert_done(gpuplex_surface_create(rig.client, array, &surface));
	memcpy(io->in.whole, (uint32_t[]){ 4, 1, 1 << 23, 0 }, sizeof(io->in));
	run(&surface, REDUCE_ADD);
	assert_done(gpuplex_array_copy(rig.stream, array, (uint32_t[]){ 4, 1, 0 }, &host,
				       &(struct gpuplex_extent){ 4, 1, 1 },
				       GPUPLEX_COPY_FROM_ARRAY));
	assert_done(gpuplex_stream_sync(rig.stream));
	ck_assert_float_eq(io->texels[0][0], 8);

	assert_done(gpuplex_texture_destroy(rig.client, &texture));
	assert_done(gpuplex_texture_destroy(rig.client, &surface));
	assert_done(gpuplex_array_destroy(rig.client, array));
	assert_fails(gpuplex_array_destroy(rig.client, array), ENOENT, "no array");
	gpuplex_close(rig.client);
}

/* In rows of five bytes, the second row's first word is not aligned in the simulator's memory. */
TEST(a_word_is_reduced_in_a_surface_of_odd_width)
{
	const struct gpuplex_array_shape shape = { .format = GPUPLEX_FORMAT_U8,
						   .channels = 1,
						   .width = 5,
						   .height = 2,
						   .flags = GPUPLEX_ARRAY_SURFACE };
	static const uint8_t wanted[2][5] = { { 0 }, { 0, 5, 6, 8, 0 } };
	struct gpuplex_texture surface;
	struct gpuplex_pitched host;
	uint32_t array;

	start();
	host = (struct gpuplex_pitched){ .address = ptr_to_u64(io->texels), .pitch = 5 };
	assert_done(gpuplex_array_create(rig.client, &shape, &array));
	assert_done(gpuplex_surface_create(rig.client, array, &surface));
	memcpy(io->in.whole, (uint32_t[]){ 0, 1, 0x04030280, 0 }, sizeof(io->in));
	run(&surface, REDUCE_ADD);
	run(&surface, REDUCE_ADD);
	assert_done(gpuplex_array_copy(rig.stream, array, NULL, &host,
				       &(struct gpuplex_extent){ 5, 2, 1 },
				       GPUPLEX_COPY_FROM_ARRAY));
	assert_done(gpuplex_stream_sync(rig.stream));
	ck_assert_mem_eq(io->texels, wanted, sizeof(wanted));
	gpuplex_close(rig.client);
}

TEST(a_texture_views_device_memory)
{
	struct gpuplex_array_shape shape = { .format = GPUPLEX_FORMAT_F32,
					     .channels = 1,
					     .width = 4 };
	const struct gpuplex_sampler plain = { 0 };
	struct gpuplex_texture texture;
	uint64_t memory;

	start();
	memory = rig_alloc(&rig, sizeof(io->texels));
	assert_done(gpuplex_upload(rig.stream, memory, io->texels, sizeof(io->texels)));
	assert_done(gpuplex_texture_view(rig.client, memory, 0, &shape, &plain, &texture));
	io->in.whole[0] = 2;
	ck_assert_float_eq(run(&texture, FETCH_1D), 3);
	shape.depth = 2;
	assert_fails(gpuplex_texture_view(rig.client, memory, 0, &shape, &plain, &texture), EINVAL,
		     "no depth");
	gpuplex_close(rig.client);
}
