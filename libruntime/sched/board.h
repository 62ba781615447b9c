/* SPDX-License-Identifier: MIT */
/*
 * A board is memory that the broker shares with one worker, and with no client. The broker
 * writes there what each client may do with the GPU, and the worker what it has done. Each
 * word has one writer and stands alone, so neither side takes a lock or waits for the other.
 */
#ifndef SCHED_BOARD_H
#define SCHED_BOARD_H

#include "uapi/gpuplex.h"
#include "util/relaxed.h"
#include "util/util.h"

#define BOARD_SLOTS 16384
#define BOARD_TRACE_RECORDS 8192

/* The width of work is the part of the GPU that it can fill, out of this. */
#define WIDTH_FULL 1024

enum rank {
	RANK_LOW,
	RANK_NORMAL,
	RANK_HIGH,
	RANKS
};

/**
 * struct board_orders - from the broker
 * @client: whose slot this is, or 0; written before the worker hears of the client
 * @watchdog: nanoseconds that one kernel may take, or 0
 * @partition: names the SMs that it has to itself, or with its job; 0 if it has none
 * @sms: how many those are
 * @rank: its priority
 * @held: it is to give the GPU no more for now
 * @outranked: a client of higher priority is at work, so it is to queue little
 * @watched: the broker is sampling the slot. Otherwise the worker sets this when there is news,
 *	and sends WORKER_ACTIVE.
 * @pid: for trace records
 * @uid: likewise
 */
struct board_orders {
	_Atomic uint64_t client;
	_Atomic uint64_t watchdog;
	_Atomic uint64_t partition;
	_Atomic uint32_t sms;
	_Atomic uint8_t rank;
	_Atomic bool held;
	_Atomic bool outranked;
	_Atomic bool watched;
	uint32_t pid, uid;
};

/**
 * struct board_report - from the worker
 * @gpu_time: its part of the time that the context has had work on the GPU
 * @launches: kernels given to the GPU
 * @copies: likewise copies and fills
 * @copied: the bytes of those
 * @queued: commands that have not finished
 * @width: sum over its streams that have work on the GPU; 0 if none has
 * @wanted: sum over its streams that are held, of their next command's width
 */
struct board_report {
	_Atomic uint64_t gpu_time;
	_Atomic uint64_t launches;
	_Atomic uint64_t copies;
	_Atomic uint64_t copied;
	_Atomic uint64_t queued;
	_Atomic uint32_t width;
	_Atomic uint32_t wanted;
};

struct board_slot {
	_Alignas(64) struct board_orders orders;
	_Alignas(64) struct board_report report;
};

/**
 * struct board - the shared memory
 * @trace_until: from the broker: commands are recorded until this time
 * @traced: from the worker: how many records are complete; the ring has the last of them
 * @slots: a client's is the first that bears its id, looking on from that id
 * @trace: a ring of finished commands
 */
struct board {
	_Alignas(64) _Atomic uint64_t trace_until;
	_Alignas(64) _Atomic uint64_t traced;
	struct board_slot slots[BOARD_SLOTS];
	struct gpuplex_trace_record trace[BOARD_TRACE_RECORDS];
};

/** board_find() - the first slot from @home on whose client is @client, or NULL */
static inline struct board_slot *board_find(struct board *board, uint64_t home, uint64_t client)
{
	for (uint64_t i = home; i < home + BOARD_SLOTS; i++)
		if (board->slots[i % BOARD_SLOTS].orders.client == client)
			return &board->slots[i % BOARD_SLOTS];
	return NULL;
}

#endif
