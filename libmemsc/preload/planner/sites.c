// SPDX-License-Identifier: MIT
#include "sites.h"

#include <err.h>
#include <string.h>

#include "calls.h"
#include "numbers.h"
#include "trampoline.h"

struct planner {
	const struct code *code;
	struct plan *plan;
	FILE *listing;
	/* The site that is being planned. */
	long number;
	enum plan_need need;
	bool may_hop;
	bool may_span;
	struct trace trace;
};

static enum plan_need need_of(long number)
{
	if (number == NUMBER_VARIES || number == __NR_vfork ||
	    (memsc_traits(number) & MEMSC_T_HOOK))
		return PLAN_REQUIRED;
	return memsc_traits(number) & MEMSC_T_TRANSPARENT ? PLAN_USEFUL : PLAN_COUNTED;
}

/* The kind of fast-path test that a site gets. */
static enum plan_target entry_for(long number)
{
	if (number == NUMBER_VARIES || number == __NR_vfork || number == __NR_clone ||
	    number == __NR_clone3)
		return PLAN_TO_ENTER_ANY;
	return memsc_traits(number) & MEMSC_T_HOOK ? PLAN_TO_ENTER : PLAN_TO_ENTER_BACKOFF;
}

static void add_patch(struct planner *planner, struct insn *head, struct plan_patch *patch)
{
	if (planner->plan->count == PLAN_MAX_PATCHES)
		errx(1, "%s needs more than %d patches", planner->code->image->path,
		     PLAN_MAX_PATCHES);
	head->patched = true;
	patch->need = planner->need;
	planner->plan->patches[planner->plan->count++] = *patch;
}

static void remove_patches(struct planner *planner, unsigned int first)
{
	struct plan *plan = planner->plan;

	while (plan->count > first)
		code_at(planner->code, plan->patches[--plan->count].head)->patched = false;
}

/*
 * Whether the last five bytes of @insn can hold a jump: it is padding that
 * never runs, or a no-op that ends in an operand of that size, which is ignored.
 */
static bool has_room(const struct code *code, const struct insn *insn)
{
	const unsigned char *end = code->image->bytes + insn->address + insn->length;

	if (insn->flow != FLOW_PADDING || insn->length < PLAN_JUMP_SIZE || insn->patched)
		return false;
	if (!insn->fallen_into && !insn->jumpers && !insn->entry)
		return true;
	return insn->length >= 8 && !memcmp(end - 8, "\x0f\x1f\x84", 3);
}

/* Turns a patch of @insn into one of padding that @insn hops to. */
static bool add_hop(struct planner *planner, struct insn *insn, struct plan_patch *patch)
{
	const struct code *code = planner->code;
	long from = insn->address + PLAN_HOP_SIZE;

	for (long at = from + INT8_MIN; at <= from + INT8_MAX; at++) {
		struct insn *padding = code_at(code, at);
		long to;

		if (!padding || !has_room(code, padding))
			continue;
		to = at + padding->length - PLAN_JUMP_SIZE;
		if (to > from + INT8_MAX)
			break;
		patch->hop = insn->address;
		memcpy(patch->hop_original, patch->original, PLAN_HOP_SIZE);
		patch->head = to;
		memcpy(patch->original, code->image->bytes + to, PLAN_JUMP_SIZE);
		insn->patched = true;
		add_patch(planner, padding, patch);
		return true;
	}
	return false;
}

/*
 * Whether a jump at the trace's first instruction can also replace the second.
 * Only the first may lead there.
 */
static bool can_span(const struct trace *trace)
{
	const struct insn *first = trace->steps[trace->length - 1], *second = first + 1;

	return trace->length > 2 && first->flow == FLOW_ON && second->flow == FLOW_ON &&
	       !second->jumpers && !second->entry &&
	       first->length + second->length >= PLAN_JUMP_SIZE;
}

static bool never_returns(const struct code *code, struct insn *insn)
{
	return insn->flow == FLOW_SYSCALL && site_number(code, insn) == __NR_exit;
}

/*
 * Extends the trace backwards through @insn, along every path, until it meets
 * an instruction with room for a jump. False if some path has none.
 */
static bool cover(struct planner *planner, struct insn *insn)
{
	struct trace *trace = &planner->trace;
	struct insn *before = NULL;
	struct plan_patch patch;
	bool covered;

	if (trace->length && never_returns(planner->code, insn))
		return true;
	if (trace->length == MAX_TRACE || insn->patched)
		return false;
	trace->steps[trace->length++] = insn;
	covered = trampoline_for_trace(&patch, planner->code, trace, entry_for(planner->number));
	if (covered && insn->length >= PLAN_JUMP_SIZE) {
		add_patch(planner, insn, &patch);
	} else if (covered && planner->may_span && can_span(trace)) {
		add_patch(planner, insn, &patch);
		insn[1].patched = true;
	} else if (covered && !(planner->may_hop && trace->length > 1 &&
				insn->length >= PLAN_HOP_SIZE && add_hop(planner, insn, &patch))) {
		covered = !insn->entry;
		while ((before = insn_predecessor(insn, before)))
			covered &= cover(planner, before);
	}
	trace->length--;
	return covered;
}

/*
 * Whether @site takes its number from a structure. glibc does that only to
 * change the identity of all threads, in a program that has made one.
 */
