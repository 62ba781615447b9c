// SPDX-License-Identifier: MIT
/*
 * gpuctl trace: a timeline in the JSON trace event format, which Perfetto opens. A client is a
 * process there, and each of its streams a thread. Events are written as they come.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "listing.h"

#define POLL_USEC 2000
/* A busy context must leave time to renew the others' leases. */
#define MAX_READS 64
/*
 * The least length of a slice, and of the gap before it. Commands that are seen to finish together
 * would be drawn one inside another, and so would those that a reader's rounding makes overlap.
 */
#define MIN_SLICE_NS 2

struct trace_options {
	const char *path;
	uint64_t duration;
};

/**
 * struct trace - a recording under way
 * @start: time 0 on the timeline
 * @cursors: by the id of each context that is recording
 * @tracks: by "CLIENT/STREAM", its "tid" and its last slice's "end"; by "CLIENT", null
 * @commands: written so far
 * @lost: overwritten before they were read
 */
struct trace {
	uint64_t start;
	json_t *cursors;
	json_t *tracks;
	uint64_t commands;
	uint64_t lost;
};

static volatile sig_atomic_t interrupted;

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct trace_options *options = state->input;

	if (key == 'o')
		options->path = arg;
	else if (key == 't')
		options->duration = options_seconds(state, arg);
	else if (key == ARGP_KEY_END && !options->path && isatty(STDOUT_FILENO))
		argp_error(state, "give --output, or redirect the output");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0, "Write there, and not to stdout", 0 },
			{ "duration", 't', "SECONDS", 0, "Stop after this long, and not at Ctrl-C",
			  0 },
			{ 0 },
		},
	.parser = parse_option,
	.doc = "Record a timeline of launches and copies, as JSON that Perfetto opens. Admins get "
	       "every client's, and others their own. Short commands run slower meanwhile.",
};

static void write_event(json_t *event)
{
	putchar(',');
	output_json(event, true);
}

static void write_name(const char *kind, uint64_t client, json_int_t thread, const char *name)
{
	write_event(json_pack("{ss ss sI sI s{so}}", "ph", "M", "name", kind, "pid",
			      (json_int_t)client, "tid", thread, "args", "name",
			      json_text(name, MAX_TEXT)));
}

static void name_client(const struct gpuplex_trace_record *record)
{
	struct gpuplex_ioc_list_client client = { .id = record->client - 1 };
	bool listed = !request(GPUPLEX_IOC_LIST_CLIENT, &client) && client.id == record->client;
	char name[128];

	snprintf(name, sizeof(name), "%.16s (pid %" PRIu32 ", uid %" PRIu32 "), client",
		 listed ? client.command : "finished", record->pid, record->uid);
	write_name("process_name", record->client, 0, name);
}

static json_t *find_track(struct trace *trace, const struct gpuplex_trace_record *record)
{
	char key[48], name[32];
	int length = sprintf(key, "%" PRIu64, (uint64_t)record->client);

	if (!json_object_get(trace->tracks, key)) {
		json_object_set_new(trace->tracks, key, json_null());
		name_client(record);
	}
	sprintf(key + length, "/%" PRIu32, record->stream);
	if (!json_object_get(trace->tracks, key)) {
		/* Above the clients' ids, since a thread with its process's number is special. */
		json_int_t thread = (1 << 30) + (json_int_t)json_object_size(trace->tracks);

		json_object_set_new(
			trace->tracks, key,
			json_pack("{sI sI}", "tid", thread, "end", (json_int_t)trace->start));
		snprintf(name, sizeof(name), "stream %" PRIu32, record->stream);
		write_name("thread_name", record->client, thread, name);
	}
	return json_object_get(trace->tracks, key);
}

static json_t *json_shape(const __u32 shape[3])
{
	return json_sprintf("%" PRIu32 " x %" PRIu32 " x %" PRIu32, shape[0], shape[1], shape[2]);
}

