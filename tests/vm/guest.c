// SPDX-License-Identifier: MIT
#include "vm/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int errno_of(long result)
{
	return result < 0 ? errno : 0;
}

void module_load(void)
{
	int fd = open(test_product("vm/gpuplex.ko"), O_RDONLY | O_CLOEXEC);

	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(errno_of(syscall(SYS_finit_module, fd, "", 0)), 0);
	close(fd);
	ck_assert_int_eq(chmod(DEVICE_PATH, 0666), 0);
	ck_assert_int_eq(chmod(CONTROL_PATH, 0666), 0);
}

int module_unload(void)
{
	return errno_of(syscall(SYS_delete_module, "gpuplex", O_NONBLOCK));
}

/* Returns 0 in the child. Any file that it kept might be the control device. */
static pid_t caller_fork(int keep)
{
	pid_t pid = child_fork();

	if (!pid) {
		test_catch(SIGUSR1, 0);
		dup2(keep, STDIN_FILENO);
		close_range(STDERR_FILENO + 1, ~0U, 0);
	}
	return pid;
}

/* The kernel names a task's system call only while the task sleeps. */
static bool sleeps_in(pid_t pid, long number)
{
	char *text = file_read("/proc/%d/syscall", pid);
	bool found = text && strtol(text, NULL, 10) == number;

	free(text);
	return found && process_state(pid) == 'S';
}

pid_t caller_start(int fd, unsigned long cmd, void *arg)
{
	pid_t pid = caller_fork(fd);

	if (!pid)
		_exit(errno_of(ioctl(STDIN_FILENO, cmd, arg)));
	EVENTUALLY(sleeps_in(pid, SYS_ioctl) || process_ended(pid));
	return pid;
}

pid_t opener_start(uid_t uid)
{
	pid_t pid = caller_fork(STDIN_FILENO);

	if (!pid)
		_exit(become_user(uid) ? errno_of(open(DEVICE_PATH, O_RDWR)) : 255);
	EVENTUALLY(sleeps_in(pid, SYS_openat) || process_ended(pid));
	return pid;
}

void caller_interrupt(pid_t pid)
{
	ck_assert_int_eq(kill(pid, SIGUSR1), 0);
}

void mock_start(struct mock *mock)
{
	static uint64_t *client;
	struct message message;
	pid_t pid;

	client = client ?: shared_alloc(sizeof(*client));
	mock->control = open(CONTROL_PATH, O_RDWR | O_CLOEXEC);
	ck_assert_msg(mock->control >= 0, CONTROL_PATH ": %m");
	pid = child_fork();
	if (!pid) {
		mock_expect(mock, GPUPLEX_MSG_OPEN, &message);
		*client = message.control.msg.client;
		mock_answer(mock, &message, 0);
		_exit(0);
	}
	mock->fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
	ck_assert_msg(mock->fd >= 0, DEVICE_PATH ": %m");
	ck_assert_int_eq(child_wait(pid), 0);
	mock->client = *client;
}

void mock_stop(struct mock *mock)
{
	close(mock->fd);
	close(mock->control);
}

static int mock_receive(const struct mock *mock, struct message *message)
{
	message->control = (struct gpuplex_control){ .payload = ptr_to_u64(message->payload) };
	return errno_of(ioctl(mock->control, GPUPLEX_CONTROL_RECEIVE, &message->control));
}

void mock_expect(const struct mock *mock, uint32_t type, struct message *message)
{
	struct pollfd ready = { .fd = mock->control, .events = POLLIN };

	ck_assert_int_eq(poll(&ready, 1, PATIENCE / NSEC_PER_MSEC), 1);
	ck_assert_int_eq(mock_receive(mock, message), 0);
	ck_assert_uint_eq(message->control.msg.type, type);
}

void mock_expect_nothing(const struct mock *mock)
{
	struct pollfd ready = { .fd = mock->control, .events = POLLIN };
	struct message message;

	ck_assert_int_eq(poll(&ready, 1, 0), 0);
	ck_assert_int_eq(mock_receive(mock, &message), EAGAIN);
}

struct gpuplex_control mock_reply_to(const struct message *request, int result)
{
	struct gpuplex_control reply = request->control;

	reply.msg.type = GPUPLEX_MSG_REPLY;
	reply.msg.result = result;
	reply.size = result ? 0 : _IOC_SIZE(reply.msg.cmd);
	reply.fd = 0;
	return reply;
}

int mock_send(const struct mock *mock, const struct gpuplex_control *control)
{
	return errno_of(ioctl(mock->control, GPUPLEX_CONTROL_SEND, control));
}

void mock_answer(const struct mock *mock, const struct message *request, int result)
{
	const struct gpuplex_control reply = mock_reply_to(request, result);

	ck_assert_int_eq(mock_send(mock, &reply), 0);
}
