// SPDX-License-Identifier: MIT
#include "compat/common/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "uapi/gpuplex.h"
#include "util/text.h"

void say(const char *fmt, ...)
{
	char raw[2 * GPUPLEX_MAX_MESSAGE], line[sizeof(raw)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);
	text_escape(line, sizeof(line), raw);
	fprintf(stderr, "gpuplex: %s\n", line);
}

void say_unsupported(atomic_bool *said, const char *what)
{
	if (!atomic_exchange(said, true))
		say("%s is not supported", what);
}
