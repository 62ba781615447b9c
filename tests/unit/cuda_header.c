// SPDX-License-Identifier: MIT
/* Compares the driver's errors and functions with the toolkit's; tests/compat has the types. */
#include "support/test.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif
#include "nvidia/driver.h"

#if defined(CUDA_VERSION) && CUDA_VERSION >= 13000

TEST(our_errors_and_functions_match_the_toolkits)
{
#define X(name, value, error) ck_assert_msg(CUDA_ERROR_##name == (value), #name);
	CUDA_ERRORS(X)
#undef X
#define X(symbol, params) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(symbol), CUresult params), #symbol);
	CUDA_FUNCTIONS(X)
#undef X
}

#else

TEST(our_errors_and_functions_match_the_toolkits)
{
	test_skip("this was built without the cuda.h of CUDA 13");
}

#endif
