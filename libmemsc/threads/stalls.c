// SPDX-License-Identifier: MIT
#include "stalls.h"

/* Stalls are in a row if no more ticks than this lie between them. */
#define CALM_TICKS 6
/* From the first of these counts on, each stall doubles the time for which fibers are wary. */
#define FEWEST_STALLS 3
#define MOST_STALLS 8

static bool runs_fiber(const struct carrier *carrier)
{
	const struct memsc_fiber *fiber = read_once(carrier->fiber);

	return fiber && read_once(fiber->carrier) == carrier &&
	       !(read_once(fiber->state) & FIBER_DETACHED);
}

static bool others_wait(void)
{
	for_each_runqueue(rq)
		if (read_once(rq->count) || read_once(rq->in_flight))
			return true;
	return false;
}

void memsc_stalls_note(struct runqueue *rq)
{
	struct stalls *stalls = &memsc_scheduler.stalls;

	if (!runs_fiber(rq->owner) || !others_wait())
		return;
	if (!exchange(rq->owner->stalled, true))
		__atomic_add_fetch(&stalls->carriers, 1, __ATOMIC_RELAXED);
	if (stalls->suspect_ticks)
		return;
	stalls->calm_ticks = 0;
	stalls->in_a_row += stalls->in_a_row < MOST_STALLS;
	if (stalls->in_a_row >= FEWEST_STALLS)
		write_once(stalls->suspect_ticks, 2U << stalls->in_a_row);
}

void memsc_stalls_tick(void)
{
	struct stalls *stalls = &memsc_scheduler.stalls;

	/* Fibers that spin without a run queue cause no more stalls, but still wait for the holder. */
	if (read_once(stalls->carriers) >= FEWEST_STALLS)
		return;
	if (stalls->suspect_ticks)
		write_once(stalls->suspect_ticks, stalls->suspect_ticks - 1);
	else if (++stalls->calm_ticks > CALM_TICKS)
		stalls->in_a_row = 0;
}
