// SPDX-License-Identifier: MIT
/* The targets without libFuzzer: their seeds, and each input that once broke something. */
#include "fuzz/fuzz.h"
#include "fuzz/served.h"

static const struct fuzz_target *const targets[] = { FUZZ_TARGETS(FUZZ_ADDRESS) };
static const struct fuzz_target *target;
static unsigned int seeds, accepted;

/* From a copy of the exact size, so that ASan sees any overrun. */
static void replay(const void *data, size_t size)
{
	void *copy = malloc(size ?: 1);

	if (!copy)
		abort();
	seeds++;
	accepted += target->run(memcpy(copy, data, size), size);
	free(copy);
}

/* Seeds that have fallen behind the code would leave the fuzzer at its first check. */
TEST_LOOP(every_seed_is_accepted, ARRAY_SIZE(targets))
{
	target = targets[_i];
	target->seed(replay);
	served_stop();
	ck_assert_msg(seeds >= target->min_seeds, "%s has only %u seeds", target->name, seeds);
	ck_assert_msg(accepted == seeds, "%s: %u of %u", target->name, accepted, seeds);
}

#define FINDING(target_, text)                          \
	{                                               \
		&fuzz_##target_, text, sizeof(text) - 1 \
	}

static const struct {
	const struct fuzz_target *target;
	const char *data;
	size_t size;
} findings[] = {
	/* A link that ends too soon, after a part that is left out. */
	FINDING(image, "\177LNK\2\0\0\0\70\0\0\0\0\0\0\0"
		       "\40\0\0\0\0\0\0\0\177ELF_cuda_device_runtime_cu_\0\0\0\0"),
	FINDING(guard, ""),
};

TEST_LOOP(what_once_broke_a_target_no_longer_does, ARRAY_SIZE(findings))
{
	target = findings[_i].target;
	replay(findings[_i].data, findings[_i].size);
	served_stop();
}