static void write_record(struct trace *trace, const struct gpuplex_trace_record *record)
{
	static const char *const kinds[] = {
		[GPUPLEX_CMD_LAUNCH] = "launch",	[GPUPLEX_CMD_COPY] = "copy",
		[GPUPLEX_CMD_WRITE] = "write",		[GPUPLEX_CMD_FILL] = "fill",
		[GPUPLEX_CMD_TIMESTAMP] = "timestamp",	[GPUPLEX_CMD_WAIT_FENCE] = "wait",
		[GPUPLEX_CMD_WAIT_GATE] = "gate",	[GPUPLEX_CMD_COPY_ARRAY] = "array copy",
		[GPUPLEX_CMD_LIBRARY] = "library call",
	};
	json_t *track = find_track(trace, record);
	uint64_t start = max_u64(record->start, integer_of(track, "end") + MIN_SLICE_NS);
	uint64_t length = max_u64(record->end, start + MIN_SLICE_NS) - start;
	json_t *args = json_object();
	json_t *event = json_pack("{ss sI sI sf sf so}", "ph", "X", "pid",
				  (json_int_t)record->client, "tid", integer_of(track, "tid"), "ts",
				  (double)(start - trace->start) / NSEC_PER_USEC, "dur",
				  (double)length / NSEC_PER_USEC, "args", args);

	if (!event)
		return;
	put_number(track, "end", start + length);
	put_name(event, "cat", kinds, ARRAY_SIZE(kinds), record->opcode);
	json_object_set_new(event, "name",
			    *record->name ? JSON_FIELD(record->name)
					  : json_string(text_of(event, "cat")));
	put_number(args, "fence", record->fence);
	if (record->bytes)
		put_number(args, "bytes", record->bytes);
	if (record->opcode == GPUPLEX_CMD_LAUNCH) {
		json_object_set_new(args, "grid", json_shape(record->grid));
		json_object_set_new(args, "block", json_shape(record->block));
	}
	write_event(event);
	trace->commands++;
}

/* Returns whether it has more, or a negative errno. */
static int read_context(struct trace *trace, uint64_t context)
{
	static struct gpuplex_ioc_trace chunk;
	char key[32];

	sprintf(key, "%" PRIu64, context);
	for (int i = 0; i < MAX_READS; i++) {
		int err;

		chunk = (struct gpuplex_ioc_trace){ .context = context,
						    .cursor = integer_of(trace->cursors, key) };
		err = request(GPUPLEX_IOC_TRACE, &chunk);
		/* It has ended since it was listed. */
		if (err == -ENOENT)
			return false;
		if (err)
			return err;
		put_number(trace->cursors, key, chunk.cursor);
		trace->lost += chunk.lost;
		for (uint32_t j = 0; j < min_u64(chunk.count, GPUPLEX_TRACE_RECORDS); j++)
			write_record(trace, &chunk.records[j]);
		if (chunk.count < GPUPLEX_TRACE_RECORDS)
			return false;
	}
	return true;
}

/* Likewise, for all of them. */
static int read_contexts(struct trace *trace)
{
	struct gpuplex_ioc_list_context context = { 0 };
	bool more = false;
	int err;

	while (!(err = request(GPUPLEX_IOC_LIST_CONTEXT, &context))) {
		err = context.flags & GPUPLEX_CONTEXT_READY ? read_context(trace, context.id) : 0;
		if (err < 0)
			return err;
		more |= err;
	}
	return err == -ENOENT ? more : err;
}

static void on_signal(int number)
{
	interrupted = true;
}

static int record_until(struct trace *trace, uint64_t deadline)
{
	int more = read_contexts(trace);

	if (more >= 0)
		ctl_say("recording%s", deadline == GPUPLEX_NO_DEADLINE ? " until Ctrl-C" : "");
	/* One more round follows the request to stop, for what had finished by then. */
	for (bool last = false; more >= 0 && !last && !ferror(stdout);) {
		if (!more)
			usleep(POLL_USEC);
		last = interrupted || now_ns() >= deadline;
		more = read_contexts(trace);
	}
	return more < 0 ? request_fail() : CTL_EXIT_OK;
}

int trace_main(int argc, char **argv)
{
	struct trace_options options = { 0 };
	struct trace trace;
	int status;

	options_parse(&argp, argc, argv, &options);
	/* Before an earlier trace is overwritten. */
	if (request(GPUPLEX_IOC_VERSION, &(struct gpuplex_ioc_version){ 0 }))
		return request_fail();
	if (options.path && !freopen(options.path, "w", stdout))
		exit(ctl_fail(CTL_EXIT_FAILED, "cannot write %s: %m", options.path));
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);

	trace = (struct trace){ now_ns(), json_object(), json_object(), 0, 0 };
	puts("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
	     " {\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"gpuplex\"}}");
	status = record_until(&trace, options.duration ? trace.start + options.duration
						       : GPUPLEX_NO_DEADLINE);
	puts("]}");
	ctl_say("recorded %" PRIu64 " commands", trace.commands);
	if (trace.lost)
		ctl_say("lost %" PRIu64 " more, which came faster than they could be read",
			trace.lost);
	json_decref(trace.cursors);
	json_decref(trace.tracks);
	return status;
}
