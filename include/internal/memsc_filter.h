/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Works out whether a seccomp filter would let a call through, without making the call. The module
 * and the router share this. The filter's own compiled code cannot serve: it needs every input,
 * and a call in a ring has no instruction pointer.
 */
#ifndef MEMSC_FILTER_H
#define MEMSC_FILTER_H

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#ifdef __KERNEL__
#include <linux/nospec.h>
#define memsc_filter_index(index, size) array_index_nospec(index, size)
#else
#include <stdbool.h>
#include <stddef.h>
#define memsc_filter_index(index, size) (index)
#endif

#include "memsc_abi.h"

#ifdef __x86_64__
#define MEMSC_FILTER_ARCH AUDIT_ARCH_X86_64
#else
#define MEMSC_FILTER_ARCH AUDIT_ARCH_AARCH64
#endif

/* False if that word of struct seccomp_data is not known. */
static inline bool memsc_filter_input(const struct memsc_question *call, __u32 offset, __u32 *word)
{
	__u32 arg = (offset - (__u32)offsetof(struct seccomp_data, args)) / sizeof(__u64);

	if (offset == offsetof(struct seccomp_data, nr))
		*word = call->nr;
	else if (offset == offsetof(struct seccomp_data, arch))
		*word = MEMSC_FILTER_ARCH;
	else if (arg < 6 && (call->known >> arg & 1))
		*word = call->args[memsc_filter_index(arg, 6)] >> (offset % sizeof(__u64) * 8);
	else
		return false;
	return true;
}

/* False for a division by zero, which kills, and for a shift that C leaves undefined. */
static inline bool memsc_filter_compute(unsigned int operation, __u32 *value, __u32 operand)
{
	if ((operation == BPF_LSH || operation == BPF_RSH) && operand >= 32)
		return false;
	if (operation == BPF_ADD)
		*value += operand;
	else if (operation == BPF_SUB)
		*value -= operand;
	else if (operation == BPF_MUL)
		*value *= operand;
	else if (operation == BPF_DIV && operand)
		*value /= operand;
	else if (operation == BPF_AND)
		*value &= operand;
	else if (operation == BPF_OR)
		*value |= operand;
	else if (operation == BPF_XOR)
		*value ^= operand;
	else if (operation == BPF_LSH)
		*value <<= operand;
	else if (operation == BPF_RSH)
		*value >>= operand;
	else if (operation == BPF_NEG)
		*value = -*value;
	else
		return false;
	return true;
}

/* The number of instructions to skip. */
static inline __u32 memsc_filter_jump(const struct sock_filter *step, __u32 value, __u32 operand)
{
	unsigned int test = BPF_OP(step->code);
	bool taken = value & operand;

	if (test == BPF_JA)
		return step->k;
	if (test == BPF_JEQ)
		taken = value == operand;
	else if (test == BPF_JGT)
		taken = value > operand;
	else if (test == BPF_JGE)
		taken = value >= operand;
	return taken ? step->jt : step->jf;
}

/* The kernel ranks actions as signed numbers, and the lowest is the strictest. */
static inline enum memsc_verdict memsc_filter_verdict(__u32 returned)
{
	__s32 action = (__s32)(returned & SECCOMP_RET_ACTION_FULL);

	if (action == SECCOMP_RET_ALLOW)
		return MEMSC_ALLOWED;
	return action <= (__s32)SECCOMP_RET_ERRNO ? MEMSC_REFUSED : MEMSC_UNDECIDED;
}

/* Interprets @program for @call. The kernel must have accepted it as a seccomp filter. */
static inline enum memsc_verdict memsc_filter_judge(const struct sock_filter *program,
						    unsigned int length,
						    const struct memsc_question *call)
{
	__u32 a = 0, x = 0, memory[BPF_MEMWORDS] = { 0 };

	for (unsigned long at = 0; at < length; at++) {
		const struct sock_filter *step = &program[memsc_filter_index(at, length)];
		__u32 operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
		__u32 *cell = &memory[step->k % BPF_MEMWORDS];
		unsigned int kind = BPF_CLASS(step->code), mode = BPF_MODE(step->code);
		__u32 *target = kind == BPF_LD ? &a : &x;

		if (kind == BPF_JMP) {
			at += memsc_filter_jump(step, a, operand);
		} else if (kind == BPF_RET) {
			return memsc_filter_verdict(BPF_RVAL(step->code) == BPF_A ? a : step->k);
		} else if (kind == BPF_ALU) {
			if (!memsc_filter_compute(BPF_OP(step->code), &a, operand))
				return MEMSC_UNDECIDED;
		} else if (kind == BPF_ST || kind == BPF_STX) {
			*cell = kind == BPF_ST ? a : x;
		} else if (step->code == (BPF_MISC | BPF_TAX)) {
			x = a;
		} else if (step->code == (BPF_MISC | BPF_TXA)) {
			a = x;
		} else if (mode == BPF_IMM) {
			*target = step->k;
		} else if (mode == BPF_MEM) {
			*target = *cell;
		} else if (mode == BPF_LEN) {
			*target = sizeof(struct seccomp_data);
		} else if (mode != BPF_ABS || !memsc_filter_input(call, step->k, target)) {
			return MEMSC_UNDECIDED;
		}
	}
	return MEMSC_UNDECIDED;
}

#endif
