// SPDX-License-Identifier: MIT
/* Every space, every way to address it, and what a bad access reports. */
#include "sim/snippet.h"

/* clang-format off */

SNIPPET_TEST(narrow_loads_extend, 0xffffff80 + 0x80 + 0xffff8180 + 0xffffffff, .body = PTX(
	mov.b16 %h1, 0x8180; st.global.u16 [%mem], %h1; bar.sync 0;
	ld.global.s8 %r1, [%mem]; ld.global.u8 %r2, [%mem]; ldu.global.s16 %r3, [%mem];
	ld.s8 %rd1, [%mem+1]; mov.b64 {_, %r4}, %rd1;
	add.u32 %r, %r1, %r2; add.u32 %r, %r, %r3; add.u32 %r, %r, %r4;))

SNIPPET_TEST(narrow_stores_leave_their_neighbours, 0xff34ff00 | t, .body = PTX(
	mad.wide.u32 %rd1, %t, 4, %mem; st.u32 [%rd1], -1;
	cvt.u64.u32 %rd2, %t; st.u8 [%rd1], %rd2; mov.u32 %r1, 0x1234; st.global.b8 [%rd1+2], %r1;
	ld.u32 %r, [%rd1];))

SNIPPET_TEST(vectors_keep_their_order, t + 3000 + 2 * 7 + 9, .body = PTX(
	.reg .v4 .b32 %v; .reg .b128 %q;
	mad.wide.u32 %rd1, %t, 16, %mem; st.global.v4.u32 [%rd1], {%t, 7, 9, 3000};
	ld.global.v4.u32 %v, [%rd1]; ld.global.v2.u32 {_, %r1}, [%rd1];
	ld.global.b128 %q, [%rd1]; mov.b128 {%rd2, %rd3}, %q; cvt.u32.u64 %r2, %rd3;
	add.u32 %r, %v.x, %v.w; add.u32 %r, %r, %v.y; add.u32 %r, %r, %r1; add.u32 %r, %r, %r2;))

SNIPPET_TEST(a_load_may_overwrite_its_address, 5 + t, .body = PTX(
	mad.wide.u32 %rd1, %t, 16, %mem; cvt.u64.u32 %rd2, %t; st.v2.u64 [%rd1], {5, %rd2};
	ld.v2.u64 {%rd1, %rd3}, [%rd1]; add.u64 %rd1, %rd1, %rd3; cvt.u32.u64 %r, %rd1;))

SNIPPET_TEST(an_index_may_be_negative_or_scattered, 63 - t, .threads = 64, .body = PTX(
	mul.wide.u32 %rd1, %t, 4; add.s64 %rd2, %mem, %rd1; st.global.u32 [%rd2], %t; bar.sync 0;
	neg.s32 %r1, %t; mul.wide.s32 %rd3, %r1, 4; add.s64 %rd4, %rd3, %mem;
	ld.global.u32 %r, [%rd4+252];))

SNIPPET_TEST(an_address_outlives_its_index, t + 1, .body = PTX(
	add.u32 %r1, %t, 0; mul.wide.u32 %rd1, %r1, 8; add.s64 %rd2, %mem, %rd1;
	add.u32 %r1, %r1, 1; cvt.u64.u32 %rd3, %r1; st.global.u64 [%rd2], %rd3;
	mad.wide.u32 %rd4, %t, 8, %mem; ld.global.u32 %r, [%rd4];))

SNIPPET_TEST(an_indexed_address_is_also_a_value, 4 * t, .body = PTX(
	mul.wide.u32 %rd1, %t, 4; add.s64 %rd2, %mem, %rd1; st.global.u32 [%rd2], 1;
	sub.s64 %rd3, %rd2, %mem; cvt.u32.u64 %r, %rd3;))

SNIPPET_TEST(static_and_dynamic_shared_are_apart, (t / 64 * 64 + 63 - t % 64) + 1000,
	.threads = 64, .blocks = 5, .shared = 256,
	.top = PTX(.shared .align 4 .b8 fixed[256]; .extern .shared .align 16 .b8 grown[];),
	.body = PTX(
	mov.u32 %r1, %tid.x; mov.u32 %r2, fixed; mad.lo.u32 %r3, %r1, 4, %r2; st.shared.u32 [%r3], %t;
	mov.u64 %rd1, grown; mad.wide.u32 %rd1, %r1, 4, %rd1; st.shared.u32 [%rd1], 1000; bar.sync 0;
	mad.lo.u32 %r3, %r1, -4, %r2; ld.shared.u32 %r4, [%r3+252]; ld.shared.u32 %r5, [grown+8];
	add.u32 %r, %r4, %r5;))

