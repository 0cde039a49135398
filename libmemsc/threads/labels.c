// SPDX-License-Identifier: MIT
#include "labels.h"

#include "device.h"
#include "memsc_meter_abi.h"

/* In a ring's @metered, where the module announces a new meter with 1. */
#define STILL_METERED 2

/* @fiber may be null. Returns the number of meters that follow the carrier, or -errno. */
static long label(int carrier, const struct memsc_fiber *fiber)
{
	struct memsc_label request = { .carrier = carrier };

	/* A seccomp filter may be on its way, or there already. */
	if (read_once(memsc_scheduler.closing))
		return 0;
	if (fiber && !fiber->is_scheduler) {
		request.tid = read_once(fiber->tid);
		__builtin_memcpy(request.name, fiber->name, sizeof(request.name));
	}
	return memsc_device_ioctl(MEMSC_IOC_LABEL, &request);
}

void memsc_labels_switch(const struct memsc_fiber *from, const struct memsc_fiber *to)
{
	/* A fiber that was born with a kernel thread has that thread's id, and needs no label. */
	if (from->fully_bound || to->fully_bound)
		return;
	label(0, to);
}

void memsc_labels_spare(int tid)
{
	if (read_once(memsc_scheduler.metered))
		label(tid, NULL);
}

void memsc_labels_rename(const struct memsc_fiber *fiber)
{
	int carrier = read_once(fiber->kernel_tid);

	/* A detached fiber's next label has the name. */
	if (read_once(memsc_scheduler.metered) && carrier &&
	    !(read_once(fiber->state) & FIBER_DETACHED))
		label(carrier, fiber);
}

/* Labels the carriers that will not switch soon, as they are idle or their fibers compute. */
static void label_carriers(void)
{
	/* With this lock, a new fiber has its final id. */
	mutex_lock(&memsc_scheduler.table_lock);
	mutex_lock(&memsc_scheduler.carriers_lock);
	for_each_carrier(carrier) {
		const struct memsc_fiber *fiber = read_once(carrier->fiber);
		bool attached = fiber && read_once(fiber->carrier) == carrier &&
				!(read_once(fiber->state) & FIBER_DETACHED);
		/* As the main thread's carrier has, and that of a fiber that was born with one. */
		bool has_threads_id = carrier->tid == memsc_scheduler.pid ||
				      (fiber && read_once(fiber->tid) == carrier->tid);

		if (!has_threads_id)
			label(carrier->tid, attached ? fiber : NULL);
	}
	mutex_unlock(&memsc_scheduler.carriers_lock);
	mutex_unlock(&memsc_scheduler.table_lock);
}

void memsc_labels_sleep_on(unsigned int *word, unsigned int value)
{
	const unsigned int flags = FUTEX_32 | FUTEX_PRIVATE_FLAG;
	struct futex_waitv words[] = {
		{ .val = value, .uaddr = (uintptr_t)word, .flags = flags },
		{ .val = memsc_scheduler.metered ? STILL_METERED : 0,
		  .uaddr = (uintptr_t)metered_flag(),
		  .flags = flags },
	};

	memsc_trap(__NR_futex_waitv, words, 2, 0, 0, 0);
}

void memsc_labels_review(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	__u32 *flag = metered_flag();
	bool is_new = exchange(*flag, 0) != STILL_METERED;
	bool metered = label(0, NULL) > 0;
	__u32 clear = 0;

	write_once(scheduler->metered, metered);
	write_once(scheduler->plain_switches, scheduler->has_fsgsbase && !metered);
	if (!metered)
		return;
	compare_exchange(*flag, &clear, STILL_METERED);
	if (is_new)
		label_carriers();
}
