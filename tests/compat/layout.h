/* SPDX-License-Identifier: MIT */
/* Facts about the API's types, evaluated once with our declarations and once with cuda.h. */
#ifndef TESTS_COMPAT_LAYOUT_H
#define TESTS_COMPAT_LAYOUT_H

#include "compat/cuda_api.h"

struct api_fact {
	const char *what;
	size_t value;
};

/* clang-format off */
#define SIZE(type) { "sizeof " #type, sizeof(type) }
#define FIELD(type, field) { #type "." #field, offsetof(type, field) }, SIZE(((type *)0)->field)
#define API_FACTS { \
	SIZE(CUuuid), SIZE(CUipcMemHandle), SIZE(CUdevprop), FIELD(CUdevprop, maxGridSize), \
	FIELD(CUdevprop, memPitch), FIELD(CUdevprop, textureAlign), SIZE(CUctxCreateParams), \
	FIELD(CUctxCreateParams, numExecAffinityParams), FIELD(CUctxCreateParams, cigParams), \
	SIZE(CUmemAccessDesc), FIELD(CUmemAccessDesc, location.id), \
	FIELD(CUmemAccessDesc, flags), SIZE(CUmemPoolProps), FIELD(CUmemPoolProps, handleTypes), \
	FIELD(CUmemPoolProps, location), FIELD(CUmemPoolProps, maxSize), \
	FIELD(CUmemPoolProps, usage), SIZE(CUDA_MEMCPY2D), FIELD(CUDA_MEMCPY2D, srcMemoryType), \
	FIELD(CUDA_MEMCPY2D, srcArray), FIELD(CUDA_MEMCPY2D, srcPitch), \
	FIELD(CUDA_MEMCPY2D, dstY), FIELD(CUDA_MEMCPY2D, dstHost), \
	FIELD(CUDA_MEMCPY2D, dstPitch), FIELD(CUDA_MEMCPY2D, Height), SIZE(CUDA_MEMCPY3D), \
	FIELD(CUDA_MEMCPY3D, srcZ), FIELD(CUDA_MEMCPY3D, srcDevice), \
	FIELD(CUDA_MEMCPY3D, srcHeight), FIELD(CUDA_MEMCPY3D, dstMemoryType), \
	FIELD(CUDA_MEMCPY3D, dstArray), FIELD(CUDA_MEMCPY3D, dstPitch), \
	FIELD(CUDA_MEMCPY3D, Depth), FIELD(CUDA_MEMCPY3D, srcMemoryType), \
	FIELD(CUDA_MEMCPY3D, srcHost), FIELD(CUDA_MEMCPY3D, srcPitch), \
	FIELD(CUDA_MEMCPY3D, srcArray), FIELD(CUDA_MEMCPY3D, dstHost), \
	FIELD(CUDA_MEMCPY3D, dstDevice), FIELD(CUDA_MEMCPY3D, dstHeight), \
	FIELD(CUDA_MEMCPY3D, dstZ), FIELD(CUDA_MEMCPY3D, WidthInBytes), \
	FIELD(CUDA_MEMCPY3D, Height), SIZE(CUDA_MEMCPY3D_PEER), \
	FIELD(CUDA_MEMCPY3D_PEER, srcContext), FIELD(CUDA_MEMCPY3D_PEER, dstContext), \
	FIELD(CUDA_MEMCPY3D_PEER, Depth), SIZE(CUmemcpyAttributes), \
	FIELD(CUmemcpyAttributes, srcAccessOrder), FIELD(CUmemcpyAttributes, flags), \
	SIZE(CUDA_ARRAY_DESCRIPTOR), FIELD(CUDA_ARRAY_DESCRIPTOR, Format), \
	FIELD(CUDA_ARRAY_DESCRIPTOR, NumChannels), SIZE(CUDA_ARRAY3D_DESCRIPTOR), \
	FIELD(CUDA_ARRAY3D_DESCRIPTOR, Depth), FIELD(CUDA_ARRAY3D_DESCRIPTOR, Format), \
	FIELD(CUDA_ARRAY3D_DESCRIPTOR, Flags), SIZE(CUDA_RESOURCE_DESC), \
	FIELD(CUDA_RESOURCE_DESC, res.array.hArray), \
	FIELD(CUDA_RESOURCE_DESC, res.linear.sizeInBytes), \
	FIELD(CUDA_RESOURCE_DESC, res.pitch2D.format), \
	FIELD(CUDA_RESOURCE_DESC, res.pitch2D.pitchInBytes), FIELD(CUDA_RESOURCE_DESC, flags), \
	FIELD(CUDA_RESOURCE_DESC, res.pitch2D.numChannels), SIZE(CUDA_TEXTURE_DESC), \
	FIELD(CUDA_TEXTURE_DESC, filterMode), FIELD(CUDA_TEXTURE_DESC, flags), \
	FIELD(CUDA_TEXTURE_DESC, maxMipmapLevelClamp), FIELD(CUDA_TEXTURE_DESC, borderColor), \
	FIELD(CUDA_TEXTURE_DESC, addressMode), SIZE(CUlaunchAttribute), \
	FIELD(CUlaunchAttribute, value.cooperative), \
	FIELD(CUlaunchAttribute, value.clusterDim.z), FIELD(CUlaunchAttribute, id), \
	SIZE(CUlaunchConfig), FIELD(CUlaunchConfig, sharedMemBytes), \
	FIELD(CUlaunchConfig, hStream), FIELD(CUlaunchConfig, numAttrs), \
	FIELD(CUlaunchConfig, gridDimZ), FIELD(CUlaunchConfig, blockDimZ), \
	FIELD(CUlaunchConfig, attrs), SIZE(CUDA_KERNEL_NODE_PARAMS_v1), \
	FIELD(CUDA_KERNEL_NODE_PARAMS_v1, extra), SIZE(CUDA_KERNEL_NODE_PARAMS), \
	FIELD(CUDA_KERNEL_NODE_PARAMS, blockDimZ), FIELD(CUDA_KERNEL_NODE_PARAMS, kernelParams), \
	FIELD(CUDA_KERNEL_NODE_PARAMS, kern), FIELD(CUDA_KERNEL_NODE_PARAMS, ctx), \
	FIELD(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes), FIELD(CUDA_KERNEL_NODE_PARAMS, extra), \
	SIZE(CUDA_MEMSET_NODE_PARAMS), FIELD(CUDA_MEMSET_NODE_PARAMS, value), \
	FIELD(CUDA_MEMSET_NODE_PARAMS, elementSize), FIELD(CUDA_MEMSET_NODE_PARAMS, height), \
	SIZE(CUDA_HOST_NODE_PARAMS), FIELD(CUDA_HOST_NODE_PARAMS, userData), \
	SIZE(CUgraphNodeParams), FIELD(CUgraphNodeParams, kernel.kern), \
	FIELD(CUgraphNodeParams, memcpy.copyParams), FIELD(CUgraphNodeParams, memset.height), \
	FIELD(CUgraphNodeParams, host.userData), FIELD(CUgraphNodeParams, graph.ownership), \
	FIELD(CUgraphNodeParams, eventWait.event), FIELD(CUgraphNodeParams, eventRecord.event), \
	SIZE(CUgraphEdgeData), FIELD(CUgraphEdgeData, type), SIZE(CUDA_GRAPH_INSTANTIATE_PARAMS), \
	FIELD(CUDA_GRAPH_INSTANTIATE_PARAMS, hErrNode_out), \
	FIELD(CUDA_GRAPH_INSTANTIATE_PARAMS, result_out), SIZE(CUgraphExecUpdateResultInfo), \
	FIELD(CUgraphExecUpdateResultInfo, errorFromNode), SIZE(CUtensorMap), SIZE(CUresult), \
	SIZE(CUdevice), SIZE(CUdeviceptr), SIZE(CUmemGenericAllocationHandle), \
	SIZE(CUjit_option), SIZE(CUmemAllocationProp), FIELD(CUmemAllocationProp, type), \
	FIELD(CUmemAllocationProp, location.type), FIELD(CUmemAllocationProp, location.id), \
	SIZE(CUlaunchAttributeValue), SIZE(CUstreamBatchMemOpParams), \
	FIELD(CUstreamBatchMemOpParams, writeValue.operation), \
	FIELD(CUstreamBatchMemOpParams, writeValue.address), \
	FIELD(CUstreamBatchMemOpParams, writeValue.value64), \
	FIELD(CUstreamBatchMemOpParams, writeValue.flags), SIZE(CUdevResource), \
	FIELD(CUdevResource, sm.smCount), { NULL, 0 } }
/* clang-format on */

extern const struct api_fact our_api_facts[];

#endif
