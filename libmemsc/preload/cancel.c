// SPDX-License-Identifier: MIT
#include "cancel.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "gate.h"
#include "handlers.h"
#include "lookup.h"
#include "offer.h"
#include "signals.h"

/* An old glibc lacks these, which must not keep the library from loading. */
#pragma weak pthread_join
#pragma weak pthread_once
#pragma weak pthread_testcancel
#pragma weak sem_init
#pragma weak sem_wait

static int (*libc_cancel)(pthread_t thread);

/*
 * From 2.41 on, a call that has had an effect returns, and glibc signals the
 * thread whatever its type of cancellation.
 */
static bool spares_results;
/* Set before that signal is sent. glibc's own flag is out of reach. */
static __thread volatile int requested;

void cancel_start(void)
{
	spares_results = lookup_in(lookup_libc(), "sched_setattr", "GLIBC_2.41");
}

/* If the call is not made here, glibc's own wrapper acts on the request. */
static bool offer_deferred(long nr, const long args[6], long *result)
{
	pthread_testcancel();
	if (!offer_call_unless(nr, args, &requested, result))
		return false;
	if (*result == -1 && errno == EINTR)
		pthread_testcancel();
	return true;
}

/* Allows cancellation at any point of the call, as glibc's own wrappers did until 2.41. */
static bool offer_asynchronous(long nr, const long args[6], long *result)
{
	bool done;
	int type;

	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	done = offer_call(nr, args, result);
	pthread_setcanceltype(type, NULL);
	return done;
}

bool cancel_offer(long nr, const long args[6], long *result)
{
	return spares_results ? offer_deferred(nr, args, result) :
				offer_asynchronous(nr, args, result);
}

/* Static thread-local storage lies at the same distance from every pthread_t. */
static volatile int *request_of(pthread_t thread)
{
	return (volatile int *)(thread + ((uintptr_t)&requested - pthread_self()));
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
	typeof(pthread_create) *create = lookup_next("pthread_create", GLIBC_BASE);
	unsigned long programs = ~(1UL << (SIGCANCEL - 1) | 1UL << (SIGSETXID - 1)), mask;
	pthread_t thread;
	sem_t semaphore;
	int state, error;

	sem_init(&semaphore, 0, 0);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	/* It must take none of the program's signals. An old glibc would not unblock its own. */
	memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &programs, &mask, sizeof(mask));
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
	static bool decided;
	bool inside;

	/* A thread that cancels itself needs no signal. */
	if (pthread_equal(call->args[0], pthread_self()))
		return false;
	__atomic_store_n(request_of(call->args[0]), 1, __ATOMIC_SEQ_CST);
	inside = memsc_gate_enter();
	if (!inside || memsc_filter_present()) {
		if (inside)
			memsc_gate_leave();
		/* Behind a filter a new thread could be fatal, so forwarding ends instead. */
		if (__atomic_exchange_n(&decided, true, __ATOMIC_SEQ_CST))
			return false;
		if (inside)
			memsc_gate_drain();
		else
			memsc_gate_close(false);
		return false;
	}
	__atomic_store_n(&decided, true, __ATOMIC_SEQ_CST);
	__atomic_store_n(&libc_cancel, next, __ATOMIC_RELAXED);
	pthread_once(&once, adopt_handler);
	memsc_gate_leave();
	return false;
}
