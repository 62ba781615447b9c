// SPDX-License-Identifier: MIT
#include "broker/setting.h"

#include <ctype.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/os.h"
#include "util/units.h"

#define NO_GROUP 65534
#define MAX_WORD 32
#define YEAR (NSEC_PER_SEC * 3600 * 24 * 365)

/**
 * struct setting - a key
 * @sections: a bit for each enum section_kind that has it
 * @key: its name
 * @parse: turns its text into the field
 * @offset: of the field, in struct config or in struct rule
 * @min: the least value, of a number
 * @max: the greatest; 0 if it is no number
 * @optional: "none" makes it 0, whatever @min is
 */
struct setting {
	uint32_t sections;
	const char *key;
	int (*parse)(const char *text, void *field, struct detail *why);
	size_t offset;
	uint64_t min, max;
	bool optional;
};

/**
 * struct guess - the search for what a mistyped word was meant to be
 * @typed: that word
 * @best: the nearest so far; NULL while none is near
 * @distance: how near
 */
struct guess {
	const char *typed, *best;
	size_t distance;
};

/* Insertions, deletions, replacements and swaps of neighbours. Both words fit in MAX_WORD. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strlen(a), columns = strlen(b);
	uint8_t cost[MAX_WORD + 1][MAX_WORD + 1] = { { 0 } };

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			uint64_t least = i + j;

			if (i && j)
				least = min_u64(
					min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
					cost[i - 1][j - 1] +
						(tolower((unsigned char)a[i - 1]) != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = min_u64(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)least;
		}
	}
	return cost[rows][columns];
}

static void guess_try(struct guess *guess, const char *word)
{
	size_t length = strlen(guess->typed), near = 1 + length / 4, distance;

	if (length > MAX_WORD)
		return;
	distance = edit_distance(guess->typed, word);
	/* "mem" and "memory_limit" are as good as a slip of the finger. */
	if (length > 2 && (strcasestr(word, guess->typed) || strcasestr(guess->typed, word)))
		distance = min_u64(distance, near);
	if (distance <= near && (!guess->best || distance < guess->distance))
		*guess = (struct guess){ guess->typed, word, distance };
}

/* Return: the place of @text in @words, or -EINVAL with @why saying what it @should be. */
static int parse_word(const char *text, const char *const *words, size_t count, const char *should,
		      struct detail *why)
{
	struct guess guess = { .typed = text };

	for (size_t i = 0; i < count; i++) {
		if (!strcasecmp(text, words[i]))
			return (int)i;
		if (words[i][1])
			guess_try(&guess, words[i]);
	}
	if (guess.best)
		return detail_fail(why, EINVAL, "\"%s\" is %s; did you mean %s?", text, should,
				   guess.best);
	return detail_fail(why, EINVAL, "\"%s\" is %s", text, should);
}

static int parse_count(const char *text, void *field, struct detail *why)
{
	return units_parse_count(text, field, why);
}

static int parse_size(const char *text, void *field, struct detail *why)
{
	return units_parse_size(text, field, why);
}

static int parse_time(const char *text, void *field, struct detail *why)
{
	return units_parse_time(text, field, why);
}

static int parse_percent(const char *text, void *field, struct detail *why)
{
	return units_parse_percent(text, field, why);
}

static int parse_overhead(const char *text, void *field, struct detail *why)
{
	*(uint64_t *)field = CONFIG_AUTO;
	if (!strcasecmp(text, "auto"))
		return 0;
	if (units_parse_size(text, field, why) || *(uint64_t *)field > 1024 * GIB)
		return detail_fail(why, EINVAL, "\"%s\" is neither auto nor a size up to 1T", text);
	return 0;
}

static int parse_arch(const char *text, void *field, struct detail *why)
{
	return units_parse_count(text + (strncasecmp(text, "sm_", 3) ? 0 : 3), field, why);
}

static int parse_switch(const char *text, void *field, struct detail *why)
{
	static const char *const words[] = { "no", "yes", "off", "on", "false", "true", "0", "1" };
	int place = parse_word(text, words, ARRAY_SIZE(words), "neither yes nor no", why);

	*(bool *)field = place % 2;
	return place < 0 ? place : 0;
}

