// SPDX-License-Identifier: MIT
/* Takes ended entries back from the server, and turns them into ready calls. Never waits. */
#include "fallback/fallback.h"
#include "prog/prog.h"
#include "ring.h"

/* For a call that is about to be ready. */
memsc_inline long end_any_run(const struct memsc_entry *entry, long result)
{
	if (memsc_unlikely(entry->nr == MEMSC_NR_RUN))
		return memsc_prog_end((struct memsc_prog *)entry->args[1], result);
	return result;
}

/* Makes a call ready that the server still has, and has promised not to run. */
void memsc_write_off(struct memsc_ring *ring, int slot, long result)
{
	int step = slot;

	for (unsigned int i = 0; i < ring->calls[slot].steps; i++) {
		if (ring->calls[step].out)
			*ring->calls[step].out = i ? -ECANCELED : result;
		step = ring->calls[step].next;
	}
	memsc_make_ready(ring, slot, end_any_run(&ring->client.entries[slot], result));
	memsc_notify_ready(ring);
}

memsc_inline long result_of(const struct memsc_entry *entry, unsigned int state)
{
	if (memsc_likely(state == MEMSC_DONE))
		return entry->result;
	if (state == MEMSC_CANCELED)
		return entry->result == MEMSC_CANCELED_DEADLINE ? -ETIME : -ECANCELED;
	/* The signal is pending; the way back from any trap delivers it before the result. */
	memsc_trap(__NR_getpid);
	return entry->result;
}

memsc_inline bool in_flight(unsigned int state)
{
	return state == MEMSC_POSTED || state == MEMSC_ADOPTED;
}

memsc_inline void take_back(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	call->flags &= ~MEMSC_CALL_LENT;
	if (memsc_unlikely(!call->handle))
		memsc_slots_free(ring, slot);
}

static void end_adoption(struct memsc_ring *ring, struct memsc_call *call)
{
	call->flags &= ~MEMSC_CALL_ADOPTED;
	ring->adopted--;
}

memsc_inline bool harvest_ordered(struct memsc_ring *ring)
{
	bool progress = false;

	while (memsc_ordered_lent(ring)) {
		int slot = ring->oldest;
		struct memsc_call *call = &ring->calls[slot];
		const struct memsc_entry *entry = &ring->client.entries[slot];
		unsigned int state = memsc_entry_state(entry);

		if (in_flight(state))
			break;
		progress = true;
		if (memsc_unlikely(state == MEMSC_BOUNCED)) {
			if (!memsc_take_bounce(ring, slot))
				memsc_step_over(ring, slot);
			continue;
		}
		if (memsc_likely(!(call->flags & MEMSC_CALL_READY)))
			memsc_make_ready(ring, slot, result_of(entry, state));
		if (memsc_unlikely(call->flags & MEMSC_CALL_ADOPTED)) {
			end_adoption(ring, call);
			memsc_step_over(ring, slot);
			continue;
		}
		ring->oldest = call->next;
		take_back(ring, slot);
	}
	return progress;
}

memsc_inline bool bounced(const struct memsc_ring *ring, int slot)
{
	for (unsigned int i = ring->calls[slot].steps; i; i--, slot = ring->calls[slot].next)
		if (memsc_entry_state(&ring->client.entries[slot]) == MEMSC_BOUNCED)
			return true;
	return false;
}

memsc_inline long chain_result(const struct memsc_ring *ring, int slot)
{
	long verdict = 0;

	for (unsigned int i = ring->calls[slot].steps; i; i--) {
		const struct memsc_entry *entry = &ring->client.entries[slot];
		const struct memsc_call *step = &ring->calls[slot];
		long result = result_of(entry, memsc_entry_state(entry));

		if (step->out)
			*step->out = result;
		if (!memsc_failed(verdict) &&
		    (memsc_failed(result) || !(entry->flags & MEMSC_ENTRY_CLEANUP)))
			verdict = result;
		slot = step->next;
	}
	return verdict;
}

/*
 * A bit in the completion map is only a hint: a call can be collected through its entry before the
 * bit is set, and the slot can be in use again by then.
 */
memsc_inline void harvest_unordered(struct memsc_ring *ring, int slot)
{
	const unsigned int wanted = MEMSC_CALL_LENT | MEMSC_CALL_UNORDERED;
	const struct memsc_entry *entry = &ring->client.entries[slot];
	struct memsc_call *call = &ring->calls[slot];

	if ((call->flags & wanted) != wanted || in_flight(memsc_entry_state(entry)))
		return;
	if (memsc_unlikely(bounced(ring, slot)) && memsc_take_bounce(ring, slot) &&
	    in_flight(memsc_entry_state(entry)))
		return;
	if (memsc_unlikely(call->flags & MEMSC_CALL_ADOPTED))
		end_adoption(ring, call);
	if (memsc_likely(!(call->flags & MEMSC_CALL_READY))) {
		memsc_make_ready(ring, slot, end_any_run(entry, chain_result(ring, slot)));
		if (memsc_unlikely(memsc_failed(call->result)))
			memsc_close_orphans_of(ring, slot);
	}
	ring->lent_unordered--;
	take_back(ring, slot);
}

void memsc_harvest_unordered(struct memsc_ring *ring, int slot)
{
	harvest_unordered(ring, slot);
}

/*
 * The server ends the entry, sets its bit, then sets the summary's bit. Taking them in the
 * opposite order misses none: at worst a summary bit is left for a word that is already empty.
 */
memsc_inline bool harvest_map(struct memsc_ring *ring)
{
	__u64 *summary = ring->client.control->done_summary;
	bool progress = false;

	for (unsigned int i = 0; i < memsc_summary_words(ring); i++) {
		__u64 words;

		if (!__atomic_load_n(&summary[i], __ATOMIC_SEQ_CST))
			continue;
		progress = true;
		words = __atomic_exchange_n(&summary[i], 0, __ATOMIC_SEQ_CST);
		for (; words; words &= words - 1) {
			unsigned int word = i * 64 + __builtin_ctzll(words);
			__u64 bits =
				__atomic_exchange_n(&ring->client.done[word], 0, __ATOMIC_SEQ_CST);

			for (; bits; bits &= bits - 1)
				harvest_unordered(ring, (int)word * 64 + __builtin_ctzll(bits));
		}
	}
	return progress;
}

/* Returns whether the server had done anything since the last time. */
bool memsc_harvest(struct memsc_ring *ring)
{
	bool progress;

	if (ring->fallback)
		memsc_fallback_catch_up(ring->fallback);
	progress = harvest_ordered(ring);
	return (ring->lent_unordered && harvest_map(ring)) || progress;
}
