/* SPDX-License-Identifier: MIT */
/*
 * What a worker needs of a GPU. A process opens one back end, once, and never closes it.
 *
 * The worker has checked every handle, range and launch shape before a call gets here,
 * and keeps whatever a queued operation uses alive until that has finished. Operations
 * may be called from any thread that has called enter(), several at once, but one queue
 * is fed by one thread at a time. Each struct is the head of the back end's own.
 */
#ifndef BACKEND_BACKEND_H
#define BACKEND_BACKEND_H

#include "uapi/gpuplex.h"
#include "util/detail.h"

#define BACKEND_GRANULE (2 * MIB)
#define BACKEND_MAX_RUN 64

/* A kernel with more bytes of arguments is given to launch() alone. */
#define BACKEND_MAX_RUN_ARGS KIB

/**
 * struct sim_config - the simulated machine
 * @gpus: how many
 * @arch: their compute capability, 90 for sm_90
 * @memory: bytes on each
 * @threads: threads that run kernels in each context; 0 for one per usable CPU
 * @seed: non-zero makes scheduling repeatable
 * @strict: also report reads of unwritten memory and races in shared memory
 * @mimic_driver: behave as a real context does: set &backend.stalls,
 *	&backend.shared_fate and &backend.channels. It lets those paths be tested with no GPU.
 */
struct sim_config {
	uint64_t gpus;
	uint64_t arch;
	uint64_t memory;
	uint64_t threads;
	uint64_t seed;
	bool strict;
	bool mimic_driver;
};

struct backend_space;

/**
 * struct backend_owner - how a back end spends a client's quota on its own needs
 * @take: allocates zeroed device memory in the client's range, aligned to GPUPLEX_MEM_ALIGN.
 *	Its kernels can reach it, and its commands cannot.
 * @give_back: frees what take() gave, once no kernel uses it
 * @charge: asks for leave to hold bytes of device and pinned memory that lie elsewhere
 * @refund: undoes a charge()
 *
 * They may block, and are for load() and detach(). Whatever a client still has when it
 * closes is given back for it, before space_destroy().
 */
struct backend_owner {
	int (*take)(struct backend_space *space, uint64_t size, uint64_t *address,
		    struct detail *why);
	void (*give_back)(struct backend_space *space, uint64_t address);
	int (*charge)(struct backend_space *space, uint64_t memory, uint64_t pinned,
		      struct detail *why);
	void (*refund)(struct backend_space *space, uint64_t memory, uint64_t pinned);
};

/**
 * struct backend_config - what to open
 * @gpu: as probe() described it; unused by probe()
 * @exclusive: the context will only ever have one client
 * @sim: for the simulator
 * @progress: if the back end can tell, it calls this, holding no lock, after a
 *	signal() has stored its values or a queue has faulted. The worker also polls.
 * @guarded: it runs only code that is confined to its client
 * @owner: the worker's side of each client's memory
 */
struct backend_config {
	struct gpuplex_ioc_gpu gpu;
	bool exclusive;
	struct sim_config sim;
	void (*progress)(void);
	bool guarded;
	const struct backend_owner *owner;
};

/**
 * struct backend - an open context
 * @stalls: operations marked "stalls" wait for running kernels and hold up other
 *	threads meanwhile, so the worker calls them only while the GPU is quiet
 * @shared_fate: one queue's fault ends the whole context
 * @groups: how many groups of SMs a queue can be held to, at most 63; 0 if none can
 * @group_sms: the SMs in each
 * @channels: 0, or how many queues can each have one operation waiting for another. Past that, a
 *	queue may wait for a neighbour's kernel too. One launch_and_signal() alone counts only
 *	until it starts, and there are three channels more for those.
 */
struct backend {
	bool stalls;
	bool shared_fate;
	unsigned int groups;
	unsigned int group_sms;
	unsigned int channels;
};

/**
 * struct backend_space - one client's memory, heap and output
 * @base: start of its device range
 * @size: bytes in it
 * @client: the worker's own
 * @guard: the guard's own
 */
struct backend_space {
	uint64_t base;
	uint64_t size;
	void *client;
	struct guard_client *guard;
};

/**
 * struct backend_program - a module, compiled but not loaded
 * @shareable: it has no state, so one loaded copy can serve every client
 * @cubin: the machine code, if the back end has compiled any
 * @cubin_size: its bytes
 * @size: bytes of host memory that it holds, the image aside, as far as that is known
 * @stack: set before load(): bytes of stack that its calls may take before the last one
 * @variables: bytes of device memory that each loaded copy takes for them
 */
