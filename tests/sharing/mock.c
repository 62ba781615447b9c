// SPDX-License-Identifier: MIT
/* The cuda back end on a driver that fails, which tests/mock provides. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/raw.h"
#include "util/embed.h"

#define MOCK_SENTENCE "the mock driver was told to fail"

EMBED(mock_driver, MOCK_DRIVER);

static struct daemon mocked;
static struct raw raw;

static void prepare(struct daemon_options options)
{
	static char setting[160];

	options.backend = "cuda";
	options.env = setting;
	daemon_prepare(&mocked, &options);
	snprintf(setting, sizeof(setting), "LD_LIBRARY_PATH=%s", mocked.dir);
	file_write(daemon_file(&mocked, "libcuda.so.1"), mock_driver, EMBED_SIZE(mock_driver));
}

static void start(void)
{
	daemon_spawn(&mocked);
	daemon_await(&mocked);
	raw_open(&raw, &mocked);
}

TEST_ONCE(a_broken_driver_keeps_the_daemon_from_starting_and_is_named)
{
	char *log;

	prepare((struct daemon_options){});
	file_write(daemon_file(&mocked, "cuInit"), "", 0);
	daemon_spawn(&mocked);
	ck_assert_int_eq(daemon_reap(&mocked, 0), 1);
	log = daemon_log(&mocked);
	assert_contains(log, "cuInit");
	assert_contains(log, MOCK_SENTENCE);
	free(log);
}

TEST_ONCE(a_context_that_the_driver_refuses_is_explained_and_retried_unasked)
{
	struct gpuplex_ioc_status status;
	uint64_t start_time;

	prepare((struct daemon_options){});
	file_write(daemon_file(&mocked, "cuDevicePrimaryCtxRetain"), "", 0);
	start();
	start_time = now_ns();
	assert_errno(raw_attach(&raw, 0, ""), ENODEV);
	assert_contains(raw_why.abi.message, MOCK_SENTENCE);
	ck_assert_uint_eq(raw_why.abi.curesult, 46); /* CUDA_ERROR_DEVICE_UNAVAILABLE */

	/* The pauses double, from 100 ms. */
	EVENTUALLY(raw_status(&raw).start_failures >= 3);
	ck_assert_uint_ge(now_ns() - start_time, 280 * NSEC_PER_MSEC);
	status = raw_status(&raw);
	assert_contains(status.start_error, "cuDevicePrimaryCtxRetain");
	assert_contains(status.start_error, MOCK_SENTENCE);

	ck_assert_int_eq(unlink(daemon_file(&mocked, "cuDevicePrimaryCtxRetain")), 0);
	EVENTUALLY(!raw_status(&raw).start_failures);
	assert_ok(raw_attach(&raw, 0, ""));
	daemon_stop(&mocked);
}

TEST_ONCE(a_worker_out_of_locked_memory_refuses_a_new_buffer)
{
	struct buffer earlier;

	/* Root has no such limit, but its workers have. */
	prepare((struct daemon_options){ .limit = { RLIMIT_MEMLOCK, { MIB, MIB } } });
	start();
	assert_ok(raw_attach(&raw, 0, ""));
	earlier = raw_buffer(&raw, 4096);
	assert_errno(IOCTL(&raw, BUFFER_CREATE, buffer_create, sealed_memfd(NULL, 2 * MIB),
			   .size = 2 * MIB),
		     ENOMEM);
	assert_contains(raw_why.abi.message, "RLIMIT_MEMLOCK");
	raw_buffer(&raw, 4096);
	assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy, .handle = earlier.handle));
	ck_assert_uint_eq(raw_mem_info(&raw).pinned, 4096);
	daemon_stop(&mocked);
}

TEST_ONCE(a_worker_that_hangs_at_its_start_is_given_up)
{
	prepare((struct daemon_options){ .config = "[daemon]\nstart_timeout = 2s\n" });
	file_write(daemon_file(&mocked, "hang"), "", 0);
	start();
	assert_errno(raw_attach(&raw, 0, ""), ENODEV);
	assert_contains(raw_status(&raw).start_error, "start_timeout");
	unlink(daemon_file(&mocked, "hang"));
	EVENTUALLY(!raw_status(&raw).start_failures);
	assert_ok(raw_attach(&raw, 0, ""));
	raw_close(&raw);
	daemon_stop(&mocked);
}
