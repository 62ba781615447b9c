/* SPDX-License-Identifier: MIT */
/* Reading the configuration again, while the daemon serves. */
#ifndef BROKER_RELOAD_H
#define BROKER_RELOAD_H

#include "broker/request.h"

/**
 * struct reload - reading the configuration again
 * @running: a thread is at it, since @started_at
 * @again: and another is to follow
 * @started_at: see @running
 * @done: that thread has finished
 * @done_from: when the last one that has finished was started
 * @result: its failure; all zero if there was none
 * @note: or what it left for a restart
 * @callers: wait for one that started after they came
 */
struct reload {
	bool running, again;
	uint64_t started_at;
	struct event done;
	uint64_t done_from;
	struct detail result;
	char note[64];
	struct queue callers;
};

void reload_stop(struct broker *broker);
int reload_request(struct ioctl_request *req);

#endif
