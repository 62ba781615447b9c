// SPDX-License-Identifier: MIT
/*
 * Every form of launch. A launch that the worker refused would fail its stream, and later,
 * so all that NVIDIA's driver refuses at once is refused here.
 */
#include <stdlib.h>
#include <string.h>

#include "compat/driver/module.h"
#include "compat/driver/work.h"

#define MAX_CLUSTER_BLOCKS 8
/* The most that cuParamSetv() and its like can set. */
#define OLD_ARGS_SIZE 4096

static uint64_t volume(const uint32_t size[3])
{
	return (uint64_t)size[0] * size[1] * size[2];
}

static CUresult cluster_check(const struct function *function, const struct gpuplex_shape *shape)
{
	bool large = false;

	for (int i = 0; i < 3; i++) {
		if (!shape->cluster[i] || shape->grid[i] % shape->cluster[i])
			return CUDA_ERROR_INVALID_CLUSTER_SIZE;
		large |= shape->cluster[i] > MAX_CLUSTER_BLOCKS;
	}
	if (large || volume(shape->cluster) > MAX_CLUSTER_BLOCKS)
		return function->attributes[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED]
			       ? unsupported("a cluster of more than 8 blocks")
			       : CUDA_ERROR_INVALID_CLUSTER_SIZE;
	if (volume(shape->cluster) > 1 &&
	    !ATTRIBUTE(function->object.context->device, CLUSTER_LAUNCH))
		return unsupported("a launch of clusters on this device");
	return CUDA_SUCCESS;
}

static CUresult shape_check(const struct function *function, const struct gpuplex_shape *shape)
{
	const struct gpuplex_ioc_gpu *gpu = &function->object.context->device->gpu;
	uint64_t threads = volume(shape->block);

	for (int i = 0; i < 3; i++)
		if (shape->grid[i] - 1 >= gpu->max_grid[i] ||
		    shape->block[i] - 1 >= gpu->max_block[i])
			return CUDA_ERROR_INVALID_VALUE;
	if (threads > gpu->max_threads ||
	    shape->shared >
		    (uint32_t)function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES])
		return CUDA_ERROR_INVALID_VALUE;
	/* The kernel's own limit comes from its registers, or else from its launch bounds. */
	if (threads > function->info->max_threads)
		return function_occupancy(function, threads, 0)
			       ? CUDA_ERROR_INVALID_VALUE
			       : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
	if ((shape->flags & GPUPLEX_LAUNCH_COOPERATIVE) &&
	    volume(shape->grid) > (uint64_t)function_occupancy(function, threads, shape->shared) *
					  gpu->multiprocessors)
		return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
	return mem_is_zero(shape->cluster, sizeof(shape->cluster)) ? CUDA_SUCCESS
								   : cluster_check(function, shape);
}

