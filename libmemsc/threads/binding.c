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
#define LONGEST_EXODUS SECOND

void memsc_binding_settle(struct memsc_fiber *self)
{
	if (self->settled || !is_bound(self))
		return;
	latch_take(&memsc_scheduler.roster);
	/* By then a filter may forbid it, so the name stays here. */
	if (!memsc_scheduler.closed) {
		memsc_trap(__NR_prctl, PR_SET_NAME, self->name);
		self->settled = true;
	}
	latch_drop(&memsc_scheduler.roster);
}

bool memsc_binding_name(struct memsc_fiber *fiber, char name[16], bool set)
{
	bool virtual;

	latch_take(&memsc_scheduler.roster);
	virtual = !fiber->settled;
	if (virtual && set)
		strncpy(fiber->name, name, sizeof(fiber->name) - 1);
	else if (virtual)
		memcpy(name, fiber->name, sizeof(fiber->name));
	latch_drop(&memsc_scheduler.roster);
	return virtual;
}

int memsc_bind_self(struct memsc_fiber *self)
{
	if (!is_bound(self))
		set_bits(self->state, FIBER_BOUND);
	memsc_binding_settle(self);
	memsc_seat_give_up(self->carrier);
	return self->kernel_tid;
}

/* Under the roster's latch. True once it has a carrier. */
static bool bind(struct memsc_fiber *fiber)
{
	unsigned int state = set_bits(fiber->state, FIBER_BOUND);

	if (!(state & FIBER_BOUND))
		memsc_wake(fiber, NULL);
	return !(state & FIBER_DETACHED);
}

int memsc_bind(struct memsc_fiber *self, int tid, bool taint)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (!tid || tid == self->tid) {
		if (taint)
			poke(self->tainted, true);
		return memsc_bind_self(self);
	}
	for (;;) {
		struct memsc_fiber *fiber;
		int kernel_tid = tid;

		latch_take(&scheduler->roster);
		fiber = memsc_roster_find(tid);
		if (!fiber && scheduler->founder && scheduler->founder->tid == tid)
			fiber = scheduler->founder;
		if (fiber && taint)
			poke(fiber->tainted, true);
		if (fiber)
			kernel_tid = bind(fiber) ? fiber->kernel_tid : 0;
		latch_drop(&scheduler->roster);
		if (kernel_tid)
			return kernel_tid;
		memsc_park(self, memsc_now() + ATTACH_WAIT);
	}
}

int memsc_stand_in(struct memsc_fiber *self, int tid)
{
	struct memsc_fiber *fiber;
	bool bound;

	latch_take(&memsc_scheduler.roster);
	fiber = memsc_roster_find(tid);
	bound = fiber && is_bound(fiber);
	latch_drop(&memsc_scheduler.roster);
	if (!fiber)
		return tid;
	return bound ? memsc_bind(self, tid, false) : memsc_scheduler.monitor_tid;
}

/* True once every fiber has a carrier, and no ring has a call. */
static bool bind_all(void)
{
	bool done = true;

	latch_take(&memsc_scheduler.roster);
	poke(memsc_scheduler.disbanded, true);
	for_each_fiber(fiber) {
		done &= bind(fiber);
		/* One that was bound before may be waiting for a call. */
		memsc_wake(fiber, NULL);
	}
	latch_drop(&memsc_scheduler.roster);
	for_each_seat(seat) {
		latch_take(&seat->latch);
		done &= !seat->in_flight;
		latch_drop(&seat->latch);
	}
	return done;
}

static bool only_fibers_are_left(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	bool only;

	latch_take(&scheduler->roster);
	latch_take(&scheduler->crew);
	only = scheduler->nr_carriers <= scheduler->nr_live;
	latch_drop(&scheduler->crew);
	latch_drop(&scheduler->roster);
	return only;
}

static bool others_are_inside(const struct memsc_fiber *self)
{
	bool inside = false;

	latch_take(&memsc_scheduler.roster);
	for_each_fiber(fiber)
		inside |= fiber != self && fiber->critical;
	latch_drop(&memsc_scheduler.roster);
	return inside;
}

/* Sends the threads that wait in a critical section to wait outside it. */
static void close_down(const struct memsc_fiber *self)
{
	moment_t until = memsc_now() + LONGEST_EXODUS;
	bool closed;

	latch_take(&memsc_scheduler.roster);
	closed = exchange(memsc_scheduler.closed, true);
	latch_drop(&memsc_scheduler.roster);
	if (closed)
		return;
	memsc_futexes_close();
	while (others_are_inside(self) && memsc_now() < until)
		memsc_nap();
}

bool memsc_disband(struct memsc_fiber *self)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int failed_spawns = load(scheduler->failed_spawns);

	memsc_bind_self(self);
	if (load(scheduler->closed))
		return true;
	while (!bind_all()) {
		if (load(scheduler->failed_spawns) != failed_spawns)
			return false;
		memsc_nap();
	}
	/* The monitor's exit kills the rings, which wakes the carriers that sleep on them. */
	if (!exchange(scheduler->closing, true)) {
		memsc_monitor_poke();
		memsc_carrier_dismiss_spares();
	}
	while (!only_fibers_are_left())
		memsc_nap();
	close_down(self);
	return true;
}
