// SPDX-License-Identifier: GPL-2.0
#include "ioctl.h"

#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "call/rights.h"
#include "call/seccomp.h"
#include "cancel.h"
#include "core/bandwidth.h"
#include "core/cores.h"
#include "core/settings.h"
#include "enter.h"
#include "mapping.h"
#include "meter/meter.h"
#include "pool/attach.h"
#include "ring/notify.h"
#include "ring/registry.h"
#include "sends/grant.h"
#include "stat.h"
#include "stream/job.h"
#include "stream/programs.h"
#include "workers/retire.h"
#include "workers/teardown.h"

#define RING_FLAGS                                                                          \
	(MEMSC_RING_UNORDERED | MEMSC_RING_WATCHED | MEMSC_RING_SHARED | MEMSC_RING_BATCH | \
	 MEMSC_RING_ADAPTIVE | MEMSC_RING_SIGNALS | MEMSC_RING_LABELS)

static long get_info(struct memsc_info __user *argument)
{
	struct memsc_info info = {
		.abi_version = MEMSC_ABI_VERSION,
		.features = MEMSC_FEATURE_HANDOVER | MEMSC_FEATURE_UNORDERED |
			    MEMSC_FEATURE_CHAINS | MEMSC_FEATURE_DEADLINES | MEMSC_FEATURE_SHARED |
			    MEMSC_FEATURE_ADAPTIVE | MEMSC_FEATURE_KEYS | MEMSC_FEATURE_MAKE_ROOM |
			    MEMSC_FEATURE_STAT | MEMSC_FEATURE_TRIGGER | MEMSC_FEATURE_SIGNALS |
			    MEMSC_FEATURE_SHOTS | MEMSC_FEATURE_AFTER | MEMSC_FEATURE_COMPARE |
			    MEMSC_FEATURE_METERS,
		.max_workers = READ_ONCE(memsc_max_workers),
		.flags = memsc_cores_only_one() ? MEMSC_INFO_ONE_CPU : 0,
		.programs_off = memsc_programs_off(),
	};

	if (memsc_cores_none_in_cpuset())
		info.flags |= MEMSC_INFO_NO_CORE;
	if (memsc_bandwidth_is_limited(current))
		info.flags |= MEMSC_INFO_CPU_QUOTA;
	if (memsc_seccomp_readable)
		info.features |= MEMSC_FEATURE_SECCOMP;
	if (READ_ONCE(memsc_defer_sends))
		info.features |= MEMSC_FEATURE_SENDS;
	if (!info.programs_off)
		info.features |= MEMSC_FEATURE_PROGRAMS;
	bitmap_to_arr64(info.cpus, cpumask_bits(&memsc_cores),
			min_t(unsigned int, nr_cpu_ids, BITS_PER_TYPE(info.cpus)));
	return copy_to_user(argument, &info, sizeof(info)) ? -EFAULT : 0;
}

static bool flags_are_valid(unsigned int flags)
{
	if ((flags & (MEMSC_RING_BATCH | MEMSC_RING_LABELS)) && !(flags & MEMSC_RING_SHARED))
		return false;
	if ((flags & MEMSC_RING_SHARED) && !(flags & MEMSC_RING_UNORDERED))
		return false;
	return !(flags & ~RING_FLAGS);
}

static long create(struct file *device, struct memsc_create __user *argument)
{
	struct memsc_create create;
	struct memsc_kring *ring;
	int error;

	if (copy_from_user(&create, argument, sizeof(create)))
		return -EFAULT;
	if (create.abi_version != MEMSC_ABI_VERSION)
		return -EPROTO;
	if (!flags_are_valid(create.flags) || create.slots > MEMSC_MAX_SLOTS ||
	    memchr_inv(create.reserved, 0, sizeof(create.reserved)))
		return -EINVAL;

	ring = memsc_ring_create(create.flags, create.slots, memsc_job_max_size());
	if (IS_ERR(ring))
		return PTR_ERR(ring);
	error = memsc_ring_register(ring) ?: memsc_mapping_create(device, ring, &create);
	if (!error && copy_to_user(argument, &create, sizeof(create))) {
		vm_munmap(create.address, create.size);
		error = -EFAULT;
	}
	if (error)
		memsc_ring_kill(ring);
	else
		memsc_follow_owner(ring);
	memsc_ring_put(ring);
	return error;
}