static CUresult arguments_check(const struct function *function, const struct launch *launch)
{
	if (!launch->params)
		return launch->packed_size < function->info->args_size ? CUDA_ERROR_INVALID_VALUE
								       : CUDA_SUCCESS;
	for (uint32_t i = 0; i < function->info->params; i++)
		if (!launch->params[i])
			return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult launch_run(struct context *context, struct channel *channel, const struct launch *launch)
{
	struct gpuplex_shape shape = launch->shape;
	struct function *function;
	CUresult result = function_get(launch->function, context, &function);

	if (result)
		return result;
	if (!shape.cluster[0])
		memcpy(shape.cluster,
		       &function->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
		       sizeof(shape.cluster));
	result = shape_check(function, &shape) ?: arguments_check(function, launch);
	if (unlikely(tensor_map_refused) && !result)
		result = tensor_maps_check(function, launch);
	if (result || !channel)
		return result;
	if (launch->params)
		return result_of(context, gpuplex_launch(channel->ring, function->kernel, &shape,
							 launch->params));
	return result_of(context, gpuplex_launch_packed(channel->ring, function->kernel, &shape,
							launch->packed, function->info->args_size));
}

CUresult launch_set_arguments(struct launch *launch, void **params, void **extra)
{
	launch->params = params;
	for (; extra && ptr_to_u64(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
		if (params || !extra[1])
			return CUDA_ERROR_INVALID_VALUE;
		if (ptr_to_u64(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
			launch->packed = extra[1];
		else if (ptr_to_u64(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
			launch->packed_size = *(const size_t *)extra[1];
		else
			return CUDA_ERROR_INVALID_VALUE;
	}
	return launch->packed_size && !launch->packed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult launch_set_attribute(struct launch *launch, CUlaunchAttributeID id,
			      const CUlaunchAttributeValue *value)
{
	switch (id) {
	case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
		launch->shape.flags = value->cooperative ? GPUPLEX_LAUNCH_COOPERATIVE : 0;
		return CUDA_SUCCESS;
	case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
		memcpy(launch->shape.cluster, &value->clusterDim, sizeof(launch->shape.cluster));
		return CUDA_SUCCESS;
	/* These allow or advise something; a launch means the same without them. */
	case CU_LAUNCH_ATTRIBUTE_IGNORE:
	case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
	case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
	case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
	case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
	case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
	case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
	case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
	case CU_LAUNCH_ATTRIBUTE_PRIORITY:
	case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
		return CUDA_SUCCESS;
	case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
	case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
	case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
		return unsupported("a launch attribute that names an event or an updatable node");
	default:
		return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
			  void **extra)
{
	struct work work;
	CUresult result;

	if (!config || (config->numAttrs && !config->attrs))
		return CUDA_ERROR_INVALID_VALUE;
	work.type = CU_GRAPH_NODE_TYPE_KERNEL;
	work.wait = work.replay = false;
	work.launch = (struct launch){
		.function = function,
		.shape.grid = { config->gridDimX, config->gridDimY, config->gridDimZ },
		.shape.block = { config->blockDimX, config->blockDimY, config->blockDimZ },
		.shape.shared = config->sharedMemBytes,
	};
	result = launch_set_arguments(&work.launch, params, extra);
	for (unsigned int i = 0; i < config->numAttrs && !result; i++)
		result = launch_set_attribute(&work.launch, config->attrs[i].id,
					      &config->attrs[i].value);
	return result ?: stream_submit(config->hStream, &work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned int gx, unsigned int gy, unsigned int gz,
			unsigned int bx, unsigned int by, unsigned int bz, unsigned int shared,
			CUstream stream, void **params, void **extra)
{
	const CUlaunchConfig config = { gx, gy, gz, bx, by, bz, shared, stream, NULL, 0 };

	return cuLaunchKernelEx(&config, function, params, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned int gx, unsigned int gy,
				   unsigned int gz, unsigned int bx, unsigned int by,
				   unsigned int bz, unsigned int shared, CUstream stream,
				   void **params)
{
	CUlaunchAttribute attribute = { CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1 };
	const CUlaunchConfig config = { gx, gy, gz, bx, by, bz, shared, stream, &attribute, 1 };

	return cuLaunchKernelEx(&config, function, params, NULL);
}

/*
 * The old form, which keeps a launch's block and arguments in the function.
 */

static CUresult old_get(CUfunction handle, struct function **out)
{
	CUresult result = function_get(handle, NULL, out);

	if (result)
		return result;
	(*out)->old.args = (*out)->old.args ?: calloc(1, OLD_ARGS_SIZE);
	return (*out)->old.args ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuFuncSetBlockShape(CUfunction handle, int x, int y, int z)
{
	struct gpuplex_shape shape = { .grid = { 1, 1, 1 }, .block = { x, y, z } };
	struct function *function;
	CUresult result = old_get(handle, &function) ?: shape_check(function, &shape);

	if (!result)
		memcpy(function->old.shape.block, shape.block, sizeof(shape.block));
	return result;
}

CUresult cuFuncSetSharedSize(CUfunction handle, unsigned int bytes)
{
	struct function *function;
	CUresult result = old_get(handle, &function);

	if (!result)
		function->old.shape.shared = bytes;
	return result;
}

CUresult cuParamSetSize(CUfunction handle, unsigned int size)
{
	struct function *function;
	CUresult result =
		size > OLD_ARGS_SIZE ? CUDA_ERROR_INVALID_VALUE : old_get(handle, &function);

	if (!result)
		function->old.size = size;
	return result;
}

CUresult cuParamSetv(CUfunction handle, int offset, void *data, unsigned int size)
{
	struct function *function;
	CUresult result = old_get(handle, &function);

	if (result || !data || offset < 0 || (uint64_t)offset + size > OLD_ARGS_SIZE)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	memcpy(function->old.args + offset, data, size);
	return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction handle, int offset, unsigned int value)
{
	return cuParamSetv(handle, offset, &value, sizeof(value));
}

CUresult cuParamSetf(CUfunction handle, int offset, float value)
{
	return cuParamSetv(handle, offset, &value, sizeof(value));
}

CUresult cuLaunchGridAsync(CUfunction handle, int width, int height, CUstream stream)
{
	struct work work = { .type = CU_GRAPH_NODE_TYPE_KERNEL };
	struct function *function;
	CUresult result = old_get(handle, &function);

	if (result)
		return result;
	work.launch = (struct launch){ handle, function->old.shape, NULL, function->old.args,
				       function->old.size };
	work.launch.shape.grid[0] = width;
	work.launch.shape.grid[1] = height;
	work.launch.shape.grid[2] = 1;
	for (int i = 0; i < 3; i++)
		work.launch.shape.block[i] = work.launch.shape.block[i] ?: 1;
	return stream_submit(stream, &work);
}

CUresult cuLaunchGrid(CUfunction handle, int width, int height)
{
	return cuLaunchGridAsync(handle, width, height, NULL);
}

CUresult cuLaunch(CUfunction handle)
{
	return cuLaunchGrid(handle, 1, 1);
}
