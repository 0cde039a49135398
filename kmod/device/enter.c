// SPDX-License-Identifier: GPL-2.0
#include "enter.h"

#include <linux/delay.h>

#include "call/context.h"
#include "pool/attach.h"
#include "ring/notify.h"
#include "stream/ordered.h"
#include "stream/unordered.h"
#include "transparent.h"
#include "workers/placement.h"

#define WAIT_FLAGS (MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_WAIT_DONE)
#define ENTER_FLAGS (WAIT_FLAGS | MEMSC_ENTER_DEADLINE | MEMSC_ENTER_IF_SPARE | MEMSC_ENTER_AS_CALL)

/* Returns an enum memsc_cancel_status, or -errno. */
int memsc_cancel(struct memsc_ring *ring, unsigned int slot)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	bool running;

	if (!entry)
		return -EINVAL;
	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;

	memsc_ordered_await_head(ring);
	/* Both streams read this after making the entry visible to the two calls below. */
	WRITE_ONCE(entry->cancel, 1);
	running = memsc_unordered_cancel(ring, slot) || memsc_ordered_interrupt(ring, entry);
	if (!running)
		memsc_ordered_dismiss(ring, 0);

	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;
	/* A worker may have claimed the stream in between. It will find the entry canceled. */
	running = running || READ_ONCE(ring->ordered.head) == entry;
	return running ? MEMSC_CANCEL_RUNNING : MEMSC_CANCEL_QUEUED;
}

/* A ring without workers has no calls in flight, but a former poller may still be looking at it. */
static void bounce_everything(struct memsc_ring *ring, enum memsc_bounce reason)
{
	while (!memsc_ordered_dismiss(ring, reason) && !READ_ONCE(ring->dead) &&
	       !fatal_signal_pending(current))
		usleep_range(20, 100);
	memsc_unordered_dismiss(ring, reason);
}

static int find_service(struct memsc_ring *ring, bool if_spare)
{
	enum memsc_bounce reason = 0;

	/* Only ordered entries are bounced for want of a core. */
	if_spare = if_spare && memsc_ordered_waits(ring) && !memsc_unordered_waits(ring);

	memsc_follow_owner(ring);
	if (memsc_attach_needed(ring))
		reason = memsc_context_barred(current) ?: memsc_attach(ring, if_spare);
	else if (!memsc_attach_review(ring) && if_spare)
		reason = MEMSC_BOUNCE_CROWDED;

	/* No thread can be made while a signal is pending. That is no reason to give up. */
	if (reason == MEMSC_BOUNCE_NO_WORKER && task_sigpending(current))
		return -ERESTARTNOINTR;

	if (reason && !READ_ONCE(ring->pool))
		bounce_everything(ring, reason);
	else if (reason == MEMSC_BOUNCE_CROWDED)
		memsc_ordered_dismiss(ring, reason);
	/* Workers that do not fit bounce the entries themselves. */
	memsc_kick(ring);
	return 0;
}

int memsc_enter(struct memsc_ring *ring, const struct memsc_enter *enter)
{
	unsigned int flags = enter->flags;
	struct memsc_entry *entry;
	ktime_t deadline, *limit;
	int error;

	entry = memsc_ring_entry(ring, flags & MEMSC_ENTER_WAIT_SLOT ? enter->slot : 0);
	if (!entry || (flags & ~ENTER_FLAGS) || enter->reserved ||
	    ((flags & MEMSC_ENTER_AS_CALL) && !(flags & MEMSC_ENTER_WAIT_SLOT)))
		return -EINVAL;

	error = find_service(ring, flags & MEMSC_ENTER_IF_SPARE);
	if (error || !(flags & WAIT_FLAGS))
		return error;

	deadline = min_t(u64, enter->deadline, KTIME_MAX);
	limit = flags & MEMSC_ENTER_DEADLINE ? &deadline : NULL;
	if ((flags & MEMSC_ENTER_AS_CALL) && (READ_ONCE(entry->flags) & MEMSC_ENTRY_TRANSPARENT))
		error = memsc_transparent_sleep(ring, flags & WAIT_FLAGS, enter->slot, limit);
	else
		error = memsc_notify_sleep(ring, flags & WAIT_FLAGS, entry, TASK_INTERRUPTIBLE,
					   limit);
	return error == -EINTR ? -ERESTARTNOHAND : error;
}
