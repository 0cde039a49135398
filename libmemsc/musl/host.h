/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_HOST_H
#define MEMSC_HOST_H

#include "pthread_impl.h"
#include "route.h"

_Static_assert(sizeof(struct memsc_thread) <= MEMSC_THREAD_WORDS * sizeof(long),
	       "raise MEMSC_THREAD_WORDS");

static inline struct memsc_thread *this_thread(void)
{
	return (struct memsc_thread *)__pthread_self()->memsc;
}

#endif
