// SPDX-License-Identifier: MIT
/* The CUDA back end: machine code, clusters, and the driver's cooperative launches. */
#include "support/work.h"

static struct batch batch;
static struct raw raw;

/* The fixtures are compiled for sm_90. */
static void begin(void)
{
	if (!backend_is("cuda"))
		test_skip("needs GPUPLEX_TEST_BACKEND=cuda");
	raw_connect(&raw, daemon_shared());
	if (raw_gpu(&raw).arch != 90)
		test_skip("needs an sm_90 GPU");
}

static uint32_t groups_kernel(const char *name)
{
	return raw_kernel(&raw, raw_load(&raw, groups_ptx()), name).handle;
}

TEST(a_cubin_runs_and_describes_its_kernels)
{
	struct gpuplex_kernel_info info;

	begin();
	raw.basic = raw_load(&raw, basic_cubin());
	assert_works(&raw);
	info = raw_kernel(&raw, raw.basic, "widen").info;
	ck_assert_uint_eq(info.params, 5);
	ck_assert_uint_eq(info.args_size, 36);
	ck_assert_uint_eq(info.binary_arch, 90);
}

TEST(a_fatbin_gives_its_machine_code)
{
	begin();
	raw.basic = raw_load(&raw, basic_fatbin());
	assert_works(&raw);
	ck_assert_uint_eq(raw_kernel(&raw, raw.basic, "mix").info.ptx_arch, 90);
}

TEST(each_load_of_a_cubin_has_its_own_variables)
{
	uint32_t first, second;

	begin();
	first = raw_load(&raw, globals_cubin());
	second = raw_load(&raw, globals_cubin());
	ck_assert_uint_eq(run_count(&raw, first, 3), 104);
	ck_assert_uint_eq(run_count(&raw, second, 0), 101);
	ck_assert_uint_eq(raw_peek(&raw, raw_global(&raw, first, "counter").address), 104);
}

TEST(the_blocks_of_a_cluster_share_their_memory)
{
	static const uint32_t expected[] = { 1, 2, 3, 0, 5, 6, 7, 4 };
	struct gpuplex_cmd_launch *launch;
	struct buffer out;

	begin();
	out = raw_buffer(&raw, sizeof(expected));
	launch = batch_launch(&batch, groups_kernel("cluster_rotate"), 8, 1, &out.address, 8);
	memcpy(launch->cluster, (uint32_t[]){ 4, 1, 1 }, sizeof(launch->cluster));
	assert_ok(raw_run(&raw, &batch));
	ck_assert_mem_eq(out.data, expected, sizeof(expected));
}

TEST(a_cooperative_launch_synchronises_its_grid)
{
	struct buffer data;
	uint32_t blocks;

	begin();
	blocks = raw_gpu(&raw).multiprocessors;
	data = raw_buffer(&raw, 4 * blocks);
	for (uint32_t i = 0; i < blocks; i++)
		data.words[i] = i;
	batch_launch(&batch, groups_kernel("grid_rotate"), blocks, 1, &data.address, 8)->flags =
		GPUPLEX_LAUNCH_COOPERATIVE;
	assert_ok(raw_run(&raw, &batch));
	for (uint32_t i = 0; i < blocks; i++)
		ck_assert_uint_eq(data.words[i], (i + 1) % blocks);
}

TEST(a_launch_that_the_driver_refuses_fails_only_its_stream)
{
	uint32_t stream;

	begin();
	stream = raw_stream(&raw);
	batch_launch(&batch, groups_kernel("grid_rotate"), 1U << 20, 1024, NULL, 8)->flags =
		GPUPLEX_LAUNCH_COOPERATIVE;
	assert_errno(raw_wait(&raw, stream, raw_queue(&raw, stream, &batch)), E2BIG);
	/* CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE */
	ck_assert_uint_eq(raw_why.abi.curesult, 720);
	ck_assert_uint_eq(raw_why.abi.flags, 0);
	assert_works(&raw);
}