struct backend_program {
	bool shareable;
	const void *cubin;
	size_t cubin_size;
	size_t size;
	uint32_t stack;
	uint64_t variables;
};

/**
 * struct backend_kernel - a kernel in a loaded module
 * @name: as the module spells it
 * @info: as the client will see it
 * @params: @info.params entries
 * @impl: the back end's own
 * @solitary: it may not be part of a run: it launches kernels, or has a fixed cluster
 */
struct backend_kernel {
	const char *name;
	struct gpuplex_kernel_info info;
	const struct gpuplex_param *params;
	void *impl;
	bool solitary;
};

/**
 * struct backend_module - a loaded module
 * @kernels: all its kernels
 * @kernel_count: how many
 */
struct backend_module {
	const struct backend_kernel *kernels;
	uint32_t kernel_count;
};

/* Runs operations in order. The worker lends it to one client after another. */
struct backend_queue;

/**
 * struct backend_queue_kind - where a queue's kernels run
 * @priority: -1, 0 or 1; blocks of a higher one start first
 * @groups: a bit for each group of SMs, and the next for those that are in no group
 * @bank: 0, or from 1 for a queue that is given one launch_and_signal() at a time. Threads that
 *	use different banks hinder each other less.
 */
struct backend_queue_kind {
	int priority;
	uint64_t groups;
	unsigned int bank;
};

#define ALL_GROUPS UINT64_MAX

/**
 * struct backend_launch - a kernel to run
 * @space: the client's
 * @kernel: which
 * @cmd: its shape and attributes
 * @args: @cmd->args_size bytes
 * @fence: the command's number, for &gpuplex_ioc_error.fence if it faults
 */
struct backend_launch {
	struct backend_space *space;
	const struct backend_kernel *kernel;
	const struct gpuplex_cmd_launch *cmd;
	const void *args;
	uint64_t fence;
};

/**
 * struct backend_copy - a copy; its extent has no zero in it
 * @space: the client's
 * @cmd: what to copy
 * @dst_host: the destination is a host buffer
 * @src_host: the source is
 */
struct backend_copy {
	struct backend_space *space;
	const struct gpuplex_cmd_copy *cmd;
	bool dst_host;
	bool src_host;
};

static inline uint64_t extent_bytes(const struct gpuplex_extent *extent)
{
	return extent->width * (extent->height ?: 1) * (extent->depth ?: 1);
}

/**
 * struct backend_array - an array
 * @shape: as it was asked for
 */
struct backend_array {
	struct gpuplex_ioc_array_create shape;
};

/**
 * struct backend_array_copy - a copy to or from an array; its extent has no zero in it
 * @space: the client's
 * @array: which
 * @cmd: what to copy
 * @host: the other side is a host buffer
 */
struct backend_array_copy {
	struct backend_space *space;
	struct backend_array *array;
	const struct gpuplex_cmd_copy_array *cmd;
	bool host;
};

/**
 * struct backend_store - a value for signal() to store
 * @word: in pinned memory
 * @value: what to put there
 */
struct backend_store {
	uint64_t *word;
	uint64_t value;
};

