/* SPDX-License-Identifier: MIT */
/*
 * The gpuplex device. This header, open() and ioctl() are all a program needs.
 *
 * Layout
 *  - Fields have fixed widths, padding is named, and sizes are multiples of 8.
 *    32-bit and 64-bit callers share one layout; pointers travel as __u64.
 *  - Padding and unknown flags must be zero, or the request gets EINVAL.
 *  - Fields marked "out" are ignored on the way in. A request that fails leaves
 *    its argument as it was.
 *
 * Growth
 *  - Nothing is renumbered. The version and feature bits announce additions.
 *  - Structs grow at the end, and zero means the old behaviour. The device
 *    dispatches on an ioctl's number alone: it zero-extends a short argument, and
 *    refuses a longer one with EINVAL unless the part it does not know is zero.
 *  - A struct that lies within another keeps its size; the outer one gets the new fields.
 *  - The ring, its records and the socket's framing obey the same rules. A record or
 *    a message's header that data follows cannot grow, and gets a new opcode or type.
 *  - What the device gives may hold flags and values of enums that are newer than this
 *    header. A limit may rise, unless it is the size of a field.
 *
 * Behaviour
 *  - A client is one open file. It follows the file through dup() and fork(), and
 *    its last close frees all it owns. Handles belong to it; 0 is never one.
 *  - Whatever is freed stays valid for the commands queued before the request.
 *  - Deadlines are absolute CLOCK_MONOTONIC nanoseconds.
 *  - EINTR means that nothing happened: repeat the request unchanged.
 *  - A field named "fd" is a descriptor in the caller: a memfd that the caller
 *    owns, sealed with F_SEAL_SHRINK and not against writing, unless the device
 *    only reads it. It may be closed once the request returns.
 *  - poll() gives POLLIN while a fence named by GPUPLEX_IOC_STREAM_NOTIFY has
 *    passed, and POLLIN | POLLERR once the client has failed.
 *  - GPUPLEX_IOC_ERROR explains the last errno.
 *
 * Errors
 *  EINVAL      Bad argument, launch shape or argument size
 *  ENOTTY      Unknown ioctl
 *  ENOENT      No such handle, kernel or symbol
 *  EFAULT      A range that is not the client's; a kernel's bad access
 *  ENOMEM      Out of device memory, host memory or address space
 *  EDQUOT      Over a quota
 *  E2BIG       Past a size limit; a launch needs too many registers or too much
 *              shared memory
 *  ENOEXEC     The module does not parse, compile or fit this GPU
 *  EACCES      Not admitted
 *  EPERM       Not allowed this operation
 *  EAGAIN      The queue is full, and the caller asked not to block
 *  EBUSY       The daemon is draining, or at a limit of clients, descriptors or processes
 *  ETIME       The wait's deadline passed; the work goes on
 *  ETIMEDOUT   The watchdog stopped the kernel
 *  ECANCELED   Work lost to another's fault, a failed dependency or an eviction
 *  ENODEV      No such GPU; the daemon or the driver is gone
 *  EOPNOTSUPP  Not offered by this back end or node
 *  EHWPOISON   Uncorrectable memory error
 *  EIO         A trap, an assert, an illegal instruction, any other driver error
 */
#ifndef UAPI_GPUPLEX_H
#define UAPI_GPUPLEX_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define GPUPLEX_ABI_VERSION 1

/* Limits. A request past one gets E2BIG, unless its description says otherwise. */
#define GPUPLEX_MAX_GPUS 64 /* of a daemon, so that a __u64 has a bit for each */
#define GPUPLEX_MAX_IOCTL 8192 /* bytes in an ioctl's argument */
#define GPUPLEX_MAX_ARGS 32764 /* bytes of kernel arguments */
#define GPUPLEX_MAX_INLINE 16384 /* bytes in one GPUPLEX_CMD_WRITE */
#define GPUPLEX_MAX_RECORD 33024 /* bytes in one record */
#define GPUPLEX_MAX_SUBMIT 65536 /* bytes of records in one submission */
#define GPUPLEX_MAX_SYMBOL 4096 /* bytes in a symbol's name, with its NUL */
#define GPUPLEX_MAX_MODULE (1U << 30) /* bytes in a module */
#define GPUPLEX_MAX_LINK_PARTS 4096 /* parts of a link */
#define GPUPLEX_MAX_USER_COPY (64U << 20) /* bytes in one GPUPLEX_IOC_COPY */
#define GPUPLEX_MAX_STREAMS 1024 /* streams of a client */
#define GPUPLEX_MAX_BUFFERS 4096 /* host buffers of a client */
#define GPUPLEX_MAX_MODULES 16384 /* modules of a client */
#define GPUPLEX_MAX_ALLOCATIONS (1U << 20) /* device allocations of a client */
#define GPUPLEX_MAX_EXPORTS 1024 /* exported allocations of a client */
#define GPUPLEX_MAX_ARRAYS 16384 /* arrays of a client */
#define GPUPLEX_MAX_TEXTURES 16384 /* textures and surfaces of a client */
#define GPUPLEX_MAX_PENDING 1024 /* unanswered requests of a client; then EBUSY */

#define GPUPLEX_NO_DEADLINE (~(__u64)0)

/*
 * The device and its GPUs
 */

#define GPUPLEX_FEATURE_RING (1 << 0) /* streams may have a ring */
#define GPUPLEX_FEATURE_USER_COPY (1 << 1) /* this node offers GPUPLEX_IOC_COPY */
#define GPUPLEX_FEATURE_JOB (1 << 2) /* GPUPLEX_IOC_JOB and GPUPLEX_IOC_RESERVE */
#define GPUPLEX_FEATURE_POLICY (1 << 3) /* GPUPLEX_IOC_POLICY, and the requests that administer */
#define GPUPLEX_FEATURE_EVENTS (1 << 4) /* GPUPLEX_IOC_EVENT */
#define GPUPLEX_FEATURE_GUARD (1 << 5) /* guarded contexts */
#define GPUPLEX_FEATURE_LIBRARY (1 << 6) /* GPUPLEX_CMD_LIBRARY; the back end may still refuse */
#define GPUPLEX_FEATURE_TRACE (1 << 7) /* GPUPLEX_IOC_TRACE */
#define GPUPLEX_FEATURE_SHELF (1 << 8) /* GPUPLEX_IOC_MEM_SHELF */
#define GPUPLEX_FEATURE_FUTEX (1 << 9) /* a ring's flags and wakes are futexes */

/**
 * struct gpuplex_ioc_version - what this device offers
 * @version: out: GPUPLEX_ABI_VERSION as the daemon knows it
 * @gpus: out: number of GPUs
 * @features: out: GPUPLEX_FEATURE_*
 */
struct gpuplex_ioc_version {
	__u32 version;
	__u32 gpus;
	__u64 features;
};

#define GPUPLEX_GPU_SIMULATED (1 << 0)
#define GPUPLEX_GPU_ATTRIBUTES 192

/**
 * struct gpuplex_ioc_gpu - a GPU's properties; ENODEV past the last
 * @index: which GPU
 * @flags: out: GPUPLEX_GPU_SIMULATED
 * @memory: out: bytes of device memory
 * @uuid: out: as the driver states it
 * @name: out: the model
 * @pci: out: address such as "0000:3b:00.0", in lower case; empty if it has none
 * @arch: out: compute capability, 90 for sm_90
 * @multiprocessors: out: number of SMs
 * @max_threads: out: most threads in a block
 * @max_shared: out: most bytes of shared memory, static and dynamic, in a block
 * @max_block: out: largest block in x, y and z
 * @max_grid: out: largest grid in x, y and z
 * @driver_version: out: the CUDA version that the driver offers, 13000 for 13.0
 * @pad: zero
 * @attributes: out: indexed by CUdevice_attribute; 0 where the driver has none
 */
struct gpuplex_ioc_gpu {
	__u32 index;
	__u32 flags;
	__u64 memory;
	__u8 uuid[16];
	char name[128];
	char pci[16];
	__u32 arch;
	__u32 multiprocessors;
	__u32 max_threads;
	__u32 max_shared;
	__u32 max_block[3];
	__u32 max_grid[3];
	__u32 driver_version;
	__u32 pad;
	__s32 attributes[GPUPLEX_GPU_ATTRIBUTES];
};

#define GPUPLEX_ATTACH_GPU (1 << 0) /* use @gpu; without it the daemon chooses */
#define GPUPLEX_ATTACH_PRIVATE (1 << 1) /* a context for this client alone */
#define GPUPLEX_ATTACH_MOVE (1 << 2) /* attached and owning nothing: give other ranges */
#define GPUPLEX_ATTACH_GUARD (1 << 3) /* a context that runs only guarded code */

