// SPDX-License-Identifier: MIT
/*
 * Requests with a time limit.
 *
 * A process whose CUSE or FUSE request goes unanswered cannot be interrupted, and may not
 * even exit. So a child holds the client and makes the requests, and gpuctl can leave it
 * behind. The child keeps none of gpuctl's files, or a reader of our output would wait too.
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpuctl.h"

/* Travels both ways, cut short after the argument. */
struct exchange {
	unsigned long cmd;
	int result;
	struct detail why;
	uint64_t arg[GPUPLEX_MAX_IOCTL / sizeof(uint64_t)];
};

#define EXCHANGE_SIZE(arg_size) (offsetof(struct exchange, arg) + (arg_size))

/* No ioctl has this number. The argument is a GPU's name. */
#define FIND_GPU _IOWR(0, 0, struct gpu_name)

struct gpu_name {
	int index;
	char name[128];
};

static pid_t proxy_pid;
static int proxy_fd = -1;
static char path[PATH_MAX];
static struct detail last_failure;

static void proxy_answer(int fd, struct exchange *exchange, size_t arg_size)
{
	if (exchange->result)
		exchange->why.abi = *gpuplex_error();
	send(fd, exchange, EXCHANGE_SIZE(arg_size), MSG_NOSIGNAL);
}

static int proxy_call(struct gpuplex *client, unsigned long cmd, void *arg)
{
	struct gpu_name *gpu = arg;

	if (cmd != FIND_GPU)
		return gpuplex_ioctl(client, cmd, arg);
	gpu->index = gpuplex_find_gpu(client, gpu->name);
	return gpu->index < 0 ? gpu->index : 0;
}

/* The first answer is unasked: the result of connecting, with the node's path. */
static _Noreturn void proxy_run(int fd)
{
	struct exchange exchange = { 0 };
	struct gpuplex *client;
	sigset_t all;

	/* A command that catches Ctrl-C still has requests to make. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int other = 0; other < fd; other++)
		close(other);
	closefrom(fd + 1);

	exchange.result = gpuplex_connect(NULL, &client);
	if (exchange.result) {
		proxy_answer(fd, &exchange, 0);
		_exit(CTL_EXIT_FAILED);
	}
	snprintf((char *)exchange.arg, sizeof(path), "%s", gpuplex_path(client));
	proxy_answer(fd, &exchange, sizeof(path));

	while (recv(fd, &exchange, sizeof(exchange), 0) > 0) {
		exchange.result = proxy_call(client, exchange.cmd, exchange.arg);
		proxy_answer(fd, &exchange, _IOC_SIZE(exchange.cmd));
	}
	_exit(CTL_EXIT_OK);
}

static int proxy_receive(void *arg, size_t arg_size, uint64_t due)
{
	uint64_t deadline = max_u64(due, now_ns()) + options_timeout_ms() * NSEC_PER_MSEC;
	struct pollfd ready = { .fd = proxy_fd, .events = POLLIN };
	struct exchange exchange;
	int count;

	do {
		struct timespec left = ns_to_timespec(less_or_zero(deadline, now_ns()));

		count = ppoll(&ready, 1, &left, NULL);
	} while (count < 0 && errno == EINTR);
	if (count <= 0)
		return detail_fail(&last_failure, ENODEV,
				   "the daemon did not answer within %g s; it may be stopped",
				   options_timeout_ms() / 1000.0);
	if (recv(proxy_fd, &exchange, sizeof(exchange), 0) <= 0)
		return detail_fail(&last_failure, ENODEV, "lost the connection to the daemon");
	if (exchange.result)
		last_failure = exchange.why;
	else
		memcpy(arg, exchange.arg, arg_size);
	return exchange.result;
}

/* A late answer must not pass for the next request's. */
static void proxy_abandon(void)
{
	kill(proxy_pid, SIGKILL);
	close(proxy_fd);
	proxy_fd = -1;
}

static int proxy_start(void)
{
	int fds[2], err;

	/* While the last one is stuck so is the daemon, and more would only pile up. */
	if (proxy_pid > 0 && !waitpid(proxy_pid, NULL, WNOHANG))
		return detail_errno(&last_failure);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
		return detail_fail(&last_failure, errno, "socketpair: %m");
	proxy_pid = fork();
	if (!proxy_pid)
		proxy_run(fds[1]);
	if (proxy_pid < 0) {
		err = detail_fail(&last_failure, errno, "fork: %m");
		close(fds[0]);
		close(fds[1]);
		return err;
	}
	close(fds[1]);
	proxy_fd = fds[0];
	err = proxy_receive(path, sizeof(path), 0);
	if (err)
		proxy_abandon();
	return err;
}

int request_until(unsigned long cmd, void *arg, uint64_t deadline)
{
	struct exchange exchange = { .cmd = cmd };
	int err = proxy_fd < 0 ? proxy_start() : 0;

	if (err)
		return err;
	memcpy(exchange.arg, arg, _IOC_SIZE(cmd));
	/* If this fails the child is gone, which the wait reports. */
	send(proxy_fd, &exchange, EXCHANGE_SIZE(_IOC_SIZE(cmd)), MSG_NOSIGNAL);
	err = proxy_receive(arg, _IOC_SIZE(cmd), deadline);
	if (err == -ENODEV)
		proxy_abandon();
	return err;
}

int request(unsigned long cmd, void *arg)
{
	return request_until(cmd, arg, 0);
}

int request_find_gpu(const char *name)
{
	struct gpu_name gpu = { 0 };
	int err = request(GPUPLEX_IOC_VERSION, &(struct gpuplex_ioc_version){ 0 });

	if (err)
		return err;
	snprintf(gpu.name, sizeof(gpu.name), "%s", name);
	if (!request(FIND_GPU, &gpu))
		return gpu.index;
	/* The daemon has just answered, so ENODEV was about the GPU. */
	last_failure.abi.error = EINVAL;
	return -EINVAL;
}

const struct gpuplex_ioc_error *request_error(void)
{
	return &last_failure.abi;
}

int request_fail(void)
{
	return ctl_fail(last_failure.abi.error == ENODEV ? CTL_EXIT_NO_DAEMON : CTL_EXIT_FAILED,
			"%s", last_failure.abi.message);
}

const char *request_path(void)
{
	return path;
}
