/* SPDX-License-Identifier: MIT */
#ifndef TESTS_PTX_COMMON_H
#define TESTS_PTX_COMMON_H

#include <stdlib.h>
#include <string.h>

#include "ptx/image.h"
#include "support/test.h"

#define HEAD ".version 8.0\n.target sm_90\n.address_size 64\n"
/* The text of @body starts on line 6. */
#define KERNEL(body) HEAD ".entry k() {\n.reg .b32 %r<10>; .reg .pred p;\n" body "\n}"

struct blob {
	char *data;
	size_t size;
};

/* Files of data/. Each call gives a copy of its exact size, so that ASan sees any overrun. */
struct blob grammar_ptx(void);
struct blob lz4_fatbin(void);
struct blob zstd_fatbin(void);
struct blob blob_copy(const void *data, size_t size);

/* These fail the test if they fail. */
struct ptx_module *must_parse(const char *text);
struct ptx_module *parse_grammar(void);
struct blob module_text(const struct ptx_module *module);

/* Seeded by @state, which must not be 0. */
uint64_t next_random(uint64_t *state);

/* A struct ptx_traits without its padding. */
#define TRAITS_BYTES (offsetof(struct ptx_traits, launches) + sizeof(bool))

#endif
