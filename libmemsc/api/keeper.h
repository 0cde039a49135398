/* SPDX-License-Identifier: MIT */
/*
 * A keeper: an idle thread that stands in for one that has released rings with calls, and exits before
 * they are acquired. It starts with that thread's rights, and loses whatever all threads give up, as by
 * setuid(). So the module still has a live thread to check the calls against.
 *
 * Like the fallback's threads, it would keep the process alive. So when the program has no thread
 * left, it acquires the rings and exits, which ends them.
 */
#ifndef MEMSC_API_KEEPER_H
#define MEMSC_API_KEEPER_H

#include "ring.h"

/* For a thread that is about to exit. Starts a keeper if it needs one. */
memsc_hidden void memsc_keeper_start(void);

#endif
