/* SPDX-License-Identifier: MIT */
/*
 * How a family of instructions turns PTX into handlers.
 *
 * A family's decoder looks at the mnemonic, asks for a row for each operand, and emits
 * any number of instructions, which run in order under the PTX instruction's guard:
 *
 *	struct sim_insn *out = sim_emit(dec, &add32);
 *
 *	out->op[0] = sim_dst(dec, sim_operand(dec, 0), PTX_TYPE_U32);
 *	out->op[1] = sim_src(dec, sim_operand(dec, 1), PTX_TYPE_U32);
 *
 * Nothing here fails to its caller. The first problem is recorded, later calls give
 * harmless values, and the function that holds the instruction will not run.
 */
#ifndef SIM_DECODE_H
#define SIM_DECODE_H

#include "backend/sim/insn.h"
#include "nvidia/errors.h"
#include "ptx/ptx.h"

struct sim_decoder;

/* Added to the reference to a 128-bit value, gives its high half. */
#define SIM_HIGH_HALF (SIM_LANES * sizeof(uint64_t))

/**
 * typedef sim_decode_fn - the decoder of a family
 *
 * Return: false, having done nothing, if the opcode of @in is not of this family.
 */
typedef bool sim_decode_fn(struct sim_decoder *dec, const struct ptx_insn *in);

/*
 * Register-to-register instructions, and a mov that packs or unpacks. The engine keeps every
 * other mov, and refuses a mnemonic with &ptx_form.unknown before any family sees it.
 */
sim_decode_fn sim_alu_decode;

/** sim_refuse() - say why the instruction cannot run; its mnemonic and line are added */
void sim_refuse(struct sim_decoder *dec, const char *fmt, ...) PRINTF_LIKE(2, 3);

/** sim_expect() - refuse unless there are @least to @most operands; returns whether there are */
bool sim_expect(struct sim_decoder *dec, unsigned int least, unsigned int most);

/** sim_operand() - operand @index of the instruction; if there is none, refuses */
const struct ptx_operand *sim_operand(struct sim_decoder *dec, unsigned int index);

/**
 * sim_item() - element @index of a vector, pair or tuple that must have @count of them
 *
 * With a @count of 1, a scalar is its own element.
 */
const struct ptx_operand *sim_item(struct sim_decoder *dec, const struct ptx_operand *operand,
				   unsigned int index, unsigned int count);

/** sim_operand_bits() - the declared width of a register, or 0 for any other operand */
unsigned int sim_operand_bits(const struct sim_decoder *dec, const struct ptx_operand *operand);

/**
 * sim_src() - a row that holds @operand as a @type
 *
 * Takes a register, a special register, a constant or a name's address. A wider register
 * is cut down, and "!p" is negated. The caller applies video selectors and "-r".
 */
uint32_t sim_src(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type);

/**
 * sim_dst() - the row in which to leave a @type for @operand, a register or "_"
 *
 * If the register is wider, the value is extended afterwards, with its sign if @type is signed.
 */
uint32_t sim_dst(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type);

/** sim_const() - a row with @value in each lane; @bits is 1 for a predicate, or up to 64 */
uint32_t sim_const(struct sim_decoder *dec, uint64_t value, unsigned int bits);

/** sim_temp() - a row of @bits, or a predicate, that lasts until this PTX instruction ends */
uint32_t sim_temp(struct sim_decoder *dec, unsigned int bits);

/** sim_carry() - a 32-bit row that keeps the carry flag from one instruction to the next */
uint32_t sim_carry(struct sim_decoder *dec);

/** sim_emit() - append a zeroed instruction, which stays where it is until the decoder returns */
struct sim_insn *sim_emit(struct sim_decoder *dec, const struct sim_handler *handler);

/**
 * sim_emit_aligned() - sim_emit() for a .sync.aligned instruction
 *
 * The handler runs once every lane of the warp that has not exited has reached it.
 */
struct sim_insn *sim_emit_aligned(struct sim_decoder *dec, const struct sim_handler *handler);

/** sim_decode_alloc() - up to 1,024 zeroed bytes that last as long as the program; never NULL */
void *sim_decode_alloc(struct sim_decoder *dec, size_t size);

/** sim_address() - a 64-bit row that holds "[...]", in @space, as a generic address */
uint32_t sim_address(struct sim_decoder *dec, const struct ptx_operand *operand,
		     enum ptx_space space);

/*
 * For handlers. After a fault the kernel runs no further, so a handler just returns.
 */

/**
 * sim_access() - check one lane's access to memory
 * @regs: the handler's
 * @insn: likewise
 * @lane: which
 * @address: generic
 * @size: bytes; a power of two, to which @address must be aligned
 * @write: whether it stores
 *
 * Return: where the bytes are, or NULL after reporting a fault.
 */
void *sim_access(struct sim_regs *regs, const struct sim_insn *insn, unsigned int lane,
		 uint64_t address, unsigned int size, bool write);

/** sim_fault() - end the kernel; its name, the line, the block and the thread are added */
void sim_fault(struct sim_regs *regs, const struct sim_insn *insn, unsigned int lane,
	       CUresult result, const char *fmt, ...) PRINTF_LIKE(5, 6);

#endif
