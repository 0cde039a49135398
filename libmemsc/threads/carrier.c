// SPDX-License-Identifier: MIT
#include "carrier.h"

#include <sched.h>

#include "lifecycle.h"
#include "masks.h"
#include "monitor.h"
#include "parking.h"
#include "switch.h"

/* The carrier and, below it, its stack, on which every signal's frame may pile up. */
#define CARRIER_SIZE (512 * 1024UL)
/* A spare that another can stand in for exits after this long. */
#define SPARE_TIME SECOND

#define THREAD_FLAGS                                                                        \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID)

static void *mapping_of(struct carrier *carrier)
{
	return (char *)(carrier + 1) - CARRIER_SIZE;
}

struct carrier *memsc_carrier_make(void)
{
	char *mapping = memsc_reserve_memory(CARRIER_SIZE);
	struct carrier *carrier;

	if (!mapping)
		return NULL;
	carrier = (struct carrier *)(mapping + CARRIER_SIZE) - 1;
	carrier->thread.self = &carrier->thread;
	carrier->thread.canary = __pthread_self()->canary;
	host_of(&carrier->thread)->fiber = &carrier->scheduler;
	carrier->scheduler.thread = &carrier->thread;
	carrier->scheduler.carrier = carrier;
	carrier->scheduler.critical = true;
	carrier->scheduler.is_scheduler = true;
	carrier->mask = UNKNOWN_MASK;
	return carrier;
}

void memsc_carrier_free(struct carrier *carrier)
{
	memsc_trap(__NR_munmap, mapping_of(carrier), CARRIER_SIZE);
}

/* These two are under the crew's latch. */
static void enlist(struct carrier *carrier)
{
	struct carrier *first = memsc_scheduler.carriers;

	carrier->next = first ? first : carrier;
	carrier->previous = first ? first->previous : carrier;
	carrier->next->previous = carrier;
	carrier->previous->next = carrier;
	if (!first)
		memsc_scheduler.carriers = carrier;
	memsc_scheduler.nr_carriers++;
}

static void delist(struct carrier *carrier)
{
	carrier->next->previous = carrier->previous;
	carrier->previous->next = carrier->next;
	if (memsc_scheduler.carriers == carrier)
		memsc_scheduler.carriers = carrier->next == carrier ? NULL : carrier->next;
	if (memsc_scheduler.monitor == carrier)
		memsc_scheduler.monitor = NULL;
	memsc_scheduler.nr_carriers--;
}

void memsc_carrier_adopt(struct carrier *carrier)
{
	carrier->tid = __pthread_self()->tid;
	enlist(carrier);
}

int memsc_carrier_start(struct carrier *carrier, struct carrier *parent, int (*main)(void *))
{
	/* A broadcast reaches the parent either before the clone or after the child is listed. */
	signals_t mask = memsc_mask_change(SIG_SETMASK, ~0UL);
	int tid;

	latch_take(&memsc_scheduler.crew);
	carrier->broadcasts = parent->broadcasts;
	tid = __clone_unrouted(main, carrier, THREAD_FLAGS, carrier, &carrier->tid,
			       &carrier->thread, NULL);
	if (tid > 0)
		enlist(carrier);
	latch_drop(&memsc_scheduler.crew);
	memsc_mask_change(SIG_SETMASK, mask);
	return tid;
}

void memsc_carrier_exit(struct carrier *carrier)
{
	memsc_seat_give_up(carrier);
	latch_take(&memsc_scheduler.crew);
	delist(carrier);
	latch_drop(&memsc_scheduler.crew);
	/* A broadcast that was sent just now arrives as the first of these returns. */
	memsc_mask_change(SIG_SETMASK, CLOSED_MASK);
	memsc_mask_change(SIG_SETMASK, ~0UL);
	__unmapself(mapping_of(carrier), CARRIER_SIZE);
	__builtin_unreachable();
}

/* Under the crew's latch. */
static void unlist_spare(struct carrier *carrier)
{
	struct carrier **link = &memsc_scheduler.spares;

	while (*link != carrier)
		link = &(*link)->next_spare;
	*link = carrier->next_spare;
	poke(carrier->is_spare, false);
}

bool memsc_carrier_reuse(struct seat *seat)
{
	struct carrier *spare;

	latch_take(&memsc_scheduler.crew);
	spare = memsc_scheduler.spares;
	if (spare && memsc_seat_claim(seat, spare))
		unlist_spare(spare);
	latch_drop(&memsc_scheduler.crew);
	/* If it has gone already, this is a wake-up for nobody. */
	if (spare)
		wake_sleeper(&spare->is_spare);
	return spare;
}

