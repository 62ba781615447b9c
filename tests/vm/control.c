// SPDX-License-Identifier: MIT
/* The control device's protocol, with the test as the daemon: what it carries and refuses. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vm/guest.h"

static struct mock mock;
static struct message message;

TEST(there_is_one_daemon_or_none)
{
	ck_assert_int_eq(errno_of(open(DEVICE_PATH, O_RDWR)), ENODEV);
	mock_start(&mock);
	ck_assert_int_eq(errno_of(open(CONTROL_PATH, O_RDWR)), EBUSY);
	ck_assert_int_eq(errno_of(ioctl(mock.control, GPUPLEX_IOC_VERSION, &message)), ENOTTY);
	mock_stop(&mock);
	ck_assert_int_eq(errno_of(open(DEVICE_PATH, O_RDWR)), ENODEV);
}

TEST(an_open_states_its_credentials_and_can_be_refused)
{
	const struct gpuplex_opener *opener = (void *)message.payload;
	uint64_t client;
	pid_t pid;

	mock_start(&mock);
	pid = opener_start(UID_ALICE);
	mock_expect(&mock, GPUPLEX_MSG_OPEN, &message);
	client = message.control.msg.client;
	ck_assert_uint_ne(client, mock.client);
	ck_assert_uint_eq(message.control.size, sizeof(*opener));
	ck_assert_int_eq(opener->pid, pid);
	ck_assert_uint_eq(opener->uid, UID_ALICE);
	ck_assert_uint_eq(opener->gid, UID_ALICE);
	mock_answer(&mock, &message, -EBUSY);
	ck_assert_int_eq(child_wait(pid), EBUSY);
	mock_expect(&mock, GPUPLEX_MSG_CLOSE, &message);
	ck_assert_uint_eq(message.control.msg.client, client);
}

TEST(a_user_unknown_to_the_daemons_namespace_is_refused)
{
	struct baton ready;
	pid_t daemon;

	baton_init(&ready);
	daemon = child_fork();
	if (!daemon) {
		ck_assert_int_eq(unshare(CLONE_NEWUSER), 0);
		ck_assert_int_ge(open(CONTROL_PATH, O_RDWR), 0);
		baton_pass(&ready);
		pause();
	}
	baton_take(&ready);
	ck_assert_int_eq(child_wait(opener_start(UID_ALICE)), EACCES);
	child_kill(daemon);
}

TEST(the_last_close_is_told_once)
{
	int copy;

	mock_start(&mock);
	copy = dup(mock.fd);
	close(mock.fd);
	mock_expect_nothing(&mock);
	close(copy);
	mock_expect(&mock, GPUPLEX_MSG_CLOSE, &message);
	ck_assert_uint_eq(message.control.msg.client, mock.client);
	mock_expect_nothing(&mock);
}

static void spoil(struct gpuplex_control *reply, int how)
{
	static const int results[] = { 1, -EINTR, -512, -516, -4096, INT32_MIN };

	if (how < (int)ARRAY_SIZE(results)) {
		reply->msg.result = results[how];
		reply->size = 0;
		return;
	}
	switch (how - ARRAY_SIZE(results)) {
	case 0:
		reply->msg.type = GPUPLEX_MSG_IOCTL;
		break;
	case 1:
		reply->msg.cmd = GPUPLEX_IOC_MEM_FREE;
		break;
	case 2:
		reply->msg.client++;
		break;
	case 3:
		reply->msg.result = -ENOMEM;
		break;
	case 4:
		reply->size -= 8;
		break;
	case 5:
		reply->size += 8;
		break;
	case 6:
		reply->size = UINT32_MAX;
		break;
	default:
		reply->fd = 1;
	}
}

#define WAYS_TO_SPOIL 14

TEST(only_a_fitting_reply_is_taken_and_only_once)
{
	struct gpuplex_ioc_mem_alloc *alloc = shared_alloc(sizeof(*alloc));
	struct gpuplex_ioc_mem_alloc *seen = (void *)message.payload;
	struct gpuplex_control reply;
	pid_t pid;

	mock_start(&mock);
	alloc->size = 4096;
	pid = caller_start(mock.fd, GPUPLEX_IOC_MEM_ALLOC, alloc);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	ck_assert_uint_eq(message.control.msg.cmd, GPUPLEX_IOC_MEM_ALLOC);
	ck_assert_uint_eq(message.control.msg.client, mock.client);
	ck_assert_int_eq(message.control.msg.thread, pid);
	ck_assert_int_eq(message.control.fd, -EBADF);
	ck_assert_uint_eq(message.control.size, sizeof(*alloc));
	ck_assert_uint_eq(seen->size, 4096);

	seen->address = 0xbad;
	for (int how = 0; how < WAYS_TO_SPOIL; how++) {
		reply = mock_reply_to(&message, 0);
		spoil(&reply, how);
		ck_assert_msg(mock_send(&mock, &reply) == EINVAL, "spoiled reply %d", how);
	}
	reply = mock_reply_to(&message, 0);
	reply.payload = 8;
	ck_assert_int_eq(mock_send(&mock, &reply), EFAULT);

	seen->address = 0x1000;
	reply = mock_reply_to(&message, 0);
	ck_assert_int_eq(mock_send(&mock, &reply), 0);
	seen->address = 0xbad;
	ck_assert_int_eq(mock_send(&mock, &reply), ENOENT);
	ck_assert_int_eq(child_wait(pid), 0);
	ck_assert_uint_eq(alloc->address, 0x1000);
}

TEST(a_reply_to_an_unread_request_is_refused)
{
	struct gpuplex_ioc_version version = { 0 };
	struct gpuplex_control early;
	pid_t first, second;

	mock_start(&mock);
	first = caller_start(mock.fd, GPUPLEX_IOC_VERSION, &version);
	second = caller_start(mock.fd, GPUPLEX_IOC_VERSION, &version);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	early = mock_reply_to(&message, 0);
	early.msg.tag++;
	ck_assert_int_eq(mock_send(&mock, &early), ENOENT);
	mock_answer(&mock, &message, -EIO);

	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	ck_assert_uint_eq(message.control.msg.tag, early.msg.tag);
	mock_answer(&mock, &message, -EDQUOT);
	ck_assert_int_eq(child_wait(first), EIO);
	ck_assert_int_eq(child_wait(second), EDQUOT);
}

TEST(a_lost_message_disconnects_the_daemon)
{
	struct gpuplex_control nowhere = { .payload = 8 };
	struct gpuplex_ioc_module_load load = { .fd = STDERR_FILENO };
	int before;
	pid_t pid;

	mock_start(&mock);
	pid = caller_start(mock.fd, GPUPLEX_IOC_MODULE_LOAD, &load);
	before = process_count(getpid(), "fd");
	ck_assert_int_eq(errno_of(ioctl(mock.control, GPUPLEX_CONTROL_RECEIVE, &nowhere)), EFAULT);
	ck_assert_int_eq(process_count(getpid(), "fd"), before);
	ck_assert_int_eq(child_wait(pid), ENODEV);
	ck_assert_int_eq(errno_of(ioctl(mock.control, GPUPLEX_CONTROL_RECEIVE, &nowhere)), ENODEV);
	ck_assert_int_eq(errno_of(open(DEVICE_PATH, O_RDWR)), ENODEV);
}

/* Returns what the daemon gets for @fd, with room for @limit descriptors. */
static int pass(int fd, rlim_t limit)
{
	struct gpuplex_ioc_buffer_create create = { .fd = fd };
	struct rlimit files;
	pid_t pid = child_fork();

	if (!pid)
		_exit(errno_of(ioctl(mock.fd, GPUPLEX_IOC_BUFFER_CREATE, &create)));
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = limit;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	mock_answer(&mock, &message, 0);
	ck_assert_int_eq(child_wait(pid), 0);
	return message.control.fd;
}