static int hand_over(struct memsc_kring *ring, bool release)
{
	int error = memsc_ring_hand_over(ring, release);

	if (error)
		return error;
	memsc_follow_owner(ring);
	if (!release)
		memsc_notify_signals(ring, 0);
	return 0;
}

static bool has_owners_rights(struct memsc_kring *ring)
{
	bool same;

	rcu_read_lock();
	same = memsc_rights_match(rcu_dereference(ring->owner));
	rcu_read_unlock();
	return same;
}

/* Every request on a ring starts with the ring's id. */
union ring_request {
	struct memsc_enter enter;
	struct memsc_request other;
};

static long act_on_ring(unsigned int command, const void __user *argument)
{
	bool any_thread = command == MEMSC_IOC_RELEASE || command == MEMSC_IOC_ACQUIRE ||
			  command == MEMSC_IOC_COMPARE;
	union ring_request request;
	struct memsc_kring *ring;
	long result;

	if (copy_from_user(&request, argument, min_t(size_t, _IOC_SIZE(command), sizeof(request))))
		return -EFAULT;
	if ((command != MEMSC_IOC_ENTER && request.other.reserved) ||
	    (any_thread && request.other.value))
		return -EINVAL;
	ring = memsc_ring_find(request.other.id, any_thread);
	if (!ring)
		return -ENOENT;
	if (command == MEMSC_IOC_ENTER)
		result = memsc_enter(ring, &request.enter);
	else if (command == MEMSC_IOC_CANCEL)
		result = memsc_cancel(ring, request.other.value);
	else if (command == MEMSC_IOC_GROW)
		result = memsc_ring_grow(ring, request.other.value);
	else if (command == MEMSC_IOC_EVENTFD)
		result = memsc_notify_set_eventfd(ring, request.other.value);
	else if (command == MEMSC_IOC_COMPARE)
		result = has_owners_rights(ring);
	else
		result = hand_over(ring, command == MEMSC_IOC_RELEASE);
	memsc_ring_put(ring);
	return result;
}

long memsc_device_ioctl(struct file *device, unsigned int command, unsigned long value)
{
	void __user *argument = (void __user *)value;

	if (in_compat_syscall())
		return -ENOTTY;
	switch (command) {
	case MEMSC_IOC_INFO:
		return get_info(argument);
	case MEMSC_IOC_CREATE:
		return create(device, argument);
	case MEMSC_IOC_ENTER:
	case MEMSC_IOC_CANCEL:
	case MEMSC_IOC_GROW:
	case MEMSC_IOC_EVENTFD:
	case MEMSC_IOC_RELEASE:
	case MEMSC_IOC_ACQUIRE:
	case MEMSC_IOC_COMPARE:
		return act_on_ring(command, argument);
	case MEMSC_IOC_RETIRE:
		return memsc_retire();
	case MEMSC_IOC_MAKE_ROOM:
		return memsc_make_room();
	case MEMSC_IOC_ASK:
		return memsc_seccomp_answer(argument);
	case MEMSC_IOC_STAT:
		return memsc_stats_read(argument);
	case MEMSC_IOC_OPEN_PROGRAM:
		return memsc_program_open(argument);
	case MEMSC_IOC_GRANT:
		return memsc_grant(device, argument);
	case MEMSC_IOC_OPEN_METER:
		return memsc_meter_create();
	case MEMSC_IOC_LABEL:
		return memsc_meters_label(argument);
	default:
		return -ENOTTY;
	}
}
