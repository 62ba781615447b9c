// SPDX-License-Identifier: MIT
/*
 * Every number, size and offset of the ABI. The build also compiles this file for 32 bits.
 * Lines are added and a struct's size may grow; any other change breaks programs.
 */
#include <stddef.h>

#pragma GCC diagnostic error "-Wpadded"
#include "uapi/gpuplex.h"
#include "uapi/gpuplex_control.h"

#define NUMBER(name, value) _Static_assert(GPUPLEX_##name == (value), #name " has changed")
#define STRUCT(type, size)                                                         \
	_Static_assert(sizeof(struct gpuplex_##type) == (size) && (size) % 8 == 0, \
		       #type " has changed its size")
#define FIELD(type, field, offset, size)                                              \
	_Static_assert(offsetof(struct gpuplex_##type, field) == (offset) &&          \
			       sizeof(((struct gpuplex_##type *)0)->field) == (size), \
		       #type "." #field " has moved")

NUMBER(ABI_VERSION, 1);
NUMBER(MAX_GPUS, 64);
NUMBER(MAX_IOCTL, 8192);
NUMBER(MAX_ARGS, 32764);
NUMBER(MAX_INLINE, 16384);
NUMBER(MAX_RECORD, 33024);
NUMBER(MAX_SUBMIT, 65536);
NUMBER(MAX_SYMBOL, 4096);
NUMBER(MAX_MODULE, 1073741824);
NUMBER(MAX_LINK_PARTS, 4096);
NUMBER(MAX_USER_COPY, 67108864);
NUMBER(MAX_STREAMS, 1024);
NUMBER(MAX_BUFFERS, 4096);
NUMBER(MAX_MODULES, 16384);
NUMBER(MAX_ALLOCATIONS, 1048576);
NUMBER(MAX_EXPORTS, 1024);
NUMBER(MAX_ARRAYS, 16384);
NUMBER(MAX_TEXTURES, 16384);
NUMBER(MAX_PENDING, 1024);
NUMBER(NO_DEADLINE, 0xffffffffffffffff);
NUMBER(FEATURE_RING, 1);
NUMBER(FEATURE_USER_COPY, 2);
NUMBER(FEATURE_JOB, 4);
NUMBER(FEATURE_POLICY, 8);
NUMBER(FEATURE_EVENTS, 16);
NUMBER(FEATURE_GUARD, 32);
NUMBER(FEATURE_LIBRARY, 64);
NUMBER(FEATURE_TRACE, 128);
NUMBER(FEATURE_SHELF, 256);
NUMBER(FEATURE_FUTEX, 512);
NUMBER(GPU_SIMULATED, 1);
NUMBER(GPU_ATTRIBUTES, 192);
NUMBER(ATTACH_GPU, 1);
NUMBER(ATTACH_PRIVATE, 2);
NUMBER(ATTACH_MOVE, 4);
NUMBER(ATTACH_GUARD, 8);
NUMBER(MAX_NAME, 32);
NUMBER(MEM_ALIGN, 512);
NUMBER(SHELF_SLOTS, 16);
NUMBER(SHELF_EMPTY, 0);
NUMBER(SHELF_SHUT, 1);
NUMBER(EXPORT_GRANULE, 2097152);
NUMBER(EXPORT_USER, 1);
NUMBER(EXPORT_ANYBODY, 2);
NUMBER(COPY_FROM_DEVICE, 1);
NUMBER(FORMAT_U8, 1);
NUMBER(FORMAT_U16, 2);
NUMBER(FORMAT_U32, 3);
NUMBER(FORMAT_S8, 8);
NUMBER(FORMAT_S16, 9);
NUMBER(FORMAT_S32, 10);
NUMBER(FORMAT_F16, 16);
NUMBER(FORMAT_F32, 32);
NUMBER(ARRAY_LAYERED, 1);
NUMBER(ARRAY_SURFACE, 2);
NUMBER(ARRAY_CUBEMAP, 4);
NUMBER(ADDRESS_WRAP, 0);
NUMBER(ADDRESS_CLAMP, 1);
NUMBER(ADDRESS_MIRROR, 2);
NUMBER(ADDRESS_BORDER, 3);
NUMBER(TEXTURE_SURFACE, 1);
NUMBER(TEXTURE_UNIT_COORDS, 2);
NUMBER(TEXTURE_UNIT_VALUES, 4);
NUMBER(TEXTURE_FILTER, 8);
NUMBER(TEXTURE_SRGB, 16);
NUMBER(LINK_MAGIC, 0x4b4e4c7f);
NUMBER(KERNEL_BY_INDEX, 1);
NUMBER(KERNEL_PRINTS, 1);
NUMBER(PARAMS_CHUNK, 128);
NUMBER(CMD_NOP, 1);
NUMBER(CMD_LAUNCH, 2);
NUMBER(CMD_COPY, 3);
NUMBER(CMD_WRITE, 4);
NUMBER(CMD_FILL, 5);
NUMBER(CMD_TIMESTAMP, 6);
NUMBER(CMD_WAIT_FENCE, 7);
NUMBER(CMD_WAIT_GATE, 8);
NUMBER(CMD_COPY_ARRAY, 9);
NUMBER(CMD_LIBRARY, 10);
NUMBER(CMD_PROMPT, 1);
NUMBER(LAUNCH_COOPERATIVE, 1);
NUMBER(COPY_FROM_ARRAY, 1);
NUMBER(LIBRARY_QUERY, 1);
NUMBER(LIBRARY_INLINE, 1024);
NUMBER(RING_DATA, 4096);
NUMBER(RING_MIN, 65536);
NUMBER(RING_MAX, 16777216);
NUMBER(RING_NEED_KICK, 1);
NUMBER(SUBMIT_NONBLOCK, 1);
NUMBER(SUBMIT_INLINE, 1024);
NUMBER(WAIT_HEAD, 1);
NUMBER(TEXT_LOG, 1);
NUMBER(TEXT_OUTPUT, 2);
NUMBER(TEXT_CHUNK, 4096);
NUMBER(ERROR_FATAL, 1);
NUMBER(ERROR_SUSPECT, 2);
NUMBER(MAX_MESSAGE, 1024);
NUMBER(PRIORITY_LOW, 1);
NUMBER(PRIORITY_NORMAL, 2);
NUMBER(PRIORITY_HIGH, 3);
NUMBER(DEFAULT_WEIGHT, 100);
NUMBER(MAX_WEIGHT, 10000);
NUMBER(SCOPE_CLIENT, 1);
NUMBER(SCOPE_JOB, 2);
NUMBER(SCOPE_USER, 3);
NUMBER(SCOPE_CONTEXT, 4);
NUMBER(SCOPE_CGROUP, 5);
NUMBER(MAX_CGROUP, 256);
NUMBER(SET_MEMORY, 1);
NUMBER(SET_PINNED, 2);
NUMBER(SET_CLIENTS, 4);
NUMBER(SET_STREAMS, 8);
NUMBER(SET_MODULES, 16);
NUMBER(SET_WEIGHT, 32);
NUMBER(SET_CAP, 64);
NUMBER(SET_PRIORITY, 128);
NUMBER(SET_MULTIPROCESSORS, 256);
NUMBER(SET_WATCHDOG, 512);
NUMBER(FULL_LOAD, 10000);
NUMBER(DENIED_MEMORY, 0);
NUMBER(DENIED_PINNED, 1);
NUMBER(DENIED_CLIENTS, 2);
NUMBER(DENIED_STREAMS, 3);
NUMBER(DENIED_MODULES, 4);
NUMBER(DENIED_ADMISSION, 5);
NUMBER(DENIED_PERMISSION, 6);
NUMBER(DENIED_BUSY, 7);
NUMBER(DENIALS, 16);
NUMBER(EVENT_TYPES, 16);
NUMBER(STATUS_ADMIN, 1);
NUMBER(STATUS_DRAINING, 2);
NUMBER(CLIENT_ATTACHED, 1);
NUMBER(CLIENT_FAILED, 2);
NUMBER(CLIENT_CLOSING, 3);
NUMBER(CONTEXT_READY, 1);
NUMBER(CONTEXT_PRIVATE, 2);
NUMBER(CONTEXT_MULTI_USER, 4);
NUMBER(CONTEXT_GUARDED, 8);
NUMBER(GPU_DRAINING, 2);
NUMBER(GPU_MONITORED, 4);
NUMBER(UNKNOWN_UID, 0xffffffff);
NUMBER(JOB_BEGIN, 1);
NUMBER(JOB_GUARD, 2);
NUMBER(JOB_PRIVATE, 4);
NUMBER(EVENT_FINISHED, 1);
NUMBER(EVENT_FAULT, 2);
NUMBER(EVENT_WATCHDOG, 3);
NUMBER(EVENT_DENIED, 4);
NUMBER(EVENT_EVICTED, 5);
NUMBER(EVENT_CONTEXT_LOST, 6);
NUMBER(EVENT_POLICY, 7);
NUMBER(EVENT_DRAIN, 8);
NUMBER(EVENT_RESUME, 9);
NUMBER(EVENT_RELOAD, 10);
NUMBER(TRACE_RECORDS, 30);
NUMBER(TRACE_LEASE, 1000000000);
NUMBER(DRAIN_GPU, 1);
NUMBER(DRAIN_RESUME, 2);
NUMBER(IOC_TYPE, 0xd9);
NUMBER(IOC_VERSION, 0xc010d900);
NUMBER(IOC_GPU, 0xc3e0d901);
NUMBER(IOC_ATTACH, 0xc068d902);
NUMBER(IOC_ERROR, 0xc418d903);
NUMBER(IOC_TEXT, 0xd010d904);
NUMBER(IOC_MEM_ALLOC, 0xc018d910);
NUMBER(IOC_MEM_FREE, 0xc008d911);
NUMBER(IOC_MEM_INFO, 0xc020d912);
NUMBER(IOC_BUFFER_CREATE, 0xc020d913);
NUMBER(IOC_BUFFER_DESTROY, 0xc008d914);
NUMBER(IOC_COPY, 0xc020d915);
NUMBER(IOC_MEM_EXPORT, 0xc030d916);
NUMBER(IOC_MEM_IMPORT, 0xc038d917);
NUMBER(IOC_MEM_SHELF, 0xc008d918);
NUMBER(IOC_MODULE_LOAD, 0xc018d920);
NUMBER(IOC_MODULE_UNLOAD, 0xc008d921);
NUMBER(IOC_KERNEL, 0xd038d922);
NUMBER(IOC_PARAMS, 0xc410d923);
NUMBER(IOC_GLOBAL, 0xd018d924);
NUMBER(IOC_STREAM_CREATE, 0xc010d930);
NUMBER(IOC_STREAM_DESTROY, 0xc008d931);
NUMBER(IOC_STREAM_SUBMIT, 0xc420d932);
NUMBER(IOC_STREAM_KICK, 0xc010d933);
NUMBER(IOC_STREAM_WAIT, 0xc020d934);
NUMBER(IOC_STREAM_NOTIFY, 0xc010d935);
NUMBER(IOC_STREAM_RESET, 0xc008d936);
NUMBER(IOC_ARRAY_CREATE, 0xc020d940);
NUMBER(IOC_ARRAY_DESTROY, 0xc008d941);
NUMBER(IOC_TEXTURE_CREATE, 0xc050d942);
NUMBER(IOC_TEXTURE_DESTROY, 0xc008d943);
NUMBER(IOC_LIBRARY, 0xc410d950);
NUMBER(IOC_STATUS, 0xcd48d980);
NUMBER(IOC_LIST_CLIENT, 0xc2d0d981);
NUMBER(IOC_LIST_CONTEXT, 0xc088d982);
NUMBER(IOC_JOB, 0xc420d983);
NUMBER(IOC_RESERVE, 0xc018d984);
NUMBER(IOC_POLICY, 0xc188d985);
NUMBER(IOC_LIST_ACCOUNT, 0xc228d986);
NUMBER(IOC_LIST_PROCESS, 0xc030d987);
NUMBER(IOC_GPU_STATE, 0xc060d988);
NUMBER(IOC_EVENT, 0xc298d989);
NUMBER(IOC_TRACE, 0xde20d98a);
NUMBER(IOC_EVICT, 0xc118d990);
NUMBER(IOC_DRAIN, 0xc008d991);
NUMBER(IOC_RELOAD, 0xc408d992);
NUMBER(MSG_IOCTL, 1);
NUMBER(MSG_REPLY, 2);
NUMBER(MSG_CANCEL, 3);
NUMBER(MSG_CHANNEL, 4);
NUMBER(MSG_POLL, 5);

STRUCT(ioc_version, 16);
FIELD(ioc_version, version, 0, 4);
FIELD(ioc_version, gpus, 4, 4);
FIELD(ioc_version, features, 8, 8);

STRUCT(ioc_gpu, 992);
FIELD(ioc_gpu, index, 0, 4);
FIELD(ioc_gpu, flags, 4, 4);
FIELD(ioc_gpu, memory, 8, 8);
FIELD(ioc_gpu, uuid, 16, 16);
FIELD(ioc_gpu, name, 32, 128);
FIELD(ioc_gpu, pci, 160, 16);
FIELD(ioc_gpu, arch, 176, 4);
FIELD(ioc_gpu, multiprocessors, 180, 4);
FIELD(ioc_gpu, max_threads, 184, 4);
FIELD(ioc_gpu, max_shared, 188, 4);
FIELD(ioc_gpu, max_block, 192, 12);
FIELD(ioc_gpu, max_grid, 204, 12);
FIELD(ioc_gpu, driver_version, 216, 4);
FIELD(ioc_gpu, pad, 220, 4);
FIELD(ioc_gpu, attributes, 224, 768);

STRUCT(ioc_attach, 104);
FIELD(ioc_attach, flags, 0, 4);
FIELD(ioc_attach, gpu, 4, 4);
FIELD(ioc_attach, name, 8, 32);
FIELD(ioc_attach, client, 40, 8);
FIELD(ioc_attach, context, 48, 8);
FIELD(ioc_attach, device_base, 56, 8);
FIELD(ioc_attach, device_size, 64, 8);
FIELD(ioc_attach, host_base, 72, 8);
FIELD(ioc_attach, host_size, 80, 8);
FIELD(ioc_attach, spin_time, 88, 8);
FIELD(ioc_attach, context_flags, 96, 4);
FIELD(ioc_attach, pad, 100, 4);

STRUCT(ioc_mem_alloc, 24);
FIELD(ioc_mem_alloc, size, 0, 8);
FIELD(ioc_mem_alloc, flags, 8, 4);
FIELD(ioc_mem_alloc, pad, 12, 4);
FIELD(ioc_mem_alloc, address, 16, 8);

STRUCT(ioc_mem_free, 8);
FIELD(ioc_mem_free, address, 0, 8);

STRUCT(shelf, 128);
FIELD(shelf, slots, 0, 128);

STRUCT(ioc_mem_shelf, 8);
FIELD(ioc_mem_shelf, fd, 0, 4);
FIELD(ioc_mem_shelf, flags, 4, 4);

STRUCT(ioc_mem_info, 32);
FIELD(ioc_mem_info, total, 0, 8);
FIELD(ioc_mem_info, free, 8, 8);
FIELD(ioc_mem_info, used, 16, 8);
FIELD(ioc_mem_info, pinned, 24, 8);

STRUCT(token, 32);
FIELD(token, words, 0, 32);

STRUCT(ioc_mem_export, 48);
FIELD(ioc_mem_export, address, 0, 8);
FIELD(ioc_mem_export, flags, 8, 4);
FIELD(ioc_mem_export, uid, 12, 4);
FIELD(ioc_mem_export, token, 16, 32);

STRUCT(ioc_mem_import, 56);
FIELD(ioc_mem_import, token, 0, 32);
FIELD(ioc_mem_import, flags, 32, 4);
FIELD(ioc_mem_import, pad, 36, 4);
FIELD(ioc_mem_import, address, 40, 8);
FIELD(ioc_mem_import, size, 48, 8);

STRUCT(ioc_buffer_create, 32);
FIELD(ioc_buffer_create, fd, 0, 4);
FIELD(ioc_buffer_create, flags, 4, 4);
FIELD(ioc_buffer_create, size, 8, 8);
FIELD(ioc_buffer_create, address, 16, 8);
FIELD(ioc_buffer_create, handle, 24, 4);
FIELD(ioc_buffer_create, pad, 28, 4);

STRUCT(ioc_destroy, 8);
FIELD(ioc_destroy, handle, 0, 4);
FIELD(ioc_destroy, pad, 4, 4);

STRUCT(ioc_copy, 32);
FIELD(ioc_copy, device, 0, 8);
FIELD(ioc_copy, pointer, 8, 8);
FIELD(ioc_copy, size, 16, 8);
FIELD(ioc_copy, flags, 24, 4);
FIELD(ioc_copy, pad, 28, 4);

STRUCT(ioc_array_create, 32);
FIELD(ioc_array_create, format, 0, 4);
FIELD(ioc_array_create, channels, 4, 4);
FIELD(ioc_array_create, width, 8, 4);
FIELD(ioc_array_create, height, 12, 4);
FIELD(ioc_array_create, depth, 16, 4);
FIELD(ioc_array_create, flags, 20, 4);
FIELD(ioc_array_create, handle, 24, 4);
FIELD(ioc_array_create, pad, 28, 4);

STRUCT(ioc_texture_create, 80);
FIELD(ioc_texture_create, array, 0, 4);
FIELD(ioc_texture_create, format, 4, 4);
FIELD(ioc_texture_create, channels, 8, 4);
FIELD(ioc_texture_create, width, 12, 4);
FIELD(ioc_texture_create, address, 16, 8);
FIELD(ioc_texture_create, height, 24, 4);
FIELD(ioc_texture_create, pitch, 28, 4);
FIELD(ioc_texture_create, flags, 32, 4);
FIELD(ioc_texture_create, address_mode, 36, 12);
FIELD(ioc_texture_create, border, 48, 16);
FIELD(ioc_texture_create, handle, 64, 4);
FIELD(ioc_texture_create, pad, 68, 4);
FIELD(ioc_texture_create, object, 72, 8);

STRUCT(link, 16);
FIELD(link, magic, 0, 4);
FIELD(link, parts, 4, 4);
FIELD(link, size, 8, 8);

STRUCT(ioc_module_load, 24);
FIELD(ioc_module_load, fd, 0, 4);
FIELD(ioc_module_load, flags, 4, 4);
FIELD(ioc_module_load, size, 8, 8);
FIELD(ioc_module_load, handle, 16, 4);
FIELD(ioc_module_load, kernels, 20, 4);

STRUCT(kernel_info, 40);
FIELD(kernel_info, flags, 0, 4);
FIELD(kernel_info, params, 4, 4);
FIELD(kernel_info, args_size, 8, 4);
FIELD(kernel_info, max_threads, 12, 4);
FIELD(kernel_info, static_shared, 16, 4);
FIELD(kernel_info, local_size, 20, 4);
FIELD(kernel_info, const_size, 24, 4);
FIELD(kernel_info, registers, 28, 4);
FIELD(kernel_info, ptx_arch, 32, 4);
FIELD(kernel_info, binary_arch, 36, 4);

STRUCT(ioc_kernel, 4152);
FIELD(ioc_kernel, module, 0, 4);
FIELD(ioc_kernel, flags, 4, 4);
FIELD(ioc_kernel, index, 8, 4);
FIELD(ioc_kernel, handle, 12, 4);
FIELD(ioc_kernel, name, 16, 4096);
FIELD(ioc_kernel, info, 4112, 40);

STRUCT(param, 8);
FIELD(param, offset, 0, 4);
FIELD(param, size, 4, 4);

STRUCT(ioc_params, 1040);
FIELD(ioc_params, kernel, 0, 4);
FIELD(ioc_params, first, 4, 4);
FIELD(ioc_params, count, 8, 4);
FIELD(ioc_params, pad, 12, 4);
FIELD(ioc_params, params, 16, 1024);

STRUCT(ioc_global, 4120);
FIELD(ioc_global, module, 0, 4);
FIELD(ioc_global, pad, 4, 4);
FIELD(ioc_global, address, 8, 8);
FIELD(ioc_global, size, 16, 8);
FIELD(ioc_global, name, 24, 4096);

STRUCT(cmd, 8);
FIELD(cmd, opcode, 0, 2);
FIELD(cmd, flags, 2, 2);
FIELD(cmd, size, 4, 4);

STRUCT(cmd_launch, 64);
FIELD(cmd_launch, cmd, 0, 8);
FIELD(cmd_launch, kernel, 8, 4);
FIELD(cmd_launch, flags, 12, 4);
FIELD(cmd_launch, grid, 16, 12);
FIELD(cmd_launch, block, 28, 12);
FIELD(cmd_launch, cluster, 40, 12);
FIELD(cmd_launch, shared, 52, 4);
FIELD(cmd_launch, args_size, 56, 4);
FIELD(cmd_launch, pad, 60, 4);

STRUCT(pitched, 24);
FIELD(pitched, address, 0, 8);
FIELD(pitched, pitch, 8, 8);
FIELD(pitched, slice, 16, 8);

STRUCT(extent, 16);
FIELD(extent, width, 0, 8);
FIELD(extent, height, 8, 4);
FIELD(extent, depth, 12, 4);

STRUCT(cmd_copy, 72);
FIELD(cmd_copy, cmd, 0, 8);
FIELD(cmd_copy, dst, 8, 24);
FIELD(cmd_copy, src, 32, 24);
FIELD(cmd_copy, extent, 56, 16);

STRUCT(cmd_copy_array, 72);
FIELD(cmd_copy_array, cmd, 0, 8);
FIELD(cmd_copy_array, array, 8, 4);
FIELD(cmd_copy_array, flags, 12, 4);
FIELD(cmd_copy_array, x, 16, 4);
FIELD(cmd_copy_array, y, 20, 4);
FIELD(cmd_copy_array, z, 24, 4);
FIELD(cmd_copy_array, pad, 28, 4);
FIELD(cmd_copy_array, memory, 32, 24);
FIELD(cmd_copy_array, extent, 56, 16);

STRUCT(cmd_write, 24);
FIELD(cmd_write, cmd, 0, 8);
FIELD(cmd_write, address, 8, 8);
FIELD(cmd_write, size, 16, 4);
FIELD(cmd_write, pad, 20, 4);

STRUCT(cmd_fill, 56);
FIELD(cmd_fill, cmd, 0, 8);
FIELD(cmd_fill, dst, 8, 24);
FIELD(cmd_fill, extent, 32, 16);
FIELD(cmd_fill, value, 48, 4);
FIELD(cmd_fill, element, 52, 4);

STRUCT(cmd_timestamp, 16);
FIELD(cmd_timestamp, cmd, 0, 8);
FIELD(cmd_timestamp, address, 8, 8);

STRUCT(cmd_wait_fence, 24);
FIELD(cmd_wait_fence, cmd, 0, 8);
FIELD(cmd_wait_fence, stream, 8, 4);
FIELD(cmd_wait_fence, pad, 12, 4);
FIELD(cmd_wait_fence, fence, 16, 8);

STRUCT(cmd_wait_gate, 16);
FIELD(cmd_wait_gate, cmd, 0, 8);
FIELD(cmd_wait_gate, value, 8, 8);

STRUCT(cmd_library, 16);
FIELD(cmd_library, cmd, 0, 8);
FIELD(cmd_library, call, 8, 4);
FIELD(cmd_library, pad, 12, 4);

STRUCT(ioc_library, 1040);
FIELD(ioc_library, flags, 0, 4);
FIELD(ioc_library, status, 4, 4);
FIELD(ioc_library, value, 8, 8);
FIELD(ioc_library, record, 16, 1024);

STRUCT(ring, 512);
FIELD(ring, tail, 0, 8);
FIELD(ring, gate, 8, 8);
FIELD(ring, wake_fence, 16, 8);
FIELD(ring, pad0, 24, 104);
FIELD(ring, head, 128, 8);
FIELD(ring, pad1, 136, 120);
FIELD(ring, flags, 256, 4);
FIELD(ring, error, 260, 4);
FIELD(ring, error_fence, 264, 8);
FIELD(ring, wakes, 272, 4);
FIELD(ring, pad2, 276, 108);
FIELD(ring, fence, 384, 8);
FIELD(ring, pad3, 392, 120);

STRUCT(ioc_stream_create, 16);
FIELD(ioc_stream_create, fd, 0, 4);
FIELD(ioc_stream_create, ring_size, 4, 4);
FIELD(ioc_stream_create, flags, 8, 4);
FIELD(ioc_stream_create, handle, 12, 4);

STRUCT(ioc_stream_submit, 1056);
FIELD(ioc_stream_submit, stream, 0, 4);
FIELD(ioc_stream_submit, flags, 4, 4);
FIELD(ioc_stream_submit, size, 8, 4);
FIELD(ioc_stream_submit, pad, 12, 4);
FIELD(ioc_stream_submit, address, 16, 8);
FIELD(ioc_stream_submit, fence, 24, 8);
FIELD(ioc_stream_submit, records, 32, 1024);

STRUCT(ioc_stream_kick, 16);
FIELD(ioc_stream_kick, stream, 0, 4);
FIELD(ioc_stream_kick, pad, 4, 4);
FIELD(ioc_stream_kick, gate, 8, 8);

STRUCT(ioc_stream_wait, 32);
FIELD(ioc_stream_wait, stream, 0, 4);
FIELD(ioc_stream_wait, flags, 4, 4);
FIELD(ioc_stream_wait, fence, 8, 8);
FIELD(ioc_stream_wait, deadline, 16, 8);
FIELD(ioc_stream_wait, reached, 24, 8);

STRUCT(ioc_stream_notify, 16);
FIELD(ioc_stream_notify, stream, 0, 4);
FIELD(ioc_stream_notify, pad, 4, 4);
FIELD(ioc_stream_notify, fence, 8, 8);

STRUCT(ioc_stream_reset, 8);
FIELD(ioc_stream_reset, stream, 0, 4);
FIELD(ioc_stream_reset, pad, 4, 4);

STRUCT(ioc_text, 4112);
FIELD(ioc_text, source, 0, 4);
FIELD(ioc_text, size, 4, 4);
FIELD(ioc_text, offset, 8, 8);
FIELD(ioc_text, data, 16, 4096);

STRUCT(ioc_error, 1048);
FIELD(ioc_error, error, 0, 4);
FIELD(ioc_error, curesult, 4, 4);
FIELD(ioc_error, flags, 8, 4);
FIELD(ioc_error, stream, 12, 4);
FIELD(ioc_error, fence, 16, 8);
FIELD(ioc_error, message, 24, 1024);

STRUCT(limits, 32);
FIELD(limits, memory, 0, 8);
FIELD(limits, pinned, 8, 8);
FIELD(limits, clients, 16, 4);
FIELD(limits, streams, 20, 4);
FIELD(limits, modules, 24, 4);
FIELD(limits, pad, 28, 4);

STRUCT(terms, 24);
FIELD(terms, weight, 0, 4);
FIELD(terms, cap, 4, 4);
FIELD(terms, priority, 8, 4);
FIELD(terms, multiprocessors, 12, 4);
FIELD(terms, watchdog, 16, 8);

STRUCT(policy, 56);
FIELD(policy, limits, 0, 32);
FIELD(policy, terms, 32, 24);

STRUCT(target, 272);
FIELD(target, scope, 0, 4);
FIELD(target, pad, 4, 4);
FIELD(target, id, 8, 8);
FIELD(target, name, 16, 256);

STRUCT(ioc_policy, 392);
FIELD(ioc_policy, target, 0, 272);
FIELD(ioc_policy, flags, 272, 4);
FIELD(ioc_policy, pad, 276, 4);
FIELD(ioc_policy, policy, 280, 56);
FIELD(ioc_policy, effective, 336, 56);

STRUCT(usage, 24);
FIELD(usage, memory, 0, 8);
FIELD(usage, pinned, 8, 8);
FIELD(usage, streams, 16, 4);
FIELD(usage, modules, 20, 4);

STRUCT(activity, 40);
FIELD(activity, gpu_time, 0, 8);
FIELD(activity, launches, 8, 8);
FIELD(activity, copies, 16, 8);
FIELD(activity, copied, 24, 8);
FIELD(activity, load, 32, 4);
FIELD(activity, queued, 36, 4);

STRUCT(ioc_status, 3400);
FIELD(ioc_status, pid, 0, 4);
FIELD(ioc_status, uid, 4, 4);
FIELD(ioc_status, flags, 8, 4);
FIELD(ioc_status, clients, 12, 4);
FIELD(ioc_status, contexts, 16, 4);
FIELD(ioc_status, start_failures, 20, 4);
FIELD(ioc_status, uptime, 24, 8);
FIELD(ioc_status, release, 32, 16);
FIELD(ioc_status, backend, 48, 16);
FIELD(ioc_status, nodes, 64, 1024);
FIELD(ioc_status, start_error, 1088, 1024);
FIELD(ioc_status, config, 2112, 1024);
FIELD(ioc_status, last_event, 3136, 8);
FIELD(ioc_status, events, 3144, 128);
FIELD(ioc_status, denials, 3272, 128);

STRUCT(ioc_list_client, 720);
FIELD(ioc_list_client, id, 0, 8);
FIELD(ioc_list_client, context, 8, 8);
FIELD(ioc_list_client, pid, 16, 4);
FIELD(ioc_list_client, uid, 20, 4);
FIELD(ioc_list_client, gpu, 24, 4);
FIELD(ioc_list_client, state, 28, 4);
FIELD(ioc_list_client, error, 32, 4);
FIELD(ioc_list_client, pad, 36, 4);
FIELD(ioc_list_client, command, 40, 16);
FIELD(ioc_list_client, usage, 56, 24);
FIELD(ioc_list_client, job, 80, 8);
FIELD(ioc_list_client, age, 88, 8);
FIELD(ioc_list_client, peak_memory, 96, 8);
FIELD(ioc_list_client, context_flags, 104, 4);
FIELD(ioc_list_client, last_error, 108, 4);
FIELD(ioc_list_client, policy, 112, 56);
FIELD(ioc_list_client, activity, 168, 40);
FIELD(ioc_list_client, cgroup, 208, 256);
FIELD(ioc_list_client, message, 464, 256);

STRUCT(ioc_list_context, 136);
FIELD(ioc_list_context, id, 0, 8);
FIELD(ioc_list_context, pid, 8, 4);
FIELD(ioc_list_context, uid, 12, 4);
FIELD(ioc_list_context, gpu, 16, 4);
FIELD(ioc_list_context, flags, 20, 4);
FIELD(ioc_list_context, clients, 24, 4);
FIELD(ioc_list_context, pad, 28, 4);
FIELD(ioc_list_context, name, 32, 32);
FIELD(ioc_list_context, overhead, 64, 8);
FIELD(ioc_list_context, usage, 72, 24);
FIELD(ioc_list_context, activity, 96, 40);

STRUCT(ioc_list_account, 552);
FIELD(ioc_list_account, id, 0, 8);
FIELD(ioc_list_account, target, 8, 272);
FIELD(ioc_list_account, uid, 280, 4);
FIELD(ioc_list_account, pid, 284, 4);
FIELD(ioc_list_account, clients, 288, 4);
FIELD(ioc_list_account, pad, 292, 4);
FIELD(ioc_list_account, overhead, 296, 8);
FIELD(ioc_list_account, usage, 304, 24);
FIELD(ioc_list_account, policy, 328, 56);
FIELD(ioc_list_account, activity, 384, 40);
FIELD(ioc_list_account, denials, 424, 128);

STRUCT(ioc_gpu_state, 96);
FIELD(ioc_gpu_state, index, 0, 4);
FIELD(ioc_gpu_state, flags, 4, 4);
FIELD(ioc_gpu_state, clients, 8, 4);
FIELD(ioc_gpu_state, contexts, 12, 4);
FIELD(ioc_gpu_state, used, 16, 8);
FIELD(ioc_gpu_state, overhead, 24, 8);
FIELD(ioc_gpu_state, direct, 32, 8);
FIELD(ioc_gpu_state, reserved, 40, 8);
FIELD(ioc_gpu_state, free, 48, 8);
FIELD(ioc_gpu_state, activity, 56, 40);

STRUCT(ioc_list_process, 48);
FIELD(ioc_list_process, id, 0, 8);
FIELD(ioc_list_process, pid, 8, 4);
FIELD(ioc_list_process, uid, 12, 4);
FIELD(ioc_list_process, gpu, 16, 4);
FIELD(ioc_list_process, pad, 20, 4);
FIELD(ioc_list_process, memory, 24, 8);
FIELD(ioc_list_process, command, 32, 16);

STRUCT(ioc_job, 1056);
FIELD(ioc_job, flags, 0, 4);
FIELD(ioc_job, findings, 4, 4);
FIELD(ioc_job, finding, 8, 1024);
FIELD(ioc_job, id, 1032, 8);
FIELD(ioc_job, gpus, 1040, 8);
FIELD(ioc_job, gpu, 1048, 4);
FIELD(ioc_job, pad, 1052, 4);

STRUCT(ioc_reserve, 24);
FIELD(ioc_reserve, size, 0, 8);
FIELD(ioc_reserve, deadline, 8, 8);
FIELD(ioc_reserve, flags, 16, 4);
FIELD(ioc_reserve, gpu, 20, 4);

STRUCT(ioc_event, 664);
FIELD(ioc_event, sequence, 0, 8);
FIELD(ioc_event, deadline, 8, 8);
FIELD(ioc_event, missed, 16, 8);
FIELD(ioc_event, time, 24, 8);
FIELD(ioc_event, type, 32, 4);
FIELD(ioc_event, error, 36, 4);
FIELD(ioc_event, error_flags, 40, 4);
FIELD(ioc_event, gpu, 44, 4);
FIELD(ioc_event, client, 48, 8);
FIELD(ioc_event, context, 56, 8);
FIELD(ioc_event, job, 64, 8);
FIELD(ioc_event, pid, 72, 4);
FIELD(ioc_event, uid, 76, 4);
FIELD(ioc_event, command, 80, 16);
FIELD(ioc_event, age, 96, 8);
FIELD(ioc_event, peak_memory, 104, 8);
FIELD(ioc_event, activity, 112, 40);
FIELD(ioc_event, message, 152, 512);

STRUCT(trace_record, 256);
FIELD(trace_record, client, 0, 8);
FIELD(trace_record, fence, 8, 8);
FIELD(trace_record, start, 16, 8);
FIELD(trace_record, end, 24, 8);
FIELD(trace_record, bytes, 32, 8);
FIELD(trace_record, pid, 40, 4);
FIELD(trace_record, uid, 44, 4);
FIELD(trace_record, stream, 48, 4);
FIELD(trace_record, opcode, 52, 4);
FIELD(trace_record, grid, 56, 12);
FIELD(trace_record, block, 68, 12);
FIELD(trace_record, name, 80, 176);

STRUCT(ioc_trace, 7712);
FIELD(ioc_trace, context, 0, 8);
FIELD(ioc_trace, cursor, 8, 8);
FIELD(ioc_trace, lost, 16, 8);
FIELD(ioc_trace, count, 24, 4);
FIELD(ioc_trace, pad, 28, 4);
FIELD(ioc_trace, records, 32, 7680);

STRUCT(ioc_evict, 280);
FIELD(ioc_evict, target, 0, 272);
FIELD(ioc_evict, count, 272, 4);
FIELD(ioc_evict, pad, 276, 4);

STRUCT(ioc_drain, 8);
FIELD(ioc_drain, flags, 0, 4);
FIELD(ioc_drain, gpu, 4, 4);

STRUCT(ioc_reload, 1032);
FIELD(ioc_reload, flags, 0, 4);
FIELD(ioc_reload, pad, 4, 4);
FIELD(ioc_reload, note, 8, 1024);

STRUCT(msg, 32);
FIELD(msg, type, 0, 4);
FIELD(msg, cmd, 4, 4);
FIELD(msg, tag, 8, 8);
FIELD(msg, client, 16, 8);
FIELD(msg, result, 24, 4);
FIELD(msg, thread, 28, 4);

NUMBER(CONTROL_RECEIVE, 0xc030d9f0);
NUMBER(CONTROL_SEND, 0x4030d9f1);
NUMBER(CONTROL_MAX_REQUESTS, 2048);
NUMBER(CONTROL_MAX_COPIES, 4);
NUMBER(MSG_OPEN, 0x100);
NUMBER(MSG_CLOSE, 0x101);
NUMBER(MSG_REFUSED, 0x102);
NUMBER(MSG_EVENTS, 0x103);

STRUCT(opener, 16);
FIELD(opener, pid, 0, 4);
FIELD(opener, uid, 4, 4);
FIELD(opener, gid, 8, 4);
FIELD(opener, pad, 12, 4);

STRUCT(events, 8);
FIELD(events, events, 0, 4);
FIELD(events, pad, 4, 4);

STRUCT(control, 48);
FIELD(control, msg, 0, 32);
FIELD(control, payload, 32, 8);
FIELD(control, size, 40, 4);
FIELD(control, fd, 44, 4);
