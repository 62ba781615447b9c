// SPDX-License-Identifier: MIT
/* Operands: from what PTX allows to rows that hold exactly what a handler expects. */
#include "backend/sim/decoder.h"

static const struct ptx_operand sink = { .kind = PTX_OPERAND_SINK };

void sim_refuse(struct sim_decoder *dec, const char *fmt, ...)
{
	va_list args;

	if (dec->refusal[0])
		return;
	va_start(args, fmt);
	vsnprintf(dec->refusal, sizeof(dec->refusal), fmt, args);
	va_end(args);
}

bool sim_expect(struct sim_decoder *dec, unsigned int least, unsigned int most)
{
	unsigned int count = dec->in->operand_count;

	if (count >= least && count <= most)
		return true;
	if (least == most)
		sim_refuse(dec, "it takes %u operands, not %u", least, count);
	else
		sim_refuse(dec, "it takes %u to %u operands, not %u", least, most, count);
	return false;
}

const struct ptx_operand *sim_operand(struct sim_decoder *dec, unsigned int index)
{
	if (index < dec->in->operand_count)
		return &dec->in->operands[index];
	sim_refuse(dec, "operand %u is missing", index + 1);
	return &sink;
}

const struct ptx_operand *sim_item(struct sim_decoder *dec, const struct ptx_operand *operand,
				   unsigned int index, unsigned int count)
{
	bool compound = operand->kind >= PTX_OPERAND_VECTOR && operand->kind != PTX_OPERAND_ELEMENT;

	if ((compound ? operand->count : 1) == count && index < count)
		return compound ? &operand->items[index] : operand;
	sim_refuse(dec, "an operand must have %u elements", count);
	return &sink;
}

unsigned int sim_operand_bits(const struct sim_decoder *dec, const struct ptx_operand *operand)
{
	if (operand->kind != PTX_OPERAND_REG || operand->deref)
		return 0;
	return ptx_type_bits(dec->func->ptx->regs[operand->index].type);
}

struct sim_insn *sim_stage(struct sim_decoder *dec, enum sim_stage stage,
			   const struct sim_handler *handler, uint32_t op0, uint32_t op1,
			   uint32_t op2)
{
	struct sim_insn *insn;

	if (dec->staged_count[stage] == SIM_STAGE_SIZE) {
		sim_refuse(dec, "it has too many operands");
		dec->staged_count[stage]--;
	}
	insn = &dec->staged[stage][dec->staged_count[stage]++];
	*insn = (struct sim_insn){
		.run = handler ? handler->run[dec->program->gpu->isa] : NULL,
		.op = { op0, op1, op2 },
		/* More lanes would only slow a scalar handler down. */
		.spare = handler && handler->vector ? -1 : 0,
	};
	return insn;
}

struct sim_insn *sim_emit(struct sim_decoder *dec, const struct sim_handler *handler)
{
	return sim_stage(dec, SIM_STAGE_MAIN, handler, 0, 0, 0);
}

/* From a row of unsigned values of @from bits to one of @to bits. */
static uint32_t fit(struct sim_decoder *dec, uint32_t row, unsigned int from, unsigned int to)
{
	enum ptx_type type = from > 32 ? PTX_TYPE_U64 : from > 16 ? PTX_TYPE_U32 : PTX_TYPE_U16;
	uint32_t temp;

	if (from >= to && (from > 32) == (to > 32))
		return row;
	temp = sim_temp(dec, to);
	sim_resize(dec, SIM_STAGE_BEFORE, temp, to, row, type);
	return temp;
}

static uint32_t add_offset(struct sim_decoder *dec, uint32_t row, uint64_t offset,
			   unsigned int bits)
{
	return offset ? sim_sum(dec, row, sim_const(dec, offset, bits), bits) : row;
}

