/* SPDX-License-Identifier: MIT */
/* The peer: io_uring, which is given the best of its modes. */
#ifndef MEMSC_BENCH_URING_H
#define MEMSC_BENCH_URING_H

#include <liburing.h>
#include <string.h>

#include "bench.h"

/*
 * Runs @run with a default ring and, if there is a core for it, with SQPOLL on the core that
 * memsc's workers use. Skips the trial where io_uring is not available.
 */
void uring_each_mode(struct trial *trial, unsigned int entries,
		     void (*run)(struct trial *trial, struct io_uring *ring));

/*
 * The same for calls on files, which helper threads can spread over several dedicated cores. There it
 * also tries IOSQE_ASYNC, with and without a limit of one helper for each core. @run gives its requests
 * uring_file_flags.
 */
void uring_each_file_mode(struct trial *trial, unsigned int entries,
			  void (*run)(struct trial *trial, struct io_uring *ring));
extern unsigned int uring_file_flags;

/* Makes a ring with SQPOLL for each dedicated core, and pins the caller. Returns their number. */
int uring_ring_per_core(struct trial *trial, unsigned int entries, struct io_uring **rings);

/*
 * Times batches of requests, each made by @prepare from its place in the batch, and each expected
 * to give @wanted. They are divided among the @count rings. With SQPOLL it tries both spinning for
 * completions and sleeping for them.
 */
void uring_time_batches(struct trial *trial, struct io_uring *rings, int count, long batch,
			void (*prepare)(struct io_uring_sqe *request, long index), int wanted);

/* Skips the trial if io_uring would hand each read of this cached file to a second thread. */
void uring_require_inline_reads(struct trial *trial, const char *path);

/*
 * Registers an empty ring of @count buffers for multishot receives, as group 0. Null if the kernel
 * has no multishot receives.
 */
struct io_uring_buf_ring *uring_buffer_ring(struct io_uring *ring, unsigned int count);

/* Unpinned, because io_uring's helper threads would inherit the one CPU. */
#define VARIANT_URING (VARIANT_NATIVE | VARIANT_UNPINNED)
#define VARIANT_URINGS (VARIANT_URING | VARIANT_TWO_CPUS)

static inline struct io_uring_sqe *uring_request(struct io_uring *ring)
{
	struct io_uring_sqe *request;

	/* With SQPOLL, completions may come before their requests' slots are given back. */
	while (!(request = io_uring_get_sqe(ring)))
		io_uring_submit(ring);
	return request;
}

/* Submits what is queued, and waits until @count requests have completed. */
static inline void uring_await(struct io_uring *ring, unsigned int count)
{
	/* With SQPOLL, the count that this returns is not reliable. */
	do {
		int result = io_uring_submit_and_wait(ring, count);

		if (result < 0 && result != -EINTR)
			die("io_uring_submit_and_wait: %s", strerror(-result));
	} while (io_uring_cq_ready(ring) < count);
}

#endif
