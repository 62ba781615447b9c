// SPDX-License-Identifier: MIT
/* What a guarded kernel can reach, as its client's memory comes and goes. */
#include <stdio.h>

#include "guard/rig.h"
#include "util/embed.h"

#define BIG (4 * MIB)

EMBED(runtime_fatbin, "tests/kernels/runtime.fatbin");

static struct batch batch;
static struct raw raw, neighbour;

static int store(struct raw *client, uint64_t address, uint32_t value)
{
	batch_launch_on(&batch, raw_basic(client, "store"), 1, 1, address, value);
	return raw_run(client, &batch);
}

TEST(freed_memory_cannot_fault_or_reach_its_next_owner)
{
	uint64_t freed, theirs;

	guarded_connect(&raw, guard_daemon());
	guarded_connect(&neighbour, guard_daemon());
	raw_basic(&raw, "store");
	freed = raw_alloc(&raw, 256 * MIB);
	raw_alloc(&raw, BIG);
	assert_ok(raw_free(&raw, freed));
	/* That makes the worker give up what it keeps for reuse. */
	assert_errno(IOCTL(&raw, MEM_ALLOC, mem_alloc, .size = raw.attach.device_size), ENOMEM);
	theirs = raw_alloc(&neighbour, BIG);
	assert_ok(store(&raw, freed, 7));
	assert_ok(store(&raw, freed + 255 * MIB, 7));
	ck_assert_uint_eq(raw_peek(&neighbour, theirs), 0);
	assert_errno(store(&raw, freed + 512 * MIB, 7), EFAULT);
	assert_works(&neighbour);
}

TEST(a_destroyed_host_buffer_is_out_of_reach)
{
	struct buffer first, second;

	guarded_connect(&raw, guard_daemon());
	first = raw_buffer(&raw, 4 * KIB);
	second = raw_buffer(&raw, 4 * KIB);
	assert_ok(store(&raw, first.address, 7));
	assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy, .handle = first.handle));
	assert_ok(store(&raw, second.address, 8));
	ck_assert_uint_eq(second.words[0], 8);
	assert_errno(store(&raw, first.address, 9), EFAULT);
	ck_assert_uint_eq(first.words[0], 7);
}

TEST(a_shared_buffer_is_within_reach)
{
	struct gpuplex_ioc_mem_export export = { 0 };
	struct gpuplex_ioc_mem_import import = { 0 };

	guarded_connect(&raw, guard_daemon());
	guarded_connect(&neighbour, guard_daemon());
	export.address = raw_alloc(&neighbour, BIG);
	assert_ok(raw_ioctl(&neighbour, GPUPLEX_IOC_MEM_EXPORT, &export));
	import.token = export.token;
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_MEM_IMPORT, &import));
	assert_ok(store(&raw, import.address + BIG - 4, 7));
	ck_assert_uint_eq(raw_peek(&neighbour, export.address + BIG - 4), 7);
}

/* Waits, for 8 s at most, for a pointer to come in the host buffer. */
static const struct snippet follower = {
	"follower",
	"@!one bra done; st.volatile.u32 [host+4], 1; mov.u64 d1, %globaltimer;"
	"again: mov.u64 d2, %globaltimer; sub.u64 d2, d2, d1; setp.lt.u64 p0, d2, 8000000000;"
	"ld.volatile.u64 d0, [host+8]; setp.eq.and.u64 p0, d0, 0, p0; @p0 bra again;"
	"st.global.u32 [d0], 7; done:",
	0,
	0,
	NULL,
};

TEST(a_running_kernel_reaches_what_is_allocated_meanwhile)
{
	struct tenant tenant;
	uint64_t fence, late;

	tenant_start(&tenant, guard_daemon(), snippets_ptx(&follower, 1), 0);
	tenant_add(&tenant, &batch, follower.name);
	fence = raw_queue(&tenant.raw, tenant.raw.stream, &batch);
	EVENTUALLY(LOAD(tenant.host.words[1]));
	late = raw_alloc(&tenant.raw, 128 * MIB) + 127 * MIB;
	STORE(*(uint64_t *)&tenant.host.words[2], late);
	assert_ok(raw_wait(&tenant.raw, tenant.raw.stream, fence));
	ck_assert_uint_eq(raw_peek(&tenant.raw, late), 7);
}

TEST(each_client_has_its_own_variables)
{
	uint32_t ours, theirs, step = 50;
	uint64_t counter;

	guarded_connect(&raw, guard_daemon());
	guarded_connect(&neighbour, guard_daemon());
	ours = raw_load(&raw, globals_ptx());
	theirs = raw_load(&neighbour, globals_fatbin());
	counter = raw_global(&raw, ours, "counter").address;
	ck_assert_uint_lt(counter - raw.attach.device_base, raw.attach.device_size);
	raw_upload(&raw, raw_global(&raw, ours, "steps").address + 4, &step, sizeof(step));
	ck_assert_uint_eq(run_count(&raw, ours, 1), 150);
	ck_assert_uint_eq(run_count(&neighbour, theirs, 1), 102);
	ck_assert_uint_eq(raw_peek(&raw, counter), 150);

	batch_launch_on(&batch, raw_kernel(&raw, ours, "count").handle, 1, 1, counter, 4);
	assert_errno(raw_run(&raw, &batch), EFAULT);
	assert_contains(raw_why.abi.message, "in const memory");
}

