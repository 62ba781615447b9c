// SPDX-License-Identifier: MIT
/* Device memory that one client exports and another imports. */
#include <signal.h>
#include <unistd.h>

#include "support/work.h"

static struct batch batch;
static struct raw owner, user;

static struct gpuplex_token export(struct raw *raw, uint64_t address)
{
	struct gpuplex_ioc_mem_export request = { .address = address };

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_MEM_EXPORT, &request));
	return request.token;
}

static uint64_t import(struct gpuplex_token token, uint64_t size)
{
	struct gpuplex_ioc_mem_import request = { .token = token };

	assert_ok(raw_ioctl(&user, GPUPLEX_IOC_MEM_IMPORT, &request));
	ck_assert_uint_eq(request.size, size);
	return request.address;
}

static int fill(struct raw *raw, uint64_t address, uint64_t size, uint32_t value)
{
	batch_fill(&batch, address, size, value);
	return raw_run(raw, &batch);
}

/* The importer is in the owner's context, or @elsewhere. */
static uint64_t begin(uint64_t size, bool elsewhere)
{
	uint64_t address;

	raw_connect(&owner, daemon_shared());
	raw_join(&user, daemon_shared(), elsewhere ? "elsewhere" : "");
	address = raw_alloc(&owner, size);
	assert_ok(fill(&owner, address, size, 7));
	return address;
}

TEST_LOOP(an_importer_reaches_the_same_bytes_and_no_others, 2)
{
	uint64_t address = begin(1024, _i), theirs = import(export(&owner, address), 1024);

	ck_assert_uint_lt(theirs - user.attach.device_base, user.attach.device_size);
	ck_assert_uint_eq(raw_peek(&user, theirs + 1020), 7);
	batch_launch_on(&batch, raw_basic(&user, "store"), 1, 1, theirs + 4, 5);
	assert_ok(raw_run(&user, &batch));
	ck_assert_uint_eq(raw_peek(&owner, address + 4), 5);
	assert_ok(fill(&user, theirs, 1024, 8));
	ck_assert_uint_eq(raw_peek(&owner, address), 8);
	assert_errno(fill(&user, theirs, 1028, 9), EFAULT);
	ck_assert_uint_eq(raw_mem_info(&user).used, 0);

	assert_ok(raw_free(&user, theirs));
	assert_errno(fill(&user, theirs, 4, 9), EFAULT);
	ck_assert_uint_eq(raw_peek(&owner, address), 8);
}

TEST_LOOP(shared_memory_outlives_its_owners_free, 2)
{
	uint64_t address = begin(1024, _i), neighbour = raw_alloc(&owner, 512);
	struct gpuplex_token token = export(&owner, address);
	uint64_t theirs = import(token, 1024);

	assert_ok(raw_free(&owner, address));
	assert_ok(fill(&owner, raw_alloc(&owner, 1024), 1024, 9));
	ck_assert_uint_eq(raw_peek(&user, theirs), 7);
	assert_ok(raw_free(&owner, neighbour));
	assert_ok(fill(&owner, raw_alloc(&owner, 2 * MIB), 2 * MIB, 9));
	ck_assert_uint_eq(raw_peek(&user, theirs), 7);
	assert_ok(raw_free(&user, theirs));
	assert_errno(IOCTL(&user, MEM_IMPORT, mem_import, .token = token), ENOENT);
}

/* What the quota on the user has left, as the importer sees it. */
static uint64_t quota_left(void)
{
	return raw_mem_info(&user).free;
}

/* The owner frees it, closes, or loses its worker. */
TEST_LOOP(shared_memory_is_charged_once_until_its_last_user_leaves, node_is("socket") ? 3 : 0)
{
	const struct daemon *daemon = daemon_own(NULL);
	uint64_t address, theirs, left;
	struct gpuplex_token token;
	struct raw second;

	raw_join(&owner, daemon, "first");
	raw_connect(&user, daemon);
	raw_connect(&second, daemon);
	assert_ok(IOCTL(&user, POLICY, policy, .target = { GPUPLEX_SCOPE_USER, .id = geteuid() },
			.flags = GPUPLEX_SET_MEMORY, .policy.limits.memory = 2 * GIB));
	left = quota_left();
	address = raw_alloc(&owner, 64 * MIB);
	assert_ok(fill(&owner, address, 2 * MIB, 7));
	token = export(&owner, address);
	theirs = import(token, 64 * MIB);
	assert_ok(IOCTL(&second, MEM_IMPORT, mem_import, .token = token));
	ck_assert_uint_eq(quota_left(), left - 64 * MIB);

	if (_i == 0) {
		assert_ok(raw_free(&owner, address));
	} else {
		if (_i == 2)
			kill(raw_worker(&owner), SIGKILL);
		raw_close(&owner);
		raw_await_gone(&user, owner.attach.client);
	}
	assert_errno(IOCTL(&user, MEM_IMPORT, mem_import, .token = token), ENOENT);
	raw_close(&second);
	raw_await_gone(&user, second.attach.client);
	ck_assert_uint_eq(raw_peek(&user, theirs + MIB), 7);

	left = quota_left();
	assert_ok(raw_free(&user, theirs));
	EVENTUALLY(quota_left() == left + 64 * MIB);
}

TEST(clients_that_import_from_each_other_both_go)
{
	uint64_t address = begin(512, false), first = owner.attach.client,
		 second = user.attach.client;
	struct raw watcher;

	import(export(&owner, address), 512);
	assert_ok(
		IOCTL(&owner, MEM_IMPORT, mem_import, .token = export(&user, raw_alloc(&user, 4))));
	raw_open(&watcher, daemon_shared());
	raw_close(&owner);
	raw_close(&user);
	raw_await_gone(&watcher, first);
	raw_await_gone(&watcher, second);
}

