// SPDX-License-Identifier: MIT
/*
 * Windows are reused rather than given back: unpinning must wait for a quiet GPU, and until
 * then a departed guest's buffers would keep its whole host range from anybody else.
 */
#include "worker/window.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/os.h"
#include "worker/worker.h"

#define TIB (1024 * GIB)
#define MAX_RANGE TIB

/* Clients reserve the same addresses, and few programs or sanitizers use these. */
#define ARENA_BASE UINT64_C(0x110000000000)
#define ARENA_SIZE UINT64_C(0x3f0000000000)

/* When none of so many spares will do, they are given back. */
#define MAX_UNFIT_SPARES 4096

#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/*
 * A process has addresses for only 700 windows as large as a big GPU's memory. So a guest that
 * names no size gets less once the others' windows add up to so much. Those of a 141 GiB GPU
 * then stay within the arena for 190 guests, 1,000 more, and 3,700 more.
 */
static const struct tier {
	uint64_t below, device_size, host_size;
} tiers[] = {
	{ 32 * TIB, MAX_RANGE, 32 * GIB },
	{ 52 * TIB, 16 * GIB, 4 * GIB },
	{ UINT64_MAX, 2 * GIB, GIB },
};

/* Guards the spares, the cursor and every window's pins. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list spares = LIST_INITIALIZER(spares);
static uint64_t cursor;
static _Atomic uint64_t in_use;

static uint64_t next_hint(uint64_t size)
{
	uint64_t hint;

	pthread_mutex_lock(&lock);
	/* A random start, so that a process with clients in two contexts seldom has to move. */
	if (!cursor && getrandom(&cursor, sizeof(cursor), GRND_NONBLOCK) > 0)
		cursor = cursor % (ARENA_SIZE / GIB) * GIB;
	if (cursor + size > ARENA_SIZE)
		cursor = 0;
	hint = ARENA_BASE + cursor;
	cursor += size;
	pthread_mutex_unlock(&lock);
	return hint;
}

static int window_create(uint64_t device_size, uint64_t host_size, struct window **out,
			 struct detail *why)
{
	struct window *window = calloc(1, sizeof(*window));
	uint64_t hint = next_hint(device_size + host_size);
	void *host;
	int err;

	if (!window)
		return os_fail(why, ENOMEM, "cannot make the client's window");
	err = worker.ops->reserve(worker.be, hint, device_size, &window->device_base, why);
	if (err) {
		detail_prefix(why, "cannot reserve %" PRIu64 " MiB of device addresses",
			      device_size / MIB);
		os_name_limit(why, RLIMIT_AS);
		goto free_window;
	}
	host = mmap(u64_to_ptr(hint + device_size), host_size, PROT_NONE, RESERVED, -1, 0);
	if (host == MAP_FAILED) {
		err = os_fail(why, errno, "cannot reserve the client's host range");
		goto unreserve;
	}
	window->device_size = device_size;
	window->host_base = ptr_to_u64(host);
	window->host_size = host_size;
	*out = window;
	return 0;

unreserve:
	worker.ops->unreserve(worker.be, window->device_base, device_size);
free_window:
	free(window);
	return err;
}

/* Return: whether any spare was given back. */
static bool free_spares(void)
{
	struct list unused = LIST_INITIALIZER(unused);
	struct window *window;
	bool any;

	pthread_mutex_lock(&lock);
	list_for_each(struct window, spare, &spares, link) {
		if (spare->pins.root)
			continue;
		list_del(&spare->link);
		list_add(&unused, &spare->link);
	}
	pthread_mutex_unlock(&lock);

	any = !list_empty(&unused);
	while ((window = list_pop(&unused, struct window, link))) {
		worker.ops->unreserve(worker.be, window->device_base, window->device_size);
		munmap(u64_to_ptr(window->host_base), window->host_size);
		free(window);
	}
	return any;
}

static int window_find(uint64_t guest, uint64_t device_size, uint64_t host_size,
		       struct window **out, struct detail *why)
{
	unsigned int seen = 0;

	*out = NULL;
	pthread_mutex_lock(&lock);
	list_for_each(struct window, window, &spares, link) {
		seen++;
		/* Leftover pins must leave the new guest nearly all of its range. */
		if (window->left_by == guest || window->device_size != device_size ||
		    window->host_size != host_size ||
		    (window->pins.root &&
		     window->pins.root->high - window->host_base > host_size / 16))
			continue;
		list_del(&window->link);
		*out = window;
		break;
	}
	pthread_mutex_unlock(&lock);
	if (*out)
		return 0;
	if (seen > MAX_UNFIT_SPARES)
		free_spares();
	if (!window_create(device_size, host_size, out, why))
		return 0;
	/* Spares of other sizes may be what fills the address space. */
	return free_spares() ? window_create(device_size, host_size, out, why) : detail_errno(why);
}

