// SPDX-License-Identifier: MIT
/* Processes that use a GPU directly, as a mock of NVML reports them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "policy/rig.h"
#include "util/embed.h"

EMBED(mock_nvml, MOCK_NVML);

static struct daemon watched;
static struct raw raw;

static void report(unsigned int gpu, pid_t pid, uint64_t mib)
{
	char line[80], fresh[160];

	snprintf(line, sizeof(line), "%u %d %" PRIu64 "\n", gpu, pid, mib * MIB);
	snprintf(fresh, sizeof(fresh), "%s", daemon_file(&watched, "fresh"));
	file_write(fresh, line, strlen(line));
	ck_assert_int_eq(rename(fresh, daemon_file(&watched, "nvml-processes")), 0);
}

static void start(bool with_library)
{
	char config[256];

	daemon_prepare(&watched, &(struct daemon_options){ .backend = "sim" });
	subject = &watched;
	if (with_library)
		file_write(daemon_file(&watched, "nvml.so"), mock_nvml, EMBED_SIZE(mock_nvml));
	snprintf(config, sizeof(config), "[daemon]\nnvml = %s\n[sim]\ngpus = 2\nmemory = 100M\n",
		 daemon_file(&watched, "nvml.so"));
	rig_write_config(config);
	report(0, getpid(), 70);
	daemon_spawn(&watched);
	daemon_await(&watched);
	raw_open(&admin, &watched);
}

TEST_ONCE(a_direct_user_is_listed_avoided_and_named_when_memory_runs_out)
{
	struct gpuplex_ioc_list_process process = {};
	char *maps;

	prctl(PR_SET_NAME, "miner");
	start(true);
	EVENTUALLY(!raw_ioctl(&admin, GPUPLEX_IOC_LIST_PROCESS, &process));
	ck_assert(process.pid == (uint32_t)getpid() && process.uid == geteuid());
	ck_assert(process.memory == 70 * MIB && process.gpu == 0);
	ck_assert_str_eq(process.command, "miner");
	assert_errno(raw_ioctl(&admin, GPUPLEX_IOC_LIST_PROCESS, &process), ENOENT);
	ck_assert(gpu_state(0).direct == 70 * MIB && gpu_state(0).free == 30 * MIB);
	ck_assert(gpu_state(1).flags & GPUPLEX_GPU_MONITORED);

	raw_connect(&raw, subject);
	ck_assert_uint_eq(raw.attach.gpu, 1);
	report(1, getpid(), 80);
	EVENTUALLY(gpu_state(1).direct);
	assert_errno(raw_try_alloc(&raw, 40 * MIB), ENOMEM);
	assert_contains(raw_why.abi.message, "outside gpuplex hold 80 MiB: miner, pid");
	report(1, getpid(), 10);
	EVENTUALLY(!raw_try_alloc(&raw, 40 * MIB));

	maps = file_read("/proc/%d/maps", watched.pid);
	ck_assert(maps && !strstr(maps, "nvml.so"));
	free(maps);
	daemon_stop(&watched);
}

TEST_ONCE(what_a_worker_holds_beyond_its_clients_memory_is_overhead)
{
	start(true);
	raw_connect(&raw, subject);
	raw_alloc(&raw, 8 * MIB);
	report(raw.attach.gpu, raw_worker(&raw), 20);
	EVENTUALLY(raw_find_context(&admin, raw.attach.context).overhead == 12 * MIB);
	ck_assert_uint_eq(account_of(&admin, TARGET(USER, .id = geteuid())).usage.memory, 20 * MIB);
	assert_errno(IOCTL(&admin, LIST_PROCESS, list_process), ENOENT);
	daemon_stop(&watched);
}

TEST_ONCE(a_library_that_hangs_holds_nobody_up_for_long)
{
	start(true);
	file_write(daemon_file(&watched, "nvml-hangs"), "", 0);
	sleep_ns(100 * NSEC_PER_MSEC);
	for (int i = 0; i < 500; i++)
		gpu_state(0);
	assert_serves(subject);
	daemon_stop(&watched);
}

static bool log_has(const char *text)
{
	char *log = daemon_log(&watched);
	bool found = log && strstr(log, text);

	free(log);
	return found;
}

TEST_ONCE(a_missing_library_is_logged_and_done_without)
{
	start(false);
	EVENTUALLY(log_has("for want of NVML"));
	ck_assert(!(gpu_state(0).flags & GPUPLEX_GPU_MONITORED));
	assert_serves(subject);
	daemon_stop(&watched);
}
