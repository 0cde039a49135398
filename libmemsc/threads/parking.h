/* SPDX-License-Identifier: MIT */
/*
 * How a fiber waits and is woken. It says what it waits for, and then parks
 * until that holds; a waker makes it hold, and then wakes. Both change the
 * fiber's state with a full barrier, so one of them sees the other.
 */
#ifndef MEMSC_PARKING_H
#define MEMSC_PARKING_H

#include "runqueue.h"

/* A fiber that has trapped this often lets the others run. */
#define LONGEST_STREAK 32

/* Returns when woken, or for no reason. False if @deadline has passed. */
memsc_hidden bool memsc_park(struct memsc_fiber *self, __u64 deadline);
/* Lets the other fibers of the run queue run. False if it has none. */
memsc_hidden bool memsc_yield(struct memsc_fiber *self);

#endif
