// SPDX-License-Identifier: MIT
/* Who gets in, who sees whom, and who may change what. */
#include <stdio.h>
#include <unistd.h>

#include "policy/rig.h"
#include "util/proc.h"

#define SET_PRIORITY(raw, whom, level) \
	SET(raw, whom, GPUPLEX_SET_PRIORITY, .terms.priority = GPUPLEX_PRIORITY_##level)

static struct raw alice, bob, carol;

TEST(users_are_admitted_by_name_and_by_group)
{
	static struct raw more[9];
	size_t opened = 0;

	rig_start("[daemon]\nallow = " ALICE ", @" STAFF "\ndeny = " BOB "\n");
	join_as(&alice, UID_ALICE, "");
	open_as(&bob, UID_BOB, GID_STAFF);
	assert_errno(raw_attach(&bob, 0, ""), EACCES);
	assert_contains(raw_why.abi.message, "deny");
	open_as(&carol, UID_CAROL, GID_STAFF);
	assert_ok(raw_attach(&carol, 0, ""));
	open_as(&carol, UID_CAROL, 0);
	assert_errno(raw_attach(&carol, GPUPLEX_ATTACH_PRIVATE, ""), EACCES);
	assert_contains(raw_why.abi.message, "allow");
	ck_assert_uint_eq(raw_status(&admin).denials[GPUPLEX_DENIED_ADMISSION], 2);
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_DENIED).uid, UID_BOB);

	while (opened < ARRAY_SIZE(more) && !try_open_as(&more[opened], UID_BOB, 0))
		opened++;
	ck_assert_uint_eq(opened, 7);
	assert_serves(subject);
}

TEST_ONCE(one_user_cannot_take_every_place)
{
	static struct raw many[8];
	size_t opened = 0;

	need_root();
	rig_start("[daemon]\nmax_clients = 8\n");
	while (opened < ARRAY_SIZE(many) && !try_open_as(&many[opened], UID_ALICE, 0))
		opened++;
	ck_assert_uint_eq(opened, 6);
	assert_contains(raw_why.abi.message, "three quarters of max_clients");
	join_as(&bob, UID_BOB, "");
}

TEST_ONCE(one_user_cannot_take_every_context)
{
	static struct raw many[4];

	rig_start("[daemon]\nmax_contexts = 4\n");
	for (size_t i = 0; i < ARRAY_SIZE(many); i++) {
		open_as(&many[i], UID_ALICE, 0);
		assert_errno(raw_attach(&many[i], GPUPLEX_ATTACH_PRIVATE, ""), i < 3 ? 0 : EBUSY);
	}
	assert_contains(raw_why.abi.message, "limit of 3 contexts");
	join_as(&bob, UID_BOB, "");
}

TEST(only_admins_see_and_change_other_users)
{
	struct gpuplex_target victim, user = TARGET(USER, .id = UID_ALICE);

	rig_start("[daemon]\nadmin_group = " STAFF "\n");
	join_as(&alice, UID_ALICE, "");
	join_as(&bob, UID_BOB, "");
	victim = TARGET(CLIENT, .id = alice.attach.client);
	assert_errno(IOCTL(&bob, POLICY, policy, .target = victim), ENOENT);
	assert_errno(SET_MEMORY(&bob, user, MIB), ENOENT);
	assert_errno(IOCTL(&bob, EVICT, evict, .target = victim), ENOENT);
	assert_errno(
		IOCTL(&bob, EVICT, evict, .target = TARGET(CONTEXT, .id = alice.attach.context)),
		ENOENT);
	assert_errno(IOCTL(&bob, TRACE, trace, .context = alice.attach.context), ENOENT);
	ck_assert(!account_of(&bob, user).id && account_of(&alice, user).id);
	assert_errno(SET_MEMORY(&alice, user, GIB), EPERM);
	assert_errno(IOCTL(&alice, DRAIN, drain), EPERM);
	assert_errno(IOCTL(&alice, RELOAD, reload), EPERM);
	assert_errno(IOCTL(&bob, EVENT, event), ETIME);

	open_as(&carol, UID_CAROL, GID_STAFF);
	ck_assert(raw_status(&carol).flags & GPUPLEX_STATUS_ADMIN);
	ck_assert_uint_eq(raw_find_client(&carol, victim.id).uid, UID_ALICE);
	assert_ok(SET_MEMORY(&carol, user, 4 * MIB));
	assert_errno(raw_try_alloc(&alice, 6 * MIB), EDQUOT);
	assert_contains(await_event(&admin, GPUPLEX_EVENT_POLICY).message,
			"user " ALICE " now has memory=4194304");
}

