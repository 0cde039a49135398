/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracepoints. A worker fires them, so each names the ring's owner, as the initial
 * pid namespace numbers it.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM memsc

#if !defined(MEMSC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MEMSC_TRACE_H

#include <linux/jump_label.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <linux/tracepoint.h>

#include "memsc_meter_abi.h"

#ifndef memsc_is_traced
/* Whether memsc_call or memsc_work is on. With one key, both take a single no-op while off. */
#define memsc_is_traced() static_branch_unlikely(&memsc_traced)
/* The start of a call, for memsc_call. */
#define memsc_trace_clock() (memsc_is_traced() ? ktime_get_ns() : 0)

DECLARE_STATIC_KEY_FALSE(memsc_traced);

int memsc_trace_on(void);
void memsc_trace_off(void);
int memsc_trace_calls_on(void);
u64 memsc_trace_duration(u64 began);
#endif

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
TRACE_DEFINE_ENUM(MEMSC_WORK_OWN);
TRACE_DEFINE_ENUM(MEMSC_WORK_CALL);
TRACE_DEFINE_ENUM(MEMSC_WORK_SENDS);
TRACE_DEFINE_ENUM(MEMSC_WORK_SENDER_POLLING);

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

TRACE_EVENT_FN(memsc_call,
	TP_PROTO(pid_t tid, const struct memsc_entry *call, long result, u64 began),
	TP_ARGS(tid, call, result, began),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(unsigned int, nr)
			 __array(u64, args, 6)
			 __field(long, result)
			 __field(u64, ns)),
	TP_fast_assign(__entry->tid = tid;
		       __entry->nr = call->nr;
		       memcpy(__entry->args, call->args, sizeof(__entry->args));
		       __entry->result = result;
		       __entry->ns = memsc_trace_duration(began);),
	TP_printk("tid=%d nr=%u args=%llx,%llx,%llx,%llx,%llx,%llx result=%ld ns=%llu", __entry->tid,
		  __entry->nr, __entry->args[0], __entry->args[1], __entry->args[2],
		  __entry->args[3], __entry->args[4], __entry->args[5], __entry->result, __entry->ns),
	memsc_trace_calls_on, memsc_trace_off
);

/*
 * The current task works for @owner from now on, or with NULL for no other thread. @label is the id
 * that a scheduler has given the thread, or 0. The work before this has @finished so many calls.
 */
TRACE_EVENT_FN(memsc_work,
	TP_PROTO(struct task_struct *owner, pid_t label, unsigned int work, unsigned int nr,
		 unsigned int finished),
	TP_ARGS(owner, label, work, nr, finished),
	TP_STRUCT__entry(__field(pid_t, tid)
			 __field(pid_t, label)
			 __field(unsigned int, work)
			 __field(unsigned int, nr)),
	TP_fast_assign(__entry->tid = owner ? owner->pid : 0;
		       __entry->label = label;
		       __entry->work = work;
		       __entry->nr = nr;),
	TP_printk("tid=%d label=%d work=%s nr=%u", __entry->tid, __entry->label,
		  __print_symbolic(__entry->work, { MEMSC_WORK_OWN, "own" },
				   { MEMSC_WORK_CALL, "call" }, { MEMSC_WORK_SENDS, "sends" },
				   { MEMSC_WORK_SENDER_POLLING, "polling" }),
		  __entry->nr),
	memsc_trace_on, memsc_trace_off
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
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
