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

const struct family families[FAMILIES] = {
	{ "integer", integer, integer_end }, { "comparison", comparison, comparison_end },
	{ "float", floats, floats_end },     { "conversion", conversion, conversion_end },
	{ "video", video, video_end },	     { "memory", memory, memory_end },
	{ "warp", warp, warp_end },	     { "control", control, control_end },
	{ "matrix", matrix, matrix_end },    { "programs", programs, programs_end },
};

const struct family *family_named(const char *name)
{
	for (size_t i = 0; i < FAMILIES; i++)
		if (!strcmp(name, families[i].name))
			return &families[i];
	ck_abort_msg("there is no recording of %s", name);
}
