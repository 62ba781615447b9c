// SPDX-License-Identifier: MIT
/* Ordinary PyTorch scripts under gpuctl exec. What they print must be what plain CUDA makes them. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/daemon.h"
#include "util/embed.h"

EMBED(features, "tests/torch/features.py");
EMBED(limits, "tests/torch/limits.py");
EMBED(models, "tests/torch/models.py");
EMBED(triton_kernel, "tests/torch/triton_kernel.py");

/* Of 1 + |x|. The two sides may sum in different orders, and training compounds that. */
#define FP32_ROUNDING 1e-3
#define BF16_ROUNDING 5e-2

/**
 * struct run - one run of a script
 * @pid: of its shell
 * @dir: its own folder, which holds the script, its output and its compilers' caches
 * @out: what it wrote to stdout
 * @err: and to stderr
 */
struct run {
	pid_t pid;
	char dir[PATH_MAX / 2];
	char *out, *err;
};

static struct run plain, ours;

static pid_t shell(const char *command)
{
	pid_t pid = child_fork();

	if (!pid) {
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	return pid;
}

static void need(const char *package)
{
	char command[256];

	if (!backend_is("cuda"))
		test_skip("PyTorch has no PTX for the simulator");
	snprintf(command, sizeof(command),
		 "python3 -c 'import importlib.util as u; exit(not u.find_spec(\"%s\"))'", package);
	if (child_wait(shell(command)))
		test_skip("python3 has no %s", package);
}

/* @options are those of gpuctl exec, or NULL to run without it. */
static void run_start(struct run *run, const char *options, const char *script, const char *args)
{
	char path[PATH_MAX], *command;

	snprintf(run->dir, sizeof(run->dir), "%s/torch-XXXXXX", daemon_shared()->dir);
	ck_assert_ptr_nonnull(mkdtemp(run->dir));
	snprintf(path, sizeof(path), "%s/script.py", run->dir);
	file_write(path, script, strlen(script));
	setenv("GPUPLEX_DEVICE", daemon_shared()->path, 1);
	setenv("GPUCTL", test_product("bin/gpuctl"), 1);
	setenv("RUN", run->dir, 1);
	ck_assert_int_gt(
		asprintf(
			&command,
			"cd \"$RUN\" && export TRITON_CACHE_DIR=\"$RUN\" TORCHINDUCTOR_CACHE_DIR=\"$RUN\" && "
			"exec %s %s python3 script.py %s >out 2>err",
			options ? "\"$GPUCTL\" exec" : "", options ?: "", args),
		0);
	run->pid = shell(command);
	free(command);
}

static void run_finish(struct run *run)
{
	int status = child_wait(run->pid);
	size_t length;

	run->out = file_read("%s/out", run->dir);
	run->err = file_read("%s/err", run->dir);
	ck_assert(run->out && run->err);
	length = strlen(run->err);
	ck_assert_msg(!status, "%s: exit status %d: %.1000s ... %s",
		      run == &ours ? "ours" : "plain", status, run->err,
		      run->err + length - min_u64(length, 2000));
}

static void assert_like_plain(const char *script, const char *args, double tolerance)
{
	char *wanted, *got;
	double worst = 0;
	int count = 0;

	run_start(&plain, NULL, script, args);
	run_start(&ours, "", script, args);
	run_finish(&plain);
	run_finish(&ours);
	ck_assert_msg(!strstr(ours.err, "gpuplex:"), "%.2000s", ours.err);
	for (wanted = plain.out, got = ours.out; wanted[strspn(wanted, " \n")]; count++) {
		const char *wanted_from = wanted, *got_from = got;
		double x = strtod(wanted, &wanted), y = strtod(got, &got);
		double difference = fabs(x - y) / (1 + fabs(x));

		ck_assert_msg(wanted != wanted_from && got != got_from, "no number %d: %.200s",
			      count, got);
		ck_assert_msg(difference <= tolerance, "%s: number %d is %g, not %g", args, count,
			      y, x);
		worst = fmax(worst, difference);
	}
	ck_assert_int_gt(count, 0);
	ck_assert_str_eq(got, wanted);
	printf("torch: %s: %d numbers are within %.1e of plain CUDA's\n", args, count, worst);
}

/*
 * Plain PyTorch convolves with cuDNN, and ours with its own kernels. A ResNet in training magnifies
 * that difference with each activation that it flips, so it is also compared without cuDNN.
 */
static const struct {
	const char *package, *args;
	double tolerance;
} trainings[] = {
	{ "torch", "mlp float32", FP32_ROUNDING },
	{ "torch", "mlp bfloat16", BF16_ROUNDING },
	{ "transformers", "gpt2 float32", FP32_ROUNDING },
	{ "transformers", "gpt2 bfloat16", BF16_ROUNDING },
	{ "torchvision", "resnet float32", 50 * FP32_ROUNDING },
	{ "torchvision", "resnet bfloat16", 3 * BF16_ROUNDING },
	{ "torchvision", "resnet float32 no-cudnn", FP32_ROUNDING },
	{ "torchvision", "resnet bfloat16 no-cudnn", FP32_ROUNDING },
};

TEST_LOOP(a_model_infers_and_trains, ARRAY_SIZE(trainings))
{
	need(trainings[_i].package);
	assert_like_plain(models, trainings[_i].args, trainings[_i].tolerance);
}

static const char *const feature_sets[] = {
	"loader random jiterator streams",
	"graph autocast",
	"sharing",
};

TEST_LOOP(features_work, ARRAY_SIZE(feature_sets))
{
	need("torch");
	assert_like_plain(features, feature_sets[_i], FP32_ROUNDING);
}

TEST(a_compiled_function_runs)
{
	if (!getenv("GPUPLEX_TEST_LONG"))
		test_skip("torch.compile takes half a minute; set GPUPLEX_TEST_LONG");
	need("triton");
	assert_like_plain(features, "compiled", FP32_ROUNDING);
}

TEST(a_triton_kernel_runs)
{
	need("triton");
	assert_like_plain(triton_kernel, "softmax", 0);
}

static void run_limits(const char *options, const char *name)
{
	need("torch");
	run_start(&ours, options, limits, name);
	run_finish(&ours);
}

TEST(passing_the_quota_is_pytorchs_own_error_and_the_program_goes_on)
{
	run_limits("--memory 256M", "quota");
	ck_assert_msg(!strstr(ours.err, "gpuplex:"), "%.2000s", ours.err);
}

static void assert_said_once(const char *line)
{
	const char *first = strstr(ours.err, line);

	ck_assert_msg(first && !strstr(first + 1, line), "%.2000s", ours.err);
}

TEST(a_library_that_is_not_covered_says_so_once)
{
	static const char *const lines[] = { "gpuplex: cuFFT is not", "gpuplex: cuSOLVER is not",
					     "gpuplex: cuSPARSE is not" };

	run_limits("", "libraries");
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_said_once(lines[i]);
}

TEST(expandable_segments_are_refused_in_one_line)
{
	setenv("PYTORCH_ALLOC_CONF", "expandable_segments:True", 1);
	run_limits("", "expandable");
	assert_said_once("gpuplex: cuMemAddressReserve is not supported");
}

TEST(more_processes_than_mps_takes_all_get_right_results)
{
	run_limits("", "crowd");
}
