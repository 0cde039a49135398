/* SPDX-License-Identifier: MIT */
/* How fibers begin. */
#ifndef MEMSC_CREATE_H
#define MEMSC_CREATE_H

#include "scheduler.h"

/* In a critical section. Returns the new thread's id, or -errno. */
memsc_hidden int memsc_fiber_create(struct memsc_fiber *self, const struct memsc_new_thread *new);

#endif
