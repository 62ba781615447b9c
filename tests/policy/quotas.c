// SPDX-License-Identifier: MIT
/* Quotas are exact at every level, and a client can only lower its own. */
#include <signal.h>
#include <unistd.h>

#include "policy/rig.h"

#define ME TARGET(USER, .id = geteuid())

static struct raw raw, other;

TEST_ONCE(allocations_that_race_in_several_contexts_fill_a_quota_exactly)
{
	static const char *const names[] = { "a", "b", "c" };
	static struct raw clients[12];
	struct gpuplex_ioc_mem_alloc allocs[ARRAY_SIZE(clients)];
	struct call calls[ARRAY_SIZE(clients)];
	unsigned int granted = 0;

	rig_start("[user *]\nmemory = 20M\n");
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		raw_join(&clients[i], subject, names[i % ARRAY_SIZE(names)]);
	process_stop(subject->pid);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		allocs[i] = (struct gpuplex_ioc_mem_alloc){ .size = 4 * MIB };
		call_start(&calls[i], &clients[i], GPUPLEX_IOC_MEM_ALLOC, &allocs[i]);
	}
	kill(subject->pid, SIGCONT);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		int err = call_finish(&calls[i]);

		granted += !err;
		if (err)
			assert_errno(err, EDQUOT);
	}
	ck_assert_uint_eq(granted, 5);
	ck_assert_uint_eq(account_of(&admin, ME).usage.memory, 20 * MIB);
	ck_assert_uint_eq(account_of(&admin, ME).denials[GPUPLEX_DENIED_MEMORY], 7);
}

