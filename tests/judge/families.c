// SPDX-License-Identifier: MIT
#include "judge/families.h"

#include "support/test.h"
#include "util/embed.h"

EMBED(integer, "tests/judge/recordings/integer.zst");
EMBED(comparison, "tests/judge/recordings/comparison.zst");
EMBED(floats, "tests/judge/recordings/float.zst");
EMBED(conversion, "tests/judge/recordings/conversion.zst");
EMBED(video, "tests/judge/recordings/video.zst");
EMBED(memory, "tests/judge/recordings/memory.zst");
EMBED(warp, "tests/judge/recordings/warp.zst");
EMBED(control, "tests/judge/recordings/control.zst");
EMBED(matrix, "tests/judge/recordings/matrix.zst");
EMBED(programs, "tests/judge/recordings/programs.zst");

#define PACKED(name)                   \
	{                              \
		name, EMBED_SIZE(name) \
	}

const char *const family_names[FAMILIES] = {
	"integer", "comparison", "float",   "conversion", "video",
	"memory",  "warp",	 "control", "matrix",	  "programs",
};

struct image recorded_family(const char *name)
{
	const struct image all[FAMILIES] = {
		PACKED(integer), PACKED(comparison), PACKED(floats), PACKED(conversion),
		PACKED(video),	 PACKED(memory),     PACKED(warp),   PACKED(control),
		PACKED(matrix),	 PACKED(programs),
	};

	for (size_t i = 0; i < FAMILIES; i++)
		if (!strcmp(name, family_names[i]))
			return all[i];
	ck_abort_msg("there is no recording of %s", name);
}
