// SPDX-License-Identifier: MIT
/* Reading the configuration file. What its sections and keys mean is in setting.c. */
#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "broker/setting.h"
#include "util/os.h"

#define NOBODY 65534
#define MAX_FILE_SIZE (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
	struct config *config;
	FILE *file;
	size_t bytes;
	struct section section;
	int line;
	int failed_line;
	struct detail *why;
};

void config_init(struct config *config)
{
	unsigned int cpus = os_cpus();
	struct detail ignored;

	*config = (struct config){
		.max_clients = 4096,
		.max_contexts = 128,
		.request_rate = 25000,
		.idle_time = 60 * NSEC_PER_SEC,
		.start_timeout = 120 * NSEC_PER_SEC,
		.spin_time = (cpus >= 4 ? 1000 : 100) * NSEC_PER_USEC,
		.submit_threads = clamp_u64(cpus * 3 / 8, 1, 6),
		.context_overhead = CONFIG_AUTO,
		.batching = true,
		.nvml = "auto",
		.worker_user = { NOBODY, NOBODY },
		.sim = { .gpus = 1, .arch = 90, .memory = 4 * GIB },
	};
	if (identity_parse("gpuplex", &config->worker_user, &ignored))
		identity_parse("nobody", &config->worker_user, &ignored);
}

void config_free(struct config *config)
{
	free(config->rules);
}

static int on_setting(void *data, const char *unused, const char *key, const char *text)
{
	struct parser *parser = data;
	size_t length = strlen(text);
	char bare[INI_MAX_LINE];

	if (length >= 2 && strchr("\"'", *text) && text[length - 1] == *text) {
		snprintf(bare, sizeof(bare), "%.*s", (int)length - 2, text + 1);
		text = bare;
	}
	if (section_set(&parser->section, parser->config, key, text, parser->why))
		parser->failed_line = parser->line;
	return !parser->failed_line;
}

/* A line may end in LF, CRLF or CR. */
static int next_char(struct parser *parser)
{
	int c = getc(parser->file), after;

	parser->bytes++;
	if (c != '\r')
		return c;
	after = getc(parser->file);
	if (after != '\n')
		ungetc(after, parser->file);
	return '\n';
}

/* These come with text that is pasted from a page. Return: the new length of @line. */
static size_t drop_invisible(char *line, size_t length)
{
	size_t space = strlen(NO_BREAK_SPACE);

	if (length == strlen(BYTE_ORDER_MARK) && !memcmp(line, BYTE_ORDER_MARK, length))
		return 0;
	if (length < space || memcmp(line + length - space, NO_BREAK_SPACE, space))
		return length;
	line[length - space] = ' ';
	return length == space ? 0 : length - space + 1;
}

/* Takes off what inih would misread: indentation, and comments that start with '#'. */
static int scan_line(struct parser *parser, int c, char *line, size_t size)
{
	bool comment = false;
	size_t length = 0;

	for (;; c = next_char(parser)) {
		if (parser->bytes > MAX_FILE_SIZE)
			return detail_fail(parser->why, EINVAL, "a file has at most %d MiB",
					   (int)(MAX_FILE_SIZE / MIB));
		if (c == EOF || c == '\n')
			break;
		if (!c)
			return detail_fail(parser->why, EINVAL, "this is not UTF-8 text");
		/* Or "deny = alice;bob" would let bob in without a word. */
		comment |= (c == '#' || c == ';') &&
			   (!length || isspace((unsigned char)line[length - 1]));
		if (comment || (!length && isspace(c)))
			continue;
		if (length + 1 == size)
			return detail_fail(parser->why, EINVAL,
					   "a line has at most %zu bytes before its comment",
					   size - 1);
		line[length++] = (char)c;
		length = drop_invisible(line, length);
	}
	line[length] = '\0';
	return 0;
}

/* inih would cut a heading short at 49 bytes, and pass over one that has no keys. */
static int take_heading(struct parser *parser, char *line)
{
	char *close = strrchr(line, ']');
	int err;

	if (*line != '[')
		return 0;
	if (!close)
		return detail_fail(parser->why, EINVAL, "this heading lacks its ]");
	if (close[1 + strspn(close + 1, " \t")])
		return detail_fail(parser->why, EINVAL, "a [section] needs a line of its own");
	*close = '\0';
	err = section_begin(&parser->section, parser->config, line + 1, parser->why);
	*line = '\0';
	return err;
}

static char *read_line(char *line, int size, void *data)
{
	struct parser *parser = data;
	int c = next_char(parser);

	if (c == EOF || parser->failed_line)
		return NULL;
	parser->line++;
	if (!scan_line(parser, c, line, size) && !take_heading(parser, line))
		return line;
	parser->failed_line = parser->line;
	return NULL;
}

int config_load(struct config *config, const char *path, struct detail *why)
{
	struct parser parser = { .config = config, .file = fopen(path, "re"), .why = why };
	int line, error;

	if (!parser.file)
		return detail_fail(why, EINVAL, "cannot open %s: %s", path, strerror(errno));
	line = ini_parse_stream(read_line, &parser, on_setting, &parser);
	error = ferror(parser.file) ? errno : 0;
	fclose(parser.file);
	if (error)
		return detail_fail(why, EINVAL, "cannot read %s: %s", path, strerror(error));
	if (!line && !parser.failed_line)
		return 0;
	if (line && line != parser.failed_line)
		detail_format(why, EINVAL, "expected [section] or key = value");
	detail_prefix(why, "%s:%d", path, line ?: parser.failed_line);
	return -EINVAL;
}
