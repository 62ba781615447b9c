// SPDX-License-Identifier: MIT
/* What kernels call: printf, assert, malloc, free, and the launching of other kernels. */
#include <stdlib.h>

#include "support/work.h"
#include "util/embed.h"

EMBED(runtime_ptx, "tests/kernels/runtime.ptx");
EMBED(runtime_cubin, "tests/kernels/runtime.sm_90.cubin");
EMBED(runtime_fatbin, "tests/kernels/runtime.fatbin");
EMBED(nested_ptx, "tests/kernels/nested.ptx");

#define IMAGE(name) ((struct image){ name, EMBED_SIZE(name) })
#define FORMATS_TEXT \
	"-7     7 a  | -7696581394432 h 2.33 7.000000e+10|local7 lit       1 0xabc 100%\n"
#define CUDA_ERROR_ASSERT 710
#define BLOCK 256

struct user {
	struct raw raw;
	uint32_t module;
	struct buffer data;
};

static struct user one, two;
static struct batch batch;
static char output[16 * MIB];

static void user_start(struct user *user, const struct daemon *daemon, uint32_t flags,
		       struct image image)
{
	raw_open(&user->raw, daemon);
	assert_ok(raw_attach(&user->raw, flags, ""));
	if (image.data == runtime_cubin && (backend_is("sim") || raw_gpu(&user->raw).arch != 90))
		test_skip("machine code needs a GPU of sm_90");
	user->module = raw_load(&user->raw, image);
	user->data = raw_buffer(&user->raw, MIB);
}

static void add_launch(struct user *user, const char *name, uint32_t threads, uint32_t word)
{
	batch_launch_on(&batch, raw_kernel(&user->raw, user->module, name).handle,
			(threads + BLOCK - 1) / BLOCK, min_u64(threads, BLOCK), user->data.address,
			word);
}

static int run(struct user *user, const char *name, uint32_t threads, uint32_t word)
{
	add_launch(user, name, threads, word);
	return raw_run(&user->raw, &batch);
}

static const char *read_output(struct user *user)
{
	size_t size = 0;

	for (;;) {
		struct gpuplex_ioc_text text = { .source = GPUPLEX_TEXT_OUTPUT };

		assert_ok(raw_ioctl(&user->raw, GPUPLEX_IOC_TEXT, &text));
		if (!text.size)
			break;
		ck_assert_uint_lt(size + text.size, sizeof(output));
		memcpy(output + size, text.data, text.size);
		size += text.size;
	}
	output[size] = '\0';
	return output;
}

/* Checks that the output is one line of "count" with @tag for each thread, in any order. */
static void assert_counted(struct user *user, long tag, uint32_t threads)
{
	bool *seen = calloc(threads, sizeof(*seen));
	char *at = (char *)read_output(user);
	uint32_t lines = 0;

	for (; seen && *at; at++, lines++) {
		unsigned long thread = threads;

		if (strtol(at, &at, 10) == tag && *at == ':')
			thread = strtoul(at + 1, &at, 10);
		if (thread >= threads || seen[thread] || *at != '\n')
			break;
		seen[thread] = true;
	}
	free(seen);
	ck_assert_msg(lines == threads && !*at, "after %u lines: %.80s", lines, at);
}

/* In a shared context the fatbin's PTX has to be chosen over its machine code. */
TEST_LOOP(printf_takes_every_kind_of_argument, 2)
{
	user_start(&one, daemon_shared(), 0, _i ? IMAGE(runtime_fatbin) : IMAGE(runtime_ptx));
	ck_assert(raw_kernel(&one.raw, one.module, "formats").info.flags & GPUPLEX_KERNEL_PRINTS);
	assert_ok(run(&one, "formats", 1, 7));
	ck_assert_str_eq(read_output(&one), FORMATS_TEXT);
	ck_assert_int_eq(one.data.words[0], 7);
	ck_assert_str_eq(read_output(&one), "");
}

TEST(output_reaches_the_client_whose_kernel_printed_it)
{
	uint64_t fence;

	user_start(&one, daemon_shared(), 0, IMAGE(runtime_ptx));
	user_start(&two, daemon_shared(), 0, IMAGE(runtime_ptx));
	ck_assert_uint_eq(one.raw.attach.context, two.raw.attach.context);
	add_launch(&one, "count", 2048, 1);
	fence = raw_queue(&one.raw, one.raw.stream, &batch);
	assert_ok(run(&two, "count", 1024, 2));
	assert_ok(raw_wait(&one.raw, one.raw.stream, fence));
	assert_counted(&one, 1, 2048);
	assert_counted(&two, 2, 1024);
}

TEST_ONCE(unread_output_does_not_reach_the_next_client)
{
	const struct daemon *daemon = daemon_own(NULL);

	user_start(&one, daemon, 0, IMAGE(runtime_ptx));
	assert_ok(run(&one, "count", 32, 1));
	raw_connect(&two.raw, daemon);
	raw_close(&one.raw);
	raw_await_gone(&two.raw, one.raw.attach.client);
	two.module = raw_load(&two.raw, IMAGE(runtime_ptx));
	assert_ok(run(&two, "count", 32, 2));
	assert_counted(&two, 2, 32);
}

TEST_ONCE(too_much_output_is_dropped_with_a_note)
{
	user_start(&one, daemon_shared(), 0, IMAGE(runtime_ptx));
	assert_ok(run(&one, "flood", 40 * BLOCK, 0));
	ck_assert(strstr(read_output(&one), "text was dropped"));
	/* These records wrap round the GPU's ring. */
	assert_ok(run(&one, "count", 4096, 3));
	assert_counted(&one, 3, 4096);
}

