// SPDX-License-Identifier: MIT
/* What each instruction does, as far as the guard cares. Whatever is not listed here is refused. */
#include "ptx/guard/pass.h"

#define ROW_SIZE 16 /* of a matrix, for ldmatrix and stmatrix */
#define MATRIX_ROWS 8

const struct ptx_operand *insn_operand(struct pass *g, unsigned int index)
{
	if (index >= g->insn->operand_count)
		guard_fail(g, ENOEXEC, "it has too few operands");
	return &g->insn->operands[index];
}

unsigned int insn_operand_count(struct pass *g)
{
	bool hinted = ptx_has(g->insn->form, PTX_MOD_L2_CACHE_HINT);

	insn_operand(g, hinted);
	return g->insn->operand_count - hinted;
}

static bool is_undecorated(const struct ptx_operand *operand)
{
	return !operand->deref && !operand->inverted && !operand->negated &&
	       !operand->selector_digits && !operand->braced;
}

bool is_plain_reg(const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_REG && is_undecorated(operand) && !operand->value;
}

bool is_integer(const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_INT && is_undecorated(operand);
}

static enum rule barrier_rule(struct pass *g, const struct ptx_form *form)
{
	if (ptx_has(form, PTX_MOD_WARP))
		return RULE_MEMBERS;
	if (ptx_has(form, PTX_MOD_CLUSTER))
		refuse(g, "a cluster's barrier cannot be left by a thread that is stopped");
	return g->insn->operand_count > (ptx_has(form, PTX_MOD_RED) ? 3 : 1) ? RULE_COUNTED_BARRIER
									     : RULE_BARRIER;
}

static enum rule copy_rule(struct pass *g, const struct ptx_form *form)
{
	bool bulk = ptx_has(form, PTX_MOD_BULK);

	if (ptx_has(form, PTX_MOD_TENSOR) || ptx_has(form, PTX_MOD_REDUCE))
		refuse(g, "the guard cannot check tensor maps or bulk reductions");
	if (ptx_has(form, PTX_MOD_COMMIT_GROUP) || ptx_has(form, PTX_MOD_WAIT_GROUP) ||
	    ptx_has(form, PTX_MOD_WAIT_ALL) || ptx_has(form, PTX_MOD_PREFETCH))
		return bulk ? RULE_DROP : RULE_PLAIN;
	if (ptx_has(form, PTX_MOD_ARRIVE))
		return RULE_MBARRIER;
	return bulk ? RULE_BULK : RULE_COPY;
}

static enum rule memory_rule(struct pass *g, const struct ptx_form *form)
{
	if (ptx_has(form, PTX_MOD_ASYNC) || ptx_has(form, PTX_MOD_BULK) ||
	    ptx_has(form, PTX_MOD_MBARRIER_BYTES) || ptx_has(form, PTX_MOD_MMIO))
		refuse(g, "it reaches other blocks or devices");
	return RULE_MEMORY;
}

enum rule insn_rule(struct pass *g)
{
	const struct ptx_form *form = g->insn->form;