#define GPUPLEX_MAX_NAME 32

/**
 * struct gpuplex_ioc_attach - join a context
 * @flags: GPUPLEX_ATTACH_*
 * @gpu: in with GPUPLEX_ATTACH_GPU, else zero; out: the context's GPU
 * @name: a named context, in letters, digits, '.', '_' and '-'; empty for the
 *        user's own
 * @client: out: this client's id in listings
 * @context: out: the context's id in listings
 * @device_base: out: start of the range that holds this client's device memory
 * @device_size: bytes wanted, or 0 for the GPU's memory, and for less in a context with
 *               hundreds of clients; out: bytes given
 * @host_base: out: start of the range that holds its host buffers
 * @host_size: bytes wanted, or 0 for 32 GiB, and likewise for less; out: bytes given
 * @spin_time: out: nanoseconds that the worker watches an idle ring. 0 asks the client
 *             not to spin either.
 * @context_flags: out: GPUPLEX_CONTEXT_*; the client's job or the configuration may have
 *                 made it private or guarded
 * @pad: zero
 *
 * Every request from here down to the listings needs an attached client, and gets
 * EINVAL from any other. A client attaches once. A program that wants one address
 * space for host and device reserves both ranges PROT_NONE and maps each host
 * buffer at its address; if they collide with its own mappings, it repeats the
 * request with GPUPLEX_ATTACH_MOVE. Neither range may exceed 1 TiB.
 */
struct gpuplex_ioc_attach {
	__u32 flags;
	__u32 gpu;
	char name[GPUPLEX_MAX_NAME];
	__u64 client;
	__u64 context;
	__u64 device_base;
	__u64 device_size;
	__u64 host_base;
	__u64 host_size;
	__u64 spin_time;
	__u32 context_flags;
	__u32 pad;
};

/*
 * Memory
 */

#define GPUPLEX_MEM_ALIGN 512

/**
 * struct gpuplex_ioc_mem_alloc - allocate device memory
 * @size: bytes, not 0
 * @flags: zero
 * @pad: zero
 * @address: out: a device pointer, aligned to GPUPLEX_MEM_ALIGN
 *
 * The memory holds zeroes, or bytes that this same client left there.
 */
struct gpuplex_ioc_mem_alloc {
	__u64 size;
	__u32 flags;
	__u32 pad;
	__u64 address;
};

/**
 * struct gpuplex_ioc_mem_free - free device memory
 * @address: what an allocation or an import gave; anything else gets EFAULT
 */
struct gpuplex_ioc_mem_free {
	__u64 address;
};

#define GPUPLEX_SHELF_SLOTS 16
#define GPUPLEX_SHELF_EMPTY 0
#define GPUPLEX_SHELF_SHUT 1

/**
 * struct gpuplex_shelf - frees allocations, and takes them back, with no request
 * @slots: each holds an allocation's address, GPUPLEX_SHELF_EMPTY or GPUPLEX_SHELF_SHUT
 *
 * The client puts an allocation that no unfinished command uses in an empty slot, by
 * compare-and-swap. Commands and requests then treat it as freed. Swapping it out again makes it
 * the client's once more. That fails if the device has shut the slot and freed the allocation
 * for good, which it does soon, and before it refuses anybody memory. An allocation or a free by
 * request opens the slots again.
 */
struct gpuplex_shelf {
	__u64 slots[GPUPLEX_SHELF_SLOTS];
};

/**
 * struct gpuplex_ioc_mem_shelf - give this client its one shelf
 * @fd: a memfd with a struct gpuplex_shelf at its start, which the device initialises
 * @flags: zero
 */
struct gpuplex_ioc_mem_shelf {
	__s32 fd;
	__u32 flags;
};

/**
 * struct gpuplex_ioc_mem_info - how much memory there is
 * @total: out: bytes of device memory, or this client's device range or tightest quota if less
 * @free: out: bytes that nobody holds, and that its range and every quota on it have left
 * @used: out: bytes of device memory that this client holds
 * @pinned: out: bytes in its host buffers
 */
struct gpuplex_ioc_mem_info {
	__u64 total;
	__u64 free;
	__u64 used;
	__u64 pinned;
};

/**
 * struct gpuplex_token - the name of exported memory, which cannot be guessed
 * @words: opaque
 */
struct gpuplex_token {
	__u64 words[4];
};

#define GPUPLEX_EXPORT_GRANULE (2U << 20)

#define GPUPLEX_EXPORT_USER (1 << 0) /* the user @uid may import it too */
#define GPUPLEX_EXPORT_ANYBODY (1 << 1) /* every user may */

/**
 * struct gpuplex_ioc_mem_export - let other clients on this GPU use an allocation
 * @address: what GPUPLEX_IOC_MEM_ALLOC gave
 * @flags: GPUPLEX_EXPORT_USER and _ANYBODY; they replace those of an earlier export
 * @uid: with GPUPLEX_EXPORT_USER, else zero
 * @token: out: the same each time, and good until the owner frees the allocation
 *
 * An importer needs the token, and must be the owner's user or one that @flags allows; any
 * other gets EPERM. The memory lives until its last user frees it, and counts as its
 * owner's all along. An importer's kernels reach all of each granule that it lies in, so an
 * allocation that other users may import must be whole GPUPLEX_EXPORT_GRANULEs.
 */
struct gpuplex_ioc_mem_export {
	__u64 address;
	__u32 flags;
	__u32 uid;
	struct gpuplex_token token;
};

/**
 * struct gpuplex_ioc_mem_import - use another client's allocation, with no copy
 * @token: from its owner
 * @flags: zero
 * @pad: zero
 * @address: out: a device pointer, for GPUPLEX_IOC_MEM_FREE in the end
 * @size: out: bytes
 *
 * A client that already has the memory gets EINVAL.
 */
struct gpuplex_ioc_mem_import {
	struct gpuplex_token token;
	__u32 flags;
	__u32 pad;
	__u64 address;
	__u64 size;
};

/**
 * struct gpuplex_ioc_buffer_create - make a host buffer of a memfd
 * @fd: the memfd
 * @flags: zero
 * @size: bytes from the start of the file, not 0
 * @address: out: where commands and kernels find it, in the client's host range
 * @handle: out
 * @pad: zero
 */
struct gpuplex_ioc_buffer_create {
	__s32 fd;
	__u32 flags;
	__u64 size;
	__u64 address;
	__u32 handle;
	__u32 pad;
};

/**
 * struct gpuplex_ioc_destroy - give up an object that has a handle
 * @handle: the object
 * @pad: zero
 */
struct gpuplex_ioc_destroy {
	__u32 handle;
	__u32 pad;
};

#define GPUPLEX_COPY_FROM_DEVICE (1 << 0)

/**
 * struct gpuplex_ioc_copy - copy between device memory and an ordinary pointer
 * @device: device pointer
 * @pointer: address in the caller
 * @size: bytes, at most GPUPLEX_MAX_USER_COPY
 * @flags: GPUPLEX_COPY_FROM_DEVICE; without it, the copy goes to the device
 * @pad: zero
 *
 * Needs GPUPLEX_FEATURE_USER_COPY. The copy is complete when the request returns.
 * It belongs to no stream, so wait first for the work that it depends on.
 */
struct gpuplex_ioc_copy {
	__u64 device;
	__u64 pointer;
	__u64 size;
	__u32 flags;
	__u32 pad;
};

/*
 * Arrays, textures and surfaces
 */

/* What each channel of an element holds. The numbers are those of CUarray_format. */
enum gpuplex_format {
	GPUPLEX_FORMAT_U8 = 0x01,
	GPUPLEX_FORMAT_U16 = 0x02,
	GPUPLEX_FORMAT_U32 = 0x03,
	GPUPLEX_FORMAT_S8 = 0x08,
	GPUPLEX_FORMAT_S16 = 0x09,
	GPUPLEX_FORMAT_S32 = 0x0a,
	GPUPLEX_FORMAT_F16 = 0x10,
	GPUPLEX_FORMAT_F32 = 0x20,
};

#define GPUPLEX_ARRAY_LAYERED (1 << 0) /* @depth counts layers */
#define GPUPLEX_ARRAY_SURFACE (1 << 1) /* kernels may write it, through a surface */
#define GPUPLEX_ARRAY_CUBEMAP (1 << 2) /* square, and @depth counts faces, six to a layer */

/**
 * struct gpuplex_ioc_array_create - make an array: zeroed device memory, laid out for sampling
 * @format: enum gpuplex_format
 * @channels: in an element: 1, 2 or 4
 * @width: elements in a row, not 0
 * @height: rows; 0 for one dimension
 * @depth: slices; 0 for one or two dimensions
 * @flags: GPUPLEX_ARRAY_*
 * @handle: out
 * @pad: zero
 *
 * An array has no address: GPUPLEX_CMD_COPY_ARRAY fills it and reads it. Once destroyed, it
 * lasts as long as its textures do. A size past the GPU's limit for that shape gets E2BIG.
 */
