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

#define MEMSC_FD_HINTS 16

struct memsc_flight;

/* Remembers a descriptor whose calls bounce. */
struct memsc_hint {
	int fd;
	unsigned short traits; /* of the calls that do */
	unsigned char rest; /* such calls until the next try */
	unsigned char span; /* what @rest started from */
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
	/* The rest is the router's own. */
	unsigned int rest; /* calls to trap before forwarding again */
	unsigned int rest_reason;
	unsigned int next_rest;
	unsigned int credit;
	unsigned int shard;
	struct memsc_flight *volatile flight;
	struct memsc_client ring;
	struct memsc_hint hints[MEMSC_FD_HINTS];
};

/* Supplied by the host. It is called from signal handlers. */
memsc_hidden struct memsc_thread *memsc_host_thread(void);

/* Until this is true, a host must trap without calling memsc_route(). */
extern memsc_hidden bool memsc_routing;

/* The program is setuid or the like: ignore the environment and only trap. */
#define MEMSC_HOST_SECURE (1U << 0)
/* Signal handlers may have been installed before the router was. */
#define MEMSC_HOST_LATE (1U << 1)

/*
 * Reads the MEMSC_* variables, once thread-local storage works. With the
 * defaults this makes no system call. A bad value, or MEMSC_REQUIRE where
 * memsc cannot serve, ends the process with a message.
 */
memsc_hidden void memsc_route_init(char **envp, unsigned int host_flags);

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
 * or clone3 itself.
 */
memsc_hidden bool memsc_route(struct memsc_thread *thread, long nr, const long args[6],
			      const volatile int *stop, long *result);

/* For a host that makes a thread without offering the clone to the router. */
memsc_hidden void memsc_route_before_thread(struct memsc_thread *thread);

/* For a host whose thread ends without offering the exit to the router. */
memsc_hidden void memsc_route_thread_exit(struct memsc_thread *thread);

#endif
