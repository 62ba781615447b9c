// SPDX-License-Identifier: MIT
/* The printer, with NVIDIA's assembler as the judge. */
#include "common.h"

#include <elf.h>

#include "support/ptxas.h"

/* Frees @text. */
static struct image assemble(struct blob text, const char *level)
{
	struct image cubin = ptxas_assemble((struct image){ text.data, text.size }, level, false);

	free(text.data);
	return cubin;
}

static const Elf64_Shdr *sections(struct image cubin)
{
	return (const void *)(cubin.data + ((const Elf64_Ehdr *)cubin.data)->e_shoff);
}

TEST_LOOP(printed_text_assembles_to_the_same_code_and_data, 2)
{
	const char *level = _i ? "-O3" : "-O0";
	struct image before = assemble(grammar_ptx(), level), after;
	unsigned int count = ((const Elf64_Ehdr *)before.data)->e_shnum, compared = 0;
	struct ptx_module *module = parse_grammar();

	after = assemble(module_text(module), level);
	ck_assert_int_eq(((const Elf64_Ehdr *)after.data)->e_shnum, count);
	for (unsigned int i = 0; i < count; i++) {
		const Elf64_Shdr *old = &sections(before)[i], *new = &sections(after)[i];

		if (!(old->sh_flags & SHF_ALLOC))
			continue;
		ck_assert_int_eq(old->sh_size, new->sh_size);
		if (old->sh_type == SHT_PROGBITS) {
			ck_assert(!memcmp(before.data + old->sh_offset, after.data + new->sh_offset,
					  old->sh_size));
			compared++;
		}
	}
	ck_assert_uint_ge(compared, 4);
	ptx_free(module);
}
