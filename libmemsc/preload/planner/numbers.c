// SPDX-License-Identifier: MIT
#include "numbers.h"

#define MAX_QUESTIONS 4096

/* What does this register hold just before this instruction? */
struct question {
	struct insn *insn;
	ZydisRegister reg;
};

struct search {
	const struct code *code;
	struct question questions[MAX_QUESTIONS];
	size_t count;
	long number;
};

/* This and the next two return false once the number is known to vary. */
static bool ask(struct search *search, struct insn *insn, ZydisRegister reg)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->questions[i].insn == insn && search->questions[i].reg == reg)
			return true;
	if (insn->entry || search->count == MAX_QUESTIONS)
		return false;
	search->questions[search->count++] = (struct question){ insn, reg };
	return true;
}

static bool answer(struct search *search, long number)
{
	if (number < 0 || (search->number != NUMBER_VARIES && search->number != number))
		return false;
	search->number = number;
	return true;
}

static bool step_back(struct search *search, struct insn *insn, ZydisRegister reg)
{
	const ZydisDecodedOperand *to, *from;
	struct decoded decoded;

	if (insn->flow == FLOW_CALL && !register_is_preserved(reg))
		return false;
	if (insn->flow == FLOW_SYSCALL && reg == ZYDIS_REGISTER_RAX)
		return false;
	code_decode(search->code, insn, &decoded);
	if (!decoded_writes(&decoded, reg))
		return ask(search, insn, reg);

	to = &decoded.operands[0];
	from = &decoded.operands[1];
	if (decoded.info.operand_count_visible != 2 || to->size < 32)
		return false;
	if (decoded.info.mnemonic == ZYDIS_MNEMONIC_XOR)
		return from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       from->reg.value == to->reg.value && answer(search, 0);
	if (decoded.info.mnemonic != ZYDIS_MNEMONIC_MOV)
		return false;
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return answer(search, from->imm.value.s);
	return from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ask(search, insn, whole_register(from->reg.value));
}

long site_number(const struct code *code, struct insn *site)
{
	struct search search = { .code = code, .number = NUMBER_VARIES };

	if (!ask(&search, site, ZYDIS_REGISTER_RAX))
		return NUMBER_VARIES;
	for (size_t i = 0; i < search.count; i++) {
		const struct question *question = &search.questions[i];
		struct insn *before = NULL;

		while ((before = insn_predecessor(question->insn, before)))
			if (!step_back(&search, before, question->reg))
				return NUMBER_VARIES;
	}
	return search.number;
}
