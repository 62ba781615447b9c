// SPDX-License-Identifier: MIT
/* Starting up, devices, contexts, errors and symbols. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

CONFORMANCE_BARE(nothing_works_before_init_or_without_a_context)
{
	CUdeviceptr address;
	CUcontext context;
	int number;

	GIVES(NOT_INITIALIZED, cuDeviceGetCount, &number);
	GIVES(NOT_INITIALIZED, cuMemAlloc_v2, &address, 16);
	OK(cuDriverGetVersion, &number);
	ck_assert_int_ge(number, 13000);
	GIVES(INVALID_VALUE, cuInit, 1 << 20);
	OK(cuInit, 0);
	OK(cuCtxGetCurrent, &context);
	ck_assert_ptr_null(context);
	GIVES(INVALID_CONTEXT, cuMemAlloc_v2, &address, 16);
	GIVES(INVALID_CONTEXT, cuCtxSynchronize);
	GIVES(INVALID_CONTEXT, cuStreamSynchronize, NULL);
	GIVES(INVALID_CONTEXT, cuCtxPopCurrent_v2, &context);
	GIVES(INVALID_CONTEXT, cuCtxGetDevice, &number);
	GIVES(INVALID_DEVICE, cuDeviceGet, &number, 99);
	GIVES(INVALID_VALUE, cuDeviceGetAttribute, &number, 9999, 0);
}

CONFORMANCE_BARE(no_device_is_visible_in_an_empty_list)
{
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	GIVES(NO_DEVICE, cuInit, 0);
}

CONFORMANCE_BARE(a_device_is_found_by_its_bus_id)
{
	char text[32];
	int number;

	setenv("CUDA_VISIBLE_DEVICES", "0,-1,1", 1);
	OK(cuInit, 0);
	OK(cuDeviceGetCount, &number);
	ck_assert_int_eq(number, 1);
	OK(cuDeviceGetAttribute, &number, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0);
	ck_assert_int_eq(number, 32);
	OK(cuDeviceGetPCIBusId, text, sizeof(text), 0);
	OK(cuDeviceGetByPCIBusId, &number, text);
	ck_assert_int_eq(number, 0);
}

CONFORMANCE_BARE(the_primary_context_is_counted_and_can_be_reset)
{
	CUcontext context = driver_start(), again;
	CUdeviceptr words = new_words();
	unsigned int flags;
	int active;

	OK(cuDevicePrimaryCtxRetain, &again, 0);
	ck_assert_ptr_eq(again, context);
	OK(cuDevicePrimaryCtxRelease_v2, 0);
	OK(cuDevicePrimaryCtxGetState, 0, &flags, &active);
	ck_assert(active);
	GIVES(INVALID_CONTEXT, cuCtxDestroy_v2, context);

	OK(cuDevicePrimaryCtxReset_v2, 0);
	OK(cuDevicePrimaryCtxGetState, 0, &flags, &active);
	ck_assert(!active);
	GIVES(CONTEXT_IS_DESTROYED, cuCtxSynchronize);
	OK(cuDevicePrimaryCtxRetain, &again, 0);
	ck_assert_ptr_eq(again, context);
	GIVES(INVALID_VALUE, cuMemFree_v2, words);
	expect_mixed(new_words(), "");
}

CONFORMANCE(contexts_stack_and_share_one_address_space)
{
	CUdeviceptr outer = new_words(), inner;
	CUcontext primary, made, current;
	CUfunction mix = basic("mix");

	ck_assert(!launch_mix(NULL, outer, 'a'));
	OK(cuCtxGetCurrent, &primary);
	OK(cuCtxCreate_v4, &made, NULL, 0, 0);
	inner = new_words();
	GIVES(INVALID_HANDLE, cuLaunchKernel, mix, 1, 1, 1, 1, 1, 1, 0, NULL,
	      (void *[]){ &inner, &inner, &inner }, NULL);
	OK(cuMemcpyPeer, inner, made, outer, primary, BYTES);
	expect_mixed(inner, "a");
	OK(cuPointerGetAttribute, &current, CU_POINTER_ATTRIBUTE_CONTEXT, outer);
	ck_assert_ptr_eq(current, primary);

	OK(cuCtxPopCurrent_v2, &current);
	ck_assert_ptr_eq(current, made);
	expect_mixed(inner, "a");
	OK(cuCtxPushCurrent_v2, made);
	OK(cuCtxDestroy_v2, made);
	OK(cuCtxGetCurrent, &current);
	ck_assert_ptr_eq(current, primary);
}

/* A fault takes a context with it, so ours gets one of its own. */
CONFORMANCE_BARE(a_fault_sticks_to_every_later_call)
{
	CUdeviceptr address = 8, words;
	CUstream stream;

	job_enter(GPUPLEX_JOB_PRIVATE, 0);
	driver_start();
	words = new_words();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	stderr_catch();
	OK(cuLaunchKernel, basic("store"), 1, 1, 1, 1, 1, 1, 0, NULL,
	   (void *[]){ &address, &words }, NULL);
	GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize);
	GIVES(ILLEGAL_ADDRESS, cuStreamSynchronize, stream);
	GIVES(ILLEGAL_ADDRESS, cuMemAlloc_v2, &address, 16);
	GIVES(ILLEGAL_ADDRESS, cuMemcpyDtoH_v2, &address, words, 4);
	GIVES(ILLEGAL_ADDRESS, cuMemFree_v2, words);
}

