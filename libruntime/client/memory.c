// SPDX-License-Identifier: MIT
/* Device allocations and host buffers. */
#include "client/client.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/staging.h"

static struct gx_region *region_at(struct gpuplex *client, uint64_t address)
{
	return range_owner(range_find(&client->regions, address), struct gx_region, range);
}

bool gx_region_find(struct gpuplex *client, uint64_t address, struct gx_region *found)
{
	const struct gx_region *region;

	pthread_mutex_lock(&client->lock);
	region = region_at(client, address);
	if (region)
		*found = *region;
	pthread_mutex_unlock(&client->lock);
	return region;
}

static void region_forget(struct gpuplex *client, struct gx_region *region)
{
	range_remove(&client->regions, &region->range);
	list_del(&region->node);
	free(region);
}

static int region_remember(struct gpuplex *client, const struct gx_region *fields)
{
	struct gx_region *region = malloc(sizeof(*region));
	uint64_t start = fields->range.start, size = fields->range.size;
	struct range *stale;

	if (!region)
		return gx_no_memory();
	*region = *fields;
	list_init(&region->node);

	pthread_mutex_lock(&client->lock);
	/* What is in the way was freed behind our back, with gpuplex_ioctl(). */
	while ((stale = range_next(&client->regions, start)) && stale->start < start + size)
		region_forget(client, container_of(stale, struct gx_region, range));
	range_insert(&client->regions, &region->range, start, size);
	if (region->host)
		list_add(&client->buffers, &region->node);
	pthread_mutex_unlock(&client->lock);
	return 0;
}

static int device_memory_adopt(struct gpuplex *client, uint64_t start, uint64_t size, bool shared,
			       uint64_t *address)
{
	const struct gx_region region = { .range = { .start = start, .size = size },
					  .shared = shared };
	int ret = region_remember(client, &region);

	if (ret)
		gx_discard_memory(client, start);
	else
		*address = start;
	return ret;
}

int gpuplex_alloc(struct gpuplex *client, uint64_t size, uint64_t *address)
{
	struct gpuplex_ioc_mem_alloc alloc = { .size = size };
	int ret = gx_check(client);

	if (ret)
		return ret;
	alloc.address = gx_shelf_take(client, size);
	if (!alloc.address)
		ret = gx_ioctl(client, GPUPLEX_IOC_MEM_ALLOC, &alloc);
	return ret ? ret : device_memory_adopt(client, alloc.address, size, false, address);
}

int gpuplex_export_to(struct gpuplex *client, uint64_t address, unsigned int flags, uint32_t uid,
		      struct gpuplex_token *token)
{
	struct gpuplex_ioc_mem_export request = { .address = address, .flags = flags, .uid = uid };
	struct gx_region *region;
	int ret = gx_ioctl(client, GPUPLEX_IOC_MEM_EXPORT, &request);

	if (ret)
		return ret;
	pthread_mutex_lock(&client->lock);
	region = region_at(client, address);
	if (region)
		region->shared = true;
	pthread_mutex_unlock(&client->lock);
	*token = request.token;
	return 0;
}

int gpuplex_export(struct gpuplex *client, uint64_t address, struct gpuplex_token *token)
{
	return gpuplex_export_to(client, address, 0, 0, token);
}

int gpuplex_import(struct gpuplex *client, const struct gpuplex_token *token, uint64_t *address,
		   uint64_t *size)
{
	struct gpuplex_ioc_mem_import request = { .token = *token };
	int ret = gx_ioctl(client, GPUPLEX_IOC_MEM_IMPORT, &request);

	if (!ret)
		ret = device_memory_adopt(client, request.address, request.size, true, address);
	if (!ret && size)
		*size = request.size;
	return ret;
}

int gpuplex_free(struct gpuplex *client, uint64_t address)
{
	struct gpuplex_ioc_mem_free request = { .address = address };
	struct gx_region *region;
	bool shelved = false;
	int ret = gx_check(client);

	if (ret)
		return ret;
	/* First, as another thread may be given the address as soon as it is free. */
	pthread_mutex_lock(&client->lock);
	region = region_at(client, address);
	if (region && region->range.start == address && !region->host) {
		shelved = !region->shared && gx_shelf_put(client, address, region->range.size);
		region_forget(client, region);
	}
	pthread_mutex_unlock(&client->lock);
	if (shelved)
		return 0;
	ret = gx_insist(client, GPUPLEX_IOC_MEM_FREE, &request);
	if (!ret)
		gx_shelf_missed(client);
	return ret;
}

