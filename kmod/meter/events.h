/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A meter's perf events. The module opens none: it reads only those that the meter's user has opened,
 * and follows only the threads that have them. So perf decides who may watch whom, and a thread that
 * loses its events, as in a set-user-ID program, is followed no more.
 */
#ifndef MEMSC_METER_EVENTS_H
#define MEMSC_METER_EVENTS_H

#include "hash.h"

int memsc_events_add(struct memsc_hash *table, int fd, unsigned int column);
bool memsc_events_scan(struct memsc_hash *table, struct task_struct *task, u64 *counts);

static inline bool memsc_events_follow(struct memsc_hash *table, struct task_struct *task)
{
	return memsc_events_scan(table, task, NULL);
}

#endif