/* Clears *@based if the address is just the offset. */
static struct sim_place var_place(struct sim_decoder *dec, const struct ptx_operand *operand,
				  bool *based)
{
	const struct ptx_var *var = dec->program->ptx->vars[operand->index];
	const struct sim_kernel *kernel = dec->func->kernel;
	struct sim_place place = { .offset = operand->value, .space = var->space };
	uint32_t at = dec->program->places[var->index];

	*based = false;
	if (var->space == PTX_SPACE_SHARED) {
		*based = !kernel;
		if (kernel)
			place.offset += sim_kernel_shared_address(kernel, var->index);
		else
			place.row = sim_shared_row(dec, var->index);
	} else if (var->space == PTX_SPACE_PARAM && var->formal && kernel) {
		place.offset += var->offset;
	} else if (at == PTX_NONE) {
		sim_refuse(dec, "%.100s has no memory in this module", var->name);
	} else if (var->space == PTX_SPACE_GLOBAL) {
		*based = true;
		place.row = SIM_MODULE_GLOBAL_ROWS + at * SIM_ROW64 + SIM_BANK_MODULE;
	} else {
		place.offset += at;
		if (var->space != PTX_SPACE_CONST) {
			place.space = PTX_SPACE_LOCAL;
			*based = !kernel && var->func != PTX_NONE;
		}
	}
	return place;
}

/* As in NVIDIA's compiler, the index counts scalars, and the offset wraps at 32 bits. */
static struct sim_place element_place(struct sim_decoder *dec, const struct ptx_operand *element)
{
	const struct ptx_operand *array = &element->items[0], *index = &element->items[1];
	unsigned int size = ptx_type_size(dec->program->ptx->vars[array->index]->type);
	bool based;
	struct sim_place place = var_place(dec, array, &based);
	unsigned int bits = ptx_space_is_wide(place.space) ? 64 : 32;
	unsigned int own = sim_operand_bits(dec, index);
	uint32_t row;

	if (own < 8 || own > 64)
		sim_refuse(dec, "an index must be an integer");
	row = add_offset(dec, fit(dec, sim_reg_row(dec, index->index), own, 32), index->value, 32);
	for (; size > 1; size /= 2)
		row = sim_sum(dec, row, row, 32);
	row = fit(dec, row, 32, bits);
	place.row = based ? sim_sum(dec, place.row, row, bits) : row;
	return place;
}

/* Where a variable, or an element of one, is. Clears *@based if that is just the offset. */
static struct sim_place named_place(struct sim_decoder *dec, const struct ptx_operand *operand,
				    bool *based)
{
	*based = true;
	return operand->kind == PTX_OPERAND_VAR ? var_place(dec, operand, based)
						: element_place(dec, operand);
}

static uint32_t var_address(struct sim_decoder *dec, const struct ptx_operand *operand,
			    unsigned int bits)
{
	bool based;
	struct sim_place place = named_place(dec, operand, &based);
	unsigned int own = ptx_space_is_wide(place.space) ? 64 : 32;

	if (!based)
		return sim_const(dec, place.offset, bits);
	return add_offset(dec, fit(dec, place.row, own, bits), place.offset, bits);
}

static uint32_t reg_src(struct sim_decoder *dec, const struct ptx_operand *operand,
			unsigned int bits)
{
	unsigned int own = sim_operand_bits(dec, operand);
	uint32_t row = sim_reg_row(dec, operand->index);

	if (own < bits || (own == 1) != (bits == 1)) {
		sim_refuse(dec, "a register of %u bits stands where one of %u is needed", own,
			   bits);
		return row;
	}
	if (bits == 1)
		return operand->inverted ? sim_negation(dec, row) : row;
	return add_offset(dec, fit(dec, row, own, bits), operand->value, bits);
}

static uint32_t const_src(struct sim_decoder *dec, uint64_t value, unsigned int bits)
{
	uint32_t row;

	if (bits <= 64)
		return sim_const(dec, value, bits);
	row = sim_temp(dec, bits);
	sim_move(dec, SIM_STAGE_BEFORE, row, sim_const(dec, value, 64), 64);
	sim_move(dec, SIM_STAGE_BEFORE, row + SIM_HIGH_HALF, sim_const(dec, 0, 64), 64);
	return row;
}

