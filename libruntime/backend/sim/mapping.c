// SPDX-License-Identifier: MIT
/* Device memory is private to the worker until it is exported, and then moves to a memfd. */
#include "backend/sim/mapping.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/sim/space.h"
#include "util/os.h"

#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define MOVE_UNIT (64 * KIB)

static int mapping_failed(struct detail *why, const char *what)
{
	os_explain(why, errno, what);
	why->abi.curesult = CUDA_ERROR_OUT_OF_MEMORY;
	return detail_errno(why);
}

static int note_backed(struct sim_gpu *gpu, uint64_t address, uint64_t size, struct detail *why)
{
	struct sim_area *area;

	if (!gpu->config.guarded)
		return 0;
	area = calloc(1, sizeof(*area));
	if (!area)
		return sim_no_memory(why);
	pthread_mutex_lock(&gpu->backed_lock);
	range_insert(&gpu->backed, &area->range, address, size);
	pthread_mutex_unlock(&gpu->backed_lock);
	return 0;
}

static void forget_backed(struct sim_gpu *gpu, uint64_t address, uint64_t size)
{
	struct range *range;

	pthread_mutex_lock(&gpu->backed_lock);
	while ((range = range_next(&gpu->backed, address)) && range->start < address + size) {
		range_remove(&gpu->backed, range);
		free(container_of(range, struct sim_area, range));
	}
	pthread_mutex_unlock(&gpu->backed_lock);
}

/* Kernels run in this process, so its memory needs no pinning. */
int sim_pin(struct backend *be, void *host, uint64_t size, struct detail *why)
{
	return note_backed(sim_gpu_of(be), ptr_to_u64(host), size, why);
}

void sim_unpin(struct backend *be, void *host, uint64_t size)
{
	forget_backed(sim_gpu_of(be), ptr_to_u64(host), size);
}

int sim_reserve(struct backend *be, uint64_t hint, uint64_t size, uint64_t *base,
		struct detail *why)
{
	char *at = mmap(u64_to_ptr(hint), size, PROT_NONE, RESERVED, -1, 0);
	uint64_t skip;

	if (at != MAP_FAILED && ptr_to_u64(at) % BACKEND_GRANULE == 0) {
		*base = ptr_to_u64(at);
		return 0;
	}
	if (at != MAP_FAILED)
		munmap(at, size);

	at = mmap(NULL, size + BACKEND_GRANULE, PROT_NONE, RESERVED, -1, 0);
	if (at == MAP_FAILED)
		return mapping_failed(why, "cannot reserve device addresses");
	*base = align_up(ptr_to_u64(at), BACKEND_GRANULE);
	skip = *base - ptr_to_u64(at);
	if (skip)
		munmap(at, skip);
	munmap(at + skip + size, BACKEND_GRANULE - skip);
	return 0;
}

void sim_unreserve(struct backend *be, uint64_t base, uint64_t size)
{
	munmap(u64_to_ptr(base), size);
}

int sim_map(struct backend_space *space, uint64_t address, uint64_t size, struct detail *why)
{
	struct sim_gpu *gpu = sim_space_of(space)->gpu;
	int err = sim_gpu_charge(gpu, size, why);

	if (err)
		return err;
	err = mprotect(u64_to_ptr(address), size, PROT_READ | PROT_WRITE)
		      ? mapping_failed(why, "cannot map device memory")
		      : note_backed(gpu, address, size, why);
	if (err)
		sim_unmap(space, address, size);
	return err;
}

void sim_unmap_alias(struct backend_space *space, uint64_t address, uint64_t size)
{
	void *at = u64_to_ptr(address);

	forget_backed(sim_space_of(space)->gpu, address, size);
	/* Only private memory can need another mapping, of too many, and it can be zeroed. */
	if (mmap(at, size, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) == MAP_FAILED)
		madvise(at, size, MADV_DONTNEED);
}

void sim_unmap(struct backend_space *space, uint64_t address, uint64_t size)
{
	sim_unmap_alias(space, address, size);
	sim_space_of(space)->gpu->mapped -= size;
}

static int map_file(uint64_t address, uint64_t size, int fd, struct detail *why)
{
	if (mmap(u64_to_ptr(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		 0) == MAP_FAILED)
		return mapping_failed(why, "cannot map shared device memory");
	return 0;
}

int sim_map_alias(struct backend_space *space, uint64_t address, uint64_t size, int fd,
		  uint64_t period, struct detail *why)
{
	for (uint64_t done = 0; done < size; done += period) {
		int err = map_file(address + done, period, fd, why)
				  ?: note_backed(sim_space_of(space)->gpu, address + done, period,
						 why);

		if (err) {
			sim_unmap_alias(space, address, size);
			return err;
		}
	}
	return 0;
}

/* Sealed, so that no worker can make another's access raise SIGBUS. */
static int file_create(uint64_t size, int *out, struct detail *why)
{
	int fd = memfd_create("gpuplex-device", MFD_CLOEXEC | MFD_ALLOW_SEALING), err;

	if (fd >= 0 && !ftruncate(fd, (off_t)size) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL)) {
		*out = fd;
		return 0;
	}
	err = os_fail(why, errno, "cannot make shared device memory");
	if (fd >= 0)
		close(fd);
	return err;
}

int sim_scratch_create(struct backend *be, int *fd, struct detail *why)
{
	return file_create(BACKEND_GRANULE, fd, why);
}

/* What has never been written takes no host memory in the file either. */
static int move_to_file(uint64_t address, uint64_t size, int fd, struct detail *why)
{
	static const char zeroes[MOVE_UNIT];

	for (uint64_t done = 0; done < size; done += MOVE_UNIT) {
		const void *unit = u64_to_ptr(address + done);

		if (memcmp(unit, zeroes, MOVE_UNIT) &&
		    pwrite(fd, unit, MOVE_UNIT, (off_t)done) != MOVE_UNIT)
			return os_fail(why, ENOMEM, "cannot fill shared device memory");
	}
	return map_file(address, size, fd, why);
}

int sim_export(struct backend_space *base, uint64_t address, uint64_t size, int *fd,
	       struct detail *why)
{
	struct sim_space *space = sim_space_of(base);
	int err = file_create(size, fd, why);

	if (err)
		return err;
	sim_space_lock_out(space);
	err = move_to_file(address, size, *fd, why);
	sim_space_let_in(space);
	if (err)
		close(*fd);
	return err;
}

int sim_zero(struct backend_space *space, uint64_t address, uint64_t size, struct detail *why)
{
	uint64_t end = address + size, page = (uint64_t)getpagesize();

	/* By the page, since a large heap is mostly untouched and should stay so. */
	for (uint64_t next; address < end; address = next) {
		next = min_u64(align_up(address + 1, page), end);
		if (*(char *)u64_to_ptr(address) ||
		    memcmp(u64_to_ptr(address), u64_to_ptr(address + 1), next - address - 1))
			memset(u64_to_ptr(address), 0, next - address);
	}
	return 0;
}

void sim_shared(struct backend_space *space, uint64_t address, uint64_t size)
{
	sim_space_wrote(sim_space_of(space), address, 0, size);
}
