/* SPDX-License-Identifier: MIT */
/*
 * The monitor: the thread that goes on with waiting jobs while the owner does not. On the thread
 * backend it also polls the streams. It exits when there has been no job for a while.
 * Only the owner calls these functions, with the ring's lock.
 */
#ifndef MEMSC_FALLBACK_MONITOR_H
#define MEMSC_FALLBACK_MONITOR_H

#include "server.h"

/* Replaces any that there is. Does nothing if the system refuses a thread. */
memsc_hidden void memsc_monitor_spawn(struct memsc_fallback *server);
memsc_hidden void memsc_monitor_stop(struct memsc_fallback *server);

#endif