uint32_t sim_src(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type)
{
	unsigned int bits = ptx_type_bits(type), own;
	uint64_t value;
	uint32_t row;

	if (!bits) {
		sim_refuse(dec, "it lacks a type");
		return 0;
	}
	if (ptx_immediate(operand, type, &value))
		return const_src(dec, bits == 1 ? !value == operand->inverted : value, bits);
	if (sim_operand_bits(dec, operand))
		return reg_src(dec, operand, bits);
	if (operand->kind == PTX_OPERAND_SREG && !operand->deref && bits <= 64) {
		row = sim_special_row(dec, operand, &own);
		if ((own == 1) == (bits == 1))
			return fit(dec, row, own, bits);
	} else if (!operand->deref && bits > 1 && bits <= 64) {
		if (sim_names_variable(operand))
			return var_address(dec, operand, bits);
		if (operand->kind == PTX_OPERAND_FUNC)
			return sim_const(dec, SIM_FUNC_ADDRESS(operand->index), bits);
	}
	sim_refuse(dec, "an operand is not a value of type .%s", ptx_type_name(type));
	return 0;
}

uint32_t sim_wide_src(struct sim_decoder *dec, const struct ptx_operand *operand,
		      enum ptx_type type)
{
	if (ptx_type_bits(type) == 1)
		sim_refuse(dec, "its type is not an integer");
	return fit(dec, sim_src(dec, operand, type), ptx_type_bits(type), 64);
}

uint32_t sim_dst(struct sim_decoder *dec, const struct ptx_operand *operand, enum ptx_type type)
{
	unsigned int bits = ptx_type_bits(type), own = sim_operand_bits(dec, operand);
	uint32_t row, temp;

	if (operand->kind == PTX_OPERAND_SINK && bits)
		return sim_temp(dec, bits);
	if (!bits || own < bits || (own != bits && (bits == 1 || own > 64))) {
		sim_refuse(dec, "the destination is not a register for type .%s",
			   ptx_type_name(type));
		return 0;
	}
	row = sim_reg_row(dec, operand->index);
	/* Other banks are shared with other clients. */
	if (row % SIM_BANKS != SIM_BANK_FRAME)
		sim_refuse(dec, "only its first operand can be a destination");
	dec->regs[operand->index].version++;
	dec->writes_kept |= !dec->regs[operand->index].brief || dec->regs[operand->index].exposed;
	dec->writes_guard |= operand->index == dec->in->guard;
	if (own == bits)
		return row;
	temp = own > 32 ? sim_temp(dec, bits) : row;
	sim_resize(dec, SIM_STAGE_AFTER, row, own, temp, type);
	return temp;
}

struct sim_place sim_locate(struct sim_decoder *dec, const struct ptx_operand *operand,
			    enum ptx_space space)
{
	struct sim_place place = { .offset = operand->value, .space = space };
	unsigned int bits = ptx_space_is_wide(space) ? 64 : 32, own = 0;
	bool based = false;

	if (space == PTX_SPACE_PARAM && !dec->func->kernel &&
	    !ptx_has(dec->in->form, PTX_MOD_PARAM_ENTRY))
		place.space = PTX_SPACE_LOCAL;
	if (operand->kind == PTX_OPERAND_REG)
		own = ptx_type_bits(dec->func->ptx->regs[operand->index].type);

	if (!operand->deref || space >= PTX_SPACE_REG) {
		sim_refuse(dec, "an operand is not an address");
	} else if (sim_names_variable(operand)) {
		place = named_place(dec, operand, &based);
	} else if (own >= 16 && own <= 64) {
		place.row = fit(dec, sim_reg_row(dec, operand->index), own, bits);
		based = true;
	} else if (operand->kind != PTX_OPERAND_INT) {
		sim_refuse(dec, "an address must be a variable, a number or a register");
	}
	if (!based)
		place.row = sim_const(dec, 0, ptx_space_is_wide(place.space) ? 64 : 32);
	return place;
}

uint32_t sim_window_row(struct sim_decoder *dec, enum ptx_space space, bool negated)
{
	if (space == PTX_SPACE_CONST)
		return negated * SIM_ROW64 + SIM_BANK_MODULE;
	return sim_const(dec, negated ? -SIM_WINDOW(space) : SIM_WINDOW(space), 64);
}

uint32_t sim_address(struct sim_decoder *dec, const struct ptx_operand *operand,
		     enum ptx_space space)
{
	struct sim_place place = sim_locate(dec, operand, space);
	uint32_t row;

	if (ptx_space_is_wide(place.space))
		return add_offset(dec, place.row, place.offset, 64);
	row = fit(dec, add_offset(dec, place.row, place.offset, 32), 32, 64);
	return sim_sum(dec, row, sim_window_row(dec, place.space, false), 64);
}
