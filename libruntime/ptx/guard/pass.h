/* SPDX-License-Identifier: MIT */
/*
 * The parts of the guard, as they see each other.
 *
 * The output is written afresh. Only mnemonics, numbers and the names of kernels come from the
 * input, so no name, comment or directive can mean one thing here and another to the compiler.
 * The module's registers become %rN. The guard's own start with '$':
 *
 *	$base $size $data $table $workspace $tag
 *				as in struct guard_args
 *	$shared $shared_size	the block's shared memory
 *	$local $top $end	the thread's local variables: the first, the end of those that
 *				are live, and the end of their room. One array holds them all, so
 *				that return addresses and spilled registers are out of reach.
 *	$frame			this function's among them
 *	$params $params_size	the kernel's parameters, as a generic address
 *	$stack			the stack pointer at the kernel's start
 *	$fuel			what the thread may do before it looks at the stop flag
 *	$zero			0, which the compiler cannot know
 *	$doubt $askew $high $reach $far
 *				what the checks of a checkpoint have found so far
 *	$site $value		what to report
 *	$dN $wN $pN		scratch of 64 bits, 32 bits and one
 *	$aN $cN			the address of a checkpoint's Nth check, and whether it applies
 *	$mN			the addresses of the instruction at hand
 *	$hN			the result of instruction N, computed early
 */
#ifndef PTX_GUARD_PASS_H
#define PTX_GUARD_PASS_H

#include <inttypes.h>
#include <setjmp.h>

#include "ptx/guard/guard.h"

#define MAX_CHECKS 16 /* at one checkpoint; more would cost registers */
#define MAX_SWEEPS 8
#define MAX_SOURCES 3
#define FRAME_ALIGN 16 /* and the unit of shared memory */
#define FUEL_SLOT 16 /* bytes before $local, where $fuel travels between functions */
#define DYNAMIC_SHARED GUARD_PREFIX "dynamic"

/* What is done with an instruction. */
enum rule {
	RULE_PLAIN, /* it touches only registers */
	RULE_DROP, /* a hint */
	RULE_POLICY, /* it makes a hint */
	RULE_ADDRESS, /* mov or cvta, which may name a variable or a function */
	RULE_MEMORY, /* ld, st, atom, red */
	RULE_COPY, /* cp.async */
	RULE_ROWS, /* ldmatrix, stmatrix */
	RULE_TILE, /* wmma.load, wmma.store */
	RULE_WHOLE_WARP, /* mma, movmatrix */
	RULE_MEMBERS, /* it names the lanes that take part */
	RULE_BARRIER, /* of the whole block */
	RULE_STACK,
	/* These become calls of soft.cu. */
	RULE_COUNTED_BARRIER,
	RULE_MBARRIER,
	RULE_BULK,
	/* What follows one of these, or of the last three, need not be reached. */
	RULE_CALL,
	RULE_BRANCH,
	RULE_INDEXED_BRANCH,
	RULE_RETURN,
	RULE_EXIT,
	RULE_TRAP,
};

/* The functions and variables of soft.cu. */
enum routine {
	ROUTINE_BARRIER,
	ROUTINE_MBARRIER_INIT,
	ROUTINE_MBARRIER_UPDATE,
	ROUTINE_MBARRIER_TEST,
	ROUTINE_BULK,
	ROUTINE_NONE,
};

/* Where a generic address may point. */
#define WINDOW_GLOBAL (1 << 0)
#define WINDOW_SHARED (1 << 1)
#define WINDOW_LOCAL (1 << 2)

/**
 * struct access - what an instruction does with one address
 * @address: the operand
 * @unless: if set, the access is not made when this is a true predicate or a zero
 * @size: bytes
 * @align: of the address
 * @space: &enum ptx_space
 * @windows: for a generic address
 * @lanes: the first so many of a warp make it; 0 for all
 * @reads: it reads
 * @writes: it writes
 */
struct access {
	const struct ptx_operand *address;
	const struct ptx_operand *unless;
	uint32_t size;
	uint32_t align;
	uint8_t space;
	uint8_t windows;
	uint8_t lanes;
	bool reads;
	bool writes;
};

#define UNBOUNDED ((uint64_t)INT32_MAX)

