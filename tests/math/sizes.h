/* SPDX-License-Identifier: MIT */
/* What holds for cuBLASLt's opaque types, whether the toolkit declares them or we do. */
#ifndef TESTS_MATH_SIZES_H
#define TESTS_MATH_SIZES_H

#include "math/table/cublas.h"
#include "support/test.h"

static inline void assert_sizes(void)
{
	ck_assert_uint_eq(sizeof(*(cublasLtMatrixLayout_t)NULL), 64);
	ck_assert_uint_eq(sizeof(*(cublasLtMatmulPreference_t)NULL), 64);
	ck_assert_uint_eq(sizeof(*(cublasLtMatmulDesc_t)NULL), 256);
	ck_assert_uint_eq(offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize), 64);
	ck_assert_uint_eq(offsetof(cublasLtMatmulHeuristicResult_t, state), 72);
	ck_assert_uint_eq(sizeof(cublasLtMatmulHeuristicResult_t), 96);
}

#endif
