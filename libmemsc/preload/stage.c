// SPDX-License-Identifier: MIT
#include "stage.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "asan.h"
#include "config.h"
#include "count.h"
#include "filter.h"
#include "gate.h"
#include "interpose.h"
#include "lookup.h"
#include "musl.h"
#include "policy.h"
#include "rewrite.h"
#include "rings.h"
#include "signals.h"
#include "status.h"
#include "streams.h"
#include "symbols.h"
#include "thread.h"

enum stage stage_current;

/* Where no affinity matters, a dormant library has no thread to review. */
static void set_stage(enum stage stage)
{
	bool unseen = stage == STAGE_PASSING ||
		      (stage == STAGE_DORMANT && !memsc_config.affinity_matters);
	bool direct = memsc_config.sends == MEMSC_SENDS_DIRECT;

	__atomic_store_n(&stage_current, stage, __ATOMIC_RELEASE);
	symbols_bypass[SYMBOL_TEST_BACKOFF] = unseen ? ~0UL : 0;
	symbols_bypass[SYMBOL_TEST_SENDS] = unseen && (stage == STAGE_PASSING || direct) ? ~0UL : 0;
	symbols_bypass[SYMBOL_TEST_NONE] = stage == STAGE_PASSING ? ~0UL : 0;
}

/* Returns the next stage, or STAGE_DORMANT if no method works. */
static enum stage choose_method(char **envp, bool filtered)
{
	bool forced = memsc_config.method == MEMSC_PRELOAD_REWRITE;
	const char *texts[MEMSC_SETTINGS];

	memsc_settings_find(envp, texts);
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

/* Behind a closed gate nothing is forwarded, so no signal handler can do harm. */
static void wake(char **envp)
{
	struct memsc_status status;
	unsigned long mask;
	bool inside = memsc_gate_enter_masked(&mask);
	enum stage stage = choose_method(envp, !inside || memsc_filter_present());

	/* Shows the router the handlers that were installed without its knowledge. */
	if (inside && stage != STAGE_DORMANT) {
		memsc_status_read(&status);
		memsc_signals_adopt(status.caught);
	} else if (!inside && !memsc_halted()) {
		memsc_halt(MEMSC_TRAP_NO_RING);
	}
	set_stage(stage == STAGE_DORMANT ? STAGE_PASSING : stage);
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
		set_stage(STAGE_PASSING);
		return;
	}
	/* The first environment may have been overwritten, to set the process's title. */
	environment = lookup_first("__environ", GLIBC_BASE);
	wake(environment ? *environment : NULL);
}

static bool is_to_forward(void)
{
	return !preload_thread.suspended && !memsc_policy_review(&preload_thread);
}

void stage_review(void)
{
	if (is_to_forward())
		stage_wake();
}

static void lie_dormant(void)
{
	/* Only a rewritten glibc forwards the calls of stdio. */
#ifdef __x86_64__
	if (memsc_config.affinity_matters)
		streams_watch();
#endif
	set_stage(STAGE_DORMANT);
}

/* The auxiliary vector follows the environment, from which the loader may have dropped entries. */
static bool is_secure(char **envp)
{
	const Elf64_auxv_t *entry;

	while (*envp)
		envp++;
	while (!*envp)
		envp++;
	for (entry = (const Elf64_auxv_t *)envp; entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_SECURE)
			return entry->a_un.a_val;
	return true;
}

/* It runs before every other constructor. Only glibc passes the arguments. */
__attribute__((constructor)) static void start(int argc, char **argv, char **envp)
{
	if (!lookup_self()) {
		musl_switch_loader();
		return;
	}
	asan_start();
	/* Otherwise the environment has moved, and this is a dlopen(). */
	if (envp != argv + argc + 1 || is_secure(envp)) {
		set_stage(STAGE_PASSING);
		return;
	}
	memsc_route_init(envp);
	if (!memsc_routing)
		set_stage(STAGE_PASSING);
	else if (memsc_config.method != MEMSC_PRELOAD_AUTO || memsc_counts || is_to_forward())
		wake(envp);
	else
		lie_dormant();
}

/* Unless glibc is rewritten, the router does not see the end of exit(). */
__attribute__((destructor)) static void finish(void)
{
	if (stage_now() == STAGE_INTERPOSING)
		memsc_count_report();
}
