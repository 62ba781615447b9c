// SPDX-License-Identifier: MIT
/*
 * Arrays, textures and surfaces. trials.bin holds what an H200 gave for each of trials.c. To
 * record it afresh, run the first test on a GPU with GPUPLEX_TEST_RECORD set to its path.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/work.h"
#include "trials.h"
#include "util/embed.h"

EMBED(texture_ptx, "tests/kernels/texture.ptx");
EMBED(recorded, "tests/abi/trials.bin");

#define RESULT_SIZE (TRIAL_INPUTS * 4 * sizeof(uint32_t))
/* Texels lie between -2 and 2. docs/textures.md states these bounds. */
#define FILTER_ERROR (4.0 / 256)
#define SRGB_ERROR (1.0 / 256)

#define ARRAY(format_, ...) \
	((struct gpuplex_ioc_array_create){ .format = GPUPLEX_FORMAT_##format_, __VA_ARGS__ })
#define TEXTURE(...) ((struct gpuplex_ioc_texture_create){ __VA_ARGS__ })

static struct raw raw;
static struct batch batch;
static struct buffer texels, inputs, results;
static uint32_t kernel;

static void start(const struct daemon *daemon)
{
	raw_connect(&raw, daemon);
	kernel = raw_kernel(&raw,
			    raw_load(&raw, (struct image){ texture_ptx, EMBED_SIZE(texture_ptx) }),
			    "apply")
			 .handle;
	texels = raw_buffer(&raw, TRIAL_MAX_BYTES);
	inputs = raw_buffer(&raw, RESULT_SIZE);
	results = raw_buffer(&raw, TRIAL_MAX_BYTES);
}

static uint32_t make_array(struct gpuplex_ioc_array_create create)
{
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_ARRAY_CREATE, &create));
	return create.handle;
}

static struct gpuplex_ioc_texture_create make_texture(struct gpuplex_ioc_texture_create create)
{
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TEXTURE_CREATE, &create));
	return create;
}

/* Between dense memory and the box at the array's origin. */
static struct gpuplex_cmd_copy_array *add_copy(uint32_t array, uint32_t flags, uint64_t address,
					       struct gpuplex_extent box)
{
	struct gpuplex_cmd_copy_array *copy =
		batch_add(&batch, GPUPLEX_CMD_COPY_ARRAY, sizeof(*copy));

	copy->array = array;
	copy->flags = flags;
	copy->memory = (struct gpuplex_pitched){ address, box.width, box.width * box.height };
	copy->extent = box;
	return copy;
}

static void add_apply(uint64_t object, enum texture_op op, uint32_t count)
{
	struct {
		uint64_t object, in, out;
		uint32_t op, count;
	} args = { object, inputs.address, results.address, op, count };

	batch_launch(&batch, kernel, 1, 1, &args, sizeof(args));
}

static void run_trial(const struct trial *trial, uint64_t memory)
{
	struct gpuplex_ioc_texture_create texture = trial_texture(trial);
	struct gpuplex_extent all = array_extent(&trial->shape);

	trial_texels(trial, texels.data);
	trial_inputs(trial, (void *)inputs.data);
	memset(results.data, 0, results.size);
	if (trial->store == IN_ARRAY) {
		texture.array = make_array(trial->shape);
		add_copy(texture.array, 0, texels.address, all);
	} else {
		texture.address = memory;
		batch_copy(&batch, memory, texels.address, TRIAL_MAX_BYTES);
	}
	add_apply(make_texture(texture).object, trial->op, TRIAL_INPUTS);
	if (trial->op >= STORE_1D)
		add_copy(texture.array, GPUPLEX_COPY_FROM_ARRAY, results.address, all);
	assert_ok(raw_run(&raw, &batch));
}

static bool agree(const struct trial *trial, uint32_t got, uint32_t wanted)
{
	float a, b;

	memcpy(&a, &got, sizeof(a));
	memcpy(&b, &wanted, sizeof(b));
	if (trial->flags & GPUPLEX_TEXTURE_FILTER)
		return fabsf(a - b) <= FILTER_ERROR;
	return trial->flags & GPUPLEX_TEXTURE_SRGB ? fabsf(a - b) <= SRGB_ERROR : got == wanted;
}

/* Returns whether the results are those at @wanted, and prints the first that is not. */
static bool compare(unsigned int index, const uint32_t *wanted)
{
	for (size_t i = 0; i < RESULT_SIZE / sizeof(*wanted); i++) {
		if (agree(&trials[index], results.words[i], wanted[i]))
			continue;
		fprintf(stderr, "trial %u, input %zu, word %zu: %#x, not %#x\n", index, i / 4,
			i % 4, results.words[i], wanted[i]);
		return false;
	}
	return true;
}

