// SPDX-License-Identifier: MIT
/* Scenarios that must give the same output on a domain's network stack as on the local one. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "diff_scenario.h"

#define PATIENCE_MS 30000

static struct sockaddr_in address;
static int listener, client, server, ends[2];
static char text[64];

static int bind_to_loopback(int type)
{
	int fd = MUST(socket(AF_INET, type, 0));

	address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	MUST(bind(fd, (void *)&address, sizeof(address)));
	MUST(getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }));
	return fd;
}

static void connect_pair(void)
{
	listener = bind_to_loopback(SOCK_STREAM);
	MUST(listen(listener, 8));
	client = MUST(socket(AF_INET, SOCK_STREAM, 0));
	MUST(connect(client, (void *)&address, sizeof(address)));
	server = MUST(accept(listener, NULL, NULL));
	MUST(pipe(ends));
}

static void *write_later(void *fd)
{
	usleep(20000);
	MUST(write((long)fd, "x", 1));
	return NULL;
}

static void do_nothing(int signal UNUSED)
{
}

SCENARIO(a_connection_carries_bytes_and_its_end)
{
	socklen_t length = sizeof(int);
	int value = 1;

	connect_pair();
	SHOW(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &value, sizeof(value)));
	SHOW(getsockopt(client, IPPROTO_TCP, TCP_NODELAY, &value, &length) ?: value);
	SHOW(recv(server, text, sizeof(text), MSG_DONTWAIT));
	SHOW(send(client, "hello", 5, 0));
	SHOW(recv(server, text, sizeof(text), MSG_PEEK));
	SHOW(ioctl(server, FIONREAD, &value) ?: value);
	SHOW(read(server, text, sizeof(text)));
	say("%s", text);
	SHOW(shutdown(client, SHUT_WR));
	SHOW(read(server, text, sizeof(text)));
	SHOW(send(client, "x", 1, MSG_NOSIGNAL));
	SHOW(close(listener));
	SHOW(connect(MUST(socket(AF_INET, SOCK_STREAM, 0)), (void *)&address, sizeof(address)));
}

SCENARIO(a_stream_discards_bytes_without_touching_the_buffer)
{
	static char source[10000];

	connect_pair();
	MUST(write(client, source, sizeof(source)));
	SHOW(syscall(SYS_recvfrom, server, NULL, sizeof(source) - 4, MSG_TRUNC | MSG_WAITALL, NULL,
		     NULL));
	strcpy(text, "kept");
	SHOW(recv(server, text, 4, MSG_TRUNC | MSG_WAITALL));
	say("%s", text);
}

SCENARIO(a_write_to_a_shut_socket_raises_sigpipe)
{
	pid_t child;

	connect_pair();
	MUST(shutdown(client, SHUT_WR));
	IN_CHILD(child) {
		signal(SIGPIPE, SIG_DFL);
		SHOW(write(client, "x", 1));
	}
	show_end(child);
}

SCENARIO(datagrams_keep_their_bounds_sender_and_control_messages)
{
	int fd = bind_to_loopback(SOCK_DGRAM), on = 1;
	struct sockaddr_in from;
	socklen_t length = sizeof(from);
	long control[16];
	struct iovec part = { text, 2 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1, .msg_control = control };
	struct mmsghdr many[3] = { 0 };

	MUST(setsockopt(fd, IPPROTO_IP, IP_PKTINFO, &on, sizeof(on)));
	for (int i = 0; i < 4; i++)
		SHOW(sendto(fd, "datagram", 8, 0, (void *)&address, sizeof(address)));
	SHOW(recvfrom(fd, text, 4, MSG_TRUNC, (void *)&from, &length));
	SHOW(length == sizeof(from) && from.sin_port == address.sin_port);
	message.msg_controllen = sizeof(control);
	SHOW(recvmsg(fd, &message, 0));
	say("%x %d", message.msg_flags, CMSG_FIRSTHDR(&message)->cmsg_type);
	SHOW(recvmmsg(fd, many, COUNT(many), MSG_WAITFORONE, NULL));
}

SCENARIO(ipv6_has_loopback_too)
{
	struct sockaddr_in6 name = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int fd = MUST(socket(AF_INET6, SOCK_DGRAM, 0));
	socklen_t length = 4;

	SHOW(bind(fd, (void *)&name, sizeof(name)));
	SHOW(getsockname(fd, (void *)&name, &length) ?: (long)length);
	SHOW(connect(fd, (void *)&name, sizeof(name)));
	SHOW(write(fd, "six", 3));
	SHOW(read(fd, text, sizeof(text)));
}

SCENARIO(poll_and_select_wake_for_either_side)
{
	connect_pair();
	for (int side = 0; side < 2; side++) {
		struct pollfd fds[] = { { server, POLLIN, 0 },
					{ -1, 0, 0 },
					{ ends[0], POLLIN, 0 } };
		pthread_t thread;
		fd_set set;

		SHOW(poll(fds, COUNT(fds), 10));
		thread = start_thread(write_later, (void *)(long)(side ? ends[1] : client));
		SHOW(poll(fds, COUNT(fds), PATIENCE_MS));
		say("%x %x", fds[0].revents, fds[2].revents);
		join(thread);
		FD_ZERO(&set);
		FD_SET(server, &set);
		FD_SET(ends[0], &set);
		SHOW(select(FD_SETSIZE, &set, NULL, NULL, NULL));
		say("%d %d", FD_ISSET(server, &set), FD_ISSET(ends[0], &set));
		SHOW(read(side ? ends[0] : server, text, 1));
	}
}

static void show_events(int epoll, int timeout)
{
	struct epoll_event events[4];
	unsigned long data = 0, kinds = 0;

	for (int i = SHOW(epoll_wait(epoll, events, COUNT(events), timeout)); i-- > 0;) {
		data |= events[i].data.u64;
		kinds |= events[i].events;
	}
	say("data %lx, events %lx", data, kinds);
}

static int watch(int epoll, int operation, int fd, unsigned int events, unsigned long data)
{
	return epoll_ctl(epoll, operation, fd, &(struct epoll_event){ events, { .u64 = data } });
}

SCENARIO(epoll_keeps_levels_edges_and_data_on_both_sides)
{
	int epoll = MUST(epoll_create1(0));

	connect_pair();
	SHOW(watch(epoll, EPOLL_CTL_ADD, server, EPOLLIN, 0xf00000000001));
	SHOW(watch(epoll, EPOLL_CTL_ADD, server, EPOLLIN, 0));
	SHOW(watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN, 0x20));
	show_events(epoll, 10);
	for (int side = 0; side < 2; side++) {
		pthread_t thread =
			start_thread(write_later, (void *)(long)(side ? ends[1] : client));

		if (side)
			MUST(read(server, text, 1));
		show_events(epoll, PATIENCE_MS);
		SHOW(poll(&(struct pollfd){ epoll, POLLIN, 0 }, 1, 0));
		join(thread);
	}
	MUST(write(client, "x", 1));
	MUST(poll(&(struct pollfd){ server, POLLIN, 0 }, 1, PATIENCE_MS));
	show_events(epoll, 0);
	MUST(read(ends[0], text, 1));
	SHOW(watch(epoll, EPOLL_CTL_MOD, server, EPOLLIN | EPOLLET, 0x300));
	show_events(epoll, 0);
	show_events(epoll, 0);
	SHOW(watch(epoll, EPOLL_CTL_DEL, client, 0, 0));
	SHOW(watch(epoll, EPOLL_CTL_ADD, client, EPOLLOUT, 0x4000));
	show_events(dup(epoll), 0);
	MUST(close(client));
	MUST(close(server));
	show_events(epoll, 0);
}

SCENARIO(a_watch_lasts_until_the_last_duplicate_is_closed)
{
	int epoll = MUST(epoll_create1(0)), copy;

	connect_pair();
	MUST(watch(epoll, EPOLL_CTL_ADD, client, EPOLLOUT, 1));
	copy = MUST(dup(client));
	MUST(close(client));
	show_events(epoll, 100);
	SHOW(watch(epoll, EPOLL_CTL_ADD, copy, EPOLLOUT, 2));
	show_events(epoll, 100);
	SHOW(watch(epoll, EPOLL_CTL_DEL, copy, 0, 0));
	show_events(epoll, 100);
	MUST(close(copy));
	show_events(epoll, 0);
}

SCENARIO(a_childs_event_never_has_the_data_of_its_parents_watch)
{
	struct epoll_event event = { 0 };
	int epoll = MUST(epoll_create1(0));
	pid_t child;

	connect_pair();
	IN_CHILD(child)
		MUST(watch(epoll, EPOLL_CTL_ADD, client, EPOLLOUT, 1));
	show_end(child);
	MUST(watch(epoll, EPOLL_CTL_ADD, listener, EPOLLIN | EPOLLOUT, 2));
	MUST(epoll_wait(epoll, &event, 1, 20));
	SHOW(event.data.u64 == 2);
}

static void send_a_byte(int signal UNUSED)
{
	MUST(write(client, "x", 1));
}

SCENARIO(signals_interrupt_waits_and_restart_receives)
{
	const struct itimerval often = { { 0, 5000 }, { 0, 5000 } };
	struct pollfd fd = { .events = POLLIN };
	sigset_t none;

	connect_pair();
	fd.fd = server;
	handle(SIGALRM, do_nothing, 0);
	MUST(setitimer(ITIMER_REAL, &often, NULL));
	SHOW(accept(listener, NULL, NULL));
	SHOW(read(server, text, 1));
	handle(SIGALRM, do_nothing, SA_RESTART);
	SHOW(poll(&fd, 1, -1));
	set_blocked(SIGALRM, true);
	sigemptyset(&none);
	SHOW(ppoll(&fd, 1, NULL, &none));
	SHOW(poll(&fd, 1, 20));
	handle(SIGALRM, send_a_byte, SA_RESTART);
	set_blocked(SIGALRM, false);
	for (int i = 0; i < 3; i++)
		SHOW(read(server, text, 1));
	set_blocked(SIGALRM, true);
}

SCENARIO(a_socket_with_a_timeout_is_not_restarted)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	const struct timeval timeout = { 5, 0 };

	connect_pair();
	MUST(setsockopt(dup(server), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	MUST(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	handle(SIGALRM, do_nothing, SA_RESTART);
	MUST(setitimer(ITIMER_REAL, &often, NULL));
	SHOW(recv(server, text, 1, 0));
	SHOW(accept(listener, NULL, NULL));
	set_blocked(SIGALRM, true);
}

static void *accept_for_ever(void *unused UNUSED)
{
	post(ends);
	accept(listener, NULL, NULL);
	return NULL;
}

SCENARIO(a_thread_in_accept_can_be_canceled)
{
	pthread_t thread;

	connect_pair();
	thread = start_thread(accept_for_ever, NULL);
	await(ends);
	usleep(20000);
	pthread_cancel(thread);
	SHOW(join(thread) == PTHREAD_CANCELED);
}

SCENARIO(a_child_sends_a_file_and_its_death_ends_the_connection)
{
	static char source[3000000], sink[sizeof(source)];
	int file = create("a");
	pid_t child;

	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = i % 251;
	MUST(write(file, source, sizeof(source)));
	connect_pair();
	IN_CHILD(child) {
		MUST(sendfile(client, file, &(off_t){ 0 }, sizeof(source)));
		raise(SIGKILL);
	}
	MUST(close(client));
	SHOW(recv(server, sink, sizeof(sink), MSG_WAITALL));
	SHOW(memcmp(source, sink, sizeof(source)));
	SHOW(read(server, text, 1));
	show_end(child);
}
