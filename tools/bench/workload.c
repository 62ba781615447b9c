// SPDX-License-Identifier: MIT
/* Measures of outside frameworks. Each contender has a host, workload.py, that forks its clients. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "util/embed.h"

#define PROCESSES 12
#define MANY_PROCESSES 64
#define SIMULATED_PROCESSES 2
#define SERVE_TIME (400 * NSEC_PER_MSEC)
#define LEAD_TIME (20 * NSEC_PER_MSEC)
/* Python is slow to start, so it gets this many times the usual timeout. */
#define PATIENCE 4

EMBED(workload_py, "tools/bench/workload.py");

/* A measure's arg. */
enum framework {
	TORCH,
	TINYGRAD,
};

static const char *const framework_names[] = { [TORCH] = "torch", [TINYGRAD] = "tinygrad" };

/* The followers of "torch". */
enum {
	DEVICE_MEMORY,
	RATE_ALONE,
};

static struct host {
	struct agent process;
	enum framework framework;
	bool greeted;
	unsigned int clients;
} hosts[CONTENDER_COUNT];

static struct host *host_of(const struct contender *contender)
{
	return &hosts[contender - contenders];
}

void workload_stop(struct contender *contender)
{
	for (int id = 0; id < CONTENDER_COUNT; id++) {
		if (contender != &contenders[id] || hosts[id].process.pid <= 0)
			continue;
		close(hosts[id].process.fd);
		agent_reap(contender, &hosts[id].process, 0);
		hosts[id] = (struct host){ 0 };
	}
}

static int host_start(struct contender *contender, enum framework framework)
{
	const struct crew crew = { .contender = contender };
	const char *program[] = { "python3", "-c", workload_py, framework_names[framework], NULL };
	struct host *host = host_of(contender);

	if (host->process.pid > 0 && host->framework == framework)
		return 0;
	workload_stop(contender);
	host->framework = framework;
	return agent_start(&crew, program, &host->process);
}

