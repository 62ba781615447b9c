// SPDX-License-Identifier: MIT
/* gpuctl top, a program apart because it needs ncurses: its options, its keys and its loop. */
#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "top.h"

struct top_options {
	uint64_t interval;
	int sort;
};

static int find_column(const char *name)
{
	for (int i = 0; i < top_column_count; i++)
		if (!strcasecmp(name, top_columns[i].name))
			return i;
	return -1;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct top_options *options = state->input;

	if (key == 'i')
		options->interval = options_seconds(state, arg);
	else if (key == 's')
		options->sort = find_column(arg);
	else
		return ARGP_ERR_UNKNOWN;
	if (options->sort < 0)
		options_reject(state, arg, "a column");
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "interval", 'i', "SECONDS", 0, "The time between samples (default: 1)",
			  0 },
			{ "sort", 's', "COLUMN", 0,
			  "Sort by this title, or by \"load\" for GPU% (the default)", 0 },
			{ 0 },
		},
	.parser = parse_option,
	.doc = "Watch the GPUs and the clients, with their history.\v"
	       "Left and Right, or < and >, choose the column to sort by, and r reverses the order. Up, "
	       "Down, Page Up, Page Down, Home and End scroll. q quits.",
};

static void sort_by(struct top *top, int step, bool reverse)
{
	top->sort = (top->sort + step + top_column_count) % top_column_count;
	top->reverse = reverse;
	top->first = 0;
	top_sort(top);
}

static void obey(struct top *top, int key)
{
	switch (key) {
	case KEY_LEFT:
	case '<':
		sort_by(top, -1, false);
		break;
	case KEY_RIGHT:
	case '>':
		sort_by(top, 1, false);
		break;
	case 'r':
		sort_by(top, 0, !top->reverse);
		break;
	case KEY_UP:
		top->first--;
		break;
	case KEY_DOWN:
		top->first++;
		break;
	case KEY_PPAGE:
		top->first -= top->page;
		break;
	case KEY_NPAGE:
		top->first += top->page;
		break;
	case KEY_HOME:
		top->first = 0;
		break;
	case KEY_END:
		top->first = (int)json_array_size(top->clients);
		break;
	case 'L' & 0x1f:
		clearok(curscr, true);
		break;
	default:
		break;
	}
}

static void watch(struct top *top, uint64_t interval)
{
	for (uint64_t due = now_ns() + interval;;) {
		struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
		struct timespec left;

		/* This also takes in a change of size. */
		for (int key; (key = getch()) != ERR; obey(top, key))
			if (key == 'q')
				return;
		top_draw(top);

		/* getch() cannot tell a terminal that has gone from one that is silent. */
		left = ns_to_timespec(less_or_zero(due, now_ns()));
		if (ppoll(&input, 1, &left, NULL) > 0 && (input.revents & ~POLLIN))
			return;
		if (now_ns() >= due) {
			due = now_ns() + interval;
			top_sample(top);
		}
	}
}

static int top_main(int argc, char **argv)
{
	struct top_options options = { NSEC_PER_SEC, find_column("load") };
	struct top top = { 0 };
	SCREEN *screen;

	options_parse(&argp, argc, argv, &options);
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return ctl_fail(CTL_EXIT_USAGE, "top needs a terminal; gpuctl ps does not");
	top.sort = options.sort;
	if (!top_sample(&top))
		return request_fail();
	screen = newterm(NULL, stdout, stdin);
	if (screen) {
		cbreak();
		noecho();
		nodelay(stdscr, true);
		keypad(stdscr, true);
		top_draw_start();
		watch(&top, options.interval);
		endwin();
		delscreen(screen);
	}
	top_forget(&top);
	return screen ? CTL_EXIT_OK : ctl_fail(CTL_EXIT_FAILED, "ncurses does not know this $TERM");
}

int main(int argc, char **argv)
{
	return ctl_run(top_main, argc, argv);
}
