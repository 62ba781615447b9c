// SPDX-License-Identifier: MIT
#include "rig.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct driver_api api;
void *driver_handle;

static char differences[900];

static void *find(const char *name)
{
	void *symbol = dlsym(driver_handle, name);

	ck_assert_msg(symbol, "the library lacks %s", name);
	return symbol;
}

void driver_load(bool nvidia, const struct daemon *daemon)
{
	setenv("GPUPLEX_DEVICE", daemon->path, 1);
	/* With fewer hardware queues than streams, a held kernel would hold up other streams. */
	setenv("CUDA_DEVICE_MAX_CONNECTIONS", "8", 1);
	driver_handle = dlopen(nvidia ? "libcuda.so.1" : test_product("lib/gpuplex/libcuda.so.1"),
			       RTLD_NOW);
	ck_assert_msg(driver_handle, "%s", dlerror());
	ck_assert(nvidia == !dlsym(driver_handle, "gpuplex_stand_in"));
#define CALL(name, suffix, ...) api.name##suffix = find(#name #suffix);
#define OLDER(name, suffix, ...) api.name##suffix = find(#name #suffix);
#define TWIN(name, suffix, twin, ...) api.name##suffix##twin = find(#name #suffix #twin);
#define ABSENT(...)
#include "compat/cuda_calls.h"
}

void job_enter(uint32_t flags, uint64_t memory)
{
	struct gpuplex_ioc_job job = { .flags = GPUPLEX_JOB_BEGIN | flags };
	struct gpuplex_ioc_policy policy = {
		.target.scope = GPUPLEX_SCOPE_JOB,
		.flags = GPUPLEX_SET_MEMORY,
		.policy.limits.memory = memory,
	};
	/* The job lasts as long as this does. */
	static struct gpuplex *top;

	ck_assert_msg(!gpuplex_connect(NULL, &top) && !gpuplex_ioctl(top, GPUPLEX_IOC_JOB, &job) &&
			      !gpuplex_ioctl(top, GPUPLEX_IOC_POLICY, &policy),
		      "%s", gpuplex_error()->message);
}

CUcontext driver_start(void)
{
	CUcontext context;

	OK(cuInit, 0);
	OK(cuDevicePrimaryCtxRetain, &context, 0);
	OK(cuCtxSetCurrent, context);
	return context;
}

void expect_result(CUresult wanted, CUresult got, const char *call, const char *file, int line)
{
	size_t used = strlen(differences);

	if (got != wanted)
		snprintf(differences + used, sizeof(differences) - used,
			 "\n  %s:%d: %s gave %u, not %u", file, line, call, got, wanted);
}

void expect_done(void)
{
	ck_assert_msg(!*differences, "%s", differences);
}

CUmodule module_of(struct image image)
{
	CUmodule module;

	OK(cuModuleLoadData, &module, image.data);
	return module;
}

/* Loading can wait for a running kernel, so the first call loads all that a test may hold up. */
CUfunction basic(const char *name)
{
	static CUmodule module;
	CUfunction function;

	if (!module) {
		module = module_of(basic_ptx());
		OK(cuModuleGetFunction, &function, module, "mix");
	}
	OK(cuModuleGetFunction, &function, module, name);
	return function;
}

CUstream new_stream(unsigned int flags)
{
	CUstream stream;

	OK(cuStreamCreate, &stream, flags);
	return stream;
}

CUevent new_event(unsigned int flags)
{
	CUevent event;

	OK(cuEventCreate, &event, flags);
	return event;
}

CUdeviceptr new_words(void)
{
	CUdeviceptr words;

	OK(cuMemAlloc_v2, &words, BYTES);
	OK(cuMemsetD32_v2, words, 0, WORDS);
	OK(cuStreamSynchronize, NULL);
	return words;
}

void *new_pinned(size_t size)
{
	void *host;

	OK(cuMemAllocHost_v2, &host, size);
	return memset(host, 0, size);
}

CUresult launch_mix(CUstream stream, CUdeviceptr words, uint32_t salt)
{
	void *args[] = { &words, &(uint32_t){ WORDS }, &salt };

	return api.cuLaunchKernel(basic("mix"), 1, 1, 1, WORDS, 1, 1, 0, stream, args, NULL);
}

void expect_mixed(CUdeviceptr words, const char *salts)
{
	uint32_t wanted[WORDS] = { 0 }, got[WORDS];

	for (const char *salt = salts; *salt; salt++)
		mix_on_cpu(wanted, WORDS, (unsigned char)*salt);
	OK(cuMemcpyDtoH_v2, got, words, BYTES);
	ck_assert_msg(!memcmp(got, wanted, BYTES), "the words are not mixed with \"%s\"", salts);
}

struct hold_flags *hold(CUstream stream)
{
	struct hold_flags *flags = new_pinned(sizeof(*flags));

	OK(cuLaunchKernel, basic("hold"), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){ &flags }, NULL);
	return flags;
}
