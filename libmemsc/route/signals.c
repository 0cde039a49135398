// SPDX-License-Identifier: MIT
#include "signals.h"

#include <asm/sigcontext.h>
#include <asm/signal.h>
#include <asm/ucontext.h>

#include "gate.h"
#include "inflight.h"
#include "shadow.h"
#include "usermem.h"

#define STUBS 256
#define STUB_SIZE 16
#define SIGNALS 64
#define INFO_SIZE 128
#define RESTARTS (1UL << 63)
#define NO_INFO (1UL << 62)
#define MARKS (RESTARTS | NO_INFO)

#define stringify(x) #x
#define text_of(x) stringify(x)

/* Through a stub, every handler gets all three, with or without SA_SIGINFO. */
typedef void handler_fn(int signal, void *info, struct ucontext *context);

/*
 * Each stub's handler, with RESTARTS if it has SA_RESTART, and NO_INFO if the
 * kernel will not pass it the signal's frame. A slot is written
 * once, so the kernel's record of which stub is installed is the only state
 * that changes. That keeps sigaction atomic, and right in a vfork child, which
 * shares this table but not its parent's dispositions.
 */
static unsigned long targets[STUBS] memsc_seldom_used;

const struct memsc_signal_guard *memsc_signal_guard;

extern memsc_hidden const char memsc_stubs[STUBS][STUB_SIZE];
memsc_hidden void memsc_deliver(int signal, void *info, struct ucontext *context, unsigned int stub,
				char *stack);

/* clang-format off */
#ifdef __x86_64__
#define STUB "endbr64; mov $.Lstub, %ecx; jmp memsc_deliver\n"
#define AFTER_STUBS ""
#define LACKS_INFO(flags) false
#else
/* The first is "bti c". Without SA_SIGINFO, only the stack leads to the signal's frame. */
#define STUB "hint 34; mov w3, .Lstub; b 1f\n"
#define AFTER_STUBS "1: mov x4, sp; b memsc_deliver\n"
#define LACKS_INFO(flags) (!((flags) & SA_SIGINFO))
#endif

__asm__(".pushsection .text\n"
	".globl memsc_stubs\n"
	".hidden memsc_stubs\n"
	".type memsc_stubs, @function\n"
	".balign " text_of(STUB_SIZE) "\n"
	"memsc_stubs:\n"
	".cfi_startproc\n"
	".set .Lstub, 0\n"
	".rept " text_of(STUBS) "\n"
		STUB
	"	.balign " text_of(STUB_SIZE) "\n"
	"	.set .Lstub, .Lstub + 1\n"
	".endr\n"
	AFTER_STUBS
	".cfi_endproc\n"
	".size memsc_stubs, . - memsc_stubs\n"
	".popsection");
/* clang-format on */

static void end_inflight(struct memsc_inflight *call, struct sigcontext *context, bool restarts)
{
	unsigned long mask;
	bool in_gate = memsc_gate_enter_masked(&mask);

	memsc_inflight_cancel(call, in_gate);
	memsc_inflight_leave_gate(call);
	call->no_restart = !restarts;
	if (in_gate && !restarts)
		memsc_inflight_interrupt(call);
	if (!memsc_shadow_stack())
		memsc_inflight_redirect(call, context);
	memsc_signal_fence();
	call->thread->inflight = 0;
	if (in_gate)
		memsc_gate_leave_masked(mask);
}

/*
 * Runs a handler on top of another signal's stub that has not yet ended the call, as when two
 * signals arrive together. The first signal decides about EINTR, so the entry is saved for it: this
 * handler may use the ring meanwhile.
 */
static __attribute__((noinline)) void run_nested(struct memsc_inflight *call, handler_fn *handler,
						 int signal, void *info, struct ucontext *context)
{
	struct memsc_thread *thread = call->thread;
	const struct memsc_client *ring = &thread->ring;
	struct memsc_entry entry;
	unsigned long mask, epoch;
	unsigned int id;
	bool in_gate = memsc_gate_enter_masked(&mask);

	memsc_inflight_cancel(call, in_gate);
	if (call->has_entry)
		entry = *ring->entries;
	epoch = ring->epoch;
	id = ring->id;
	thread->inflight = 0;
	if (in_gate)
		memsc_gate_leave_masked(mask);

	handler(signal, info, context);

	in_gate = memsc_gate_enter_masked(&mask);
	if (!memsc_client_alive(ring) || ring->epoch != epoch || ring->id != id)
		call->has_entry = false;
	if (call->has_entry)
		*ring->entries = entry;
	memsc_signal_fence();
	thread->inflight = call;
	if (in_gate)
		memsc_gate_leave_masked(mask);
}

