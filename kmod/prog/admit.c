// SPDX-License-Identifier: GPL-2.0
/*
 * Users without privileges choose a program's input, and share the program with each other. So it
 * must be verified as strictly as the kernel knows how, have no memory in which one user's run
 * could reach another's, and have no loop that the module cannot end.
 */
#include "admit.h"

#include <linux/capability.h>
#include <linux/filter.h>

#include "memsc_pass.h"
#include "memsc_rules.h"
#include "stream/programs.h"

s32 memsc_loop_kfunc __ro_after_init;

/* With either, the verifier lets addresses leak and does not guard against speculation. */
static bool loader_is_trusted(const struct bpf_prog *prog)
{
	return prog->aux->token || ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

/* These are verified one by one, so that nothing bounds the product of their loops. */
static bool has_global_functions(const struct bpf_prog_aux *aux)
{
	for (u32 i = 1; aux->func_info_aux && i < aux->func_info_cnt; i++)
		if (aux->func_info_aux[i].linkage != BTF_FUNC_STATIC)
			return true;
	return false;
}

static const char *judge_instructions(const struct bpf_prog *prog)
{
	s16 module = 0;

	for (u32 i = 0; i < prog->len; i++) {
		const struct bpf_insn *insn = &prog->insnsi[i];
		const char *rule = memsc_rule_against(prog->insnsi, prog->len, i);

		if (rule)
			return rule;
		if (insn->code == MEMSC_MAY_GOTO && insn[-2].imm != memsc_loop_kfunc)
			return "it has a loop that cannot be stopped";
		if (!memsc_calls_kfunc(insn))
			continue;
		/* The offset names a module. The call that is being verified is to this one. */
		module = module ?: insn->off;
		if (!insn->off || insn->off != module)
			return "it calls a kernel function that is not memsc's";
	}
	return NULL;
}

static const char *judge(const struct bpf_prog *prog)
{
	if (memsc_programs_off())
		return "programs are switched off";
	if (prog->type != BPF_PROG_TYPE_SYSCALL)
		return "it is of another type";
	if (loader_is_trusted(prog))
		return "its loader has CAP_PERFMON, CAP_SYS_ADMIN or a token; use memsc prog load";
	if (prog->len > MEMSC_PROG_MAX_INSNS)
		return "it is too long";
	if (has_global_functions(prog->aux))
		return "it has a function that is not static";
	return judge_instructions(prog);
}

/* The verifier asks this, in the loader's context, at each call of one of the module's kfuncs. */
int memsc_admit_load(const struct bpf_prog *prog, u32 kfunc_id)
{
	const char *reason = judge(prog);

	if (!reason)
		return 0;
	pr_notice_ratelimited("refused the program %s: %s\n", prog->aux->name, reason);
	return -EACCES;
}

static bool is_constant(const struct bpf_map *map)
{
	return map->map_type == BPF_MAP_TYPE_ARRAY && (map->map_flags & BPF_F_RDONLY_PROG) &&
	       READ_ONCE(map->frozen);
}

/* What can only be seen once the program is loaded. */
bool memsc_admit_open(const struct bpf_prog *prog)
{
	struct bpf_prog_aux *aux = prog->aux;
	bool fits = strstarts(aux->name, MEMSC_PROG_PREFIX) && prog->sleepable && prog->jited &&
		    !aux->max_ctx_offset;

	mutex_lock(&aux->used_maps_mutex);
	for (u32 i = 0; i < aux->used_map_cnt; i++)
		fits &= is_constant(aux->used_maps[i]);
	mutex_unlock(&aux->used_maps_mutex);
	return fits;
}