static int parse_guard(const char *text, void *field, struct detail *why)
{
	bool on;
	int err = parse_switch(text, &on, why);

	*(uint64_t *)field = on ? GUARD_YES : GUARD_NO;
	return err;
}

static int parse_priority(const char *text, void *field, struct detail *why)
{
	static const char *const words[] = { "low", "normal", "high" };
	int place = parse_word(text, words, ARRAY_SIZE(words), "not low, normal or high", why);

	if (place < 0)
		return place;
	*(uint64_t *)field = GPUPLEX_PRIORITY_LOW + place;
	return 0;
}

static int parse_path(const char *text, void *field, struct detail *why)
{
	if (*text && *text != '/')
		return detail_fail(why, EINVAL, "\"%s\" is not a path that starts with /", text);
	snprintf(field, CONFIG_PATH_SIZE, "%s", text);
	return 0;
}

static int parse_nvml(const char *text, void *field, struct detail *why)
{
	bool on = true;

	if (*text == '/')
		return parse_path(text, field, why);
	if (strcasecmp(text, "auto") && parse_switch(text, &on, why))
		return detail_fail(why, EINVAL,
				   "\"%s\" is not auto, no or a path that starts with /", text);
	snprintf(field, CONFIG_PATH_SIZE, on ? "auto" : "no");
	return 0;
}

static int parse_id(const char *text, const char *what, uint32_t *id, struct detail *why)
{
	uint64_t number;

	if (units_parse_count(text, &number, why) || number >= UINT32_MAX)
		return detail_fail(why, EINVAL, "there is no %s \"%s\"", what, text);
	*id = (uint32_t)number;
	return 0;
}

int identity_parse(const char *text, struct identity *identity, struct detail *why)
{
	const struct passwd *entry = getpwnam(text);
	uint32_t uid = 0;

	if (!entry) {
		if (parse_id(text, "user", &uid, why))
			return -EINVAL;
		entry = getpwuid(uid);
	}
	*identity = entry ? (struct identity){ entry->pw_uid, entry->pw_gid }
			  : (struct identity){ uid, NO_GROUP };
	return 0;
}

static int parse_identity(const char *text, void *field, struct detail *why)
{
	return identity_parse(text, field, why);
}

static int parse_user(const char *text, uint32_t *uid, struct detail *why)
{
	struct identity user;

	if (!identity_parse(text, &user, why)) {
		*uid = user.uid;
		return 0;
	}
	if (getgrnam(text))
		detail_format(why, EINVAL, "there is no user \"%s\"; for the group, write @%s",
			      text, text);
	return -EINVAL;
}

static int parse_group(const char *text, uint32_t *gid, struct detail *why)
{
	const struct group *entry = getgrnam(text + (*text == '@'));

	if (!entry)
		return parse_id(text + (*text == '@'), "group", gid, why);
	*gid = entry->gr_gid;
	return 0;
}

static int parse_admin_group(const char *text, void *field, struct detail *why)
{
	struct id_set *set = field;

	set->count = 1;
	return parse_group(text, set->ids, why);
}

static int roster_add(struct roster *roster, const char *name, struct detail *why)
{
	bool is_group = *name == '@';
	uint32_t id = 0;

	if (!strcmp(name, "*"))
		roster->everybody = true;
	else if (is_group ? parse_group(name, &id, why) : parse_user(name, &id, why))
		return -EINVAL;
	else if (!id_set_add(is_group ? &roster->groups : &roster->users, id))
		return detail_fail(why, EINVAL, "a list has at most %d users and as many groups",
				   CONFIG_MAX_IDS);
	return 0;
}

static int parse_roster(const char *text, void *field, struct detail *why)
{
	char name[CONFIG_PATH_SIZE];

	/* An empty "allow" would otherwise let everybody in. */
	if (!text[strspn(text, ", \t")])
		return detail_fail(why, EINVAL, "name a user, a @group, or * for everybody");
	for (size_t length; *(text += strspn(text, ", \t")); text += length) {
		length = strcspn(text, ", \t");
		snprintf(name, sizeof(name), "%.*s", (int)length, text);
		if (roster_add(field, name, why))
			return -EINVAL;
	}
	return 0;
}

