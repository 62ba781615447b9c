// SPDX-License-Identifier: MIT
/* Which descriptors the three requests that name one accept. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/work.h"

#define SIZE (GPUPLEX_RING_DATA + GPUPLEX_RING_MIN)

enum {
	AS_BUFFER,
	AS_RING,
	AS_MODULE,
	USES
};

static struct raw raw;

static int offer(int use, int fd)
{
	if (use == AS_BUFFER)
		return IOCTL(&raw, BUFFER_CREATE, buffer_create, .fd = fd, .size = SIZE);
	if (use == AS_RING)
		return IOCTL(&raw, STREAM_CREATE, stream_create, .fd = fd,
			     .ring_size = GPUPLEX_RING_MIN);
	return IOCTL(&raw, MODULE_LOAD, module_load, .fd = fd, .size = SIZE);
}

/* Gives @fd contents that suit every use. */
static int filled(int fd, size_t size)
{
	static char text[SIZE];

	memset(text, '\n', sizeof(text));
	memcpy(text, basic_ptx().data, basic_ptx().size);
	ck_assert_int_eq(write(fd, text, size), size);
	return fd;
}

static int memfd_with(int seals, size_t size)
{
	int fd = filled(memfd_create("test", MFD_ALLOW_SEALING), size);

	ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, seals), 0);
	return fd;
}

TEST_LOOP(a_memfd_must_be_sealed_and_long_enough, USES)
{
	raw_connect(&raw, daemon_shared());
	assert_errno(offer(_i, filled(memfd_create("test", 0), SIZE)), EINVAL);
	assert_errno(offer(_i, memfd_with(0, SIZE)), EINVAL);
	assert_errno(offer(_i, memfd_with(F_SEAL_GROW, SIZE)), EINVAL);
	assert_errno(offer(_i, memfd_with(F_SEAL_SHRINK, SIZE - 1)), EINVAL);
	assert_errno(offer(_i, memfd_with(F_SEAL_SHRINK, 0)), EINVAL);
	assert_ok(offer(_i, memfd_with(F_SEAL_SHRINK, SIZE)));
	assert_ok(offer(_i, memfd_with(F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, SIZE)));
}

TEST_LOOP(only_a_module_may_be_sealed_against_writing, USES)
{
	int error = _i == AS_MODULE ? 0 : EINVAL;

	raw_connect(&raw, daemon_shared());
	assert_errno(offer(_i, memfd_with(F_SEAL_SHRINK | F_SEAL_WRITE, SIZE)), error);
	assert_errno(offer(_i, memfd_with(F_SEAL_SHRINK | F_SEAL_FUTURE_WRITE, SIZE)), error);
}

TEST_LOOP(other_descriptors_are_refused, USES)
{
	const struct daemon *daemon = daemon_shared();
	const char *path = daemon_file(daemon, "ordinary");
	struct baton pipe;
	int file;

	raw_connect(&raw, daemon);
	baton_init(&pipe);
	file = filled(open(path, O_RDWR | O_CREAT, 0600), SIZE);

	assert_errno(offer(_i, file), EINVAL);
	ck_assert_int_eq(unlink(path), 0);
	assert_errno(offer(_i, file), EINVAL);
	assert_errno(offer(_i, open(daemon->dir, O_RDONLY)), EINVAL);
	assert_errno(offer(_i, pipe.fds[0]), EINVAL);
	assert_errno(offer(_i, open("/dev/zero", O_RDWR)), EINVAL);
	/* A daemon that so much as looked at its own node would wait for itself. */
	ck_assert_int_eq(offer(_i, raw.link.fd), -EINVAL);
	/* The node may refuse these by itself, and then there is no detail. */
	ck_assert_int_eq(offer(_i, -1), -EINVAL);
	ck_assert_int_eq(offer(_i, 999999), -EINVAL);
	assert_works(&raw);
}

TEST(a_memfd_must_belong_to_the_caller)
{
	int foreign = memfd_with(F_SEAL_SHRINK, SIZE);
	const struct daemon *daemon;
	pid_t child;

	need_root();
	daemon = daemon_own_sim(NULL);
	child = child_fork();
	if (!child) {
		ck_assert(become_user(UID_ALICE));
		raw_connect(&raw, daemon);
		for (int use = 0; use < USES; use++) {
			assert_errno(offer(use, foreign), EINVAL);
			assert_ok(offer(use, memfd_with(F_SEAL_SHRINK, SIZE)));
		}
		_exit(0);
	}
	ck_assert_int_eq(child_wait(child), 0);
}

TEST(a_size_must_lie_inside_the_memfd)
{
	int fd = memfd_with(F_SEAL_SHRINK, SIZE);

	raw_connect(&raw, daemon_shared());
	assert_errno(IOCTL(&raw, BUFFER_CREATE, buffer_create, .fd = fd, .size = 0), EINVAL);
	assert_errno(IOCTL(&raw, BUFFER_CREATE, buffer_create, .fd = fd, .size = ~0ULL), EINVAL);
	assert_errno(IOCTL(&raw, MODULE_LOAD, module_load, .fd = fd, .size = 0), EINVAL);
	assert_ok(IOCTL(&raw, BUFFER_CREATE, buffer_create, .fd = fd, .size = 1));
}

TEST(the_daemon_keeps_no_descriptor_that_it_was_shown)
{
	const struct daemon *daemon;
	int before;

	daemon = daemon_own_sim(NULL);
	raw_connect(&raw, daemon);
	before = process_count(daemon->pid, "fd");
	for (int use = 0; use < USES; use++) {
		assert_ok(offer(use, memfd_with(F_SEAL_SHRINK, SIZE)));
		assert_errno(offer(use, memfd_with(0, SIZE)), EINVAL);
	}
	EVENTUALLY(process_count(daemon->pid, "fd") <= before);
}
