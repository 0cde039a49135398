/* SPDX-License-Identifier: MIT */
/*
 * The eventfd that tells of completions. Once the program watches it, one of two things always
 * holds: it is readable or about to be, or no call is ready and the next completion will signal it.
 */
#ifndef MEMSC_API_NOTIFY_H
#define MEMSC_API_NOTIFY_H

#include "ring.h"

/* Makes the eventfd, if the ring has none. Returns 0 or -errno. */
memsc_hidden int memsc_notify_open(struct memsc_ring *ring);
memsc_hidden void memsc_notify_close(struct memsc_ring *ring);

/* Makes the program's descriptor, for a ring that has the eventfd. Returns it, or -errno. */
memsc_hidden int memsc_notify_descriptor(struct memsc_ring *ring);

/*
 * Empties the eventfd and asks for a signal. The caller must then look for completions: the backend
 * ends an entry and then reads @notify, with a full barrier between, so one side sees the other.
 */
memsc_hidden void memsc_notify_arm(struct memsc_ring *ring);

/* After a sleep. Spares the signal for calls that the owner is about to end itself. */
memsc_hidden void memsc_notify_disarm(struct memsc_ring *ring);

/* Signals the eventfd if the owner has asked for that, as a backend does. Any thread may call it. */
memsc_hidden void memsc_notify_signal(struct memsc_ring *ring);

/* Signals the program's descriptor for calls that became ready without the backend doing so. */
memsc_hidden void memsc_notify_ready(struct memsc_ring *ring);

#endif
