// SPDX-License-Identifier: MIT
/* The configuration file. */
#include "broker/config.h"

#include <stdio.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "support/raw.h"

static void seed(fuzz_sink *sink)
{
	static const char *const seeds[] = {
		"[daemon]\nmax_clients = 100\nmax_contexts=8\nidle_time = 5m # warm\r\n"
		"start_timeout = 1.5s\nspin_time = 100us\nsubmit_threads = 2\nworker_user = 0\n",
		"\xef\xbb\xbf; a comment\n  [SIM]\ngpus = 2\narch = sm_80\nmemory = 1.5GiB\n"
		"threads = 3\nseed = 7\nstrict = yes\nmimic_driver: off\n",
		"[context lab]\nusers = root, 1000\nusers = 1001\nguard = yes\nsms = 8\n",
		"[daemon]\nallow = root, @root\ndeny = 7\nadmin_group = 0\nbatching = no\n"
		"context_overhead = auto\nnvml = no\n[libraries]\npath = /usr/lib\nin_guarded = yes\n",
		"[user *]\nmemory = 1G\npinned = 64M\nclients = 4\nstreams = 9\nmodules = none\n"
		"max_weight = 200\nmax_priority = high\nmax_sms = 4\nspread = 2\ncontexts = 3\n"
		"[user root]\nclient_memory = 2M\nclient_pinned = 1M\nclient_streams = 1\n",
		"[group 0]\nweight = 50\ncap = 25%\npriority = low\nwatchdog = 2s\n"
		"[cgroup /a.slice/*]\nclient_modules = 2\n[cgroup /a*]\nweight = 7\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		sink(seeds[i], strlen(seeds[i]));
}

static void look_up(const struct config *config)
{
	static const char cgroup[] = "/a.slice/b.service/c";
	static const struct id_set groups = { .count = 1 };
	uint64_t value[FIELDS] = { 0 };
	size_t matched;

	config_user_policy(config, 0, &groups, value);
	ck_assert(value[FIELD_WEIGHT] <= GPUPLEX_MAX_WEIGHT && value[FIELD_CAP] <= 100);
	if (config_find_cgroup(config, cgroup, &matched))
		ck_assert_uint_le(matched, strlen(cgroup));
}

static bool run(const void *data, size_t size)
{
	int fd = sealed_memfd(data, size), err;
	struct config config;
	struct detail why;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	config_init(&config);
	err = config_load(&config, path, &why);
	if (err) {
		fuzz_refusal(err, &why);
		assert_contains(why.abi.message, path);
	} else {
		ck_assert(config.max_clients && config.max_contexts && config.submit_threads);
		look_up(&config);
		ck_assert(config.sim.gpus && config.sim.gpus <= GPUPLEX_MAX_GPUS);
	}
	config_free(&config);
	close(fd);
	return !err;
}

const struct fuzz_target fuzz_config = { "config", seed, 6, run };
