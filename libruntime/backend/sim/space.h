/* SPDX-License-Identifier: MIT */
/*
 * A client's memory. A device address is the address of the bytes in this process.
 *
 * A runner may go on using what it has looked up until it leaves the space, so memory
 * goes back to the system only after every runner has left once.
 */
#ifndef SIM_SPACE_H
#define SIM_SPACE_H

#include "backend/sim/gpu.h"
#include "util/range.h"

#define SIM_HEAP_SIZE (64 * MIB)
#define SIM_MAX_OUTPUT (8 * MIB) /* printed and not yet read */

enum sim_area_kind {
	SIM_AREA_DEVICE,
	SIM_AREA_HOST,
	SIM_AREA_HEAP,
	SIM_AREA_VARIABLE,
	SIM_AREA_READ_ONLY,
};

/**
 * struct sim_area - bytes that kernels may reach
 * @range: where they are
 * @kind: what they are
 * @name: of a variable
 * @written: in strict mode, a flag for each byte; NULL if they all count as written
 * @next: among those freed
 */
struct sim_area {
	struct range range;
	enum sim_area_kind kind;
	const char *name;
	uint8_t *written;
	struct sim_area *next;
};

/**
 * struct sim_region - a copy of what an access needs to know about an area or a window
 * @start: its first address
 * @size: bytes; 0 for no region
 * @host: where the first byte is for lane 0
 * @written: as in &struct sim_area, laid out like @host
 * @stride: bytes from one lane's copy to the next; 0 if they share one
 * @writable: kernels may store to it
 */
struct sim_region {
	uint64_t start;
	uint64_t size;
	uint8_t *host;
	uint8_t *written;
	uint32_t stride;
	bool writable;
};

/**
 * struct sim_space - a client
 * @base: as the worker sees it
 * @gpu: its context
 * @presence: held for reading by each runner that is in the space
 * @evicting: threads that wait for the runners to leave
 * @children: operations that kernels have queued and that have not finished
 * @textures: its textures and surfaces; NULL until it has had one
 * @lock: guards the rest
 * @areas: all that its kernels may reach, other than a shared module's strings
 * @freed: heap blocks that a runner may still be using
 * @heap_used: bytes
 * @output: what its kernels printed
 * @output_read: bytes of @output that the client has had
 * @output_size: bytes in @output
 * @output_room: bytes allocated
 * @output_lost: text has been dropped, and @output says so
 */
struct sim_space {
	struct backend_space base;
	struct sim_gpu *gpu;
	pthread_rwlock_t presence;
	atomic_uint evicting;
	atomic_uint children;
	struct sim_textures *_Atomic textures;
	pthread_mutex_t lock;
	struct range_tree areas;
	struct sim_area *freed;
	uint64_t heap_used;
	char *output;
	size_t output_read;
	size_t output_size;
	size_t output_room;
	bool output_lost;
};

static inline struct sim_space *sim_space_of(struct backend_space *space)
{
	return (struct sim_space *)space;
}

/* As in &struct backend_ops. */
int sim_space_create(struct backend *be, uint64_t base, uint64_t size, struct backend_space **out,
		     struct detail *why);
void sim_space_destroy(struct backend_space *base);
int sim_space_track(struct backend_space *base, uint64_t address, uint64_t size, bool host,
		    struct detail *why);
void sim_space_untrack(struct backend_space *base, uint64_t address);
size_t sim_space_read_output(struct backend_space *base, char *text, size_t size);

/** sim_space_enter() - start to use what sim_space_find() gives */
void sim_space_enter(struct sim_space *space);

/** sim_space_leave() - stop; due soon whenever &sim_space.evicting is set */
void sim_space_leave(struct sim_space *space);

/** sim_space_lock_out() - wait until no runner is in @space, and keep it so */
void sim_space_lock_out(struct sim_space *space);

void sim_space_let_in(struct sim_space *space);

/** sim_space_evict() - wait until every runner has left @space once */
void sim_space_evict(struct sim_space *space);

/** sim_space_add() - let kernels reach @count areas, whose ranges say where they are */
void sim_space_add(struct sim_space *space, struct sim_area *areas, size_t count);

/** sim_space_remove() - undo sim_space_add(), and wait until no runner can be using them */
void sim_space_remove(struct sim_space *space, struct sim_area *areas, size_t count);

/** sim_area_region() - describe @area to an access */
struct sim_region sim_area_region(const struct sim_area *area);

/** sim_space_find() - describe the area that holds @address; false if none does */
bool sim_space_find(struct sim_space *space, uint64_t address, struct sim_region *region);

/** sim_space_explain() - say where @address lies in relation to the nearest area */
void sim_space_explain(struct sim_space *space, uint64_t address, char *text, size_t size);

/**
 * sim_space_wrote() - tell strict mode of a copy or a fill
 * @space: the client's
 * @dst: where the bytes went
 * @src: where they came from, or 0 if from outside the client's memory
 * @size: how many
 */
void sim_space_wrote(struct sim_space *space, uint64_t dst, uint64_t src, uint64_t size);

/** sim_heap_alloc() - a kernel's malloc(), but zeroed; 0 if the heap is full */
uint64_t sim_heap_alloc(struct sim_space *space, uint64_t size);

/** sim_heap_free() - a kernel's free(); false if @address is not what sim_heap_alloc() gave */
bool sim_heap_free(struct sim_space *space, uint64_t address);

/** sim_space_string() - let kernels read the static @text; returns its address, or 0 */
uint64_t sim_space_string(struct sim_space *space, const char *text);

/** sim_space_print() - add to what the client's kernels printed */
void sim_space_print(struct sim_space *space, const char *text, size_t size);

#endif
