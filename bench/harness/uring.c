// SPDX-License-Identifier: MIT
#include "uring.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "placement.h"

/* SQPOLL's idle time: far longer than a trial, so that its thread never needs waking. */
#define IDLE_MS 2000

unsigned int uring_file_flags;
static unsigned int max_helpers; /* 0 is io_uring's default */

/* Helper threads get the cores that memsc's caller and workers have together. */
static void confine_helpers(struct io_uring *ring)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(machine.caller_cpu, &cpus);
	for (int i = 0; i < placement.dedicated_count; i++)
		CPU_SET(placement.dedicated[i], &cpus);
	io_uring_register_iowq_aff(ring, sizeof(cpus), &cpus);
	io_uring_register_iowq_max_workers(ring, (unsigned int[2]){ max_helpers });
}

static void run_with(struct trial *trial, struct io_uring *ring,
		     void (*run)(struct trial *trial, struct io_uring *ring))
{
	confine_helpers(ring);
	/* This only makes entering cheaper, and older kernels lack it. */
	io_uring_register_ring_fd(ring);
	run(trial, ring);
	io_uring_queue_exit(ring);
}

static void make_polled(struct trial *trial, unsigned int entries, struct io_uring *ring, int cpu)
{
	struct io_uring_params polled = {
		.flags = IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF,
		.sq_thread_cpu = cpu,
		.sq_thread_idle = IDLE_MS,
	};
	int error = io_uring_queue_init_params(entries, ring, &polled);

	if (error)
		trial_skip(trial, "io_uring with SQPOLL is not available: %s", strerror(-error));
}

void uring_each_mode(struct trial *trial, unsigned int entries,
		     void (*run)(struct trial *trial, struct io_uring *ring))
{
	/* What io_uring's manual advises for a ring with one thread; older kernels lack it. */
	const unsigned int tuned = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
	struct io_uring ring;
	int error = io_uring_queue_init(entries, &ring, tuned);

	if (error == -EINVAL)
		error = io_uring_queue_init(entries, &ring, 0);
	if (error)
		trial_skip(trial, "io_uring is not available: %s", strerror(-error));
	run_with(trial, &ring, run);

	if (machine.cpus < 2)
		return;
	make_polled(trial, entries, &ring, machine.worker_cpu);
	run_with(trial, &ring, run);
}

void uring_each_file_mode(struct trial *trial, unsigned int entries,
			  void (*run)(struct trial *trial, struct io_uring *ring))
{
	uring_each_mode(trial, entries, run);
	for (int limited = 0; placement.dedicated_count > 1 && limited < 2; limited++) {
		uring_file_flags = IOSQE_ASYNC;
		max_helpers = limited ? placement.dedicated_count : 0;
		/* The last mode may have pinned the caller. */
		bench_use_all_cpus();
		uring_each_mode(trial, entries, run);
	}
}

int uring_ring_per_core(struct trial *trial, unsigned int entries, struct io_uring **rings)
{
	*rings = allocated(calloc(placement.dedicated_count, sizeof(**rings)));
	for (int i = 0; i < placement.dedicated_count; i++)
		make_polled(trial, entries, &(*rings)[i], placement.dedicated[i]);
	bench_pin(machine.caller_cpu);
	return placement.dedicated_count;
}

struct uring_batch {
	long size;
	void (*prepare)(struct io_uring_sqe *request, long index);
	int wanted;
	bool spin;
};

/* Requests @first up to @end of the batch. */
static void submit(struct io_uring *ring, const struct uring_batch *batch, long first, long end)
{
	int result;

	for (long i = first; i < end; i++) {
		struct io_uring_sqe *request = uring_request(ring);

		batch->prepare(request, i);
		request->flags |= uring_file_flags;
	}
	/* Otherwise the wait submits them, in the same trap. */
	result = ring->flags & IORING_SETUP_SQPOLL ? io_uring_submit(ring) : 0;
	if (result < 0)
		die("io_uring_submit: %s", strerror(-result));
}

static void complete(struct io_uring *ring, const struct uring_batch *batch, unsigned int count)
{
	struct io_uring_cqe *completion;
	unsigned int head;

	if (!batch->spin)
		uring_await(ring, count);
	while (io_uring_cq_ready(ring) < count)
		;
	io_uring_for_each_cqe(ring, head, completion)
		bench_expect("an io_uring request", completion->res, batch->wanted);
	io_uring_cq_advance(ring, count);
}

static void time_mode(struct trial *trial, struct io_uring *rings, int count,
		      struct uring_batch batch)
{
	long starts[CPU_SETSIZE + 1], left;

	for (int i = 0; i <= count; i++)
		starts[i] = batch.size * i / count;
	while ((left = trial_next(trial, batch.size))) {
		for (; left; left -= batch.size) {
			for (int i = 0; i < count; i++)
				submit(&rings[i], &batch, starts[i], starts[i + 1]);
			for (int i = 0; i < count; i++)
				complete(&rings[i], &batch, starts[i + 1] - starts[i]);
		}
	}
}

void uring_time_batches(struct trial *trial, struct io_uring *rings, int count, long batch,
			void (*prepare)(struct io_uring_sqe *request, long index), int wanted)
{
	bool polled = rings->flags & IORING_SETUP_SQPOLL;

	/* The caller must not spin on the polling thread's core. */
	if (polled)
		bench_pin(machine.caller_cpu);
	for (int spin = 0; spin <= polled; spin++)
		time_mode(trial, rings, count,
			  (struct uring_batch){ batch, prepare, wanted, spin });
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