TEST_ONCE(the_configuration_says_how_much_a_user_may_ask_for)
{
	rig_start("[user *]\nmax_weight = 200\n[group " STAFF
		  "]\nmax_priority = high\nmax_sms = 8\n"
		  "[user " BOB "]\npriority = low\n");
	open_as(&alice, UID_ALICE, 0);
	assert_errno(SET_PRIORITY(&alice, SELF, HIGH), EPERM);
	assert_contains(raw_why.abi.message, "max_priority");
	assert_ok(SET_PRIORITY(&alice, SELF, LOW));
	assert_ok(SET_PRIORITY(&alice, SELF, NORMAL));
	assert_ok(SET(&alice, SELF, GPUPLEX_SET_WEIGHT, .terms.weight = 200));
	assert_errno(SET(&alice, SELF, GPUPLEX_SET_WEIGHT, .terms.weight = 201), EPERM);
	assert_errno(SET(&alice, SELF, GPUPLEX_SET_MULTIPROCESSORS, .terms.multiprocessors = 1),
		     EPERM);
	open_as(&bob, UID_BOB, 0);
	assert_errno(SET_PRIORITY(&bob, SELF, NORMAL), EPERM);

	open_as(&carol, UID_CAROL, GID_STAFF);
	assert_ok(SET_PRIORITY(&carol, SELF, HIGH));
	assert_ok(SET(&carol, SELF, GPUPLEX_SET_MULTIPROCESSORS, .terms.multiprocessors = 8));
	assert_errno(SET(&carol, SELF, GPUPLEX_SET_MULTIPROCESSORS, .terms.multiprocessors = 9),
		     EPERM);
}

TEST_ONCE(what_an_admin_has_lowered_stays_low)
{
	rig_start(NULL);
	join_as(&alice, UID_ALICE, "");
	assert_ok(SET_PRIORITY(&admin, TARGET(CLIENT, .id = alice.attach.client), LOW));
	assert_errno(SET_PRIORITY(&alice, SELF, NORMAL), EPERM);
	assert_errno(SET(&alice, SELF, GPUPLEX_SET_PRIORITY), EPERM);
	ck_assert_uint_eq(raw_find_client(&alice, alice.attach.client).policy.terms.priority,
			  GPUPLEX_PRIORITY_LOW);
}

static uint32_t priority_of(struct raw *raw)
{
	return read_policy(raw, SELF).effective.terms.priority;
}

TEST_ONCE(a_priority_that_was_asked_for_yields_to_a_later_order_or_reload)
{
	const struct gpuplex_target user = TARGET(USER, .id = UID_ALICE);

	rig_start("[user *]\nmax_priority = high\n");
	join_as(&alice, UID_ALICE, "");
	join_as(&bob, UID_BOB, "");
	assert_ok(SET_PRIORITY(&alice, SELF, HIGH));
	assert_ok(SET_PRIORITY(&bob, SELF, HIGH));
	assert_ok(SET_PRIORITY(&admin, user, LOW));
	ck_assert_uint_eq(priority_of(&alice), GPUPLEX_PRIORITY_LOW);
	assert_errno(SET_PRIORITY(&alice, SELF, NORMAL), EPERM);
	assert_ok(SET_PRIORITY(&admin, TARGET(CLIENT, .id = alice.attach.client), HIGH));
	ck_assert_uint_eq(priority_of(&alice), GPUPLEX_PRIORITY_HIGH);

	ck_assert_uint_eq(priority_of(&bob), GPUPLEX_PRIORITY_HIGH);
	rig_write_config("");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	ck_assert_uint_eq(priority_of(&bob), GPUPLEX_PRIORITY_NORMAL);
}

TEST_ONCE(a_target_that_makes_no_sense_is_refused)
{
	struct gpuplex_target endless = TARGET(CGROUP);

	rig_start(NULL);
	memset(endless.name, 'x', sizeof(endless.name));
	assert_errno(IOCTL(&admin, POLICY, policy, .target = endless), EINVAL);
	assert_errno(IOCTL(&admin, POLICY, policy), EINVAL);
	assert_errno(IOCTL(&admin, POLICY, policy, .target = TARGET(USER, .name = "root")), EINVAL);
	assert_errno(IOCTL(&admin, POLICY, policy, .target = TARGET(USER, .id = 1ULL << 32)),
		     ENOENT);
	assert_errno(IOCTL(&admin, POLICY, policy, .target = TARGET(CONTEXT, .name = "lab")),
		     ENOENT);
	assert_errno(IOCTL(&admin, POLICY, policy, .target = OWN_JOB), ENOENT);
}

