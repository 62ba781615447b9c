/* SPDX-License-Identifier: MIT */
/*
 * libgpuplex: a share of a GPU, through a gpuplex daemon.
 *
 * Functions that return int give 0 or a negative errno from the table in
 * uapi/gpuplex.h, and gpuplex_error() then explains it. All may be called from any
 * thread, on the same objects, except that an object is not in use when it is
 * destroyed. Signals do not interrupt them. A pointer may be NULL only where that is said.
 *
 * A stream or a module is gone once it has been destroyed, whatever errno the daemon gave.
 *
 * A struct gpuplex_ioc_* that a function returns is the library's own, and may grow in a later
 * release. No struct that the caller provides ever grows, but for gpuplex_ioctl()'s argument.
 *
 * A forked child cannot use its parent's objects: every call on them that can fail gives EPERM,
 * and its parent's host buffers are not mapped in it. It may close them, and open its own client.
 */
#ifndef GPUPLEX_H
#define GPUPLEX_H

#include <stddef.h>
#include <stdint.h>

#include "uapi/gpuplex.h"

#ifdef __cplusplus
extern "C" {
#endif

struct gpuplex;
struct gpuplex_module;
struct gpuplex_kernel;
struct gpuplex_stream;

/*
 * Clients
 */

/**
 * gpuplex_open() - find the daemon and join the user's context
 * @out: the new client
 *
 * Does gpuplex_connect() and gpuplex_attach() with their defaults, except that $GPUPLEX_GPU,
 * if it is set, names the GPU as for gpuplex_find_gpu().
 */
int gpuplex_open(struct gpuplex **out);

/**
 * gpuplex_connect() - open a client without joining a context
 * @path: a device, FUSE or socket node. NULL means $GPUPLEX_DEVICE if it is set, or
 *	else the first of these that answers: /dev/gpuplex, then "device" and "socket"
 *	in /run/gpuplex, then the same in the user's runtime folder.
 * @out: the new client
 *
 * The user's runtime folder is $XDG_RUNTIME_DIR/gpuplex, or /tmp/gpuplex-UID.
 */
int gpuplex_connect(const char *path, struct gpuplex **out);

/**
 * gpuplex_find_gpu() - look up a GPU by any of its names
 * @client: connected
 * @name: an index; a UUID or enough of its start, with or without "GPU-"; or a PCI address,
 *	[DOMAIN:]BUS:DEVICE.FUNCTION. Decimal digits alone are always an index.
 *
 * Return: its index; -ENODEV if there is none, -EINVAL if @name is malformed or fits several.
 */
int gpuplex_find_gpu(struct gpuplex *client, const char *name);

/**
 * gpuplex_attach() - join a context
 * @client: connected, and not yet attached
 * @gpu: the GPU's index, or -1 to let the daemon choose; a lower number gets EINVAL
 * @context: a context's name, or NULL for the user's own
 * @flags: GPUPLEX_ATTACH_PRIVATE, GPUPLEX_ATTACH_GUARD, both or 0
 */
int gpuplex_attach(struct gpuplex *client, int gpu, const char *context, unsigned int flags);

/**
 * gpuplex_set_policy() - lower a client's own quotas, or choose its share of GPU time
 * @client: attached or not
 * @fields: GPUPLEX_SET_*: those of @policy to use
 * @policy: the new values
 *
 * Return: 0, or -EPERM for a looser limit, or for more than the configuration lets it ask for.
 */
int gpuplex_set_policy(struct gpuplex *client, unsigned int fields,
		       const struct gpuplex_policy *policy);

/** gpuplex_get_policy() - what binds a client: its own policy, its job's, its user's and so on */
int gpuplex_get_policy(struct gpuplex *client, struct gpuplex_policy *effective);

/** gpuplex_close() - free a client and all its objects, dropping unfinished work; takes NULL */
void gpuplex_close(struct gpuplex *client);

/** gpuplex_path() - the node that a client is connected to */
const char *gpuplex_path(const struct gpuplex *client);

/** gpuplex_attachment() - a client's ids and ranges; all zero before it attaches */
const struct gpuplex_ioc_attach *gpuplex_attachment(const struct gpuplex *client);

/** gpuplex_gpu() - the properties of a client's GPU; all zero before it attaches */
const struct gpuplex_ioc_gpu *gpuplex_gpu(const struct gpuplex *client);

/**
 * gpuplex_ioctl() - make any request of uapi/gpuplex.h, on any kind of node
 * @client: connected
 * @cmd: the ioctl
 * @arg: its argument
 *
 * The library does not learn of what this makes or destroys. So attach with gpuplex_attach(),
 * and leave the library's own streams, modules and host buffers to its functions.
 */
int gpuplex_ioctl(struct gpuplex *client, unsigned long cmd, void *arg);

/**
 * gpuplex_poll_fd() - a descriptor to poll for POLLIN; see gpuplex_stream_notify()
 * @client: owns the descriptor
 *
 * Return: the descriptor, or a negative errno.
 */
int gpuplex_poll_fd(struct gpuplex *client);

/** gpuplex_error() - the calling thread's last failure; even a call that succeeds may change it */
const struct gpuplex_ioc_error *gpuplex_error(void);

/*
 * Memory
 */

/** gpuplex_alloc() - allocate @size bytes of device memory, not 0; it need not hold zeroes */
int gpuplex_alloc(struct gpuplex *client, uint64_t size, uint64_t *address);

/** gpuplex_free() - free device memory once the work now queued is done */
int gpuplex_free(struct gpuplex *client, uint64_t address);

/** struct gpuplex_memory - bytes, as in &struct gpuplex_ioc_mem_info; this struct never grows */
struct gpuplex_memory {
	uint64_t total;
	uint64_t free;
	uint64_t used;
	uint64_t pinned;
};

/** gpuplex_memory_info() - what a client holds, and what its GPU and its quotas have left */
int gpuplex_memory_info(struct gpuplex *client, struct gpuplex_memory *out);

/** gpuplex_export() - name an allocation, so that this user's clients on its GPU can import it */
int gpuplex_export(struct gpuplex *client, uint64_t address, struct gpuplex_token *token);

/** gpuplex_export_to() - the same for other users too; see &struct gpuplex_ioc_mem_export */
int gpuplex_export_to(struct gpuplex *client, uint64_t address, unsigned int flags, uint32_t uid,
		      struct gpuplex_token *token);

/** gpuplex_import() - use another client's allocation, until gpuplex_free(); @size may be NULL */
int gpuplex_import(struct gpuplex *client, const struct gpuplex_token *token, uint64_t *address,
		   uint64_t *size);

/**
 * gpuplex_host_alloc() - allocate a zeroed host buffer, which the GPU reaches directly
 * @client: its owner
 * @size: bytes
 * @host: where this process finds it
 * @address: where commands and kernels find it; in a 64-bit process it equals @host,
 *	and this may be NULL. Where RLIMIT_AS or a sanitizer leaves no room for the
 *	client's ranges it differs, and NULL gets ENOMEM.
 */
int gpuplex_host_alloc(struct gpuplex *client, size_t size, void **host, uint64_t *address);

/** gpuplex_host_free() - unmap a host buffer now; the work now queued may still use it */
int gpuplex_host_free(struct gpuplex *client, void *host);

/*
 * Modules
 */

/** gpuplex_module_load() - load @size bytes of PTX, cubin or fatbin */
int gpuplex_module_load(struct gpuplex *client, const void *image, size_t size,
			struct gpuplex_module **out);

/** gpuplex_module_log() - what the compiler said at the last load; free() *@log */
int gpuplex_module_log(struct gpuplex *client, char **log);

/** gpuplex_module_unload() - free a module and its kernels once the work now queued is done */
int gpuplex_module_unload(struct gpuplex_module *module);

/** gpuplex_module_kernel() - find a kernel by name; it belongs to the module */
int gpuplex_module_kernel(struct gpuplex_module *module, const char *name,
			  struct gpuplex_kernel **out);

/** gpuplex_module_kernel_count() - how many kernels a module has */
unsigned int gpuplex_module_kernel_count(const struct gpuplex_module *module);

/** gpuplex_module_kernel_at() - find a kernel by its index */
int gpuplex_module_kernel_at(struct gpuplex_module *module, unsigned int index,
			     struct gpuplex_kernel **out);

/** gpuplex_module_global() - find a global or constant variable; @size may be NULL */
int gpuplex_module_global(struct gpuplex_module *module, const char *name, uint64_t *address,
			  uint64_t *size);

/** gpuplex_kernel_name() - a kernel's name, as its module spells it */
const char *gpuplex_kernel_name(const struct gpuplex_kernel *kernel);

/** gpuplex_kernel_describe() - what a kernel takes and needs */
const struct gpuplex_kernel_info *gpuplex_kernel_describe(const struct gpuplex_kernel *kernel);

/** gpuplex_kernel_params() - where each of its parameters lies */
const struct gpuplex_param *gpuplex_kernel_params(const struct gpuplex_kernel *kernel);

/**
 * gpuplex_set_output() - choose where the text that kernels print goes
 * @client: whose kernels
 * @output: called by whichever thread finishes a wait, and must not call this library;
 *	NULL for the default, stdout
 * @data: passed to it
 */
void gpuplex_set_output(struct gpuplex *client,
			void (*output)(void *data, const char *text, size_t size), void *data);

/*
 * Streams
 *
 * Queueing a command makes no system call while the daemon is awake, and waits only if
 * the stream's ring is full. A command that the daemon refuses fails the stream: the
 * next wait reports it, and later commands are dropped until gpuplex_stream_reset().
 */

/** gpuplex_stream_create() - make a stream */
int gpuplex_stream_create(struct gpuplex *client, struct gpuplex_stream **out);

/** gpuplex_stream_destroy() - free a stream; its queued commands still run */
int gpuplex_stream_destroy(struct gpuplex_stream *stream);

/**
 * struct gpuplex_shape - how to run a kernel; this struct never grows
 * @grid: blocks in x, y and z; y and z may be left 0 for 1
 * @block: threads of a block in x, y and z, likewise
 * @cluster: blocks of a cluster, likewise; all zero for none
 * @shared: bytes of dynamic shared memory
 * @flags: GPUPLEX_LAUNCH_*
 */
struct gpuplex_shape {
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t cluster[3];
	uint32_t shared;
	uint32_t flags;
};

/** gpuplex_launch() - queue a kernel; @args points to each argument, and may be NULL for none */
int gpuplex_launch(struct gpuplex_stream *stream, const struct gpuplex_kernel *kernel,
		   const struct gpuplex_shape *shape, void *const *args);

/** gpuplex_launch_packed() - queue a kernel, with its arguments already laid out */
int gpuplex_launch_packed(struct gpuplex_stream *stream, const struct gpuplex_kernel *kernel,
			  const struct gpuplex_shape *shape, const void *args, size_t size);

/** gpuplex_copy() - queue a copy between device memory and host buffers, in any direction */
int gpuplex_copy(struct gpuplex_stream *stream, uint64_t dst, uint64_t src, uint64_t size);

/** gpuplex_copy_3d() - queue a pitched copy */
int gpuplex_copy_3d(struct gpuplex_stream *stream, const struct gpuplex_pitched *dst,
		    const struct gpuplex_pitched *src, const struct gpuplex_extent *extent);

/**
 * gpuplex_upload() - queue a copy from any memory
 * @stream: the stream
 * @dst: where to
 * @src: may be reused on return
 * @size: bytes
 *
 * Waits for @stream when eight of its staging buffers are in flight.
 */
int gpuplex_upload(struct gpuplex_stream *stream, uint64_t dst, const void *src, size_t size);

/** gpuplex_download() - copy to any memory after the work now queued, and wait for it */
int gpuplex_download(struct gpuplex_stream *stream, void *dst, uint64_t src, size_t size);

/** gpuplex_fill() - queue setting @size bytes to @value, an integer of @element bytes */
int gpuplex_fill(struct gpuplex_stream *stream, uint64_t dst, uint32_t value, unsigned int element,
		 uint64_t size);

/** gpuplex_fill_3d() - queue a pitched fill */
int gpuplex_fill_3d(struct gpuplex_stream *stream, const struct gpuplex_pitched *dst,
		    uint32_t value, unsigned int element, const struct gpuplex_extent *extent);

/** gpuplex_timestamp() - queue storing the GPU's clock, in nanoseconds, at @address */
int gpuplex_timestamp(struct gpuplex_stream *stream, uint64_t address);

/** gpuplex_submit() - queue any record of uapi/gpuplex.h, given by its header */
int gpuplex_submit(struct gpuplex_stream *stream, const struct gpuplex_cmd *record);

/** gpuplex_stream_mark() - get a fence that passes as soon as the work now queued is done */
int gpuplex_stream_mark(struct gpuplex_stream *stream, uint64_t *fence);

/** gpuplex_stream_queued() - how many commands a stream has been given */
uint64_t gpuplex_stream_queued(const struct gpuplex_stream *stream);

/**
 * gpuplex_stream_reached() - a stream's fence
 * @stream: the stream
 *
 * Only gpuplex_stream_wait() tells of failure: dropped commands count too, and the fence of a
 * client that has failed, or that is the parent process's, is UINT64_MAX.
 */
uint64_t gpuplex_stream_reached(const struct gpuplex_stream *stream);

/** gpuplex_stream_after() - hold @stream's later commands until @other reaches @fence */
int gpuplex_stream_after(struct gpuplex_stream *stream, struct gpuplex_stream *other,
			 uint64_t fence);

/** gpuplex_stream_hold() - hold later commands until the stream's gate reaches @value */
int gpuplex_stream_hold(struct gpuplex_stream *stream, uint64_t value);

/** gpuplex_stream_release() - raise the stream's gate, which starts at 0, to @value */
int gpuplex_stream_release(struct gpuplex_stream *stream, uint64_t value);

/**
 * gpuplex_stream_wait() - wait for a fence
 * @stream: the stream
 * @fence: a number of commands; gpuplex_stream_mark() gives one that passes promptly
 * @deadline: CLOCK_MONOTONIC nanoseconds; 0 only asks, GPUPLEX_NO_DEADLINE never expires
 *
 * Return: 0, -ETIME, or the errno of a failed command up to @fence.
 */
int gpuplex_stream_wait(struct gpuplex_stream *stream, uint64_t fence, uint64_t deadline);

/** gpuplex_stream_sync() - wait for all the work now queued */
int gpuplex_stream_sync(struct gpuplex_stream *stream);

/** gpuplex_stream_notify() - make gpuplex_poll_fd() readable once @fence passes; 0 for never */
int gpuplex_stream_notify(struct gpuplex_stream *stream, uint64_t fence);

/** gpuplex_stream_reset() - wait until a stream is empty, and forget its failure */
int gpuplex_stream_reset(struct gpuplex_stream *stream);

/*
 * Arrays, textures and surfaces
 */

/** struct gpuplex_array_shape - as in &struct gpuplex_ioc_array_create; this struct never grows */
struct gpuplex_array_shape {
	uint32_t format;
	uint32_t channels;
	uint32_t width;
	uint32_t height;
	uint32_t depth;
	uint32_t flags;
};

/**
 * struct gpuplex_sampler - how a texture is read; this struct never grows
 * @flags: GPUPLEX_TEXTURE_*
 * @address_mode: enum gpuplex_address_mode, for x, y and z
 * @border: for GPUPLEX_ADDRESS_BORDER: @border.real if the texture is read as floats
 */
struct gpuplex_sampler {
	uint32_t flags;
	uint32_t address_mode[3];
	union {
		float real[4];
		uint32_t bits[4];
	} border;
};

/**
 * struct gpuplex_texture - a texture or a surface
 * @object: what a kernel takes as a cudaTextureObject_t or a cudaSurfaceObject_t
 * @handle: the daemon's name for it
 * @pad: zero
 */
struct gpuplex_texture {
	uint64_t object;
	uint32_t handle;
	uint32_t pad;
};

/** gpuplex_array_create() - make a zeroed array, and set *@array to its handle */
int gpuplex_array_create(struct gpuplex *client, const struct gpuplex_array_shape *shape,
			 uint32_t *array);

/** gpuplex_array_destroy() - free an array once the work now queued and its textures are gone */
int gpuplex_array_destroy(struct gpuplex *client, uint32_t array);

/**
 * gpuplex_array_copy() - queue a copy to or from a box in an array
 * @stream: the stream
 * @array: handle
 * @origin: the box's first byte in a row, its first row and its first slice; NULL for zeros
 * @memory: device memory or a host buffer
 * @extent: the box, with its width in bytes
 * @flags: GPUPLEX_COPY_FROM_ARRAY, or 0 to copy to it
 */
int gpuplex_array_copy(struct gpuplex_stream *stream, uint32_t array, const uint32_t origin[3],
		       const struct gpuplex_pitched *memory, const struct gpuplex_extent *extent,
		       unsigned int flags);

/** gpuplex_texture_create() - make a texture of an array */
int gpuplex_texture_create(struct gpuplex *client, uint32_t array,
			   const struct gpuplex_sampler *sampler, struct gpuplex_texture *out);

/** gpuplex_texture_view() - make a texture of device memory; @pitch is 0 if it has no height */
int gpuplex_texture_view(struct gpuplex *client, uint64_t address, uint32_t pitch,
			 const struct gpuplex_array_shape *shape,
			 const struct gpuplex_sampler *sampler, struct gpuplex_texture *out);

/** gpuplex_surface_create() - make a surface of an array that has GPUPLEX_ARRAY_SURFACE */
int gpuplex_surface_create(struct gpuplex *client, uint32_t array, struct gpuplex_texture *out);

/** gpuplex_texture_destroy() - free a texture or a surface once the work now queued is done */
int gpuplex_texture_destroy(struct gpuplex *client, const struct gpuplex_texture *texture);

#ifdef __cplusplus
}
#endif

#endif /* GPUPLEX_H */
