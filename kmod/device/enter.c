// SPDX-License-Identifier: GPL-2.0
#include "enter.h"

#include <linux/task_work.h>

#include "pool/attach.h"
#include "ring/notify.h"
#include "stream/batch.h"
#include "stream/ordered.h"
#include "stream/unordered.h"
#include "transparent.h"
#include "workers/placement.h"

#define WAIT_FLAGS (MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_WAIT_DONE)
#define OWN_FLAGS (WAIT_FLAGS | MEMSC_ENTER_DEADLINE | MEMSC_ENTER_IF_SPARE | MEMSC_ENTER_AS_CALL)
#define SHARED_FLAGS (MEMSC_ENTER_WAIT_DONE | MEMSC_ENTER_DEADLINE)

static bool is_valid(struct memsc_kring *ring, const struct memsc_enter *enter)
{
	unsigned int flags = enter->flags;

	if (enter->reserved)
		return false;
	if (ring->flags & MEMSC_RING_SHARED)
		return !(flags & ~SHARED_FLAGS) || flags == MEMSC_ENTER_WAKE;
	if (flags & MEMSC_ENTER_WAIT_SLOT)
		return !(flags & ~OWN_FLAGS) && memsc_ring_entry(ring, enter->slot);
	return !(flags & (~OWN_FLAGS | MEMSC_ENTER_AS_CALL));
}

/* A ring without workers has no calls in flight, but a former poller may still be looking at it. */
static void bounce_everything(struct memsc_kring *ring, enum memsc_bounce reason)
{
	while (!memsc_ordered_dismiss(ring, reason) && !fatal_signal_pending(current) &&
	       !memsc_notify_sleep(ring, MEMSC_WAIT_RELEASE, 0, MEMSC_TASK_AWAITS_WORKER, NULL))
		cond_resched();
	memsc_unordered_dismiss(ring, reason);
}

/* Has workers look at what is posted, or bounces that. False if a signal must be handled first. */
static bool wake_workers(struct memsc_kring *ring, bool if_spare)
{
	enum memsc_bounce reason;

	/* Only ordered entries are bounced for want of a core. */
	if_spare = if_spare && memsc_ordered_waits(ring) && !memsc_unordered_waits(ring);
	reason = memsc_place_ring(ring, if_spare);

	/* No thread can be made while a signal is pending. That is no reason to give up. */
	if (reason == MEMSC_BOUNCE_NO_WORKER && task_sigpending(current))
		return false;

	if (reason && !READ_ONCE(ring->pool))
		bounce_everything(ring, reason);
	else if (reason == MEMSC_BOUNCE_CROWDED)
		memsc_ordered_dismiss(ring, reason);
	/* Workers that do not fit bounce the entries themselves. */
	memsc_kick(ring);
	return true;
}

static int sleep(struct memsc_kring *ring, const struct memsc_enter *enter)
{
	ktime_t limit = min_t(u64, enter->deadline, KTIME_MAX);
	ktime_t *deadline = enter->flags & MEMSC_ENTER_DEADLINE ? &limit : NULL;
	unsigned int flags = enter->flags & WAIT_FLAGS, slot = enter->slot;

	if (ring->flags & MEMSC_RING_SHARED) {
		/* The last use of a file that a batch has let go of waits for user mode. */
		if (task_work_pending(current))
			return 0;
		flags |= MEMSC_WAIT_WAKES;
	} else if (!(flags & MEMSC_ENTER_WAIT_SLOT)) {
		slot = 0;
	} else if ((enter->flags & MEMSC_ENTER_AS_CALL) &&
		   (READ_ONCE(memsc_ring_entry(ring, slot)->flags) & MEMSC_ENTRY_TRANSPARENT)) {
		return memsc_transparent_sleep(ring, flags, slot, deadline);
	}
	return memsc_notify_sleep(ring, flags, slot, TASK_INTERRUPTIBLE, deadline);
}

int memsc_enter(struct memsc_kring *ring, const struct memsc_enter *enter)
{
	int error = 0;

	atomic_long_inc(&ring->enters);
	if (!is_valid(ring, enter))
		return -EINVAL;
	if (enter->flags == MEMSC_ENTER_WAKE) {
		wake_up(&ring->sleepers);
		return 0;
	}
	do {
		if (memsc_ring_is_batch(ring))
			memsc_batch_run(ring);
		else if (!wake_workers(ring, enter->flags & MEMSC_ENTER_IF_SPARE))
			return -ERESTARTNOINTR;
		if (enter->flags & WAIT_FLAGS)
			error = sleep(ring, enter);
	} while (error == -EAGAIN);
	return error == -EINTR ? -ERESTARTNOHAND : error;
}