static char path[GPUPLEX_MAX_CGROUP];

/* The one right below the root that this process is in. */
static struct gpuplex_target need_cgroup(void)
{
	struct gpuplex_target cgroup = TARGET(CGROUP);

	proc_cgroup(getpid(), path, sizeof(path));
	if (strlen(path) < 2)
		test_skip("this process is in the root cgroup");
	snprintf(cgroup.name, sizeof(cgroup.name), "%.*s", 1 + (int)strcspn(path + 1, "/"), path);
	return cgroup;
}

TEST_ONCE(a_cgroup_keeps_its_orders_and_its_events_while_it_has_no_client)
{
	struct gpuplex_target cgroup = need_cgroup();
	uint64_t first;

	rig_start(NULL);
	rig_write_config("[cgroup /*]\nmemory = 8M\n");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	raw_connect(&alice, subject);
	first = alice.attach.client;
	assert_ok(
		IOCTL(&admin, EVICT, evict, .target = TARGET(CONTEXT, .id = alice.attach.context)));
	raw_close(&alice);
	EVENTUALLY(!account_of(&admin, cgroup).id);

	assert_ok(SET_MEMORY(&admin, cgroup, 4 * MIB));
	raw_connect(&alice, subject);
	assert_errno(raw_try_alloc(&alice, 6 * MIB), EDQUOT);
	ck_assert_uint_eq(await_event(&alice, GPUPLEX_EVENT_FINISHED).client, first);
}

TEST_ONCE(a_cgroup_with_a_cap_is_remembered_between_its_processes)
{
	struct gpuplex_target cgroup = need_cgroup();
	uint64_t id, client;

	rig_start(NULL);
	rig_write_config("[cgroup /*]\ncap = 10\n");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	raw_open(&alice, subject);
	assert_ok(raw_attach(&alice, GPUPLEX_ATTACH_PRIVATE, ""));
	id = account_of(&admin, cgroup).id;
	client = alice.attach.client;
	raw_close(&alice);
	raw_await_gone(&admin, client);
	EVENTUALLY(!raw_status(&admin).contexts);
	ck_assert_uint_eq(account_of(&admin, cgroup).id, id);
}

TEST_ONCE(asking_about_a_cgroup_leaves_no_account)
{
	const struct gpuplex_target cgroup = TARGET(CGROUP, .name = "/pods/made-up");

	rig_start("[cgroup /pods/*]\ncap = 10\n");
	ck_assert_uint_eq(read_policy(&admin, cgroup).policy.terms.cap, 10);
	ck_assert_uint_eq(account_of(&admin, cgroup).id, 0);
}

TEST_ONCE(a_cgroup_that_the_configuration_matches_is_a_tenant)
{
	struct gpuplex_target cgroup = need_cgroup();
	struct raw before;

	rig_start(NULL);
	raw_connect(&before, subject);
	ck_assert_str_eq(raw_find_client(&admin, before.attach.client).cgroup, path);

	rig_write_config("[cgroup /*]\nmemory = 8M\n");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	raw_connect(&alice, subject);
	ck_assert_uint_ne(alice.attach.context, before.attach.context);
	raw_alloc(&alice, 6 * MIB);
	ck_assert_uint_eq(account_of(&alice, cgroup).usage.memory, 6 * MIB);
	/* Not even root is an admin in there. */
	assert_errno(SET_MEMORY(&alice, cgroup, GIB), EPERM);
	ck_assert(!raw_find_client(&alice, before.attach.client).id);
	ck_assert(!raw_find_context(&alice, before.attach.context).id);
	assert_errno(IOCTL(&alice, EVICT, evict, .target = TARGET(USER, .id = geteuid())), EPERM);
	ck_assert_uint_eq(await_event(&alice, GPUPLEX_EVENT_DENIED).sequence, 2);
	if (geteuid())
		raw_connect(&bob, subject);
	else
		join_as(&bob, UID_BOB, "");
	assert_errno(raw_try_alloc(&bob, 4 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, cgroup.name);
}
