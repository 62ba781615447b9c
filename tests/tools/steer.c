// SPDX-License-Identifier: MIT
/* The commands that change a daemon, and the events that they leave. */
#include <errno.h>
#include <gpuplex.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "program.h"

static struct program gpuctl;

static uint64_t open_client(struct gpuplex **client)
{
	ck_assert_int_eq(gpuplex_open(client), 0);
	return gpuplex_attachment(*client)->client;
}

static const char *decimal(unsigned long long number)
{
	return format("%llu", number);
}

TEST(set_changes_a_live_client)
{
	struct gpuplex *client;
	uint64_t id, address;
	const json_t *row;

	use_daemon(daemon_shared());
	id = open_client(&client);
	RUN(&gpuctl, 0, GPUCTL, "set", decimal(id), "--memory", "4 mb", "--weight", "250",
	    "--priority", "high");
	assert_contains(gpuctl.out, "4.0 MiB");
	ck_assert_int_eq(gpuplex_alloc(client, 6 * MIB, &address), -EDQUOT);
	row = find_row("ps", id);
	ck_assert_int_eq(integer_at(row, "memory_limit"), 4 * MIB);
	ck_assert_int_eq(integer_at(row, "weight"), 250);
	ck_assert_str_eq(text_at(row, "priority"), "high");

	RUN(&gpuctl, 0, GPUCTL, "set", format("client:%s", decimal(id)), "--memory=none", "--json");
	ck_assert_int_eq(integer_at(json_array_get(parse_json(gpuctl.out), 0), "weight"), 250);
	ck_assert_int_eq(gpuplex_alloc(client, 6 * MIB, &address), 0);
	gpuplex_close(client);

	RUN(&gpuctl, 1, GPUCTL, "set", "999999999", "--weight=1");
	ck_assert_str_eq(gpuctl.out, "");
}

TEST(set_changes_a_user)
{
	struct gpuplex_stream *stream;
	struct gpuplex *client;
	const json_t *row;

	use_daemon(daemon_own_sim(NULL));
	open_client(&client);
	RUN(&gpuctl, 0, GPUCTL, "set", format("user:%u", getuid()), "--streams=1");
	ck_assert_int_eq(gpuplex_stream_create(client, &stream), 0);
	ck_assert_int_eq(gpuplex_stream_create(client, &stream), -EDQUOT);

	RUN(&gpuctl, 0, GPUCTL, "accounts", "--json");
	row = row_with(parse_json(gpuctl.out), "uid", getuid());
	ck_assert_int_eq(integer_at(row, "streams_limit"), 1);
	ck_assert_int_eq(integer_at(json_object_get(row, "denials"), "streams"), 1);
	gpuplex_close(client);
}

TEST(evict_fails_a_client_or_a_context)
{
	struct gpuplex *victim, *neighbour;
	uint64_t id, address;

	use_daemon(daemon_own_sim(NULL));
	id = open_client(&victim);
	open_client(&neighbour);
	RUN(&gpuctl, 0, GPUCTL, "evict", decimal(id));
	ck_assert_str_eq(gpuctl.out, "evicted 1 client\n");
	EVENTUALLY(gpuplex_alloc(victim, 1, &address) == -ECANCELED);
	ck_assert_int_eq(gpuplex_alloc(neighbour, 1, &address), 0);
	gpuplex_close(victim);

	RUN(&gpuctl, 0, GPUCTL, "evict",
	    format("context:%s", decimal(gpuplex_attachment(neighbour)->context)));
	EVENTUALLY(gpuplex_alloc(neighbour, 1, &address) == -ECANCELED);
	gpuplex_close(neighbour);
	RUN(&gpuctl, 1, GPUCTL, "evict", "999999999");
}

TEST(drain_waits_for_the_last_client)
{
	struct gpuplex *client, *late;

	use_daemon(daemon_own_sim(NULL));
	open_client(&client);
	RUN(&gpuctl, 1, GPUCTL, "drain", "--wait=0.01");
	assert_contains(gpuctl.err, "clients: 1");
	ck_assert_int_eq(gpuplex_open(&late), -EBUSY);
	RUN(&gpuctl, 0, GPUCTL, "status", "--json");
	ck_assert(json_is_true(json_object_get(parse_json(gpuctl.out), "draining")));

	START(&gpuctl, GPUCTL, "drain", "--wait");
	gpuplex_close(client);
	program_finish(&gpuctl);
	ck_assert_int_eq(gpuctl.status, 0);
	RUN(&gpuctl, 0, GPUCTL, "contexts", "--json");
	ck_assert_str_eq(gpuctl.out, "[]\n");

	RUN(&gpuctl, 0, GPUCTL, "resume");
	open_client(&late);
	gpuplex_close(late);
}

