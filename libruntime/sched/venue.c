// SPDX-License-Identifier: MIT
/* A context's board: making it, and reading its trace. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sched/internal.h"
#include "util/os.h"

/* The worker must not be able to take the memory away from under the broker. */
static struct board *board_create(int fd)
{
	void *board;

	if (fd < 0 || ftruncate(fd, sizeof(struct board)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return NULL;
	board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return board == MAP_FAILED ? NULL : board;
}

int venue_create(struct arbiter *arbiter, struct venue **out, int *fd, struct detail *why)
{
	struct venue *venue = calloc(1, sizeof(*venue));

	if (!venue)
		return os_fail(why, ENOMEM, "cannot start a worker");
	*fd = memfd_create("gpuplex-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	venue->board = board_create(*fd);
	if (!venue->board) {
		os_explain(why, errno, "cannot start a worker");
		if (*fd >= 0)
			close(*fd);
		free(venue);
		return detail_errno(why);
	}
	venue->arbiter = arbiter;
	venue->number = ++arbiter->last_number;
	tenant_init(&venue->account, NULL);
	*out = venue;
	return 0;
}

void venue_destroy(struct venue *venue)
{
	list_for_each(struct seat, seat, &venue->arbiter->seats, link)
		if (seat->venue == venue)
			tenant_unseat(seat->stake->tenant);
	munmap(venue->board, sizeof(*venue->board));
	free(venue);
}

/* The worker may be writing the record after the last, over the oldest. */
static uint64_t oldest_record(uint64_t traced)
{
	return less_or_zero(traced, BOARD_TRACE_RECORDS - 1);
}

void venue_read_trace(struct venue *venue, const uid_t *uid, struct gpuplex_ioc_trace *trace)
{
	struct board *board = venue->board;
	uint64_t traced = board->traced, next = trace->cursor ? trace->cursor - 1 : traced;

	relaxed_set(&board->trace_until, now_ns() + GPUPLEX_TRACE_LEASE);
	next = min_u64(next, traced);
	trace->count = 0;
	trace->lost = less_or_zero(oldest_record(traced), next);
	for (next += trace->lost; next < traced && trace->count < GPUPLEX_TRACE_RECORDS; next++) {
		struct gpuplex_trace_record record = board->trace[next % BOARD_TRACE_RECORDS];

		/* The copy is good only if the worker has not come round meanwhile. */
		atomic_thread_fence(memory_order_acquire);
		record.name[sizeof(record.name) - 1] = '\0';
		if (next < oldest_record(relaxed_get(&board->traced)))
			trace->lost++;
		else if (!uid || record.uid == *uid)
			trace->records[trace->count++] = record;
	}
	trace->cursor = next + 1;
}
