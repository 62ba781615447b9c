// SPDX-License-Identifier: MIT
/* A client that is killed dies at once, and all that it held comes back. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/work.h"

static struct batch batch;
static struct raw raw, victim;

static void await_alone(void)
{
	EVENTUALLY(raw_status(&raw).clients == 1);
}

static _Noreturn void churn(const struct daemon *daemon, struct baton *started)
{
	struct hand_ring ring;
	struct job job;

	baton_pass(started);
	for (;;) {
		raw_connect(&victim, daemon);
		job_begin(&job, &victim, 1);
		hand_ring_create(&ring, &victim, GPUPLEX_RING_MIN);
		job_add(&job, &batch, 20);
		batch_fill(&batch, raw_alloc(&victim, 4 * MIB), MIB, 1);
		hand_ring_submit(&ring, &batch);
		assert_ok(raw_wait(&victim, ring.stream, ring.count));
		job_check(&job);
		raw_close(&victim);
	}
}

TEST(kills_at_random_points_leave_nothing_behind)
{
	const struct daemon *daemon = daemon_shared();
	uint64_t round_time;
	unsigned int seed = 1;
	struct baton started;
	struct job job;

	raw_connect(&raw, daemon);
	job_begin(&job, &raw, 1);
	baton_init(&started);
	round_time = now_ns();
	assert_serves(daemon);
	round_time = now_ns() - round_time;

	for (unsigned int i = 0; i < test_rounds(60); i++) {
		pid_t child = child_fork();

		if (!child)
			churn(daemon, &started);
		baton_take(&started);
		sleep_ns(min_u64(round_time, 20 * NSEC_PER_MSEC) * (rand_r(&seed) % 300) / 100);
		child_kill(child);
		job_step(&job);
	}
	await_alone();
}

static void block_in_attach(void)
{
	IOCTL(&victim, ATTACH, attach);
}

static void block_in_alloc(void)
{
	raw_alloc(&victim, MIB);
}

static void block_in_buffer_create(void)
{
	raw_buffer(&victim, MIB);
}

static void block_in_load(void)
{
	raw_load(&victim, globals_ptx());
}

static void block_in_submit(void)
{
	batch_nop(&batch);
	raw_queue(&victim, victim.stream, &batch);
}

static void block_in_wait(void)
{
	raw_wait(&victim, victim.stream, 1);
}

static void (*const blockers[])(void) = { block_in_attach, block_in_alloc,  block_in_buffer_create,
					  block_in_load,   block_in_submit, block_in_wait };

TEST(a_client_dies_at_once_while_its_worker_is_stopped)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	pid_t children[ARRAY_SIZE(blockers)], worker;
	struct baton ready, go;

	raw_connect(&raw, daemon);
	worker = raw_worker(&raw);
	baton_init(&ready);
	baton_init(&go);
	for (size_t i = 0; i < ARRAY_SIZE(blockers); i++) {
		children[i] = child_fork();
		if (!children[i]) {
			test_interrupt(SIGUSR2, PATIENCE);
			raw_open(&victim, daemon);
			if (blockers[i] != block_in_attach)
				assert_ok(raw_attach(&victim, 0, ""));
			baton_pass(&ready);
			baton_take(&go);
			baton_pass(&ready);
			blockers[i]();
			_exit(0);
		}
		baton_take(&ready);
	}
	process_stop(worker);
	for (size_t i = 0; i < ARRAY_SIZE(blockers); i++) {
		baton_pass(&go);
		baton_take(&ready);
	}
	for (size_t i = 0; i < ARRAY_SIZE(blockers); i++) {
		process_await_sleep(children[i]);
		/* FUSE reports only the first signal of a request, and this one does not kill. */
		if (i % 2)
			kill(children[i], SIGUSR2);
		/* Once this is answered, the daemon has heard of the child's request too. */
		raw_status(&raw);
		child_kill(children[i]);
	}
	kill(worker, SIGCONT);
	await_alone();
	assert_works(&raw);
}

TEST(memory_returns_once_the_running_kernel_has_ended)
{
	uint64_t size, free_while_held;
	struct buffer shared;
	struct hold hold;
	pid_t child;

	raw_connect(&raw, daemon_shared());
	/* Large beside whatever else comes and goes on the GPU meanwhile. */
	size = raw_mem_info(&raw).total / 8;
	raw_connect(&victim, daemon_shared());
	raw_alloc(&victim, size);
	shared = raw_buffer(&victim, 4);
	hold_start(&hold, &victim);
	batch_wait_gate(&batch, 1);
	batch_fill(&batch, shared.address, 4, 1);
	raw_queue(&victim, hold.stream, &batch);
	free_while_held = raw_mem_info(&raw).free;

	child = child_fork();
	if (!child)
		_exit(raw_wait(&victim, hold.stream, 3));
	raw_close(&victim);
	process_await_sleep(child);
	child_kill(child);

	EVENTUALLY(raw_find_client(&raw, victim.attach.client).state != GPUPLEX_CLIENT_ATTACHED);
	assert_works(&raw);
	/* The simulator can stop a kernel, and a GPU cannot. */
	if (backend_is("cuda"))
		ck_assert_uint_eq(raw_find_client(&raw, victim.attach.client).state,
				  GPUPLEX_CLIENT_CLOSING);
	hold.flags->release = 1;
	raw_await_gone(&raw, victim.attach.client);
	EVENTUALLY(raw_mem_info(&raw).free >= free_while_held + size / 2);
	ck_assert_uint_eq(shared.words[0], 0);
	assert_works(&raw);
}

static bool maps_memfd(pid_t pid)
{
	char *maps = file_read("/proc/%d/maps", pid);
	bool found;

	ck_assert_ptr_nonnull(maps);
	found = strstr(maps, "/memfd:test");
	free(maps);
	return found;
}

TEST_ONCE(clients_that_come_and_go_leave_no_mapping_or_descriptor_in_the_worker)
{
	const struct daemon *daemon;
	int descriptors;
	pid_t worker;

	need_root();
	daemon = daemon_own_sim(NULL);
	raw_connect(&raw, daemon);
	worker = raw_worker(&raw);
	descriptors = process_count(worker, "fd");
	for (int i = 0; i < 10; i++) {
		struct hand_ring ring;

		raw_connect(&victim, daemon);
		hand_ring_create(&ring, &victim, GPUPLEX_RING_MIN);
		assert_works(&victim);
		raw_close(&victim);
	}
	await_alone();
	EVENTUALLY(process_count(worker, "fd") <= descriptors);
	EVENTUALLY(!maps_memfd(worker));
}
