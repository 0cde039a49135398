/* SPDX-License-Identifier: MIT */
/* Offers a system call to the router on behalf of an interposed function. */
#ifndef MEMSC_PRELOAD_OFFER_H
#define MEMSC_PRELOAD_OFFER_H

#include "arch.h"

/* From now on, the router hears of the end of each thread that has offered a call. */
memsc_hidden bool offer_start(void);

/* As memsc_route(), but a failure gives -1 and sets errno. */
memsc_hidden bool offer_call_unless(long nr, const long args[6], const volatile int *stop,
				    long *result);

static inline bool offer_call(long nr, const long args[6], long *result)
{
	return offer_call_unless(nr, args, 0, result);
}

#endif
