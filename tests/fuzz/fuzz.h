/* SPDX-License-Identifier: MIT */
/*
 * Fuzz targets. libfuzzer.c hands one to libFuzzer, and replay.c runs the seeds and past findings
 * of all as tests. A target judges with ck_assert(), which aborts under libFuzzer.
 */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdlib.h>
#include <string.h>

#include "support/test.h"
#include "util/detail.h"

#define FUZZ_ARCH 90

typedef void fuzz_sink(const void *data, size_t size);

/**
 * struct fuzz_target - something to feed with bytes
 * @name: of the target and its file
 * @seed: gives @sink each input to start from
 * @min_seeds: how many those are at least, since some pick them with the code under test
 * @run: tries one input; true if the code under test accepted some of it
 */
struct fuzz_target {
	const char *name;
	void (*seed)(fuzz_sink *sink);
	unsigned int min_seeds;
	bool (*run)(const void *data, size_t size);
};

#define FUZZ_TARGETS(X) X(ptx) X(guard) X(image) X(signature) X(library) X(config) X(ioctl) X(ring)

#define FUZZ_DECLARE(name) extern const struct fuzz_target fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)
#define FUZZ_ADDRESS(name) &fuzz_##name,

/** fuzz_refusal() - check that the negative errno @err comes with its sentence */
static inline void fuzz_refusal(int err, const struct detail *why)
{
	ck_assert_int_eq(err, -(int)why->abi.error);
	ck_assert(why->abi.message[0] && memchr(why->abi.message, 0, sizeof(why->abi.message)));
}

/** fuzz_ptx_seeds() - modules as text, for each target that takes them */
void fuzz_ptx_seeds(fuzz_sink *sink);

#endif
