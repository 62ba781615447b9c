// SPDX-License-Identifier: MIT
/*
 * Which checks to make, and where. A branch costs more than the comparisons before it, and keeps
 * the compiler from overlapping loads, so there are as few as can be:
 *
 *  - Accesses whose addresses differ by constants share a check.
 *  - A check moves up to the last checkpoint if its address can be computed there.
 *  - What has been checked on the only way here is not checked again.
 *
 * A check never moves above a label, a branch or a call, so it fails only for an access that
 * the thread would have made.
 */
#include "ptx/guard/pass.h"

#define MAX_KNOWN 32 /* checks that are remembered */
#define MAX_SLICE 24 /* instructions that may be computed early for one address */

/**
 * struct value - what a register holds
 * @root: a number for some unknown value; 0 for none
 * @var: if set, the root is the address of this
 * @offset: what has been added to the root
 * @def: the instruction that last wrote the register, plus one
 */
struct value {
	uint32_t root;
	const struct ptx_var *var;
	uint64_t offset;
	uint32_t def;
};

/**
 * struct known - a check that holds at the instruction at hand
 * @check: which
 * @address: of its first access
 * @condition: the root of its predicate, negated if that is; 0 for none
 */
struct known {
	struct check *check;
	struct value address;
	int64_t condition;
};

/**
 * struct planner - a walk through a function
 * @g: the pass
 * @values: for each register; one with a root before @first_root is unknown
 * @roots: numbers given out so far
 * @first_root: the first since the last label
 * @known: a ring
 * @known_count: entries ever put there since the last label
 * @straight: the first instruction from which control is sure to come here
 * @checkpoint: the instruction that the last one is before, or PTX_NONE if that is before @straight
 * @index: of the instruction at hand
 */
struct planner {
	struct pass *g;
	struct value *values;
	uint32_t roots;
	uint32_t first_root;
	struct known known[MAX_KNOWN];
	uint32_t known_count;
	uint32_t straight;
	uint32_t checkpoint;
	uint32_t index;
};

static struct value value_of(struct planner *p, uint32_t reg)
{
	struct value *value = &p->values[reg];

	if (value->root < p->first_root)
		*value = (struct value){ .root = ++p->roots, .def = value->def };
	return *value;
}

static uint32_t def_of(const struct planner *p, const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_REG ? p->values[operand->index].def - 1 : PTX_NONE;
}

static void forget(struct planner *p, const struct ptx_operand *operand)
{
	if (operand->kind == PTX_OPERAND_REG)
		p->values[operand->index] = (struct value){ .def = p->index + 1 };
	else if (operand->kind >= PTX_OPERAND_VECTOR)
		for (uint32_t i = 0; i < operand->count; i++)
			forget(p, &operand->items[i]);
}

/* "mov %r1, variable", where the register is wide enough for the address. */
static const struct ptx_var *moved_var(struct pass *g)
{
	const struct ptx_insn *insn = g->insn;
	const struct ptx_var *var;

	if (insn->form->opcode != PTX_OP_MOV || insn->guard != PTX_NONE ||
	    insn->operand_count != 2 || !is_plain_reg(&insn->operands[0]) ||
	    insn->operands[1].kind != PTX_OPERAND_VAR)
		return NULL;
	var = g->ptx->vars[insn->operands[1].index];
	return ptx_type_bits(insn->form->types[0]) >= (ptx_space_is_wide(var->space) ? 64 : 32)
		       ? var
		       : NULL;
}

static void note_result(struct planner *p)
{
	const struct ptx_insn *insn = p->g->insn;
	const struct ptx_operand *result = insn_result(insn), *source;
	struct value value = { .var = moved_var(p->g) };
	int64_t addend;

	for (unsigned int i = 1; i < insn->operand_count && i <= MAX_SOURCES; i++)
		p->g->steps[p->index].defs[i - 1] = def_of(p, &insn->operands[i]);
	source = insn_adds(p->g, insn, &addend);
	if (source) {
		value = value_of(p, source->index);
		value.offset += addend;
	} else if (value.var) {
		value.root = ++p->roots;
		value.offset = insn->operands[1].value;
	} else {
		if (result)
			forget(p, result);
		return;
	}
	value.def = p->index + 1;
	p->values[insn->operands[0].index] = value;
}

static bool is_steady(const struct ptx_operand *operand)
{
	return operand->kind == PTX_OPERAND_SREG && !operand->negated && !operand->inverted &&
	       (operand->index <= PTX_SREG_NCTAID || operand->index == PTX_SREG_LANEID);
}

