/* SPDX-License-Identifier: MIT */
/* What the mock tells a test. It has no other way out, so it uses the end of the workspace. */
#ifndef TESTS_MATH_MOCK_REPORT_H
#define TESTS_MATH_MOCK_REPORT_H

#include "math/table/call.h"

/* The mock's heuristic has this many answers. Each needs 256 bytes more than the one before. */
#define MOCK_RANKS 3

/* A capture keeps this many kernels. */
#define MOCK_MAX_NODES 64

/* The length at which its cublasSscal is a long kernel. */
#define MOCK_LONG_SCAL 777

/**
 * struct report - the last call that ran, and counts for the whole worker
 * @name: its symbol
 * @modes: of its handle
 * @args: as it got them, but with the first bytes of each scalar on the host in its place
 * @rank: of its algorithm, if it is a matmul
 * @calls: that the library has run
 * @captured: calls that were captured rather than run
 * @instantiated: graphs that were
 * @queries: of the heuristic
 * @handles: that were made
 * @signals: fences that the worker has had written, one for each batch
 */
struct report {
	char name[32];
	struct math_modes modes;
	uint64_t args[MATH_MAX_ARGS];
	uint64_t rank;
	uint32_t calls;
	uint32_t captured;
	uint32_t instantiated;
	uint32_t queries;
	uint32_t handles;
	uint32_t signals;
};

/* What the mock driver offers to the mock libraries. A kernel is a function here. */
struct mock_args {
	float alpha;
	const float *x;
	float *y;
};

typedef void mock_kernel(const struct mock_args *args);

void mock_launch(mock_kernel *kernel, const struct mock_args *args);

/* The work that this thread has just queued does not end before *@release is set. */
void mock_linger(const _Atomic uint32_t *release);

extern _Thread_local bool mock_capturing;
extern _Atomic uint32_t mock_instantiated, mock_signals;

#endif
