// SPDX-License-Identifier: MIT
#include "runqueue.h"

#include <stddef.h>

#include "carrier.h"
#include "deadlines.h"
#include "masks.h"
#include "monitor.h"
#include "parking.h"
#include "posting.h"
#include "stalls.h"

/* About what it costs to sleep and be woken. */
#define SPIN_TIME (30 * MICROSECOND)
#define SPINS_PER_CLOCK 64

static bool is_idle(enum runqueue_status status)
{
	return status == RUNQUEUE_UNOWNED || status == RUNQUEUE_ASLEEP;
}

static void set_status(struct runqueue *rq, enum runqueue_status status)
{
	__atomic_add_fetch(&memsc_scheduler.idle_runqueues, is_idle(status) - is_idle(rq->status),
			   __ATOMIC_RELAXED);
	write_once(rq->status, status);
}

void memsc_runqueue_unlock_and_wake(struct runqueue *rq)
{
	enum runqueue_status was = rq->status;

	/* The monitor gives the carrier a whole tick to wake up. */
	rq->progress++;
	if (is_idle(was))
		set_status(rq, was == RUNQUEUE_UNOWNED ? RUNQUEUE_NEEDS_CARRIER : RUNQUEUE_AWAKE);
	if (was == RUNQUEUE_ASLEEP)
		write_once(rq->ring.control->wakes, rq->ring.control->wakes + 1);
	mutex_unlock(&rq->lock);
	if (was == RUNQUEUE_UNOWNED) {
		memsc_carrier_request(rq);
	} else if (was == RUNQUEUE_ASLEEP) {
		memsc_client_enter(&rq->ring, MEMSC_ENTER_WAKE, 0, 0);
		memsc_monitor_resume();
	}
}

void memsc_runqueue_wake(struct runqueue *rq)
{
	mutex_lock(&rq->lock);
	runqueue_unlock_with_work(rq);
}

void memsc_runqueue_balance(bool eagerly)
{
	for_each_runqueue(rq) {
		if (!is_idle(read_once(rq->status)))
			continue;
		mutex_lock(&rq->lock);
		rq->eager = eagerly;
		runqueue_unlock_with_work(rq);
		return;
	}
}

bool memsc_runqueue_claim(struct runqueue *rq, struct carrier *carrier)
{
	bool unowned;

	mutex_lock(&rq->lock);
	unowned = !rq->owner;
	if (unowned) {
		stalls_end(carrier);
		write_once(rq->owner, carrier);
		rq->progress++;
		set_status(rq, RUNQUEUE_AWAKE);
		carrier->rq = rq;
	}
	mutex_unlock(&rq->lock);
	if (unowned)
		memsc_monitor_resume();
	return unowned;
}

/* Drops the lock. */
void memsc_runqueue_disown(struct runqueue *rq)
{
	write_once(rq->owner, NULL);
	set_status(rq, RUNQUEUE_UNOWNED);
	if (rq->count || rq->timers || rq->in_flight)
		memsc_runqueue_unlock_and_wake(rq);
	else
		mutex_unlock(&rq->lock);
}

void memsc_runqueue_release(struct carrier *carrier)
{
	struct runqueue *rq = carrier->rq;

	if (!rq)
		return;
	carrier->rq = NULL;
	mutex_lock(&rq->lock);
	stalls_end(carrier);
	if (rq->owner == carrier)
		memsc_runqueue_disown(rq);
	else
		mutex_unlock(&rq->lock);
}

struct runqueue *memsc_runqueue_lock_home(struct memsc_fiber *self)
{
	struct runqueue *rq = self->home;

	/* This carrier is about to be free, so no other need be woken for the run queue. */
	if (memsc_unlikely(!read_once(rq->owner)))
		memsc_runqueue_claim(rq, self->carrier);
	mutex_lock(&rq->lock);
	return rq;
}

static struct memsc_fiber *dequeue(struct runqueue *rq)
{
	struct memsc_fiber *fiber = rq->first;

	rq->first = fiber->next;
	write_once(rq->count, rq->count - 1);
	return fiber;
}

static void expire_timers(struct runqueue *rq)
{
	moment_t now = memsc_now();

	while (rq->timers && rq->timers->deadline <= now) {
		struct memsc_fiber *fiber =
			(struct memsc_fiber *)((char *)rq->timers -
					       offsetof(struct memsc_fiber, timer));

		memsc_deadlines_remove(&rq->timers, &fiber->timer);
		wake_at(rq, fiber);
	}
}

