// SPDX-License-Identifier: MIT
/*
 * The path that every call takes. A call that a polling worker serves, or that
 * traps while its thread rests, runs no code outside this file.
 */
#include "route.h"

#include "calls.h"
#include "config.h"
#include "count.h"
#include "flight.h"
#include "gate.h"
#include "hide.h"
#include "hooks.h"
#include "policy.h"
#include "rest.h"
#include "start.h"

#define noinline __attribute__((noinline))

bool memsc_routing;

static bool forward(struct memsc_thread *thread, long nr, const long args[6],
		    const volatile int *stop, long *result);

static noinline bool start_and_forward(struct memsc_thread *thread, long nr, const long args[6],
				       const volatile int *stop, long *result)
{
	unsigned int reason;

	if (stop && *stop)
		return memsc_count(thread, MEMSC_TRAP_SIGNAL);
	if (memsc_halted())
		return memsc_count(thread, memsc_halt_reason());
	if (memsc_ring_inherited(thread)) {
		thread->ring.entries = 0;
		memsc_policy_reset(thread);
	}
	reason = memsc_start_ring(thread);
	if (reason)
		return memsc_count(thread, reason);
	return forward(thread, nr, args, stop, result);
}

static inline void fill(struct memsc_entry *entry, struct memsc_flight *flight)
{
	entry->state = MEMSC_PREPARING;
	entry->cancel = 0;
	entry->flags = MEMSC_ENTRY_TRANSPARENT | (memsc_config.spin ? 0 : MEMSC_ENTRY_NOWAIT);
	entry->nr = flight->nr;
	entry->next = MEMSC_ORDERED;
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		entry->args[i] = flight->args[i];
	memsc_signal_fence();
	flight->has_entry = true;
}

static inline void set_flight(struct memsc_thread *thread, struct memsc_flight *flight)
{
	memsc_signal_fence();
	thread->flight = flight;
	memsc_signal_fence();
}

/* Each ring has one entry in use, which names itself as the next. */
static noinline __attribute__((hot)) bool forward(struct memsc_thread *thread, long nr,
						  const long args[6], const volatile int *stop,
						  long *result)
{
	struct memsc_client *ring = &thread->ring;
	struct memsc_flight flight;
	struct memsc_entry *entry;
	long value;

	flight.thread = thread;
	flight.nr = nr;
	flight.args = args;
	flight.out = result;
	flight.state = MEMSC_PREPARING;
	flight.has_entry = false;
	flight.in_gate = false;
	flight.no_restart = false;
	memsc_flight_set_landing(flight);
	set_flight(thread, &flight);

	/* Only now can no signal handler change these unnoticed. */
	if (memsc_unlikely(!memsc_client_alive(ring) || memsc_halted() || (stop && *stop))) {
		set_flight(thread, 0);
		return start_and_forward(thread, nr, args, stop, result);
	}
	entry = ring->entries;
	fill(entry, &flight);
	memsc_entry_post(entry);
	if (memsc_unlikely(__atomic_load_n(&ring->control->needs, __ATOMIC_SEQ_CST)))
		return memsc_flight_wait(&flight, true);
	if (memsc_unlikely(memsc_client_spin(ring, entry) != MEMSC_DONE))
		return memsc_flight_wait(&flight, false);
	value = entry->result;
	set_flight(thread, 0);

	*result = value;
	memsc_policy_earn(thread);
	return memsc_count(thread, MEMSC_FORWARDED);

interrupted:
	return memsc_flight_land(&flight);
}

static noinline bool follow_hint(struct memsc_thread *thread, long nr, const long args[6],
				 const volatile int *stop, long *result, struct memsc_hint *hint)
{
	unsigned int reason = memsc_policy_follow(hint, nr);

	if (reason)
		return memsc_count(thread, reason);
	return forward(thread, nr, args, stop, result);
}

static inline __attribute__((always_inline)) bool route_transparent(struct memsc_thread *thread,
								    long nr, const long args[6],
								    const volatile int *stop,
								    long *result)
{
	unsigned int rest = thread->rest;
	struct memsc_hint *hint;

	if (memsc_unlikely(thread->suspended))
		return memsc_count(thread, MEMSC_TRAP_SUSPENDED);
	/* This is a signal handler that has no stub. */
	if (memsc_unlikely(thread->flight))
		return memsc_count(thread, MEMSC_TRAP_SIGNAL);
	if (memsc_unlikely(memsc_halted()))
		return memsc_count(thread, memsc_halt_reason());
	if (rest && !memsc_ring_inherited(thread)) {
		thread->rest = rest - 1;
		return memsc_count(thread, thread->rest_reason);
	}
	hint = memsc_policy_hint(thread, memsc_traits(nr), (int)args[0]);
	if (memsc_unlikely(hint))
		return follow_hint(thread, nr, args, stop, result, hint);
	return forward(thread, nr, args, stop, result);
}

static noinline bool route_hooked(struct memsc_thread *thread, long nr, const long args[6],
				  const volatile int *stop, long *result)
{
	unsigned int traits = memsc_traits(nr);

	if (!(traits & MEMSC_T_TRANSPARENT) ||
	    ((traits & MEMSC_T_COMMAND) && !memsc_command_allowed(nr, args[1]))) {
		memsc_count(thread, MEMSC_TRAP_NOT_TRANSPARENT);
		return memsc_hook(thread, nr, args, result);
	}
	if (!memsc_hook(thread, nr, args, result))
		return route_transparent(thread, nr, args, stop, result);
	memsc_count(thread, MEMSC_BOUNCE_FILE);
	return true;
}

__attribute__((hot)) bool memsc_route(struct memsc_thread *thread, long nr, const long args[6],
				      const volatile int *stop, long *result)
{
	unsigned int traits = memsc_traits(nr);

	if (memsc_rests(thread, nr, args))
		return false;
	if (memsc_unlikely((traits & (MEMSC_T_HOOK | MEMSC_T_COMMAND)) ||
			   memsc_names_device(traits, args) || (nr == __NR_close && memsc_counts)))
		return route_hooked(thread, nr, args, stop, result);
	if (!(traits & MEMSC_T_TRANSPARENT))
		return memsc_count(thread, MEMSC_TRAP_NOT_TRANSPARENT);
	return route_transparent(thread, nr, args, stop, result);
}