TEST(memfds_travel_and_other_files_do_not)
{
	int memfd = memfd_create("test", 0), fds[2], got;
	struct stat sent, received;

	mock_start(&mock);
	got = pass(memfd, 1024);
	ck_assert_int_eq(fstat(memfd, &sent), 0);
	ck_assert_int_eq(fstat(got, &received), 0);
	ck_assert_uint_eq(received.st_ino, sent.st_ino);
	ck_assert_int_eq(fcntl(got, F_GETFD), FD_CLOEXEC);

	ck_assert_int_eq(pipe(fds), 0);
	ck_assert_int_eq(pass(fds[0], 1024), -EBADF);
	ck_assert_int_eq(pass(mock.fd, 1024), -EBADF);
	ck_assert_int_eq(pass(mock.control, 1024), -EBADF);
	ck_assert_int_eq(pass(-1, 1024), -EBADF);
	ck_assert_int_eq(pass(999, 1024), -EBADF);
	ck_assert_int_eq(pass(memfd, 1), -EMFILE);
}

static int set_events(uint64_t client, uint32_t events)
{
	const struct gpuplex_events set = { .events = events };
	const struct gpuplex_control control = {
		.msg = { .type = GPUPLEX_MSG_EVENTS, .client = client },
		.payload = ptr_to_u64(&set),
		.size = sizeof(set),
	};

	return mock_send(&mock, &control);
}

