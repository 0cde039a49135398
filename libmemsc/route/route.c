// SPDX-License-Identifier: MIT
/*
 * The path past the fast-path test. A call that a polling worker serves, or that
 * traps while its thread backs off, runs no code outside this file.
 */
#include "route.h"

#include <asm/resource.h>

#include "calls.h"
#include "channels.h"
#include "count.h"
#include "fastpath.h"
#include "fastpath_switch.h"
#include "gate.h"
#include "inflight.h"
#include "policy.h"
#include "retire.h"
#include "rings.h"
#include "sends.h"
#include "shadow.h"

#define noinline __attribute__((noinline))

bool memsc_routing;

static bool forward(struct memsc_thread *thread, long nr, const long args[6],
		    const volatile int *stop, long *result);

static noinline bool start_and_forward(struct memsc_thread *thread, long nr, const long args[6],
				       const volatile int *stop, long *result)
{
	unsigned int reason;

	if (stop && *stop)
		return memsc_count(thread, nr, MEMSC_TRAP_SIGNAL);
	if (memsc_halted())
		return memsc_count(thread, nr, memsc_halt_reason());
	if (memsc_ring_inherited(thread)) {
		thread->ring.entries = 0;
		thread->shard = 0;
		thread->next_backoff = 0;
	}
	reason = memsc_ring_start(thread);
	if (!reason)
		return forward(thread, nr, args, stop, result);
	memsc_policy_back_off(thread, reason);
	return memsc_count(thread, nr, reason);
}

static inline void fill(struct memsc_entry *entry, struct memsc_inflight *call)
{
	unsigned int keys = memsc_client_keys(&call->thread->ring, true);

	entry->state = MEMSC_PREPARING;
	entry->cancel = 0;
	entry->flags = MEMSC_ENTRY_TRANSPARENT | keys |
		       (call->thread->mode == MEMSC_MODE_SPIN ? 0 : MEMSC_ENTRY_NOWAIT);
	entry->nr = call->nr;
	entry->next = MEMSC_ORDERED;
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		entry->args[i] = call->args[i];
	memsc_signal_fence();
	call->has_entry = true;
}

static inline void set_inflight(struct memsc_thread *thread, struct memsc_inflight *call)
{
	memsc_signal_fence();
	thread->inflight = call;
	memsc_signal_fence();
}

/* Each ring has one entry in use, which names itself as the next. */
static noinline __attribute__((hot)) bool forward(struct memsc_thread *thread, long nr,
						  const long args[6], const volatile int *stop,
						  long *result)
{
	struct memsc_client *ring = &thread->ring;
	struct memsc_inflight call;
	struct memsc_entry *entry;
	long value;

	call.thread = thread;
	call.nr = nr;
	call.args = args;
	call.out = result;
	call.state = MEMSC_PREPARING;
	call.has_entry = false;
	call.in_gate = false;
	call.no_restart = false;
	memsc_inflight_set_resume_point(call);
	set_inflight(thread, &call);

	/* These are tested only now: a signal handler that changes one also ends this call. */
	if (memsc_unlikely(!memsc_client_alive(ring) || memsc_halted() || (stop && *stop))) {
		set_inflight(thread, 0);
		return start_and_forward(thread, nr, args, stop, result);
	}
	entry = ring->entries;
	fill(entry, &call);
	memsc_entry_post(entry);
	if (memsc_unlikely(__atomic_load_n(&ring->control->needs, __ATOMIC_SEQ_CST)))
		return memsc_inflight_wait(&call, true);
	if (memsc_unlikely(memsc_client_spin(ring, entry) != MEMSC_DONE))
		return memsc_inflight_wait(&call, false);
	value = entry->result;
	set_inflight(thread, 0);

	*result = value;
	return memsc_count(thread, nr, MEMSC_FORWARDED);

interrupted:
	memsc_shadow_stack_unwind(__builtin_return_address(0));
	return memsc_inflight_finish(&call);
}

/* A thread that forwards does not back off for a closed gate, which may open again at once. */
static noinline bool route_halted(struct memsc_thread *thread, long nr)
{
	unsigned int reason = memsc_halt_reason();

	if (!thread->backoff && (thread->mode == MEMSC_MODE_TRAP || !memsc_gate_closed()))
		memsc_policy_back_off(thread, reason);
	return memsc_count(thread, nr, reason);
}

static noinline bool review_and_forward(struct memsc_thread *thread, long nr, const long args[6],
					const volatile int *stop, long *result)
{
	unsigned int reason = memsc_policy_review(thread);

	memsc_channels_review();
	if (reason)
		return memsc_count(thread, nr, reason);
	return forward(thread, nr, args, stop, result);
}

