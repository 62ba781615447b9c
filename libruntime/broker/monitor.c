// SPDX-License-Identifier: MIT
/*
 * What the monitor has seen: processes that use a GPU directly, and what each context takes for
 * itself. It is asked only when somebody needs to know, so an idle daemon stays idle.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/internal.h"
#include "broker/nvml.h"
#include "broker/spawn.h"
#include "util/log.h"
#include "util/proc.h"

#define FRESH_FOR (100 * NSEC_PER_MSEC)
/* After this, requests make do with what is known. */
#define ANSWER_PATIENCE NSEC_PER_SEC
#define RESTART_AFTER (60 * NSEC_PER_SEC)
#define PROCESSES_NAMED 3

/* NVML sees memory come a moment after it is charged, and go a moment before it is refunded. */
#define SETTLING_TIME (50 * NSEC_PER_MSEC)

void monitor_stop(struct broker *broker)
{
	struct monitor *monitor = &broker->monitor;

	if (monitor->mailbox.sock < 0)
		return;
	if (monitor->pid)
		kill(monitor->pid, SIGKILL);
	monitor->pid = 0;
	event_del(&monitor->readable);
	mailbox_close(&monitor->mailbox);
	for (struct gpu *gpu = broker->gpus; gpu < broker->gpus + broker->gpu_count; gpu++) {
		free(gpu->seen);
		gpu->seen = NULL;
		gpu->direct = 0;
	}
}

static struct context *worker_with_pid(struct gpu *gpu, uint32_t pid)
{
	id_for_each(struct context, context, &gpu->broker->contexts)
		if (context->gpu == gpu && context->pid && (uint32_t)context->pid == pid)
			return context;
	return NULL;
}

static void measure_overhead(struct context *context, uint64_t used)
{
	if (context_broker(context)->config.context_overhead != CONFIG_AUTO ||
	    !(context->flags & GPUPLEX_CONTEXT_READY) || used <= context->charged)
		return;
	ledger_set_overhead(context, used - context->charged);
	/* Modules, stacks and libraries come on top, so the least is that of a new one. */
	context->gpu->measured_cost = tighter(context->gpu->measured_cost, context->overhead);
}

/* Leaves the workers out of @seen. */
static void take_processes(struct gpu *gpu, struct monitor_gpu *seen, bool settled)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < seen->count; i++) {
		struct context *context = worker_with_pid(gpu, seen->processes[i].pid);

		if (!context)
			seen->processes[count++] = seen->processes[i];
		else if (settled)
			measure_overhead(context, seen->processes[i].memory);
	}
	seen->count = count;
}

static int larger_first(const void *a, const void *b)
{
	const struct monitor_process *x = a, *y = b;

	return (x->memory < y->memory) - (x->memory > y->memory);
}

static void take_gpu(struct broker *broker, const struct monitor_gpu *seen)
{
	struct gpu *gpu = &broker->gpus[seen->index];
	bool settled = gpu->changed_at + SETTLING_TIME < broker->monitor.asked_at;

	gpu->seen = gpu->seen ?: malloc(sizeof(*seen));
	if (!gpu->seen)
		return;
	*gpu->seen = *seen;
	take_processes(gpu, gpu->seen, settled);
	qsort(gpu->seen->processes, gpu->seen->count, sizeof(seen->processes[0]), larger_first);
	/* By the total, since a container is shown only its own processes. */
	gpu->direct = less_or_zero(seen->used, broker->simulate ? 0 : gpu->charged + gpu->overhead);
}

static void on_readable(evutil_socket_t sock, short what, void *data)
{
	struct broker *broker = data;
	struct monitor *monitor = &broker->monitor;
	struct packet packet;
	struct detail why;
	int err = packet_receive(sock, &packet, MSG_DONTWAIT);

	if (err == -EAGAIN || err == -ECONNRESET)
		return;
	if (!err && packet.msg.type == MONITOR_GPU) {
		take_gpu(broker, (const void *)packet.payload);
		return;
	}
	if (err || packet.msg.type != MONITOR_DONE) {
		if (err || !worker_read_detail(&packet, &why))
			detail_format(&why, EIO, "the process that asks it has died");
		log_line("direct users of the GPUs go unseen, for want of NVML: %s",
			 why.abi.message);
		/* A library that is not there stays so. */
		monitor->restart_at = err ? now_ns() + RESTART_AFTER : UINT64_MAX;
		monitor_stop(broker);
	}
	monitor->busy = false;
	monitor->answered_at = now_ns();
	queue_wake(&monitor->callers);
	reclaim_check(broker);
}

