/* SPDX-License-Identifier: MIT */
/* A guest's addresses, and the client memory that is mapped and pinned there. */
#ifndef WORKER_WINDOW_H
#define WORKER_WINDOW_H

#include "util/range.h"
#include "worker/janitor.h"

/**
 * struct window - a device range and a host range
 * @link: among the spare ones
 * @device_base: reserved in the back end
 * @device_size: its bytes
 * @host_base: reserved in this process
 * @host_size: its bytes
 * @device_cut: a crowd has left it a smaller device range than it would have had alone
 * @host_cut: likewise its host range
 * @pins: what is mapped in the host range, an earlier guest's leftovers too
 * @left_by: of a spare one, the guest that had it last
 */
struct window {
	struct list link;
	uint64_t device_base, device_size;
	uint64_t host_base, host_size;
	bool device_cut, host_cut;
	struct range_tree pins;
	uint64_t left_by;
};

/**
 * struct pin - part of a client's memfd, mapped here and pinned
 * @range: its address and size, in &window.pins if it has a window
 * @window: where it is, or NULL
 * @pinned: bytes at its start that the GPU reaches
 * @chore: unpins it
 */
struct pin {
	struct range range;
	struct window *window;
	uint64_t pinned;
	struct chore chore;
};

/** window_get() - a window of these sizes, or for 0 the default, that @guest has not left */
int window_get(uint64_t guest, uint64_t device_size, uint64_t host_size, struct window **out,
	       struct detail *why);

/** window_put() - keep a window for a later guest; its pins may still be on their way out */
void window_put(struct window *window, uint64_t guest);

/** window_explain_full() - an ENOMEM: its device or @host range has no room for @size */
void window_explain_full(const struct window *window, bool host, uint64_t size, struct detail *why);

/**
 * pin_create() - map the start of a memfd, and pin it
 * @window: to map it in, or NULL for anywhere
 * @fd: the memfd
 * @size: bytes to map
 * @pinned: bytes to pin, at most @size
 * @out: the pin
 * @why: explains a failure
 */
int pin_create(struct window *window, int fd, uint64_t size, uint64_t pinned, struct pin **out,
	       struct detail *why);

/** pin_destroy() - unpin, unmap and free, as soon as that stalls nobody */
void pin_destroy(struct pin *pin);

#endif