TEST_ONCE(every_instruction_gives_what_the_hardware_does)
{
	const char *path = getenv("GPUPLEX_TEST_RECORD");
	FILE *record = path ? fopen(path, "w") : NULL;
	unsigned int wrong = 0;
	uint64_t memory;

	ck_assert_msg(!path || record, "%s: %m", path);
	start(daemon_shared());
	memory = raw_alloc(&raw, TRIAL_MAX_BYTES);
	for (unsigned int i = 0; i < trial_count; i++) {
		run_trial(&trials[i], memory);
		if (record)
			fwrite(results.data, RESULT_SIZE, 1, record);
		if ((i + 1) * RESULT_SIZE <= EMBED_SIZE(recorded))
			wrong += !compare(i, (const void *)(recorded + i * RESULT_SIZE));
	}
	if (record)
		ck_assert_int_eq(fclose(record), 0);
	ck_assert_uint_eq(EMBED_SIZE(recorded), trial_count * RESULT_SIZE);
	ck_assert_uint_eq(wrong, 0);
}

TEST(a_box_lands_at_its_origin_in_an_array_of_zeros)
{
	const struct gpuplex_ioc_array_create shape = ARRAY(U16, 1, 16, 8, 4);
	struct gpuplex_cmd_copy_array *copy;
	uint64_t memory;
	uint32_t array;

	start(daemon_shared());
	memory = raw_alloc(&raw, texels.size);
	pattern_fill(texels.data, texels.size, 1);
	/* The second is likely to get the memory of the first. */
	array = make_array(shape);
	add_copy(array, 0, texels.address, array_extent(&shape));
	assert_ok(raw_run(&raw, &batch));
	assert_ok(IOCTL(&raw, ARRAY_DESTROY, destroy, .handle = array));
	array = make_array(shape);

	/* The slices are no whole number of rows apart. */
	batch_copy(&batch, memory, texels.address, texels.size);
	copy = add_copy(array, 0, memory + 1, (struct gpuplex_extent){ 6, 2, 2 });
	copy->memory.pitch = 11;
	copy->memory.slice = 100;
	copy->x = 4;
	copy->y = 3;
	copy->z = 1;
	add_copy(array, GPUPLEX_COPY_FROM_ARRAY, results.address, array_extent(&shape));
	assert_ok(raw_run(&raw, &batch));
	for (size_t row = 0; row < 4; row++) {
		unsigned char *box = results.data + 4 + (3 + row % 2) * 32 + (1 + row / 2) * 256;

		ck_assert_mem_eq(box, texels.data + 1 + row % 2 * 11 + row / 2 * 100, 6);
		memset(box, 0, 6);
	}
	ck_assert(mem_is_zero(results.data, results.size));
}

TEST_ONCE(a_large_array_is_zero_to_its_end)
{
	static const struct gpuplex_ioc_array_create shapes[] = {
		{ .format = GPUPLEX_FORMAT_F32, 4, 131072, 40 },
		{ .format = GPUPLEX_FORMAT_U8, 1, 300, 300, 300 },
	};

	start(daemon_shared());
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct gpuplex_extent all = array_extent(&shapes[i]);
		struct gpuplex_cmd_copy_array *copy =
			add_copy(make_array(shapes[i]), GPUPLEX_COPY_FROM_ARRAY, results.address,
				 (struct gpuplex_extent){ 64, 1, 1 });

		copy->x = all.width - 64;
		copy->y = all.height - 1;
		copy->z = all.depth - 1;
		memset(results.data, 1, 64);
		assert_ok(raw_run(&raw, &batch));
		ck_assert(mem_is_zero(results.data, 64));
	}
}

