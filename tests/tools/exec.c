// SPDX-License-Identifier: MIT
/* gpuctl exec: what it passes on, and what it keeps a program from. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

static struct program exec;

TEST(exec_passes_on_arguments_output_and_status)
{
	use_daemon(daemon_shared());
	RUN(&exec, 42, EXEC, "/bin/sh", "-c", "echo \"$0|$1\"; echo e >&2; exit 42", "--help",
	    "a b");
	ck_assert_str_eq(exec.out, "--help|a b\n");
	ck_assert_str_eq(exec.err, "e\n");

	RUN(&exec, 127, EXEC, "/no/such\nprogram");
	assert_contains(exec.err, "/no/such\\nprogram");
	RUN(&exec, 126, EXEC, "/dev/null");
}

TEST(exec_dies_of_the_signal_that_killed_the_program)
{
	int status;

	use_daemon(daemon_shared());
	START(&exec, EXEC, SHELL, "kill -USR2 $$");
	ck_assert_int_eq(waitpid(exec.pid, &status, 0), exec.pid);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR2);
}

static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGWINCH };

TEST_LOOP(exec_passes_on_a_signal, ARRAY_SIZE(signals))
{
	char number[8];

	use_daemon(daemon_shared());
	snprintf(number, sizeof(number), "%d", signals[_i]);
	START(&exec, EXEC, SHELL, "trap 'exit 7' $0; echo ready; while :; do sleep 0.02; done",
	      number);
	program_await(&exec, "ready");
	kill(exec.pid, signals[_i]);
	program_finish(&exec);
	ck_assert_int_eq(exec.status, 7);
}

TEST(killing_exec_kills_the_program)
{
	use_daemon(daemon_shared());
	START(&exec, EXEC, SHELL, "echo ready; exec sleep 1000");
	program_await(&exec, "ready");
	kill(exec.pid, SIGKILL);
	program_finish(&exec);
	ck_assert_int_eq(exec.status, 128 + SIGKILL);
}

TEST(exec_sets_up_the_environment)
{
	char expected[PATH_MAX];

	ck_assert_int_eq(chdir(daemon_shared()->dir), 0);
	setenv("LD_LIBRARY_PATH", "/mine", 1);
	RUN(&exec, 0, EXEC, "--device", strrchr(daemon_shared()->socket, '/') + 1, SHELL,
	    "echo $GPUPLEX_DEVICE $LD_LIBRARY_PATH; grep cuda /proc/$$/maps");
	snprintf(expected, sizeof(expected), "%s %s:/mine\n", daemon_shared()->socket,
		 test_product("lib/gpuplex"));
	assert_contains(exec.out, expected);
	assert_contains(exec.out, test_product("lib/gpuplex/libcuda.so.1"));
}

static const char *const misuses[][2] = {
	{ "--memory=lots", "is not a size" },
	{ "--memory=0", "is not a size" },
	{ "--priority=urgent", "is not low, normal or high" },
	{ "--weight=0", "from 1 to 10000" },
	{ "--private", "no program given" },
};

TEST_LOOP(exec_refuses_bad_usage, ARRAY_SIZE(misuses))
{
	RUN(&exec, 2, EXEC, misuses[_i][0]);
	assert_contains(exec.err, misuses[_i][1]);
}

/* Any library will pass for one of NVIDIA's, and a shell's own C library is one that loads. */
#define COPY_A_LIBRARY_TO "mkdir -p $0 && cp \"$(grep -o -m 1 '/.*/libc[.-].*' /proc/$$/maps)\" "

static const char bypasses[] =
	COPY_A_LIBRARY_TO "$0/libcuda.so.580.1 &&"
			  "env -i LD_PRELOAD=$0/libcuda.so.580.1 /bin/sleep 1000; echo $?";

TEST(exec_kills_a_descendant_on_another_driver)
{
	use_daemon(daemon_shared());
	RUN(&exec, 125, EXEC, SHELL, bypasses, format("%s/killed", daemon_shared()->dir));
	assert_contains(exec.err, "(sleep) has loaded");
	assert_contains(exec.err, "/libcuda.so.580.1");
	assert_contains(exec.err, "was killed");
	ck_assert_str_eq(exec.out, "137\n");
}

TEST(exec_can_spare_a_descendant_on_another_driver)
{
	use_daemon(daemon_shared());
	START(&exec, EXEC, "--allow-direct", SHELL, bypasses,
	      format("%s/spared", daemon_shared()->dir));
	program_await(&exec, "not through gpuplex; ");
	kill(-exec.pid, SIGKILL);
	program_finish(&exec);
	ck_assert_str_eq(exec.out, "");
}

static const struct {
	const char *file;
	bool replaced;
} copies[] = {
	{ "libcuda.so", true },	      { "libcuda.so.580.95.05", true },
	{ "libcudart.so.13", true },  { "libcudart.so.13.0.96", true },
	{ "libcudart.so.12", false }, { "libcurl.so.4", false },
};

TEST_LOOP(a_stand_in_replaces_a_library_named_by_its_path, ARRAY_SIZE(copies))
{
	const char *script =
		COPY_A_LIBRARY_TO "$0/$1 && LD_PRELOAD=$0/$1 grep /libcu /proc/self/maps";
	const char *folder = format("%s/wheel%d", daemon_shared()->dir, _i);

	use_daemon(daemon_shared());
	RUN(&exec, 0, EXEC, SHELL, script, folder, copies[_i].file);
	assert_contains(exec.out, copies[_i].replaced ? test_product("lib/gpuplex/libcu") : folder);
	ck_assert(!strstr(exec.out, folder) == copies[_i].replaced);
}

static const char reads_unwritten_memory[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
					     ".visible .entry k() {\n"
					     "	.shared .u32 word;\n"
					     "	.reg .u32 value;\n"
					     "	ld.volatile.shared.u32 value, [word];\n"
					     "	ret;\n"
					     "}\n";

TEST_LOOP(a_strict_finding_fails_a_program_that_ignores_it, 2)
{
	static struct program other;
	struct daemon daemon;
	char module[128];

	daemon_start(&daemon,
		     &(struct daemon_options){ .backend = "sim",
					       .config = _i ? "[sim]\nstrict = yes\n" : NULL });
	setenv("GPUPLEX_DEVICE", daemon.path, 1);
	snprintf(module, sizeof(module), "%s/k.ptx", daemon.dir);
	file_write(module, reads_unwritten_memory, strlen(reads_unwritten_memory));
	START(&other, EXEC, SHELL, "trap 'exit 0' TERM; echo ready; while :; do sleep 0.02; done");
	program_await(&other, "ready");

	RUN(&exec, _i ? 125 : 0, EXEC, SHELL,
	    "(\"$0\" run \"$1\" k --range 1 2>/dev/null; true); true", test_product("bin/gpuctl"),
	    module);
	if (_i)
		assert_contains(exec.err, "kernel k, PTX line 7");

	/* Another job is not blamed. */
	kill(other.pid, SIGTERM);
	program_finish(&other);
	ck_assert_int_eq(other.status, 0);
	daemon_stop(&daemon);
}
