// SPDX-License-Identifier: MIT
#include "dispatch.h"

#include "exit.h"
#include "futexes.h"
#include "masks.h"
#include "monitor_wake.h"
#include "posting.h"
#include "switch.h"

/* From this many ready fibers on, it pays to wake a carrier for some of them. */
#define RUNQUEUE_SURPLUS 4
/* About what it costs to sleep and be woken. */
#define SPIN_TIME (30 * MEMSC_MICROSECOND)
#define SPINS_PER_CLOCK 64

static struct memsc_fiber *dequeue(struct runqueue *rq)
{
	write_once(rq->count, rq->count - 1);
	return memsc_container(memsc_list_pop(&rq->ready), struct memsc_fiber, link);
}

static void expire_timers(struct runqueue *rq)
{
	__u64 now = memsc_now();

	while (rq->timers && rq->timers->deadline <= now) {
		struct memsc_fiber *fiber = memsc_container(rq->timers, struct memsc_fiber, timer);

		memsc_heap_remove(&rq->timers, &fiber->timer);
		wake_at(rq, fiber);
	}
}

/* Takes half of another run queue's fibers, if it has at least @least. Neither lock is held. */
static bool steal_from(struct runqueue *victim, struct runqueue *rq, unsigned int least)
{
	struct memsc_list taken = { 0 };

	mutex_lock(&victim->lock);
	for (unsigned int left = victim->count >= least ? (victim->count + 1) / 2 : 0; left; left--)
		memsc_list_append(&taken, &dequeue(victim)->link);
	mutex_unlock(&victim->lock);
	if (!taken.first)
		return false;

	mutex_lock(&rq->lock);
	while (taken.first)
		enqueue(rq, memsc_container(memsc_list_pop(&taken), struct memsc_fiber, link));
	runqueue_unlock_with_work(rq);
	return true;
}

/* Unless @eagerly, a lone fiber stays: it usually runs next where it is, on a warm cache. */
static bool steal(struct runqueue *rq, bool eagerly)
{
	unsigned int least = eagerly ? 1 : 2;

	for_each_runqueue(victim)
		if (victim != rq && read_once(victim->count) >= least &&
		    steal_from(victim, rq, least))
			return true;
	return false;
}

/* Whether something that runs on another CPU may soon give the run queue work. */
static bool spinning_pays(struct runqueue *rq)
{
	const struct scheduler *scheduler = &memsc_scheduler;

	if (!scheduler->batches && read_once(rq->in_flight) &&
	    read_once(rq->ring.client.control->spins))
		return true;
	return scheduler->may_spin &&
	       read_once(scheduler->idle_runqueues) + 1 < scheduler->nr_runqueues;
}

/* Whether spinning here would keep a worker from its core, even that of another run queue. */
static bool keeps_worker_waiting(struct runqueue *rq)
{
	if (memsc_scheduler.batches)
		return false;
	return read_once(rq->in_flight) ? memsc_client_in_the_way(&rq->ring.client) :
					  memsc_client_on_workers_core(&rq->ring.client);
}

/* True if there is work. The lock is not held. */
static bool look_for_work(struct runqueue *rq, bool eagerly)
{
	__u64 until;

	if (steal(rq, eagerly))
		return true;
	if (!memsc_scheduler.settings.spin && !spinning_pays(rq))
		return false;
	until = memsc_deadline(SPIN_TIME);
	do {
		if (memsc_spin_until(read_once(rq->count) || ring_has_work(rq), SPINS_PER_CLOCK,
				     1) ||
		    steal(rq, false))
			return true;
	} while (memsc_now() < until);
	return memsc_scheduler.settings.spin && !keeps_worker_waiting(rq);
}

/* Sleeps on the ring until there may be work. It drops the lock meanwhile. */
static void sleep_at(struct runqueue *rq, struct carrier *carrier)
{
	__u64 deadline = rq->timers ? rq->timers->deadline : MEMSC_NEVER;
	unsigned int wakes = rq->ring.client.control->wakes;

	memsc_runqueue_set_status(rq, RUNQUEUE_ASLEEP);
	mutex_unlock(&rq->lock);
	memsc_ring_enter(rq, carrier, MEMSC_ENTER_WAIT_DONE, wakes, deadline);
	mutex_lock(&rq->lock);
	if (rq->owner == carrier && rq->status == RUNQUEUE_ASLEEP) {
		memsc_runqueue_set_status(rq, RUNQUEUE_AWAKE);
		mutex_unlock(&rq->lock);
		monitor_resume();
		mutex_lock(&rq->lock);
	}
}

/* Waits for work, by spinning or asleep. It drops the lock meanwhile. */
static void idle(struct runqueue *rq, struct carrier *carrier)
{
	bool eagerly = rq->eager, found;

	rq->eager = false;
	write_once(rq->since_idle, 0);
	mutex_unlock(&rq->lock);
	found = look_for_work(rq, eagerly);
	mutex_lock(&rq->lock);
	memsc_mask_review(carrier);
	if (!found && rq->owner == carrier && !rq->count && !rq->unsubmitted &&
	    !read_once(memsc_scheduler.closing))
		sleep_at(rq, carrier);
}

/* Between two rounds, serves the ring and the timers. It may drop the lock meanwhile. */
static void refill(struct runqueue *rq, struct carrier *carrier)
{
	/* A summary bit can outlast its calls, and would keep the carrier from sleeping. */
	if (rq->in_flight || (!rq->count && ring_has_work(rq)))
		memsc_ring_serve(rq, carrier);
	if (rq->timers)
		expire_timers(rq);
	rq->round = rq->count;
}

