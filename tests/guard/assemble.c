// SPDX-License-Identifier: MIT
/* The simulator takes some PTX that NVIDIA's compiler does not, so that judges the guard's too. */
#include "guard/rig.h"
#include "ptx/guard/guard.h"
#include "support/ptxas.h"
#include "util/embed.h"

EMBED(services, "libruntime/backend/guard/services.ptx");

TEST_LOOP(guarded_code_assembles, 2)
{
	struct image image = _i ? snippets_ptx(sound_snippets, sound_count)
				: snippets_ptx(faulty_snippets, faulty_count);
	const struct guard_options options = { .services = services, .stack = 2048 };
	struct guarded *guarded;
	struct detail why;

	ck_assert_msg(!guard_ptx(image.data, &options, &guarded, &why), "%s", why.abi.message);
	ck_assert_uint_gt(
		ptxas_assemble((struct image){ guarded->text, guarded->size }, "-O0", true).size,
		0);
	guarded_free(guarded);
}
