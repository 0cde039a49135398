// SPDX-License-Identifier: MIT
#include "exit.h"

#include <limits.h>
#include <unistd.h>

#include "backend.h"
#include "clock.h"
#include "fallback/fallback.h"
#include "fallback/probe.h"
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

/* For fields that the ring's owner may be writing, with plain stores. */
#define racy __attribute__((no_sanitize("thread")))
#define load(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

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

/* How far a ring's ordered stream has got. */
struct progress {
	long ended; /* calls, ever */
	int slot; /* of the call after those, or MEMSC_NO_SLOT */
	struct memsc_entry next; /* a copy of its entry */
	bool stalled; /* see stall.h; certain only under the stall's lock */
};

/* If the owner posts or collects meanwhile, this gives no slot, and only a lower bound of the count. */
static racy struct progress progress_of(const struct memsc_ring *ring)
{
	long posted = load(ring->posted_ordered), slots = load(ring->queue.client.slots), left = 0;
	struct progress progress = { .slot = MEMSC_NO_SLOT };
	int oldest = load(ring->oldest), slot = oldest;
	/* Read before the walk: an adopted call that ends meanwhile must not pass for a stalled one. */
	unsigned int first_state = load(memsc_entry_at(ring, oldest)->state);

	for (long n = slots; n && slot != (int)load(ring->queue.tail[MEMSC_ORDERED]); n--) {
		const struct memsc_entry *entry = memsc_entry_at(ring, slot);
		unsigned int state = load(entry->state);

		progress.stalled |= !left && state == MEMSC_BOUNCED;
		if (left) {
			left++;
		} else if (!load(entry->cancel) &&
			   (state == MEMSC_POSTED || state == MEMSC_BOUNCED ||
			    state == MEMSC_ADOPTED)) {
			progress.slot = slot;
			progress.next = *entry;
			left = 1;
		}
		slot = load(entry->next);
	}
	if (load(ring->stall.adopted))
		progress.stalled = first_state != MEMSC_BOUNCED && first_state != MEMSC_ADOPTED;
	if (oldest != load(ring->oldest) || posted != load(ring->posted_ordered))
		return (struct progress){ .ended = posted - slots, .slot = MEMSC_NO_SLOT };
	progress.ended = posted - left;
	return progress;
}

static racy struct memsc_drain begin(const struct memsc_ring *ring)
{
	return (struct memsc_drain){ .target = load(ring->posted_ordered), .ended = -1 };
}

/* Whether the backend is sure to get on with the next call while its owner stays away. */
static racy bool needs_no_owner(const struct memsc_ring *ring)
{
	if (load(ring->backend) != MEMSC_BACKEND_KMOD || load(ring->stall.adopted))
		return load(ring->fallback) && memsc_fallback_needs_no_owner(ring->fallback);
	return !(load(ring->queue.client.control->needs) & MEMSC_NEED_ENTER);
}

/* How much longer to wait for a call that has been next in line until the deadline; or 0. */
static racy int64_t more_time(const struct memsc_ring *ring, struct memsc_drain *drain,
			      const struct progress *progress, bool watched)
{
	bool last = progress->ended + 1 == drain->target;
	int64_t patience = watched ? patience_with_watched(&progress->next, last) :
				     patience_with(&progress->next, last);

	if (!watched || patience != MEMSC_FOREVER)
		return drain->extensions++ ? 0 : patience;
	/* A call that is still stalled, or has only been prepared, waits for its owner. */
	if (progress->stalled ||
	    progress->ended >= load(ring->posted_ordered) - load(ring->unsubmitted_ordered))
		return drain->extensions++ ? 0 : GRACE_NS;
	if (needs_no_owner(ring))
		drain->extensions = 0;
	else if (drain->extensions++ == MOST_EXTENSIONS)
		return 0;
	return GRACE_NS;
}

static bool worth_waiting(const struct memsc_ring *ring, struct memsc_drain *drain, bool watched)
{
	struct progress progress = progress_of(ring);
	int64_t more = MOMENT_NS;

	if (progress.ended >= drain->target)
		return false;
	if (progress.ended != drain->ended || progress.slot == MEMSC_NO_SLOT)
		*drain = (struct memsc_drain){ .target = drain->target, .ended = progress.ended };
	else if (memsc_now() < drain->deadline)
		return true;
	else
		more = more_time(ring, drain, &progress, watched);
	if (more)
		drain->deadline = memsc_deadline(more);
	else
		drain->target = GIVEN_UP;
	return more;
}

/* True in a signal handler that has interrupted the owner while it holds a lock of the ring. */
static bool is_entered(const struct memsc_ring *ring)
{
	return ring->stall.entered || (ring->fallback && memsc_fallback_entered(ring->fallback));
}

void memsc_finish_ordered(struct memsc_ring *ring)
{
	struct memsc_drain drain = begin(ring);

	if (is_entered(ring))
		return;
	while (worth_waiting(ring, &drain, false))
		memsc_await(ring, MEMSC_WAIT_ALL, MOMENT_NS);
}

/* Makes the calls from @progress up to @target. False if one of them has to be given up. */
static racy bool make_stalled(struct memsc_ring *ring, const struct progress *progress, long target)
{
	struct memsc_entry *entry = memsc_entry_at(ring, progress->slot);
	enum memsc_made made = MEMSC_MADE_WHOLE;

	for (long left = target - progress->ended; left > 0 && made != MEMSC_MADE_NOTHING; left--) {
		/* The calls behind a part of a write would leave a hole in the data. */
		if (!load(entry->cancel) && made == MEMSC_MADE_PART)
			memsc_stall_end_call(ring, entry, -ECANCELED);
		else if (!load(entry->cancel))
			made = memsc_stall_make(ring, entry,
						patience_with_watched(entry, left == 1));
		entry = memsc_entry_at(ring, entry->next);
		if (load(entry->state) != MEMSC_POSTED)
			break;
	}
	return made == MEMSC_MADE_WHOLE;
}

/* The calls may wait for a thread that needs the lock of all rings. The stall's keeps the ring listed. */
static void end_stall(struct memsc_ring *ring)
{
	long target = ring->drain.target;
	struct progress progress;

	if (pthread_mutex_trylock(&ring->stall.lock))
		return;
	progress = progress_of(ring);
	if (progress.stalled && progress.slot != MEMSC_NO_SLOT && progress.ended < target &&
	    memsc_has_owners_rights(ring)) {
		pthread_mutex_unlock(&memsc_all_rings()->lock);
		if (!make_stalled(ring, &progress, target))
			target = GIVEN_UP;
		pthread_mutex_lock(&memsc_all_rings()->lock);
		ring->drain.target = target;
	}
	pthread_mutex_unlock(&ring->stall.lock);
}

/* As much of a wait as the owner can do without touching the records of its calls. */
static void attend(struct memsc_ring *ring)
{
	if (is_entered(ring)) {
		ring->drain.target = GIVEN_UP;
		return;
	}
	if (ring->unsubmitted_ordered &&
	    !(memsc_queue_submit(&ring->queue) && memsc_backend_doorbell(ring)))
		ring->unsubmitted_ordered = 0;
	if (memsc_uses_fallback(ring) && ring->fallback && memsc_any_ordered(ring))
		memsc_fallback_poll(ring->fallback);
	ring->stall.entered = true;
	end_stall(ring);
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
			ring->drain = begin(ring);
		if (own)
			attend(ring);
		else
			end_stall(ring);
		waits |= worth_waiting(ring, &ring->drain, true);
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
