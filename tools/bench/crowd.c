// SPDX-License-Identifier: MIT
/* Measures of far more clients than there are CPUs, or than the peers can have. */
#include <unistd.h>

#include "bench.h"

#define THOUSAND_CLIENTS 1000
#define CONFINED_CLIENTS 200
#define CONFINED_CPUS 2
#define SIMULATED_CLIENTS 20
#define CONFINED_TIME (400 * NSEC_PER_MSEC)

/* A thousand processes take some 50 ms just to wake and to stop. */
#define CROWD_TIME NSEC_PER_SEC

/* The followers of "thousand". */
enum {
	CLIENTS_RIGHT,
	DEVICE_MEMORY,
	DAEMON_MEMORY,
};

/* A daemon that has had two CPUs from its start, so that it has sized itself for them. */
static struct contender confined = {
	.name = "confined",
	.title = "gpuplex on two CPUs",
	.service = &service_gpuplex,
	.node = "socket",
};

static unsigned int crowd_size(unsigned int size)
{
	return bench.simulated ? SIMULATED_CLIENTS : size;
}

static double daemon_mib(const struct contender *contender)
{
	return process_family_sum(contender->server, process_resident) / MIB;
}

/* What they take is read after they have worked, when they have touched all that they will. */
static int sample_thousand(const struct measure *measure, struct contender *contender,
			   struct outcome *outcome)
{
	unsigned int size = crowd_size(THOUSAND_CLIENTS);
	struct crew crowd = { .contender = contender };
	double free_before = 0, free_after = 0, daemon_before;
	int err;

	err = device_memory_free(contender, &free_before);
	daemon_before = daemon_mib(contender);
	if (!err)
		err = crew_grow(&crowd, size, &(struct outcome){ 0 });
	if (!err)
		err = crew_rate(&crowd, size, task_small, window(CROWD_TIME), 0, outcome);
	if (!err)
		err = device_memory_free(contender, &free_after);

	outcome->more[CLIENTS_RIGHT] = size;
	outcome->more[DEVICE_MEMORY] = (free_before - free_after) / size;
	outcome->more[DAEMON_MEMORY] = (daemon_mib(contender) - daemon_before) / size;
	return crew_finish(&crowd, err);
}

static int sample_hundred(const struct measure *measure, struct contender *contender,
			  struct outcome *outcome)
{
	struct crew crowd = { .contender = contender };
	int err;

	err = crew_grow(&crowd, crowd_size(THOUSAND_CLIENTS) / 10, &(struct outcome){ 0 });
	if (!err)
		err = crew_rate(&crowd, crowd.size, task_small, window(CROWD_TIME), 0, outcome);
	return crew_finish(&crowd, err);
}

static int pin_crew(const struct crew *crew, const cpu_set_t *cpus, int err)
{
	for (unsigned int i = 0; !err && i < crew->size; i++)
		err = process_pin(crew->agents[i].pid, cpus, &bench.why);
	return err;
}

/* The daemon and its clients inherit the CPUs that this process has meanwhile. */
static int confined_start(const cpu_set_t *few, const cpu_set_t *all)
{
	int err = process_pin(getpid(), few, &bench.why);

	if (!err)
		err = contender_start(&confined);
	if (!err)
		err = crew_grow(&confined.pool, crowd_size(CONFINED_CLIENTS),
				&(struct outcome){ 0 });
	sched_setaffinity(0, sizeof(*all), all);
	return err;
}

static void confined_stop(void)
{
	contender_stop(&confined);
}

static int sample_confined(const struct measure *measure, struct contender *contender,
			   struct outcome *outcome)
{
	struct crew *crew = is_gpuplex(contender) ? &confined.pool : &contender->pool;
	cpu_set_t all, few;
	int err;

	if (sched_getaffinity(0, sizeof(all), &all))
		return detail_fail(&bench.why, errno, "cannot read which CPUs there are: %m");
	CPU_ZERO(&few);
	for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&few) < CONFINED_CPUS; cpu++)
		if (CPU_ISSET(cpu, &all))
			CPU_SET(cpu, &few);

	if (is_gpuplex(contender))
		err = confined.active ? 0 : confined_start(&few, &all);
	else
		err = pin_crew(crew, &few, crew_grow(crew, POOL_SIZE, &(struct outcome){ 0 }));
	if (!err)
		err = crew_rate(crew, crew->size, task_small, window(CONFINED_TIME), 0, outcome);
	return is_gpuplex(contender) ? err : pin_crew(crew, &all, err);
}

const struct measure crowd_measures[] = {
	{
		.name = "two-cpus",
		.title = "On two CPUs: 200 clients, and 12 of a peer",
		.unit = "1/s",
		.sample = sample_confined,
		.finish = confined_stop,
		.repeats = 3,
		.targets = { { AT_LEAST, 5, PLAIN } },
	},
	{
		.name = "thousand",
		.title = "Small kernel and wait, 1,000 processes",
		.unit = "1/s",
		.sample = sample_thousand,
		.control = sample_hundred,
		.control_title = "100 processes",
		.repeats = 2,
		.without = PEERS,
		.targets = { { AT_LEAST, 0.8, CONTROL } },
	},
	{
		.name = "thousand-right",
		.title = "Of those, with right results",
		.unit = "",
		.without = 1 << CONTROL,
		.targets = { { AT_LEAST, THOUSAND_CLIENTS, ABSOLUTE } },
	},
	{
		.name = "thousand-device",
		.title = "Device memory for each",
		.unit = "MiB",
		.less_is_better = true,
		.without = 1 << CONTROL,
		.worst = true,
		.targets = { { AT_MOST, 4, ABSOLUTE } },
	},
	{
		.name = "thousand-daemon",
		.title = "The daemon's memory for each",
		.unit = "MiB",
		.less_is_better = true,
		.without = 1 << CONTROL,
		.worst = true,
		.targets = { { AT_MOST, 1, ABSOLUTE } },
	},
	{ 0 },
};
