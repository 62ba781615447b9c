/* SPDX-License-Identifier: MIT */
/* What a GPU answered, in the form that record/record.py describes. */
#ifndef JUDGE_RECORDING_H
#define JUDGE_RECORDING_H

#include <jansson.h>

#include "util/util.h"

/**
 * struct record - an input, a module or a case
 * @head: its line of JSON
 * @data: its bytes
 * @size: how many
 */
struct record {
	json_t *head;
	uint8_t *data;
	size_t size;
};

/**
 * struct recording - the records of one family
 * @bytes: all of them, unpacked
 * @size: how many bytes
 * @next: where the next record starts
 */
struct recording {
	uint8_t *bytes;
	size_t size;
	size_t next;
};

/** recording_open() - unpack @size bytes of zstd; the caller frees @recording->bytes */
void recording_open(struct recording *recording, const void *packed, size_t size);

/** recording_next() - replace @record, which starts zeroed, with the next; false at the end */
bool recording_next(struct recording *recording, struct record *record);

static inline size_t record_number(const struct record *record, const char *key)
{
	return json_integer_value(json_object_get(record->head, key));
}

static inline const char *record_text(const struct record *record, const char *key)
{
	return json_string_value(json_object_get(record->head, key));
}

/**
 * record_judge() - whether @output is what the GPU gave for the case @record
 *
 * If not, says on stderr where they differ, and with which operands from @input.
 */
bool record_judge(const struct record *record, const uint8_t *input, const uint8_t *output);

#endif
