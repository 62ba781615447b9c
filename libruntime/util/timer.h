/* SPDX-License-Identifier: MIT */
/* libevent, with events that can be embedded and timers that take nanoseconds. */
#ifndef UTIL_TIMER_H
#define UTIL_TIMER_H

#include <event2/event.h>
#include <event2/event_struct.h>

#include "util/util.h"

/** timer_start() - have @timer fire after @ns, and never sooner; false if it cannot be set */
static inline bool timer_start(struct event *timer, uint64_t ns)
{
	uint64_t us = ns / NSEC_PER_USEC + 1;
	const struct timeval delay = { (time_t)(us / 1000000), (suseconds_t)(us % 1000000) };

	return !evtimer_add(timer, &delay);
}

#endif