/* Waits for the host's next line. Only the numbers after an "ok" come back. */
static int host_read(struct contender *contender, struct outcome *outcome)
{
	struct host *host = host_of(contender);
	char line[GPUPLEX_MAX_MESSAGE], *rest = line;
	const char *verdict;
	ssize_t length;
	int err;

	err = agent_await(contender, &host->process, PATIENCE * bench.timeout);
	if (err)
		return err;
	length = read(host->process.fd, line, sizeof(line) - 1);
	line[length > 0 ? length : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	verdict = strsep(&rest, " ");

	if (strcmp(verdict, "ok")) {
		err = detail_fail(&bench.why, EIO, "%s", rest ? rest : "python3 died");
		return strcmp(verdict, "skip") ? err : SKIPPED;
	}
	if (rest) {
		outcome->count = strtoull(rest, &rest, 10);
		outcome->start = strtoull(rest, &rest, 10);
		outcome->end = strtoull(rest, &rest, 10);
		outcome->cpu = strtod(rest, NULL);
	}
	return 0;
}

static int host_order(struct contender *contender, unsigned int keep, unsigned int run,
		      struct outcome *outcome)
{
	double server_cpu = contender_server_cpu(contender);
	struct host *host = host_of(contender);
	uint64_t start = now_ns() + LEAD_TIME;
	int err;

	dprintf(host->process.fd, "%u %u %" PRIu64 " %" PRIu64 "\n", keep, run, start,
		start + window(SERVE_TIME));
	host->clients = keep;
	err = host_read(contender, outcome);
	outcome->cpu += contender_server_cpu(contender) - server_cpu;
	outcome->value = outcome_rate(outcome);
	return err;
}

static int host_resize(struct contender *contender, unsigned int clients)
{
	return host_order(contender, clients, 0, &(struct outcome){ 0 });
}

static bool has_python(void)
{
	return command_succeeds((const char *[]){ "python3", "--version", NULL },
				now_ns() + bench.timeout);
}

/* All the contenders' hosts start at the first call, since an import takes seconds. */
static int host_await(const struct measure *measure, struct contender *contender)
{
	struct host *host = host_of(contender);
	int err = 0;

	if (host->greeted && host->framework == measure->arg)
		return 0;
	if (bench.simulated && measure->arg == TORCH) {
		detail_format(&bench.why, EOPNOTSUPP, "the simulator cannot run cuBLAS");
		return SKIPPED;
	}
	if (!has_python()) {
		detail_format(&bench.why, ENOENT, "there is no python3");
		return SKIPPED;
	}

	for (int id = 0; !err && id < CONTENDER_COUNT; id++)
		if (contenders[id].active && !(measure->without & 1U << id))
			err = host_start(&contenders[id], measure->arg);
	if (!err)
		err = host_read(contender, &(struct outcome){ 0 });
	host->greeted = !err;
	return err;
}

static void dismiss_clients(void)
{
	for (int id = 0; id < CONTENDER_COUNT; id++)
		if (!hosts[id].greeted || contenders[id].hung || host_resize(&contenders[id], 0))
			workload_stop(&contenders[id]);
}

static int sample_serving(const struct measure *measure, struct contender *contender,
			  struct outcome *outcome)
{
	unsigned int clients = bench.simulated ? SIMULATED_PROCESSES : PROCESSES;
	int err = host_await(measure, contender);

	if (!err)
		err = host_resize(contender, clients);
	return err ? err : host_order(contender, clients, clients, outcome);
}

/*
 * gpuplex's clients find their context made already, so they are charged for another like it.
 * A guarded one is a shared one too, whereas a private one would be smaller.
 */
static int start_and_weigh(struct contender *contender, double *mib)
{
	struct crew context = { .contender = contender, .options = "--guard" };
	double before = 0, after = 0;
	int err = device_memory_free(contender, &before);

	if (!err)
		err = crew_grow(&context, is_gpuplex(contender), &(struct outcome){ 0 });
	if (!err)
		err = host_resize(contender, PROCESSES);
	if (!err)
		err = device_memory_free(contender, &after);
	*mib = before - after;
	return crew_finish(&context, err);
}

/* Only the first sample, which starts the clients, has a figure for their memory. */
static int sample_torch(const struct measure *measure, struct contender *contender,
			struct outcome *outcome)
{
	struct outcome alone = { 0 };
	int err = host_await(measure, contender);
	double mib = NAN;

	if (!err && !host_of(contender)->clients)
		err = start_and_weigh(contender, &mib);
	if (!err)
		err = host_order(contender, PROCESSES, PROCESSES, outcome);
	if (!err)
		err = host_order(contender, PROCESSES, 1, &alone);
	outcome->more[DEVICE_MEMORY] = mib;
	outcome->more[RATE_ALONE] = alone.value;
	return err;
}

static int sample_many(const struct measure *measure, struct contender *contender,
		       struct outcome *outcome)
{
	int err = host_await(measure, contender);

	if (!err)
		err = host_resize(contender, MANY_PROCESSES);
	if (!err)
		err = host_order(contender, MANY_PROCESSES, MANY_PROCESSES, outcome);
	outcome->more[0] = MANY_PROCESSES;
	return err;
}

const struct measure workload_measures[] = {
	{
		.name = "torch",
		.title = "PyTorch transformer, 12 processes",
		.unit = "1/s",
		.sample = sample_torch,
		.finish = dismiss_clients,
		.arg = TORCH,
		.repeats = 3,
		.targets = { { AT_LEAST, 1, MPS } },
	},
	{
		.name = "torch-memory",
		.title = "PyTorch transformer, memory of all 12",
		.unit = "MiB",
		.less_is_better = true,
		.targets = { { AT_MOST, 0.25, MPS } },
	},
	{
		.name = "torch-1",
		.title = "PyTorch transformer, one of them alone",
		.unit = "1/s",
		.targets = { { AT_LEAST, 0.9, PLAIN } },
	},
	{
		.name = "torch-64",
		.title = "PyTorch transformer, 64 processes",
		.unit = "1/s",
		.sample = sample_many,
		.finish = dismiss_clients,
		.arg = TORCH,
		.repeats = 2,
		.without = PEERS,
	},
	{
		.name = "torch-64-right",
		.title = "Of those, with right results",
		.unit = "",
		.targets = { { AT_LEAST, MANY_PROCESSES, ABSOLUTE } },
	},
	{
		.name = "tinygrad",
		.title = "tinygrad transformer, 12 processes",
		.unit = "1/s",
		.sample = sample_serving,
		.finish = dismiss_clients,
		.arg = TINYGRAD,
		.repeats = 3,
		.targets = { { AT_LEAST, 1, MPS } },
	},
	{ 0 },
};
