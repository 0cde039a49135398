/* SPDX-License-Identifier: GPL-2.0 */
/* The first idle tier: a worker that polls the rings that were active lately. */
#ifndef MEMSC_POLLER_H
#define MEMSC_POLLER_H

#include "pool/pool.h"

enum memsc_poll_end {
	MEMSC_POLL_AGAIN, /* the worker has something else to see to */
	MEMSC_POLL_QUIET, /* every ring is cold */
	MEMSC_POLL_CROWDED, /* likewise, but early: another task wants the core */
};

enum memsc_poll_end memsc_poll(struct memsc_worker *worker);

#endif