static bool monitor_start(struct broker *broker)
{
	struct monitor *monitor = &broker->monitor;
	struct monitor_setup setup = { .library = "libnvidia-ml.so.1", .gpus = broker->gpu_count };
	struct detail why;
	int sock = -1;

	if (now_ns() < monitor->restart_at)
		return false;
	monitor->restart_at = now_ns() + RESTART_AFTER;
	if (broker->config.nvml[0] == '/')
		memcpy(setup.library, broker->config.nvml, sizeof(setup.library));
	for (unsigned int i = 0; i < broker->gpu_count; i++)
		memcpy(setup.uuids[i], broker->gpus[i].info.uuid, sizeof(setup.uuids[i]));
	if (helper_spawn(MONITOR_OPTION,
			 &(struct first_message){ MONITOR_SETUP, &setup, sizeof(setup), -1 },
			 &monitor->pid, &sock, &why)) {
		log_line("cannot ask NVML: %s", why.abi.message);
		return false;
	}
	mailbox_open(&monitor->mailbox, broker->base, sock);
	event_assign(&monitor->readable, broker->base, sock, EV_READ | EV_PERSIST, on_readable,
		     broker);
	if (!event_add(&monitor->readable, NULL))
		return true;
	monitor_stop(broker);
	return false;
}

void monitor_refresh(struct broker *broker)
{
	struct monitor *monitor = &broker->monitor;
	uint64_t now = now_ns();

	if (monitor->busy || now < monitor->answered_at + FRESH_FOR ||
	    (monitor->mailbox.sock < 0 && !monitor_start(broker)))
		return;
	monitor->busy = true;
	monitor->asked_at = now;
	mailbox_send(&monitor->mailbox, &(struct gpuplex_msg){ .type = MONITOR_ASK }, NULL, 0, -1);
}

static void on_timer(evutil_socket_t unused, short what, void *broker)
{
	monitor_refresh(broker);
}

void monitor_init(struct broker *broker)
{
	struct monitor *monitor = &broker->monitor;
	const char *choice = broker->config.nvml;

	monitor->mailbox.sock = -1;
	queue_init(&monitor->callers, broker->base);
	evtimer_assign(&monitor->timer, broker->base, on_timer, broker);
	if (*choice != '/' && (broker->simulate || !strcmp(choice, "no")))
		monitor->restart_at = UINT64_MAX;
}

void monitor_refresh_later(struct broker *broker)
{
	if (broker->monitor.mailbox.sock >= 0)
		timer_start(&broker->monitor.timer, NSEC_PER_SEC);
}

bool monitor_is_busy(const struct broker *broker)
{
	return broker->monitor.busy && now_ns() < broker->monitor.asked_at + ANSWER_PATIENCE;
}

bool monitor_is_fresh(struct ioctl_request *req)
{
	struct broker *broker = req->client->broker;

	if (req->parked)
		return broker->monitor.answered_at >= req->since || !monitor_is_busy(broker);
	monitor_refresh(broker);
	return !monitor_is_busy(broker);
}

int monitor_await(struct ioctl_request *req)
{
	struct monitor *monitor = &req->client->broker->monitor;

	return monitor_is_fresh(req)
		       ? 0
		       : queue_park(&monitor->callers, req, monitor->asked_at + ANSWER_PATIENCE);
}

void monitor_explain(const struct gpu *gpu, struct detail *why)
{
	char *message = why->abi.message, command[16];
	size_t size = sizeof(why->abi.message), length = strlen(message);

	if (!gpu->seen || gpu->direct < BACKEND_GRANULE)
		return;
	snprintf(message + length, size - length,
		 "; processes outside gpuplex hold %" PRIu64 " MiB", gpu->direct / MIB);
	for (uint32_t i = 0; i < min_u64(gpu->seen->count, PROCESSES_NAMED); i++) {
		const struct monitor_process *process = &gpu->seen->processes[i];

		proc_command((pid_t)process->pid, command, sizeof(command));
		length = strlen(message);
		snprintf(message + length, size - length, "%s %s%spid %u, %" PRIu64 " MiB",
			 i ? ";" : ":", command, *command ? ", " : "", process->pid,
			 process->memory / MIB);
	}
}

/* An id is a GPU and a pid, which stay the same from one look to the next. */
int list_process(struct ioctl_request *req)
{
	const struct broker *broker = req->client->broker;
	struct gpuplex_ioc_list_process *entry = req->arg, next = { .id = UINT64_MAX };
	int waiting = entry->id ? 0 : monitor_await(req);

	if (waiting)
		return waiting;
	for (uint32_t index = 0; index < broker->gpu_count; index++) {
		const struct monitor_gpu *seen = broker->gpus[index].seen;

		for (uint32_t i = 0; seen && i < seen->count; i++) {
			const struct monitor_process *process = &seen->processes[i];
			uint64_t id = (uint64_t)(index + 1) << 32 | process->pid;

			if (id > entry->id && id < next.id)
				next = (struct gpuplex_ioc_list_process){ .id = id,
									  .pid = process->pid,
									  .gpu = index };
			if (id == next.id)
				next.memory += process->memory;
		}
	}
	if (next.id == UINT64_MAX)
		return detail_fail(&req->why, ENOENT, "there are no more processes");
	next.uid = proc_user((pid_t)next.pid);
	proc_command((pid_t)next.pid, next.command, sizeof(next.command));
	*entry = next;
	return 0;
}
