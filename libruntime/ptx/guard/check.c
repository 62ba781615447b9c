// SPDX-License-Identifier: MIT
/*
 * The code of checks. A checkpoint compares its addresses with what is in registers, and has one
 * branch to cold code. That goes over each address with care, looks in the client's table, and
 * comes back unless there is a violation. None of it is a call, which would cost a dozen registers.
 */
#include <string.h>

#include "ptx/guard/pass.h"

#define TABLE(field) offsetof(struct guard_table, field)
#define MAILBOX(field) offsetof(struct guard_mailbox, field)
#define TICK_SHIFT 20 /* of nanoseconds */
#define RANGE_FUEL 16

static void locate_site(struct pass *g, struct guard_site *site, const struct ptx_insn *insn)
{
	const struct ptx_loc *loc = insn && insn->loc != PTX_NONE ? &g->ptx->locs[insn->loc] : NULL;
	const char *source = loc && loc->line ? ptx_file_name(g->ptx, loc->file) : NULL;
	struct guarded *result = g->result;

	site->line = insn ? insn->line : g->fn->ptx->line;
	site->source_line = source ? loc->line : 0;
	if (site->line > g->last_line) {
		site->line = 0;
		source = g->fn->ptx->name;
	}
	if (!source)
		return;
	site->source = result->site_count ? result->sites[result->site_count - 1].source : NULL;
	if (!site->source || strncmp(site->source, source, 150))
		site->source = guard_string(g, &result->arena, "%.150s", source);
}

/* Writes the code that reports @site, and returns its label. */
static uint32_t put_site(struct pass *g, struct guard_site site, const struct ptx_insn *insn,
			 const char *value, unsigned int bits)
{
	struct guarded *result = g->result;

	locate_site(g, &site, insn);
	result->sites =
		guard_grow(g, &result->arena, result->sites, result->site_count, sizeof(site));
	result->sites[result->site_count++] = site;
	put(g, "$G%u:\nmov.u32 $site, %u;\n%s $value, %s;\nbra $report;\n", ++g->labels,
	    result->site_count, bits == 64 ? "mov.b64" : "cvt.u64.u32", value);
	return g->labels;
}

void put_violation(struct pass *g, const char *predicate, enum guard_violation kind,
		   const char *value, unsigned int bits)
{
	uint32_t label;

	g->out = g->cold;
	label = put_site(g, (struct guard_site){ .kind = kind }, g->insn, value, bits);
	g->out = g->hot;
	put(g, "%s%s bra $G%u;\n", predicate ? "@" : "", predicate ?: "", label);
	g->whole_warp = false;
}

/*
 * The first thread fills in the mailbox, and only then sets the stop flag. The others wait for
 * that, so no kernel of the client can end early, and seem to have succeeded, before the host can
 * see why.
 */
void put_reporter(struct pass *g)
{
	put(g, "$report:\nld.volatile.global.u32 $w0, [$table+%zu];\n", TABLE(stop));
	put(g, "setp.ne.u32 $p0, $w0, 0;\n@$p0 exit;\n");
	put(g, "atom.global.exch.b32 $w0, [$table+%zu], 1;\n", TABLE(reporting));
	put(g, "setp.eq.u32 $p0, $w0, 0;\nld.global.u64 $d0, [$table+%zu];\n", TABLE(mailbox));
	put(g, "@$p0 st.volatile.global.u64 [$d0+%zu], $value;\n", MAILBOX(value));
	put(g, "@$p0 st.volatile.global.u32 [$d0+%zu], $tag;\n", MAILBOX(tag));
	for (size_t i = 0; i < 6; i++)
		put(g, "mov.u32 $w0, %%%s.%c;\n@$p0 st.volatile.global.u32 [$d0+%zu], $w0;\n",
		    i < 3 ? "ctaid" : "tid", "xyz"[i % 3], MAILBOX(block) + i * sizeof(uint32_t));
	put(g, "@$p0 membar.sys;\n@$p0 st.volatile.global.u32 [$d0+%zu], $site;\n", MAILBOX(site));
	put(g, "@$p0 membar.sys;\n@$p0 st.volatile.global.u32 [$table+%zu], 1;\n", TABLE(stop));
	put(g, "$reported:\nld.volatile.global.u32 $w0, [$table+%zu];\n", TABLE(stop));
	put(g, "setp.eq.u32 $p0, $w0, 0;\n@$p0 bra $reported;\nexit;\n");
}

