// SPDX-License-Identifier: MIT
/*
 * Compares our declarations with the toolkit's, where that is installed. The compiler does it:
 * it sees every function declared twice.
 */
#include "support/test.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif

#if defined(CUBLAS_VER_MAJOR) && CUBLAS_VER_MAJOR == 13

#include "math/sizes.h"

#define X(name, value, ...) _Static_assert((name) == (value), #name);
MATH_CONSTANTS(X)

#if __has_include(<cudnn.h>)
#include <cuda.h>
#include <cudnn.h>

#include "compat/math/cudnn/cudnn.h"

CUDNN_STATUSES(X)
#endif

TEST(the_toolkits_opaque_types_have_these_sizes)
{
	assert_sizes();
}

#else

TEST(the_toolkits_opaque_types_have_these_sizes)
{
	test_skip("this was built without the headers of cuBLAS 13");
}

#endif
