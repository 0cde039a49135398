// SPDX-License-Identifier: MIT
#include "rings.h"

#include "config.h"
#include "count.h"
#include "fastpath_switch.h"
#include "gate.h"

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

static unsigned int create_ring(struct memsc_thread *thread)
{
	unsigned int flags =
		MEMSC_RING_SIGNALS | (thread->mode == MEMSC_MODE_SPIN ? MEMSC_RING_WATCHED : 0);
	unsigned int reason;

	/* A signal handler may have got here first, or have had the thread reviewed. */
	if (memsc_client_alive(&thread->ring))
		return 0;
	if (thread->mode == MEMSC_MODE_TRAP)
		return memsc_unconfined_reason;
	reason = open_device();
	if (reason)
		return reason;
	memsc_set_forwarding(thread, true);
	return memsc_client_create(&thread->ring, flags, 1) ? MEMSC_TRAP_NO_RING : 0;
}

unsigned int memsc_ring_start(struct memsc_thread *thread)
{
	unsigned int reason;
	unsigned long mask;

	if (!memsc_gate_enter_masked(&mask))
		return memsc_gate_refusal();
	reason = create_ring(thread);
	memsc_gate_leave_masked(mask);
	return reason;
}

/* Behind a closed gate the mapping stays, and the ring dies with its owner. */
void memsc_ring_stop(struct memsc_thread *thread)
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

	memsc_ring_stop(thread);
	if (!inside)
		return;
	if (awaits_workers)
		memsc_retire_workers();
	memsc_gate_leave_masked(mask);
}

void memsc_ring_replace(struct memsc_thread *thread)
{
	stop_masked(thread, false);
}

/* A thread that is ending is suspended, and has no need to see its workers go. */
void memsc_stop_forwarding(struct memsc_thread *thread)
{
	stop_masked(thread, !thread->suspended);
	if (thread->forwards)
		memsc_set_forwarding(thread, false);
}

void memsc_retire_workers(void)
{
	if (memsc_device_is_open())
		memsc_device_ioctl(MEMSC_IOC_RETIRE, 0);
}
