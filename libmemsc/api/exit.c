// SPDX-License-Identifier: MIT
#include "exit.h"

#include "backend.h"
#include "fallback/fallback.h"
#include "patience.h"
#include "progress.h"
#include "unstall.h"
#include "wait.h"

/* How often GRACE_NS is renewed for a call whose backend may be waiting for its owner. */
#define MOST_EXTENSIONS 10

static int64_t patience_with_next(const struct memsc_next *next, bool watched)
{
	int64_t patience = memsc_patience(&next->entry, next->last, watched);
	bool waits_for_owner = watched && (next->stalled || next->unsubmitted);

	return patience == MEMSC_FOREVER && waits_for_owner ? GRACE_NS : patience;
}

/* Whether the backend is sure to get on with the call while its owner stays away. */
static racy bool needs_no_owner(const struct memsc_ring *ring, const struct memsc_next *next)
{
	if (load(ring->backend) != MEMSC_BACKEND_KMOD || next->in_fallback)
		return load(ring->fallback) && memsc_fallback_needs_no_owner(ring->fallback);
	return next->needs_no_owner;
}

/* Whether the drain's deadline still holds. Any progress sets a new one. */
static bool has_time(struct memsc_drain *drain, long progress, bool certain)
{
	if (progress == drain->progress && certain)
		return memsc_now() < drain->deadline;
	*drain = (struct memsc_drain){ drain->target, progress, memsc_deadline(MOMENT_NS), 0 };
	return true;
}

/* For a call that has been @next until the deadline. Extends that, or gives up and returns false. */
static bool extend(const struct memsc_ring *ring, struct memsc_drain *drain,
		   const struct memsc_next *next, bool watched)
{
	int64_t patience = patience_with_next(next, watched);
	bool renewable = watched && patience == MEMSC_FOREVER;

	drain->deadline = memsc_deadline(renewable ? GRACE_NS : patience);
	if (renewable && needs_no_owner(ring, next))
		drain->extensions = 0;
	else if (drain->extensions++ >= (renewable ? MOST_EXTENSIONS : 1))
		drain->target = MEMSC_GIVEN_UP;
	return drain->target != MEMSC_GIVEN_UP;
}

static bool ordered_worth_waiting(const struct memsc_ring *ring, struct memsc_drain *drain,
				  bool watched)
{
	struct memsc_next next;
	long ended = memsc_ordered_progress(ring, drain->target, &next);

	return ended < drain->target && (has_time(drain, ended, next.slot != MEMSC_NO_SLOT) ||
					 extend(ring, drain, &next, watched));
}

/* The lines run side by side, so they share one deadline, which the most deserving of them sets. */
static racy bool serial_worth_waiting(const struct memsc_ring *ring, struct memsc_drain *drain,
				      bool watched)
{
	long left = drain->target == MEMSC_GIVEN_UP ? 0 : memsc_serial_left(ring, drain->target);
	struct memsc_next next, best;
	uint64_t longest = 0;

	if (!left || has_time(drain, left, true))
		return left;
	memsc_for_each_record(slot, ring) {
		uint64_t patience = memsc_line_begin(ring, slot, drain->target, &next) ?
					    patience_with_next(&next, watched) :
					    0;

		if (patience > longest) {
			longest = patience;
			best = next;
		}
	}
	return !longest || extend(ring, drain, &best, watched);
}

static bool worth_waiting(const struct memsc_ring *ring, struct memsc_drains *drains, bool watched)
{
	bool ordered = ordered_worth_waiting(ring, &drains->ordered, watched);

	return serial_worth_waiting(ring, &drains->serial, watched) || ordered;
}

static racy struct memsc_drains begin(const struct memsc_ring *ring)
{
	return (struct memsc_drains){
		.ordered = { .target = load(ring->posted_ordered), .progress = -1 },
		.serial = { .target = load(ring->serial), .progress = -1 },
	};
}

/* True in a signal handler that has interrupted the owner while it holds a lock of the ring. */
static bool is_entered(const struct memsc_ring *ring)
{
	return ring->stall.entered || (ring->fallback && memsc_fallback_entered(ring->fallback));
}

void memsc_finish_own(struct memsc_ring *ring)
{
	struct memsc_drains drains = begin(ring);

	if (is_entered(ring))
		return;
	while (worth_waiting(ring, &drains, false))
		memsc_await(ring, MEMSC_WAIT_ALL, MOMENT_NS);
}

/* As much of a wait as the owner can do without touching the records of its calls. */
static void attend(struct memsc_ring *ring)
{
	if (is_entered(ring)) {
		ring->drains.ordered.target = MEMSC_GIVEN_UP;
		ring->drains.serial.target = MEMSC_GIVEN_UP;
		return;
	}
	if (ring->unsubmitted &&
	    !(memsc_queue_submit(&ring->queue) && memsc_backend_doorbell(ring))) {
		ring->unsubmitted = 0;
		ring->unsubmitted_ordered = 0;
	}
	if (memsc_uses_fallback(ring) && ring->fallback &&
	    (memsc_any_ordered(ring) || ring->serial_calls))
		memsc_fallback_poll(ring->fallback);
	ring->stall.entered = true;
	memsc_unstall(ring);
	ring->stall.entered = false;
}

/* With the lock of all rings. Returns whether any is worth waiting for. */
static bool look_at_rings(bool own_too, bool first)
{
	bool waits = false;

	for (struct memsc_link *link = memsc_all_rings()->list.first; link; link = link->next) {
		struct memsc_ring *ring = memsc_container(link, struct memsc_ring, in_process);
		bool own = !memsc_check(ring);

		if (own && !own_too)
			continue;
		if (first)
			ring->drains = begin(ring);
		if (own)
			attend(ring);
		else
			memsc_unstall(ring);
		waits |= worth_waiting(ring, &ring->drains, true);
	}
	return waits;
}

/* Nothing can wake a thread for another's ring, so this looks at them all in turn, and sleeps. */
static void watch_rings(bool own_too)
{
	static const struct timespec moment = { .tv_nsec = MOMENT_NS };
	struct timespec limit = memsc_timespec(memsc_read_clock(CLOCK_REALTIME) + GRACE_NS);
	pthread_mutex_t *lock = &memsc_all_rings()->lock;

	/* This may be a signal handler that has interrupted the lock's holder. */
	if (pthread_mutex_timedlock(lock, &limit))
		return;
	for (bool first = true; look_at_rings(own_too, first); first = false) {
		pthread_mutex_unlock(lock);
		memsc_trap(__NR_nanosleep, &moment, NULL);
		pthread_mutex_lock(lock);
	}
	pthread_mutex_unlock(lock);
}

void memsc_finish_other_threads(void)
{
	watch_rings(false);
}

/* This may be a signal handler that has interrupted the library, so its own rings are only watched. */
racy void memsc_finish(void)
{
	if (memsc_epoch() && load(memsc_all_rings()->list.first) &&
	    load(memsc_all_rings()->pid) == memsc_trap(__NR_getpid))
		watch_rings(true);
}
