/* SPDX-License-Identifier: MIT */
/*
 * A fiber that needs something that only a kernel thread has is bound: it keeps
 * its carrier for good, and from then on is an ordinary thread in all but its
 * id. Everything here runs in a critical section.
 */
#ifndef MEMSC_BINDING_H
#define MEMSC_BINDING_H

#include "scheduler.h"

/* Binds the running fiber. This and the next return the id of the kernel thread. */
memsc_hidden int memsc_bind_self(struct memsc_fiber *self);

/*
 * Binds the thread that the program knows as @tid, which is 0 for the
 * caller. An id that is no fiber's comes back as it is. With @own_context, threads
 * that it creates are bound from the start, so that they inherit its context.
 */
memsc_hidden int memsc_bind(struct memsc_fiber *self, int tid, bool own_context);

/* A kernel thread that answers questions about @tid as that thread would. */
memsc_hidden int memsc_proxy_tid(struct memsc_fiber *self, int tid);

/*
 * Binds every fiber, present and future, and ends the other kernel threads.
 * False if a limit on threads is in the way.
 */
memsc_hidden bool memsc_bind_all(struct memsc_fiber *self);

#endif
