// SPDX-License-Identifier: MIT
#include <errno.h>
#include <gpuplex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "program.h"
#include "support/kernels.h"

static const char *const listings[] = { "status", "ps", "contexts", "accounts", "events" };

static struct program gpuctl;

TEST(the_version_needs_no_daemon)
{
	RUN(&gpuctl, 0, GPUCTL, "--version");
	ck_assert_str_eq(gpuctl.out, "gpuctl " GPUPLEX_RELEASE "\n");
}

static const struct {
	const char *args[3];
	const char *complaint;
} misuses[] = {
	{ { NULL }, "no command given" },
	{ { "pss\033[2J" }, "'pss\\x1b[2J' is not a command" },
	{ { "ps", "--jsno" }, "--jsno" },
	{ { "ps", "extra" }, "Too many arguments" },
	{ { "ps", "--device=" }, "is not a path" },
	{ { "status", "--timeout=0" }, "number of seconds" },
	{ { "status", "--timeout=nan" }, "number of seconds" },
	{ { "status", "--timeout=5x" }, "number of seconds" },
	{ { "status", "--timeout=25h" }, "number of seconds" },
	{ { "set", "--weight=5" }, "no target given" },
	{ { "set", "0" }, "is not a client's id" },
	{ { "set", "pod:7" }, "is not a client's id" },
	{ { "set", "user:no such user" }, "is not a user" },
	{ { "set", "1", "--cap=101%" }, "from 1 to 100" },
	{ { "set", "1", "--watchdog=5" }, "is not a time" },
	{ { "evict", "1", "2" }, "Too many arguments" },
	{ { "evict", "context:" }, "is not a client's id" },
	{ { "drain", "--wait=soon" }, "number of seconds" },
	{ { "resume", "--wait" }, "--wait" },
	{ { "config" }, "check or reload" },
	{ { "config", "reload", "file" }, "Too many arguments" },
	{ { "top", "--sort=size" }, "is not a column" },
	{ { "top" }, "needs a terminal" },
	{ { "metrics", "--listen=:9400" }, "HOST:PORT" },
	{ { "metrics", "--listen=::1:9400" }, "[IPV6]:PORT" },
	{ { "metrics", "--listen=65536" }, "from 0 to 65535" },
};

TEST_LOOP(bad_usage_exits_with_2, ARRAY_SIZE(misuses))
{
	RUN(&gpuctl, 2, GPUCTL, misuses[_i].args[0], misuses[_i].args[1], misuses[_i].args[2]);
	assert_contains(gpuctl.err, misuses[_i].complaint);
	ck_assert_str_eq(gpuctl.out, "");
}

TEST_LOOP(no_daemon_exits_with_3, ARRAY_SIZE(listings))
{
	char path[256];

	snprintf(path, sizeof(path), "%s/no\nnode%d", use_daemon(daemon_shared())->dir, _i);
	RUN(&gpuctl, 3, GPUCTL, "--device", path, listings[_i], "--json");
	assert_contains(gpuctl.err, "no\\nnode");
	ck_assert_str_eq(gpuctl.out, "");

	file_write(path, "", 0);
	RUN(&gpuctl, 3, GPUCTL, listings[_i], "--device", path);
	assert_contains(gpuctl.err, "not a gpuplex node");
}

TEST(status_describes_the_daemon)
{
	const struct daemon *daemon = use_daemon(daemon_shared());
	const json_t *status;

	RUN(&gpuctl, 0, GPUCTL, "status", "--json");
	status = parse_json(gpuctl.out);
	ck_assert_str_eq(text_at(status, "device"), daemon->path);
	ck_assert_str_eq(text_at(status, "release"), GPUPLEX_RELEASE);
	ck_assert(backend_is(text_at(status, "backend")));
	ck_assert_int_eq(integer_at(status, "pid"), daemon->pid);
	ck_assert_int_eq(integer_at(status, "abi"), GPUPLEX_ABI_VERSION);
	ck_assert_int_ge(integer_at(status, "gpus"), 1);
	ck_assert(json_is_null(json_object_get(status, "start_error")));
	ck_assert_uint_eq(json_array_size(json_object_get(status, "nodes")),
			  node_is("socket") ? 1 : 2);

	RUN(&gpuctl, 0, GPUCTL, "status");
	assert_contains(gpuctl.out, daemon->socket);
	ck_assert_ptr_null(strstr(gpuctl.out, "Start error"));
}

