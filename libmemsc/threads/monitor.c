// SPDX-License-Identifier: MIT
#include "monitor.h"

#include "dispatch.h"
#include "labels.h"
#include "masks.h"
#include "monitor_wake.h"
#include "pending.h"
#include "posting.h"
#include "spinlocks.h"

/* Each tick costs two context switches, so they grow longer while no carrier stalls. */
#define SHORTEST_TICK (500 * MEMSC_MICROSECOND)
#define LONGEST_TICK (8 * MEMSC_MILLISECOND)
/* Moving a fiber that runs for less than this at a time costs more than it gains. */
#define SHORT_RUN (20 * MEMSC_MICROSECOND)

/* The kernel drops WAKE_SIGNAL if the user has too many queued. */
#define LONGEST_WATCH MEMSC_SECOND

enum {
	STARTING,
	READY,
	FAILED
};

/* What a tick has found, from the calmest on. */
enum finding {
	ALL_IDLE,
	BUSY,
	STALLED
};

static unsigned int start_status;

static bool start_spare(struct carrier *monitor)
{
	struct carrier *carrier = memsc_carrier_make();
	int tid;

	if (!carrier)
		return false;
	tid = memsc_carrier_start(carrier, monitor, memsc_carrier_main);
	if (tid > 0)
		memsc_labels_spare(tid);
	else
		memsc_carrier_free(carrier);
	return tid > 0;
}

static bool assign_carrier(struct runqueue *rq, struct carrier *monitor)
{
	while (!memsc_runqueue_give_to_spare(rq, false))
		if (load(memsc_scheduler.closing) || !start_spare(monitor))
			return memsc_runqueue_give_to_spare(rq, true);
	return true;
}

/* False if some run queue is left without one. */
static bool assign_carriers(struct carrier *monitor)
{
	for_each_runqueue(rq) {
		if (load(rq->status) == RUNQUEUE_NEEDS_CARRIER && !assign_carrier(rq, monitor)) {
			add_to(memsc_scheduler.failed_spawns, 1);
			announce_change();
			return false;
		}
	}
	return true;
}

/* Has each carrier move on to a run queue that has none, so that they take turns. */
static void rotate_carriers(void)
{
	for_each_runqueue(rq) {
		mutex_lock(&rq->lock);
		rq->must_give_way = rq->owner;
		if (rq->owner)
			runqueue_unlock_with_work(rq);
		else
			mutex_unlock(&rq->lock);
	}
}

static enum finding inspect(struct runqueue *rq, __u64 elapsed)
{
	unsigned long steps;
	bool awake, backlog;

	mutex_lock(&rq->lock);
	steps = rq->progress - rq->progress_seen;
	rq->progress_seen = rq->progress;
	write_once(rq->short_runs, steps > elapsed / SHORT_RUN);
	awake = rq->status == RUNQUEUE_AWAKE;
	if (awake && !steps && read_once(rq->owner->may_stall)) {
		memsc_stalls_note(rq);
		memsc_runqueue_disown(rq);
		return STALLED;
	}
	backlog = awake && rq->count && !rq->short_runs;
	mutex_unlock(&rq->lock);
	if (backlog)
		memsc_runqueue_balance(true);
	return steps || awake ? BUSY : ALL_IDLE;
}

static enum finding inspect_all(__u64 elapsed)
{
	enum finding worst = ALL_IDLE;

	for_each_runqueue(rq) {
		enum finding finding = inspect(rq, elapsed);

		worst = finding > worst ? finding : worst;
	}
	memsc_stalls_tick();
	return worst;
}

/* Pairs with monitor_resume(). */
static bool may_go_idle(void)
{
	exchange(memsc_scheduler.monitor_idle, true);
	for_each_runqueue(rq) {
		enum runqueue_status status = load(rq->status);

		if (status == RUNQUEUE_AWAKE || status == RUNQUEUE_NEEDS_CARRIER) {
			write_once(memsc_scheduler.monitor_idle, false);
			return false;
		}
	}
	return true;
}

