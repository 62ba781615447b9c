/* SPDX-License-Identifier: MIT */
/* Decoded programs, and the modules that are loaded from them. */
#ifndef SIM_PROGRAM_H
#define SIM_PROGRAM_H

#include "backend/sim/space.h"

#define SIM_ROW32 ((uint32_t)(SIM_LANES * sizeof(uint32_t)))
#define SIM_ROW64 ((uint32_t)(SIM_LANES * sizeof(uint64_t)))

/* Who owns a row. Only those of a frame change while a thread runs. */
enum sim_bank {
	SIM_BANK_FRAME, /* registers; the first row is where the frame's local memory starts */
	SIM_BANK_WARP, /* %tid */
	SIM_BANK_BLOCK, /* %ctaid */
	SIM_BANK_GRID, /* %ntid, %nctaid, then the kernel's &struct sim_arg_row */
	SIM_BANK_MODULE, /* where constant memory is, its negation, then where each global is */
	SIM_BANK_PROGRAM, /* enum sim_fixed_row, then constants */
};

enum sim_fixed_row {
	SIM_ROW_PREDICATES, /* false, and 8 bytes on, true */
	SIM_ROW_LANEID,
	SIM_ROW_LANEMASK_EQ,
	SIM_ROW_LANEMASK_LE,
	SIM_ROW_LANEMASK_LT,
	SIM_ROW_LANEMASK_GE,
	SIM_ROW_LANEMASK_GT,
	SIM_FIXED_ROWS,
};

#define SIM_GRID_ARG_ROWS (6 * SIM_ROW32)
#define SIM_MODULE_GLOBAL_ROWS (2 * SIM_ROW64)

/* Where the other spaces appear among generic addresses, far above any that a process has. */
#define SIM_WINDOW_SIZE (UINT64_C(1) << 32)
#define SIM_WINDOW(space) (UINT64_C(0x00f0000000000000) + (space)*SIM_WINDOW_SIZE)

/* The value of a pointer to a function. */
#define SIM_FUNC_ADDRESS(index) (0x1000 + 16 * (uint64_t)(index))

/* Bytes in the local memory of a frame. */
struct sim_slot {
	uint32_t offset;
	uint32_t size;
};

struct sim_intrinsic;

/**
 * struct sim_func - a kernel or a function
 * @ptx: as parsed
 * @intrinsic: what stands in for it, if it is only declared
 * @kernel: if it is one
 * @refusal: why it cannot run, or NULL
 * @code: its instructions
 * @labels: if it has a brx.idx, where each label of @ptx is in @code
 * @slots: its results and then its parameters
 * @length: instructions in @code
 * @frame_size: bytes of rows
 * @local_size: bytes of local memory
 * @local_align: of that
 * @callees: the functions that it calls by name
 * @shared: the variables in shared memory that it names
 * @callee_count: entries in @callees
 * @shared_count: entries in @shared
 * @calls_pointers: it calls through a register
 * @address_taken: it may be called through one
 */
struct sim_func {
	const struct ptx_func *ptx;
	const struct sim_intrinsic *intrinsic;
	struct sim_kernel *kernel;
	const char *refusal;
	const struct sim_insn *code;
	const uint32_t *labels;
	const struct sim_slot *slots;
	uint32_t length;
	uint32_t frame_size;
	uint32_t local_size;
	uint32_t local_align;
	const uint32_t *callees;
	const uint32_t *shared;
	uint32_t callee_count;
	uint32_t shared_count;
	bool calls_pointers;
	bool address_taken;
};

/**
 * struct sim_arg_row - an argument that is spread over a row once, at the launch
 * @offset: among the arguments
 * @size: its bytes
 * @sign: it is extended with its sign
 * @wide: the row has 64 bits
 */
struct sim_arg_row {
	uint16_t offset;
	uint8_t size;
	bool sign : 1;
	bool wide : 1;
};

/* The address in shared memory of &ptx_module.vars[@var]. */
struct sim_shared_var {
	uint32_t var;
	uint32_t address;
};

