/* SPDX-License-Identifier: MIT */
/* setuid() and the like: credentials belong to kernel threads, whichever fibers those run. */
#ifndef MEMSC_BROADCAST_H
#define MEMSC_BROADCAST_H

#include "scheduler.h"

/* The caller holds musl's thread list lock, and blocks all signals. */
memsc_hidden bool memsc_broadcast(void (*function)(void *), void *argument);

#endif
