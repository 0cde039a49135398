// SPDX-License-Identifier: MIT
#include "uring.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

/* SQPOLL's idle time: far longer than a trial, so that its thread never needs waking. */
#define IDLE_MS 2000

static void run_with(struct trial *trial, struct io_uring *ring,
		     void (*run)(struct trial *trial, struct io_uring *ring))
{
	/* This only makes entering cheaper, and older kernels lack it. */
	io_uring_register_ring_fd(ring);
	run(trial, ring);
	io_uring_queue_exit(ring);
}

void uring_each_mode(struct trial *trial, unsigned int entries,
		     void (*run)(struct trial *trial, struct io_uring *ring))
{
	/* What io_uring's manual advises for a ring with one thread; older kernels lack it. */
	const unsigned int tuned = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
	struct io_uring_params polled = {
		.flags = IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF,
		.sq_thread_cpu = machine.worker_cpu,
		.sq_thread_idle = IDLE_MS,
	};
	struct io_uring ring;
	int error = io_uring_queue_init(entries, &ring, tuned);

	if (error == -EINVAL)
		error = io_uring_queue_init(entries, &ring, 0);
	if (error)
		trial_skip(trial, "io_uring is not available: %s", strerror(-error));
	run_with(trial, &ring, run);

	if (machine.cpus < 2)
		return;
	error = io_uring_queue_init_params(entries, &ring, &polled);
	if (error)
		trial_skip(trial, "io_uring with SQPOLL is not available: %s", strerror(-error));
	run_with(trial, &ring, run);
}

static void spin_for(struct io_uring *ring, unsigned int count)
{
	int result = io_uring_submit(ring);

	if (result < 0)
		die("io_uring_submit: %s", strerror(-result));
	while (io_uring_cq_ready(ring) < count)
		;
}

static void complete(struct io_uring *ring, unsigned int batch, bool spin, int wanted)
{
	struct io_uring_cqe *completion;
	unsigned int head;

	if (spin)
		spin_for(ring, batch);
	else
		uring_await(ring, batch);
	io_uring_for_each_cqe(ring, head, completion)
		bench_expect("an io_uring request", completion->res, wanted);
	io_uring_cq_advance(ring, batch);
}

void uring_time_batches(struct trial *trial, struct io_uring *ring, long batch,
			void (*prepare)(struct io_uring_sqe *request, long index), int wanted)
{
	bool polled = ring->flags & IORING_SETUP_SQPOLL;

	/* The caller must not spin on the polling thread's core. */
	if (polled)
		bench_pin(machine.caller_cpu);
	for (int spin = 0; spin <= polled; spin++) {
		long count;

		while ((count = trial_next(trial, batch))) {
			for (; count; count -= batch) {
				for (long i = 0; i < batch; i++)
					prepare(uring_request(ring), i);
				complete(ring, batch, spin, wanted);
			}
		}
	}
}

void uring_require_inline_reads(struct trial *trial, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char byte;

	if (fd < 0)
		die_errno("%s", path);
	if (preadv2(fd, &(struct iovec){ &byte, 1 }, 1, 0, RWF_NOWAIT) < 0 && errno == EOPNOTSUPP)
		trial_skip(
			trial,
			"io_uring would read on a second thread; set TMPDIR to a directory on ext4");
	close(fd);
}

static bool has_multishot_receives(struct io_uring *ring)
{
	struct io_uring_probe *probe = allocated(io_uring_get_probe_ring(ring));
	/* Multishot receives cannot be probed for, but came in the same release as SEND_ZC. */
	bool found = io_uring_opcode_supported(probe, IORING_OP_SEND_ZC);

	io_uring_free_probe(probe);
	return found;
}

struct io_uring_buf_ring *uring_buffer_ring(struct io_uring *ring, unsigned int count)
{
	struct io_uring_buf_reg registration = { .ring_entries = count };
	struct io_uring_buf_ring *buffers;

	if (!has_multishot_receives(ring))
		return NULL;
	buffers = bench_shared(count * sizeof(struct io_uring_buf));
	registration.ring_addr = (uintptr_t)buffers;
	bench_expect("io_uring_register_buf_ring",
		     io_uring_register_buf_ring(ring, &registration, 0), 0);
	return buffers;
}
