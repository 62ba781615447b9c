// SPDX-License-Identifier: MIT
/* Calls in the forms that compilers rarely write, the stack, and the heap. */
#include "sim/snippet.h"

#define HEAP                                                          \
	".extern .func (.param .b64 block) malloc(.param .b64 size);" \
	".extern .func free(.param .b64 block);"
#define MALLOC(to, size)                                          \
	"{ .param .b64 a; .param .b64 b; st.param.b64 [a], " size \
	"; call (b), malloc, (a); ld.param.b64 " to ", [b]; }"
#define FREE(block) "{ .param .b64 a; st.param.b64 [a], " block "; call free, (a); }"

/* clang-format off */

SNIPPET_TEST(each_lane_recurses_to_its_own_depth, t * (t + 1) / 2, .threads = 200, .top = PTX(
	.func (.reg .u32 %sum) triangle(.reg .u32 %n) {
		.reg .pred %p; .reg .u32 %less; .local .u32 kept;
		mov.u32 %sum, 0; setp.eq.u32 %p, %n, 0; @%p ret;
		st.local.u32 [kept], %n; sub.u32 %less, %n, 1; call (%sum), triangle, (%less);
		ld.local.u32 %less, [kept]; add.u32 %sum, %sum, %less;
	}), .body = PTX(call (%r), triangle, (%t);))

SNIPPET_TEST(registers_of_every_kind_are_passed, t < 5 ? t + 3 : 1000 + t, .top = PTX(
	.func (.reg .u32 %out, .reg .pred %big) f(.reg .pred %p, .reg .u64 %a, .reg .f32 %b) {
		.reg .u32 %k; cvt.u32.u64 %out, %a; cvt.rzi.u32.f32 %k, %b; @%p add.u32 %out, %out, %k;
		not.pred %big, %p; ret;
	}), .body = PTX(
	setp.lt.u32 %p1, %t, 5; cvt.u64.u32 %rd1, %t; call (%r, %p2), f, (%p1, %rd1, 3.5);
	@%p2 add.u32 %r, %r, 1000;))

SNIPPET_TEST(a_guard_skips_the_call, t % 2 ? 7 : 0, .top = PTX(
	.func (.reg .u32 %out) seven() { mov.u32 %out, 7; }), .body = PTX(
	and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 1; @%p1 call (%r), seven;))

SNIPPET_TEST(a_function_may_exit, t % 2 ? 0 : 1, .top = PTX(
	.func inner(.reg .u32 %odd) { .reg .pred %p; setp.eq.u32 %p, %odd, 1; @%p exit; bar.sync 0; }
	.func outer(.reg .u32 %odd) { call inner, (%odd); }), .threads = 64, .body = PTX(
	and.b32 %r1, %t, 1; call outer, (%r1); mov.u32 %r, 1;))

SNIPPET_TEST(an_alias_is_its_function, 7, .top = PTX(
	.visible .func (.param .u32 out) seven() { st.param.u32 [out], 7; }
	.visible .func (.param .u32 out) other(); .alias other, seven;), .body = PTX(
	.param .u32 got; call (got), other; ld.param.u32 %r, [got];))

SNIPPET_TEST(stackrestore_gives_back_what_alloca_took, 2000 * t, .body = PTX(
	mov.u32 %r1, 0;
loop:	stacksave.u64 %rd1; mul.wide.u32 %rd2, %t, 64; add.u64 %rd2, %rd2, 4; alloca.u64 %rd3, %rd2, 16;
	add.u64 %rd3, %rd3, %rd2; st.local.u32 [%rd3+-4], %t; ld.local.u32 %r2, [%rd3+-4];
	add.u32 %r, %r, %r2; stackrestore.u64 %rd1;
	add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 2000; @%p1 bra loop;))

SNIPPET_TEST(a_full_heap_gives_null, 1, .top = HEAP, .body = MALLOC("%rd1", "0x10000000000") PTX(
	setp.eq.u64 %p1, %rd1, 0; selp.u32 %r, 1, 0, %p1;))

SNIPPET_TEST(freed_memory_can_be_had_again, 20, .top = HEAP, .threads = 1, .body =
	"loop:" MALLOC("%rd1", "0x800000") "st.u32 [%rd1], 1;" FREE("%rd1") PTX(
	add.u32 %r, %r, 1; setp.lt.u32 %p1, %r, 20; @%p1 bra loop;))

FAULT_TEST(a_heap_block_has_an_end, EFAULT, 700, "*0 bytes past the end of the malloc() block of 12 *",
	.top = HEAP, .threads = 1, .body = MALLOC("%rd1", "12") "st.u32 [%rd1+12], 1;")

FAULT_TEST(use_after_free_faults, EFAULT, 700, "*illegal write*", .top = HEAP, .threads = 1,
	.body = MALLOC("%rd1", "12") "again: st.u32 [%rd1], 1;" FREE("%rd1") "bra again;")

FAULT_TEST(a_double_free_faults, EFAULT, 700, "*free() of 0x*not a live block*", .top = HEAP,
	.threads = 1, .body = MALLOC("%rd1", "12") FREE("%rd1") FREE("%rd1"))

FAULT_TEST(endless_recursion_overflows, EFAULT, 700, "*stack overflow*", .threads = 1,
	.top = PTX(.func f() { .local .b8 pad[1000]; call f; }), .body = PTX(call f;))

FAULT_TEST(a_wild_function_pointer_faults, EIO, 718, "*call of 0x1234, which is not a function*",
	.body = PTX(shape: .callprototype _ (); mov.u64 %rd1, 0x1234; call %rd1, shape;))

/* Past the instruction that is refused, %wide would be a predicate's four bytes. */
FAULT_TEST(a_pointer_does_not_enter_a_function_that_cannot_run, ENOEXEC, 218,
	"*line 10*line 4: the simulator cannot run \"mov.b128\"*", .top = PTX(
	.func f(.reg .u64 %to) {
		.reg .pred %p; .reg .b128 %wide, %copy;
		mov.pred %p, 1; @%p bra past; mov.b128 %wide, %p;
	past:	mov.b128 %copy, %wide; st.b128 [%to], %copy;
	}), .body = PTX(shape: .callprototype _ (.reg .u64 _); mov.u64 %rd1, f; call %rd1, (%mem), shape;))

FAULT_TEST(a_missing_function_is_named, ENOEXEC, 218, "*line 10*does not define a function lost",
	.top = PTX(.extern .func lost();), .body = PTX(call lost;))

/* clang-format on */
