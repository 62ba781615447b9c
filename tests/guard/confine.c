// SPDX-License-Identifier: MIT
/* A faulty kernel fails its own client, and nobody else notices. */
#include <stdio.h>
#include <stdlib.h>

#include "guard/rig.h"

#define BYSTANDERS 8
#define CULPRITS 8 /* at a time, since each spends its life waiting for turns on the GPU */
#define SECRET 0x5ec2e700
#define SECRET_SIZE (64 * KIB)

static struct batch batch;

/* Each has a client of its own, so that one run shows all that are wrong. */
TEST_LOOP(each_kernel_ends_as_it_should, 2)
{
	const struct snippet *snippets = _i ? faulty_snippets : sound_snippets;
	size_t count = _i ? faulty_count : sound_count, wrong = 0;
	struct image image = snippets_ptx(snippets, count);

	for (size_t i = 0; i < count; i++) {
		struct raw neighbour;
		struct tenant tenant;

		guarded_connect(&neighbour, guard_daemon());
		tenant_start(&tenant, guard_daemon(), image, raw_alloc(&neighbour, 1));
		wrong += !tenant_check(&tenant, &snippets[i]);
		tenant_end(&tenant);
		raw_close(&neighbour);
	}
	ck_assert_uint_eq(wrong, 0);
}

/**
 * struct crowd - what the bystanders share with the test
 * @secrets: where each keeps its bytes: on the device, and in a host buffer
 * @steps: checked steps of each so far
 * @over: they are to look at their secrets and leave
 */
struct crowd {
	_Atomic uint64_t secrets[BYSTANDERS][2];
	_Atomic uint64_t steps[BYSTANDERS];
	_Atomic bool over;
};

static void assert_secret(const uint32_t *words)
{
	size_t same = 0;

	while (same < SECRET_SIZE / sizeof(*words) && words[same] == SECRET)
		same++;
	ck_assert_uint_eq(same, SECRET_SIZE / sizeof(*words));
}

static _Noreturn void stand_by(const struct daemon *daemon, struct crowd *crowd, int number)
{
	static uint32_t copy[SECRET_SIZE / sizeof(uint32_t)];
	struct buffer buffer;
	struct job job;
	struct raw raw;
	uint64_t device;

	guarded_connect(&raw, daemon);
	device = raw_alloc(&raw, SECRET_SIZE);
	buffer = raw_buffer(&raw, SECRET_SIZE);
	batch_fill(&batch, device, SECRET_SIZE, SECRET);
	batch_fill(&batch, buffer.address, SECRET_SIZE, SECRET);
	assert_ok(raw_run(&raw, &batch));
	job_begin(&job, &raw, number);
	crowd->secrets[number][0] = device;
	crowd->secrets[number][1] = buffer.address;
	while (!crowd->over) {
		job_step(&job);
		crowd->steps[number]++;
		sleep_ns((backend_is("sim") ? 10 : 1) * NSEC_PER_MSEC);
	}
	job_step(&job);
	raw_download(&raw, copy, device, SECRET_SIZE);
	assert_secret(copy);
	assert_secret(buffer.words);
	exit(EXIT_SUCCESS);
}

/* A failed client cannot copy, so all that it could have learnt is in its host buffer. */
static void assert_learnt_nothing(const struct tenant *tenant)
{
	const uint32_t secret = SECRET;

	ck_assert_ptr_null(memmem(tenant->host.data, tenant->host.size, &secret, sizeof(secret)));
}

static _Noreturn void offend(const struct daemon *daemon, struct image image,
			     const struct crowd *crowd, uint64_t context, size_t first)
{
	size_t rounds = backend_is("sim") && !getenv("GPUPLEX_TEST_LONG") ? 24 : 1000;
	size_t stride = (faulty_count + rounds - 1) / rounds;
	struct tenant culprit;

	for (size_t i = first; i < rounds; i += CULPRITS) {
		size_t turn = i + i / faulty_count;

		tenant_start(&culprit, daemon, image,
			     crowd->secrets[turn % BYSTANDERS][turn / 3 % 2]);
		ck_assert_uint_eq(culprit.raw.attach.context, context);
		ck_assert(tenant_check(&culprit, &faulty_snippets[i * stride % faulty_count]));
		assert_learnt_nothing(&culprit);
		tenant_end(&culprit);
	}
	exit(EXIT_SUCCESS);
}

TEST(eight_bystanders_work_on_beside_faults_of_every_kind)
{
	const struct daemon *daemon = guard_daemon();
	struct image image = snippets_ptx(faulty_snippets, faulty_count);
	struct crowd *crowd = shared_alloc(sizeof(*crowd));
	pid_t bystanders[BYSTANDERS], culprits[CULPRITS], worker;
	struct tenant witness;

	for (int i = 0; i < BYSTANDERS; i++) {
		bystanders[i] = child_fork();
		if (!bystanders[i])
			stand_by(daemon, crowd, i);
	}
	tenant_start(&witness, daemon, image, 0);
	worker = raw_worker(&witness.raw);
	for (int i = 0; i < BYSTANDERS; i++)
		EVENTUALLY(crowd->steps[i]);

	for (int i = 0; i < CULPRITS; i++) {
		culprits[i] = child_fork();
		if (!culprits[i])
			offend(daemon, image, crowd, witness.raw.attach.context, i);
	}
	for (int i = 0; i < CULPRITS; i++)
		ck_assert_int_eq(child_wait(culprits[i]), EXIT_SUCCESS);

	crowd->over = true;
	for (int i = 0; i < BYSTANDERS; i++)
		ck_assert_int_eq(child_wait(bystanders[i]), EXIT_SUCCESS);
	assert_works(&witness.raw);
	ck_assert_int_eq(raw_worker(&witness.raw), worker);
}

/* In a context and a module of its own, since the stack is as large as any kernel has needed. */
TEST(the_stack_holds_a_kernels_own_frame_and_its_deepest_calls)
{
	static const struct snippet deep = {
		"deep",
		".local .align 16 .b8 mine[4096]; mov.u32 r1, mine; add.u32 r1, r1, n;"
		"st.local.u8 [r1], id; neg.s32 r2, n; call (r0), triangle, (r2); ld.local.u8 r0, [r1+1];",
		EFAULT,
		700,
		"stack overflow",
	};
	struct tenant tenant;

	tenant_start(
		&tenant,
		daemon_own(&(struct daemon_options){ .config = "[sim]\nmimic_driver = yes\n" }),
		snippets_ptx(&deep, 1), 0);
	ck_assert(tenant_check(&tenant, &deep));
}

static const struct snippet located = {
	"located",
	".file 1 \"place.cu\"\n.loc 1 42 1\n@one st.global.u32 [other+4], id;",
	EFAULT,
	700,
	" (place.cu:42), block (1,0,0), thread (37,0,0): illegal write of 4 bytes at 0x1004 in global",
};

TEST(a_violation_names_its_place_and_lasts)
{
	struct image image = snippets_ptx(&located, 1);
	struct tenant tenant;
	unsigned int line = 1;
	char place[64];

	for (const char *at = image.data; at < strstr(image.data, "[other+4]"); at++)
		line += *at == '\n';
	snprintf(place, sizeof(place), "PTX line %u (", line);
	tenant_start(&tenant, guard_daemon(), image, 0x1000);
	ck_assert(tenant_check(&tenant, &located));
	assert_contains(raw_why.abi.message, place);
	assert_errno(IOCTL(&tenant.raw, MEM_ALLOC, mem_alloc, .size = 1), EFAULT);
}
