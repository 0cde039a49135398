// SPDX-License-Identifier: MIT
#include "intercept.h"

#include <fcntl.h>
#include <string.h>

#include "binding.h"
#include "critical.h"
#include "exit.h"
#include "futexes.h"
#include "hints.h"
#include "identity.h"
#include "masks.h"
#include "monitor.h"
#include "parking.h"
#include "posting.h"
#include "spinlocks.h"
#include "thread_table.h"

#define starts_with(string, prefix) (!strncmp(string, prefix, sizeof(prefix) - 1))
#define WRITE_SIGNALS (SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ))

typedef long wait_fn(struct memsc_fiber *self, struct wait *wait);

/* Traps without the router, whose ring for a thread cannot follow a fiber between carriers. */
static long trap(const struct memsc_syscall *call, unsigned int outcome)
{
	count_call(call->nr, outcome);
	return memsc_syscall_trap(call);
}

/* A write may have left a signal that the fiber blocks pending on its carrier. */
static void after_write(const struct memsc_syscall *call, long result)
{
	bool failed = result == -EPIPE || result == -EFBIG;
	struct memsc_fiber *self;

	if (!failed && (result <= 0 || !(memsc_traits(call->nr) & MEMSC_T_OUT) ||
			(call->nr == __NR_write && result == call->args[2])))
		return;
	self = current_fiber();
	if (self && (self->mask_stale || (self->mask & WRITE_SIGNALS)))
		memsc_pin_for_signals(self, WRITE_SIGNALS);
}

static long wait_in(wait_fn *function, const struct memsc_syscall *call)
{
	struct wait wait = { .call = call, .outcome = MEMSC_TRAP_NOT_TRANSPARENT };
	struct memsc_host *host = this_host();

	for (;;) {
		struct memsc_fiber *self = memsc_enter_scheduler();
		bool ordinary;
		long result;

		if (memsc_unlikely(!self))
			return memsc_syscall_route(call);
		ordinary = is_bound(self) && function != memsc_wait_futex;
		if (memsc_unlikely(is_alerted(self)))
			result = RESTART_ALWAYS;
		else if (memsc_unlikely(ordinary))
			result = TRAP_BLOCKING;
		else if (memsc_unlikely(call->cancel && *call->cancel))
			result = TRAP_NOW;
		else
			result = function(self, &wait);
		if (memsc_unlikely(result == TRAP_BLOCKING)) {
			memsc_fiber_finish_binding(self);
			memsc_runqueue_release(self->carrier);
		}
		host->handled = 0;
		memsc_leave_scheduler(self);

		if (memsc_likely(result < RESTART_ALWAYS || result > TRAP_BLOCKING))
			return result;
		if (result >= TRAP_NOW) {
			if (ordinary)
				return memsc_syscall_route(call);
			result = trap(call, wait.outcome);
			after_write(call, result);
			return result;
		}
		if ((result == RESTART_IF_ALLOWED && (host->handled & HANDLED_WITHOUT_RESTART)) ||
		    (result == RESTART_UNLESS_HANDLED && host->handled))
			return -EINTR;
	}
}

static long block(struct memsc_fiber *self, struct wait *wait)
{
	return TRAP_BLOCKING;
}

static long yield(struct memsc_fiber *self, struct wait *wait)
{
	return memsc_yield(self) ? 0 : TRAP_NOW;
}

/* How a fiber makes a call that is not transparent, if it may wait. */
static wait_fn *way_to_wait(const struct memsc_syscall *call)
{
	switch (call->nr) {
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
		return memsc_wait_sleep;
	case __NR_poll:
	case __NR_ppoll:
		return memsc_wait_poll;
	case __NR_select:
	case __NR_pselect6:
		return memsc_wait_select;
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
		return memsc_wait_epoll;
	case __NR_sched_yield:
		return yield;
	case __NR_mq_timedreceive:
	case __NR_msgrcv:
	case __NR_pause:
	case __NR_rt_sigsuspend:
	case __NR_rt_sigtimedwait:
	case __NR_wait4:
	case __NR_waitid:
		return block;
	default:
		return NULL;
	}
}

