// SPDX-License-Identifier: GPL-2.0
#include "notify.h"

#include "compat/compat.h"

static bool any_done(struct memsc_kring *ring)
{
	const struct memsc_control *control = ring->control;
	u64 summary = 0;

	for (int i = 0; i < ARRAY_SIZE(control->done_summary); i++)
		summary |= READ_ONCE(control->done_summary[i]);
	return summary;
}

/* Workers test this too, so that an owner waiting for a batch is woken only once. */
static bool wait_is_over(struct memsc_kring *ring, unsigned int flags, unsigned int slot)
{
	struct memsc_entry *head = READ_ONCE(ring->ordered.head);

	if ((flags & MEMSC_ENTER_WAIT_SLOT) && (!memsc_entry_posted(memsc_ring_entry(ring, slot)) ||
						READ_ONCE(head->state) == MEMSC_BOUNCED))
		return true;
	return ((flags & MEMSC_ENTER_WAIT_DONE) && any_done(ring)) ||
	       ((flags & MEMSC_WAIT_RELEASE) && !READ_ONCE(ring->runner)) ||
	       ((flags & MEMSC_WAIT_ADVANCE) && READ_ONCE(ring->next_head) == head) ||
	       ((flags & MEMSC_WAIT_POSTED) && memsc_entry_posted(head)) ||
	       ((flags & MEMSC_WAIT_WAKES) && READ_ONCE(ring->control->wakes) != slot);
}

static void full_barrier(void *unused)
{
	/* On behalf of memsc_notify_in_batch(). */
	smp_mb();
}

/*
 * Sets an attention bit. After this the caller sees every entry that ended before its worker could
 * see the bit. A thread that is not on a CPU, or changes CPUs, passes a barrier in the scheduler.
 */
void memsc_notify_ask(struct memsc_kring *ring, unsigned int bit)
{
	struct task_struct *runner;
	int cpu = -1;

	/* Fully ordered: pairs with memsc_notify(), and with the claim of the ordered stream. */
	atomic_fetch_or(bit, &ring->attention);
	rcu_read_lock();
	runner = READ_ONCE(ring->runner);
	/* Pairs with the scheduler's finish_task(). */
	if (runner && runner != current && smp_load_acquire(&runner->on_cpu))
		cpu = task_cpu(runner);
	rcu_read_unlock();
	if (cpu >= 0)
		smp_call_function_single(cpu, full_barrier, NULL, true);
	/* Keeps the caller's loads behind all of that. */
	smp_mb();
}

static void signal_eventfd(struct memsc_kring *ring)
{
	/* The owner stores @notify and then loads the states, with no trap in between. */
	smp_mb();
	if (!READ_ONCE(ring->control->notify) || !xchg(&ring->control->notify, 0))
		return;
	spin_lock_irq(&ring->lock);
	if (ring->eventfd)
		compat_eventfd_signal(ring->eventfd);
	spin_unlock_irq(&ring->lock);
}

void memsc_notify_attend(struct memsc_kring *ring, unsigned int attention)
{
	/*
	 * Let an interrupt land now, so that it cannot hit the next call. One that is decided later
	 * sees where the stream is now.
	 */
	if (attention & (MEMSC_ATTEND_INTERRUPT | MEMSC_ATTEND_ABORT)) {
		spin_lock_irq(&ring->lock);
		spin_unlock_irq(&ring->lock);
	}
	if (attention & MEMSC_ATTEND_EVENTFD)
		signal_eventfd(ring);
	if ((attention & MEMSC_ATTEND_SLEEPER) &&
	    wait_is_over(ring, READ_ONCE(ring->wait_flags), READ_ONCE(ring->wait_slot))) {
		rcu_read_lock();
		wake_up_process(rcu_dereference(ring->owner));
		rcu_read_unlock();
	}
	/* The barrier in memsc_notify() pairs with the sleeper's prepare_to_wait(). */
	if ((attention & MEMSC_ATTEND_SHARED) && waitqueue_active(&ring->sleepers))
		wake_up(&ring->sleepers);
}

/*
 * Sleeps in @state until a condition in @flags holds. The caller owns or shares the ring, and @slot
 * exists unless the ring is shared. Returns 0, -EINTR, -ETIMEDOUT, -ENOENT if the ring dies, or
 * -EAGAIN if a batch ring has calls for the caller to make.
 */
int memsc_notify_sleep(struct memsc_kring *ring, unsigned int flags, unsigned int slot,
		       unsigned int state, ktime_t *deadline)
{
	bool alone = !(ring->flags & MEMSC_RING_SHARED);
	DEFINE_WAIT(wait);
	int error = 0;

	if (alone) {
		WRITE_ONCE(ring->wait_slot, slot);
		WRITE_ONCE(ring->wait_flags, flags);
		memsc_notify_ask(ring, MEMSC_ATTEND_SLEEPER);
	}
	while (!error) {
		/* Its barrier pairs with memsc_notify(), memsc_waiter_wake() and wake_up(). */
		prepare_to_wait(&ring->sleepers, &wait, state);
		if (wait_is_over(ring, flags, slot))
			break;
		if (READ_ONCE(ring->dead))
			error = -ENOENT;
		else if (signal_pending_state(state, current))
			error = -EINTR;
		else if (deadline && ktime_get() >= *deadline)
			error = -ETIMEDOUT;
		else if (memsc_batch_has_work(ring))
			error = -EAGAIN;
		else
			schedule_hrtimeout_range(deadline, current->timer_slack_ns,
						 HRTIMER_MODE_ABS);
	}
	finish_wait(&ring->sleepers, &wait);
	if (alone)
		atomic_andnot(MEMSC_ATTEND_SLEEPER, &ring->attention);
	return error;
}

/* Sends the owner @signals, a sigmask(), and any that were kept. A released ring keeps them. */
void memsc_notify_signals(struct memsc_kring *ring, unsigned long signals)
{
	spin_lock_irq(&ring->lock);
	for (ring->signals |= signals; ring->signals && !ring->released;
	     ring->signals &= ring->signals - 1)
		send_sig(__ffs(ring->signals) + 1, memsc_ring_owner(ring), 0);
	spin_unlock_irq(&ring->lock);
}

int memsc_notify_set_eventfd(struct memsc_kring *ring, int fd)
{
	struct eventfd_ctx *eventfd = fd == -1 ? NULL : eventfd_ctx_fdget(fd);

	if (IS_ERR(eventfd))
		return -EINVAL;
	spin_lock_irq(&ring->lock);
	swap(ring->eventfd, eventfd);
	spin_unlock_irq(&ring->lock);
	if (fd == -1)
		atomic_andnot(MEMSC_ATTEND_EVENTFD, &ring->attention);
	else
		memsc_notify_ask(ring, MEMSC_ATTEND_EVENTFD);
	if (eventfd)
		eventfd_ctx_put(eventfd);
	return 0;
}
