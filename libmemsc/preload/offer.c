// SPDX-License-Identifier: MIT
#include "offer.h"

#include <errno.h>
#include <pthread.h>

#include "thread.h"

/* An old glibc lacks these, which must not keep the library from loading. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

static pthread_key_t exit_key;
static bool has_key;
static __thread bool exit_watched;

static void end_thread(void *thread)
{
	memsc_route_thread_exit(thread);
}

bool offer_start(void)
{
	has_key = !pthread_key_create(&exit_key, end_thread);
	return has_key;
}

bool offer_call_unless(long nr, const long args[6], const volatile int *stop, long *result)
{
	long raw;

	if (memsc_unlikely(!exit_watched) && has_key) {
		exit_watched = true;
		pthread_setspecific(exit_key, &preload_thread);
	}
	if (!memsc_route(&preload_thread, nr, args, stop, &raw))
		return false;
	if (memsc_failed(raw)) {
		errno = -raw;
		raw = -1;
	}
	*result = raw;
	return true;
}