/**
 * struct backend_ops - a back end
 * @name: as --backend spells it
 * @probe: describes up to GPUPLEX_MAX_GPUS GPUs in zeroed entries; returns how many
 * @open: makes the context
 * @enter: prepares the calling thread; optional
 * @memory_free: bytes of device memory that nobody holds
 * @reserve: reserves device addresses, at @hint if it can; both are whole granules
 * @unreserve: gives them back
 * @space_create: starts a client in a reserved range, which an earlier one may have had
 * @space_destroy: ends it; nothing of it is mapped, tracked, loaded or queued
 * @space_status: 0, or the errno of what its guarded kernels were stopped for. It is asked
 *	before each fence passes, and must not enter the driver. Only if guarded.
 * @space_stop: makes its kernels end, those to come too; it never waits. Only if guarded.
 * @space_limit: the first @bytes of its range are all backed, by memory that it may touch. The
 *	limit falls, and what is below it is remapped, only with nothing in flight. Only if guarded.
 * @map: backs whole granules with zeroed memory
 * @unmap: takes back exactly what one map() gave
 * @export: gives a descriptor of exactly what one map() gave, good in any context of this GPU
 * @scratch_create: gives such a descriptor of one zeroed granule, which is mapped nowhere
 * @alias: maps the @period bytes behind @fd over and over, until @size bytes are backed
 * @unalias: takes back whole periods of what alias() has backed
 * @zero: clears mapped memory outside every queue, and waits; its size is a multiple of 4
 * @track: the client now owns these bytes of mapped or, with @host, pinned memory; optional
 * @untrack: it no longer owns the range that starts at @address; optional
 * @shared: other clients can write these tracked bytes; optional
 * @transfer: copies between the device and any host memory, outside every queue, and waits
 * @pin: lets the GPU use whole pages of host memory, at the same addresses
 * @unpin: undoes one pin(); stalls
 * @compile: checks and compiles @size bytes, which are followed by a NUL and outlive the
 *	program. It may set *@log to a string to be freed, also when it fails.
 * @program_free: none of its modules is loaded
 * @load: loads a program with fresh variables; @space is NULL if it is shareable; stalls
 * @detach: the module's space is about to go, and it will not run again; optional
 * @unload: may come long after detach(); stalls
 * @bind: gives a client its own view of a loaded module, with variables of its own. It does not
 *	stall. Launches and global() take the view. Optional.
 * @unbind: ends a view that has nothing in flight
 * @global: finds a variable of a module that is not shared; -ENOENT if there is none
 * @read_output: moves up to @size bytes that the client's kernels printed; returns how many
 * @owns_fault: after the context's fault, whether this client is known to have caused it. If
 *	so, it improves @why. Optional, and it must not enter the driver.
 * @array_create: makes a zeroed array; if it fails but has set *@out, that is to be destroyed
 * @array_destroy: may come long after its space has gone; stalls
 * @texture_create: sets @create->object; @array is NULL for a view of memory
 * @texture_destroy: takes what texture_create() left in @create
 * @queue_create: called before any client is served
 * @queue_create_kind: makes one that is not of priority 0 on ALL_GROUPS in no bank; stalls; optional
 * @queue_destroy: ends such a queue, which is empty; stalls
 * @queue_idle: the queue has drained, and may not be used again for long; optional
 * @launch: queues a kernel. Like the eight below it never waits, and copies its arguments.
 * @launch_run: queues as many of the first @count kernels as it has a quicker way for, and
 *	returns how many. None is solitary, cooperative or in clusters. Optional.
 * @launch_and_signal: does both in one step, or neither, and says which; optional
 * @copy: queues a copy
 * @copy_array: queues a copy to or from an array
 * @write: queues a copy of at most GPUPLEX_MAX_INLINE bytes; @host as for a copy
 * @fill: queues a fill; its extent has no zero in it
 * @timestamp: queues a store of the GPU's clock
 * @signal: queues stores, made in order once all earlier work is done and visible
 * @queue_stream: its CUstream, for NVIDIA's libraries; optional
 * @queue_status: 0, or the errno of a fault. A queue that has faulted runs nothing more,
 *	not even signals, and accepts and drops whatever it is given.
 * @queue_cancel: asks that kernels now queued or running end early; signals still run;
 *	optional
 * @queue_recover: makes a faulted queue empty and usable; only without &backend.shared_fate
 *
 * Those that can fail return a negative errno and fill in @why, with the CUresult that
 * NVIDIA's driver gave or would give.
 */
struct backend_ops {
	const char *name;
	int (*probe)(const struct backend_config *config, struct gpuplex_ioc_gpu *gpus,
		     struct detail *why);
	int (*open)(const struct backend_config *config, struct backend **out, struct detail *why);
	void (*enter)(struct backend *be);

