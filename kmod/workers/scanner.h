/* SPDX-License-Identifier: GPL-2.0 */
/* The second idle tier: a thread on each dedicated core that watches for sleeping pools. */
#ifndef MEMSC_SCANNER_H
#define MEMSC_SCANNER_H

#include "pool/pool.h"

int memsc_scanners_start(void);
void memsc_scanners_stop(void);
void memsc_scanner_watch(struct memsc_pool *pool);
void memsc_scanner_mark_starved(int cpu);
bool memsc_scanner_is_running(int cpu);

#endif
