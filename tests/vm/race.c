// SPDX-License-Identifier: MIT
/* Opens, requests, signals, kills and the daemon's death, all at once on two CPUs. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vm/guest.h"

#define CALLERS 4
#define ROUNDS 40
#define ANSWERS_PER_ROUND 20

static _Atomic unsigned int *answers;

/* Answers each allocation with its size as the address, and gives EINTR to some of them. */
static _Noreturn void serve(void)
{
	struct mock mock = { .control = open(CONTROL_PATH, O_RDWR) };
	struct pollfd ready = { .fd = mock.control, .events = POLLIN };
	struct message message = { .control.payload = ptr_to_u64(message.payload) };
	struct gpuplex_ioc_mem_alloc *alloc = (void *)message.payload;

	while (mock.control >= 0 && poll(&ready, 1, -1) == 1) {
		const struct gpuplex_msg *msg = &message.control.msg;
		struct gpuplex_control reply;
		int err;

		if (ioctl(mock.control, GPUPLEX_CONTROL_RECEIVE, &message.control) ||
		    msg->type == GPUPLEX_MSG_CLOSE)
			continue;
		/* Some are answered only when cancelled, so that a cancellation must not get lost. */
		if (msg->type == GPUPLEX_MSG_IOCTL && alloc->size % 16 == 0)
			continue;
		alloc->address = alloc->size;
		reply = mock_reply_to(&message, msg->type == GPUPLEX_MSG_CANCEL ? -EINTR : 0);
		err = mock_send(&mock, &reply);
		if (err && err != ENOENT)
			break;
	}
	_exit(1);
}

static _Noreturn void call(uint64_t size)
{
	for (int fd = -1;; size++) {
		struct gpuplex_ioc_mem_alloc alloc = { .size = size };
		int err;

		if (fd < 0 || size % 7 == 0) {
			close(fd);
			fd = open(DEVICE_PATH, O_RDWR);
		}
		err = errno_of(fd < 0 ? fd : ioctl(fd, GPUPLEX_IOC_MEM_ALLOC, &alloc));
		if (err ? err != EINTR && err != ENODEV : alloc.address != size)
			_exit(1);
		*answers += !err;
	}
}

static pid_t start_daemon(void)
{
	pid_t pid = child_fork();

	if (!pid)
		serve();
	return pid;
}

static pid_t start_caller(unsigned int number)
{
	pid_t pid = child_fork();

	if (!pid)
		call(number * GIB);
	return pid;
}

/* A child that sees a wrong answer exits, which child_kill() then reports. */
TEST(every_caller_gets_its_own_answer_or_a_clean_error)
{
	pid_t daemon = start_daemon(), callers[CALLERS];

	answers = shared_alloc(sizeof(*answers));
	test_catch(SIGUSR1, 0);
	for (unsigned int i = 0; i < CALLERS; i++)
		callers[i] = start_caller(i);

	for (unsigned int round = 0; round < ROUNDS; round++) {
		unsigned int goal = *answers + ANSWERS_PER_ROUND;
		uint64_t start = now_ns();

		for (unsigned int i = 0; *answers < goal; i++) {
			caller_interrupt(callers[i % CALLERS]);
			ck_assert_msg(back_off(start), "the callers have stalled");
		}
		if (round % 5 == 4) {
			child_kill(daemon);
			daemon = start_daemon();
		} else {
			child_kill(callers[round % CALLERS]);
			callers[round % CALLERS] = start_caller(CALLERS + round);
		}
	}
	for (unsigned int i = 0; i < CALLERS; i++)
		child_kill(callers[i]);
	child_kill(daemon);
}
