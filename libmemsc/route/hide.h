/* SPDX-License-Identifier: MIT */
/* Makes the device's descriptor look closed to the program. */
#ifndef MEMSC_HIDE_H
#define MEMSC_HIDE_H

#include "calls.h"
#include "device.h"

static inline bool memsc_is_device(long fd)
{
	return (int)fd == __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED) && (int)fd >= 0;
}

static inline bool memsc_names_device(unsigned int traits, const long args[6])
{
	return ((traits & MEMSC_T_FD0) && memsc_is_device(args[0])) ||
	       ((traits & MEMSC_T_FD1) && memsc_is_device(args[1])) ||
	       ((traits & MEMSC_T_FD2) && memsc_is_device(args[2]));
}

/* Makes such a call with a number that is never open in the device's place. */
memsc_hidden long memsc_hide_call(long nr, const long args[6]);

/* Makes a close_range call that spares the device. */
memsc_hidden long memsc_hide_close_range(const long args[6]);

/* Frees the number @fd for the program, if the device has it. */
memsc_hidden void memsc_hide_vacate(long fd);

#endif
