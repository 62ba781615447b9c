// SPDX-License-Identifier: MIT
/*
 * What a program sees of the runtime. It registers its code as nvcc's start-up code does. On a GPU
 * each TEST_BOTH() runs a second time, on NVIDIA's own libraries.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "compat/runtime/types.h"
#include "support/daemon.h"
#include "support/kernels.h"
#include "support/test.h"

static void *library;

static void *find(const char *name)
{
	void *function = dlsym(library, name);

	ck_assert_msg(function, "%s", dlerror());
	return function;
}

/* No prototypes, so each size is written as a long. */
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#define RT_AS(type, name, ...) ((type(*)())find(#name))(__VA_ARGS__)
#define RT(name, ...) RT_AS(int, name, __VA_ARGS__)
#define GIVES(error, name, ...) ck_assert_int_eq(RT(name, __VA_ARGS__), error)
#define OK(name, ...) GIVES(0, name, __VA_ARGS__)

/* The runtime's numbers, apart from the product's. */
enum {
	INVALID_VALUE = 1,
	NO_MEMORY = 2,
	INVALID_PITCH = 12,
	INVALID_SYMBOL = 13,
	INVALID_CHANNEL = 20,
	INVALID_DIRECTION = 21,
	INVALID_DEVICE = 101,
	NOT_SUPPORTED = 801,
};

#define WORDS 64
#define BYTES (WORDS * sizeof(uint32_t))

/* Only their addresses matter. */
static char mix, store, count, counter, steps;
static const struct rt_dim3 one = { 1, 1, 1 }, wide = { WORDS, 1, 1 };

#define TEST_BOTH(name) TEST_LOOP(name, backend_is("cuda") ? 2 : 1)

static void **register_fatbin(struct image image)
{
	static struct {
		int magic, version;
		const void *data, *unused;
	} wrappers[4], *next = wrappers;

	*next = (__typeof__(*next)){ 0x466243b1, 1, image.data, NULL };
	return RT_AS(void **, __cudaRegisterFatBinary, next++);
}

#define REGISTER_KERNEL(fatbin, name)                                                          \
	RT_AS(void, __cudaRegisterFunction, fatbin, &name, #name, #name, -1, NULL, NULL, NULL, \
	      NULL, NULL)
