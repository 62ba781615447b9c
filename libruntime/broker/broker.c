// SPDX-License-Identifier: MIT
/* The broker's start and end. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "util/log.h"
#include "util/os.h"

#define EXIT_PATIENCE (5 * NSEC_PER_SEC)
/* Whoever has started the daemon needs a moment to connect. */
#define MIN_IDLE_EXIT NSEC_PER_SEC

/* A worker's answer, or a caller's next request, comes sooner than a sleeper would wake for it. */
#define SPIN_TIME (50 * NSEC_PER_USEC)
/* The caller and two threads of the worker need one each as well. */
#define MIN_CPUS_TO_SPIN 4

static void on_idle_exit(evutil_socket_t unused, short what, void *base)
{
	log_line("stopping: idle");
	event_base_loopbreak(base);
}

void broker_count_client(struct broker *broker, int change)
{
	broker->client_count += change;
	if (broker->client_count)
		event_del(&broker->idle_exit);
	else if (broker->config.exit_when_idle)
		timer_start(&broker->idle_exit, max_u64(broker->config.idle_time, MIN_IDLE_EXIT));
}

static void on_child_exit(evutil_socket_t number, short what, void *data)
{
	struct broker *broker = data;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == broker->monitor.pid)
			broker->monitor.pid = 0;
		id_for_each(struct context, context, &broker->contexts) {
			if (context->pid == pid) {
				context_reaped(context, status);
				break;
			}
		}
	}
}

static void broker_free(struct broker *broker)
{
	for (unsigned int i = 0; i < broker->gpu_count; i++)
		gpu_release(&broker->gpus[i]);
	journal_free(&broker->journal);
	free(broker->gpus);
	free(broker);
}

static int start_gpus(struct broker *broker, struct detail *why)
{
	int err = broker_probe(broker, why);

	for (unsigned int i = 0; !err && i < broker->gpu_count; i++)
		if (!gpu_init(&broker->gpus[i], broker))
			err = os_fail(why, ENOMEM, "cannot start");
	return err;
}

int broker_create(struct event_base *base, const struct config *config, struct broker **out,
		  struct detail *why)
{
	struct broker *broker = calloc(1, sizeof(*broker));
	int err;

	if (!broker)
		return os_fail(why, ENOMEM, "cannot start");
	broker->base = base;
	broker->config = *config;
	broker->uid = geteuid();
	broker->started_at = now_ns();
	err = journal_init(&broker->journal, base) ? start_gpus(broker, why)
						   : os_fail(why, ENOMEM, "cannot start");
	if (err) {
		broker_free(broker);
		return err;
	}
	list_init(&broker->named);
	queue_init(&broker->reload.callers, base);
	rations_init(broker);
	reserve_init(broker);
	reclaim_init(broker);
	monitor_init(broker);
	accounts_configure(broker);
	evsignal_assign(&broker->child_exit, base, SIGCHLD, on_child_exit, broker);
	evsignal_add(&broker->child_exit, NULL);
	evtimer_assign(&broker->idle_exit, base, on_idle_exit, base);
	broker_count_client(broker, 0);
	monitor_refresh(broker);
	*out = broker;
	return 0;
}

void broker_spin(struct broker *broker)
{
	broker->spin_until = now_ns() + min_u64(broker->config.spin_time, SPIN_TIME);
}

bool broker_run(struct broker *broker)
{
	bool may_spin = os_cpus() >= MIN_CPUS_TO_SPIN;
	int result;

	do
		result = event_base_loop(broker->base, may_spin && now_ns() < broker->spin_until
							       ? EVLOOP_ONCE | EVLOOP_NONBLOCK
							       : EVLOOP_ONCE);
	while (!result && !event_base_got_break(broker->base));
	return result >= 0;
}

void broker_destroy(struct broker *broker)
{
	uint64_t deadline = now_ns() + EXIT_PATIENCE;

	event_del(&broker->child_exit);
	while (broker->clients.root)
		client_free(container_of(broker->clients.root, struct client, id));
	while (broker->contexts.root)
		context_destroy(container_of(broker->contexts.root, struct context, id));
	monitor_stop(broker);
	/* Whoever starts next should find the GPU's memory free. */
	while (waitpid(-1, NULL, WNOHANG) >= 0 && now_ns() < deadline)
		usleep(1000);

	reload_stop(broker);
	event_del(&broker->monitor.timer);
	event_del(&broker->monitor.callers.wake);
	event_del(&broker->reclaim_timer);
	event_del(&broker->reserve_timer);
	event_del(&broker->idle_exit);
	accounts_free(broker);
	config_free(&broker->config);
	broker_free(broker);
}

void broker_add_node(struct broker *broker, const char *kind, const char *place)
{
	size_t length = strlen(broker->nodes);

	snprintf(broker->nodes + length, sizeof(broker->nodes) - length, "%s%s:%s",
		 length ? "\n" : "", kind, place);
}
