// SPDX-License-Identifier: MIT
#include "obstacle.h"

#include "cli.h"
#include "finding.h"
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
		return "let the filter allow those calls and memsc's own; see memsc-compatibility(7)";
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
		return "raise 'ulimit -u', the cgroup's pids.max or the module's limits; see memsc(7)";
	case MEMSC_TRAP_NO_RING:
		return "raise 'ulimit -n', the memory limit or the module's limits; see memsc(7)";
	default:
		return "look up that reason in memsc-tuning(7)";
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
