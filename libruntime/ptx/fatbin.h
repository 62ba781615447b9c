/* SPDX-License-Identifier: MIT */
/* What nvcc packs code in. Every offset is checked; an image need not be aligned. */
#ifndef PTX_FATBIN_H
#define PTX_FATBIN_H

#include "ptx/ptx.h"

/* An entry that unpacks to more gets E2BIG. */
#define FATBIN_MAX_UNPACKED (1 * GIB)

enum image_kind {
	IMAGE_PTX,
	IMAGE_CUBIN,
	IMAGE_FATBIN,
	IMAGE_LINK, /* see link.h */
	IMAGE_OTHER, /* in a fatbin only: code for link-time optimization, for example */
};

enum fatbin_packing {
	FATBIN_PLAIN,
	FATBIN_LZ4,
	FATBIN_ZSTD,
};

/**
 * struct fatbin_entry - one version of the code
 * @kind: what it is
 * @packing: how it is compressed
 * @arch: 90 for sm_90 or compute_90
 * @arch_suffix: 'a' if it runs on that GPU alone, 'f' if on its family, else 0
 * @data: within the fatbin
 * @size: bytes at @data
 * @unpacked_size: bytes that it claims to unpack to
 */
struct fatbin_entry {
	enum image_kind kind;
	enum fatbin_packing packing;
	uint32_t arch;
	char arch_suffix;
	const void *data;
	uint64_t size;
	uint64_t unpacked_size;
};

/** image_kind() - tell by its first bytes what @image is; the unknown is taken for PTX */
enum image_kind image_kind(const void *image, size_t size);

/**
 * fatbin_next() - step through the entries of a fatbin
 * @image: the fatbin
 * @size: its bytes, or more
 * @cursor: 0 at first
 * @entry: receives the next one
 * @why: for a malformed fatbin
 *
 * Return: 1, 0 at the end, or -ENOEXEC.
 */
int fatbin_next(const void *image, size_t size, uint64_t *cursor, struct fatbin_entry *entry,
		struct detail *why);

/**
 * fatbin_choose() - find the newest entry of some kind that a GPU can run
 * @image: the fatbin
 * @size: its bytes, or more
 * @kind: IMAGE_PTX or IMAGE_CUBIN
 * @arch: the GPU's compute capability
 * @entry: receives the choice
 * @why: also filled in, with ENOEXEC, if none fits: it says what there is, and which nvcc
 *	flag adds what is missing
 *
 * Return: 1, 0 if none fits, or -ENOEXEC for a malformed fatbin.
 */
int fatbin_choose(const void *image, size_t size, enum image_kind kind, uint32_t arch,
		  struct fatbin_entry *entry, struct detail *why);

/**
 * fatbin_extract() - unpack an entry
 * @entry: which
 * @data: receives its bytes, followed by a NUL, to be freed
 * @size: receives their number; for PTX, the length of the text
 * @why: for failure
 *
 * Return: 0, -ENOEXEC, -E2BIG or -ENOMEM.
 */
int fatbin_extract(const struct fatbin_entry *entry, char **data, size_t *size, struct detail *why);

#endif
