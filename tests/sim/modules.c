// SPDX-License-Identifier: MIT
/* What loads, what does not, and what a client learns of kernels and of the GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/snippet.h"
#include "support/kernels.h"

#define HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"

static const struct {
	const char *ptx;
	const char *pattern;
} bad_modules[] = {
	{ HEADER ".entry k() { mov.u32 %r1, 0; }", "line 4, column *" },
	{ ".version 8.7\n.target sm_100\n.address_size 64\n", "*for sm_100*-arch=compute_90" },
	{ ".version 6.0\n.target sm_50\n.address_size 32\n", "*32-bit addresses*" },
	{ HEADER ".const .b8 big[65537];", "line 4: big takes constant memory past*" },
	{ HEADER ".entry k() { .shared .b8 big[300000]; st.shared.u8 [big], 0; }",
	  "line 4: big takes the shared memory of k past*" },
	{ HEADER ".extern .shared .align 16777216 .b8 far[]; .entry k() { st.shared.u8 [far], 0; }",
	  "line 4: far takes the shared memory of k past*" },
	{ HEADER ".entry k(.param .b8 big[40000]) { ret; }", "*parameters of k take 40000 bytes*" },
	{ HEADER ".extern .global .u32 lost; .global .u64 p = lost;", "*address of lost*" },
};

TEST_LOOP(a_bad_module_is_refused, ARRAY_SIZE(bad_modules))
{
	struct sim_client *client = sim_test_open(NULL);
	const char *ptx = bad_modules[_i].ptx;
	struct backend_module *module;

	expect_failure(client, sim_test_try_load(client, ptx, strlen(ptx), &module), ENOEXEC, 218,
		       bad_modules[_i].pattern);
}

TEST(machine_code_needs_ptx_beside_it)
{
	struct sim_client *client = sim_test_open(NULL);
	struct image cubin = basic_cubin(), fatbin = basic_fatbin();
	struct backend_module *module;

	expect_failure(client, sim_test_try_load(client, cubin.data, cubin.size, &module), ENOEXEC,
		       209, "*compute_*");
	expect_success(client, sim_test_try_load(client, fatbin.data, fatbin.size, &module));
}

static const struct {
	const char *insn;
	const char *pattern;
} bad_insns[] = {
	{ "wgmma.wait_group.sync.aligned 0;",
	  "*\"wgmma.wait_group.sync.aligned\": *no warpgroup*" },
	{ "barrier.cluster.arrive;", "*no clusters" },
	{ "ld.global.sideways.u32 %r, [%rd];", "*does not know \"sideways\"" },
	{ "ld.global.u32 %r;", "*takes 2 to 3 operands, not 1" },
	{ "ld.global.u64 %r, [%rd];", "*destination is not a register for type .u64" },
	{ "st.global.v2.u32 [%rd], %r;", "*must have 2 elements" },
	{ "mov.u32 %tid.x, 0;", "*destination is not a register*" },
	{ "atom.xor.f32 %r, [%rd], %r;", "*no such atomic operation" },
	{ ".reg .pred %p; suld.b.1d.pred.zero %p, [%rd, {%r}];", "*must move from 1 to 16 bytes" },
	{ "wmma.store.a.sync.row.m16n8k64.f16 [%rd], {%r, %r, %r, %r, %r, %r, %r, %r};",
	  "*do not go together" },
	{ "shape: .callprototype _ (); bra shape;", "*not the right kind of label" },
};

/* Even where it would never be reached, and only in a function that the kernel calls. */
TEST_LOOP(a_bad_instruction_fails_only_its_own_kernel, ARRAY_SIZE(bad_insns))
{
	struct sim_client *client = sim_test_open(NULL);
	struct backend_module *module;
	char ptx[512], pattern[128];

	snprintf(ptx, sizeof(ptx),
		 HEADER ".func f() { .reg .b32 %%r; .reg .b64 %%rd;\n%s }\n"
			".entry bad() { .reg .pred %%p; mov.pred %%p, 0; @%%p call f; }\n"
			".entry good() { ret; }",
		 bad_insns[_i].insn);
	snprintf(pattern, sizeof(pattern), "kernel bad: line 5: %s", bad_insns[_i].pattern);
	module = sim_test_load(client, ptx);
	assert_contains(client->log, "f: line 5: ");
	expect_failure(client,
		       sim_test_run(client, module, &(struct sim_launch){ .kernel = "bad" }, NULL),
		       ENOEXEC, 218, pattern);
	expect_success(client, sim_test_run(client, module,
					    &(struct sim_launch){ .kernel = "good" }, NULL));
}

TEST(a_kernel_is_described)
{
	struct sim_client *client = sim_test_open(NULL);
	struct backend_module *module =
		sim_test_load(client, HEADER
			      ".entry k(.param .u8 a, .param .u64 b, .param .u16 c) .reqntid 8, 4 {"
			      ".shared .u32 s[10]; .local .u32 l[6]; st.shared.u32 [s], 0; }");
	const struct backend_kernel *kernel = sim_test_kernel(module, "k");
	struct sim_launch launch = { .kernel = "k", .block = { 32 } };

	ck_assert_uint_eq(kernel->info.args_size, 18);
	ck_assert_uint_eq(kernel->params[1].offset, 8);
	ck_assert_uint_eq(kernel->info.max_threads, 32);
	ck_assert_uint_eq(kernel->info.static_shared, 40);
	ck_assert_uint_eq(kernel->info.local_size, 24);
	expect_failure(client, sim_test_run(client, module, &launch, SIM_ARGS(0, 0, 0)), EINVAL, 1,
		       "*requires blocks of (8,4,1)*");
}