TEST(what_is_destroyed_lasts_for_queued_work_and_for_its_textures)
{
	struct gpuplex_ioc_texture_create texture;
	uint64_t fence;
	uint32_t array;

	start(daemon_shared());
	array = make_array(ARRAY(U32, 1, 1024));
	texture = make_texture(TEXTURE(.array = array));
	ck_assert_uint_eq(raw_mem_info(&raw).used, 4096);
	texels.words[0] = 77;
	batch_wait_gate(&batch, 1);
	add_copy(array, 0, texels.address, (struct gpuplex_extent){ 4, 1, 1 });
	fence = raw_queue(&raw, raw.stream, &batch);
	assert_ok(IOCTL(&raw, ARRAY_DESTROY, destroy, .handle = array));
	assert_errno(IOCTL(&raw, TEXTURE_CREATE, texture_create, .array = array), ENOENT);
	raw_kick(&raw, raw.stream, 1);
	assert_ok(raw_wait(&raw, raw.stream, fence));

	batch_wait_gate(&batch, 2);
	add_apply(texture.object, TEX_1D, 1);
	fence = raw_queue(&raw, raw.stream, &batch);
	assert_ok(IOCTL(&raw, TEXTURE_DESTROY, destroy, .handle = texture.handle));
	assert_errno(IOCTL(&raw, TEXTURE_DESTROY, destroy, .handle = texture.handle), ENOENT);
	raw_kick(&raw, raw.stream, 2);
	assert_ok(raw_wait(&raw, raw.stream, fence));
	ck_assert_uint_eq(results.words[0], 77);
	EVENTUALLY(raw_mem_info(&raw).used == 0);
}

TEST_ONCE(arrays_come_and_go_beside_a_running_kernel)
{
	const struct daemon *daemon =
		daemon_own(&(struct daemon_options){ .config = "[sim]\nmimic_driver = yes\n" });
	struct raw neighbour;
	struct hold hold;

	start(daemon);
	raw_connect(&neighbour, daemon);
	hold_start(&hold, &neighbour);
	for (int i = 0; i < 8; i++) {
		uint32_t array = make_array(ARRAY(F32, 4, 256, 256));
		struct gpuplex_ioc_texture_create texture = make_texture(TEXTURE(.array = array));

		add_apply(texture.object, TEX_2D, 1);
		assert_ok(raw_run(&raw, &batch));
		assert_ok(IOCTL(&raw, TEXTURE_DESTROY, destroy, .handle = texture.handle));
		assert_ok(IOCTL(&raw, ARRAY_DESTROY, destroy, .handle = array));
	}
	hold_release(&hold);
}

TEST_ONCE(a_client_has_a_limit_of_textures)
{
	struct gpuplex_ioc_texture_create create = {};

	raw_connect(&raw, daemon_own_sim(NULL));
	create.array = make_array(ARRAY(U8, 1, 1));
	for (int i = 0; i < GPUPLEX_MAX_TEXTURES; i++)
		assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TEXTURE_CREATE, &create));
	assert_errno(raw_ioctl(&raw, GPUPLEX_IOC_TEXTURE_CREATE, &create), E2BIG);
	assert_ok(IOCTL(&raw, TEXTURE_DESTROY, destroy, .handle = create.handle));
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TEXTURE_CREATE, &create));
}

TEST(bad_arrays_are_refused)
{
	static const struct {
		struct gpuplex_ioc_array_create create;
		int error;
		const char *message;
	} cases[] = {
		{ { .format = 4, 1, 1 }, EINVAL, "no format 0x4" },
		{ { .format = 1, 3, 1 }, EINVAL, "1, 2 or 4 channels" },
		{ { .format = 1, 1, 0 }, EINVAL, "width" },
		{ { .format = 1, 1, 4, 0, 4 }, EINVAL, "cannot be 4 x 0 x 4" },
		{ { .format = 1, 1, 4, 4, 0, GPUPLEX_ARRAY_LAYERED },
		  EINVAL,
		  "cannot be 4 x 4 x 0" },
		{ { .format = 1, 1, 4, 5, 6, GPUPLEX_ARRAY_CUBEMAP }, EINVAL, "six square faces" },
		{ { .format = 1, 1, 4, 4, 12, GPUPLEX_ARRAY_CUBEMAP }, EINVAL, "six square faces" },
		{ { .format = 1, 1, 4, 0, 0, 8 }, EINVAL, "flags" },
		{ { .format = 1, 1, 4, .pad = 1 }, EINVAL, "padding" },
		{ { .format = 1, 1, 1 << 20 }, E2BIG, "width of a 1-D" },
		{ { .format = 1, 1, 4, 4, UINT32_MAX, GPUPLEX_ARRAY_LAYERED },
		  E2BIG,
		  "depth of a layered 2-D" },
		{ { .format = GPUPLEX_FORMAT_F32, 4, 16384, 16384, 16384 }, ENOMEM, "" },
	};

	raw_connect(&raw, daemon_shared());
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct gpuplex_ioc_array_create create = cases[i].create;

		assert_errno(raw_ioctl(&raw, GPUPLEX_IOC_ARRAY_CREATE, &create), cases[i].error);
		assert_contains(raw_why.abi.message, cases[i].message);
	}
}

