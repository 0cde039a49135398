/* SPDX-License-Identifier: GPL-2.0 */
/* MEMSC_IOC_ENTER, for every kind of ring. */
#ifndef MEMSC_ENTER_H
#define MEMSC_ENTER_H

#include "ring/ring.h"

int memsc_enter(struct memsc_kring *ring, const struct memsc_enter *enter);

#endif
