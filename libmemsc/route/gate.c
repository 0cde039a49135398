// SPDX-License-Identifier: MIT
#include "gate.h"

#include <asm/signal.h>
#include <errno.h>
#include <linux/time_types.h>

#include "epoch.h"
#include "filter.h"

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
/* The inherited filters have been judged. The hooks see any later one. */
static bool judged;

void memsc_halt(unsigned int reason)
{
	unsigned long old = __atomic_load_n(&memsc_halts, __ATOMIC_RELAXED);

	while (!(old % MEMSC_GATE_CLOSED) &&
	       !__atomic_compare_exchange_n(&memsc_halts, &old, old + reason, true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
}

bool memsc_halt_for_device(int error)
{
	switch (-error) {
	case ENOENT:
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
	return memsc_halted() || __atomic_load_n(&judged, __ATOMIC_RELAXED) ? memsc_halt_reason() :
									      MEMSC_TRAP_NO_RING;
}

/* Signals stay unblocked, since a filter might kill for that call too. */
static __attribute__((noinline)) bool judge_inherited_filters(void)
{
	int tolerated = memsc_filters_allow_router();

	if (tolerated > 0)
		__atomic_store_n(&judged, true, __ATOMIC_RELEASE);
	else if (!tolerated || memsc_halt_for_device(tolerated))
		memsc_gate_close(false);
	return tolerated > 0;
}

/* Store, then load; memsc_gate_close() does the mirror image. */
bool memsc_gate_enter(void)
{
	__atomic_add_fetch(&threads_inside, 1, __ATOMIC_SEQ_CST);
	if (!memsc_gate_closed() &&
	    (__atomic_load_n(&judged, __ATOMIC_ACQUIRE) || judge_inherited_filters()))
		return true;
	memsc_gate_leave();
	return false;
}

bool memsc_gate_enter_to_cancel(void)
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
	return memsc_gate_enter_to_cancel() && mask_or_leave(old_mask);
}

void memsc_gate_leave_masked(unsigned long old_mask)
{
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &old_mask, 0, sizeof(old_mask));
	memsc_gate_leave();
}

bool memsc_gate_close(bool for_all_threads)
{
	static const struct __kernel_timespec step = { 0, DRAIN_STEP_NS };
	bool was_open = __atomic_fetch_add(&memsc_halts, MEMSC_GATE_CLOSED, __ATOMIC_SEQ_CST) <
			MEMSC_GATE_CLOSED;
	/* Behind an earlier filter, even the sleep could be fatal. */
	bool may_sleep = was_open && __atomic_load_n(&judged, __ATOMIC_ACQUIRE);

	if (!for_all_threads)
		return was_open;
	/* A thread that has just posted is not inside yet: it spins first. */
	if (may_sleep && memsc_epoch())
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
	return was_open;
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
