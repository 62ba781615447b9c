/* SPDX-License-Identifier: MIT */
/* An open node of any kind: ioctl() where the node takes it, messages where it is a socket. */
#ifndef CLIENT_LINK_H
#define CLIENT_LINK_H

#include <pthread.h>

#include "util/detail.h"
#include "util/list.h"

/**
 * struct link - an open node
 * @fd: the open file; the client lives as long as any copy of it
 * @is_socket: requests are messages
 * @lock: guards the rest
 * @fd_busy: a thread awaits its reply on @fd
 * @channels: further sockets to the same client, for other threads
 * @poll_fd: what the daemon gave for polling a socket, or -1
 */
struct link {
	int fd;
	bool is_socket;
	pthread_mutex_t lock;
	bool fd_busy;
	struct list channels;
	int poll_fd;
};

/** link_open() - open the node at @path, close-on-exec; -ENODEV if no daemon is there */
int link_open(struct link *link, const char *path, struct detail *why);

/** link_close() - close every descriptor of @link; safe in a forked child */
void link_close(struct link *link);

/**
 * link_ioctl() - make one request, as ioctl() would
 * @link: the node
 * @cmd: the ioctl
 * @arg: its argument
 * @why: if not NULL, explains a failure
 *
 * Return: 0 or a negative errno; -EINTR after a signal, -ENODEV if the daemon is gone.
 */
int link_ioctl(struct link *link, unsigned long cmd, void *arg, struct detail *why);

/** link_poll_fd() - the descriptor to poll, which @link owns, or a negative errno */
int link_poll_fd(struct link *link, struct detail *why);

#endif