/* Runs the router's own work around the call. True if that has made it. */
static bool hook(const struct memsc_syscall *call, long *result)
{
	unsigned int traits = memsc_traits(call->nr);

	if (memsc_likely(!(traits & (MEMSC_T_HOOK | MEMSC_T_COMMAND)) &&
			 !(call->nr == __NR_close && memsc_scheduler.settings.counts)))
		return false;
	return memsc_scheduling_hook(this_thread(), call->nr, call->args, result);
}

static long transfer(const struct memsc_fiber *self, const struct memsc_syscall *call)
{
	long result;

	if (is_bound(self) && self->fully_bound)
		result = memsc_syscall_route(call);
	else if (!hook(call, &result))
		result = wait_in(memsc_wait_transfer, call);
	memsc_hints_learn(call, result);
	return result;
}

static __attribute__((noinline)) long retry_path(const struct memsc_syscall *call)
{
	struct memsc_fiber *self = memsc_enter_scheduler();
	struct memsc_syscall again = *call;
	struct translation translation;
	bool changed;

	if (!self)
		return -ENOENT;
	memcpy(translation.args, call->args, sizeof(translation.args));
	changed = memsc_identity_path(self, call->nr, &translation);
	memsc_leave_scheduler(self);
	again.args = translation.args;
	return changed ? memsc_syscall_trap(&again) : -ENOENT;
}

static bool opens_label(const struct memsc_syscall *call, const char *path)
{
	if (!(memsc_traits(call->nr) & MEMSC_T_OPENS) || !starts_with(path, "/proc/"))
		return false;
	if (call->nr == __NR_open || call->nr == __NR_openat)
		if ((call->args[call->nr == __NR_open ? 1 : 2] & O_ACCMODE) == O_RDONLY)
			return false;
	return strstr(path, "/attr/");
}

/* A security label is the kernel thread's, and its children's. */
static void keep_label(void)
{
	struct memsc_fiber *self = memsc_enter_scheduler();

	if (self) {
		memsc_bind(self, 0, true);
		memsc_leave_scheduler(self);
	}
}

/* Deals with paths in /proc, after the call: only then is the path known to be readable. */
static long after_path(const struct memsc_syscall *call, long result)
{
	const char *path = (const char *)call->args[memsc_traits(call->nr) & MEMSC_T_PATH0 ? 0 : 1];

	if (result == -ENOENT)
		result = retry_path(call);
	if (result < 0 || !path)
		return result;
	/* What a thread reads or sets there must stay its own. */
	if (opens_label(call, path))
		keep_label();
	else if (starts_with(path, "/proc/thread-self"))
		memsc_threads->bind();
	return result;
}

static long sigprocmask_call(const struct memsc_syscall *call)
{
	long result = trap(call, MEMSC_TRAP_NOT_TRANSPARENT);
	struct memsc_fiber *self = call->args[1] ? memsc_enter_scheduler() : NULL;

	if (self) {
		memsc_mask_changed(self);
		memsc_leave_scheduler(self);
	}
	return result;
}

static const signals_t *mask_during(const struct memsc_syscall *call)
{
	switch (call->nr) {
	case __NR_rt_sigsuspend:
		return (const signals_t *)call->args[0];
	case __NR_ppoll:
		return (const signals_t *)call->args[3];
	case __NR_epoll_pwait:
		return (const signals_t *)call->args[4];
	case __NR_pselect6:
		return call->args[5] ? *(const signals_t **)call->args[5] : NULL;
	default:
		return NULL;
	}
}

/* A wait of the main thread with another signal mask, which the monitor must know of. */
static long wait_masked(wait_fn *function, const struct memsc_syscall *call)
{
	long result;

	memsc_mask_note_main(*mask_during(call));
	result = wait_in(function, call);
	if (current_fiber())
		memsc_mask_note_main(change_mask(SIG_BLOCK, 0));
	return result;
}

