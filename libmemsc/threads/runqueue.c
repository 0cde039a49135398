// SPDX-License-Identifier: MIT
#include "runqueue.h"

#include "monitor_wake.h"

/* A spare carrier exits after this long, unless it is the last. */
#define SPARE_TIME MEMSC_SECOND

static bool is_idle(enum runqueue_status status)
{
	return status == RUNQUEUE_UNOWNED || status == RUNQUEUE_ASLEEP;
}

void memsc_runqueue_set_status(struct runqueue *rq, enum runqueue_status status)
{
	add_to(memsc_scheduler.idle_runqueues, is_idle(status) - is_idle(rq->status));
	write_once(rq->status, status);
}

void memsc_runqueue_unlock_and_wake(struct runqueue *rq)
{
	enum runqueue_status was = rq->status;

	/* The monitor gives the carrier a whole tick to wake up. */
	rq->progress++;
	if (is_idle(was))
		memsc_runqueue_set_status(rq, was == RUNQUEUE_UNOWNED ? RUNQUEUE_NEEDS_CARRIER :
									RUNQUEUE_AWAKE);
	if (was == RUNQUEUE_ASLEEP)
		write_once(rq->ring.client.control->wakes, rq->ring.client.control->wakes + 1);
	mutex_unlock(&rq->lock);
	if (was == RUNQUEUE_UNOWNED && !memsc_runqueue_give_to_spare(rq, false)) {
		monitor_wake();
	} else if (was == RUNQUEUE_ASLEEP) {
		memsc_client_enter(&rq->ring.client, MEMSC_ENTER_WAKE, 0, 0);
		monitor_resume();
	}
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

/* For a carrier whose fiber has come back to the scheduler. See spinlocks.h. */
static void end_stall(struct carrier *carrier)
{
	if (read_once(carrier->stalled) && exchange(carrier->stalled, false))
		add_to(memsc_scheduler.stalled_carriers, -1);
}

bool memsc_runqueue_claim(struct runqueue *rq, struct carrier *carrier)
{
	bool unowned;

	mutex_lock(&rq->lock);
	unowned = !rq->owner;
	if (unowned) {
		end_stall(carrier);
		write_once(rq->owner, carrier);
		rq->progress++;
		memsc_runqueue_set_status(rq, RUNQUEUE_AWAKE);
		carrier->rq = rq;
	}
	mutex_unlock(&rq->lock);
	if (unowned)
		monitor_resume();
	return unowned;
}

void memsc_runqueue_disown(struct runqueue *rq)
{
	write_once(rq->owner, NULL);
	rq->must_give_way = false;
	memsc_runqueue_set_status(rq, RUNQUEUE_UNOWNED);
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
	end_stall(carrier);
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

/* Under the carriers' lock. The caller wakes it. */
static void remove_spare(struct carrier *carrier)
{
	memsc_list_remove(&memsc_scheduler.spares, &carrier->spare_link);
	write_once(carrier->is_spare, false);
}

static struct carrier *first_spare(void)
{
	return memsc_container(memsc_scheduler.spares.first, struct carrier, spare_link);
}

bool memsc_runqueue_give_to_spare(struct runqueue *rq, bool use_reserve)
{
	struct carrier *spare;

	mutex_lock(&memsc_scheduler.carriers_lock);
	spare = first_spare();
	if (spare && !spare->spare_link.next && !use_reserve)
		spare = NULL;
	if (spare && memsc_runqueue_claim(rq, spare))
		remove_spare(spare);
	mutex_unlock(&memsc_scheduler.carriers_lock);
	/* If it has exited already, this wakes nobody. */
	if (spare)
		wake_sleeper(&spare->is_spare);
	return spare;
}

void memsc_runqueue_dismiss_spares(void)
{
	mutex_lock(&memsc_scheduler.carriers_lock);
	for (struct carrier *spare; (spare = first_spare());) {
		remove_spare(spare);
		wake_sleeper(&spare->is_spare);
	}
	mutex_unlock(&memsc_scheduler.carriers_lock);
}

bool memsc_runqueue_await(struct carrier *carrier)
{
	struct scheduler *scheduler = &memsc_scheduler;
	__u64 deadline = memsc_deadline(SPARE_TIME);
	bool expired = false, stays = true;

	mutex_lock(&scheduler->carriers_lock);
	while (carrier->is_spare) {
		if (read_once(scheduler->closing) || (expired && scheduler->spares.first->next)) {
			remove_spare(carrier);
			stays = false;
			break;
		}
		mutex_unlock(&scheduler->carriers_lock);
		expired = !sleep_on(&carrier->is_spare, true, deadline);
		if (expired)
			deadline = MEMSC_NEVER;
		mutex_lock(&scheduler->carriers_lock);
	}
	mutex_unlock(&scheduler->carriers_lock);
	return stays;
}

/*
 * After a hand-off the waker waits, so the fiber is best run next on the waker's run queue. Short
 * runs there are the only sign that this is a hand-off.
 */
static struct runqueue *runqueue_for(struct memsc_fiber *fiber, struct memsc_fiber *waker)
{
	struct runqueue *near = waker ? waker->carrier->rq : NULL;

	return near && read_once(near->short_runs) && !read_once(near->count) ? near : fiber->home;
}

void memsc_fiber_wake(struct memsc_fiber *fiber, struct memsc_fiber *waker)
{
	struct runqueue *rq;

	if (!mark_woken(fiber))
		return;
	rq = runqueue_for(fiber, waker);
	mutex_lock(&rq->lock);
	enqueue(rq, fiber);
	runqueue_unlock_with_work(rq);
}
