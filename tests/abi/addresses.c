// SPDX-License-Identifier: MIT
/* What a client hears when its context is short of addresses, and that none are held for ever. */
#include "support/process.h"
#include "support/work.h"

static struct raw raw;

TEST_ONCE(a_client_that_joins_a_crowd_is_told_what_it_can_have_and_why)
{
	const struct daemon *daemon = daemon_own_sim("[sim]\nmemory = 141G\n");
	struct gpuplex_ioc_mem_info info;
	struct raw crowd[16], alone;

	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
		raw_open(&crowd[i], daemon);
		assert_ok(IOCTL(&crowd[i], ATTACH, attach, .device_size = 1024 * GIB,
				.host_size = 1024 * GIB));
	}
	assert_errno(IOCTL(crowd, MEM_ALLOC, mem_alloc, .size = 1025 * GIB), ENOMEM);
	ck_assert_ptr_null(strstr(raw_why.abi.message, "crowded"));

	raw_connect(&raw, daemon);
	raw_alloc(&raw, 2 * MIB);
	info = raw_mem_info(&raw);
	ck_assert_uint_eq(info.total, 16 * GIB);
	ck_assert_uint_eq(info.free, 16 * GIB - 2 * MIB);
	for (uint64_t size = 16 * GIB; size <= 17 * GIB; size += GIB) {
		assert_errno(IOCTL(&raw, MEM_ALLOC, mem_alloc, .size = size), ENOMEM);
		assert_contains(raw_why.abi.message, "16384 MiB");
		assert_contains(raw_why.abi.message, "crowded");
	}
	assert_errno(IOCTL(&raw, BUFFER_CREATE, buffer_create, .fd = sealed_memfd(NULL, 5 * GIB),
			   .size = 5 * GIB),
		     ENOMEM);
	assert_contains(raw_why.abi.message, "crowded");

	raw_open(&alone, daemon);
	assert_ok(raw_attach(&alone, GPUPLEX_ATTACH_PRIVATE, ""));
	ck_assert_uint_eq(raw_mem_info(&alone).total, 141 * GIB);
}

TEST_ONCE(a_client_that_keeps_moving_leaves_only_so_many_ranges_behind)
{
	const uint64_t size = 64 * MIB, moves = 5000;
	uint64_t before;
	pid_t worker;

	if (test_is_slow())
		test_skip("needs a machine that is not emulated");
	raw_open(&raw, daemon_own_sim(NULL));
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_ATTACH, &raw.attach));
	worker = raw_worker(&raw);
	before = process_status(worker, "VmSize") * KIB;
	for (uint64_t i = 0; i < moves; i++)
		assert_ok(IOCTL(&raw, ATTACH, attach, .flags = GPUPLEX_ATTACH_MOVE,
				.device_size = size, .host_size = size));
	ck_assert_uint_lt(process_status(worker, "VmSize") * KIB, before + moves * size);
	raw_alloc(&raw, size);
}

TEST_ONCE(a_context_on_a_large_gpu_has_addresses_for_a_thousand_clients)
{
	const struct daemon *daemon =
		daemon_own_sim("[daemon]\nmax_clients = 4000\n[sim]\nmemory = 141G\n");
	static struct raw crowd[1000];
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	if (test_is_slow() || files.rlim_max < 2048 || setrlimit(RLIMIT_NOFILE, &files))
		test_skip("needs 2,048 descriptors, and a machine that is not emulated");
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
		raw_open(&crowd[i], daemon);
		assert_ok(raw_ioctl(&crowd[i], GPUPLEX_IOC_ATTACH, &crowd[i].attach));
	}
	ck_assert_uint_eq(crowd[150].attach.device_size, 141 * GIB);
	ck_assert_uint_eq(crowd[999].attach.device_size, 16 * GIB);
	assert_serves(daemon);
}
