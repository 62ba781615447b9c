// SPDX-License-Identifier: MIT
/* A reload holds for live clients, and one that fails changes nothing. */
#include <signal.h>
#include <unistd.h>

#include "policy/rig.h"

static struct raw raw;

TEST_ONCE(a_hangup_applies_new_quotas_to_live_clients)
{
	rig_start("[user *]\nmemory = 4M\n");
	raw_connect(&raw, subject);
	assert_errno(raw_try_alloc(&raw, 8 * MIB), EDQUOT);
	rig_write_config("[user *]\nmemory = 8M\npriority = low\n");
	ck_assert_int_eq(kill(subject->pid, SIGHUP), 0);
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_RELOAD).error, 0);
	raw_alloc(&raw, 8 * MIB);
	ck_assert_uint_eq(read_policy(&raw, SELF).effective.terms.priority, GPUPLEX_PRIORITY_LOW);
}

TEST(a_mistake_changes_nothing_not_even_the_lines_before_it)
{
	rig_start("[user *]\nmemory = 4M\n");
	raw_connect(&raw, subject);
	rig_write_config("[user *]\nmemory = 8M\n[context lab]\nusers = *\nmemroy = 1G\n");
	assert_errno(IOCTL(&admin, RELOAD, reload), EINVAL);
	assert_contains(raw_why.abi.message,
			"config:5: [context] has no key \"memroy\"; did you mean memory?");
	ck_assert_uint_eq(raw_mem_info(&raw).total, 4 * MIB);
	ck_assert(!account_of(&admin, TARGET(CONTEXT, .name = "lab")).id);
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_RELOAD).error, EINVAL);
}

TEST_ONCE(an_admins_order_stands_until_a_reload_changes_that_key)
{
	rig_start("[user *]\nmemory = 4M\n");
	raw_connect(&raw, subject);
	assert_ok(SET_MEMORY(&admin, TARGET(USER, .id = geteuid()), 6 * MIB));
	rig_write_config("[user *]\nmemory = 4M\nstreams = 9\n");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	ck_assert_uint_eq(raw_mem_info(&raw).total, 6 * MIB);
	rig_write_config("[user *]\nmemory = 8M\n");
	assert_ok(IOCTL(&admin, RELOAD, reload));
	ck_assert_uint_eq(raw_mem_info(&raw).total, 8 * MIB);
	ck_assert_uint_eq(read_policy(&raw, SELF).effective.limits.streams, 0);
}

TEST_ONCE(a_reload_says_what_waits_for_a_restart_and_new_contexts_take_the_rest)
{
	struct gpuplex_ioc_reload reload = {};
	struct raw late;

	rig_start("[daemon]\nspin_time = 50us\n[context lab]\nusers = *\nguard = no\n");
	raw_join(&raw, subject, "lab");
	ck_assert_uint_eq(raw.attach.spin_time, 50 * NSEC_PER_USEC);
	rig_write_config("[daemon]\nspin_time = 0\n[sim]\ngpus = 2\n");
	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_RELOAD, &reload));
	assert_contains(reload.note, "[sim]");

	/* The name is no longer open to all. */
	raw_join(&late, subject, "lab");
	ck_assert_uint_ne(late.attach.context, raw.attach.context);
	ck_assert_uint_eq(late.attach.spin_time, 0);
	assert_works(&raw);
	assert_works(&late);
}
