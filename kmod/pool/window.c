// SPDX-License-Identifier: GPL-2.0
/*
 * As in cpuidle-haltpoll, short gaps between calls widen the window and long ones narrow it. Each
 * visit after a short gap adds about what it would have cost to wake a worker for it, and a long gap
 * takes off its own length. So a lone call is followed by no polling, the second call of a burst
 * opens the window, and dense traffic keeps it open across a pause.
 */
#include "window.h"

#include <linux/minmax.h>
#include <linux/sched/clock.h>
#include <linux/time64.h>

#include "core/bandwidth.h"
#include "core/headroom.h"
#include "core/settings.h"

/* The longest short gap, gap_us, is worth this many wake-ups. */
#define WAKE_UPS_IN_GAP 5

static s64 nanoseconds(const unsigned int *setting_us)
{
	return (s64)READ_ONCE(*setting_us) * NSEC_PER_USEC;
}

/* Whether polling would take time that the process needs, or bring it a signal sooner. */
static bool is_under_quota(void)
{
	return memsc_bandwidth_is_tight(current) || memsc_headroom_has_cpu_timer(current);
}

/* Ends the idle gap when a poller is appointed. Waking its core may take longer than a short gap. */
void memsc_window_wake(struct memsc_window *window, bool by_job)
{
	if (window->visits)
		return;
	window->idle_to = local_clock();
	window->woken_by_job = by_job;
}

/* Adapts the size to the last gap. Under a quota it stays below the cost of a wake-up. */
static void resize(struct memsc_window *window, bool under_quota)
{
	s64 short_gap = nanoseconds(&memsc_gap_us), wake_up = short_gap / WAKE_UPS_IN_GAP;
	s64 most = nanoseconds(&memsc_poll_us) + nanoseconds(&memsc_scan_us);
	s64 gap = window->idle_to - window->idle_from, size = window->size;
	unsigned int earning = window->visits;

	if (under_quota)
		most = short_gap = wake_up;
	if (gap > short_gap) {
		/* A call that has waited for long is usually posted again at once, to wait again. */
		size = max(size - gap, window->woken_by_job ? -wake_up : 0);
		earning--;
	} else if (size >= 0) {
		size = max(size, 2 * gap);
	}
	WRITE_ONCE(window->size, min(size + earning * wake_up, most));
}

/*
 * For a poller that has found no work since @active_at. Returns whether it should go on looking. A
 * pool that is not @adaptive has the whole of poll_us, unless it is under a quota, and of scan_us.
 */
bool memsc_window_is_open(struct memsc_window *window, bool adaptive, u64 active_at, u64 now)
{
	bool under_quota = is_under_quota();
	s64 poll_left = nanoseconds(&memsc_poll_us) - (s64)(now - active_at), left;

	if (window->visits) {
		resize(window, under_quota);
		window->visits = 0;
		window->woken_by_job = false;
		window->idle_from = active_at;
	}
	window->idle_to = now;
	left = window->size - max_t(s64, now - window->idle_from, 0);
	if (adaptive || under_quota)
		poll_left = min(poll_left, left);
	window->poll_ns = max(poll_left, 0LL);
	WRITE_ONCE(window->scan_ns, adaptive ? max(left, 0LL) : S64_MAX);
	return poll_left > 0;
}

/* For how long the calling runner should wait for another job before it sleeps. */
u64 memsc_window_for_runner(const struct memsc_window *window, bool adaptive)
{
	s64 poll_ns = nanoseconds(&memsc_poll_us);
	s64 wake_up = nanoseconds(&memsc_gap_us) / WAKE_UPS_IN_GAP;
	/* A poller that is never idle has yet to resize the window. The first visit may be a lone one. */
	s64 size = READ_ONCE(window->size) + (data_race(window->visits) - 1LL) * wake_up;

	if (is_under_quota())
		return clamp_t(s64, size, 0, min(poll_ns, wake_up));
	return adaptive ? clamp_t(s64, size, 0, poll_ns) : poll_ns;
}