TEST(each_load_has_its_own_variables_until_it_is_detached)
{
	struct snippet snippet = { .top = ".global .u32 count = 5;",
				   .body = "red.add.u32 [%mem], 1;" };
	struct backend_module *modules[] = { snippet_load(&snippet), snippet_load(&snippet) };
	struct sim_client *client = snippet.client;
	struct sim_launch launch = { .kernel = "test" };
	uint64_t results = ptr_to_u64(sim_test_alloc(client, 4)), count[2], size;

	for (int i = 0; i < 2; i++)
		expect_success(client, sim_backend.global(modules[i], "count", &count[i], &size,
							  &client->why));
	ck_assert_uint_eq(size, 4);
	expect_failure(client, sim_backend.global(modules[0], "other", count, &size, &client->why),
		       ENOENT, 500, "*no variable named \"other\"");

	expect_success(client,
		       sim_test_run(client, modules[0], &launch, SIM_ARGS(results, count[1])));
	ck_assert_uint_eq(*(uint32_t *)u64_to_ptr(count[0]), 5);
	ck_assert_uint_eq(*(uint32_t *)u64_to_ptr(count[1]), 6);
	sim_backend.detach(modules[1]);
	expect_failure(client,
		       sim_test_run(client, modules[0], &launch, SIM_ARGS(results, count[1])),
		       EFAULT, 700, "*illegal atomic access*");
}

/* A decoder that recursed for each loop would overflow its stack. */
TEST(loops_nest_to_any_depth)
{
	enum {
		DEPTH = 20000
	};
	struct snippet snippet = { .threads = 1 };
	char *body;
	size_t size;
	FILE *text = open_memstream(&body, &size);
	int err;

	ck_assert_ptr_nonnull(text);
	fputs("setp.ne.u32 %p1, %t, 0;", text);
	for (int i = 0; i < DEPTH; i++)
		fprintf(text, "l%d: add.u32 %%r, %%r, 1;", i);
	for (int i = DEPTH; i--;)
		fprintf(text, "@%%p1 bra l%d;", i);
	ck_assert_int_eq(fclose(text), 0);
	snippet.body = body;
	err = snippet_run(&snippet);
	free(body);
	expect_success(snippet.client, err);
	ck_assert_uint_eq(snippet.results[0], DEPTH);
}

/* Each of some kernels, or of some branches, names one list of thousands. */
static const struct {
	const char *start, *entry, *middle, *user, *end;
} squares[] = {
	{ ".func hub() {", ".shared .b8 s%1$d[0]; st.shared.u8 [s%1$d], 0;", "}",
	  ".entry k%d() { call hub; }", "" },
	{ ".entry k() { list: .branchtargets L", ", L", ";", "brx.idx %d, list;", "L: ret; }" },
};

TEST_LOOP(a_small_module_cannot_take_gigabytes_to_compile, ARRAY_SIZE(squares))
{
	struct sim_client *client = sim_test_open(NULL);
	struct backend_module *module;
	char *ptx;
	size_t size;
	FILE *text = open_memstream(&ptx, &size);

	ck_assert_ptr_nonnull(text);
	fprintf(text, HEADER "%s", squares[_i].start);
	for (int i = 0; i < 9000; i++)
		fprintf(text, squares[_i].entry, i);
	fputs(squares[_i].middle, text);
	for (int i = 0; i < 9000; i++)
		fprintf(text, squares[_i].user, i);
	fputs(squares[_i].end, text);
	ck_assert_int_eq(fclose(text), 0);
	expect_failure(client, sim_test_try_load(client, ptx, size, &module), E2BIG, 0,
		       "the simulator follows at most*");
	free(ptx);
}

TEST(a_program_is_charged_for_its_constants)
{
	struct sim_client *client = sim_test_open(NULL);
	struct backend_program *program;
	char ptx[32 * KIB], *at = stpcpy(ptx, HEADER ".entry k() { .reg .b64 d;"), *log = NULL;

	for (int i = 0; i < 1500; i++)
		at += sprintf(at, "mov.b64 d, %d;", i);
	at = stpcpy(at, "}");
	expect_success(client, sim_backend.compile(client->be, ptx, at - ptx, &program, &log,
						   &client->why));
	/* Each has a copy for every lane. */
	ck_assert_uint_gt(program->size, 1500 * 32 * sizeof(uint64_t));
	sim_backend.program_free(program);
}

TEST(gpus_are_as_configured)
{
	struct backend_config config = { .sim = { .gpus = 2, .arch = 86, .memory = GIB } };
	struct gpuplex_ioc_gpu gpus[2] = { 0 };
	struct detail why;

	ck_assert_int_eq(sim_backend.probe(&config, gpus, &why), 2);
	ck_assert_int_ne(memcmp(gpus[0].uuid, gpus[1].uuid, sizeof(gpus[0].uuid)), 0);
	ck_assert_uint_eq(gpus[1].memory, GIB);
	ck_assert_uint_eq(gpus[1].max_shared, 99 * KIB);
	ck_assert_int_eq(gpus[1].attributes[76], 6);

	config.sim.arch = 85;
	ck_assert_int_eq(sim_backend.probe(&config, gpus, &why), -EINVAL);
	assert_contains(why.abi.message, "no arch 85");
}