int gpuplex_memory_info(struct gpuplex *client, struct gpuplex_memory *out)
{
	struct gpuplex_ioc_mem_info info = { 0 };
	int ret = gx_ioctl(client, GPUPLEX_IOC_MEM_INFO, &info);

	if (!ret)
		*out = (struct gpuplex_memory){ info.total, info.free, info.used, info.pinned };
	return ret;
}

void gx_discard_memory(struct gpuplex *client, uint64_t address)
{
	struct detail cause = *gx_why();

	gpuplex_free(client, address);
	*gx_why() = cause;
}

static void buffer_unmap(struct gpuplex *client, const struct gx_region *buffer)
{
	if (client->reserved)
		gx_reserve(buffer->range.start, buffer->range.size, true);
	else
		munmap(buffer->host, buffer->range.size);
}

int gx_host_alloc(struct gpuplex *client, size_t size, void **host, uint64_t *address)
{
	struct gpuplex_ioc_buffer_create create = { .size = size };
	struct gx_region buffer = { .range.size = size };
	int ret = gx_check(client);

	if (ret)
		return ret;
	if (!address && !client->reserved && client->attach.client &&
	    sizeof(void *) == sizeof(*address))
		return gx_fail(
			ENOMEM,
			"this process could not reserve the client's ranges (RLIMIT_AS, or a sanitizer), so a host buffer's address must be asked for");
	if (size > PTRDIFF_MAX / 2)
		return gx_fail(ENOMEM, "no host buffer can have %zu bytes", size);
	create.fd = gx_memfd("gpuplex-buffer", NULL, align_up(size, getpagesize()));
	if (create.fd < 0)
		return create.fd;
	ret = gx_ioctl(client, GPUPLEX_IOC_BUFFER_CREATE, &create);
	if (ret)
		goto out_close;
	buffer.range.start = create.address;
	buffer.handle = create.handle;
	ret = gx_map(create.fd, size, client->reserved ? u64_to_ptr(create.address) : NULL,
		     &buffer.host);
	if (ret)
		goto out_destroy;
	ret = region_remember(client, &buffer);
	if (ret)
		goto out_unmap;
	*host = buffer.host;
	if (address)
		*address = buffer.range.start;
	goto out_close;

out_unmap:
	buffer_unmap(client, &buffer);
out_destroy:
	gx_discard(client, GPUPLEX_IOC_BUFFER_DESTROY, create.handle);
out_close:
	close(create.fd);
	return ret;
}

int gpuplex_host_alloc(struct gpuplex *client, size_t size, void **host, uint64_t *address)
{
	int ret = gx_host_alloc(client, size, host, address);

	if (ret == -EDQUOT && gx_chunks_trim(client))
		ret = gx_host_alloc(client, size, host, address);
	return ret;
}

int gpuplex_host_free(struct gpuplex *client, void *host)
{
	struct gx_region buffer = { 0 };
	int ret = gx_check(client);

	if (ret)
		return ret;
	pthread_mutex_lock(&client->lock);
	list_for_each(struct gx_region, region, &client->buffers, node) {
		if (region->host == host) {
			buffer = *region;
			region_forget(client, region);
			break;
		}
	}
	pthread_mutex_unlock(&client->lock);
	if (!buffer.host)
		return gx_fail(EFAULT, "%p is not a host buffer of this client", host);

	/* First, as another thread may be given the address as soon as it is free. */
	buffer_unmap(client, &buffer);
	return gx_insist(client, GPUPLEX_IOC_BUFFER_DESTROY,
			 &(struct gpuplex_ioc_destroy){ .handle = buffer.handle });
}

void gx_regions_release(struct gpuplex *client)
{
	/* Buffers in the reserved range go with it. */
	if (!client->reserved && !client->inherited)
		list_for_each(struct gx_region, buffer, &client->buffers, node)
			buffer_unmap(client, buffer);
	while (client->regions.root)
		region_forget(client, container_of(client->regions.root, struct gx_region, range));
}