	int (*memory_free)(struct backend *be, uint64_t *bytes, struct detail *why);
	int (*reserve)(struct backend *be, uint64_t hint, uint64_t size, uint64_t *base,
		       struct detail *why);
	void (*unreserve)(struct backend *be, uint64_t base, uint64_t size);
	int (*space_create)(struct backend *be, uint64_t base, uint64_t size,
			    struct backend_space **out, struct detail *why);
	void (*space_destroy)(struct backend_space *space);
	int (*space_status)(struct backend_space *space, struct detail *why);
	void (*space_stop)(struct backend_space *space);
	void (*space_limit)(struct backend_space *space, uint64_t bytes);
	int (*map)(struct backend_space *space, uint64_t address, uint64_t size,
		   struct detail *why);
	void (*unmap)(struct backend_space *space, uint64_t address, uint64_t size);
	int (*export)(struct backend_space *space, uint64_t address, uint64_t size, int *fd,
		      struct detail *why);
	int (*scratch_create)(struct backend *be, int *fd, struct detail *why);
	int (*alias)(struct backend_space *space, uint64_t address, uint64_t size, int fd,
		     uint64_t period, struct detail *why);
	void (*unalias)(struct backend_space *space, uint64_t address, uint64_t size);
	int (*zero)(struct backend_space *space, uint64_t address, uint64_t size,
		    struct detail *why);
	int (*track)(struct backend_space *space, uint64_t address, uint64_t size, bool host,
		     struct detail *why);
	void (*untrack)(struct backend_space *space, uint64_t address);
	void (*shared)(struct backend_space *space, uint64_t address, uint64_t size);
	int (*transfer)(struct backend_space *space, uint64_t address, void *host, uint64_t size,
			bool to_device, struct detail *why);
	int (*pin)(struct backend *be, void *host, uint64_t size, struct detail *why);
	void (*unpin)(struct backend *be, void *host, uint64_t size);

	int (*compile)(struct backend *be, const void *image, size_t size,
		       struct backend_program **out, char **log, struct detail *why);
	void (*program_free)(struct backend_program *program);
	int (*load)(struct backend_program *program, struct backend_space *space,
		    struct backend_module **out, struct detail *why);
	void (*detach)(struct backend_module *module);
	void (*unload)(struct backend_module *module);
	int (*bind)(struct backend_module *module, struct backend_space *space,
		    struct backend_module **out, struct detail *why);
	void (*unbind)(struct backend_module *view);
	int (*global)(struct backend_module *module, const char *name, uint64_t *address,
		      uint64_t *size, struct detail *why);
	size_t (*read_output)(struct backend_space *space, char *text, size_t size);
	bool (*owns_fault)(struct backend_space *space, struct detail *why);

	int (*array_create)(struct backend_space *space,
			    const struct gpuplex_ioc_array_create *shape,
			    struct backend_array **out, struct detail *why);
	void (*array_destroy)(struct backend_array *array);
	int (*texture_create)(struct backend_space *space, struct backend_array *array,
			      struct gpuplex_ioc_texture_create *create, struct detail *why);
	void (*texture_destroy)(struct backend_space *space,
				const struct gpuplex_ioc_texture_create *created);

	int (*queue_create)(struct backend *be, struct backend_queue **out, struct detail *why);
	int (*queue_create_kind)(struct backend *be, const struct backend_queue_kind *kind,
				 struct backend_queue **out, struct detail *why);
	void (*queue_destroy)(struct backend_queue *queue);
	void (*queue_idle)(struct backend_queue *queue);
	int (*launch)(struct backend_queue *queue, const struct backend_launch *launch,
		      struct detail *why);
	unsigned int (*launch_run)(struct backend_queue *queue,
				   const struct backend_launch *launches, unsigned int count);
	bool (*launch_and_signal)(struct backend_queue *queue, const struct backend_launch *launch,
				  const struct backend_store *stores, unsigned int count);
	int (*copy)(struct backend_queue *queue, const struct backend_copy *copy,
		    struct detail *why);
	int (*copy_array)(struct backend_queue *queue, const struct backend_array_copy *copy,
			  struct detail *why);
	int (*write)(struct backend_queue *queue, struct backend_space *space, uint64_t address,
		     bool host, const void *data, size_t size, struct detail *why);
	int (*fill)(struct backend_queue *queue, struct backend_space *space,
		    const struct gpuplex_cmd_fill *cmd, struct detail *why);
	int (*timestamp)(struct backend_queue *queue, struct backend_space *space, uint64_t address,
			 struct detail *why);
	int (*signal)(struct backend_queue *queue, const struct backend_store *stores,
		      unsigned int count, struct detail *why);
	void *(*queue_stream)(struct backend_queue *queue);
	int (*queue_status)(struct backend_queue *queue, struct detail *why);
	void (*queue_cancel)(struct backend_queue *queue);
	void (*queue_recover)(struct backend_queue *queue);
};

extern const struct backend_ops cuda_backend;
extern const struct backend_ops sim_backend;

#endif
