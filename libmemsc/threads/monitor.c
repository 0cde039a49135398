// SPDX-License-Identifier: MIT
#include "monitor.h"

#include "carrier.h"
#include "pending.h"
#include "masks.h"
#include "posting.h"
#include "runqueue.h"
#include "stalls.h"

/* Each tick costs two context switches, so they grow longer while nothing is amiss. */
#define SHORTEST_TICK (500 * MICROSECOND)
#define LONGEST_TICK (8 * MILLISECOND)
/* Moving a fiber that runs for less than this at a time costs more than it gains. */
#define SHORT_RUN (20 * MICROSECOND)

/* musl sends it only to particular threads, so the monitor can have its own. */
#define WAKE_SIGNAL SIGTIMER
#define UNWATCHED                                                                 \
	(SIGNAL_BIT(SIGTIMER) | SIGNAL_BIT(SIGCANCEL) | SIGNAL_BIT(SIGSYNCCALL) | \
	 SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
/* The kernel drops that signal if the user has too many queued. */
#define LONGEST_WATCH SECOND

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

/* Stores and then loads; pause_until() does the mirror image. */
void memsc_monitor_wake(void)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->monitor_woken, true))
		return;
	if (load(scheduler->watched))
		memsc_trap(__NR_tgkill, scheduler->pid, scheduler->monitor_tid, WAKE_SIGNAL);
	else
		wake_sleeper(&scheduler->monitor_woken);
}

/* The kernel offers a signal to the main thread before any other, and so does this. */
static signals_t to_watch(void)
{
	return load(memsc_scheduler.unblocked) & ~load(memsc_scheduler.main_unblocked) & ~UNWATCHED;
}

void memsc_monitor_flush_signals(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int request;

	if (!to_watch() && !load(scheduler->watched))
		return;
	request = __atomic_add_fetch(&scheduler->flush_requests, 1, __ATOMIC_SEQ_CST);
	while ((int)(load(scheduler->flushes) - request) < 0 && !load(scheduler->closing)) {
		memsc_monitor_wake();
		memsc_back_off();
	}
}

void memsc_monitor_watch(signals_t open)
{
	set_bits(memsc_scheduler.unblocked, open);
	memsc_monitor_resume();
}

static void assign_carrier(struct runqueue *rq, struct carrier *monitor)
{
	struct carrier *carrier;

	if (memsc_carrier_reuse(rq))
		return;
	carrier = memsc_carrier_make();
	if (carrier && !memsc_runqueue_claim(rq, carrier)) {
		memsc_carrier_free(carrier);
		return;
	}
	if (carrier && memsc_carrier_start(carrier, monitor, memsc_carrier_main) > 0)
		return;
	/* The run queue stays wanted, for the next tick or the first carrier that is free. */
	__atomic_add_fetch(&memsc_scheduler.failed_spawns, 1, __ATOMIC_RELAXED);
	if (carrier) {
		write_once(memsc_scheduler.monitor_woken, true);
		memsc_runqueue_release(carrier);
		exchange(memsc_scheduler.monitor_woken, false);
		memsc_carrier_free(carrier);
	}
}

static enum finding inspect(struct runqueue *rq, moment_t elapsed)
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

static enum finding inspect_all(moment_t elapsed)
{
	enum finding worst = ALL_IDLE;

	for_each_runqueue(rq) {
		enum finding finding = inspect(rq, elapsed);

		worst = finding > worst ? finding : worst;
	}
	memsc_stalls_tick();
	return worst;
}

/* Pairs with memsc_monitor_resume(). */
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
static bool catch_signal(signals_t signals, moment_t time)
{
	struct timespec timeout = to_timespec(time < LONGEST_WATCH ? time : LONGEST_WATCH);
	siginfo_t info;
	long signal;

	signals |= SIGNAL_BIT(WAKE_SIGNAL);
	signal = memsc_trap(__NR_rt_sigtimedwait, &signals, &info, &timeout, sizeof(signals));
	if (signal > 0 && signal != WAKE_SIGNAL)
		memsc_pending_forward(&info);
	return signal > 0;
}

static void pause_until(moment_t now, moment_t until)
{
	struct scheduler *scheduler = &memsc_scheduler;
	signals_t watched = to_watch();
	unsigned int requests;

	exchange(scheduler->watched, watched);
	if (!watched)
		memsc_sleep_on(&scheduler->monitor_woken, false, until);
	else if (!load(scheduler->monitor_woken))
		catch_signal(watched, until - now);
	write_once(scheduler->monitor_idle, false);
	exchange(scheduler->monitor_woken, false);

	requests = load(scheduler->flush_requests);
	for (int i = 0; requests != scheduler->flushes && i < _NSIG; i++)
		if (!catch_signal(to_watch(), 0))
			break;
	store_release(scheduler->flushes, requests);
}

static void monitor_loop(struct carrier *monitor)
{
	moment_t tick = SHORTEST_TICK, last = memsc_now();

	while (!load(memsc_scheduler.closing)) {
		moment_t now = memsc_now();
		enum finding finding = BUSY;

		if (now - last >= tick) {
			finding = inspect_all(now - last);
			last = now;
			if (finding == STALLED)
				tick = SHORTEST_TICK;
			else if (tick < LONGEST_TICK)
				tick *= 2;
		}
		for_each_runqueue(rq)
			if (load(rq->status) == RUNQUEUE_NEEDS_CARRIER)
				assign_carrier(rq, monitor);
		if (finding == ALL_IDLE && tick == LONGEST_TICK && may_go_idle()) {
			pause_until(now, NEVER);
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
	store_release(start_status, ready ? READY : FAILED);
	wake_sleeper(&start_status);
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
	while (load(start_status) == STARTING)
		memsc_sleep_on(&start_status, STARTING, NEVER);
	return start_status == READY;
}