#define IN(kind) (1U << SECTION_##kind)
#define USERS (IN(EVERY_USER) | IN(GROUP) | IN(USER))
#define TENANTS (USERS | IN(CGROUP))
#define ACCOUNTS (TENANTS | IN(CONTEXT))

#define KEY(where, name, how, place) .sections = where, .key = #name, .parse = how, .offset = place
#define DAEMON(key, parse) KEY(IN(DAEMON), key, parse, offsetof(struct config, key))
#define LIBRARIES(key, parse) KEY(IN(LIBRARIES), key, parse, offsetof(struct config, libraries.key))
#define SIM(key, parse) KEY(IN(SIM), key, parse, offsetof(struct config, sim.key))
#define RULE(where, key, parse, field) KEY(where, key, parse, offsetof(struct rule, value[field]))
#define FROM(least, most) .min = (least), .max = (most)
#define NONE_OR(least, most) FROM(least, most), .optional = true

#define BYTES NONE_OR(KIB, GIB << 20)
#define COUNT NONE_OR(1, UINT32_MAX)

static const struct setting settings[] = {
	{ DAEMON(max_clients, parse_count), FROM(1, 1000000) },
	{ DAEMON(max_contexts, parse_count), FROM(1, 4096) },
	{ DAEMON(request_rate, parse_count), NONE_OR(100, NSEC_PER_SEC) },
	{ DAEMON(idle_time, parse_time), FROM(0, YEAR) },
	{ DAEMON(start_timeout, parse_time), FROM(NSEC_PER_MSEC, NSEC_PER_SEC * 3600) },
	{ DAEMON(spin_time, parse_time), FROM(0, NSEC_PER_SEC) },
	{ DAEMON(submit_threads, parse_count), FROM(1, 16) },
	{ DAEMON(batching, parse_switch) },
	{ DAEMON(worker_user, parse_identity) },
	{ DAEMON(allow, parse_roster) },
	{ DAEMON(deny, parse_roster) },
	{ DAEMON(admin_group, parse_admin_group) },
	{ DAEMON(context_overhead, parse_overhead) },
	{ DAEMON(nvml, parse_nvml) },

	{ LIBRARIES(path, parse_path) },
	{ LIBRARIES(in_guarded, parse_switch) },

	{ RULE(ACCOUNTS, memory, parse_size, FIELD_MEMORY), BYTES },
	{ RULE(ACCOUNTS, pinned, parse_size, FIELD_PINNED), BYTES },
	{ RULE(ACCOUNTS, clients, parse_count, FIELD_CLIENTS), COUNT },
	{ RULE(ACCOUNTS, streams, parse_count, FIELD_STREAMS), COUNT },
	{ RULE(ACCOUNTS, modules, parse_count, FIELD_MODULES), COUNT },
	{ RULE(ACCOUNTS, client_memory, parse_size, FIELD_EACH + FIELD_MEMORY), BYTES },
	{ RULE(ACCOUNTS, client_pinned, parse_size, FIELD_EACH + FIELD_PINNED), BYTES },
	{ RULE(ACCOUNTS, client_streams, parse_count, FIELD_EACH + FIELD_STREAMS), COUNT },
	{ RULE(ACCOUNTS, client_modules, parse_count, FIELD_EACH + FIELD_MODULES), COUNT },
	{ RULE(ACCOUNTS, weight, parse_count, FIELD_WEIGHT), NONE_OR(1, GPUPLEX_MAX_WEIGHT) },
	{ RULE(ACCOUNTS, cap, parse_percent, FIELD_CAP), NONE_OR(1, 100) },
	{ RULE(ACCOUNTS, priority, parse_priority, FIELD_PRIORITY) },
	{ RULE(ACCOUNTS, sms, parse_count, FIELD_SMS), NONE_OR(0, 1024) },
	{ RULE(ACCOUNTS, watchdog, parse_time, FIELD_WATCHDOG), NONE_OR(0, YEAR) },
	{ RULE(ACCOUNTS, guard, parse_guard, FIELD_GUARD) },
	{ RULE(TENANTS, max_weight, parse_count, FIELD_MAX_WEIGHT), FROM(1, GPUPLEX_MAX_WEIGHT) },
	{ RULE(TENANTS, max_priority, parse_priority, FIELD_MAX_PRIORITY) },
	{ RULE(TENANTS, max_sms, parse_count, FIELD_MAX_SMS), FROM(0, 1024) },
	{ RULE(TENANTS, spread, parse_count, FIELD_SPREAD), FROM(1, 64) },
	{ RULE(TENANTS, contexts, parse_count, FIELD_CONTEXTS), NONE_OR(1, 4096) },
	{ KEY(IN(CONTEXT), users, parse_roster, offsetof(struct rule, users)) },

	{ SIM(gpus, parse_count), FROM(1, GPUPLEX_MAX_GPUS) },
	{ SIM(arch, parse_arch), FROM(50, 90) },
	{ SIM(memory, parse_size), FROM(BACKEND_GRANULE, 1024 * GIB) },
	{ SIM(threads, parse_count), FROM(0, 256) },
	{ SIM(seed, parse_count), FROM(0, UINT64_MAX) },
	{ SIM(strict, parse_switch) },
	{ SIM(mimic_driver, parse_switch) },
};