/*
 * Reading host memory is slow, so about one thread in each millisecond does it for all. An address
 * that seems to depend on the time keeps the compiler from taking the loads out of a loop.
 */
static void put_poll(struct pass *g)
{
	uint32_t done = ++g->labels;

	put(g, "setp.ge.s32 $p0, $fuel, 0;\n@$p0 bra $G%u;\n", done);
	put(g, "mov.u32 $fuel, %d;\nmov.u32 $w2, %%globaltimer_lo;\n", GUARD_FUEL);
	put(g, "cvt.u64.u32 $d0, $w2;\nand.b64 $d0, $d0, $zero;\nadd.u64 $d0, $d0, $table;\n");
	put(g, "ld.global.cg.v2.u32 {$w0, $w1}, [$d0+%zu];\n", TABLE(stop));
	put(g, "setp.ne.u32 $p0, $w0, 0;\n@$p0 exit;\nshr.u32 $w2, $w2, %d;\n", TICK_SHIFT);
	put(g, "setp.eq.u32 $p0, $w2, $w1;\n@$p0 bra $G%u;\n", done);
	put(g, "st.global.u32 [$d0+%zu], $w2;\n", TABLE(tick));
	put(g, "ld.global.u64 $d1, [$d0+%zu];\n", TABLE(mailbox));
	put(g, "ld.global.cv.u32 $w0, [$d1+%zu];\n", MAILBOX(stop));
	put(g, "setp.ne.u32 $p0, $w0, 0;\n@$p0 st.global.u32 [$d0+%zu], 1;\n", TABLE(stop));
	put(g, "@$p0 exit;\n$G%u:\n", done);
}

/* Sets $w0 to the page of the wide @address within the device range, and $w1 to its high word. */
static void put_page(struct pass *g, const char *address)
{
	put(g, "mov.b64 {$w2, $w1}, %s;\nshf.r.clamp.b32 $w0, $w2, $w1, %d;\n", address,
	    GUARD_PAGE_SHIFT);
	put(g, "sub.u32 $w0, $w0, $base;\n");
}

/* Such an access cannot straddle the end of a space, which is a multiple of FRAME_ALIGN. */
static bool is_single(const struct check *check)
{
	const struct access *access = &check->access;

	return access->size == access->align && !check->skew && access->size <= FRAME_ALIGN &&
	       access->space != PTX_SPACE_PARAM;
}

/* Sets $p1 unless the page in @page is backed, and with @spans the one after it too. */
static void put_page_doubt(struct pass *g, const char *page, bool spans)
{
	if (spans)
		put(g, "max.u32 $w2, $size, 1;\nsub.u32 $w2, $w2, 1;\n");
	put(g, "setp.ge.u32 $p1, %s, %s;\n", page, spans ? "$w2" : "$size");
}

static void put_high_doubt(struct pass *g, const char *predicate, const char *high)
{
	put(g, "setp.ge.or.u32 %s, %s, %d, %s;\n", predicate, high, GUARD_MAX_SPAN, predicate);
}

/* Sets $w0 to where the narrow @space starts, and $w1 to its size. */
static void put_bounds(struct pass *g, enum ptx_space space)
{
	const struct ptx_signature *sig = &g->fn->ptx->sig;
	uint64_t constants = g->result->banks[GUARD_CONSTS].size;

	if (space == PTX_SPACE_SHARED)
		put(g, "mov.u32 $w0, $shared;\nmov.u32 $w1, $shared_size;\n");
	else if (space == PTX_SPACE_LOCAL)
		put(g, "mov.u32 $w0, $local;\nsub.u32 $w1, $top, $local;\n");
	else if (space == PTX_SPACE_CONST && constants)
		put(g, "mov.u32 $w0, " GUARD_CONSTANTS ";\nmov.u32 $w1, %" PRIu64 ";\n", constants);
	else if (space == PTX_SPACE_PARAM && g->fn->ptx->kernel && sig->param_count)
		put(g, "mov.u32 $w0, %s;\nmov.u32 $w1, %u;\n", sig->params[0]->name,
		    sig->param_size);
	else
		put(g, "mov.u32 $w0, 0;\nmov.u32 $w1, 0;\n");
}