static const char pointing_ptx[] = PTX_HEAD
	".const .align 4 .u32 pair[2] = { 3, 4 };\n"
	".global .u64 second = generic(pair) + 4;\n"
	".entry add(.param .u64 out, .param .u32 offset) {\n"
	".reg .b64 a, b; .reg .b32 x, y;\n"
	"ld.global.u64 a, [second]; ld.u32 x, [a];\n"
	"mov.u64 a, pair; cvta.const.u64 a, a; ld.param.u32 b, [offset]; add.u64 a, a, b;\n"
	"ld.u32 y, [a]; mad.lo.u32 x, x, 10, y; ld.param.u64 a, [out]; st.u32 [a], x; }\n";

TEST(generic_pointers_reach_constants_for_reading)
{
	uint32_t module;
	uint64_t out;

	guarded_connect(&raw, guard_daemon());
	module = raw_load(&raw, (struct image){ pointing_ptx, strlen(pointing_ptx) });
	out = raw_alloc(&raw, 4);
	batch_launch_on(&batch, raw_kernel(&raw, module, "add").handle, 1, 1, out, 0);
	assert_ok(raw_run(&raw, &batch));
	ck_assert_uint_eq(raw_peek(&raw, out), 43);
	assert_errno(store(&raw, raw_global(&raw, module, "pair").address, 5), EFAULT);
}

TEST(printf_and_the_heap_work)
{
	struct gpuplex_ioc_text text = { .source = GPUPLEX_TEXT_OUTPUT };
	struct gpuplex_ioc_kernel formats;
	struct buffer data;
	uint32_t module;

	guarded_connect(&raw, guard_daemon());
	module = raw_load(&raw, (struct image){ runtime_fatbin, EMBED_SIZE(runtime_fatbin) });
	data = raw_buffer(&raw, 4 * KIB);
	formats = raw_kernel(&raw, module, "formats");
	ck_assert(formats.info.flags & GPUPLEX_KERNEL_PRINTS);
	ck_assert(formats.info.params == 2 && formats.info.args_size == 12);
	batch_launch_on(&batch, formats.handle, 1, 1, data.address, 7);
	batch_launch_on(&batch, raw_kernel(&raw, module, "take").handle, 2, 64, data.address, 99);
	batch_launch_on(&batch, raw_kernel(&raw, module, "give").handle, 2, 64, data.address, 99);
	assert_ok(raw_run(&raw, &batch));
	for (size_t i = 0; i < 128; i++)
		ck_assert_uint_eq(data.words[2 * i], 1);
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TEXT, &text));
	ck_assert_str_eq(text.data, "-7     7 a  | -7696581394432 h 2.33 7.000000e+10|local7 lit "
				    "      1 0xabc 100%\n");
}

/* Each thread keeps @words words from memory in registers, which leaves few for the checks. */
static struct image hungry_ptx(unsigned int words)
{
	static char text[16 * KIB];
	FILE *out = fmemopen(text, sizeof(text), "w");

	ck_assert_ptr_nonnull(out);
	fputs(PTX_HEAD
	      ".entry hungry(.param .u64 p) { .reg .b64 d; .reg .b32 r<99>; ld.param.u64 d, [p];\n",
	      out);
	for (unsigned int i = 0; i < 2 * words; i++) {
		if (i < words)
			fprintf(out, "ld.volatile.global.u32 r%u, [d+%u];\n", i, 4 * i);
		else
			fprintf(out,
				"ld.volatile.global.u64 d, [d+1024]; st.volatile.global.u32 [d], r%u;\n",
				i - words);
	}
	fputs("}", out);
	ck_assert_int_eq(fclose(out), 0);
	return (struct image){ text, strlen(text) };
}

TEST(checks_do_not_cost_a_kernel_its_largest_blocks)
{
	struct image image;

	if (backend_is("sim"))
		test_skip("the simulator's registers do not limit a block");
	image = hungry_ptx(56);
	guarded_connect(&raw, guard_daemon());
	raw_connect(&neighbour, guard_daemon());
	ck_assert_uint_eq(
		raw_kernel(&neighbour, raw_load(&neighbour, image), "hungry").info.max_threads,
		1024);
	ck_assert_uint_eq(raw_kernel(&raw, raw_load(&raw, image), "hungry").info.max_threads, 1024);
}

TEST(a_cooperative_grid_meets)
{
	const char *start = strstr(groups_ptx().data, ".visible .entry grid_rotate");
	static char text[16 * KIB];
	struct buffer data;
	uint32_t module;

	/* The module's other kernel has clusters. */
	snprintf(text, sizeof(text), PTX_HEAD "%s", start);
	guarded_connect(&raw, guard_daemon());
	module = raw_load(&raw, (struct image){ text, strlen(text) });
	data = raw_buffer(&raw, 4 * KIB);
	for (uint32_t i = 0; i < 4; i++)
		data.words[i] = i;
	for (int i = 0; i < 3; i++)
		batch_launch(&batch, raw_kernel(&raw, module, "grid_rotate").handle, 4, 32,
			     &data.address, sizeof(data.address))
			->flags = GPUPLEX_LAUNCH_COOPERATIVE;
	assert_ok(raw_run(&raw, &batch));
	for (uint32_t i = 0; i < 4; i++)
		ck_assert_uint_eq(data.words[i], (i + 3) % 4);
}
