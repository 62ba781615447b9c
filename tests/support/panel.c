// SPDX-License-Identifier: MIT
#include "support/panel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Well over what a worker's janitor waits. */
#define SETTLE_TIME (300 * NSEC_PER_MSEC)

struct panel *panel_prepare(struct daemon *daemon, const char *config)
{
	static char program[PATH_MAX];
	struct panel *panel;
	char path[128];
	int fd;

	snprintf(program, sizeof(program), "%s", test_product("tests/gpuplexd-instrumented"));
	daemon_prepare(daemon, &(struct daemon_options){
				       .config = config, .backend = "sim", .program = program });
	snprintf(path, sizeof(path), "%s/" PANEL_FILE, daemon->dir);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	ck_assert_msg(fd >= 0 && !ftruncate(fd, sizeof(*panel)), "%s: %m", path);
	panel = mmap(NULL, sizeof(*panel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ck_assert(panel != MAP_FAILED);
	close(fd);
	return panel;
}

void panel_arm(struct panel *panel)
{
	for (size_t i = 0; i < ARRAY_SIZE(panel->sites); i++)
		panel->sites[i].calls = 0;
	panel->armed = true;
}

bool panel_read(struct panel *panel, pid_t pid, struct footprint *out)
{
	const struct timespec nap = ns_to_timespec(20 * NSEC_PER_MSEC);
	uint64_t start = now_ns();

	panel->asked = pid;
	panel_wake(panel);
	for (;;) {
		panel_sleep(panel, pid, &nap);
		if (!panel->asked)
			break;
		if (process_ended(pid))
			return false;
		ck_assert_msg(now_ns() - start < PATIENCE, "process %d does not answer", pid);
	}
	*out = panel->footprint;
	return true;
}

void panel_settle(struct panel *panel, pid_t pid, struct footprint *out)
{
	struct footprint before;

	ck_assert(panel_read(panel, pid, out));
	do {
		before = *out;
		sleep_ns(SETTLE_TIME);
		ck_assert(panel_read(panel, pid, out));
	} while (memcmp(&before, out, sizeof(before)));
}

#define HOLDING_NAME(name) #name,

void panel_await(struct panel *panel, pid_t pid, const struct footprint *expected, const char *when)
{
	static const char *const names[] = { HOLDINGS(HOLDING_NAME) };
	uint64_t start = now_ns();
	struct footprint found;
	char text[1024] = "";
	size_t length = 0;

	do {
		ck_assert_msg(panel_read(panel, pid, &found), "%s, process %d ended", when, pid);
		if (!memcmp(&found, expected, sizeof(found)))
			return;
	} while (back_off(start));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (found.held[i] != expected->held[i])
			length += snprintf(text + length, sizeof(text) - length,
					   " %" PRId64 " %s, not %" PRId64 ";", found.held[i],
					   names[i], expected->held[i]);
	ck_abort_msg("%s, process %d holds%s", when, pid, text);
}

void panel_find_leaks(struct panel *panel, pid_t pid)
{
	struct footprint ignored;

	panel->find_leaks = true;
	panel_read(panel, pid, &ignored);
	panel->find_leaks = false;
}
