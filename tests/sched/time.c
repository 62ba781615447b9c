// SPDX-License-Identifier: MIT
/* A client's terms and accounts in a real daemon. A kernel that the test ends sets the pace. */
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"
#include "support/work.h"

#define MS NSEC_PER_MSEC
#define ALL_TERMS                                                                             \
	(GPUPLEX_SET_WEIGHT | GPUPLEX_SET_CAP | GPUPLEX_SET_PRIORITY | GPUPLEX_SET_WATCHDOG | \
	 GPUPLEX_SET_MULTIPROCESSORS)

static void set_terms_of(const struct daemon *daemon, uint32_t scope, uint64_t id,
			 struct gpuplex_terms terms)
{
	struct raw admin;

	raw_open(&admin, daemon);
	assert_ok(IOCTL(&admin, POLICY, policy, .target = { .scope = scope, .id = id },
			.flags = ALL_TERMS, .policy.terms = terms));
	raw_close(&admin);
}

static void set_terms(const struct daemon *daemon, struct raw *raw, struct gpuplex_terms terms)
{
	set_terms_of(daemon, GPUPLEX_SCOPE_CLIENT, raw->attach.client, terms);
}

static struct gpuplex_activity activity(struct raw *raw)
{
	return raw_find_client(raw, raw->attach.client).activity;
}

static void await_charge(struct raw *raw, uint64_t more)
{
	uint64_t wanted = activity(raw).gpu_time + more;

	EVENTUALLY(activity(raw).gpu_time > wanted);
}

static uint64_t queue_kernel(struct raw *raw)
{
	struct batch batch = {};

	batch_launch(&batch, raw_basic(raw, "empty"), 1, 1, NULL, 0);
	return raw_queue(raw, raw->stream, &batch);
}

static uint64_t queue_held_kernel(struct raw *raw)
{
	uint64_t launches = activity(raw).launches, fence = queue_kernel(raw);

	sleep_ns(50 * MS);
	assert_errno(raw_query(raw, raw->stream, fence), ETIME);
	ck_assert_uint_eq(activity(raw).launches, launches);
	return fence;
}

TEST_LOOP(work_is_counted_exactly_on_both_ways_in, 2)
{
	struct gpuplex_activity done;
	struct batch batch = {};
	struct hand_ring ring;
	uint64_t data, fence;
	struct raw raw;

	raw_connect(&raw, daemon_shared());
	hand_ring_create(&ring, &raw, 1 << 16);
	data = raw_alloc(&raw, 4096);
	batch_wait_gate(&batch, 1);
	for (int i = 0; i < 100; i++)
		batch_launch(&batch, raw_basic(&raw, "empty"), 1, 1, NULL, 0);
	batch_fill(&batch, data, 1024, 0);
	batch_copy(&batch, data + 1024, data, 500);
	batch_write(&batch, data, "text", 4);
	fence = _i ? hand_ring_submit(&ring, &batch) : raw_queue(&raw, raw.stream, &batch);
	EVENTUALLY(activity(&raw).queued == 104);
	ck_assert_uint_eq(activity(&raw).gpu_time, 0);

	raw_kick(&raw, _i ? ring.stream : raw.stream, 1);
	assert_ok(raw_wait(&raw, _i ? ring.stream : raw.stream, fence));
	EVENTUALLY(!activity(&raw).queued && activity(&raw).gpu_time);
	done = activity(&raw);
	ck_assert_uint_eq(done.launches, 100);
	ck_assert_uint_eq(done.copies, 3);
	ck_assert_uint_eq(done.copied, 1528);
	raw_close(&raw);
}

TEST(each_client_shows_its_own_load)
{
	const struct daemon *daemon = daemon_own(NULL);
	struct raw busy, idle;
	struct hold hold;
	uint64_t start;

	raw_connect(&busy, daemon);
	raw_connect(&idle, daemon);
	start = now_ns();
	hold_start(&hold, &busy);
	EVENTUALLY(activity(&busy).load > GPUPLEX_FULL_LOAD * 9 / 10);
	ck_assert_uint_eq(activity(&idle).load, 0);
	hold_release(&hold);
	ck_assert_uint_le(activity(&busy).gpu_time, now_ns() - start + 10 * MS);
	raw_close(&busy);
	raw_close(&idle);
}

