// SPDX-License-Identifier: MIT
#include "exit.h"

#include <unistd.h>

#include "clock.h"
#include "fallback/fallback.h"
#include "fallback/probe.h"
#include "wait.h"

/* After this, a call has had its chance to end at once. */
#define MOMENT_NS MEMSC_MILLISECOND
/* For a call that depends on another party, such as a write to a pipe whose reader is behind. */
#define GRACE_NS MEMSC_SECOND
/* For any call of another thread's: its backend may be waiting for that thread. */
#define OTHERS_NS (10 * MEMSC_SECOND)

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

/* The same for another thread's call. */
static racy int64_t patience_with_other(const struct memsc_ring *ring,
					const struct memsc_entry *entry, bool last)
{
	int64_t patience = patience_with(entry, last);

	/* A thread that is idle in a poll or a sleep must not hold up every exit. */
	if (patience != MEMSC_FOREVER)
		return last && !(memsc_traits(entry->nr) & MEMSC_T_OUT) ? MOMENT_NS : patience;
	/* Only the owner can go on with these. */
	if (entry->state == MEMSC_BOUNCED || load(ring->adopted) || load(ring->unsubmitted))
		return GRACE_NS;
	return OTHERS_NS;
}

/*
 * How many of the ring's ordered calls have ended, ever; @next gets a copy of the one after those.
 * If the owner posts or collects meanwhile, the count is only a lower bound, and @next is left alone.
 */
static racy long count_ended(const struct memsc_ring *ring, struct memsc_entry *next)
{
	long posted = load(ring->posted_ordered), slots = load(ring->queue.client.slots), left = 0;
	int oldest = load(ring->oldest), slot = oldest;
	struct memsc_entry first = { 0 };

	for (long n = slots; n && slot != (int)load(ring->queue.tail[MEMSC_ORDERED]); n--) {
		const struct memsc_entry *entry = memsc_entry_at(ring, slot);
		unsigned int state = load(entry->state);

		if (left) {
			left++;
		} else if (!load(entry->cancel) &&
			   (state == MEMSC_POSTED || state == MEMSC_BOUNCED ||
			    state == MEMSC_ADOPTED)) {
			first = *entry;
			left = 1;
		}
		slot = load(entry->next);
	}
	if (oldest != load(ring->oldest) || posted != load(ring->posted_ordered))
		return posted - slots;
	*next = first;
	return posted - left;
}

static racy struct memsc_drain begin(const struct memsc_ring *ring)
{
	return (struct memsc_drain){ .target = load(ring->posted_ordered), .ended = -1 };
}

static bool worth_waiting(const struct memsc_ring *ring, struct memsc_drain *drain, bool own)
{
	struct memsc_entry next = { .state = MEMSC_FREE };
	long ended = count_ended(ring, &next);
	bool last = ended + 1 == drain->target;

	if (ended >= drain->target)
		return false;
	if (ended != drain->ended || next.state == MEMSC_FREE) {
		*drain = (struct memsc_drain){ drain->target, ended, memsc_deadline(MOMENT_NS),
					       false };
	} else if (memsc_now() >= drain->deadline) {
		if (drain->extended)
			return false;
		drain->extended = true;
		drain->deadline = memsc_deadline(own ? patience_with(&next, last) :
						       patience_with_other(ring, &next, last));
	}
	return true;
}

void memsc_finish_ordered(struct memsc_ring *ring)
{
	struct memsc_drain drain = begin(ring);

	if (ring->fallback && memsc_fallback_entered(ring->fallback))
		return;
	while (worth_waiting(ring, &drain, true))
		memsc_await(ring, MEMSC_WAIT_ALL, MOMENT_NS);
}

/* Nothing can wake a thread for another's ring, so this looks at them all in turn, and sleeps. */
void memsc_finish_other_threads(void)
{
	static const struct timespec moment = { .tv_nsec = MOMENT_NS };
	struct timespec limit = memsc_timespec(memsc_read_clock(CLOCK_REALTIME) + GRACE_NS);
	struct memsc_all_rings *all = memsc_all_rings();

	/* This may be a signal handler that has interrupted the lock's holder. */
	if (pthread_mutex_timedlock(&all->lock, &limit))
		return;
	for (bool first = true, waits = true; waits; first = false) {
		waits = false;
		for (struct memsc_link *link = all->list.first; link; link = link->next) {
			struct memsc_ring *ring =
				memsc_container(link, struct memsc_ring, in_process);

			if (first)
				ring->drain = begin(ring);
			waits |= memsc_check(ring) && worth_waiting(ring, &ring->drain, false);
		}
		if (waits)
			memsc_trap(__NR_nanosleep, &moment, NULL);
	}
	pthread_mutex_unlock(&all->lock);
}
