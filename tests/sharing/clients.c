// SPDX-License-Identifier: MIT
/* Many clients at once, and how a client follows its open file. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/work.h"

#define INHERITED "GPUPLEX_TEST_INHERITED"

static struct batch batch;
static struct raw raw;

static void run_chain(struct raw *client, uint32_t seed)
{
	struct batch records = {};
	struct hand_ring ring;
	struct job job;

	job_begin(&job, client, seed);
	hand_ring_create(&ring, client, GPUPLEX_RING_MIN);
	for (unsigned int i = 0; i < test_rounds(60); i++) {
		job_add(&job, &records, 1 + i % 8);
		if (seed % 2)
			hand_ring_submit(&ring, &records);
		else
			raw_queue(client, client->stream, &records);
	}
	assert_ok(raw_wait(client, ring.stream, ring.count));
	job_check(&job);
}

TEST(eight_processes_each_keep_their_order)
{
	const struct daemon *daemon = daemon_shared();
	struct baton ready, go;
	pid_t children[8];

	baton_init(&ready);
	baton_init(&go);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = child_fork();
		if (children[i])
			continue;
		raw_connect(&raw, daemon);
		baton_pass(&ready);
		baton_take(&go);
		run_chain(&raw, i);
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		baton_take(&ready);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		baton_pass(&go);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		ck_assert_int_eq(child_wait(children[i]), 0);
}

static void *chain_on_own_stream(void *seed)
{
	/* A second view of the same client, with a stream and a staging buffer of its own. */
	struct raw view = {};

	link_share(&view.link, dup(raw.link.fd));
	view.stream = raw_stream(&view);
	run_chain(&view, ptr_to_u64(seed));
	raw_close(&view);
	return NULL;
}

