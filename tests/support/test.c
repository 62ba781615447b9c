// SPDX-License-Identifier: MIT
/* What surrounds the tests of a program, and what any of them may ask. */
#include "support/test.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Shared with the forked tests. */
static int *skipped;

static bool (*harness_begin)(void);
static bool (*harness_end)(bool failed);

void test_set_harness(bool (*begin)(void), bool (*end)(bool failed))
{
	harness_begin = begin;
	harness_end = end;
}

bool test_begin(void)
{
	skipped = mmap(NULL, sizeof(*skipped), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	return skipped != MAP_FAILED && (!harness_begin || harness_begin());
}

bool test_end(bool failed)
{
	return !harness_end || harness_end(failed);
}

int test_skipped(void)
{
	return *skipped;
}

void test_skip(const char *fmt, ...)
{
	char reason[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(reason, sizeof(reason), fmt, args);
	va_end(args);
	printf("skipped %s: %s\n", tcase_name(), reason);
	++*skipped;
	exit(EXIT_SUCCESS);
}

bool test_is_slow(void)
{
	return getenv("GPUPLEX_TEST_SLOW");
}

unsigned int test_rounds(unsigned int count)
{
	return test_is_slow() ? (count + 7) / 8 : count;
}

static void on_signal(int signal)
{
}

void test_catch(int signal, int flags)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags };

	if (sigaction(signal, &action, NULL))
		abort();
}

timer_t test_interrupt(int signal, uint64_t period)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	struct itimerspec times = { ns_to_timespec(period), ns_to_timespec(period) };
	timer_t timer;

	test_catch(signal, 0);
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &times, NULL))
		abort();
	return timer;
}

void test_take_signals(void)
{
	/* A SIGURG that is pending across an exec does no harm. */
	if (getenv("GPUPLEX_TEST_SIGNALS"))
		test_interrupt(SIGURG, 2 * NSEC_PER_MSEC);
}

const char *test_product(const char *relative)
{
	static char paths[8][PATH_MAX];
	static unsigned int next;
	char *path = paths[next++ % ARRAY_SIZE(paths)];
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) <= 0 ||
	    snprintf(path, PATH_MAX, "%s/%s", dirname(dirname(self)), relative) >= PATH_MAX)
		abort();
	return path;
}
