// SPDX-License-Identifier: MIT
#include "wait.h"

#include <poll.h>

#include "clock.h"
#include "complete.h"
#include "idle.h"
#include "notify.h"
#include "fallback/fallback.h"
#include "submit.h"

/* Between two looks at the whole ring, where a bounce may be waiting for its owner. */
#define PAUSES_PER_ROUND 32
/* Between two looks at a call in the middle of a batch: less than the calls behind it take. */
#define PAUSES_IN_BATCH 16
/* Calls that end as they are posted must not starve those that wait for a file. */
#define MOST_UNPOLLED_WAITS 64

memsc_inline bool reached(struct memsc_ring *ring, int goal)
{
	if (goal == MEMSC_WAIT_ALL)
		return !ring->pending;
	if (goal == MEMSC_WAIT_ANY)
		return !ring->pending || ring->ready.first;
	if (ring->calls[goal].flags & MEMSC_CALL_UNORDERED)
		memsc_complete_unordered(ring, goal);
	return ring->calls[goal].flags & MEMSC_CALL_READY;
}

/* The ordered entry whose end may bring the goal, if the backend has any. */
memsc_inline int ordered_target(const struct memsc_ring *ring, int goal)
{
	if (!memsc_any_ordered(ring))
		return MEMSC_NO_SLOT;
	if (goal == MEMSC_WAIT_ALL)
		return ring->newest[MEMSC_ORDERED];
	if (goal == MEMSC_WAIT_ANY || (ring->calls[goal].flags & MEMSC_CALL_UNORDERED))
		return ring->oldest;
	return goal;
}

/*
 * The entry to spin on. For a batch that is its last, so that the backend keeps the cache lines of
 * the others, and of the completion map, until it is through with them.
 */
memsc_inline int spin_target(const struct memsc_ring *ring, int goal)
{
	int newest = ring->newest[MEMSC_UNORDERED];

	if (goal >= 0)
		return ring->calls[goal].flags & MEMSC_CALL_POSTED ? goal : MEMSC_NO_SLOT;
	if (goal == MEMSC_WAIT_ALL && !memsc_any_ordered(ring) &&
	    (ring->calls[newest].flags & MEMSC_CALL_POSTED))
		return newest;
	return ordered_target(ring, goal);
}

/* One round, which is @eager after progress. Returns the pauses that it may have spent. */
memsc_inline unsigned int spin(const struct memsc_ring *ring, int goal, bool eager)
{
	int slot = spin_target(ring, goal);
	const struct memsc_entry *entry = slot == MEMSC_NO_SLOT ? NULL : memsc_entry_at(ring, slot);
	bool any = ring->unordered && (goal == MEMSC_WAIT_ANY || !entry);
	unsigned int pauses = eager ? 0 : PAUSES_PER_ROUND;

	if (goal >= 0 && memsc_in_mid_batch(ring, ring->calls[goal].handle)) {
		memsc_spin_until(false, 0, PAUSES_IN_BATCH);
		return PAUSES_IN_BATCH;
	}
	memsc_spin_until((entry && memsc_entry_state(entry) != MEMSC_POSTED) ||
				 (any && memsc_queue_any_done(&ring->queue)) ||
				 (eager && !memsc_client_hot(&ring->queue.client)),
			 eager ? MEMSC_EAGER_SPINS : 0, pauses);
	return pauses;
}

/*
 * A worker with steady traffic never gets as far as sleeping, and would take half of a shared CPU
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
	const struct memsc_client *client = &ring->queue.client;

	if (memsc_unlikely(ring->flags & MEMSC_SPIN) && !memsc_uses_fallback(ring))
		return !memsc_client_in_the_way(client);
	return paused < __atomic_load_n(&client->control->spins, __ATOMIC_RELAXED) &&
	       !memsc_client_asleep(client);
}

/*
 * These two sleep until the ordered entry in @slot or any unordered one ends or bounces, or less.
 * False if the owner has no means to be woken. The eventfd hears from the module, the fallback and
 * other threads alike.
 */
