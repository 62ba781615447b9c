// SPDX-License-Identifier: MIT
/* What top shows: the listings, their history and their order. */
#include <stdlib.h>
#include <string.h>

#include "top.h"

const struct top_column top_columns[] = {
	{ { "ID", "id", COLUMN_NUMBER }, "id", 3, false, 0 },
	{ { "PID", "pid", COLUMN_NUMBER }, "pid", 5, false, 0 },
	{ { "USER", "user", COLUMN_TEXT }, "user", 4, false, 12 },
	{ { "GPU", "gpu", COLUMN_NUMBER }, "gpu", 9, false, 0 },
	{ { "CONTEXT", "context", COLUMN_NUMBER }, "context", 14, false, 0 },
	{ { "STATE", "state", COLUMN_TEXT }, "state", 13, true, 0 },
	{ { "PRIORITY", "priority", COLUMN_TEXT }, "priority", 11, true, 0 },
	{ { "WEIGHT", "weight", COLUMN_NUMBER }, "weight", 12, true, 0 },
	{ { "MEMORY", "memory", COLUMN_BYTES }, "memory", 2, true, 0 },
	{ { "LIMIT", "memory_limit", COLUMN_BYTES }, "limit", 8, true, 0 },
	{ { "GPU%", "gpu_percent", COLUMN_NUMBER }, "load", 1, true, 0 },
	{ { "HISTORY", "loads", COLUMN_TEXT }, "history", 6, true, CLIENT_HISTORY },
	{ { "TIME", "gpu_time", COLUMN_SECONDS }, "time", 15, true, 0 },
	{ { "QUEUE", "queued", COLUMN_NUMBER }, "queue", 10, true, 0 },
	{ { "ERROR", "error", COLUMN_TEXT }, "error", 7, true, 0 },
	{ { "COMMAND", "command", COLUMN_TEXT }, "command", 0, false, 20 },
	{ { "CGROUP", "cgroup", COLUMN_TEXT }, "cgroup", 16, false, 40 },
};

const int top_column_count = ARRAY_SIZE(top_columns);

/* Gives @row the history that @before had, if any, with @value at its end. */
static void extend_history(json_t *row, const json_t *before, const char *key, double value,
			   size_t most)
{
	json_t *history = json_incref(json_object_get(before, key));

	if (!history)
		history = json_array();
	if (json_array_size(history) == most)
		json_array_remove(history, 0);
	json_array_append_new(history, json_real(value));
	json_object_set_new(row, key, history);
}

static void follow_gpus(json_t *gpus, const json_t *old)
{
	for (size_t i = 0; i < json_array_size(gpus); i++) {
		json_t *gpu = json_array_get(gpus, i), *before = json_array_get(old, i);
		uint64_t size = max_u64(integer_of(gpu, "memory"), 1);
		uint64_t held = less_or_zero(size, integer_of(gpu, "free"));

		put_number(gpu, "held", held);
		extend_history(gpu, before, "loads", number_of(gpu, "gpu_percent"), GPU_HISTORY);
		extend_history(gpu, before, "fills", 100.0 * held / size, GPU_HISTORY);
	}
}

static const char *client_key(const json_t *client, char key[32])
{
	sprintf(key, "%lld", integer_of(client, "id"));
	return key;
}

static void follow_clients(json_t *clients, const json_t *old)
{
	json_t *by_id = json_object();
	char key[32];

	for (size_t i = 0; i < json_array_size(old); i++)
		json_object_set(by_id, client_key(json_array_get(old, i), key),
				json_array_get(old, i));
	for (size_t i = 0; i < json_array_size(clients); i++) {
		json_t *client = json_array_get(clients, i);

		extend_history(client, json_object_get(by_id, client_key(client, key)), "loads",
			       number_of(client, "gpu_percent"), CLIENT_HISTORY);
	}
	json_decref(by_id);
}

void top_forget(struct top *top)
{
	json_decref(top->status);
	json_decref(top->gpus);
	json_decref(top->clients);
	top->status = top->gpus = top->clients = NULL;
}

bool top_sample(struct top *top)
{
	struct top next = *top;

	next.status = list_status();
	next.gpus = next.status ? list_gpus() : NULL;
	next.clients = next.gpus ? list_clients() : NULL;
	follow_gpus(next.gpus, top->gpus);
	follow_clients(next.clients, top->clients);
	top_forget(top);
	/* The next daemon will give its clients the same ids, so no history may stay. */
	if (!next.clients)
		top_forget(&next);
	*top = next;
	top_sort(top);
	return top->clients;
}

/* A history counts as its sum, and a priority as its rank. */
static double magnitude(const json_t *client, const char *key)
{
	const json_t *value = json_object_get(client, key);
	double sum = json_number_value(value);

	for (size_t i = 0; i < json_array_size(value); i++)
		sum += json_number_value(json_array_get(value, i));
	for (size_t i = GPUPLEX_PRIORITY_LOW; i < ARRAY_SIZE(priority_names); i++)
		if (!strcmp(key, "priority") && !strcmp(text_of(client, key), priority_names[i]))
			return (double)i;
	return sum;
}

static int compare_by(const json_t *a, const json_t *b, const char *key)
{
	double x = magnitude(a, key), y = magnitude(b, key);

	return x != y ? (x > y) - (x < y) : strcmp(text_of(a, key), text_of(b, key));
}

static int compare_clients(const void *left, const void *right, void *data)
{
	const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
	const struct top *top = data;
	const struct top_column *by = &top_columns[top->sort];
	int order = compare_by(a, b, by->column.key);

	if (!order)
		return compare_by(a, b, "id");
	return by->descending != top->reverse ? -order : order;
}

void top_sort(struct top *top)
{
	size_t count = json_array_size(top->clients);
	json_t **rows = count ? calloc(count, sizeof(*rows)) : NULL;

	if (!rows)
		return;
	for (size_t i = 0; i < count; i++)
		rows[i] = json_incref(json_array_get(top->clients, i));
	qsort_r(rows, count, sizeof(*rows), compare_clients, top);
	for (size_t i = 0; i < count; i++)
		json_array_set_new(top->clients, i, rows[i]);
	free(rows);
}
