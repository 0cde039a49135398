/* SPDX-License-Identifier: MIT */
/*
 * One call on its way through a thread's ring.
 *
 * No signal handler may run while a worker holds the call, because the handler
 * may never return. It may also use the ring itself, fork, or move its context
 * to another thread, so the code that it interrupted cannot simply go on.
 * Instead the handler's stub ends the call, stores the outcome here, and points
 * the interrupted context at a resume point that reads nothing else.
 */
#ifndef MEMSC_INFLIGHT_H
#define MEMSC_INFLIGHT_H

#include <asm/sigcontext.h>

#include "perthread.h"

/* The entry's state while the router fills it. */
#define MEMSC_PREPARING MEMSC_STATE_USER

struct memsc_inflight {
	unsigned long resume_ip, resume_sp, resume_bp;
	struct memsc_thread *thread;
	long nr;
	const long *args;
	long *out;
	/* The outcome, once copied from the entry. */
	long result;
	unsigned char state;
	bool has_entry; /* the ring's entry describes this call */
	bool in_gate;
	bool no_restart; /* a handler without SA_RESTART has interrupted it */
	bool signalled; /* a handler without a stub has run; valid in memsc_inflight_wait() */
};

/*
 * Makes the label `interrupted` the resume point. Every register that is not
 * saved here is declared lost, so the code there cannot depend on one.
 */
#ifdef __x86_64__
#define memsc_inflight_set_resume_point(call)                                                     \
	__asm__ goto("lea %l[interrupted](%%rip), %%rax\n\t"                                      \
		     "mov %%rax, %0\n\t"                                                          \
		     "mov %%rsp, %1\n\t"                                                          \
		     "mov %%rbp, %2"                                                              \
		     :                                                                            \
		     : "m"((call).resume_ip), "m"((call).resume_sp), "m"((call).resume_bp)        \
		     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", \
		       "r13", "r14", "r15", "cc", "memory"                                        \
		     : interrupted)

#define memsc_context_ip(context) ((context)->rip)
#define memsc_context_sp(context) ((context)->rsp)
#define memsc_context_bp(context) ((context)->rbp)
#else
/* The compiler may keep integers in the vector registers. */
#define memsc_inflight_set_resume_point(call)                                                    \
	__asm__ goto("adr x0, %l[interrupted]\n\t"                                               \
		     "str x0, %0\n\t"                                                            \
		     "mov x0, sp\n\t"                                                            \
		     "str x0, %1\n\t"                                                            \
		     "str x29, %2"                                                               \
		     :                                                                           \
		     : "m"((call).resume_ip), "m"((call).resume_sp), "m"((call).resume_bp)       \
		     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", \
		       "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",     \
		       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", \
		       "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",     \
		       "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",     \
		       "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc", "memory"    \
		     : interrupted)

#define memsc_context_ip(context) ((context)->pc)
#define memsc_context_sp(context) ((context)->sp)
#define memsc_context_bp(context) ((context)->regs[29])
#endif

/*
 * Whether a signal interrupted the call's own code, and not a handler on top
 * of it. That code uses less stack than the smallest signal frame does.
 */
static inline bool memsc_inflight_is_at(const struct memsc_inflight *call,
					const struct sigcontext *context)
{
	return call->resume_sp - memsc_context_sp(context) < 1024;
}

static inline void memsc_inflight_redirect(const struct memsc_inflight *call,
					   struct sigcontext *context)
{
	memsc_context_ip(context) = call->resume_ip;
	memsc_context_sp(context) = call->resume_sp;
	memsc_context_bp(context) = call->resume_bp;
}

/*
 * Waits for a call that the first spin has not seen done. @cold says that nobody was
 * polling the ring. Returns what memsc_route() does.
 */
memsc_hidden bool memsc_inflight_wait(struct memsc_inflight *call, bool cold);

/* Ends the call as a signal would, and copies its outcome. */
memsc_hidden void memsc_inflight_cancel(struct memsc_inflight *call, bool in_gate);

/* For a canceled call that has not run but would block: gives it the outcome of an interrupted one. */
memsc_hidden void memsc_inflight_interrupt(struct memsc_inflight *call);

/* Leaves the gate, if the thread has entered it to wait for the call. */
memsc_hidden void memsc_inflight_leave_gate(struct memsc_inflight *call);

/* Acts on the copied outcome. Returns what memsc_route() does. */
memsc_hidden bool memsc_inflight_finish(struct memsc_inflight *call);

#endif