static void assert_insist_fails(struct user *user)
{
	assert_ok(run(user, "insist", 64, 64));
	assert_errno(run(user, "insist", 64, 63), EIO);
	ck_assert_int_eq(raw_why.abi.curesult, CUDA_ERROR_ASSERT);
	ck_assert_int_eq(raw_why.abi.flags, GPUPLEX_ERROR_FATAL);
	assert_contains(raw_why.abi.message, "runtime.cu:");
	assert_contains(raw_why.abi.message,
			"block: [0,0,0], thread: [63,0,0] Assertion `threadIdx.x < limit` failed.");
}

TEST_ONCE(a_failed_assertion_is_quoted_to_its_client_alone)
{
	const struct daemon *daemon = daemon_own(NULL);
	struct hold hold;

	user_start(&one, daemon, 0, IMAGE(runtime_ptx));
	raw_connect(&two.raw, daemon);
	assert_ok(run(&one, "insist", 64, 64));
	hold_start(&hold, &two.raw);
	assert_insist_fails(&one);
	if (backend_is("sim")) {
		hold_release(&hold);
		ck_assert(strstr(read_output(&one), "last words\n"));
		return;
	}
	/* The worker is gone, and the neighbour is no suspect though its kernel was running. */
	assert_contains(raw_why.abi.message, "last words");
	assert_errno(raw_wait(&two.raw, hold.stream, 1), ECANCELED);
	ck_assert(!strstr(raw_why.abi.message, "limit"));
}

/* How many of @threads got a block of @bytes; all those are checked and freed again. */
static uint32_t take_and_give(struct user *user, uint32_t threads, uint32_t bytes)
{
	const uint64_t *results = (const uint64_t *)user->data.data;
	uint32_t taken = 0, intact = 0;

	assert_ok(run(user, "take", threads, bytes));
	for (uint32_t i = 0; i < threads; i++)
		taken += !!results[i];
	assert_ok(run(user, "give", threads, bytes));
	for (uint32_t i = 0; i < threads; i++)
		intact += results[i];
	ck_assert_uint_eq(intact, taken);
	return taken;
}

TEST_ONCE(freed_blocks_are_used_again_at_any_size)
{
	user_start(&one, daemon_shared(), 0, IMAGE(runtime_ptx));
	ck_assert_uint_eq(take_and_give(&one, 16384, 40), 16384);
	for (int round = 0; round < 3; round++)
		ck_assert_uint_eq(take_and_give(&one, 2048, 20000), 2048);
	ck_assert_uint_eq(take_and_give(&one, 1, 60 * MIB), 1);
	ck_assert_uint_eq(take_and_give(&one, 1, 65 * MIB), 0);
	ck_assert_uint_eq(take_and_give(&one, 1, UINT32_MAX), 0);
}

TEST_ONCE(each_client_has_a_heap_of_its_own)
{
	user_start(&one, daemon_shared(), 0, IMAGE(runtime_ptx));
	user_start(&two, daemon_shared(), 0, IMAGE(runtime_ptx));
	assert_ok(run(&one, "take", 1, 40 * MIB));
	ck_assert(!mem_is_zero(one.data.data, sizeof(uint64_t)));
	/* Another module of the same client draws on the same heap. */
	one.module = raw_load(&one.raw, IMAGE(runtime_ptx));
	ck_assert_uint_eq(take_and_give(&one, 1, 40 * MIB), 0);
	ck_assert_uint_eq(take_and_give(&two, 1, 40 * MIB), 1);
}

TEST_ONCE(machine_code_gets_the_drivers_versions_in_a_private_context)
{
	user_start(&one, daemon_shared(), GPUPLEX_ATTACH_PRIVATE, IMAGE(runtime_cubin));
	ck_assert(raw_kernel(&one.raw, one.module, "formats").info.flags & GPUPLEX_KERNEL_PRINTS);
	assert_ok(run(&one, "count", 1024, 5));
	assert_counted(&one, 5, 1024);
	ck_assert_uint_eq(take_and_give(&one, 256, 40), 256);
	assert_insist_fails(&one);

	raw_connect(&two.raw, daemon_shared());
	assert_errno(raw_try_load(&two.raw, IMAGE(runtime_cubin), &two.module), EOPNOTSUPP);
	assert_contains(raw_why.abi.message, "private context");
}

TEST_ONCE(kernels_launch_kernels)
{
	struct gpuplex_ioc_kernel fourth = { .flags = GPUPLEX_KERNEL_BY_INDEX, .index = 3 };
	uint64_t counts;
	int err;

	raw_connect(&one.raw, daemon_own(NULL));
	err = raw_try_load(&one.raw, IMAGE(nested_ptx), &one.module);
	if (err == -EOPNOTSUPP)
		test_skip("%s", raw_why.abi.message);
	assert_ok(err);
	counts = one.data.address = raw_alloc(&one.raw, 2 * sizeof(uint32_t));
	batch_fill(&batch, counts, 2 * sizeof(uint32_t), 0);
	assert_ok(run(&one, "root", 1, 4));
	ck_assert_uint_eq(raw_peek(&one.raw, counts + sizeof(uint32_t)), 4 * (1 + 2 + 4 + 8 + 16));
	ck_assert_str_eq(read_output(&one), "124 threads\n");

	/* The device runtime's own kernels are not the module's. */
	fourth.module = one.module;
	assert_errno(raw_ioctl(&one.raw, GPUPLEX_IOC_KERNEL, &fourth), ENOENT);
}