TEST(threads_share_one_client)
{
	pthread_t threads[4];

	raw_connect(&raw, daemon_shared());
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_create(&threads[i], NULL, chain_on_own_stream, u64_to_ptr(i)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	assert_works(&raw);
}

#define CROWD_PROCESSES 16
#define CLIENTS_EACH 16

static _Noreturn void crowd_main(uint32_t seed, struct baton *ready, struct baton *go)
{
	static struct raw clients[CLIENTS_EACH];
	static struct job jobs[CLIENTS_EACH];

	for (size_t i = 0; i < CLIENTS_EACH; i++) {
		raw_connect(&clients[i], daemon_shared());
		job_begin(&jobs[i], &clients[i], seed + i);
	}
	baton_pass(ready);
	baton_take(go);
	for (size_t i = 0; i < CLIENTS_EACH; i++) {
		job_add(&jobs[i], &batch, 4);
		raw_queue(&clients[i], clients[i].stream, &batch);
	}
	for (size_t i = 0; i < CLIENTS_EACH; i++)
		job_check(&jobs[i]);
	_exit(0);
}

TEST(a_context_serves_256_clients_at_once)
{
	unsigned int processes = test_rounds(CROWD_PROCESSES);
	pid_t children[CROWD_PROCESSES];
	struct baton ready, go;

	raw_connect(&raw, daemon_shared());
	baton_init(&ready);
	baton_init(&go);
	for (unsigned int i = 0; i < processes; i++) {
		children[i] = child_fork();
		if (!children[i])
			crowd_main(i * 1000, &ready, &go);
	}
	for (unsigned int i = 0; i < processes; i++)
		baton_take(&ready);
	ck_assert_uint_gt(raw_find_context(&raw, raw.attach.context).clients,
			  processes * CLIENTS_EACH);
	for (unsigned int i = 0; i < processes; i++)
		baton_pass(&go);
	for (unsigned int i = 0; i < processes; i++)
		ck_assert_int_eq(child_wait(children[i]), 0);
	EVENTUALLY(raw_find_context(&raw, raw.attach.context).clients == 1);
}

TEST(a_process_that_knows_the_handles_and_pointers_of_another_cannot_use_them)
{
	struct hand_ring ring;
	struct job job;
	pid_t child;

	raw_connect(&raw, daemon_shared());
	job_begin(&job, &raw, 1);
	child = child_fork();
	if (!child) {
		struct raw mine;
		uint64_t own;

		raw_connect(&mine, daemon_shared());
		own = raw_alloc(&mine, 4);
		assert_errno(raw_free(&mine, job.data), EFAULT);
		assert_errno(IOCTL(&mine, MODULE_UNLOAD, destroy, .handle = raw.basic), ENOENT);
		batch_mix(&batch, job.kernel, job.data, JOB_WORDS, 1);
		assert_errno(raw_run(&mine, &batch), ENOENT);
		batch_copy(&batch, own, job.data, 4);
		assert_errno(raw_run(&mine, &batch), EFAULT);
		batch_write(&batch, raw.staging.address, "text", 4);
		assert_errno(raw_run(&mine, &batch), EFAULT);
		hand_ring_create(&ring, &mine, GPUPLEX_RING_MIN);
		batch_fill(&batch, job.data, 4, 0);
		assert_errno(raw_wait(&mine, ring.stream, hand_ring_submit(&ring, &batch)), EFAULT);
		_exit(0);
	}
	ck_assert_int_eq(child_wait(child), 0);
	job_step(&job);
	ck_assert_int_eq(raw_poll(&raw, 0), 0);
}

TEST(a_client_lives_until_its_last_copy_is_closed)
{
	struct raw admin;
	struct job job;
	int copy;

	raw_connect(&raw, daemon_shared());
	raw_open(&admin, daemon_shared());
	job_begin(&job, &raw, 1);
	copy = dup(raw.link.fd);
	link_close(&raw.link);
	link_share(&raw.link, copy);
	job_step(&job);
	ck_assert_uint_eq(raw_find_client(&admin, raw.attach.client).state,
			  GPUPLEX_CLIENT_ATTACHED);
	raw_close(&raw);
	raw_await_gone(&admin, raw.attach.client);
}

TEST(a_forked_child_carries_on_as_the_same_client)
{
	struct baton closed;
	struct raw admin;
	struct job job;
	pid_t child;

	raw_connect(&raw, daemon_shared());
	raw_open(&admin, daemon_shared());
	job_begin(&job, &raw, 1);
	baton_init(&closed);
	child = child_fork();
	if (!child) {
		baton_take(&closed);
		job_step(&job);
		/* A descriptor is looked up in the caller, and the identity stays the opener's. */
		raw_buffer(&raw, 4096);
		ck_assert_int_eq(raw_find_client(&raw, raw.attach.client).pid, getppid());
		_exit(0);
	}
	raw_close(&raw);
	baton_pass(&closed);
	ck_assert_int_eq(child_wait(child), 0);
	raw_await_gone(&admin, raw.attach.client);
}

/* This program, executed by the test below: frees what its former self allocated. */
__attribute__((constructor)) static void free_inherited(void)
{
	const char *inherited = getenv(INHERITED);
	char *address;

	if (!inherited)
		return;
	link_share(&raw.link, strtol(inherited, &address, 10));
	_exit(-raw_free(&raw, strtoull(address, NULL, 10)));
}

TEST(a_client_survives_exec_unless_it_is_close_on_exec)
{
	char setting[64];
	uint64_t address;
	pid_t child;

	raw_connect(&raw, daemon_shared());
	address = raw_alloc(&raw, 4096);
	for (int kept = 0; kept < 2; kept++) {
		child = child_fork();
		if (!child) {
			fcntl(raw.link.fd, F_SETFD, kept ? 0 : FD_CLOEXEC);
			snprintf(setting, sizeof(setting), "%d %llu", raw.link.fd,
				 (unsigned long long)address);
			setenv(INHERITED, setting, 1);
			execl("/proc/self/exe", "inheritor", NULL);
			_exit(127);
		}
		ck_assert_int_eq(child_wait(child), kept ? 0 : EBADF);
	}
	assert_errno(raw_free(&raw, address), EFAULT);
}
