// SPDX-License-Identifier: MIT
/*
 * What scripts and dashboards are written against: options, JSON members and metrics. The tables
 * gain entries, and any other change to one breaks somebody's script.
 */
#include <errno.h>
#include <gpuplex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "devices.h"
#include "support/kernels.h"

/* Declares @word and walks a copy of @text, whose words have spaces between them. */
#define for_each_word(word, text) \
	for (char *word##_rest = strdupa(text), *word; (word = strtok_r(NULL, " ", &word##_rest));)

#define POLICY_OPTIONS                                                                       \
	"--memory= --pinned= --clients= --streams= --modules= --priority= --weight= --cap= " \
	"--sms= --watchdog= "

static const char *const options[][2] = {
	{ "accounts", "--json" },
	{ "cdi", "" },
	{ "config", "check reload" },
	{ "contexts", "--json" },
	{ "devices", "--json" },
	{ "doctor", "--json" },
	{ "drain", "--wait[= -g, --gpu=" },
	{ "events", "--json -f, --follow -a, --after=" },
	{ "evict", "" },
	{ "exec", POLICY_OPTIONS "--gpu= --wait[= --private --guard --allow-direct" },
	{ "inspect", "--json" },
	{ "metrics", "-l, --listen=" },
	{ "ps", "--json -w, --wide" },
	{ "resume", "-g, --gpu=" },
	{ "run", "-r, --range= -b, --block= -s, --shared= --pad --result=" },
	{ "set", POLICY_OPTIONS "--json" },
	{ "status", "--json" },
	{ "top", "-i, --interval= -s, --sort=" },
	{ "trace", "-o, --output= -t, --duration=" },
};

/*
 * PATH:TYPE, where the type is the first letter of integer, real, string or boolean. A path goes
 * through objects and through every item of an array. After "?" it may be null, but has a value
 * somewhere in the scene below; after "~" that depends on the machine.
 */
#define USER "uid:i user:s "
#define USAGE "memory:i pinned:i streams:i modules:i "
#define POLICY                                                                                \
	"memory_limit:i? pinned_limit:i? clients_limit:i? streams_limit:i? modules_limit:i? " \
	"priority:s? weight:i? cap:i? sms:i? watchdog:r? "
#define TOTALS "gpu_time:r launches:i copies:i copied:i "
#define ACTIVITY TOTALS "gpu_percent:r queued:i "
#define DENIALS                                                                  \
	"denials.memory:i denials.pinned:i denials.clients:i denials.streams:i " \
	"denials.modules:i denials.admission:i denials.permission:i denials.busy:i "

static const char *const members[][2] = {
	{ "status", USER DENIALS
	  "device:s release:s abi:i pid:i admin:b draining:b uptime:r backend:s config:s? nodes:s "
	  "gpus:i contexts:i clients:i start_failures:i start_error:s~ events.finished:i "
	  "events.fault:i events.watchdog:i events.denied:i events.evicted:i "
	  "events.context-lost:i events.policy:i events.drain:i events.resume:i events.reload:i" },
	{ "devices", ACTIVITY
	  "index:i? pci:s~ vendor:s~ driver:s~ card:s~ render:s~ name:s? uuid:s? memory:i? sms:i? "
	  "simulated:b served:b reason:s~ draining:b monitored:b clients:i contexts:i used:i "
	  "overhead:i direct:i reserved:i free:i processes.gpu:i processes.pid:i processes.uid:i? "
	  "processes.user:s? processes.command:s? processes.memory:i" },
	{ "contexts", USER USAGE ACTIVITY
	  "id:i name:s? pid:i gpu:i sharing:s guarded:b state:s clients:i overhead:i?" },
	{ "ps", USER USAGE POLICY ACTIVITY
	  "id:i pid:i? command:s? cgroup:s~ job:i? gpu:i context:i guarded:b state:s age:r "
	  "error:s? message:s? peak_memory:i" },
	{ "accounts", USAGE POLICY ACTIVITY DENIALS
	  "scope:s name:s uid:i? user:s? pid:i? clients:i overhead:i" },
	{ "events", USER TOTALS
	  "sequence:i time:r type:s error:s? suspect:b message:s? client:i? job:i? context:i? "
	  "gpu:i? pid:i? command:s? age:r peak_memory:i" },
	{ "doctor", "check:s result:s finding:s fix:s?" },
	{ "set", POLICY "policy:s" },
	{ "inspect", "name:s max_threads:i registers:i shared:i local:i parameters.size:i "
		     "parameters.offset:i" },
};

/* Each of a group has its labels, and NAME{LABEL,...} has more. "_total" ends a counter. */
#define HOLDINGS                                                                           \
	"memory_bytes memory_limit_bytes pinned_bytes pinned_limit_bytes streams modules " \
	"weight cap_ratio "
#define WORK                                                                \
	"busy_seconds_total utilization_ratio launches_total copies_total " \
	"copied_bytes_total queued_commands "

static const struct {
	const char *prefix, *labels, *names;
} metrics[] = {
	{ "gpuplex_", "",
	  "up daemon_info{release,backend} uptime_seconds clients contexts start_failures "
	  "events_total{type} denials_total{reason}" },
	{ "gpuplex_gpu_", "gpu",
	  WORK
	  "info{name,uuid} draining clients contexts memory_size_bytes memory_used_bytes "
	  "memory_overhead_bytes memory_direct_bytes memory_reserved_bytes memory_free_bytes" },
	{ "gpuplex_context_", "context,gpu,user",
	  "info{name,sharing,guarded,state} clients memory_bytes overhead_bytes utilization_ratio" },
	{ "gpuplex_account_", "scope,name", HOLDINGS WORK "clients denials_total{reason}" },
	{ "gpuplex_client_", "client,gpu,user,cgroup",
	  HOLDINGS WORK "info{pid,command,context,state,priority}" },
};

static struct program gpuctl;
static struct daemon subject;
static struct gpuplex *keeper, *client;

TEST(every_command_keeps_its_options)
{
	static struct program overview;

	RUN(&overview, 0, GPUCTL, "--help");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		assert_contains(overview.out, format("\n  %s ", options[i][0]));
		RUN(&gpuctl, 0, GPUCTL, options[i][0], "--help");
		assert_contains(gpuctl.out, format("Usage: gpuctl %s ", options[i][0]));
		for_each_word(option, format("-d, --device= --timeout= %s", options[i][1]))
			assert_contains(gpuctl.out, format(" %s", option));
	}
	RUN(&gpuctl, 0, "bin/gpuplexd", "--help");
	for_each_word(option, "--backend --node --config --check --exit-when-idle --version")
		assert_contains(gpuctl.out, option);
}

