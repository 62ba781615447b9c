// SPDX-License-Identifier: MIT
/* Each context's regions, and the questions that programs ask about pointers. */
#include <stdlib.h>

#include "compat/driver/memory.h"

static struct region *region_at(struct context *context, uint64_t address)
{
	return range_owner(range_find(&context->regions, address), struct region, range);
}

CUresult region_add(const struct region *fields)
{
	struct context *context = fields->context;
	struct region *region = malloc(sizeof(*region));
	uint64_t start = fields->range.start, size = fields->range.size;
	const struct range *next;
	bool overlaps;

	if (!region)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*region = *fields;
	region->id = region->id ?: unique_id();
	pthread_mutex_lock(&context->lock);
	next = range_next(&context->regions, start);
	overlaps = next && next->start < start + size;
	if (overlaps)
		free(region);
	else
		range_insert(&context->regions, &region->range, start, size);
	pthread_mutex_unlock(&context->lock);
	return overlaps ? CUDA_ERROR_ALREADY_MAPPED : CUDA_SUCCESS;
}

static bool region_find_in(struct context *context, uint64_t address, struct region *out)
{
	const struct region *region;

	pthread_mutex_lock(&context->lock);
	region = region_at(context, address);
	if (region)
		*out = *region;
	pthread_mutex_unlock(&context->lock);
	return region;
}

bool region_find(struct context *first, uint64_t address, struct region *out)
{
	if (first && region_find_in(first, address, out))
		return true;
	for_each_context(context)
		if (context != first && context->error != CUDA_ERROR_CONTEXT_IS_DESTROYED &&
		    region_find_in(context, address, out))
			return true;
	return false;
}

static void region_remove(struct region *region)
{
	range_remove(&region->context->regions, &region->range);
	free(region);
}

bool region_take(uint64_t address, enum region_kind kind, struct region *out)
{
	struct region *region;
	bool taken;

	if (!region_find(this_thread.current, address, out))
		return false;
	pthread_mutex_lock(&out->context->lock);
	region = region_at(out->context, address);
	taken = region && region->range.start == address && region->kind == kind;
	if (taken)
		region_remove(region);
	pthread_mutex_unlock(&out->context->lock);
	return taken;
}

void region_update(const struct region *fields)
{
	struct region *region;

	pthread_mutex_lock(&fields->context->lock);
	region = region_at(fields->context, fields->range.start);
	if (region) {
		region->device = fields->device;
		region->sync_memops = fields->sync_memops;
	}
	pthread_mutex_unlock(&fields->context->lock);
}

void regions_drop_owned(struct context *context, const void *owner)
{
	struct range *range;
	uint64_t from = 0;

	pthread_mutex_lock(&context->lock);
	while ((range = range_next(&context->regions, from))) {
		struct region *region = container_of(range, struct region, range);

		from = range->start + range->size;
		if (region->owner == owner)
			region_remove(region);
	}
	pthread_mutex_unlock(&context->lock);
}

/* The memory itself goes with the client. */
void regions_release(struct context *context)
{
	struct range *range;

	pthread_mutex_lock(&context->lock);
	while ((range = range_next(&context->regions, 0))) {
		struct region *region = container_of(range, struct region, range);

		if (region->kind == REGION_DEVICE)
			pool_uncharge(region->owner, region->range.size);
		if (region->kind == REGION_REGISTERED)
			host_unalias(region);
		region_remove(region);
	}
	pthread_mutex_unlock(&context->lock);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
	struct context *context;
	struct region region;
	CUresult result = context_current(&context);

	if (result || !region_find(context, address, &region))
		return result ?: CUDA_ERROR_NOT_FOUND;
	if (base)
		*base = region.range.start;
	if (size)
		*size = region.range.size;
	return CUDA_SUCCESS;
}

#define PUT(type, value) (*(type *)out = (value), CUDA_SUCCESS)

/* @region is all zero for a pointer that is not ours. */
static CUresult pointer_attribute(void *out, CUpointer_attribute attribute,
				  const struct region *region, CUdeviceptr address)
{
	uint64_t offset = address - region->range.start;
	bool known = region->context;

	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		return PUT(void *, region->context);
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		return PUT(unsigned int,
			   known *(region->host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE));
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
		return PUT(CUdeviceptr, region->device ? region->device + offset : 0);
	case CU_POINTER_ATTRIBUTE_HOST_POINTER:
		return PUT(void *, region->host ? region->host + offset : NULL);
	case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
		return PUT(bool, region->sync_memops);
	case CU_POINTER_ATTRIBUTE_BUFFER_ID:
	case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
		return PUT(uint64_t, region->id);
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		return PUT(unsigned int, 0);
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		return PUT(int, known ? region->context->device->ordinal : CU_DEVICE_INVALID);
	case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
		return PUT(bool, known && region->kind == REGION_DEVICE && !region->owner);
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
	case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
		return PUT(CUdeviceptr, region->range.start);
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
	case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
		return PUT(size_t, region->range.size);
	case CU_POINTER_ATTRIBUTE_MAPPED:
		return PUT(bool, known);
	case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
		return PUT(unsigned int, 0);
	case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
	case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
		return PUT(bool, false);
	case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
		return PUT(unsigned int, known *CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
	case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
		return PUT(void *, region->kind == REGION_DEVICE ? region->owner : NULL);
	case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
		return unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS");
	default:
		return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
	struct region region;

	if (driver_check() || !region_find(this_thread.current, address, &region))
		return driver_check() ?: CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !region.host)
		return CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && region.kind == REGION_REGISTERED)
		return cuMemHostGetDevicePointer_v2(out, u64_to_ptr(address), 0);
	return pointer_attribute(out, attribute, &region, address);
}

CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **out,
				CUdeviceptr address)
{
	struct region region = { 0 };
	CUresult result = driver_check();

	if (result || !count || !attributes || !out)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	region_find(this_thread.current, address, &region);
	for (unsigned int i = 0; i < count && !result; i++)
		result = pointer_attribute(out[i], attributes[i], &region, address);
	return result;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
			       CUdeviceptr address)
{
	struct region region;

	if (driver_check() || !value || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ||
	    !region_find(this_thread.current, address, &region))
		return driver_check() ?: CUDA_ERROR_INVALID_VALUE;
	region.sync_memops = *(const unsigned char *)value;
	region_update(&region);
	return CUDA_SUCCESS;
}
