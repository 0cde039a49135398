// SPDX-License-Identifier: MIT
#include "trampoline.h"

#include <string.h>

struct writer {
	struct plan_patch *patch;
	size_t length;
	size_t fixups;
	bool failed;
	bool has_saved_register;
};

static void put(struct writer *writer, const void *bytes, size_t size)
{
	if (writer->length + size > PLAN_CODE_SIZE) {
		writer->failed = true;
		return;
	}
	memcpy(writer->patch->code + writer->length, bytes, size);
	writer->length += size;
}

/* @rest bytes of the same instruction follow the displacement. */
static void put_displacement(struct writer *writer, enum plan_target target, uint32_t address,
			     size_t rest)
{
	int32_t value = address - (writer->length + sizeof(value) + rest);

	if (writer->fixups == PLAN_MAX_FIXUPS) {
		writer->failed = true;
		return;
	}
	writer->patch->fixups[writer->fixups++] = (struct plan_fixup){ writer->length, target };
	put(writer, &value, sizeof(value));
}

static void put_jump(struct writer *writer, enum plan_target target)
{
	put(writer, &(uint8_t){ PLAN_OPCODE_JUMP }, 1);
	put_displacement(writer, target, 0, 0);
}

/* Jumps to @target with an address of libc's in %rcx. */
static void put_exit(struct writer *writer, uint32_t address, enum plan_target target)
{
	static const char lea_rcx[] = { 0x48, 0x8d, 0x0d };

	put(writer, lea_rcx, sizeof(lea_rcx));
	put_displacement(writer, PLAN_TO_LIBC, address, 0);
	put_jump(writer, target);
}

/* The copy of a branch leaves the trace for the original code. */
static void put_branch(struct writer *writer, const struct insn *insn,
		       const struct decoded *decoded, const struct insn *next)
{
	uint8_t family = decoded->info.opcode & 0xf0;
	uint8_t opcode[] = { 0x0f, 0x80 | (decoded->info.opcode & 0x0f) };
	uint32_t away = insn->target;

	/* The others are loop, jrcxz and xbegin, which have no opposite. */
	if (family != 0x70 && family != 0x80)
		writer->failed = true;
	if (next->address == insn->target) {
		opcode[1] ^= 1;
		away = insn->address + insn->length;
	}
	put(writer, opcode, sizeof(opcode));
	put_displacement(writer, PLAN_TO_LIBC, away, 0);
}

/*
 * The unwinder takes a whole trampoline for its head. That holds while the
 * stack pointer stays put, and no register is saved and then reused.
 */
static bool keeps_frame(struct writer *writer, const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;

	if (decoded_writes(decoded, ZYDIS_REGISTER_RSP))
		return false;
	for (int reg = ZYDIS_REGISTER_RAX; reg <= ZYDIS_REGISTER_R15; reg++)
		if (writer->has_saved_register && register_is_preserved(reg) &&
		    decoded_writes(decoded, reg))
			return false;
	if (decoded->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    register_is_preserved(operands[1].reg.value))
		writer->has_saved_register = true;
	return true;
}

static void put_copy(struct writer *writer, const struct code *code, const struct insn *insn,
		     const struct insn *next)
{
	const unsigned char *bytes = code->image->bytes + insn->address;
	struct decoded decoded;
	size_t before, rest;

	if (insn->flow == FLOW_JUMP || insn->flow == FLOW_PADDING)
		return;
	code_decode(code, insn, &decoded);
	if (insn->flow == FLOW_BRANCH) {
		put_branch(writer, insn, &decoded, next);
		return;
	}
	if (insn->flow != FLOW_ON || insn->target || !keeps_frame(writer, &decoded)) {
		writer->failed = true;
		return;
	}
	if (!(decoded.info.attributes & ZYDIS_ATTRIB_IS_RELATIVE)) {
		put(writer, bytes, insn->length);
		return;
	}
	before = decoded.info.raw.disp.offset;
	rest = insn->length - before - sizeof(int32_t);
	put(writer, bytes, before);
	put_displacement(writer, PLAN_TO_LIBC,
			 insn->address + insn->length + decoded.info.raw.disp.value, rest);
	put(writer, bytes + insn->length - rest, rest);
}

static struct writer begin(struct plan_patch *patch, const struct code *code,
			   const struct insn *head)
{
	*patch = (struct plan_patch){ .head = head->address,
				      .unwind_to = head->address,
				      .opcode = PLAN_OPCODE_JUMP };
	memcpy(patch->original, code->image->bytes + head->address, PLAN_JUMP_SIZE);
	return (struct writer){ .patch = patch };
}

/* `syscall` destroys %rcx and %r11, so both are free at a site. */
bool trampoline_for_trace(struct plan_patch *patch, const struct code *code,
			  const struct trace *trace, enum plan_target entry)
{
	/* The address after the 12 bytes of the exit that follows. */
	static const char lea_r11[] = { 0x4c, 0x8d, 0x1d, 12, 0, 0, 0 };
	const struct insn *site = trace->steps[0];
	struct writer writer = begin(patch, code, trace->steps[trace->length - 1]);

	for (size_t i = trace->length - 1; i > 0; i--)
		put_copy(&writer, code, trace->steps[i], trace->steps[i - 1]);
	if (entry == PLAN_TO_ENTER_ANY)
		put(&writer, lea_r11, sizeof(lea_r11));
	put_exit(&writer, site->address, entry);
	if (entry == PLAN_TO_ENTER_ANY) {
		put(&writer, code->image->bytes + site->address, site->length);
		put_exit(&writer, site->address + site->length, PLAN_TO_VFORK_RETURN);
	}
	return !writer.failed;
}

void trampoline_for_cancellable(struct plan_patch *patch, const struct code *code,
				const struct insn *caller)
{
	struct writer writer = begin(patch, code, caller);

	if (caller->flow == FLOW_CALL)
		patch->opcode = PLAN_OPCODE_CALL;
	patch->unwind_to = caller->target;
	put_jump(&writer, PLAN_TO_CANCELLABLE);
}