SNIPPET_TEST(a_function_finds_the_shared_memory_of_its_kernel, 11 + 22,
	.top = PTX(
	.shared .u32 unused[100]; .shared .u32 word;
	.func (.reg .u32 %v) get() { ld.shared.u32 %v, [word]; }
	.entry other() { .reg .u32 %v; st.shared.u32 [unused], 1; call (%v), get; }),
	.body = PTX(
	.shared .u32 own; st.shared.u32 [own], 11; st.shared.u32 [word], 22; bar.sync 0;
	call (%r1), get; ld.shared.u32 %r, [own]; add.u32 %r, %r, %r1;))

SNIPPET_TEST(each_lane_may_point_into_another_space, t % 4 == 0 ? 0 : t % 4 == 1 ? 11 : t % 4 == 2 ? t : 33,
	.top = PTX(.const .u32 fixed[2] = {1, 33};), .body = PTX(
	.shared .u32 common; .local .u32 own; .local .u64 table[4];
	st.shared.u32 [common], 11; st.local.u32 [own], %t; bar.sync 0;
	st.local.u64 [table], %mem; cvta.shared.u64 %rd1, common; st.local.u64 [table+8], %rd1;
	cvta.local.u64 %rd1, own; st.local.u64 [table+16], %rd1;
	cvta.const.u64 %rd1, fixed+4; st.local.u64 [table+24], %rd1;
	and.b32 %r1, %t, 3; mov.u64 %rd2, table; mad.wide.u32 %rd2, %r1, 8, %rd2;
	ld.local.u64 %rd3, [%rd2]; ld.u32 %r, [%rd3];))

#define SPACES_OF(pointer) \
	"isspacep.global %p1, " pointer "; isspacep.shared %p2, " pointer ";" \
	"isspacep.local %p3, " pointer "; isspacep.const %p4, " pointer "; shl.b32 %r, %r, 4;" \
	"@%p1 or.b32 %r, %r, 1; @%p2 or.b32 %r, %r, 2; @%p3 or.b32 %r, %r, 4; @%p4 or.b32 %r, %r, 8;"

SNIPPET_TEST(isspacep_tells_the_spaces_apart, 0x1248, .top = PTX(.const .u32 fixed;), .body = PTX(
	.shared .u32 common; .local .u32 own;
	cvta.shared.u64 %rd1, common; cvta.local.u64 %rd2, own; cvta.const.u64 %rd3, fixed;)
	SPACES_OF("%mem") SPACES_OF("%rd1") SPACES_OF("%rd2") SPACES_OF("%rd3"))

SNIPPET_TEST(arguments_have_addresses, 1, .body = PTX(
	mov.u64 %rd1, memory; ld.param.u64 %rd2, [%rd1]; cvta.param.u64 %rd3, %rd1; ld.u64 %rd4, [%rd3];
	setp.eq.u64 %p1, %rd2, %mem; setp.eq.and.u64 %p1, %rd4, %mem, %p1; selp.u32 %r, 1, 0, %p1;))

SNIPPET_TEST(initializers_hold_addresses, 30 + 6 + 6, .top = PTX(
	.global .u32 words[3] = {10, 20, 30}; .const .u32 fixed[2] = {5, 6};
	.global .u64 pointers[3] = {generic(words)+8, generic(fixed)+4, fixed+4};), .body = PTX(
	ld.global.u64 %rd1, [pointers]; ld.u32 %r1, [%rd1]; ld.global.u64 %rd2, [pointers+8];
	ld.u32 %r2, [%rd2]; ld.global.u64 %rd3, [pointers+16]; ld.const.u32 %r3, [%rd3];
	add.u32 %r, %r1, %r2; add.u32 %r, %r, %r3;))

