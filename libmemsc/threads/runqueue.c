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

static bool is_idle(enum seat_status status)
{
	return status == SEAT_VACANT || status == SEAT_ASLEEP;
}

static void set_status(struct seat *seat, enum seat_status status)
{
	__atomic_add_fetch(&memsc_scheduler.idle_seats, is_idle(status) - is_idle(seat->status),
			   __ATOMIC_RELAXED);
	poke(seat->status, status);
}

void memsc_seat_drop_and_rouse(struct seat *seat)
{
	enum seat_status was = seat->status;

	/* The monitor gives the carrier a whole tick to wake up. */
	seat->progress++;
	if (is_idle(was))
		set_status(seat, was == SEAT_VACANT ? SEAT_WANTED : SEAT_AWAKE);
	if (was == SEAT_ASLEEP)
		poke(seat->ring.control->wakes, seat->ring.control->wakes + 1);
	latch_drop(&seat->latch);
	if (was == SEAT_VACANT) {
		memsc_carrier_recruit(seat);
	} else if (was == SEAT_ASLEEP) {
		memsc_client_enter(&seat->ring, MEMSC_ENTER_WAKE, 0, 0);
		memsc_monitor_nudge();
	}
}

void memsc_seat_rouse(struct seat *seat)
{
	latch_take(&seat->latch);
	seat_drop_with_work(seat);
}

void memsc_seat_spread(bool eagerly)
{
	for_each_seat(seat) {
		if (!is_idle(peek(seat->status)))
			continue;
		latch_take(&seat->latch);
		seat->eager = eagerly;
		seat_drop_with_work(seat);
		return;
	}
}

bool memsc_seat_claim(struct seat *seat, struct carrier *carrier)
{
	bool vacant;

	latch_take(&seat->latch);
	vacant = !seat->holder;
	if (vacant) {
		stalls_end(carrier);
		poke(seat->holder, carrier);
		seat->progress++;
		set_status(seat, SEAT_AWAKE);
		carrier->seat = seat;
	}
	latch_drop(&seat->latch);
	if (vacant)
		memsc_monitor_nudge();
	return vacant;
}

/* Drops the latch. */
void memsc_seat_vacate(struct seat *seat)
{
	poke(seat->holder, NULL);
	set_status(seat, SEAT_VACANT);
	if (seat->count || seat->timers || seat->in_flight)
		memsc_seat_drop_and_rouse(seat);
	else
		latch_drop(&seat->latch);
}

void memsc_seat_give_up(struct carrier *carrier)
{
	struct seat *seat = carrier->seat;

	if (!seat)
		return;
	carrier->seat = NULL;
	latch_take(&seat->latch);
	stalls_end(carrier);
	if (seat->holder == carrier)
		memsc_seat_vacate(seat);
	else
		latch_drop(&seat->latch);
}

struct seat *memsc_seat_choose(struct memsc_fiber *self)
{
	struct seat *seat = self->home;

	/* This carrier is about to be free, so no other need be woken for the seat. */
	if (memsc_unlikely(!peek(seat->holder)))
		memsc_seat_claim(seat, self->carrier);
	latch_take(&seat->latch);
	return seat;
}

static struct memsc_fiber *dequeue(struct seat *seat)
{
	struct memsc_fiber *fiber = seat->first;

	seat->first = fiber->next;
	poke(seat->count, seat->count - 1);
	return fiber;
}

static void expire_timers(struct seat *seat)
{
	moment_t now = memsc_now();

	while (seat->timers && seat->timers->deadline <= now) {
		struct memsc_fiber *fiber =
			(struct memsc_fiber *)((char *)seat->timers -
					       offsetof(struct memsc_fiber, timer));

		memsc_deadlines_remove(&seat->timers, &fiber->timer);
		wake_at(seat, fiber);
	}
}

/* Takes half of another seat's fibers. Neither latch is held. */
static bool steal_from(struct seat *victim, struct seat *seat, unsigned int least)
{
	struct memsc_fiber *fiber = NULL;
	unsigned int count = 0;

	latch_take(&victim->latch);
	if (victim->count >= least) {
		count = (victim->count + 1) / 2;
		fiber = victim->first;
		for (unsigned int i = 0; i < count; i++)
			dequeue(victim);
	}
	latch_drop(&victim->latch);
	if (!count)
		return false;

	latch_take(&seat->latch);
	while (count--) {
		struct memsc_fiber *next = fiber->next;

		seat_enqueue(seat, fiber);
		fiber = next;
	}
	seat_drop_with_work(seat);
	return true;
}

