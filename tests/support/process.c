// SPDX-License-Identifier: MIT
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void sleep_ns(uint64_t ns)
{
	struct timespec until = ns_to_timespec(now_ns() + ns);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

bool back_off(uint64_t start)
{
	uint64_t waited = now_ns() - start;

	sleep_ns(clamp_u64(waited / 8, 200 * NSEC_PER_USEC, 50 * NSEC_PER_MSEC));
	return waited < PATIENCE;
}

pid_t child_fork(void)
{
	pid_t pid = fork();

	ck_assert_msg(pid >= 0, "fork: %m");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		test_take_signals();
	}
	return pid;
}

int child_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_kill(pid_t pid)
{
	ck_assert_int_eq(kill(pid, SIGKILL), 0);
	EVENTUALLY(process_ended(pid));
	ck_assert_int_eq(child_wait(pid), 128 + SIGKILL);
}

void baton_init(struct baton *baton)
{
	ck_assert_int_eq(pipe2(baton->fds, O_CLOEXEC), 0);
}

void baton_pass(struct baton *baton)
{
	ck_assert_int_eq(TEMP_FAILURE_RETRY(write(baton->fds[1], "", 1)), 1);
}

void baton_take(struct baton *baton)
{
	struct pollfd ready = { .fd = baton->fds[0], .events = POLLIN };
	uint64_t start = now_ns();
	char byte;

	while (poll(&ready, 1, 1000) != 1)
		ck_assert_msg(now_ns() - start < PATIENCE, "the other process never got there");
	ck_assert_int_eq(TEMP_FAILURE_RETRY(read(baton->fds[0], &byte, 1)), 1);
}

void *shared_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

void need_root(void)
{
	if (geteuid())
		test_skip("needs root");
}

bool become_user(uid_t uid)
{
	int death_signal = 0;

	/* A change of user clears both of these. */
	prctl(PR_GET_PDEATHSIG, &death_signal);
	return !setgroups(0, NULL) && !setgid(uid) && !setuid(uid) && !prctl(PR_SET_DUMPABLE, 1) &&
	       !prctl(PR_SET_PDEATHSIG, death_signal);
}

/* Takes over @stat, the text of a stat file. */
static char state_in(char *stat)
{
	const char *name_end = stat ? strrchr(stat, ')') : NULL;
	char state = name_end ? name_end[2] : 0;

	free(stat);
	return state;
}

char process_state(pid_t pid)
{
	return state_in(file_read("/proc/%d/stat", pid));
}

static bool all_threads_are(pid_t pid, const char *states)
{
	char pattern[64];
	bool all = true;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/stat", pid);
	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return true;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!strchr(states, state_in(file_read("%s", found.gl_pathv[i]))))
			all = false;
	globfree(&found);
	return all;
}

bool process_ended(pid_t pid)
{
	return all_threads_are(pid, "ZX");
}

void process_await_sleep(pid_t pid)
{
	EVENTUALLY(process_state(pid) != 'R');
}

void process_stop(pid_t pid)
{
	ck_assert_int_eq(kill(pid, SIGSTOP), 0);
	EVENTUALLY(all_threads_are(pid, "T"));
}

long process_status(pid_t pid, const char *field)
{
	char *status = file_read("/proc/%d/status", pid);
	const char *line;
	char key[64];
	long value;

	ck_assert_msg(status, "process %d is gone", pid);
	snprintf(key, sizeof(key), "\n%s:", field);
	line = strstr(status, key);
	ck_assert_msg(line, "a process's status has no %s", field);
	value = strtol(line + strlen(key), NULL, 10);
	free(status);
	return value;
}

int process_count(pid_t pid, const char *folder)
{
	char pattern[64];
	glob_t found;
	int count;

	snprintf(pattern, sizeof(pattern), "/proc/%d/%s/*", pid, folder);
	ck_assert_msg(!glob(pattern, GLOB_NOSORT, NULL, &found), "cannot list %s", pattern);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

char *file_read(const char *fmt, ...)
{
	char path[PATH_MAX], chunk[4096];
	char *text = NULL;
	va_list args;
	ssize_t got;
	size_t size;
	FILE *out;
	int fd;

	va_start(args, fmt);
	vsnprintf(path, sizeof(path), fmt, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	out = open_memstream(&text, &size);
	if (!out)
		abort();
	while ((got = read(fd, chunk, sizeof(chunk))) > 0)
		fwrite(chunk, 1, got, out);
	fclose(out);
	close(fd);
	return text;
}

void file_write(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	ck_assert_msg(fd >= 0, "%s: %m", path);
	ck_assert_int_eq(write(fd, data, size), size);
	close(fd);
}

void stderr_catch(void)
{
	ck_assert_int_eq(dup2(memfd_create("stderr", 0), STDERR_FILENO), STDERR_FILENO);
}

const char *stderr_caught(void)
{
	static char *text;

	free(text);
	text = file_read("/proc/self/fd/%d", STDERR_FILENO);
	ck_assert_ptr_nonnull(text);
	return text;
}
