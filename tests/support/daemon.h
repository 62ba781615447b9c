/* SPDX-License-Identifier: MIT */
/*
 * Real daemons for tests, each in a temporary folder. However a test ends, no daemon,
 * mount or folder outlives the program, and a sanitizer's report in a daemon's log fails it.
 *
 * GPUPLEX_TEST_NODE is socket (the default), fuse, cuse or kmod.
 * GPUPLEX_TEST_BACKEND is sim (the default) or cuda.
 */
#ifndef TESTS_DAEMON_H
#define TESTS_DAEMON_H

#include <sys/resource.h>

#include "support/process.h"

/**
 * struct daemon_limit - a resource limit to start with
 * @resource: RLIMIT_*
 * @value: left alone if its hard limit is 0
 */
struct daemon_limit {
	int resource;
	struct rlimit value;
};

/**
 * struct daemon_options - how a daemon differs from the shared one; zero is the default
 * @config: text of its configuration file
 * @node: overrides GPUPLEX_TEST_NODE
 * @backend: overrides GPUPLEX_TEST_BACKEND
 * @uid: run as this user, which needs root; on a socket, unless @node is set
 * @limit: a resource limit
 * @env: one more "NAME=value" for its environment
 * @log_fd: its stderr, in place of the log file
 * @program: the path of another build of gpuplexd
 */
struct daemon_options {
	const char *config;
	const char *node;
	const char *backend;
	uid_t uid;
	struct daemon_limit limit;
	const char *env;
	int log_fd;
	const char *program;
};

/**
 * struct daemon - a daemon under test
 * @pid: 0 while it does not run
 * @path: its node: what to open, and the value for GPUPLEX_DEVICE
 * @socket: its socket node, which it serves in any case
 * @dir: its folder, which any user may enter and a test may use
 * @options: what it was given, with the defaults filled in
 */
struct daemon {
	pid_t pid;
	char path[108];
	char socket[108];
	char dir[96];
	struct daemon_options options;
};

/* The daemon that all of a program's tests share. Leave it and its shared context unharmed. */
const struct daemon *daemon_shared(void);

/* Starts a daemon for this test alone, and returns once it answers. @options may be NULL. */
void daemon_start(struct daemon *daemon, const struct daemon_options *options);

/* Sends SIGTERM, and checks that the daemon exits with 0 and removes its nodes. */
void daemon_stop(struct daemon *daemon);

/* Starts the test's one daemon of its own, and stops it as above when the test has passed. */
const struct daemon *daemon_own(const struct daemon_options *options);

/* The same on the simulator, whatever the other tests run on. @config may be NULL. */
const struct daemon *daemon_own_sim(const char *config);

/* Like daemon_own(), for a daemon that must not be root's. Root goes on as that daemon's user. */
const struct daemon *daemon_own_unprivileged(struct daemon_options options);

/* The steps of daemon_start(). A daemon that has been reaped can be spawned again. */
void daemon_prepare(struct daemon *daemon, const struct daemon_options *options);
void daemon_spawn(struct daemon *daemon);
void daemon_await(const struct daemon *daemon);

/* daemon_own() for one that is prepared, and whose folder the test has added to. */
const struct daemon *daemon_adopt(const struct daemon *prepared);

/* Sends @signal unless it is 0, and returns what child_wait() does. */
int daemon_reap(struct daemon *daemon, int signal);

/* The path of @name in its folder; good until the next call. */
const char *daemon_file(const struct daemon *daemon, const char *name);

/* What the daemon and its workers have logged so far; to be freed. */
char *daemon_log(const struct daemon *daemon);

/* Whether the tests run on this back end, or over this node. */
bool backend_is(const char *name);
bool node_is(const char *name);

/* A test that the choice of node cannot affect: it runs in the pass over sockets alone. */
#define TEST_ONCE(name) TEST_LOOP(name, node_is("socket"))

/* Whether something is mounted on @path. */
bool is_mounted(const char *path);

#endif