/* Goes to @label if the $d1 bytes from $d0 on hold the @size at @address. Changes both. */
static void put_holds(struct pass *g, const char *address, const char *size, uint32_t label)
{
	put(g, "sub.u64 $d0, %s, $d0;\nsetp.lt.u64 $p0, $d0, $d1;\n", address);
	put(g, "sub.u64 $d1, $d1, $d0;\nsetp.ge.and.u64 $p0, $d1, %s, $p0;\n@$p0 bra $G%u;\n", size,
	    label);
}

static void put_window_holds(struct pass *g, enum ptx_space space, bool generic,
			     const char *address, const char *size, uint32_t label)
{
	put_bounds(g, space);
	put(g, "cvt.u64.u32 $d0, $w0;\ncvt.u64.u32 $d1, $w1;\n");
	if (generic)
		put(g, "cvta.%s.u64 $d0, $d0;\n", ptx_space_name(space));
	put_holds(g, address, size, label);
}

/*
 * These loads are plain. The compiler would take a loop of .volatile ones for a wait, and let the
 * lanes of the warp drift apart. So they may miss an entry that came while the kernel ran, and a
 * search that fails is made once more, after a fence has emptied the cache.
 */
static void put_table_holds(struct pass *g, const char *address, const char *size, bool writes,
			    uint32_t label, uint32_t otherwise)
{
	uint32_t next = ++g->labels, entry = ++g->labels;

	put(g, "mov.pred $p1, 0;\nmov.u64 $d2, $table;\n$G%u:\n.pragma \"nounroll\";\n", next);
	put(g, "ld.global.v2.u64 {$d0, $d1}, [$d2+%zu];\n", TABLE(ranges));
	put(g, "add.u64 $d2, $d2, %zu;\nsub.s32 $fuel, $fuel, %d;\n", sizeof(struct guard_range),
	    RANGE_FUEL);
	put(g, "setp.ne.u64 $p0, $d0, 0;\n@$p0 bra $G%u;\n@$p1 bra $G%u;\n", entry, otherwise);
	put(g, "membar.gl;\nmov.pred $p1, 1;\nmov.u64 $d2, $table;\n$G%u:\n", entry);
	if (writes)
		put(g, "and.b64 $d3, $d1, %d;\nsetp.ne.u64 $p0, $d3, 0;\n@$p0 bra $G%u;\n",
		    GUARD_READ_ONLY, next);
	else
		put(g, "and.b64 $d1, $d1, %d;\n", ~GUARD_READ_ONLY);
	put_holds(g, address, size, label);
	put(g, "bra $G%u;\n", next);
}

/* Spares the table a visit. */
static void put_device_holds(struct pass *g, const struct check *check, const char *address,
			     const char *size, uint32_t label)
{
	if (!check->access.size) {
		put(g, "mul.wide.u32 $d0, $base, %d;\nmul.wide.u32 $d1, $size, %d;\n",
		    GUARD_MAX_SPAN, GUARD_MAX_SPAN);
		put_holds(g, address, size, label);
		return;
	}
	put_page(g, address);
	put_page_doubt(g, "$w0", !is_single(check));
	put_high_doubt(g, "$p1", "$w1");
	put(g, "@!$p1 bra $G%u;\n", label);
}

static bool may_be_global(const struct access *access)
{
	return access->space == PTX_SPACE_GLOBAL ||
	       (access->space == PTX_SPACE_GENERIC && access->windows & WINDOW_GLOBAL);
}

