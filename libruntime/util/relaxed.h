/* SPDX-License-Identifier: MIT */
/* For an _Atomic word that one thread alone writes, and whose readers need no order. */
#ifndef UTIL_RELAXED_H
#define UTIL_RELAXED_H

#include <stdatomic.h>

#define relaxed_get(word) atomic_load_explicit(word, memory_order_relaxed)
#define relaxed_set(word, value) atomic_store_explicit(word, value, memory_order_relaxed)
/* No locked instruction, so a second writer's change could be lost. */
#define relaxed_add(word, change) relaxed_set(word, relaxed_get(word) + (change))

#endif
