/* SPDX-License-Identifier: MIT */
/* How fibers begin and end. */
#ifndef MEMSC_LIFECYCLE_H
#define MEMSC_LIFECYCLE_H

#include "scheduler.h"

/* In a critical section. Returns the new thread's id, or -errno. */
memsc_hidden int memsc_fiber_create(struct memsc_fiber *self, const struct memsc_new_thread *new);

/* @mapping, if not null, is unmapped afterwards. Returns only in an ordinary thread. */
memsc_hidden void memsc_fiber_exit(int code, void *mapping, size_t size);

/* For a carrier whose fiber has exited. False if the kernel thread must end too. */
memsc_hidden bool memsc_fiber_reap(struct carrier *carrier, struct memsc_fiber *fiber);

#endif
