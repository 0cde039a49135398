// SPDX-License-Identifier: MIT
#include "start.h"

#include <errno.h>

#include "config.h"
#include "device.h"
#include "filter.h"
#include "gate.h"
#include "policy.h"
#include "signals.h"
#include "status.h"

bool memsc_started_late;

/* From then on, the hooks see any filter or handler that is installed. */
static bool status_known;

static bool device_is_open(void)
{
	return __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED) >= 0;
}

static unsigned int explain(int error)
{
	switch (-error) {
	case 0:
		return 0;
	case ENOENT:
	case ENODEV:
	case ENXIO:
		memsc_halt(MEMSC_TRAP_NO_MODULE);
		return MEMSC_TRAP_NO_MODULE;
	case EACCES:
	case EPERM:
		memsc_halt(MEMSC_TRAP_NO_PERMISSION);
		return MEMSC_TRAP_NO_PERMISSION;
	default:
		return MEMSC_TRAP_NO_RING;
	}
}

static unsigned int check_filters(void)
{
	int tolerated = memsc_filters_tolerate_router();

	if (tolerated > 0)
		return 0;
	memsc_gate_close(false);
	return explain(tolerated) ?: MEMSC_BOUNCE_SECCOMP;
}

static unsigned int check_status(bool unless_traced)
{
	struct memsc_status status;
	unsigned int reason;

	if (__atomic_load_n(&status_known, __ATOMIC_ACQUIRE))
		return 0;
	memsc_status_read(&status);
	reason = status.filtered ? check_filters() : 0;
	if (reason)
		return reason;
	if (status.traced && unless_traced)
		return MEMSC_BOUNCE_TRACED;
	if (memsc_started_late)
		memsc_signals_adopt(status.caught);
	__atomic_store_n(&status_known, true, __ATOMIC_RELEASE);
	return 0;
}

static unsigned int open_device(bool unless_traced)
{
	return check_status(unless_traced) ?: explain(memsc_device_open());
}

void memsc_start_device(void)
{
	unsigned long mask;

	if (device_is_open() || memsc_halted() || !memsc_gate_enter_masked(&mask))
		return;
	open_device(false);
	memsc_gate_leave_masked(mask);
}

static unsigned int create_ring(struct memsc_thread *thread)
{
	unsigned int flags = memsc_config.spin ? MEMSC_RING_WATCHED : 0;
	unsigned int reason = open_device(true);

	/* A signal handler may have got here first. */
	if (reason || memsc_client_alive(&thread->ring))
		return reason;
	return memsc_client_create(&thread->ring, flags, 1) ? MEMSC_TRAP_NO_RING : 0;
}

unsigned int memsc_start_ring(struct memsc_thread *thread)
{
	unsigned int reason = MEMSC_BOUNCE_SECCOMP;
	unsigned long mask;

	if (memsc_policy_delay(thread))
		return MEMSC_TRAP_STARTING;
	if (memsc_gate_enter_masked(&mask)) {
		reason = create_ring(thread);
		memsc_gate_leave_masked(mask);
	}
	if (reason)
		memsc_policy_rest(thread, reason);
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

void memsc_retire_workers(void)
{
	if (device_is_open())
		memsc_device_ioctl(MEMSC_IOC_RETIRE, 0);
}
