// SPDX-License-Identifier: MIT
/* The public functions that wait for calls, cancel them and collect their results. */
#include "cancel.h"
#include "lifetime.h"
#include "multishot.h"
#include "notify.h"
#include "fallback/fallback.h"
#include "slots.h"
#include "submit.h"
#include "wait.h"

/* For a single call that the backend has given back. */
memsc_inline void release(struct memsc_ring *ring, int slot)
{
	ring->calls[slot].handle = 0;
	ring->calls[slot].flags = 0;
	ring->room++;
	memsc_queue_free(&ring->queue, slot);
}

/* Collects a call from the ready list. */
memsc_inline long collect(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	memsc_list_remove(&ring->ready, &call->link);
	if (memsc_likely(!(call->flags &
			   (MEMSC_CALL_POSTED | MEMSC_CALL_COMPOUND | MEMSC_CALL_MULTISHOT)))) {
		release(ring, slot);
		return call->result;
	}
	if (call->flags & MEMSC_CALL_MULTISHOT)
		return memsc_multishot_collect(ring, slot);
	call->handle = 0;
	ring->room += call->steps;
	if (!(call->flags & MEMSC_CALL_POSTED))
		memsc_slots_free(ring, slot);
	return call->result;
}

static __attribute__((noinline)) long await_and_collect(struct memsc_ring *ring, int slot)
{
	memsc_await(ring, slot, MEMSC_FOREVER);
	return collect(ring, slot);
}

/* A single call that ends soon goes from its entry straight to the caller, past the ready list. */
memsc_inline long retval(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_slot_of(ring, idx);
	const struct memsc_control *control;
	const struct memsc_entry *entry;
	unsigned int flags, state;

	if (slot == MEMSC_NO_SLOT)
		return memsc_handle_error(idx);
	flags = ring->calls[slot].flags;
	if (flags & MEMSC_CALL_READY)
		return collect(ring, slot);
	if (flags !=
	    (slot == ring->oldest ? MEMSC_CALL_POSTED : MEMSC_CALL_POSTED | MEMSC_CALL_UNORDERED))
		return await_and_collect(ring, slot);

	control = ring->queue.client.control;
	entry = memsc_entry_at(ring, slot);
	/* This is done while the worker is still busy, and undone if the call takes another course. */
	release(ring, slot);
	state = memsc_entry_state(entry);
	if (state == MEMSC_POSTED && !memsc_in_mid_batch(ring, idx) &&
	    __atomic_load_n(&control->spins, __ATOMIC_RELAXED))
		memsc_spin_until((state = memsc_entry_state(entry)) != MEMSC_POSTED ||
					 __atomic_load_n(&control->needs, __ATOMIC_RELAXED),
				 MEMSC_EAGER_SPINS, 0);
	if (memsc_unlikely(state != MEMSC_DONE)) {
		memsc_queue_take(&ring->queue);
		ring->room--;
		ring->calls[slot].handle = idx;
		ring->calls[slot].flags = flags;
		return await_and_collect(ring, slot);
	}
	if (memsc_likely(flags == MEMSC_CALL_POSTED))
		ring->oldest = entry->next;
	else
		ring->unordered--;
	ring->pending--;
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

static int await_handle(struct memsc_ring *ring, memsc_idx idx, int64_t timeout_ns)
{
	int slot = memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT || (ring->calls[slot].flags & MEMSC_CALL_READY))
		return 0;
	return memsc_await(ring, slot, timeout_ns);
}

int memsc_wait_for(memsc_idx idx, int64_t timeout_ns)
{
	return await_handle(memsc_own(), idx, timeout_ns);
}

int memsc_ring_wait_for(struct memsc_ring *ring, memsc_idx idx, int64_t timeout_ns)
{
	return memsc_check(ring) ?: await_handle(ring, idx, timeout_ns);
}

bool memsc_ready(memsc_idx idx)
{
	return !await_handle(memsc_own(), idx, 0);
}

bool memsc_ring_ready(struct memsc_ring *ring, memsc_idx idx)
{
	return memsc_check(ring) || !await_handle(ring, idx, 0);
}

int memsc_wait_all_for(int64_t timeout_ns)
{
	return memsc_own() ? memsc_await(memsc_own_ring, MEMSC_WAIT_ALL, timeout_ns) : 0;
}

int memsc_ring_wait_all_for(struct memsc_ring *ring, int64_t timeout_ns)
{
	return memsc_check(ring) ?: memsc_await(ring, MEMSC_WAIT_ALL, timeout_ns);
}

int memsc_wait_any_for(int64_t timeout_ns)
{
	return memsc_own() ? memsc_await(memsc_own_ring, MEMSC_WAIT_ANY, timeout_ns) : 0;
}

int memsc_ring_wait_any_for(struct memsc_ring *ring, int64_t timeout_ns)
{
	return memsc_check(ring) ?: memsc_await(ring, MEMSC_WAIT_ANY, timeout_ns);
}

void memsc_wait_all(void)
{
	memsc_wait_all_for(MEMSC_FOREVER);
}

void memsc_wait_any(void)
{
	memsc_wait_any_for(MEMSC_FOREVER);
}

static int cancel(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT)
		return memsc_handle_error(idx);
	return memsc_cancel_begin(ring, slot) ?: await_handle(ring, idx, MEMSC_FOREVER);
}

int memsc_cancel(memsc_idx idx)
{
	return cancel(memsc_own(), idx);
}

int memsc_ring_cancel(struct memsc_ring *ring, memsc_idx idx)
{
	return memsc_check(ring) ?: cancel(ring, idx);
}

int memsc_ring_cancel_async(struct memsc_ring *ring, memsc_idx idx)
{
	int error = memsc_check(ring), slot = error ? MEMSC_NO_SLOT : memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT)
		return error ?: memsc_handle_error(idx);
	return memsc_cancel_begin(ring, slot);
}

/* Leaves the program's descriptor readable only if a call is ready. */
static void rearm(struct memsc_ring *ring)
{
	memsc_notify_arm(ring);
	memsc_catch_up(ring);
	memsc_notify_ready(ring);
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
	if (ring->watched && !ring->ready.first) {
		/* An event for a call that has been cancelled would keep the descriptor readable. */
		if (ring->fallback && !(ring->pending && memsc_uses_fallback(ring)))
			memsc_fallback_poll(ring->fallback);
		rearm(ring);
	}
	for (; count < max && ring->ready.first; count++) {
		int slot = memsc_slot_of_link(ring, ring->ready.first);

		completions[count].idx = ring->calls[slot].handle;
		completions[count].user = ring->calls[slot].user;
		completions[count].result = collect(ring, slot);
		/* Its -ECANCELED would end the handle before the caller has asked for the buffer. */
		if (memsc_unlikely(ring->calls[slot].flags & MEMSC_CALL_STOPPED) &&
		    ring->calls[slot].multishot.has_collected)
			return (int)count + 1;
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

int memsc_ring_fd(struct memsc_ring *ring)
{
	int error = memsc_check(ring) ?: memsc_notify_open(ring);

	if (error || ring->watched)
		return error ?: ring->descriptor;
	ring->descriptor = memsc_notify_descriptor(ring);
	ring->watched = ring->descriptor >= 0;
	if (ring->watched)
		rearm(ring);
	return ring->descriptor;
}

int memsc_fd(void)
{
	return memsc_need_own() ?: memsc_ring_fd(memsc_own_ring);
}