static inline __attribute__((always_inline)) bool route_transparent(struct memsc_thread *thread,
								    long nr, const long args[6],
								    const volatile int *stop,
								    long *result)
{
	int backoff = thread->backoff;

	if (memsc_unlikely(thread->suspended))
		return memsc_count(thread, nr, MEMSC_TRAP_SUSPENDED);
	/* This is a signal handler that has no stub. */
	if (memsc_unlikely(thread->inflight))
		return memsc_count(thread, nr, MEMSC_TRAP_SIGNAL);
	if (backoff > 0 && !memsc_ring_inherited(thread)) {
		thread->backoff = backoff - 1;
		memsc_retire_for_trap(thread, nr, args);
		return memsc_count(thread, nr,
				   memsc_halted() ? memsc_halt_reason() : thread->backoff_reason);
	}
	if (memsc_unlikely(memsc_halted()))
		return route_halted(thread, nr);
	if (memsc_unlikely(--thread->until_review < 0))
		return review_and_forward(thread, nr, args, stop, result);
	return forward(thread, nr, args, stop, result);
}

/* A thread that makes only such calls must get a back-off too, or it would never pass the fast-path test. */
static bool route_not_transparent(struct memsc_thread *thread, long nr)
{
	if (__atomic_load_n(&memsc_fastpath_offset, __ATOMIC_RELAXED) && !thread->backoff &&
	    !thread->suspended && !thread->inflight && --thread->until_review < 0)
		memsc_policy_review(thread);
	return memsc_count(thread, nr, MEMSC_TRAP_NOT_TRANSPARENT);
}

/* A thread that traps anyway counts the reason why it has not deferred the send. */
static noinline bool route_send(struct memsc_thread *thread, long nr, const long args[6],
				const volatile int *stop, long *result)
{
	unsigned int outcome =
		stop && *stop ? 0 : memsc_sends_offer(thread, memsc_send_call(nr), args, result);

	if (outcome == MEMSC_DEFERRED)
		return memsc_count(thread, nr, outcome);
	if (!outcome || thread->mode != MEMSC_MODE_TRAP || thread->backoff <= 0)
		return route_transparent(thread, nr, args, stop, result);
	thread->backoff--;
	return memsc_count(thread, nr, outcome);
}

/*
 * A server that has dropped root needs a worker with its new identity, and may be about to forbid
 * new threads. The first call finds that the old worker no longer fits, and the second replaces it.
 */
static void renew_worker(struct memsc_thread *thread)
{
	static const long no_args[6];
	long result;

	if (memsc_config.threads || thread->suspended ||
	    (!memsc_config.always && thread->mode == MEMSC_MODE_TRAP))
		return;
	for (int i = 0; i < 2; i++)
		memsc_route(thread, __NR_getppid, no_args, 0, &result);
}

static noinline bool route_hooked(struct memsc_thread *thread, long nr, const long args[6],
				  const volatile int *stop, long *result)
{
	unsigned int traits = memsc_traits(nr);

	if (!(traits & (MEMSC_T_TRANSPARENT | MEMSC_T_HOOK)))
		return route_not_transparent(thread, nr);
	if (!(traits & MEMSC_T_TRANSPARENT) ||
	    ((traits & MEMSC_T_COMMAND) && !memsc_command_allowed(nr, args))) {
		memsc_count(thread, nr, MEMSC_TRAP_NOT_TRANSPARENT);
		if (memsc_sets_limit(nr, args, RLIMIT_NPROC))
			renew_worker(thread);
		return memsc_hook(thread, nr, args, result);
	}
	return memsc_hook(thread, nr, args, result) ||
	       route_transparent(thread, nr, args, stop, result);
}

__attribute__((hot)) bool memsc_route(struct memsc_thread *thread, long nr, const long args[6],
				      const volatile int *stop, long *result)
{
	unsigned int traits = memsc_traits(nr);

	if (thread->backoff < 0)
		thread->backoff = 0;
	if (memsc_unlikely((traits & (MEMSC_T_HOOK | MEMSC_T_COMMAND)) ||
			   (nr == __NR_close && (memsc_counts || memsc_deferring))))
		return route_hooked(thread, nr, args, stop, result);
	if (!(traits & MEMSC_T_TRANSPARENT))
		return route_not_transparent(thread, nr);
	if ((traits & MEMSC_T_OUT) && memsc_may_defer(thread) && memsc_send_call(nr))
		return route_send(thread, nr, args, stop, result);
	return route_transparent(thread, nr, args, stop, result);
}
