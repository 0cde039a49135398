// SPDX-License-Identifier: MIT
#include "spinlocks.h"

#include "critical.h"
#include "parking.h"
#include "stalls.h"

static void yield(void)
{
	struct memsc_fiber *self = memsc_enter_scheduler();

	if (!self)
		return;
	if (!(peek(self->state) & FIBER_BOUND))
		memsc_yield(self);
	memsc_leave_scheduler(self);
}

void memsc_spin_lock_event(enum memsc_spin_lock_event event)
{
	struct memsc_fiber *self = current_fiber();

	if (!self)
		return;
	switch (event) {
	case MEMSC_SPIN_LOCK_BUSY:
		yield();
		break;
	case MEMSC_SPIN_LOCK_TAKEN:
		self->spin_locks++;
		break;
	case MEMSC_SPIN_LOCK_RELEASED:
		/* Another thread may have taken the lock. */
		self->spin_locks -= self->spin_locks > 0;
		if (self->streak > LONGEST_STREAK && !may_hold_spin_lock(self))
			yield();
		break;
	}
}
