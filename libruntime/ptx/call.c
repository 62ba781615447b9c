// SPDX-License-Identifier: MIT
/* The operands of a call, most of which may be left out. */
#include "ptx/ptx.h"

static const struct ptx_operand *take(const struct ptx_insn *insn, unsigned int *next)
{
	return *next < insn->operand_count ? &insn->operands[(*next)++] : NULL;
}

static const struct ptx_operand *take_list(const struct ptx_insn *insn, unsigned int *next)
{
	static const struct ptx_operand empty = { .kind = PTX_OPERAND_LIST };

	if (*next < insn->operand_count && insn->operands[*next].kind == PTX_OPERAND_LIST)
		return take(insn, next);
	return &empty;
}

static const struct ptx_signature *promise(const struct ptx_module *module,
					   const struct ptx_func *func,
					   const struct ptx_operand *last)
{
	if (last && last->kind == PTX_OPERAND_LABEL) {
		const struct ptx_label *label = &func->labels[last->index];

		if (label->kind == PTX_LABEL_CALL_TARGETS)
			return &module->funcs[label->targets.items[0].index]->sig;
		return label->prototype;
	}
	if (last && last->kind == PTX_OPERAND_VAR) {
		const struct ptx_init *table = module->vars[last->index]->init;

		if (table && table->reloc_count && table->relocs[0].function)
			return &module->funcs[table->relocs[0].index]->sig;
	}
	return NULL;
}

struct ptx_call ptx_call_parts(const struct ptx_module *module, const struct ptx_func *func,
			       const struct ptx_insn *insn)
{
	unsigned int next = 0;
	struct ptx_call call;

	call.results = take_list(insn, &next);
	call.target = take(insn, &next);
	call.args = take_list(insn, &next);
	call.promise = promise(module, func, take(insn, &next));
	return call;
}
