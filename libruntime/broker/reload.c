// SPDX-License-Identifier: MIT
/*
 * Reading the configuration again. The file and the names in it may be on the network, so a
 * thread reads them, and the loop swaps the result in whole or not at all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/internal.h"
#include "util/log.h"
#include "util/os.h"

/* A caller cannot be killed while it waits. */
#define RELOAD_PATIENCE (30 * NSEC_PER_SEC)

/**
 * struct reading - a thread's work
 * @sock: where it sends the address of this struct, when it is done
 * @config: the result
 * @why: its failure; all zero if there was none
 * @path: what to read
 */
struct reading {
	int sock;
	struct config config;
	struct detail why;
	char path[];
};

static void *read_in_thread(void *data)
{
	struct reading *reading = data;
	int sock = reading->sock;

	config_init(&reading->config);
	if (!config_load(&reading->config, reading->path, &reading->why))
		reading->why = (struct detail){ 0 };
	/* The daemon may be stopping. */
	if (send(sock, &data, sizeof(data), MSG_NOSIGNAL) < 0) {
		config_free(&reading->config);
		free(reading);
	}
	close(sock);
	return NULL;
}

static bool sim_differs(const struct sim_config *a, const struct sim_config *b)
{
	return a->gpus != b->gpus || a->arch != b->arch || a->memory != b->memory ||
	       a->threads != b->threads || a->seed != b->seed || a->strict != b->strict ||
	       a->mimic_driver != b->mimic_driver;
}

static void config_swap(struct broker *broker, struct config *fresh)
{
	struct config *live = &broker->config;
	bool sim = broker->simulate && sim_differs(&live->sim, &fresh->sim);
	bool nvml = strcmp(live->nvml, fresh->nvml);

	broker->reload.note[0] = '\0';
	if (sim || nvml)
		snprintf(broker->reload.note, sizeof(broker->reload.note),
			 "changes to %s%s%s wait for a restart", sim ? "[sim]" : "",
			 sim && nvml ? " and " : "", nvml ? "nvml" : "");
	fresh->path = live->path;
	fresh->backend = live->backend;
	fresh->exit_when_idle = live->exit_when_idle;
	fresh->sim = live->sim;
	memcpy(fresh->nvml, live->nvml, sizeof(fresh->nvml));
	config_free(live);
	*live = *fresh;

	accounts_configure(broker);
	id_for_each(struct context, context, &broker->contexts)
		context_watch_idle(context);
}

static void reload_finish(struct broker *broker, const struct detail *why)
{
	struct reload *reload = &broker->reload;
	const char *news;

	reload->result = why ? *why : (struct detail){ 0 };
	reload->done_from = reload->started_at;
	if (why)
		news = journal_post(broker, GPUPLEX_EVENT_RELOAD, NULL, why,
				    "the configuration stays as it was: %s", why->abi.message)
			       ->message;
	else
		news = journal_post(broker, GPUPLEX_EVENT_RELOAD, NULL, NULL,
				    "the configuration is reloaded%s%s",
				    reload->note[0] ? "; " : "", reload->note)
			       ->message;
	log_line("%s", news);
	queue_wake(&reload->callers);
}

static void on_read(evutil_socket_t sock, short what, void *data)
{
	struct broker *broker = data;
	struct reading *reading;
	void *address = NULL;

	if (recv(sock, &address, sizeof(address), 0) != sizeof(address))
		return;
	reading = address;
	event_del(&broker->reload.done);
	close(sock);
	broker->reload.running = false;
	if (reading->why.abi.error)
		config_free(&reading->config);
	else
		config_swap(broker, &reading->config);
	reload_finish(broker, reading->why.abi.error ? &reading->why : NULL);
	free(reading);
	if (broker->reload.again)
		broker_reload(broker);
}

static int reading_start(struct broker *broker, struct detail *why)
{
	const char *path = broker->config.path;
	struct reading *reading;
	int pair[2], err;

	if (!path)
		return detail_fail(why, EINVAL, "the daemon was started without --config");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return os_fail(why, errno, "cannot read the configuration");
	event_assign(&broker->reload.done, broker->base, pair[0], EV_READ | EV_PERSIST, on_read,
		     broker);
	reading = calloc(1, sizeof(*reading) + strlen(path) + 1);
	if (!reading || event_add(&broker->reload.done, NULL)) {
		err = os_fail(why, ENOMEM, "cannot read the configuration");
		goto undo;
	}
	reading->sock = pair[1];
	memcpy(reading->path, path, strlen(path) + 1);
	err = thread_start("reload", read_in_thread, reading, why);
	if (!err)
		return 0;
undo:
	event_del(&broker->reload.done);
	free(reading);
	close(pair[0]);
	close(pair[1]);
	return err;
}

void broker_reload(struct broker *broker)
{
	struct reload *reload = &broker->reload;
	struct detail why;

	/* The reading that is under way may have missed the change. */
	reload->again = reload->running;
	if (reload->running)
		return;
	reload->started_at = now_ns();
	reload->running = !reading_start(broker, &why);
	if (!reload->running)
		reload_finish(broker, &why);
}

void reload_stop(struct broker *broker)
{
	event_del(&broker->reload.callers.wake);
	if (!broker->reload.running)
		return;
	event_del(&broker->reload.done);
	close(event_get_fd(&broker->reload.done));
}

int reload_request(struct ioctl_request *req)
{
	struct broker *broker = req->client->broker;
	struct gpuplex_ioc_reload *arg = req->arg;
	struct reload *reload = &broker->reload;
	int result;

	if (!req->parked) {
		result = require_admin(req)
				 ?: queue_park(&reload->callers, req, now_ns() + RELOAD_PATIENCE);
		if (result == IOCTL_PARKED)
			broker_reload(broker);
		return result;
	}
	if (reload->done_from < req->since)
		return now_ns() < req->since + RELOAD_PATIENCE
			       ? queue_park(&reload->callers, req, req->since + RELOAD_PATIENCE)
			       : detail_fail(&req->why, EIO,
					     "the configuration is still being read; an event will "
					     "tell the outcome");
	if (reload->result.abi.error) {
		req->why = reload->result;
		return detail_errno(&req->why);
	}
	snprintf(arg->note, sizeof(arg->note), "%s", reload->note);
	return 0;
}
