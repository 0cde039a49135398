// SPDX-License-Identifier: GPL-2.0
#include "dispatch.h"

#include "call/seccomp.h"

/* The slow half of memsc_call_check_rights(). */
enum memsc_bounce memsc_call_check_context(struct memsc_worker *worker, struct memsc_ring *ring,
					   const struct memsc_entry *call)
{
	enum memsc_bounce reason = memsc_context_barred(ring->owner);

	if (reason)
		return reason;
	if (!memsc_context_matches(ring->owner)) {
		memsc_ring_ask_to_move(ring, worker->pool);
		return MEMSC_BOUNCE_CONTEXT;
	}
	/* A filter judges each call by itself, so the next one gets a check of its own. */
	if (READ_ONCE(current->seccomp.filter))
		memsc_call_begin_group(worker);
	if (!memsc_seccomp_allows(call))
		return MEMSC_BOUNCE_SECCOMP;
	memsc_context_adopt(ring->owner);
	/* The spares keep the old ids, and with them another user's right to kill the process. */
	if (!memsc_pool_is_for(worker->pool, current_cred()))
		memsc_ring_ask_to_move(ring, worker->pool);
	return 0;
}
