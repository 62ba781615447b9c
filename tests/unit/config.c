// SPDX-License-Identifier: MIT
#include "broker/config.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/test.h"
#include "util/units.h"

static struct config config;
static struct detail why;

static int load_bytes(const char *text, size_t size)
{
	int fd = memfd_create("config", 0);
	char path[32];

	ck_assert_int_eq(write(fd, text, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	config_init(&config);
	return config_load(&config, path, &why);
}

static int load(const char *text)
{
	return load_bytes(text, strlen(text));
}

static const char *const spellings[] = {
	"[daemon]\n\xc2\xa0 idle_time\xc2\xa0=\xc2\xa0\"90 s\"\n[sim]\nmemory = '1.5G'\nstrict = yes\n"
	"arch = 80\n[context lab]\nusers = \"root, 4321\"\n",
	"[daemon]\nidle_time = 90s\n[sim]\nmemory = 1536M\nstrict = yes\narch = 80\n"
	"[context lab]\nusers = root, 4321\n",
	"\xef\xbb\xbf[Daemon]\r\nIDLE_TIME=1.5 m\r\n\r\n[SIM]\r\nMemory: 1.5GiB\r\nstrict=ON\r\n"
	"arch=sm_80\r\n[ context  lab ]\r\nusers=0 4321",
	"[daemon]\ridle_time = 90s\r[sim]\rmemory = 1.5g\rstrict = 1\rarch = 80\r"
	"[context lab]\rusers = root, 4321\r",
	"# a comment\n  [daemon] ; another\n\tidle_time = 90000ms # trailing\n  [sim]\n"
	"    memory = 1536 mb ;x\n    strict = true\n    arch = 80\n"
	"[context lab]\n  users = root,\n  users = 4321\n",
};

TEST_LOOP(every_spelling_of_a_configuration_means_the_same, ARRAY_SIZE(spellings))
{
	const struct rule *lab;

	ck_assert_msg(!load(spellings[_i]), "%s", why.abi.message);
	ck_assert_uint_eq(config.idle_time, 90 * NSEC_PER_SEC);
	ck_assert_uint_eq(config.sim.memory, 1536 * MIB);
	ck_assert_uint_eq(config.sim.arch, 80);
	ck_assert(config.sim.strict);
	lab = config_find_context(&config, "lab");
	ck_assert(id_set_has(&lab->users.users, 0) && id_set_has(&lab->users.users, 4321));
	ck_assert_uint_eq(lab->users.users.count, 2);
	config_free(&config);
}

static const char *const mistakes[][2] = {
	{ "[daemon]\n\nidle_tim = 1s\n",
	  ":3: [daemon] has no key \"idle_tim\"; did you mean idle_time?" },
	{ "[daemon]\ncolour = red\n", "has no key \"colour\"; it has max_clients" },
	{ "[user *]\nmem = 1G\n", "did you mean memory?" },
	{ "[user *]\nMax-Priority = high\n", "did you mean max_priority?" },
	{ "[user *]\nwieght = 1\n", "did you mean weight?" },
	{ "[daemon]\nmemory = 1G\n", ":2: \"memory\" belongs in [user *]" },
	{ "[deamon]\n", ":1: there is no section \"deamon\"; did you mean daemon?" },
	{ "[users]\n", "did you mean user?" },
	{ "[user]\n", "write [user *] or [user NAME]" },
	{ "[user no-such-user]\n", "there is no user \"no-such-user\"" },
	{ "[group no-such-group]\n", "there is no group" },
	{ "[cgroup kubepods]\n", "write [cgroup /PATTERN]" },
	{ "[user root\n", "lacks its ]" },
	{ "[user *]\nmemory = 0\n", "for no limit, write none" },
	{ "[user *]\nmemory = 8\n", "add a unit" },
	{ "[user *]\ncap = 0.5\n", "not a whole percentage" },
	{ "[user *]\ncap = 101%\n", "is not from 1 to 100" },
	{ "[user *]\npriority = hihg\n", "did you mean high?" },
	{ "[daemon]\nallow =\n", "name a user" },
	{ "idle_time = 1s\n", ":1: \"idle_time\" belongs in [daemon]" },
	{ "[daemon]\nidle_time = 60\n", ":2: idle_time: \"60\" is not a time such as" },
	{ "[daemon]\nmax_clients = 0\n", ":2: max_clients: 0 is not from 1 to" },
	{ "[daemon]\nmax_clients = -1\n", "\"-1\" is not a whole number" },
	{ "[daemon]\nmax_clients = 1,000\n", "\"1,000\" is not a whole number" },
	{ "[daemon]\nworker_user = no-such-user\n", "there is no user \"no-such-user\"" },
	{ "[sim]\nmemory = 99999999999T\n", "is not a size" },
	{ "[sim]\nstrict = maybe\n", "neither yes nor no" },
	{ "[sim]\nstrict\nbad = 1\n", ":2: expected [section] or key = value" },
	{ "[sim] gpus = 2\n", ":1: a [section] needs a line of its own" },
	{ "[context]\nusers = root\n", "write [context NAME]" },
	{ "[context 7]\n", "would be taken for a context's id" },
	{ "[daemon]\ndeny = root;nobody\n", "there is no user \"root;nobody\"" },
	{ "[context a/b]\nusers = root\n", "write [context NAME]" },
};

TEST_LOOP(a_mistake_is_named_with_its_line, ARRAY_SIZE(mistakes))
{
	ck_assert_int_eq(load(mistakes[_i][0]), -EINVAL);
	ck_assert_msg(strstr(why.abi.message, mistakes[_i][1]), "%s", why.abi.message);
	config_free(&config);
}

TEST(a_user_gets_the_defaults_then_their_groups_then_their_own)
{
	const struct id_set in_both = { 2, { 71, 70 } }, in_none = { 0 };
	uint64_t value[FIELDS];

	ck_assert_int_eq(load("[user 7]\nmemory = none\n[group 70]\nmemory = 2G\ncap = 30 %\n"
			      "[user @71]\ncap = 40\n[user *]\nmemory = 1G\nweight = 5\n"),
			 0);
	config_user_policy(&config, 8, &in_none, value);
	ck_assert(value[FIELD_MEMORY] == GIB && !value[FIELD_CAP] && value[FIELD_WEIGHT] == 5);
	config_user_policy(&config, 8, &in_both, value);
	ck_assert(value[FIELD_MEMORY] == 2 * GIB && value[FIELD_CAP] == 40);
	config_user_policy(&config, 7, &in_both, value);
	ck_assert(!value[FIELD_MEMORY] && value[FIELD_WEIGHT] == 5);
	config_free(&config);
}

TEST(a_cgroup_pattern_matches_whole_names_from_the_root)
{
	static const char *const paths[][2] = {
		{ "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12.slice/a.scope",
		  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12.slice" },
		{ "/slurm/job_7", "/slurm/job_7" },
		{ "/slurm/job_7/step_0/task_1", "/slurm/job_7" },
		{ "/slurm/job_x", "" },
		{ "/slurm", "" },
		{ "/other/slurm/job_7", "" },
		{ "/", "" },
		{ "", "" },
	};

	ck_assert_int_eq(load("[cgroup /kubepods.slice/kubepods-*.slice/kubepods-*-pod*.slice]\n"
			      "[cgroup /slurm/job_[0-9]*]\n"),
			 0);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		size_t matched = 0;

		ck_assert_int_eq(!config_find_cgroup(&config, paths[i][0], &matched),
				 !*paths[i][1]);
		ck_assert_uint_eq(matched, strlen(paths[i][1]));
	}
	config_free(&config);
}

TEST(long_comments_are_read_and_long_values_and_utf16_refused)
{
	static const char utf16[] = "\xff\xfe[\0s\0i\0m\0]\0";
	char text[1024];

	snprintf(text, sizeof(text), "[sim]\ngpus = 2 # %0500d\n", 0);
	ck_assert_int_eq(load(text), 0);
	ck_assert_uint_eq(config.sim.gpus, 2);
	snprintf(text, sizeof(text), "[sim]\ngpus = %0500d\n", 2);
	ck_assert_int_eq(load(text), -EINVAL);
	assert_contains(why.abi.message, ":2: a line has at most");
	ck_assert_int_eq(load_bytes(utf16, sizeof(utf16)), -EINVAL);
	assert_contains(why.abi.message, "not UTF-8");
}

TEST(sizes_take_every_usual_unit)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} sizes[] = {
		{ "4096", 4096 },   { "2G", 2 * GIB },	     { "2GiB", 2 * GIB },
		{ "2Gi", 2 * GIB }, { "512 mb", 512 * MIB }, { "1.5g", 1536 * MIB },
		{ "0.25K", 256 },
	};
	static const char *const bad[] = { "", "G", "1.5", "-1G", "1,5G", "1 G B", "0x10", "1e3" };
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		ck_assert_int_eq(units_parse_size(sizes[i].text, &bytes, &why), 0);
		ck_assert_uint_eq(bytes, sizes[i].bytes);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(units_parse_size(bad[i], &bytes, &why) == -EINVAL, "%s", bad[i]);
}
