/* SPDX-License-Identifier: MIT */
/* The math libraries, ours or NVIDIA's, and memory to try them on. */
#ifndef TESTS_MATH_RIG_H
#define TESTS_MATH_RIG_H

#include "compat/cuda_api.h"
#include "math/table/cublas.h"
#include "math_mock/report.h"
#include "support/raw.h"

#define WORKSPACE_SIZE (4 * MIB)

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
	X(cuCtxSynchronize) \
	X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) X(cuStreamCreate) \
	X(cuStreamSynchronize) X(cuStreamBeginCapture_v2) X(cuStreamEndCapture) \
	X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphExecDestroy) X(cuGraphDestroy) \
	X(cuDevicePrimaryCtxReset_v2) X(cuCtxCreate_v2) X(cuCtxPopCurrent_v2)
/* clang-format on */

struct math_api {
#define X(symbol, ...) typeof(symbol) *symbol;
#define CALL X
	DRIVER_FUNCTIONS(X)
	MATH_FUNCTIONS(X)
	MATH_CLIENT_FUNCTIONS(X)
	CUBLAS_CALLS
#undef CALL
#undef X
};

/* Filled in by rig_load(). */
extern struct math_api api;
/* Made by rig_start(); the handle has the workspace. */
extern cublasHandle_t handle;
extern void *workspace;

#define EXPECT(status, symbol, ...) ck_assert_uint_eq(api.symbol(__VA_ARGS__), status)
#define OK(symbol, ...) EXPECT(0, symbol, __VA_ARGS__)

/* A daemon on the mock driver and libraries, for this test alone. @config may be NULL. */
const struct daemon *mock_daemon(const char *config);

/* The shared daemon if that has a GPU, and else one on the mock. */
const struct daemon *any_daemon(void);

/* Loads our stand-ins, for @daemon; or NVIDIA's libraries if that is NULL. */
void rig_load(const struct daemon *daemon);
void rig_start(const struct daemon *daemon);
/* Any symbol of the loaded libraries, or NULL. */
void *rig_symbol(const char *name);

/* Device memory of exactly @size bytes, that holds @data unless that is NULL. */
void *device_new(const void *data, size_t size);
void device_read(void *host, const void *device, size_t size);
void expect_floats(const void *device, const float *wanted, size_t count);

#define DEVICE_FLOATS(...) \
	((float *)device_new((float[]){ __VA_ARGS__ }, sizeof((float[]){ __VA_ARGS__ })))
#define EXPECT_FLOATS(device, ...) \
	expect_floats(device, (float[]){ __VA_ARGS__ }, ARRAY_SIZE(((float[]){ __VA_ARGS__ })))

/* What the mock said about the last call that used the workspace, once that has run. */
struct report last_report(void);

#endif
