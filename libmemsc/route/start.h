/* SPDX-License-Identifier: MIT */
/*
 * Gives threads their rings and takes them away. The device is open while a
 * thread forwards, or for good once it may no longer be possible to open it.
 */
#ifndef MEMSC_START_H
#define MEMSC_START_H

#include "device.h"
#include "route.h"

/* Allows the quick test, unless calls are counted, the device is in use or sends are deferred. */
memsc_hidden void memsc_update_quick_test(void);

/* Whether the inherited filters allow the router's own calls. If not, the gate stays closed. */
memsc_hidden bool memsc_filters_allow_start(void);

/* Opens the device for good, because later it might be too late. */
memsc_hidden void memsc_keep_device(void);

/* Maps the trigger pages, and stores their address. Returns 0, or why it has not. */
memsc_hidden unsigned int memsc_start_trigger(void **pages);

/* Before the program starts: what would keep all its sends from being deferred, or 0. */
memsc_hidden unsigned int memsc_sends_obstacle(void);

/* For a thread without a ring. 0 if it now has one, or else why it traps. */
memsc_hidden unsigned int memsc_start_ring(struct memsc_thread *thread);

/* Destroys the thread's ring, if it has one. */
memsc_hidden void memsc_stop_ring(struct memsc_thread *thread);

/* The same with signals blocked, for a thread that goes on to make another. */
memsc_hidden void memsc_replace_ring(struct memsc_thread *thread);

/* The same, but the workers and the descriptor go too, if nothing else needs them. */
memsc_hidden void memsc_stop_forwarding(struct memsc_thread *thread);

/*
 * Waits until the workers that served only this thread are gone. The caller is
 * inside the gate.
 */
memsc_hidden void memsc_retire_workers(void);

static inline bool memsc_device_is_open(void)
{
	return __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED) >= 0;
}

/* True in a forked child whose thread still describes the parent's ring. */
static inline bool memsc_ring_inherited(const struct memsc_thread *thread)
{
	return thread->ring.entries && !memsc_client_alive(&thread->ring);
}

#endif
