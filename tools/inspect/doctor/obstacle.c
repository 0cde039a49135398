// SPDX-License-Identifier: MIT
#include "obstacle.h"

#include "cli.h"
#include "stats.h"

static const char *const topics[MEMSC_OUTCOMES] = {
	[MEMSC_BOUNCE_SECCOMP] = "seccomp",  [MEMSC_BOUNCE_TRACED] = "tracer",
	[MEMSC_BOUNCE_AUDIT] = "audit",	     [MEMSC_BOUNCE_DISABLED] = "module",
	[MEMSC_BOUNCE_NO_WORKER] = "limits", [MEMSC_TRAP_NO_RING] = "limits",
};

const char *obstacle_fix(unsigned int outcome)
{
	switch (outcome) {
	case MEMSC_BOUNCE_SECCOMP:
		return "let the filter allow those calls and memsc's own; see \"Seccomp\" in memsc-compatibility(7)";
	case MEMSC_BOUNCE_TRACED:
		return "detach the debugger or strace";
	case MEMSC_BOUNCE_AUDIT:
		return "if policy allows, delete the system call rules that 'sudo auditctl -l' lists";
	case MEMSC_BOUNCE_PKEYS:
		return "turn off the program's use of pkey_alloc";
	case MEMSC_BOUNCE_DISABLED:
		return "echo Y | sudo tee /sys/module/memsc/parameters/enabled";
	case MEMSC_BOUNCE_CALL:
		return "take the calls out of /sys/module/memsc/parameters/deny";
	case MEMSC_BOUNCE_NO_WORKER:
		return "raise RLIMIT_NPROC, the cgroup's pids.max or the module's user_workers; see \"Limits of the process\" in memsc(7)";
	case MEMSC_TRAP_NO_RING:
		return "raise RLIMIT_NOFILE, or the module's user_rings or user_memory_kb; see \"Limits of the process\" in memsc(7)";
	case MEMSC_BOUNCE_QUOTA:
		return "lift RLIMIT_CPU; see \"Limits of the process\" in memsc(7)";
	case MEMSC_BOUNCE_CROWDED:
		return "keep other tasks off a dedicated core, with isolcpus= or a cpuset; see \"Choosing cores\" in memsc-tuning(7)";
	default:
		return "look up that reason; see \"Why a call traps\" in memsc-compatibility(7)";
	}
}

const char *binary_fix(enum binary_kind kind)
{
	switch (kind) {
	case BINARY_STOCK_MUSL:
		return "install memsc-musl; see \"Installing\" in memsc-install(7)";
	case BINARY_STATIC:
	case BINARY_OTHER_LOADER:
		return "link it with memsc-gcc, or dynamically with glibc";
	case BINARY_GO:
		return "call libmemsc through cgo, from a locked thread";
	case BINARY_PRIVILEGED:
		return "use a copy without those, from an account that has the rights it needs";
	case BINARY_32_BIT:
	case BINARY_FOREIGN:
		return "use a 64-bit build for this processor";
	case BINARY_UNREADABLE:
	case BINARY_MISSING:
		return "give yourself permission to read it";
	default:
		return "install or build the program again";
	}
}

void report_obstacle(unsigned int outcome, bool spares_sends)
{
	(spares_sends ? found_note :
			found_problem)(topics[outcome] ?: "trial",
				       format("calls are not forwarded%s: %s",
					      spares_sends ? ", though sends can be deferred" : "",
					      memsc_outcome_text(outcome)),
				       obstacle_fix(outcome));
}
