/* SPDX-License-Identifier: MIT */
/*
 * Tests of the driver API, through whichever libcuda.so.1 they load. On the simulator that is
 * ours. On a GPU a CONFORMANCE() test runs twice, the second time on NVIDIA's library, so that
 * what it expects is what NVIDIA's does.
 */
#ifndef TESTS_COMPAT_RIG_H
#define TESTS_COMPAT_RIG_H

#include "compat/cuda_api.h"
#include "gpuplex.h"
#include "support/daemon.h"
#include "support/kernels.h"

extern struct driver_api {
#define CALL(name, suffix, ...) __typeof__(name##suffix) *name##suffix;
#define OLDER(name, suffix, ...) __typeof__(name##suffix) *name##suffix;
#define TWIN(name, suffix, twin, ...) __typeof__(name##suffix##twin) *name##suffix##twin;
#define ABSENT(...)
#include "compat/cuda_calls.h"
} api;

extern void *driver_handle;

/* Loads NVIDIA's library, or ours with @daemon behind it. */
void driver_load(bool nvidia, const struct daemon *daemon);
/*
 * Does what gpuctl exec would, for this process and its later children. @flags are
 * GPUPLEX_JOB_*, and @memory is the quota, or 0.
 */
void job_enter(uint32_t flags, uint64_t memory);
/* cuInit(), and the primary context made current. */
CUcontext driver_start(void);

/* The body gets a library that is loaded and no more. */
#define CONFORMANCE_BARE(name)                      \
	static void name##_checks(void);            \
	TEST_LOOP(name, backend_is("cuda") ? 2 : 1) \
	{                                           \
		driver_load(_i, daemon_shared());   \
		name##_checks();                    \
		expect_done();                      \
	}                                           \
	static void name##_checks(void)

/* The body gets a current context. */
#define CONFORMANCE(name)                    \
	static void name##_in_context(void); \
	CONFORMANCE_BARE(name)               \
	{                                    \
		driver_start();              \
		name##_in_context();         \
	}                                    \
	static void name##_in_context(void)

/* A wrong result does not end the test, so that one run on a GPU shows every difference. */
void expect_result(CUresult wanted, CUresult got, const char *call, const char *file, int line);
void expect_done(void);

#define GIVES(error, call, ...) \
	expect_result(CUDA_ERROR_##error, api.call(__VA_ARGS__), #call, __FILE__, __LINE__)
#define OK(call, ...) ck_assert_int_eq(api.call(__VA_ARGS__), CUDA_SUCCESS)

#define WORDS 64
#define BYTES (WORDS * sizeof(uint32_t))

CUmodule module_of(struct image image);
/* A kernel of tests/kernels/basic.cu. */
CUfunction basic(const char *name);
CUstream new_stream(unsigned int flags);
CUevent new_event(unsigned int flags);
/* WORDS words of zeroes. */
CUdeviceptr new_words(void);
void *new_pinned(size_t size);
CUresult launch_mix(CUstream stream, CUdeviceptr words, uint32_t salt);
/* Checks that the words are what "mix" makes of zeroes with these salts, one a character. */
void expect_mixed(CUdeviceptr words, const char *salts);

/* Keeps @stream busy until *result->release is set. */
struct hold_flags *hold(CUstream stream);

#endif
