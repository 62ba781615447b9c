// SPDX-License-Identifier: MIT
/* A signal at each stage of a request, with the test as a daemon that takes its time. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vm/guest.h"

/* Several times as long as the module waits for the daemon after a signal. */
#define PAST_THE_GRACE (500 * NSEC_PER_MSEC)

static struct mock mock;
static struct message request, message;
static struct gpuplex_ioc_mem_alloc alloc;
static struct gpuplex_ioc_stream_wait wait_arg;

/* Ends a caller with SIGUSR1 in a test's first round, and with SIGKILL in its second. */
static void end_caller(pid_t pid, int round)
{
	if (round) {
		child_kill(pid);
		return;
	}
	caller_interrupt(pid);
	ck_assert_int_eq(child_wait(pid), EINTR);
}

static void expect_cancel(void)
{
	mock_expect(&mock, GPUPLEX_MSG_CANCEL, &message);
	ck_assert_uint_eq(message.control.msg.tag, request.control.msg.tag);
	ck_assert_uint_eq(message.control.msg.client, request.control.msg.client);
}

static void expect_late(void)
{
	const struct gpuplex_control reply = mock_reply_to(&request, 0);

	ck_assert_int_eq(mock_send(&mock, &reply), ENOENT);
}

TEST_LOOP(an_unread_request_is_taken_back, 2)
{
	mock_start(&mock);
	end_caller(caller_start(mock.fd, GPUPLEX_IOC_MEM_ALLOC, &alloc), _i);
	end_caller(opener_start(0), _i);
	mock_expect_nothing(&mock);
}

TEST_LOOP(a_wait_ends_though_the_daemon_is_silent, 2)
{
	pid_t pid;

	mock_start(&mock);
	pid = caller_start(mock.fd, GPUPLEX_IOC_STREAM_WAIT, &wait_arg);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &request);
	end_caller(pid, _i);
	expect_late();
	expect_cancel();
	mock_expect_nothing(&mock);
}

TEST_LOOP(an_open_that_was_given_up_is_closed, 2)
{
	pid_t pid;

	mock_start(&mock);
	pid = opener_start(0);
	mock_expect(&mock, GPUPLEX_MSG_OPEN, &request);
	end_caller(pid, _i);
	expect_late();
	expect_cancel();
	mock_expect(&mock, GPUPLEX_MSG_CLOSE, &message);
	ck_assert_uint_eq(message.control.msg.client, request.control.msg.client);
}

TEST_LOOP(the_daemon_decides_whether_a_change_has_happened, 3)
{
	static const int results[] = { 0, EINTR, ENOMEM };
	pid_t pid;

	mock_start(&mock);
	pid = caller_start(mock.fd, GPUPLEX_IOC_MEM_ALLOC, &alloc);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &request);
	caller_interrupt(pid);
	expect_cancel();
	sleep_ns(PAST_THE_GRACE);
	ck_assert(!process_ended(pid));
	mock_answer(&mock, &request, -results[_i]);
	ck_assert_int_eq(child_wait(pid), results[_i]);
	mock_expect_nothing(&mock);
}

TEST(a_caller_that_awaits_that_decision_can_be_killed)
{
	pid_t pid;

	mock_start(&mock);
	pid = caller_start(mock.fd, GPUPLEX_IOC_MEM_ALLOC, &alloc);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &request);
	caller_interrupt(pid);
	expect_cancel();
	sleep_ns(PAST_THE_GRACE);
	child_kill(pid);
	expect_late();
	mock_expect_nothing(&mock);
}

TEST(a_handler_with_sa_restart_repeats_the_request)
{
	pid_t pid;

	test_catch(SIGUSR2, SA_RESTART);
	mock_start(&mock);
	wait_arg.fence = 7;
	pid = caller_start(mock.fd, GPUPLEX_IOC_STREAM_WAIT, &wait_arg);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &request);
	ck_assert_int_eq(kill(pid, SIGUSR2), 0);
	expect_cancel();
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &request);
	ck_assert_mem_eq(request.payload, &wait_arg, sizeof(wait_arg));
	mock_answer(&mock, &request, 0);
	ck_assert_int_eq(child_wait(pid), 0);
}

TEST(an_open_that_waits_holds_up_no_other_device)
{
	pid_t pid;

	mock_start(&mock);
	pid = opener_start(0);
	ck_assert_int_ge(open("/dev/fuse", O_RDWR), 0);
	close(mock.control);
	ck_assert_int_eq(child_wait(pid), ENODEV);
}
