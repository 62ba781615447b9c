// SPDX-License-Identifier: MIT
/* Who sees what when a kernel faults or a worker stops or dies. */
#include <poll.h>
#include <signal.h>

#include "sharing/driver.h"

static struct batch batch;
static struct raw culprit, neighbour;

static const struct fault {
	const char *kernel;
	uint64_t offset;
	int error;
	uint32_t curesult;
} faults[] = {
	{ "store", 1ULL << 46, EFAULT, 700 },
	{ "store", 1, EFAULT, 716 },
	{ "trap_now", 0, EIO, 719 },
};

static void add_fault(const struct fault *fault)
{
	uint32_t kernel = raw_basic(&culprit, fault->kernel);

	if (fault->offset)
		batch_launch_on(&batch, kernel, 1, 1, raw_alloc(&culprit, 8) ^ fault->offset, 1);
	else
		batch_launch(&batch, kernel, 1, 1, NULL, 0);
}

/**
 * struct witness - the ways in which a client can learn of its failure
 * @raw: the client
 * @ring: an idle ring
 * @waiter: a sleeping thread
 */
struct witness {
	struct raw *raw;
	struct hand_ring ring;
	struct waiter waiter;
};

static void witness_start(struct witness *witness, struct raw *raw)
{
	witness->raw = raw;
	hand_ring_create(&witness->ring, raw, GPUPLEX_RING_MIN);
	waiter_start(&witness->waiter, raw);
}

static void assert_failed(struct witness *witness, int error, uint32_t flags)
{
	struct gpuplex_ioc_list_client entry;
	struct raw *raw = witness->raw;

	assert_errno(call_finish(&witness->waiter.call), error);
	ck_assert_uint_eq(raw_why.abi.flags, GPUPLEX_ERROR_FATAL | flags);
	/* The descriptor that stands in for a socket can only be readable. */
	ck_assert_int_eq(raw_poll(raw, PATIENCE / NSEC_PER_MSEC),
			 raw->link.is_socket ? POLLIN : POLLIN | POLLERR);
	assert_errno(IOCTL(raw, MEM_ALLOC, mem_alloc, .size = 1), error);
	assert_errno(IOCTL(raw, STREAM_RESET, stream_reset, .stream = raw->stream), error);
	assert_errno(raw_query(raw, witness->ring.stream, 1), error);
	ck_assert_uint_eq(raw_why.abi.flags, GPUPLEX_ERROR_FATAL | flags);
	entry = raw_find_client(raw, raw->attach.client);
	ck_assert_uint_eq(entry.state, GPUPLEX_CLIENT_FAILED);
	ck_assert_int_eq(entry.error, error);
}

static void assert_ring_failed(const struct witness *witness, int error)
{
	EVENTUALLY(LOAD(witness->ring.shared->fence) == ~0ULL);
	ck_assert_int_eq(LOAD(witness->ring.shared->error), error);
}

TEST_LOOP(on_the_simulator_a_fault_fails_only_its_client, ARRAY_SIZE(faults))
{
	const struct daemon *daemon = backend_is("sim") ? daemon_shared() : daemon_own_sim(NULL);
	struct witness witness;
	struct buffer mark;
	struct hold hold;

	raw_connect(&culprit, daemon);
	raw_connect(&neighbour, daemon);
	hold_start(&hold, &neighbour);
	witness_start(&witness, &culprit);
	mark = raw_buffer(&culprit, 4);
	batch_nop(&batch);
	add_fault(&faults[_i]);
	batch_fill(&batch, mark.address, 4, 1);
	assert_errno(raw_run(&culprit, &batch), faults[_i].error);
	ck_assert_uint_eq(raw_why.abi.curesult, faults[_i].curesult);
	ck_assert_uint_eq(raw_why.abi.stream, culprit.stream);
	ck_assert_uint_eq(raw_why.abi.fence, 2);
	assert_failed(&witness, faults[_i].error, 0);
	assert_ring_failed(&witness, faults[_i].error);
	ck_assert_uint_eq(mark.words[0], 0);

	hold_release(&hold);
	raw_close(&culprit);
	raw_await_gone(&neighbour, culprit.attach.client);
	assert_works(&neighbour);
	assert_serves(daemon);
}

TEST_ONCE(on_the_simulator_a_kernel_cannot_reach_another_client)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct job job;

	raw_connect(&culprit, daemon);
	raw_connect(&neighbour, daemon);
	job_begin(&job, &neighbour, 1);
	batch_launch_on(&batch, raw_basic(&culprit, "store"), 1, 1, job.data, 1);
	assert_errno(raw_run(&culprit, &batch), EFAULT);
	job_step(&job);
}

