// SPDX-License-Identifier: MIT
/* Compiled CUDA: see programs.cu. */
#include <string.h>

#include "sim/snippet.h"
#include "support/kernels.h"
#include "util/embed.h"

EMBED(programs_ptx, "tests/sim/programs.ptx");

static struct sim_client *client;
static uint32_t *out;

static int run(enum snippet_mode mode, const char *kernel, uint32_t threads, uint64_t arg)
{
	struct sim_launch launch = { .kernel = kernel, .block = { threads } };
	uint32_t zero = 0;

	client = snippet_open(mode);
	out = sim_test_alloc(client, 128 * sizeof(*out));
	ck_assert_int_eq(sim_backend.transfer(client->space, ptr_to_u64(out), &zero, sizeof(zero),
					      true, &client->why),
			 0);
	return sim_test_run(client, sim_test_load(client, programs_ptx), &launch,
			    SIM_ARGS(ptr_to_u64(out), arg));
}

static void run_well(enum snippet_mode mode, const char *kernel, uint32_t threads, uint64_t arg)
{
	int err = run(mode, kernel, threads, arg);

	expect_success(client, err);
}

TEST_LOOP(lanes_call_different_virtual_functions, SNIPPET_MODES)
{
	run_well(_i, "virtual_calls", 70, 0);
	for (uint32_t t = 0; t < 70; t++)
		ck_assert_uint_eq(out[t], t % 3 ? t * t : 2 * t);
}

TEST_LOOP(structs_pass_by_value, SNIPPET_MODES)
{
	static const struct {
		char tag;
		double weight;
		uint16_t parts[5];
	} record = { 4, 2.5, { 100, 200, 300, 400, 500 } };

	run_well(_i, "structs", 32, ptr_to_u64(&record));
	for (uint32_t t = 0; t < 32; t++)
		ck_assert_uint_eq(out[t], record.parts[t % 5] + 10 + 100);
}

TEST_LOOP(tiles_span_warps, SNIPPET_MODES)
{
	run_well(_i, "tiles", 128, 0);
	for (uint32_t t = 0; t < 128; t++)
		ck_assert_uint_eq(out[t],
				  2016 + t / 64 * 4096 + (t % 4 == 1) * 10000 * (t % 32 / 4));
}

TEST_LOOP(a_barrier_object_waits_for_copies, SNIPPET_MODES)
{
	run_well(_i, "pipeline", 128, 0);
	for (uint32_t t = 0; t < 128; t++)
		ck_assert_uint_eq(out[t], 3 * (127 - t));
}

TEST_LOOP(output_reaches_only_its_client, SNIPPET_MODES)
{
	run_well(_i, "greet", 2, 0);
	ck_assert_str_eq(sim_test_output(sim_test_join(client)), "");
	ck_assert_str_eq(sim_test_output(client),
			 "first 0:  0.00 0x10000000000\nlane 1:  0.25 0x10000000000\n");
	ck_assert_str_eq(sim_test_output(client), "");
	ck_assert_uint_eq(out[0], 4);
}

TEST(an_assertion_is_reported_and_printed)
{
	int err = run(SNIPPET_PLAIN, "doubt", 8, 0);

	expect_failure(client, err, EIO, 710, "*thread (3,0,0): programs.cu:*threadIdx.x != 3*");
	assert_contains(sim_test_output(client), "threadIdx.x != 3");
}

TEST_LOOP(children_keep_the_order_of_streams_and_tails, SNIPPET_MODES)
{
	run_well(_i, "family", 1, 0);
	ck_assert_uint_eq(out[0], 123456);
	ck_assert_uint_eq(out[1], 12345);
	ck_assert_uint_eq(out[2], 0xabababab);
	ck_assert_uint_eq(out[3], 9);
	ck_assert_uint_eq(out[4], 0);
	ck_assert_str_eq(sim_test_output(client), "cudaErrorInvalidConfiguration\n");
}

TEST_LOOP(divergent_threads_launch_nested_grids, SNIPPET_MODES)
{
	run_well(_i, "tree", 8, 3);
	ck_assert_uint_eq(out[0], 8 * (1 + 4 + 16 + 64));
}

TEST(a_child_faults_for_its_parent)
{
	int err = run(SNIPPET_PLAIN, "bad_child", 1, 0);

	expect_failure(client, err, EFAULT, 700, "kernel append, *4 bytes before*");
	ck_assert_uint_eq(client->why.abi.fence, 1);
}

TEST(only_kernels_that_may_print_say_so)
{
	struct backend_module *module = sim_test_load(snippet_open(SNIPPET_PLAIN), programs_ptx);

	ck_assert_uint_eq(sim_test_kernel(module, "greet")->info.flags, GPUPLEX_KERNEL_PRINTS);
	ck_assert_uint_eq(sim_test_kernel(module, "doubt")->info.flags, GPUPLEX_KERNEL_PRINTS);
	ck_assert_uint_eq(sim_test_kernel(module, "structs")->info.flags, 0);
}

/* clang-format off */

/* The first device runtime, in which a thread may wait for its children. */
SNIPPET_TEST(a_parent_may_wait_for_its_children, 32 * 5, .top = PTX(
	.extern .func (.param .b64 r) cudaGetParameterBuffer(.param .b64 a, .param .b64 s);
	.extern .func (.param .b32 r) cudaLaunchDevice(.param .b64 f, .param .b64 p,
		.param .align 4 .b8 g[12], .param .align 4 .b8 b[12], .param .b32 m, .param .b64 s);
	.extern .func (.param .b32 r) cudaDeviceSynchronize();
	.entry child(.param .u64 at) { .reg .u64 %a; ld.param.u64 %a, [at]; red.add.u32 [%a], 5; }),
	.body = PTX(
	.param .align 4 .b8 one[12];
	st.param.b32 [one], 1; st.param.b32 [one+4], 1; st.param.b32 [one+8], 1;
	call (%rd1), cudaGetParameterBuffer, (8, 8); st.u64 [%rd1], %mem; mov.u64 %rd2, child;
	call (%r1), cudaLaunchDevice, (%rd2, %rd1, one, one, 0, 0);
	bar.sync 0; call (%r1), cudaDeviceSynchronize; ld.u32 %r, [%mem];))

/* clang-format on */

static int rotate(enum snippet_mode mode, uint32_t blocks, uint32_t flags)
{
	struct sim_launch launch = { "grid_rotate", { blocks }, { 256 }, 0, flags };
	uint32_t words[256];

	client = snippet_open(mode);
	out = sim_test_alloc(client, sizeof(words));
	for (uint32_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = i;
	ck_assert_int_eq(sim_backend.transfer(client->space, ptr_to_u64(out), words, sizeof(words),
					      true, &client->why),
			 0);
	return sim_test_run(client, sim_test_load(client, groups_ptx().data), &launch,
			    SIM_ARGS(ptr_to_u64(out)));
}

TEST_LOOP(a_cooperative_grid_fills_the_gpu, SNIPPET_MODES)
{
	int err = rotate(_i, 128, GPUPLEX_LAUNCH_COOPERATIVE);

	expect_success(client, err);
	for (uint32_t i = 0; i < 128; i++)
		ck_assert_uint_eq(out[i], (i + 1) % 128);
}

TEST(a_larger_cooperative_grid_is_refused)
{
	int err = rotate(SNIPPET_PLAIN, 129, GPUPLEX_LAUNCH_COOPERATIVE);

	expect_failure(client, err, E2BIG, 720, "*129 blocks, and only 128 fit*");
}
