// SPDX-License-Identifier: MIT
#include "gate.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/time_types.h>
#include <signal.h>

#include "epoch.h"
#include "spin.h"

/* Longer than a thread spins for its call before it enters the gate to sleep. */
#define GRACE_NS 1000000
#ifndef DRAIN_SECONDS
#define DRAIN_SECONDS 1
#endif
#define DRAIN_PAUSES (1 << 21)

/* The parts of @inside. */
#define HAS_WAITER 1
#define ONE_THREAD 2

unsigned long memsc_halts;

/*
 * A futex, which counts the threads inside. The count is never too low. It can stay too high, after
 * a fork or an ill-timed signal, which only makes draining take its full time.
 */
static unsigned int inside;
/* The times that the gate has been closed for all threads. */
static unsigned int closed_for_all;
/* The inherited filters allow routing. The hooks see any later one. */
static bool checked;

void memsc_halt(unsigned int reason)
{
	unsigned long old = __atomic_load_n(&memsc_halts, __ATOMIC_RELAXED);

	while (!(old % MEMSC_GATE_CLOSED) &&
	       !__atomic_compare_exchange_n(&memsc_halts, &old, old + reason, true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
}

static bool exists(const char *path)
{
	long fd = memsc_open_to_read(path);

	if (fd >= 0)
		memsc_trap(__NR_close, fd);
	return fd >= 0;
}

unsigned int memsc_explain_missing_device(void)
{
	return !exists("/sys/module/memsc") && exists("/sys/module") ? MEMSC_TRAP_NO_MODULE :
								       MEMSC_TRAP_NO_DEVICE;
}

bool memsc_halt_for_device(int error)
{
	switch (-error) {
	case ENOENT:
		memsc_halt(memsc_explain_missing_device());
		return true;
	case ENODEV:
	case ENXIO:
		memsc_halt(MEMSC_TRAP_NO_MODULE);
		return true;
	case EACCES:
	case EPERM:
		memsc_halt(MEMSC_TRAP_NO_PERMISSION);
		return true;
	default:
		return false;
	}
}

unsigned int memsc_gate_refusal(void)
{
	return memsc_halted() || __atomic_load_n(&checked, __ATOMIC_RELAXED) ? memsc_halt_reason() :
									       MEMSC_TRAP_NO_RING;
}

/* Signals stay unblocked, since a filter might kill for that call too. */
static __attribute__((noinline)) bool check_inherited_filters(void)
{
	int allowed = memsc_filters_query();

	if (allowed > 0)
		__atomic_store_n(&checked, true, __ATOMIC_RELEASE);
	else if (!allowed || memsc_halt_for_device(allowed))
		memsc_gate_close(false);
	return allowed > 0;
}

/*
 * Counts the thread and then tests the gate; memsc_gate_close() does the mirror image. The test
 * before that keeps a thread whose own filter has closed the gate from the futex call in leaving.
 */
bool memsc_gate_enter(void)
{
	if (memsc_gate_closed())
		return false;
	__atomic_add_fetch(&inside, ONE_THREAD, __ATOMIC_SEQ_CST);
	if (!memsc_gate_closed() &&
	    (__atomic_load_n(&checked, __ATOMIC_ACQUIRE) || check_inherited_filters()))
		return true;
	memsc_gate_leave();
	return false;
}

bool memsc_gate_enter_with_ring(void)
{
	if (__atomic_load_n(&closed_for_all, __ATOMIC_SEQ_CST))
		return false;
	__atomic_add_fetch(&inside, ONE_THREAD, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&closed_for_all, __ATOMIC_SEQ_CST))
		return true;
	memsc_gate_leave();
	return false;
}

/*
 * The waiter installs its filter as soon as the count is zero, and that could kill for a wake-up
 * made afterwards. So one system call both lowers the count and wakes it.
 */
void memsc_gate_leave(void)
{
	unsigned int old = __atomic_load_n(&inside, __ATOMIC_RELAXED);

	while (!(old & HAS_WAITER))
		if (__atomic_compare_exchange_n(&inside, &old, old - ONE_THREAD, true,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED))
			return;
	memsc_trap(__NR_futex, &old, FUTEX_WAKE_OP_PRIVATE, 1, 1, &inside,
		   FUTEX_OP(FUTEX_OP_ADD, -ONE_THREAD, FUTEX_OP_CMP_EQ, (ONE_THREAD | HAS_WAITER)));
}

static long change_mask(int how, unsigned long mask, unsigned long *old_mask)
{
	return memsc_trap(__NR_rt_sigprocmask, how, &mask, old_mask, sizeof(mask));
}

bool memsc_gate_mask(bool entered, unsigned long *old_mask)
{
	if (!entered || !change_mask(SIG_BLOCK, ~0UL, old_mask))
		return entered;
	memsc_gate_leave();
	return false;
}

void memsc_gate_leave_masked(unsigned long old_mask)
{
	change_mask(SIG_SETMASK, old_mask, 0);
	memsc_gate_leave();
}

void memsc_gate_sleep(long ns)
{
	const struct __kernel_timespec time = { 0, ns };
	const unsigned int never_woken = 0;

	memsc_trap(__NR_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &time);
}

/*
 * A thread that sleeps in a long call stays inside until the time is up, but is harmless. Signals
 * are blocked, since each would start the time again.
 */
static void sleep_until_empty(void)
{
	static const struct __kernel_timespec limit = { DRAIN_SECONDS, 0 };
	unsigned int seen;
	unsigned long mask = 0;

	change_mask(SIG_BLOCK, ~0UL, &mask);
	__atomic_or_fetch(&inside, HAS_WAITER, __ATOMIC_SEQ_CST);
	for (;;) {
		/* A thread that has seen the flag will call futex(), so the flag goes only at zero. */
		seen = HAS_WAITER;
		if (__atomic_compare_exchange_n(&inside, &seen, 0, false, __ATOMIC_SEQ_CST,
						__ATOMIC_SEQ_CST))
			break;
		if (memsc_trap(__NR_futex, &inside, FUTEX_WAIT_PRIVATE, seen, &limit) ==
		    -ETIMEDOUT) {
			__atomic_and_fetch(&inside, ~HAS_WAITER, __ATOMIC_SEQ_CST);
			break;
		}
	}
	change_mask(SIG_SETMASK, mask, 0);
}

bool memsc_gate_close(bool for_all_threads)
{
	bool was_open = __atomic_fetch_add(&memsc_halts, MEMSC_GATE_CLOSED, __ATOMIC_SEQ_CST) <
			MEMSC_GATE_CLOSED;
	/* Behind an earlier filter, even a sleep could be fatal. */
	bool may_sleep = was_open && __atomic_load_n(&checked, __ATOMIC_ACQUIRE);

	if (!for_all_threads)
		return was_open;
	if (may_sleep && memsc_epoch())
		memsc_gate_sleep(GRACE_NS);
	__atomic_add_fetch(&closed_for_all, 1, __ATOMIC_SEQ_CST);
	if (may_sleep)
		sleep_until_empty();
	else
		memsc_spin_until(__atomic_load_n(&inside, __ATOMIC_SEQ_CST) < ONE_THREAD, 0,
				 DRAIN_PAUSES);
	return was_open;
}

void memsc_gate_reopen(bool for_all_threads)
{
	if (for_all_threads)
		__atomic_sub_fetch(&closed_for_all, 1, __ATOMIC_SEQ_CST);
	__atomic_fetch_sub(&memsc_halts, MEMSC_GATE_CLOSED, __ATOMIC_SEQ_CST);
}

void memsc_gate_drain(void)
{
	memsc_gate_close(true);
	__atomic_sub_fetch(&closed_for_all, 1, __ATOMIC_SEQ_CST);
}

enum memsc_verdict memsc_gate_verdict(unsigned int purpose)
{
	if (memsc_gate_enter())
		memsc_gate_leave();
	return memsc_filters_verdict(purpose);
}
