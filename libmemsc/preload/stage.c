// SPDX-License-Identifier: MIT
#include "stage.h"

#include <signal.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "config.h"
#include "count.h"
#include "interpose.h"
#include "lookup.h"
#include "musl.h"
#include "options.h"
#include "rewrite.h"
#include "status.h"
#include "symbols.h"
#include "thread.h"

/* About as many calls as take the time that waking does. */
#define DORMANT_CALLS 256

enum stage stage_current;
static unsigned int calls;

static void set_stage(enum stage stage)
{
	__atomic_store_n(&stage_current, stage, __ATOMIC_RELEASE);
	if (stage >= STAGE_INTERPOSING)
		symbols_pass_counted = ~0UL;
	if (stage == STAGE_PASSING)
		symbols_pass_all = ~0UL;
}

/* A filter may kill a program that asks for writable code. */
static bool is_filtered(void)
{
	struct memsc_status status;

	memsc_status_read(&status);
	return status.filtered;
}

static enum stage choose_method(const struct options *options)
{
	bool forced = options->method == METHOD_REWRITE;

	if (forced || (options->method == METHOD_AUTO && !is_filtered())) {
		const char *problem = rewrite_libc(memsc_counts, options->plans);

		if (!problem)
			return STAGE_PASSING;
		if (forced)
			memsc_config_fail("MEMSC_PRELOAD", "rewrite", problem);
	}
	return interpose_start() ? STAGE_INTERPOSING : STAGE_PASSING;
}

static void wake(const struct options *options, char **envp)
{
	unsigned long all = ~0UL, mask;

	memsc_route_init(envp, MEMSC_HOST_LATE);
	if (!memsc_routing ||
	    memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(all))) {
		set_stage(STAGE_PASSING);
		return;
	}
	set_stage(choose_method(options));
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
}

/* The process started without options, and what it has set since is for its children. */
static void wake_late(void)
{
	char ***environment = lookup_first("__environ", GLIBC_BASE);
	struct options options = { 0 };
	char *no_variables = NULL;

	if (memsc_access(MEMSC_DEVICE, F_OK)) {
		set_stage(STAGE_PASSING);
		return;
	}
	options.plans = options_find(environment ? *environment : NULL, "MEMSC_PLANS");
	wake(&options, &no_variables);
}

void stage_count(bool urgent)
{
	enum stage dormant = STAGE_DORMANT;

	/* A vfork child would wake its parent, with its own descriptors. */
	if (preload_thread.suspended)
		return;
	if (__atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED) < DORMANT_CALLS && !urgent)
		return;
	if (__atomic_compare_exchange_n(&stage_current, &dormant, STAGE_WAKING, false,
					__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		wake_late();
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
	struct options options;

	if (!lookup_self()) {
		musl_switch_loader();
		return;
	}
	/* Otherwise the environment has moved, and this is a dlopen(). */
	if (envp != argv + argc + 1 || is_secure(envp)) {
		set_stage(STAGE_PASSING);
		return;
	}
	options = options_read(envp);
	if (options.eager)
		wake(&options, envp);
	else
		set_stage(STAGE_DORMANT);
}

/* Unless glibc is rewritten, the router does not see the end of exit(). */
__attribute__((destructor)) static void finish(void)
{
	if (stage_now() == STAGE_INTERPOSING)
		memsc_count_report();
}
