// SPDX-License-Identifier: MIT
/* The daemon that gpuctl starts for a user when none answers. */
#include <gpuplex.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "program.h"

#define STARTED "started your own gpuplexd"

static struct program exec;
static const char *runtime_folder;

/* Makes a runtime folder of the test's own the only place where a daemon can be. */
static void use_no_daemon(const char *config)
{
	char path[PATH_MAX];

	if (!access("/dev/gpuplex", F_OK) || !access("/run/gpuplex/socket", F_OK))
		test_skip("this machine has a daemon of its own");
	runtime_folder = scratch_make();
	unsetenv("GPUPLEX_DEVICE");
	unsetenv("HOME");
	setenv("XDG_RUNTIME_DIR", runtime_folder, 1);
	snprintf(path, sizeof(path), "%s/config", runtime_folder);
	file_write(path, config, strlen(config));
	setenv("GPUPLEX_CONFIG", path, 1);
}

/* The daemon must have gone by itself, and left only these files. */
static void await_no_daemon(void)
{
	static const char *const leftovers[] = { "config", "gpuplex/start.lock", "gpuplex/log",
						 "gpuplex" };

	EVENTUALLY(no_child_left());
	ck_assert_int_eq(chdir(runtime_folder), 0);
	for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++)
		remove(leftovers[i]);
	scratch_check();
}

TEST(many_starts_at_once_give_one_daemon)
{
	/* Each program stays until all have run, so that the daemon is never idle. */
	const char *script = "for i in $(seq 200); do"
			     "  (\"$0\" exec sh -c 'echo up; exec sleep 1000' || echo $?) &"
			     "done | { head -n 200 | uniq -c; sleep 1000; }";
	static struct program status;

	use_no_daemon("[daemon]\nidle_time = 0\n");
	START(&exec, "/bin/sh", "-c", script, test_product("bin/gpuctl"));
	program_await(&exec, " up\n");
	assert_contains(exec.out, "200 up\n");
	RUN(&status, 0, "bin/gpuctl", "status");
	kill(-exec.pid, SIGKILL);
	program_finish(&exec);

	assert_contains(exec.err, STARTED);
	ck_assert_str_eq(strchr(exec.err, '\n'), "\n");
	await_no_daemon();
}

TEST(the_own_daemon_survives_its_starter_and_holds_none_of_its_pipes)
{
	struct gpuplex *client;
	int inherited[2];
	char byte;

	use_no_daemon("[daemon]\nidle_time = 0\n");
	ck_assert_int_eq(pipe(inherited), 0);
	START(&exec, EXEC, SHELL, "echo ready; exec sleep 1000");
	close(inherited[1]);
	program_await(&exec, "ready");
	ck_assert_int_eq(gpuplex_open(&client), 0);

	kill(-exec.pid, SIGINT);
	program_finish(&exec);
	ck_assert_int_eq(exec.status, 128 + SIGINT);
	assert_contains(exec.err, STARTED);
	ck_assert_int_eq(read(inherited[0], &byte, 1), 0);

	RUN(&exec, 0, EXEC, test_product("examples/saxpy"));
	ck_assert_str_eq(exec.err, "");
	gpuplex_close(client);
	await_no_daemon();
}

TEST(exec_says_why_its_daemon_did_not_start)
{
	use_no_daemon("[daemon]\nidle_tmie = 0\n");
	RUN(&exec, 125, EXEC, SHELL, "echo ran");
	assert_contains(exec.err, "idle_tmie");
	ck_assert_str_eq(exec.out, "");
	await_no_daemon();
}

TEST(exec_starts_no_daemon_in_place_of_a_named_one)
{
	char path[PATH_MAX];

	runtime_folder = scratch_make();
	setenv("XDG_RUNTIME_DIR", runtime_folder, 1);
	snprintf(path, sizeof(path), "%s/missing", runtime_folder);
	RUN(&exec, 125, EXEC, "--device", path, "true");
	assert_contains(exec.err, path);
	scratch_check();
}
