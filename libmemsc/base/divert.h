/* SPDX-License-Identifier: MIT */
/*
 * How the client of a service domain gets the calls that are not made by a rewritten glibc. It runs
 * with the router disabled.
 */
#ifndef MEMSC_DIVERT_H
#define MEMSC_DIVERT_H

#include <stdbool.h>

/* The most calls in a batch. */
#define MEMSC_DIVERT_BATCH 64

struct memsc_entry;

/* The C library's trap for a cancellation point, which tests @stop. */
typedef long memsc_stoppable_trap(const volatile int *stop, long nr, long a0, long a1, long a2,
				  long a3, long a4, long a5);

struct memsc_diverter {
	/* Has the contract of memsc_route(). @trap goes with @stop. */
	bool (*call)(long nr, const long args[6], const volatile int *stop,
		     memsc_stoppable_trap *trap, long *result);
	/*
	 * For a clone that is made from assembly code. Returns -errno if it is to fail, or 1 if both
	 * sides must pass its result to @after_clone before they do anything else, or else 0.
	 */
	long (*before_clone)(unsigned long flags);
	void (*after_clone)(long result);
	/*
	 * Makes the first few of @count ordered calls together, waiting for no other party, and returns
	 * how many. Each gets its result and becomes MEMSC_DONE. The last stays as it was if it is a
	 * send that has yet to be finished; its result is then the bytes so far.
	 */
	unsigned int (*batch)(struct memsc_entry *calls, unsigned int count);
};

/* The client's path, from which a static program loads it. */
#define MEMSC_CLIENT_VARIABLE "MEMSC_DOMAIN_CLIENT"
/* The type of such a program's ELF note. It must change if these interfaces do. */
#define MEMSC_NOTE_LOADS_CLIENT 2

/* The client's entry point. Its thread-local storage starts @storage bytes below each thread pointer. */
typedef const struct memsc_diverter *memsc_client_entry(char **envp, unsigned long storage);

#pragma GCC visibility push(default)

/* Exported by the patched musl, which offers it every call once it is set. */
extern const struct memsc_diverter *__memsc_diverter;

/* For libmemsc. The client exports it, and in a static program it is another name of the above. */
extern __attribute__((__weak__)) const struct memsc_diverter *memsc_domain_client;

#pragma GCC visibility pop

static inline bool memsc_in_domain(void)
{
	return &memsc_domain_client && memsc_domain_client;
}

#endif
