// SPDX-License-Identifier: MIT
#include "start.h"

#include <errno.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/resource.h>

#include "count.h"
#include "device.h"
#include "filter.h"
#include "gate.h"
#include "policy.h"
#include "quick.h"
#include "sends.h"
#include "status.h"

#define DEVICE_CLOSING (-1)

/* From then on, the hooks see any filter that is installed. */
static bool status_known;

/*
 * The threads with @uses_device, and one more if it is kept for good. After a
 * fork this can be too high, which only keeps the device open.
 */
static int device_users;
static bool device_kept;
/* In a child, nobody would finish the closing that a fork has copied. */
static unsigned long closing_epoch;

static bool must_see_calls(void)
{
	return memsc_counts || __atomic_load_n(&device_users, __ATOMIC_SEQ_CST) > 0 ||
	       __atomic_load_n(&memsc_deferring, __ATOMIC_SEQ_CST);
}

/* Two threads may store different answers at once, so each checks its own afterwards. */
void memsc_update_quick_test(void)
{
	long offset = (char *)&memsc_host_thread()->backoff - (char *)__builtin_thread_pointer();
	bool off;

	do {
		off = must_see_calls();
		__atomic_store_n(&memsc_quick_offset, off ? 0 : offset, __ATOMIC_SEQ_CST);
	} while (off != must_see_calls());
}

/* False if another thread is closing the device just now. */
static bool get_device(void)
{
	int users = __atomic_load_n(&device_users, __ATOMIC_ACQUIRE);

	do {
		if (users == DEVICE_CLOSING &&
		    __atomic_load_n(&closing_epoch, __ATOMIC_RELAXED) == memsc_epoch())
			return false;
	} while (!__atomic_compare_exchange_n(&device_users, &users,
					      users == DEVICE_CLOSING ? 1 : users + 1, true,
					      __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));
	memsc_update_quick_test();
	return true;
}

static void put_device(void)
{
	int users = __atomic_load_n(&device_users, __ATOMIC_RELAXED), fd;

	__atomic_store_n(&closing_epoch, memsc_epoch(), __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&device_users, &users,
					    users == 1 ? DEVICE_CLOSING : users - 1, true,
					    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
		;
	if (users != 1)
		return;
	/* This also finds out if the program has put something else on the number. */
	memsc_retire_workers();
	fd = __atomic_exchange_n(&memsc_device_fd, -1, __ATOMIC_RELAXED);
	if (fd >= 0)
		memsc_trap(__NR_close, fd);
	memsc_update_quick_test();
	/* Pairs with get_device(), whose caller must find the device closed. */
	__atomic_store_n(&device_users, 0, __ATOMIC_RELEASE);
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
	__atomic_store_n(&status_known, true, __ATOMIC_RELEASE);
	return 0;
}

/* Signals stay unblocked, since the filter might kill for that call too. */
bool memsc_filters_allow_start(void)
{
	unsigned int reason;

	if (__atomic_load_n(&status_known, __ATOMIC_ACQUIRE))
		return true;
	if (!memsc_gate_enter())
		return false;
	reason = check_status(false);
	memsc_gate_leave();
	return !reason;
}

/* Returns 0 if the caller has become one of the device's users, or else why not. */
static unsigned int open_device(bool unless_traced)
{
	unsigned int reason = check_status(unless_traced);

	if (reason)
		return reason;
	if (!get_device())
		return MEMSC_TRAP_NO_RING;
	reason = explain(memsc_device_open());
	if (reason)
		put_device();
	return reason;
}

void memsc_keep_device(void)
{
	unsigned long mask;

	if (__atomic_load_n(&device_kept, __ATOMIC_RELAXED) || memsc_halted() ||
	    !memsc_gate_enter_masked(&mask))
		return;
	if (!open_device(false))
		__atomic_store_n(&device_kept, true, __ATOMIC_RELAXED);
	memsc_gate_leave_masked(mask);
}

static unsigned int map_trigger(void **pages)
{
	long fd = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);
	long address;

	if (fd < 0)
		return explain((int)fd);
	address = memsc_trap(__NR_mmap, 0, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE, PROT_READ,
			     MAP_SHARED, fd, 0);
	memsc_trap(__NR_close, fd);
	if (memsc_failed(address))
		return MEMSC_TRAP_NO_CHANNEL;
	*pages = (void *)address;
	return 0;
}

unsigned int memsc_start_trigger(void **pages)
{
	unsigned int reason;
	unsigned long mask;

	if (memsc_halted() || !memsc_filters_allow_start() || !memsc_gate_enter_masked(&mask))
		return memsc_halt_reason();
	reason = memsc_filters_allow_sends() ? map_trigger(pages) : MEMSC_BOUNCE_SECCOMP;
	memsc_gate_leave_masked(mask);
	return reason;
}

static unsigned int find_sends_obstacle(void)
{
	struct memsc_info info;
	struct rlimit64 space;
	long fd = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return explain((int)fd);
	info.features = 0;
	memsc_trap(__NR_ioctl, fd, MEMSC_IOC_INFO, &info);
	memsc_trap(__NR_close, fd);
	if (!(info.features & MEMSC_FEATURE_SENDS))
		return MEMSC_BOUNCE_DISABLED;
	if (memsc_trap(__NR_prlimit64, 0, RLIMIT_AS, 0, &space) ||
	    space.rlim_cur != RLIM64_INFINITY)
		return MEMSC_TRAP_NO_CHANNEL;
	return 0;
}

unsigned int memsc_sends_obstacle(void)
{
	return memsc_filters_allow_start() && memsc_filters_allow_sends() ? find_sends_obstacle() :
									    MEMSC_BOUNCE_SECCOMP;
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
	reason = thread->uses_device ? 0 : open_device(true);
	if (reason)
		return reason;
	thread->uses_device = true;
	return memsc_client_create(&thread->ring, flags, 1) ? MEMSC_TRAP_NO_RING : 0;
}

unsigned int memsc_start_ring(struct memsc_thread *thread)
{
	unsigned int reason = MEMSC_BOUNCE_SECCOMP;
	unsigned long mask;

	if (memsc_gate_enter_masked(&mask)) {
		reason = create_ring(thread);
		memsc_gate_leave_masked(mask);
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

static void stop_masked(struct memsc_thread *thread, bool leaves_device)
{
	unsigned long mask;
	bool inside = thread->uses_device && memsc_gate_enter_masked(&mask);

	memsc_stop_ring(thread);
	if (!inside)
		return;
	if (leaves_device && thread->uses_device) {
		thread->uses_device = false;
		put_device();
	}
	memsc_gate_leave_masked(mask);
}

void memsc_replace_ring(struct memsc_thread *thread)
{
	stop_masked(thread, false);
}

void memsc_stop_forwarding(struct memsc_thread *thread)
{
	stop_masked(thread, true);
}

void memsc_retire_workers(void)
{
	if (memsc_device_is_open())
		memsc_device_ioctl(MEMSC_IOC_RETIRE, 0);
}