/**
 * struct fact - what is true of a register wherever it is read
 * @var: if set, the register holds the address of this plus a number; else just the number
 * @most: the largest that the number can be, or UNBOUNDED
 * @zeros: low bits of the register that are zero
 * @set: the rest means something
 */
struct fact {
	const struct ptx_var *var;
	uint64_t most;
	uint8_t zeros;
	bool set;
};

/**
 * struct check - accesses at constant distances from each other, which are checked as one
 * @access: the first, but with the size of all together and their strictest alignment
 * @insn: that makes the first
 * @last: the one that makes the last
 * @low: where they start, from the first one's address
 * @skew: from there to an address that must have the alignment
 * @address_def: the instruction that last wrote the address's register, or PTX_NONE
 * @guard_def: likewise for the predicate of @insn
 */
struct check {
	struct access access;
	uint32_t insn;
	uint32_t last;
	int64_t low;
	uint32_t skew;
	uint32_t address_def;
	uint32_t guard_def;
};

/**
 * struct checkpoint - checks that share one branch
 * @fuel: to burn there, or 0
 * @count: entries in @checks
 * @checks: of the instruction that follows, and of later ones that are sure to run after it
 */
struct checkpoint {
	uint32_t fuel;
	uint32_t count;
	struct check *checks[MAX_CHECKS];
};

/**
 * struct sweep - a check whose address moves by the same amount in each round of a loop
 * @check: which
 * @reg: a register
 * @fixed: another that the loop leaves alone, or PTX_NONE
 * @lead: from their sum at the start of a round to where the check starts
 * @step: what a round adds to @reg
 */
struct sweep {
	const struct check *check;
	uint32_t reg;
	uint32_t fixed;
	int64_t lead;
	int64_t step;
};

/**
 * struct strip - a tight loop, which runs in strips with no checkpoint inside
 * @head: its first instruction
 * @fuel: for one round
 * @test: the setp that ends it, if the rounds can be counted in advance; else NULL
 * @relation: on which it goes on, as &enum ptx_mod, with the counter on the left
 * @counter: a register
 * @bound: what that is compared with
 * @lead: what has been added to the counter by the time of the comparison
 * @step: and by the end of the round
 * @sweep_count: entries in @sweeps
 * @sweeps: its checks, which are made once for all rounds of a strip
 */
struct strip {
	uint32_t head;
	uint32_t fuel;
	const struct ptx_insn *test;
	enum ptx_mod relation;
	uint32_t counter;
	const struct ptx_operand *bound;
	int64_t lead;
	int64_t step;
	uint32_t sweep_count;
	struct sweep sweeps[MAX_SWEEPS];
};

/**
 * struct step - what is known and planned about an instruction
 * @rule: what is done with it
 * @target: some branch goes to it
 * @early: the checkpoint before it needs its result
 * @reads_once: it is a load that the compiler would feel free to repeat, and must not
 * @defs: for each of its sources, as &check.address_def
 * @checkpoint: to pass before it, or NULL
 * @strip: that it starts or ends, or NULL
 */
struct step {
	enum rule rule;
	bool target;
	bool early;
	bool reads_once;
	uint32_t defs[MAX_SOURCES];
	struct checkpoint *checkpoint;
	struct strip *strip;
};

/* A growing array of numbers. */
struct numbers {
	uint32_t *items;
	uint32_t count;
};

/**
 * struct function - a kernel or a function
 * @ptx: as parsed
 * @name: in the output
 * @callees: what it may call
 * @shared: the variables in shared memory that it names
 * @frame_size: bytes of its local variables
 * @frame_align: of those
 * @local_size: bytes of those and of all its callees', as far as that can be known
 * @fuel: what it burns, loops and heavy callees aside
 * @visit: the last walk of the call graph that met it
 * @next: in such a walk, the callee to look at next
 * @reached: it is in the output
 * @taken: a pointer may name it
 * @calls_pointers: it calls through a register
 * @heavy: it keeps track of the fuel itself, rather than having its caller pay
 * @deep: it may recurse, call through a register or use alloca, or a callee may
 * @open: a walk is among its callees
 */
struct function {
	struct ptx_func *ptx;
	const char *name;
	struct numbers callees;
	struct numbers shared;
	uint64_t frame_size;
	uint64_t frame_align;
	uint64_t local_size;
	uint64_t fuel;
	uint32_t visit;
	uint32_t next;
	bool reached;
	bool taken;
	bool calls_pointers;
	bool heavy;
	bool deep;
	bool open;
};

