/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracepoints. A worker fires them, so each names the ring's owner, as the initial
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
/* Without these, perf finds names in the format that it has no values for. */
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_INVALID);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_CALL);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_CONTEXT);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_SECCOMP);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_TRACED);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_AUDIT);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_PKEYS);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_FILE);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_WOULD_BLOCK);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_CROWDED);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_NO_WORKER);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_DISABLED);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_QUOTA);
TRACE_DEFINE_ENUM(MEMSC_BOUNCE_AFTER);

#define memsc_trace_reason(reason) __print_symbolic(reason, \
	{ MEMSC_BOUNCE_INVALID, "invalid" }, \
	{ MEMSC_BOUNCE_CALL, "call" }, \
	{ MEMSC_BOUNCE_CONTEXT, "context" }, \
	{ MEMSC_BOUNCE_SECCOMP, "seccomp" }, \
	{ MEMSC_BOUNCE_TRACED, "traced" }, \
	{ MEMSC_BOUNCE_AUDIT, "audit" }, \
	{ MEMSC_BOUNCE_PKEYS, "pkeys" }, \
	{ MEMSC_BOUNCE_FILE, "file" }, \
	{ MEMSC_BOUNCE_WOULD_BLOCK, "would-block" }, \
	{ MEMSC_BOUNCE_CROWDED, "crowded" }, \
	{ MEMSC_BOUNCE_NO_WORKER, "no-worker" }, \
	{ MEMSC_BOUNCE_DISABLED, "disabled" }, \
	{ MEMSC_BOUNCE_QUOTA, "quota" }, \
	{ MEMSC_BOUNCE_AFTER, "after" })

TRACE_EVENT(memsc_call,
	TP_PROTO(pid_t tid, const struct memsc_entry *call, long result),
	TP_ARGS(tid, call, result),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(unsigned int, nr)
			 __array(u64, args, 6)
			 __field(long, result)),
	TP_fast_assign(__entry->tid = tid;
		       __entry->nr = call->nr;
		       memcpy(__entry->args, call->args, sizeof(__entry->args));
		       __entry->result = result;),
	TP_printk("tid=%d nr=%u args=%llx,%llx,%llx,%llx,%llx,%llx result=%ld", __entry->tid,
		  __entry->nr, __entry->args[0], __entry->args[1], __entry->args[2],
		  __entry->args[3], __entry->args[4], __entry->args[5], __entry->result)
);

TRACE_EVENT(memsc_bounce,
	TP_PROTO(pid_t tid, unsigned int nr, unsigned int reason),
	TP_ARGS(tid, nr, reason),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(unsigned int, nr)
			 __field(unsigned int, reason)),
	TP_fast_assign(__entry->tid = tid;
		       __entry->nr = nr;
		       __entry->reason = reason;),
	TP_printk("tid=%d nr=%u reason=%s", __entry->tid, __entry->nr,
		  memsc_trace_reason(__entry->reason))
);

TRACE_EVENT(memsc_send,
	TP_PROTO(const struct task_struct *holder, int fd, unsigned int sends, unsigned int bytes),
	TP_ARGS(holder, fd, sends, bytes),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(int, fd)
			 __field(unsigned int, sends)
			 __field(unsigned int, bytes)),
	TP_fast_assign(__entry->tid = holder->pid;
		       __entry->fd = fd;
		       __entry->sends = sends;
		       __entry->bytes = bytes;),
	TP_printk("tid=%d fd=%d sends=%u bytes=%u", __entry->tid, __entry->fd, __entry->sends,
		  __entry->bytes)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
