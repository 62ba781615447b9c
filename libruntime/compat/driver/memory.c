// SPDX-License-Identifier: MIT
/* Device memory. The daemon keeps the quotas. */
#include "compat/driver/memory.h"

#include <errno.h>

#include "compat/driver/graph.h"

CUresult memory_alloc(struct context *context, size_t size, void *pool, CUdeviceptr *out)
{
	struct region region = { .context = context, .kind = REGION_DEVICE, .owner = pool };
	int ret = gpuplex_alloc(context->client, size, &region.device);
	CUresult result;

	/* Memory that was freed in stream order comes back when the work before that is done. */
	if ((ret == -ENOMEM || ret == -EDQUOT) &&
	    !channels_wait(context, false, GPUPLEX_NO_DEADLINE))
		ret = gpuplex_alloc(context->client, size, &region.device);
	result = ret == -E2BIG ? CUDA_ERROR_OUT_OF_MEMORY : result_of(context, ret);
	if (result)
		return result;
	region.range = (struct range){ .start = region.device, .size = size };
	result = region_add(&region);
	if (result)
		gpuplex_free(context->client, region.device);
	else
		*out = region.device;
	return result;
}

CUresult memory_free(CUdeviceptr address)
{
	struct region region;

	if (!region_take(address, REGION_DEVICE, &region))
		return CUDA_ERROR_INVALID_VALUE;
	pool_uncharge(region.owner, region.range.size);
	return result_of(region.context, gpuplex_free(region.context->client, address));
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size)
{
	struct context *context;
	CUresult result = context_current(&context) ?: capture_forbid_unsafe();

	if (result || !out || !size)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	return memory_alloc(context, size, NULL, out);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
			    unsigned int element)
{
	size_t size;

	if (!pitch || (element != 4 && element != 8 && element != 16))
		return CUDA_ERROR_INVALID_VALUE;
	*pitch = align_up(width, GPUPLEX_MEM_ALIGN);
	if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size))
		return CUDA_ERROR_OUT_OF_MEMORY;
	return cuMemAlloc_v2(out, size);
}

/* Programs count on NVIDIA's driver to finish all their work here. */
CUresult cuMemFree_v2(CUdeviceptr address)
{
	struct region region;

	if (driver_check() || !address)
		return driver_check();
	if (!region_find(this_thread.current, address, &region))
		return context_current(&region.context) ?: CUDA_ERROR_INVALID_VALUE;
	return context_check(region.context) ?: capture_forbid_unsafe() ?:
		       channels_wait(region.context, false, GPUPLEX_NO_DEADLINE) ?:
		       memory_free(address);
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
	struct gpuplex_memory info = { 0 };
	struct context *context;
	CUresult result =
		context_current(&context)
			?: result_of(context, gpuplex_memory_info(context->client, &info));

	if (result)
		return result;
	if (total)
		*total = info.total;
	if (free)
		*free = info.free;
	return CUDA_SUCCESS;
}
