/* SPDX-License-Identifier: MIT */
/* The router's own work around calls that change a thread or its process. */
#ifndef MEMSC_HOOKS_H
#define MEMSC_HOOKS_H

#include "perthread.h"

/* For close(), and calls with MEMSC_T_HOOK. True if it has made the call, and stored @result. */
memsc_hidden bool memsc_hook(struct memsc_thread *thread, long nr, const long args[6],
			     long *result);

/* The part of memsc_hook() that deferred sends need. It never makes the call. */
memsc_hidden void memsc_hook_for_sends(const struct memsc_thread *thread, long nr,
				       const long *args);

/* For a host that makes a clone call without offering it to the router. */
memsc_hidden void memsc_route_before_clone(struct memsc_thread *thread, unsigned long flags);

/* For a host whose thread ends without offering the exit to the router. */
memsc_hidden void memsc_route_thread_exit(struct memsc_thread *thread);

#endif
