// SPDX-License-Identifier: MIT
/* NVIDIA does not document this format. The layouts are those that its fatbinary tool writes. */
#include "ptx/fatbin.h"

#include <elf.h>
#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define FATBIN_MAGIC 0xba55ed50
#define LZ4_MAX_RATIO 255

enum {
	ENTRY_PTX = 1,
	ENTRY_CUBIN = 2,
};

enum {
	FLAG_LZ4 = 1 << 13,
	FLAG_ZSTD = 1 << 15,
	FLAG_ARCH_SPECIFIC = 1 << 20,
	FLAG_FAMILY_SPECIFIC = 1 << 21,
};

struct file_header {
	uint32_t magic;
	uint16_t version;
	uint16_t header_size;
	uint64_t body_size;
};

struct entry_header {
	uint16_t kind;
	uint16_t version;
	uint32_t header_size;
	uint64_t padded_size;
	uint32_t packed_size;
	uint32_t options_offset;
	uint32_t code_version;
	uint32_t arch;
	uint32_t name_offset;
	uint32_t name_size;
	uint64_t flags;
	uint64_t obfuscation;
	uint64_t unpacked_size;
};

enum image_kind image_kind(const void *image, size_t size)
{
	uint32_t magic;

	if (size < sizeof(magic))
		return IMAGE_PTX;
	memcpy(&magic, image, sizeof(magic));
	if (magic == FATBIN_MAGIC)
		return IMAGE_FATBIN;
	if (magic == GPUPLEX_LINK_MAGIC)
		return IMAGE_LINK;
	return memcmp(image, ELFMAG, SELFMAG) ? IMAGE_PTX : IMAGE_CUBIN;
}

static int describe_entry(const struct entry_header *head, const char *data,
			  struct fatbin_entry *entry, struct detail *why)
{
	*entry = (struct fatbin_entry){
		.kind = IMAGE_OTHER,
		.arch = head->arch,
		.data = data,
		.size = head->padded_size,
		.unpacked_size = head->padded_size,
	};
	if (head->kind == ENTRY_PTX || head->kind == ENTRY_CUBIN)
		entry->kind = head->kind == ENTRY_PTX ? IMAGE_PTX : IMAGE_CUBIN;
	if (head->flags & (FLAG_ARCH_SPECIFIC | FLAG_FAMILY_SPECIFIC))
		entry->arch_suffix = head->flags & FLAG_ARCH_SPECIFIC ? 'a' : 'f';
	if (head->flags & (FLAG_LZ4 | FLAG_ZSTD)) {
		if (head->packed_size > head->padded_size)
			return detail_fail(why, ENOEXEC,
					   "a fatbin's compressed data is longer than its entry");
		entry->packing = head->flags & FLAG_ZSTD ? FATBIN_ZSTD : FATBIN_LZ4;
		entry->size = head->packed_size;
		entry->unpacked_size = head->unpacked_size;
	}
	return 1;
}

int fatbin_next(const void *image, size_t size, uint64_t *cursor, struct fatbin_entry *entry,
		struct detail *why)
{
	struct entry_header head = { 0 };
	struct file_header file;
	const char *start;
	uint64_t left;

	if (size < sizeof(file) || image_kind(image, size) != IMAGE_FATBIN)
		return detail_fail(why, ENOEXEC, "the image has no fatbin header");
	memcpy(&file, image, sizeof(file));
	if (file.header_size < sizeof(file) || file.header_size > size ||
	    file.body_size > size - file.header_size)
		return detail_fail(why, ENOEXEC, "the fatbin claims more than its %zu bytes", size);
	if (*cursor >= file.body_size)
		return 0;

	start = (const char *)image + file.header_size + *cursor;
	left = file.body_size - *cursor;
	memcpy(&head, start, min_u64(left, sizeof(head)));
	if (head.header_size < sizeof(head) || head.header_size > left ||
	    head.padded_size > left - head.header_size)
		return detail_fail(why, ENOEXEC,
				   "the fatbin's entry at offset %" PRIu64 " does not fit in it",
				   file.header_size + *cursor);
	*cursor += head.header_size + head.padded_size;
	return describe_entry(&head, start + head.header_size, entry, why);
}