/* The whole truth about @check at the wide @address: goes on if it is sound, and else reports it. */
static void put_careful_check(struct pass *g, const struct check *check, const char *address,
			      const char *size, uint32_t sound)
{
	const struct ptx_insn *insns = g->fn->ptx->insns;
	const struct access *access = &check->access;
	bool generic = access->space == PTX_SPACE_GENERIC;
	uint32_t wrong = ++g->labels;

	put(g, "cvt.u32.u64 $w0, %s;\nadd.u32 $w0, $w0, %u;\nand.b32 $w0, $w0, %u;\n", address,
	    check->skew, access->align - 1);
	put(g, "setp.ne.u32 $p0, $w0, 0;\n@$p0 bra $G%u;\n", wrong);
	if (!ptx_space_is_wide(access->space))
		put_window_holds(g, access->space, false, address, size, sound);
	if (generic && access->windows & WINDOW_SHARED)
		put_window_holds(g, PTX_SPACE_SHARED, true, address, size, sound);
	if (generic && access->windows & WINDOW_LOCAL)
		put_window_holds(g, PTX_SPACE_LOCAL, true, address, size, sound);
	if (may_be_global(access) && !access->writes && g->generic_params) {
		put(g, "mov.u64 $d0, $params;\ncvt.u64.u32 $d1, $params_size;\n");
		put_holds(g, address, size, sound);
	}
	if (may_be_global(access)) {
		put_device_holds(g, check, address, size, sound);
		put_table_holds(g, address, size, access->writes, sound, wrong);
	}
	put(g, "$G%u:\n", wrong);
	put_site(g,
		 (struct guard_site){
			 .kind = GUARD_BAD_ACCESS,
			 .last_line = insns[check->last].line,
			 .size = access->size,
			 .align = access->align,
			 .skew = check->skew,
			 .space = access->space,
			 .reads = access->reads,
			 .writes = access->writes,
		 },
		 &insns[check->insn], address, 64);
	put(g, "$G%u:\n", sound);
}

void put_span_check(struct pass *g, struct check check)
{
	if (!ptx_space_is_wide(check.access.space))
		put(g, "and.b64 $a0, $a0, 0xffffffff;\n");
	check.access.size = 0;
	put_careful_check(g, &check, "$a0", "$span", ++g->labels);
	g->whole_warp = false;
}

/* What holds, at the checkpoint before instruction @at, the value that @def gave to @reg. */
static struct word early_name(uint32_t reg, uint32_t def, uint32_t at)
{
	return def == PTX_NONE || def < at ? word("%%r%u", reg) : word("$h%u", def);
}

static void put_early_copies(struct pass *g, uint32_t at, uint32_t end)
{
	for (uint32_t i = at; i < end; i++) {
		const struct ptx_insn *insn = &g->fn->ptx->insns[i];

		if (!g->steps[i].early)
			continue;
		put(g, "%s $h%u", insn->form->text, i);
		for (unsigned int k = 1; k < insn->operand_count; k++) {
			const struct ptx_operand *operand = &insn->operands[k];

			put(g, ", ");
			if (operand->kind == PTX_OPERAND_REG)
				put(g, "%s",
				    early_name(operand->index, g->steps[i].defs[k - 1], at).s);
			else
				ptx_print_operand(g->ptx, g->fn->ptx, operand, g->out);
		}
		put(g, ";\n");
	}
}

/* Sets $c@number to whether the thread makes the accesses of @check. False if it always does. */
static bool put_condition(struct pass *g, const struct check *check, uint32_t number, uint32_t at)
{
	const struct ptx_insn *insn = &g->fn->ptx->insns[check->insn];
	const struct ptx_operand *unless = check->access.unless;

	if (insn->guard == PTX_NONE && !unless && !check->access.lanes)
		return false;
	if (insn->guard == PTX_NONE)
		put(g, "mov.pred $c%u, 1;\n", number);
	else
		put(g, "%s.pred $c%u, %s;\n", insn->guard_inverted ? "not" : "mov", number,
		    early_name(insn->guard, check->guard_def, at).s);
	if (check->access.lanes)
		put(g, "mov.u32 $w0, %%laneid;\nsetp.lt.and.u32 $c%u, $w0, %u, $c%u;\n", number,
		    check->access.lanes, number);
	if (unless) {
		bool flag = unless->kind == PTX_OPERAND_REG && reg_bits(g, unless->index) == 1;

		put_value(g, "$w0", 32, unless);
		put(g, "setp.%s.and.u32 $c%u, $w0, 0, $c%u;\n", flag ? "eq" : "ne", number, number);
	}
	return true;
}

static void put_narrow_doubt(struct pass *g, const struct check *check, const char *address)
{
	uint32_t size = check->access.size;

	put(g, "cvt.u32.u64 $w2, %s;\ncvt.u64.u32 %s, $w2;\n", address, address);
	put_bounds(g, check->access.space);
	if (!is_single(check))
		put(g, "max.u32 $w1, $w1, %u;\nsub.u32 $w1, $w1, %u;\n", size - 1, size - 1);
	put(g, "sub.u32 $w0, $w2, $w0;\nsetp.ge.u32 $p1, $w0, $w1;\n");
}

