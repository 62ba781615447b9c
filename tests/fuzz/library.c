// SPDX-License-Identifier: MIT
/* Calls of the math libraries, which a worker on the simulator refuses before it reads them. */
#include "fuzz/fuzz.h"
#include "math/table/call.h"

static bool run(const void *data, size_t size)
{
	union math_buffer shape;
	struct math_record *record;
	struct math_view view;
	struct detail why;
	int err;

	size &= ~(size_t)7;
	if (size < sizeof(*record))
		return false;
	record = malloc(size);
	if (!record)
		abort();
	memcpy(record, data, size);
	record->head.cmd.size = size;
	err = math_describe(&view, record, &why);
	if (err) {
		fuzz_refusal(err, &why);
	} else {
		for (unsigned int i = 0; i < view.call->args; i++)
			if (view.params[i].kind >= MATH_SCALAR && view.params[i].count)
				ck_assert(is_power_of_2(view.params[i].size));
		ck_assert(math_shape(&view, false, &shape) && math_shape(&view, true, &shape));
	}
	free(record);
	return !err;
}

/* Each call with all arguments 0 and with all 1, where the table takes that. */
static void seed(fuzz_sink *sink)
{
	for (uint32_t number = MATH_CALL_LT_MATMUL; math_call_find(number); number++) {
		const struct math_call *call = math_call_find(number);
		union math_buffer buffer = { .record = { .head.call = number,
							 .workspace = MATH_WORKSPACE_ALIGN,
							 .workspace_size = MATH_MIN_WORKSPACE } };

		for (uint64_t value = 0; value < 2; value++) {
			for (unsigned int i = 0; i < call->args; i++)
				buffer.record.args[i] = value;
			if (run(&buffer, math_record_size(call)))
				sink(&buffer, math_record_size(call));
		}
	}
}

const struct fuzz_target fuzz_library = { "library", seed, 284, run };