static void assert_replaced(pid_t worker)
{
	struct raw next;

	driver_connect(&next);
	ck_assert_uint_ne(next.attach.context, culprit.attach.context);
	assert_works(&next);
	EVENTUALLY(!process_state(worker));
}

TEST_LOOP(in_a_real_context_a_fault_cancels_the_idle_clients, ARRAY_SIZE(faults))
{
	struct witness guilty, idle;
	pid_t worker;

	driver_connect(&culprit);
	driver_connect(&neighbour);
	worker = raw_worker(&culprit);
	assert_works(&neighbour);
	witness_start(&guilty, &culprit);
	witness_start(&idle, &neighbour);
	add_fault(&faults[_i]);
	assert_errno(raw_run(&culprit, &batch), faults[_i].error);
	ck_assert_uint_eq(raw_why.abi.curesult, faults[_i].curesult);
	ck_assert_uint_eq(raw_why.abi.stream, culprit.stream);
	ck_assert_uint_eq(raw_why.abi.fence, 1);
	assert_failed(&guilty, faults[_i].error, 0);
	assert_ring_failed(&guilty, faults[_i].error);
	assert_failed(&idle, ECANCELED, 0);
	assert_ring_failed(&idle, ECANCELED);
	EVENTUALLY(!process_state(worker));
}

TEST(in_a_real_context_all_with_a_kernel_in_flight_are_suspects)
{
	struct witness guilty, busy, idle;
	struct raw third;
	struct hold hold;
	pid_t worker;

	driver_connect(&culprit);
	driver_connect(&neighbour);
	driver_connect(&third);
	worker = raw_worker(&culprit);
	witness_start(&guilty, &culprit);
	witness_start(&busy, &neighbour);
	witness_start(&idle, &third);
	add_fault(&faults[0]);
	hold_start(&hold, &neighbour);
	assert_errno(raw_run(&culprit, &batch), EFAULT);
	assert_failed(&guilty, EFAULT, GPUPLEX_ERROR_SUSPECT);
	assert_failed(&busy, EFAULT, GPUPLEX_ERROR_SUSPECT);
	assert_failed(&idle, ECANCELED, 0);
	assert_replaced(worker);
}

TEST(a_fault_is_noticed_though_nobody_waits_and_spares_other_contexts)
{
	struct hand_ring ring;
	struct raw apart;
	struct job job;

	driver_connect(&culprit);
	raw_connect(&apart, driver_daemon());
	job_begin(&job, &apart, 1);
	hand_ring_create(&ring, &culprit, GPUPLEX_RING_MIN);
	add_fault(&faults[0]);
	hand_ring_submit(&ring, &batch);
	EVENTUALLY(LOAD(ring.shared->fence));
	ck_assert_int_eq(LOAD(ring.shared->error), EFAULT);
	ck_assert_uint_eq(LOAD(ring.shared->error_fence), 1);
	job_step(&job);
}

TEST(a_dead_worker_wakes_every_waiter_and_is_replaced)
{
	struct gpuplex_ioc_mem_alloc alloc = { .size = 1 };
	struct witness first, second;
	struct call pending;
	struct raw apart;
	struct job job;
	pid_t worker;

	driver_connect(&culprit);
	driver_connect(&neighbour);
	raw_connect(&apart, driver_daemon());
	job_begin(&job, &apart, 1);
	worker = raw_worker(&culprit);
	witness_start(&first, &culprit);
	witness_start(&second, &neighbour);
	process_stop(worker);
	call_start(&pending, &neighbour, GPUPLEX_IOC_MEM_ALLOC, &alloc);
	job_step(&job);

	ck_assert_int_eq(kill(worker, SIGKILL), 0);
	assert_errno(call_finish(&pending), ECANCELED);
	assert_failed(&first, ECANCELED, 0);
	assert_failed(&second, ECANCELED, 0);
	job_step(&job);
	assert_replaced(worker);
	raw_close(&culprit);
	raw_await_gone(&apart, culprit.attach.client);
}

TEST(a_stopped_worker_holds_up_no_trace_and_no_listing)
{
	struct raw raw;
	pid_t worker;

	raw_connect(&raw, daemon_own_sim(NULL));
	worker = raw_worker(&raw);
	process_stop(worker);
	assert_ok(IOCTL(&raw, TRACE, trace, .context = raw.attach.context));
	ck_assert_uint_eq(raw_find_context(&raw, raw.attach.context).clients, 1);
	ck_assert_uint_eq(raw_find_client(&raw, raw.attach.client).state, GPUPLEX_CLIENT_ATTACHED);
	kill(worker, SIGCONT);
}
