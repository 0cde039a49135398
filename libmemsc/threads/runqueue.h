/* SPDX-License-Identifier: MIT */
/* Who holds a seat, and which fibers are queued there. */
#ifndef MEMSC_SEAT_H
#define MEMSC_SEAT_H

#include "scheduler.h"

/* From this many queued fibers on, it pays to wake a carrier for some of them. */
#define SEAT_SURPLUS 4

/* For a carrier's scheduler. Null if it has no seat, or has lost it. */
memsc_hidden struct memsc_fiber *memsc_seat_next(struct carrier *carrier);

/* False if the seat is not vacant. */
memsc_hidden bool memsc_seat_claim(struct seat *seat, struct carrier *carrier);
/* For a carrier that is about to block, or belongs to one fiber. */
memsc_hidden void memsc_seat_give_up(struct carrier *carrier);
/* Takes the latch of the seat at which the running fiber should leave its work. */
memsc_hidden struct seat *memsc_seat_choose(struct memsc_fiber *self);

/* Gets a carrier to look at the seat, from a caller that does not hold its latch. */
memsc_hidden void memsc_seat_rouse(struct seat *seat);
/* Gets an idle seat, if there is one, to take fibers from the others. */
memsc_hidden void memsc_seat_spread(bool eagerly);

/* The rest is under the seat's latch. */
memsc_hidden void memsc_seat_vacate(struct seat *seat);
memsc_hidden void memsc_seat_drop_and_rouse(struct seat *seat);

/* Drops the latch, for a caller that has given the seat work. */
static inline void seat_drop_with_work(struct seat *seat)
{
	if (memsc_likely(seat->status == SEAT_AWAKE))
		latch_drop(&seat->latch);
	else
		memsc_seat_drop_and_rouse(seat);
}

static inline void seat_enqueue(struct seat *seat, struct memsc_fiber *fiber)
{
	fiber->next = NULL;
	if (seat->count)
		seat->last->next = fiber;
	else
		seat->first = fiber;
	seat->last = fiber;
	poke(seat->count, seat->count + 1);
}

#endif
