/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracepoints. A worker fires them, so each names the thread that posted the call, as the initial
 * pid namespace numbers it.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM memsc

#if !defined(MEMSC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MEMSC_TRACE_H

#include <linux/sched.h>
#include <linux/tracepoint.h>

#include "memsc_abi.h"

/* clang-format off */
#define MEMSC_TRACE_REASONS(REASON, LAST) \
	REASON(INVALID, "invalid") \
	REASON(CALL, "call") \
	REASON(CONTEXT, "context") \
	REASON(SECCOMP, "seccomp") \
	REASON(TRACED, "traced") \
	REASON(AUDIT, "audit") \
	REASON(PKEYS, "pkeys") \
	REASON(FILE, "file") \
	REASON(WOULD_BLOCK, "would-block") \
	REASON(CROWDED, "crowded") \
	REASON(NO_WORKER, "no-worker") \
	LAST(DISABLED, "disabled")

/* Without this, perf finds names in the format that it has no values for. */
#define MEMSC_TRACE_VALUE(reason, name) TRACE_DEFINE_ENUM(MEMSC_BOUNCE_##reason);
MEMSC_TRACE_REASONS(MEMSC_TRACE_VALUE, MEMSC_TRACE_VALUE)

#define MEMSC_TRACE_LAST_NAME(reason, name) { MEMSC_BOUNCE_##reason, name }
#define MEMSC_TRACE_NAME(reason, name) MEMSC_TRACE_LAST_NAME(reason, name),

TRACE_EVENT(memsc_call,
	TP_PROTO(const struct task_struct *owner, const struct memsc_entry *call, long result),
	TP_ARGS(owner, call, result),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(unsigned int, nr)
			 __array(u64, args, 6)
			 __field(long, result)),
	TP_fast_assign(__entry->tid = owner->pid;
		       __entry->nr = call->nr;
		       memcpy(__entry->args, call->args, sizeof(__entry->args));
		       __entry->result = result;),
	TP_printk("tid=%d nr=%u args=%llx,%llx,%llx,%llx,%llx,%llx result=%ld", __entry->tid,
		  __entry->nr, __entry->args[0], __entry->args[1], __entry->args[2],
		  __entry->args[3], __entry->args[4], __entry->args[5], __entry->result)
);

TRACE_EVENT(memsc_bounce,
	TP_PROTO(const struct task_struct *owner, unsigned int nr, unsigned int reason),
	TP_ARGS(owner, nr, reason),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(unsigned int, nr)
			 __field(unsigned int, reason)),
	TP_fast_assign(__entry->tid = owner->pid;
		       __entry->nr = nr;
		       __entry->reason = reason;),
	TP_printk("tid=%d nr=%u reason=%s", __entry->tid, __entry->nr,
		  __print_symbolic(__entry->reason,
				   MEMSC_TRACE_REASONS(MEMSC_TRACE_NAME, MEMSC_TRACE_LAST_NAME)))
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
