/* SPDX-License-Identifier: MIT */
/* Starting a worker or the monitor, and reading how it has ended. */
#ifndef BROKER_SPAWN_H
#define BROKER_SPAWN_H

#include <sys/types.h>

#include "util/detail.h"
#include "util/packet.h"

/**
 * struct first_message - a helper's orders
 * @type: of the message
 * @payload: its bytes
 * @size: how many
 * @fd: goes with it, unless it is -1
 */
struct first_message {
	uint32_t type;
	const void *payload;
	size_t size;
	int fd;
};

/** helper_spawn() - run this program again with @option; *@sock leads to it */
int helper_spawn(const char *option, const struct first_message *orders, pid_t *pid, int *sock,
		 struct detail *why);

/** worker_describe_exit() - fill in @why with @error and how a worker ended */
void worker_describe_exit(struct detail *why, int error, int status);

/** worker_read_detail() - take a worker's explanation out of @packet, trusting none of it */
bool worker_read_detail(const struct packet *packet, struct detail *why);

#endif
