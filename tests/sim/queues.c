// SPDX-License-Identifier: MIT
/* Memory, copies, and how queues share the runners. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/snippet.h"
#include "support/kernels.h"
#include "support/process.h"

static int store(struct sim_client *client, const void *address, uint32_t value)
{
	return sim_test_run(client, sim_test_load(client, basic_ptx().data),
			    &(struct sim_launch){ .kernel = "store" },
			    SIM_ARGS(ptr_to_u64(address), value));
}

/* Returns once a kernel that never ends is running, with the word that it keeps setting. */
static volatile uint32_t *start_endless(struct sim_client *client)
{
	struct snippet snippet = {
		.client = client,
		.body = "loop: ld.u32 %r, [%mem]; or.b32 %r, %r, 1; st.u32 [%mem], %r; bra loop;",
	};
	struct sim_launch launch = { .kernel = "test", .grid = { 1000 }, .block = { 64 } };
	volatile uint32_t *word = sim_test_alloc(client, sizeof(*word));

	expect_success(client, sim_test_launch(client, snippet_load(&snippet), &launch,
					       SIM_ARGS(0, (uintptr_t)word)));
	EVENTUALLY(*word);
	return word;
}

TEST_LOOP(every_thread_of_a_grid_runs_once, 2)
{
	struct sim_launch launch = { "coordinates", { 15, 14, 9 }, { 5, 3, 3 }, 0, 0 };
	struct sim_client *client;
	const uint32_t *out;

	/* Also with the handlers that any processor has. */
	if (_i)
		setenv("GPUPLEX_SIM_ISA", "base", 1);
	client = sim_test_open(NULL);
	out = sim_test_alloc(client, sizeof(*out) * 1890 * 45);
	expect_success(client, sim_test_run(client, sim_test_load(client, basic_ptx().data),
					    &launch, SIM_ARGS(ptr_to_u64(out))));
	for (uint32_t i = 0; i < 1890 * 45; i++) {
		uint32_t block = i / 45, thread = i % 45;

		if (out[i] != (block / 210 << 20 | block / 15 % 14 << 16 | block % 15 << 12 |
			       thread / 15 << 8 | thread / 5 % 3 << 4 | thread % 5))
			ck_abort_msg("thread %u stored %#x", i, out[i]);
	}
}

TEST(an_endless_kernel_shares_one_runner_and_can_be_cancelled)
{
	struct sim_client *hog = sim_test_open(&(struct sim_config){ .threads = 1 });
	struct sim_client *other = sim_test_join(hog);
	uint32_t *word = sim_test_alloc(other, sizeof(*word));

	start_endless(hog);
	expect_success(other, store(other, word, 7));
	ck_assert_uint_eq(*word, 7);
	sim_backend.queue_cancel(hog->queue);
	expect_success(hog, sim_test_wait(hog));
}

/* Left alone, the fills would write a terabyte, and the copies take minutes in one turn. */
static const char *const slow_bodies[] = {
	"loop: call (%r), cudaMemsetAsync, (%mem, 1, 0x1000000, 0); add.u32 %r1, %r1, 1;"
	"setp.lt.u32 %p1, %r1, 64; @%p1 bra loop;",
	"st.u32 [%mem], 1; loop: cp.async.bulk.global.shared::cta.bulk_group [%mem + 16], [tile], 49152;"
	"bra loop;",
};

TEST_LOOP(what_a_kernel_copies_can_be_cancelled, ARRAY_SIZE(slow_bodies))
{
	struct snippet snippet = {
		.top = ".shared .align 16 .b8 tile[49152]; .extern .func (.param .b32 r)"
		       "cudaMemsetAsync(.param .b64 a, .param .b32 b, .param .b64 c, .param .b64 d);",
		.body = slow_bodies[_i],
	};
	struct backend_module *module = snippet_load(&snippet);
	struct sim_client *client = snippet.client;
	volatile uint32_t *word = sim_test_alloc(client, 16 * MIB);
	struct sim_launch launch = { .kernel = "test", .block = { 1024 } };

	expect_success(client,
		       sim_test_launch(client, module, &launch,
				       SIM_ARGS((uintptr_t)word + 8 * MIB, (uintptr_t)word)));
	EVENTUALLY(*word);
	sim_backend.queue_cancel(client->queue);
	expect_success(client, sim_test_wait(client));
}

TEST(memory_can_be_taken_from_under_a_kernel)
{
	struct sim_client *client = sim_test_open(NULL);
	uint64_t address = (uintptr_t)start_endless(client);

	sim_backend.untrack(client->space, address);
	sim_backend.unmap(client->space, client->space->base, client->mapped);
	expect_failure(client, sim_test_wait(client), EFAULT, 700, "*the client has no allocation");
}

