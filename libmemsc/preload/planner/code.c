// SPDX-License-Identifier: MIT
#include "code.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static bool decode_at(const struct code *code, uint32_t address, struct decoded *decoded)
{
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, code->image->bytes + address,
						   code->image->text_end - address, &decoded->info,
						   decoded->operands));
}

void code_decode(const struct code *code, const struct insn *insn, struct decoded *decoded)
{
	if (!decode_at(code, insn->address, decoded))
		abort();
}

static int compare_address(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct insn *insn = element;

	return (address > insn->address) - (address < insn->address);
}

struct insn *code_at(const struct code *code, uint64_t address)
{
	return bsearch(&address, code->insns, code->count, sizeof(*code->insns), compare_address);
}

ZydisRegister whole_register(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

bool register_is_preserved(ZydisRegister reg)
{
	return reg == ZYDIS_REGISTER_RBX || reg == ZYDIS_REGISTER_RBP ||
	       (reg >= ZYDIS_REGISTER_R12 && reg <= ZYDIS_REGISTER_R15);
}

bool decoded_writes(const struct decoded *decoded, ZydisRegister reg)
{
	for (int i = 0; i < decoded->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    whole_register(operand->reg.value) == reg)
			return true;
	}
	return false;
}

struct insn *insn_predecessor(struct insn *insn, const struct insn *last)
{
	if (!last)
		return insn->fallen_into ? insn - 1 : insn->jumpers;
	if (insn->fallen_into && last == insn - 1)
		return insn->jumpers;
	return last->next_jumper;
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_END;
	default:
		return info->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_ON;
	}
}

static void add_insn(struct code *code, uint32_t address, const ZydisDecodedInstruction *info)
{
	struct insn *insn = &code->insns[code->count++];

	insn->address = address;
	insn->length = info->length;
	insn->flow = flow_of(info);
	if (info->raw.imm[0].is_relative)
		insn->target = address + info->length + info->raw.imm[0].value.s;
}

/*
 * Decodes from @at to the function that starts at @end, and returns where to go
 * on. The gaps between sections are zeros, and the description of the signal
 * trampoline starts inside its padding, so both may straddle @end.
 */
static uint32_t sweep(struct code *code, uint32_t at, uint32_t end)
{
	const unsigned char *bytes = code->image->bytes;
	struct decoded decoded;

	while (at < end && decode_at(code, at, &decoded) &&
	       (at + decoded.info.length <= end || flow_of(&decoded.info) == FLOW_PADDING)) {
		add_insn(code, at, &decoded.info);
		at += decoded.info.length;
	}
	if (at >= end)
		return at;
	if (memmem(bytes + at, end - at, "\x0f\x05", 2))
		errx(1, "%s: cannot decode the instruction at %#x", code->image->path, at);
	return end;
}

static void mark_entry(struct code *code, uint64_t address)
{
	struct insn *insn = code_at(code, address);

	if (insn)
		insn->entry = true;
}

/* Any address that is loaded may be code, or a switch's table of offsets. */
static void mark_indirect_targets(struct code *code, const struct insn *insn)
{
	const struct image *image = code->image;
	struct decoded decoded;
	uint64_t table;
	int32_t offset;

	code_decode(code, insn, &decoded);
	if (decoded.info.mnemonic != ZYDIS_MNEMONIC_LEA ||
	    decoded.operands[1].mem.base != ZYDIS_REGISTER_RIP)
		return;
	table = (uint32_t)(insn->address + insn->length + decoded.info.raw.disp.value);
	mark_entry(code, table);
	for (uint64_t at = table; at + sizeof(offset) <= image->size; at += sizeof(offset)) {
		memcpy(&offset, image->bytes + at, sizeof(offset));
		if (!code_at(code, table + offset))
			break;
		mark_entry(code, table + offset);
	}
}

static void link_jumps(struct code *code)
{
	for (size_t i = 0; i < code->count; i++) {
		struct insn *insn = &code->insns[i];
		struct insn *target = insn->target ? code_at(code, insn->target) : NULL;

		if (insn->flow == FLOW_ON)
			mark_indirect_targets(code, insn);
		if (!target)
			continue;
		if (insn->flow == FLOW_CALL) {
			target->entry = true;
		} else if (target != insn + 1 || insn->flow == FLOW_JUMP) {
			insn->next_jumper = target->jumpers;
			target->jumpers = insn;
		}
	}
}

static void link_neighbours(struct code *code)
{
	bool falls = false;

	for (size_t i = 0; i < code->count; i++) {
		struct insn *insn = &code->insns[i];
		bool reached;

		insn->fallen_into = falls && insn[-1].address + insn[-1].length == insn->address;
		reached = insn->fallen_into || insn->jumpers || insn->entry;
		/* Such as a landing pad, which only the unwinder knows of. */
		if (!reached && insn->flow != FLOW_PADDING)
			reached = insn->entry = true;
		falls = reached && insn->flow != FLOW_JUMP && insn->flow != FLOW_END;
	}
}

void code_read(struct code *code, const struct image *image)
{
	uint32_t at = image->text_start;

	*code = (struct code){ .image = image };
	ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	code->insns = allocate(image->text_end - at, sizeof(*code->insns));
	for (size_t i = 0; i < image->function_count; i++)
		if (image->functions[i] < image->text_end)
			at = sweep(code, at, image->functions[i]);
	sweep(code, at, image->text_end);

	for (size_t i = 0; i < image->function_count; i++)
		mark_entry(code, image->functions[i]);
	link_jumps(code);
	link_neighbours(code);
}
