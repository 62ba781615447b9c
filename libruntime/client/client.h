/* SPDX-License-Identifier: MIT */
/*
 * The inside of libgpuplex. Names that its files share start with gx_.
 *
 * A public function explains a failure in the calling thread's gx_why(), and so do these.
 */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include <stdatomic.h>

#include "client/link.h"
#include "client/ring.h"
#include "client/shelf.h"
#include "gpuplex_call.h"
#include "util/range.h"

/**
 * struct gpuplex - a client
 * @node: among the process's clients, which a fork must cut loose
 * @link: the open node
 * @inherited: this is a forked child's copy
 * @reserved: both ranges of @attach are reserved in this process
 * @tracing: GPUPLEX_TRACE is set
 * @cpus: how many this process may use
 * @gpus: how many the daemon has
 * @features: of the daemon
 * @attach: what the daemon gave
 * @gpu: the context's GPU
 * @lock: guards the lists, @regions and @shelf; never held over a request, as fork() waits for it
 * @streams: its streams
 * @modules: its modules
 * @buffers: its host buffers
 * @regions: its allocations and host buffers, by device address
 * @shelf: allocations that it has freed, and may have back
 * @chunks: staging buffers that no transfer holds, oldest first
 * @callers: what idle typed calls left for the next
 * @pipelines: its pipelines
 * @crowded_until: until then others want its CPUs, and it does not spin
 * @abstention: how long that was the last time, or less if it has been alone since
 * @frugal: a quota has refused it a staging buffer, so it uses as few as it can
 * @transfers: large ones under way, which share the CPUs
 * @upload_turn: held while a large upload from a host buffer has the bus
 * @download_turn: likewise for the other direction
 * @prints: launches so far of kernels that print
 * @prints_shown: what @prints was when all their text had been passed on
 * @prints_untracked: a stream was destroyed before such a kernel had finished
 * @output_lock: keeps the text in order, and guards @output and @output_data
 * @output: see gpuplex_set_output()
 * @output_data: likewise
 * @path: of the node
 */
struct gpuplex {
	struct list node;
	struct link link;
	bool inherited;
	bool reserved;
	bool tracing;
	unsigned int cpus;
	unsigned int gpus;
	uint64_t features;
	struct gpuplex_ioc_attach attach;
	struct gpuplex_ioc_gpu gpu;

	pthread_mutex_t lock;
	struct list streams;
	struct list modules;
	struct list buffers;
	struct range_tree regions;
	struct gx_shelf shelf;
	struct list chunks;
	struct list callers;
	struct list pipelines;

	_Alignas(8) _Atomic uint64_t crowded_until;
	_Alignas(8) _Atomic uint64_t abstention;
	atomic_bool frugal;
	atomic_uint transfers;
	pthread_mutex_t upload_turn;
	pthread_mutex_t download_turn;
	atomic_uint prints;
	atomic_uint prints_shown;
	bool prints_untracked;
	pthread_mutex_t output_lock;
	void (*output)(void *data, const char *text, size_t size);
	void *output_data;

	char path[];
};

/**
 * struct gpuplex_stream - a stream
 * @node: in its client's list
 * @client: its owner
 * @handle: the daemon's name for it
 * @lock: held from gx_command_begin() to gx_command_end()
 * @queued: commands so far; written under @lock
 * @prompt: the last command asked for a prompt fence; under @lock
 * @last_print: the last command that may print
 * @copying: bytes of copies queued since a wait last saw it drained
 * @next_query: until then, a query trusts the shared fence alone
 * @ring: where its commands go
 */
struct gpuplex_stream {
	struct list node;
	struct gpuplex *client;
	uint32_t handle;
	pthread_mutex_t lock;
	_Alignas(8) _Atomic uint64_t queued;
	bool prompt;
	_Alignas(8) _Atomic uint64_t last_print;
	_Alignas(8) _Atomic uint64_t copying;
	_Alignas(8) _Atomic uint64_t next_query;
	struct gx_ring ring;
};

/**
 * struct gpuplex_kernel - a kernel; constant once it is found
 * @client: its owner
 * @handle: the daemon's name for it
 * @name: follows @params in the same allocation
 * @info: what it takes and needs
 * @params: @info.params entries
 */
struct gpuplex_kernel {
	struct gpuplex *client;
	uint32_t handle;
	const char *name;
	struct gpuplex_kernel_info info;
	struct gpuplex_param params[];
};

/**
 * struct gx_region - a device allocation or a host buffer
 * @range: its addresses, as commands name them
 * @host: where a host buffer is mapped; otherwise NULL
 * @handle: of a host buffer
 * @shared: other clients may use it, so only the daemon can free it
 * @node: in the client's list of host buffers
 */
struct gx_region {
	struct range range;
	void *host;
	uint32_t handle;
	bool shared;
	struct list node;
};

/* client.c */

