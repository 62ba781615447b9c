// SPDX-License-Identifier: MIT
/* Compares our types and symbols with the toolkit's, where that is installed. */
#include <dlfcn.h>
#include <stdio.h>

#include "support/test.h"

#define TOOLKIT "/usr/local/cuda"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION / 10 == 1300
#include <cuda_runtime_api.h>

#include "compat/runtime/types.h"

#define SAME_SIZE(ours, theirs) ck_assert_uint_eq(sizeof(ours), sizeof(theirs))
#define SAME(ours, our_field, theirs, their_field)                                   \
	ck_assert_uint_eq(offsetof(ours, our_field), offsetof(theirs, their_field)); \
	SAME_SIZE(((ours *)0)->our_field, ((theirs *)0)->their_field)

TEST(our_types_match_the_toolkits)
{
	SAME_SIZE(struct rt_properties, struct cudaDeviceProp);
#define ONE(type, field, attribute) SAME(struct rt_properties, field, struct cudaDeviceProp, field);
#define MANY(field, ...) ONE(int, field, 0)
	RT_PROPERTIES(ONE, MANY)
	ONE(size_t, totalGlobalMem, 0)

	SAME_SIZE(struct rt_copy, struct cudaMemcpy3DParms);
	SAME(struct rt_copy, src.memory.ysize, struct cudaMemcpy3DParms, srcPtr.ysize);
	SAME(struct rt_copy, dst.pos, struct cudaMemcpy3DParms, dstPos);
	SAME(struct rt_copy, kind, struct cudaMemcpy3DParms, kind);
	SAME_SIZE(struct rt_resource, struct cudaResourceDesc);
	SAME(struct rt_resource, linear.size, struct cudaResourceDesc, res.linear.sizeInBytes);
	SAME(struct rt_resource, pitched.pitch, struct cudaResourceDesc, res.pitch2D.pitchInBytes);
	SAME_SIZE(struct rt_texture, struct cudaTextureDesc);
	SAME(struct rt_texture, read_normalized, struct cudaTextureDesc, readMode);
	SAME(struct rt_texture, normalized_coords, struct cudaTextureDesc, normalizedCoords);
	SAME_SIZE(struct rt_pointer, struct cudaPointerAttributes);
	SAME(struct rt_pointer, on_host, struct cudaPointerAttributes, hostPointer);
	SAME_SIZE(struct rt_function, struct cudaFuncAttributes);
	SAME(struct rt_function, carveout, struct cudaFuncAttributes, preferredShmemCarveout);
	SAME(struct rt_function, cluster_non_portable, struct cudaFuncAttributes,
	     nonPortableClusterSizeAllowed);
	SAME_SIZE(struct rt_launch, cudaLaunchConfig_t);
	SAME(struct rt_launch, attribute_count, cudaLaunchConfig_t, numAttrs);
	ck_assert_int_eq(RT_BY_ADDRESS, cudaMemcpyDefault);
}

TEST(what_is_passed_to_the_driver_as_it_is_has_the_drivers_layout)
{
	SAME(CUDA_KERNEL_NODE_PARAMS_v1, extra, struct cudaKernelNodeParams, extra);
	SAME(CUDA_MEMSET_NODE_PARAMS, height, struct cudaMemsetParams, height);
	SAME(CUmemPoolProps, usage, struct cudaMemPoolProps, usage);
	SAME(CUlaunchAttribute, value, cudaLaunchAttribute, val);
	SAME(CUDA_GRAPH_INSTANTIATE_PARAMS, result_out, cudaGraphInstantiateParams, result_out);
	SAME_SIZE(CUipcMemHandle, cudaIpcMemHandle_t);
}

#else

TEST(our_types_match_the_toolkits)
{
	test_skip("this was built without the headers of CUDA 13.0");
}

TEST(what_is_passed_to_the_driver_as_it_is_has_the_drivers_layout)
{
	test_skip("this was built without the headers of CUDA 13.0");
}

#endif

TEST(every_symbol_of_the_real_runtime_is_there_with_its_version)
{
	void *ours = dlopen(test_product("lib/gpuplex/libcudart.so.13"), RTLD_NOW);
	FILE *list = popen("nm -D --defined-only " TOOLKIT "/lib64/libcudart.so.13.0* " TOOLKIT
			   "/lib64/libcudart.so.13 2>/dev/null",
			   "r");
	char line[256], name[128];
	int count = 0;

	ck_assert_msg(ours, "%s", dlerror());
	while (fgets(line, sizeof(line), list)) {
		if (sscanf(line, "%*x T %127[^@\n]", name) != 1)
			continue;
		ck_assert_msg(dlvsym(ours, name, "libcudart.so.13"), "%s is missing", name);
		count++;
	}
	pclose(list);
	if (!count)
		test_skip("nm or NVIDIA's libcudart.so.13 is not installed");
}
