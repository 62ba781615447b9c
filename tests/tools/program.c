// SPDX-License-Identifier: MIT
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[] = "/tmp/gpuplex-tools-XXXXXX";

void program_start(struct program *program, const char *const *argv)
{
	const char *path = *argv[0] == '/' ? argv[0] : test_product(argv[0]);
	int out[2], err[2];

	ck_assert_int_eq(pipe2(out, O_CLOEXEC), 0);
	ck_assert_int_eq(pipe2(err, O_CLOEXEC), 0);
	memset(program, 0, sizeof(*program));
	program->pid = child_fork();
	if (!program->pid) {
		setpgid(0, 0);
		/* A shell's background job ignores it, and that would be inherited. */
		signal(SIGINT, SIG_DFL);
		dup2(out[1], STDOUT_FILENO);
		dup2(err[1], STDERR_FILENO);
		execv(path, (char *const *)argv);
		_exit(127);
	}
	close(out[1]);
	close(err[1]);
	program->fds[0] = out[0];
	program->fds[1] = err[0];
}

static void read_more(int *fd, char *text, size_t size)
{
	size_t used = strlen(text);

	ck_assert_uint_lt(used, size - 1);
	if (read(*fd, text + used, size - 1 - used) > 0)
		return;
	close(*fd);
	*fd = -1;
}

/* Returns false at the end of both outputs. */
static bool program_read(struct program *program)
{
	struct pollfd ready[] = { { program->fds[0], POLLIN, 0 }, { program->fds[1], POLLIN, 0 } };

	if (program->fds[0] < 0 && program->fds[1] < 0)
		return false;
	ck_assert_msg(poll(ready, 2, PATIENCE / NSEC_PER_MSEC) > 0, "hung after: %.3000s",
		      program->out);
	if (ready[0].revents)
		read_more(&program->fds[0], program->out, sizeof(program->out));
	if (ready[1].revents)
		read_more(&program->fds[1], program->err, sizeof(program->err));
	return true;
}

void program_await(struct program *program, const char *text)
{
	while (!strstr(program->out, text) && !strstr(program->err, text))
		ck_assert_msg(program_read(program), "ended early: %.3000s", program->err);
}

void program_finish(struct program *program)
{
	while (program_read(program))
		;
	program->status = child_wait(program->pid);
}

json_t *parse_json(const char *text)
{
	static json_t *parsed;
	json_error_t error;

	json_decref(parsed);
	parsed = json_loads(text, JSON_REJECT_DUPLICATES, &error);
	ck_assert_msg(parsed, "%s in: %.3000s", error.text, text);
	return parsed;
}

const char *text_at(const json_t *object, const char *key)
{
	ck_assert_msg(json_is_string(json_object_get(object, key)), "no string \"%s\"", key);
	return json_string_value(json_object_get(object, key));
}

json_int_t integer_at(const json_t *object, const char *key)
{
	ck_assert_msg(json_is_integer(json_object_get(object, key)), "no integer \"%s\"", key);
	return json_integer_value(json_object_get(object, key));
}

const json_t *row_with(const json_t *rows, const char *key, uint64_t value)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *member = json_object_get(json_array_get(rows, i), key);

		if (json_is_integer(member) && json_integer_value(member) == (json_int_t)value)
			return json_array_get(rows, i);
	}
	return NULL;
}

const json_t *find_row(const char *listing, uint64_t id)
{
	static struct program gpuctl;

	RUN(&gpuctl, 0, GPUCTL, listing, "--json");
	return row_with(parse_json(gpuctl.out), "id", id);
}

const struct daemon *use_daemon(const struct daemon *daemon)
{
	setenv("GPUPLEX_DEVICE", daemon->path, 1);
	return daemon;
}

const char *need_program(const char *name)
{
	static char path[PATH_MAX];

	for (const char *at = getenv("PATH") ?: "/usr/bin:/bin"; *at; at += *at == ':') {
		int length = strcspn(at, ":");

		snprintf(path, sizeof(path), "%.*s/%s", length, at, name);
		if (length && !access(path, X_OK))
			return path;
		at += length;
	}
	test_skip("%s is not installed", name);
}

const char *format(const char *fmt, ...)
{
	static char results[8][PATH_MAX];
	static unsigned int count;
	char *result = results[count++ % ARRAY_SIZE(results)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(result, PATH_MAX, fmt, args);
	va_end(args);
	return result;
}

const char *scratch_make(void)
{
	ck_assert_ptr_nonnull(mkdtemp(scratch));
	setenv("TMPDIR", scratch, 1);
	/* Whatever a program leaves running becomes our child. */
	ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	return scratch;
}

bool no_child_left(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		;
	return pid < 0;
}

void scratch_check(void)
{
	ck_assert_msg(!rmdir(scratch), "%s: %s", scratch, strerror(errno));
	EVENTUALLY(no_child_left());
}
