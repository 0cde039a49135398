/* SPDX-License-Identifier: GPL-2.0 */
/* MEMSC_IOC_CANCEL, for every kind of ring. */
#ifndef MEMSC_CANCEL_H
#define MEMSC_CANCEL_H

#include "ring/ring.h"

int memsc_cancel(struct memsc_kring *ring, unsigned int slot);

#endif
