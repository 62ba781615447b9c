// SPDX-License-Identifier: MIT
/* The options that every command takes. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "gpuctl.h"
#include "util/units.h"

#define MAX_SECONDS 86400

const char *argp_program_version = "gpuctl " GPUPLEX_RELEASE;

static int timeout_ms = 5000;

int options_timeout_ms(void)
{
	return timeout_ms;
}

void options_reject(const struct argp_state *state, const char *arg, const char *wanted)
{
	char text[256];

	text_escape(text, sizeof(text), arg);
	argp_error(state, "'%s' is not %s", text, wanted);
}

uint64_t options_seconds(const struct argp_state *state, const char *arg)
{
	char *end;
	double seconds = strtod(arg, &end);
	struct detail why;
	uint64_t ns;

	if (*end)
		seconds = units_parse_time(arg, &ns, &why) ? 0 : (double)ns / NSEC_PER_SEC;
	if (!(seconds >= 0.001 && seconds <= MAX_SECONDS))
		options_reject(state, arg,
			       "a number of seconds or a time such as 5m, from 1ms to 24h");
	return (uint64_t)(seconds * NSEC_PER_SEC + 0.5);
}

uint64_t options_deadline(const struct argp_state *state, const char *arg)
{
	return arg ? now_ns() + options_seconds(state, arg) : GPUPLEX_NO_DEADLINE;
}

uint64_t options_number(const struct argp_state *state, const char *arg, uint64_t least,
			uint64_t most)
{
	uint64_t number = 0;
	struct detail why;
	char wanted[80];

	snprintf(wanted, sizeof(wanted), "a whole number from %" PRIu64 " to %" PRIu64, least,
		 most);
	if (units_parse_count(arg, &number, &why) || number < least || number > most)
		options_reject(state, arg, wanted);
	return number;
}

static error_t parse_common(int key, char *arg, struct argp_state *state)
{
	switch (key) {
	case 'd':
		if (!*arg)
			options_reject(state, arg, "a path");
		return setenv("GPUPLEX_DEVICE", arg, 1) ? errno : 0;
	case OPTION_TIMEOUT:
		timeout_ms = (int)(options_seconds(state, arg) / NSEC_PER_MSEC);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

void options_parse(const struct argp *argp, int argc, char **argv, void *input)
{
	static const struct argp_option options[] = {
		{ "device", 'd', "PATH", 0,
		  "The daemon's node (default: $GPUPLEX_DEVICE, else the usual places)", 0 },
		{ "timeout", OPTION_TIMEOUT, "SECONDS", 0,
		  "Give up on a daemon that takes longer to answer (default: 5)", 0 },
		{ 0 },
	};
	static const struct argp common = { .options = options, .parser = parse_common };
	const struct argp_child children[] = {
		{ argp, 0, NULL, 0 },
		{ &common, 0, "General options:", -1 },
		{ 0 },
	};
	const struct argp all = { .children = children };
	error_t error;

	argp_err_exit_status = CTL_EXIT_USAGE;
	error = argp_parse(&all, argc, argv, ARGP_IN_ORDER, NULL, input);
	if (error)
		argp_failure(NULL, CTL_EXIT_FAILED, error, "cannot parse the command line");
}

static error_t parse_listing(int key, char *arg, struct argp_state *state)
{
	bool *json = state->input;

	if (key != OPTION_JSON)
		return ARGP_ERR_UNKNOWN;
	*json = true;
	return 0;
}

bool options_parse_listing(const char *help, int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_JSON, NULL, 0, "Print JSON", 0 },
		{ 0 },
	};
	const struct argp argp = { .options = options, .parser = parse_listing, .doc = help };
	bool json = false;

	options_parse(&argp, argc, argv, &json);
	return json;
}