TEST(a_closed_output_is_a_failure)
{
	use_daemon(daemon_shared());
	RUN(&gpuctl, 1, "/bin/sh", "-c", "exec \"$0\" status >&-", test_product(GPUCTL));
	assert_contains(gpuctl.err, "cannot write the output");
}

TEST(status_shows_why_workers_do_not_start)
{
	struct gpuplex *client;
	struct daemon daemon;
	struct rlimit stack;

	daemon_start(&daemon, &(struct daemon_options){ .backend = "sim" });
	/* The daemon's own stack has grown already, but no worker can start on one page. */
	ck_assert_int_eq(prlimit(daemon.pid, RLIMIT_STACK, NULL, &stack), 0);
	ck_assert_int_eq(
		prlimit(daemon.pid, RLIMIT_STACK, &(struct rlimit){ 4096, stack.rlim_max }, NULL),
		0);
	ck_assert_int_eq(gpuplex_connect(daemon.path, &client), 0);
	ck_assert_int_eq(gpuplex_attach(client, -1, NULL, 0), -ENODEV);
	gpuplex_close(client);

	RUN(&gpuctl, 0, GPUCTL, "status", "--device", daemon.path, "--json");
	ck_assert_int_ge(integer_at(parse_json(gpuctl.out), "start_failures"), 1);
	assert_contains(text_at(parse_json(gpuctl.out), "start_error"), "signal");
	RUN(&gpuctl, 0, GPUCTL, "status", "--device", daemon.path);
	assert_contains(gpuctl.out, "Start error");
	ck_assert_int_eq(prlimit(daemon.pid, RLIMIT_STACK, &stack, NULL), 0);
	daemon_stop(&daemon);
}

TEST_LOOP(a_stopped_daemon_does_not_hang_status, 2)
{
	struct daemon daemon;

	if (_i && access("/dev/fuse", R_OK | W_OK))
		test_skip("/dev/fuse does not open");
	daemon_start(&daemon, &(struct daemon_options){ .node = _i ? "fuse" : "socket" });
	process_stop(daemon.pid);
	RUN(&gpuctl, 3, GPUCTL, "status", "--device", daemon.path, "--timeout",
	    _i ? "0.2" : "200ms");
	assert_contains(gpuctl.err, "did not answer within 0.2 s");

	kill(daemon.pid, SIGCONT);
	RUN(&gpuctl, 0, GPUCTL, "status", "--device", daemon.path, "--timeout", "60");
	daemon_stop(&daemon);
}

TEST(ps_shows_what_a_client_holds)
{
	struct gpuplex_module *module;
	struct gpuplex_stream *stream;
	struct gpuplex *client;
	uint64_t address, id;
	const json_t *row;

	use_daemon(daemon_shared());
	ck_assert_int_eq(gpuplex_open(&client), 0);
	ck_assert_int_eq(gpuplex_alloc(client, 6 * MIB, &address), 0);
	ck_assert_int_eq(gpuplex_stream_create(client, &stream), 0);
	ck_assert_int_eq(gpuplex_module_load(client, basic_ptx().data, basic_ptx().size, &module),
			 0);
	id = gpuplex_attachment(client)->client;

	EVENTUALLY(integer_at(row = find_row("ps", id), "modules") == 1);
	ck_assert_int_eq(integer_at(row, "pid"), getpid());
	ck_assert_int_eq(integer_at(row, "uid"), getuid());
	ck_assert_int_eq(integer_at(row, "context"), gpuplex_attachment(client)->context);
	ck_assert_int_eq(integer_at(row, "memory"), 6 * MIB);
	ck_assert_int_eq(integer_at(row, "streams"), 1);
	ck_assert_str_eq(text_at(row, "state"), "attached");
	RUN(&gpuctl, 0, GPUCTL, "ps");
	assert_contains(gpuctl.out, " 6.0 MiB ");
	assert_contains(gpuctl.out, " normal ");

	/* A refused request is the last error, and leaves the client attached. */
	ck_assert_int_eq(gpuplex_free(client, address + 1), -EFAULT);
	EVENTUALLY(!json_is_null(json_object_get(row = find_row("ps", id), "error")));
	ck_assert_str_eq(text_at(row, "error"), "EFAULT");
	ck_assert_str_eq(text_at(row, "state"), "attached");

	gpuplex_close(client);
	EVENTUALLY(!find_row("ps", id));
}

