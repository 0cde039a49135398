// SPDX-License-Identifier: MIT
/* Waiting: spin while the server makes progress, then sleep. */
#include "clock.h"
#include "ring.h"

/* Between two looks at the whole ring, where a bounce may be waiting for its owner. */
#define PAUSES_PER_ROUND 32
/* Calls that end as they are posted must not starve those that wait for a file. */
#define LUCKY_WAITS 64

memsc_inline bool reached(struct memsc_ring *ring, int goal)
{
	if (goal == MEMSC_WAIT_ALL)
		return !ring->pending;
	if (goal == MEMSC_WAIT_ANY)
		return !ring->pending || memsc_any_ready(ring);
	if (ring->calls[goal].flags & MEMSC_CALL_UNORDERED)
		memsc_harvest_unordered(ring, goal);
	return ring->calls[goal].flags & MEMSC_CALL_READY;
}

/* The ordered entry whose end may bring the goal, if any is lent. */
memsc_inline int ordered_target(const struct memsc_ring *ring, int goal)
{
	if (!memsc_ordered_lent(ring))
		return MEMSC_NO_SLOT;
	if (goal == MEMSC_WAIT_ALL)
		return ring->newest[MEMSC_ORDERED];
	if (goal == MEMSC_WAIT_ANY || (ring->calls[goal].flags & MEMSC_CALL_UNORDERED))
		return ring->oldest;
	return goal;
}

/*
 * The entry to spin on. For a batch that is its last, so that the server keeps the cache lines of
 * the others, and of the completion map, until it is through with them.
 */
memsc_inline int spin_target(const struct memsc_ring *ring, int goal)
{
	int newest = ring->newest[MEMSC_UNORDERED];

	if (goal >= 0)
		return goal;
	if (goal == MEMSC_WAIT_ALL && !memsc_ordered_lent(ring) &&
	    (ring->calls[newest].flags & MEMSC_CALL_LENT))
		return newest;
	return ordered_target(ring, goal);
}

memsc_inline void spin(const struct memsc_ring *ring, int goal, bool eager)
{
	const __u64 *summary = ring->client.control->done_summary;
	int slot = spin_target(ring, goal);
	bool any = ring->lent_unordered && (goal == MEMSC_WAIT_ANY || slot == MEMSC_NO_SLOT);
	unsigned int words = any ? memsc_summary_words(ring) : 0;
	const struct memsc_entry *entry =
		slot == MEMSC_NO_SLOT ? NULL : &ring->client.entries[slot];

	for (unsigned int n = eager ? MEMSC_EAGER_SPINS : PAUSES_PER_ROUND; n; n--) {
		if (entry && memsc_entry_state(entry) != MEMSC_POSTED)
			return;
		for (unsigned int i = 0; i < words; i++)
			if (__atomic_load_n(&summary[i], __ATOMIC_RELAXED))
				return;
		if (!eager)
			memsc_pause();
		else if (!memsc_client_hot(&ring->client))
			return;
	}
}

/*
 * A server with steady traffic never gets as far as sleeping, and would take half of a shared CPU
 * from the peers that it waits for. Unlike a sleep, this also lets completions gather meanwhile.
 */
static void give_way(struct memsc_ring *ring)
{
	ring->counters.yields++;
	memsc_trap(__NR_sched_yield);
}

/*
 * An ordinary owner stops spinning when its workers do, since its calls are then sparse and blocked.
 * One with MEMSC_SPIN stops only for a worker or a helper that may need its CPU.
 */
memsc_inline bool may_spin(const struct memsc_ring *ring, unsigned int paused)
{
	const struct memsc_client *client = &ring->client;

	if (memsc_unlikely(ring->flags & MEMSC_SPIN) && ring->backend == MEMSC_BACKEND_KMOD &&
	    !ring->adopted)
		return !memsc_client_in_the_way(client);
	return paused < __atomic_load_n(&client->control->spins, __ATOMIC_RELAXED) &&
	       !memsc_client_asleep(client);
}

/* Returns 0 or -ETIMEDOUT. Bounced calls are served meanwhile, whatever the goal. */
int memsc_await(struct memsc_ring *ring, int goal, int64_t timeout_ns)
{
	unsigned int paused = 0;
	bool eager = true, slept = false;
	__u64 deadline;

	memsc_harvest(ring);
	if (memsc_unlikely(ring->fallback) && ring->pending &&
	    (!reached(ring, goal) || ++ring->lucky_waits == LUCKY_WAITS)) {
		ring->lucky_waits = 0;
		memsc_backend_poll(ring);
		memsc_harvest(ring);
	}
	if (reached(ring, goal))
		return 0;
	if (!timeout_ns)
		return -ETIMEDOUT;
	deadline = timeout_ns < 0 ? MEMSC_NEVER : memsc_deadline(timeout_ns);
	do {
		if (may_spin(ring, paused)) {
			if (!eager && goal == MEMSC_WAIT_ANY && ring->lent_unordered &&
			    !(ring->flags & MEMSC_SPIN))
				give_way(ring);
			spin(ring, goal, eager);
			paused += eager ? 0 : PAUSES_PER_ROUND;
		} else {
			ring->counters.sleeps++;
			memsc_backend_sleep(ring, ordered_target(ring, goal), deadline);
			slept = true;
		}
		eager = memsc_harvest(ring);
		if (eager)
			paused = 0;
	} while (!reached(ring, goal) && (deadline == MEMSC_NEVER || memsc_now() < deadline));
	/* A sleep may have used up the eventfd's signal. */
	if (slept)
		memsc_notify_ready(ring);
	return reached(ring, goal) ? 0 : -ETIMEDOUT;
}

static int await_handle(struct memsc_ring *ring, memsc_idx idx, int64_t timeout_ns)
{
	int slot = memsc_slot_of(ring, idx);

	return slot == MEMSC_NO_SLOT ? 0 : memsc_await(ring, slot, timeout_ns);
}

memsc_inline int await_own(int goal, int64_t timeout_ns)
{
	struct memsc_ring *ring = memsc_own();

	return ring ? memsc_await(ring, goal, timeout_ns) : 0;
}

void memsc_wait_all(void)
{
	await_own(MEMSC_WAIT_ALL, MEMSC_FOREVER);
}

void memsc_wait_any(void)
{
	await_own(MEMSC_WAIT_ANY, MEMSC_FOREVER);
}

int memsc_wait_all_for(int64_t timeout_ns)
{
	return await_own(MEMSC_WAIT_ALL, timeout_ns);
}

int memsc_wait_any_for(int64_t timeout_ns)
{
	return await_own(MEMSC_WAIT_ANY, timeout_ns);
}

int memsc_wait_for(memsc_idx idx, int64_t timeout_ns)
{
	return await_handle(memsc_own(), idx, timeout_ns);
}

int memsc_ring_wait_all_for(struct memsc_ring *ring, int64_t timeout_ns)
{
	return memsc_check(ring) ?: memsc_await(ring, MEMSC_WAIT_ALL, timeout_ns);
}

int memsc_ring_wait_any_for(struct memsc_ring *ring, int64_t timeout_ns)
{
	return memsc_check(ring) ?: memsc_await(ring, MEMSC_WAIT_ANY, timeout_ns);
}

int memsc_ring_wait_for(struct memsc_ring *ring, memsc_idx idx, int64_t timeout_ns)
{
	return memsc_check(ring) ?: await_handle(ring, idx, timeout_ns);
}
