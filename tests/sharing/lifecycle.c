// SPDX-License-Identifier: MIT
/* The daemon's start, stop and death, and its log. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/work.h"

static const struct daemon_options on_sim = { .backend = "sim" };
static struct daemon subject;
static struct raw raw;

static void assert_daemon_gone(struct waiter *waiter, pid_t worker)
{
	assert_errno(call_finish(&waiter->call), ENODEV);
	ck_assert_int_ne(raw_poll(&raw, PATIENCE / NSEC_PER_MSEC), 0);
	ck_assert_int_eq(IOCTL(&raw, MEM_ALLOC, mem_alloc, .size = 1), -ENODEV);
	EVENTUALLY(process_ended(worker));
}

TEST(sigterm_ends_every_wait_and_every_worker)
{
	struct waiter waiter;
	struct hold hold;
	pid_t worker;

	daemon_start(&subject, NULL);
	raw_connect(&raw, &subject);
	worker = raw_worker(&raw);
	hold_start(&hold, &raw);
	waiter_start(&waiter, &raw);
	ck_assert_int_eq(raw_poll(&raw, 0), 0);
	daemon_stop(&subject);
	ck_assert_msg(!process_state(worker), "the daemon left before its worker");
	assert_daemon_gone(&waiter, worker);
	raw_close(&raw);
	assert_errno(raw_try_open(&raw, &subject), ENODEV);
}

TEST_ONCE(sigint_stops_the_daemon_even_if_a_worker_is_stuck)
{
	pid_t worker;

	daemon_start(&subject, &on_sim);
	raw_connect(&raw, &subject);
	worker = raw_worker(&raw);
	process_stop(worker);
	ck_assert_int_eq(daemon_reap(&subject, SIGINT), 0);
	EVENTUALLY(process_ended(worker));
}

TEST(a_killed_daemon_ends_every_wait_and_the_next_clears_its_nodes)
{
	struct waiter waiter;
	struct hold hold;
	pid_t worker;

	daemon_start(&subject, &on_sim);
	raw_connect(&raw, &subject);
	worker = raw_worker(&raw);
	hold_start(&hold, &raw);
	waiter_start(&waiter, &raw);
	ck_assert_int_eq(raw_poll(&raw, 0), 0);
	ck_assert_int_eq(daemon_reap(&subject, SIGKILL), 128 + SIGKILL);
	assert_daemon_gone(&waiter, worker);

	ck_assert_int_eq(access(subject.socket, F_OK), 0);
	ck_assert_int_eq(is_mounted(subject.path), node_is("fuse"));
	daemon_spawn(&subject);
	daemon_await(&subject);
	assert_serves(&subject);
	ck_assert_int_eq(IOCTL(&raw, VERSION, version), -ENODEV);
	daemon_stop(&subject);
}

static void assert_refuses_to_start(struct daemon *daemon, const char *cause)
{
	char *log;

	daemon_spawn(daemon);
	ck_assert_int_eq(daemon_reap(daemon, 0), 1);
	log = daemon_log(daemon);
	assert_contains(log, cause);
	free(log);
}

TEST(a_live_daemon_is_not_displaced)
{
	const struct daemon *first = daemon_own_sim(NULL);
	struct daemon second;
	struct job job;

	raw_connect(&raw, first);
	job_begin(&job, &raw, 1);
	daemon_prepare(&second, &on_sim);
	memcpy(second.path, first->path, sizeof(second.path));
	if (node_is("socket"))
		memcpy(second.socket, first->socket, sizeof(second.socket));
	assert_refuses_to_start(&second, "another daemon");
	/* A node that it did open is gone again. */
	ck_assert_int_eq(!access(second.socket, F_OK), node_is("socket"));
	job_step(&job);
	assert_serves(first);
}

TEST_LOOP(a_file_in_the_place_of_a_node_is_left_alone, node_is("socket") || node_is("fuse"))
{
	char *contents;

	daemon_prepare(&subject, &on_sim);
	file_write(subject.path, "precious", 8);
	assert_refuses_to_start(&subject, subject.path);
	contents = file_read("%s", subject.path);
	ck_assert_pstr_eq(contents, "precious");
	free(contents);
}

TEST_ONCE(a_bad_configuration_is_refused_by_its_line)
{
	static const char *const bad[] = {
		"[daemon]\nmax_client = 3\n",	   "[daemon]\nmax_clients = many\n",
		"[daemon]\nidle_time = 5 years\n", "[sim]\nmemory = 99999999999999999999G\n",
		"[sim]\nmimic_driver = perhaps\n", "\n[demon]\nmax_clients = 3\n",
		"[daemon]\nmax_clients\n",	   "[context a]\nusers = no-such-user\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		daemon_prepare(&subject,
			       &(struct daemon_options){ .backend = "sim", .config = bad[i] });
		assert_refuses_to_start(&subject, "config:2");
	}
}

static int full_disk(void)
{
	return open("/dev/full", O_WRONLY);
}

static int blocked_pipe(void)
{
	static const char filler[4096];
	struct baton pipe;

	baton_init(&pipe);
	fcntl(pipe.fds[1], F_SETFL, O_NONBLOCK);
	while (write(pipe.fds[1], filler, sizeof(filler)) > 0)
		;
	fcntl(pipe.fds[1], F_SETFL, 0);
	return pipe.fds[1];
}

static int broken_pipe(void)
{
	struct baton pipe;

	baton_init(&pipe);
	close(pipe.fds[0]);
	return pipe.fds[1];
}

TEST_LOOP(a_log_that_takes_nothing_stops_no_service, node_is("socket") ? 3 : 0)
{
	static int (*const logs[])(void) = { full_disk, blocked_pipe, broken_pipe };
	struct daemon_options options = { .backend = "sim", .log_fd = logs[_i]() };
	const struct daemon *daemon;
	struct batch batch = {};
	pid_t worker;

	ck_assert_int_gt(options.log_fd, 0);
	daemon = daemon_own(&options);
	/* Each round gives the worker and the daemon something to say. */
	for (int i = 0; i < 3; i++) {
		raw_connect(&raw, daemon);
		worker = raw_worker(&raw);
		batch_launch(&batch, raw_basic(&raw, "trap_now"), 1, 1, NULL, 0);
		assert_errno(raw_run(&raw, &batch), EIO);
		assert_serves(daemon);
		kill(worker, SIGKILL);
		EVENTUALLY(!raw_find_context(&raw, raw.attach.context).id);
		raw_close(&raw);
	}
	assert_serves(daemon);
}
