// SPDX-License-Identifier: MIT
#include "exit.h"

#include <limits.h>
#include <unistd.h>

#include "backend.h"
#include "clock.h"
#include "fallback/fallback.h"
#include "fallback/probe.h"
#include "progress.h"
#include "stall.h"
#include "wait.h"

/* After this, a call has had its chance to end at once. */
#define MOMENT_NS MEMSC_MILLISECOND
/* For a call that depends on another party, such as a write to a pipe whose reader is behind. */
#define GRACE_NS MEMSC_SECOND
/* How often GRACE_NS is renewed for a call whose backend may be waiting for its owner. */
#define MOST_EXTENSIONS 10
/* The target of a drain that has been given up. */
#define GIVEN_UP LONG_MIN

/* How much longer to wait for a call that has been next in line for a moment, and may be the @last. */
static int64_t patience_with(const struct memsc_entry *entry, bool last)
{
	unsigned int traits = memsc_traits(entry->nr);
	const long *args = (const long *)entry->args;
	bool writes = traits & MEMSC_T_OUT;
	int fd = (int)args[0];

	if (traits & MEMSC_T_OPENS)
		return memsc_has_peer(memsc_file_to_open(entry->nr, args)) ? GRACE_NS :
									     MEMSC_FOREVER;
	if ((traits & MEMSC_T_WAITS) || entry->nr == __NR_splice)
		return GRACE_NS;
	if (!memsc_may_wait(traits, args) || !memsc_has_peer(memsc_file_of(fd)) ||
	    memsc_file_never_waits(fd, writes))
		return MEMSC_FOREVER;
	/* Their reader may be a pager, which stdio too would wait for. */
	if (writes)
		return fd == STDOUT_FILENO || fd == STDERR_FILENO ? MEMSC_FOREVER : GRACE_NS;
	/* Nobody is left to use what a read would bring, unless it is a later call. */
	return last && !memsc_file_events(fd, false) ? MOMENT_NS : GRACE_NS;
}

/* patience_with() for watch_rings(). A thread that is idle in a poll must not hold up every exit. */
static int64_t patience_with_watched(const struct memsc_entry *entry, bool last)
{
	int64_t patience = patience_with(entry, last);

	return patience != MEMSC_FOREVER && last && !(memsc_traits(entry->nr) & MEMSC_T_OUT) ?
		       MOMENT_NS :
		       patience;
}

