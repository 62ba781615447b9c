// SPDX-License-Identifier: MIT
/* Freed memory that a client may have back, and what is charged meanwhile. */
#include <sys/mman.h>
#include <unistd.h>

#include "support/work.h"
#include "util/embed.h"

EMBED(services_ptx, "tests/kernels/runtime.ptx");

static struct batch batch;
static struct raw raw;

static struct gpuplex_shelf *shelf_create(struct raw *owner)
{
	int fd = sealed_memfd(NULL, sizeof(struct gpuplex_shelf));
	void *shelf =
		mmap(NULL, sizeof(struct gpuplex_shelf), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	ck_assert_ptr_ne(shelf, MAP_FAILED);
	assert_ok(IOCTL(owner, MEM_SHELF, mem_shelf, .fd = fd));
	close(fd);
	return shelf;
}

static bool swap(struct gpuplex_shelf *shelf, __u64 from, __u64 to)
{
	return __atomic_compare_exchange_n(&shelf->slots[0], &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* On a slow machine the shelf may shut again at any moment; an allocation opens it. */
static void shelve(struct raw *owner, struct gpuplex_shelf *shelf, uint64_t address)
{
	while (!swap(shelf, GPUPLEX_SHELF_EMPTY, address))
		assert_ok(raw_free(owner, raw_alloc(owner, 4)));
}

static void limit_client(uint32_t field, struct gpuplex_limits limits)
{
	assert_ok(IOCTL(&raw, POLICY, policy, .target.scope = GPUPLEX_SCOPE_CLIENT, .flags = field,
			.policy.limits = limits));
}

TEST(what_is_on_the_shelf_counts_as_freed_until_it_is_taken_back)
{
	struct gpuplex_shelf *shelf;
	uint64_t address;

	raw_connect(&raw, daemon_shared());
	shelf = shelf_create(&raw);
	assert_errno(IOCTL(&raw, MEM_SHELF, mem_shelf, .fd = sealed_memfd(NULL, 4096)), EINVAL);
	do {
		address = raw_alloc(&raw, 4096);
		shelve(&raw, shelf, address);
		batch_fill(&batch, address + 8, 4, 1);
		assert_errno(raw_run(&raw, &batch), EFAULT);
		assert_errno(raw_free(&raw, address), EFAULT);
	} while (!swap(shelf, address, GPUPLEX_SHELF_EMPTY));
	batch_fill(&batch, address, 4, 1);
	assert_ok(raw_run(&raw, &batch));
	assert_ok(raw_free(&raw, address));
}

TEST_ONCE(the_shelf_is_emptied_unasked_and_nonsense_on_it_is_ignored)
{
	struct gpuplex_shelf *shelf;
	uint64_t foreign, kept;
	struct raw other;

	raw_connect(&raw, daemon_shared());
	raw_connect(&other, daemon_shared());
	assert_errno(IOCTL(&raw, MEM_SHELF, mem_shelf, .fd = sealed_memfd(NULL, 8)), EINVAL);
	shelf = shelf_create(&raw);
	foreign = raw_alloc(&other, 4);
	kept = raw_alloc(&raw, 2 * MIB);
	shelve(&raw, shelf, raw_alloc(&raw, 8 * MIB));
	STORE(shelf->slots[1], foreign);
	STORE(shelf->slots[2], kept + 512);
	STORE(shelf->slots[3], ~0ULL);
	EVENTUALLY(raw_find_client(&other, raw.attach.client).usage.memory == 2 * MIB);
	ck_assert_uint_eq(LOAD(shelf->slots[0]), GPUPLEX_SHELF_SHUT);
	ck_assert_uint_eq(raw_peek(&other, foreign), 0);
	assert_ok(raw_free(&raw, kept));
}

/* The memory is on the shelf or idle in the worker; its rival is in that context or another. */
TEST_LOOP(caches_are_given_back_before_a_quota_refuses, node_is("socket") ? 4 : 0)
{
	/* A measured overhead would arrive in the middle of the test, and move the sums. */
	const struct daemon *daemon = daemon_own(
		&(struct daemon_options){ .config = "[daemon]\ncontext_overhead = 512M\n" });
	struct gpuplex_shelf *shelf;
	uint64_t address, taken;
	struct raw rival;

	raw_connect(&raw, daemon);
	raw_join(&rival, daemon, _i & 1 ? "other" : "");
	shelf = shelf_create(&raw);
	/* The contexts' own overhead counts too. */
	assert_ok(IOCTL(&raw, POLICY, policy, .target = { GPUPLEX_SCOPE_USER, .id = geteuid() },
			.flags = GPUPLEX_SET_MEMORY, .policy.limits.memory = 2 * GIB));
	taken = raw_mem_info(&raw).free - 64 * MIB;
	raw_alloc(&rival, taken);

	address = raw_alloc(&raw, 48 * MIB);
	assert_errno(raw_try_alloc(&rival, 48 * MIB), EDQUOT);
	if (_i & 2)
		shelve(&raw, shelf, address);
	else
		assert_ok(raw_free(&raw, address));
	assert_ok(raw_try_alloc(&rival, 48 * MIB));
	assert_errno(raw_try_alloc(&raw, 48 * MIB), EDQUOT);
}

/* The library leaves nothing on the shelf when it launches on the simulator. */
TEST(work_queued_after_a_free_does_not_keep_the_memory)
{
	struct gpuplex_shelf *shelf;
	struct hold hold;
	uint32_t gated;

	raw_connect(&raw, daemon_shared());
	shelf = shelf_create(&raw);
	gated = raw_stream(&raw);
	raw_basic(&raw, "hold");
	limit_client(GPUPLEX_SET_MEMORY, (struct gpuplex_limits){ .memory = 64 * MIB });
	shelve(&raw, shelf, raw_alloc(&raw, 48 * MIB));
	batch_wait_gate(&batch, 1);
	raw_queue(&raw, gated, &batch);
	if (!backend_is("sim"))
		hold_start(&hold, &raw);
	assert_ok(raw_try_alloc(&raw, 32 * MIB));
	if (!backend_is("sim"))
		hold_release(&hold);
}

TEST_ONCE(shelving_memory_that_is_in_use_harms_no_neighbour)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct gpuplex_shelf *shelf;
	struct raw neighbour;
	uint64_t address;

	raw_connect(&raw, daemon);
	raw_connect(&neighbour, daemon);
	shelf = shelf_create(&raw);
	address = raw_alloc(&raw, 32 * MIB);
	for (int i = 0; i < 64; i++)
		batch_fill(&batch, address, 32 * MIB, i);
	raw_queue(&raw, raw.stream, &batch);
	shelve(&raw, shelf, address);
	EVENTUALLY(!raw_mem_info(&raw).used);
	assert_works(&neighbour);
}

TEST(a_lowered_quota_refuses_even_what_is_cached_or_fits_in_a_slab)
{
	raw_connect(&raw, daemon_shared());
	raw_alloc(&raw, 512);
	raw_alloc(&raw, 16 * MIB);
	assert_ok(raw_free(&raw, raw_alloc(&raw, 4 * MIB)));
	limit_client(GPUPLEX_SET_MEMORY, (struct gpuplex_limits){ .memory = 8 * MIB });
	assert_errno(raw_try_alloc(&raw, 4 * MIB), EDQUOT);
	assert_errno(raw_try_alloc(&raw, 512), EDQUOT);
	ck_assert_uint_eq(raw_mem_info(&raw).free, 0);
	ck_assert_uint_eq(raw_mem_info(&raw).used, 18 * MIB);
}

TEST(arrays_and_host_buffers_are_charged_and_refunded)
{
	struct gpuplex_ioc_array_create array = { GPUPLEX_FORMAT_U32, 1, 1024, .height = 1536 };
	struct buffer buffer;

	raw_connect(&raw, daemon_shared());
	limit_client(GPUPLEX_SET_MEMORY | GPUPLEX_SET_PINNED,
		     (struct gpuplex_limits){ .memory = 8 * MIB, .pinned = MIB });
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_ARRAY_CREATE, &array));
	assert_errno(raw_try_alloc(&raw, 4 * MIB), EDQUOT);
	assert_ok(IOCTL(&raw, ARRAY_DESTROY, destroy, .handle = array.handle));
	raw_alloc(&raw, 4 * MIB);
	assert_errno(raw_ioctl(&raw, GPUPLEX_IOC_ARRAY_CREATE, &array), EDQUOT);