/**
 * struct variable - where a variable has been put
 * @offset: in its bank, or in its function's frame
 * @visit: as &function.visit
 * @used: some function names it
 * @in_frame: it is local, or a parameter that is copied there since its address is taken or its
 *	padding is read
 */
struct variable {
	uint64_t offset;
	uint32_t visit;
	bool used;
	bool in_frame;
};

/**
 * struct pass - the guard at work
 * @ptx: the module, followed by the routines and services if it needs any
 * @last_line: of the module itself
 * @options: as given
 * @result: what is being made
 * @functions: as in @ptx
 * @variables: as in @ptx
 * @reached: the functions that are in the output
 * @taken: those that a pointer may name
 * @routines: soft.cu's, by &enum routine
 * @reserved: what stands in for the shared memory that the driver reserves, or NULL
 * @edges: so far, against GUARD_MAX_EDGES
 * @visits: walks of the call graph so far
 * @generic_params: some kernel takes the generic address of a parameter
 * @version: of PTX that the output needs
 * @fn: the function at hand
 * @insn: the instruction at hand, or NULL
 * @steps: for each instruction of @fn, and one for its end
 * @facts: for each register of @fn
 * @renamed: its registers, as the printer is to see them: all of one range, "%r"
 * @labels: labels made so far
 * @whole_warp: all 32 lanes are known to be at the instruction at hand
 * @doubts_page: the checkpoint at hand has used $reach, and $far
 * @scratch: memory that goes when @fn is done
 * @out: where put() writes: @hot, or for a while @cold
 * @hot: the output
 * @cold: code that seldom runs, and goes at the end of @fn
 * @cold_text: the bytes of that
 * @cold_size: how many
 * @why: for failure
 * @failed: where failure goes
 */
struct pass {
	struct ptx_module *ptx;
	uint32_t last_line;
	const struct guard_options *options;
	struct guarded *result;
	struct function *functions;
	struct variable *variables;
	struct numbers reached;
	struct numbers taken;
	struct function *routines[ROUTINE_NONE];
	const struct ptx_var *reserved;
	uint64_t edges;
	uint32_t visits;
	bool generic_params;
	uint32_t version;

	struct function *fn;
	const struct ptx_insn *insn;
	struct step *steps;
	struct fact *facts;
	struct ptx_reg *renamed;
	uint32_t labels;
	bool whole_warp;
	bool doubts_page[2];
	struct ptx_arena *scratch;

	FILE *out, *hot, *cold;
	char *cold_text;
	size_t cold_size;
	struct detail *why;
	jmp_buf failed;
};

/* A short piece of PTX, such as a register's name. */
struct word {
	char s[48];
};

#define put(g, ...) fprintf((g)->out, __VA_ARGS__)

static inline enum ptx_type reg_type(const struct pass *g, uint32_t reg)
{
	return g->fn->ptx->regs[reg].type;
}

static inline unsigned int reg_bits(const struct pass *g, uint32_t reg)
{
	return ptx_type_bits(reg_type(g, reg));
}

/* An integer of 32 or 64 bits. */
static inline bool is_word(enum ptx_type type)
{
	return type == PTX_TYPE_B32 || type == PTX_TYPE_U32 || type == PTX_TYPE_S32 ||
	       type == PTX_TYPE_B64 || type == PTX_TYPE_U64 || type == PTX_TYPE_S64;
}

static inline bool rule_may_leave(enum rule rule)
{
	return rule >= RULE_COUNTED_BARRIER;
}

/* guard.c */

/** guard_fail() - end the pass with @error, naming the instruction at hand if there is one */
_Noreturn void guard_fail(struct pass *g, int error, const char *fmt, ...) PRINTF_LIKE(3, 4);
#define refuse(g, ...) guard_fail(g, EOPNOTSUPP, __VA_ARGS__)

/** guard_alloc() - @count zeroed items in @arena */
void *guard_alloc(struct pass *g, struct ptx_arena **arena, size_t count, size_t size);

/** guard_grow() - @items, or a copy in @arena, with room for one more than @count */
void *guard_grow(struct pass *g, struct ptx_arena **arena, void *items, size_t count, size_t size);