static inline __attribute__((always_inline)) void run(unsigned long target, int signal, void *info,
						      struct ucontext *context)
{
	handler_fn *handler = (handler_fn *)(target & ~MARKS);
	struct memsc_inflight *call = memsc_host_thread()->inflight;

	if (call && !memsc_inflight_is_at(call, &context->uc_mcontext)) {
		run_nested(call, handler, signal, info, context);
		return;
	}
	if (call)
		end_inflight(call, &context->uc_mcontext, target & RESTARTS);
	handler(signal, info, context);
	/* With a shadow stack this must follow the handler, whose unwinder needs every frame on it. */
	if (call && memsc_shadow_stack())
		memsc_inflight_redirect(call, &context->uc_mcontext);
}

__attribute__((used)) void memsc_deliver(int signal, void *info, struct ucontext *context,
					 unsigned int stub, char *stack)
{
	unsigned long target = __atomic_load_n(&targets[stub], __ATOMIC_RELAXED);
	const struct memsc_signal_guard *guard = memsc_signal_guard;

	if (target & NO_INFO) {
		info = stack;
		context = (struct ucontext *)(stack + INFO_SIZE);
	}
	if (!guard) {
		run(target, signal, info, context);
	} else if (guard->admit(signal, info, context, memsc_stubs[stub])) {
		run(target, signal, info, context);
		guard->handled(signal, context, target & RESTARTS);
	}
}

static void remove_stub(struct sigaction *action)
{
	unsigned long offset = (unsigned long)action->sa_handler - (unsigned long)memsc_stubs;

	if (offset < sizeof(memsc_stubs))
		action->sa_handler = (__sighandler_t)(__atomic_load_n(&targets[offset / STUB_SIZE],
								      __ATOMIC_RELAXED) &
						      ~MARKS);
}

static void add_stub(struct sigaction *action)
{
	unsigned long target;

	remove_stub(action);
	if ((long)action->sa_handler <= (long)SIG_IGN)
		return;
	target = (unsigned long)action->sa_handler |
		 (action->sa_flags & SA_RESTART ? RESTARTS : 0) |
		 (LACKS_INFO(action->sa_flags) ? NO_INFO : 0);
	for (int stub = 0; stub < STUBS; stub++) {
		unsigned long found = __atomic_load_n(&targets[stub], __ATOMIC_RELAXED);

		if (!found)
			__atomic_compare_exchange_n(&targets[stub], &found, target, false,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
		if (!found || found == target) {
			action->sa_handler = (__sighandler_t)memsc_stubs[stub];
			return;
		}
	}
	memsc_halt(MEMSC_TRAP_HANDLERS);
}

long memsc_signals_action(const long args[6])
{
	const struct sigaction *wanted = (const struct sigaction *)args[1];
	struct sigaction *old = (struct sigaction *)args[2];
	struct sigaction action;
	long result;

	if (args[3] == sizeof(sigset_t) && memsc_readable(wanted)) {
		action = *wanted;
		add_stub(&action);
		wanted = &action;
	}
	result = memsc_trap(__NR_rt_sigaction, args[0], wanted, old, args[3]);
	if (!result && old)
		remove_stub(old);
	return result;
}

void memsc_signals_adopt(unsigned long signals)
{
	for (int signal = 1; signal <= SIGNALS; signal++, signals >>= 1) {
		struct sigaction action = { 0 };
		__sighandler_t handler;

		if (!(signals & 1) ||
		    memsc_trap(__NR_rt_sigaction, signal, 0, &action, sizeof(sigset_t)))
			continue;
		handler = action.sa_handler;
		add_stub(&action);
		if (action.sa_handler != handler)
			memsc_trap(__NR_rt_sigaction, signal, &action, 0, sizeof(sigset_t));
	}
}
