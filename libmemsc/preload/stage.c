// SPDX-License-Identifier: MIT
#include "stage.h"

#include <unistd.h>

#include "config.h"
#include "count.h"
#include "gate.h"
#include "interpose.h"
#include "lookup.h"
#include "require.h"
#include "rewrite.h"
#include "signals.h"
#include "status.h"
#include "symbols.h"
#include "thread.h"

enum stage stage_current;

/* Stubs need not count calls in a dormant library, unless threads are reviewed for their CPUs. */
void stage_set(enum stage stage)
{
	bool unseen = stage == STAGE_PASSING ||
		      (stage == STAGE_DORMANT && !memsc_config.affinity_matters);
	bool direct = memsc_config.sends == MEMSC_SENDS_DIRECT;

	__atomic_store_n(&stage_current, stage, __ATOMIC_RELEASE);
	symbols_bypass[SYMBOL_TEST_BACKOFF] = unseen ? ~0UL : 0;
	symbols_bypass[SYMBOL_TEST_SENDS] = unseen && (stage == STAGE_PASSING || direct) ? ~0UL : 0;
	symbols_bypass[SYMBOL_TEST_NONE] =
		stage == STAGE_PASSING && !memsc_require_watching ? ~0UL : 0;
}

/* Returns the next stage, or STAGE_DORMANT if no method works. */
static enum stage choose_method(char **envp, bool filtered)
{
	bool forced = memsc_config.method == MEMSC_PRELOAD_REWRITE;
	const char *texts[MEMSC_SETTINGS];

	memsc_config_find(envp, texts);
	if (forced && memsc_filters_verdict(MEMSC_FOR_REWRITING) == MEMSC_REFUSED)
		memsc_config_fail(MEMSC_SET_PRELOAD, "rewrite",
				  "a seccomp filter forbids writable code");
	/* A filter may kill a program that asks for writable code. */
	if (forced || (memsc_config.method == MEMSC_PRELOAD_AUTO && !filtered)) {
		const char *problem = rewrite_libc(memsc_counts, texts[MEMSC_SET_PLANS]);

		if (!problem)
			return STAGE_PASSING;
		if (forced)
			memsc_config_fail(MEMSC_SET_PRELOAD, "rewrite", problem);
	}
	return interpose_start() ? STAGE_INTERPOSING : STAGE_DORMANT;
}

/* If the gate is closed, signals stay unblocked and handlers get no stubs, but nothing is forwarded. */
void stage_start_serving(char **envp)
{
	unsigned long mask;
	bool inside = memsc_gate_enter_masked(&mask);
	enum stage stage = choose_method(envp, !inside || memsc_filter_present());

	/* Shows the router the handlers that were installed without its knowledge. */
	if (inside && stage != STAGE_DORMANT)
		memsc_signals_adopt(memsc_status_read().caught);
	else if (!inside && !memsc_halted())
		memsc_halt(MEMSC_TRAP_NO_RING);
	stage_set(stage == STAGE_DORMANT ? STAGE_PASSING : stage);
	if (inside)
		memsc_gate_leave_masked(mask);
}

void stage_wake(void)
{
	enum stage dormant = STAGE_DORMANT;
	char ***environment;

	/* A vfork child would wake its parent, with its own descriptors. */
	if (preload_thread.suspended ||
	    !__atomic_compare_exchange_n(&stage_current, &dormant, STAGE_WAKING, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return;
	if (memsc_access(MEMSC_DEVICE, F_OK)) {
		stage_set(STAGE_PASSING);
		return;
	}
	/* The first environment may have been overwritten, to set the process's title. */
	environment = lookup_first("__environ", GLIBC_BASE);
	stage_start_serving(environment ? *environment : NULL);
}

void stage_review(void)
{
	if (thread_is_to_forward())
		stage_wake();
}