int window_get(uint64_t guest, uint64_t device_size, uint64_t host_size, struct window **out,
	       struct detail *why)
{
	const struct tier *tier = tiers;
	uint64_t usual;
	int err;

	if (device_size > MAX_RANGE || host_size > MAX_RANGE)
		return detail_fail(why, E2BIG, "a client's range has at most %" PRIu64 " GiB",
				   MAX_RANGE / GIB);
	while (in_use >= tier->below)
		tier++;
	usual = min_u64(worker_gpu()->memory, tier->device_size);
	err = window_find(guest, align_up(device_size ?: usual, BACKEND_GRANULE),
			  align_up(host_size ?: tier->host_size, BACKEND_GRANULE), out, why);
	if (err)
		return err;
	(*out)->device_cut = !device_size && tier != tiers && usual < worker_gpu()->memory;
	(*out)->host_cut = !host_size && tier != tiers;
	in_use += (*out)->device_size + (*out)->host_size;
	return 0;
}

void window_explain_full(const struct window *window, bool host, uint64_t size, struct detail *why)
{
	bool cut = host ? window->host_cut : window->device_cut;

	detail_format(
		why, ENOMEM,
		"the client's %s range of %" PRIu64 " MiB has no room for %" PRIu64 " more bytes%s",
		host ? "host" : "device", (host ? window->host_size : window->device_size) / MIB,
		size,
		cut ? "; it joined a crowded context, and would have more in a private one" : "");
}

void window_put(struct window *window, uint64_t guest)
{
	in_use -= window->device_size + window->host_size;
	window->left_by = guest;
	pthread_mutex_lock(&lock);
	list_add_tail(&spares, &window->link);
	pthread_mutex_unlock(&lock);
}

static void pin_unmap(struct pin *pin)
{
	void *address = u64_to_ptr(pin->range.start);

	if (!pin->window) {
		munmap(address, pin->range.size);
		return;
	}
	/* Should this fail, the next pin at this place replaces the mapping. */
	(void)mmap(address, pin->range.size, PROT_NONE, RESERVED | MAP_FIXED, -1, 0);
	pthread_mutex_lock(&lock);
	range_remove(&pin->window->pins, &pin->range);
	pthread_mutex_unlock(&lock);
}

static int pin_map(struct pin *pin, int fd, uint64_t size, struct detail *why)
{
	struct window *window = pin->window;
	void *address;
	int err;

	pin->range.size = size;
	if (window) {
		bool placed;

		pthread_mutex_lock(&lock);
		placed = range_place(&window->pins, &pin->range, size, window->host_base,
				     window->host_size);
		pthread_mutex_unlock(&lock);
		if (!placed) {
			window_explain_full(window, true, size, why);
			return -ENOMEM;
		}
	}
	address = mmap(u64_to_ptr(pin->range.start), size, PROT_READ | PROT_WRITE,
		       MAP_SHARED | (window ? MAP_FIXED : 0), fd, 0);
	if (address != MAP_FAILED) {
		pin->range.start = ptr_to_u64(address);
		return 0;
	}
	err = os_fail(why, errno, "cannot map the memfd");
	if (window)
		pin_unmap(pin);
	return err;
}

int pin_create(struct window *window, int fd, uint64_t size, uint64_t pinned, struct pin **out,
	       struct detail *why)
{
	uint64_t page = (uint64_t)getpagesize();
	struct pin *pin;
	int err;

	if (size > MAX_RANGE)
		return detail_fail(why, ENOMEM, "no host range has room for %" PRIu64 " bytes",
				   size);
	err = janitor_admit(why);
	if (err)
		return err;
	pin = calloc(1, sizeof(*pin));
	if (!pin)
		return os_fail(why, ENOMEM, "cannot pin the memfd");
	pin->window = window;
	pin->pinned = align_up(pinned, page);

	err = pin_map(pin, fd, align_up(size, page), why);
	if (err)
		goto free_pin;
	err = worker.ops->pin(worker.be, u64_to_ptr(pin->range.start), pin->pinned, why);
	if (err) {
		detail_prefix(why, "cannot pin %" PRIu64 " bytes", pin->pinned);
		os_name_limit(why, RLIMIT_MEMLOCK);
		goto unmap;
	}
	*out = pin;
	return 0;

unmap:
	pin_unmap(pin);
free_pin:
	free(pin);
	return err;
}

static void pin_release(struct chore *chore)
{
	struct pin *pin = container_of(chore, struct pin, chore);

	worker.ops->unpin(worker.be, u64_to_ptr(pin->range.start), pin->pinned);
	pin_unmap(pin);
	free(pin);
}

void pin_destroy(struct pin *pin)
{
	janitor_defer(&pin->chore, pin_release, pin->range.size);
}
