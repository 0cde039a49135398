/* SPDX-License-Identifier: MIT */
/* io_uring for the benchmarks that give it the better of its two modes. */
#ifndef MEMSC_BENCH_URING_H
#define MEMSC_BENCH_URING_H

#include <string.h>

#include "sqpoll.h"

/* Runs @run with a default ring and, if there is a core for it, with SQPOLL. */
static inline void uring_each_mode(struct trial *trial, unsigned int entries,
				   void (*run)(struct trial *trial, struct io_uring *ring))
{
	/* What the manual advises for a ring with one thread; older kernels lack it. */
	const unsigned int tuned = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
	struct io_uring ring;
	int error = io_uring_queue_init(entries, &ring, tuned);

	if (error == -EINVAL)
		error = io_uring_queue_init(entries, &ring, 0);
	if (error)
		trial_skip(trial, "io_uring is not available: %s", strerror(-error));
	io_uring_register_ring_fd(&ring);
	run(trial, &ring);
	io_uring_queue_exit(&ring);

	if (machine.cpus < 2)
		return;
	sqpoll_init(trial, &ring, entries);
	run(trial, &ring);
	io_uring_queue_exit(&ring);
}

static inline struct io_uring_sqe *uring_request(struct io_uring *ring)
{
	struct io_uring_sqe *request;

	while (!(request = io_uring_get_sqe(ring)))
		io_uring_submit(ring);
	return request;
}

/* Submits what is queued, and waits until @count requests have completed. */
static inline void uring_await(struct io_uring *ring, unsigned int count)
{
	do {
		int result = io_uring_submit_and_wait(ring, count);

		if (result < 0 && result != -EINTR)
			die("io_uring_submit_and_wait: %s", strerror(-result));
	} while (io_uring_cq_ready(ring) < count);
}

#endif