TEST(a_cap_holds_a_client_back_until_it_is_lifted)
{
	const struct daemon *daemon = daemon_own(NULL);
	struct hold hold;
	struct raw raw;
	uint64_t fence;

	raw_connect(&raw, daemon);
	set_terms(daemon, &raw, (struct gpuplex_terms){ .cap = 1 });
	hold_start(&hold, &raw);
	await_charge(&raw, 200 * MS);
	hold_release(&hold);
	fence = queue_held_kernel(&raw);
	set_terms(daemon, &raw, (struct gpuplex_terms){ 0 });
	assert_ok(raw_wait(&raw, raw.stream, fence));
	raw_close(&raw);
}

/* The rest is long enough for the broker to stop watching the client, or to forget it. */
TEST_LOOP(a_debt_outlasts_a_rest_and_its_client, 2)
{
	const struct daemon *daemon = daemon_own(NULL);
	struct hold hold;
	struct raw raw;
	uint64_t fence;

	raw_connect(&raw, daemon);
	set_terms_of(daemon, GPUPLEX_SCOPE_USER, getuid(), (struct gpuplex_terms){ .cap = 1 });
	hold_start(&hold, &raw);
	await_charge(&raw, 200 * MS);
	hold_release(&hold);
	if (_i)
		raw_close(&raw);
	sleep_ns(300 * MS);
	if (_i)
		raw_connect(&raw, daemon);
	fence = queue_held_kernel(&raw);
	set_terms_of(daemon, GPUPLEX_SCOPE_USER, getuid(), (struct gpuplex_terms){ 0 });
	assert_ok(raw_wait(&raw, raw.stream, fence));
	raw_close(&raw);
}

TEST(a_client_past_its_share_waits_only_while_another_context_wants_the_gpu)
{
	const struct daemon *daemon = daemon_own(NULL);
	struct hold heavy_hold, slight_hold;
	struct raw heavy, slight;
	uint64_t fence;

	raw_join(&heavy, daemon, "one");
	raw_join(&slight, daemon, "two");
	set_terms(daemon, &heavy, (struct gpuplex_terms){ .weight = GPUPLEX_MAX_WEIGHT });
	set_terms(daemon, &slight, (struct gpuplex_terms){ .weight = 1 });
	hold_start(&slight_hold, &slight);
	hold_start(&heavy_hold, &heavy);
	await_charge(&slight, 100 * MS);
	hold_release(&slight_hold);
	fence = queue_held_kernel(&slight);
	hold_release(&heavy_hold);
	assert_ok(raw_wait(&slight, slight.stream, fence));
	raw_close(&heavy);
	raw_close(&slight);
}

/* Where a context shares its fate, only the worker's end stops a kernel. */
TEST_LOOP(the_watchdog_ends_a_long_kernel, 2)
{
	const struct daemon *daemon =
		_i ? daemon_own(&(struct daemon_options){ .config = "[sim]\nmimic_driver = yes\n" })
		   : daemon_own_sim(NULL);
	struct raw culprit, bystander;
	struct hold hold;

	raw_connect(&culprit, daemon);
	raw_connect(&bystander, daemon);
	raw_basic(&bystander, "empty");
	hold_start(&hold, &culprit);
	set_terms(daemon, &culprit, (struct gpuplex_terms){ .watchdog = 50 * MS });
	assert_errno(raw_wait(&culprit, hold.stream, 1), ETIMEDOUT);
	assert_contains(raw_why.abi.message, "more than 50 ms");
	ck_assert(!(raw_why.abi.flags & GPUPLEX_ERROR_SUSPECT));
	if (_i)
		EVENTUALLY(raw_query(&bystander, bystander.stream, 0) == -ECANCELED);
	else
		assert_works(&bystander);
	assert_serves(daemon);
	raw_close(&culprit);
	raw_close(&bystander);
}