/* Takes half of another run queue's fibers. Neither lock is held. */
static bool steal_from(struct runqueue *victim, struct runqueue *rq, unsigned int least)
{
	struct memsc_fiber *fiber = NULL;
	unsigned int count = 0;

	mutex_lock(&victim->lock);
	if (victim->count >= least) {
		count = (victim->count + 1) / 2;
		fiber = victim->first;
		for (unsigned int i = 0; i < count; i++)
			dequeue(victim);
	}
	mutex_unlock(&victim->lock);
	if (!count)
		return false;

	mutex_lock(&rq->lock);
	while (count--) {
		struct memsc_fiber *next = fiber->next;

		enqueue(rq, fiber);
		fiber = next;
	}
	runqueue_unlock_with_work(rq);
	return true;
}

/* One fiber alone usually runs next where it is, on a warm cache. */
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

	if (!scheduler->batches && read_once(rq->in_flight) && read_once(rq->ring.control->spins))
		return true;
	return scheduler->may_spin &&
	       read_once(scheduler->idle_runqueues) + 1 < scheduler->nr_runqueues;
}

/* Even a run queue with no calls may hold the core on which another's are to run. */
static bool keeps_worker_waiting(struct runqueue *rq)
{
	if (memsc_scheduler.batches)
		return false;
	return read_once(rq->in_flight) ? memsc_client_in_the_way(&rq->ring) :
					  memsc_client_on_workers_core(&rq->ring);
}

/* True if there is work. The lock is not held. */
static bool look_for_work(struct runqueue *rq, bool eagerly)
{
	moment_t until;

	if (steal(rq, eagerly))
		return true;
	if (!memsc_scheduler.settings.spin && !spinning_pays(rq))
		return false;
	until = memsc_now() + SPIN_TIME;
	do {
		for (int i = 0; i < SPINS_PER_CLOCK; i++)
			if (read_once(rq->count) || ring_has_work(rq))
				return true;
		if (steal(rq, false))
			return true;
		memsc_pause();
	} while (memsc_now() < until);
	return memsc_scheduler.settings.spin && !keeps_worker_waiting(rq);
}

/* With the lock held, before and after. */
static void sleep_at(struct runqueue *rq, struct carrier *carrier)
{
	moment_t deadline = rq->timers ? rq->timers->deadline : NEVER;
	unsigned int wakes = rq->ring.control->wakes;

	set_status(rq, RUNQUEUE_ASLEEP);
	mutex_unlock(&rq->lock);
	memsc_ring_enter(rq, carrier, MEMSC_ENTER_WAIT_DONE, wakes, deadline);
	mutex_lock(&rq->lock);
	if (rq->owner == carrier && rq->status == RUNQUEUE_ASLEEP) {
		set_status(rq, RUNQUEUE_AWAKE);
		mutex_unlock(&rq->lock);
		memsc_monitor_resume();
		mutex_lock(&rq->lock);
	}
}

/* Likewise. */
static void idle(struct runqueue *rq, struct carrier *carrier)
{
	bool eagerly = rq->eager, found;

	rq->eager = false;
	mutex_unlock(&rq->lock);
	memsc_mask_review(carrier);
	found = look_for_work(rq, eagerly);
	mutex_lock(&rq->lock);
	if (!found && rq->owner == carrier && !rq->count && !rq->unsubmitted &&
	    !read_once(memsc_scheduler.closing))
		sleep_at(rq, carrier);
}

/* Likewise. Between two rounds, the ring and the timers have their turn. */
static void refill(struct runqueue *rq, struct carrier *carrier)
{
	/* News can outlast its calls, and would keep the carrier from sleeping. */
	if (rq->in_flight || (!rq->count && ring_has_work(rq)))
		memsc_ring_serve(rq, carrier);
	if (rq->timers)
		expire_timers(rq);
	rq->round = rq->count;
}

struct memsc_fiber *memsc_runqueue_next(struct carrier *carrier)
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
			fiber = dequeue(rq);
			fiber->home = rq;
			surplus = rq->count >= RUNQUEUE_SURPLUS;
			break;
		}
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