static bool is_for_all_threads(const struct code *code, const struct insn *site)
{
	struct decoded decoded;

	for (const struct insn *at = site; at->fallen_into && at[-1].flow == FLOW_ON; at--) {
		code_decode(code, at - 1, &decoded);
		if (decoded_writes(&decoded, ZYDIS_REGISTER_RAX))
			return decoded.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
			       decoded.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			       decoded.operands[1].mem.base != ZYDIS_REGISTER_RSP &&
			       !decoded.operands[1].mem.disp.value;
	}
	return false;
}

/*
 * Unwinding from padding may fail, so hops are a last resort. A signal handler
 * that rewrites glibc could return into the middle of a jump over two
 * instructions, so that is only for code that cannot run before rewriting.
 */
static bool cover_site(struct planner *planner, struct insn *site)
{
	unsigned int earlier = planner->plan->count;

	planner->may_hop = planner->may_span = false;
	if (cover(planner, site))
		return true;
	if (planner->need == PLAN_COUNTED)
		return false;
	remove_patches(planner, earlier);
	planner->may_hop = true;
	planner->may_span = is_for_all_threads(planner->code, site);
	return cover(planner, site);
}

/*
 * From 2.41 on, cancellable calls share one function that tests the thread's
 * flag, traps and returns, and the cancellation signal acts only on a thread
 * inside it. A detour from there could miss the signal and then block for ever.
 * This returns the start of any function of that shape that ends in @site.
 */
static const struct insn *cancellable_function(const struct insn *site)
{
	const struct insn *start = site;
	int tests = 0;

	if (site[1].flow != FLOW_END)
		return NULL;
	while (!start->entry && start->fallen_into) {
		start--;
		if (start->flow == FLOW_BRANCH &&
		    (start->target < start->address || start->target > site[1].address))
			tests++;
		else if (start->flow != FLOW_ON)
			return NULL;
	}
	return tests && site[1].length == 1 && !site[2].jumpers ? start : NULL;
}

/* Patches the callers of that shared function instead, if its arguments are the known ones. */
static bool cover_cancellable(struct planner *planner, const struct insn *start,
			      const struct insn *site)
{
	/* (flag, number, six arguments) moved to the kernel's registers */
	static const char moves[] = "\x48\x89\xf0\x48\x89\xd7\x48\x89\xce"
				    "\x4c\x89\xc2\x4d\x89\xca"
				    "\x4c\x8b\x44\x24\x08\x4c\x8b\x4c\x24\x10";
	const struct code *code = planner->code;
	struct plan_patch patch;

	if (!memmem(code->image->bytes + start->address, site->address - start->address, moves,
		    sizeof(moves) - 1))
		return false;
	for (size_t i = 0; i < code->count; i++) {
		struct insn *caller = &code->insns[i];

		if (caller->target != start->address || caller->patched ||
		    caller->length != PLAN_JUMP_SIZE)
			continue;
		trampoline_for_cancellable(&patch, code, caller);
		add_patch(planner, caller, &patch);
	}
	return true;
}

static void describe(const struct planner *planner, const struct insn *site, bool covered,
		     unsigned int patches)
{
	static const char *const needs[] = { "required", "useful", "counted" };
	const char *paths = patches ? "some" : "none";

	fprintf(planner->listing, "%#x\t", site->address);
	if (planner->number == NUMBER_VARIES)
		fputs("varies", planner->listing);
	else
		fprintf(planner->listing, "%ld", planner->number);
	fprintf(planner->listing, "\t%s\t%s\n", needs[planner->need], covered ? "all" : paths);
}

/* Plans a site, if its need is the one that this pass deals with. */
static void plan_site(struct planner *planner, struct insn *site)
{
	unsigned int earlier = planner->plan->count;
	const struct insn *function = NULL;
	bool covered;

	planner->number = site_number(planner->code, site);
	if (planner->number == NUMBER_VARIES)
		function = cancellable_function(site);
	if (planner->number == __NR_rt_sigreturn ||
	    planner->need != (function ? PLAN_USEFUL : need_of(planner->number)))
		return;
	covered = function ? cover_cancellable(planner, function, site) : cover_site(planner, site);
	if (planner->listing)
		describe(planner, site, covered, planner->plan->count - earlier);
	if (!covered && planner->need == PLAN_REQUIRED)
		errx(1,
		     "%s: the router must see the system call at %#x, but there is no room for a jump before it",
		     planner->code->image->path, site->address);
}

struct plan *sites_plan(const struct code *code, FILE *listing)
{
	struct plan *plan =
		allocate(1, sizeof(*plan) + PLAN_MAX_PATCHES * sizeof(plan->patches[0]));
	struct planner planner = { .code = code, .plan = plan, .listing = listing };

	plan->magic = PLAN_MAGIC;
	memcpy(plan->build_id, code->image->build_id, PLAN_ID_SIZE);
	/* Two sites may want one head, so the greater need chooses first. */
	for (; planner.need <= PLAN_COUNTED; planner.need++)
		for (size_t i = 0; i < code->count; i++)
			if (code->insns[i].flow == FLOW_SYSCALL)
				plan_site(&planner, &code->insns[i]);
	plan->checksum = plan_checksum(plan);
	return plan;
}
