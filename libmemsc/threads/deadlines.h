/* SPDX-License-Identifier: MIT */
/* A pairing heap of timers, with the earliest at its root. It needs no memory of its own. */
#ifndef MEMSC_DEADLINES_H
#define MEMSC_DEADLINES_H

#include "scheduler.h"

memsc_hidden void memsc_deadlines_add(struct timer **root, struct timer *timer, moment_t deadline);
memsc_hidden void memsc_deadlines_remove(struct timer **root, struct timer *timer);

#endif
