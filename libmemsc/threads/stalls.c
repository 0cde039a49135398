// SPDX-License-Identifier: MIT
#include "stalls.h"

/* Stalls are in a row if no more ticks than this lie between them. */
#define CALM_TICKS 6
/* From the first of these counts on, each stall doubles the time for which fibers are wary. */
#define FEWEST_STALLS 3
#define MOST_STALLS 8

static bool runs_fiber(const struct carrier *carrier)
{
	const struct memsc_fiber *fiber = peek(carrier->fiber);

	return fiber && peek(fiber->carrier) == carrier && !(peek(fiber->state) & FIBER_DETACHED);
}

static bool others_wait(void)
{
	for_each_seat(seat)
		if (peek(seat->count) || peek(seat->in_flight))
			return true;
	return false;
}

void memsc_stalls_note(struct seat *seat)
{
	struct stalls *stalls = &memsc_scheduler.stalls;

	if (!runs_fiber(seat->holder) || !others_wait())
		return;
	if (!exchange(seat->holder->stalled, true))
		__atomic_add_fetch(&stalls->carriers, 1, __ATOMIC_RELAXED);
	if (stalls->wary_ticks)
		return;
	stalls->calm_ticks = 0;
	stalls->in_a_row += stalls->in_a_row < MOST_STALLS;
	if (stalls->in_a_row >= FEWEST_STALLS)
		poke(stalls->wary_ticks, 2U << stalls->in_a_row);
}

void memsc_stalls_tick(void)
{
	struct stalls *stalls = &memsc_scheduler.stalls;

	/* Fibers that spin without a seat cause no more stalls, but still wait for the holder. */
	if (peek(stalls->carriers) >= FEWEST_STALLS)
		return;
	if (stalls->wary_ticks)
		poke(stalls->wary_ticks, stalls->wary_ticks - 1);
	else if (++stalls->calm_ticks > CALM_TICKS)
		stalls->in_a_row = 0;
}
