// SPDX-License-Identifier: MIT
/* A configuration that the first release took must keep loading, and mean the same. */
#include <stdio.h>
#include <unistd.h>

#include "broker/config.h"
#include "support/raw.h"
#include "util/embed.h"

EMBED(stored, "tests/unit/first-release.conf");

static struct config config;

static void load(void)
{
	int fd = sealed_memfd(stored, EMBED_SIZE(stored));
	struct detail why;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	config_init(&config);
	ck_assert_msg(!config_load(&config, path, &why), "%s", why.abi.message);
	close(fd);
}

static void assert_ids(const struct id_set *set, struct id_set wanted)
{
	ck_assert_uint_eq(set->count, wanted.count);
	ck_assert_mem_eq(set->ids, wanted.ids, wanted.count * sizeof(wanted.ids[0]));
}

static void assert_fields(const uint64_t *value, const uint64_t *wanted)
{
	for (enum field field = 0; field < FIELDS; field++)
		ck_assert_msg(value[field] == wanted[field], "field %d is %llu", field,
			      (unsigned long long)value[field]);
}

TEST(the_first_releases_settings_mean_the_same)
{
	load();
	assert_ids(&config.allow.users, (struct id_set){ 2, { 0, 4001 } });
	assert_ids(&config.allow.groups, (struct id_set){ 2, { 4101, 0 } });
	assert_ids(&config.deny.users, (struct id_set){ 1, { 4002 } });
	assert_ids(&config.admin_group, (struct id_set){ 1, { 4102 } });
	ck_assert_uint_eq(config.max_clients, 1000);
	ck_assert_uint_eq(config.max_contexts, 12);
	ck_assert_uint_eq(config.request_rate, 5000);
	ck_assert_uint_eq(config.idle_time, 300 * NSEC_PER_SEC);
	ck_assert_uint_eq(config.start_timeout, 1500 * NSEC_PER_MSEC);
	ck_assert_uint_eq(config.spin_time, 250 * NSEC_PER_USEC);
	ck_assert_uint_eq(config.submit_threads, 3);
	ck_assert(!config.batching);
	ck_assert_uint_eq(config.worker_user.uid, 4003);
	ck_assert_uint_eq(config.context_overhead, 640 * MIB);
	ck_assert_str_eq(config.nvml, "/opt/nvidia/libnvidia-ml.so.1");

	ck_assert_str_eq(config.libraries.path, "/opt/cuda#13/lib64");
	ck_assert(config.libraries.in_guarded);

	ck_assert_uint_eq(config.sim.gpus, 2);
	ck_assert_uint_eq(config.sim.arch, 80);
	ck_assert_uint_eq(config.sim.memory, 1536 * MIB);
	ck_assert_uint_eq(config.sim.threads, 5);
	ck_assert_uint_eq(config.sim.seed, 77);
	ck_assert(config.sim.strict && config.sim.mimic_driver);
	config_free(&config);
}

TEST(the_first_releases_users_get_the_same)
{
	const struct id_set in_none = { 0 }, in_both = { 2, { 4102, 4101 } };
	uint64_t value[FIELDS];
	uint64_t wanted[FIELDS] = {
		[FIELD_MEMORY] = 16 * GIB,
		[FIELD_PINNED] = 8 * GIB,
		[FIELD_CLIENTS] = 21,
		[FIELD_STREAMS] = 22,
		[FIELD_MODULES] = 23,
		[FIELD_EACH + FIELD_MEMORY] = 2 * GIB,
		[FIELD_EACH + FIELD_PINNED] = 512 * MIB,
		[FIELD_EACH + FIELD_STREAMS] = 24,
		[FIELD_EACH + FIELD_MODULES] = 25,
		[FIELD_WEIGHT] = 150,
		[FIELD_CAP] = 80,
		[FIELD_PRIORITY] = GPUPLEX_PRIORITY_LOW,
		[FIELD_SMS] = 8,
		[FIELD_WATCHDOG] = 120 * NSEC_PER_SEC,
		[FIELD_GUARD] = GUARD_YES,
		[FIELD_MAX_WEIGHT] = 400,
		[FIELD_MAX_PRIORITY] = GPUPLEX_PRIORITY_NORMAL,
		[FIELD_MAX_SMS] = 16,
		[FIELD_SPREAD] = 2,
		[FIELD_CONTEXTS] = 6,
	};

	load();
	config_user_policy(&config, 4004, &in_none, value);
	assert_fields(value, wanted);

	wanted[FIELD_MEMORY] = 1024 * GIB;
	wanted[FIELD_CAP] = 50;
	wanted[FIELD_MAX_PRIORITY] = GPUPLEX_PRIORITY_HIGH;
	wanted[FIELD_EACH + FIELD_PINNED] = 4 * MIB;
	wanted[FIELD_WATCHDOG] = 500 * NSEC_PER_MSEC;
	config_user_policy(&config, 4004, &in_both, value);
	assert_fields(value, wanted);

	wanted[FIELD_MEMORY] = wanted[FIELD_PINNED] = wanted[FIELD_CLIENTS] = 0;
	wanted[FIELD_WATCHDOG] = 3600 * NSEC_PER_SEC;
	wanted[FIELD_GUARD] = GUARD_NO;
	config_user_policy(&config, 4001, &in_both, value);
	assert_fields(value, wanted);
	config_free(&config);
}

TEST(the_first_releases_cgroups_and_contexts_get_the_same)
{
	const struct rule *rule;
	size_t matched;

	load();
	rule = config_find_cgroup(&config, "/kubepods.slice/pod7a/main", &matched);
	ck_assert_uint_eq(matched, strlen("/kubepods.slice/pod7a"));
	assert_fields(rule->value, (uint64_t[FIELDS]){ [FIELD_MEMORY] = 10 * GIB,
						       [FIELD_WATCHDOG] = 7000,
						       [FIELD_GUARD] = GUARD_NO });

	rule = config_find_context(&config, "lab-1.b_c");
	ck_assert(rule->users.everybody);
	assert_fields(rule->value,
		      (uint64_t[FIELDS]){ [FIELD_MEMORY] = 20 * GIB, [FIELD_GUARD] = GUARD_NO });
	config_free(&config);
}