TEST(the_watchdog_counts_no_wait_at_a_gate)
{
	struct batch batch = {};
	struct raw raw;
	uint64_t fence;

	raw_connect(&raw, daemon_shared());
	set_terms(daemon_shared(), &raw, (struct gpuplex_terms){ .watchdog = 300 * MS });
	raw_basic(&raw, "empty");
	batch_wait_gate(&batch, 1);
	raw_queue(&raw, raw.stream, &batch);
	fence = queue_kernel(&raw);
	sleep_ns(400 * MS);
	raw_kick(&raw, raw.stream, 1);
	assert_ok(raw_wait(&raw, raw.stream, fence));
	raw_close(&raw);
}

TEST(work_is_right_while_its_terms_change_and_nothing_spins)
{
	const struct daemon *daemon =
		daemon_own(&(struct daemon_options){ .config = "[daemon]\nspin_time = 0\n" });
	unsigned int seed = 1;
	struct raw raws[3];
	struct job jobs[3];

	for (int i = 0; i < 3; i++) {
		raw_connect(&raws[i], daemon);
		job_begin(&jobs[i], &raws[i], i);
	}
	for (unsigned int round = 0; round < test_rounds(90); round++) {
		struct gpuplex_terms terms = { 0 };
		struct batch batch = {};

		terms.weight = rand_r(&seed) % 200;
		terms.priority = rand_r(&seed) % 4;
		terms.multiprocessors = rand_r(&seed) % 3 * 8;
		job_add(&jobs[round % 3], &batch, 30);
		raw_queue(&raws[round % 3], raws[round % 3].stream, &batch);
		set_terms(daemon, &raws[rand_r(&seed) % 3], terms);
	}
	for (int i = 0; i < 3; i++) {
		job_check(&jobs[i]);
		raw_close(&raws[i]);
	}
}

#define MAX_SMS 256

/* Return: how many SMs a large grid of @raw's ran on; @used says which. */
static unsigned int find_sms(struct raw *raw, uint32_t *used)
{
	static const char ptx[] =
		".version 6.0\n.target sm_50\n.address_size 64\n"
		".visible .entry mark(.param .u64 p) { .reg .b32 s; .reg .b64 x;\n"
		"ld.param.u64 x, [p]; mov.u32 s, %smid; mad.wide.u32 x, s, 4, x;\n"
		"st.global.u32 [x], 1; ret; }\n";
	uint32_t module = raw_load(raw, (struct image){ ptx, sizeof(ptx) - 1 });
	uint64_t data = raw_alloc(raw, MAX_SMS * sizeof(*used));
	struct batch batch = {};
	unsigned int count = 0;

	batch_fill(&batch, data, MAX_SMS * sizeof(*used), 0);
	for (int i = 0; i < 20; i++)
		batch_launch(&batch, raw_kernel(raw, module, "mark").handle, 4096, 512, &data, 8);
	assert_ok(raw_run(raw, &batch));
	raw_download(raw, used, data, MAX_SMS * sizeof(*used));
	for (int i = 0; i < MAX_SMS; i++)
		count += used[i];
	assert_ok(raw_free(raw, data));
	assert_ok(IOCTL(raw, MODULE_UNLOAD, destroy, .handle = module));
	return count;
}

TEST(own_sms_are_kept_while_their_owner_works_and_lent_while_it_idles)
{
	uint32_t own[MAX_SMS], rest[MAX_SMS], all;
	const struct daemon *daemon;
	struct raw owner, other;

	if (!backend_is("cuda"))
		test_skip("the simulator has no SMs to split");
	daemon = daemon_own(NULL);
	raw_connect(&owner, daemon);
	raw_connect(&other, daemon);
	all = raw_gpu(&other).multiprocessors;
	set_terms(daemon, &owner, (struct gpuplex_terms){ .multiprocessors = 8 });
	EVENTUALLY(find_sms(&owner, own) == 8 && find_sms(&other, rest) == all - 8);
	for (int i = 0; i < MAX_SMS; i++)
		ck_assert(!own[i] || !rest[i]);
	EVENTUALLY(find_sms(&other, rest) == all);
	raw_close(&owner);
	raw_close(&other);
}