TEST(a_client_sees_its_quota_as_the_size_of_the_gpu)
{
	rig_start("[user *]\nmemory = 32M\nclient_memory = 24M\n");
	raw_connect(&raw, subject);
	raw_connect(&other, subject);
	ck_assert_uint_eq(raw_mem_info(&raw).total, 24 * MIB);
	assert_errno(raw_try_alloc(&raw, 26 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, "quota of client");
	raw_alloc(&other, 20 * MIB);
	ck_assert_uint_eq(raw_mem_info(&other).free, 4 * MIB);
	ck_assert_uint_eq(raw_mem_info(&raw).free, 12 * MIB);
	assert_errno(raw_try_alloc(&raw, 14 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, "quota of user");
	raw_alloc(&raw, 12 * MIB);
}

TEST_ONCE(a_quota_lowered_below_what_is_held_refuses_more_and_shows_none_free)
{
	struct gpuplex_target client;
	uint64_t large;
	struct job job;

	rig_start(NULL);
	raw_connect(&raw, subject);
	client = TARGET(CLIENT, .id = raw.attach.client);
	job_begin(&job, &raw, 1);
	large = raw_alloc(&raw, 8 * MIB);
	assert_ok(raw_free(&raw, raw_alloc(&raw, 2 * MIB)));
	assert_ok(SET_MEMORY(&admin, client, 6 * MIB));
	ck_assert_uint_eq(raw_mem_info(&raw).free, 0);
	/* Neither what was freed before nor the room in a slab gets round it. */
	assert_errno(raw_try_alloc(&raw, 2 * MIB), EDQUOT);
	assert_errno(raw_try_alloc(&raw, 1), EDQUOT);
	job_step(&job);

	assert_ok(raw_free(&raw, large));
	assert_errno(raw_try_alloc(&raw, 8 * MIB), EDQUOT);
	assert_ok(raw_try_alloc(&raw, 4 * MIB));
	assert_ok(SET_MEMORY(&admin, client, 0));
	assert_ok(raw_try_alloc(&raw, 64 * MIB));
}

TEST_ONCE(what_one_client_has_freed_another_can_have_at_once)
{
	rig_start("[user *]\nmemory = 8M\n");
	raw_join(&raw, subject, "a");
	raw_join(&other, subject, "b");
	for (int i = 0; i < 3; i++) {
		assert_ok(raw_free(&raw, raw_alloc(&raw, 8 * MIB)));
		assert_ok(raw_free(&other, raw_alloc(&other, 8 * MIB)));
	}
	ck_assert_uint_eq(raw_status(&admin).denials[GPUPLEX_DENIED_MEMORY], 0);
}

TEST_ONCE(a_stopped_worker_delays_a_refusal_only_once)
{
	pid_t worker;

	rig_start("[user *]\nmemory = 8M\n");
	raw_join(&raw, subject, "a");
	raw_join(&other, subject, "b");
	raw_alloc(&other, 6 * MIB);
	worker = raw_worker(&other);
	process_stop(worker);
	/* More than the test has time for, if each waited for it. */
	for (int i = 0; i < 500; i++)
		assert_errno(raw_try_alloc(&raw, 4 * MIB), EDQUOT);
	kill(worker, SIGKILL);
	EVENTUALLY(!raw_try_alloc(&raw, 8 * MIB));
}

TEST(streams_modules_clients_and_pinned_memory_have_quotas)
{
	struct gpuplex_ioc_list_account account;
	uint32_t stream, module;
	struct raw third;

	rig_start("[user *]\nstreams = 3\nmodules = 1\nclients = 2\npinned = 4M\n");
	raw_join(&raw, subject, "a");
	raw_join(&other, subject, "b");
	raw_open(&third, subject);
	assert_errno(IOCTL(&third, ATTACH, attach), EDQUOT);

	stream = raw_stream(&raw);
	assert_errno(IOCTL(&other, STREAM_CREATE, stream_create), EDQUOT);
	assert_errno(IOCTL(&other, STREAM_DESTROY, destroy, .handle = ~0U), ENOENT);
	assert_errno(IOCTL(&other, STREAM_CREATE, stream_create), EDQUOT);
	assert_ok(IOCTL(&raw, STREAM_DESTROY, destroy, .handle = stream));
	raw_stream(&other);

	assert_errno(raw_try_load(&raw, (struct image){ "junk", 4 }, &module), ENOEXEC);
	module = raw_load(&raw, basic_ptx());
	assert_errno(raw_try_load(&other, basic_ptx(), &module), EDQUOT);

	raw_buffer(&raw, 4 * MIB);
	assert_errno(IOCTL(&other, BUFFER_CREATE, buffer_create, sealed_memfd(NULL, 1), .size = 1),
		     EDQUOT);
	account = account_of(&admin, ME);
	for (int reason = GPUPLEX_DENIED_PINNED; reason <= GPUPLEX_DENIED_MODULES; reason++)
		ck_assert_uint_eq(account.denials[reason],
				  reason == GPUPLEX_DENIED_STREAMS ? 2 : 1);

	raw_close(&raw);
	raw_await_gone(&admin, raw.attach.client);
	assert_ok(raw_attach(&third, 0, ""));
	raw_load(&third, basic_ptx());
	raw_buffer(&third, 4 * MIB);
}

TEST_ONCE(a_client_lowers_its_own_limits_and_never_raises_them)
{
	struct gpuplex_ioc_policy policy;

	rig_start("[user *]\nmemory = 64M\n");
	raw_open(&raw, subject);
	assert_ok(SET_MEMORY(&raw, SELF, GIB));
	ck_assert_uint_eq(read_policy(&raw, SELF).effective.limits.memory, 64 * MIB);
	assert_ok(SET(&raw, SELF, GPUPLEX_SET_MEMORY | GPUPLEX_SET_CAP, .limits.memory = 8 * MIB,
		      .terms.cap = 50));
	assert_errno(SET_MEMORY(&raw, SELF, 10 * MIB), EPERM);
	assert_errno(SET_MEMORY(&raw, SELF, 0), EPERM);
	assert_errno(SET(&raw, SELF, GPUPLEX_SET_MEMORY | GPUPLEX_SET_CAP, .limits.memory = MIB,
			 .terms.cap = 60),
		     EPERM);
	assert_errno(SET(&raw, SELF, GPUPLEX_SET_CAP, .terms.cap = 101), EINVAL);
	policy = read_policy(&raw, SELF);
	ck_assert(policy.policy.limits.memory == 8 * MIB && policy.policy.terms.cap == 50);

	assert_ok(raw_attach(&raw, 0, ""));
	raw_alloc(&raw, 8 * MIB);
	assert_errno(raw_try_alloc(&raw, 1), EDQUOT);
}

TEST_ONCE(a_named_context_has_one_quota_for_all_its_users)
{
	struct gpuplex_ioc_list_account lab;

	rig_start("[context lab]\nusers = *\nguard = no\nmemory = 8M\n");
	join_as(&raw, UID_ALICE, "lab");
	join_as(&other, UID_BOB, "lab");
	raw_alloc(&raw, 6 * MIB);
	assert_errno(raw_try_alloc(&other, 4 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, "context \"lab\"");
	assert_ok(SET_MEMORY(&admin, TARGET(CONTEXT, .name = "lab"), 10 * MIB));
	raw_alloc(&other, 4 * MIB);
	lab = account_of(&raw, TARGET(CONTEXT, .name = "lab"));
	ck_assert(lab.usage.memory == 10 * MIB && lab.clients == 2);
	ck_assert_uint_eq(account_of(&admin, TARGET(USER, .id = UID_BOB)).usage.memory, 4 * MIB);
}

TEST_ONCE(a_context_is_charged_to_its_user_and_an_empty_one_gives_way)
{
	struct raw third;

	rig_start("[daemon]\ncontext_overhead = 10M\n[user *]\nmemory = 24M\n");
	raw_join(&raw, subject, "a");
	raw_join(&other, subject, "b");
	ck_assert_uint_eq(account_of(&admin, ME).overhead, 20 * MIB);
	ck_assert_uint_eq(raw_mem_info(&raw).free, 4 * MIB);
	assert_errno(raw_try_alloc(&raw, 6 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, "20 MiB for contexts");
	raw_open(&third, subject);
	assert_errno(raw_attach(&third, 0, "c"), EDQUOT);

	raw_close(&other);
	raw_await_gone(&admin, other.attach.client);
	assert_ok(raw_attach(&third, 0, "c"));
	raw_close(&third);
	raw_await_gone(&admin, third.attach.client);
	assert_errno(raw_try_alloc(&raw, GIB), EDQUOT);
	ck_assert_uint_eq(raw_status(&admin).contexts, 2);
	raw_alloc(&raw, 14 * MIB);
	ck_assert_uint_eq(raw_status(&admin).contexts, 1);
	ck_assert_uint_eq(raw_status(&admin).events[GPUPLEX_EVENT_CONTEXT_LOST], 0);
}

TEST_ONCE(a_full_gpu_ends_another_users_empty_context)
{
	rig_start("[daemon]\ncontext_overhead = 10M\n[sim]\nmemory = 40M\n");
	join_as(&raw, UID_ALICE, "");
	join_as(&other, UID_BOB, "");
	assert_errno(raw_try_alloc(&raw, 30 * MIB), ENOMEM);
	raw_close(&other);
	raw_await_gone(&admin, other.attach.client);
	raw_alloc(&raw, 30 * MIB);
	ck_assert(gpu_state(0).contexts == 1 && !gpu_state(0).free);
}

TEST_ONCE(a_dead_worker_leaves_nothing_charged)
{
	struct gpuplex_ioc_list_account account;

	rig_start("[daemon]\ncontext_overhead = 2M\n"
		  "[user *]\nmemory = 10M\nclients = 1\nstreams = 1\npinned = 2M\n");
	for (int i = 0; i < 2; i++) {
		raw_connect(&raw, subject);
		raw_alloc(&raw, 8 * MIB);
		raw_buffer(&raw, 2 * MIB);
		kill(raw_worker(&raw), SIGKILL);
		EVENTUALLY(!raw_status(&admin).contexts);
		account = account_of(&admin, ME);
		ck_assert(account.id && !account.clients);
		ck_assert(mem_is_zero(&account.usage, sizeof(account.usage)));
	}
}