#define assert_refused(error, part, ...)                                                       \
	do {                                                                                   \
		assert_errno(IOCTL(&raw, TEXTURE_CREATE, texture_create, __VA_ARGS__), error); \
		assert_contains(raw_why.abi.message, part);                                    \
	} while (0)
#define BYTES(at, count) \
	.address = (at), .format = GPUPLEX_FORMAT_U8, .channels = 1, .width = (count)

TEST(bad_textures_are_refused)
{
	uint64_t memory;
	uint32_t words;

	start(daemon_shared());
	memory = raw_alloc(&raw, 1024);
	words = make_array(ARRAY(U32, 1, 4));
	assert_refused(ENOENT, "no array", .array = kernel);
	assert_refused(EINVAL, "not both", .array = words, .width = 4);
	assert_refused(EINVAL, "address mode 4", .array = words, .address_mode = { 0, 0, 4 });
	assert_refused(EINVAL, "filtered", .array = words, .flags = GPUPLEX_TEXTURE_FILTER);
	assert_refused(EINVAL, "16-bit", .array = words, .flags = GPUPLEX_TEXTURE_UNIT_VALUES);
	assert_refused(EINVAL, "sRGB", .array = words, .flags = GPUPLEX_TEXTURE_SRGB);
	assert_refused(EINVAL, "ARRAY_SURFACE", .array = words, .flags = GPUPLEX_TEXTURE_SURFACE);
	assert_refused(EINVAL, "flags", .array = words, .flags = 32);
	assert_refused(EINVAL, "padding", .array = words, .pad = 1);
	assert_refused(EINVAL, "aligned", BYTES(memory + 4, 4));
	assert_refused(EINVAL, "pitch", BYTES(memory, 40), .height = 2, .pitch = 32);
	assert_refused(EINVAL, "host buffer", BYTES(texels.address, 4));
	assert_refused(EFAULT, "past the end", BYTES(memory, 1025));
	assert_refused(EFAULT, "past the end", BYTES(memory, 1), .height = 3, .pitch = 512);
	make_texture(TEXTURE(BYTES(memory, 512), .height = 2, .pitch = 512));
}

TEST(bad_copies_are_refused)
{
	const struct gpuplex_extent all = { 16, 4, 1 };
	struct raw stranger;
	uint32_t array;

	start(daemon_shared());
	array = make_array(ARRAY(U32, 1, 4, 4));
	add_copy(array, 0, texels.address, all)->x = 4;
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 0, texels.address, all)->y = UINT32_MAX;
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 0, texels.address, all)->z = 1;
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 0, texels.address, all)->extent.width = 6;
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 0, texels.address, all)->pad = 1;
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 2, texels.address, all);
	assert_errno(raw_run(&raw, &batch), EINVAL);
	add_copy(array, 0, texels.address + texels.size - 63, all);
	assert_errno(raw_run(&raw, &batch), EFAULT);

	raw_connect(&stranger, daemon_shared());
	add_copy(array, 0, raw_alloc(&stranger, 64), all);
	assert_errno(raw_run(&stranger, &batch), ENOENT);
}

TEST_ONCE(a_surface_access_that_is_to_trap_does)
{
	uint32_t array;
	uint64_t surface;

	start(daemon_own(NULL));
	array = make_array(ARRAY(U32, 1, 7, 5, 0, GPUPLEX_ARRAY_SURFACE));
	surface = make_texture(TEXTURE(.array = array, .flags = GPUPLEX_TEXTURE_SURFACE)).object;
	inputs.words[0] = 24;
	add_apply(surface, LOAD_2D_TRAP, 1);
	assert_ok(raw_run(&raw, &batch));
	inputs.words[0] = 28;
	add_apply(surface, LOAD_2D_TRAP, 1);
	assert_errno(raw_run(&raw, &batch), EFAULT);
}

TEST_LOOP(the_simulator_names_a_stale_texture_or_view, 2 * node_is("socket"))
{
	struct gpuplex_ioc_texture_create view;

	start(daemon_own_sim(NULL));
	view = make_texture(TEXTURE(BYTES(raw_alloc(&raw, 64), 64)));
	assert_ok(_i ? raw_free(&raw, view.address)
		     : IOCTL(&raw, TEXTURE_DESTROY, destroy, .handle = view.handle));
	add_apply(view.object, FETCH_1D, 1);
	assert_errno(raw_run(&raw, &batch), EFAULT);
	assert_contains(raw_why.abi.message, _i ? "read" : "is no texture");
}
