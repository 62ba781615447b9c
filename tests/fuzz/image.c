// SPDX-License-Identifier: MIT
/* Fatbins, cubins and links. */
#include "fuzz/fuzz.h"
#include "ptx/cubin.h"
#include "ptx/image.h"
#include "ptx/link.h"
#include "util/embed.h"

/* An entry may claim a gigabyte, and poisoning that much would be all that the fuzzer did. */
#define MAX_UNPACKED (1 * MIB)

EMBED(plain, "tests/kernels/globals.fatbin");
EMBED(lz4, "tests/ptx/data/lz4.fatbin");
EMBED(zstd, "tests/ptx/data/zstd.fatbin");
EMBED(small_cubin, "tests/kernels/globals.sm_90.cubin");
EMBED(large_cubin, "tests/kernels/basic.sm_90.cubin");

static const char caller[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
			     ".file 1 \"a.cu\"\n"
			     ".extern .func (.reg .b32 r) get();\n"
			     ".extern .global .b32 count;\n"
			     ".global .b8 own[2] = { 1, 2 };\n"
			     ".weak .func both() { ret; }\n"
			     ".visible .entry k() { .reg .b32 r; .loc 1 2 3\n"
			     "call (r), get; st.global.b32 [count], r; /* done */ }\n";
static const char callee[] =
	".version 8.4\n.target sm_80\n.address_size 64\n"
	".file 1 \"b.cu\"\n"
	".visible .global .b32 count; // set by k\n"
	".global .b32 own = 3;\n"
	".weak .func both() { ret; }\n"
	".visible .func (.reg .b32 r) get() { ld.global.b32 r, [own]; ret; }\n";

static void add_part(struct gpuplex_link *link, const void *data, uint64_t size)
{
	memcpy(mempcpy((char *)link + link->size, &size, sizeof(size)), data, size);
	link->size += sizeof(size) + align_up(size, 8);
	link->parts++;
}

static void seed(fuzz_sink *sink)
{
	static union {
		struct gpuplex_link link;
		char room[64 * KIB];
	} image = { { GPUPLEX_LINK_MAGIC, 0, sizeof(image.link) } };

	sink(plain, EMBED_SIZE(plain));
	sink(lz4, EMBED_SIZE(lz4));
	sink(zstd, EMBED_SIZE(zstd));
	sink(small_cubin, EMBED_SIZE(small_cubin));
	sink(large_cubin, EMBED_SIZE(large_cubin));
	add_part(&image.link, caller, strlen(caller));
	add_part(&image.link, callee, strlen(callee));
	sink(&image, image.link.size);
	add_part(&image.link, zstd, EMBED_SIZE(zstd));
	sink(&image, image.link.size);
}

static bool check_cubin(const void *data, size_t size)
{
	struct cubin_info info;
	struct detail why;
	int err = cubin_check(data, size, &info, &why);

	if (err)
		fuzz_refusal(err, &why);
	return !err;
}

static bool parse(const void *data, size_t size)
{
	struct ptx_module *module;
	struct detail why;
	int err = image_parse_ptx(data, size, FUZZ_ARCH, &module, &why);

	if (err)
		fuzz_refusal(err, &why);
	else
		ptx_free(module);
	return !err;
}

static void extract(const struct fatbin_entry *entry)
{
	struct detail why;
	size_t size;
	char *code;
	int err = fatbin_extract(entry, &code, &size, &why);

	if (err) {
		fuzz_refusal(err, &why);
		return;
	}
	ck_assert(size <= entry->unpacked_size && !code[size]);
	if (entry->kind == IMAGE_CUBIN)
		check_cubin(code, size);
	free(code);
}

static bool check_fatbin(const char *data, size_t size)
{
	struct fatbin_entry entry;
	uint64_t cursor = 0;
	struct detail why;
	int more;

	while ((more = fatbin_next(data, size, &cursor, &entry, &why)) > 0) {
		uint64_t offset = (const char *)entry.data - data;

		ck_assert(offset <= size && entry.size <= size - offset);
		if (entry.unpacked_size > MAX_UNPACKED &&
		    entry.unpacked_size <= FATBIN_MAX_UNPACKED)
			return false;
		extract(&entry);
	}
	if (more)
		fuzz_refusal(more, &why);
	fatbin_choose(data, size, IMAGE_CUBIN, FUZZ_ARCH, &entry, &why);
	return parse(data, size);
}

static bool run(const void *data, size_t size)
{
	switch (image_kind(data, size)) {
	case IMAGE_FATBIN:
		return check_fatbin(data, size);
	case IMAGE_LINK:
		return parse(data, size);
	default:
		return check_cubin(data, size);
	}
}

const struct fuzz_target fuzz_image = { "image", seed, 7, run };
