// SPDX-License-Identifier: MIT
/*
 * Events that several processes share. Streams of different clients cannot wait for each
 * other, so host functions count an event's records in shared memory, and wait for them there.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compat/driver/stream.h"

/* How long a waiter may take to notice that the recorder has died. */
#define PATROL (100 * NSEC_PER_MSEC)

/* What is in a CUipcEventHandle: where the maker keeps the memory, and how to know it. */
struct ticket {
	uint64_t cookie;
	pid_t pid;
	int fd;
};

/**
 * struct counts - what the processes share
 * @cookie: as in the ticket
 * @recorded: records queued so far
 * @passed: the number of the newest that has passed; a futex
 * @recorder: the process that queued the newest
 */
struct counts {
	uint64_t cookie;
	_Atomic uint32_t recorded;
	_Atomic uint32_t passed;
	_Atomic pid_t recorder;
};

/* One process's view of the counts. Its event and each queued host function are its users. */
struct beacon {
	atomic_uint users;
	int fd;
	struct counts *counts;
};

/* A beacon's record with this number. */
struct flash {
	struct beacon *beacon;
	uint32_t number;
};

/* Takes over @fd. */
static CUresult beacon_map(int fd, struct beacon **out)
{
	void *counts = mmap(NULL, sizeof(struct counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*out = counts == MAP_FAILED ? NULL : malloc(sizeof(**out));
	if (*out) {
		**out = (struct beacon){ 1, fd, counts };
		return CUDA_SUCCESS;
	}
	if (counts != MAP_FAILED)
		munmap(counts, sizeof(struct counts));
	close(fd);
	return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult beacon_create(struct beacon **out)
{
	int fd = memfd_create("gpuplex-event", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct counts first = { 0 };

	if (fd < 0)
		return CUDA_ERROR_OPERATING_SYSTEM;
	if (getrandom(&first.cookie, sizeof(first.cookie), 0) == sizeof(first.cookie) &&
	    write(fd, &first, sizeof(first)) == sizeof(first) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		return beacon_map(fd, out);
	close(fd);
	return CUDA_ERROR_OPERATING_SYSTEM;
}

void beacon_export(const struct beacon *beacon, CUipcEventHandle *out)
{
	const struct ticket ticket = { beacon->counts->cookie, getpid(), beacon->fd };

	*out = (CUipcEventHandle){ 0 };
	memcpy(out->reserved, &ticket, sizeof(ticket));
}

/* The descriptor may be anything by now, and merely opening some files has an effect. */
CUresult beacon_import(const CUipcEventHandle *handle, struct beacon **out)
{
	static const char expected[] = "/memfd:gpuplex-event";
	char path[64], target[sizeof(expected)];
	struct ticket ticket;
	struct counts seen;
	int fd;

	memcpy(&ticket, handle->reserved, sizeof(ticket));
	if (ticket.pid == getpid())
		return CUDA_ERROR_INVALID_CONTEXT;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", ticket.pid, ticket.fd);
	if (readlink(path, target, sizeof(target)) < (ssize_t)strlen(expected) ||
	    memcmp(target, expected, strlen(expected)))
		return CUDA_ERROR_INVALID_VALUE;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return CUDA_ERROR_MAP_FAILED;
	if (pread(fd, &seen, sizeof(seen), 0) == sizeof(seen) && seen.cookie == ticket.cookie)
		return beacon_map(fd, out);
	close(fd);
	return CUDA_ERROR_INVALID_VALUE;
}

void beacon_put(struct beacon *beacon)
{
	if (--beacon->users)
		return;
	munmap(beacon->counts, sizeof(struct counts));
	close(beacon->fd);
	free(beacon);
}

static bool has_passed(uint32_t passed, uint32_t number)
{
	return (int32_t)(passed - number) >= 0;
}

static void flash_signal(const void *data, CUresult state)
{
	const struct flash *flash = data;
	_Atomic uint32_t *word = &flash->beacon->counts->passed;
	uint32_t passed = *word;

	while (!has_passed(passed, flash->number) &&
	       !atomic_compare_exchange_weak(word, &passed, flash->number))
		continue;
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
	beacon_put(flash->beacon);
}

/* A signal still reaches a process that has not been reaped, and its waiter may be the reaper. */
static bool has_died(pid_t pid)
{
	struct pollfd process = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };
	bool died;

	if (process.fd < 0)
		return kill(pid, 0) && errno == ESRCH;
	died = poll(&process, 1, 0) > 0;
	close(process.fd);
	return died;
}

/* A process that has died will write no more, which is all that its record could promise. */
static CUresult flash_wait(struct flash flash, bool block)
{
	const struct timespec patrol = ns_to_timespec(PATROL);
	struct counts *counts = flash.beacon->counts;
	uint32_t passed;

	while (!has_passed(passed = counts->passed, flash.number)) {
		if (has_died(counts->recorder))
			break;
		if (!block)
			return CUDA_ERROR_NOT_READY;
		syscall(SYS_futex, &counts->passed, FUTEX_WAIT, passed, &patrol);
	}
	return CUDA_SUCCESS;
}

static void flash_await(const void *data, CUresult state)
{
	const struct flash *flash = data;

	flash_wait(*flash, !state);
	beacon_put(flash->beacon);
}

static CUresult flash_queue(struct channel *channel, struct flash flash,
			    void (*call)(const void *data, CUresult state))
{
	CUresult result;

	flash.beacon->users++;
	result = channel_call(channel, call, &flash, sizeof(flash));
	if (result)
		call(&flash, result);
	return result;
}

CUresult beacon_record(struct beacon *beacon, struct channel *channel)
{
	beacon->counts->recorder = getpid();
	return flash_queue(channel, (struct flash){ beacon, ++beacon->counts->recorded },
			   flash_signal);
}

CUresult beacon_await(struct beacon *beacon, struct channel *channel)
{
	const struct flash flash = { beacon, beacon->counts->recorded };

	return flash_wait(flash, false) ? flash_queue(channel, flash, flash_await) : CUDA_SUCCESS;
}

CUresult beacon_wait(struct beacon *beacon, bool block)
{
	return flash_wait((struct flash){ beacon, beacon->counts->recorded }, block);
}
