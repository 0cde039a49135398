/* SPDX-License-Identifier: MIT */
/* What /proc says of the calling thread. */
#ifndef MEMSC_STATUS_H
#define MEMSC_STATUS_H

#include "arch.h"

struct memsc_status {
	bool filtered; /* it may have a seccomp filter */
	unsigned long caught; /* bit n: signal n + 1 may have a handler */
};

memsc_hidden void memsc_status_read(struct memsc_status *status);

#endif