struct gpuplex_ioc_array_create {
	__u32 format;
	__u32 channels;
	__u32 width;
	__u32 height;
	__u32 depth;
	__u32 flags;
	__u32 handle;
	__u32 pad;
};

/* What a coordinate outside a texture reads. The numbers are those of CUaddress_mode. */
enum gpuplex_address_mode {
	GPUPLEX_ADDRESS_WRAP = 0, /* acts as CLAMP without GPUPLEX_TEXTURE_UNIT_COORDS */
	GPUPLEX_ADDRESS_CLAMP = 1,
	GPUPLEX_ADDRESS_MIRROR = 2, /* likewise */
	GPUPLEX_ADDRESS_BORDER = 3,
};

#define GPUPLEX_TEXTURE_SURFACE (1 << 0) /* a surface; of the rest, only @array is set */
#define GPUPLEX_TEXTURE_UNIT_COORDS (1 << 1) /* coordinates run from 0 to 1 */
#define GPUPLEX_TEXTURE_UNIT_VALUES (1 << 2) /* 8- and 16-bit integers read as floats up to 1 */
#define GPUPLEX_TEXTURE_FILTER (1 << 3) /* interpolate; what is read must be floats */
#define GPUPLEX_TEXTURE_SRGB (1 << 4) /* decode sRGB; for UNIT_VALUES of GPUPLEX_FORMAT_U8 */

/**
 * struct gpuplex_ioc_texture_create - make a texture or a surface for kernels to use
 * @array: handle; or 0 to view device memory, which the next six fields describe
 * @format: enum gpuplex_format
 * @channels: in an element: 1, 2 or 4
 * @width: elements in a row, not 0
 * @address: of the first element, aligned to GPUPLEX_MEM_ALIGN
 * @height: rows; 0 for linear memory, which is fetched by index and never filtered
 * @pitch: bytes from row to row, a multiple of 32; zero for linear memory
 * @flags: GPUPLEX_TEXTURE_*
 * @address_mode: enum gpuplex_address_mode, for x, y and z
 * @border: what GPUPLEX_ADDRESS_BORDER reads: the bits of a value for each channel
 * @handle: out
 * @pad: zero
 * @object: out: what a kernel takes as a cudaTextureObject_t or a cudaSurfaceObject_t
 *
 * A view does not keep its memory allocated; without it, it is as bad as a stale pointer.
 */
struct gpuplex_ioc_texture_create {
	__u32 array;
	__u32 format;
	__u32 channels;
	__u32 width;
	__u64 address;
	__u32 height;
	__u32 pitch;
	__u32 flags;
	__u32 address_mode[3];
	__u32 border[4];
	__u32 handle;
	__u32 pad;
	__u64 object;
};

/*
 * Modules
 */

#define GPUPLEX_LINK_MAGIC 0x4b4e4c7f /* "\177LNK" */

/**
 * struct gpuplex_link - the start of an image whose parts are linked into one module
 * @magic: GPUPLEX_LINK_MAGIC
 * @parts: how many, not 0
 * @size: bytes in the whole image
 *
 * Each part follows as a __u64 that counts its bytes, and then PTX, a relocatable cubin
 * or a fatbin, padded to a multiple of 8.
 */
struct gpuplex_link {
	__u32 magic;
	__u32 parts;
	__u64 size;
};

/**
 * struct gpuplex_ioc_module_load - load PTX text, a cubin, a fatbin or a link
 * @fd: a memfd with the module at its start; only read
 * @flags: zero
 * @size: bytes; PTX needs no final NUL
 * @handle: out
 * @kernels: out: number of kernels in it
 *
 * After ENOEXEC, GPUPLEX_TEXT_LOG holds what the compiler said.
 */
struct gpuplex_ioc_module_load {
	__s32 fd;
	__u32 flags;
	__u64 size;
	__u32 handle;
	__u32 kernels;
};

#define GPUPLEX_KERNEL_BY_INDEX (1 << 0) /* look up @index and return @name */

#define GPUPLEX_KERNEL_PRINTS (1 << 0) /* may write to GPUPLEX_TEXT_OUTPUT */

/**
 * struct gpuplex_kernel_info - what a kernel takes and needs
 * @flags: GPUPLEX_KERNEL_PRINTS
 * @params: number of parameters
 * @args_size: bytes of arguments: where the last parameter ends
 * @max_threads: most threads in one of its blocks
 * @static_shared: bytes of shared memory that it declares
 * @local_size: bytes of local memory for each thread
 * @const_size: bytes of constant memory
 * @registers: registers for each thread
 * @ptx_arch: the architecture that it was written for, 75 for compute_75
 * @binary_arch: the architecture that it was compiled to
 */
struct gpuplex_kernel_info {
	__u32 flags;
	__u32 params;
	__u32 args_size;
	__u32 max_threads;
	__u32 static_shared;
	__u32 local_size;
	__u32 const_size;
	__u32 registers;
	__u32 ptx_arch;
	__u32 binary_arch;
};

/**
 * struct gpuplex_ioc_kernel - look up a kernel
 * @module: handle
 * @flags: GPUPLEX_KERNEL_BY_INDEX
 * @index: in with that flag; out otherwise
 * @handle: out: the same for each lookup, and valid as long as the module is
 * @name: as the module spells it, with a NUL
 * @info: out
 */
struct gpuplex_ioc_kernel {
	__u32 module;
	__u32 flags;
	__u32 index;
	__u32 handle;
	char name[GPUPLEX_MAX_SYMBOL];
	struct gpuplex_kernel_info info;
};

/**
 * struct gpuplex_param - where a parameter lies in a kernel's arguments
 * @offset: bytes from the start
 * @size: bytes
 */
struct gpuplex_param {
	__u32 offset;
	__u32 size;
};

#define GPUPLEX_PARAMS_CHUNK 128

/**
 * struct gpuplex_ioc_params - read part of a kernel's parameter layout
 * @kernel: handle
 * @first: the first parameter wanted, at most their number
 * @count: out: entries filled in
 * @pad: zero
 * @params: out
 */
struct gpuplex_ioc_params {
	__u32 kernel;
	__u32 first;
	__u32 count;
	__u32 pad;
	struct gpuplex_param params[GPUPLEX_PARAMS_CHUNK];
};

/**
 * struct gpuplex_ioc_global - look up a module's global or constant variable
 * @module: handle
 * @pad: zero
 * @address: out: a device pointer that copies and fills accept
 * @size: out: bytes
 * @name: as the module spells it, with a NUL
 *
 * Each load of a module has its own variables.
 */
struct gpuplex_ioc_global {
	__u32 module;
	__u32 pad;
	__u64 address;
	__u64 size;
	char name[GPUPLEX_MAX_SYMBOL];
};

/*
 * Commands
 *
 * A stream runs its commands in order and numbers them from 1. Its fence counts the
 * finished ones, so "fence N" means that the first N are done. The fence may pass
 * several commands at once, after the last of them; it passes a command promptly
 * if that has GPUPLEX_CMD_PROMPT or nothing is queued behind it.
 *
 * Once a command fails, the stream drops the later ones until
 * GPUPLEX_IOC_STREAM_RESET. They still count, so every fence passes. A kernel's
 * fault fails the whole client, for good.
 *
 * An address in a command is a device pointer or lies in a host buffer, and each
 * range must stay inside one allocation, buffer or variable of this client.
 */

enum gpuplex_opcode {
	GPUPLEX_CMD_NOP = 1, /* struct gpuplex_cmd */
	GPUPLEX_CMD_LAUNCH = 2,
	GPUPLEX_CMD_COPY = 3,
	GPUPLEX_CMD_WRITE = 4,
	GPUPLEX_CMD_FILL = 5,
	GPUPLEX_CMD_TIMESTAMP = 6,
	GPUPLEX_CMD_WAIT_FENCE = 7,
	GPUPLEX_CMD_WAIT_GATE = 8,
	GPUPLEX_CMD_COPY_ARRAY = 9,
	GPUPLEX_CMD_LIBRARY = 10,
};

#define GPUPLEX_CMD_PROMPT (1 << 0)

/**
 * struct gpuplex_cmd - the start of every record
 * @opcode: enum gpuplex_opcode
 * @flags: GPUPLEX_CMD_PROMPT
 * @size: bytes in the whole record, a multiple of 8
 */
struct gpuplex_cmd {
	__u16 opcode;
	__u16 flags;
	__u32 size;
};

