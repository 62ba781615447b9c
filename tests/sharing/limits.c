// SPDX-License-Identifier: MIT
/* At a limit only the new request is refused, and the detail names the limit. */
#include <unistd.h>

#include "support/work.h"

static struct raw raw, late;
static struct job job;

static void begin(const struct daemon *daemon)
{
	raw_connect(&raw, daemon);
	job_begin(&job, &raw, 1);
}

/* Returns the soft limit that @pid had. */
static rlim_t set_soft_limit(pid_t pid, int resource, rlim_t soft)
{
	struct rlimit limit;
	rlim_t old;

	ck_assert_int_eq(prlimit(pid, resource, NULL, &limit), 0);
	old = limit.rlim_cur;
	limit.rlim_cur = soft;
	ck_assert_int_eq(prlimit(pid, resource, &limit, NULL), 0);
	return old;
}

static void assert_at_limit(int result, int error, const char *limit)
{
	assert_errno(result, error);
	assert_contains(raw_why.abi.message, limit);
	job_step(&job);
}

static bool connects(const struct daemon *daemon, uint32_t flags)
{
	if (raw_try_open(&late, daemon))
		return false;
	if (!raw_attach(&late, flags, ""))
		return true;
	raw_close(&late);
	return false;
}

TEST(max_clients_refuses_an_open_until_one_closes)
{
	const struct daemon *daemon = daemon_own_sim("[daemon]\nmax_clients = 2\n");
	struct raw second;

	/* The daemon may not have seen the harness close yet. */
	EVENTUALLY(!raw_try_open(&raw, daemon));
	EVENTUALLY(!raw_try_open(&second, daemon));
	assert_ok(raw_attach(&raw, 0, ""));
	job_begin(&job, &raw, 1);
	assert_at_limit(raw_try_open(&late, daemon), EBUSY, "max_clients");
	raw_close(&second);
	EVENTUALLY(connects(daemon, 0));
	assert_works(&late);
}

TEST_ONCE(the_daemon_raises_its_soft_descriptor_limit)
{
	struct daemon_options options = { .backend = "sim",
					  .limit = { RLIMIT_NOFILE, { 64, 900 } } };
	struct rlimit limit;

	ck_assert_int_eq(prlimit(daemon_own(&options)->pid, RLIMIT_NOFILE, NULL, &limit), 0);
	ck_assert_uint_eq(limit.rlim_cur, 900);
}

TEST(a_daemon_out_of_descriptors_refuses_what_needs_one)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct raw fillers[64], opened;
	size_t count = 0;
	int err;

	begin(daemon);
	raw_open(&opened, daemon);
	set_soft_limit(daemon->pid, RLIMIT_NOFILE, process_count(daemon->pid, "fd") + 12);
	do {
		ck_assert_uint_lt(count, ARRAY_SIZE(fillers));
		err = link_open(&fillers[count].link, daemon->socket, &raw_why);
		count += !err;
	} while (!err);
	assert_at_limit(err, EBUSY, "RLIMIT_NOFILE");
	assert_at_limit(link_open(&late.link, daemon->socket, &raw_why), EBUSY, "RLIMIT_NOFILE");
	assert_at_limit(raw_attach(&opened, GPUPLEX_ATTACH_PRIVATE, ""), EBUSY, "RLIMIT_NOFILE");
	assert_at_limit(IOCTL(&raw, BUFFER_CREATE, buffer_create, sealed_memfd(NULL, 1), .size = 1),
			EBUSY, "RLIMIT_NOFILE");

	while (count--)
		link_close(&fillers[count].link);
	EVENTUALLY(connects(daemon, GPUPLEX_ATTACH_PRIVATE));
	assert_works(&late);
}

TEST_ONCE(a_thread_that_gets_no_channel_is_not_told_that_the_daemon_is_gone)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct gpuplex_ioc_version version = {};
	struct link second;
	rlim_t old;

	begin(daemon);
	/* An adopted socket makes its first request on a new channel, as a second thread does. */
	link_share(&second, dup(raw.link.fd));
	old = set_soft_limit(daemon->pid, RLIMIT_NOFILE, 3);
	assert_errno(link_ioctl(&second, GPUPLEX_IOC_VERSION, &version, &raw_why), EBUSY);
	assert_contains(raw_why.abi.message, "RLIMIT_NOFILE");
	set_soft_limit(daemon->pid, RLIMIT_NOFILE, old);
	assert_ok(link_ioctl(&second, GPUPLEX_IOC_VERSION, &version, &raw_why));
	link_close(&second);
}

TEST_ONCE(a_daemon_out_of_processes_refuses_a_new_context)
{
	const struct daemon *daemon =
		daemon_own_unprivileged((struct daemon_options){ .backend = "sim" });
	rlim_t old;

	begin(daemon);
	old = set_soft_limit(daemon->pid, RLIMIT_NPROC, 1);
	raw_open(&late, daemon);
	assert_at_limit(raw_attach(&late, GPUPLEX_ATTACH_PRIVATE, ""), EBUSY, "RLIMIT_NPROC");
	raw_close(&late);
	assert_serves(daemon);
	set_soft_limit(daemon->pid, RLIMIT_NPROC, old);
	EVENTUALLY(connects(daemon, GPUPLEX_ATTACH_PRIVATE));
	assert_works(&late);
}

TEST_ONCE(a_worker_out_of_address_space_refuses_a_new_client)
{
	/* Room for one client's ranges, of 4 and 32 GiB, and not for two. */
	const struct daemon_options options = { .backend = "sim",
						.limit = { RLIMIT_AS, { 64 * GIB, 64 * GIB } } };
	const struct daemon *daemon;

#ifdef __SANITIZE_ADDRESS__
	test_skip("AddressSanitizer cannot run under RLIMIT_AS");
#endif
	daemon = daemon_own(&options);
	begin(daemon);
	raw_open(&late, daemon);
	assert_at_limit(raw_attach(&late, 0, ""), ENOMEM, "RLIMIT_AS");
	assert_ok(IOCTL(&late, ATTACH, attach, .device_size = 64 * MIB, .host_size = 64 * MIB));
	late.stream = raw_stream(&late);
	assert_works(&late);
}

TEST(a_worker_that_dies_at_its_start_is_retried_with_back_off)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct gpuplex_ioc_status status;
	unsigned int attempts = 0;
	rlim_t old;

	begin(daemon);
	/* The daemon's stack has grown already, and no new process can run on this one. */
	old = set_soft_limit(daemon->pid, RLIMIT_STACK, 4096);
	raw_open(&late, daemon);
	do {
		ck_assert_msg(attempts++ < 100, "every attach starts another worker");
		assert_errno(raw_attach(&late, 0, "new"), ENODEV);
		status = raw_status(&raw);
		ck_assert_uint_gt(status.start_failures, 0);
	} while (status.start_failures == attempts);
	/* With a large environment it is the exec that fails. */
	ck_assert(strstr(status.start_error, "signal") ||
		  strstr(status.start_error, strerror(E2BIG)));
	ck_assert_str_eq(raw_why.abi.message, status.start_error);
	job_step(&job);
	assert_serves(daemon);

	set_soft_limit(daemon->pid, RLIMIT_STACK, old);
	EVENTUALLY(!raw_attach(&late, 0, "new"));
	assert_works(&late);
	ck_assert_uint_eq(raw_status(&raw).start_failures, 0);
}
