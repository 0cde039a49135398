// SPDX-License-Identifier: MIT
#include "lifecycle.h"

#include <sys/prctl.h>

#include "binding.h"
#include "carrier.h"
#include "critical.h"
#include "masks.h"
#include "thread_table.h"
#include "runqueue.h"
#include "switch.h"
#include "waits.h"

static void begin(int (*function)(void *), void *argument)
{
	struct memsc_fiber *self = host_of(__pthread_self())->fiber;

	if (peek(self->carrier->scheduler.deferred))
		memsc_mask_reopen(self->carrier);
	/* Its creator may not have stored this yet. */
	if (self->settled)
		self->thread->tid = self->tid = self->kernel_tid;
	memsc_leave_scheduler(self);
	__syscall(SYS_exit, function(argument));
}

/* With a kernel thread of its own, cloned from its creator's. Under the roster's latch. */
static int start_bound(struct memsc_fiber *self, struct memsc_fiber *fiber)
{
	struct carrier *carrier = memsc_carrier_make();
	int tid;

	if (!carrier)
		return -ENOMEM;
	fiber->state = FIBER_BOUND;
	fiber->settled = true;
	fiber->tainted = true;
	carrier->fiber = fiber;
	tid = memsc_carrier_start(carrier, self->carrier, memsc_carrier_main);
	if (tid < 0)
		memsc_carrier_free(carrier);
	else
		fiber->thread->tid = fiber->tid = tid;
	return tid;
}

/* Likewise. */
static int start_queued(struct memsc_fiber *fiber)
{
	struct seat *seat = fiber->home;

	fiber->thread->tid = fiber->tid;
	exchange(fiber->state, FIBER_DETACHED | FIBER_WOKEN);
	latch_take(&seat->latch);
	seat_enqueue(seat, fiber);
	seat_drop_with_work(seat);
	return fiber->tid;
}

int memsc_fiber_create(struct memsc_fiber *self, const struct memsc_birth *birth)
{
	struct scheduler *scheduler = &memsc_scheduler;
	struct memsc_fiber *fiber;
	char name[sizeof(fiber->name)] = "";
	int tid = -EAGAIN;

	if (self->mask_stale)
		memsc_mask_refresh(self);
	memsc_binding_settle(self);
	if (!memsc_binding_name(self, name, false) && !peek(scheduler->disbanded))
		memsc_trap(__NR_prctl, PR_GET_NAME, name);

	latch_take(&scheduler->roster);
	fiber = memsc_roster_add();
	if (fiber) {
		fiber->thread = birth->thread;
		fiber->critical = true;
		fiber->mask = self->mask;
		fiber->clear_tid = birth->clear_tid;
		fiber->home = &scheduler->seats[scheduler->next_seat++ % scheduler->nr_seats];
		__builtin_memcpy(fiber->name, name, sizeof(name));
		host_of(fiber->thread)->fiber = fiber;
		memsc_switch_prepare(fiber, birth->stack, begin, birth->function, birth->argument);
		tid = peek(self->tainted) || scheduler->disbanded ? start_bound(self, fiber) :
								    start_queued(fiber);
		if (tid < 0)
			memsc_roster_remove(fiber);
	}
	latch_drop(&scheduler->roster);
	return tid;
}

/* What the kernel does at a thread's exit, for waiters in either kind of futex. */
static void clear_tid(volatile int *address)
{
	if (!address)
		return;
	exchange(*address, 0);
	memsc_futex_wake(NULL, address, 1, FUTEX_ANY_BITS);
	if (address != &__thread_list_lock)
		memsc_trap(__NR_futex, address, FUTEX_WAKE, 1);
}

/* False if the fiber has left something on its kernel thread. */
static bool remove_fiber(struct memsc_fiber *fiber)
{
	struct scheduler *scheduler = &memsc_scheduler;
	volatile int *address = fiber->clear_tid;
	void *mapping = fiber->mapping;
	size_t size = fiber->mapping_size;
	int code = fiber->exit_code;
	bool clean, last;

	latch_take(&scheduler->roster);
	clean = !(load(fiber->state) & (FIBER_BOUND | FIBER_HELD));
	if (fiber == scheduler->founder)
		poke(scheduler->founder, NULL);
	memsc_mail_discard(fiber);
	memsc_roster_remove(fiber);
	last = !scheduler->nr_live;
	latch_drop(&scheduler->roster);

	if (last)
		memsc_trap(__NR_exit_group, code);
	if (mapping)
		memsc_trap(__NR_munmap, mapping, size);
	clear_tid(address);
	return clean;
}

bool memsc_bury(struct carrier *carrier, struct memsc_fiber *fiber)
{
	carrier->mask = UNKNOWN_MASK;
	memsc_mask_close(carrier);
	return remove_fiber(fiber);
}

static void bury_founder(int (*unused)(void *), void *carrier)
{
	memsc_bury(carrier, memsc_scheduler.founder);
	memsc_carrier_exit(carrier);
}

/* The first thread's carrier has never run a scheduler, but has a stack for one. */
static void prepare_founders_exit(struct carrier *carrier)
{
	memsc_mask_of_founder(~0UL);
	memsc_trap(__NR_set_tid_address, 0);
	memsc_switch_prepare(&carrier->scheduler, carrier, bury_founder, NULL, carrier);
}

void memsc_fiber_exit(int code, void *mapping, size_t size)
{
	struct memsc_fiber *self = memsc_enter_scheduler();

	if (!self)
		return;
	memsc_route_thread_exit(this_thread());
	self->exit_code = code;
	self->mapping = mapping;
	self->mapping_size = size;
	if (!self->thread->tid) {
		/* pthread_exit() has dealt with the list, whose memory is about to be freed. */
		if (self->thread->robust_list.off)
			memsc_trap(__NR_set_robust_list, 0, 3 * sizeof(long));
	} else if (self->clear_tid == &__thread_list_lock) {
		/* The thread exits behind the C library's back, and does not hold the lock. */
		self->clear_tid = NULL;
	}
	if (peek(self->state) & FIBER_HELD)
		memsc_mail_let_go(self);
	memsc_mask_changed(self);
	if (self == memsc_scheduler.founder)
		prepare_founders_exit(self->carrier);
	self->exiting = true;
	switch_fibers(self, &self->carrier->scheduler);
	__builtin_unreachable();
}
