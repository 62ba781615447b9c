// SPDX-License-Identifier: MIT
/*
 * The GPU does not say whose kernels it is running. So the time that the context has work in
 * flight is split among its streams, in proportion to how much of the GPU that work can fill.
 * One meter does that for all: it runs slower as the sum of the widths grows.
 */
#include "worker/turn.h"

#include <sys/mman.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/command.h"

#define CLOCK_SHIFT 16
#define COPY_WIDTH (WIDTH_FULL / 16)

struct board *board;

/**
 * struct meter - the context's
 * @lock: guards the rest; @wide is also read without it
 * @width: sum over the streams
 * @wide: how many of them are
 * @at: when @clock was last moved
 * @clock: the time for each unit of width, shifted left by CLOCK_SHIFT; it wraps
 */
static struct meter {
	pthread_mutex_t lock;
	uint64_t width;
	_Atomic unsigned int wide;
	uint64_t at;
	uint64_t clock;
} meter = { .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };

int turns_start(int fd, struct detail *why)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (board == MAP_FAILED)
		return os_fail(why, errno, "cannot map the board");
	close(fd);
	return 0;
}

int turn_init(struct turn *turn, uint64_t id, struct detail *why)
{
	turn->slot = board_find(board, id, id);
	return turn->slot ? 0 : detail_fail(why, ENODEV, "the client is closed");
}

uint32_t turn_width(uint64_t threads)
{
	uint64_t full = (uint64_t)worker_gpu()->multiprocessors * COMMAND_SM_THREADS;

	if (!threads)
		return COPY_WIDTH;
	return (uint32_t)max_u64(min_u64(threads, full) * WIDTH_FULL / full, 1);
}

bool turns_wide(void)
{
	return relaxed_get(&meter.wide);
}

/* The broker clears the flag and then looks at the report, so one of us sees the other. */
static void announce(struct board_slot *slot)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (likely(relaxed_get(&slot->orders.watched)))
		return;
	slot->orders.watched = true;
	worker_tell(WORKER_ACTIVE, slot->orders.client, NULL, 0);
}

void turn_charge(struct turn *turn, uint32_t width, uint64_t now)
{
	struct board_report *report = &turn->slot->report;
	uint32_t old = turn->width;
	uint64_t clock;

	if (!width && !old)
		return;
	pthread_mutex_lock(&meter.lock);
	if (now > meter.at && meter.width)
		meter.clock += ((now - meter.at) << CLOCK_SHIFT) / meter.width;
	meter.at = max_u64(meter.at, now);
	meter.width = meter.width - old + width;
	relaxed_add(&meter.wide, (width >= WIDTH_WIDE) - (old >= WIDTH_WIDE));
	clock = meter.clock;
	pthread_mutex_unlock(&meter.lock);

	relaxed_add(&report->gpu_time, (clock - turn->clock) * old >> CLOCK_SHIFT);
	relaxed_add(&report->width, width - old);
	turn->clock = clock;
	turn->width = width;
	if (!old)
		announce(turn->slot);
	/* The next turn begins when this one's kernels have ended. */
	else if (!relaxed_get(&report->width) && turn_held(turn))
		worker_tell(WORKER_ACTIVE, turn->slot->orders.client, NULL, 0);
}

void turn_want(struct turn *turn, uint32_t width)
{
	if (likely(width == turn->wanted))
		return;
	relaxed_add(&turn->slot->report.wanted, width - turn->wanted);
	turn->wanted = width;
	if (width)
		announce(turn->slot);
}

void turn_count(struct turn *turn, uint64_t launches, uint64_t bytes)
{
	struct board_report *report = &turn->slot->report;

	relaxed_add(&report->launches, launches);
	relaxed_add(&report->copies, bytes != 0);
	relaxed_add(&report->copied, bytes);
}
