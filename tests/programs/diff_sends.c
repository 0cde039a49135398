// SPDX-License-Identifier: MIT
/* Deferred sends: their arguments, their errors, and what else is done to the descriptor. */
#include <limits.h>
#include <sys/sendfile.h>

#include "diff_tcp.h"

#define KERNEL_ADDRESS ((void *)-4096L)

IN_ROUNDS(each_call_defers_on_both_families_blocking_or_not)
{
	for (int kind = 0; kind < 4; kind++) {
		struct link link = link_over(kind & 1 ? AF_INET6 : AF_INET);

		MUST(fcntl(link.near, F_SETFL, kind & 2 ? O_NONBLOCK : 0));
		for (enum way way = 0; way < WAYS; way++) {
			DEFERS(link.near, 1) {
				errno = EDOM;
				ASSURE(send_by(way, &link, 100 + way, 0) == 100 + way &&
				       errno == EDOM);
				take(&link);
			}
		}
		finish(&link);
	}
}

IN_ROUNDS(only_plain_flags_defer)
{
	static const int others[] = { MSG_MORE, MSG_EOR, MSG_OOB, MSG_DONTROUTE, MSG_FASTOPEN };
	struct link link = deferring_link();

	set_option(link.far, SOL_SOCKET, SO_OOBINLINE, 1);
	for (enum way way = BY_SEND; way < WAYS; way++) {
		DEFERS(link.near, 1)
			SHOW(send_by(way, &link, 7, MSG_DONTWAIT | MSG_NOSIGNAL));
		for (size_t i = 0; i < COUNT(others); i++) {
			TRAPS(link.near)
				SHOW(send_by(way, &link, 7, others[i]));
		}
	}
	finish(&link);
}

static long send_with(struct link *link, void *address, socklen_t length, int option)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = option } };
	struct msghdr message = {
		.msg_name = address,
		.msg_namelen = length,
		.msg_iov = &(struct iovec){ next_bytes(link), 5 },
		.msg_iovlen = 1,
		.msg_control = option ? &control : NULL,
		.msg_controllen = option ? sizeof(control) : 0,
	};

	return count_sent(link, sendmsg(link->near, &message, 0));
}

IN_ROUNDS(addresses_control_messages_and_empty_sends_trap)
{
	struct link link = deferring_link();
	union address peer = address_of(link.far);

	TRAPS(link.near) {
		SHOW(count_sent(&link, sendto(link.near, next_bytes(&link), 5, 0, &peer.any,
					      sizeof(peer))));
		SHOW(sendto(link.near, "x", 1, 0, &peer.any, 1000));
		SHOW(send_with(&link, &peer, sizeof(peer), 0));
		SHOW(send_with(&link, &peer, -1, 0));
		SHOW(send_with(&link, NULL, 0, SO_MARK));
		SHOW(send_with(&link, NULL, 0, 12345));
		for (enum way way = 0; way < WAYS; way++)
			SHOW(send_by(way, &link, 0, 0));
	}
	DEFERS(link.near, 1)
		SHOW(send_with(&link, NULL, 0, 0));
	finish(&link);
}

IN_ROUNDS(bad_arguments_give_their_errors)
{
	static struct iovec many[IOV_MAX + 1];
	void *volatile bad[] = { NULL, (void *)8, KERNEL_ADDRESS };
	struct link link = deferring_link();
	volatile int too_few = -1;
	int fd = link.near;

	for (size_t i = 0; i < COUNT(many); i++)
		many[i] = (struct iovec){ next_bytes(&link) + i, 1 };
	TRAPS(fd) {
		for (size_t i = 0; i < COUNT(bad); i++) {
			struct iovec part = { bad[i], 1 };

			SHOW(write(fd, bad[i], 1));
			SHOW(send(fd, bad[i], 1, 0));
			SHOW(writev(fd, bad[i], 1));
			SHOW(writev(fd, &part, 1));
			SHOW(syscall(SYS_sendmsg, fd, bad[i], 0));
			SHOW(sendmsg(fd, &(struct msghdr){ .msg_iov = bad[i], .msg_iovlen = 1 },
				     0));
			SHOW(sendmsg(fd, &(struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 }, 0));
		}
		SHOW(writev(fd, many, too_few));
		SHOW(writev(fd, many, IOV_MAX + 1));
		SHOW(sendmsg(fd, &(struct msghdr){ .msg_iov = many, .msg_iovlen = IOV_MAX + 1 },
			     0));
		SHOW(writev(fd, (struct iovec[]){ { pattern, -1 }, { pattern, 2 } }, 2));
		SHOW(write(-1, "x", 1));
		SHOW(write(fd + MEMSC_CHANNELS, "x", 1));
		SHOW(pwrite(fd, "x", 1, 0));
	}
	DEFERS(fd, 1)
		SHOW(count_sent(&link, writev(fd, many, IOV_MAX)));
	finish(&link);
}

