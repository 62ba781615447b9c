/* SPDX-License-Identifier: MIT */
/* The operations on memory; see struct backend_ops. */
#ifndef BACKEND_CUDA_MEMORY_H
#define BACKEND_CUDA_MEMORY_H

#include "backend/backend.h"

struct cuda;

int cuda_check_granule(struct cuda *cuda, struct detail *why);
int cuda_memory_free(struct backend *be, uint64_t *bytes, struct detail *why);
int cuda_reserve(struct backend *be, uint64_t hint, uint64_t size, uint64_t *base,
		 struct detail *why);
void cuda_unreserve(struct backend *be, uint64_t base, uint64_t size);
int cuda_space_create(struct backend *be, uint64_t base, uint64_t size, struct backend_space **out,
		      struct detail *why);
void cuda_space_destroy(struct backend_space *space);
int cuda_map(struct backend_space *space, uint64_t address, uint64_t size, struct detail *why);
void cuda_unmap(struct backend_space *space, uint64_t address, uint64_t size);
int cuda_zero(struct backend_space *space, uint64_t address, uint64_t size, struct detail *why);
int cuda_export(struct backend_space *space, uint64_t address, uint64_t size, int *fd,
		struct detail *why);
int cuda_granule_create(struct backend *be, int *fd, struct detail *why);
int cuda_alias(struct backend_space *space, uint64_t address, uint64_t size, int fd,
	       uint64_t period, struct detail *why);
int cuda_transfer(struct backend_space *space, uint64_t address, void *host, uint64_t size,
		  bool to_device, struct detail *why);
int cuda_pin(struct backend *be, void *host, uint64_t size, struct detail *why);
void cuda_unpin(struct backend *be, void *host, uint64_t size);

/** cuda_scratch_create() - whole granules of zeroed device memory, outside the client's range */
int cuda_scratch_create(struct backend_space *space, uint64_t size, uint64_t *address,
			struct detail *why);
void cuda_scratch_destroy(struct backend_space *space, uint64_t address, uint64_t size);

#endif
