// SPDX-License-Identifier: MIT
#include "create.h"

#include <sys/prctl.h>

#include "critical.h"
#include "dispatch.h"
#include "masks.h"
#include "runqueue.h"
#include "switch.h"
#include "thread_table.h"

static void begin(int (*function)(void *), void *argument)
{
	struct memsc_fiber *self = this_host()->fiber;

	if (read_once(self->carrier->scheduler.deferred))
		memsc_mask_unblock_deferred(self->carrier);
	/* Its creator may not have stored this yet. */
	if (self->fully_bound)
		*host_tid(self->thread) = self->tid = self->kernel_tid;
	memsc_leave_scheduler(self);
	host_exit(function(argument));
}

/* Starts the fiber on a clone of its creator's kernel thread. Under the thread table's lock. */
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
		*host_tid(fiber->thread) = fiber->tid = tid;
	return tid;
}

/* Starts the fiber in its run queue. Under the thread table's lock. */
static int start_queued(struct memsc_fiber *fiber)
{
	struct runqueue *rq = fiber->home;

	*host_tid(fiber->thread) = fiber->tid;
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
	memsc_fiber_finish_binding(self);
	if (!memsc_fiber_name(self, name, false) && !read_once(scheduler->all_bound))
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
