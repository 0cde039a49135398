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

/* These two are under the carriers' lock. */
static void add_carrier(struct carrier *carrier)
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

static void remove_carrier(struct carrier *carrier)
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
	add_carrier(carrier);
}

int memsc_carrier_start(struct carrier *carrier, struct carrier *parent, int (*main)(void *))
{
	/* A broadcast reaches the parent either before the clone or after the child is listed. */
	signals_t mask = memsc_mask_change(SIG_SETMASK, ~0UL);
	int tid;

	mutex_lock(&memsc_scheduler.carriers_lock);
	carrier->broadcasts = parent->broadcasts;
	tid = __clone_unrouted(main, carrier, THREAD_FLAGS, carrier, &carrier->tid,
			       &carrier->thread, NULL);
	if (tid > 0)
		add_carrier(carrier);
	mutex_unlock(&memsc_scheduler.carriers_lock);
	memsc_mask_change(SIG_SETMASK, mask);
	return tid;
}

void memsc_carrier_exit(struct carrier *carrier)
{
	memsc_runqueue_release(carrier);
	mutex_lock(&memsc_scheduler.carriers_lock);
	remove_carrier(carrier);
	mutex_unlock(&memsc_scheduler.carriers_lock);
	/* A broadcast that was sent just now arrives as the first of these returns. */
	memsc_mask_change(SIG_SETMASK, IDLE_MASK);
	memsc_mask_change(SIG_SETMASK, ~0UL);
	__unmapself(mapping_of(carrier), CARRIER_SIZE);
	__builtin_unreachable();
}

/* Under the carriers' lock. */
static void remove_spare(struct carrier *carrier)
{
	struct carrier **link = &memsc_scheduler.spares;

	while (*link != carrier)
		link = &(*link)->next_spare;
	*link = carrier->next_spare;
	write_once(carrier->is_spare, false);
}

bool memsc_carrier_reuse(struct runqueue *rq)
{
	struct carrier *spare;

	mutex_lock(&memsc_scheduler.carriers_lock);
	spare = memsc_scheduler.spares;
	if (spare && memsc_runqueue_claim(rq, spare))
		remove_spare(spare);
	mutex_unlock(&memsc_scheduler.carriers_lock);
	/* If it has gone already, this is a wake-up for nobody. */
	if (spare)
		wake_sleeper(&spare->is_spare);
	return spare;
}

void memsc_carrier_request(struct runqueue *rq)
{
	if (!memsc_carrier_reuse(rq))
		memsc_monitor_wake();
}

void memsc_carrier_dismiss_spares(void)
{
	mutex_lock(&memsc_scheduler.carriers_lock);
	while (memsc_scheduler.spares) {
		struct carrier *spare = memsc_scheduler.spares;

		remove_spare(spare);
		wake_sleeper(&spare->is_spare);
	}
	mutex_unlock(&memsc_scheduler.carriers_lock);
}

/* Waits to be given a run queue. False if the carrier should exit instead. */
static bool stand_by(struct carrier *carrier)
{
	struct scheduler *scheduler = &memsc_scheduler;
	moment_t deadline = memsc_now() + SPARE_TIME;
	bool stays;

	memsc_mask_block_all(carrier);
	mutex_lock(&scheduler->carriers_lock);
	stays = !read_once(scheduler->closing);
	if (stays) {
		carrier->next_spare = scheduler->spares;
		scheduler->spares = carrier;
		carrier->is_spare = true;
	}
	while (carrier->is_spare) {
		bool expired;

		mutex_unlock(&scheduler->carriers_lock);
		expired = !memsc_sleep_on(&carrier->is_spare, true, deadline);
		if (expired)
			deadline = NEVER;
		mutex_lock(&scheduler->carriers_lock);
		if (expired && carrier->is_spare && scheduler->spares->next_spare) {
			remove_spare(carrier);
			stays = false;
		}
	}
	mutex_unlock(&scheduler->carriers_lock);
	return stays;
}

static bool find_runqueue(struct carrier *carrier)
{
	for_each_runqueue(rq)
		if (read_once(rq->status) == RUNQUEUE_NEEDS_CARRIER &&
		    !read_once(memsc_scheduler.closing) && memsc_runqueue_claim(rq, carrier))
			return true;
	return stand_by(carrier);
}

/* Once this is true, the fiber belongs to whoever wakes it. */
static bool detach(struct carrier *carrier, struct memsc_fiber *fiber)
{
	unsigned int state = read_once(fiber->state);
	bool yielding = fiber->yielding;
	signals_t open = ~fiber->mask;

	fiber->sse_control = carrier->scheduler.sse_control;
	fiber->x87_control = carrier->scheduler.x87_control;
	write_once(carrier->mask_owner, fiber);
	if (memsc_unlikely((state & (FIBER_WOKEN | FIBER_BOUND | FIBER_PINNED)) ||
			   !compare_exchange(fiber->state, &state, state | FIBER_DETACHED))) {
		clear_bits(fiber->state, FIBER_WOKEN);
		write_once(carrier->mask_owner, NULL);
		return false;
	}
	if (memsc_unlikely(open & ~load(memsc_scheduler.unblocked)))
		memsc_monitor_watch(open);
	if (memsc_unlikely(yielding))
		memsc_wake(fiber, NULL);
	return true;
}

/* False if the kernel thread is to end with the fiber. */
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
	while (fiber ? run(carrier, fiber) : carrier->rq || find_runqueue(carrier))
		fiber = memsc_runqueue_next(carrier);
	memsc_carrier_exit(carrier);
}
