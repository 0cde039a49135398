/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The instructions that an eBPF program may not have. The module enforces this while the verifier
 * runs, and `memsc prog load` explains it beforehand. Needs <linux/bpf.h>.
 */
#ifndef MEMSC_RULES_H
#define MEMSC_RULES_H

/* BPF_JCOND, which older headers lack. */
#define MEMSC_MAY_GOTO (BPF_JMP | 0xe0)

/* Whether a program may call this BPF helper. Neither of the two takes a pointer. */
static inline int memsc_helper_is_listed(int id)
{
	return id == BPF_FUNC_ktime_get_ns || id == BPF_FUNC_get_prandom_u32;
}

static inline int memsc_calls_kfunc(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_KFUNC_CALL;
}

/*
 * Every loop has a may_goto, which must be reached only if memsc_pass_loop() has just allowed it:
 *
 *	call memsc_pass_loop; if r0 == 0 goto ...; may_goto ...
 */
static inline int memsc_loop_is_guarded(const struct bpf_insn *insns, long at)
{
	return at >= 2 && memsc_calls_kfunc(&insns[at - 2]) &&
	       insns[at - 1].code == (BPF_JMP | BPF_JEQ | BPF_K) &&
	       insns[at - 1].dst_reg == BPF_REG_0 && !insns[at - 1].imm;
}

static inline int memsc_jumps_past_guard(const struct bpf_insn *insns, long count, long at)
{
	const struct bpf_insn *insn = &insns[at];
	int is_long = insn->code == (BPF_JMP32 | BPF_JA);
	long target = at + 1 + (is_long ? insn->imm : insn->off);

	if ((BPF_CLASS(insn->code) != BPF_JMP && BPF_CLASS(insn->code) != BPF_JMP32) ||
	    BPF_OP(insn->code) == BPF_CALL || BPF_OP(insn->code) == BPF_EXIT)
		return 0;
	if (insn->code == (BPF_JMP | BPF_JA | BPF_X) || target < 0 || target >= count)
		return 1;
	return insns[target].code == MEMSC_MAY_GOTO ||
	       (target + 1 < count && insns[target + 1].code == MEMSC_MAY_GOTO);
}

/* Why an instruction is refused, or NULL. Calls of kernel functions are checked elsewhere. */
static inline const char *memsc_rule_against(const struct bpf_insn *insns, long count, long at)
{
	const struct bpf_insn *insn = &insns[at];

	if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
	    !memsc_helper_is_listed(insn->imm))
		return "it calls a BPF helper other than those for memsc_clock() and memsc_random()";
	if ((insn->code == MEMSC_MAY_GOTO && !memsc_loop_is_guarded(insns, at)) ||
	    memsc_jumps_past_guard(insns, count, at))
		return "it has a loop that cannot be stopped; use memsc_for()";
	/* memsc_view() can give an unaligned pointer, which the verifier does not know. */
	if (BPF_CLASS(insn->code) == BPF_STX && BPF_MODE(insn->code) == BPF_ATOMIC)
		return "it has an atomic operation";
	if (BPF_CLASS(insn->code) == BPF_LD && insn->src_reg &&
	    insn->src_reg != BPF_PSEUDO_MAP_VALUE)
		return "it takes the address of a map, a function or a variable of the kernel";
	return NULL;
}

#endif