TEST(a_fault_stops_only_its_queue_until_that_recovers)
{
	struct sim_client *client = sim_test_open(NULL), *other = sim_test_join(client);
	uint32_t *word = sim_test_alloc(client, sizeof(*word));

	ck_assert_int_eq(store(client, NULL, 1), -EFAULT);
	ck_assert_uint_eq(client->why.abi.fence, 1);
	ck_assert_int_eq(store(client, word, 2), -EFAULT);
	expect_success(other, store(other, sim_test_alloc(other, 4), 3));

	sim_backend.queue_recover(client->queue);
	expect_success(client, sim_test_wait(client));
	ck_assert_uint_eq(*word, 0);
	expect_success(client, store(client, word, 4));
	ck_assert_uint_eq(*word, 4);
}

TEST(fills_and_copies_follow_their_pitches)
{
	struct sim_client *client = sim_test_open(NULL);
	uint16_t *from = sim_test_alloc(client, 256), *to = sim_test_alloc(client, 256);
	struct gpuplex_cmd_fill fill = {
		.dst = { ptr_to_u64(from), 16, 64 },
		.extent = { 6, 3, 2 },
		.value = 0x1234,
		.element = 2,
	};
	struct gpuplex_cmd_copy cmd = { .dst = { ptr_to_u64(to), 8, 32 },
					.src = fill.dst,
					.extent = { 8, 4, 2 } };
	struct backend_copy copy = { .space = client->space, .cmd = &cmd };

	expect_success(client, sim_backend.fill(client->queue, client->space, &fill, &client->why));
	expect_success(client, sim_backend.write(client->queue, client->space, ptr_to_u64(from),
						 false, "\x07", 2, &client->why));
	expect_success(client, sim_backend.copy(client->queue, &copy, &client->why));
	expect_success(client, sim_test_wait(client));
	ck_assert_uint_eq(to[0], 7);
	for (int i = 1; i < 128; i++)
		ck_assert_uint_eq(to[i], i < 32 && i % 4 < 3 && i / 4 % 4 < 3 ? 0x1234 : 0);
}

TEST(the_clock_is_the_host_s_and_nanosleep_takes_time)
{
	struct snippet snippet = {
		.body = "mov.u64 %rd1, %globaltimer; nanosleep.u32 500000;"
			"mov.u64 %rd2, %globaltimer; st.v2.u64 [%mem], {%rd1, %rd2};",
	};
	uint64_t before = now_ns(), *times;
	int err = snippet_run(&snippet);
	struct sim_client *client = snippet.client;

	expect_success(client, err);
	times = (uint64_t *)snippet.memory;
	expect_success(client, sim_backend.timestamp(client->queue, client->space,
						     ptr_to_u64(&times[2]), &client->why));
	expect_success(client, sim_test_wait(client));
	ck_assert_uint_ge(times[0], before);
	ck_assert_uint_ge(times[1], times[0] + 500000);
	ck_assert_uint_ge(times[2], times[1]);
	ck_assert_uint_ge(now_ns(), times[2]);
}

TEST(device_memory_runs_out_and_comes_back_zeroed)
{
	struct sim_client *client = sim_test_open(&(struct sim_config){ .memory = 3 * MIB });
	uint32_t *word = sim_test_alloc(client, sizeof(*word));
	uint64_t base = client->space->base, left;

	*word = 1;
	expect_failure(client,
		       sim_backend.map(client->space, base + BACKEND_GRANULE, BACKEND_GRANULE,
				       &client->why),
		       ENOMEM, 2, "*has 1048576 of its 3145728 free");
	sim_backend.unmap(client->space, base, BACKEND_GRANULE);
	expect_success(client, sim_backend.memory_free(client->be, &left, &client->why));
	ck_assert_uint_eq(left, 3 * MIB);
	expect_success(client, sim_backend.map(client->space, base, BACKEND_GRANULE, &client->why));
	ck_assert_uint_eq(*word, 0);
}

TEST(output_that_nobody_reads_is_bounded)
{
	struct snippet snippet = {
		.top = ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);"
		       ".global .b8 format[7] = {37, 52, 48, 48, 48, 100};",
		.body = "cvta.global.u64 %rd1, format; call (%r), vprintf, (%rd1, %mem);",
		.threads = 1024,
		.blocks = 3,
	};
	static char text[9 * MIB];
	int err = snippet_run(&snippet);
	size_t size;

	expect_success(snippet.client, err);
	size = sim_backend.read_output(snippet.client->space, text, sizeof(text) - 1);
	ck_assert_uint_gt(size, 8 * MIB - 4000);
	ck_assert_uint_lt(size, 8 * MIB + 100);
	assert_contains(text + size - 100, "text was dropped");
}