	if (form->opcode == PTX_OP_WGMMA)
		refuse(g, "the guard cannot check a warpgroup's descriptors");
	if (form->unknown)
		refuse(g, "the guard does not know \"%.100s\"", form->unknown);
	switch (form->opcode) {
		/* clang-format off */
	case PTX_OP_ABS: case PTX_OP_ACTIVEMASK: case PTX_OP_ADD: case PTX_OP_ADDC: case PTX_OP_AND:
	case PTX_OP_BFE: case PTX_OP_BFI: case PTX_OP_BFIND: case PTX_OP_BMSK: case PTX_OP_BREV:
	case PTX_OP_CLZ: case PTX_OP_CNOT: case PTX_OP_COPYSIGN: case PTX_OP_COS: case PTX_OP_CVT:
	case PTX_OP_DIV: case PTX_OP_DP2A: case PTX_OP_DP4A: case PTX_OP_EX2: case PTX_OP_FENCE:
	case PTX_OP_FMA: case PTX_OP_FNS: case PTX_OP_GRIDDEPCONTROL: case PTX_OP_ISSPACEP:
	case PTX_OP_LG2: case PTX_OP_LOP3: case PTX_OP_MAD: case PTX_OP_MAD24: case PTX_OP_MADC:
	case PTX_OP_MAX: case PTX_OP_MEMBAR: case PTX_OP_MIN: case PTX_OP_MUL: case PTX_OP_MUL24:
	case PTX_OP_NANOSLEEP: case PTX_OP_NEG: case PTX_OP_NOT: case PTX_OP_OR: case PTX_OP_POPC:
	case PTX_OP_PRMT: case PTX_OP_RCP: case PTX_OP_REM: case PTX_OP_RSQRT: case PTX_OP_SAD:
	case PTX_OP_SELP: case PTX_OP_SET: case PTX_OP_SETP: case PTX_OP_SHF: case PTX_OP_SHL:
	case PTX_OP_SHR: case PTX_OP_SIN: case PTX_OP_SLCT: case PTX_OP_SQRT: case PTX_OP_SUB:
	case PTX_OP_SUBC: case PTX_OP_SZEXT: case PTX_OP_TANH: case PTX_OP_TESTP:
	case PTX_OP_VABSDIFF: case PTX_OP_VABSDIFF2: case PTX_OP_VABSDIFF4: case PTX_OP_VADD:
	case PTX_OP_VADD2: case PTX_OP_VADD4: case PTX_OP_VAVRG2: case PTX_OP_VAVRG4:
	case PTX_OP_VMAD: case PTX_OP_VMAX: case PTX_OP_VMAX2: case PTX_OP_VMAX4: case PTX_OP_VMIN:
	case PTX_OP_VMIN2: case PTX_OP_VMIN4: case PTX_OP_VSET: case PTX_OP_VSET2: case PTX_OP_VSET4:
	case PTX_OP_VSHL: case PTX_OP_VSHR: case PTX_OP_VSUB: case PTX_OP_VSUB2: case PTX_OP_VSUB4:
	case PTX_OP_XOR:
		return RULE_PLAIN;
	case PTX_OP_APPLYPRIORITY: case PTX_OP_DISCARD: case PTX_OP_PMEVENT: case PTX_OP_PREFETCH:
	case PTX_OP_PREFETCHU:
		return RULE_DROP;
	case PTX_OP_CREATEPOLICY:
		return RULE_POLICY;
	case PTX_OP_CVTA: case PTX_OP_MOV:
		return RULE_ADDRESS;
	case PTX_OP_ATOM: case PTX_OP_LD: case PTX_OP_LDU: case PTX_OP_RED: case PTX_OP_ST:
		return memory_rule(g, form);
	case PTX_OP_CP:
		return copy_rule(g, form);
	case PTX_OP_LDMATRIX: case PTX_OP_STMATRIX:
		return RULE_ROWS;
	case PTX_OP_WMMA:
		return ptx_has(form, PTX_MOD_MMA) ? RULE_WHOLE_WARP : RULE_TILE;
	case PTX_OP_MMA: case PTX_OP_MOVMATRIX:
		return RULE_WHOLE_WARP;
	case PTX_OP_ELECT: case PTX_OP_MATCH: case PTX_OP_REDUX: case PTX_OP_SHFL: case PTX_OP_VOTE:
		return RULE_MEMBERS;
	case PTX_OP_BAR: case PTX_OP_BARRIER:
		return barrier_rule(g, form);
	case PTX_OP_MBARRIER:
		return RULE_MBARRIER;
	case PTX_OP_ALLOCA: case PTX_OP_STACKRESTORE: case PTX_OP_STACKSAVE:
		return RULE_STACK;
	case PTX_OP_CALL:
		return RULE_CALL;
	case PTX_OP_BRA:
		return RULE_BRANCH;
	case PTX_OP_BRX:
		return RULE_INDEXED_BRANCH;
	case PTX_OP_RET:
		return RULE_RETURN;
	case PTX_OP_EXIT:
		return RULE_EXIT;
	case PTX_OP_BRKPT: case PTX_OP_TRAP:
		return RULE_TRAP;
	case PTX_OP_ISTYPEP: case PTX_OP_SULD: case PTX_OP_SUQ: case PTX_OP_SURED: case PTX_OP_SUST:
	case PTX_OP_TEX: case PTX_OP_TLD4: case PTX_OP_TXQ:
		refuse(g, "a texture or surface handle could name another client's");
		/* clang-format on */
	default:
		refuse(g, "the guard cannot confine this instruction");
	}
}

enum routine insn_routine(struct pass *g, enum rule rule)
{
	const struct ptx_form *form = g->insn->form;

