// SPDX-License-Identifier: MIT
#include "gate.h"

#include <asm/signal.h>
#include <linux/time_types.h>

#include "device.h"

#define DRAIN_STEP_NS 1000000
#define DRAIN_STEPS 1000
#define DRAIN_PAUSES (1 << 21)

unsigned long memsc_halts;

/*
 * Never too low. It can stay too high, after a fork or an ill-timed signal,
 * which only makes draining take its full time.
 */
static unsigned int threads_inside;
/* The times that the gate has been closed for all threads. */
static unsigned int seals;

void memsc_halt(unsigned int reason)
{
	unsigned long old = __atomic_load_n(&memsc_halts, __ATOMIC_RELAXED);

	while (!(old % MEMSC_GATE_CLOSED) &&
	       !__atomic_compare_exchange_n(&memsc_halts, &old, old + reason, true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
}

/* Store, then load; memsc_gate_close() does the mirror image. */
bool memsc_gate_enter(void)
{
	__atomic_add_fetch(&threads_inside, 1, __ATOMIC_SEQ_CST);
	if (!memsc_gate_closed())
		return true;
	memsc_gate_leave();
	return false;
}

bool memsc_gate_enter_to_recall(void)
{
	__atomic_add_fetch(&threads_inside, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&seals, __ATOMIC_SEQ_CST))
		return true;
	memsc_gate_leave();
	return false;
}

void memsc_gate_leave(void)
{
	__atomic_sub_fetch(&threads_inside, 1, __ATOMIC_RELEASE);
}

static bool mask_or_leave(unsigned long *old_mask)
{
	unsigned long all = ~0UL;

	if (!memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &all, old_mask, sizeof(all)))
		return true;
	memsc_gate_leave();
	return false;
}

bool memsc_gate_enter_masked(unsigned long *old_mask)
{
	return memsc_gate_enter() && mask_or_leave(old_mask);
}

bool memsc_gate_enter_with_ring(unsigned long *old_mask)
{
	return memsc_gate_enter_to_recall() && mask_or_leave(old_mask);
}

void memsc_gate_leave_masked(unsigned long old_mask)
{
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &old_mask, 0, sizeof(old_mask));
	memsc_gate_leave();
}

bool memsc_gate_close(bool for_all_threads)
{
	static const struct __kernel_timespec step = { 0, DRAIN_STEP_NS };
	/* Behind an earlier filter, even the sleep could be fatal. */
	bool may_sleep = __atomic_fetch_add(&memsc_halts, MEMSC_GATE_CLOSED, __ATOMIC_SEQ_CST) <
			 MEMSC_GATE_CLOSED;

	if (!for_all_threads)
		return may_sleep;
	/* A thread that has just posted is not inside yet: it spins first. */
	if (may_sleep && __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED) >= 0)
		memsc_trap(__NR_nanosleep, &step, 0);
	__atomic_add_fetch(&seals, 1, __ATOMIC_SEQ_CST);
	/* A thread that sleeps in a long call stays inside, but is harmless. */
	for (int steps = may_sleep ? DRAIN_STEPS : DRAIN_PAUSES; steps; steps--) {
		if (!__atomic_load_n(&threads_inside, __ATOMIC_SEQ_CST))
			break;
		if (may_sleep)
			memsc_trap(__NR_nanosleep, &step, 0);
		else
			memsc_pause();
	}
	return may_sleep;
}

void memsc_gate_unseal(void)
{
	__atomic_sub_fetch(&seals, 1, __ATOMIC_SEQ_CST);
}

void memsc_gate_reopen(bool for_all_threads)
{
	if (for_all_threads)
		memsc_gate_unseal();
	__atomic_fetch_sub(&memsc_halts, MEMSC_GATE_CLOSED, __ATOMIC_SEQ_CST);
}
