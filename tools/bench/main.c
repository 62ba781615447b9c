// SPDX-License-Identifier: MIT
/* bench: plain CUDA, MPS and gpuplex side by side. */
#include <argp.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "publish.h"

#define MAX_MEASURES 128
#define MAX_TIMEOUT_SECONDS 3600
#define EXIT_USAGE 2

/* In the order in which they run. Memory comes first, before a service has any to reuse. */
static const struct measure *const groups[] = {
	client_measures, launch_measures, sequence_measures, ioctl_measures,	copy_measures,
	call_measures,	 task_measures,	  share_measures,    priority_measures, bystander_measures,
	flood_measures,	 crowd_measures,  workload_measures, guard_measures,
};

struct bench bench = { .timeout = 10 * NSEC_PER_SEC, .backend = "auto" };
const char *argp_program_version = "bench " GPUPLEX_RELEASE;

static const struct measure *chosen[MAX_MEASURES];
static size_t chosen_count;
static unsigned int wanted_contenders;
static const char *json_path, *docs_folder;

/* The measures of all groups, by one index; NULL past the last. */
static const struct measure *measure_at(size_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		for (const struct measure *measure = groups[i]; measure->name; measure++)
			if (!index--)
				return measure;
	return NULL;
}

/* A follower stands for the row that samples it. */
static void choose_measures(const struct argp_state *state, const char *pattern)
{
	const struct measure *leader = NULL;
	bool found = false;

	for (size_t i = 0; measure_at(i); i++) {
		if (measure_at(i)->sample)
			leader = measure_at(i);
		if (fnmatch(pattern, measure_at(i)->name, 0))
			continue;
		found = true;
		if (chosen_count == MAX_MEASURES)
			argp_error(state, "more than %d measures", MAX_MEASURES);
		else if (!chosen_count || chosen[chosen_count - 1] != leader)
			chosen[chosen_count++] = leader;
	}
	if (!found)
		argp_error(state, "no measure matches '%s'; --list shows them", pattern);
}

static void choose_contenders(const struct argp_state *state, char *names)
{
	for (const char *name; (name = strsep(&names, ","));) {
		int id = 0;

		while (id < CONTENDER_COUNT && strcmp(name, contenders[id].name))
			id++;
		if (id == CONTENDER_COUNT)
			argp_error(state, "'%s' is not plain, mps or gpuplex", name);
		wanted_contenders |= 1U << id;
	}
}

