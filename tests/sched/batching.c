// SPDX-License-Identifier: MIT
/* Launches that go out in runs must do exactly what they would do one by one. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"
#include "support/work.h"

#define WORDS 64
#define BLOCK 8
#define RING_SIZE (1 << 20)

/* Bytes of arguments: both sides of what a graph remembers, and of what it takes. */
static const uint32_t args_sizes[] = { 16, 16, 24, 128, 136, 440, 1024, 2048, 4096, 4104 };

#define KERNELS ARRAY_SIZE(args_sizes)
#define GRAPH_KERNELS 7
#define FUSSY 1

/* Kernel k: data[t] = data[t] * (first + 2k) + its last word. One insists on its block size. */
static uint32_t load_kernels(struct raw *raw, uint32_t first, uint32_t *kernels)
{
	struct image image;
	uint32_t module;
	char *text, name[8];
	FILE *out = open_memstream(&text, &image.size);

	fputs(".version 8.1\n.target sm_75\n.address_size 64\n.visible .global .u32 own;\n", out);
	for (uint32_t k = 0; k < KERNELS; k++)
		fprintf(out,
			".visible .entry k%u(.param .align 8 .b8 p[%u]) %s {\n"
			".reg .b32 a, b, c; .reg .b64 x;\n"
			"ld.param.u64 x, [p]; mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x;\n"
			"mov.u32 c, %%tid.x; mad.lo.u32 a, a, b, c; mad.wide.u32 x, a, 4, x;\n"
			"ld.global.u32 a, [x]; ld.param.u32 b, [p+%u]; mad.lo.u32 a, a, %u, b;\n"
			"st.global.u32 [x], a; ret; }\n",
			k, args_sizes[k], k == FUSSY ? ".reqntid 8" : "", args_sizes[k] - 4,
			first + 2 * k);
	ck_assert_int_eq(fclose(out), 0);
	image.data = text;
	module = raw_load(raw, image);
	free(text);
	for (uint32_t k = 0; k < KERNELS; k++) {
		snprintf(name, sizeof(name), "k%u", k);
		kernels[k] = raw_kernel(raw, module, name).handle;
	}
	return module;
}

struct trial {
	struct raw raw;
	struct hand_ring ring;
	struct batch batch;
	uint32_t module, first, kernels[KERNELS];
	uint64_t data, gate;
	uint32_t expected[WORDS];
	unsigned int seed;
	bool dropping;
};

static struct trial *trial_begin(const struct daemon *daemon, unsigned int seed)
{
	struct trial *trial = calloc(1, sizeof(*trial));

	ck_assert_ptr_nonnull(trial);
	raw_connect(&trial->raw, daemon);
	hand_ring_create(&trial->ring, &trial->raw, RING_SIZE);
	trial->first = 3;
	trial->module = load_kernels(&trial->raw, trial->first, trial->kernels);
	trial->data = raw_alloc(&trial->raw, sizeof(trial->expected));
	trial->seed = seed;
	return trial;
}

static uint32_t roll(struct trial *trial, uint32_t below)
{
	return (uint32_t)rand_r(&trial->seed) % below;
}

static struct gpuplex_cmd_launch *add_launch(struct trial *trial, uint32_t k, uint32_t blocks,
					     uint32_t word)
{
	uint32_t args[4104 / 4] = { 0 };

	hand_ring_write(&trial->ring, &trial->batch);
	memcpy(args, &trial->data, sizeof(trial->data));
	args[args_sizes[k] / 4 - 1] = word;
	for (uint32_t i = 0; i < blocks * BLOCK && !trial->dropping; i++)
		trial->expected[i] = trial->expected[i] * (trial->first + 2 * k) + word;
	return batch_launch(&trial->batch, trial->kernels[k], blocks, BLOCK, args, args_sizes[k]);
}

static void add_other(struct trial *trial)
{
	uint32_t at = roll(trial, WORDS), word = roll(trial, 1000);

	if (roll(trial, 2)) {
		batch_nop(&trial->batch)->flags = roll(trial, 2) ? GPUPLEX_CMD_PROMPT : 0;
		return;
	}
	batch_fill(&trial->batch, trial->data + at * sizeof(word), sizeof(word), word);
	if (!trial->dropping)
		trial->expected[at] = word;
}

/* Stretches of random launches, of a short sequence over and over, and of one launch unchanged. */
static void add_stretch(struct trial *trial, uint32_t kinds)
{
	uint32_t style = roll(trial, 3), period = 2 + roll(trial, 5), length = roll(trial, 150);

	for (uint32_t i = 0; i < length; i++) {
		if (style == 0)
			add_launch(trial, roll(trial, kinds), 1 + roll(trial, WORDS / BLOCK),
				   roll(trial, 1000));
		else if (style == 1)
			add_launch(trial, i % period % kinds, 1 + i % period, roll(trial, 1000));
		else
			add_launch(trial, period % kinds, 2, 7);
	}
	add_other(trial);
}

/* Everything waits behind a gate, so that the worker finds a backlog. */
static void trial_queue(struct trial *trial, uint32_t stretches)
{
	batch_wait_gate(&trial->batch, ++trial->gate);
	for (uint32_t i = 0; i < stretches; i++)
		add_stretch(trial, GRAPH_KERNELS + roll(trial, KERNELS - GRAPH_KERNELS + 1));
}

static uint64_t trial_release(struct trial *trial)
{
	uint64_t fence = hand_ring_submit(&trial->ring, &trial->batch);

	hand_ring_publish(&trial->ring, &trial->ring.shared->gate, trial->gate);
	return fence;
}

