/* SPDX-License-Identifier: MIT */
/* Opens the device, and gives threads their rings and takes them away. */
#ifndef MEMSC_START_H
#define MEMSC_START_H

#include "route.h"

/* Set if the program may have handlers that the router has not seen. */
extern memsc_hidden bool memsc_started_late;

/* Opens the device now, because later it might be too late. */
memsc_hidden void memsc_start_device(void);

/* For a thread without a ring. 0 if it now has one, or else why it traps. */
memsc_hidden unsigned int memsc_start_ring(struct memsc_thread *thread);

/* Destroys the thread's ring, if it has one. */
memsc_hidden void memsc_stop_ring(struct memsc_thread *thread);

/*
 * Waits until the workers that served only this thread are gone. The caller is
 * inside the gate.
 */
memsc_hidden void memsc_retire_workers(void);

/* True in a forked child whose thread still describes the parent's ring. */
static inline bool memsc_ring_inherited(const struct memsc_thread *thread)
{
	return thread->ring.entries && !memsc_client_alive(&thread->ring);
}

#endif