static int events_now(void)
{
	struct pollfd ready = { .fd = mock.fd, .events = POLLIN | POLLOUT };

	ck_assert_int_ge(poll(&ready, 1, 0), 0);
	return ready.revents;
}

TEST(the_daemon_sets_the_poll_bits)
{
	mock_start(&mock);
	ck_assert_int_eq(events_now(), 0);
	ck_assert_int_eq(set_events(mock.client, POLLIN), 0);
	ck_assert_int_eq(events_now(), POLLIN);
	ck_assert_int_eq(set_events(mock.client, POLLOUT), EINVAL);
	ck_assert_int_eq(set_events(mock.client + 1, 0), ENOENT);
	ck_assert_int_eq(events_now(), POLLIN);
	ck_assert_int_eq(set_events(mock.client, 0), 0);
	ck_assert_int_eq(events_now(), 0);
	close(mock.control);
	ck_assert_int_eq(events_now(), POLLIN | POLLERR);
}

static _Atomic int refused;

static void *ask_version(void *unused)
{
	struct gpuplex_ioc_version version = { 0 };

	refused += errno_of(ioctl(mock.fd, GPUPLEX_IOC_VERSION, &version)) == EBUSY;
	return NULL;
}

TEST(a_files_requests_are_bounded)
{
	static pthread_t threads[GPUPLEX_CONTROL_MAX_REQUESTS + 2];
	const size_t stack_size = 32 * KIB;
	char *stacks = shared_alloc(ARRAY_SIZE(threads) * stack_size);
	pthread_attr_t attr;
	pid_t other;

	mock_start(&mock);
	pthread_attr_init(&attr);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		pthread_attr_setstack(&attr, stacks + i * stack_size, stack_size);
		ck_assert_int_eq(pthread_create(&threads[i], &attr, ask_version, NULL), 0);
	}
	EVENTUALLY(refused == 2);
	/* It still waits for the daemon, so another file is not held to this one's bound. */
	other = opener_start(0);
	close(mock.control);
	ck_assert_int_eq(child_wait(other), ENODEV);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	ck_assert_int_eq(refused, 2);
}

TEST(a_files_copies_are_bounded_and_sealed)
{
	static char text[] = "from the caller";
	struct gpuplex_ioc_copy copy = { .pointer = ptr_to_u64(text), .size = sizeof(text) };
	pid_t pids[GPUPLEX_CONTROL_MAX_COPIES + 1];
	char got[sizeof(text) + 1];
	struct stat after;

	mock_start(&mock);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = caller_start(mock.fd, GPUPLEX_IOC_COPY, &copy);
	for (size_t i = 0; i < GPUPLEX_CONTROL_MAX_COPIES; i++)
		mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	mock_expect_nothing(&mock);

	ck_assert_int_eq(pread(message.control.fd, got, sizeof(got), 0), sizeof(text));
	ck_assert_str_eq(got, text);
	ck_assert_int_eq(errno_of(ftruncate(message.control.fd, 0)), EPERM);
	ck_assert_int_eq(errno_of(ftruncate(message.control.fd, GIB)), EPERM);
	mock_answer(&mock, &message, 0);
	ck_assert_int_eq(child_wait(pids[GPUPLEX_CONTROL_MAX_COPIES - 1]), 0);
	ck_assert_int_eq(fstat(message.control.fd, &after), 0);
	ck_assert_int_eq(after.st_blocks, 0);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	ck_assert_int_eq(message.control.msg.thread, pids[GPUPLEX_CONTROL_MAX_COPIES]);
}

TEST(a_reply_cannot_redirect_a_copy)
{
	char *memory = shared_alloc(32);
	struct gpuplex_ioc_copy copy = { 0, ptr_to_u64(memory), 4, GPUPLEX_COPY_FROM_DEVICE, 0 };
	struct gpuplex_ioc_copy *seen = (void *)message.payload;
	pid_t pid;

	mock_start(&mock);
	pid = caller_start(mock.fd, GPUPLEX_IOC_COPY, &copy);
	mock_expect(&mock, GPUPLEX_MSG_IOCTL, &message);
	ck_assert_int_eq(pwrite(message.control.fd, "data", 4, 0), 4);
	seen->pointer += 16;
	seen->size = 16;
	mock_answer(&mock, &message, 0);
	ck_assert_int_eq(child_wait(pid), 0);
	ck_assert_mem_eq(memory, "data", 4);
	ck_assert(mem_is_zero(memory + 4, 28));
}