static bool sleep_on_eventfd(struct memsc_ring *ring, __u64 deadline)
{
	struct pollfd events[] = { { .events = POLLIN }, { .fd = -1, .events = POLLIN } };
	bool can_wake = !memsc_notify_open(ring) &&
			(!memsc_uses_fallback(ring) ||
			 memsc_fallback_prepare_sleep(ring->fallback, &events[1].fd));
	struct timespec left;

	if (can_wake) {
		events[0].fd = ring->eventfd;
		memsc_notify_arm(ring);
		if (!memsc_catch_up(ring))
			memsc_trap(__NR_ppoll, events, 2, memsc_time_left(deadline, &left), NULL);
		memsc_notify_disarm(ring);
	}
	return can_wake;
}

static bool sleep_in_module(struct memsc_ring *ring, int slot, __u64 deadline)
{
	unsigned int flags =
		(slot != MEMSC_NO_SLOT ? MEMSC_ENTER_WAIT_SLOT : 0) |
		(ring->unordered || slot == MEMSC_NO_SLOT ? MEMSC_ENTER_WAIT_DONE : 0) |
		(deadline != MEMSC_NEVER ? MEMSC_ENTER_DEADLINE : 0);
	int error = memsc_client_enter(&ring->queue.client, flags, slot != MEMSC_NO_SLOT ? slot : 0,
				       deadline != MEMSC_NEVER ? deadline : 0);

	return error >= 0 || error == -EINTR || error == -ETIMEDOUT;
}

static void sleep_for(struct memsc_ring *ring, int goal, __u64 deadline)
{
	static const struct timespec nap = { .tv_nsec = MEMSC_MILLISECOND };
	bool wakeable = ring->wake_slot != MEMSC_NO_SLOT;

	ring->counters.sleeps++;
	if (ring->backend == MEMSC_BACKEND_TRAP && !wakeable &&
	    memsc_fallback_wait(ring->fallback, deadline))
		return;
	if (!(memsc_uses_fallback(ring) || wakeable ?
		      sleep_on_eventfd(ring, deadline) :
		      sleep_in_module(ring, ordered_target(ring, goal), deadline)))
		memsc_trap(__NR_nanosleep, &nap, NULL);
	if (memsc_uses_fallback(ring))
		memsc_fallback_poll(ring->fallback);
}

int memsc_await(struct memsc_ring *ring, int goal, int64_t timeout_ns)
{
	unsigned int paused = 0;
	bool eager = true, slept = false;
	__u64 deadline;

	memsc_catch_up(ring);
	/* The trap backend does not spin, and its sleep is also a poll. */
	if (memsc_uses_fallback(ring) && ring->pending &&
	    (reached(ring, goal) ? ++ring->unpolled_waits == MOST_UNPOLLED_WAITS :
				   !timeout_ns || ring->backend != MEMSC_BACKEND_TRAP)) {
		ring->unpolled_waits = 0;
		memsc_fallback_poll(ring->fallback);
		memsc_catch_up(ring);
	}
	if (reached(ring, goal))
		return 0;
	if (!timeout_ns)
		return -ETIMEDOUT;
	deadline = memsc_deadline(timeout_ns);
	memsc_idle_note_wait(ring);
	do {
		if (may_spin(ring, paused)) {
			if (!eager && goal == MEMSC_WAIT_ANY && ring->unordered &&
			    !(ring->flags & MEMSC_SPIN))
				give_way(ring);
			paused += spin(ring, goal, eager);
		} else {
			sleep_for(ring, goal, deadline);
			slept = true;
		}
		eager = memsc_catch_up(ring);
		if (eager)
			paused = 0;
	} while (!reached(ring, goal) && (deadline == MEMSC_NEVER || memsc_now() < deadline));
	/* A sleep may have used up the eventfd's signal. */
	if (slept)
		memsc_notify_ready(ring);
	return reached(ring, goal) ? 0 : -ETIMEDOUT;
}
