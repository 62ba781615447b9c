// SPDX-License-Identifier: MIT
/* The driver calls that wait for running kernels, beside a kernel that runs until it is told. */
#include <unistd.h>

#include "sharing/driver.h"

static struct batch batch;
static struct raw hog, raw;

TEST(others_allocate_free_connect_and_exit_beside_a_long_kernel)
{
	struct hand_ring ring;
	struct hold hold;
	struct raw guest;
	struct job job;

	raw_connect(&hog, driver_daemon());
	raw_connect(&raw, driver_daemon());
	job_begin(&job, &raw, 1);
	hold_start(&hold, &hog);
	for (unsigned int i = 0; i < test_rounds(10); i++) {
		raw_connect(&guest, driver_daemon());
		assert_works(&guest);
		assert_ok(raw_free(&guest, raw_alloc(&guest, 16 * MIB)));
		assert_ok(IOCTL(&guest, BUFFER_DESTROY, destroy,
				.handle = raw_buffer(&guest, MIB).handle));
		hand_ring_create(&ring, &guest, GPUPLEX_RING_MIN);
		batch_nop(&batch);
		assert_ok(raw_wait(&guest, ring.stream, hand_ring_submit(&ring, &batch)));
		assert_ok(IOCTL(&guest, MODULE_UNLOAD, destroy, .handle = guest.basic));
		job_step(&job);
		raw_close(&guest);
		raw_await_gone(&raw, guest.attach.client);
		job_step(&job);
	}
	hold_release(&hold);
}

TEST(a_long_queue_behind_a_long_kernel_holds_up_nobody_else)
{
	struct hand_ring ring;
	struct job backlog;
	struct hold hold;
	uint32_t empty;

	raw_connect(&hog, driver_daemon());
	raw_connect(&raw, driver_daemon());
	job_begin(&backlog, &hog, 1);
	empty = raw_basic(&hog, "empty");
	hand_ring_create(&ring, &hog, MIB);
	hold_start(&hold, &hog);
	batch_wait_fence(&batch, hold.stream, 1);
	hand_ring_submit(&ring, &batch);
	for (unsigned int i = 0; i < test_rounds(8); i++) {
		uint64_t fence;
		int err;

		while (batch.count < 500)
			batch_launch(&batch, empty, 1, 1, NULL, 0);
		err = raw_submit(&hog, hold.stream, &batch, GPUPLEX_SUBMIT_NONBLOCK, &fence);
		assert_errno(err, err && i ? EAGAIN : 0);
		job_add(&backlog, &batch, 50);
		hand_ring_submit(&ring, &batch);
	}
	assert_works(&raw);
	hold_release(&hold);
	assert_ok(raw_wait(&hog, ring.stream, ring.count));
	job_check(&backlog);
}

static void start_load(struct call *call, struct gpuplex_ioc_module_load *load)
{
	*load = (struct gpuplex_ioc_module_load){ .size = globals_ptx().size };
	load->fd = sealed_memfd(globals_ptx().data, load->size);
	call_start(call, &raw, GPUPLEX_IOC_MODULE_LOAD, load);
}

TEST(a_first_load_that_waits_for_a_long_kernel_blocks_no_other_request)
{
	struct gpuplex_ioc_module_load load;
	struct hold hold;
	struct raw guest;
	struct call call;

	raw_connect(&hog, driver_daemon());
	raw_connect(&raw, driver_daemon());
	hold_start(&hold, &hog);
	start_load(&call, &load);
	raw_connect(&guest, driver_daemon());
	raw_basic(&guest, "mix");
	assert_ok(raw_free(&guest, raw_alloc(&guest, MIB)));
	assert_errno(raw_query(&hog, hold.stream, 1), ETIME);
	/* Whether a real driver waits is up to it. */
	ck_assert(!call.done || !backend_is("sim"));
	hold_release(&hold);
	assert_ok(call_finish(&call));
	ck_assert_uint_eq(run_count(&raw, load.handle, 0), 101);
}

TEST(a_first_load_gets_its_turn_between_kernels_that_never_stop_coming)
{
	enum {
		KERNELS = 2000
	};
	struct gpuplex_ioc_module_load load;
	struct hold_flags *flags;
	struct hand_ring ring;
	struct buffer buffer;
	struct call call;
	uint32_t kernel;
	size_t next = 0;

	raw_connect(&hog, driver_daemon());
	raw_connect(&raw, driver_daemon());
	kernel = raw_basic(&hog, "hold");
	buffer = raw_buffer(&hog, KERNELS * sizeof(*flags));
	flags = (void *)buffer.data;
	hand_ring_create(&ring, &hog, GPUPLEX_RING_MIN);

	/* Whenever one is released, the next is queued already. */
	do {
		uint64_t address = buffer.address + next * sizeof(*flags);

		ck_assert_msg(next < KERNELS, "the load never had its turn");
		batch_launch(&batch, kernel, 1, 1, &address, sizeof(address));
		hand_ring_submit(&ring, &batch);
		if (next) {
			EVENTUALLY(flags[next - 1].running);
			sleep_ns(4 * NSEC_PER_MSEC);
			flags[next - 1].release = 1;
		} else {
			EVENTUALLY(flags[0].running);
			start_load(&call, &load);
		}
		next++;
	} while (!call.done);
	flags[next - 1].release = 1;
	assert_ok(raw_wait(&hog, ring.stream, ring.count));
	for (size_t i = 0; i < next; i++)
		ck_assert_uint_eq(flags[i].outcome, HOLD_RELEASED);
	assert_ok(call_finish(&call));
	ck_assert_uint_eq(run_count(&raw, load.handle, 0), 101);
}

TEST(a_client_may_go_while_its_load_waits)
{
	struct baton loading;
	struct hold hold;
	pid_t child;

	raw_connect(&hog, driver_daemon());
	hold_start(&hold, &hog);
	baton_init(&loading);
	child = child_fork();
	if (!child) {
		raw_connect(&raw, driver_daemon());
		baton_pass(&loading);
		raw_load(&raw, globals_ptx());
		_exit(0);
	}
	baton_take(&loading);
	process_await_sleep(child);
	raw_mem_info(&hog);
	child_kill(child);
	hold_release(&hold);
	EVENTUALLY(raw_find_context(&hog, hog.attach.context).clients == 1);
	ck_assert_uint_eq(run_count(&hog, raw_load(&hog, globals_ptx()), 0), 101);
}

TEST(what_a_client_has_freed_is_there_for_its_next_request)
{
	enum {
		RANGE = 14 * MIB
	};

	raw_open(&raw, driver_daemon());
	assert_ok(IOCTL(&raw, ATTACH, attach, .host_size = RANGE));
	raw.stream = raw_stream(&raw);
	for (int i = 0; i < 3; i++) {
		struct buffer buffer = raw_buffer(&raw, RANGE);

		/* Unpinning is put off when the GPU has just been busy. */
		batch_fill(&batch, buffer.address, 4, 1);
		assert_ok(raw_run(&raw, &batch));
		assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy, .handle = buffer.handle));
	}
}
