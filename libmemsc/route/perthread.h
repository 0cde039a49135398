/* SPDX-License-Identifier: MIT */
/* The router's state for each thread. */
#ifndef MEMSC_PERTHREAD_H
#define MEMSC_PERTHREAD_H

#include "client.h"

/* For a large variable that most programs never touch; see the preload library's layout.ld. */
#define memsc_seldom_used __attribute__((section(".bss.seldom")))

/* Orders the thread's accesses as seen by its own signal handlers. */
#define memsc_signal_fence() __asm__ __volatile__("" ::: "memory")

struct memsc_inflight;

/* What a thread does with a transparent call. */
enum memsc_mode {
	MEMSC_MODE_TRAP,
	MEMSC_MODE_SLEEP, /* forwards it unless it blocks, and sleeps if it takes long */
	MEMSC_MODE_SPIN, /* forwards it even if it blocks, and never sleeps */
};

/*
 * A bit of @suspended, for a thread whose clone() child runs beside it with the same TLS. The
 * router cannot tell the two apart, so both only trap.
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
	unsigned int shard; /* of the statistics */
	unsigned int holder; /* its number among the threads that defer sends */
	bool forwards; /* it has a ring, or is to get another */
	/* The calls in a row that have bounced for their context, and @until_review at the last. */
	unsigned char context_bounces;
	short last_context_bounce;
	struct memsc_inflight *volatile inflight;
	struct memsc_client ring;
};

/* Supplied by the host. It is called from signal handlers. */
memsc_hidden struct memsc_thread *memsc_host_thread(void);

#endif
