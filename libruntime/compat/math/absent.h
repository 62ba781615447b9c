/* SPDX-License-Identifier: MIT */
/* What the math libraries' stand-ins do not offer. */
#ifndef COMPAT_MATH_ABSENT_H
#define COMPAT_MATH_ABSENT_H

#include "compat/common/say.h"

/* Yields @status, and the first time says on stderr that @what is not supported. */
#define math_refuse(status, what) (say_unsupported_once(what), (unsigned int)(status))

/* Defines a function that does only that, whatever its arguments. */
#define MATH_ABSENT(status, name)                  \
	unsigned int name(void);                   \
	unsigned int name(void)                    \
	{                                          \
		return math_refuse(status, #name); \
	}

#endif