/** guard_string() - a formatted string in @arena */
const char *guard_string(struct pass *g, struct ptx_arena **arena, const char *fmt, ...)
	PRINTF_LIKE(3, 4);

/** guard_check_output() - fail if too much has been written */
void guard_check_output(struct pass *g);

void numbers_add(struct pass *g, struct numbers *numbers, uint32_t number);
struct word word(const char *fmt, ...) PRINTF_LIKE(1, 2);

/* rules.c: these are about the instruction at hand */

/** insn_rule() - what is done with it; refuses whatever cannot be confined */
enum rule insn_rule(struct pass *g);

/** insn_operand() - its operand @index, which must exist */
const struct ptx_operand *insn_operand(struct pass *g, unsigned int index);

/** insn_address() - its operand @index, which must be an address in @space */
const struct ptx_operand *insn_address(struct pass *g, unsigned int index, enum ptx_space space);

/** insn_accesses() - describe those of its accesses that have a fixed size; returns how many */
unsigned int insn_accesses(struct pass *g, enum rule rule, struct access accesses[2]);

/** insn_operand_count() - how many operands it has without a cache hint */
unsigned int insn_operand_count(struct pass *g);

/** insn_routine() - what it calls of soft.cu */
enum routine insn_routine(struct pass *g, enum rule rule);

/** insn_fuel() - roughly how long it takes, a callee aside */
uint32_t insn_fuel(const struct ptx_insn *insn);

/** insn_result() - its first operand if it writes that, else NULL */
const struct ptx_operand *insn_result(const struct ptx_insn *insn);

/** is_plain_reg() - whether @operand is a register and no more */
bool is_plain_reg(const struct ptx_operand *operand);

/** is_integer() - whether @operand is an integer and no more */
bool is_integer(const struct ptx_operand *operand);

/** insn_adds() - if @insn sets a register to another plus *@addend, that source; else NULL */
const struct ptx_operand *insn_adds(const struct pass *g, const struct ptx_insn *insn,
				    int64_t *addend);

/* survey.c */

/**
 * struct call - the operands of a call
 * @results: a list, perhaps empty
 * @target: a function or a register
 * @args: a list, perhaps empty
 * @callee: NULL for a register
 * @signature: what a register's function must take and give
 */
struct call {
	const struct ptx_operand *results;
	const struct ptx_operand *target;
	const struct ptx_operand *args;
	struct function *callee;
	const struct ptx_signature *signature;
};

/** survey_needs_library() - whether the module may call a routine or a service */
bool survey_needs_library(const struct ptx_module *module);

/** survey() - vet all code that a kernel can reach, and fill in its &struct function */
void survey(struct pass *g);

/** function_pointer() - the number that stands for the address of funcs[@index] */
uint64_t function_pointer(struct pass *g, uint32_t index);

/** call_parse() - take the call at hand apart */
struct call call_parse(struct pass *g);

/** insn_callee() - what the instruction at hand calls by name, or NULL */
struct function *insn_callee(struct pass *g, enum rule rule);

/** signatures_match() - whether a call that expects @a may go to a function with @b */
bool signatures_match(const struct ptx_signature *a, const struct ptx_signature *b);

/** survey_shared() - the variables in shared memory that the kernel at hand can reach */
struct numbers survey_shared(struct pass *g);

/* data.c */

/** data_place() - give every global and constant variable its place and its first value */
void data_place(struct pass *g);

/** data_place_frame() - the same for the local variables of the function at hand */
void data_place_frame(struct pass *g);

/** put_var_address() - set the wide register @dst to the address of @var in the space returned */
enum ptx_space put_var_address(struct pass *g, const char *dst, const struct ptx_var *var);

/**
 * put_address() - compute the address that an operand names
 * @g: the pass
 * @dst: a wide register
 * @operand: a register, an integer, a variable or an element
 * @space: of the address that is wanted; PTX_SPACE_COUNT for the variable's own
 * @reg: stands in for the operand's register; NULL for that itself
 */
void put_address(struct pass *g, const char *dst, const struct ptx_operand *operand,
		 enum ptx_space space, const char *reg);

/** operand_var() - the variable that @operand names, or of which it is an element; or NULL */
const struct ptx_var *operand_var(const struct pass *g, const struct ptx_operand *operand);