	/* A page is pinned whole. */
	buffer = raw_buffer(&raw, MIB - 1);
	assert_errno(IOCTL(&raw, BUFFER_CREATE, buffer_create, sealed_memfd(NULL, 1), .size = 1),
		     EDQUOT);
	assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy, .handle = buffer.handle));
	raw_buffer(&raw, MIB);
}

TEST_ONCE(a_freed_buffer_is_charged_until_it_is_unpinned)
{
	const struct daemon *daemon = daemon_own_sim("[sim]\nmimic_driver = yes\n");
	struct buffer buffer;
	struct raw neighbour;
	struct hold hold;

	raw_connect(&raw, daemon);
	raw_connect(&neighbour, daemon);
	hold_start(&hold, &neighbour);
	limit_client(GPUPLEX_SET_PINNED, (struct gpuplex_limits){ .pinned = MIB });
	buffer = raw_buffer(&raw, MIB);
	assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy, .handle = buffer.handle));
	assert_errno(
		IOCTL(&raw, BUFFER_CREATE, buffer_create, sealed_memfd(NULL, MIB), .size = MIB),
		EDQUOT);
	hold_release(&hold);
	for (int i = 0; i < 4; i++)
		assert_ok(IOCTL(&raw, BUFFER_DESTROY, destroy,
				.handle = raw_buffer(&raw, MIB).handle));
}

