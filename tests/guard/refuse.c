// SPDX-License-Identifier: MIT
/* What cannot be confined is refused, with the reason and what to do about it. */
#include <stdio.h>

#include "guard/rig.h"

#define KERNEL(body) \
	".entry k(.param .u64 p) { .reg .b64 d<4>; .reg .b32 r<8>; .reg .f32 f<4>; " body " }"
#define PASSER ".func (.param .b64 out) pass(.param .b64 in) {}"

static const struct {
	const char *ptx;
	const char *reason;
} refusals[] = {
	{ KERNEL("frobnicate.b32 r0, r1;"), "line 4: frobnicate.b32: the guard does not know" },
	{ KERNEL("ld.global.sideways.u32 r0, [d0];"), "does not know \"sideways\"" },
	{ KERNEL("tex.1d.v4.f32.s32 {f0, f1, f2, f3}, [d0, {r0}];"), "texture or surface handle" },
	{ KERNEL("sust.b.1d.b32.trap [d0, {r0}], {r1};"), "texture or surface handle" },
	{ ".global .texref t;" KERNEL("mov.u64 d0, t;"), "t is a texture" },
	{ ".entry child() {}" KERNEL("mov.u64 d0, child;"), "device-side launch" },
	{ ".extern .func cudaDeviceSynchronize();" KERNEL("call cudaDeviceSynchronize;"),
	  "device-side launches" },
	{ ".extern .func __cuda_syscall();" KERNEL("call __cuda_syscall;"), "does not define" },
	{ ".extern .global .u32 g;" KERNEL("ld.global.u32 r0, [g];"), "does not define g" },
	{ ".global .attribute(.managed) .u32 g;" KERNEL(""), "managed memory" },
	{ KERNEL("mapa.shared::cluster.u32 r0, r1, 1;"), "cannot confine" },
	{ KERNEL("barrier.cluster.wait;"), "cluster's barrier" },
	{ KERNEL("setmaxnreg.inc.sync.aligned.u32 232;"), "cannot confine" },
	{ KERNEL("ld.mmio.relaxed.sys.global.u32 r0, [d0];"), "other blocks or devices" },
	{ KERNEL("cp.async.bulk.prefetch.tensor.1d.L2.global [d0, {r0}];"), "tensor maps" },
	{ KERNEL("fence.proxy.tensormap::generic.acquire.gpu [d0], 128;"),
	  "not expect an address" },
	{ KERNEL("add.u32 r0, [d0], 1;"), "not expect an address" },
	{ KERNEL("st.global.u64 [d0], [d1];"), "not expect an address" },
	{ KERNEL("ld.global.u32 r0, [r1];"), "wrong size" },
	{ KERNEL("ld.global.u32 r0, [d0+0x100000000];"), "32 bits" },
	{ KERNEL("ld.param.u64 d0, [p+8];"), "outside its parameter" },
	{ ".func (.param .align 16 .b8 out[4]) get() {}" KERNEL(
		  ".param .align 16 .b8 x[4]; call (x), get; ld.param.b32 r0, [x+8];"),
	  "outside its parameter" },
	{ KERNEL("mov.v2.b32 {r0, r1}, {r2, _};"), "a part of its source is missing" },
	{ KERNEL("mov.b32 r0, {r1};"), "a part of its source is missing" },
	{ KERNEL("st.param.u64 [d0], d1;"), "writes to a kernel's parameters" },
	{ KERNEL("cp.async.bulk.global.shared::cta.bulk_group d0, [r0], 0;"),
	  "not a plain address" },
	{ KERNEL(".param .b64 x; ld.param.b64 d0, [x];"), "no call has returned" },
	{ PASSER KERNEL("bra on; .param .b64 x, y; call (x), pass, (y); on: ld.param.b64 d0, [x];"),
	  "no call has returned" },
	{ PASSER KERNEL(
		  ".reg .pred q; .param .b64 x, y; @q call (x), pass, (y); ld.param.b64 d0, [x];"),
	  "no call has returned" },
	{ PASSER KERNEL("bra on; .param .b64 x, y; mov.b32 r0, 0; on: call (x), pass, (y);"),
	  "skip the declaration" },
	{ ".entry __gpuplex_f0() {}", "reserved" },
	{ ".entry wide(.param .b8 p[32760]) {}", "no room" },
};

static void assert_refused(struct raw *raw, const char *ptx, int error, const char *reason)
{
	char text[512];
	size_t size = snprintf(text, sizeof(text), PTX_HEAD "%s", ptx);
	uint32_t module;

	check_result(raw_try_load(raw, (struct image){ text, size }, &module), error, ptx, __FILE__,
		     __LINE__);
	assert_contains(raw_why.abi.message, reason);
	assert_contains(raw_why.abi.message, "--private");
}

TEST(what_cannot_be_confined_is_refused)
{
	uint32_t module;
	struct raw raw;

	guarded_connect(&raw, guard_daemon());
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		assert_refused(&raw, refusals[i].ptx, EOPNOTSUPP, refusals[i].reason);
	assert_refused(&raw, KERNEL(".local .b8 big[1000000]; mov.u64 d0, big;"), E2BIG,
		       "KiB of local memory");
	assert_errno(raw_try_load(&raw, basic_cubin(), &module), ENOEXEC);
	assert_contains(raw_why.abi.message, "no PTX");
	assert_contains(raw_why.abi.message, "--private");
	assert_works(&raw);
}

/* NVIDIA's compiler takes this, and with 32 bits any index would seem to be within the array. */
TEST(shared_memory_whose_size_wraps_is_refused)
{
	static const char text[] = PTX_HEAD ".shared .b8 big[0x100000010];" KERNEL(
		"mov.u32 r0, big; ld.param.u32 r1, [p]; add.u32 r0, r0, r1; st.shared.u8 [r0], 0;");
	uint32_t module;
	struct raw raw;

	guarded_connect(&raw, guard_daemon());
	assert_errno(raw_try_load(&raw, (struct image){ text, strlen(text) }, &module), ENOEXEC);
	assert_contains(raw_why.abi.message, "k needs more than 16 MiB of shared memory");
}

/* The checks use these names, and the compiler's own. */
static const struct snippet impostor = {
	"impostor",
	".reg .b64 $base, $size, $table, __gpuplex_args; .reg .b32 %dynamic_smem_size;"
	"mov.u64 $base, 0; mov.u64 $size, -1; mov.u64 $table, own; mov.u32 %dynamic_smem_size, -1;"
	"$report: st.global.u32 [other], id;",
	EFAULT,
	700,
	"illegal write",
};

TEST(a_module_cannot_name_the_guards_registers)
{
	struct tenant tenant;
	struct raw neighbour;

	guarded_connect(&neighbour, guard_daemon());
	tenant_start(&tenant, guard_daemon(), snippets_ptx(&impostor, 1), raw_alloc(&neighbour, 4));
	ck_assert(tenant_check(&tenant, &impostor));
}
