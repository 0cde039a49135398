/* SPDX-License-Identifier: MIT */
/* The peer: io_uring with its polling thread on the core that memsc's workers use. */
#ifndef MEMSC_BENCH_SQPOLL_H
#define MEMSC_BENCH_SQPOLL_H

#include <liburing.h>

#include "bench.h"

/* Skips the trial where io_uring is not available. */
void sqpoll_init(struct trial *trial, struct io_uring *ring, unsigned int entries);

/*
 * Times batches of requests, each made by @prepare from its place in the batch, and each expected
 * to give @wanted. The time is the better of spinning for completions and sleeping for them.
 */
void sqpoll_time(struct trial *trial, struct io_uring *ring, long batch,
		 void (*prepare)(struct io_uring_sqe *request, long index), int wanted);

#endif