#define GPUPLEX_LAUNCH_COOPERATIVE (1 << 0) /* all blocks are resident at once */

/**
 * struct gpuplex_cmd_launch - run a kernel
 * @cmd: header
 * @kernel: handle
 * @flags: GPUPLEX_LAUNCH_*
 * @grid: blocks in x, y and z
 * @block: threads of a block in x, y and z
 * @cluster: blocks of a cluster in x, y and z; all zero for none
 * @shared: bytes of dynamic shared memory
 * @args_size: bytes of arguments; must be the kernel's own
 * @pad: zero
 *
 * The arguments follow, padded to a multiple of 8.
 */
struct gpuplex_cmd_launch {
	struct gpuplex_cmd cmd;
	__u32 kernel;
	__u32 flags;
	__u32 grid[3];
	__u32 block[3];
	__u32 cluster[3];
	__u32 shared;
	__u32 args_size;
	__u32 pad;
};

/**
 * struct gpuplex_pitched - one side of a copy or a fill
 * @address: its first byte
 * @pitch: bytes from row to row, at least the width; unused with one row
 * @slice: bytes from slice to slice, at least what a slice spans; unused with one
 */
struct gpuplex_pitched {
	__u64 address;
	__u64 pitch;
	__u64 slice;
};

/**
 * struct gpuplex_extent - the size of a copy or a fill
 * @width: bytes in a row; 0 makes the command do nothing
 * @height: rows in a slice; 0 counts as 1
 * @depth: slices; 0 counts as 1
 */
struct gpuplex_extent {
	__u64 width;
	__u32 height;
	__u32 depth;
};

/**
 * struct gpuplex_cmd_copy - copy to, from or within the device
 * @cmd: header
 * @dst: where to
 * @src: where from; bytes that are also in @dst end up undefined
 * @extent: how much
 */
struct gpuplex_cmd_copy {
	struct gpuplex_cmd cmd;
	struct gpuplex_pitched dst;
	struct gpuplex_pitched src;
	struct gpuplex_extent extent;
};

#define GPUPLEX_COPY_FROM_ARRAY (1 << 0)

/**
 * struct gpuplex_cmd_copy_array - copy between memory and a box in an array
 * @cmd: header
 * @array: handle
 * @flags: GPUPLEX_COPY_FROM_ARRAY; without it, the copy goes to the array
 * @x: where the box starts in a row, in bytes
 * @y: its first row
 * @z: its first slice, layer or face
 * @pad: zero
 * @memory: the other side
 * @extent: the box; EINVAL unless it is whole elements, and within the array
 */
struct gpuplex_cmd_copy_array {
	struct gpuplex_cmd cmd;
	__u32 array;
	__u32 flags;
	__u32 x;
	__u32 y;
	__u32 z;
	__u32 pad;
	struct gpuplex_pitched memory;
	struct gpuplex_extent extent;
};

/**
 * struct gpuplex_cmd_write - copy bytes that the record carries
 * @cmd: header
 * @address: where to
 * @size: bytes, at most GPUPLEX_MAX_INLINE
 * @pad: zero
 *
 * The bytes follow, padded to a multiple of 8.
 */
struct gpuplex_cmd_write {
	struct gpuplex_cmd cmd;
	__u64 address;
	__u32 size;
	__u32 pad;
};

/**
 * struct gpuplex_cmd_fill - set memory to a value
 * @cmd: header
 * @dst: where
 * @extent: how much, in bytes
 * @value: must fit in @element bytes
 * @element: 1, 2 or 4; address, width, pitch and slice are multiples of it
 */
struct gpuplex_cmd_fill {
	struct gpuplex_cmd cmd;
	struct gpuplex_pitched dst;
	struct gpuplex_extent extent;
	__u32 value;
	__u32 element;
};

/**
 * struct gpuplex_cmd_timestamp - store the GPU's clock, in nanoseconds
 * @cmd: header
 * @address: of a __u64, aligned
 */
struct gpuplex_cmd_timestamp {
	struct gpuplex_cmd cmd;
	__u64 address;
};

/**
 * struct gpuplex_cmd_wait_fence - hold the stream until another reaches a fence
 * @cmd: header
 * @stream: handle of another stream of this client
 * @pad: zero
 * @fence: may be one whose command is not yet queued
 *
 * Fails with ECANCELED if that stream fails at or before @fence, or is destroyed
 * short of it. A failure that has been reset before this command runs does not count.
 */
struct gpuplex_cmd_wait_fence {
	struct gpuplex_cmd cmd;
	__u32 stream;
	__u32 pad;
	__u64 fence;
};

/**
 * struct gpuplex_cmd_wait_gate - hold the stream until the client raises its gate
 * @cmd: header
 * @value: the least value of the gate that lets the stream pass
 *
 * The gate is a number that starts at 0 and never falls. The client raises it in
 * the ring or with GPUPLEX_IOC_STREAM_KICK. Fails with ECANCELED if the stream is
 * destroyed with its gate too low.
 */
struct gpuplex_cmd_wait_gate {
	struct gpuplex_cmd cmd;
	__u64 value;
};

/**
 * struct gpuplex_cmd_library - call one of NVIDIA's math libraries
 * @cmd: header
 * @call: its number in the table of calls; see docs/math-libraries.md
 * @pad: zero
 *
 * The call's modes and arguments follow. Gets EINVAL unless GPUPLEX_IOC_LIBRARY has prepared
 * the context for a call like it.
 */
struct gpuplex_cmd_library {
	struct gpuplex_cmd cmd;
	__u32 call;
	__u32 pad;
};

#define GPUPLEX_LIBRARY_QUERY (1 << 0) /* only choose an algorithm; addresses are not checked */
#define GPUPLEX_LIBRARY_INLINE 1024

/**
 * struct gpuplex_ioc_library - load what a library call needs, and try it without running it
 * @flags: GPUPLEX_LIBRARY_QUERY
 * @status: out: what the library returned; 0 if the call can be queued
 * @value: out: what else it said: an algorithm's bytes of workspace, or a LAPACK info
 * @record: a struct gpuplex_cmd_library and what follows it; all zero only loads the libraries
 *
 * Gets EOPNOTSUPP from the simulator or if the libraries cannot be loaded, and EPERM in a
 * guarded context unless the configuration allows them there.
 */
struct gpuplex_ioc_library {
	__u32 flags;
	__u32 status;
	__s64 value;
	__u64 record[GPUPLEX_LIBRARY_INLINE / 8];
};

/*
 * Streams
 */

#define GPUPLEX_RING_DATA 4096 /* where the records start in a ring's memfd */
#define GPUPLEX_RING_MIN (64U << 10)
#define GPUPLEX_RING_MAX (16U << 20)

#define GPUPLEX_RING_NEED_KICK (1 << 0)

/**
 * struct gpuplex_ring - the start of a ring's memfd
 * @tail: client: bytes of records written so far
 * @gate: client: see struct gpuplex_cmd_wait_gate
 * @wake_fence: client: the least fence that a thread sleeps for, or 0
 * @pad0: zero
 * @head: device: bytes of records read so far; their space is free again
 * @pad1: zero
 * @flags: device: GPUPLEX_RING_NEED_KICK while nobody watches @tail and @gate
 * @error: device: positive errno of the first failed command, or 0
 * @error_fence: device: that command's number; written before @error
 * @wakes: device: a futex. Once @wake_fence has passed, it zeroes that, adds one to this, and
 *         wakes every sleeper.
 * @pad2: zero
 * @fence: GPU: commands finished; @error is written before this passes @error_fence
 * @pad3: zero
 *
 * Byte N of the records lies at GPUPLEX_RING_DATA + N % size, so a record may wrap.
 * To submit: write whole records, store @tail with release order, execute a full
 * barrier, and issue GPUPLEX_IOC_STREAM_KICK if @flags asks for it. Raise @gate the
 * same way. Before the kick, a client may FUTEX_WAKE @flags; if that wakes anybody,
 * no kick is needed.
 *
 * To wait: load @fence with acquire order, then look at @error. A dead
 * worker writes nothing, so spin only briefly and then use GPUPLEX_IOC_STREAM_WAIT.
 * Before that, a short sleep is cheaper on the futex: load @wakes, lower @wake_fence,
 * execute a full barrier, look at @fence again, and FUTEX_WAIT with a timeout.
 *
 * A @tail or a record size that makes no sense fails the stream with EINVAL for
 * good, and its fence jumps to the largest __u64; so does a failed client's.
 */
struct gpuplex_ring {
	__u64 tail;
	__u64 gate;
	__u64 wake_fence;
	__u64 pad0[13];
	__u64 head;
	__u64 pad1[15];
	__u32 flags;
	__u32 error;
	__u64 error_fence;
	__u32 wakes;
	__u32 pad2[27];
	__u64 fence;
	__u64 pad3[15];
};