/* Gives a value to all that can have one. */
static void scene_begin(void)
{
	uint64_t address;

	start_with_direct_user(&subject,
			       "context_overhead = 2M\n[context lab]\nusers = *\nguard = no\n"
			       "[user *]\nmemory = 64M\npinned = 1G\nclients = 9\nstreams = 9\n"
			       "modules = 9\nweight = 50\ncap = 90\npriority = low\nsms = 1\n"
			       "watchdog = 1h\n");
	ck_assert_int_eq(gpuplex_connect(NULL, &keeper), 0);
	ck_assert_int_eq(gpuplex_ioctl(keeper, GPUPLEX_IOC_JOB,
				       &(struct gpuplex_ioc_job){ .flags = GPUPLEX_JOB_BEGIN }),
			 0);
	ck_assert_int_eq(gpuplex_connect(NULL, &client), 0);
	ck_assert_int_eq(gpuplex_attach(client, 0, "lab", 0), 0);
	ck_assert_int_eq(gpuplex_alloc(client, GIB, &address), -EDQUOT);
}

static void scene_end(void)
{
	gpuplex_close(client);
	gpuplex_close(keeper);
	daemon_stop(&subject);
}

static char type_of(const json_t *value)
{
	if (json_is_number(value))
		return json_is_integer(value) ? 'i' : 'r';
	if (json_is_string(value))
		return 's';
	return json_is_boolean(value) ? 'b' : '\0';
}

/* @rest is what is left of @member's path. Return: how many values there are at its end. */
static int check_member(const json_t *value, const char *rest, const char *member)
{
	int length = (int)strcspn(rest, ".:"), count = 0;

	ck_assert_msg(value, "%s is missing", member);
	/* The machine's own GPUs have only a part of the members. */
	if (json_is_false(json_object_get(value, "served")))
		return 0;
	if (json_is_array(value)) {
		for (size_t i = 0; i < json_array_size(value); i++)
			count += check_member(json_array_get(value, i), rest, member);
		return count;
	}
	if (length)
		return check_member(json_object_get(value, format("%.*s", length, rest)),
				    rest + length + (rest[length] == '.'), member);
	ck_assert_msg(json_is_null(value) ? rest[2] : type_of(value) == rest[1],
		      "%s has another type", member);
	return !json_is_null(value);
}

TEST(every_listing_keeps_its_members)
{
	char module[128];

	scene_begin();
	snprintf(module, sizeof(module), "%s/basic.ptx", subject.dir);
	file_write(module, basic_ptx().data, basic_ptx().size);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		const char *command = members[i][0], *operand = NULL;
		const json_t *listing;

		if (!strcmp(command, "set"))
			operand = format("user:%u", getuid());
		else if (!strcmp(command, "inspect"))
			operand = module;
		RUN(&gpuctl, 0, GPUCTL, command, "--json", "--timeout=60", operand);
		listing = parse_json(gpuctl.out);
		ck_assert_int_eq(json_is_object(listing), !strcmp(command, "status"));
		for_each_word(member, members[i][1])
			ck_assert_msg(check_member(listing, member, member) || strchr(member, '~'),
				      "%s of %s has no value", member, command);
	}
	scene_end();
}

static void check_metric(const char *name, char *labels, bool has_cgroup)
{
	const char *kind = strstr(name, "_total") ? "counter" : "gauge";
	char *series = strstr(gpuctl.out, format("\n# TYPE %s %s\n%s", name, kind, name));

	ck_assert_msg(series, "no %s %s", kind, name);
	series = strchr(series + 1, '\n') + 1;
	series = strndupa(series, strcspn(series, "\n"));
	for (const char *label; (label = strtok_r(NULL, ",}", &labels));)
		ck_assert_msg(strstr(series, format("{%s=\"", label)) ||
				      strstr(series, format(",%s=\"", label)) ||
				      (!has_cgroup && !strcmp(label, "cgroup")),
			      "no label %s in %s", label, series);
}

TEST(every_metric_keeps_its_name_type_and_labels)
{
	bool has_cgroup;

	scene_begin();
	has_cgroup = json_is_string(
		json_object_get(find_row("ps", gpuplex_attachment(client)->client), "cgroup"));
	RUN(&gpuctl, 0, GPUCTL, "metrics", "--timeout=60");
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		for_each_word(word, metrics[i].names) {
			char name[64], labels[128], *own = word;

			snprintf(name, sizeof(name), "%s%s", metrics[i].prefix, strsep(&own, "{"));
			snprintf(labels, sizeof(labels), "%s,%s", metrics[i].labels, own ?: "");
			check_metric(name, labels, has_cgroup);
		}
	}
	scene_end();
}
