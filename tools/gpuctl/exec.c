// SPDX-License-Identifier: MIT
/* gpuctl exec: an unchanged CUDA program, on our stand-ins for NVIDIA's libraries. */
#include "exec.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy.h"

enum {
	OPTION_GPU = 0x100,
	OPTION_PRIVATE,
	OPTION_GUARD,
	OPTION_ALLOW_DIRECT
};

struct exec_options {
	struct job_options job;
	bool allow_direct;
	char **argv;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct exec_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->job.change;
		return 0;
	case OPTION_GPU:
		options->job.gpus = arg;
		return 0;
	case OPTION_PRIVATE:
		options->job.flags |= GPUPLEX_JOB_PRIVATE;
		return 0;
	case OPTION_GUARD:
		options->job.flags |= GPUPLEX_JOB_GUARD;
		return 0;
	case OPTION_WAIT:
		options->job.deadline = options_deadline(state, arg);
		return 0;
	case OPTION_ALLOW_DIRECT:
		options->allow_direct = true;
		return 0;
	case ARGP_KEY_END:
		if (options->job.deadline && !options->job.change.policy.limits.memory)
			argp_error(state, "--wait needs --memory, to know what to wait for");
		return 0;
	case ARGP_KEY_ARG:
		options->argv = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "no program given");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "gpu", OPTION_GPU, "GPU,...", 0,
			  "Keep it to these: indexes, UUIDs or PCI addresses", 0 },
			{ "wait", OPTION_WAIT, "SECONDS", OPTION_ARG_OPTIONAL,
			  "Queue until a GPU has --memory free; fail if that takes longer", 0 },
			{ "private", OPTION_PRIVATE, NULL, 0,
			  "Give each of its processes a context of its own", 0 },
			{ "guard", OPTION_GUARD, NULL, 0,
			  "Confine its kernels to their own memory, among others that are confined",
			  0 },
			{ "allow-direct", OPTION_ALLOW_DIRECT, NULL, 0,
			  "Name a process that loads NVIDIA's own driver, but do not kill it", 0 },
			{ 0 },
		},
	.parser = parse_option,
	.args_doc = "[--] PROGRAM [ARGUMENT...]",
	.doc = "Run a CUDA program through gpuplex. It and its descendants are one job, and share "
	       "its quotas and GPU time. If no daemon is named and none answers, start your own, "
	       "with the settings in the file $GPUPLEX_CONFIG.\v"
	       "Exit status: the program's; 125 if gpuctl failed, had to kill a process, or the "
	       "simulator's strict mode found a fault in a program that succeeded; 126 if it cannot "
	       "be run; 127 if it is not found.",
	.children = policy_options,
};

static int set_variable(const char *name, const char *value, struct detail *why)
{
	return setenv(name, value, 1) ? detail_fail(why, errno, "cannot set %s: %m", name) : 0;
}

static bool list_has(const char *list, const char *item)
{
	size_t length = strlen(item);

	for (const char *at = list; (at = strstr(at, item)); at++)
		if ((at == list || at[-1] == ':') && (!at[length] || at[length] == ':'))
			return true;
	return false;
}

/* Adds @item to a list with colons, at its front or at its back. */
static int extend_variable(const char *name, const char *item, bool first, struct detail *why)
{
	const char *old = getenv(name);
	char *joined;
	int err;

	if (!old || !*old)
		return set_variable(name, item, why);
	/* Each mention of an audit module takes one of the loader's few namespaces. */
	if (list_has(old, item))
		return 0;
	if (asprintf(&joined, "%s:%s", first ? item : old, first ? old : item) < 0)
		return detail_fail(why, ENOMEM, "cannot set %s: out of memory", name);
	err = set_variable(name, joined, why);
	free(joined);
	return err;
}

/*
 * The audit module puts the stand-ins in the place of their namesakes. The search path is for
 * programs that look for the driver's file themselves.
 */
static int use_stand_ins(const char *folder, struct detail *why)
{
	/* Their symbols must come before others': those of a renamed runtime, and of PyTorch. */
	static const char *const preloads[] = { "libcudart.so.13", "libcudnn.so.9" };
	char path[PATH_MAX + NAME_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/" AUDIT_MODULE, folder);
	err = extend_variable("LD_AUDIT", path, true, why);
	if (!err)
		err = extend_variable("LD_LIBRARY_PATH", folder, true, why);
	for (size_t i = 0; !err && i < ARRAY_SIZE(preloads); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, preloads[i]);
		/* A space ends an item of LD_PRELOAD, so then the loader has to search. */
		if (!access(path, R_OK))
			err = extend_variable("LD_PRELOAD", strchr(path, ' ') ? preloads[i] : path,
					      false, why);
	}
	/* AddressSanitizer would refuse to start behind a preloaded library. */
	return err ? err : extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0", true, why);
}

static int use_node(const char *node, struct detail *why)
{
	char path[PATH_MAX];

	/* The program may change its folder. */
	return set_variable("GPUPLEX_DEVICE", *node != '/' && realpath(node, path) ? path : node,
			    why);
}

int exec_main(int argc, char **argv)
{
	struct exec_options options = { 0 };
	char stand_ins[PATH_MAX], daemon[PATH_MAX];
	struct gpuplex *client = NULL;
	struct detail why;
	int line, status;

	options_parse(&argp, argc, argv, &options);
	line = exec_fork_keeper(&why);
	if (line < 0 || installed_stand_ins(stand_ins, &why) ||
	    autostart_connect(installed_path(daemon, "bin/gpuplexd"), &client, &why) ||
	    use_node(gpuplex_path(client), &why) || use_stand_ins(stand_ins, &why)) {
		ctl_say("%s", why.abi.message);
		gpuplex_close(client);
		return EXEC_EXIT_FAILED;
	}
	if (!job_begin(client, &options.job)) {
		gpuplex_close(client);
		return EXEC_EXIT_FAILED;
	}

	status = keeper_run(line, options.argv, options.allow_direct);
	if (job_has_findings(client) && !status)
		status = W_EXITCODE(EXEC_EXIT_FAILED, 0);
	if (keeper_has_orphans()) {
		job_release(client);
		keeper_linger(line, status);
	}
	gpuplex_close(client);
	exec_mimic(status);
}