/* False if no signal has come in that time. */
static bool catch_signal(signals_t signals, __u64 time)
{
	struct timespec timeout = memsc_timespec(time < LONGEST_WATCH ? time : LONGEST_WATCH);
	siginfo_t info;
	long signal;

	signals |= SIGNAL_BIT(WAKE_SIGNAL);
	signal = memsc_trap(__NR_rt_sigtimedwait, &signals, &info, &timeout, sizeof(signals));
	if (signal > 0 && signal != WAKE_SIGNAL)
		memsc_pending_forward(&info);
	return signal > 0;
}

static void pause_until(__u64 now, __u64 until)
{
	struct scheduler *scheduler = &memsc_scheduler;
	signals_t watched = signals_to_watch();
	unsigned int requests;

	exchange(scheduler->watched, watched);
	if (!watched && until == MEMSC_NEVER)
		memsc_labels_sleep_on(&scheduler->monitor_woken, false);
	else if (!watched)
		sleep_on(&scheduler->monitor_woken, false, until);
	else if (!load(scheduler->monitor_woken))
		catch_signal(watched, until - now);
	write_once(scheduler->monitor_idle, false);
	exchange(scheduler->monitor_woken, false);

	requests = load(scheduler->flush_requests);
	if (requests == scheduler->flushes)
		return;
	for (int i = 0; i < _NSIG && catch_signal(signals_to_watch(), 0); i++)
		;
	exchange(scheduler->flushes, requests);
	announce_change();
}

void memsc_monitor_flush_signals(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int request;

	if (load(scheduler->closing) || (!signals_to_watch() && !load(scheduler->watched)))
		return;
	request = add_to(scheduler->flush_requests, 1);
	monitor_wake();
	wait_for_change((int)(load(scheduler->flushes) - request) >= 0 || load(scheduler->closing),
			MEMSC_NEVER);
}

static void monitor_loop(struct carrier *monitor)
{
	__u64 tick = SHORTEST_TICK, last = memsc_now();

	while (!load(memsc_scheduler.closing)) {
		__u64 now = memsc_now();
		bool ticks = now - last >= tick;
		enum finding finding = BUSY;

		if (memsc_unlikely(read_once(*metered_flag())))
			memsc_labels_review();
		if (ticks) {
			finding = inspect_all(now - last);
			last = now;
			if (finding == STALLED)
				tick = SHORTEST_TICK;
			else if (tick < LONGEST_TICK)
				tick *= 2;
		}
		if (!assign_carriers(monitor) && ticks)
			rotate_carriers();
		if (finding == ALL_IDLE && tick == LONGEST_TICK && may_go_idle()) {
			pause_until(now, MEMSC_NEVER);
			last = memsc_now();
		} else {
			pause_until(now, last + tick);
		}
	}
}

static int monitor_main(void *monitor)
{
	bool ready = true;

	memsc_mask_block_all(monitor);
	for_each_runqueue(rq)
		ready = ready && memsc_ring_open(rq);
	ready = ready && start_spare(monitor);
	if (ready && memsc_scheduler.has_labels)
		memsc_labels_review();
	exchange(start_status, ready ? READY : FAILED);
	announce_change();
	if (ready)
		monitor_loop(monitor);
	memsc_carrier_exit(monitor);
}

bool memsc_monitor_start(struct carrier *parent)
{
	struct carrier *monitor = memsc_carrier_make();

	if (!monitor)
		return false;
	start_status = STARTING;
	memsc_scheduler.monitor = monitor;
	memsc_scheduler.monitor_tid = memsc_carrier_start(monitor, parent, monitor_main);
	if (memsc_scheduler.monitor_tid < 0) {
		memsc_carrier_free(monitor);
		return false;
	}
	wait_for_change(load(start_status) != STARTING, MEMSC_NEVER);
	if (start_status == READY)
		return true;
	/* Under a limit on threads, the program's own may need the places that these hold. */
	while (!memsc_trap(__NR_tgkill, memsc_scheduler.pid, memsc_scheduler.monitor_tid, 0))
		back_off();
	memsc_scheduling_retire_workers();
	return false;
}