/**
 * struct sim_kernel - what a launch needs beyond the function
 * @func: the function
 * @refusal: why it, or a function that it calls by name, cannot run; or NULL
 * @info: for the client
 * @params: likewise
 * @arg_rows: what follows SIM_GRID_ARG_ROWS in SIM_BANK_GRID, SIM_ROW64 bytes each
 * @shared: the shared variables that it can reach, by rising &sim_shared_var.var
 * @arg_row_count: entries in @arg_rows
 * @shared_count: entries in @shared
 * @dynamic_shared: the address of dynamic shared memory
 */
struct sim_kernel {
	const struct sim_func *func;
	const char *refusal;
	struct gpuplex_kernel_info info;
	struct gpuplex_param *params;
	const struct sim_arg_row *arg_rows;
	const struct sim_shared_var *shared;
	uint32_t arg_row_count;
	uint32_t shared_count;
	uint32_t dynamic_shared;
};

/**
 * struct sim_program - a decoded module
 * @base: as the worker sees it
 * @gpu: for which it was decoded
 * @ptx: the tree, whose arena holds all that belongs here but @rows
 * @funcs: as in @ptx
 * @places: for each variable of @ptx. A constant's is its address. A global's is its number,
 *	or PTX_NONE if it is only declared. A local's or a parameter's is its offset in the frame.
 * @rows: SIM_BANK_PROGRAM
 * @kernel_count: how many of @funcs are kernels
 * @global_count: global variables
 * @const_size: bytes of constant memory
 * @prints: some function may print
 */
struct sim_program {
	struct backend_program base;
	struct sim_gpu *gpu;
	struct ptx_module *ptx;
	struct sim_func *funcs;
	uint32_t *places;
	void *rows;
	uint32_t kernel_count;
	uint32_t global_count;
	uint32_t const_size;
	bool prints;
};

/**
 * struct sim_module - a loaded program
 * @base: as the worker sees it; each &backend_kernel.impl is a &struct sim_entry
 * @program: its code
 * @space: that holds its areas; NULL if it is shared or detached
 * @strings: holds them instead, if it is shared
 * @areas: each global variable, and then constant memory
 * @rows: SIM_BANK_MODULE
 * @memory: of all the variables
 * @memory_size: bytes there
 * @entries: its kernels
 */
struct sim_module {
	struct backend_module base;
	const struct sim_program *program;
	struct sim_space *space;
	struct range_tree strings;
	struct sim_area *areas;
	uint64_t (*rows)[SIM_LANES];
	void *memory;
	size_t memory_size;
	struct sim_entry *entries;
};

/* A kernel of a loaded module. */
struct sim_entry {
	const struct sim_module *module;
	const struct sim_kernel *kernel;
};

static inline const struct sim_area *sim_module_constants(const struct sim_module *module)
{
	return &module->areas[module->program->global_count];
}

/** sim_program_func() - the function at @index, or the one that it is an alias of */
static inline struct sim_func *sim_program_func(const struct sim_program *program, uint32_t index)
{
	uint32_t alias = program->ptx->funcs[index]->alias;

	return &program->funcs[alias == PTX_NONE ? index : alias];
}

/** sim_program_func_at() - the function that the pointer @address names, or NULL */
const struct sim_func *sim_program_func_at(const struct sim_program *program, uint64_t address);

/** sim_kernel_shared_address() - where @kernel keeps the shared variable @var; or PTX_NONE */
uint32_t sim_kernel_shared_address(const struct sim_kernel *kernel, uint32_t var);

/* As in &struct backend_ops. */
int sim_program_compile(struct backend *be, const void *image, size_t size,
			struct backend_program **out, char **log, struct detail *why);
void sim_program_free(struct backend_program *base);
int sim_module_load(struct backend_program *base, struct backend_space *space,
		    struct backend_module **out, struct detail *why);
void sim_module_detach(struct backend_module *base);
void sim_module_unload(struct backend_module *base);
int sim_module_global(struct backend_module *base, const char *name, uint64_t *address,
		      uint64_t *size, struct detail *why);

#endif