/* Adds what may be wrong with @check to the doubts. Those that always apply are compared together. */
static void put_quick_check(struct pass *g, const struct check *check, uint32_t number,
			    bool conditional)
{
	const struct access *access = &check->access;
	const char *furthest = is_single(check) ? "$reach" : "$far";
	struct word address = word("$a%u", number);
	bool aligned = facts_align(g, access->address, check->low + check->skew, access->align);

	if (!ptx_space_is_wide(access->space)) {
		put_narrow_doubt(g, check, address.s);
	} else if (!may_be_global(access)) {
		put(g, "mov.pred $p1, 1;\n");
	} else if (conditional) {
		put_page(g, address.s);
		put_page_doubt(g, "$w0", !is_single(check));
		put_high_doubt(g, "$p1", "$w1");
	} else {
		put_page(g, address.s);
		put(g, "max.u32 %s, %s, $w0;\nor.b32 $high, $high, $w1;\n", furthest, furthest);
		g->doubts_page[!is_single(check)] = true;
	}
	if (!aligned) {
		put(g, "cvt.u32.u64 $w2, %s;\nadd.u32 $w2, $w2, %u;\nand.b32 $w2, $w2, %u;\n",
		    address.s, check->skew % access->align, access->align - 1);
		put(g, conditional ? "setp.ne.or.u32 $p1, $w2, 0, $p1;\n"
				   : "or.b32 $askew, $askew, $w2;\n");
	}
	if (conditional)
		put(g, "and.pred $p1, $p1, $c%u;\n", number);
	if (conditional || !may_be_global(access))
		put(g, "or.pred $doubt, $doubt, $p1;\n");
}

static void put_check(struct pass *g, const struct check *check, uint32_t number, uint32_t at)
{
	const struct ptx_operand *operand = check->access.address;
	struct word address = word("$a%u", number);
	bool conditional = put_condition(g, check, number, at);
	uint32_t sound = ++g->labels;

	put_address(g, address.s, operand, check->access.space,
		    early_name(operand->index, check->address_def, at).s);
	if (check->low)
		put(g, "add.s64 %s, %s, %" PRId64 ";\n", address.s, address.s, check->low);
	put_quick_check(g, check, number, conditional);

	g->out = g->cold;
	if (conditional)
		put(g, "@!$c%u bra $G%u;\n", number, sound);
	put_careful_check(g, check, address.s, word("%u", check->access.size).s, sound);
	g->out = g->hot;
}

void put_checkpoint(struct pass *g, uint32_t index)
{
	const struct checkpoint *checkpoint = g->steps[index].checkpoint;
	uint32_t cold = ++g->labels, back = ++g->labels, end = index;

	for (uint32_t i = 0; i < checkpoint->count; i++)
		end = max_u64(end, checkpoint->checks[i]->insn);
	put_early_copies(g, index, end);
	put(g, "mov.pred $doubt, 0;\nmov.u32 $askew, 0;\nmov.u32 $high, 0;\n");
	put(g, "mov.u32 $reach, 0;\nmov.u32 $far, 0;\n");
	g->doubts_page[0] = g->doubts_page[1] = false;
	fprintf(g->cold, "$G%u:\n", cold);
	for (uint32_t i = 0; i < checkpoint->count; i++)
		put_check(g, checkpoint->checks[i], i, index);
	for (int spans = 0; spans < 2; spans++) {
		if (!g->doubts_page[spans])
			continue;
		put_page_doubt(g, spans ? "$far" : "$reach", spans);
		put(g, "or.pred $doubt, $doubt, $p1;\n");
	}
	if (checkpoint->count) {
		put(g, "shr.u32 $high, $high, %d;\nor.b32 $askew, $askew, $high;\n",
		    GUARD_PAGE_SHIFT);
		put(g, "setp.ne.or.u32 $doubt, $askew, 0, $doubt;\n");
	}
	if (checkpoint->fuel) {
		put(g, "sub.s32 $fuel, $fuel, %u;\nsetp.lt.or.s32 $doubt, $fuel, 0, $doubt;\n",
		    checkpoint->fuel);
		g->out = g->cold;
		put_poll(g);
		g->out = g->hot;
	}
	fprintf(g->cold, "bra $G%u;\n", back);
	put(g, "@$doubt bra $G%u;\n$G%u:\n", cold, back);
	g->whole_warp = false;
}