/**
 * struct gpuplex_ioc_stream_create - make a stream
 * @fd: a memfd of GPUPLEX_RING_DATA + @ring_size bytes; unused without a ring
 * @ring_size: a power of two from GPUPLEX_RING_MIN to GPUPLEX_RING_MAX, or 0 for a
 *             stream that is fed by GPUPLEX_IOC_STREAM_SUBMIT
 * @flags: zero
 * @handle: out
 *
 * The device initialises struct gpuplex_ring. Destroying a stream lets its queued
 * commands finish.
 */
struct gpuplex_ioc_stream_create {
	__s32 fd;
	__u32 ring_size;
	__u32 flags;
	__u32 handle;
};

#define GPUPLEX_SUBMIT_NONBLOCK (1 << 0) /* EAGAIN rather than wait for room */
#define GPUPLEX_SUBMIT_INLINE 1024

/**
 * struct gpuplex_ioc_stream_submit - queue records on a stream that has no ring
 * @stream: handle
 * @flags: GPUPLEX_SUBMIT_NONBLOCK
 * @size: bytes of records, not 0
 * @pad: zero
 * @address: of the records in a host buffer, or 0 if they are in @records
 * @fence: out: the number of the last command queued
 * @records: up to GPUPLEX_SUBMIT_INLINE bytes of them
 *
 * All the records are checked first: if one is bad, none is queued and the stream
 * is unharmed. The last one gets a prompt fence. A failed stream gives its errno.
 */
struct gpuplex_ioc_stream_submit {
	__u32 stream;
	__u32 flags;
	__u32 size;
	__u32 pad;
	__u64 address;
	__u64 fence;
	__u64 records[GPUPLEX_SUBMIT_INLINE / 8];
};

/**
 * struct gpuplex_ioc_stream_kick - make the device look at a stream
 * @stream: handle
 * @pad: zero
 * @gate: raises the stream's gate, if it is higher
 *
 * Returns without waiting for the worker, so a bad handle goes unreported.
 */
struct gpuplex_ioc_stream_kick {
	__u32 stream;
	__u32 pad;
	__u64 gate;
};

#define GPUPLEX_WAIT_HEAD (1 << 0) /* @fence is a value of the ring's head: wait for room */

/**
 * struct gpuplex_ioc_stream_wait - sleep until a fence passes
 * @stream: handle
 * @flags: GPUPLEX_WAIT_*
 * @fence: may be one whose command is not yet queued; 0 has always passed
 * @deadline: ETIME after this; 0 only asks, GPUPLEX_NO_DEADLINE never expires
 * @reached: out: the stream's fence now
 *
 * Gives the stream's errno if a command up to @fence has failed.
 */
struct gpuplex_ioc_stream_wait {
	__u32 stream;
	__u32 flags;
	__u64 fence;
	__u64 deadline;
	__u64 reached;
};

/**
 * struct gpuplex_ioc_stream_notify - have poll() report a fence
 * @stream: handle
 * @pad: zero
 * @fence: replaces the stream's earlier one; 0 for none
 */
struct gpuplex_ioc_stream_notify {
	__u32 stream;
	__u32 pad;
	__u64 fence;
};

/**
 * struct gpuplex_ioc_stream_reset - make a stream run commands again after a failure
 * @stream: handle
 * @pad: zero
 *
 * Waits until all that is queued has finished or been dropped, then forgets the error.
 */
struct gpuplex_ioc_stream_reset {
	__u32 stream;
	__u32 pad;
};

enum gpuplex_text {
	GPUPLEX_TEXT_LOG = 1, /* the compiler's log of the last module load */
	GPUPLEX_TEXT_OUTPUT = 2, /* what the client's kernels printed; reading consumes it */
};

#define GPUPLEX_TEXT_CHUNK 4096

/**
 * struct gpuplex_ioc_text - read a chunk of text
 * @source: enum gpuplex_text
 * @size: out: bytes in @data; 0 at the end
 * @offset: where to start in the log; zero for the output
 * @data: out: has no final NUL
 */
struct gpuplex_ioc_text {
	__u32 source;
	__u32 size;
	__u64 offset;
	char data[GPUPLEX_TEXT_CHUNK];
};

/*
 * Error detail, policy, listings and administration; these need no attach
 *
 * An admin is root, the user that runs the daemon, or a member of its admin group, unless the
 * configuration matches its cgroup. Anybody else sees and changes only what is their own.
 */

#define GPUPLEX_ERROR_FATAL (1 << 0) /* the client has failed: close it and open another */
#define GPUPLEX_ERROR_SUSPECT (1 << 1) /* others had kernels in flight too */

#define GPUPLEX_MAX_MESSAGE 1024

/**
 * struct gpuplex_ioc_error - why a request failed
 * @error: out: the positive errno, or 0 if nothing has failed
 * @curesult: out: what the CUDA driver said or would have said, or 0
 * @flags: out: GPUPLEX_ERROR_*
 * @stream: out: the stream of the failing command, or 0
 * @fence: out: that command's number. After a fault on a GPU, the first command
 *         that is not known to have finished.
 * @message: out: a sentence, with a NUL. It may quote text that the client gave.
 *
 * Describes the calling thread's last failure on this file if it is one of the
 * eight threads that failed last, and otherwise the file's last failure. EINTR,
 * ETIME and EAGAIN leave no detail.
 */
struct gpuplex_ioc_error {
	__u32 error;
	__u32 curesult;
	__u32 flags;
	__u32 stream;
	__u64 fence;
	char message[GPUPLEX_MAX_MESSAGE];
};

/**
 * struct gpuplex_limits - quotas, over all GPUs; 0 is no limit
 * @memory: bytes of device memory
 * @pinned: bytes in host buffers
 * @clients: attached clients
 * @streams: number of streams
 * @modules: number of modules
 * @pad: zero
 *
 * A request that would pass one gets EDQUOT. Lowering one takes nothing away.
 */
struct gpuplex_limits {
	__u64 memory;
	__u64 pinned;
	__u32 clients;
	__u32 streams;
	__u32 modules;
	__u32 pad;
};

enum gpuplex_priority {
	GPUPLEX_PRIORITY_LOW = 1,
	GPUPLEX_PRIORITY_NORMAL = 2,
	GPUPLEX_PRIORITY_HIGH = 3,
};

#define GPUPLEX_DEFAULT_WEIGHT 100
#define GPUPLEX_MAX_WEIGHT 10000

/**
 * struct gpuplex_terms - how GPU time is shared; 0 is unset
 * @weight: its share against its siblings; unset counts as GPUPLEX_DEFAULT_WEIGHT
 * @cap: the most that it gets of a GPU's time, in percent
 * @priority: enum gpuplex_priority; unset is that of what it belongs to, and at last normal
 * @multiprocessors: SMs of its own within its context
 * @watchdog: nanoseconds that one kernel may run
 */
struct gpuplex_terms {
	__u32 weight;
	__u32 cap;
	__u32 priority;
	__u32 multiprocessors;
	__u64 watchdog;
};

/**
 * struct gpuplex_policy - all that binds an account
 * @limits: what it may hold
 * @terms: the GPU time that it gets
 */
struct gpuplex_policy {
	struct gpuplex_limits limits;
	struct gpuplex_terms terms;
};

/* Whatever has a policy and is charged for what its clients use is an account. */
enum gpuplex_scope {
	GPUPLEX_SCOPE_CLIENT = 1, /* by id; 0 is this one */
	GPUPLEX_SCOPE_JOB = 2, /* by id; 0 is this client's */
	GPUPLEX_SCOPE_USER = 3, /* by uid */
	GPUPLEX_SCOPE_CONTEXT = 4, /* by name: the contexts that the configuration gives it */
	GPUPLEX_SCOPE_CGROUP = 5, /* by name: a cgroup that the configuration matches */
};

#define GPUPLEX_MAX_CGROUP 256

/**
 * struct gpuplex_target - names an account
 * @scope: enum gpuplex_scope
 * @pad: zero
 * @id: as the scope says, else zero
 * @name: as the scope says, with a NUL; else empty
 */
struct gpuplex_target {
	__u32 scope;
	__u32 pad;
	__u64 id;
	char name[GPUPLEX_MAX_CGROUP];
};

#define GPUPLEX_SET_MEMORY (1 << 0)
#define GPUPLEX_SET_PINNED (1 << 1)
#define GPUPLEX_SET_CLIENTS (1 << 2)
#define GPUPLEX_SET_STREAMS (1 << 3)
#define GPUPLEX_SET_MODULES (1 << 4)
#define GPUPLEX_SET_WEIGHT (1 << 5)
#define GPUPLEX_SET_CAP (1 << 6)
#define GPUPLEX_SET_PRIORITY (1 << 7)
#define GPUPLEX_SET_MULTIPROCESSORS (1 << 8)
#define GPUPLEX_SET_WATCHDOG (1 << 9)

