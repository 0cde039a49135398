// SPDX-License-Identifier: MIT
/* The rules of kmod/prog/admit.c, which has no way into the verifier's log. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "cli.h"
#include "memsc_pass.h"
#include "memsc_rules.h"
#include "prog.h"

#define REFUSE(text, ...) die("%s is refused: " text, file, ##__VA_ARGS__)

static bool starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static void check_functions(const char *file, const struct btf *btf, const char *entry)
{
	for (__u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_func(type) && btf_vlen(type) != BTF_FUNC_STATIC &&
		    strcmp(name, entry) != 0 && !starts(name, "memsc_pass_"))
			REFUSE("the function %s is neither static nor memsc's", name);
	}
}

void check_object(const char *file, struct bpf_object *object, struct bpf_program *program)
{
	const struct bpf_map *map;

	if (!bpf_object__btf(object))
		REFUSE("it has no BTF; compile it with 'memsc prog build'");
	check_functions(file, bpf_object__btf(object), bpf_program__name(program));
	bpf_object__for_each_map(map, object)
		if (!(bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) || !bpf_map__is_internal(map))
			REFUSE("its users would share its maps and variables; keep state in the area");
}

void check_instructions(const char *file, struct bpf_program *program)
{
	const struct bpf_insn *insns = bpf_program__insns(program);
	long count = (long)bpf_program__insn_cnt(program);

	if (count > MEMSC_PROG_MAX_INSNS)
		REFUSE("it has %ld instructions, and the limit is %d", count, MEMSC_PROG_MAX_INSNS);
	for (long i = 0; i < count; i++) {
		const char *rule = memsc_rule_against(insns, count, i);

		if (rule)
			REFUSE("%s", rule);
	}
}