/* One fiber alone usually runs next where it is, on a warm cache. */
static bool steal(struct seat *seat, bool eagerly)
{
	unsigned int least = eagerly ? 1 : 2;

	for_each_seat(victim)
		if (victim != seat && peek(victim->count) >= least &&
		    steal_from(victim, seat, least))
			return true;
	return false;
}

/* Whether something that runs on another CPU may soon give the seat work. */
static bool spinning_pays(struct seat *seat)
{
	const struct scheduler *scheduler = &memsc_scheduler;

	if (!scheduler->batches && peek(seat->in_flight) && peek(seat->ring.control->spins))
		return true;
	return scheduler->may_spin && peek(scheduler->idle_seats) + 1 < scheduler->nr_seats;
}

/* Even a seat with no calls may hold the core on which another's are to run. */
static bool keeps_worker_waiting(struct seat *seat)
{
	if (memsc_scheduler.batches)
		return false;
	return peek(seat->in_flight) ? memsc_client_in_the_way(&seat->ring) :
				       memsc_client_on_workers_core(&seat->ring);
}

/* True if there is work. The latch is not held. */
static bool look_for_work(struct seat *seat, bool eagerly)
{
	moment_t until;

	if (steal(seat, eagerly))
		return true;
	if (!memsc_scheduler.settings.spin && !spinning_pays(seat))
		return false;
	until = memsc_now() + SPIN_TIME;
	do {
		for (int i = 0; i < SPINS_PER_CLOCK; i++)
			if (peek(seat->count) || ring_has_news(seat))
				return true;
		if (steal(seat, false))
			return true;
		memsc_pause();
	} while (memsc_now() < until);
	return memsc_scheduler.settings.spin && !keeps_worker_waiting(seat);
}

/* With the latch held, before and after. */
static void sleep_at(struct seat *seat, struct carrier *carrier)
{
	moment_t deadline = seat->timers ? seat->timers->deadline : NEVER;
	unsigned int wakes = seat->ring.control->wakes;

	set_status(seat, SEAT_ASLEEP);
	latch_drop(&seat->latch);
	memsc_ring_enter(seat, carrier, MEMSC_ENTER_WAIT_DONE, wakes, deadline);
	latch_take(&seat->latch);
	if (seat->holder == carrier && seat->status == SEAT_ASLEEP) {
		set_status(seat, SEAT_AWAKE);
		latch_drop(&seat->latch);
		memsc_monitor_nudge();
		latch_take(&seat->latch);
	}
}

/* Likewise. */
static void idle(struct seat *seat, struct carrier *carrier)
{
	bool eagerly = seat->eager, found;

	seat->eager = false;
	latch_drop(&seat->latch);
	memsc_mask_review(carrier);
	found = look_for_work(seat, eagerly);
	latch_take(&seat->latch);
	if (!found && seat->holder == carrier && !seat->count && !seat->unsubmitted &&
	    !peek(memsc_scheduler.closing))
		sleep_at(seat, carrier);
}

/* Likewise. Between two rounds, the ring and the timers have their turn. */
static void refill(struct seat *seat, struct carrier *carrier)
{
	/* News can outlast its calls, and would keep the carrier from sleeping. */
	if (seat->in_flight || (!seat->count && ring_has_news(seat)))
		memsc_ring_serve(seat, carrier);
	if (seat->timers)
		expire_timers(seat);
	seat->round = seat->count;
}

struct memsc_fiber *memsc_seat_next(struct carrier *carrier)
{
	struct seat *seat = carrier->seat;
	struct memsc_fiber *fiber = NULL;
	bool surplus = false;

	if (!seat)
		return NULL;
	latch_take(&seat->latch);
	while (memsc_likely(seat->holder == carrier && !peek(memsc_scheduler.closing))) {
		seat->progress++;
		if (seat->round && seat->count) {
			seat->round--;
			fiber = dequeue(seat);
			fiber->home = seat;
			surplus = seat->count >= SEAT_SURPLUS;
			break;
		}
		refill(seat, carrier);
		if (!seat->count && seat->holder == carrier)
			idle(seat, carrier);
	}
	/* A batch may have outlasted this carrier's hold on the seat, and left work behind. */
	if (memsc_unlikely(!fiber && seat->count))
		seat_drop_with_work(seat);
	else
		latch_drop(&seat->latch);

	if (memsc_unlikely(!fiber))
		memsc_seat_give_up(carrier);
	else if (surplus && peek(memsc_scheduler.idle_seats))
		memsc_seat_spread(false);
	return fiber;
}
