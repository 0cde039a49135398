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

	if (read_once(self->carrier->scheduler.deferred))
		memsc_mask_unblock_deferred(self->carrier);
	/* Its creator may not have stored this yet. */
	if (self->fully_bound)
		self->thread->tid = self->tid = self->kernel_tid;
	memsc_leave_scheduler(self);
	__syscall(SYS_exit, function(argument));
}

/* With a kernel thread of its own, cloned from its creator's. Under the thread table's lock. */
static int start_bound(struct memsc_fiber *self, struct memsc_fiber *fiber)
{
	struct carrier *carrier = memsc_carrier_make();
	int tid;

	if (!carrier)
		return -ENOMEM;
	fiber->state = FIBER_BOUND;
	fiber->fully_bound = true;
	fiber->own_context = true;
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
	struct runqueue *rq = fiber->home;

	fiber->thread->tid = fiber->tid;
	exchange(fiber->state, FIBER_DETACHED | FIBER_WOKEN);
	mutex_lock(&rq->lock);
	enqueue(rq, fiber);
	runqueue_unlock_with_work(rq);
	return fiber->tid;
}

int memsc_fiber_create(struct memsc_fiber *self, const struct memsc_new_thread *new)
{
	struct scheduler *scheduler = &memsc_scheduler;
	struct memsc_fiber *fiber;
	char name[sizeof(fiber->name)] = "";
	int tid = -EAGAIN;

	if (self->mask_stale)
		memsc_mask_refresh(self);
	memsc_binding_finish(self);
	if (!memsc_binding_name(self, name, false) && !read_once(scheduler->all_bound))
		memsc_trap(__NR_prctl, PR_GET_NAME, name);

	mutex_lock(&scheduler->table_lock);
	fiber = memsc_thread_table_add();
	if (fiber) {
		fiber->thread = new->thread;
		fiber->critical = true;
		fiber->mask = self->mask;
		fiber->clear_tid = new->clear_tid;
		fiber->home =
			&scheduler->runqueues[scheduler->next_runqueue++ % scheduler->nr_runqueues];
		__builtin_memcpy(fiber->name, name, sizeof(name));
		host_of(fiber->thread)->fiber = fiber;
		memsc_switch_prepare(fiber, new->stack, begin, new->function, new->argument);
		tid = read_once(self->own_context) || scheduler->all_bound ?
			      start_bound(self, fiber) :
			      start_queued(fiber);
		if (tid < 0)
			memsc_thread_table_remove(fiber);
	}
	mutex_unlock(&scheduler->table_lock);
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

	mutex_lock(&scheduler->table_lock);
	clean = !(load(fiber->state) & (FIBER_BOUND | FIBER_PINNED));
	if (fiber == scheduler->main_thread)
		write_once(scheduler->main_thread, NULL);
	memsc_pending_discard(fiber);
	memsc_thread_table_remove(fiber);
	last = !scheduler->nr_live;
	mutex_unlock(&scheduler->table_lock);

	if (last)
		memsc_trap(__NR_exit_group, code);
	if (mapping)
		memsc_trap(__NR_munmap, mapping, size);
	clear_tid(address);
	return clean;
}

bool memsc_fiber_reap(struct carrier *carrier, struct memsc_fiber *fiber)
{
	carrier->mask = UNKNOWN_MASK;
	memsc_mask_block_all(carrier);
	return remove_fiber(fiber);
}

static void reap_main_thread(int (*unused)(void *), void *carrier)
{
	memsc_fiber_reap(carrier, memsc_scheduler.main_thread);
	memsc_carrier_exit(carrier);
}

/* The main thread's carrier has never run a scheduler, but has a stack for one. */
static void prepare_main_exit(struct carrier *carrier)
{
	memsc_mask_note_main(~0UL);
	memsc_trap(__NR_set_tid_address, 0);
	memsc_switch_prepare(&carrier->scheduler, carrier, reap_main_thread, NULL, carrier);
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
	if (read_once(self->state) & FIBER_PINNED)
		memsc_unpin(self);
	memsc_mask_changed(self);
	if (self == memsc_scheduler.main_thread)
		prepare_main_exit(self->carrier);
	self->exiting = true;
	switch_fibers(self, &self->carrier->scheduler);
	__builtin_unreachable();
}
