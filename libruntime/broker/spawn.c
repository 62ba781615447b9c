// SPDX-License-Identifier: MIT
/* A worker, like the monitor, is this same program run again with an option. */
#include "broker/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/protocol.h"

/* A worker logs through the broker, so it never blocks on the daemon's output. */
static int spawn_self(const char *option, int sock, pid_t *pid)
{
	static char name[] = "gpuplexd";
	char *const argv[] = { name, (char *)option, NULL };
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);

	if (error)
		return error;
	error = posix_spawn_file_actions_adddup2(&actions, sock, WORKER_FD) ?:
			posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_FD + 1) ?:
			posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR,
							 0) ?:
			posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) ?:
			posix_spawn(pid, "/proc/self/exe", &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

int helper_spawn(const char *option, const struct first_message *orders, pid_t *pid, int *sock,
		 struct detail *why)
{
	const struct gpuplex_msg msg = { .type = orders->type };
	int pair[2], error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return os_fail(why, errno, "cannot start a worker");
	error = -packet_send(pair[0], &msg, orders->payload, orders->size, orders->fd, 0)
			?: spawn_self(option, pair[1], pid);
	close(pair[1]);
	if (error) {
		close(pair[0]);
		return os_fail(why, error, "cannot start a worker");
	}
	*sock = pair[0];
	return 0;
}

void worker_describe_exit(struct detail *why, int error, int status)
{
	if (WIFSIGNALED(status))
		detail_format(why, error, "the worker was killed by signal %d (%s)",
			      WTERMSIG(status), strsignal(WTERMSIG(status)));
	else
		detail_format(why, error, "the worker exited with status %d", WEXITSTATUS(status));
}

bool worker_read_detail(const struct packet *packet, struct detail *why)
{
	if (packet->size != sizeof(*why))
		return false;
	memcpy(why, packet->payload, sizeof(*why));
	why->abi.message[sizeof(why->abi.message) - 1] = '\0';
	/* FUSE leaves a caller hanging on an errno that the kernel does not know. */
	if (!why->abi.error || why->abi.error > EHWPOISON)
		why->abi.error = EIO;
	return true;
}