/**
 * struct gpuplex_ioc_policy - change an account's policy, or only read it
 * @target: which; ENOENT if there is none that the caller may see
 * @flags: GPUPLEX_SET_*: the fields of @policy to set, all or none of them
 * @pad: zero
 * @policy: out: the account's own
 * @effective: out: with what it belongs to: the tightest of each limit, cap and watchdog, and
 *             the nearest weight, priority and SMs that are set
 *
 * Others than admins may change their own clients and jobs, and get EPERM unless limits, cap
 * and watchdog only get tighter, and weight, priority and SMs stay within what the
 * configuration lets them ask for. An admin's client that changes itself or its job is bound
 * by the first rule too. Of a job's own clients, only the one that began it may raise its weight,
 * priority or SMs.
 */
struct gpuplex_ioc_policy {
	struct gpuplex_target target;
	__u32 flags;
	__u32 pad;
	struct gpuplex_policy policy;
	struct gpuplex_policy effective;
};

/**
 * struct gpuplex_usage - what is held
 * @memory: bytes of device memory
 * @pinned: bytes in host buffers
 * @streams: number of streams
 * @modules: number of modules
 */
struct gpuplex_usage {
	__u64 memory;
	__u64 pinned;
	__u32 streams;
	__u32 modules;
};

#define GPUPLEX_FULL_LOAD 10000

/**
 * struct gpuplex_activity - work done, and work going on
 * @gpu_time: nanoseconds so far
 * @launches: kernels so far
 * @copies: copies and fills so far
 * @copied: bytes in those
 * @load: recent GPU time; GPUPLEX_FULL_LOAD is all of one GPU's
 * @queued: commands that the worker has taken and that have not finished
 */
struct gpuplex_activity {
	__u64 gpu_time;
	__u64 launches;
	__u64 copies;
	__u64 copied;
	__u32 load;
	__u32 queued;
};

/* Why a request was refused. Counters are indexed by it. */
enum gpuplex_denial {
	GPUPLEX_DENIED_MEMORY = 0, /* EDQUOT, as are the next four */
	GPUPLEX_DENIED_PINNED = 1,
	GPUPLEX_DENIED_CLIENTS = 2,
	GPUPLEX_DENIED_STREAMS = 3,
	GPUPLEX_DENIED_MODULES = 4,
	GPUPLEX_DENIED_ADMISSION = 5, /* EACCES */
	GPUPLEX_DENIED_PERMISSION = 6, /* EPERM */
	GPUPLEX_DENIED_BUSY = 7, /* EBUSY at open or attach */
};

/* Both leave room for more. */
#define GPUPLEX_DENIALS 16
#define GPUPLEX_EVENT_TYPES 16

#define GPUPLEX_STATUS_ADMIN (1 << 0) /* the caller sees every user's entries */
#define GPUPLEX_STATUS_DRAINING (1 << 1) /* every GPU is */

/**
 * struct gpuplex_ioc_status - the daemon's state
 * @pid: out: in the daemon's own namespace
 * @uid: out: the user that runs it
 * @flags: out: GPUPLEX_STATUS_*
 * @clients: out: attached clients, of all users
 * @contexts: out: contexts, of all users
 * @start_failures: out: workers that failed to start since one last started
 * @uptime: out: nanoseconds
 * @release: out: such as "0.1.0"
 * @backend: out: "cuda" or "sim"
 * @nodes: out: those it serves, one a line, each as KIND:PLACE
 * @start_error: out: why the last of those workers failed
 * @config: out: the path of its configuration; empty if it has none
 * @last_event: out: the newest event's sequence number
 * @events: out: how many there have been, by enum gpuplex_event_type
 * @denials: out: of all users
 */
struct gpuplex_ioc_status {
	__u32 pid;
	__u32 uid;
	__u32 flags;
	__u32 clients;
	__u32 contexts;
	__u32 start_failures;
	__u64 uptime;
	char release[16];
	char backend[16];
	char nodes[1024];
	char start_error[GPUPLEX_MAX_MESSAGE];
	char config[1024];
	__u64 last_event;
	__u64 events[GPUPLEX_EVENT_TYPES];
	__u64 denials[GPUPLEX_DENIALS];
};

enum gpuplex_client_state {
	GPUPLEX_CLIENT_ATTACHED = 1,
	GPUPLEX_CLIENT_FAILED = 2,
	GPUPLEX_CLIENT_CLOSING = 3, /* closed, with work still running */
};

/**
 * struct gpuplex_ioc_list_client - the next client that has attached; ENOENT past the last
 * @id: the previous entry's, or 0 to start; out: this entry's
 * @context: out: its context's id
 * @pid: out: of the opener, in the daemon's namespace; 0 if it has none there
 * @uid: out: of the opener
 * @gpu: out
 * @state: out: enum gpuplex_client_state
 * @error: out: the positive errno that failed it, or 0
 * @pad: zero
 * @command: out: the opener's name; any bytes, with a NUL
 * @usage: out
 * @job: out: its innermost job's id, or 0
 * @age: out: nanoseconds since it was opened
 * @peak_memory: out: the most device memory that it has held
 * @context_flags: out: GPUPLEX_CONTEXT_*
 * @last_error: out: the positive errno of its last failed request, or 0
 * @policy: out: the effective one, as in struct gpuplex_ioc_policy
 * @activity: out
 * @cgroup: out: the opener's, cut short if need be; any bytes, with a NUL
 * @message: out: the start of the sentence for @error, or else for @last_error
 */
struct gpuplex_ioc_list_client {
	__u64 id;
	__u64 context;
	__u32 pid;
	__u32 uid;
	__u32 gpu;
	__u32 state;
	__u32 error;
	__u32 pad;
	char command[16];
	struct gpuplex_usage usage;
	__u64 job;
	__u64 age;
	__u64 peak_memory;
	__u32 context_flags;
	__u32 last_error;
	struct gpuplex_policy policy;
	struct gpuplex_activity activity;
	char cgroup[GPUPLEX_MAX_CGROUP];
	char message[256];
};

#define GPUPLEX_CONTEXT_READY (1 << 0) /* its worker has started */
#define GPUPLEX_CONTEXT_PRIVATE (1 << 1)
#define GPUPLEX_CONTEXT_MULTI_USER (1 << 2)
#define GPUPLEX_CONTEXT_GUARDED (1 << 3)

/**
 * struct gpuplex_ioc_list_context - the next context; ENOENT past the last
 * @id: the previous entry's, or 0 to start; out: this entry's
 * @pid: out: of its worker, in the daemon's namespace
 * @uid: out: the user whose attach made it
 * @gpu: out
 * @flags: out: GPUPLEX_CONTEXT_*
 * @clients: out
 * @pad: zero
 * @name: out
 * @overhead: out: bytes of device memory that the context itself takes; 0 if unknown
 * @usage: out: of its clients
 * @activity: out: of its clients, the finished ones too
 *
 * Admins see every context, and others those they may join.
 */
struct gpuplex_ioc_list_context {
	__u64 id;
	__u32 pid;
	__u32 uid;
	__u32 gpu;
	__u32 flags;
	__u32 clients;
	__u32 pad;
	char name[GPUPLEX_MAX_NAME];
	__u64 overhead;
	struct gpuplex_usage usage;
	struct gpuplex_activity activity;
};

/**
 * struct gpuplex_ioc_list_account - the next account but for clients; ENOENT past the last
 * @id: the previous entry's, or 0 to start; out: this entry's
 * @target: out: names it
 * @uid: out: the user, or the job's; else 0
 * @pid: out: at the top of a job; else 0
 * @clients: out: attached now
 * @pad: zero
 * @overhead: out: the part of @usage.memory that is a user's contexts themselves
 * @usage: out
 * @policy: out: its own
 * @activity: out: of its clients, the finished ones too
 * @denials: out
 */
struct gpuplex_ioc_list_account {
	__u64 id;
	struct gpuplex_target target;
	__u32 uid;
	__u32 pid;
	__u32 clients;
	__u32 pad;
	__u64 overhead;
	struct gpuplex_usage usage;
	struct gpuplex_policy policy;
	struct gpuplex_activity activity;
	__u64 denials[GPUPLEX_DENIALS];
};

#define GPUPLEX_GPU_DRAINING (1 << 1)
#define GPUPLEX_GPU_MONITORED (1 << 2) /* NVML tells the daemon who else uses it */

