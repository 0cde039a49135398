/* SPDX-License-Identifier: MIT */
/* The router's own work around calls that change a thread or its process. */
#ifndef MEMSC_HOOKS_H
#define MEMSC_HOOKS_H

#include "route.h"

/* Whether /dev/memsc may be out of reach after the call. */
memsc_hidden bool memsc_confines(long nr);

/* For a call that has bounced because its file depends on the calling thread, and is to trap. */
memsc_hidden void memsc_hook_per_thread_file(struct memsc_thread *thread, long nr,
					     const long args[6]);

/* True if the hook has made the call itself, and stored its @result. */
memsc_hidden bool memsc_hook(struct memsc_thread *thread, long nr, const long args[6],
			     long *result);

#endif
