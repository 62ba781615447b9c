// SPDX-License-Identifier: MIT
/*
 * Pinned and registered host memory.
 *
 * The GPU reaches only host buffers, so registering memory puts an alias of one in place of
 * the program's pages. Where the memory shares a page with other data, that happens only once
 * the program asks for a device pointer; until then it is copied like any other.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compat/driver/graph.h"
#include "compat/driver/memory.h"

/* A program's pages, and the host buffer that is mapped in their place. */
struct alias {
	struct list node;
	char *pages;
	size_t size;
	void *buffer;
};

static pthread_mutex_t aliases_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list aliases = LIST_INITIALIZER(aliases);

CUresult cuMemHostAlloc(void **out, size_t size, unsigned int flags)
{
	struct region region = { .kind = REGION_PINNED,
				 .flags = flags | CU_MEMHOSTALLOC_DEVICEMAP };
	CUresult result = context_current(&region.context) ?: capture_forbid_unsafe();
	void *host;
	int ret;

	if (result)
		return result;
	if (!out || (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
			       CU_MEMHOSTALLOC_WRITECOMBINED)))
		return CUDA_ERROR_INVALID_VALUE;
	if (!size)
		return answer(out, NULL);
	ret = gpuplex_host_alloc(region.context->client, size, &host, &region.device);
	if (ret) {
		result = result_of(region.context, ret);
		return result == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_OUT_OF_MEMORY : result;
	}
	region.host = host;
	region.range = (struct range){ .start = region.device, .size = size };
	/* Programs give kernels the host's pointer, so a second address would be a fault. */
	if (region.device != ptr_to_u64(host))
		result = unsupported("pinned memory in a process that has no room for a context's "
				     "addresses (RLIMIT_AS, or a sanitizer)");
	else
		result = region_add(&region);
	if (result)
		gpuplex_host_free(region.context->client, host);
	return result ?: answer(out, host);
}

CUresult cuMemAllocHost_v2(void **out, size_t size)
{
	return cuMemHostAlloc(out, size, 0);
}

CUresult cuMemFreeHost(void *host)
{
	struct region region;

	if (driver_check() || !host)
		return driver_check();
	if (!region_take(ptr_to_u64(host), REGION_PINNED, &region))
		return CUDA_ERROR_INVALID_VALUE;
	return channels_wait(region.context, false, GPUPLEX_NO_DEADLINE)
		       ?: result_of(region.context,
				    gpuplex_host_free(region.context->client, host));
}

/* Whether all of these pages are mapped with @mode, as /proc/self/maps spells it. */
static bool pages_are(const char *pages, size_t size, const char *mode)
{
	uint64_t from = ptr_to_u64(pages), to = from + size;
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL, *rest;
	size_t room;

	if (!maps)
		return false;
	while (from < to && getline(&line, &room, maps) > 0) {
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (end <= from)
			continue;
		if (start > from || strncmp(rest + 1, mode, strlen(mode)) ||
		    strstr(rest, "[stack]"))
			break;
		from = end;
	}
	free(line);
	fclose(maps);
	return from >= to;
}

/* Not memcpy(): a sanitizer's would object to the neighbours that share the pages. */
__attribute__((no_sanitize_address)) static void pages_copy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((volatile uint64_t *)to)[i] = ((const uint64_t *)from)[i];
}

static void alias_undo(const struct alias *alias)
{
	void *own =
		mmap(NULL, alias->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (own == MAP_FAILED)
		return;
	pages_copy(own, alias->pages, alias->size);
	if (mremap(own, alias->size, alias->size, MREMAP_MAYMOVE | MREMAP_FIXED, alias->pages) ==
	    MAP_FAILED)
		munmap(own, alias->size);
}

/* A child gets pages of its own, and its parent stands still until it has copied them. */
static int fork_pipe[2];

static void fork_prepare(void)
{
	pthread_mutex_lock(&aliases_lock);
	if (list_empty(&aliases) || pipe2(fork_pipe, O_CLOEXEC))
		fork_pipe[0] = -1;
}

static void fork_finish(void)
{
	char nothing;

	if (fork_pipe[0] >= 0) {
		close(fork_pipe[1]);
		TEMP_FAILURE_RETRY(read(fork_pipe[0], &nothing, 1));
		close(fork_pipe[0]);
	}
	pthread_mutex_unlock(&aliases_lock);
}

static void fork_child(void)
{
	list_for_each(struct alias, alias, &aliases, node)
		alias_undo(alias);
	list_init(&aliases);
	fork_finish();
}

/* At load, so that this handler is among the first to run in a child. */
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(fork_prepare, fork_finish, fork_child);
}

static struct alias pages_of(const struct region *region)
{
	uint64_t page = getpagesize(), start = region->range.start & ~(page - 1);

	return (struct alias){
		.pages = u64_to_ptr(start),
		.size = align_up(region->range.start + region->range.size, page) - start,
	};
}

/* Shared memory must stay shared with its other users, and a running stack cannot move. */
static bool can_alias(const struct alias *alias)
{
	uint64_t frame = ptr_to_u64(__builtin_frame_address(0)), margin = 2 * getpagesize();

	return frame - (ptr_to_u64(alias->pages) - margin) > alias->size + 2 * margin &&
	       pages_are(alias->pages, alias->size, "rw-p");
}

