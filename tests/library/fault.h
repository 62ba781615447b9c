/* SPDX-License-Identifier: MIT */
/* What the library asks of libc and of the daemon passes through fault.c; see mk/tests.mk. */
#ifndef TESTS_LIBRARY_FAULT_H
#define TESTS_LIBRARY_FAULT_H

#include "util/util.h"

/* Makes the allocation or request that is @nth from now fail, counting from 1. */
void fault_arm(long nth);

/* Stops that, and returns whether it came to it. */
bool fault_disarm(void);

/* Requests made so far. */
uint64_t fault_requests(void);

/* Device allocations, heap blocks and bytes of mappings, less those given back. */
int64_t fault_allocations(void);
int64_t fault_blocks(void);
int64_t fault_mapped(void);

#endif