static unsigned int parse_count(const struct argp_state *state, const char *text, long most)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > most)
		argp_error(state, "'%s' is not a number from 1 to %ld", text, most);
	return (unsigned int)count;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	switch (key) {
	case 'b':
		bench.backend = arg;
		return 0;
	case 'c':
		choose_contenders(state, arg);
		return 0;
	case 'f':
		bench.config = arg;
		return 0;
	case 'j':
		json_path = arg;
		return 0;
	case 'l':
		for (size_t i = 0; measure_at(i); i++)
			printf("%-24s%s\n", measure_at(i)->name, measure_at(i)->title);
		exit(EXIT_SUCCESS);
	case 'n':
		if (strcmp(arg, "fuse") && strcmp(arg, "socket"))
			argp_error(state, "'%s' is not fuse or socket", arg);
		contenders[GPUPLEX].node = arg;
		return 0;
	case 'p':
		docs_folder = arg;
		return 0;
	case 'r':
		bench.repeats = parse_count(state, arg, MAX_REPEATS);
		return 0;
	case 't':
		bench.timeout = parse_count(state, arg, MAX_TIMEOUT_SECONDS) * NSEC_PER_SEC;
		return 0;
	case ARGP_KEY_ARG:
		choose_measures(state, arg);
		return 0;
	case ARGP_KEY_NO_ARGS:
		choose_measures(state, "*");
		return 0;
	case ARGP_KEY_END:
		if (docs_folder && !json_path)
			argp_error(state, "--publish needs the --json file of an earlier run");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option options[] = {
	{ "list", 'l', NULL, 0, "List the measures", 0 },
	{ "contenders", 'c', "LIST", 0, "Some of plain,mps,gpuplex (default: all that can run)",
	  0 },
	{ "repeats", 'r', "N", 0, "Samples of each measure (default: 5, fewer of slow ones)", 0 },
	{ "json", 'j', "FILE", 0, "Also write the results there", 0 },
	{ "publish", 'p', "FOLDER", 0,
	  "Run nothing; refresh performance.md and its chart there from the --json file", 0 },
	{ "timeout", 't', "SECONDS", 0, "A client this long silent has hung (default: 10)", 0 },
	{ "node", 'n', "KIND", 0, "fuse or socket (default: fuse if it works)", 0 },
	{ "backend", 'b', "NAME", 0, "gpuplexd's back end (default: auto)", 0 },
	{ "config", 'f', "FILE", 0, "gpuplexd's configuration", 0 },
	{ 0 },
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[MEASURE...]",
	.doc = "Run plain CUDA, MPS and gpuplex side by side, and check their results. "
	       "A measure may be a pattern, such as 'copy*'.\v"
	       "Exit status: 0 every sample was taken, whether or not the targets were met; "
	       "1 a contender failed; 2 bad usage.",
};

/* Returns whether all that had to start did. A peer that was not asked for by name may be absent. */
static bool start_contenders(void)
{
	bool ok = true;

	/* gpuplex first: if it finds only its simulator, there are no peers. */
	for (int id = GPUPLEX; id >= 0 && !bench.interrupted; id--) {
		if (wanted_contenders ? !(wanted_contenders & 1U << id) : bench.simulated)
			continue;
		if (contender_start(&contenders[id]) && (wanted_contenders || id == GPUPLEX))
			ok = false;
	}
	return ok;
}

static bool run(void)
{
	bool ok = start_contenders();
	int err = report_begin(json_path);

	for (size_t i = 0; !err && i < chosen_count && !bench.interrupted; i++)
		err = measure_run(chosen[i], &ok);
	report_end();
	if (err)
		fprintf(stderr, "bench: %s\n", bench.why.abi.message);

	for (int id = 0; id < CONTENDER_COUNT; id++)
		contender_stop(&contenders[id]);
	return ok && !err;
}

/* Each agent takes a descriptor here. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void note_signal(int number)
{
	bench.interrupted = number;
}

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

int main(int argc, char **argv)
{
	const char *temporary = getenv("TMPDIR");
	bool ok;

	if (argc == 3 && !strcmp(argv[1], "--agent"))
		return agent_main(argv[2]);
	argp_err_exit_status = EXIT_USAGE;
	if (argp_parse(&argp, argc, argv, 0, NULL, NULL))
		return EXIT_USAGE;

	if (docs_folder) {
		if (!publish(json_path, docs_folder))
			return EXIT_SUCCESS;
		fprintf(stderr, "bench: %s\n", bench.why.abi.message);
		return EXIT_FAILURE;
	}

	setvbuf(stdout, NULL, _IOLBF, 0);
	raise_file_limit();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGHUP, note_signal);
	signal(SIGINT, note_signal);
	signal(SIGTERM, note_signal);
	/* Keeps plain CUDA and gpuplex's workers away from any MPS that the machine runs. */
	setenv("CUDA_MPS_PIPE_DIRECTORY", "/nonexistent", 1);
	unsetenv("GPUPLEX_DEVICE");

	snprintf(bench.folder, sizeof(bench.folder), "%s/gpuplex-bench-XXXXXX",
		 temporary && *temporary ? temporary : "/tmp");
	if (!mkdtemp(bench.folder)) {
		fprintf(stderr, "bench: cannot make %s: %m\n", bench.folder);
		return EXIT_FAILURE;
	}
	ok = run();
	nftw(bench.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);

	if (bench.interrupted) {
		signal(bench.interrupted, SIG_DFL);
		raise(bench.interrupted);
	}
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
