// SPDX-License-Identifier: GPL-2.0
#include "shared.h"

#include <linux/hrtimer.h>

#include "call/context.h"
#include "pool/attach.h"
#include "ring/notify.h"
#include "stream/batch.h"
#include "stream/unordered.h"
#include "workers/placement.h"

#define ENTER_FLAGS (MEMSC_ENTER_WAIT_DONE | MEMSC_ENTER_DEADLINE)

/* Returns an enum memsc_cancel_status, or -errno. */
int memsc_shared_cancel(struct memsc_ring *ring, unsigned int slot)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	bool running;

	if (!entry)
		return -EINVAL;
	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;
	/* A job reads this under the lock that the next line takes, as it becomes visible there. */
	WRITE_ONCE(entry->cancel, 1);
	running = memsc_unordered_cancel(ring, slot);
	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;
	return running ? MEMSC_CANCEL_RUNNING : MEMSC_CANCEL_QUEUED;
}

/* New workers take after the thread that starts them, and must fit the owner. */
static enum memsc_bounce attach(struct memsc_ring *ring)
{
	if (!memsc_context_matches(ring->owner))
		return MEMSC_BOUNCE_CONTEXT;
	return memsc_context_barred(current) ?: memsc_attach(ring, false);
}

static int find_workers(struct memsc_ring *ring)
{
	enum memsc_bounce reason = 0;

	memsc_follow_owner(ring);
	if (memsc_attach_needed(ring))
		reason = attach(ring);
	else
		memsc_attach_review(ring);
	/* No thread can be made while a signal is pending. That is no reason to give up. */
	if (reason == MEMSC_BOUNCE_NO_WORKER && task_sigpending(current))
		return -ERESTARTNOINTR;
	if (reason && !READ_ONCE(ring->pool))
		memsc_unordered_dismiss(ring, reason);
	memsc_kick(ring);
	return 0;
}

static bool has_batch(struct memsc_ring *ring)
{
	return (ring->flags & MEMSC_RING_BATCH) &&
	       (!list_empty(&ring->runnable) || memsc_unordered_waits(ring));
}

/* Returns 0 or -errno when the wait is over, and 1 when there is a batch to run first. */
static int sleep_on(struct memsc_ring *ring, u32 wakes, ktime_t *deadline)
{
	bool expired = false;
	DEFINE_WAIT(wait);
	int result;

	for (;;) {
		/* Its barrier pairs with memsc_notify(), memsc_batch_enqueue() and wake_up(). */
		prepare_to_wait(&ring->sleepers, &wait, TASK_INTERRUPTIBLE);
		/* The last use of a file that a batch has let go of waits for user mode. */
		if (memsc_notify_any_done(ring) || READ_ONCE(ring->control->wakes) != wakes ||
		    task_work_pending(current)) {
			result = 0;
		} else if (READ_ONCE(ring->dead)) {
			result = -ENOENT;
		} else if (signal_pending(current)) {
			result = -ERESTARTNOHAND;
		} else if (expired || (deadline && ktime_get() >= *deadline)) {
			result = -ETIMEDOUT;
		} else if (has_batch(ring)) {
			result = 1;
		} else {
			expired = !schedule_hrtimeout_range(deadline, current->timer_slack_ns,
							    HRTIMER_MODE_ABS);
			continue;
		}
		finish_wait(&ring->sleepers, &wait);
		return result;
	}
}

int memsc_shared_enter(struct memsc_ring *ring, const struct memsc_enter *enter)
{
	ktime_t deadline = min_t(u64, enter->deadline, KTIME_MAX);
	unsigned int flags = enter->flags;
	int result = 0;

	if (enter->reserved || ((flags & ~ENTER_FLAGS) && flags != MEMSC_ENTER_WAKE))
		return -EINVAL;
	if (flags == MEMSC_ENTER_WAKE) {
		wake_up(&ring->sleepers);
		return 0;
	}
	do {
		if (ring->flags & MEMSC_RING_BATCH)
			memsc_batch_run(ring);
		else
			result = find_workers(ring);
		if (result < 0 || !(flags & MEMSC_ENTER_WAIT_DONE))
			return result;
		result = sleep_on(ring, enter->slot,
				  flags & MEMSC_ENTER_DEADLINE ? &deadline : NULL);
	} while (result > 0);
	return result;
}
