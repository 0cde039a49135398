// SPDX-License-Identifier: MIT
#include "binding.h"

#include "futexes.h"
#include "monitor_wake.h"
#include "parking.h"
#include "thread_table.h"

/* The handler of a fault may keep a thread in its critical section for good. */
#define LONGEST_DRAIN MEMSC_SECOND

int memsc_bind_self(struct memsc_fiber *self)
{
	if (!is_bound(self))
		set_bits(self->state, FIBER_BOUND);
	memsc_fiber_finish_binding(self);
	memsc_runqueue_release(self->carrier);
	return self->kernel_tid;
}

/* Under the thread table's lock. Returns the fiber's state, in which it may still be detached. */
static unsigned int bind(struct memsc_fiber *fiber)
{
	unsigned int state = set_bits(fiber->state, FIBER_BOUND);

	if (!(state & FIBER_BOUND))
		memsc_fiber_wake(fiber, NULL);
	return load(fiber->state);
}

int memsc_bind(struct memsc_fiber *self, int tid, bool own_context)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (!tid || tid == self->tid) {
		if (own_context)
			write_once(self->own_context, true);
		return memsc_bind_self(self);
	}
	for (;;) {
		struct memsc_fiber *fiber;
		unsigned int state = 0;
		int kernel_tid = tid;

		mutex_lock(&scheduler->table_lock);
		fiber = memsc_thread_table_find(tid);
		if (!fiber && scheduler->main_thread && scheduler->main_thread->tid == tid)
			fiber = scheduler->main_thread;
		if (fiber && own_context)
			write_once(fiber->own_context, true);
		if (fiber) {
			state = bind(fiber);
			kernel_tid = read_once(fiber->kernel_tid);
		}
		mutex_unlock(&scheduler->table_lock);
		if (!(state & FIBER_DETACHED))
			return kernel_tid;
		/* A signal cuts every wait short, so the fiber then gives way by yielding. */
		if (memsc_futex_wait(self, (const int *)&fiber->state, (int)state,
				     FUTEX_BITSET_MATCH_ANY, MEMSC_NEVER) == RESTART_IF_ALLOWED)
			memsc_yield(self);
	}
}

int memsc_proxy_tid(struct memsc_fiber *self, int tid)
{
	struct memsc_fiber *fiber;
	bool bound;

	mutex_lock(&memsc_scheduler.table_lock);
	fiber = memsc_thread_table_find(tid);
	bound = fiber && is_bound(fiber);
	mutex_unlock(&memsc_scheduler.table_lock);
	if (!fiber)
		return tid;
	return bound ? memsc_bind(self, tid, false) : memsc_scheduler.monitor_tid;
}

/* True once every fiber has a carrier, and no ring has a call. */
static bool all_are_attached(void)
{
	bool done = true;

	mutex_lock(&memsc_scheduler.table_lock);
	for_each_fiber(fiber)
		done &= !(load(fiber->state) & FIBER_DETACHED);
	mutex_unlock(&memsc_scheduler.table_lock);
	for_each_runqueue(rq) {
		mutex_lock(&rq->lock);
		done &= !rq->in_flight;
		mutex_unlock(&rq->lock);
	}
	return done;
}

static bool only_fibers_are_left(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	bool only;

	mutex_lock(&scheduler->table_lock);
	mutex_lock(&scheduler->carriers_lock);
	only = scheduler->nr_carriers <= scheduler->nr_live;
	mutex_unlock(&scheduler->carriers_lock);
	mutex_unlock(&scheduler->table_lock);
	return only;
}

static bool others_are_inside(const struct memsc_fiber *self)
{
	bool inside = false;

	mutex_lock(&memsc_scheduler.table_lock);
	for_each_fiber(fiber)
		inside |= fiber != self && fiber->critical;
	mutex_unlock(&memsc_scheduler.table_lock);
	return inside;
}

/* Sends the threads that wait in a critical section to wait outside it. */
static void close_down(const struct memsc_fiber *self)
{
	bool closed;

	mutex_lock(&memsc_scheduler.table_lock);
	/* Before any waiter can see that it is to wait in the kernel. */
	add_to(memsc_scheduler.kernel_waiters, 1);
	closed = exchange(memsc_scheduler.closed, true);
	mutex_unlock(&memsc_scheduler.table_lock);
	if (closed)
		return;
	memsc_futexes_close();
	wait_for_change(!others_are_inside(self), memsc_deadline(LONGEST_DRAIN));
}

bool memsc_bind_all(struct memsc_fiber *self)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int failed_spawns = load(scheduler->failed_spawns);

	memsc_bind_self(self);
	if (load(scheduler->closed))
		return true;
	mutex_lock(&scheduler->table_lock);
	write_once(scheduler->all_bound, true);
	for_each_fiber(fiber) {
		set_bits(fiber->state, FIBER_BOUND);
		/* Even one that was bound before may be waiting for a call, which it must cancel. */
		memsc_fiber_wake(fiber, NULL);
	}
	mutex_unlock(&scheduler->table_lock);
	wait_for_change(all_are_attached() || load(scheduler->failed_spawns) != failed_spawns,
			MEMSC_NEVER);
	if (!all_are_attached())
		return false;
	/* The monitor's exit kills the rings, which wakes the carriers that sleep on them. */
	if (!exchange(scheduler->closing, true)) {
		monitor_wake();
		memsc_runqueue_dismiss_spares();
		announce_change();
	}
	wait_for_change(only_fibers_are_left(), MEMSC_NEVER);
	close_down(self);
	return true;
}
