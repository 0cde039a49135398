/* SPDX-License-Identifier: MIT */
/*
 * Critical sections. A signal handler may call into the scheduler, or never
 * return, so none runs while a thread is in there. Its stub queues the signal
 * again instead, and blocks it until the section ends. A wait is one section.
 */
#ifndef MEMSC_CRITICAL_H
#define MEMSC_CRITICAL_H

#include "changes.h"
#include "pending.h"

/* The bits of struct memsc_host's @handled. */
enum {
	HANDLED = 1 << 0,
	HANDLED_WITHOUT_RESTART = 1 << 1,
};

#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

memsc_hidden void memsc_critical_init(void);
memsc_hidden void memsc_critical_release(struct memsc_fiber *self);

/* The calling thread's fiber, or null if this is an ordinary thread. */
static inline struct memsc_fiber *current_fiber(void)
{
	struct memsc_host *host = this_host();
	struct memsc_fiber *self = host->fiber;

	if (!self)
		return NULL;
	if (memsc_unlikely(memsc_epoch() != memsc_scheduler.epoch))
		return host->fiber = NULL;
	/* A child of vfork() shares its parent's state. */
	if (memsc_unlikely(host->route.suspended) && !self->critical &&
	    memsc_trap(__NR_gettid) != self->kernel_tid)
		return NULL;
	return self;
}

/* Begins a section. Null, with none begun, for an ordinary thread or one in a section already. */
static inline struct memsc_fiber *memsc_enter_scheduler(void)
{
	struct memsc_fiber *self = current_fiber();

	if (memsc_unlikely(!self || self->critical))
		return NULL;
	self->critical = true;
	signal_fence();
	/* A signal handler may have forked just now. */
	return memsc_likely(memsc_epoch() == memsc_scheduler.epoch) ? self : NULL;
}

static inline void memsc_leave_scheduler(struct memsc_fiber *self)
{
	if (memsc_unlikely(read_once(self->state) & (FIBER_SIGNAL_PENDING | FIBER_ALERT)))
		memsc_pending_deliver(self);
	signal_fence();
	self->critical = false;
	signal_fence();
	if (memsc_unlikely(read_once(self->deferred)))
		memsc_critical_release(self);
	/* This has no barrier, so the wait in memsc_bind_all() has a deadline. */
	if (memsc_unlikely(read_once(memsc_scheduler.closed)))
		announce_change();
}

#endif
