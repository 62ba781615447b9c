/* SPDX-License-Identifier: MIT */
/* Running the project's programs as a user does. */
#ifndef TESTS_TOOLS_PROGRAM_H
#define TESTS_TOOLS_PROGRAM_H

#include <jansson.h>

#include "support/daemon.h"

#define GPUCTL "bin/gpuctl"
#define EXEC GPUCTL, "exec"
#define SHELL "--", "/bin/sh", "-c"

/**
 * struct program - one run
 * @pid: also its process group
 * @fds: pipes from its stdout and stderr
 * @status: as child_wait() gives it
 * @out: what it has written to stdout
 * @err: and to stderr
 */
struct program {
	pid_t pid;
	int fds[2];
	int status;
	char out[262144];
	char err[16384];
};

/* Starts @argv[0], an absolute path or one in the build folder. */
void program_start(struct program *program, const char *const *argv);

/* Returns once its stdout or stderr holds @text. */
void program_await(struct program *program, const char *text);

/* Reads until every process has closed its output, as a shell's $(...) does, and reaps it. */
void program_finish(struct program *program);

#define START(program, ...) program_start(program, (const char *[]){ __VA_ARGS__, NULL })

/* Runs a program to its end, and checks its exit status. */
#define RUN(program, wanted, ...)                                                              \
	do {                                                                                   \
		START(program, __VA_ARGS__);                                                   \
		program_finish(program);                                                       \
		ck_assert_msg((program)->status == (wanted), "exit status %d: %.1500s%.1500s", \
			      (program)->status, (program)->err, (program)->out);              \
	} while (0)

/* Parses @text, which must be JSON. The result lasts until the next call. */
json_t *parse_json(const char *text);

/* Members of an object, which must have them. */
const char *text_at(const json_t *object, const char *key);
json_int_t integer_at(const json_t *object, const char *key);

/* The object in the array @rows whose integer @key is @value, or NULL. */
const json_t *row_with(const json_t *rows, const char *key, uint64_t value);

/* The row with that id from "gpuctl @listing --json", or NULL; it lasts as parse_json()'s does. */
const json_t *find_row(const char *listing, uint64_t id);

/* Makes @daemon the one that later programs and clients find, and returns it. */
const struct daemon *use_daemon(const struct daemon *daemon);

/* The path of another project's program. Skips the test if that is not installed. */
const char *need_program(const char *name);

/* As sprintf() would print it. The last eight results stay valid. */
const char *format(const char *fmt, ...) PRINTF_LIKE(1, 2);

/* Gives later programs an empty $TMPDIR of their own, and returns it. */
const char *scratch_make(void);

/* Reaps the children that have ended, and returns whether that was all of them. */
bool no_child_left(void);

/* Checks that they have left it empty, and that no process of theirs is left. */
void scratch_check(void);

#endif