/* The test writes the fence itself, to stretch the time between the GPU's two writes of it. */
TEST(what_is_freed_after_the_shared_fence_has_passed_is_free_at_once)
{
	struct hold_flags *flags;
	struct hand_ring ring;
	struct buffer buffer;
	uint64_t address;
	pid_t child;

	if (test_is_slow())
		test_skip("an emulated machine may take longer than the worker waits");
	raw_connect(&raw, daemon_shared());
	limit_client(GPUPLEX_SET_MEMORY, (struct gpuplex_limits){ .memory = 2 * MIB });
	hand_ring_create(&ring, &raw, GPUPLEX_RING_MIN);
	buffer = raw_buffer(&raw, sizeof(*flags));
	flags = (void *)buffer.data;
	address = raw_alloc(&raw, 2 * MIB);
	batch_launch(&batch, raw_basic(&raw, "hold"), 1, 1, &buffer.address,
		     sizeof(buffer.address));
	hand_ring_submit(&ring, &batch);
	EVENTUALLY(flags->running);

	ring.shared->fence = 1;
	child = child_fork();
	if (!child) {
		sleep_ns(50 * NSEC_PER_MSEC);
		flags->release = 1;
		_exit(0);
	}
	assert_ok(raw_free(&raw, address));
	assert_ok(raw_try_alloc(&raw, 2 * MIB));
	ck_assert_int_eq(child_wait(child), 0);
}

TEST(a_modules_variables_are_charged_whatever_their_names)
{
	static const char text[] =
		".version 7.0\n.target sm_70\n.address_size 64\n"
		".global .b8 $str[20971520];\n"
		".entry k(.param .u64 p) { .reg .u64 %a, %b; ld.param.u64 %a, [p];\n"
		"mov.u64 %b, $str; st.global.u64 [%a], %b; }";
	const struct image image = { text, sizeof(text) - 1 };
	uint32_t module;

	raw_connect(&raw, daemon_shared());
	limit_client(GPUPLEX_SET_MEMORY, (struct gpuplex_limits){ .memory = 32 * MIB });
	module = raw_load(&raw, image);
	ck_assert_uint_eq(raw_mem_info(&raw).used, 20 * MIB);
	assert_errno(raw_try_load(&raw, image, &(uint32_t){ 0 }), EDQUOT);
	assert_ok(IOCTL(&raw, MODULE_UNLOAD, destroy, .handle = module));
	raw_alloc(&raw, 32 * MIB);
}

/* The plain simulator needs neither. */
TEST_ONCE(the_heap_and_the_output_buffers_are_charged)
{
	const struct image image = { services_ptx, strlen(services_ptx) };
	struct gpuplex_ioc_mem_info info;

	raw_open(&raw, daemon_shared());
	assert_ok(raw_attach(&raw, backend_is("sim") ? GPUPLEX_ATTACH_GUARD : 0, ""));
	raw_load(&raw, image);
	info = raw_mem_info(&raw);
	ck_assert(info.used >= 64 * MIB && info.used <= 66 * MIB);
	ck_assert(info.pinned >= 4 * MIB && info.pinned < 5 * MIB);

	for (int pinned = 0; pinned < 2; pinned++) {
		raw_open(&raw, daemon_shared());
		assert_ok(raw_attach(&raw, backend_is("sim") ? GPUPLEX_ATTACH_GUARD : 0, ""));
		limit_client(pinned ? GPUPLEX_SET_PINNED : GPUPLEX_SET_MEMORY,
			     (struct gpuplex_limits){ .memory = 32 * MIB, .pinned = MIB });
		assert_errno(raw_try_load(&raw, image, &(uint32_t){ 0 }), EDQUOT);
	}
}

TEST(a_neighbour_never_gets_cached_bytes)
{
	static char bytes[4 * MIB];
	struct raw other;
	uint64_t address;

	raw_connect(&raw, daemon_shared());
	raw_connect(&other, daemon_shared());
	address = raw_alloc(&raw, sizeof(bytes));
	batch_fill(&batch, address, sizeof(bytes), 0x5ec2e7);
	assert_ok(raw_run(&raw, &batch));
	assert_ok(raw_free(&raw, address));
	for (int i = 0; i < 2; i++) {
		raw_download(&other, bytes, raw_alloc(&other, sizeof(bytes)), sizeof(bytes));
		ck_assert(mem_is_zero(bytes, sizeof(bytes)));
		/* This empties its cache. */
		ck_assert_uint_eq(raw_mem_info(&raw).used, 0);
	}
}
