// SPDX-License-Identifier: MIT
/*
 * Sleeps, and the calls that wait for descriptors. The ring can wait in poll()
 * alone, so the others wait there and then ask again with no time to wait.
 */
#include <poll.h>
#include <sys/select.h>

#include "futexes.h"
#include "masks.h"
#include "parking.h"
#include "pending.h"
#include "posting.h"

#define WORD_BITS 64
#define EPOLL_DESCRIPTORS 4096
#define POLL_ACTIVE 1U

/*
 * An event ends every poll of an epoll set, where Linux wakes one epoll_wait().
 * So a fiber that has woken in vain leaves the polling to another, and waits on
 * the descriptor's word here. That counts the polls, in steps of two, and has
 * POLL_ACTIVE while the newest lasts.
 */
static unsigned int epoll_polls[EPOLL_DESCRIPTORS];

/* Returns 0 at the deadline. */
static long sleep_until(struct memsc_fiber *self, __u64 deadline)
{
	while (!is_alerted(self))
		if (!memsc_park(self, deadline))
			return 0;
	return RESTART_UNLESS_HANDLED;
}

long memsc_wait_sleep(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;
	bool has_clock = wait->call->nr == __NR_clock_nanosleep;
	const struct timespec *time = (const struct timespec *)args[has_clock ? 2 : 0];
	struct timespec *left = (struct timespec *)args[has_clock ? 3 : 1];
	int clock = has_clock ? (int)args[0] : CLOCK_MONOTONIC;
	bool absolute = has_clock && (args[1] & TIMER_ABSTIME);
	long result;

	if (!time || (!wait->deadline && !is_valid_time(time)))
		return TRAP_NOW;
	/* Only the kernel learns when the time of day is set, or the machine is suspended. */
	if (clock != CLOCK_MONOTONIC && (clock != CLOCK_REALTIME || absolute))
		return TRAP_BLOCKING;
	if (absolute)
		wait->deadline = deadline_after(0, time);
	start_timeout(wait, time);
	result = sleep_until(self, wait->deadline);
	if (result && left && !absolute && !memsc_time_left(wait->deadline, left))
		*left = *time;
	return result;
}

/* False if the fiber must trap. Otherwise the caller clears FIBER_POLLING after its wait. */
static bool begin_polling(struct memsc_fiber *self)
{
	if (self->mask_stale)
		memsc_mask_refresh(self);
	/*
	 * A pinned fiber may have a signal pending on its carrier. Another kernel thread's poll would
	 * find a signalfd empty, and take it off an epoll set's list of ready files.
	 */
	if ((set_bits(self->state, FIBER_POLLING) & FIBER_PINNED) && !memsc_unpin(self)) {
		clear_bits(self->state, FIBER_POLLING);
		return false;
	}
	return true;
}

/* Returns what poll() does, but leaves the files' events alone if that is 0. */
static long await_files(struct memsc_fiber *self, struct wait *wait, struct pollfd *files,
			unsigned int count)
{
	const long args[6] = { (long)files, count, -1 };
	unsigned int state;

	if (!count)
		return sleep_until(self, wait->deadline);
	if (!begin_polling(self))
		return TRAP_BLOCKING;
	state = memsc_ring_call(self, __NR_poll, args, wait->deadline);
	clear_bits(self->state, FIBER_POLLING);
	switch (state) {
	case MEMSC_DONE:
		count_call(__NR_poll, ring_outcome());
		return self->call_result;
	case MEMSC_CANCELED:
		return wait->deadline != MEMSC_NEVER && memsc_now() >= wait->deadline ?
			       0 :
			       RESTART_UNLESS_HANDLED;
	default:
		wait->outcome = self->call_result;
		return TRAP_BLOCKING;
	}
}

/* False if the call does not wait at all, or the kernel has to refuse it. */
static bool start_waiting(struct wait *wait, const struct timespec *timeout)
{
	if (!wait->deadline && timeout &&
	    (!is_valid_time(timeout) || (!timeout->tv_sec && !timeout->tv_nsec)))
		return false;
	start_timeout(wait, timeout);
	return true;
}

static bool start_milliseconds(struct wait *wait, int milliseconds)
{
	struct timespec timeout = memsc_timespec(milliseconds * MEMSC_MILLISECOND);

	return start_waiting(wait, milliseconds < 0 ? NULL : &timeout);
}

long memsc_wait_poll(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;
	bool precise = wait->call->nr == __NR_ppoll;
	struct timespec *timeout = precise ? (struct timespec *)args[2] : NULL;
	long result;

	if (!(precise ? start_waiting(wait, timeout) : start_milliseconds(wait, (int)args[2])))
		return TRAP_NOW;
	if ((precise && args[3]) || (unsigned int)args[1] > MEMSC_MAX_POLLED)
		return TRAP_BLOCKING;
	result = await_files(self, wait, (struct pollfd *)args[0], args[1]);
	if (!result || result == RESTART_UNLESS_HANDLED)
		result = memsc_trap(__NR_poll, args[0], args[1], 0) ?: result;
	if (timeout)
		memsc_time_left(wait->deadline, timeout);
	return result == -EINTR ? RESTART_UNLESS_HANDLED : result;
}

