// SPDX-License-Identifier: MIT
/* Fatbins and cubins, sound and damaged. */
#include "common.h"

#include <elf.h>

#include "ptx/cubin.h"
#include "util/embed.h"

#define MUTANTS 3000

/* Consumes @fatbin. */
static struct blob extract(struct blob fatbin, enum image_kind kind, uint32_t arch)
{
	struct fatbin_entry entry;
	struct blob code, exact;
	struct detail why;

	ck_assert_int_eq(fatbin_choose(fatbin.data, fatbin.size, kind, arch, &entry, &why), 1);
	ck_assert_int_eq(fatbin_extract(&entry, &code.data, &code.size, &why), 0);
	exact = blob_copy(code.data, code.size);
	free(code.data);
	free(fatbin.data);
	return exact;
}

static const struct {
	bool zstd;
	enum image_kind kind;
	uint32_t gpu, chosen;
} choices[] = {
	{ false, IMAGE_PTX, 90, 75 },	 { false, IMAGE_PTX, 70, 0 },
	{ false, IMAGE_CUBIN, 86, 80 },	 { false, IMAGE_CUBIN, 90, 0 },
	{ true, IMAGE_PTX, 90, 90 },	 { true, IMAGE_PTX, 100, 75 },
	{ true, IMAGE_CUBIN, 103, 100 }, { true, IMAGE_CUBIN, 120, 0 },
};

TEST_LOOP(the_newest_entry_that_runs_is_chosen, ARRAY_SIZE(choices))
{
	struct blob fatbin = choices[_i].zstd ? zstd_fatbin() : lz4_fatbin();
	struct fatbin_entry entry;
	struct detail why;
	int found = fatbin_choose(fatbin.data, fatbin.size, choices[_i].kind, choices[_i].gpu,
				  &entry, &why);

	ck_assert_int_eq(found, !!choices[_i].chosen);
	if (found) {
		ck_assert_int_eq(entry.arch, choices[_i].chosen);
		ck_assert_int_eq(entry.packing, choices[_i].zstd ? FATBIN_ZSTD : FATBIN_LZ4);
	} else {
		assert_contains(why.abi.message, " compute_75");
		assert_contains(why.abi.message, "give nvcc -gencode arch=compute_");
	}
	free(fatbin.data);
}

/* A fatbin with one entry, for compute_75. Consumes @text. */
static struct blob plain_fatbin(struct blob text)
{
	struct blob fatbin = blob_copy((char[4096]){ 0 }, 4096);
	const uint64_t head[] = {
		0x00100001ba55ed50, 64 + text.size, (uint64_t)64 << 32 | 1, text.size, 0,
		(uint64_t)75 << 32
	};

	ck_assert_uint_le(80 + text.size, fatbin.size);
	memcpy(fatbin.data, head, sizeof(head));
	memcpy(fatbin.data + 80, text.data, text.size);
	free(text.data);
	return fatbin;
}

TEST_LOOP(ptx_is_parsed_out_of_every_packing, 3)
{
	struct blob fatbin = _i ? lz4_fatbin() : zstd_fatbin();
	struct ptx_module *module;
	struct detail why;

	if (_i == 2)
		fatbin = plain_fatbin(extract(fatbin, IMAGE_PTX, 75));
	ck_assert_int_eq(image_parse_ptx(fatbin.data, fatbin.size, 80, &module, &why), 0);
	ck_assert_str_eq(module->funcs[module->func_count - 1]->name, "packed");
	ck_assert(!ptx_module_traits(module).stateful && ptx_module_traits(module).prints);
	ptx_free(module);
	free(fatbin.data);
}

TEST(machine_code_alone_is_refused_with_the_flag_that_adds_ptx)
{
	struct blob cubin = extract(lz4_fatbin(), IMAGE_CUBIN, 80);
	struct ptx_module *module;
	struct detail why;

	ck_assert_int_eq(image_parse_ptx(cubin.data, cubin.size, 80, &module, &why), -ENOEXEC);
	assert_contains(why.abi.message, "-gencode arch=compute_80,code=compute_80");
	free(cubin.data);
}

TEST_LOOP(a_false_unpacked_size_is_refused, 2)
{
	struct blob fatbin = _i ? zstd_fatbin() : lz4_fatbin(), code;
	struct fatbin_entry entry;
	struct detail why;

	ck_assert_int_eq(fatbin_choose(fatbin.data, fatbin.size, IMAGE_PTX, 75, &entry, &why), 1);
	entry.unpacked_size++;
	ck_assert_int_eq(fatbin_extract(&entry, &code.data, &code.size, &why), -ENOEXEC);
	entry.unpacked_size -= 2;
	ck_assert_int_eq(fatbin_extract(&entry, &code.data, &code.size, &why), -ENOEXEC);
	entry.unpacked_size = UINT64_MAX;
	ck_assert_int_eq(fatbin_extract(&entry, &code.data, &code.size, &why), -E2BIG);
	free(fatbin.data);
}

