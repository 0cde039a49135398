/* SPDX-License-Identifier: GPL-2.0 */
/* How a worker checks and makes a call for a ring's owner. */
#ifndef MEMSC_DISPATCH_H
#define MEMSC_DISPATCH_H

#include "attach.h"
#include "call/call.h"
#include "spawn.h"

enum memsc_bounce memsc_call_check_context(struct memsc_worker *worker, struct memsc_kring *ring,
					   const struct memsc_entry *call);
bool memsc_call_exit_work(struct memsc_kring *ring);

/* Call after copying a group of one ring's entries, and after any work for another ring. */
static inline void memsc_call_begin_group(struct memsc_worker *worker)
{
	WRITE_ONCE(worker->checked_at, 0);
}

/*
 * Gives the worker the rights to protection keys that @call names, or else those to the default key
 * alone. No other core can read a thread's rights, so each entry names its own. That grants nothing:
 * a thread may give itself any rights, without the kernel.
 */
static __always_inline void memsc_keys_load(struct memsc_worker *worker, struct memsc_kring *ring,
					    const struct memsc_entry *call)
{
	unsigned int named;
	u32 rights = MEMSC_DEFAULT_KEY_ONLY;

	if (likely(!(call->flags & MEMSC_ENTRY_KEYS_MASK) && !READ_ONCE(worker->named_keys)))
		return;
	/* The next entry may name other rights, so it gets a check of its own. */
	memsc_call_begin_group(worker);
	named = call->flags & MEMSC_ENTRY_KEYS_MASK;
	if (named)
		rights = READ_ONCE(ring->control->keys[named / MEMSC_ENTRY_KEYS(1) - 1]);
	memsc_arch_set_key_rights(rights);
	worker->named_keys = named;
}

/* Whether the call that the worker is running must bounce for naming no rights. */
static __always_inline bool memsc_keys_missing(struct memsc_worker *worker,
					       struct memsc_kring *ring)
{
	if (likely(!memsc_arch_keys_in_use()) || worker->named_keys)
		return false;
	WRITE_ONCE(ring->control->needs_keys, 1);
	return true;
}

/* Returns why the table of calls, or the operator, does not allow @call, or 0. */
static __always_inline enum memsc_bounce memsc_call_check_table(const struct memsc_entry *call,
								unsigned int traits)
{
	if (likely(traits & MEMSC_T_TRANSPARENT) ||
	    ((traits & MEMSC_T_ALLOWED) && !(call->flags & MEMSC_ENTRY_TRANSPARENT)))
		return 0;
	return memsc_refusal(traits);
}

/* Returns why the owner may not have this call run now. If 0, the worker has its credentials. */
static __always_inline enum memsc_bounce memsc_call_check_rights(struct memsc_worker *worker,
								 struct memsc_kring *ring,
								 const struct memsc_entry *call,
								 unsigned int traits)
{
	bool plain;

	/* Here and below, the kind of RCU that takes no function call. */
	rcu_read_lock_sched();
	plain = memsc_context_is_plain(rcu_dereference_sched(ring->owner));
	rcu_read_unlock_sched();
	if (unlikely(!plain)) {
		enum memsc_bounce reason = memsc_call_check_context(worker, ring, call);

		if (reason)
			return reason;
	}
	if (memsc_keys_missing(worker, ring))
		return MEMSC_BOUNCE_PKEYS;
	return memsc_call_check_table(call, traits);
}

/* As memsc_call_check_rights(), and whether the arguments mean to a worker what they do to the owner. */
static __always_inline enum memsc_bounce memsc_call_check(struct memsc_worker *worker,
							  struct memsc_kring *ring,
							  const struct memsc_entry *call,
							  unsigned int traits)
{
	return memsc_call_check_rights(worker, ring, call, traits) ?:
		       memsc_call_check_arguments(&worker->caller, call, traits);
}

/*
 * All that must precede memsc_call_make(). Unless the entry is @alone, it belongs to a group, whose
 * entries share one check of the owner's context and of the pool's spare.
 *
 * That check serves until the worker leaves its CPU or the clock ticks: an entry that has waited
 * behind a slow call must not get rights that the owner has dropped meanwhile. It is not shared under
 * a seccomp filter, where it depends on the entry. An entry that names protection keys must begin a
 * group, and shares its check with no other.
 */
static __always_inline enum memsc_bounce memsc_call_admit(struct memsc_worker *worker,
							  struct memsc_kring *ring,
							  const struct memsc_entry *call,
							  unsigned int traits, bool alone)
{
	unsigned long now = alone ? 0 : jiffies;
	enum memsc_bounce reason;

	if (!alone && likely(now == READ_ONCE(worker->checked_at))) {
		reason = memsc_call_check_table(call, traits);
	} else {
		/* First, so that leaves_cpu() also voids a check that it interrupts. */
		WRITE_ONCE(worker->checked_at, now);
		barrier();
		memsc_keys_load(worker, ring, call);
		reason = memsc_call_check_rights(worker, ring, call, traits);
		if (likely(!reason) && unlikely(!memsc_worker_may_block(worker)))
			reason = MEMSC_BOUNCE_NO_WORKER;
		if (unlikely(reason))
			memsc_call_begin_group(worker);
	}
	if (unlikely(reason) || !(traits & MEMSC_T_ARGUMENTS))
		return reason;
	return memsc_call_check_arguments(&worker->caller, call, traits);
}

/* Goes on with a sleep that ended in ERESTART_RESTARTBLOCK. */
static inline long memsc_call_continue(struct memsc_worker *worker, const struct memsc_entry *call)
{
	return memsc_arch_call(&worker->caller.regs, __NR_restart_syscall, call->args);
}

/* A signal for the owner, such as the call's own SIGIO, may reach it after the result does. */
static __always_inline enum memsc_state memsc_call_state(struct memsc_kring *ring)
{
	unsigned long flags;

	rcu_read_lock_sched();
	flags = read_task_thread_flags(rcu_dereference_sched(ring->owner));
	rcu_read_unlock_sched();
	return unlikely(flags & _TIF_SIGPENDING) ? MEMSC_SIGNALLED : MEMSC_DONE;
}

/*
 * Does what must be done before the owner sees a result: a closed file is released, and a signal
 * is pending. Returns the entry's state.
 */
static __always_inline enum memsc_state memsc_call_exit(struct memsc_kring *ring)
{
	if (unlikely(memsc_call_has_exit_work()) && memsc_call_exit_work(ring))
		return MEMSC_SIGNALLED;
	return ring->flags & MEMSC_RING_SHARED ? MEMSC_DONE : memsc_call_state(ring);
}

#endif
