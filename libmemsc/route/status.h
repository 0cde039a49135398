/* SPDX-License-Identifier: MIT */
/* What /proc says of the calling thread. */
#ifndef MEMSC_STATUS_H
#define MEMSC_STATUS_H

#include "arch.h"

struct memsc_status {
	long filters; /* its number of seccomp filters, or -1 if that is not known */
	unsigned long caught; /* bit n: signal n + 1 may have a handler */
};

memsc_hidden struct memsc_status memsc_status_read(void);

#endif