IN_ROUNDS(sizes_around_a_channels_limits_arrive_whole)
{
	static const size_t sizes[] = {
		4095, 4096, 4097, 8193, MEMSC_CHANNEL_BYTES - 1, MEMSC_CHANNEL_BYTES
	};
	struct link link = new_link();

	set_option(link.near, SOL_SOCKET, SO_SNDBUFFORCE, 1 << 20);
	for (size_t i = 0; i < COUNT(sizes); i++) {
		DEFERS(link.near, 1)
			SHOW(send_by(i % WAYS, &link, sizes[i], 0));
		take(&link);
	}
	TRAPS(link.near)
		put(&link, MEMSC_CHANNEL_BYTES + 1);
	for (size_t i = 0; i < COUNT(sizes); i++) {
		put(&link, 1);
		put(&link, sizes[i]);
		put(&link, MEMSC_CHANNEL_BYTES + i);
	}
	finish(&link);
}

/* Each of the sizes that are copied in their own way meets the buffer's end at each of its bytes. */
IN_ROUNDS(sends_wrap_around_a_channels_end)
{
	struct link link = new_link();

	set_option(link.near, SOL_SOCKET, SO_SNDBUFFORCE, 1 << 20);
	DEFERS(link.near, 150) {
		for (size_t size = 1; size <= 17; size += size < 9 ? 1 : 8) {
			for (size_t before_end = 0; before_end <= size; before_end++) {
				put(&link, 4096 - (link.sent + before_end) % 4096);
				take(&link);
				ASSURE(send_by(before_end % WAYS, &link, size, 0) == (long)size);
				take(&link);
			}
		}
		for (int i = 0; i < 200; i++)
			ASSURE(send_by(i % WAYS, &link, 1 + i * 37 % 700, 0) > 0);
	}
	finish(&link);
}

IN_ROUNDS(other_files_have_their_bytes_at_once)
{
	struct link link = deferring_link();
	int udp = MUST(socket(AF_INET, SOCK_DGRAM, 0)), pair[2], ends[2];
	union address self = address_of(link.far);
	char bytes[8];

	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	MUST(pipe2(ends, O_NONBLOCK));
	MUST(bind(udp, &self.any, sizeof(self)));
	MUST(connect(udp, &self.any, sizeof(self)));
	TRAPS(link.near) {
		for (int i = 0; i < 20; i++) {
			ASSURE(write(pair[1], "ab", 2) == 2 && read(pair[0], bytes, 8) == 2);
			ASSURE(write(ends[1], "ab", 2) == 2 && read(ends[0], bytes, 8) == 2);
			ASSURE(write(udp, "a", 1) == 1 && write(udp, "b", 1) == 1);
			ASSURE(read(udp, bytes, 8) == 1 && read(udp, bytes, 8) == 1);
		}
		SHOW(send(ends[1], "x", 1, 0));
		SHOW(send(socket(AF_INET, SOCK_STREAM, 0), "x", 1, MSG_NOSIGNAL));
		SHOW(send(listen_on_loopback(AF_INET), "x", 1, MSG_NOSIGNAL));
	}
}

IN_ROUNDS(calls_that_pass_the_library_by_keep_their_place)
{
	struct link link = new_link();
	FILE *stream = fdopen(link.near, "w");
	int file = create("file"), copy = MUST(dup(link.near));

	MUST(write(file, pattern, 4096));
	DEFERS(link.near, 6) {
		put(&link, 3);
		SHOW(count_sent(&link, memsc_trap(__NR_write, link.near, next_bytes(&link), 5)));
		put(&link, 3);
		SHOW(count_sent(&link, syscall(SYS_write, link.near, next_bytes(&link), 5)));
		put(&link, 3);
		SHOW(count_sent(&link, sendfile(link.near, file, &(off_t){ link.sent }, 5)));
		put(&link, 3);
		SHOW(count_sent(&link, fwrite(next_bytes(&link), 1, 5, stream)));
		MUST(fflush(stream));
		put(&link, 3);
		put_on(copy, &link, 5);
		put(&link, 3);
	}
	close(copy);
	finish(&link);
}

enum closing {
	BY_CLOSE,
	BY_SYSCALL,
	BY_INSTRUCTION,
	BY_FCLOSE,
	BY_CLOSE_RANGE,
	BY_DUP2,
	BY_DUP3,
	BY_RAW_DUP3,
	CLOSINGS,
};

