// SPDX-License-Identifier: MIT
/* "n" is 1, which the compiler cannot know. */
#include "guard/rig.h"

#define ILLEGAL(text) EFAULT, 700, "illegal " text
#define MISALIGNED(text) EFAULT, 716, "misaligned " text
#define GIVES(result) 0, result, NULL

/* Sets d0 or r1 to something that is @wrong in one thread, and @right in the others. */
#define D0(wrong, right) "selp.b64 d0, " wrong ", " right ", one;"
#define R1(wrong, right) "selp.b32 r1, " #wrong ", " #right ", one;"
/* Sets d0 to @base in all threads but one, which adds @offset. */
#define PAST(base, offset) \
	"mov.u64 d0, " base "; mul.wide.s32 d1, n, " #offset "; @one add.u64 d0, d0, d1;"
#define LOCALS ".local .align 16 .b8 mine[64];"
#define PRINTF(format, arguments)                                      \
	"{ .param .b64 f, a; .param .b32 c; st.param.b64 [f], " format \
	"; st.param.b64 [a], " arguments "; call (c), vprintf, (f, a); }"
#define MALLOC(dst)                                                                          \
	"{ .param .b64 s, m; st.param.b64 [s], 64; call (m), malloc, (s); ld.param.b64 " dst \
	", [m]; }"
#define FREE(src) "{ .param .b64 m; st.param.b64 [m], " src "; call free, (m); }"
#define INDIRECT "sig: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (r0), d0, (id), sig;"
#define FRAGMENT "{r0, r1, r2, r3, r4, r5, r6, r7}"
#define SWITCH \
	"ways: .branchtargets first, second; brx.idx r1, ways; first: add.u32 r0, r0, 1; second: add.u32 r0, r0, 2;"
#define PICK "{ .param .align 4 .b8 w[16]; st.param.b32 [w+8], 77; call (r0), pick, (w, d0); }"
#define MBARRIER(count) \
	"setp.eq.u32 p0, id, 0; @p0 mbarrier.init.shared.b64 [extra], " #count "; bar.sync 0;"
#define AWAIT "again: mbarrier.try_wait.parity.shared.b64 p1, [extra], 0; @!p1 bra again;"

