// SPDX-License-Identifier: MIT
#include "filter_install.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "calls.h"
#include "channels.h"
#include "gate.h"
#include "rings.h"

bool memsc_installs_filter(long nr, const long args[2])
{
	int operation = (int)args[0];

	if (nr == __NR_seccomp)
		return operation == SECCOMP_SET_MODE_STRICT || operation == SECCOMP_SET_MODE_FILTER;
	return nr == __NR_prctl &&
	       (operation == PR_SET_SECCOMP ||
		(operation == PR_SET_SYSCALL_USER_DISPATCH && args[1] != PR_SYS_DISPATCH_OFF));
}

/* A filter for all threads that one of them cannot take fails with that thread's id. */
static bool has_failed(long nr, const long args[6], long result)
{
	return result < 0 ||
	       (result && nr == __NR_seccomp && !(args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

long memsc_install_filter(struct memsc_thread *thread, long nr, const long args[6])
{
	bool dispatch = nr == __NR_prctl && (int)args[0] != PR_SET_SECCOMP;
	/* Strict mode and dispatch have no program. */
	bool has_program = nr == __NR_seccomp || (!dispatch && args[1] == SECCOMP_MODE_FILTER);
	const struct sock_fprog *program = has_program ? (const void *)args[2] : 0;
	bool all_threads = nr == __NR_seccomp && program && (args[1] & SECCOMP_FILTER_FLAG_TSYNC);
	bool spreads_earlier;
	unsigned long mask;
	long result;

	if (!thread->inflight && memsc_client_alive(&thread->ring) &&
	    memsc_gate_mask(memsc_gate_enter_with_ring(), &mask)) {
		memsc_retire_workers();
		memsc_ring_stop(thread);
		memsc_gate_leave_masked(mask);
	}
	/* In a signal handler that has no stub, the thread keeps its ring for the call below it. */
	all_threads = all_threads || thread->inflight;
	/* A filter for all threads also hands them this thread's earlier ones. */
	spreads_earlier = !memsc_gate_close(all_threads) && all_threads;
	memsc_channels_revoke();
	result = memsc_trap_array(nr, args);
	/* Libraries probe for features with calls that are meant to fail. */
	if (has_failed(nr, args, result) ||
	    (program && !spreads_earlier && memsc_filter_add(program)))
		memsc_gate_reopen(all_threads);
	/* A handler may have made a new ring. Behind the closed gate, this makes no call. */
	else if (!thread->inflight)
		memsc_ring_stop(thread);
	if (dispatch && !result)
		memsc_halt(MEMSC_BOUNCE_TRACED);
	return result;
}