static int64_t patience_with_next(const struct memsc_next *next, bool watched)
{
	int64_t patience;

	if (!watched)
		return patience_with(&next->entry, next->last);
	patience = patience_with_watched(&next->entry, next->last);
	/* A call that is still stalled, or has only been prepared, waits for its owner. */
	return patience == MEMSC_FOREVER && (next->stalled || next->unsubmitted) ? GRACE_NS :
										   patience;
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
	unsigned int most = 1;

	if (watched && patience == MEMSC_FOREVER) {
		patience = GRACE_NS;
		most = MOST_EXTENSIONS;
		if (needs_no_owner(ring, next))
			drain->extensions = 0;
	}
	drain->deadline = memsc_deadline(patience);
	if (drain->extensions++ >= most)
		drain->target = GIVEN_UP;
	return drain->target != GIVEN_UP;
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
	long left = drain->target == GIVEN_UP ? 0 : memsc_serial_left(ring, drain->target);
	struct memsc_next next, best;
	uint64_t longest = 0;

	if (!left || has_time(drain, left, true))
		return left;
	memsc_for_each_slot(slot, ring) {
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

/*
 * Makes a stalled call, unless the one before it was @made only in part: that would leave a hole in
 * the data. The call may wait for a thread that needs the lock of all rings; the stall's keeps the
 * ring listed meanwhile.
 */
static enum memsc_made make_stalled(struct memsc_ring *ring, int slot, int64_t patience,
				    enum memsc_made made)
{
	struct memsc_entry *entry = memsc_entry_at(ring, slot);

	if (made == MEMSC_MADE_PART) {
		memsc_stall_end_call(ring, entry, -ECANCELED);
		return made;
	}
	pthread_mutex_unlock(&memsc_all_rings()->lock);
	made = memsc_stall_make(ring, entry, patience);
	pthread_mutex_lock(&memsc_all_rings()->lock);
	return made;
}

static racy void end_ordered_stall(struct memsc_ring *ring)
{
	enum memsc_made made = MEMSC_MADE_WHOLE;
	long target = ring->drains.ordered.target;
	struct memsc_next next;
	long ended = memsc_ordered_progress(ring, target, &next);

	if (!next.stalled || next.slot == MEMSC_NO_SLOT || ended >= target ||
	    !memsc_has_owners_rights(ring))
		return;
	for (int slot = next.slot; ended++ < target && made != MEMSC_MADE_NOTHING;) {
		const struct memsc_entry *entry = memsc_entry_at(ring, slot);

		if (!load(entry->cancel))
			made = make_stalled(ring, slot,
					    patience_with_watched(entry, ended == target), made);
		slot = entry->next;
		if (load(memsc_entry_at(ring, slot)->state) != MEMSC_POSTED)
			break;
	}
	ring->drains.ordered.target = made == MEMSC_MADE_WHOLE ? target : GIVEN_UP;
}

/* Makes the stalled calls of a line, from @next on. */
static void end_stalled_line(struct memsc_ring *ring, struct memsc_next *next, memsc_idx limit)
{
	enum memsc_made made = MEMSC_MADE_WHOLE;

	do {
		int64_t patience = patience_with_watched(&next->entry, next->last);

		/* The peers have all had that one grace, so that many stuck ones cost no more. */
		if (ring->drains.grace_used && patience != MEMSC_FOREVER)
			patience = MOMENT_NS;
		made = make_stalled(ring, next->slot, patience, made);
		ring->drains.grace_used |= made != MEMSC_MADE_WHOLE && patience == GRACE_NS;
	} while (made != MEMSC_MADE_NOTHING && memsc_line_advance(ring, limit, next) &&
		 next->stalled);
}

static racy void end_serial_stalls(struct memsc_ring *ring)
{
	memsc_idx limit = ring->drains.serial.target;
	struct memsc_next next;

	if (limit == GIVEN_UP || !load(ring->serial_calls))
		return;
	memsc_for_each_slot(slot, ring) {
		if (!memsc_line_begin(ring, slot, limit, &next) || !next.stalled)
			continue;
		if (!memsc_has_owners_rights(ring))
			return;
		end_stalled_line(ring, &next, limit);
	}
}

static void end_stalls(struct memsc_ring *ring)
{
	if (pthread_mutex_trylock(&ring->stall.lock))
		return;
	end_ordered_stall(ring);
	end_serial_stalls(ring);
	pthread_mutex_unlock(&ring->stall.lock);
}

/* As much of a wait as the owner can do without touching the records of its calls. */
static void attend(struct memsc_ring *ring)
{
	if (is_entered(ring)) {
		ring->drains.ordered.target = GIVEN_UP;
		ring->drains.serial.target = GIVEN_UP;
		return;
	}
	if (ring->unsubmitted &&
	    !(memsc_queue_submit(&ring->queue) && memsc_backend_doorbell(ring))) {
		ring->unsubmitted = false;
		ring->unsubmitted_ordered = 0;
	}
	if (memsc_uses_fallback(ring) && ring->fallback &&
	    (memsc_any_ordered(ring) || ring->serial_calls))
		memsc_fallback_poll(ring->fallback);
	ring->stall.entered = true;
	end_stalls(ring);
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
			end_stalls(ring);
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

racy void memsc_finish_before_exec(void)
{
	if (memsc_epoch() && load(memsc_all_rings()->list.first) &&
	    load(memsc_all_rings()->pid) == memsc_trap(__NR_getpid))
		watch_rings(true);
}
