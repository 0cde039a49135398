/* SPDX-License-Identifier: MIT */
/*
 * Lets a dormant library count the reads and writes that glibc makes for stdio,
 * which pass no interposed function. Otherwise a program that makes no other
 * calls would never be reviewed.
 */
#ifndef MEMSC_PRELOAD_STREAMS_H
#define MEMSC_PRELOAD_STREAMS_H

#include "arch.h"

/* For the constructor, while there is one thread. */
memsc_hidden void streams_watch(void);

#endif
