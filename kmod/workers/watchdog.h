/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool's watchdog looks at its workers from another CPU, for what they cannot notice while they
 * sleep or wait for their core: a real-time task there, a long silence, a limit, a change of user.
 */
#ifndef MEMSC_WATCHDOG_H
#define MEMSC_WATCHDOG_H

#include "pool/pool.h"

void memsc_watchdog_start(struct memsc_pool *pool);
void memsc_watchdog_stop(struct memsc_pool *pool);

#endif
