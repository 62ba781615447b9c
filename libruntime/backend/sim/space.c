// SPDX-License-Identifier: MIT
#include "backend/sim/space.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/printf.h"

/* A heap block's bytes follow its area, aligned as malloc()'s are. */
#define HEAP_HEADER align_up(sizeof(struct sim_area), 16)

static struct sim_area *area_of(struct range *range)
{
	return range_owner(range, struct sim_area, range);
}

static void area_free(struct sim_area *area)
{
	free(area->written);
	free(area);
}

/* Frees @area if it fails. */
static bool area_shadow(const struct sim_space *space, struct sim_area *area)
{
	if (!space->gpu->config.sim.strict)
		return true;
	area->written = calloc(1, area->range.size);
	if (area->written)
		return true;
	free(area);
	return false;
}

int sim_space_create(struct backend *be, uint64_t base, uint64_t size, struct backend_space **out,
		     struct detail *why)
{
	struct sim_space *space = malloc(sizeof(*space));

	if (!space)
		return sim_no_memory(why);
	*space = (struct sim_space){
		.base = { base, size },
		.gpu = sim_gpu_of(be),
		.presence = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*out = &space->base;
	return 0;
}

static void free_chain(struct sim_area *area)
{
	for (struct sim_area *next; area; area = next) {
		next = area->next;
		area_free(area);
	}
}

void sim_space_destroy(struct backend_space *base)
{
	struct sim_space *space = sim_space_of(base);

	/* Only heap blocks and strings are left. */
	while (space->areas.root) {
		struct sim_area *area = area_of(space->areas.root);

		range_remove(&space->areas, &area->range);
		area_free(area);
	}
	free_chain(space->freed);
	free(space->textures);
	free(space->output);
	free(space);
}

void sim_space_lock_out(struct sim_space *space)
{
	space->evicting++;
	pthread_rwlock_wrlock(&space->presence);
	space->evicting--;
}

void sim_space_let_in(struct sim_space *space)
{
	pthread_rwlock_unlock(&space->presence);
}

void sim_space_evict(struct sim_space *space)
{
	sim_space_lock_out(space);
	sim_space_let_in(space);
}

void sim_space_enter(struct sim_space *space)
{
	pthread_rwlock_rdlock(&space->presence);
}

void sim_space_leave(struct sim_space *space)
{
	struct sim_area *freed;

	pthread_rwlock_unlock(&space->presence);

	pthread_mutex_lock(&space->lock);
	freed = space->freed;
	space->freed = NULL;
	pthread_mutex_unlock(&space->lock);
	if (freed) {
		sim_space_evict(space);
		free_chain(freed);
	}
}

void sim_space_add(struct sim_space *space, struct sim_area *areas, size_t count)
{
	pthread_mutex_lock(&space->lock);
	for (size_t i = 0; i < count; i++)
		range_insert(&space->areas, &areas[i].range, areas[i].range.start,
			     areas[i].range.size);
	pthread_mutex_unlock(&space->lock);
}

void sim_space_remove(struct sim_space *space, struct sim_area *areas, size_t count)
{
	pthread_mutex_lock(&space->lock);
	for (size_t i = 0; i < count; i++)
		range_remove(&space->areas, &areas[i].range);
	pthread_mutex_unlock(&space->lock);
	sim_space_evict(space);
}

int sim_space_track(struct backend_space *base, uint64_t address, uint64_t size, bool host,
		    struct detail *why)
{
	struct sim_space *space = sim_space_of(base);
	struct sim_area *area = malloc(sizeof(*area));

	if (!area)
		return sim_no_memory(why);
	*area = (struct sim_area){
		.range = { .start = address, .size = size },
		.kind = host ? SIM_AREA_HOST : SIM_AREA_DEVICE,
	};
	if (!host && !area_shadow(space, area))
		return sim_no_memory(why);
	sim_space_add(space, area, 1);
	return 0;
}

void sim_space_untrack(struct backend_space *base, uint64_t address)
{
	struct sim_space *space = sim_space_of(base);
	struct sim_area *area;

	pthread_mutex_lock(&space->lock);
	area = area_of(range_find(&space->areas, address));
	pthread_mutex_unlock(&space->lock);
	if (area) {
		sim_space_remove(space, area, 1);
		area_free(area);
	}
}

struct sim_region sim_area_region(const struct sim_area *area)
{
	return (struct sim_region){
		.start = area->range.start,
		.size = area->range.size,
		.host = u64_to_ptr(area->range.start),
		.written = area->written,
		.writable = area->kind != SIM_AREA_READ_ONLY,
	};
}

static bool find_in(const struct range_tree *areas, pthread_mutex_t *lock, uint64_t address,
		    struct sim_region *region)
{
	const struct sim_area *area;

	pthread_mutex_lock(lock);
	area = area_of(range_find(areas, address));
	if (area)
		*region = sim_area_region(area);
	pthread_mutex_unlock(lock);
	return area;
}

bool sim_space_find(struct sim_space *space, uint64_t address, struct sim_region *region)
{
	return find_in(&space->areas, &space->lock, address, region) ||
	       find_in(&space->gpu->backed, &space->gpu->backed_lock, address, region);
}

static struct range *nearest_range(const struct range_tree *tree, uint64_t address)
{
	struct range *nearest = NULL;
	uint64_t least = UINT64_MAX;