/**
 * struct gpuplex_ioc_gpu_state - how a GPU is used, by all users; ENODEV past the last
 * @index: which GPU
 * @flags: out: GPUPLEX_GPU_SIMULATED, _DRAINING and _MONITORED
 * @clients: out
 * @contexts: out
 * @used: out: bytes of device memory that clients hold
 * @overhead: out: that contexts themselves take
 * @direct: out: that processes outside the daemon hold
 * @reserved: out: that jobs have reserved and do not hold yet
 * @free: out: that nobody holds
 * @activity: out: of its clients, the finished ones too
 */
struct gpuplex_ioc_gpu_state {
	__u32 index;
	__u32 flags;
	__u32 clients;
	__u32 contexts;
	__u64 used;
	__u64 overhead;
	__u64 direct;
	__u64 reserved;
	__u64 free;
	struct gpuplex_activity activity;
};

#define GPUPLEX_UNKNOWN_UID (~(__u32)0)

/**
 * struct gpuplex_ioc_list_process - the next process that uses a GPU directly; ENOENT past the last
 * @id: the previous entry's, or 0 to start; out: this entry's
 * @pid: out: as NVML gives it
 * @uid: out: or GPUPLEX_UNKNOWN_UID
 * @gpu: out
 * @pad: zero
 * @memory: out: bytes of device memory
 * @command: out: any bytes, with a NUL; empty if unknown
 *
 * Everybody sees all of them, as with nvidia-smi.
 */
struct gpuplex_ioc_list_process {
	__u64 id;
	__u32 pid;
	__u32 uid;
	__u32 gpu;
	__u32 pad;
	__u64 memory;
	char command[16];
};

#define GPUPLEX_JOB_BEGIN (1 << 0) /* first begin a job, with the opener at its top */
#define GPUPLEX_JOB_GUARD (1 << 1) /* with BEGIN: its clients all get GPUPLEX_ATTACH_GUARD */
#define GPUPLEX_JOB_PRIVATE (1 << 2) /* likewise GPUPLEX_ATTACH_PRIVATE, unless they give a name */

/**
 * struct gpuplex_ioc_job - begin a job, or read this client's; ENOENT if it is in none
 * @flags: GPUPLEX_JOB_*
 * @findings: out: clients of the job that the simulator's strict mode failed for a bad access
 * @finding: out: the first one's sentence, with a NUL
 * @id: out
 * @gpus: with GPUPLEX_JOB_BEGIN, bit N for each GPU N that it may use, or 0 for all; out: those
 *        that it may. Attaching to another gets EPERM.
 * @gpu: out: the least loaded of those when it began. It is expected there, for a while.
 * @pad: zero
 *
 * While the file that began a job stays open, each file that the same user opens in that
 * process or in a descendant joins it, or the nearest job if there are several. A process
 * outside the daemon's PID namespace cannot begin one, and gets EOPNOTSUPP; nor can a client
 * that has attached. A job that is begun within another is bound by that one too, up to 8 deep.
 */
struct gpuplex_ioc_job {
	__u32 flags;
	__u32 findings;
	char finding[GPUPLEX_MAX_MESSAGE];
	__u64 id;
	__u64 gpus;
	__u32 gpu;
	__u32 pad;
};

/**
 * struct gpuplex_ioc_reserve - wait until there is device memory for the job that this client began
 * @size: bytes; 0 gives up the reservation, or the place in the queue
 * @deadline: ETIME after this
 * @flags: zero
 * @gpu: out: which of the job's GPUs has the memory. From then on it is the job's only one.
 *
 * Jobs get their turn in order, and one that is interrupted keeps its place. Until the job ends,
 * those behind it count the memory as taken; a client that does not queue may still allocate it.
 * A size that can never be had gets ENOMEM or EDQUOT at once.
 */
struct gpuplex_ioc_reserve {
	__u64 size;
	__u64 deadline;
	__u32 flags;
	__u32 gpu;
};

enum gpuplex_event_type {
	GPUPLEX_EVENT_FINISHED = 1, /* a client that had attached is gone */
	GPUPLEX_EVENT_FAULT = 2, /* a client's kernel failed it, or is suspected */
	GPUPLEX_EVENT_WATCHDOG = 3, /* likewise, by running too long */
	GPUPLEX_EVENT_DENIED = 4, /* not for every denial, if they come fast */
	GPUPLEX_EVENT_EVICTED = 5,
	GPUPLEX_EVENT_CONTEXT_LOST = 6,
	GPUPLEX_EVENT_POLICY = 7, /* a client changed another's, or a user's */
	GPUPLEX_EVENT_DRAIN = 8,
	GPUPLEX_EVENT_RESUME = 9,
	GPUPLEX_EVENT_RELOAD = 10, /* with an error if it failed */
};

/**
 * struct gpuplex_ioc_event - the next event that the caller may see
 * @sequence: the previous event's, or 0 for the oldest that is kept; out: this one's
 * @deadline: ETIME after this; 0 only asks
 * @missed: out: events after the previous one that are no longer kept, whoever's they were
 * @time: out: CLOCK_REALTIME nanoseconds
 * @type: out: enum gpuplex_event_type
 * @error: out: a positive errno, or 0
 * @error_flags: out: GPUPLEX_ERROR_*
 * @gpu: out: meaningful if @context is not 0
 * @client: out: whom it befell, or who did it; or 0
 * @context: out: or 0
 * @job: out: or 0
 * @pid: out: the client's
 * @uid: out: likewise; with no client, the lost context's user, or else the daemon's
 * @command: out: the client's
 * @age: out: likewise, then
 * @peak_memory: out: likewise
 * @activity: out: likewise
 * @message: out: a sentence, with a NUL; it may quote any bytes
 */
struct gpuplex_ioc_event {
	__u64 sequence;
	__u64 deadline;
	__u64 missed;
	__u64 time;
	__u32 type;
	__u32 error;
	__u32 error_flags;
	__u32 gpu;
	__u64 client;
	__u64 context;
	__u64 job;
	__u32 pid;
	__u32 uid;
	char command[16];
	__u64 age;
	__u64 peak_memory;
	struct gpuplex_activity activity;
	char message[512];
};

/**
 * struct gpuplex_trace_record - a finished command; times are CLOCK_MONOTONIC, as the worker
 * saw them
 * @client: whose
 * @fence: its number
 * @start: when it was issued, or the stream's previous command ended
 * @end: when it had finished
 * @bytes: of a copy or a fill
 * @pid: the client's
 * @uid: likewise
 * @stream: handle
 * @opcode: enum gpuplex_opcode
 * @grid: of a launch
 * @block: likewise
 * @name: the kernel's, cut short if need be; any bytes, with a NUL
 */
struct gpuplex_trace_record {
	__u64 client;
	__u64 fence;
	__u64 start;
	__u64 end;
	__u64 bytes;
	__u32 pid;
	__u32 uid;
	__u32 stream;
	__u32 opcode;
	__u32 grid[3];
	__u32 block[3];
	char name[176];
};

#define GPUPLEX_TRACE_RECORDS 30
#define GPUPLEX_TRACE_LEASE 1000000000

/**
 * struct gpuplex_ioc_trace - read what a context's clients have done, of those the caller may see
 * @context: its id; ENOENT if there is none
 * @cursor: from the previous request, or 0 to start now; out: for the next
 * @lost: out: records that were overwritten before they were read
 * @count: out: entries filled in
 * @pad: zero
 * @records: out
 *
 * Each request keeps the context recording for GPUPLEX_TRACE_LEASE nanoseconds. Meanwhile
 * each command gets a fence of its own, which slows it. The request never waits.
 */
struct gpuplex_ioc_trace {
	__u64 context;
	__u64 cursor;
	__u64 lost;
	__u32 count;
	__u32 pad;
	struct gpuplex_trace_record records[GPUPLEX_TRACE_RECORDS];
};

/**
 * struct gpuplex_ioc_evict - fail an account's clients with ECANCELED, and free what they hold
 * @target: which; a context may also be given by its id, with no name
 * @count: out: clients evicted
 * @pad: zero
 */
struct gpuplex_ioc_evict {
	struct gpuplex_target target;
	__u32 count;
	__u32 pad;
};

#define GPUPLEX_DRAIN_GPU (1 << 0) /* only @gpu; without it, all */
#define GPUPLEX_DRAIN_RESUME (1 << 1) /* stop draining */

/**
 * struct gpuplex_ioc_drain - refuse attaches with EBUSY, and end contexts as they empty; for admins
 * @flags: GPUPLEX_DRAIN_*
 * @gpu: with GPUPLEX_DRAIN_GPU, else zero
 */
struct gpuplex_ioc_drain {
	__u32 flags;
	__u32 gpu;
};

