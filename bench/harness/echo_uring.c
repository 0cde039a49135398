// SPDX-License-Identifier: MIT
/* The echo server on io_uring. A request's user value is twice an index, plus 1 for a send. */
#include "echo.h"
#include "uring.h"

/* A message may arrive before the completion of the last reply has freed that one's buffer. */
#define MOST_BUFFERS 32768

static char buffers[MOST_BUFFERS][ECHO_MESSAGE];
static unsigned int buffer_count;

static void register_sockets(struct io_uring *ring)
{
	bench_expect("io_uring_register_files",
		     io_uring_register_files(ring, echo_sockets, echo_connections), 0);
}

static void finish(struct io_uring *ring)
{
	struct io_uring_sync_cancel_reg all = { .flags = IORING_ASYNC_CANCEL_ANY,
						.timeout = { -1, -1 } };

	echo_finish();
	io_uring_submit(ring);
	while (io_uring_sq_ready(ring))
		sched_yield();
	io_uring_register_sync_cancel(ring, &all);
	io_uring_unregister_files(ring);
}

static void send_buffer(struct io_uring *ring, unsigned int connection, unsigned int buffer)
{
	struct io_uring_sqe *request = uring_request(ring);

	io_uring_prep_send(request, (int)connection, buffers[buffer], ECHO_MESSAGE, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data64(request, 2UL * buffer + 1);
}

/* Here each connection has its buffer. */
static void receive_one(struct io_uring *ring, unsigned int connection)
{
	struct io_uring_sqe *request = uring_request(ring);

	io_uring_prep_recv(request, (int)connection, buffers[connection], ECHO_MESSAGE, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data64(request, 2UL * connection);
}

static void time_single_shots(struct trial *trial, struct io_uring *ring)
{
	struct echo_count count;

	register_sockets(ring);
	for (int i = 0; i < echo_connections; i++)
		receive_one(ring, i);
	for (count = echo_start(trial); count.left;) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(ring, 1);
		io_uring_for_each_cqe(ring, head, completion) {
			unsigned int connection = completion->user_data / 2;

			if (completion->user_data % 2) {
				echo_sent(&count, completion->res);
				receive_one(ring, connection);
			} else {
				bench_expect("io_uring's recv", completion->res, ECHO_MESSAGE);
				send_buffer(ring, connection, connection);
			}
			seen++;
		}
		io_uring_cq_advance(ring, seen);
	}
	finish(ring);
}

static void provide(struct io_uring_buf_ring *pool, unsigned int buffer)
{
	io_uring_buf_ring_add(pool, buffers[buffer], ECHO_MESSAGE, buffer, (int)buffer_count - 1,
			      0);
	io_uring_buf_ring_advance(pool, 1);
}

static void receive_all(struct io_uring *ring, unsigned int connection)
{
	struct io_uring_sqe *request = uring_request(ring);

	io_uring_prep_recv_multishot(request, (int)connection, NULL, 0, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
	io_uring_sqe_set_data64(request, 2UL * connection);
	request->buf_group = 0;
}

static void reply(struct io_uring *ring, const struct io_uring_cqe *received)
{
	bench_expect("io_uring's recv", received->res, ECHO_MESSAGE);
	send_buffer(ring, received->user_data / 2, received->flags >> IORING_CQE_BUFFER_SHIFT);
	if (!(received->flags & IORING_CQE_F_MORE))
		receive_all(ring, received->user_data / 2);
}

static void time_multishot(struct trial *trial, struct io_uring *ring)
{
	struct io_uring_buf_ring *pool = uring_buffer_ring(ring, buffer_count);
	struct echo_count count;

	if (!pool)
		return;
	for (unsigned int buffer = 0; buffer < buffer_count; buffer++)
		provide(pool, buffer);
	register_sockets(ring);
	for (int i = 0; i < echo_connections; i++)
		receive_all(ring, i);
	for (count = echo_start(trial); count.left;) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(ring, 1);
		io_uring_for_each_cqe(ring, head, completion) {
			if (completion->user_data % 2) {
				echo_sent(&count, completion->res);
				provide(pool, completion->user_data / 2);
			} else {
				reply(ring, completion);
			}
			seen++;
		}
		io_uring_cq_advance(ring, seen);
	}
	finish(ring);
}

void echo_run_uring(struct trial *trial, const struct variant *variant)
{
	/* Without connections, this skips the trial. */
	if (!echo_connections)
		echo_start(trial);
	for (buffer_count = 1; buffer_count < 2U * echo_connections;)
		buffer_count *= 2;
	uring_each_mode(trial, buffer_count, time_single_shots);
	uring_each_mode(trial, buffer_count, time_multishot);
}