TEST(a_dead_worker_shows_in_ps)
{
	struct gpuplex *client;
	const json_t *row;

	use_daemon(daemon_shared());
	ck_assert_int_eq(gpuplex_connect(NULL, &client), 0);
	ck_assert_int_eq(gpuplex_attach(client, -1, NULL, GPUPLEX_ATTACH_PRIVATE), 0);
	row = find_row("contexts", gpuplex_attachment(client)->context);
	ck_assert_str_eq(text_at(row, "sharing"), "private");
	ck_assert_int_eq(process_status((pid_t)integer_at(row, "pid"), "PPid"),
			 daemon_shared()->pid);

	ck_assert_int_eq(kill((pid_t)integer_at(row, "pid"), SIGKILL), 0);
	EVENTUALLY(
		!strcmp(text_at(row = find_row("ps", gpuplex_attachment(client)->client), "state"),
			"failed"));
	ck_assert_str_eq(text_at(row, "error"), "ECANCELED");

	RUN(&gpuctl, 0, GPUCTL, "events", "--json");
	row = row_with(parse_json(gpuctl.out), "context", gpuplex_attachment(client)->context);
	ck_assert_str_eq(text_at(row, "type"), "context-lost");
	ck_assert_int_eq(integer_at(row, "uid"), getuid());
	gpuplex_close(client);
}

TEST(contexts_shows_a_named_context_until_it_is_idle)
{
	struct gpuplex *client;
	const json_t *row;
	uint64_t id;

	use_daemon(daemon_shared());
	ck_assert_int_eq(gpuplex_connect(NULL, &client), 0);
	ck_assert_int_eq(gpuplex_attach(client, -1, "night-shift", 0), 0);
	id = gpuplex_attachment(client)->context;

	row = find_row("contexts", id);
	ck_assert_str_eq(text_at(row, "name"), "night-shift");
	ck_assert_str_eq(text_at(row, "state"), "active");
	ck_assert_int_eq(integer_at(row, "clients"), 1);
	RUN(&gpuctl, 0, GPUCTL, "contexts");
	assert_contains(gpuctl.out, "  night-shift\n");

	gpuplex_close(client);
	EVENTUALLY(!strcmp(text_at(find_row("contexts", id), "state"), "idle"));
}

static const struct {
	const char *name, *in_table, *in_json;
} names[] = {
	{ "\"a\", 'b' %s\\", "  \"a\", 'b' %s\\\\\n", "\"a\", 'b' %s\\" },
	{ "one\ntwo\r", "  one\\ntwo\\r\n", "one\ntwo\r" },
	{ "\033[2J\xc2\x9b", "  \\x1b[2J\\xc2\\x9b\n", "\033[2J\xc2\x9b" },
	{ "bad\xff\xe6\x97", "  bad\\xff\\xe6\\x97\n", "bad\\xff\\xe6\\x97" },
	{ "日本語", "  日本語\n", "日本語" },
};

TEST_LOOP(a_process_name_stays_text, ARRAY_SIZE(names))
{
	struct gpuplex *client;
	bool plain = true;
	uint64_t id;

	use_daemon(daemon_shared());
	ck_assert_int_eq(prctl(PR_SET_NAME, names[_i].name), 0);
	ck_assert_int_eq(gpuplex_open(&client), 0);
	id = gpuplex_attachment(client)->client;

	ck_assert_str_eq(text_at(find_row("ps", id), "command"), names[_i].in_json);
	RUN(&gpuctl, 0, GPUCTL, "ps", "--json");
	for (const char *c = gpuctl.out; *c; c++)
		plain &= *c == '\n' || (*c >= ' ' && *c <= '~');
	ck_assert(plain);

	RUN(&gpuctl, 0, GPUCTL, "ps");
	assert_contains(gpuctl.out, names[_i].in_table);

	gpuplex_close(client);
	EVENTUALLY(!find_row("ps", id));
	RUN(&gpuctl, 0, GPUCTL, "events");
	assert_contains(gpuctl.out,
			format("%.*s ", (int)strlen(names[_i].in_table) - 1, names[_i].in_table));
}

TEST(ps_shows_the_cgroup)
{
	char *own = file_read("/proc/self/cgroup");
	struct gpuplex *client;
	const char *path;

	if (!own || !*own)
		test_skip("this machine has no cgroups");
	use_daemon(daemon_shared());
	ck_assert_int_eq(gpuplex_open(&client), 0);
	path = format("%s", text_at(find_row("ps", gpuplex_attachment(client)->client), "cgroup"));
	assert_contains(own, format(":%s\n", path));
	free(own);
	RUN(&gpuctl, 0, GPUCTL, "ps", "--wide");
	assert_contains(gpuctl.out, format("  %s\n", path));
	gpuplex_close(client);
}
