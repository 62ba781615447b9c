/* SPDX-License-Identifier: MIT */
/* The commands: one check for records from rings and from ioctls, and their way to the GPU. */
#ifndef WORKER_COMMAND_H
#define WORKER_COMMAND_H

#include "worker/guest.h"

/* A block of this many threads, or with half of the shared memory, keeps an SM busy. */
#define COMMAND_SM_THREADS 512

#define COMMAND_MAX_PARTS 4

/* Room for any record. */
union record {
	struct gpuplex_cmd cmd;
	struct gpuplex_cmd_launch launch;
	struct gpuplex_cmd_copy copy;
	struct gpuplex_cmd_copy_array copy_array;
	struct gpuplex_cmd_write write;
	struct gpuplex_cmd_fill fill;
	struct gpuplex_cmd_timestamp timestamp;
	struct gpuplex_cmd_wait_fence wait_fence;
	struct gpuplex_cmd_wait_gate wait_gate;
	unsigned char bytes[GPUPLEX_MAX_RECORD];
};

/**
 * struct command - a record, and what its check found
 * @stream: where it is queued
 * @record: a private copy, whose size has been checked
 * @issue: gives it to the back end, without the guest's lock; NULL if the GPU has no part in it
 * @fence: its number
 * @runs_kernels: it runs code that may fault, or never end
 * @threads: about how many GPU threads those keep busy
 * @extra_load: about how many entries past the first it takes in the driver's queue, through @issue
 * @bytes: that it copies or fills
 * @kernel: of a launch
 * @parts: launches that are all that it does, if it is not one itself. They stay as they are
 *	until the thread that checked it next issues a command.
 * @part_count: how many; at most COMMAND_MAX_PARTS
 * @parts_join: they may be part of a run, in place of @issue
 * @array: of a copy to or from one
 * @awaited: the stream whose fence it waits for
 * @dst_host: it writes to a host buffer
 * @src_host: it reads from one
 */
struct command {
	struct stream *stream;
	union record *record;
	int (*issue)(const struct command *command, struct backend_queue *queue,
		     struct detail *why);
	uint64_t fence;
	bool runs_kernels;
	uint64_t threads;
	uint32_t extra_load;
	uint64_t bytes;
	const struct backend_kernel *kernel;
	const struct backend_launch *parts;
	unsigned int part_count;
	bool parts_join;
	struct backend_array *array;
	struct stream *awaited;
	bool dst_host;
	bool src_host;
};

/**
 * command_check() - check a record against what its guest owns
 * @from: who is looking, with the guest's lock held
 * @command: has its stream and record set, and is otherwise zero
 * @why: explains a refusal
 */
int command_check(const struct viewpoint *from, struct command *command, struct detail *why);

/** command_joins_runs() - whether one that has been checked can go out with other launches */
static inline bool command_joins_runs(const struct command *command)
{
	const struct gpuplex_cmd_launch *launch = &command->record->launch;

	if (!command->kernel)
		return command->parts_join;
	return !command->kernel->solitary && !launch->flags && !launch->cluster[0];
}

/** command_launch() - a launch that has been checked, for the back end; it points into the record */
struct backend_launch command_launch(const struct command *command);

/** launch_threads() - &command.threads of a launch whose shape has been checked */
uint64_t launch_threads(const struct gpuplex_cmd_launch *launch,
			const struct backend_kernel *kernel);

#endif
