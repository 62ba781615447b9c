// SPDX-License-Identifier: MIT
/* The trace of a context's commands. */
#include "support/raw.h"

TEST(a_trace_has_each_command_in_order)
{
	struct gpuplex_ioc_trace trace = {};
	uint64_t data, last = now_ns(), fence;
	const struct gpuplex_trace_record *record = trace.records;
	struct batch batch = {};
	struct raw raw;

	raw_join(&raw, daemon_shared(), "traced");
	data = raw_alloc(&raw, 4096);
	for (uint32_t i = 1; i <= 5; i++)
		batch_launch(&batch, raw_basic(&raw, "empty"), i, 32, NULL, 0);
	batch_fill(&batch, data, 4096, 0);
	trace.context = raw.attach.context;
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TRACE, &trace));
	fence = raw_queue(&raw, raw.stream, &batch);
	assert_ok(raw_wait(&raw, raw.stream, fence));
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_TRACE, &trace));

	ck_assert_uint_eq(trace.count, 6);
	ck_assert_uint_eq(trace.lost, 0);
	for (uint32_t i = 1; i <= trace.count; last = record++->end, i++) {
		ck_assert_uint_eq(record->client, raw.attach.client);
		ck_assert_uint_eq(record->fence, i);
		ck_assert_uint_eq(record->opcode, i < 6 ? GPUPLEX_CMD_LAUNCH : GPUPLEX_CMD_FILL);
		ck_assert_uint_eq(record->grid[0], i % 6);
		ck_assert_uint_eq(record->bytes, i < 6 ? 0 : 4096);
		ck_assert_str_eq(record->name, i < 6 ? "empty" : "");
		ck_assert(last <= record->start && record->start <= record->end);
	}
	raw_close(&raw);
}
