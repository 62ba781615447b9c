/* SPDX-License-Identifier: MIT */
/* A client, as its worker sees it, and the objects that it owns. */
#ifndef WORKER_GUEST_H
#define WORKER_GUEST_H

#include <pthread.h>

#include "util/range.h"
#include "worker/cache.h"
#include "worker/service.h"
#include "worker/worker.h"

struct grace;
struct object;
struct stream;
struct window;

/**
 * struct guest - a client in this context
 * @id: in the tree of guests
 * @link: in the list of guests, until it is freed
 * @strand: its requests that may block, and the release of its objects
 * @teardown: releases its objects, and then ends the strand
 * @window: its addresses; NULL until it has attached
 * @space: its memory in the back end
 * @chunks: its mapped device memory
 * @slabs: those chunks that hold small allocations
 * @idle: those that hold nothing, the first to go first
 * @idle_chunks: how many
 * @idle_bytes: their size
 * @cache: its lease on those, and its shelf
 * @scratch: in a guarded context, the descriptor of what backs the gaps between chunks; or -1
 * @taken: allocations for the worker's own use, by their regions' ranges
 * @allocations: how many it has, of both kinds
 * @buffers: how many host buffers
 * @leaving: its teardown has begun
 * @module_bytes: of host memory that its modules hold, shared or not
 * @arrays: how many arrays
 * @textures: how many textures and surfaces
 * @log: what the compiler said last, or NULL
 * @lock: guards the fields below, and its streams
 * @handles: its objects that have one
 * @regions: the addresses that its commands may touch
 * @objects: all it owns
 * @streams: those that are streams
 * @awake: how many of them are with a submitter
 * @lanes: how many have a lane; also read without the lock
 * @channels: likewise, one that is not an express lane
 * @notified: how many have passed the fence that poll() was to report
 * @usage: what it holds, without its idle chunks
 * @closing: the client is gone
 * @failed: it has failed for good, as @failure says
 * @failure: see @failed
 *
 * The fields from @window to @log belong to the strand, and only the strand changes
 * @handles, @regions and @objects, so it reads those without the lock.
 */
struct guest {
	struct range id;
	struct list link;
	struct strand strand;
	struct job teardown;

	struct window *window;
	struct backend_space *space;
	struct range_tree chunks;
	struct list slabs;
	struct list idle;
	uint32_t idle_chunks;
	uint64_t idle_bytes;
	struct cache cache;
	int scratch;
	struct range_tree taken;
	uint32_t allocations;
	uint32_t buffers;
	bool leaving;
	uint64_t module_bytes;
	uint32_t arrays;
	uint32_t textures;
	char *log;

	pthread_mutex_t lock;
	struct range_tree handles;
	struct range_tree regions;
	struct list objects;
	struct list streams;
	unsigned int awake;
	_Atomic unsigned int lanes, channels;
	unsigned int notified;
	struct gpuplex_usage usage;
	bool closing;
	bool failed;
	struct detail failure;
};

/**
 * struct object_type - a kind of object
 * @name: for messages
 * @release: frees one that nothing uses any more; runs on the strand, without the lock
 */
struct object_type {
	const char *name;
	void (*release)(struct guest *guest, struct object *object);
};

/**
 * struct object - something that a guest owns and its commands may use
 * @type: its kind
 * @link: in &guest.objects
 * @grace: set once the client has freed it; see object_retire()
 */
struct object {
	const struct object_type *type;
	struct list link;
	struct grace *grace;
};

/**
 * struct handle - a client's name for something
 * @id: in &guest.handles
 * @type: what it names
 * @owner: the object that it lives as long as
 */
struct handle {
	struct range id;
	const struct object_type *type;
	struct object *owner;
};

/**
 * struct region - addresses that commands may touch
 * @range: in &guest.regions
 * @owner: the object that it lives as long as
 * @host: it is a host buffer
 */
struct region {
	struct range range;
	struct object *owner;
	bool host;
};

/**
 * struct viewpoint - who is looking for an object
 * @guest: whose lock is held, unless the caller is its strand
 * @stream: the stream whose next record is being read, or NULL for a new request
 */
struct viewpoint {
	struct guest *guest;
	const struct stream *stream;
};

#define GUEST_NOW(g) (&(struct viewpoint){ .guest = (g) })

/* guest.c */

/** guest_find() - the open guest with @id, or NULL; for the main thread */
struct guest *guest_find(uint64_t id);

/** guest_create() - add a guest that has yet to attach; for the main thread */
struct guest *guest_create(uint64_t id);

/** guest_close() - drop its queued commands, and free it once the GPU is done with it */
void guest_close(struct guest *guest);

/** guest_stream_asleep() - one of its streams has left its submitter; needs the lock */
void guest_stream_asleep(struct guest *guest);

/** guest_report_usage() - tell the broker what it holds; needs the lock */
void guest_report_usage(struct guest *guest);

/** guests_freeze() - take the lock of the list of guests for good, and return the list */
struct list *guests_freeze(void);

/* object.c. Functions that add or remove need the guest's lock. */

void object_add(struct guest *guest, struct object *object, const struct object_type *type);

/** object_release() - free an object that nothing uses; for the strand, without the lock */
void object_release(struct guest *guest, struct object *object);

/**
 * object_retire() - free an object once the commands queued so far have finished
 * @guest: its owner; the caller is the strand, without the lock
 * @object: new requests and later commands no longer find it
 * @why: explains a failure
 */
int object_retire(struct guest *guest, struct object *object, struct detail *why);

/** object_stream_advanced() - end the grace periods that waited for @stream; needs the lock */
void object_stream_advanced(struct stream *stream);

/** handle_add() - give @handle a number that no other in this context has had lately */
uint32_t handle_add(struct guest *guest, struct handle *handle, const struct object_type *type,
		    struct object *owner);

/** handle_find() - the handle @id of @type, or NULL with ENOENT in @why */
struct handle *handle_find(const struct viewpoint *from, uint32_t id,
			   const struct object_type *type, struct detail *why);

void region_add(struct guest *guest, struct region *region, struct object *owner, uint64_t address,
		uint64_t size);

/** region_find() - the region with all @size bytes at @address, or NULL with EFAULT in @why */
struct region *region_find(const struct viewpoint *from, uint64_t address, uint64_t size,
			   struct detail *why);

/** region_offer() - add @object, which is this memory, and tell the back end; takes the lock */
int region_offer(struct guest *guest, struct region *region, struct object *object,
		 const struct object_type *type, uint64_t address, uint64_t size,
		 struct detail *why);

/** region_withdraw() - take an offered region away again; takes the lock */
void region_withdraw(struct guest *guest, struct region *region);

/* fault.c */

/** guest_fail() - fail one guest for good; needs its lock */
void guest_fail(struct guest *guest, const struct detail *why);

/** context_fail() - tell every guest its part in the fault that @why describes, and exit */
_Noreturn void context_fail(const struct detail *why);

#endif
