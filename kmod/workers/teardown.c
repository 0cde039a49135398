// SPDX-License-Identifier: GPL-2.0
#include "teardown.h"

#include "core/process.h"
#include "pool/attach.h"
#include "ring/registry.h"
#include "stream/batch.h"
#include "stream/ordered.h"
#include "stream/table.h"

/*
 * Nothing on the ring starts after this, and what has started is interrupted. Does not sleep. The
 * caller holds a reference or the RCU read lock.
 */
void memsc_ring_kill(struct memsc_kring *ring)
{
	if (!memsc_ring_unregister(ring))
		return;
	spin_lock_irq(&ring->lock);
	WRITE_ONCE(ring->dead, true);
	spin_unlock_irq(&ring->lock);

	memsc_follow_owner(ring);
	memsc_detach(ring);
	memsc_ordered_abort(ring);
	memsc_table_abort(ring);
	if (memsc_ring_is_batch(ring))
		memsc_batch_drain(ring);
	wake_up_all(&ring->sleepers);
	memsc_ring_put(ring);
}

/* For an exiting thread. */
void memsc_rings_kill_owned(void)
{
	struct memsc_kring *ring;

	rcu_read_lock();
	while ((ring = memsc_ring_any_owned(0)))
		memsc_ring_kill(ring);
	rcu_read_unlock();
}

void memsc_rings_kill_all(struct memsc_process *process)
{
	for (;;) {
		struct memsc_kring *ring;

		spin_lock(&process->lock);
		ring = list_first_entry_or_null(&process->rings, struct memsc_kring, process_node);
		if (ring)
			memsc_ring_get(ring);
		spin_unlock(&process->lock);
		if (!ring)
			return;
		memsc_ring_kill(ring);
		memsc_ring_put(ring);
		cond_resched();
	}
}