/* Whether a copy of @insn is cheap, and gives the same result wherever its sources are the same. */
static bool is_repeatable(const struct pass *g, const struct ptx_insn *insn)
{
	const struct ptx_form *form = insn->form;

	if (insn->guard != PTX_NONE || insn->operand_count < 2 ||
	    insn->operand_count > MAX_SOURCES + 1 || !is_plain_reg(&insn->operands[0]) ||
	    reg_bits(g, insn->operands[0].index) == 8 || ptx_has(form, PTX_MOD_CC) ||
	    ptx_type_class(form->types[0]) == PTX_CLASS_FLOAT ||
	    ptx_type_class(form->types[1]) == PTX_CLASS_FLOAT)
		return false;
	switch (form->opcode) {
	case PTX_OP_LD:
		return form->spaces[0] == PTX_SPACE_PARAM && g->fn->ptx->kernel &&
		       insn->operands[1].kind == PTX_OPERAND_VAR &&
		       g->ptx->vars[insn->operands[1].index]->formal;
	case PTX_OP_MOV:
		if (insn->operands[1].kind == PTX_OPERAND_VAR)
			return g->ptx->vars[insn->operands[1].index]->space == PTX_SPACE_SHARED;
		break;
	case PTX_OP_CVTA:
		if (form->spaces[0] == PTX_SPACE_PARAM)
			return false;
		break;
		/* clang-format off */
	case PTX_OP_ADD: case PTX_OP_AND: case PTX_OP_BFE: case PTX_OP_BFI: case PTX_OP_CVT:
	case PTX_OP_MAD: case PTX_OP_MAX: case PTX_OP_MIN: case PTX_OP_MUL: case PTX_OP_NEG:
	case PTX_OP_NOT: case PTX_OP_OR: case PTX_OP_PRMT: case PTX_OP_SELP: case PTX_OP_SETP:
	case PTX_OP_SHL: case PTX_OP_SHR: case PTX_OP_SUB: case PTX_OP_XOR:
		/* clang-format on */
		break;
	default:
		return false;
	}
	for (unsigned int i = 1; i < insn->operand_count; i++)
		if (!is_plain_reg(&insn->operands[i]) && !is_integer(&insn->operands[i]) &&
		    !is_steady(&insn->operands[i]))
			return false;
	return true;
}

/* Whether the result of @def can be had at the checkpoint. With @commit, sees that it is. */
static bool slice(struct planner *p, uint32_t def, unsigned int *budget, bool commit)
{
	const struct ptx_insn *insn;
	struct step *step;

	if (def == PTX_NONE || def < p->checkpoint || p->g->steps[def].early)
		return true;
	insn = &p->g->fn->ptx->insns[def];
	step = &p->g->steps[def];
	if (!*budget || !is_repeatable(p->g, insn))
		return false;
	--*budget;
	for (unsigned int i = 1; i < insn->operand_count; i++)
		if (!slice(p, step->defs[i - 1], budget, commit))
			return false;
	step->early = commit;
	return true;
}

static bool hoist(struct planner *p, const struct check *check, bool commit)
{
	unsigned int budget = MAX_SLICE;

	return slice(p, check->address_def, &budget, commit) &&
	       slice(p, check->guard_def, &budget, commit);
}

struct checkpoint *checkpoint_at(struct pass *g, uint32_t index)
{
	struct step *step = &g->steps[index];

	if (!step->checkpoint)
		step->checkpoint = guard_alloc(g, &g->scratch, 1, sizeof(*step->checkpoint));
	return step->checkpoint;
}

static struct check *add_check(struct planner *p, const struct access *access)
{
	struct pass *g = p->g;
	struct check *check = guard_alloc(g, &g->scratch, 1, sizeof(*check));
	uint32_t guard = g->insn->guard;
	struct checkpoint *checkpoint;

	*check = (struct check){
		.access = *access,
		.insn = p->index,
		.last = p->index,
		.address_def = def_of(p, access->address),
		.guard_def = guard == PTX_NONE ? PTX_NONE : p->values[guard].def - 1,
	};
	if (p->checkpoint != PTX_NONE && checkpoint_at(g, p->checkpoint)->count < MAX_CHECKS &&
	    access->address->kind != PTX_OPERAND_ELEMENT && !access->unless &&
	    hoist(p, check, false))
		hoist(p, check, true);
	else
		p->checkpoint = p->index;
	checkpoint = checkpoint_at(g, p->checkpoint);
	checkpoint->checks[checkpoint->count++] = check;
	return check;
}

/* Has @known answer for @access too, if it already does or can be widened to. */
static bool merge(struct planner *p, const struct known *known, const struct access *access,
		  struct value address, int64_t condition)
{
	struct check *check = known->check;
	struct access *all = &check->access;
	int64_t at = (int64_t)(address.offset - known->address.offset), low, high, aligned;