static bool entry_runs_on(const struct fatbin_entry *entry, uint32_t arch)
{
	if (entry->arch_suffix == 'a')
		return entry->arch == arch;
	if (entry->kind == IMAGE_CUBIN || entry->arch_suffix == 'f')
		return entry->arch <= arch && entry->arch / 10 == arch / 10;
	return entry->arch <= arch;
}

static uint64_t entry_rank(const struct fatbin_entry *entry)
{
	return (uint64_t)entry->arch * 3 + (entry->arch_suffix == 'a') + !!entry->arch_suffix;
}

static void list_entry(char *list, size_t size, const struct fatbin_entry *entry)
{
	const char suffix[] = { entry->arch_suffix, '\0' };
	size_t used = strlen(list);

	if (entry->kind != IMAGE_OTHER && used + sizeof(" compute_4294967295a") <= size)
		snprintf(list + used, size - used, " %s_%u%s",
			 entry->kind == IMAGE_PTX ? "compute" : "sm", entry->arch, suffix);
}

int fatbin_choose(const void *image, size_t size, enum image_kind kind, uint32_t arch,
		  struct fatbin_entry *entry, struct detail *why)
{
	struct fatbin_entry next = { 0 };
	char list[100] = "";
	uint64_t cursor = 0;
	bool found = false;
	int more;

	while ((more = fatbin_next(image, size, &cursor, &next, why)) > 0) {
		list_entry(list, sizeof(list), &next);
		if (next.kind == kind && entry_runs_on(&next, arch) &&
		    (!found || entry_rank(&next) > entry_rank(entry))) {
			*entry = next;
			found = true;
		}
	}
	if (more < 0 || found)
		return more < 0 ? more : 1;
	detail_format(
		why, ENOEXEC,
		"the fatbin has no %s for sm_%u (it has%s); give nvcc -gencode arch=compute_%u,code=%s_%u",
		kind == IMAGE_PTX ? "PTX" : "machine code", arch, *list ? list : " no code", arch,
		kind == IMAGE_PTX ? "compute" : "sm", arch);
	return 0;
}

static int unpack(const struct fatbin_entry *entry, char *out, struct detail *why)
{
	size_t size = entry->unpacked_size;

	if (entry->packing == FATBIN_PLAIN) {
		memcpy(out, entry->data, size);
	} else if (entry->packing == FATBIN_LZ4) {
		size = LZ4_decompress_safe(entry->data, out, (int)entry->size, (int)size);
	} else {
		size = ZSTD_decompress(out, size, entry->data, entry->size);
		if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
			return detail_fail(why, ENOMEM, "out of memory for zstd");
	}
	if (size != entry->unpacked_size)
		return detail_fail(why, ENOEXEC, "the fatbin's %s data is corrupt",
				   entry->packing == FATBIN_LZ4 ? "LZ4" : "zstd");
	return 0;
}

int fatbin_extract(const struct fatbin_entry *entry, char **data, size_t *size, struct detail *why)
{
	char *out;
	int err;

	if (max_u64(entry->size, entry->unpacked_size) > FATBIN_MAX_UNPACKED)
		return detail_fail(why, E2BIG, "a fatbin's entry unpacks to more than %d MiB",
				   (int)(FATBIN_MAX_UNPACKED / MIB));
	if (entry->packing == FATBIN_LZ4 && entry->unpacked_size / LZ4_MAX_RATIO > entry->size)
		return detail_fail(why, ENOEXEC, "the fatbin's LZ4 data is corrupt");
	out = malloc(entry->unpacked_size + 1);
	if (!out)
		return detail_fail(why, ENOMEM, "out of memory for a fatbin's entry");
	err = unpack(entry, out, why);
	if (err) {
		free(out);
		return err;
	}
	out[entry->unpacked_size] = '\0';
	*size = entry->kind == IMAGE_PTX ? strlen(out) : entry->unpacked_size;
	*data = out;
	return 0;
}