/* Null if the carrier has no run queue, or has lost it. */
static struct memsc_fiber *next_fiber(struct carrier *carrier)
{
	struct runqueue *rq = carrier->rq;
	struct memsc_fiber *fiber = NULL;
	bool surplus = false;

	if (!rq)
		return NULL;
	mutex_lock(&rq->lock);
	while (memsc_likely(rq->owner == carrier && !read_once(memsc_scheduler.closing))) {
		rq->progress++;
		if (rq->round && rq->count) {
			rq->round--;
			write_once(rq->since_idle, rq->since_idle + 1);
			fiber = dequeue(rq);
			fiber->home = rq;
			surplus = rq->count >= RUNQUEUE_SURPLUS;
			break;
		}
		if (memsc_unlikely(rq->must_give_way))
			break;
		refill(rq, carrier);
		if (!rq->count && rq->owner == carrier)
			idle(rq, carrier);
	}
	/* A batch may have outlasted this carrier's hold on the run queue, and left work behind. */
	if (memsc_unlikely(!fiber && rq->count))
		runqueue_unlock_with_work(rq);
	else
		mutex_unlock(&rq->lock);

	if (memsc_unlikely(!fiber))
		memsc_runqueue_release(carrier);
	else if (surplus && read_once(memsc_scheduler.idle_runqueues))
		memsc_runqueue_balance(false);
	return fiber;
}

static bool find_runqueue(struct carrier *carrier)
{
	struct scheduler *scheduler = &memsc_scheduler;

	for (unsigned int left = scheduler->nr_runqueues; left; left--) {
		struct runqueue *rq =
			&scheduler->runqueues[carrier->searches++ % scheduler->nr_runqueues];

		if (read_once(rq->status) == RUNQUEUE_NEEDS_CARRIER &&
		    !read_once(scheduler->closing) && memsc_runqueue_claim(rq, carrier))
			return true;
	}
	memsc_mask_block_all(carrier);
	mutex_lock(&scheduler->carriers_lock);
	memsc_carrier_add_spare(carrier);
	mutex_unlock(&scheduler->carriers_lock);
	return memsc_runqueue_await(carrier);
}

/* False if the fiber must run on. Otherwise it now belongs to whoever wakes it. */
static bool detach(struct carrier *carrier, struct memsc_fiber *fiber)
{
	unsigned int state = read_once(fiber->state);
	bool yielding = fiber->yielding;
	signals_t unblocked = ~fiber->mask;

	fiber->sse_control = carrier->scheduler.sse_control;
	fiber->x87_control = carrier->scheduler.x87_control;
	write_once(carrier->mask_owner, fiber);
	if (memsc_unlikely((state & (FIBER_WOKEN | FIBER_BOUND | FIBER_PINNED)) ||
			   !compare_exchange(fiber->state, &state, state | FIBER_DETACHED))) {
		clear_bits(fiber->state, FIBER_WOKEN);
		write_once(carrier->mask_owner, NULL);
		return false;
	}
	if (memsc_unlikely(unblocked & ~load(memsc_scheduler.unblocked))) {
		set_bits(memsc_scheduler.unblocked, unblocked);
		monitor_resume();
	}
	if (memsc_unlikely(yielding))
		memsc_fiber_wake(fiber, NULL);
	return true;
}

/* Runs the fiber until it detaches or exits. False if the kernel thread is to end with the fiber. */
static bool run(struct carrier *carrier, struct memsc_fiber *fiber)
{
	if (memsc_unlikely(fiber->mask != carrier->mask))
		memsc_mask_set(carrier, fiber->mask);
	write_once(carrier->mask_owner, NULL);
	load_fp_environment(fiber, &carrier->scheduler);
	write_once(carrier->fiber, fiber);
	if (memsc_unlikely(fiber->carrier != carrier)) {
		fiber->moved |= fiber->carrier != NULL;
		write_once(fiber->carrier, carrier);
		write_once(fiber->kernel_tid, carrier->tid);
	}
	clear_bits(fiber->state, FIBER_DETACHED | FIBER_WOKEN);
	announce_change();
	/* memsc_bind() waits there for the fiber to be attached. */
	if (memsc_unlikely(is_bound(fiber)))
		memsc_futex_wake(NULL, (const int *)&fiber->state, INT_MAX, FUTEX_BITSET_MATCH_ANY);
	do {
		write_once(carrier->may_stall, true);
		switch_fibers(&carrier->scheduler, fiber);
		write_once(carrier->may_stall, false);
		save_fp_environment(&carrier->scheduler);
		if (memsc_unlikely(fiber->exiting))
			return memsc_fiber_reap(carrier, fiber);
	} while (!detach(carrier, fiber));
	return true;
}

int memsc_carrier_main(void *argument)
{
	struct carrier *carrier = argument;
	struct memsc_fiber *fiber = carrier->fiber;

	memsc_mask_block_all(carrier);
	save_fp_environment(&carrier->scheduler);
	if (!fiber && !memsc_runqueue_await(carrier))
		memsc_carrier_exit(carrier);
	while (fiber ? run(carrier, fiber) : carrier->rq || find_runqueue(carrier))
		fiber = next_fiber(carrier);
	memsc_runqueue_release(carrier);
	memsc_carrier_exit(carrier);
}
