/* SPDX-License-Identifier: MIT */
/* Catching what a library would give to a queue, so that none of it runs. */
#ifndef BACKEND_CUDA_CAPTURE_H
#define BACKEND_CUDA_CAPTURE_H

#include "backend/backend.h"

#define SCRIPT_MAX_LAUNCHES 4

/**
 * struct script - the kernels that were caught, as launches; one allocation, for free()
 * @count: how many, not 0
 * @plain: none is cooperative or has a cluster, so they may be part of a run
 * @launches: in an order that they can run in; they have no space and no fence
 * @kernels: theirs; only &backend_kernel.impl is set
 * @cmds: theirs
 * @args: theirs
 */
struct script {
	unsigned int count;
	bool plain;
	struct backend_launch launches[SCRIPT_MAX_LAUNCHES];
	struct backend_kernel kernels[SCRIPT_MAX_LAUNCHES];
	struct gpuplex_cmd_launch cmds[SCRIPT_MAX_LAUNCHES];
	unsigned char args[];
};

/** capture_begin() - catch what is given to @queue, which is empty, from here on */
int capture_begin(struct backend_queue *queue, struct detail *why);

/** capture_discard() - end a capture, and count its @nodes; with @load, load its kernels, which stalls */
int capture_discard(struct backend_queue *queue, bool load, size_t *nodes, struct detail *why);

/** capture_keep() - end a capture; NULL unless it caught a few kernels and nothing else */
struct script *capture_keep(struct backend_queue *queue);

#endif
