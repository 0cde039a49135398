// SPDX-License-Identifier: MIT
#include "sqpoll.h"

#include <string.h>

/* As in the manual's example: far longer than a trial, so that the thread never needs waking. */
#define IDLE_MS 2000

void sqpoll_init(struct trial *trial, struct io_uring *ring, unsigned int entries)
{
	struct io_uring_params parameters = {
		.flags = IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF,
		.sq_thread_cpu = machine.worker_cpu,
		.sq_thread_idle = IDLE_MS,
	};
	int error = io_uring_queue_init_params(entries, ring, &parameters);

	if (error)
		trial_skip(trial, "io_uring with SQPOLL is not available: %s", strerror(-error));
	/* This only makes waiting cheaper, and older kernels lack it. */
	io_uring_register_ring_fd(ring);
}

static void complete(struct io_uring *ring, unsigned int batch, bool spin, int wanted)
{
	struct io_uring_cqe *completion;
	unsigned int head;

	/* With SQPOLL, the count that these return is not reliable. */
	do {
		int result = spin ? io_uring_submit(ring) : io_uring_submit_and_wait(ring, batch);

		if (result < 0 && result != -EINTR)
			die("io_uring_submit: %s", strerror(-result));
		while (spin && io_uring_cq_ready(ring) < batch)
			;
	} while (io_uring_cq_ready(ring) < batch);

	io_uring_for_each_cqe(ring, head, completion)
		bench_expect("an io_uring request", completion->res, wanted);
	io_uring_cq_advance(ring, batch);
}

static struct io_uring_sqe *next_request(struct io_uring *ring)
{
	struct io_uring_sqe *request;

	/* The kernel may post completions before it gives their requests' slots back. */
	while (!(request = io_uring_get_sqe(ring)))
		;
	return request;
}

void sqpoll_time(struct trial *trial, struct io_uring *ring, long batch,
		 void (*prepare)(struct io_uring_sqe *request, long index), int wanted)
{
	for (int spin = 0; spin < 2; spin++) {
		long count;

		while ((count = trial_next(trial, batch))) {
			for (; count; count -= batch) {
				for (long i = 0; i < batch; i++)
					prepare(next_request(ring), i);
				complete(ring, batch, spin, wanted);
			}
		}
	}
}
