// SPDX-License-Identifier: MIT
/* What the daemon adds to gpuctl devices. The rest needs real devices, and is in tests/vm. */
#include "devices.h"

#include <gpuplex.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/embed.h"

EMBED(mock_nvml, MOCK_NVML);

static struct program gpuctl;

TEST(devices_shows_what_is_free)
{
	struct gpuplex *client;
	const json_t *row;
	uint64_t address;

	use_daemon(daemon_own_sim("[sim]\ngpus = 2\nmemory = 1G\n"));
	ck_assert_int_eq(gpuplex_connect(NULL, &client), 0);
	ck_assert_int_eq(gpuplex_attach(client, 1, NULL, 0), 0);
	ck_assert_int_eq(gpuplex_alloc(client, 8 * MIB, &address), 0);

	RUN(&gpuctl, 0, GPUCTL, "devices", "--json");
	ck_assert_int_eq(integer_at(row_with(parse_json(gpuctl.out), "index", 0), "free"), GIB);
	row = row_with(parse_json(gpuctl.out), "index", 1);
	ck_assert_int_eq(integer_at(row, "used"), 8 * MIB);
	ck_assert_int_eq(integer_at(row, "free"), GIB - 8 * MIB - integer_at(row, "overhead"));
	ck_assert(json_is_array(json_object_get(row, "processes")));
	gpuplex_close(client);
}

static void write_text(const char *path, const char *text)
{
	file_write(path, text, strlen(text));
}

static const json_t *processes_on(unsigned int gpu)
{
	RUN(&gpuctl, 0, GPUCTL, "devices", "--json");
	return json_object_get(row_with(parse_json(gpuctl.out), "index", gpu), "processes");
}

void start_with_direct_user(struct daemon *daemon, const char *config)
{
	daemon_prepare(daemon, &(struct daemon_options){ .backend = "sim" });
	file_write(format("%s/nvml.so", daemon->dir), mock_nvml, EMBED_SIZE(mock_nvml));
	write_text(format("%s/config", daemon->dir),
		   format("[sim]\ngpus = 2\n[daemon]\nnvml = %s/nvml.so\n%s", daemon->dir, config));
	write_text(format("%s/nvml-processes", daemon->dir),
		   format("1 %d %d\n", getpid(), 70 << 20));
	daemon_spawn(daemon);
	daemon_await(use_daemon(daemon));
	EVENTUALLY(row_with(processes_on(1), "pid", getpid()));
}

TEST(a_process_that_uses_a_gpu_directly_is_named)
{
	struct daemon daemon;

	ck_assert_int_eq(prctl(PR_SET_NAME, "miner\033[2J"), 0);
	start_with_direct_user(&daemon, "");
	ck_assert_uint_eq(json_array_size(processes_on(0)), 0);
	RUN(&gpuctl, 0, GPUCTL, "devices");
	assert_contains(gpuctl.out, "  70.0 MiB  miner\\x1b[2J\n");
	RUN(&gpuctl, 0, GPUCTL, "metrics");
	assert_contains(gpuctl.out, "\ngpuplex_gpu_memory_direct_bytes{gpu=\"1\"} 73400320\n");
	RUN(&gpuctl, 0, GPUCTL, "doctor");
	assert_contains(gpuctl.out, "use a GPU directly: 1\n");
	daemon_stop(&daemon);
}
