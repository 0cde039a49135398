// SPDX-License-Identifier: MIT
#include "spinlocks.h"

#include "binding.h"
#include "critical.h"
#include "parking.h"
#include "stalls.h"

/* Under a filter every fiber is bound, and a signal in a critical section could be fatal. */
static void yield(struct memsc_fiber *self)
{
	if (is_bound(self) || !memsc_enter_scheduler())
		return;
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
		yield(self);
		break;
	case MEMSC_SPIN_LOCK_TAKEN:
		self->spin_locks++;
		break;
	case MEMSC_SPIN_LOCK_RELEASED:
		/* Another thread may have taken the lock. */
		self->spin_locks -= self->spin_locks > 0;
		if (self->streak > LONGEST_STREAK && !may_hold_spin_lock(self))
			yield(self);
		break;
	}
}
