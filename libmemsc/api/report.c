// SPDX-License-Identifier: MIT
/* What a program can ask about a ring. */
#include "backend.h"
#include "lifetime.h"

_Static_assert(MEMSC_BOUNCE_REASONS == MEMSC_BOUNCE_LIMIT, "every reason has a counter");

const char *memsc_backend_name(int backend)
{
	static const char *const names[] = {
		[MEMSC_BACKEND_AUTO] = "auto",
		[MEMSC_BACKEND_KMOD] = "kmod",
		[MEMSC_BACKEND_THREAD] = "thread",
		[MEMSC_BACKEND_TRAP] = "trap",
	};

	return (unsigned int)backend < sizeof(names) / sizeof(*names) ? names[backend] : NULL;
}

const char *memsc_bounce_reason(unsigned int reason)
{
	static const char *const names[MEMSC_BOUNCE_REASONS] = {
		[MEMSC_BOUNCE_INVALID] = "invalid",
		[MEMSC_BOUNCE_CALL] = "call",
		[MEMSC_BOUNCE_CONTEXT] = "context",
		[MEMSC_BOUNCE_SECCOMP] = "seccomp",
		[MEMSC_BOUNCE_TRACED] = "traced",
		[MEMSC_BOUNCE_AUDIT] = "audit",
		[MEMSC_BOUNCE_PKEYS] = "pkeys",
		[MEMSC_BOUNCE_FILE] = "file",
		[MEMSC_BOUNCE_WOULD_BLOCK] = "would-block",
		[MEMSC_BOUNCE_CROWDED] = "crowded",
		[MEMSC_BOUNCE_NO_WORKER] = "no-worker",
		[MEMSC_BOUNCE_DISABLED] = "disabled",
		[MEMSC_BOUNCE_AFTER] = "after",
	};

	return reason < MEMSC_BOUNCE_REASONS ? names[reason] : NULL;
}

int memsc_ring_get_backend(struct memsc_ring *ring)
{
	return memsc_check(ring) ?: (int)ring->backend;
}

int memsc_get_backend(void)
{
	return memsc_need_own() ?: memsc_ring_get_backend(memsc_own_ring);
}

int memsc_ring_get_counters(struct memsc_ring *ring, struct memsc_counters *counters)
{
	int error = counters ? memsc_check(ring) : -EINVAL;

	if (!error)
		*counters = memsc_backend_counters(ring);
	return error;
}

int memsc_get_counters(struct memsc_counters *counters)
{
	return memsc_need_own() ?: memsc_ring_get_counters(memsc_own_ring, counters);
}
