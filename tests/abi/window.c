// SPDX-License-Identifier: MIT
/* What a guarded kernel finds in the gaps of its client's device range. */
#include <stdlib.h>

#include "support/work.h"

static struct batch batch;
static struct raw raw;

/* A fault would end the context, and with it the bystander. */
static void open_guarded(struct raw *bystander)
{
	const struct daemon *daemon =
		daemon_own(&(struct daemon_options){ .config = "[sim]\nmimic_driver = yes\n" });

	raw_open(&raw, daemon);
	raw_open(bystander, daemon);
	assert_ok(raw_attach(&raw, GPUPLEX_ATTACH_GUARD, ""));
	assert_ok(raw_attach(bystander, GPUPLEX_ATTACH_GUARD, ""));
}

static int store(uint64_t address, uint32_t value)
{
	batch_launch_on(&batch, raw_basic(&raw, "store"), 1, 1, address, value);
	return raw_run(&raw, &batch);
}

/* Asking how much it holds empties its cache. */
static void free_for_good(uint64_t address)
{
	assert_ok(raw_free(&raw, address));
	raw_mem_info(&raw);
}

TEST_ONCE(a_stray_store_to_a_gap_harms_no_allocation)
{
	uint64_t at[8] = {}, size[8] = {};
	unsigned int seed = 1;
	struct raw bystander;

	open_guarded(&bystander);
	for (uint32_t step = 0; step < test_rounds(64); step++) {
		size_t i = rand_r(&seed) % ARRAY_SIZE(at);
		uint64_t freed = at[i], top = 0;

		if (!freed) {
			size[i] = (1 + rand_r(&seed) % 4) * 2 * MIB;
			at[i] = raw_alloc(&raw, size[i]);
			assert_ok(store(at[i], i + 1));
			assert_ok(store(at[i] + size[i] - 4, i + 1));
			continue;
		}
		ck_assert_uint_eq(raw_peek(&raw, freed), i + 1);
		ck_assert_uint_eq(raw_peek(&raw, freed + size[i] - 4), i + 1);
		free_for_good(freed);
		at[i] = 0;
		for (size_t j = 0; j < ARRAY_SIZE(at); j++)
			top = max_u64(top, at[j]);
		if (freed < top) {
			assert_ok(store(freed, 0xbad));
			assert_ok(store(freed + size[i] - 4, 0xbad));
		}
	}
	assert_works(&bystander);
}

TEST_ONCE(the_mark_falls_with_the_highest_allocation)
{
	struct raw bystander;
	uint64_t at[3];

	open_guarded(&bystander);
	raw_basic(&raw, "store");
	for (size_t i = 0; i < ARRAY_SIZE(at); i++)
		at[i] = raw_alloc(&raw, 4 * MIB);
	free_for_good(at[1]);
	free_for_good(at[2]);
	assert_ok(store(at[0] + 4 * MIB - 4, 1));
	assert_errno(store(at[1], 1), EFAULT);
	assert_works(&bystander);
}

TEST_ONCE(a_running_kernel_holds_up_neither_allocations_nor_frees)
{
	uint64_t gap, freed, above;
	struct raw bystander;
	struct hold hold;

	open_guarded(&bystander);
	gap = raw_alloc(&raw, 4 * MIB);
	freed = raw_alloc(&raw, 300 * MIB);
	above = raw_alloc(&raw, 2 * MIB);
	free_for_good(gap);

	hold_start(&hold, &raw);
	ck_assert_uint_gt(raw_alloc(&raw, 4 * MIB), above);
	free_for_good(freed);
	hold_release(&hold);
	EVENTUALLY(raw_mem_info(&raw).used < 300 * MIB);
	ck_assert_uint_eq(raw_alloc(&raw, 6 * MIB), gap);
}

TEST_ONCE(a_guarded_kernel_reaches_imported_memory)
{
	struct gpuplex_ioc_mem_export export = {};
	struct gpuplex_ioc_mem_import import = {};
	struct raw owner;

	open_guarded(&owner);
	export.address = raw_alloc(&owner, 4 * MIB);
	assert_ok(raw_ioctl(&owner, GPUPLEX_IOC_MEM_EXPORT, &export));
	import.token = export.token;
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_MEM_IMPORT, &import));
	raw_alloc(&raw, 4 * MIB);
	assert_ok(store(import.address + 3 * MIB, 7));
	free_for_good(import.address);
	assert_ok(store(import.address + 3 * MIB, 8));
	ck_assert_uint_eq(raw_peek(&owner, export.address + 3 * MIB), 7);
}
