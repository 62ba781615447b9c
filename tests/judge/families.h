/* SPDX-License-Identifier: MIT */
/* The recordings that are built in. */
#ifndef TESTS_JUDGE_FAMILIES_H
#define TESTS_JUDGE_FAMILIES_H

#include "support/kernels.h"

#define FAMILIES 10

extern const char *const family_names[FAMILIES];

/** recorded_family() - the recording with one of those names, packed */
struct image recorded_family(const char *name);

#endif
