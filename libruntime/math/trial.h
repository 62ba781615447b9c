/* SPDX-License-Identifier: MIT */
/*
 * NVIDIA's libraries load each kernel when it is first used, and that stalls the context. So
 * before a client queues a new shape of call, it has the worker try it: the call is captured
 * into a graph that is then thrown away. That also gives the client the library's own status.
 */
#ifndef MATH_TRIAL_H
#define MATH_TRIAL_H

#include "math/table/call.h"

/** trials_start() - load the libraries and make the engines, unless that is done; may block */
int trials_start(struct detail *why);

/** trial_run() - try a call that has been checked, and answer in @ioc; may wait for a pause */
int trial_run(const struct math_view *view, struct gpuplex_ioc_library *ioc, struct detail *why);

/** trial_kernels() - about how many a call like this has; 0 if none has passed its trial; no lock */
unsigned int trial_kernels(const struct math_view *view);

#endif
