// SPDX-License-Identifier: MIT
/* Device allocations. A large one has a chunk to itself, and small ones share a slab. */
#include "worker/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "util/os.h"
#include "worker/ask.h"
#include "worker/chunk.h"
#include "worker/request.h"
#include "worker/stream.h"
#include "worker/window.h"

#define MAX_SMALL (BACKEND_GRANULE / 2)
#define DRAIN_PATIENCE (20 * NSEC_PER_MSEC)

static bool slot_try(struct allocation *allocation, struct chunk *chunk, uint64_t size)
{
	allocation->chunk = chunk;
	return range_place(&chunk->slots, &allocation->slot, size, chunk->range.start,
			   chunk->range.size);
}

static int slot_take(struct guest *guest, struct allocation *allocation, uint64_t size,
		     struct detail *why)
{
	struct chunk *chunk;
	int err;

	if (size <= MAX_SMALL) {
		err = cache_charge(guest, 0, why);
		if (err)
			return err;
		list_for_each(struct chunk, slab, &guest->slabs, link)
			if (slot_try(allocation, slab, size))
				return 0;
	}
	err = chunk_get(guest, align_up(size, BACKEND_GRANULE), &chunk, why);
	if (err)
		return err;
	if (size <= MAX_SMALL)
		list_add(&guest->slabs, &chunk->link);
	slot_try(allocation, chunk, size);
	return 0;
}

static int allocation_new(struct guest *guest, struct allocation **out, struct detail *why)
{
	if (guest->allocations == GPUPLEX_MAX_ALLOCATIONS)
		return detail_fail(why, E2BIG, "a client has at most %u allocations",
				   GPUPLEX_MAX_ALLOCATIONS);
	*out = calloc(1, sizeof(**out));
	return *out ? 0 : os_fail(why, ENOMEM, "cannot allocate");
}

static int allocation_create(struct guest *guest, uint64_t size, struct allocation **out,
			     struct detail *why)
{
	int err;

	if (size > guest->window->device_size) {
		window_explain_full(guest->window, false, size, why);
		return -ENOMEM;
	}
	err = allocation_new(guest, out, why);
	if (err)
		return err;
	err = slot_take(guest, *out, align_up(size, GPUPLEX_MEM_ALIGN), why);
	if (err)
		free(*out);
	else
		guest->allocations++;
	return err;
}

static void allocation_free(struct guest *guest, struct allocation *allocation)
{
	struct chunk *chunk = allocation->chunk;

	range_remove(&chunk->slots, &allocation->slot);
	if (!chunk->slots.root)
		chunk_put(guest, chunk);
	guest->allocations--;
	free(allocation);
}

static void allocation_release(struct guest *guest, struct object *object)
{
	struct allocation *allocation = container_of(object, struct allocation, object);

	region_withdraw(guest, &allocation->region);
	allocation_free(guest, allocation);
}

static const struct object_type allocation_type = { "allocation", allocation_release };

static int allocation_offer(struct guest *guest, struct allocation *allocation, uint64_t size,
			    struct detail *why)
{
	int err = region_offer(guest, &allocation->region, &allocation->object, &allocation_type,
			       allocation->slot.start, size, why);

	if (err)
		allocation_free(guest, allocation);
	return err;
}

int allocation_adopt(struct guest *guest, struct chunk *chunk, uint64_t address, uint64_t size,
		     struct detail *why)
{
	struct allocation *allocation;
	int err = allocation_new(guest, &allocation, why);

	if (err) {
		chunk_put(guest, chunk);
		return err;
	}
	allocation->chunk = chunk;
	range_insert(&chunk->slots, &allocation->slot, address, size);
	guest->allocations++;
	return allocation_offer(guest, allocation, size, why);
}

struct allocation *allocation_find(struct guest *guest, uint64_t address, struct detail *why)
{
	struct region *region = region_find(GUEST_NOW(guest), address, 0, why);

	if (!region)
		return NULL;
	if (region->owner->type == &allocation_type && region->range.start == address)
		return container_of(region, struct allocation, region);
	detail_format(why, EFAULT, "no allocation starts at %#" PRIx64, address);
	return NULL;
}

int memory_alloc(struct request *req, void *arg)
{
	struct gpuplex_ioc_mem_alloc *alloc = arg;
	struct guest *guest = req->guest;
	struct allocation *allocation;
	int err;

	if (!alloc->size)
		return request_fail(req, EINVAL, "an allocation cannot be empty");
	err = allocation_create(guest, alloc->size, &allocation, &req->why);
	if (err)
		return err;
	alloc->address = allocation->slot.start;
	if (guest->cache.shelf)
		cache_lease(guest);
	return allocation_offer(guest, allocation, alloc->size, &req->why);
}

/* The token ends with the free, and the memory perhaps much later. */
static void token_end(struct guest *guest, uint64_t share)
{
	if (share)
		worker_tell(WORKER_UNSHARE, guest->id.start, &share, sizeof(share));
}

