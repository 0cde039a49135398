// SPDX-License-Identifier: GPL-2.0
#include "work.h"

void __memsc_work_begin(struct memsc_kring *ring, const struct memsc_entry *call)
{
	bool labelled = (ring->flags & MEMSC_RING_LABELS) &&
			!(call->flags & (MEMSC_ENTRY_DEADLINE | MEMSC_ENTRY_AFTER));

	rcu_read_lock();
	trace_memsc_work(rcu_dereference(ring->owner), labelled ? call->label : 0, MEMSC_WORK_CALL,
			 call->nr, 0);
	rcu_read_unlock();
}

void __memsc_work_finish(struct memsc_kring *ring, const struct memsc_entry *call, long result,
			 u64 began)
{
	trace_memsc_work(NULL, 0, MEMSC_WORK_OWN, 0, 1);
	trace_memsc_call(ring->tid, call, result, began);
}
