/* SPDX-License-Identifier: GPL-2.0 */
/* What a ring's owner traps for: to ring the doorbell, to sleep, and to cancel. */
#ifndef MEMSC_ENTER_H
#define MEMSC_ENTER_H

#include "ring/ring.h"

int memsc_enter(struct memsc_ring *ring, const struct memsc_enter *enter);
int memsc_cancel(struct memsc_ring *ring, unsigned int slot);

#endif