CONFORMANCE(a_forked_child_cannot_use_the_driver)
{
	CUdeviceptr words = new_words();
	pid_t child = child_fork();

	if (!child)
		_exit(api.cuInit(0) == CUDA_ERROR_NOT_INITIALIZED
			      ? (int)api.cuMemAlloc_v2(&words, 4)
			      : 0);
	ck_assert_int_eq(child_wait(child), CUDA_ERROR_NOT_INITIALIZED);
	expect_mixed(words, "");
}

CONFORMANCE_BARE(errors_have_names)
{
	const char *text;

	OK(cuGetErrorName, CUDA_ERROR_NOT_READY, &text);
	ck_assert_str_eq(text, "CUDA_ERROR_NOT_READY");
	OK(cuGetErrorString, CUDA_ERROR_OUT_OF_MEMORY, &text);
	ck_assert_str_eq(text, "out of memory");
	GIVES(INVALID_VALUE, cuGetErrorName, 12345, &text);
	ck_assert_ptr_null(text);
}

static void expect_symbol(const char *name, int version, cuuint64_t flags, const char *symbol)
{
	void *found;

	OK(cuGetProcAddress_v2, name, &found, version, flags, NULL);
	ck_assert_msg(found && found == dlsym(driver_handle, symbol), "%s at %d is not %s", name,
		      version, symbol);
}

CONFORMANCE_BARE(names_resolve_by_version_and_flags)
{
	const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
	CUdriverProcAddressQueryResult status;
	void *found;

#define CALL(name, suffix, since, ...) expect_symbol(#name, since, 0, #name #suffix);
#define OLDER(...)
#define TWIN(name, suffix, twin, since, ...) \
	expect_symbol(#name, since, per_thread, #name #suffix #twin);
#define ABSENT(...)
#include "compat/cuda_calls.h"
	expect_symbol("cuMemAlloc", 13000, per_thread, "cuMemAlloc_v2");
	expect_symbol("cuCtxCreate", 12000, 0, "cuCtxCreate_v3");

	OK(cuGetProcAddress_v2, "cuNothing", &found, 13000, 0, &status);
	ck_assert(!found && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
	OK(cuGetProcAddress_v2, "cuMemAllocAsync", &found, 11000, 0, &status);
	ck_assert(!found && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
	GIVES(INVALID_VALUE, cuGetProcAddress_v2, "cuInit", &found, 99000, 0, &status);
}
