// SPDX-License-Identifier: MIT
/* Runaway kernels end when they are told to, and the context lives on. */
#include <stdio.h>

#include "guard/rig.h"

/* On a GPU each of these would end by itself after some seconds, and then say so. */
#define BEGIN "@one st.volatile.u32 [host+4], 1; mov.u64 d1, %globaltimer; again:"
#define END "st.volatile.u32 [host+8], 1;"
#define WHILE_EARLY \
	"mov.u64 d2, %globaltimer; sub.u64 d2, d2, d1; setp.lt.u64 p0, d2, 8000000000; @p0 bra again;" END
#define RUNAWAY(name, body)                  \
	{                                    \
		name, BEGIN body, 0, 0, NULL \
	}

/* clang-format off */
static const struct snippet runaways[] = {
	RUNAWAY("spinning", WHILE_EARLY),
	RUNAWAY("counting", "mad.lo.u32 r0, r0, r0, n; add.u32 r1, r1, 1; setp.ne.u32 p0, r1, 0x70000000; @p0 bra again;" END),
	RUNAWAY("sleeping", "nanosleep.u32 1000000;" WHILE_EARLY),
	RUNAWAY("meeting", "bar.sync 0; shfl.sync.bfly.b32 r0, r0, 1, 31, -1; add.u32 r1, r1, 1; setp.ne.u32 p0, r1, 0x4000000; @p0 bra again;" END),
	RUNAWAY("contending", "red.global.add.u32 [own], 1;" WHILE_EARLY),
	RUNAWAY("polling_the_host", "ld.volatile.u32 r0, [host+12];" WHILE_EARLY),
	RUNAWAY("calling", "mul.lo.u32 r1, n, 3; call (r0), tree, (r1);" WHILE_EARLY),
	RUNAWAY("jumping", "mov.u64 d2, %globaltimer; sub.u64 d2, d2, d1; set.ge.u32.u64 r1, d2, 8000000000; and.b32 r1, r1, 1;"
		"ways: .branchtargets again, done; brx.idx r1, ways; done:" END),
	RUNAWAY("waiting", "setp.lt.u32 p1, id, 64; @p1 bra wait; mov.u64 d2, %globaltimer; sub.u64 d2, d2, d1;"
		"setp.lt.u64 p0, d2, 8000000000; @p0 bra again;" END "wait: bar.sync 1, 128;"),
};
/* clang-format on */

static struct batch batch;
static struct tenant witness, culprit;

static void start_runaway(const struct daemon *daemon, const char *name, uint32_t blocks)
{
	tenant_start(&culprit, daemon, snippets_ptx(runaways, ARRAY_SIZE(runaways)), 0);
	tenant_add(&culprit, &batch, name)->grid[0] = blocks;
	raw_queue(&culprit.raw, culprit.raw.stream, &batch);
	EVENTUALLY(LOAD(culprit.host.words[1]));
}

/* A client leaves the listing only when its kernels have ended. */
static void close_and_await(const char *name)
{
	uint64_t id = culprit.raw.attach.client;

	raw_close(&culprit.raw);
	raw_await_gone(&witness.raw, id);
	ck_assert_msg(!LOAD(culprit.host.words[2]), "%s ran to its end", name);
}

TEST(a_clients_death_ends_any_runaway)
{
	pid_t worker;

	guarded_connect(&witness.raw, guard_daemon());
	worker = raw_worker(&witness.raw);
	for (size_t i = 0; i < ARRAY_SIZE(runaways); i++) {
		start_runaway(guard_daemon(), runaways[i].name, SNIPPET_BLOCKS);
		close_and_await(runaways[i].name);
	}
	assert_works(&witness.raw);
	ck_assert_int_eq(raw_worker(&witness.raw), worker);
}

TEST(a_runaway_that_fills_the_gpu_ends_too)
{
	uint32_t blocks;

	guarded_connect(&witness.raw, guard_daemon());
	blocks = raw_gpu(&witness.raw).multiprocessors * (backend_is("sim") ? 1 : 16);
	start_runaway(guard_daemon(), "spinning", blocks);
	close_and_await("spinning, everywhere");
	start_runaway(guard_daemon(), "contending", blocks);
	close_and_await("contending, everywhere");
	assert_works(&witness.raw);
}

/* Zeroing that memory for every block would take a GPU seconds, and the worker would be replaced. */
TEST(a_stopped_grid_does_not_zero_its_shared_memory)
{
	static const struct snippet brief = {
		"brief", "st.volatile.u32 [host+4], 1; st.shared.u32 [extra], id;", 0, 0, NULL,
	};
	struct gpuplex_cmd_launch *launch;
	pid_t worker;

	guarded_connect(&witness.raw, guard_daemon());
	worker = raw_worker(&witness.raw);
	tenant_start(&culprit, guard_daemon(), snippets_ptx(&brief, 1), 0);
	launch = tenant_add(&culprit, &batch, brief.name);
	launch->grid[0] = backend_is("sim") ? 1 << 14 : 1 << 23;
	launch->block[0] = 1;
	launch->shared = raw_gpu(&witness.raw).max_shared;
	raw_queue(&culprit.raw, culprit.raw.stream, &batch);
	EVENTUALLY(LOAD(culprit.host.words[1]));
	close_and_await("zeroing");
	ck_assert_int_eq(raw_worker(&witness.raw), worker);
}

TEST(eviction_ends_a_runaway)
{
	struct gpuplex_ioc_evict evict = { .target.scope = GPUPLEX_SCOPE_CLIENT };

	guarded_connect(&witness.raw, guard_daemon());
	start_runaway(guard_daemon(), "spinning", SNIPPET_BLOCKS);
	evict.target.id = culprit.raw.attach.client;
	assert_ok(raw_ioctl(&witness.raw, GPUPLEX_IOC_EVICT, &evict));
	assert_errno(raw_wait(&culprit.raw, culprit.raw.stream, 1), ECANCELED);
	/* Loading waits for every kernel to end. */
	assert_works(&witness.raw);
	ck_assert(!LOAD(culprit.host.words[2]));
}

TEST(the_watchdog_ends_a_runaway)
{
	const struct daemon *daemon = daemon_own(&(struct daemon_options){
		.config = "[user *]\nwatchdog = 1s\n[sim]\nmimic_driver = yes\n" });
	pid_t worker;

	guarded_connect(&witness.raw, daemon);
	worker = raw_worker(&witness.raw);
	start_runaway(daemon, "spinning", SNIPPET_BLOCKS);
	assert_errno(raw_wait(&culprit.raw, culprit.raw.stream, 1), ETIMEDOUT);
	assert_works(&witness.raw);
	ck_assert_int_eq(raw_worker(&witness.raw), worker);
	ck_assert(!LOAD(culprit.host.words[2]));
}

TEST(a_grid_too_large_to_stop_is_refused)
{
	struct gpuplex_cmd_launch *launch;
	struct raw raw;

	guarded_connect(&raw, guard_daemon());
	launch = batch_launch(&batch, raw_basic(&raw, "empty"), 1 << 20, 1, NULL, 0);
	launch->grid[1] = 1 << 7;
	assert_errno(raw_run(&raw, &batch), E2BIG);
	assert_contains(raw_why.abi.message, "--private");
}