/**
 * struct gpuplex_ioc_reload - read the configuration again; for admins
 * @flags: zero
 * @pad: zero
 * @note: out: names changed settings that wait for a restart; empty if there are none
 *
 * A mistake gets EINVAL, with file and line in the detail, and changes nothing.
 */
struct gpuplex_ioc_reload {
	__u32 flags;
	__u32 pad;
	char note[GPUPLEX_MAX_MESSAGE];
};

#define GPUPLEX_IOC_TYPE 0xD9

/* Every ioctl is read-write, so that any of them can grow a result. */
#define GPUPLEX_IOC(nr, arg) _IOWR(GPUPLEX_IOC_TYPE, nr, struct gpuplex_ioc_##arg)

#define GPUPLEX_IOC_VERSION GPUPLEX_IOC(0x00, version)
#define GPUPLEX_IOC_GPU GPUPLEX_IOC(0x01, gpu)
#define GPUPLEX_IOC_ATTACH GPUPLEX_IOC(0x02, attach)
#define GPUPLEX_IOC_ERROR GPUPLEX_IOC(0x03, error)
#define GPUPLEX_IOC_TEXT GPUPLEX_IOC(0x04, text)

#define GPUPLEX_IOC_MEM_ALLOC GPUPLEX_IOC(0x10, mem_alloc)
#define GPUPLEX_IOC_MEM_FREE GPUPLEX_IOC(0x11, mem_free)
#define GPUPLEX_IOC_MEM_INFO GPUPLEX_IOC(0x12, mem_info)
#define GPUPLEX_IOC_BUFFER_CREATE GPUPLEX_IOC(0x13, buffer_create)
#define GPUPLEX_IOC_BUFFER_DESTROY GPUPLEX_IOC(0x14, destroy)
#define GPUPLEX_IOC_COPY GPUPLEX_IOC(0x15, copy)
#define GPUPLEX_IOC_MEM_EXPORT GPUPLEX_IOC(0x16, mem_export)
#define GPUPLEX_IOC_MEM_IMPORT GPUPLEX_IOC(0x17, mem_import)
#define GPUPLEX_IOC_MEM_SHELF GPUPLEX_IOC(0x18, mem_shelf)

#define GPUPLEX_IOC_MODULE_LOAD GPUPLEX_IOC(0x20, module_load)
#define GPUPLEX_IOC_MODULE_UNLOAD GPUPLEX_IOC(0x21, destroy)
#define GPUPLEX_IOC_KERNEL GPUPLEX_IOC(0x22, kernel)
#define GPUPLEX_IOC_PARAMS GPUPLEX_IOC(0x23, params)
#define GPUPLEX_IOC_GLOBAL GPUPLEX_IOC(0x24, global)

#define GPUPLEX_IOC_STREAM_CREATE GPUPLEX_IOC(0x30, stream_create)
#define GPUPLEX_IOC_STREAM_DESTROY GPUPLEX_IOC(0x31, destroy)
#define GPUPLEX_IOC_STREAM_SUBMIT GPUPLEX_IOC(0x32, stream_submit)
#define GPUPLEX_IOC_STREAM_KICK GPUPLEX_IOC(0x33, stream_kick)
#define GPUPLEX_IOC_STREAM_WAIT GPUPLEX_IOC(0x34, stream_wait)
#define GPUPLEX_IOC_STREAM_NOTIFY GPUPLEX_IOC(0x35, stream_notify)
#define GPUPLEX_IOC_STREAM_RESET GPUPLEX_IOC(0x36, stream_reset)

#define GPUPLEX_IOC_ARRAY_CREATE GPUPLEX_IOC(0x40, array_create)
#define GPUPLEX_IOC_ARRAY_DESTROY GPUPLEX_IOC(0x41, destroy)
#define GPUPLEX_IOC_TEXTURE_CREATE GPUPLEX_IOC(0x42, texture_create)
#define GPUPLEX_IOC_TEXTURE_DESTROY GPUPLEX_IOC(0x43, destroy)

#define GPUPLEX_IOC_LIBRARY GPUPLEX_IOC(0x50, library)

#define GPUPLEX_IOC_STATUS GPUPLEX_IOC(0x80, status)
#define GPUPLEX_IOC_LIST_CLIENT GPUPLEX_IOC(0x81, list_client)
#define GPUPLEX_IOC_LIST_CONTEXT GPUPLEX_IOC(0x82, list_context)
#define GPUPLEX_IOC_JOB GPUPLEX_IOC(0x83, job)
#define GPUPLEX_IOC_RESERVE GPUPLEX_IOC(0x84, reserve)
#define GPUPLEX_IOC_POLICY GPUPLEX_IOC(0x85, policy)
#define GPUPLEX_IOC_LIST_ACCOUNT GPUPLEX_IOC(0x86, list_account)
#define GPUPLEX_IOC_LIST_PROCESS GPUPLEX_IOC(0x87, list_process)
#define GPUPLEX_IOC_GPU_STATE GPUPLEX_IOC(0x88, gpu_state)
#define GPUPLEX_IOC_EVENT GPUPLEX_IOC(0x89, event)
#define GPUPLEX_IOC_TRACE GPUPLEX_IOC(0x8a, trace)

#define GPUPLEX_IOC_EVICT GPUPLEX_IOC(0x90, evict)
#define GPUPLEX_IOC_DRAIN GPUPLEX_IOC(0x91, drain)
#define GPUPLEX_IOC_RELOAD GPUPLEX_IOC(0x92, reload)

/**
 * gpuplex_ioctl_fd() - find the descriptor that a request names
 * @cmd: the ioctl
 * @arg: its argument, zero-extended to at least 8 bytes
 * @fd: set to the descriptor
 *
 * For code that relays requests. A descriptor is always an argument's first field.
 *
 * Return: whether the request names one.
 */
static inline int gpuplex_ioctl_fd(__u32 cmd, const void *arg, __s32 *fd)
{
	const __s32 *words = (const __s32 *)arg;

	*fd = words[0];
	switch (_IOC_NR(cmd)) {
	case _IOC_NR(GPUPLEX_IOC_MEM_SHELF):
	case _IOC_NR(GPUPLEX_IOC_BUFFER_CREATE):
	case _IOC_NR(GPUPLEX_IOC_MODULE_LOAD):
		return 1;
	case _IOC_NR(GPUPLEX_IOC_STREAM_CREATE):
		return words[1] != 0;
	default:
		return 0;
	}
}

/*
 * Messages
 *
 * Where the node is a SOCK_SEQPACKET socket, each packet is a struct gpuplex_msg and
 * its payload, and a descriptor travels beside it as SCM_RIGHTS. The daemon speaks
 * first, with a GPUPLEX_MSG_REPLY that accepts or refuses the connection. The client
 * lives until that connection closes. The daemon may hang up on a client that leaves
 * more than GPUPLEX_MAX_PENDING replies unread. It sends nothing but replies, and answers
 * a type that it does not know with EINVAL. A field that a type has no use for is zero.
 */

/**
 * enum gpuplex_msg_type - what a message is
 * @GPUPLEX_MSG_IOCTL: a request; the payload is its argument
 * @GPUPLEX_MSG_REPLY: the answer with the same tag. The payload is the argument, or
 *	after a failure a struct gpuplex_ioc_error.
 * @GPUPLEX_MSG_CANCEL: a signal interrupted the request with this tag. Its reply
 *	still comes, with EINTR if it had done nothing.
 * @GPUPLEX_MSG_CHANNEL: the descriptor is a SOCK_SEQPACKET socket, to be served as
 *	one more way to this client, so that each thread can await its own replies.
 *	The daemon accepts or refuses it there.
 * @GPUPLEX_MSG_POLL: asks for a descriptor that is readable whenever the device would
 *	give POLLIN. It comes with the reply; poll it, and do not read it.
 */
enum gpuplex_msg_type {
	GPUPLEX_MSG_IOCTL = 1,
	GPUPLEX_MSG_REPLY = 2,
	GPUPLEX_MSG_CANCEL = 3,
	GPUPLEX_MSG_CHANNEL = 4,
	GPUPLEX_MSG_POLL = 5,
};

/**
 * struct gpuplex_msg - the header of every message
 * @type: enum gpuplex_msg_type
 * @cmd: the ioctl
 * @tag: the sender's name for a request
 * @client: which client, on a channel that carries several; zero on a socket node
 * @result: in a reply, 0 or a negative errno; otherwise zero
 * @thread: tells a client's threads apart, for GPUPLEX_IOC_ERROR
 */
struct gpuplex_msg {
	__u32 type;
	__u32 cmd;
	__u64 tag;
	__u64 client;
	__s32 result;
	__u32 thread;
};

#endif /* UAPI_GPUPLEX_H */
