/* SPDX-License-Identifier: GPL-2.0 */
/* MEMSC_IOC_STAT: adds up the counts of a process's rings and workers. */
#ifndef MEMSC_STAT_H
#define MEMSC_STAT_H

#include "memsc_abi.h"

long memsc_stats_read(struct memsc_stat __user *argument);

#endif