TEST_LOOP(a_cubin_tells_what_it_has_and_uses, 3)
{
	uint32_t arch = (uint32_t[]){ 75, 80, 100 }[_i];
	struct blob cubin = extract(_i == 2 ? zstd_fatbin() : lz4_fatbin(), IMAGE_CUBIN, arch);
	struct ptx_traits traits = { .variables = _i ? 47 : 4,
				     .prints = true,
				     .stateful = _i,
				     .asserts = _i,
				     .allocates = _i };
	struct cubin_info info;
	struct detail why;

	ck_assert_int_eq(cubin_check(cubin.data, cubin.size, &info, &why), 0);
	ck_assert(info.arch == arch && !info.relocatable);
	ck_assert_int_eq(memcmp(&info.traits, &traits, TRAITS_BYTES), 0);
	ck_assert(cubin_kernel_prints(cubin.data, cubin.size, "packed"));
	free(cubin.data);
}

EMBED(runtime_cubin, "tests/kernels/runtime.sm_90.cubin");

TEST(only_some_kernels_of_a_cubin_print)
{
	ck_assert(cubin_kernel_prints(runtime_cubin, EMBED_SIZE(runtime_cubin), "formats"));
	ck_assert(!cubin_kernel_prints(runtime_cubin, EMBED_SIZE(runtime_cubin), "take"));
}

/* Ones are written over four bytes of the first section of some type, or of its header. */
static const struct {
	uint32_t type;
	bool in_header;
	size_t offset;
	const char *message;
} damages[] = {
	{ SHT_PROGBITS, true, offsetof(Elf64_Shdr, sh_offset), "outside the image" },
	{ SHT_PROGBITS, true, offsetof(Elf64_Shdr, sh_size) + 4, "outside the image" },
	{ SHT_PROGBITS, true, offsetof(Elf64_Shdr, sh_name), "its name is outside" },
	{ SHT_SYMTAB, true, offsetof(Elf64_Shdr, sh_type), "its type does not suit its name" },
	{ SHT_SYMTAB, true, offsetof(Elf64_Shdr, sh_link), "linked to no section" },
	{ SHT_SYMTAB, false, sizeof(Elf64_Sym), "a symbol's name is outside" },
	{ SHT_SYMTAB, false, sizeof(Elf64_Sym) + 8, "a symbol is outside its section" },
	{ SHT_REL, false, offsetof(Elf64_Rel, r_offset), "a relocation is outside" },
	{ SHT_REL, false, offsetof(Elf64_Rel, r_info) + 4, "a relocation names no symbol" },
	{ SHT_NOTE, false, offsetof(Elf64_Nhdr, n_descsz), "a note is cut short" },
	{ SHT_LOPROC, false, 0, "an attribute has an unknown format" },
	{ SHT_LOPROC, false, 2, "an attribute is cut short" },
	{ SHT_LOPROC, false, 4, "an attribute names no symbol" },
	{ SHT_LOPROC + 1, false, 8, "a call names no symbol" },
};

TEST_LOOP(damage_to_a_cubin_is_named, ARRAY_SIZE(damages))
{
	struct blob cubin = extract(lz4_fatbin(), IMAGE_CUBIN, 80);
	Elf64_Shdr *section = (Elf64_Shdr *)(cubin.data + ((Elf64_Ehdr *)cubin.data)->e_shoff);
	struct cubin_info info;
	struct detail why;
	char *start;

	while (section->sh_type != damages[_i].type)
		section++;
	start = damages[_i].in_header ? (char *)section : cubin.data + section->sh_offset;
	memset(start + damages[_i].offset, 0xff, sizeof(uint32_t));
	ck_assert_int_eq(cubin_check(cubin.data, cubin.size, &info, &why), -ENOEXEC);
	assert_contains(why.abi.message, damages[_i].message);
	free(cubin.data);
}

/* Consumes @image. */
static int examine(struct blob image, bool cubin)
{
	struct ptx_module *module = NULL;
	struct cubin_info info;
	struct detail why;
	int err = cubin ? cubin_check(image.data, image.size, &info, &why)
			: image_parse_ptx(image.data, image.size, 90, &module, &why);

	ptx_free(module);
	free(image.data);
	return err;
}

TEST_LOOP(cut_or_mutated_images_are_read_only_within_their_size, 4)
{
	struct blob image = _i % 2 ? zstd_fatbin() : lz4_fatbin();
	unsigned int refused = 0;
	bool cubin = _i >= 2;
	uint64_t seed = 1;

	if (cubin)
		image = extract(image, IMAGE_CUBIN, _i % 2 ? 100 : 80);
	for (size_t size = 0; size < image.size; size += 7)
		ck_assert_int_eq(examine(blob_copy(image.data, size), cubin), -ENOEXEC);
	for (int i = 0; i < MUTANTS; i++) {
		struct blob mutant = blob_copy(image.data, image.size);

		for (int j = 0; j < 4; j++)
			mutant.data[next_random(&seed) % mutant.size] = (char)next_random(&seed);
		refused += !!examine(mutant, cubin);
	}
	ck_assert(refused > MUTANTS / 20 && refused < MUTANTS);
	free(image.data);
}
