/* SPDX-License-Identifier: GPL-2.0 */
/* The owner's sleep on a transparent call, which must meet signals as the call's own sleep would. */
#ifndef MEMSC_TRANSPARENT_H
#define MEMSC_TRANSPARENT_H

#include "ring/ring.h"

int memsc_transparent_sleep(struct memsc_kring *ring, unsigned int flags, unsigned int slot,
			    ktime_t *deadline);

#endif
