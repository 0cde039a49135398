/* SPDX-License-Identifier: MIT */
/*
 * The router: decides for each system call of an unmodified program whether it
 * goes through the ring. Its hosts are the patched musl and the
 * preload library. It is freestanding, signal-safe, uses no
 * vector registers in the preload library, and never touches errno.
 */
#ifndef MEMSC_ROUTE_H
#define MEMSC_ROUTE_H

#include "hooks.h"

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

#endif
