// SPDX-License-Identifier: MIT
#include "nvidia/result.h"
#include "support/test.h"

TEST(driver_errors_become_the_documented_errnos)
{
	static const int cases[][2] = {
		{ 0, 0 },	    { 1, EINVAL },	 { 2, ENOMEM },	     { 100, ENODEV },
		{ 200, ENOEXEC },   { 209, ENOEXEC },	 { 214, EHWPOISON }, { 218, ENOEXEC },
		{ 400, ENOENT },    { 500, ENOENT },	 { 700, EFAULT },    { 701, E2BIG },
		{ 702, ETIMEDOUT }, { 710, EIO },	 { 715, EIO },	     { 716, EFAULT },
		{ 719, EIO },	    { 801, EOPNOTSUPP }, { 803, ENODEV },    { 999, EIO },
		{ 998, EIO },	    { 123456, EIO },	 { -1, EIO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_msg(cuda_errno(cases[i][0]) == cases[i][1], "CUresult %d", cases[i][0]);
}

TEST(a_driver_error_keeps_its_name_and_number)
{
	struct detail why;

	ck_assert_int_eq(cuda_check(&why, 700, "a kernel"), -EFAULT);
	ck_assert_int_eq(why.abi.curesult, 700);
	assert_contains(why.abi.message, "CUDA_ERROR_ILLEGAL_ADDRESS");
}