static void flush_signals(void)
{
	struct memsc_fiber *self = memsc_enter_scheduler();

	if (self) {
		memsc_monitor_flush_signals();
		memsc_leave_scheduler(self);
	}
}

static __attribute__((noinline)) long call_as_thread(const struct memsc_syscall *given)
{
	struct memsc_fiber *self = memsc_enter_scheduler();
	struct memsc_syscall call = *given;
	struct translation translation;
	long result;

	if (!self)
		return memsc_syscall_route(given);
	memcpy(translation.args, given->args, sizeof(translation.args));
	result = memsc_identity_prepare(self, call.nr, &translation);
	memsc_leave_scheduler(self);
	call.args = translation.args;
	if (result != TRAP_NOW || hook(&call, &result))
		return result;
	return trap(&call, MEMSC_TRAP_NOT_TRANSPARENT);
}

static bool is_transparent(const struct memsc_syscall *call, unsigned int traits)
{
	return (traits & MEMSC_T_TRANSPARENT) &&
	       (!(traits & MEMSC_T_COMMAND) || memsc_command_allowed(call->nr, call->args));
}

static long after_any(const struct memsc_syscall *call, unsigned int traits, long result)
{
	return traits & (MEMSC_T_PATH0 | MEMSC_T_PATH1) ? after_path(call, result) : result;
}

/*
 * Once the scheduler has ended, only what may involve a thread's id needs a critical section. That
 * matters under a filter, as a signal that hits one costs calls which the program never makes.
 */
static bool is_ordinary_again(struct memsc_fiber *self, const struct memsc_syscall *call,
			      unsigned int traits)
{
	self->mask_stale = true;
	return call->nr == __NR_futex || call->nr == __NR_rt_sigprocmask ||
	       is_transparent(call, traits) || way_to_wait(call);
}

static __attribute__((noinline)) long intercept(struct memsc_fiber *self,
						const struct memsc_syscall *call)
{
	unsigned int traits = memsc_traits(call->nr);
	wait_fn *function;
	long result;

	if (memsc_unlikely(!self))
		return call->nr == __NR_futex && has_fiber() ? memsc_futex_of_child(call) :
							       memsc_syscall_route(call);
	/* The scheduler is using the C library, or a fault's handler is running. */
	if (memsc_unlikely(self->critical))
		return memsc_syscall_trap(call);
	if (memsc_unlikely(read_once(memsc_scheduler.closed)) &&
	    is_ordinary_again(self, call, traits))
		return after_any(call, traits, memsc_syscall_route(call));
	if (call->nr == __NR_futex)
		return wait_in(memsc_wait_futex, call);
	if (is_transparent(call, traits))
		return after_any(call, traits, transfer(self, call));
	function = way_to_wait(call);
	if (memsc_unlikely(self == read_once(memsc_scheduler.main_thread)) && mask_during(call))
		return wait_masked(function, call);
	if (memsc_unlikely(call->nr == __NR_rt_sigpending || call->nr == __NR_rt_sigtimedwait))
		flush_signals();
	if (function)
		return wait_in(function, call);
	if (call->nr == __NR_rt_sigprocmask)
		return sigprocmask_call(call);
	if (call->nr == __NR_exit)
		memsc_fiber_exit((int)call->args[0], NULL, 0);
	result = call_as_thread(call);
	if (call->nr == __NR_kill || call->nr == __NR_rt_sigqueueinfo)
		flush_signals();
	return result;
}

/* A read or write that is known not to wait needs neither the ring nor a critical section. */
long memsc_intercept(const struct memsc_syscall *call)
{
	struct memsc_fiber *self = current_fiber();
	long result;

	if (!self || self->critical || (read_once(self->state) & ~FIBER_WOKEN) ||
	    self->streak >= LONGEST_STREAK || may_hold_spin_lock(self) || !has_reserve_carrier() ||
	    !hints_take(self, call))
		return intercept(self, call);
	self->streak++;
	result = trap(call, trap_outcome());
	if (memsc_unlikely(result != call->args[2]))
		after_write(call, result);
	return result;
}
