// SPDX-License-Identifier: MIT
/* The recorded kernels give the same answers in a guarded context, on either back end. */
#include <stdio.h>
#include <stdlib.h>

#include "judge/families.h"
#include "judge/recording.h"
#include "support/raw.h"

#define MAX_OUTPUT (4 * MIB)
/* Without GPUPLEX_TEST_LONG: one module in so many, of the last families, which do more than compute. */
#define SAMPLE 8
#define SAMPLED_FAMILIES 5
#define ALL getenv("GPUPLEX_TEST_LONG")

/**
 * struct player - a guarded client that plays a recording
 * @raw: its connection
 * @input: what the kernels read
 * @text: the module that the cases now refer to
 * @module: its handle; 0 if it is not in the sample
 * @args: the addresses of the input and the output
 */
struct player {
	struct raw raw;
	struct record input;
	struct image text;
	uint32_t module;
	uint64_t args[2];
};

static void player_start(struct player *p)
{
	raw_open(&p->raw, daemon_shared());
	assert_ok(raw_attach(&p->raw, GPUPLEX_ATTACH_GUARD, ""));
	p->args[0] = raw_alloc(&p->raw, p->input.size);
	p->args[1] = raw_alloc(&p->raw, MAX_OUTPUT);
	raw_upload(&p->raw, p->args[0], p->input.data, p->input.size);
	if (p->module)
		p->module = raw_load(&p->raw, p->text);
}

/* Goes on after a failure, so that one run shows every kernel that is wrong. */
static bool run_case(struct player *p, const struct record *record)
{
	static uint8_t output[MAX_OUTPUT];
	static struct batch batch;
	size_t size = record_number(record, "output_size");

	ck_assert_uint_le(size, MAX_OUTPUT);
	batch_fill(&batch, p->args[1], align_up(size, sizeof(uint32_t)), 0);
	batch_launch(&batch, raw_kernel(&p->raw, p->module, record_text(record, "kernel")).handle,
		     record_number(record, "blocks"), record_number(record, "threads"), p->args,
		     sizeof(p->args));
	if (!raw_run(&p->raw, &batch)) {
		raw_download(&p->raw, output, p->args[1], size);
		return record_judge(record, p->input.data, output);
	}
	fprintf(stderr, "%s\n  %s\n", record_text(record, "name"), raw_why.abi.message);
	raw_close(&p->raw);
	player_start(p);
	return false;
}

TEST_LOOP(recorded_kernels_give_the_same_answers_guarded, ALL ? FAMILIES *SAMPLE : SAMPLED_FAMILIES)
{
	unsigned int part = _i / FAMILIES;
	unsigned int modules = 0, cases = 0, wrong = 0;
	const struct family *family = &families[FAMILIES - 1 - _i % FAMILIES];
	struct record record = { 0 };
	struct recording recording;
	struct player p = { 0 };

	recording_open(&recording, family->packed, family->end - family->packed);
	ck_assert(recording_next(&recording, &record) && json_object_get(record.head, "input"));
	p.input = record;
	player_start(&p);
	while (recording_next(&recording, &record)) {
		if (json_object_get(record.head, "module")) {
			p.text = (struct image){ (const char *)record.data, record.size };
			p.module = modules++ % SAMPLE == part ? raw_load(&p.raw, p.text) : 0;
		} else if (p.module) {
			cases++;
			wrong += !run_case(&p, &record);
		}
	}
	free(recording.bytes);
	if (!cases && part)
		test_skip("this family has only %u modules", modules);
	ck_assert_msg(cases && !wrong, "%u of %u kernels differ from the GPU", wrong, cases);
}
