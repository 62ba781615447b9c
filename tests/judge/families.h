/* SPDX-License-Identifier: MIT */
/* The recordings that are built in. */
#ifndef TESTS_JUDGE_FAMILIES_H
#define TESTS_JUDGE_FAMILIES_H

#define FAMILIES 10

/**
 * struct family - a recording of one kind of instruction
 * @name: of its file, without ".zst"
 * @packed: its bytes
 * @end: of those
 */
struct family {
	const char *name;
	const char *packed;
	const char *end;
};

extern const struct family families[FAMILIES];

const struct family *family_named(const char *name);

#endif
