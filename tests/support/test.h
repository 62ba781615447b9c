/* SPDX-License-Identifier: MIT */
/*
 * Check tests that register themselves. Each folder of tests is one program and one
 * suite, and each file one test case, so CK_RUN_CASE=memory runs memory.c. A program's
 * arguments, if any, keep only the tests whose names contain one of them.
 * CK_VERBOSITY=verbose lists each test with its time.
 */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include <check.h>
#include <string.h>

#include "util/util.h"

void test_register(const TTest *test, int loops);

/* Runs the body once for each _i below @loops, each time in a process of its own. */
#define TEST_LOOP(name, loops)                                                        \
	static void name##_body(int _i);                                              \
	__attribute__((constructor)) static void name##_register(void)                \
	{                                                                             \
		static const TTest test = { #name, name##_body, __FILE__, __LINE__ }; \
		test_register(&test, loops);                                          \
	}                                                                             \
	static void name##_body(int _i)

#define TEST(name) TEST_LOOP(name, 1)

#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "no \"%s\" in: %.3000s", part, text)

/* Has @begin run before the first test and @end after the last; false from either is a failure. */
void test_set_harness(bool (*begin)(void), bool (*end)(bool failed));

/* For main(): before the first test, after the last, and how many have been skipped. */
bool test_begin(void);
bool test_end(bool failed);
int test_skipped(void);

/* Ends the running test, which then counts as skipped, and prints why. */
_Noreturn void test_skip(const char *fmt, ...) PRINTF_LIKE(1, 2);

/* Whether GPUPLEX_TEST_SLOW says that the machine is emulated. */
bool test_is_slow(void);

/* @count, or an eighth of it on such a machine. */
unsigned int test_rounds(unsigned int count);

/* Gives @signal a handler that does nothing, with sigaction()'s @flags. */
void test_catch(int signal, int flags);

/*
 * Has @signal interrupt this process every @period ns, to no other effect. With
 * GPUPLEX_TEST_SIGNALS set, test_take_signals() does so, and every test calls it first.
 */
timer_t test_interrupt(int signal, uint64_t period);
void test_take_signals(void);

/* The path of @relative in the build folder or bundle that holds this program. */
const char *test_product(const char *relative);

#endif
