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
#define BRISK_RUN (20 * MICROSECOND)

/* musl sends it only to particular threads, so the monitor can have its own. */
#define POKE SIGTIMER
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
	AMISS
};

static unsigned int start_status;

/* Stores and then loads; rest() does the mirror image. */
void memsc_monitor_poke(void)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->monitor_poked, true))
		return;
	if (load(scheduler->watched))
		memsc_trap(__NR_tgkill, scheduler->pid, scheduler->monitor_tid, POKE);
	else
		wake_sleeper(&scheduler->monitor_poked);
}

/* The kernel offers a signal to the first thread before any other, and so does this. */
static signals_t to_watch(void)
{
	return load(memsc_scheduler.open) & ~load(memsc_scheduler.founder_open) & ~UNWATCHED;
}

void memsc_monitor_settle(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int request;

	if (!to_watch() && !load(scheduler->watched))
		return;
	request = __atomic_add_fetch(&scheduler->settle_requests, 1, __ATOMIC_SEQ_CST);
	while ((int)(load(scheduler->settled) - request) < 0 && !load(scheduler->closing)) {
		memsc_monitor_poke();
		memsc_nap();
	}
}

void memsc_monitor_watch(signals_t open)
{
	set_bits(memsc_scheduler.open, open);
	memsc_monitor_nudge();
}

static void staff(struct seat *seat, struct carrier *monitor)
{
	struct carrier *carrier;

	if (memsc_carrier_reuse(seat))
		return;
	carrier = memsc_carrier_make();
	if (carrier && !memsc_seat_claim(seat, carrier)) {
		memsc_carrier_free(carrier);
		return;
	}
	if (carrier && memsc_carrier_start(carrier, monitor, memsc_carrier_main) > 0)
		return;
	/* The seat stays wanted, for the next tick or the first carrier that is free. */
	__atomic_add_fetch(&memsc_scheduler.failed_spawns, 1, __ATOMIC_RELAXED);
	if (carrier) {
		poke(memsc_scheduler.monitor_poked, true);
		memsc_seat_give_up(carrier);
		exchange(memsc_scheduler.monitor_poked, false);
		memsc_carrier_free(carrier);
	}
}

static enum finding inspect(struct seat *seat, moment_t elapsed)
{
	unsigned long steps;
	bool awake, backlog;

	latch_take(&seat->latch);
	steps = seat->progress - seat->progress_seen;
	seat->progress_seen = seat->progress;
	poke(seat->brisk, steps > elapsed / BRISK_RUN);
	awake = seat->status == SEAT_AWAKE;
	if (awake && !steps && peek(seat->holder->away)) {
		memsc_stalls_note(seat);
		memsc_seat_vacate(seat);
		return AMISS;
	}
	backlog = awake && seat->count && !seat->brisk;
	latch_drop(&seat->latch);
	if (backlog)
		memsc_seat_spread(true);
	return steps || awake ? BUSY : ALL_IDLE;
}

static enum finding inspect_all(moment_t elapsed)
{
	enum finding worst = ALL_IDLE;

	for_each_seat(seat) {
		enum finding finding = inspect(seat, elapsed);

		worst = finding > worst ? finding : worst;
	}
	memsc_stalls_tick();
	return worst;
}

/* Pairs with memsc_monitor_nudge(). */
static bool may_doze(void)
{
	exchange(memsc_scheduler.monitor_dozes, true);
	for_each_seat(seat) {
		enum seat_status status = load(seat->status);

		if (status == SEAT_AWAKE || status == SEAT_WANTED) {
			poke(memsc_scheduler.monitor_dozes, false);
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

	signals |= SIGNAL_BIT(POKE);
	signal = memsc_trap(__NR_rt_sigtimedwait, &signals, &info, &timeout, sizeof(signals));
	if (signal > 0 && signal != POKE)
		memsc_mail_forward(&info);
	return signal > 0;
}

static void rest(moment_t now, moment_t until)
{
	struct scheduler *scheduler = &memsc_scheduler;
	signals_t watched = to_watch();
	unsigned int requests;

	exchange(scheduler->watched, watched);
	if (!watched)
		memsc_sleep_on(&scheduler->monitor_poked, false, until);
	else if (!load(scheduler->monitor_poked))
		catch_signal(watched, until - now);
	poke(scheduler->monitor_dozes, false);
	exchange(scheduler->monitor_poked, false);

	requests = load(scheduler->settle_requests);
	for (int i = 0; requests != scheduler->settled && i < _NSIG; i++)
		if (!catch_signal(to_watch(), 0))
			break;
	publish(scheduler->settled, requests);
}

static void keep_watch(struct carrier *monitor)
{
	moment_t tick = SHORTEST_TICK, last = memsc_now();

	while (!load(memsc_scheduler.closing)) {
		moment_t now = memsc_now();
		enum finding finding = BUSY;

		if (now - last >= tick) {
			finding = inspect_all(now - last);
			last = now;
			if (finding == AMISS)
				tick = SHORTEST_TICK;
			else if (tick < LONGEST_TICK)
				tick *= 2;
		}
		for_each_seat(seat)
			if (load(seat->status) == SEAT_WANTED)
				staff(seat, monitor);
		if (finding == ALL_IDLE && tick == LONGEST_TICK && may_doze()) {
			rest(now, NEVER);
			last = memsc_now();
		} else {
			rest(now, last + tick);
		}
	}
}

static int monitor_main(void *monitor)
{
	bool ready = true;

	memsc_mask_close(monitor);
	for_each_seat(seat)
		ready = ready && memsc_ring_open(seat);
	publish(start_status, ready ? READY : FAILED);
	wake_sleeper(&start_status);
	if (ready)
		keep_watch(monitor);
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
