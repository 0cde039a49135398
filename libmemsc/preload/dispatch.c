// SPDX-License-Identifier: MIT
/* What becomes of a call of an interposed function, at each stage. */
#include <errno.h>
#include <linux/prctl.h>
#include <stddef.h>

#include "calls.h"
#include "lookup.h"
#include "stage.h"
#include "symbols.h"
#include "thread.h"

/* It forbids making text writable, from Linux 6.3 on. */
#define PRCTL_SET_MDWE 65

unsigned long symbols_pass_counted, symbols_pass_all;

static const void *follow(const int32_t *offset)
{
	return (const char *)offset + *offset;
}

bool symbols_are_contested(void)
{
	const struct link_map *self = lookup_self(), *libc = lookup_libc();

	for (const struct symbol *symbol = symbols; libc && symbol < symbols_end; symbol++) {
		const char *name = follow(&symbol->name), *version = follow(&symbol->version);

		if (symbol->handler && lookup_next(name, version) != lookup_in(libc, name, version))
			return true;
		if (symbol->nr == __NR_rt_sigaction &&
		    lookup_first(name, version) != lookup_in(self, name, version))
			return true;
	}
	return !libc;
}

/* Whether waking could be unsafe, or in vain, after this system call. */
static bool is_last_chance(long nr, long first_argument)
{
	switch (nr) {
	case __NR_prctl:
		return (int)first_argument == PR_SET_SECCOMP ||
		       (int)first_argument == PRCTL_SET_MDWE ||
		       (int)first_argument == PR_SET_SYSCALL_USER_DISPATCH;
	case __NR_rt_sigaction:
#ifdef __NR_dup2
	case __NR_dup2:
#endif
	case __NR_dup3:
	case __NR_close_range:
	case __NR_exit:
	case __NR_exit_group:
		return false;
	default:
		return memsc_traits(nr) & MEMSC_T_HOOK;
	}
}

static bool is_urgent(const struct symbol *symbol, const struct call *call)
{
	if (symbol->nr == SYMBOL_ANY_CALL)
		return is_last_chance(call->args[0], call->args[1]);
	return (symbol->flags & SYMBOL_WAKES) || is_last_chance(symbol->nr, call->args[0]);
}

void *symbols_dispatch(unsigned int index, struct call *call)
{
	const struct symbol *symbol = &symbols[index];
	void *next = __atomic_load_n(&symbols_next[index], __ATOMIC_RELAXED);

	if (memsc_unlikely(!next)) {
		next = lookup_next(follow(&symbol->name), follow(&symbol->version));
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
	if (stage_now() == STAGE_DORMANT)
		stage_count(is_urgent(symbol, call));
	if (stage_now() == STAGE_INTERPOSING && symbol->handler &&
	    ((symbol_handler *)follow(&symbol->handler))(symbol, call, next))
		return NULL;
	return next;
}
