// SPDX-License-Identifier: MIT
/* A command builds JSON, and people get a table drawn from it, so the two cannot disagree. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "gpuctl.h"

int ctl_run(int (*command)(int argc, char **argv), int argc, char **argv)
{
	int status;

	/* A connection must not take the place of a closed one. Writing to these still fails. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
			return ctl_fail(CTL_EXIT_FAILED, "cannot open /dev/null: %m");

	/* For the width of characters: all text is UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	status = command(argc, argv);
	if (fflush(stdout) || ferror(stdout))
		return ctl_fail(CTL_EXIT_FAILED, "cannot write the output: %s", strerror(errno));
	return status;
}

void ctl_say(const char *fmt, ...)
{
	char message[MAX_TEXT], line[CELL_SIZE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(message, sizeof(message), fmt, args);
	va_end(args);
	text_escape(line, sizeof(line), message);
	fprintf(stderr, "gpuctl: %s\n", line);
}

json_t *json_text(const char *text, size_t size)
{
	size_t length = strnlen(text, min_u64(size, MAX_TEXT));

	return length ? json_stringn_nocheck(text, length) : json_null();
}

json_int_t integer_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

double number_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

bool flag_of(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static void measure_row(const json_t *row, const struct column *columns, int *widths)
{
	char cell[CELL_SIZE];

	for (size_t i = 0; i < MAX_COLUMNS && columns[i].title; i++) {
		cell_format(cell, row, &columns[i]);
		widths[i] = (int)max_u64(widths[i], cell_width(cell));
	}
}

void output_row(const json_t *row, const struct column *columns, const int *widths)
{
	char cell[CELL_SIZE];
	int spaces = 0; /* owed to the next cell, so that no line ends in any */

	for (size_t i = 0; i < MAX_COLUMNS && columns[i].title; i++) {
		bool left = columns[i].format == COLUMN_TEXT;
		int slack;

		cell_format(cell, row, &columns[i]);
		slack = widths[i] - (int)min_u64(widths[i], cell_width(cell));
		printf("%*s%s", spaces + (left ? 0 : slack), "", cell);
		spaces = COLUMN_GAP + (left ? slack : 0);
	}
	putchar('\n');
}

static void print_table(const json_t *rows, const struct column *columns)
{
	int widths[MAX_COLUMNS] = { 0 };

	measure_row(NULL, columns, widths);
	for (size_t i = 0; i < json_array_size(rows); i++)
		measure_row(json_array_get(rows, i), columns, widths);
	output_row(NULL, columns, widths);
	for (size_t i = 0; i < json_array_size(rows); i++)
		output_row(json_array_get(rows, i), columns, widths);
}

static void print_record(const json_t *record, const struct column *columns)
{
	char cell[CELL_SIZE];
	int width = 0;

	for (const struct column *column = columns; column->title; column++)
		width = (int)max_u64(width, strlen(column->title));
	for (const struct column *column = columns; column->title; column++) {
		if (json_is_null(json_object_get(record, column->key)))
			continue;
		cell_format(cell, record, column);
		printf("%-*s%s\n", width + COLUMN_GAP, column->title, cell);
	}
}

/* Strings stay raw until now, or a table would escape the escapes. Our own code sets the depth. */
static void make_utf8(json_t *value)
{
	static char valid[CELL_SIZE];

	for (size_t i = 0; i < json_array_size(value); i++)
		make_utf8(json_array_get(value, i));
	for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i))
		make_utf8(json_object_iter_value(i));
	if (json_is_string(value) && json_string_length(value) <= MAX_TEXT) {
		text_to_utf8(valid, sizeof(valid), json_string_value(value));
		json_string_set(value, valid);
	}
}

void output_json(json_t *value, bool one_line)
{
	make_utf8(value);
	/* ASCII, since JSON's own quoting lets C1 controls through to a terminal. */
	json_dumpf(value, stdout,
		   (one_line ? JSON_COMPACT : JSON_INDENT(2)) | JSON_ENSURE_ASCII |
			   JSON_REAL_PRECISION(15));
	putchar('\n');
	json_decref(value);
}

static int output(json_t *value, const struct column *columns, bool json,
		  void (*print)(const json_t *value, const struct column *columns))
{
	if (!value)
		return ctl_fail(CTL_EXIT_FAILED, "out of memory");
	if (json) {
		output_json(value, false);
	} else {
		print(value, columns);
		json_decref(value);
	}
	return CTL_EXIT_OK;
}

int output_table(json_t *rows, const struct column *columns, bool json)
{
	return output(rows, columns, json, print_table);
}

int output_record(json_t *record, const struct column *columns, bool json)
{
	return output(record, columns, json, print_record);
}
