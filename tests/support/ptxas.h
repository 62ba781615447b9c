/* SPDX-License-Identifier: MIT */
/* NVIDIA's assembler, as a judge of PTX. */
#ifndef TESTS_PTXAS_H
#define TESTS_PTXAS_H

#include <stdbool.h>

#include "support/kernels.h"

/*
 * Assembles @text for sm_90 at @level, such as "-O0", and returns the cubin. @relocatable leaves
 * its externs open. A refusal fails the test, and the lack of ptxas skips it.
 */
struct image ptxas_assemble(struct image text, const char *level, bool relocatable);

#endif