/* By enum section_kind: the first word of its heading, and the whole heading. */
static const char *const headings[][2] = {
	{ "daemon", "[daemon]" },
	{ "libraries", "[libraries]" },
	{ "sim", "[sim]" },
	{ "user", "[user *]" },
	{ "group", "[group NAME]" },
	{ "user", "[user NAME]" },
	{ "cgroup", "[cgroup /PATTERN]" },
	{ "context", "[context NAME]" },
};

static int find_kind(const char *word, struct detail *why)
{
	struct guess guess = { .typed = word };

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++) {
		if (!strcasecmp(word, headings[i][0]))
			return (int)i;
		guess_try(&guess, headings[i][0]);
	}
	if (guess.best)
		return detail_fail(why, EINVAL, "there is no section \"%s\"; did you mean %s?",
				   word, guess.best);
	return detail_fail(why, EINVAL,
			   "there is no section \"%s\"; there are daemon, user, group, cgroup, "
			   "context, libraries and sim",
			   word);
}

static int rule_identify(struct rule *rule, struct detail *why)
{
	const char *name = rule->name;

	if (!*name)
		return detail_fail(why, EINVAL, "write %s%s", headings[rule->kind][1],
				   rule->kind == SECTION_EVERY_USER ? " or [user NAME]" : "");
	if (rule->kind == SECTION_EVERY_USER && strcmp(name, "*")) {
		rule->kind = *name == '@' ? SECTION_GROUP : SECTION_USER;
		if (rule->kind == SECTION_USER)
			return parse_user(name, &rule->id, why);
	}
	if (rule->kind == SECTION_GROUP)
		return parse_group(name, &rule->id, why);
	if (rule->kind == SECTION_CGROUP && (*name != '/' || name[strlen(name) - 1] == '/'))
		return detail_fail(
			why, EINVAL,
			"write [cgroup /PATTERN], with a / at its start and none at its end");
	if (rule->kind == SECTION_CONTEXT && !context_name_valid(name))
		return detail_fail(
			why, EINVAL,
			"write [context NAME], with up to %d letters, digits, '.', '_' and '-'",
			GPUPLEX_MAX_NAME - 1);
	/* "gpuctl evict context:7" would end another one. */
	if (rule->kind == SECTION_CONTEXT && !name[strspn(name, "0123456789")])
		return detail_fail(why, EINVAL,
				   "the name %s would be taken for a context's id; add a letter",
				   name);
	return 0;
}

/* A heading that comes again goes on where it left off. */
static int rule_get(struct config *config, const struct rule *wanted, struct rule **out,
		    struct detail *why)
{
	size_t count = config->rule_count;
	struct rule *rules = config->rules;