/** var_space() - where @var really is */
enum ptx_space var_space(const struct pass *g, const struct ptx_var *var);

/** var_holds() - whether @access is sound at @offset in @var, whatever its space */
bool var_holds(const struct ptx_var *var, uint64_t offset, const struct access *access);

/* facts.c */

/** find_facts() - fill in the facts about the function at hand */
void find_facts(struct pass *g);

/** facts_align() - whether @address plus @offset is sure to be a multiple of @align */
bool facts_align(const struct pass *g, const struct ptx_operand *address, uint64_t offset,
		 uint32_t align);

/** facts_confine() - whether @access is sure to be sound */
bool facts_confine(const struct pass *g, const struct access *access);

/* plan.c */

/** plan_checks() - fill in the steps of the function at hand with the checks of its accesses */
void plan_checks(struct pass *g);

/** checkpoint_at() - the checkpoint before instruction @index, made if there is none */
struct checkpoint *checkpoint_at(struct pass *g, uint32_t index);

/* values.c: these come after plan_checks() */

/** plan_loads() - fill in &step.reads_once for the function at hand */
void plan_loads(struct pass *g);

/** vet_passing() - refuse it if an argument or a result of a call may be undefined */
void vet_passing(struct pass *g);

/* loops.c */

/** insn_targets() - the labels to which the branch at hand may go, as operands */
const struct ptx_operand *insn_targets(struct pass *g, enum rule rule, uint32_t *count);

/** plan_loops() - have every loop of the function at hand burn fuel; after plan_checks() */
void plan_loops(struct pass *g);

void put_strip_head(struct pass *g, const struct strip *strip);
void put_strip_branch(struct pass *g, const struct strip *strip);

/* check.c */

void put_checkpoint(struct pass *g, uint32_t index);

/** put_span_check() - make @check at once, but of the $span bytes at the wide address $a0 */
void put_span_check(struct pass *g, struct check check);

/** put_violation() - if @predicate holds or is NULL, report @value, which has @bits, and exit */
void put_violation(struct pass *g, const char *predicate, enum guard_violation kind,
		   const char *value, unsigned int bits);

/** put_reporter() - the code to which all of a function's violations go */
void put_reporter(struct pass *g);

/* frame.c */

/** put_head() - a function's name, parameters and directives */
void put_head(struct pass *g, const struct function *fn);

/** put_signature() - a function's results, @name and parameters, the guard's own among them */
void put_signature(struct pass *g, const char *name, const struct ptx_signature *sig);

/** put_vector_formals() - copy vectors of registers from the parameters, or to the @results */
void put_vector_formals(struct pass *g, bool results);

/** put_context() - the arguments that every call starts with */
void put_context(struct pass *g);

/** put_prologue() - declare the registers of the function at hand, and set up the guard's */
void put_prologue(struct pass *g);

/** put_blank_param() - zero an argument or a result, which the module need not write */
void put_blank_param(struct pass *g, const struct ptx_var *var);

/** put_stack_insn() - alloca, stacksave or stackrestore */
void put_stack_insn(struct pass *g);

/* rewrite.c */

/** put_function() - all of the function at hand */
void put_function(struct pass *g);

void put_operand(struct pass *g, const struct ptx_operand *operand);

/** put_value() - set @dst, a register of @bits, to the scalar @operand */
void put_value(struct pass *g, const char *dst, unsigned int bits,
	       const struct ptx_operand *operand);

/** put_plain() - the instruction at hand as it is, without its predicate */
void put_plain(struct pass *g);

/* memory.c */

/** put_memory_insn() - an instruction that makes accesses, which have been checked if they can be */
void put_memory_insn(struct pass *g, enum rule rule);

/** put_whole_warp() - make sure that no lane of the warp is missing */
void put_whole_warp(struct pass *g);

/* call.c */

void put_call(struct pass *g);
void put_return(struct pass *g);

/** put_routine_call() - call soft.cu with $d1 to $d4; the result is in $d0 */
void put_routine_call(struct pass *g, enum routine routine);

/* sync.c */

/** put_sync_insn() - a barrier of any kind, a warp's collective or a bulk copy */
void put_sync_insn(struct pass *g, enum rule rule);

#endif
