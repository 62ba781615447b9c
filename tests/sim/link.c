// SPDX-License-Identifier: MIT
/* Parts of a link may name each other's functions and variables in any order. */
#include <string.h>

#include "sim/snippet.h"

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"
#define KERNEL(body)                                                          \
	".visible .entry k(.param .u64 out) { .reg .b32 r; .reg .b64 d;" body \
	"ld.param.u64 d, [out]; st.u32 [d], r; }"
#define GIVES(name, value) ".func (.reg .b32 r) " name "() { mov.u32 r, " #value "; }"

/* In each, the kernel stores 7. */
static const char *const links[][2] = {
	{ HEADER ".extern .global .u32 later; .global .u64 p = later;" KERNEL(
		  "ld.global.u64 d, [p]; ld.global.u32 r, [d];"),
	  HEADER ".visible .global .u32 later = 7;" },
	{ HEADER ".weak " GIVES("f", 1) KERNEL("call (r), f;"), HEADER ".visible " GIVES("f", 7) },
	{ HEADER GIVES("f", 7) ".global .u64 table[] = { f };" KERNEL(
		  "ld.global.u64 d, [table]; call (r), d, table;"),
	  HEADER GIVES("f", 1) },
	{ HEADER ".extern .func (.reg .b32 r) other();" KERNEL("call (r), other;"), HEADER
	  ".visible " GIVES("f", 7) ".visible .func (.reg .b32 r) other(); .alias other, f;" },
	{ ".version 8.0 .target sm_90 .address_size 64 .file 1 \"a.cu\" " KERNEL("mov.u32 r, 7;"),
	  HEADER },
};

TEST_LOOP(a_name_leads_to_its_definition, ARRAY_SIZE(links))
{
	struct sim_client *client = sim_test_open(NULL);
	uint32_t *out = sim_test_alloc(client, sizeof(*out));
	struct backend_module *module;
	union {
		struct gpuplex_link link;
		char bytes[1024];
	} image = { .bytes = "" };

	image.link = (struct gpuplex_link){ GPUPLEX_LINK_MAGIC, 2, sizeof(image.link) };
	for (int part = 0; part < 2; part++) {
		uint64_t size = strlen(links[_i][part]);

		memcpy(mempcpy(image.bytes + image.link.size, &size, sizeof(size)), links[_i][part],
		       size);
		image.link.size += sizeof(size) + align_up(size, 8);
	}
	expect_success(client, sim_test_try_load(client, &image, image.link.size, &module));
	expect_success(client, sim_test_run(client, module, &(struct sim_launch){ .kernel = "k" },
					    SIM_ARGS(ptr_to_u64(out))));
	ck_assert_uint_eq(*out, 7);
}