TEST(bad_exports_and_imports_are_refused)
{
	uint64_t address = begin(1024, false);
	struct gpuplex_token token = export(&owner, address), again = export(&owner, address);

	ck_assert_mem_eq(&token, &again, sizeof(token));
	assert_errno(IOCTL(&owner, MEM_EXPORT, mem_export, .address = address + 512), EFAULT);
	assert_errno(IOCTL(&owner, MEM_IMPORT, mem_import, .token = token), EINVAL);
	again.words[3] ^= 1;
	assert_errno(IOCTL(&user, MEM_IMPORT, mem_import, .token = again), ENOENT);

	address = import(token, 1024);
	assert_errno(IOCTL(&user, MEM_IMPORT, mem_import, .token = token), EINVAL);
	assert_errno(IOCTL(&user, MEM_EXPORT, mem_export, .address = address), EFAULT);
	assert_errno(IOCTL(&owner, MEM_EXPORT, mem_export, .address = raw_alloc(&owner, 3 * MIB),
			   .flags = GPUPLEX_EXPORT_ANYBODY),
		     EINVAL);
	assert_contains(raw_why.abi.message, "multiple of 2 MiB");
}

TEST_ONCE(memory_is_shared_only_on_its_own_gpu)
{
	const struct daemon *daemon = daemon_own_sim("[sim]\ngpus = 2\n");

	raw_open(&owner, daemon);
	raw_open(&user, daemon);
	assert_ok(IOCTL(&owner, ATTACH, attach, .flags = GPUPLEX_ATTACH_GPU, .gpu = 0));
	assert_ok(IOCTL(&user, ATTACH, attach, .flags = GPUPLEX_ATTACH_GPU, .gpu = 1));
	assert_errno(
		IOCTL(&user, MEM_IMPORT, mem_import, .token = export(&owner, raw_alloc(&owner, 4))),
		EINVAL);
	assert_contains(raw_why.abi.message, "GPU 0");
}

TEST_ONCE(a_client_has_only_so_many_exports)
{
	uint64_t at[GPUPLEX_MAX_EXPORTS + 1];

	raw_connect(&owner, daemon_shared());
	for (size_t i = 0; i < ARRAY_SIZE(at); i++)
		at[i] = raw_alloc(&owner, 4);
	for (size_t i = 1; i < ARRAY_SIZE(at); i++)
		export(&owner, at[i]);
	assert_errno(IOCTL(&owner, MEM_EXPORT, mem_export, .address = at[0]), E2BIG);
	assert_ok(raw_free(&owner, at[1]));
	export(&owner, at[0]);
}

TEST_ONCE(exported_chunks_count_as_descriptors_of_the_daemon)
{
	const struct daemon_options few = { .backend = "sim",
					    .limit = { RLIMIT_NOFILE, { 128, 128 } } };
	const struct daemon *daemon = daemon_own(&few);
	uint64_t first, next;
	int count = 0, err;

	raw_connect(&owner, daemon);
	first = next = raw_alloc(&owner, GPUPLEX_EXPORT_GRANULE);
	while (!(err = IOCTL(&owner, MEM_EXPORT, mem_export, .address = next))) {
		ck_assert_int_le(++count, 64);
		next = raw_alloc(&owner, GPUPLEX_EXPORT_GRANULE);
	}
	assert_errno(err, EBUSY);
	assert_contains(raw_why.abi.message, "at most 64 descriptors");

	assert_ok(raw_free(&owner, first));
	EVENTUALLY(!IOCTL(&owner, MEM_EXPORT, mem_export, .address = next));
}

/* Return: the errno that Alice gets, who on success overwrites the memory. */
static int import_as_alice(const struct daemon *daemon, struct gpuplex_token token)
{
	struct gpuplex_ioc_mem_import request = { .token = token };
	pid_t child = child_fork();
	int result;

	if (child)
		return child_wait(child);
	ck_assert(become_user(UID_ALICE));
	raw_connect(&user, daemon);
	result = raw_ioctl(&user, GPUPLEX_IOC_MEM_IMPORT, &request);
	if (!result)
		assert_ok(fill(&user, request.address, request.size, UID_ALICE));
	_exit(-result);
}

TEST_ONCE(another_user_needs_the_owners_leave)
{
	const struct daemon *daemon;
	struct gpuplex_token token;
	uint64_t address;

	need_root();
	daemon = daemon_own(NULL);
	raw_connect(&owner, daemon);
	address = raw_alloc(&owner, GPUPLEX_EXPORT_GRANULE);
	token = export(&owner, address);
	ck_assert_int_eq(import_as_alice(daemon, token), EPERM);
	assert_ok(IOCTL(&owner, MEM_EXPORT, mem_export, address, GPUPLEX_EXPORT_USER,
			.uid = UID_BOB));
	ck_assert_int_eq(import_as_alice(daemon, token), EPERM);
	ck_assert_uint_eq(raw_peek(&owner, address), 0);

	assert_ok(IOCTL(&owner, MEM_EXPORT, mem_export, address, GPUPLEX_EXPORT_USER,
			.uid = UID_ALICE));
	ck_assert_int_eq(import_as_alice(daemon, token), 0);
	ck_assert_uint_eq(raw_peek(&owner, address + MIB), UID_ALICE);
	assert_ok(IOCTL(&owner, MEM_EXPORT, mem_export, .address = address));
	ck_assert_int_eq(import_as_alice(daemon, token), EPERM);
	assert_ok(IOCTL(&owner, MEM_EXPORT, mem_export, address, .flags = GPUPLEX_EXPORT_ANYBODY));
	ck_assert_int_eq(import_as_alice(daemon, token), 0);
}
