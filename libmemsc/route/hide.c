// SPDX-License-Identifier: MIT
#include "hide.h"

#include <linux/close_range.h>

#include "gate.h"

#define NEVER_OPEN 0x7fffffff

long memsc_hide_call(long nr, const long args[6])
{
	unsigned int traits = memsc_traits(nr);
	long first[3];

	for (int i = 0; i < 3; i++) {
		bool is_fd = traits & (MEMSC_T_FD0 << i);

		first[i] = is_fd && memsc_is_device(args[i]) ? NEVER_OPEN : args[i];
	}
	return memsc_trap6(nr, first[0], first[1], first[2], args[3], args[4], args[5]);
}

long memsc_hide_close_range(const long args[6])
{
	unsigned int device = __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED);
	unsigned int first = args[0], last = args[1], flags = args[2];
	long result;

	if ((int)device < 0 || device < first || device > last || (flags & CLOSE_RANGE_CLOEXEC))
		return memsc_trap(__NR_close_range, first, last, flags);
	/* An empty range is an error, but the flags must still have their say. */
	if (first < device)
		result = memsc_trap(__NR_close_range, first, device - 1, flags);
	else
		result = memsc_trap(__NR_close_range, NEVER_OPEN, NEVER_OPEN, flags);
	if (!result && device < last)
		result = memsc_trap(__NR_close_range, device + 1, last, flags);
	return result;
}

void memsc_hide_vacate(long fd)
{
	unsigned long mask;

	if (!memsc_is_device(fd))
		return;
	if (memsc_gate_enter_masked(&mask)) {
		memsc_device_move();
		memsc_gate_leave_masked(mask);
	} else {
		/* Nothing will use it again, so the program may overwrite it. */
		__atomic_store_n(&memsc_device_fd, -1, __ATOMIC_RELAXED);
	}
}
