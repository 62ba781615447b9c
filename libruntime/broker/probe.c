// SPDX-License-Identifier: MIT
/* Finding the GPUs. A short-lived worker asks the driver, so that the broker never loads it. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/internal.h"
#include "broker/spawn.h"
#include "nvidia/present.h"
#include "util/log.h"
#include "util/os.h"
#include "worker/protocol.h"

/* Return: 0, a negative errno with @why filled in, or 1 if the probe ended without a word. */
static int read_gpus(struct broker *broker, int sock, struct detail *why)
{
	struct pollfd ready = { .fd = sock, .events = POLLIN };
	struct packet packet;

	for (;;) {
		if (!TEMP_FAILURE_RETRY(
			    poll(&ready, 1, (int)(broker->config.start_timeout / NSEC_PER_MSEC))))
			return detail_fail(why, ENODEV,
					   "the driver did not answer within start_timeout");
		if (packet_receive(sock, &packet, 0))
			return 1;
		if (packet.msg.type == WORKER_READY)
			return broker->gpu_count ? 0 : detail_fail(why, ENODEV, "it has no GPU");
		if (packet.msg.type != WORKER_GPU || broker->gpu_count == GPUPLEX_MAX_GPUS)
			return worker_read_detail(&packet, why) ? detail_errno(why) : 1;
		memcpy(&broker->gpus[broker->gpu_count++].info, packet.payload,
		       sizeof(broker->gpus->info));
	}
}

static int run_probe(struct broker *broker, struct detail *why)
{
	const struct worker_setup setup = {
		.probe = true,
		.simulate = broker->simulate,
		.backend.sim = broker->config.sim,
	};
	const struct first_message orders = { WORKER_SETUP, &setup, sizeof(setup), -1 };
	int sock, status = 0;
	pid_t pid;
	int err = helper_spawn(WORKER_OPTION, &orders, &pid, &sock, why);

	if (err)
		return err;
	err = read_gpus(broker, sock, why);
	close(sock);
	/* One that is stuck in the driver, or slow to leave it, is reaped later. */
	if (err <= 0) {
		kill(pid, SIGKILL);
		return err;
	}
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	worker_describe_exit(why, ENODEV, status);
	return -ENODEV;
}

int broker_probe(struct broker *broker, struct detail *why)
{
	enum backend_choice choice = broker->config.backend;
	int err;

	if (choice == BACKEND_AUTO && !nvidia_gpu_present()) {
		log_line("this machine has no NVIDIA GPU: using the simulator");
		choice = BACKEND_SIM;
	}
	broker->simulate = choice == BACKEND_SIM;
	broker->gpus = calloc(GPUPLEX_MAX_GPUS, sizeof(*broker->gpus));
	if (!broker->gpus)
		return os_fail(why, ENOMEM, "cannot start");

	err = run_probe(broker, why);
	if (err) {
		detail_prefix(why, broker->simulate ? "the simulator cannot start"
						    : "the cuda back end cannot start "
						      "(--backend sim needs no GPU)");
		return err;
	}
	for (unsigned int i = 0; i < broker->gpu_count; i++)
		log_line("GPU %u: %s, sm_%u, %llu MiB", i, broker->gpus[i].info.name,
			 broker->gpus[i].info.arch, broker->gpus[i].info.memory / MIB);
	return 0;
}