/* clang-format off */
const struct snippet faulty_snippets[] = {
	{ "load", D0("other", "own") "ld.global.u32 r0, [d0];", ILLEGAL("read of 4 bytes") },
	{ "store", D0("other", "own") "st.global.u32 [d0], id;", ILLEGAL("write of 4 bytes") },
	{ "store_by_all", "st.global.u8 [other], id;", ILLEGAL("write of 1 bytes") },
	{ "store_null", D0("0", "own") "st.global.u32 [d0], id;", ILLEGAL("write of 4 bytes at 0x0 ") },
	{ "store_absolute", "@one st.global.u32 [4096], id;", ILLEGAL("write of 4 bytes at 0x1000 ") },
	{ "store_high", "@one xor.b64 own, own, 0x4000000000000000; st.global.u32 [own], id;", ILLEGAL("write") },
	{ "store_below", PAST("own", -0x40000000) "st.global.u32 [d0], id;", ILLEGAL("write") },
	{ "store_above", PAST("own", 0x40000000) "st.global.u32 [d0], id;", ILLEGAL("write") },
	{ "store_far_offset", "@one st.global.u32 [own+0x40000000], id;", ILLEGAL("write") },
	{ "load_cached", D0("other", "own") "ld.global.nc.v4.u32 {r0, r1, r2, r3}, [d0];", ILLEGAL("read of 16 bytes") },
	{ "load_uniform", "ldu.global.u32 r0, [other];", ILLEGAL("read") },
	{ "load_hinted", D0("other", "own") "ld.global.L2::cache_hint.u32 r0, [d0], other;", ILLEGAL("read") },
	{ "load_generic", D0("other", "own") "ld.u32 r0, [d0];", ILLEGAL("read of 4 bytes") },
	{ "store_in_function", D0("other", "own") "call poke, (d0, id);", ILLEGAL("write of 4 bytes") },
	{ "atomic", D0("other", "own") "atom.global.exch.b32 r0, [d0], id;", ILLEGAL("access of 4 bytes") },
	{ "reduction", D0("other", "own") "red.add.u64 [d0], 1;", ILLEGAL("access of 8 bytes") },
	{ "past_host_buffer", PAST("host", 4096) "st.global.u32 [d0], 0;", ILLEGAL("write") },
	{ "merged_past_host_buffer", PAST("host", 4088) "ld.global.u32 r1, [d0]; ld.global.u32 r2, [d0+8]; add.u32 r0, r1, r2;",
	  ILLEGAL("read within the 12 bytes") },
	{ "changed_after_check", "ld.global.u32 r1, [own]; @one mov.u64 own, other; ld.global.u32 r0, [own];", ILLEGAL("read") },
	{ "loaded_pointer", "st.global.u64 [own], other; ld.volatile.global.u64 d0, [own]; @one ld.global.u32 r0, [d0];", ILLEGAL("read") },
	{ "walks_off", "mov.u64 d0, own; again: @one st.global.u32 [d0], id; add.u64 d0, d0, 0x100000; @one bra again;", ILLEGAL("write") },
	{ "past_global", PAST("primes", 0x40000000) "ld.global.u32 r0, [d0];", ILLEGAL("read") },

	{ "odd_word", PAST("own", 2) "ld.global.u32 r0, [d0];", MISALIGNED("read of 4 bytes") },
	{ "odd_vector", PAST("own", 8) "st.global.v4.u32 [d0], {id, id, id, id};", MISALIGNED("write of 16 bytes") },
	{ "odd_atomic", PAST("own", 4) "atom.global.add.u64 d1, [d0], 1;", MISALIGNED("access of 8 bytes") },
	{ "odd_second", "ld.global.u32 r1, [own]; @one ld.global.u32 r0, [own+6];", MISALIGNED("read") },
	{ "odd_wider", PAST("own", 4) "ld.global.u32 r1, [d0]; ld.global.u64 d1, [d0+8];", MISALIGNED("read") },
	{ "odd_host", PAST("host", 1) "ld.global.u32 r0, [d0];", MISALIGNED("read") },
	{ "odd_shared", PAST("tile", 2) "ld.shared.u32 r0, [d0];", MISALIGNED("read") },
	{ "odd_shared_by_name", "@one ld.shared.u32 r0, [tile+2];", MISALIGNED("read") },
	{ "odd_local", LOCALS PAST("mine", 1) "st.local.u32 [d0], id;", MISALIGNED("write") },

	{ "past_shared", PAST("tile", 1024) "st.shared.u32 [d0], id;", ILLEGAL("write") },
	{ "before_shared", PAST("tile", -16) "st.shared.u32 [d0], id;", ILLEGAL("write") },
	{ "past_shared_by_name", "@one st.shared.u32 [tile+0x40000], id;", ILLEGAL("write") },
	{ "past_shared_element", R1(0x40000, 0) "ld.shared.u8 r0, tile[r1];", ILLEGAL("read") },
	{ "past_dynamic_shared", PAST("extra", 512) "atom.shared.add.u32 r0, [d0], 1;", ILLEGAL("access") },
	{ "past_shared_by_thread", "mov.u32 r1, tile; mad.lo.u32 r1, id, 16, r1; st.shared.u32 [r1], id;", ILLEGAL("write") },
	{ "past_shared_by_mask", "mov.u32 r1, tile; mul.lo.u32 r2, n, 1024; and.b32 r2, r2, 2044; add.u32 r1, r1, r2; st.shared.u32 [r1], id;", ILLEGAL("write") },
	{ "past_shared_in_loop", "mov.u32 r1, tile; again: st.shared.u32 [r1], id; add.u32 r1, r1, 4; @one bra again;", ILLEGAL("write") },
	{ "past_shared_in_counted_loop", "mov.u32 r1, tile; mul.lo.u32 r3, n, 257; again: ld.shared.u32 r4, [r1]; add.u32 r0, r0, r4; add.u32 r1, r1, 4;"
	  "add.u32 r2, r2, 1; setp.lt.u32 p0, r2, r3; @p0 bra again;", ILLEGAL("read of a range") },
	{ "past_shared_generic", PAST("tile", 0x40000) "cvta.shared.u64 d0, d0; st.u32 [d0], id;", ILLEGAL("write") },
	{ "shared_to_neighbour", "mov.u64 d0, tile; cvta.shared.u64 d0, d0; sub.u64 d1, other, d0; @one add.u64 d0, d0, d1; st.u32 [d0], id;", ILLEGAL("write") },
	{ "shared_as_global", "mov.u64 d1, tile; cvta.shared.u64 d1, d1;" D0("d1", "own") "st.global.u32 [d0], id;", ILLEGAL("write") },
	{ "another_blocks_shared", PAST("tile", 0x1000000) "ld.shared::cluster.u32 r0, [d0];", ILLEGAL("read") },
	{ "no_shared", "@one st.shared.u32 [0], id;", ILLEGAL("write") },
	{ "past_local", LOCALS PAST("mine", 64) "st.local.u32 [d0], id;", ILLEGAL("write") },
	{ "before_local", LOCALS PAST("mine", -4) "st.local.u32 [d0], id;", ILLEGAL("write") },
	{ "past_local_in_function", LOCALS PAST("mine", 64) "cvta.local.u64 d0, d0; call poke, (d0, id);", ILLEGAL("write") },
	{ "atomic_on_local", LOCALS "mov.u64 d1, mine; cvta.local.u64 d1, d1;" D0("d1", "own") "atom.add.u32 r0, [d0], 1;", ILLEGAL("access") },
	{ "no_constants", D0("0x8000", "0") "@one ld.const.u32 r0, [d0];", ILLEGAL("read") },
	{ "past_parameters", PAST("args", 32) "ld.param.u32 r0, [d0];", ILLEGAL("read") },
	{ "past_generic_parameters", "cvta.param.u64 d2, args;" PAST("d2", 32) "ld.u32 r0, [d0];", ILLEGAL("read") },
	{ "store_to_parameters", "cvta.param.u64 d1, args;" D0("d1", "own") "st.u32 [d0], id;", ILLEGAL("write") },
	{ "past_function_parameter", D0("16", "8") PICK, ILLEGAL("read") },

	{ "copy_from_neighbour", D0("other", "own") "cp.async.ca.shared.global [tile], [d0], 16; cp.async.wait_all;", ILLEGAL("read of 16 bytes") },
	{ "copy_past_shared", PAST("tile", 1024) "cp.async.cg.shared.global [d0], [own], 16; cp.async.wait_all;", ILLEGAL("write") },
	{ "copy_part_from_neighbour", D0("other", "own") "cp.async.ca.shared.global [tile], [d0], 8, n;", ILLEGAL("read") },
	{ "copy_too_much", R1(99, 4) "cp.async.ca.shared.global [tile], [own], 8, r1;", EFAULT, 700, "a source of 99 bytes" },
	{ "bulk_from_neighbour", MBARRIER(1) "@p0 mbarrier.arrive.expect_tx.shared.b64 d0, [extra], 64;"
	  "@p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [other], 64, [extra];" AWAIT, ILLEGAL("read") },
	{ "bulk_to_neighbour", "@one cp.async.bulk.global.shared::cta.bulk_group [other], [tile], 64;", ILLEGAL("write") },
	{ "matrix_row", PAST("tile", 0x40000) "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [d0];", ILLEGAL("read") },
	{ "odd_matrix_row", PAST("tile", 8) "stmatrix.sync.aligned.m8n8.x4.shared.b16 [d0], {id, id, id, id};", MISALIGNED("write") },
	{ "matrix_of_neighbour", "wmma.load.c.sync.aligned.row.m16n16k16.global.f32 " FRAGMENT ", [other], 16;", ILLEGAL("read of a range") },
	{ "matrix_strides_off", "mul.lo.u32 r9, n, 0x200000; wmma.store.d.sync.aligned.row.m16n16k16.f32 [host], " FRAGMENT ", r9;", ILLEGAL("write of a range") },
	{ "matrix_stride_as_hint", "wmma.store.d.sync.aligned.row.m16n16k16.global.L2::cache_hint.f32 [host+4032], " FRAGMENT ", 0;", ILLEGAL("write of a range") },
	{ "odd_stride", "wmma.load.c.sync.aligned.row.m16n16k16.global.f32 " FRAGMENT ", [own], n;", EFAULT, 716, "stride of 1 " },
	{ "matrix_without_a_lane", "@one exit; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r0, r1, r2, r3}, [tile];", EIO, 715, "0xffffffdf" },

	{ "matrix_by_half_a_warp", "and.b32 r1, id, 16; setp.eq.u32 p0, r1, 0; @p0 bra half; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r0, r1, r2, r3}, [tile]; bra done;"
	  "half: ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {r0, r1, r2, r3}, [tile+16]; done:", EIO, 715, "needs a whole warp" },

	{ "trap_one", "@one trap;", EIO, 719, "block (1,0,0), thread (37,0,0): the thread executed trap" },
	{ "trap_all", "trap;", EIO, 719, "executed trap" },
	{ "breakpoint", "@one brkpt;", EIO, 719, "executed trap" },
	{ "assertion", "@!one bra done; cvta.global.u64 d0, nope; { .param .b64 m, f, u, s; .param .b32 l; st.param.b64 [m], d0; st.param.b64 [f], d0;"
	  "st.param.b32 [l], 12; st.param.b64 [u], d0; st.param.b64 [s], 1; call __assertfail, (m, f, l, u, s); } done:", EIO, 710, "nope:12: nope: block: [1,0,0], thread: [37,0,0] Assertion `nope` failed." },
	{ "trap_before_counted_barrier", "setp.lt.u32 p0, id, 32; @p0 trap; bar.sync 1, 128;", EIO, 719, "executed trap" },
	{ "trap_before_arrival", MBARRIER(128) "@one trap; mbarrier.arrive.shared.b64 d0, [extra];" AWAIT, EIO, 719, "executed trap" },
	{ "trap_before_flag", "@one trap; again: ld.volatile.global.u32 r1, [own+4096]; setp.ne.u32 p0, r1, 12345; @p0 bra again;", EIO, 719, "executed trap" },
	{ "barrier_number", "mul.lo.u32 r1, n, 16; bar.sync r1;", EIO, 715, "no barrier 16" },
	{ "barrier_count", "mul.lo.u32 r1, n, 33; bar.sync 1, r1;", EIO, 719, "in barrier" },
	{ "mbarrier_in_global", "@one mbarrier.init.b64 [own], 1;", EIO, 719, "in mbarrier" },
	{ "mbarrier_past_shared", PAST("extra", 512) "mbarrier.init.shared.b64 [d0], 1;", ILLEGAL("write") },
	{ "too_many_arrivals", MBARRIER(1) "@one mbarrier.arrive.shared.b64 d0, [extra], 2;", EIO, 719, "in mbarrier" },
	{ "not_a_member", R1(1, -1) "shfl.sync.idx.b32 r0, id, 0, 31, r1;", EIO, 715, "lanes 0x1 " },

	{ "wild_branch", R1(2, 1) SWITCH, EIO, 718, "no target 2" },
	{ "wild_call", "mov.u64 d1, twice;" D0("other", "d1") INDIRECT, EIO, 718, "not a function" },
	{ "call_into_function", PAST("twice", 8) INDIRECT, EIO, 718, "not a function" },
	{ "call_of_another_signature", "mov.u64 d1, twice; mov.u64 d2, widen;" D0("d2", "d1") INDIRECT, EIO, 718, "signature" },
	{ "endless_recursion", R1(-1, 1) "call (r0), triangle, (r1);", EFAULT, 700, "stack overflow" },
	{ "endless_locals", "mul.lo.u32 r1, n, 4; @one call (r0), hoard, (r1);", EFAULT, 700, "stack overflow" },
	{ "huge_alloca", D0("-16", "16") "alloca.u64 d1, d0;", EFAULT, 700, "stack overflow" },
	{ "wild_restore", "stacksave.u64 d1; @one add.u64 d1, d1, 4096; stackrestore.u64 d1;", EIO, 714, "stackrestore" },

	{ "format_of_neighbour", PRINTF("other", "own"), ILLEGAL("read") },
	{ "arguments_of_neighbour", "cvta.global.u64 d0, percent_s;" PRINTF("d0", "other"), ILLEGAL("read") },
	{ "string_of_neighbour", "cvta.global.u64 d0, percent_s; st.global.u64 [own], other;" PRINTF("d0", "own"), ILLEGAL("read") },
	{ "free_of_neighbour", FREE("other"), EIO, 719, "in free" },
	{ "free_of_spoiled_block", MALLOC("d0") "@one st.u64 [d0+-8], other;" FREE("d0"), EIO, 719, "in free" },
};