static int allocation_retire(struct guest *guest, struct allocation *allocation, struct detail *why)
{
	uint64_t share = allocation->share;
	int err = object_retire(guest, &allocation->object, why);

	if (!err)
		token_end(guest, share);
	return err;
}

int memory_free(struct request *req, void *arg)
{
	uint64_t address = ((struct gpuplex_ioc_mem_free *)arg)->address;
	struct allocation *allocation = allocation_find(req->guest, address, &req->why);

	return allocation ? allocation_retire(req->guest, allocation, &req->why) : -EFAULT;
}

/*
 * A grace period would wait for commands that were queued after the free. A client that has lied
 * gains nothing: its kernels can fault an unguarded context anyway, and a guarded one unmaps only
 * with nothing in flight. But the simulator's copies would crash the worker, so they drain first.
 */
void memory_discard(struct guest *guest, uint64_t address)
{
	struct detail ignored;
	struct allocation *allocation = allocation_find(guest, address, &ignored);

	if (!allocation)
		return;
	if (worker.setup.simulate && !guest_hold(guest, now_ns() + DRAIN_PATIENCE)) {
		allocation_retire(guest, allocation, &ignored);
		return;
	}
	token_end(guest, allocation->share);
	object_release(guest, &allocation->object);
	if (worker.setup.simulate)
		guest_resume(guest);
}

/* Zeroed and charged memory in the guest's range, which no command can name. */
static int memory_take(struct guest *guest, uint64_t size, uint64_t *address, struct detail *why)
{
	struct allocation *allocation;
	int err = allocation_create(guest, max_u64(size, 1), &allocation, why);

	if (err)
		return err;
	/* A slab or an idle chunk holds what the client left there. */
	err = worker.ops->zero(guest->space, allocation->slot.start, allocation->slot.size, why);
	if (err) {
		allocation_free(guest, allocation);
		return err;
	}
	*address = allocation->slot.start;
	range_insert(&guest->taken, &allocation->region.range, *address, allocation->slot.size);
	return 0;
}

/* Nothing in flight uses it. */
static void memory_give_back(struct guest *guest, uint64_t address)
{
	struct range *range = range_find(&guest->taken, address);

	range_remove(&guest->taken, range);
	allocation_free(guest, container_of(range, struct allocation, region.range));
}

void memory_release(struct guest *guest)
{
	while (guest->taken.root)
		memory_give_back(guest, guest->taken.root->start);
	chunks_release(guest);
}

static int owner_take(struct backend_space *space, uint64_t size, uint64_t *address,
		      struct detail *why)
{
	return memory_take(space->client, size, address, why);
}

static void owner_give_back(struct backend_space *space, uint64_t address)
{
	memory_give_back(space->client, address);
}

static int owner_charge(struct backend_space *space, uint64_t memory, uint64_t pinned,
			struct detail *why)
{
	int err = memory || pinned ? guest_charge(space->client, memory, pinned, why) : 0;

	if (!err)
		guest_account(space->client, (int64_t)memory, (int64_t)pinned);
	return err;
}

static void owner_refund(struct backend_space *space, uint64_t memory, uint64_t pinned)
{
	guest_account(space->client, -(int64_t)memory, -(int64_t)pinned);
	guest_refund(space->client, memory, pinned);
}

const struct backend_owner memory_owner = {
	.take = owner_take,
	.give_back = owner_give_back,
	.charge = owner_charge,
	.refund = owner_refund,
};

int memory_info(struct request *req, void *arg)
{
	struct gpuplex_ioc_mem_info *info = arg;
	uint64_t range = req->guest->window->device_size, free_bytes = 0;
	int err;

	cache_empty(req->guest);
	err = worker.ops->memory_free(worker.be, &free_bytes, &req->why);
	info->used = req->guest->usage.memory;
	/* Programs size their pools by these. */
	info->total = min_u64(worker_gpu()->memory, range);
	info->free = min_u64(free_bytes, less_or_zero(range, info->used));
	info->pinned = req->guest->usage.pinned;
	return err;
}

/* The node has put the caller's memory behind a memfd. */
int memory_copy(struct request *req, void *arg)
{
	const struct gpuplex_ioc_copy *copy = arg;
	struct region *region;
	void *host;
	int err;

	if (!copy->size)
		return 0;
	region = region_find(GUEST_NOW(req->guest), copy->device, copy->size, &req->why);
	if (!region)
		return -EFAULT;
	if (region->host)
		return request_fail(req, EFAULT, "%#" PRIx64 " is a host buffer, not device memory",
				    (uint64_t)copy->device);
	err = request_check_fd_size(req, copy->size);
	if (err)
		return err;
	host = mmap(NULL, copy->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, req->fd,
		    0);
	if (host == MAP_FAILED)
		return os_fail(&req->why, errno, "cannot map the caller's bytes");
	err = worker.ops->transfer(req->guest->space, copy->device, host, copy->size,
				   !(copy->flags & GPUPLEX_COPY_FROM_DEVICE), &req->why);
	munmap(host, copy->size);
	return err;
}
