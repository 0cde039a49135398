/* SPDX-License-Identifier: MIT */
/* Opens the device, gives threads their rings and takes them away. */
#ifndef MEMSC_RINGS_H
#define MEMSC_RINGS_H

#include "device.h"
#include "perthread.h"

/* Opens the device, which then stays open. Returns 0, or why it has not. */
memsc_hidden unsigned int memsc_keep_device(void);

/* For a thread without a ring. 0 if it now has one, or else why it traps. */
memsc_hidden unsigned int memsc_ring_start(struct memsc_thread *thread);

/* Destroys the thread's ring, if it has one. */
memsc_hidden void memsc_ring_stop(struct memsc_thread *thread);

/* Destroys it with signals blocked, for a thread that goes on to make another. */
memsc_hidden void memsc_ring_replace(struct memsc_thread *thread);

/* Destroys it with signals blocked, and retires the workers if nothing else needs them. */
memsc_hidden void memsc_stop_forwarding(struct memsc_thread *thread);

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