static bool alias_install(struct alias *alias)
{
	bool done;

	pthread_mutex_lock(&aliases_lock);
	pages_copy(alias->buffer, alias->pages, alias->size);
	/* An old size of 0 asks for a second mapping of the same memory. */
	done = mremap(alias->buffer, 0, alias->size, MREMAP_MAYMOVE | MREMAP_FIXED, alias->pages) !=
	       MAP_FAILED;
	if (done) {
		madvise(alias->pages, alias->size, MADV_DOFORK);
		list_add(&aliases, &alias->node);
	}
	pthread_mutex_unlock(&aliases_lock);
	return done;
}

/* Sets @region->device, unless its pages cannot have an alias. */
static CUresult host_alias(struct region *region)
{
	struct gpuplex *client = region->context->client;
	struct alias wanted = pages_of(region), *alias;
	struct region twin = *region;
	CUresult result;

	if (!can_alias(&wanted))
		return CUDA_SUCCESS;
	alias = malloc(sizeof(*alias));
	if (!alias)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*alias = wanted;
	result = result_of(region->context,
			   gpuplex_host_alloc(client, alias->size, &alias->buffer, NULL));
	if (result)
		goto out_free;
	twin.kind = REGION_ALIAS;
	twin.range.start = twin.device = ptr_to_u64(alias->buffer) + (region->host - alias->pages);
	result = region_add(&twin);
	if (result)
		goto out_buffer;
	if (alias_install(alias)) {
		region->device = twin.device;
		region_update(region);
		return CUDA_SUCCESS;
	}
	region_take(twin.device, REGION_ALIAS, &twin);
out_buffer:
	gpuplex_host_free(client, alias->buffer);
out_free:
	free(alias);
	return result;
}

void host_unalias(const struct region *region)
{
	char *pages = pages_of(region).pages;

	if (!region->device)
		return;
	pthread_mutex_lock(&aliases_lock);
	list_for_each(struct alias, alias, &aliases, node) {
		if (alias->pages != pages)
			continue;
		/* The program may have unmapped them without a word. */
		if (pages_are(pages, alias->size, "rw-s"))
			alias_undo(alias);
		gpuplex_host_free(region->context->client, alias->buffer);
		list_del(&alias->node);
		free(alias);
	}
	pthread_mutex_unlock(&aliases_lock);
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned int flags)
{
	struct region region = {
		.range = { .start = ptr_to_u64(host), .size = size },
		.kind = REGION_REGISTERED,
		.flags = flags | CU_MEMHOSTREGISTER_DEVICEMAP,
		.host = host,
	};
	struct region other;
	struct alias span;
	CUresult result = context_current(&region.context) ?: capture_forbid_unsafe();

	if (result)
		return result;
	if (flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY))
		return unsupported("cuMemHostRegister of I/O or read-only memory");
	if (!host || !size || size > PTRDIFF_MAX - ptr_to_u64(host) ||
	    (flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)))
		return CUDA_ERROR_INVALID_VALUE;
	if (region_find(region.context, region.range.start, &other))
		return other.kind == REGION_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
						       : CUDA_ERROR_INVALID_VALUE;
	span = pages_of(&region);
	if (msync(span.pages, span.size, MS_ASYNC))
		return CUDA_ERROR_INVALID_VALUE;
	result = region_add(&region);
	if (result)
		return result == CUDA_ERROR_ALREADY_MAPPED
			       ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
			       : result;
	if (span.size == size)
		result = host_alias(&region);
	if (result)
		region_take(region.range.start, REGION_REGISTERED, &region);
	return result;
}

CUresult cuMemHostUnregister(void *host)
{
	struct region region, twin;
	CUresult result;

	if (driver_check() || !host)
		return driver_check() ?: CUDA_ERROR_INVALID_VALUE;
	if (!region_take(ptr_to_u64(host), REGION_REGISTERED, &region))
		return region_find(this_thread.current, ptr_to_u64(host), &region)
			       ? CUDA_ERROR_INVALID_VALUE
			       : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
	result = channels_wait(region.context, false, GPUPLEX_NO_DEADLINE);
	region_take(region.device, REGION_ALIAS, &twin);
	host_unalias(&region);
	return result;
}

static CUresult host_get(void *host, struct region *region)
{
	struct context *context;
	CUresult result = context_current(&context);

	if (result || !region_find(context, ptr_to_u64(host), region) || !region->host)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

/* A second alias would take the pages from the first. */
static CUresult host_alias_once(void *host, struct region *region)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	CUresult result;

	pthread_mutex_lock(&lock);
	result = host_get(host, region) ?: (region->device ? CUDA_SUCCESS : host_alias(region));
	pthread_mutex_unlock(&lock);
	return result;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *out, void *host, unsigned int flags)
{
	struct region region;
	CUresult result = flags ? CUDA_ERROR_INVALID_VALUE : host_get(host, &region);

	if (result)
		return result;
	if (region.context != this_thread.current)
		return unsupported("cuMemHostGetDevicePointer for another context's memory");
	result = region.device ? CUDA_SUCCESS : host_alias_once(host, &region);
	if (result)
		return result;
	if (!region.device)
		return unsupported(
			"cuMemHostGetDevicePointer for registered memory that is shared, "
			"on a stack, or in a page with other mapped memory");
	return answer(out, region.device + (ptr_to_u64(host) - region.range.start));
}

CUresult cuMemHostGetFlags(unsigned int *flags, void *host)
{
	struct region region;

	return host_get(host, &region) ?: answer(flags, region.flags);
}