struct detail *gx_why(void);
/* Explains the constant @error, and yields it negated. */
#define gx_fail(error, ...) (detail_format(gx_why(), error, __VA_ARGS__), -(error))
#define gx_no_memory() gx_fail(ENOMEM, "this process is out of memory")

/* Every public function that can fail starts here, or with a request. */
static inline int gx_check(const struct gpuplex *client)
{
	if (likely(!client->inherited))
		return 0;
	return gx_fail(EPERM, "this client belongs to the parent process; open one in the child");
}

/* gpuplex_ioctl(), for requests whose effects the library keeps track of. */
int gx_ioctl(struct gpuplex *client, unsigned long cmd, void *arg);

/* For a request whose failure the caller could do nothing about: sits out a brief shortage. */
int gx_insist(struct gpuplex *client, unsigned long cmd, void *arg);

/* Starts a thread that takes none of the program's signals. */
bool gx_thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg);

/* Gives up an object while unwinding, and leaves the cause of the failure in gx_why(). */
void gx_discard(struct gpuplex *client, unsigned long cmd, uint32_t handle);

void gx_list_add(struct gpuplex *client, struct list *head, struct list *entry);
void gx_list_del(struct gpuplex *client, struct list *entry);

/* mapping.c; no mapping survives a fork */

/* A sealed memfd of @size bytes, holding @data unless that is NULL; or a negative errno. */
int gx_memfd(const char *name, const void *data, size_t size);
/* Maps @fd at @at, which is reserved, or anywhere if that is NULL. */
int gx_map(int fd, size_t size, void *at, void **out);
/* Reserves addresses, explaining no failure; -EEXIST if some are taken, unless they are ours to @replace. */
int gx_reserve(uint64_t base, uint64_t size, bool replace);

/* memory.c */

/* Copies out the allocation or host buffer that holds @address, if there is one. */
bool gx_region_find(struct gpuplex *client, uint64_t address, struct gx_region *found);
/* gpuplex_host_alloc(), but it leaves the staging buffers alone. */
int gx_host_alloc(struct gpuplex *client, size_t size, void **host, uint64_t *address);
/* Frees device memory, and leaves gx_why() as it is. */
void gx_discard_memory(struct gpuplex *client, uint64_t address);
void gx_regions_release(struct gpuplex *client);

/* module.c */

void gx_modules_release(struct gpuplex *client);

/* output.c */

/* Notes that the command about to end may print; the caller holds the stream's lock. */
void gx_output_expect(struct gpuplex_stream *stream);
/* Passes on what kernels have printed, if there can be anything. */
void gx_output_flush(struct gpuplex *client);

/* stream.c */

/**
 * gx_command_begin() - lock a stream and find room for a record
 * @stream: the stream
 * @size: bytes, a multiple of 8
 * @record: where to write all but its header
 */
int gx_command_begin(struct gpuplex_stream *stream, uint32_t size, void **record);

/**
 * gx_command_end() - queue the record and unlock the stream
 * @stream: the stream
 * @record: from gx_command_begin()
 * @cmd: its header
 * @fence: if not NULL, set to its number, also if the kick fails
 */
int gx_command_end(struct gpuplex_stream *stream, void *record, struct gpuplex_cmd cmd,
		   uint64_t *fence);

/* Queues a whole record, which starts with its header; @fence as above. */
int gx_command(struct gpuplex_stream *stream, const struct gpuplex_cmd *cmd, uint64_t *fence);

/* Empties a stream after a failure, leaving gx_why() as it is; returns whether it can be used. */
bool gx_stream_recover(struct gpuplex_stream *stream);
void gx_streams_release(struct gpuplex *client);

/* wait.c */

/* Waits until the ring of @stream, whose lock is held, has room for @size bytes. */
int gx_wait_for_room(struct gpuplex_stream *stream, uint32_t size);

/* command.c */

/* gpuplex_copy(), with the record's @flags, and @fence as for gx_command_end(). */
int gx_copy(struct gpuplex_stream *stream, uint64_t dst, uint64_t src, uint64_t size,
	    uint16_t flags, uint64_t *fence);
/* Queues a copy of at most GPUPLEX_MAX_INLINE bytes, which travel in the ring. */
int gx_write(struct gpuplex_stream *stream, uint64_t dst, const void *src, uint32_t size);

/* transfer.c */

/* Refuses a span that no process can have. */
int gx_span_check(const struct gpuplex_span *span);
/* gpuplex_upload() on a stream that nothing holds, from memory that outlasts the copy unchanged. */
int gx_upload_borrowed(struct gpuplex_stream *stream, uint64_t dst, const void *src, size_t size);
/* gpuplex_download() for one of several streams that do the same kind of work. */
int gx_download_in_turn(struct gpuplex_stream *stream, void *dst, uint64_t src, size_t size);

/* caller.c and pipeline.c */

void gx_callers_release(struct gpuplex *client);
void gx_pipelines_release(struct gpuplex *client);

#endif
