// SPDX-License-Identifier: MIT
#include "cancel.h"

#include <pthread.h>
#include <semaphore.h>

#include "gate.h"
#include "interpose.h"
#include "lookup.h"
#include "handlers.h"
#include "signals.h"

/* An old glibc lacks these, which must not keep the library from loading. */
#pragma weak pthread_join
#pragma weak pthread_once
#pragma weak sem_init
#pragma weak sem_wait

static int (*libc_cancel)(pthread_t thread);

/* glibc's own wrappers did the same until 2.41. */
bool cancel_offer(long nr, const long args[6], long *result)
{
	bool done;
	int type;

	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	done = interpose_offer(nr, args, result);
	pthread_setcanceltype(type, NULL);
	return done;
}

static void *await_cancellation(void *never_posted)
{
	for (;;)
		sem_wait(never_posted);
	return NULL;
}

/*
 * The handler that cancels must pass the router like any other, or it would
 * unwind a thread whose call is in flight. glibc installs it out of sight, just
 * before its first use, so that first use is on a thread made for the purpose.
 */
static void adopt_handler(void)
{
	typeof(pthread_create) *create = lookup_next("pthread_create", "GLIBC_2.34");
	unsigned long all = ~0UL, mask;
	pthread_t thread;
	sem_t semaphore;
	int state, error;

	sem_init(&semaphore, 0, 0);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	/* It must take none of the program's signals. glibc unblocks its own. */
	memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(all));
	error = create(&thread, NULL, await_cancellation, &semaphore);
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
	if (!error) {
		libc_cancel(thread);
		pthread_join(thread, NULL);
	}
	memsc_signals_adopt(1UL << (SIGCANCEL - 1));
	pthread_setcancelstate(state, NULL);
}

SYMBOL_HANDLER(cancel_thread)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	/* That happens without a signal. */
	if (pthread_equal(call->args[0], pthread_self()))
		return false;
	/* Behind a filter nothing is posted, and a new thread could be fatal. */
	if (!memsc_gate_enter())
		return false;
	__atomic_store_n(&libc_cancel, next, __ATOMIC_RELAXED);
	pthread_once(&once, adopt_handler);
	memsc_gate_leave();
	return false;
}
