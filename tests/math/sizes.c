// SPDX-License-Identifier: MIT
/* Our own declarations, which header.c cannot see behind the toolkit's. */
#include "math/sizes.h"

TEST(our_opaque_types_have_these_sizes)
{
	assert_sizes();
}
