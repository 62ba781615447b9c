// SPDX-License-Identifier: MIT
/* More streams than lanes: who gets one, and that a change of lanes keeps a stream's order. */
#include "support/test.h"
#include "support/work.h"

#define MANY_STREAMS 140

/* What one client may have of a mimicked driver's lanes, other than express lanes. */
#define CLIENT_CHANNELS 16

static void add_hold(struct batch *batch, struct raw *raw, const struct buffer *flags)
{
	batch_launch(batch, raw_basic(raw, "hold"), 1, 1, &flags->address, sizeof(flags->address));
}

static void add_empty(struct batch *batch, struct raw *raw, unsigned int count)
{
	while (count--)
		batch_launch(batch, raw_basic(raw, "empty"), 1, 1, NULL, 0);
}

static struct hold_flags *flags_of(const struct buffer *flags)
{
	return (struct hold_flags *)flags->data;
}

static uint64_t launches(struct raw *raw)
{
	return raw_find_client(raw, raw->attach.client).activity.launches;
}

/* With all that a GPU has, or with as few as it gives the suites. */
static const struct daemon *daemon_with_channels(const char *backend, bool all)
{
	return daemon_own(&(struct daemon_options){ .config = "[sim]\nmimic_driver = yes\n",
						    .backend = backend,
						    .env = all ? "CUDA_DEVICE_MAX_CONNECTIONS=32"
							       : "CUDA_DEVICE_MAX_CONNECTIONS=8" });
}

/* The streams of the first clients take every lane that they can, and keep it. */
TEST_LOOP(streams_take_turns_at_the_lanes, 4)
{
	const struct daemon *daemon =
		_i / 2 ? daemon_with_channels("sim", true) : daemon_own_sim(NULL);
	size_t count = _i % 2 ? 3 : 1;
	uint32_t streams[3][MANY_STREAMS];
	struct raw greedy[3], modest;
	struct buffer flags[3];
	struct batch batch = {};
	uint64_t fence;

	raw_connect(&modest, daemon);
	raw_basic(&modest, "empty");
	for (size_t c = 0; c < count; c++) {
		raw_connect(&greedy[c], daemon);
		raw_basic(&greedy[c], "hold");
	}
	for (size_t c = 0; c < count; c++) {
		flags[c] = raw_buffer(&greedy[c], sizeof(struct hold_flags));
		for (size_t i = 0; i < MANY_STREAMS / count; i++) {
			streams[c][i] = raw_stream(&greedy[c]);
			add_hold(&batch, &greedy[c], &flags[c]);
			raw_queue(&greedy[c], streams[c][i], &batch);
		}
	}
	add_empty(&batch, &modest, 2);
	fence = raw_queue(&modest, modest.stream, &batch);
	if (count == 1) {
		assert_ok(raw_wait(&modest, modest.stream, fence));
		EVENTUALLY(launches(greedy) == 64);
	}
	for (size_t c = 0; c < count; c++)
		flags_of(&flags[c])->release = 1;
	for (size_t c = 0; c < count; c++) {
		for (size_t i = 0; i < MANY_STREAMS / count; i++)
			assert_ok(raw_wait(&greedy[c], streams[c][i], 1));
		raw_close(&greedy[c]);
	}
	assert_ok(raw_wait(&modest, modest.stream, fence));
	raw_close(&modest);
}

