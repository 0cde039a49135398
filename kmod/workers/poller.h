/* SPDX-License-Identifier: GPL-2.0 */
/* The first idle tier: a worker that polls the rings that were active lately. */
#ifndef MEMSC_POLLER_H
#define MEMSC_POLLER_H

#include <linux/bitmap.h>

#include "memsc_abi.h"
#include "pool/window.h"

#define MEMSC_HOT_RINGS 32

struct memsc_worker;

struct memsc_hot_ring {
	struct memsc_ring *ring; /* with a reference */
	u64 active_at; /* 0 if since the clock was last read */
};

/* Passes from one poller to the next. */
struct memsc_hot_set {
	unsigned int count;
	bool backlog; /* @announced may have bits */
	struct memsc_hot_ring rings[MEMSC_HOT_RINGS];
	DECLARE_BITMAP(announced, MEMSC_BOARD_RINGS); /* taken off the board, but not yet hot */
	unsigned int next_announced;
	unsigned int resume_at; /* in @rings, after a round was cut short */
	u64 quiet_since; /* or 0; so that a poller that is often preempted still runs out of time */
	u64 followed_at; /* when the owners of @rings were last looked at */
	struct memsc_window window;
};

enum memsc_poll_end {
	MEMSC_POLL_AGAIN, /* the worker has something else to see to */
	MEMSC_POLL_QUIET, /* every ring is cold */
	MEMSC_POLL_CROWDED, /* likewise, but early: another task wants the core */
};

enum memsc_poll_end memsc_poll(struct memsc_worker *worker);
void memsc_hot_set_clear(struct memsc_hot_set *hot);

#endif
