/* SPDX-License-Identifier: MIT */
/*
 * The monitor: this same program, run again with MONITOR_OPTION, which asks NVML who uses the
 * GPUs. NVML's calls take milliseconds and may hang, so the broker never makes one itself.
 */
#ifndef BROKER_NVML_H
#define BROKER_NVML_H

#include "broker/config.h"

#define MONITOR_OPTION "--monitor"
#define MONITOR_MAX_PROCESSES 500

/**
 * enum monitor_msg_type - what the broker and the monitor say, on WORKER_FD
 * @MONITOR_SETUP: to it, first: a struct monitor_setup
 * @MONITOR_ASK: to it: look now
 * @MONITOR_GPU: a struct monitor_gpu, for each GPU that NVML could describe
 * @MONITOR_DONE: that was all
 * @MONITOR_EXITING: NVML is of no use: a struct detail
 */
enum monitor_msg_type {
	MONITOR_SETUP = 0x300,
	MONITOR_ASK,
	MONITOR_GPU,
	MONITOR_DONE,
	MONITOR_EXITING,
};

/**
 * struct monitor_setup - what to watch
 * @library: for dlopen()
 * @gpus: how many
 * @uuids: theirs
 */
struct monitor_setup {
	char library[CONFIG_PATH_SIZE];
	uint32_t gpus;
	uint8_t uuids[GPUPLEX_MAX_GPUS][16];
};

/**
 * struct monitor_gpu - one look at a GPU
 * @index: which
 * @count: entries in @processes
 * @used: bytes of its memory that processes hold
 * @processes: the workers among them; a size that NVML does not know is 0
 */
struct monitor_gpu {
	uint32_t index, count;
	uint64_t used;
	struct monitor_process {
		uint32_t pid;
		uint64_t memory;
	} processes[MONITOR_MAX_PROCESSES];
};

/** monitor_main() - be the monitor */
_Noreturn void monitor_main(void);

#endif
