// SPDX-License-Identifier: MIT
/* What becomes of a call of an interposed function, at each stage. */
#include <errno.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <stddef.h>

#include "calls.h"
#include "config.h"
#include "dormant.h"
#include "execs.h"
#include "lookup.h"
#include "policy.h"
#include "require.h"
#include "stage.h"
#include "symbols.h"
#include "thread.h"

/* It forbids making text writable, from Linux 6.3 on. */
#define PRCTL_SET_MDWE 65

_Static_assert(SYMBOL_NR_CALLS == MEMSC_NR_CALLS && SYMBOL_T_HOOK == MEMSC_T_HOOK,
	       "symbols.h must agree with memsc_traits.h");

static long number_of(const struct symbol *symbol, const struct call *call)
{
	return symbol->nr == SYMBOL_ANY_CALL ? call->args[0] : symbol->nr;
}

/* Whether waking could be unsafe, or in vain, after this call. */
static bool is_last_chance(const struct symbol *symbol, const struct call *call)
{
	bool raw = symbol->nr == SYMBOL_ANY_CALL;
	long nr = number_of(symbol, call);
	int option = call->args[raw];

	if (symbol->flags & SYMBOL_LAST_CHANCE)
		return true;
	switch (nr) {
	case __NR_prctl:
		return option == PR_SET_SECCOMP || option == PRCTL_SET_MDWE ||
		       option == PR_SET_SYSCALL_USER_DISPATCH;
	case __NR_clone:
		return call->args[raw ? 1 : 2] & CLONE_VM;
	case __NR_clone3:
	case __NR_seccomp:
		return true;
	case __NR_rt_sigaction:
#ifdef __NR_dup2
	case __NR_dup2:
#endif
	case __NR_dup3:
	case __NR_close_range:
	case __NR_execve:
	case __NR_execveat:
	case __NR_exit:
	case __NR_exit_group:
	case __NR_setrlimit:
	case __NR_prlimit64:
		return false;
	/* The other hooks may hide /dev/memsc. Only --spin-cpus makes it worth waking before them. */
	default:
		return memsc_config.has_spin_cpus && (memsc_traits(nr) & MEMSC_T_HOOK);
	}
}

/* Makes the call first, since the review needs the new affinity. */
static void set_affinity(struct call *call, long (*next)(long, long, long, long))
{
	call->result = next(call->args[0], call->args[1], call->args[2], call->args[3]);
	memsc_policy_moved(&preload_thread);
	if (stage_now() == STAGE_DORMANT && preload_thread.mode != MEMSC_MODE_TRAP)
		stage_wake();
}

static void check_requirements(const struct symbol *symbol, const struct call *call)
{
	execs_check(symbol, call);
	if (memsc_config.threads && symbol->nr == __NR_clone &&
	    (symbol->flags & SYMBOL_LAST_CHANCE))
		memsc_require_unmet(MEMSC_UNMET_GLIBC_THREADS);
}

/* Called by a stub whose fast-path test has failed. Returns where to go on, or null if it is done. */
void *symbols_dispatch(unsigned int index, struct call *call)
{
	const struct symbol *symbol = &symbols[index];
	void *next = __atomic_load_n(&symbols_next[index], __ATOMIC_RELAXED);

	if (memsc_unlikely(!next)) {
		next = lookup_next(symbol_field(&symbol->name), symbol_field(&symbol->version));
		__atomic_store_n(&symbols_next[index], next, __ATOMIC_RELAXED);
	}
	if (memsc_unlikely(!next)) {
		/* Not even errno is within reach before the library is relocated. */
		if (lookup_self())
			errno = ENOSYS;
		call->result = -1;
		return NULL;
	}
	if (memsc_unlikely(!thread_has_storage()))
		return next;
	if (memsc_unlikely(memsc_require_watching))
		check_requirements(symbol, call);
	if (memsc_config.affinity_matters && stage_now() != STAGE_PASSING) {
		if (number_of(symbol, call) == __NR_sched_setaffinity) {
			set_affinity(call, next);
			return NULL;
		}
		if (stage_now() == STAGE_DORMANT && is_last_chance(symbol, call))
			stage_wake();
	}
	/* dormant_serve() may wake the library, and the call must then be interposed like any later one. */
	if (stage_now() == STAGE_DORMANT && dormant_serve(symbol, call, next))
		return NULL;
	if (stage_now() == STAGE_INTERPOSING && symbol->handler &&
	    ((symbol_handler *)symbol_field(&symbol->handler))(symbol, call, next))
		return NULL;
	return next;
}
