// SPDX-License-Identifier: MIT
/* Handing results to the program. */
#include "ring.h"

memsc_inline void release(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	call->handle = 0;
	call->next = ring->free;
	ring->free = slot;
	ring->room++;
}

/* Collects a call from the ready list. */
memsc_inline long collect(struct memsc_ring *ring, int slot)
{
	struct memsc_call *calls = ring->calls, *call = &calls[slot];

	calls[call->ready_prev].ready_next = call->ready_next;
	calls[call->ready_next].ready_prev = call->ready_prev;
	if (memsc_likely(call->steps == 1 && !call->out && !(call->flags & MEMSC_CALL_LENT))) {
		call->flags = 0;
		release(ring, slot);
		return call->result;
	}
	call->handle = 0;
	ring->room += call->steps;
	if (!(call->flags & MEMSC_CALL_LENT))
		memsc_slots_free(ring, slot);
	return call->result;
}

static __attribute__((noinline)) long await_and_collect(struct memsc_ring *ring, int slot)
{
	memsc_await(ring, slot, MEMSC_FOREVER);
	return collect(ring, slot);
}

memsc_inline long retval(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_slot_of(ring, idx);
	const struct memsc_entry *entry;
	struct memsc_call *call;
	unsigned int state, spins;

	if (slot == MEMSC_NO_SLOT)
		return memsc_handle_error(idx);
	call = &ring->calls[slot];
	if (call->flags & MEMSC_CALL_READY)
		return collect(ring, slot);
	if (slot != ring->oldest || call->flags != MEMSC_CALL_LENT)
		return await_and_collect(ring, slot);

	/* The usual case, the oldest ordered call, goes from its entry straight to the caller. */
	entry = &ring->client.entries[slot];
	spins = __atomic_load_n(&ring->client.control->spins, __ATOMIC_RELAXED) ?
			MEMSC_EAGER_SPINS :
			0;
	while ((state = memsc_entry_state(entry)) == MEMSC_POSTED && spins &&
	       memsc_client_hot(&ring->client))
		spins--;
	if (memsc_unlikely(state != MEMSC_DONE))
		return await_and_collect(ring, slot);
	ring->oldest = call->next;
	ring->pending--;
	call->flags = 0;
	release(ring, slot);
	return entry->result;
}

long memsc_retval(memsc_idx idx)
{
	return retval(memsc_own(), idx);
}

long memsc_ring_retval(struct memsc_ring *ring, memsc_idx idx)
{
	return memsc_check(ring) ?: retval(ring, idx);
}

memsc_inline bool ready(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT || (ring->calls[slot].flags & MEMSC_CALL_READY))
		return true;
	return !memsc_await(ring, slot, 0);
}

bool memsc_ready(memsc_idx idx)
{
	return ready(memsc_own(), idx);
}

bool memsc_ring_ready(struct memsc_ring *ring, memsc_idx idx)
{
	return memsc_check(ring) || ready(ring, idx);
}

static int reap(struct memsc_ring *ring, struct memsc_completion *completions, unsigned int max,
		int64_t timeout_ns)
{
	unsigned int count = 0;

	if (!completions || !max)
		return -EINVAL;
	if (!ring)
		return 0;
	memsc_await(ring, MEMSC_WAIT_ANY, timeout_ns);
	if (ring->watched && !memsc_any_ready(ring)) {
		/* An event for a call that has been cancelled would keep the descriptor readable. */
		if (!ring->pending)
			memsc_backend_poll(ring);
		memsc_notify_arm(ring);
		memsc_harvest(ring);
		memsc_notify_ready(ring);
	}
	for (; count < max && memsc_any_ready(ring); count++) {
		int slot = ring->calls[MEMSC_NO_SLOT].ready_next;

		completions[count].idx = ring->calls[slot].handle;
		completions[count].user = ring->calls[slot].user;
		completions[count].result = collect(ring, slot);
	}
	return (int)count;
}

int memsc_reap(struct memsc_completion *completions, unsigned int max, int64_t timeout_ns)
{
	return reap(memsc_own(), completions, max, timeout_ns);
}

int memsc_ring_reap(struct memsc_ring *ring, struct memsc_completion *completions, unsigned int max,
		    int64_t timeout_ns)
{
	return memsc_check(ring) ?: reap(ring, completions, max, timeout_ns);
}
