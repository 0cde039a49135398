// SPDX-License-Identifier: MIT
#include "binding.h"

#include <string.h>
#include <sys/prctl.h>

#include "carrier.h"
#include "monitor.h"
#include "parking.h"
#include "thread_table.h"
#include "waits.h"

#define ATTACH_WAIT (100 * MICROSECOND)
/* The handler of a fault may keep a thread in its critical section for good. */
#define LONGEST_DRAIN SECOND

void memsc_binding_finish(struct memsc_fiber *self)
{
	if (self->fully_bound || !is_bound(self))
		return;
	mutex_lock(&memsc_scheduler.table_lock);
	/* By then a filter may forbid it, so the name stays here. */
	if (!memsc_scheduler.closed) {
		memsc_trap(__NR_prctl, PR_SET_NAME, self->name);
		self->fully_bound = true;
	}
	mutex_unlock(&memsc_scheduler.table_lock);
}

bool memsc_binding_name(struct memsc_fiber *fiber, char name[16], bool set)
{
	bool virtual;

	mutex_lock(&memsc_scheduler.table_lock);
	virtual = !fiber->fully_bound;
	if (virtual && set)
		strncpy(fiber->name, name, sizeof(fiber->name) - 1);
	else if (virtual)
		memcpy(name, fiber->name, sizeof(fiber->name));
	mutex_unlock(&memsc_scheduler.table_lock);
	return virtual;
}

int memsc_bind_self(struct memsc_fiber *self)
{
	if (!is_bound(self))
		set_bits(self->state, FIBER_BOUND);
	memsc_binding_finish(self);
	memsc_runqueue_release(self->carrier);
	return self->kernel_tid;
}

/* Under the thread table's lock. True once it has a carrier. */
static bool bind(struct memsc_fiber *fiber)
{
	unsigned int state = set_bits(fiber->state, FIBER_BOUND);

	if (!(state & FIBER_BOUND))
		memsc_wake(fiber, NULL);
	return !(state & FIBER_DETACHED);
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
		int kernel_tid = tid;

		mutex_lock(&scheduler->table_lock);
		fiber = memsc_thread_table_find(tid);
		if (!fiber && scheduler->main_thread && scheduler->main_thread->tid == tid)
			fiber = scheduler->main_thread;
		if (fiber && own_context)
			write_once(fiber->own_context, true);
		if (fiber)
			kernel_tid = bind(fiber) ? fiber->kernel_tid : 0;
		mutex_unlock(&scheduler->table_lock);
		if (kernel_tid)
			return kernel_tid;
		memsc_park(self, memsc_now() + ATTACH_WAIT);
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
static bool try_bind_all(void)
{
	bool done = true;

	mutex_lock(&memsc_scheduler.table_lock);
	write_once(memsc_scheduler.all_bound, true);
	for_each_fiber(fiber) {
		done &= bind(fiber);
		/* One that was bound before may be waiting for a call. */
		memsc_wake(fiber, NULL);
	}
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
	moment_t until = memsc_now() + LONGEST_DRAIN;
	bool closed;

	mutex_lock(&memsc_scheduler.table_lock);
	closed = exchange(memsc_scheduler.closed, true);
	mutex_unlock(&memsc_scheduler.table_lock);
	if (closed)
		return;
	memsc_futexes_close();
	while (others_are_inside(self) && memsc_now() < until)
		memsc_back_off();
}

bool memsc_bind_all(struct memsc_fiber *self)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int failed_spawns = load(scheduler->failed_spawns);

	memsc_bind_self(self);
	if (load(scheduler->closed))
		return true;
	while (!try_bind_all()) {
		if (load(scheduler->failed_spawns) != failed_spawns)
			return false;
		memsc_back_off();
	}
	/* The monitor's exit kills the rings, which wakes the carriers that sleep on them. */
	if (!exchange(scheduler->closing, true)) {
		memsc_monitor_wake();
		memsc_carrier_dismiss_spares();
	}
	while (!only_fibers_are_left())
		memsc_back_off();
	close_down(self);
	return true;
}
