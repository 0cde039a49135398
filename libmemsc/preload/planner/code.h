/* SPDX-License-Identifier: MIT */
/* A library's instructions, and the ways in which control reaches each. */
#ifndef MEMSC_PLANNER_CODE_H
#define MEMSC_PLANNER_CODE_H

#include <Zydis/Zydis.h>

#include "image.h"

enum flow {
	FLOW_ON,
	FLOW_PADDING,
	FLOW_SYSCALL,
	FLOW_CALL,
	FLOW_BRANCH, /* conditional */
	FLOW_JUMP,
	FLOW_END,
};

struct insn {
	uint32_t address;
	uint32_t target; /* of a direct call or jump; else zero */
	uint8_t length;
	uint8_t flow;
	bool entry; /* reached in a way that cannot be followed back */
	bool fallen_into;
	bool patched;
	struct insn *jumpers; /* those that jump here, linked by next_jumper */
	struct insn *next_jumper;
};

struct code {
	const struct image *image;
	ZydisDecoder decoder;
	struct insn *insns;
	size_t count;
};

struct decoded {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Exits with a message if a system call may hide in what it cannot decode. */
void code_read(struct code *code, const struct image *image);

void code_decode(const struct code *code, const struct insn *insn, struct decoded *decoded);

/* The instruction that starts at @address, or null. */
struct insn *code_at(const struct code *code, uint64_t address);

/* The 64-bit register that holds @part. */
ZydisRegister whole_register(ZydisRegister part);

/* Whether a function must preserve the 64-bit register @reg for its caller. */
bool register_is_preserved(ZydisRegister reg);

/* Whether any part of the 64-bit register @reg may change. */
bool decoded_writes(const struct decoded *decoded, ZydisRegister reg);

/* The predecessor of @insn that follows @last, or with null the first. */
struct insn *insn_predecessor(struct insn *insn, const struct insn *last);

#endif
