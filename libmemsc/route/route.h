/* SPDX-License-Identifier: MIT */
/*
 * The router: decides for each system call of an unmodified program whether it
 * goes through the ring. This is all that its hosts, the patched musl and the
 * preload library, need to know. It is freestanding, signal-safe, uses no
 * vector registers in the preload library, and never touches errno.
 */
#ifndef MEMSC_ROUTE_H
#define MEMSC_ROUTE_H

#include "client.h"

/* For a large variable that most programs never touch; see the preload library's layout.ld. */
#define memsc_seldom_used __attribute__((section(".bss.seldom")))

struct memsc_inflight;

/* What a thread does with a transparent call. */
enum memsc_mode {
	MEMSC_MODE_TRAP,
	MEMSC_MODE_SLEEP, /* forwards it unless it blocks, and sleeps if it takes long */
	MEMSC_MODE_SPIN, /* forwards it even if it blocks, and never sleeps */
};

/*
 * A bit of @suspended, for a thread whose child runs beside it on the same
 * state. The router cannot tell the two apart, so both only trap.
 */
#define MEMSC_SHARED_FOR_GOOD (1U << 31)

/* One for each thread, kept by the host and zero at the thread's start. */
struct memsc_thread {
	/*
	 * While this is nonzero the thread only traps and changes no state. A
	 * host raises it around a vfork, whose child shares this structure.
	 * Assembly code relies on it being first.
	 */
	unsigned int suspended;
	/*
	 * The calls to trap before the thread is reviewed. The fast-path test counts
	 * it down past zero. Assembly code relies on it being an int.
	 */
	int backoff;
	/* The rest is the router's own. */
	int next_backoff;
	unsigned int backoff_reason;
	int until_review; /* calls, in a thread that forwards */
	enum memsc_mode mode;
	unsigned int shard;
	unsigned int holder; /* its number among those that defer sends */
	bool forwards; /* it has a ring, or is to get another */
	/* The calls in a row that no worker has fitted, and @until_review at the last. */
	unsigned char context_bounces;
	short last_context_bounce;
	struct memsc_inflight *volatile inflight;
	struct memsc_client ring;
};

/* Supplied by the host. It is called from signal handlers. */
memsc_hidden struct memsc_thread *memsc_host_thread(void);

/* Until this is true, a host must trap without calling memsc_route(). */
extern memsc_hidden bool memsc_routing;

/*
 * Reads the MEMSC_* variables, once thread-local storage works. With the
 * defaults its only system calls read the list of isolated CPUs. A bad value, or
 * MEMSC_REQUIRE where memsc cannot serve, ends the process with a message. A
 * host must not call this in a program that is setuid or the like.
 */
memsc_hidden void memsc_route_init(char **envp);

/*
 * Offers a call to the router. If it returns true the call has been made, and
 * its raw value is in @result. If false, the host must trap. That includes a
 * call that a signal handler interrupted and that should now restart, so the
 * host's own trap path deals with cancellation.
 *
 * @stop may be null. Otherwise the call is not started if *@stop is nonzero,
 * with no race against a signal handler that is sent after setting it.
 *
 * Hosts must offer every call with MEMSC_T_HOOK. The router never makes clone
 * or clone3 itself. Any other call may first try the fast-path test in fastpath.h.
 */
memsc_hidden bool memsc_route(struct memsc_thread *thread, long nr, const long args[6],
			      const volatile int *stop, long *result);

/* For a host that makes a clone call without offering it to the router. */
memsc_hidden void memsc_route_before_clone(struct memsc_thread *thread, unsigned long flags);

/* For a host whose thread ends without offering the exit to the router. */
memsc_hidden void memsc_route_thread_exit(struct memsc_thread *thread);

#endif