/* These two return what await_files() does. */
static long poll_epoll_set(struct memsc_fiber *self, struct wait *wait, unsigned int *polls)
{
	struct pollfd file = { .fd = (int)wait->call->args[0], .events = POLLIN };
	unsigned int last = load(*polls), own;
	long result;

	do
		own = (last | POLL_ACTIVE) + 2;
	while (!compare_exchange(*polls, &last, own));
	result = await_files(self, wait, &file, 1);
	compare_exchange(*polls, &own, own & ~POLL_ACTIVE);
	return result;
}

static long await_turn(struct memsc_fiber *self, struct wait *wait, const unsigned int *polls,
		       unsigned int seen)
{
	long result;

	if (!begin_polling(self))
		return TRAP_BLOCKING;
	result = memsc_futex_wait(self, (const int *)polls, (int)seen, FUTEX_BITSET_MATCH_ANY,
				  wait->deadline);
	clear_bits(self->state, FIBER_POLLING);
	if (!result || result == -EAGAIN)
		return 1;
	if (result == -ETIMEDOUT)
		return 0;
	return result == TRAP_NOW ? TRAP_BLOCKING : RESTART_UNLESS_HANDLED;
}

static long take_events(const long *args)
{
	return memsc_trap(__NR_epoll_pwait, args[0], args[1], args[2], 0, 0, 0);
}

static long await_events(struct memsc_fiber *self, struct wait *wait)
{
	unsigned int fd = wait->call->args[0], unshared = 0;
	unsigned int *polls = fd < EPOLL_DESCRIPTORS ? &epoll_polls[fd] : &unshared;
	/* A poll from before this call may be of a file that has been closed since. */
	unsigned int earlier = load(*polls) | POLL_ACTIVE;
	long result;

	do {
		unsigned int seen = load(*polls);

		if ((seen & POLL_ACTIVE) && seen != earlier)
			result = await_turn(self, wait, polls, seen);
		else
			result = poll_epoll_set(self, wait, polls);
		if (result <= 0)
			break;
		result = take_events(wait->call->args);
	} while (!result);
	if (!(load(*polls) & POLL_ACTIVE))
		memsc_futex_wake(self, (const int *)polls, 1, FUTEX_BITSET_MATCH_ANY);
	return result;
}

long memsc_wait_epoll(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;

	if (!start_milliseconds(wait, (int)args[3]))
		return TRAP_NOW;
	if (wait->call->nr == __NR_epoll_pwait && args[4])
		return TRAP_BLOCKING;
	return take_events(args) ?: await_events(self, wait);
}

/* The three sets of a select(), whose kernel overwrites them, as a list. */
struct selection {
	unsigned long *sets[3];
	unsigned int count;
	struct pollfd files[MEMSC_MAX_POLLED];
};

static const short set_events[3] = { POLLIN, POLLOUT, POLLPRI };

/* False if there are too many. */
static bool list_sets(struct selection *selection, int limit)
{
	for (int fd = 0; fd < limit; fd++) {
		short events = 0;

		for (int i = 0; i < 3; i++)
			if (selection->sets[i] &&
			    (selection->sets[i][fd / WORD_BITS] >> fd % WORD_BITS & 1))
				events |= set_events[i];
		if (!events)
			continue;
		if (selection->count == MEMSC_MAX_POLLED)
			return false;
		selection->files[selection->count++] = (struct pollfd){ fd, events, 0 };
	}
	return true;
}

/* For sets that a call has just emptied. */
static void restore_sets(const struct selection *selection)
{
	for (const struct pollfd *file = selection->files;
	     file < selection->files + selection->count; file++)
		for (int i = 0; i < 3; i++)
			if (file->events & set_events[i])
				selection->sets[i][file->fd / WORD_BITS] |= 1UL
									    << file->fd % WORD_BITS;
}

static long select_until(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;
	struct selection selection = {
		.sets = { (unsigned long *)args[1], (unsigned long *)args[2],
			  (unsigned long *)args[3] },
	};
	struct timespec none = { 0 };
	long ready, result;

	if ((unsigned int)args[0] > FD_SETSIZE || !list_sets(&selection, (int)args[0]))
		return TRAP_BLOCKING;
	ready = await_files(self, wait, selection.files, selection.count);
	if (ready < 0)
		return ready;
	result = memsc_trap(__NR_pselect6, args[0], args[1], args[2], args[3], &none, 0);
	if (result == -EINTR)
		return RESTART_UNLESS_HANDLED;
	if (result || !ready)
		return result;
	/* Another thread was quicker, or this is a hang-up, which only poll() always reports. */
	restore_sets(&selection);
	return TRAP_BLOCKING;
}

long memsc_wait_select(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;
	bool precise = wait->call->nr == __NR_pselect6;
	/* A struct timeval differs only in its unit. */
	struct timespec *given = (struct timespec *)args[4], timeout = { 0 };
	long unit = precise ? 1 : MEMSC_MICROSECOND, result;

	if (given && (unsigned long)given->tv_nsec >= (unsigned long)(MEMSC_SECOND / unit))
		return TRAP_BLOCKING;
	if (given)
		timeout = (struct timespec){ given->tv_sec, given->tv_nsec * unit };
	if (!start_waiting(wait, given ? &timeout : NULL))
		return TRAP_NOW;
	/* The last argument points to the address of a signal mask. */
	if (precise && args[5] && *(const long *)args[5])
		return TRAP_BLOCKING;
	result = select_until(self, wait);
	if (given && memsc_time_left(wait->deadline, given))
		given->tv_nsec /= unit;
	return result;
}
