/* SPDX-License-Identifier: MIT */
/* The broker's side of the monitor, which nvml.h describes. */
#ifndef BROKER_MONITOR_H
#define BROKER_MONITOR_H

#include "broker/gpu.h"
#include "broker/mailbox.h"
#include "broker/request.h"

/**
 * struct monitor - the process that asks NVML
 * @pid: or 0
 * @mailbox: the way to it; closed while there is none
 * @readable: it has sent something
 * @timer: asks it once a new context has settled
 * @busy: it has been asked, at @asked_at, and has not answered
 * @asked_at: see @busy
 * @answered_at: when it last did
 * @restart_at: none is started before this
 * @callers: wait for its answer
 */
struct monitor {
	pid_t pid;
	struct mailbox mailbox;
	struct event readable, timer;
	bool busy;
	uint64_t asked_at, answered_at, restart_at;
	struct queue callers;
};

void monitor_init(struct broker *broker);
void monitor_stop(struct broker *broker);

/** monitor_refresh() - ask NVML, unless it has just answered or is not there */
void monitor_refresh(struct broker *broker);
void monitor_refresh_later(struct broker *broker);

/** monitor_is_busy() - whether an answer is on its way and worth waiting for */
bool monitor_is_busy(const struct broker *broker);

/** monitor_is_fresh() - whether what is known will do for @req; if not, NVML has been asked */
bool monitor_is_fresh(struct ioctl_request *req);

/** monitor_await() - for a handler: 0 if monitor_is_fresh(), and else what to return */
int monitor_await(struct ioctl_request *req);

/** monitor_explain() - add to @why who else holds @gpu's memory */
void monitor_explain(const struct gpu *gpu, struct detail *why);

int list_process(struct ioctl_request *req);

#endif
