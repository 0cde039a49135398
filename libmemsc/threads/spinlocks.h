/* SPDX-License-Identifier: MIT */
/*
 * pthread spin locks. A fiber that spins keeps the others of its run queue from
 * running. So the holder of such a lock traps instead of posting a call that
 * need not wait, and does not yield. If it parks, the fibers that wait for it yield.
 */
#ifndef MEMSC_SPINLOCKS_H
#define MEMSC_SPINLOCKS_H

#include "scheduler.h"

memsc_hidden void memsc_spin_lock_event(enum memsc_spin_lock_event event);

#endif
