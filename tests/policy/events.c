// SPDX-License-Identifier: MIT
/* The journal, and eviction. */
#include <signal.h>
#include <unistd.h>

#include "policy/rig.h"

static struct raw raw, other;
static struct batch batch;

TEST(a_reader_waits_for_the_next_event_which_has_a_clients_totals)
{
	struct gpuplex_ioc_event event = { .deadline = GPUPLEX_NO_DEADLINE };
	uint64_t data;
	struct call call;

	rig_start(NULL);
	assert_errno(IOCTL(&admin, EVENT, event, .deadline = now_ns() + NSEC_PER_MSEC), ETIME);
	call_start(&call, &admin, GPUPLEX_IOC_EVENT, &event);
	raw_connect(&raw, subject);
	data = raw_alloc(&raw, 4 * MIB);
	batch_fill(&batch, data, 4096, 1);
	for (uint32_t i = 0; i < 3; i++)
		batch_mix(&batch, raw_basic(&raw, "mix"), data, 32, i);
	assert_ok(raw_run(&raw, &batch));
	raw_close(&raw);

	assert_ok(call_finish(&call));
	ck_assert(event.type == GPUPLEX_EVENT_FINISHED && event.sequence == 1 && !event.error);
	ck_assert(event.client == raw.attach.client && event.pid == (uint32_t)getpid());
	ck_assert_uint_eq(event.peak_memory, 4 * MIB);
	ck_assert_uint_eq(event.activity.launches, 3);
	ck_assert(event.activity.copies == 1 && event.activity.copied == 4096);
	ck_assert_uint_eq(account_of(&admin, TARGET(USER, .id = geteuid())).activity.launches, 3);
	assert_errno(IOCTL(&admin, EVENT, event, .sequence = 1), ETIME);
}

TEST_ONCE(a_fault_names_its_culprit_and_the_loss_of_the_context)
{
	struct gpuplex_ioc_event event;

	rig_start("[sim]\nmimic_driver = yes\n");
	raw_connect(&raw, subject);
	raw_connect(&other, subject);
	batch_launch_on(&batch, raw_basic(&raw, "store"), 1, 1, 4096, 1);
	assert_errno(raw_run(&raw, &batch), EFAULT);
	event = await_event(&admin, GPUPLEX_EVENT_FAULT);
	ck_assert(event.client == raw.attach.client && event.error == EFAULT);
	ck_assert(!(event.error_flags & GPUPLEX_ERROR_SUSPECT));
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_CONTEXT_LOST).context,
			  raw.attach.context);
	ck_assert_uint_eq(raw_status(&admin).events[GPUPLEX_EVENT_FAULT], 1);
}

TEST_ONCE(the_watchdog_that_an_admin_sets_on_a_live_client_gives_an_event)
{
	struct gpuplex_ioc_event event;
	struct hold hold;

	rig_start(NULL);
	raw_connect(&raw, subject);
	hold_start(&hold, &raw);
	assert_ok(SET(&admin, TARGET(USER, .id = geteuid()), GPUPLEX_SET_WATCHDOG,
		      .terms.watchdog = 20 * NSEC_PER_MSEC));
	assert_errno(raw_wait(&raw, hold.stream, 1), ETIMEDOUT);
	event = await_event(&admin, GPUPLEX_EVENT_WATCHDOG);
	ck_assert(event.client == raw.attach.client && event.error == ETIMEDOUT);
}

TEST_ONCE(a_slow_reader_is_told_how_much_it_missed)
{
	struct gpuplex_ioc_event event = { .sequence = 10 };

	rig_start(NULL);
	for (int i = 0; i < 2100; i++)
		assert_ok(SET_MEMORY(&admin, TARGET(USER, .id = UID_ALICE), GIB));
	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_EVENT, &event));
	ck_assert(event.sequence == 2100 - 2048 + 1 && event.missed == 2100 - 2048 - 10);
}

TEST_ONCE(a_client_that_keeps_being_denied_does_not_fill_the_journal)
{
	uint64_t start = now_ns();

	rig_start("[user *]\nstreams = 1\n");
	raw_connect(&raw, subject);
	for (int i = 0; i < 200; i++)
		assert_errno(IOCTL(&raw, STREAM_CREATE, stream_create), EDQUOT);
	ck_assert_uint_eq(raw_status(&admin).denials[GPUPLEX_DENIED_STREAMS], 200);
	ck_assert_uint_le(raw_status(&admin).last_event, 1 + (now_ns() - start) / NSEC_PER_SEC);
	assert_contains(await_event(&raw, GPUPLEX_EVENT_DENIED).message, "on streams is 1");
	ck_assert_uint_eq(raw_find_client(&admin, raw.attach.client).last_error, EDQUOT);
}

TEST_ONCE(a_file_for_each_denial_does_not_fill_the_journal)
{
	uint64_t start = now_ns();

	rig_start("[daemon]\ndeny = " ALICE "\n");
	for (int i = 0; i < 60; i++) {
		open_as(&raw, UID_ALICE, 0);
		assert_errno(raw_attach(&raw, 0, ""), EACCES);
		raw_close(&raw);
		EVENTUALLY(raw_status(&admin).denials[GPUPLEX_DENIED_ADMISSION] > (uint64_t)i);
	}
	ck_assert_uint_le(raw_status(&admin).last_event, 17 + (now_ns() - start) / NSEC_PER_SEC);
}

TEST(eviction_fails_a_client_and_frees_its_memory_while_it_stays_open)
{
	struct gpuplex_ioc_evict evict = {};
	struct waiter waiter;

	rig_start("[user *]\nmemory = 16M\n");
	raw_connect(&raw, subject);
	raw_connect(&other, subject);
	raw_alloc(&raw, 16 * MIB);
	waiter_start(&waiter, &raw);
	evict.target = TARGET(CLIENT, .id = raw.attach.client);
	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_EVICT, &evict));
	ck_assert_uint_eq(evict.count, 1);
	assert_errno(call_finish(&waiter.call), ECANCELED);
	assert_contains(raw_why.abi.message, "evicted");
	assert_errno(raw_try_alloc(&raw, 1), ECANCELED);
	assert_errno(IOCTL(&raw, TEXT, text, .source = GPUPLEX_TEXT_LOG), ECANCELED);
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_EVICTED).client, raw.attach.client);

	EVENTUALLY(!gpu_state(0).used);
	assert_works(&other);
	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_EVICT, &evict));
	ck_assert_uint_eq(evict.count, 0);
	raw_close(&raw);
	ck_assert_uint_eq(await_event(&admin, GPUPLEX_EVENT_FINISHED).error, ECANCELED);
}

TEST_ONCE(evicting_a_context_ends_even_a_worker_that_is_stuck)
{
	struct gpuplex_ioc_evict evict = {};
	pid_t worker;

	rig_start(NULL);
	raw_connect(&raw, subject);
	raw_connect(&other, subject);
	worker = raw_worker(&raw);
	process_stop(worker);
	evict.target = TARGET(CONTEXT, .id = raw.attach.context);
	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_EVICT, &evict));
	ck_assert_uint_eq(evict.count, 2);
	assert_errno(raw_try_alloc(&other, 1), ECANCELED);
	EVENTUALLY(!process_state(worker));
	assert_serves(subject);
}
