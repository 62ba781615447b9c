// SPDX-License-Identifier: MIT
/* Allocations that need no request, and quotas as the library meets them. */
#include <pthread.h>
#include <unistd.h>

#include "library/fault.h"
#include "library/rig.h"

#define SIZE (4 * MIB)

static struct rig rig;

/* Return: an address that has just been freed with no request. */
static uint64_t free_quietly(void)
{
	uint64_t start = now_ns();

	for (;;) {
		uint64_t address = rig_alloc(&rig, SIZE), requests = fault_requests();

		assert_done(gpuplex_free(rig.client, address));
		if (fault_requests() == requests)
			return address;
		ck_assert_msg(now_ns() - start < PATIENCE, "every free makes a request");
	}
}

TEST(repeated_allocations_make_hardly_any_requests)
{
	uint64_t requests;

	rig_open(&rig, daemon_shared());
	requests = fault_requests();
	for (int i = 0; i < 10000; i++) {
		uint64_t first = rig_alloc(&rig, SIZE), second = rig_alloc(&rig, 100);

		assert_done(gpuplex_free(rig.client, first));
		assert_done(gpuplex_free(rig.client, second));
	}
	ck_assert_uint_lt(fault_requests() - requests, 1000);
	gpuplex_close(rig.client);
}

TEST(a_pointer_that_was_freed_quietly_is_refused)
{
	struct gpuplex_memory info;
	struct gpuplex_token token;

	rig_open(&rig, daemon_shared());
	assert_fails(gpuplex_free(rig.client, free_quietly()), EFAULT, "not in this client's");
	assert_fails(gpuplex_export(rig.client, free_quietly(), &token), EFAULT, "not in");
	assert_done(gpuplex_fill(rig.stream, free_quietly(), 0, 4, 4));
	assert_fails(gpuplex_stream_sync(rig.stream), EFAULT, "not in this client's");
	assert_done(gpuplex_memory_info(rig.client, &info));
	ck_assert_uint_eq(info.used, 0);
	gpuplex_close(rig.client);
}

TEST(the_simulator_still_catches_a_kernel_that_uses_freed_memory)
{
	struct gpuplex_kernel *store;
	uint32_t value = 1;
	uint64_t address;

	if (!backend_is("sim"))
		test_skip("a GPU does not notice");
	rig_open(&rig, daemon_shared());
	store = rig_kernel(&rig, "store");
	address = free_quietly();
	assert_done(gpuplex_launch(rig.stream, store, SHAPE(1, 1), (void *[]){ &address, &value }));
	assert_fails(gpuplex_stream_sync(rig.stream), EFAULT, "");
	gpuplex_close(rig.client);
}

TEST(memory_that_a_command_or_an_importer_may_use_is_not_handed_out_again)
{
	uint64_t address, theirs, size;
	struct gpuplex_token token;
	struct rig other;

	rig_open(&rig, daemon_shared());
	rig_open(&other, daemon_shared());
	free_quietly();
	address = rig_alloc(&rig, SIZE);
	assert_done(gpuplex_export(rig.client, address, &token));
	assert_done(gpuplex_free(rig.client, address));
	assert_fails(gpuplex_import(other.client, &token, &theirs, &size), ENOENT, "token");

	address = rig_alloc(&rig, SIZE);
	assert_done(gpuplex_stream_hold(rig.stream, 1));
	assert_done(gpuplex_fill(rig.stream, address, 0, 4, SIZE));
	assert_done(gpuplex_free(rig.client, address));
	ck_assert_uint_ne(rig_alloc(&rig, SIZE), address);
	assert_done(gpuplex_stream_release(rig.stream, 1));
	assert_done(gpuplex_stream_sync(rig.stream));
	gpuplex_close(rig.client);
	gpuplex_close(other.client);
}

TEST(an_import_gives_its_size_only_if_it_succeeds_and_is_asked)
{
	struct gpuplex_token token, wrong = { 0 };
	uint64_t theirs, size = 1;
	struct rig other;

	rig_open(&rig, daemon_shared());
	rig_open(&other, daemon_shared());
	assert_done(gpuplex_export(rig.client, rig_alloc(&rig, SIZE), &token));
	assert_fails(gpuplex_import(other.client, &wrong, &theirs, &size), ENOENT, "token");
	ck_assert_uint_eq(size, 1);
	assert_done(gpuplex_import(other.client, &token, &theirs, NULL));
	assert_done(gpuplex_free(other.client, theirs));
	assert_done(gpuplex_import(other.client, &token, &theirs, &size));
	ck_assert_uint_eq(size, SIZE);
	gpuplex_close(rig.client);
	gpuplex_close(other.client);
}

TEST(a_client_can_lower_its_quota_and_not_raise_it)
{
	struct gpuplex_policy policy = { .limits.memory = 2 * MIB, .terms.weight = 30 };
	uint64_t address;

	rig_open(&rig, daemon_shared());
	free_quietly();
	assert_done(
		gpuplex_set_policy(rig.client, GPUPLEX_SET_MEMORY | GPUPLEX_SET_WEIGHT, &policy));
	assert_fails(gpuplex_alloc(rig.client, SIZE, &address), EDQUOT, "");
	policy.limits.memory = SIZE;
	assert_fails(gpuplex_set_policy(rig.client, GPUPLEX_SET_MEMORY, &policy), EPERM, "");
	assert_done(gpuplex_get_policy(rig.client, &policy));
	ck_assert_uint_eq(policy.limits.memory, 2 * MIB);
	ck_assert_uint_eq(policy.terms.weight, 30);
	gpuplex_close(rig.client);
}

TEST(staging_makes_do_with_a_small_quota_and_gives_way_to_host_buffers)
{
	const struct gpuplex_policy policy = { .limits.pinned = 512 * KIB };
	const size_t size = 9 * MIB;
	char *source = pattern_make(size, 1), *back = pattern_make(size, 2);
	uint64_t device, address;
	void *host;

	rig_open(&rig, daemon_shared());
	assert_done(gpuplex_set_policy(rig.client, GPUPLEX_SET_PINNED, &policy));
	device = rig_alloc(&rig, size);
	assert_done(gpuplex_upload(rig.stream, device, source, size));
	assert_done(gpuplex_download(rig.stream, back, device, size));
	ck_assert(!memcmp(source, back, size));
	assert_done(gpuplex_host_alloc(rig.client, 512 * KIB, &host, &address));
	assert_fails(gpuplex_upload(rig.stream, device, source, size), EDQUOT, "staging buffer");
	gpuplex_close(rig.client);
	free(source);
	free(back);
}

static void download_beside_another(void *start, unsigned int index)
{
	struct gpuplex_stream *stream = rig_stream(&rig);
	uint64_t device = rig_alloc(&rig, SIZE);
	char *back = pattern_make(SIZE, index);

	assert_done(gpuplex_fill(stream, device, 0, 4, SIZE));
	pthread_barrier_wait(start);
	assert_done(gpuplex_download(stream, back, device, SIZE));
	ck_assert(mem_is_zero(back, SIZE));
	free(back);
}

TEST(two_transfers_that_meet_a_small_quota_at_once_both_make_do)
{
	const struct gpuplex_policy policy = { .limits.pinned = 2 * MIB - 256 * KIB };
	pthread_barrier_t start;

	rig_open(&rig, daemon_shared());
	assert_done(gpuplex_set_policy(rig.client, GPUPLEX_SET_PINNED, &policy));
	pthread_barrier_init(&start, NULL, 2);
	threads_run(2, download_beside_another, &start);
	gpuplex_close(rig.client);
}
