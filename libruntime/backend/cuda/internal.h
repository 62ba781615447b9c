/* SPDX-License-Identifier: MIT */
/* The parts of the cuda back end, as they see each other. */
#ifndef BACKEND_CUDA_INTERNAL_H
#define BACKEND_CUDA_INTERNAL_H

#include <pthread.h>

#include "backend/backend.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/queue.h"
#include "backend/cuda/services.h"
#include "nvidia/driver.h"
#include "ptx/cubin.h"

/**
 * struct cuda - the context
 * @be: its head
 * @config: as it was opened
 * @device: the GPU
 * @context: the driver's
 * @housekeeping: a stream for zeroing and transfers, which no client's kernel is ever on
 * @builtin: our own kernels, from builtin.cu
 * @stack_lock: guards @stack_size
 * @stack_size: local memory that each thread has room for without the driver stalling
 */
struct cuda {
	struct backend be;
	struct backend_config config;
	CUdevice device;
	CUcontext context;
	CUstream housekeeping;
	struct {
		CUfunction copy, fill, write, timestamp;
	} builtin;
	pthread_mutex_t stack_lock;
	size_t stack_size;
};

struct cuda_space {
	struct backend_space space;
	struct cuda *cuda;
	struct cuda_services services;
};

static inline struct cuda *to_cuda(struct backend *be)
{
	return container_of(be, struct cuda, be);
}

static inline struct cuda_space *to_cuda_space(struct backend_space *space)
{
	return container_of(space, struct cuda_space, space);
}

/**
 * cuda_released() - check the result of a call that gives something back
 * @result: what the driver returned
 * @what: the call
 *
 * After a fault every call fails, and the worker is about to end. Any other failure would leave
 * one client's memory where the next is put, so the worker ends here.
 */
void cuda_released(struct cuda *cuda, CUresult result, const char *what);

#define CUDA_RELEASE(cuda, symbol, ...) cuda_released(cuda, cu.symbol(__VA_ARGS__), #symbol)

/* The operations; see struct backend_ops. */

/* compile.c */

/**
 * struct cuda_program - machine code for this GPU
 * @program: its head
 * @cuda: the context
 * @cubin: the code
 * @cubin_size: its bytes, if it is a client's finished machine code; else 0
 * @owned: what to free with it, or NULL
 * @traits: of what the client gave
 * @frames: the largest, in a guarded context
 * @linked: we linked it, so it has our services and not the driver's
 */
struct cuda_program {
	struct backend_program program;
	struct cuda *cuda;
	const void *cubin;
	size_t cubin_size;
	void *owned;
	struct ptx_traits traits;
	struct cubin_frames frames;
	bool linked;
};

int cuda_compile(struct backend *be, const void *image, size_t size, struct backend_program **out,
		 char **log, struct detail *why);
void cuda_program_free(struct backend_program *program);

/* module.c */
int cuda_load(struct backend_program *program, struct backend_space *space,
	      struct backend_module **out, struct detail *why);
void cuda_unload(struct backend_module *module);
int cuda_global(struct backend_module *module, const char *name, uint64_t *address, uint64_t *size,
		struct detail *why);

/* texture.c */
int cuda_array_create(struct backend_space *space, const struct gpuplex_ioc_array_create *shape,
		      struct backend_array **out, struct detail *why);
void cuda_array_destroy(struct backend_array *array);
int cuda_array_copy(struct backend_queue *queue, const struct backend_array_copy *copy,
		    struct detail *why);
int cuda_texture_create(struct backend_space *space, struct backend_array *array,
			struct gpuplex_ioc_texture_create *create, struct detail *why);
void cuda_texture_destroy(struct backend_space *space,
			  const struct gpuplex_ioc_texture_create *created);

/* queue.c */
int cuda_load_builtins(struct cuda *cuda, struct detail *why);
int cuda_queue_create(struct backend *be, struct backend_queue **out, struct detail *why);
int cuda_launch(struct backend_queue *queue, const struct backend_launch *launch,
		struct detail *why);
int cuda_copy(struct backend_queue *queue, const struct backend_copy *copy, struct detail *why);
int cuda_write(struct backend_queue *queue, struct backend_space *space, uint64_t address,
	       bool host, const void *data, size_t size, struct detail *why);
int cuda_fill(struct backend_queue *queue, struct backend_space *space,
	      const struct gpuplex_cmd_fill *cmd, struct detail *why);
int cuda_timestamp(struct backend_queue *queue, struct backend_space *space, uint64_t address,
		   struct detail *why);
int cuda_signal(struct backend_queue *queue, const struct backend_store *stores, unsigned int count,
		struct detail *why);
int cuda_queue_status(struct backend_queue *queue, struct detail *why);

#endif
