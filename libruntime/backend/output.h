/* SPDX-License-Identifier: MIT */
/* The host's side of the printf and assert in cuda/device/: what kernels said, as text. */
#ifndef BACKEND_OUTPUT_H
#define BACKEND_OUTPUT_H

#include <pthread.h>

#include "backend/backend.h"
#include "backend/printf.h"

enum output_block {
	OUTPUT_CHANNEL,
	OUTPUT_ASSERTION,
	OUTPUT_BLOCKS,
};

/**
 * struct output - a client's; zeroed at first
 * @lock: guards the rest; never held in the driver
 * @blocks: pinned memory, laid out as in cuda/device/shared.h; NULL until needed
 * @text: formatted, and waiting to be read
 * @text_size: bytes there
 * @text_read: those that have been
 * @consumed: our own copy of &channel.consumed, which kernels could change
 * @lost: what &channel.lost was when the client was last told
 */
struct output {
	pthread_mutex_t lock;
	void *_Atomic blocks[OUTPUT_BLOCKS];
	char *text;
	size_t text_size;
	size_t text_read;
	uint64_t consumed;
	uint64_t lost;
};

/** pinned_create() - @size zeroed bytes of host memory that the GPU of @be can use, for good */
int pinned_create(const struct backend_ops *ops, struct backend *be, size_t size, void **out,
		  struct detail *why);

/** output_block_size() - bytes in a block, in whole pages */
size_t output_block_size(enum output_block id);

/**
 * struct output_source - where a client's blocks come from
 * @ops: pins them
 * @be: its context
 * @owner: charges for them, until the client goes
 * @space: the client
 */
struct output_source {
	const struct backend_ops *ops;
	struct backend *be;
	const struct backend_owner *owner;
	struct backend_space *space;
};

/** output_provide() - see that @own has the block @id */
int output_provide(struct output *own, enum output_block id, const struct output_source *source,
		   struct detail *why);

/** output_release() - free what @own has; none of the client's kernels is running */
void output_release(struct output *own);

/** output_read() - as &backend_ops.read_output */
size_t output_read(struct output *own, char *text, size_t size);

/** output_last() - drop all but the last of the unread text, and give that; needs the lock */
size_t output_last(struct output *own, const char **text);

/** output_assertion() - word the assertion that has failed; false if none has */
bool output_assertion(const struct output *own, char *text, size_t size);

#endif