TEST(drain_takes_one_gpu)
{
	struct gpuplex *client;

	use_daemon(daemon_own_sim("[sim]\ngpus = 2\n"));
	RUN(&gpuctl, 0, GPUCTL, "drain", "--gpu=0");
	open_client(&client);
	ck_assert_uint_eq(gpuplex_attachment(client)->gpu, 1);
	RUN(&gpuctl, 0, GPUCTL, "drain", "--gpu=0", "--wait");
	gpuplex_close(client);

	RUN(&gpuctl, 1, GPUCTL, "drain", "--gpu=2");
	assert_contains(gpuctl.err, "no GPU 2");
}

TEST(config_is_checked_and_reloaded)
{
	static const char bad[] = "[daemon]\n\nmax_cleints = 9\n";
	struct gpuplex *client;
	const char *path, *good = format("[user %u]\nmemory = 2G\n", getuid());
	uint64_t id;

	use_daemon(daemon_own_sim("[daemon]\n"));
	RUN(&gpuctl, 0, GPUCTL, "status", "--json");
	path = format("%s", text_at(parse_json(gpuctl.out), "config"));
	id = open_client(&client);

	file_write(path, bad, strlen(bad));
	RUN(&gpuctl, 1, GPUCTL, "config", "check");
	assert_contains(gpuctl.err, format("%s:3", path));
	RUN(&gpuctl, 1, GPUCTL, "config", "reload");
	assert_contains(gpuctl.err, "max_clients");

	file_write(path, good, strlen(good));
	RUN(&gpuctl, 0, GPUCTL, "--device=/no/daemon", "config", "check", path);
	RUN(&gpuctl, 0, GPUCTL, "config", "reload");
	ck_assert_int_eq(integer_at(find_row("ps", id), "memory_limit"), 2 * GIB);
	gpuplex_close(client);
}

TEST_LOOP(events_follows_until_the_daemon_goes, 2)
{
	static struct program follower;
	struct gpuplex *client;
	struct daemon daemon;
	uint64_t id, address;
	const json_t *events;

	daemon_start(&daemon, &(struct daemon_options){ .backend = "sim" });
	use_daemon(&daemon);
	START(&follower, GPUCTL, "events", "--follow", _i ? "--json" : NULL);
	id = open_client(&client);
	ck_assert_int_eq(gpuplex_alloc(client, 6 * MIB, &address), 0);
	RUN(&gpuctl, 0, GPUCTL, "set", decimal(id), "--memory=2M");
	ck_assert_int_eq(gpuplex_alloc(client, 6 * MIB, &address), -EDQUOT);
	program_await(&follower, _i ? "\"error\":\"EDQUOT\"" : "EDQUOT: ");
	gpuplex_close(client);
	program_await(&follower, _i ? "\"type\":\"finished\"" : "peak memory 6.0 MiB\n");

	RUN(&gpuctl, 0, GPUCTL, "events", "--json", "--after=1");
	events = parse_json(gpuctl.out);
	ck_assert_uint_eq(json_array_size(events), 2);
	ck_assert_str_eq(text_at(json_array_get(events, 0), "type"), "denied");
	ck_assert_int_eq(integer_at(json_array_get(events, 1), "client"), id);
	ck_assert_int_eq(integer_at(json_array_get(events, 1), "peak_memory"), 6 * MIB);

	/* As a script does that has outlived a daemon. */
	RUN(&gpuctl, 0, GPUCTL, "events", "--json", "--after=500");
	ck_assert_uint_eq(json_array_size(parse_json(gpuctl.out)), 3);
	assert_contains(gpuctl.err, "no event 500");

	daemon_stop(&daemon);
	program_finish(&follower);
	ck_assert_int_eq(follower.status, 3);
}
