/* SPDX-License-Identifier: MIT */
/* How fibers end. */
#ifndef MEMSC_EXIT_H
#define MEMSC_EXIT_H

#include "carrier.h"

/* @mapping, if not null, is unmapped afterwards. Returns only in an ordinary thread. */
memsc_hidden void memsc_fiber_exit(int code, void *mapping, size_t size);

/* For a carrier whose fiber has exited. False if the kernel thread must end too. */
memsc_hidden bool memsc_fiber_reap(struct carrier *carrier, struct memsc_fiber *fiber);

#endif