	if (!ptx_space_is_wide(access->space))
		at = (int32_t)at;
	if (known->address.root != address.root || all->space != access->space ||
	    all->windows != access->windows || all->lanes != access->lanes ||
	    (known->condition && known->condition != condition) || at < -GUARD_MAX_SPAN ||
	    at > GUARD_MAX_SPAN)
		return false;
	aligned = check->low + check->skew;
	low = at < check->low ? at : check->low;
	high = low + (int64_t)max_u64(at + access->size - low, check->low + all->size - low);
	if ((at - aligned) % (int64_t)min_u64(access->align, all->align))
		return false;
	if (high - low == all->size && access->align <= all->align &&
	    (all->writes || !access->writes || !ptx_space_is_wide(access->space)))
		return true;
	if (check->insn < p->straight || known->condition != condition ||
	    high - low > GUARD_MAX_SPAN)
		return false;
	check->skew = (access->align > all->align ? at : aligned) - low;
	check->low = low;
	check->last = p->index;
	all->size = high - low;
	all->align = max_u64(all->align, access->align);
	all->reads |= access->reads;
	all->writes |= access->writes;
	return true;
}

/* Whether @access is within a variable, wherever that is. */
static bool is_sound(struct pass *g, const struct access *access, struct value address)
{
	const struct ptx_operand *operand = access->address;
	const struct ptx_var *var;

	if (operand->kind == PTX_OPERAND_REG)
		return address.var && var_space(g, address.var) == access->space &&
		       var_holds(address.var, address.offset, access);
	if (operand->kind != PTX_OPERAND_VAR)
		return false;
	var = g->ptx->vars[operand->index];
	/* A compiler narrows the accesses of a parameter that is less aligned than they are. */
	if (var_space(g, var) == PTX_SPACE_PARAM && access->space == PTX_SPACE_PARAM) {
		bool padded = var->formal && g->fn->ptx->kernel;

		if (!var_holds(var, operand->value,
			       &(struct access){ .size = access->size, .align = 1 }) ||
		    (!padded && operand->value + access->size > var->size) ||
		    operand->value % min_u64(access->align, var->align))
			refuse(g, "it is misaligned, or outside its parameter");
		return true;
	}
	return access->space != PTX_SPACE_GENERIC && var_holds(var, operand->value, access);
}

static void plan_access(struct planner *p, struct access *access)
{
	const struct ptx_insn *insn = p->g->insn;
	const struct ptx_var *var = operand_var(p->g, access->address);
	struct value address = { 0 };
	int64_t condition = 0;
	struct check *check;

	if (var && access->space == PTX_SPACE_PARAM && var->space == PTX_SPACE_PARAM)
		access->space = var_space(p->g, var);
	if (access->address->kind == PTX_OPERAND_REG) {
		address = value_of(p, access->address->index);
		address.offset += access->address->value;
	}
	if (access->space == PTX_SPACE_PARAM && access->writes &&
	    (!var || (var->formal && p->g->fn->ptx->kernel)))
		refuse(p->g, "it writes to a kernel's parameters");
	if (is_sound(p->g, access, address) || facts_confine(p->g, access))
		return;
	if (insn->guard != PTX_NONE)
		condition = value_of(p, insn->guard).root * (insn->guard_inverted ? -1LL : 1LL);
	if (!address.root || access->unless) {
		add_check(p, access);
		return;
	}
	for (uint32_t i = 0; i < min_u64(p->known_count, MAX_KNOWN); i++)
		if (merge(p, &p->known[i], access, address, condition))
			return;
	check = add_check(p, access);
	p->known[p->known_count++ % MAX_KNOWN] = (struct known){ check, address, condition };
}

static void mark_targets(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;

	for (uint32_t i = 0; i < func->insn_count; i++) {
		const struct ptx_operand *targets;
		uint32_t count;

		g->insn = &func->insns[i];
		g->steps[i].rule = insn_rule(g);
		targets = insn_targets(g, g->steps[i].rule, &count);
		while (count--)
			g->steps[func->labels[targets[count].index].insn].target = true;
	}
}

void plan_checks(struct pass *g)
{
	const struct ptx_func *func = g->fn->ptx;
	struct planner p = {
		.g = g,
		.values = guard_alloc(g, &g->scratch, func->reg_count, sizeof(*p.values)),
		.first_root = 1,
		.checkpoint = PTX_NONE,
	};

	g->steps = guard_alloc(g, &g->scratch, func->insn_count + 1, sizeof(*g->steps));
	mark_targets(g);
	for (; p.index < func->insn_count; p.index++) {
		const struct step *step = &g->steps[p.index];
		struct access accesses[2];
		unsigned int count;

		if (step->target) {
			p.first_root = p.roots + 1;
			p.known_count = 0;
		}
		if (step->target || (p.index && rule_may_leave(step[-1].rule))) {
			p.straight = p.index;
			p.checkpoint = PTX_NONE;
		}
		g->insn = &func->insns[p.index];
		count = insn_accesses(g, step->rule, accesses);
		for (unsigned int i = 0; i < count; i++)
			plan_access(&p, &accesses[i]);
		note_result(&p);
	}
	g->insn = NULL;
}
