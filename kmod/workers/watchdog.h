/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool's watchdog looks at its workers from another CPU, for what they cannot notice while they
 * sleep or wait for their core: a real-time task there, a long silence, a limit, a change of user.
 */
#ifndef MEMSC_WATCHDOG_H
#define MEMSC_WATCHDOG_H

#include <linux/workqueue.h>

struct memsc_pool;

struct memsc_watchdog {
	struct delayed_work work;
	bool dozing; /* the next look is a second away; guarded by the pool's lock */
	unsigned long active_at; /* when a worker was last seen to have run, in jiffies */
	u64 charged_ns; /* of the pool's @scanned_ns */
};

int memsc_watchdogs_init(void);
void memsc_watchdogs_exit(void);

void memsc_watchdog_start(struct memsc_pool *pool);
void memsc_watchdog_alert(struct memsc_pool *pool);
void memsc_watchdog_stop(struct memsc_pool *pool);

#endif
