// SPDX-License-Identifier: MIT
/* That the benchmark runs, reports and cleans up. Its figures are never judged here. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "program.h"

#define BENCH "bin/gpuplex-bench"

static struct program bench;

static const char *json_path(void)
{
	static char path[256];

	snprintf(path, sizeof(path), "%s/bench.json", getenv("TMPDIR"));
	return path;
}

static const json_t *take_report(void)
{
	char *text = file_read("%s", json_path());
	const json_t *report;

	ck_assert_ptr_nonnull(text);
	report = parse_json(text);
	free(text);
	unlink(json_path());
	return report;
}

static const json_t *result_of(const json_t *report, size_t row, const char *contender)
{
	const json_t *measure = json_array_get(json_object_get(report, "measures"), row);

	return json_object_get(json_object_get(measure, "results"), contender);
}

TEST(every_measure_runs_on_the_simulator)
{
	const json_t *report;
	size_t rows = 0;

	scratch_make();
	RUN(&bench, 0, BENCH, "--list");
	for (const char *c = bench.out; *c; c++)
		rows += *c == '\n';

	RUN(&bench, 0, BENCH, "--backend=sim", "--repeats=1", "--timeout=60", "--json",
	    json_path());
	assert_contains(bench.out, "there is no peer");
	report = take_report();
	ck_assert(json_is_true(json_object_get(report, "simulated")));
	ck_assert_uint_eq(json_array_size(json_object_get(report, "measures")), rows);
	for (size_t i = 0; i < rows; i++) {
		const json_t *ours = result_of(report, i, "gpuplex");

		ck_assert(json_is_number(json_object_get(ours, "value")) ||
			  json_is_string(json_object_get(ours, "skipped")));
		ck_assert(json_is_null(result_of(report, i, "plain")));
	}
	scratch_check();
}

TEST(a_hung_daemon_costs_one_row)
{
	static struct program gpuctl;
	const json_t *report;
	char node[256];
	glob_t found;

	scratch_make();
	START(&bench, BENCH, "--backend=sim", "--node=socket", "--repeats=8", "--timeout=6",
	      "--json", json_path(), "launches-1", "latency");
	program_await(&bench, "Measure");

	snprintf(node, sizeof(node), "%s/*/gpuplex.socket", getenv("TMPDIR"));
	ck_assert_int_eq(glob(node, 0, NULL, &found), 0);
	RUN(&gpuctl, 0, "bin/gpuctl", "contexts", "--json", "--device", found.gl_pathv[0]);
	globfree(&found);
	process_stop((pid_t)integer_at(json_array_get(parse_json(gpuctl.out), 0), "pid"));

	program_finish(&bench);
	ck_assert_int_eq(bench.status, 1);
	report = take_report();
	assert_contains(text_at(result_of(report, 0, "gpuplex"), "error"), "hung");
	ck_assert_uint_eq(
		json_array_size(json_object_get(result_of(report, 1, "gpuplex"), "samples")), 8);
	scratch_check();
}

TEST(the_benchmark_cleans_up_after_ctrl_c)
{
	scratch_make();
	START(&bench, BENCH, "--backend=sim", "--repeats=100", "small-12");
	program_await(&bench, "Measure");
	ck_assert_int_eq(kill(-bench.pid, SIGINT), 0);
	program_finish(&bench);
	ck_assert_int_eq(bench.status, 128 + SIGINT);
	scratch_check();
}

/* A time that gpuplex loses on, and a rate that it wins on. The GPU's name is hostile. */
static const char run_json[] =
	"{\"gpu\": \"<b>|\", \"cpus\": 4, \"measures\": ["
	"{\"name\": \"slow\", \"title\": \"Slow\", \"unit\": \"us\", \"better\": \"less\","
	" \"results\": {\"mps\": {\"value\": 5}, \"gpuplex\": {\"value\": 20}},"
	" \"ratios\": {\"mps\": {\"value\": 4}}, \"targets\":"
	" [{\"text\": \"at most 1x MPS\", \"ratio_to\": \"mps\", \"value\": 4, \"met\": false}]},"
	"{\"name\": \"fast\", \"title\": \"Fast\", \"better\": \"more\", \"results\": {\"gpuplex\":"
	" {\"value\": 1234567, \"min\": 1111110, \"max\": 1358024, \"cores\": 2}},"
	" \"ratios\": {\"mps\": {\"value\": 3}}}]}";

static void write_scratch(const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", getenv("TMPDIR"), name);
	file_write(path, text, strlen(text));
}

static char *take_scratch(const char *name)
{
	char path[256], *text;

	snprintf(path, sizeof(path), "%s/%s", getenv("TMPDIR"), name);
	text = file_read("%s", path);
	ck_assert_ptr_nonnull(text);
	unlink(path);
	return text;
}

TEST(publishing_rewrites_only_the_marked_parts)
{
	char *page, *chart;

	scratch_make();
	write_scratch("bench.json", run_json);
	write_scratch("performance.md", "Before\n<!-- bench: fast s* -->\nstale\n<!-- end -->\n"
					"<!-- bench: losses -->\n<!-- end -->\nAfter\n");
	/* Twice, since it must also read what it wrote. */
	for (int i = 0; i < 2; i++)
		RUN(&bench, 0, BENCH, "--publish", getenv("TMPDIR"), "--json", json_path());

	page = take_scratch("performance.md");
	ck_assert_str_eq(page,
			 "Before\n<!-- bench: fast s* -->\n"
			 "| Name | Measure | MPS | gpuplex | Target, or else ratios |\n"
			 "|---|---|---|---|---|\n"
			 "| `fast` | Fast | | 1,234,567 ±10% [2.0] | 3.00x MPS |\n"
			 "| `slow` | Slow (µs) | 5 | 20 | at most 1x MPS: 4.00x, **missed** |\n"
			 "\n<!-- end -->\n<!-- bench: losses -->\n"
			 "- Over 5% behind plain CUDA: none.\n"
			 "- Over 5% behind MPS: `slow`.\n"
			 "- Short of its target: `slow`.\n"
			 "\n<!-- end -->\nAfter\n");
	chart = take_scratch("performance.svg");
	assert_contains(chart, "&#60;b&#62;");
	assert_contains(chart, ">0.25x<");
	assert_contains(chart, ">3.00x<");
	free(chart);
	free(page);
	unlink(json_path());
	scratch_check();
}

TEST(publishing_leaves_a_page_with_an_open_part_alone)
{
	const char *text = "<!-- bench: fast -->\nProse\n<!-- bench: slow -->\n<!-- end -->\n";
	char *page;

	scratch_make();
	write_scratch("bench.json", run_json);
	write_scratch("performance.md", text);
	RUN(&bench, 1, BENCH, "--publish", getenv("TMPDIR"), "--json", json_path());
	assert_contains(bench.err, "lacks a \"<!-- end -->\"");
	page = take_scratch("performance.md");
	ck_assert_str_eq(page, text);
	free(page);
	unlink(json_path());
	scratch_check();
}

static const char *const misuses[] = {
	"no-such-measure",	    "--repeats=0", "--repeats=101",
	"--contenders=plain,fancy", "--node=cuse", "--publish=docs",
};

TEST_LOOP(the_benchmark_refuses_bad_usage, ARRAY_SIZE(misuses))
{
	RUN(&bench, 2, BENCH, misuses[_i]);
	ck_assert_str_eq(bench.out, "");
}