	if (rule == RULE_COUNTED_BARRIER)
		return ROUTINE_BARRIER;
	if (rule == RULE_BULK)
		return ROUTINE_BULK;
	if (rule != RULE_MBARRIER || ptx_has(form, PTX_MOD_PENDING_COUNT))
		return ROUTINE_NONE;
	if (ptx_has(form, PTX_MOD_INIT) || ptx_has(form, PTX_MOD_INVAL))
		return ROUTINE_MBARRIER_INIT;
	if (ptx_has(form, PTX_MOD_TEST_WAIT) || ptx_has(form, PTX_MOD_TRY_WAIT))
		return ROUTINE_MBARRIER_TEST;
	return ROUTINE_MBARRIER_UPDATE;
}

const struct ptx_operand *insn_address(struct pass *g, unsigned int index, enum ptx_space space)
{
	const struct ptx_operand *address = insn_operand(g, index);

	if (!address->deref || address->inverted || address->negated || address->unified ||
	    address->selector_digits || space >= PTX_SPACE_REG)
		refuse(g, "operand %u is not a plain address", index + 1);
	if (address->kind != PTX_OPERAND_REG)
		return address;
	if (reg_bits(g, address->index) != 64 &&
	    (ptx_space_is_wide(space) || reg_bits(g, address->index) != 32))
		refuse(g, "its address is in a register of the wrong size");
	if ((int64_t)address->value != (int32_t)address->value)
		refuse(g, "its offset does not fit in 32 bits");
	return address;
}

/* A generic access faults if it lands in a space that its instruction does not serve. */
static uint8_t memory_windows(const struct ptx_form *form, bool atomic)
{
	if (atomic && form->vector > 1)
		return WINDOW_GLOBAL;
	if (atomic || ptx_has(form, PTX_MOD_RELAXED) || ptx_has(form, PTX_MOD_ACQUIRE) ||
	    ptx_has(form, PTX_MOD_RELEASE))
		return WINDOW_GLOBAL | WINDOW_SHARED;
	return WINDOW_GLOBAL | WINDOW_SHARED | WINDOW_LOCAL;
}

static struct access memory_access(struct pass *g, const struct ptx_form *form)
{
	bool atomic = form->opcode == PTX_OP_ATOM || form->opcode == PTX_OP_RED;
	unsigned int place = form->opcode != PTX_OP_ST && form->opcode != PTX_OP_RED;
	const struct ptx_operand *data = insn_operand(g, !place);
	struct access access = {
		.address = insn_address(g, place, form->spaces[0]),
		.size = form->vector * ptx_type_size(form->types[0]),
		.space = form->spaces[0],
		.windows = memory_windows(form, atomic),
		.reads = form->opcode != PTX_OP_ST,
		.writes = atomic || form->opcode == PTX_OP_ST,
	};

	if (form->type_count != 1 || form->spaces[1] ||
	    (data->kind == PTX_OPERAND_VECTOR && data->count != form->vector))
		guard_fail(g, ENOEXEC, "it needs one type, and operands to match");
	access.align = access.size;
	if (access.space == PTX_SPACE_PARAM && !g->fn->ptx->kernel &&
	    access.address->kind == PTX_OPERAND_REG) {
		if (ptx_has(form, PTX_MOD_PARAM_ENTRY))
			refuse(g, "a function cannot tell where its kernel's parameters end");
		/* A function's parameters are copied to its frame once their address is taken. */
		access.space = PTX_SPACE_LOCAL;
	}
	return access;
}

static void copy_accesses(struct pass *g, const struct ptx_form *form, struct access accesses[2])
{
	const struct ptx_operand *size = insn_operand(g, 2);

	if (form->spaces[0] != PTX_SPACE_SHARED || form->spaces[1] != PTX_SPACE_GLOBAL ||
	    !is_integer(size) || (size->value != 4 && size->value != 8 && size->value != 16))
		guard_fail(g, ENOEXEC,
			   "it must copy 4, 8 or 16 bytes from global to shared memory");
	for (unsigned int i = 0; i < 2; i++)
		accesses[i] = (struct access){
			.address = insn_address(g, i, form->spaces[i]),
			.size = size->value,
			.align = size->value,
			.space = form->spaces[i],
			.reads = i,
			.writes = !i,
		};
	if (insn_operand_count(g) > 3)
		accesses[1].unless = insn_operand(g, 3);
}

static struct access rows_access(struct pass *g, const struct ptx_form *form)
{
	bool load = form->opcode == PTX_OP_LDMATRIX;

