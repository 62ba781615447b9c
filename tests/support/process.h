/* SPDX-License-Identifier: MIT */
/* Children, users, files and waiting, for tests that use real processes. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <sys/types.h>

#include "support/test.h"

/* Only there to end a hang: long enough for an emulated machine under load. */
#define PATIENCE (60 * NSEC_PER_SEC)

/* Users that no machine is likely to have, for tests that run as root. */
#define UID_ALICE 61001
#define UID_BOB 61002
#define UID_CAROL 61003

/* Polls for a state that no event announces. */
#define EVENTUALLY(cond)                                                                    \
	do {                                                                                \
		uint64_t eventually_start = now_ns();                                       \
		while (!(cond))                                                             \
			ck_assert_msg(back_off(eventually_start), "never true: %s", #cond); \
	} while (0)

/* Sleeps the longer, the longer ago @start is. False once PATIENCE has run out. */
bool back_off(uint64_t start);

/* Sleeps for all of @ns, signals or not. */
void sleep_ns(uint64_t ns);

/* fork(), for a child that may use assertions and that dies with its parent. */
pid_t child_fork(void);

/* Reaps @pid. Returns its exit status, or 128 plus the signal that killed it. */
int child_wait(pid_t pid);

/* Kills and reaps @pid, which must not have ended in any other way. */
void child_kill(pid_t pid);

/* One process tells another that it has got somewhere. */
struct baton {
	int fds[2];
};

void baton_init(struct baton *baton);
void baton_pass(struct baton *baton);
void baton_take(struct baton *baton);

/* Zeroed memory that later children share. */
void *shared_alloc(size_t size);

/* Skips the test unless it runs as root. */
void need_root(void);

/* Takes @uid as user and only group, like a process that this user had started. */
bool become_user(uid_t uid);

/* The letter that ps shows for @pid, or 0 if there is no such process. */
char process_state(pid_t pid);

/* Whether @pid has ended, reaped or not. */
bool process_ended(pid_t pid);

/* Returns once the process or thread @pid sleeps. */
void process_await_sleep(pid_t pid);

/* Stops @pid, and returns once all its threads have stopped. */
void process_stop(pid_t pid);

/* The first number after "@field:" in the status file of @pid. */
long process_status(pid_t pid, const char *field);

/* The entries in a folder such as "fd" or "task" of @pid. */
int process_count(pid_t pid, const char *folder);

/* A file's bytes and a NUL, to be freed; NULL if it cannot be read. */
char *file_read(const char *fmt, ...) PRINTF_LIKE(1, 2);

void file_write(const char *path, const void *data, size_t size);

/* Keeps what this process writes to stderr from now on; returns all of that so far. */
void stderr_catch(void);
const char *stderr_caught(void);

#endif
