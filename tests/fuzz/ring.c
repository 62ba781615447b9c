// SPDX-License-Identifier: MIT
/* Records in a ring, which the client rewrites while the worker reads them. */
#include "fuzz/script.h"
#include "support/work.h"

#define RACE_TIME (1 * NSEC_PER_MSEC)
#define DRAIN_TIME (3 * NSEC_PER_MSEC)

/**
 * enum ring_step - the steps of this target
 * @STEP_WRITE: append @width copies of the argument's first @at bytes to the ring, and clear it
 * @STEP_RACE: publish what is written; until it is read, keep inverting the bits of @value in the
 *	word at offset @at of each of the last copies
 * @STEP_HEADER: store @value in the word at offset @at of struct gpuplex_ring
 */
enum ring_step {
	STEP_WRITE = STEP_OTHER,
	STEP_RACE,
	STEP_HEADER
};

static struct script *script;
static uint64_t tail;
static struct {
	uint64_t start, size, count;
} copies;

static uint64_t *word_at(uint64_t position)
{
	return (uint64_t *)script->ring + (GPUPLEX_RING_DATA + position % GPUPLEX_RING_MIN) / 8;
}

static void append(const struct step *step)
{
	copies.start = tail;
	copies.size = step->at % GPUPLEX_MAX_IOCTL & ~7;
	copies.count = step->width;
	for (uint64_t done = 0; done < copies.size * copies.count; done += 8, tail += 8)
		memcpy(word_at(tail), &script->arg[done % copies.size], 8);
	memset(script->arg, 0, sizeof(script->arg));
}

static bool being_read(uint64_t deadline)
{
	return LOAD(script->ring->head) < tail && !LOAD(script->ring->error) && now_ns() < deadline;
}

static void race(const struct step *step)
{
	static const struct step kick[] = {
		SET(ioc_stream_kick, stream, RESULT(SLOT_RING, stream_create, handle)),
		SEND(STREAM_KICK, 0),
	};
	uint64_t deadline;

	STORE(script->ring->tail, tail);
	/* The broker answers this before the worker has it. */
	script_run(script, kick, sizeof(kick), NULL);
	for (deadline = now_ns() + RACE_TIME; step->value && being_read(deadline);)
		for (uint64_t i = 0; i < copies.count; i++)
			__atomic_fetch_xor(word_at(copies.start + i * copies.size + step->at),
					   step->value, __ATOMIC_RELAXED);
}

static void run_step(struct script *unused, const struct step *step)
{
	if (!script->ring)
		return;
	if (step->kind == STEP_WRITE)
		append(step);
	else if (step->kind == STEP_RACE)
		race(step);
	else if (step->kind == STEP_HEADER)
		STORE(((uint64_t *)script->ring)[step->at % sizeof(*script->ring) / 8],
		      step->value);
}

static fuzz_sink *seed_sink;

/* The race is for the flag that asks for a prompt fence, so either outcome is a good record. */
static void seed_record(struct step *steps, size_t count, size_t size)
{
	struct step all[64];
	const struct step after[] = {
		{ STEP_WRITE, .width = 24, .at = size },
		{ STEP_HEADER, .at = offsetof(struct gpuplex_ring, gate), .value = 1 },
		{ STEP_HEADER, .at = offsetof(struct gpuplex_ring, wake_fence), .value = 2 },
		{ STEP_RACE, .value = GPUPLEX_CMD_PROMPT << 16 },
	};

	memcpy(mempcpy(all, steps, count * sizeof(*steps)), after, sizeof(after));
	seed_sink(all, count * sizeof(*steps) + sizeof(after));
}

static void seed(fuzz_sink *sink)
{
	seed_sink = sink;
	script_records(0, seed_record);
}

static void furnish(const void *steps, size_t size)
{
	script_run(script, steps, size, NULL);
}

static bool run(const void *data, size_t size)
{
	uint64_t deadline;
	bool failed;

	script = script_begin();
	tail = copies.count = 0;
	script_furnish(furnish);
	ck_assert(!script->refused);
	script_run(script, data, size, run_step);
	for (deadline = now_ns() + DRAIN_TIME; script->ring && being_read(deadline);)
		sleep_ns(50 * NSEC_PER_USEC);
	failed = script->ring && LOAD(script->ring->error);
	return script_end(script) && !failed;
}

const struct fuzz_target fuzz_ring = { "ring", seed, 9, run };
