/* SPDX-License-Identifier: MIT */
#ifndef TESTS_TOOLS_DEVICES_H
#define TESTS_TOOLS_DEVICES_H

#include "program.h"

/*
 * Starts and uses a daemon with two simulated GPUs, whose NVML says that this process holds
 * 70 MiB of the second. @config goes on in its [daemon] section.
 */
void start_with_direct_user(struct daemon *daemon, const char *config);

#endif
