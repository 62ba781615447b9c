// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "listing.h"

/* Each wait has an end, so that a daemon that hangs is noticed. */
#define WAIT_TIME (10 * NSEC_PER_SEC)

struct events_options {
	bool json;
	bool follow;
	uint64_t after;
};

static const struct column columns[] = {
	{ "TIME", "local_time", COLUMN_TEXT }, { "EVENT", "type", COLUMN_TEXT },
	{ "CLIENT", "client", COLUMN_NUMBER }, { "PID", "pid", COLUMN_NUMBER },
	{ "USER", "user", COLUMN_TEXT },       { "COMMAND", "command", COLUMN_TEXT },
	{ "DETAIL", "detail", COLUMN_TEXT },   { 0 },
};

/* Rows that are yet to come cannot be measured. */
static const int widths[MAX_COLUMNS] = { 19, 12, 6, 7, 8, 15 };

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct events_options *options = state->input;

	if (key == OPTION_JSON)
		options->json = true;
	else if (key == 'f')
		options->follow = true;
	else if (key == 'a')
		options->after = options_number(state, arg, 0, INT64_MAX);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "json", OPTION_JSON, NULL, 0,
			  "Print JSON: an array, or with --follow an object on each line", 0 },
			{ "follow", 'f', NULL, 0, "Go on printing events as they happen", 0 },
			{ "after", 'a', "SEQUENCE", 0, "Start after the event with this number",
			  0 },
			{ 0 },
		},
	.parser = parse_option,
	.doc = "List the faults, denials and changes that the daemon remembers, and the totals of "
	       "each finished client. Admins see every event, and others their own.",
};

static json_t *json_event(const struct gpuplex_ioc_event *event)
{
	json_t *row = json_object();

	put_number(row, "sequence", event->sequence);
	put_seconds(row, "time", event->time);
	put_name(row, "type", event_names, ARRAY_SIZE(event_names), event->type);
	put_errno(row, "error", event->error);
	json_object_set_new(row, "suspect",
			    json_boolean(event->error_flags & GPUPLEX_ERROR_SUSPECT));
	json_object_set_new(row, "message", JSON_FIELD(event->message));
	put_nonzero(row, "client", event->client);
	put_nonzero(row, "job", event->job);
	put_nonzero(row, "context", event->context);
	json_object_set_new(row, "gpu", event->context ? json_integer(event->gpu) : json_null());
	put_nonzero(row, "pid", event->pid);
	put_user(row, event->uid);
	json_object_set_new(row, "command", JSON_FIELD(event->command));
	put_seconds(row, "age", event->age);
	put_number(row, "peak_memory", event->peak_memory);
	put_totals(row, &event->activity);
	return row;
}

static void describe_totals(FILE *detail, const json_t *row)
{
	static const struct column totals[] = {
		{ "age", "age", COLUMN_SECONDS },
		{ "GPU time", "gpu_time", COLUMN_SECONDS },
		{ "launches", "launches", COLUMN_NUMBER },
		{ "copied", "copied", COLUMN_BYTES },
		{ "peak memory", "peak_memory", COLUMN_BYTES },
	};
	char cell[CELL_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		cell_format(cell, row, &totals[i]);
		fprintf(detail, "%s%s %s", i ? ", " : "", totals[i].title, cell);
	}
}

/* Adds the members that only people get. */
static void describe(json_t *row, const struct gpuplex_ioc_event *event)
{
	time_t time = (time_t)(event->time / NSEC_PER_SEC);
	char text[MAX_TEXT] = "";
	FILE *detail;

	strftime(text, sizeof(text), "%F %T", localtime(&time));
	json_object_set_new(row, "local_time", JSON_FIELD(text));

	memset(text, 0, sizeof(text));
	detail = fmemopen(text, sizeof(text), "w");
	if (!detail)
		return;
	if (event->error)
		fprintf(detail, "%s%s: ", text_of(row, "error"),
			flag_of(row, "suspect") ? " (a suspect)" : "");
	if (event->type == GPUPLEX_EVENT_FINISHED)
		describe_totals(detail, row);
	else
		fputs(text_of(row, "message"), detail);
	fclose(detail);
	json_object_set_new(row, "detail", JSON_FIELD(text));
}

static int next_event(struct gpuplex_ioc_event *event, uint64_t deadline, bool json, json_t **row)
{
	bool resuming = event->sequence;
	int err;

	event->deadline = deadline;
	err = request_until(GPUPLEX_IOC_EVENT, event, deadline);
	if (err)
		return err;
	if (resuming && event->missed)
		ctl_say("%" PRIu64 " events were dropped before they could be read",
			(uint64_t)event->missed);
	*row = json_event(event);
	if (!json)
		describe(*row, event);
	return 0;
}

/* Up to @last, or a busy daemon would keep us here for ever. */
static int list(struct gpuplex_ioc_event *event, uint64_t last, bool json)
{
	json_t *rows = json_array(), *row;
	int err = 0;

	while (event->sequence < last && !(err = next_event(event, 0, json, &row)))
		json_array_append_new(rows, row);
	if (!err || err == -ETIME)
		return output_table(rows, columns, json);
	json_decref(rows);
	return request_fail();
}

static int follow(struct gpuplex_ioc_event *event, bool json)
{
	int err = 0;

	if (!json)
		output_row(NULL, columns, widths);
	while (!err || err == -ETIME) {
		json_t *row;

		if (fflush(stdout))
			return CTL_EXIT_FAILED;
		err = next_event(event, now_ns() + WAIT_TIME, json, &row);
		if (!err && json) {
			output_json(row, true);
		} else if (!err) {
			output_row(row, columns, widths);
			json_decref(row);
		}
	}
	return request_fail();
}

int events_main(int argc, char **argv)
{
	struct events_options options = { 0 };
	struct gpuplex_ioc_status status = { 0 };
	struct gpuplex_ioc_event event = { 0 };

	options_parse(&argp, argc, argv, &options);
	if (request(GPUPLEX_IOC_STATUS, &status))
		return request_fail();
	/* Each daemon numbers its own, so waiting for that one would skip all before it. */
	if (options.after > status.last_event)
		ctl_say("this daemon has had no event %" PRIu64 "; starting with its oldest",
			options.after);
	else
		event.sequence = options.after;
	return options.follow ? follow(&event, options.json)
			      : list(&event, status.last_event, options.json);
}