#define REGISTER_VARIABLE(fatbin, name, size, constant) \
	RT_AS(void, __cudaRegisterVar, fatbin, &name, #name, #name, 0, size, constant, 0)

static void begin(bool nvidia)
{
	void **fatbin;

	if (nvidia) {
		library = dlopen("/usr/local/cuda/lib64/libcudart.so.13", RTLD_NOW)
				  ?: dlopen("libcudart.so.13", RTLD_NOW);
		if (!library)
			test_skip("NVIDIA's libcudart.so.13 is not installed");
	} else {
		setenv("GPUPLEX_DEVICE", daemon_shared()->path, 1);
		library = dlopen(test_product("lib/gpuplex/libcudart.so.13"), RTLD_NOW);
		ck_assert_msg(library, "%s", dlerror());
	}
	fatbin = register_fatbin(basic_fatbin());
	REGISTER_KERNEL(fatbin, mix);
	REGISTER_KERNEL(fatbin, store);
	RT_AS(void, __cudaRegisterFatBinaryEnd, fatbin);

	fatbin = register_fatbin(globals_fatbin());
	REGISTER_KERNEL(fatbin, count);
	REGISTER_VARIABLE(fatbin, counter, 4L, 0);
	REGISTER_VARIABLE(fatbin, steps, 16L, 1);
	RT_AS(void, __cudaRegisterFatBinaryEnd, fatbin);
}

static uint32_t *zeroed(size_t size)
{
	uint32_t *device;

	OK(cudaMalloc, &device, size);
	OK(cudaMemset, device, 0, size);
	return device;
}

static int launch_mix(uint32_t *device, uint32_t salt, void *stream)
{
	uint32_t words = WORDS;

	return RT(cudaLaunchKernel, &mix, one, wide, (void *[]){ &device, &words, &salt }, 0L,
		  stream);
}

static void assert_mixed(const uint32_t *device, uint32_t salt, int times)
{
	uint32_t got[WORDS], wanted[WORDS] = { 0 };

	while (times--)
		mix_on_cpu(wanted, WORDS, salt);
	OK(cudaMemcpy, got, device, BYTES, RT_DEVICE_TO_HOST);
	ck_assert_mem_eq(got, wanted, BYTES);
}

static uint32_t run_count(uint32_t step)
{
	uint32_t *out = zeroed(4), value;

	OK(cudaLaunchKernel, &count, one, one, (void *[]){ &out, &step }, 0L, NULL);
	OK(cudaMemcpy, &value, out, 4L, RT_BY_ADDRESS);
	return value;
}

TEST_BOTH(a_kernel_runs_as_nvcc_launches_it)
{
	uint32_t *device, words = WORDS, salt = 5;
	struct rt_dim3 grid, block;
	void *kernel, *stream;
	size_t shared;

	begin(_i);
	device = zeroed(BYTES);
	OK(__cudaPushCallConfiguration, one, wide, 0L, NULL);
	OK(__cudaGetKernel, &kernel, &mix);
	OK(__cudaPopCallConfiguration, &grid, &block, &shared, &stream);
	OK(__cudaLaunchKernel, kernel, grid, block, (void *[]){ &device, &words, &salt }, shared,
	   stream);
	assert_mixed(device, salt, 1);
}

TEST_BOTH(variables_are_reached_by_their_shadows_and_a_reset_restores_them)
{
	uint32_t value = 40;
	size_t size;

	begin(_i);
	OK(cudaGetSymbolSize, &size, &steps);
	ck_assert_uint_eq(size, 16);
	OK(cudaMemcpyToSymbol, &steps, &value, 4L, 8L, RT_HOST_TO_DEVICE);
	ck_assert_uint_eq(run_count(2), 140);
	OK(cudaMemcpyFromSymbol, &value, &counter, 4L, 0L, RT_DEVICE_TO_HOST);
	ck_assert_uint_eq(value, 140);

	GIVES(INVALID_VALUE, cudaMemcpyToSymbol, &steps, &value, 4L, 16L, RT_HOST_TO_DEVICE);
	GIVES(INVALID_DIRECTION, cudaMemcpyToSymbol, &steps, &value, 4L, 0L, RT_DEVICE_TO_HOST);
	GIVES(INVALID_SYMBOL, cudaGetSymbolSize, &size, &value);
	OK(cudaDeviceReset);
	ck_assert_uint_eq(run_count(2), 103);
}

TEST(the_runtime_keeps_and_reopens_a_primary_context_that_the_driver_opened)
{
	CUcontext primary;
	uint32_t *device;

	begin(false);
	OK(cuInit, 0);
	OK(cuDevicePrimaryCtxRetain, &primary, 0);
	OK(cuCtxSetCurrent, primary);
	device = zeroed(BYTES);
	OK(cuDevicePrimaryCtxRelease_v2, 0);
	assert_mixed(device, 0, 0);
	OK(cudaDeviceReset);
	assert_mixed(zeroed(BYTES), 0, 0);
	OK(cuDevicePrimaryCtxReset_v2, 0);
	GIVES(CUDA_ERROR_INVALID_CONTEXT, cuDevicePrimaryCtxRelease_v2, 0);
	assert_mixed(zeroed(BYTES), 0, 0);
}

static void *fail_elsewhere(void *unused)
{
	GIVES(INVALID_DEVICE, cudaSetDevice, 63);
	return NULL;
}

TEST_BOTH(the_last_error_is_the_threads_own_and_is_read_once)
{
	pthread_t thread;
	uint32_t *device;

	begin(_i);
	pthread_create(&thread, NULL, fail_elsewhere, NULL);
	pthread_join(thread, NULL);
	OK(cudaPeekAtLastError);
	GIVES(NO_MEMORY, cudaMalloc, &device, 1L << 50);
	device = zeroed(4);
	GIVES(NO_MEMORY, cudaPeekAtLastError);
	GIVES(NO_MEMORY, cudaGetLastError);
	OK(cudaGetLastError);
	ck_assert_str_eq(RT_AS(char *, cudaGetErrorName, 2), "cudaErrorMemoryAllocation");
	ck_assert_str_eq(RT_AS(char *, cudaGetErrorString, 2), "out of memory");
	ck_assert_str_eq(RT_AS(char *, cudaGetErrorString, 0), "no error");
	ck_assert_str_eq(RT_AS(char *, cudaGetErrorString, 700),
			 "an illegal memory access was encountered");
	ck_assert_str_eq(RT_AS(char *, cudaGetErrorString, 710), "device-side assert triggered");

	GIVES(INVALID_DIRECTION, cudaMemcpy, device, device, 4L, 9);
	GIVES(INVALID_PITCH, cudaMemcpy2D, device, 1L, device, 4L, 4L, 2L, RT_DEVICE_TO_DEVICE);
	GIVES(INVALID_VALUE, cudaFree, device + 1);
	GIVES(INVALID_VALUE, cudaLaunchKernel, &store, one, (struct rt_dim3){ 2048, 1, 1 },
	      (void *[]){ &device, &device }, 0L, NULL);
	OK(cudaDeviceSynchronize);
}

TEST_BOTH(nothing_can_be_allocated_freed_copied_and_filled)
{
	void *pointer = &pointer;

	begin(_i);
	OK(cudaMalloc, &pointer, 0L);
	ck_assert_ptr_null(pointer);
	OK(cudaFree, NULL);
	OK(cudaFreeHost, NULL);
	OK(cudaMemcpy, NULL, NULL, 0L, RT_HOST_TO_DEVICE);
	OK(cudaMemset, NULL, 0, 0L);
}

TEST_BOTH(pointers_properties_and_kernels_describe_themselves)
{
	struct rt_properties properties;
	struct rt_function function;
	struct rt_pointer pointer;
	void *host;
	int value;

	begin(_i);
	OK(cudaPointerGetAttributes, &pointer, zeroed(4));
	ck_assert(pointer.type == 2 && pointer.device == 0 && !pointer.on_host);
	OK(cudaMallocHost, &host, 4096L);
	OK(cudaPointerGetAttributes, &pointer, host);
	ck_assert(pointer.type == 1 && pointer.on_host == host && pointer.on_device == host);
	OK(cudaPointerGetAttributes, &pointer, &value);
	ck_assert(pointer.type == 0 && pointer.device == -2 && !pointer.on_device);

	OK(cudaGetDeviceProperties, &properties, 0);
	OK(cudaDeviceGetAttribute, &value, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
	ck_assert_int_eq(properties.multiProcessorCount, value);
	ck_assert(properties.warpSize == 32 && properties.maxThreadsDim[2] == 64);
	OK(cudaFuncGetAttributes, &function, &mix);
	ck_assert(function.max_threads == 1024 && function.max_dynamic_shared == 48 * 1024);
	OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &value, &mix, 1024, 0L);
	ck_assert_int_eq(value, properties.maxThreadsPerMultiProcessor / 1024);
}

TEST_BOTH(arrays_are_copied_in_elements_in_bytes_and_as_one_run)
{
	const struct rt_channel words = { { 32 }, RT_CHANNEL_UNSIGNED }, odd = { { 8, 16 }, 0 };
	uint32_t in[WORDS], out[WORDS] = { 0 };
	struct rt_copy copy = { .dst.memory = { out, 8, 2, 2 }, .extent = { 2, 2, 1 } };
	CUarray array;

	begin(_i);
	for (uint32_t i = 0; i < WORDS; i++)
		in[i] = i;
	GIVES(INVALID_CHANNEL, cudaMallocArray, &array, &odd, 8L, 8L, 0);
	OK(cudaMallocArray, &array, &words, 8L, 8L, 0);
	OK(cudaMemcpy2DToArray, array, 0L, 0L, in, 32L, 32L, 8L, RT_HOST_TO_DEVICE);

	copy.src = (struct rt_copy_side){ .array = array, .pos = { 3, 1, 0 } };
	copy.kind = RT_DEVICE_TO_HOST;
	OK(cudaMemcpy3D, &copy);
	ck_assert_mem_eq(out, ((uint32_t[]){ 11, 12, 19, 20 }), 16);
	OK(cudaMemcpyFromArray, out, array, 8L, 1L, 100L, RT_DEVICE_TO_HOST);
	ck_assert_mem_eq(out, in + 10, 100);
	OK(cudaFreeArray, array);
}

TEST_BOTH(a_captured_graph_runs_each_time_and_names_its_kernel)
{
	CUDA_KERNEL_NODE_PARAMS_v1 params;
	void *stream, *graph, *exec, *node;
	uint32_t *device;
	size_t nodes = 1;

	begin(_i);
	device = zeroed(BYTES);
	OK(cudaStreamCreate, &stream);
	OK(cudaStreamBeginCapture, stream, 0);
	ck_assert_int_eq(launch_mix(device, 9, stream), 0);
	OK(cudaStreamEndCapture, stream, &graph);
	OK(cudaGraphGetNodes, graph, &node, &nodes);
	OK(cudaGraphKernelNodeGetParams, node, &params);
	ck_assert_ptr_eq(params.func, &mix);
	OK(cudaGraphInstantiate, &exec, graph, 0L);
	for (int i = 0; i < 3; i++)
		OK(cudaGraphLaunch, exec, stream);
	assert_mixed(device, 9, 3);
	OK(cudaGraphExecDestroy, exec);
	OK(cudaGraphDestroy, graph);
}

static void raise_flag(void *flag)
{
	*(atomic_bool *)flag = true;
}

TEST_BOTH(a_user_object_ends_with_the_last_graph_that_holds_it)
{
	void *object, *graph, *exec;
	atomic_bool ended = false;

	begin(_i);
	OK(cudaUserObjectCreate, &object, &ended, raise_flag, 1, 1);
	OK(cudaUserObjectRetain, object, 2);
	OK(cudaGraphCreate, &graph, 0);
	OK(cudaGraphRetainUserObject, graph, object, 2, 1);
	OK(cudaGraphReleaseUserObject, graph, object, 1);
	OK(cudaUserObjectRelease, object, 1);
	OK(cudaGraphInstantiate, &exec, graph, 0L);
	OK(cudaGraphDestroy, graph);
	ck_assert(!ended);
	OK(cudaGraphExecDestroy, exec);
	EVENTUALLY(ended);
}

TEST_BOTH(a_batch_of_copies_follows_its_stream)
{
	CUmemcpyAttributes in_order = { .srcAccessOrder = 1 };
	uint32_t *from, *to[2];
	void *stream;

	begin(_i);
	from = zeroed(BYTES);
	to[0] = zeroed(BYTES);
	to[1] = zeroed(BYTES);
	OK(cudaStreamCreate, &stream);
	ck_assert_int_eq(launch_mix(from, 7, stream), 0);
	OK(cudaMemcpyBatchAsync, to, (void *[]){ from, from }, (size_t[]){ BYTES, BYTES }, 2L,
	   &in_order, &(size_t){ 0 }, 1L, stream);
	assert_mixed(to[0], 7, 1);
	assert_mixed(to[1], 7, 1);
}

/* As when a library is closed, and another is opened at its address. */
TEST(a_stub_means_the_kernel_that_was_last_registered_for_it)
{
	static char stubs[20000];
	void *kernel;

	begin(false);
	for (int round = 0; round < 2; round++) {
		const char *wanted = round ? "store" : "mix", *name;
		void **fatbin = register_fatbin(basic_fatbin());

		for (size_t i = 0; i < sizeof(stubs); i++)
			RT_AS(void, __cudaRegisterFunction, fatbin, &stubs[i], wanted, wanted);
		for (size_t i = 0; i < sizeof(stubs); i += 499) {
			OK(cudaFuncGetName, &name, &stubs[i]);
			ck_assert_str_eq(name, wanted);
		}
		RT_AS(void, __cudaUnregisterFatBinary, fatbin);
		OK(cudaGetFuncBySymbol, &kernel, &mix);
	}
}

TEST_BOTH(the_threads_own_stream_orders_its_twins)
{
	uint32_t *device, words = WORDS, salt = 3;
	size_t nodes = 0;
	void *graph;

	begin(_i);
	device = zeroed(BYTES);
	OK(cudaMemsetAsync_ptsz, device, 1, BYTES, NULL);
	OK(cudaMemset_ptds, device, 0, BYTES);
	OK(cudaLaunchKernel_ptsz, &mix, one, wide, (void *[]){ &device, &words, &salt }, 0L, NULL);
	OK(cudaStreamSynchronize, CU_STREAM_PER_THREAD);
	assert_mixed(device, salt, 1);

	/* The legacy stream would have given the same order. */
	OK(cudaStreamBeginCapture, CU_STREAM_PER_THREAD, 0);
	OK(cudaMemsetAsync_ptsz, device, 1, BYTES, NULL);
	OK(cudaLaunchKernel_ptsz, &mix, one, wide, (void *[]){ &device, &words, &salt }, 0L, NULL);
	OK(cudaStreamEndCapture, CU_STREAM_PER_THREAD, &graph);
	OK(cudaGraphGetNodes, graph, NULL, &nodes);
	ck_assert_uint_eq(nodes, 2);
	OK(cudaGraphDestroy, graph);
}

TEST(what_is_not_offered_says_so)
{
	void *pointer;
	int managed;

	begin(false);
	OK(cudaDeviceGetAttribute, &managed, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 0);
	ck_assert_int_eq(managed, 0);
	stderr_catch();
	for (int i = 0; i < 2; i++)
		GIVES(NOT_SUPPORTED, cudaMallocManaged, &pointer, 4L, 1);
	GIVES(NOT_SUPPORTED, cudaGetLastError);
	ck_assert_str_eq(stderr_caught(), "gpuplex: cudaMallocManaged is not supported\n");
}
