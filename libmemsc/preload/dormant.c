// SPDX-License-Identifier: MIT
#include "dormant.h"

#include <linux/sched.h>
#include <pthread.h>
#include <string.h>

#include "channels.h"
#include "config.h"
#include "fastpath.h"
#include "fastpath_switch.h"
#include "filter_install.h"
#include "interpose.h"
#include "sends.h"
#include "stage.h"
#include "stats.h"
#include "thread.h"

/* An old glibc has it only in a program with threads. */
#pragma weak pthread_testcancel

/* Whether another library interposes too. A send that is deferred here would bypass it. */
static bool is_overridden(void)
{
	static bool known, overridden;

	if (memsc_unlikely(!__atomic_load_n(&known, __ATOMIC_ACQUIRE))) {
		__atomic_store_n(&overridden, symbols_are_overridden(), __ATOMIC_RELAXED);
		__atomic_store_n(&known, true, __ATOMIC_RELEASE);
	}
	return __atomic_load_n(&overridden, __ATOMIC_RELAXED);
}

static bool defer(const struct symbol *symbol, struct call *call, unsigned int send)
{
	bool deferring = __atomic_load_n(&memsc_deferring, __ATOMIC_RELAXED);
	long result;

	if (deferring && is_overridden()) {
		memsc_config.sends = MEMSC_SENDS_DIRECT;
		return false;
	}
	if (deferring && pthread_testcancel)
		pthread_testcancel();
	/* send() has no address, and its caller has left garbage in that register. */
	if (symbol->flags & SYMBOL_NO_ADDRESS)
		call->args[4] = 0;
	if (memsc_sends_offer(&preload_thread, send, call->args, &result) != MEMSC_DEFERRED)
		return false;
	call->result = result;
	return true;
}

/*
 * A program that looks up prctl() or syscall(), as Python's ctypes does, gets glibc's own. Only
 * a rewritten glibc would then show a filter that it installs.
 */
static void before_lookup(const char *name)
{
	if (memsc_config.sends == MEMSC_SENDS_DIRECT ||
	    (strcmp(name, "prctl") != 0 && strcmp(name, "syscall") != 0))
		return;
	stage_wake();
	if (stage_now() != STAGE_PASSING)
		memsc_config.sends = MEMSC_SENDS_DIRECT;
}

/* Out of line, so that a send saves no registers for it. */
static __attribute__((noinline)) bool watch(const struct symbol *symbol, struct call *call,
					    void *next)
{
	bool raw = symbol->nr == SYMBOL_ANY_CALL;
	long nr = raw ? call->args[0] : symbol->nr;
	const long *args = call->args + raw;

	/* The router must not make calls of its own behind a filter that it has not seen. */
	if (memsc_installs_filter(nr, args))
		return raw ? interpose_syscall(symbol, call, next) :
			     interpose_plain(symbol, call, next);
	if (symbol->flags & SYMBOL_LOOKS_UP)
		before_lookup((const char *)args[1]);
	if (nr == __NR_clone && (symbol->flags & SYMBOL_LAST_CHANCE))
		memsc_route_before_clone(&preload_thread, CLONE_THREAD);
	if (symbol->flags & SYMBOL_CLONES)
		return interpose_clone(symbol, call, next);
	if (symbol->flags & SYMBOL_CLOSES_STREAM)
		return interpose_fclose(symbol, call, next);
	memsc_hook_for_sends(&preload_thread, nr,
			     symbol->flags & SYMBOL_CLOSES_REST ? (long[6]){ args[0], ~0U } : args);
	return false;
}

static void review_if_due(const struct memsc_thread *thread)
{
	if (memsc_unlikely(thread->backoff <= 0)) {
		memsc_channels_review();
		stage_review();
	}
}

void dormant_count_call(void)
{
	if (stage_now() != STAGE_DORMANT || !thread_has_storage() || preload_thread.suspended)
		return;
	preload_thread.backoff--;
	review_if_due(&preload_thread);
}

SYMBOL_HANDLER(dormant_serve)
{
	struct memsc_thread *thread = &preload_thread;
	unsigned int send = memsc_send_call(symbol->nr);
	bool done;

	/* The fast-path test has not counted the call if it is off. */
	if (!__atomic_load_n(&memsc_fastpath_offset, __ATOMIC_RELAXED) && !thread->suspended)
		thread->backoff--;
	done = send ? defer(symbol, call, send) : watch(symbol, call, next);
	review_if_due(thread);
	return done;
}