TEST(a_stream_that_never_drains_gives_way_to_one_in_line)
{
	const struct daemon *daemon = daemon_with_channels("sim", true);
	uint32_t streams[CLIENT_CHANNELS];
	struct buffer first, second;
	struct batch batch = {};
	struct raw raw, other;
	uint64_t fence;

	raw_connect(&other, daemon);
	assert_works(&other);
	raw_connect(&raw, daemon);
	first = raw_buffer(&raw, sizeof(struct hold_flags));
	second = raw_buffer(&raw, sizeof(struct hold_flags));
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		streams[i] = raw_stream(&raw);
		add_hold(&batch, &raw, &first);
		add_empty(&batch, &raw, 1);
		add_hold(&batch, &raw, &second);
		raw_queue(&raw, streams[i], &batch);
	}
	EVENTUALLY(launches(&raw) == 2 * ARRAY_SIZE(streams));
	add_empty(&batch, &raw, 2);
	fence = raw_queue(&raw, raw.stream, &batch);

	/* The line is for that client's share alone. */
	assert_works(&other);
	sleep_ns(20 * NSEC_PER_MSEC);
	assert_errno(raw_query(&raw, raw.stream, fence), ETIME);

	flags_of(&first)->release = 1;
	assert_ok(raw_wait(&raw, raw.stream, fence));
	flags_of(&second)->release = 1;
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
		assert_ok(raw_wait(&raw, streams[i], 3));
	ck_assert_uint_eq(flags_of(&second)->outcome, HOLD_RELEASED);
	raw_close(&raw);
	raw_close(&other);
}

TEST_LOOP(more_long_kernels_than_channels_run_at_once_and_hold_up_nobody, 2)
{
	const struct daemon *daemon = daemon_with_channels(NULL, _i);
	struct raw holder, other;
	struct hold holds[40];
	/* A simulated one takes a turn on the CPU, and no channel is really blocked. */
	size_t count = backend_is("cuda") ? ARRAY_SIZE(holds) : CLIENT_CHANNELS + 4;

	raw_connect(&other, daemon);
	assert_works(&other);
	raw_connect(&holder, daemon);
	assert_works(&holder);
	for (size_t i = 0; i < count; i++)
		hold_start(&holds[i], &holder);
	assert_works(&other);
	assert_works(&holder);
	for (size_t i = 0; i < count; i++)
		hold_release(&holds[i]);
	raw_close(&holder);
	raw_close(&other);
}

/* The last of these kernels is on an express lane, and what follows it needs another. */
TEST_LOOP(what_follows_a_lone_launch_waits_for_it, 2)
{
	struct hold holds[12], *last = &holds[ARRAY_SIZE(holds) - 1];
	struct batch batch = {};
	struct buffer word;
	struct raw raw;
	uint64_t fence;

	raw_connect(&raw, daemon_with_channels(NULL, _i));
	word = raw_buffer(&raw, sizeof(uint32_t));
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
		hold_start(&holds[i], &raw);
	batch_fill(&batch, word.address, sizeof(uint32_t), 7);
	fence = raw_queue(&raw, last->stream, &batch);
	sleep_ns(20 * NSEC_PER_MSEC);
	ck_assert_uint_eq(LOAD(*(uint32_t *)word.data), 0);

	hold_release(last);
	assert_ok(raw_wait(&raw, last->stream, fence));
	ck_assert_uint_eq(LOAD(*(uint32_t *)word.data), 7);
	for (struct hold *hold = holds; hold < last; hold++)
		hold_release(hold);
	raw_close(&raw);
}

/* While another context has its slice, every launch keeps a channel. Those must not run out. */
TEST_LOOP(a_burst_beside_another_context_waits_for_no_long_kernel, 2)
{
	const struct daemon *daemon = daemon_with_channels(NULL, _i);
	struct raw rival, holder, other;
	struct hold rivals, holds[2];
	uint32_t streams[60];

	raw_open(&rival, daemon);
	assert_ok(raw_attach(&rival, GPUPLEX_ATTACH_PRIVATE, ""));
	raw_connect(&other, daemon);
	assert_works(&other);
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
		streams[i] = raw_stream(&other);
	raw_connect(&holder, daemon);
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
		hold_start(&holds[i], &holder);
	hold_start(&rivals, &rival);

	for (uint64_t round = 1; round <= (backend_is("cuda") ? 10 : 2); round++) {
		for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
			struct batch batch = {};

			add_empty(&batch, &other, 1);
			raw_queue(&other, streams[i], &batch);
		}
		for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
			assert_ok(raw_wait(&other, streams[i], round));
	}
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
		hold_release(&holds[i]);
	hold_release(&rivals);
	raw_close(&holder);
	raw_close(&other);
	raw_close(&rival);
}