static void trial_check(struct trial *trial)
{
	uint32_t words[WORDS];

	raw_download(&trial->raw, words, trial->data, sizeof(words));
	ck_assert_mem_eq(words, trial->expected, sizeof(words));
}

static void trial_finish(struct trial *trial)
{
	assert_ok(raw_wait(&trial->raw, trial->ring.stream, trial_release(trial)));
	trial_check(trial);
}

static void trial_end(struct trial *trial)
{
	raw_close(&trial->raw);
	free(trial);
}

static const struct daemon *daemon_for(bool batching)
{
	return batching ? daemon_shared()
			: daemon_own(&(struct daemon_options){
				  .config = "[daemon]\nbatching = no\n" });
}

TEST_LOOP(random_commands_give_the_same_results_batched_or_not, 2)
{
	struct trial *trial = trial_begin(daemon_for(_i), 1);

	for (unsigned int round = 0; round < test_rounds(16); round++) {
		trial_queue(trial, 12);
		trial_finish(trial);
	}
	trial_end(trial);
}

/* The worker's check refuses the one kind of bad launch, and only the back end the other. */
TEST_LOOP(a_bad_launch_fails_at_its_own_fence_batched_or_not, 2)
{
	struct trial *trial = trial_begin(daemon_for(_i), 2);

	for (unsigned int round = 0; round < test_rounds(16); round++) {
		struct gpuplex_cmd_launch *bad;
		uint64_t fence;

		trial_queue(trial, 1);
		for (uint32_t i = 300 + roll(trial, 64); i; i--)
			add_launch(trial, 0, 1, i);
		trial->dropping = true;
		bad = add_launch(trial, FUSSY, 1, 1);
		bad->block[0] = round % 2 ? BLOCK / 2 : 0;
		fence = trial->ring.count + 1;
		for (uint32_t i = 0; i < 64; i++)
			add_launch(trial, 0, 1, i);

		assert_errno(raw_wait(&trial->raw, trial->ring.stream, trial_release(trial)),
			     EINVAL);
		ck_assert_uint_eq(raw_why.abi.fence, fence);
		assert_ok(IOCTL(&trial->raw, STREAM_RESET, stream_reset,
				.stream = trial->ring.stream));
		trial->dropping = false;
		trial_check(trial);
	}
	trial_end(trial);
}

/* The driver gives a new kernel the handle of one that is gone. */
TEST(a_new_module_never_runs_an_old_ones_kernels)
{
	struct trial *trial = trial_begin(daemon_shared(), 3);

	for (unsigned int round = 0; round < 4; round++) {
		batch_wait_gate(&trial->batch, ++trial->gate);
		for (int i = 0; i < 20; i++)
			add_launch(trial, 0, 1, 5);
		trial_finish(trial);
		assert_ok(IOCTL(&trial->raw, MODULE_UNLOAD, destroy, .handle = trial->module));
		/* A module is unloaded once the GPU has been quiet for a while. */
		sleep_ns(backend_is("cuda") ? 200 * NSEC_PER_MSEC : 0);
		trial->first += 2;
		trial->module = load_kernels(&trial->raw, trial->first, trial->kernels);
	}
	trial_end(trial);
}

/* The driver mixes up such arguments in a graph, chiefly while contexts take turns. */
TEST(large_arguments_of_many_sizes_reach_their_own_kernels)
{
	struct trial *trials[16];
	uint64_t fences[ARRAY_SIZE(trials)];
	struct hold hold;
	struct raw rival;

	if (!backend_is("cuda"))
		test_skip("the simulator has no graphs");
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
		trials[i] = trial_begin(daemon_shared(), 50 + i);
	raw_open(&rival, daemon_shared());
	assert_ok(raw_attach(&rival, GPUPLEX_ATTACH_PRIVATE, ""));
	hold_start(&hold, &rival);
	for (unsigned int round = 0; round < 16; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
			for (int j = 0; j < 300; j++)
				add_launch(trials[i], roll(trials[i], KERNELS - 1), 1 + j % 8, j);
			fences[i] = trial_release(trials[i]);
		}
		for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
			assert_ok(raw_wait(&trials[i]->raw, trials[i]->ring.stream, fences[i]));
			trial_check(trials[i]);
		}
	}
	hold_release(&hold);
	raw_close(&rival);
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
		trial_end(trials[i]);
}

/* More streams than a GPU has channels. With several at work, a lone launch takes its fence along. */
TEST(many_streams_batch_at_once_and_no_long_kernel_is_waited_for)
{
	struct trial *trials[40];
	uint64_t fences[ARRAY_SIZE(trials)];
	struct hold holds[3];
	const struct daemon *daemon = backend_is("cuda")
					      ? daemon_shared()
					      : daemon_own_sim("[sim]\nmimic_driver = yes\n");
	size_t held = backend_is("cuda") ? ARRAY_SIZE(holds) : 0;
	struct raw holder;

	raw_connect(&holder, daemon);
	raw_basic(&holder, "hold");
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
		trials[i] = trial_begin(daemon, 10 + i);
	/* On the simulator they would only take the CPU. */
	for (size_t i = 0; i < held; i++)
		hold_start(&holds[i], &holder);
	for (unsigned int round = 0; round < 2 * KERNELS; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
			if (round % 8)
				add_launch(trials[i], (round + i) % KERNELS, 1, round);
			else
				trial_queue(trials[i], 3);
			fences[i] = trial_release(trials[i]);
		}
		for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
			assert_ok(raw_wait(&trials[i]->raw, trials[i]->ring.stream, fences[i]));
	}
	for (size_t i = 0; i < held; i++)
		hold_release(&holds[i]);
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
		trial_check(trials[i]);
		trial_end(trials[i]);
	}
	raw_close(&holder);
}
