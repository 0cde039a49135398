// SPDX-License-Identifier: GPL-2.0
#include "transparent.h"

#include "call/call.h"
#include "cancel.h"
#include "core/trace.h"
#include "ring/notify.h"

/* Any signal wakes the thread, but ps shows it as idle (I) and not as asleep (S). */
#define TASK_AWAITS_CALL (TASK_INTERRUPTIBLE | MEMSC_TASK_AWAITS_WORKER)

/* No sooner than the next tick, so that the clock need not be set for it. */
#define FIRST_LOOK_NS (10 * NSEC_PER_MSEC)

static bool call_is_asleep(struct memsc_kring *ring)
{
	struct task_struct *runner;
	bool asleep;

	rcu_read_lock();
	runner = READ_ONCE(ring->runner);
	asleep = runner && (READ_ONCE(runner->__state) & TASK_INTERRUPTIBLE);
	rcu_read_unlock();
	return asleep;
}

/*
 * Sleeps until the call ends, but shows as asleep (S) only once the worker is. Whoever sees a thread
 * in that state may count on one signal to end its call. Any earlier, the call may yet bounce, and a
 * signal that came just before the trap would be lost.
 */
static int sleep_with_call(struct memsc_kring *ring, unsigned int flags, unsigned int slot,
			   ktime_t *deadline)
{
	for (u64 wait = FIRST_LOOK_NS; !call_is_asleep(ring); wait *= 2) {
		ktime_t until = ktime_add_ns(ktime_get(), wait);
		int error;

		if (deadline && ktime_after(until, *deadline))
			break;
		error = memsc_notify_sleep(ring, flags, slot, TASK_AWAITS_CALL, &until);
		if (error != -ETIMEDOUT)
			return error;
	}
	return memsc_notify_sleep(ring, flags, slot, TASK_INTERRUPTIBLE, deadline);
}

/*
 * Ends the call before the signal is delivered. A worker that has to stop lets go of the stream
 * first, and then the entry is canceled from here.
 *
 * The worker runs its task work before it ends the entry, and Landlock's waits there for that of every
 * other thread. So this thread runs its own meanwhile. New task work does not end a killable sleep,
 * hence the time limit.
 */
static int cancel_and_wait(struct memsc_kring *ring, struct memsc_entry *entry, unsigned int slot)
{
	while (entry == READ_ONCE(ring->ordered.head) &&
	       memsc_cancel(ring, slot) == MEMSC_CANCEL_RUNNING) {
		ktime_t until = ktime_add_ns(ktime_get(), FIRST_LOOK_NS);
		int error;

		memsc_call_resume_work();
		error = memsc_notify_sleep(ring, MEMSC_ENTER_WAIT_SLOT | MEMSC_WAIT_RELEASE, slot,
					   MEMSC_TASK_AWAITS_WORKER | TASK_FREEZABLE, &until);
		if (error && error != -ETIMEDOUT)
			return error;
		if (fatal_signal_pending(current))
			break;
		cond_resched();
	}
	return memsc_entry_posted(entry) ? -EINTR : 0;
}

static bool has_not_run(const struct memsc_entry *call)
{
	return call->state == MEMSC_BOUNCED ||
	       (call->state == MEMSC_CANCELED && call->result == MEMSC_CANCELED_EARLY);
}

/*
 * A trap would have made the call by now, and if that had to wait, the signal would end it. So the
 * owner makes it, with the signal pending. Only an entry that is its own successor can end a second
 * time and leave the stream where it was.
 */
static void make_interrupted(struct memsc_entry *entry, unsigned int slot)
{
	struct pt_regs regs = {};
	struct memsc_entry call;
	enum memsc_state state;
	unsigned int traits;
	long result;
	u64 began;

	memsc_entry_copy(&call, entry);
	traits = memsc_traits(&call);
	if (!has_not_run(&call) || call.next != slot || (call.flags & ~MEMSC_ORDERED_FLAGS) ||
	    !(call.flags & MEMSC_ENTRY_TRANSPARENT) || !(traits & MEMSC_T_TRANSPARENT) ||
	    !(traits & (MEMSC_T_IN | MEMSC_T_OUT | MEMSC_T_WAITS)) ||
	    ((traits & MEMSC_T_COMMAND) && !memsc_call_command_allowed(&call)) ||
	    memsc_call_check_own(&call, traits) || fatal_signal_pending(current))
		return;
	/* Some of these refuse a process that has workers, so the router has to see the trap. */
	if ((traits & MEMSC_T_FD0) && memsc_file_is_in_procfs(call.args[0]))
		return;
	began = memsc_trace_clock();
	result = memsc_arch_call(&regs, call.nr, call.args);
	/* The router retires its workers before some opens in procfs. */
	if ((traits & MEMSC_T_OPENS) && result >= 0 && memsc_call_undo_open(result)) {
		memsc_entry_finish(entry, MEMSC_BOUNCED, MEMSC_BOUNCE_FILE);
		return;
	}
	state = memsc_call_interrupted(&call, &result);
	if (state == MEMSC_DONE)
		trace_memsc_call(current->pid, &call, result, began);
	memsc_entry_finish(entry, state, result);
}

/*
 * As memsc_notify_sleep(), but after a signal the call has ended. Like a trap, this then gives
 * ERESTARTSYS if SA_RESTART decides about the call, so that it serves any handler.
 */
int memsc_transparent_sleep(struct memsc_kring *ring, unsigned int flags, unsigned int slot,
			    ktime_t *deadline)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	int error = sleep_with_call(ring, flags, slot, deadline);
	bool canceled_before = READ_ONCE(entry->cancel);

	if (error == -EINTR)
		error = cancel_and_wait(ring, entry, slot);
	if (error || !task_sigpending(current))
		return error;
	if (!canceled_before)
		make_interrupted(entry, slot);
	if (READ_ONCE(entry->state) == MEMSC_CANCELED &&
	    READ_ONCE(entry->result) == MEMSC_CANCELED_RESTARTABLE)
		return -ERESTARTSYS;
	return 0;
}