	if (!ptx_has(form, PTX_MOD_M8N8) || form->types[0] != PTX_TYPE_B16 ||
	    (form->spaces[0] != PTX_SPACE_SHARED && form->spaces[0] != PTX_SPACE_GENERIC))
		refuse(g, "the guard knows only m8n8 of .b16 in shared memory");
	return (struct access){
		.address = insn_address(g, load, form->spaces[0]),
		.size = ROW_SIZE,
		.align = ROW_SIZE,
		.space = form->spaces[0],
		.windows = WINDOW_SHARED,
		.lanes = ptx_has(form, PTX_MOD_X4)   ? 0
			 : ptx_has(form, PTX_MOD_X2) ? 2 * MATRIX_ROWS
						     : MATRIX_ROWS,
		.reads = load,
		.writes = !load,
	};
}

unsigned int insn_accesses(struct pass *g, enum rule rule, struct access accesses[2])
{
	const struct ptx_form *form = g->insn->form;

	switch (rule) {
	case RULE_MEMORY:
		accesses[0] = memory_access(g, form);
		return 1;
	case RULE_ROWS:
		accesses[0] = rows_access(g, form);
		return 1;
	case RULE_COPY:
		copy_accesses(g, form, accesses);
		return 2;
	default:
		return 0;
	}
}

uint32_t insn_fuel(const struct ptx_insn *insn)
{
	const struct ptx_form *form = insn->form;
	bool near = form->spaces[0] == PTX_SPACE_SHARED || form->spaces[0] == PTX_SPACE_PARAM ||
		    form->spaces[0] == PTX_SPACE_CONST;

	switch (form->opcode) {
	case PTX_OP_NANOSLEEP: /* up to 2 ms */
		return GUARD_FUEL / 16;
	case PTX_OP_ALLOCA:
	case PTX_OP_FENCE:
	case PTX_OP_MEMBAR:
		return 128;
	case PTX_OP_ATOM: /* a whole GPU may queue for one word */
	case PTX_OP_RED:
		return near ? 16 : 512;
	case PTX_OP_LD:
	case PTX_OP_ST:
		return near ? 2 : 16;
	case PTX_OP_BAR:
	case PTX_OP_BARRIER:
	case PTX_OP_CALL:
	case PTX_OP_CP:
	case PTX_OP_DIV:
	case PTX_OP_LDU:
	case PTX_OP_MMA:
	case PTX_OP_RCP:
	case PTX_OP_REM:
	case PTX_OP_SQRT:
	case PTX_OP_WMMA:
		return 16;
	default:
		return 1;
	}
}

const struct ptx_operand *insn_result(const struct ptx_insn *insn)
{
	const struct ptx_form *form = insn->form;

	if (!insn->operand_count || insn->operands[0].deref)
		return NULL;
	switch (form->opcode) {
	case PTX_OP_BAR:
	case PTX_OP_BARRIER:
		return ptx_has(form, PTX_MOD_RED) ? insn->operands : NULL;
	case PTX_OP_CALL:
		return insn->operands[0].kind == PTX_OPERAND_LIST ? insn->operands : NULL;
	case PTX_OP_BRX:
	case PTX_OP_NANOSLEEP:
	case PTX_OP_STACKRESTORE:
		return NULL;
	default:
		return insn->operands;
	}
}

const struct ptx_operand *insn_adds(const struct pass *g, const struct ptx_insn *insn,
				    int64_t *addend)
{
	const struct ptx_operand *operands = insn->operands;
	const struct ptx_form *form = insn->form;
	enum ptx_type type = form->types[0];
	unsigned int bits = ptx_type_bits(type);

	if (insn->guard != PTX_NONE || insn->operand_count < 2 || form->vector > 1 ||
	    form->type_count != 1 || !is_word(type))
		return NULL;
	for (unsigned int i = 0; i < 2; i++)
		if (!is_plain_reg(&operands[i]) || reg_bits(g, operands[i].index) != bits)
			return NULL;
	*addend = 0;
	if (form->opcode == PTX_OP_MOV ||
	    (form->opcode == PTX_OP_CVTA && form->spaces[0] == PTX_SPACE_GLOBAL))
		return &operands[1];
	if ((form->opcode != PTX_OP_ADD && form->opcode != PTX_OP_SUB) || form->mod_count ||
	    insn->operand_count != 3 || !is_integer(&operands[2]))
		return NULL;
	*addend = (int64_t)(form->opcode == PTX_OP_ADD ? operands[2].value : -operands[2].value);
	if (bits == 32)
		*addend = (int32_t)*addend;
	return &operands[1];
}