	/* Both neighbours lie on the path to where the address would be. */
	for (struct range *at = tree->root; at; at = at->child[address >= at->start]) {
		uint64_t last = at->start + at->size - 1;
		uint64_t distance =
			address < at->start ? at->start - address : max_u64(address, last) - last;

		if (distance <= least) {
			least = distance;
			nearest = at;
		}
	}
	return nearest;
}

static void area_explain(const struct sim_area *area, uint64_t address, char *text, size_t size)
{
	static const char *const kinds[] = {
		[SIM_AREA_DEVICE] = "allocation",    [SIM_AREA_HOST] = "host buffer",
		[SIM_AREA_HEAP] = "malloc() block",  [SIM_AREA_VARIABLE] = "variable ",
		[SIM_AREA_READ_ONLY] = "read-only ",
	};
	uint64_t start = area->range.start, distance = address - start;
	const char *relation = "into";

	if (address < start) {
		distance = start - address;
		relation = "before";
	} else if (distance >= area->range.size) {
		distance -= area->range.size;
		relation = "past the end of";
	}
	snprintf(text, size, "%" PRIu64 " bytes %s the %s%.100s of %" PRIu64 " bytes at 0x%" PRIx64,
		 distance, relation, kinds[area->kind], area->name ? area->name : "",
		 area->range.size, start);
}

void sim_space_explain(struct sim_space *space, uint64_t address, char *text, size_t size)
{
	const struct sim_area *area;

	pthread_mutex_lock(&space->lock);
	area = area_of(nearest_range(&space->areas, address));
	if (area)
		area_explain(area, address, text, size);
	else
		snprintf(text, size, "and the client has no allocation");
	pthread_mutex_unlock(&space->lock);
}

static uint8_t *written_flags(struct sim_space *space, uint64_t address)
{
	const struct sim_area *area = area_of(range_find(&space->areas, address));

	return area && area->written ? area->written + (address - area->range.start) : NULL;
}

void sim_space_wrote(struct sim_space *space, uint64_t dst, uint64_t src, uint64_t size)
{
	uint8_t *to, *from;

	if (!space->gpu->config.sim.strict)
		return;
	pthread_mutex_lock(&space->lock);
	to = written_flags(space, dst);
	from = written_flags(space, src);
	if (to && from)
		memmove(to, from, size);
	else if (to)
		memset(to, 1, size);
	pthread_mutex_unlock(&space->lock);
}

static uint64_t heap_cost(uint64_t size)
{
	return align_up(size, 16) + 16;
}

static bool heap_charge(struct sim_space *space, int64_t change)
{
	bool fits;

	pthread_mutex_lock(&space->lock);
	fits = space->heap_used + change <= SIM_HEAP_SIZE;
	if (fits)
		space->heap_used += change;
	pthread_mutex_unlock(&space->lock);
	return fits;
}

uint64_t sim_heap_alloc(struct sim_space *space, uint64_t size)
{
	struct sim_area *area;

	size = max_u64(size, 1);
	if (size > SIM_HEAP_SIZE || !heap_charge(space, heap_cost(size)))
		return 0;
	area = calloc(1, HEAP_HEADER + size);
	if (!area)
		goto uncharge;
	area->range.start = ptr_to_u64(area) + HEAP_HEADER;
	area->range.size = size;
	area->kind = SIM_AREA_HEAP;
	if (!area_shadow(space, area))
		goto uncharge;
	sim_space_add(space, area, 1);
	return ptr_to_u64(area) + HEAP_HEADER;

uncharge:
	heap_charge(space, -heap_cost(size));
	return 0;
}

bool sim_heap_free(struct sim_space *space, uint64_t address)
{
	struct sim_area *area;
	bool valid;

	pthread_mutex_lock(&space->lock);
	area = area_of(range_find(&space->areas, address));
	valid = area && area->kind == SIM_AREA_HEAP && area->range.start == address;
	if (valid) {
		space->heap_used -= heap_cost(area->range.size);
		range_remove(&space->areas, &area->range);
		area->next = space->freed;
		space->freed = area;
	}
	pthread_mutex_unlock(&space->lock);
	return valid;
}

uint64_t sim_space_string(struct sim_space *space, const char *text)
{
	struct sim_area *area;

	pthread_mutex_lock(&space->lock);
	area = area_of(range_find(&space->areas, ptr_to_u64(text)));
	if (!area && (area = calloc(1, sizeof(*area)))) {
		area->kind = SIM_AREA_READ_ONLY;
		area->name = "string";
		range_insert(&space->areas, &area->range, ptr_to_u64(text), strlen(text) + 1);
	}
	pthread_mutex_unlock(&space->lock);
	return area ? ptr_to_u64(text) : 0;
}

static bool output_append(struct sim_space *space, const char *text, size_t size)
{
	if (size > space->output_room - space->output_size) {
		size_t unread = space->output_size - space->output_read;
		size_t room = 2 * (unread + size);
		char *output = malloc(room);

		if (!output)
			return false;
		if (unread)
			memcpy(output, space->output + space->output_read, unread);
		free(space->output);
		space->output = output;
		space->output_read = 0;
		space->output_size = unread;
		space->output_room = room;
	}
	memcpy(space->output + space->output_size, text, size);
	space->output_size += size;
	return true;
}

void sim_space_print(struct sim_space *space, const char *text, size_t size)
{
	if (!size)
		return;
	pthread_mutex_lock(&space->lock);
	if (!space->output_lost &&
	    (space->output_size - space->output_read + size > SIM_MAX_OUTPUT ||
	     !output_append(space, text, size)))
		space->output_lost = output_append(space, LOST_NOTE, strlen(LOST_NOTE));
	pthread_mutex_unlock(&space->lock);
}

size_t sim_space_read_output(struct backend_space *base, char *text, size_t size)
{
	struct sim_space *space = sim_space_of(base);

	pthread_mutex_lock(&space->lock);
	size = min_u64(size, space->output_size - space->output_read);
	if (size) {
		memcpy(text, space->output + space->output_read, size);
		space->output_read += size;
		space->output_lost = false;
	}
	pthread_mutex_unlock(&space->lock);
	return size;
}