void memsc_carrier_recruit(struct seat *seat)
{
	if (!memsc_carrier_reuse(seat))
		memsc_monitor_poke();
}

void memsc_carrier_dismiss_spares(void)
{
	latch_take(&memsc_scheduler.crew);
	while (memsc_scheduler.spares) {
		struct carrier *spare = memsc_scheduler.spares;

		unlist_spare(spare);
		wake_sleeper(&spare->is_spare);
	}
	latch_drop(&memsc_scheduler.crew);
}

/* Waits to be given a seat. False if the carrier should exit instead. */
static bool stand_by(struct carrier *carrier)
{
	struct scheduler *scheduler = &memsc_scheduler;
	moment_t deadline = memsc_now() + SPARE_TIME;
	bool stays;

	memsc_mask_close(carrier);
	latch_take(&scheduler->crew);
	stays = !peek(scheduler->closing);
	if (stays) {
		carrier->next_spare = scheduler->spares;
		scheduler->spares = carrier;
		carrier->is_spare = true;
	}
	while (carrier->is_spare) {
		bool expired;

		latch_drop(&scheduler->crew);
		expired = !memsc_sleep_on(&carrier->is_spare, true, deadline);
		if (expired)
			deadline = NEVER;
		latch_take(&scheduler->crew);
		if (expired && carrier->is_spare && scheduler->spares->next_spare) {
			unlist_spare(carrier);
			stays = false;
		}
	}
	latch_drop(&scheduler->crew);
	return stays;
}

static bool find_seat(struct carrier *carrier)
{
	for_each_seat(seat)
		if (peek(seat->status) == SEAT_WANTED && !peek(memsc_scheduler.closing) &&
		    memsc_seat_claim(seat, carrier))
			return true;
	return stand_by(carrier);
}

/* Once this is true, the fiber belongs to whoever wakes it. */
static bool detach(struct carrier *carrier, struct memsc_fiber *fiber)
{
	unsigned int state = peek(fiber->state);
	bool yielding = fiber->yielding;
	signals_t open = ~fiber->mask;

	fiber->sse_control = carrier->scheduler.sse_control;
	fiber->x87_control = carrier->scheduler.x87_control;
	poke(carrier->wearing, fiber);
	if (memsc_unlikely((state & (FIBER_WOKEN | FIBER_BOUND | FIBER_HELD)) ||
			   !replace(fiber->state, &state, state | FIBER_DETACHED))) {
		clear_bits(fiber->state, FIBER_WOKEN);
		poke(carrier->wearing, NULL);
		return false;
	}
	if (memsc_unlikely(open & ~load(memsc_scheduler.open)))
		memsc_monitor_watch(open);
	if (memsc_unlikely(yielding))
		memsc_wake(fiber, NULL);
	return true;
}

/* False if the kernel thread is to end with the fiber. */
static bool run(struct carrier *carrier, struct memsc_fiber *fiber)
{
	if (memsc_unlikely(fiber->mask != carrier->mask))
		memsc_mask_wear(carrier, fiber->mask);
	poke(carrier->wearing, NULL);
	load_fp_environment(fiber, &carrier->scheduler);
	poke(carrier->fiber, fiber);
	if (memsc_unlikely(fiber->carrier != carrier)) {
		fiber->moved |= fiber->carrier != NULL;
		poke(fiber->carrier, carrier);
		poke(fiber->kernel_tid, carrier->tid);
	}
	clear_bits(fiber->state, FIBER_DETACHED | FIBER_WOKEN);
	do {
		poke(carrier->away, true);
		switch_fibers(&carrier->scheduler, fiber);
		poke(carrier->away, false);
		save_fp_environment(&carrier->scheduler);
		if (memsc_unlikely(fiber->exiting))
			return memsc_bury(carrier, fiber);
	} while (!detach(carrier, fiber));
	return true;
}

int memsc_carrier_main(void *argument)
{
	struct carrier *carrier = argument;
	struct memsc_fiber *fiber = carrier->fiber;

	memsc_mask_close(carrier);
	save_fp_environment(&carrier->scheduler);
	while (fiber ? run(carrier, fiber) : carrier->seat || find_seat(carrier))
		fiber = memsc_seat_next(carrier);
	memsc_carrier_exit(carrier);
}
