/* SPDX-License-Identifier: MIT */
/* The records that GPUPLEX_IOC_TRACE reads. */
#ifndef WORKER_TRACE_H
#define WORKER_TRACE_H

#include "worker/command.h"
#include "worker/turn.h"

static inline bool tracing(uint64_t now)
{
	return unlikely(now < relaxed_get(&board->trace_until));
}

/** trace_begin() - describe a command that is being issued; NULL if there is no memory */
struct gpuplex_trace_record *trace_begin(const struct command *command);

/** trace_end() - publish and free @record, which ran from no sooner than @start until @end */
void trace_end(struct gpuplex_trace_record *record, uint64_t start, uint64_t end);

#endif