	for (size_t i = 0; i < count; i++) {
		*out = &rules[i];
		if (rules[i].kind == wanted->kind && !strcmp(rules[i].name, wanted->name))
			return 0;
	}
	if (count == CONFIG_MAX_SECTIONS)
		return detail_fail(why, EINVAL, "a file has at most %d sections",
				   CONFIG_MAX_SECTIONS);
	if (!count || is_power_of_2(count))
		rules = reallocarray(rules, max_u64(2 * count, 1), sizeof(*rules));
	if (!rules)
		return os_fail(why, ENOMEM, "cannot read the section");
	config->rules = rules;
	*out = &rules[config->rule_count++];
	**out = *wanted;
	return 0;
}

int section_begin(struct section *section, struct config *config, char *heading, struct detail *why)
{
	char *rest = NULL;
	const char *word = strtok_r(heading, " \t", &rest) ?: "";
	const char *name = strtok_r(NULL, " \t", &rest) ?: "";
	int kind = find_kind(word, why);
	struct rule rule = { .kind = kind };

	if (kind < 0)
		return kind;
	*section = (struct section){ .kind = kind, .word = headings[kind][0] };
	if (strtok_r(NULL, " \t", &rest) || (*name && kind < SECTION_EVERY_USER))
		return detail_fail(why, EINVAL, "too many words; write %s", headings[kind][1]);
	if (kind < SECTION_EVERY_USER)
		return 0;
	snprintf(rule.name, sizeof(rule.name), "%s", name);
	return rule_identify(&rule, why) ?: rule_get(config, &rule, &section->rule, why);
}

static void explain_unknown_key(const struct section *section, const char *key, struct detail *why)
{
	struct guess guess = { .typed = key };
	char known[512] = "";
	size_t length = 0;

	for (const struct setting *at = settings; at < settings + ARRAY_SIZE(settings); at++) {
		if (!strcasecmp(at->key, key)) {
			detail_format(why, EINVAL, "\"%s\" belongs in %s", key,
				      headings[__builtin_ctz(at->sections)][1]);
			return;
		}
		if (!section->word || !(at->sections & (1U << section->kind)))
			continue;
		guess_try(&guess, at->key);
		length += snprintf(known + length, sizeof(known) - length, "%s%s",
				   length ? ", " : "", at->key);
	}
	if (!section->word)
		detail_format(why, EINVAL, "\"%s\" comes before any [section]", key);
	else if (guess.best)
		detail_format(why, EINVAL, "[%s] has no key \"%s\"; did you mean %s?",
			      section->word, key, guess.best);
	else
		detail_format(why, EINVAL, "[%s] has no key \"%s\"; it has %s", section->word, key,
			      known);
}

static int check_range(const struct setting *setting, const char *text, uint64_t value,
		       struct detail *why)
{
	const char *unit = setting->parse == parse_size ? " bytes" : "", *hint = "";

	if (!setting->max || (value >= setting->min && value <= setting->max))
		return 0;
	if (!value && setting->optional)
		hint = "; for no limit, write none";
	else if (value < setting->min && *unit)
		hint = "; add a unit such as M or G";
	return detail_fail(why, EINVAL, "%s is not from %" PRIu64 " to %" PRIu64 "%s%s", text,
			   setting->min, setting->max, setting->parse == parse_time ? " ns" : unit,
			   hint);
}

static int setting_apply(const struct setting *setting, void *field, const char *text,
			 struct detail *why)
{
	if (setting->optional && units_mean_none(text)) {
		*(uint64_t *)field = 0;
		return 0;
	}
	if (setting->parse(text, field, why) ||
	    check_range(setting, text, setting->max ? *(uint64_t *)field : 0, why)) {
		detail_prefix(why, "%s", setting->key);
		return -EINVAL;
	}
	return 0;
}

int section_set(const struct section *section, struct config *config, const char *key,
		const char *text, struct detail *why)
{
	struct rule *rule = section->rule;

	for (const struct setting *at = settings; at < settings + ARRAY_SIZE(settings); at++) {
		size_t field = (at->offset - offsetof(struct rule, value)) / sizeof(uint64_t);

		if (!section->word || !(at->sections & (1U << section->kind)) ||
		    strcasecmp(at->key, key))
			continue;
		if (rule && field < FIELDS)
			rule->given |= 1U << field;
		return setting_apply(at, (rule ? (char *)rule : (char *)config) + at->offset, text,
				     why);
	}
	explain_unknown_key(section, key, why);
	return -EINVAL;
}
