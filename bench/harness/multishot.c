// SPDX-License-Identifier: MIT
#include "multishot.h"

/* A multishot recvmsg puts a header and the sender's address before the data. */
static struct provided {
	struct io_uring_recvmsg_out header;
	struct sockaddr_in peer;
	_Alignas(8) char data[UDP_MAX_SIZE];
	struct iovec vector;
	struct msghdr reply;
} provided[UDP_BURST];

enum {
	RECEIVED,
	SENT
};

static void receive_all(struct io_uring *ring, const struct udp_work *work)
{
	static struct msghdr layout = { .msg_namelen = sizeof(struct sockaddr_in) };
	struct io_uring_sqe *request = uring_request(ring);

	if (work->replies)
		io_uring_prep_recvmsg_multishot(request, 0, &layout, 0);
	else
		io_uring_prep_recv_multishot(request, 0, NULL, 0, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
	io_uring_sqe_set_data64(request, RECEIVED);
	request->buf_group = 0;
}

static void send_provided(struct io_uring *ring, const struct udp_work *work,
			  const struct io_uring_cqe *received)
{
	struct provided *packet = &provided[received->flags >> IORING_CQE_BUFFER_SHIFT];
	long size = work->replies ? (long)packet->header.payloadlen : received->res;
	struct io_uring_sqe *request = uring_request(ring);

	if (work->answer)
		size = work->answer(packet->data, size);
	if (work->replies) {
		packet->vector = (struct iovec){ packet->data, size };
		packet->reply =
			(struct msghdr){ &packet->peer, sizeof(packet->peer), &packet->vector, 1 };
		io_uring_prep_sendmsg(request, 1, &packet->reply, 0);
	} else {
		io_uring_prep_send(request, 1, packet->data, size, 0);
	}
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data64(request, SENT);
}

/* Provides buffers for one burst only, so that the next is not received before it is timed. */
void multishot_serve(void *context)
{
	struct multishot *server = context;
	const struct udp_work *work = server->work;
	size_t skipped = work->replies ? 0 : offsetof(struct provided, data);
	int received = 0, sent = 0;

	for (int i = 0; i < UDP_BURST; i++)
		io_uring_buf_ring_add(server->pool, (char *)&provided[i] + skipped,
				      offsetof(struct provided, vector) - skipped, i, UDP_BURST - 1,
				      i);
	io_uring_buf_ring_advance(server->pool, UDP_BURST);
	while (sent < UDP_BURST) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		if (!server->armed && received < UDP_BURST) {
			receive_all(server->ring, work);
			server->armed = true;
		}
		uring_await(server->ring, received - sent ?: 1);
		io_uring_for_each_cqe(server->ring, head, completion) {
			seen++;
			if (completion->res < 0 &&
			    (completion->user_data == SENT || completion->res != -ENOBUFS))
				die("an io_uring request failed: %s", strerror(-completion->res));
			if (completion->user_data == SENT) {
				sent++;
				continue;
			}
			server->armed = completion->flags & IORING_CQE_F_MORE;
			if (completion->res > 0) {
				send_provided(server->ring, work, completion);
				received++;
			}
		}
		io_uring_cq_advance(server->ring, seen);
	}
}

void multishot_stop(struct multishot *server)
{
	struct io_uring_sync_cancel_reg receive = { .addr = RECEIVED, .timeout = { -1, -1 } };

	if (server->armed)
		bench_expect("canceling the receive",
			     io_uring_register_sync_cancel(server->ring, &receive), 0);
}