SNIPPET_TEST(copies_fill_with_zeros, t % 3 == 0 ? 0x04030201 : t % 3 == 1 ? 0x0201 : 0, .body = PTX(
	.shared .align 16 .b8 tile[128]; st.global.u32 [%mem], 0x04030201; bar.sync 0;
	mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], -1;
	rem.u32 %r2, %t, 3; setp.eq.u32 %p1, %r2, 1; setp.eq.u32 %p2, %r2, 2;
	@%p1 cp.async.ca.shared.global [%r1], [%mem], 4, 2;
	@!%p1 cp.async.ca.shared.global [%r1], [%mem], 4, %p2;
	cp.async.commit_group; cp.async.wait_group 0; ld.shared.u32 %r, [%r1];))

FAULT_TEST(a_bulk_copy_is_no_larger_than_shared_memory, EFAULT, 700, "*bulk copy of 2048 bytes*",
	.body = PTX(cp.async.bulk.global.global [%mem], [%mem+2048], 2048;))

FAULT_TEST(a_fault_says_who_and_where, EFAULT, 700,
	"kernel test, PTX line 11, block (2,0,0), thread (5,0,0): illegal write of 4 bytes at 0x*, "
	"8 bytes past the end of the allocation of 4096 bytes at 0x*", .blocks = 3,
	.body = "setp.eq.u32 %p1, %t, 69;\n@%p1 st.global.u32 [%mem+4104], 1;")

FAULT_TEST(the_last_of_consecutive_lanes_is_checked, EFAULT, 700,
	"*thread (31,0,0): illegal read*0 bytes past the end*", .threads = 64, .body = PTX(
	and.b32 %r1, %t, 31; mul.wide.u32 %rd1, %r1, 4; add.s64 %rd2, %mem, %rd1;
	ld.global.u32 %r, [%rd2+3972];))

FAULT_TEST(an_access_before_an_allocation_faults, EFAULT, 700, "*4 bytes before the allocation*",
	.body = PTX(ld.u32 %r, [%mem+-4];))

FAULT_TEST(a_null_pointer_faults, EFAULT, 700, "*illegal read of 4 bytes at 0x0,*",
	.body = PTX(mov.u64 %rd1, 0; ld.u32 %r, [%rd1];))

FAULT_TEST(a_vector_must_be_aligned, EFAULT, 716, "*misaligned read of 16 bytes*8 bytes into*",
	.body = PTX(ld.v4.u32 {%r1, %r2, %r3, %r}, [%mem+8];))

FAULT_TEST(shared_memory_has_an_end, EFAULT, 700, "*thread (4,0,0): illegal write*shared memory*",
	.body = PTX(.shared .u32 words[4]; mov.u32 %r1, words; mad.lo.u32 %r1, %t, 4, %r1;
	st.shared.u32 [%r1], 1;))

FAULT_TEST(local_memory_has_an_end, EFAULT, 700, "*illegal read*local memory*",
	.body = PTX(.local .u32 words[4]; mov.u64 %rd1, words; ld.local.u32 %r, [%rd1+16];))

FAULT_TEST(constants_cannot_be_written, EFAULT, 700, "*illegal write*read-only constant memory*",
	.top = PTX(.const .u32 fixed;), .body = PTX(cvta.const.u64 %rd1, fixed; st.u32 [%rd1], 1;))

FAULT_TEST(a_variable_is_named, EFAULT, 700, "*0 bytes past the end of the variable table of 8 *",
	.top = PTX(.global .u32 table[2]; .global .u32 next;),
	.body = PTX(mov.u64 %rd1, table; st.global.u32 [%rd1+8], 1;))

FAULT_TEST(a_shared_address_is_not_global, EFAULT, 700, "*in shared memory and not in global*",
	.body = PTX(.shared .u32 word; cvta.shared.u64 %rd1, word; ld.global.u32 %r, [%rd1];))

/* clang-format on */

TEST(memory_of_another_client_is_out_of_reach)
{
	struct snippet snippet = { .body = "st.u32 [%mem], 1;" };
	struct backend_module *module = snippet_load(&snippet);
	uint32_t *theirs = sim_test_alloc(sim_test_join(snippet.client), 4);
	int err = sim_test_run(snippet.client, module, &(struct sim_launch){ .kernel = "test" },
			       SIM_ARGS(0, ptr_to_u64(theirs)));

	expect_failure(snippet.client, err, EFAULT, 700, "*illegal write*");
	ck_assert_uint_eq(*theirs, 0);
}
