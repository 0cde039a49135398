/* SPDX-License-Identifier: MIT */
/*
 * The path of a call whose thread rests. With no core to spare that is nearly
 * every call, so a host may try it inline before it calls memsc_route().
 */
#ifndef MEMSC_REST_H
#define MEMSC_REST_H

#include "count.h"
#include "gate.h"
#include "hide.h"
#include "start.h"

/* True if the call has been accounted for, and the host must trap. In doubt this is false. */
static inline __attribute__((always_inline)) bool memsc_rests(struct memsc_thread *thread, long nr,
							      const long args[6])
{
	const unsigned int kind = MEMSC_T_TRANSPARENT | MEMSC_T_HOOK | MEMSC_T_COMMAND;
	unsigned int rest = thread->rest;
	int device;

	if (!rest)
		return false;
	device = __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED);
	if ((memsc_traits(nr) & kind) != MEMSC_T_TRANSPARENT || nr == __NR_close ||
	    (int)args[0] == device || (int)args[1] == device || (int)args[2] == device ||
	    (thread->suspended | (unsigned long)thread->flight | memsc_halted()) ||
	    memsc_ring_inherited(thread))
		return false;
	thread->rest = rest - 1;
	memsc_count(thread, thread->rest_reason);
	return true;
}

#endif
