// SPDX-License-Identifier: MIT
#include "exit.h"

#include "critical.h"
#include "futexes.h"
#include "masks.h"
#include "runqueue.h"
#include "switch.h"
#include "thread_table.h"

/* What the kernel does at a thread's exit, for waiters in either kind of futex. */
static void clear_tid(volatile int *address)
{
	if (!address)
		return;
	exchange(*address, 0);
	memsc_futex_wake(NULL, address, 1, FUTEX_BITSET_MATCH_ANY);
	if (address != HOST_LIST_LOCK)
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
	memsc_runqueue_release(carrier);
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
	if (!*host_tid(self->thread)) {
		/* pthread_exit() has dealt with the robust list, whose memory is about to be freed. */
		if (host_has_robust_list(self->thread))
			memsc_trap(__NR_set_robust_list, 0, 3 * sizeof(long));
	} else if (self->clear_tid == HOST_LIST_LOCK) {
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
