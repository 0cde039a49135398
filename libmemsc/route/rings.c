// SPDX-License-Identifier: MIT
#include "rings.h"

#include <errno.h>
#include <linux/resource.h>

#include "config.h"
#include "count.h"
#include "filter.h"
#include "gate.h"
#include "policy.h"
#include "fastpath.h"
#include "sends.h"

/* The threads with @forwards. After a fork this can be too high, which only costs time. */
static int forwarding_threads;

/*
 * The fast-path test would let a forked child sit out its parent's back-off. The
 * scheduler of --threads starts only with the device open.
 */
static bool must_see_calls(void)
{
	return memsc_counts || __atomic_load_n(&forwarding_threads, __ATOMIC_SEQ_CST) ||
	       __atomic_load_n(&memsc_deferring, __ATOMIC_SEQ_CST) ||
	       (memsc_config.threads && memsc_device_is_open());
}

/* Two threads may store different answers at once, so each checks its own afterwards. */
void memsc_fastpath_update(void)
{
	long offset = (char *)&memsc_host_thread()->backoff - (char *)__builtin_thread_pointer();
	bool off;

	do {
		off = must_see_calls();
		__atomic_store_n(&memsc_fastpath_offset, off ? 0 : offset, __ATOMIC_SEQ_CST);
	} while (off != must_see_calls());
}

static void set_forwards(struct memsc_thread *thread, bool forwards)
{
	if (__atomic_exchange_n(&thread->forwards, forwards, __ATOMIC_RELAXED) == forwards)
		return;
	__atomic_add_fetch(&forwarding_threads, forwards ? 1 : -1, __ATOMIC_SEQ_CST);
	memsc_fastpath_update();
}

/* Returns 0, or why not. The caller is inside the gate, and no signal handler can see the descriptor. */
static unsigned int open_device(void)
{
	int error = memsc_device_open();

	if (error)
		return memsc_halt_for_device(error) ? memsc_halt_reason() : MEMSC_TRAP_NO_RING;
	if (memsc_config.threads)
		memsc_fastpath_update();
	return 0;
}

unsigned int memsc_keep_device(void)
{
	unsigned int reason;
	unsigned long mask;

	if (memsc_device_is_open())
		return 0;
	if (memsc_halted() || !memsc_gate_enter_masked(&mask))
		return memsc_gate_refusal();
	reason = open_device();
	memsc_gate_leave_masked(mask);
	return reason;
}

unsigned int memsc_sends_obstacle(void)
{
	unsigned int reason = memsc_keep_device();
	struct memsc_info info;
	struct rlimit64 space = { 0 };

	if (reason)
		return reason;
	if (!memsc_filters_allow_sends())
		return MEMSC_BOUNCE_SECCOMP;
	info.features = 0;
	memsc_device_ioctl(MEMSC_IOC_INFO, &info);
	if (!(info.features & MEMSC_FEATURE_SENDS))
		return MEMSC_BOUNCE_DISABLED;
	if (memsc_trap(__NR_prlimit64, 0, RLIMIT_AS, 0, &space) ||
	    space.rlim_cur != RLIM64_INFINITY)
		return MEMSC_TRAP_NO_CHANNEL;
	return 0;
}

static unsigned int create_ring(struct memsc_thread *thread)
{
	unsigned int flags = thread->mode == MEMSC_MODE_SPIN ? MEMSC_RING_WATCHED : 0;
	unsigned int reason;

	/* A signal handler may have got here first, or have had the thread reviewed. */
	if (memsc_client_alive(&thread->ring))
		return 0;
	if (thread->mode == MEMSC_MODE_TRAP)
		return memsc_unconfined_reason;
	reason = open_device();
	if (reason)
		return reason;
	set_forwards(thread, true);
	return memsc_client_create(&thread->ring, flags, 1) ? MEMSC_TRAP_NO_RING : 0;
}

unsigned int memsc_start_ring(struct memsc_thread *thread)
{
	unsigned int reason;
	unsigned long mask;

	if (memsc_gate_enter_masked(&mask)) {
		reason = create_ring(thread);
		memsc_gate_leave_masked(mask);
	} else {
		reason = memsc_gate_refusal();
	}
	if (reason)
		memsc_policy_back_off(thread, reason);
	return reason;
}

/* Behind a closed gate the mapping stays, and the ring dies with its owner. */
void memsc_stop_ring(struct memsc_thread *thread)
{
	if (thread->ring.entries && memsc_gate_enter()) {
		memsc_client_destroy(&thread->ring);
		memsc_gate_leave();
	}
	thread->ring.entries = 0;
}

static void stop_masked(struct memsc_thread *thread, bool awaits_workers)
{
	unsigned long mask;
	bool inside = thread->ring.entries && memsc_gate_enter_masked(&mask);

	memsc_stop_ring(thread);
	if (!inside)
		return;
	if (awaits_workers)
		memsc_retire_workers();
	memsc_gate_leave_masked(mask);
}

void memsc_replace_ring(struct memsc_thread *thread)
{
	stop_masked(thread, false);
}

/* A thread that is ending is suspended, and has no need to see its workers go. */
void memsc_stop_forwarding(struct memsc_thread *thread)
{
	stop_masked(thread, !thread->suspended);
	if (thread->forwards)
		set_forwards(thread, false);
}

void memsc_retire_workers(void)
{
	if (memsc_device_is_open())
		memsc_device_ioctl(MEMSC_IOC_RETIRE, 0);
}
