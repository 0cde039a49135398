// SPDX-License-Identifier: GPL-2.0
#include "stats.h"

#include "core/trace.h"

void memsc_stats_add_ring(struct memsc_counts *counts, const struct memsc_kring *ring)
{
	u64 calls = READ_ONCE(ring->ordered.served) + READ_ONCE(ring->unordered.served);

	counts->calls += calls;
	if (memsc_ring_is_batch(ring))
		counts->batched += calls;
	counts->batches += READ_ONCE(ring->ordered.batches) + READ_ONCE(ring->unordered.batches);
	counts->enters += atomic_long_read(&ring->enters);
}

/* Comes before the entry's state is published, so that an owner never sees an uncounted bounce. */
void memsc_stats_bounce(struct memsc_kring *ring, unsigned int nr, enum memsc_bounce reason)
{
	atomic64_inc(&ring->process->stats.bounces[reason]);
	trace_memsc_bounce(READ_ONCE(ring->tid), nr, reason);
}
