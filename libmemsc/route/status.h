/* SPDX-License-Identifier: MIT */
/* What the router must know about a thread before it touches the device. */
#ifndef MEMSC_STATUS_H
#define MEMSC_STATUS_H

#include "arch.h"

struct memsc_status {
	bool filtered; /* by seccomp */
	bool traced;
	bool alone; /* it is known to be its process's only thread */
	unsigned long caught; /* bit n: signal n + 1 may have a handler */
};

memsc_hidden void memsc_status_read(struct memsc_status *status);

#endif