/* Closes @fd, and gives its number to the file of @other. */
static void replace(enum closing closing, int fd, int other)
{
	switch (closing) {
	case BY_CLOSE:
		MUST(close(fd));
		break;
	case BY_SYSCALL:
		MUST(syscall(SYS_close, fd));
		break;
	case BY_INSTRUCTION:
		MUST(memsc_trap(__NR_close, fd));
		break;
	case BY_FCLOSE:
		MUST(fclose(fdopen(fd, "w")));
		break;
	case BY_CLOSE_RANGE:
		MUST(syscall(SYS_close_range, fd, fd, 0));
		break;
	case BY_DUP2:
		MUST(dup2(other, fd));
		return;
	case BY_DUP3:
		MUST(dup3(other, fd, 0));
		return;
	default:
		MUST(memsc_trap(__NR_dup3, other, fd, 0));
		return;
	}
	ASSURE(write(fd, "x", 1) == -1 && errno == EBADF);
	ASSURE(memsc_trap(__NR_fcntl, other, F_DUPFD, fd) == fd);
}

/* A number that has been refused is not asked for again at once. */
#define SENDS_TO_ASK_AGAIN 12

static void reuse_numbers(bool last_close)
{
	for (enum closing closing = 0; closing < CLOSINGS; closing++) {
		struct link old = new_link(), new = new_link();
		int copy = last_close ? -1 : MUST(dup(old.near));

		DEFERS(old.near, 1) {
			put(&old, 20);
			replace(closing, old.near, new.near);
		}
		DEFERS(old.near, 1) {
			for (int i = 0; i < SENDS_TO_ASK_AGAIN; i++)
				put_on(old.near, &new, 3);
		}
		take(&new);
		if (!last_close)
			put_on(copy, &old, 5);
		close(copy);
		finish(&old);
		finish(&new);
	}
}

IN_ROUNDS(a_closed_sockets_number_can_be_used_again)
{
	reuse_numbers(true);
}

IN_ROUNDS(a_number_can_be_used_again_while_its_socket_stays_open)
{
	reuse_numbers(false);
}

static volatile sig_atomic_t broken_pipes;

static void on_sigpipe(int signal UNUSED)
{
	broken_pipes++;
}

static void await_failure(int fd)
{
	ASSURE(poll(&(struct pollfd){ .fd = fd }, 1, -1) == 1);
}

static void show_next_sends(enum way way, struct link *link)
{
	for (int i = 0; i < 3; i++) {
		SHOW(send_by(way, link, 1, i == 2 ? MSG_NOSIGNAL : 0));
		SHOW(broken_pipes);
	}
}

IN_ROUNDS(a_reset_gives_its_error_once_and_then_sigpipe)
{
	handle(SIGPIPE, on_sigpipe, 0);
	for (enum way way = 0; way < WAYS; way++) {
		struct link link = deferring_link();

		MUST(setsockopt(link.far, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
				sizeof(struct linger)));
		put(&link, 5);
		close(link.far);
		await_failure(link.near);
		show_next_sends(way, &link);
	}
}

IN_ROUNDS(a_send_to_a_peer_that_has_closed_succeeds_once)
{
	struct link link = deferring_link();
	int error;

	handle(SIGPIPE, on_sigpipe, 0);
	close(link.far);
	SHOW(read(link.near, &error, 1));
	put(&link, 5);
	await_failure(link.near);
	SHOW(broken_pipes);
	MUST(getsockopt(link.near, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }));
	SHOW(error);
	show_next_sends(BY_WRITE, &link);
}

IN_ROUNDS(shutdown_comes_after_the_bytes_and_ends_the_sends)
{
	handle(SIGPIPE, on_sigpipe, 0);
	for (enum way way = 0; way < WAYS; way++) {
		struct link link = new_link();

		DEFERS(link.near, 2) {
			put(&link, 5);
			MUST(shutdown(link.near, SHUT_RD));
			put(&link, 5);
			MUST(shutdown(link.near, way % 2 ? SHUT_RDWR : SHUT_WR));
		}
		show_next_sends(way, &link);
		SHOW(take_to_end(&link));
	}
}

/* How much fits differs from run to run. */
static void fill(struct link *link, int flags)
{
	while (send_by(BY_SEND, link, 1000, flags) > 0)
		ASSURE(link->sent - link->received < 1 << 20);
	say("full: %s", strerror(errno));
}

IN_ROUNDS(a_slow_reader_holds_the_sender_up_and_gets_every_byte)
{
	const struct timeval brief = { .tv_usec = 20000 };
	struct link link = new_link();

	set_option(link.near, SOL_SOCKET, SO_SNDBUF, 16384);
	MUST(setsockopt(link.near, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	for (int turn = 0; turn < 3; turn++) {
		DEFERS(link.near, 1)
			fill(&link, turn == 1 ? 0 : MSG_DONTWAIT);
		if (turn == 2)
			break;
		take(&link);
		SHOW(poll(&(struct pollfd){ .fd = link.near, .events = POLLOUT }, 1, -1));
	}
	close(link.near);
	SHOW(take_to_end(&link) == (long)link.sent);
}
