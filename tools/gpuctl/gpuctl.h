/* SPDX-License-Identifier: MIT */
/* What gpuctl's commands share. A command is one file, and one row in main.c. */
#ifndef GPUCTL_GPUCTL_H
#define GPUCTL_GPUCTL_H

#include <argp.h>
#include <gpuplex.h>
#include <jansson.h>
#include <limits.h>

#include "util/detail.h"
#include "util/text.h"

enum ctl_exit {
	CTL_EXIT_OK = 0,
	CTL_EXIT_FAILED = 1,
	CTL_EXIT_USAGE = 2,
	CTL_EXIT_NO_DAEMON = 3,
};

/* Each gets its own arguments, with "gpuctl NAME" first, and returns an enum ctl_exit. */
int accounts_main(int argc, char **argv);
int cdi_main(int argc, char **argv);
int config_main(int argc, char **argv);
int contexts_main(int argc, char **argv);
int devices_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int drain_main(int argc, char **argv);
int events_main(int argc, char **argv);
int evict_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int ps_main(int argc, char **argv);
int resume_main(int argc, char **argv);
int run_main(int argc, char **argv);
int set_main(int argc, char **argv);
int status_main(int argc, char **argv);
int trace_main(int argc, char **argv);

/*
 * options.c
 */

/* Keys of options that several commands have. A command numbers its own from 0x100. */
enum {
	OPTION_TIMEOUT = 0x1000,
	OPTION_JSON,
	OPTION_WAIT
};

/**
 * options_parse() - parse a command line, and exit on --help, --version or bad usage
 * @argp: the command's own options and help
 * @argc: as main() has it
 * @argv: likewise
 * @input: for @argp's parser
 *
 * Adds --timeout and --device, which sets $GPUPLEX_DEVICE for libgpuplex to find.
 */
void options_parse(const struct argp *argp, int argc, char **argv, void *input);

/** options_parse_listing() - the same with --json as the only option; returns whether it is given */
bool options_parse_listing(const char *help, int argc, char **argv);

/** options_reject() - from an argp parser: exit, saying that @arg is not @wanted */
void options_reject(const struct argp_state *state, const char *arg, const char *wanted);

/** options_seconds() - from an argp parser: seconds, or a time with a unit, as ns; or exit */
uint64_t options_seconds(const struct argp_state *state, const char *arg);

/** options_deadline() - likewise the time that is so far off; never, if @arg is NULL */
uint64_t options_deadline(const struct argp_state *state, const char *arg);

/** options_number() - likewise a whole number from @least to @most */
uint64_t options_number(const struct argp_state *state, const char *arg, uint64_t least,
			uint64_t most);

/** options_timeout_ms() - how long the daemon has for each answer */
int options_timeout_ms(void);

/*
 * installed.c: gpuplex's other files, found from where this program is, so that a build folder
 * or a bundle works from anywhere.
 */

#define AUDIT_MODULE "audit.so"

/** installed_path() - set @path to a file of this installation, such as "bin/gpuplexd" */
char *installed_path(char path[PATH_MAX], const char *fmt, ...) PRINTF_LIKE(2, 3);

/** installed_stand_ins() - set @folder to that of the stand-ins, and check that it is usable */
int installed_stand_ins(char folder[PATH_MAX], struct detail *why);

/*
 * request.c: one client, connected on first use and again once its daemon has gone. No call
 * waits past the timeout.
 */

/**
 * request() - make an ioctl of uapi/gpuplex.h
 *
 * Return: 0 or a negative errno, which request_fail() explains.
 */
int request(unsigned long cmd, void *arg);

/** request_until() - the same for one that waits; the timeout counts from its @deadline */
int request_until(unsigned long cmd, void *arg, uint64_t deadline);

/** request_find_gpu() - gpuplex_find_gpu(), failing as request() does */
int request_find_gpu(const char *name);

/** request_error() - why the last request failed */
const struct gpuplex_ioc_error *request_error(void);

/** request_fail() - print why the last request failed, and return the enum ctl_exit for it */
int request_fail(void);

/** request_path() - the node that answered, once a request has succeeded */
const char *request_path(void);

/*
 * output.c
 */

/** ctl_run() - run a command, and fail if its output could not be written */
int ctl_run(int (*command)(int argc, char **argv), int argc, char **argv);

/** ctl_say() - print a message, escaped, on stderr */
void ctl_say(const char *fmt, ...) PRINTF_LIKE(1, 2);

/** ctl_fail() - ctl_say(), yielding the enum ctl_exit @status */
#define ctl_fail(status, ...) (ctl_say(__VA_ARGS__), (int)(status))

/** json_text() - any bytes up to a NUL or @size, or null if none; only output_*() can print it */
json_t *json_text(const char *text, size_t size);
#define JSON_FIELD(array) json_text(array, sizeof(array))

/* Members of an object. One that is missing or null gives 0, false or "". */
json_int_t integer_of(const json_t *object, const char *key);
double number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
const char *text_of(const json_t *object, const char *key);

#define MAX_COLUMNS 32
#define COLUMN_GAP 2
#define MAX_TEXT 4096
#define CELL_SIZE TEXT_ESCAPED_SIZE(MAX_TEXT)

enum column_format {
	COLUMN_TEXT,
	COLUMN_NUMBER,
	COLUMN_BYTES,
	COLUMN_SECONDS,
};

/**
 * struct column - how people see one member of a JSON object
 * @title: its heading or label; NULL ends an array of columns
 * @key: the member. Null shows as "-", a boolean as yes or no, an array with commas.
 * @format: what a number means; all but text is aligned to the right
 */
struct column {
	const char *title;
	const char *key;
	enum column_format format;
};

/** output_json() - print and consume an object or an array */
void output_json(json_t *value, bool one_line);

/** output_row() - print one row of a table, or its titles if @row is NULL */
void output_row(const json_t *row, const struct column *columns, const int *widths);

/**
 * output_table() - print an array of objects, as JSON or as a row for each
 * @rows: consumed
 * @columns: the members that the table shows
 * @json: print JSON
 *
 * Return: an enum ctl_exit.
 */
int output_table(json_t *rows, const struct column *columns, bool json);

/** output_record() - likewise one object, with a line for each member that is not null */
int output_record(json_t *record, const struct column *columns, bool json);

/*
 * cell.c
 */

/** cell_format() - @column's member of @row as printable text, or its title if @row is NULL */
void cell_format(char cell[CELL_SIZE], const json_t *row, const struct column *column);

/** cell_width() - how many places of a terminal @text takes */
int cell_width(const char *text);

#endif