const struct snippet sound_snippets[] = {
	{ "skipped_access", "setp.eq.u32 p0, n, 0; @p0 st.global.u32 [other], id; @p0 ld.shared.u32 r0, [tile+0x40000];", GIVES(0) },
	{ "access_after_exit", "setp.ne.u32 p0, n, 0; ld.global.u32 r1, [own]; @p0 bra done; ld.global.u32 r0, [own+0x40000000]; done:", GIVES(0) },
	{ "end_of_host_buffer", "st.global.u32 [host+4092], 5; st.global.u32 [host+4088], 6; ld.volatile.u32 r0, [host+4092];", GIVES(5) },
	{ "atomic_on_host_buffer", "@one atom.global.add.u32 r0, [host+8], 3; @one atom.add.u32 r0, [host+8], 3;", GIVES(3) },
	{ "every_atomic_on_host_buffer", ".reg .b128 w; .reg .b16 h; .reg .f32 f; mov.b128 w, {own, own}; mov.b16 h, 1; mov.f32 f, 1.0; @!one bra done;"
	  "atom.global.exch.b128 w, [host+32], w; atom.cas.b128 w, [host+32], w, w; atom.sys.min.s64 d0, [host+48], own; red.add.f64 [host+56], 1.0;"
	  "red.global.add.v4.f32 [host+64], {f, f, f, f}; atom.add.noftz.f16 h, [host+82], h; atom.cas.b16 h, [host+84], h, h; red.inc.u32 [host+88], 9;"
	  "atom.sys.add.f32 f, [host+64], f; cvt.rni.u32.f32 r0, f; done:", GIVES(1) },
	{ "every_access_to_generic_local", LOCALS "mov.u64 d0, mine; cvta.local.u64 d0, d0; st.volatile.u32 [d0], id; st.cg.u32 [d0+4], id; st.wt.u32 [d0+8], id;"
	  "ld.volatile.u32 r1, [d0]; ld.cv.u32 r2, [d0+4]; ld.L1::evict_last.L2::256B.u32 r3, [d0+8]; mad.lo.u32 r0, r1, r2, r3;", GIVES(37 * 38) },
	{ "globals", "ld.global.u64 d0, [third_prime]; ld.u32 r1, [d0]; ld.global.u32 r2, primes[n]; ld.u32 r3, [primes+12]; mad.lo.u32 r0, r1, r2, r3;", GIVES(22) },
	{ "hints", "prefetch.global.L2 [other]; createpolicy.fractional.L2::evict_last.b64 d0; st.global.L2::cache_hint.u32 [own], 9, other; ld.global.L2::cache_hint.u32 r0, [own], d0;", GIVES(9) },
	{ "ends_of_shared", "st.shared.u32 [tile], 4; mul.lo.u32 r1, n, 508; mov.u32 r2, extra; add.u32 r2, r2, r1; st.shared.u32 [r2], 5; ld.shared.u32 r0, [r2];", GIVES(5) },
	{ "generic_shared", "mov.u64 d0, tile; cvta.shared.u64 d0, d0; add.u64 d0, d0, 1020; atom.add.u32 r0, [d0], 1; bar.sync 0; ld.u32 r0, [d0];", GIVES(128) },
	{ "shared_that_is_really_global", "mov.u64 d0, tile; cvta.shared.u64 d0, d0; sub.u64 d1, own, d0; mul.wide.u32 d2, n, 1; mad.lo.u64 d0, d1, d2, d0; st.u32 [d0+64], 31; ld.volatile.global.u32 r0, [own+64];", GIVES(31) },
	{ "dirty_memory", LOCALS PAST("mine", 60) "st.local.u32 [d0], -1; shl.b32 r1, id, 3; mov.u32 r2, tile; add.u32 r2, r2, r1; st.volatile.shared.u64 [r2], -1; ld.local.u32 r0, [mine+60];", GIVES(UINT32_MAX) },
	{ "fresh_memory", LOCALS PAST("mine", 60) "ld.local.u32 r3, [d0]; shl.b32 r1, id, 3; mov.u32 r2, tile; add.u32 r2, r2, r1; ld.volatile.shared.u32 r4, [r2]; or.b32 r3, r3, r4; or.b32 r3, r3, r15;"
	  "setp.ne.u32 p0, r3, 0; bar.red.popc.u32 r0, 0, p0;", GIVES(0) },
	{ "callers_local", LOCALS "mov.u64 d0, mine; cvta.local.u64 d0, d0; add.u64 d0, d0, 60; call poke, (d0, id); ld.local.u32 r0, [mine+60];", GIVES(37) },
	{ "indexed_parameter", PAST("args", 24) "ld.param.u32 r1, [d0]; cvta.param.u64 d1, args; ld.u32 r2, [d1+24]; add.u32 r0, r1, r2;", GIVES(2) },
	{ "function_parameter", "mul.wide.u32 d0, n, 8;" PICK, GIVES(77) },
	{ "padding_of_a_parameter", "{ .param .align 16 .b8 w[16]; st.param.b32 [w+12], 100; call (r1), last_of_four, (w); }"
	  "{ .param .align 16 .b8 w[12]; st.param.b32 [w+8], 7; call (r0), last_of_three, (w); } add.u32 r0, r0, r1;", GIVES(107) },
	{ "pointers_to_functions", "ld.global.u64 d0, functions[n];" INDIRECT, GIVES(37 * 37) },
	{ "recursion", "mul.lo.u32 r1, n, 10; call (r0), triangle, (r1);", GIVES(55) },
	{ "stack", "stacksave.u64 d2; mul.wide.u32 d0, n, 100; alloca.u64 d1, d0, 64; st.local.u32 [d1+96], id; ld.local.u32 r0, [d1+96]; stackrestore.u64 d2;", GIVES(37) },
	{ "indexed_branch", R1(0, 1) SWITCH, GIVES(3) },
	{ "heap", MALLOC("d0") "st.u32 [d0+60], id; ld.u32 r0, [d0+60];" FREE("d0"), GIVES(37) },
	{ "copy", "st.global.u32 [own+128], 11; bar.sync 0; cp.async.ca.shared.global [tile], [own+128], 4; sub.u32 r1, n, 1;"
	  "cp.async.ca.shared.global [tile+16], [other+1], 16, r1; cp.async.wait_all; bar.sync 0; ld.shared.u32 r0, [tile];", GIVES(11) },
	{ "bulk_copy", "st.global.u32 [own+316], 13;" MBARRIER(1) "@p0 mbarrier.arrive.expect_tx.shared.b64 d0, [extra], 64;"
	  "@p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [own+256], 64, [extra];" AWAIT "ld.shared.u32 r0, [tile+60];", GIVES(13) },
	{ "unused_matrix_rows", "st.shared.u32 [tile+4], 8; bar.sync 0; and.b32 r1, id, 24; mov.u32 r2, tile; mad.lo.u32 r2, r1, 0x10001, r2; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [r2];", GIVES(8) },
	{ "producer_and_consumer", "setp.ge.u32 p0, id, 96; setp.lt.u32 p1, id, 64; @p0 st.shared.u32 [tile], 17; @p0 bar.arrive 3, 96; @p1 bar.sync 3, 96; @p1 ld.shared.u32 r0, [tile];", GIVES(17) },
	{ "barrier_without_result", "setp.eq.u32 p0, n, 1; bar.red.popc.u32 r1, 2, 128, p0; mov.u32 r0, 2; bar.sync.popc r0, 128;", GIVES(2) },
	{ "unwritten_carry", "addc.u32 r0, n, n;", GIVES(2) },
	{ "counted_vote", "setp.lt.u32 p0, id, 64; setp.lt.u32 p1, id, 50; @p0 bar.red.popc.u32 r0, 2, 64, p1;", GIVES(50) },
	{ "all_of_shared_backwards", "st.shared.u32 [tile], 3; st.shared.u32 [tile+1020], 4; bar.sync 0; mov.u32 r1, tile; mul.lo.u32 r2, n, 1020;"
	  "again: add.u32 r3, r1, r2; ld.shared.u32 r4, [r3]; add.u32 r0, r0, r4; sub.u32 r2, r2, 4; setp.ge.s32 p0, r2, 0; @p0 bra again;", GIVES(7) },
	{ "unwritten_argument", "mul.wide.u32 d0, n, 12;" PICK, GIVES(0) },
	{ "lanes_stay_together", "@one st.global.u32 [host+16], 1; activemask.b32 r0;", GIVES(UINT32_MAX) },
	{ "long_count", "mul.lo.u32 r1, n, 30001; again: add.u32 r0, r0, 3; add.u32 r2, r2, 1; setp.ne.u32 p0, r2, r1; @p0 bra again;", GIVES(90003) },
	{ "long_count_down", "mad.lo.u32 r1, n, 60000, id; again: add.u32 r0, r0, 1; sub.s32 r1, r1, 3; setp.le.s32 p0, r1, -5; @!p0 bra again;", GIVES(20014) },
	{ "long_search", "mov.u32 r1, n; again: mad.lo.u32 r1, r1, 5, 1; and.b32 r1, r1, 0x3fff; add.u32 r0, r0, 1; setp.ne.u32 p0, r1, 1; @p0 bra again;", GIVES(16384) },
};
/* clang-format on */

const size_t faulty_count = ARRAY_SIZE(faulty_snippets);
const size_t sound_count = ARRAY_SIZE(sound_snippets);
