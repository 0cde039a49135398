// SPDX-License-Identifier: MIT
/* The descriptors and the memory that calls are aimed at, and arguments that name them. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz.h"

/* Far from all else, so that a pointer with one byte changed misses the fuzzer's own state. */
#define ARENA ((struct arena *)0x2a00000000)
#define PARTS 8

/* Fixed numbers, so that they outlast an exec. Calls get theirs from FD_SURPLUS up. */
enum {
	FD_NULL = 3,
	FD_ZERO,
	FD_PROC,
	FD_ROOT,
	FD_FILE,
	FD_OTHER_FILE,
	FD_EVENT,
	FD_TIMER,
	FD_PIPES,
	FD_UNIX_STREAM = FD_PIPES + 4,
	FD_UNIX_PACKETS = FD_UNIX_STREAM + 2,
	FD_TCP = FD_UNIX_PACKETS + 2,
	FD_UDP = FD_TCP + 2,
	FD_UNIX_DATAGRAM,
	FD_TCP_LISTENER,
	FD_UNIX_LISTENER,
	FD_TCP_CLIENT,
	FD_UNIX_CLIENT,
	FD_SURPLUS,
};

enum {
	AT_TCP,
	AT_UDP,
	AT_UNIX_STREAM,
	AT_UNIX_DATAGRAM,
	ADDRESSES
};

struct arena {
	struct iovec vectors[PARTS][PARTS];
	struct msghdr messages[PARTS];
	char control[PARTS][CMSG_SPACE(sizeof(int))] __attribute__((aligned(8)));
	socklen_t lengths[PARTS];
	uint32_t futex;
	struct timespec naps[PARTS];
	struct pollfd polled[PARTS];
	char long_path[600];
	/* Only the round's own sockets, on the loopback of its own network namespace. */
	struct sockaddr_storage addresses[ADDRESSES];
	/* Last, so that a transfer that is too long faults. */
	char data[128 << 10] __attribute__((aligned(4096)));
};

static const char *const paths[] = {
	"file", "other", "new", "fifo", ".", "", "a-b/c", "self/stat", "thread-self/stat",
};

static int must(int result)
{
	if (result < 0)
		round_fail("cannot set the round up: %s", strerror(errno));
	return result;
}

static void place(int number, int fd)
{
	if (must(fd) == number)
		return;
	must(dup2(fd, number));
	close(fd);
}

/* @ends may lie on each other's places. */
static void place_pair(int number, const int ends[2])
{
	place(FD_SURPLUS, ends[1]);
	place(number, ends[0]);
	place(number + 1, FD_SURPLUS);
}

/* What lies outside the round's root. */
void world_open_outside(void)
{
	place(FD_NULL, open("/dev/null", O_RDWR));
	place(FD_ZERO, open("/dev/zero", O_RDWR));
	place(FD_PROC, open("/proc", O_RDONLY));
	for (int fd = 0; fd < FD_NULL; fd++)
		must(dup2(FD_NULL, fd));
}

static void bind_socket(int number, int family, int type, int at)
{
	struct sockaddr_in loopback = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t length = sizeof(*ARENA->addresses);

	place(number, socket(family, type, 0));
	if (family == AF_INET) {
		must(bind(number, (void *)&loopback, sizeof(loopback)));
	} else {
		struct sockaddr_un name = { AF_UNIX, { 's', '0' + at } };

		must(bind(number, (void *)&name, sizeof(name)));
	}
	must(getsockname(number, (void *)&ARENA->addresses[at], &length));
	/* A short queue leaves connections in the making. */
	if (type == SOCK_STREAM)
		must(listen(number, 1));
}

static void vary_socket(int fd)
{
	const struct timeval timeout = { .tv_usec = 1 + below(5000) };
	const int low_water = 1 + below(64), room = 4096;

	if (one_in(2))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	if (one_in(4))
		setsockopt(fd, SOL_SOCKET, ONE_OF(SO_RCVTIMEO, SO_SNDTIMEO), &timeout,
			   sizeof(timeout));
	if (one_in(6))
		setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &low_water, sizeof(low_water));
}

static void create_sockets(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	place_pair(FD_UNIX_STREAM, ends);
	must(socketpair(AF_UNIX, ONE_OF(SOCK_DGRAM, SOCK_SEQPACKET), 0, ends));
	place_pair(FD_UNIX_PACKETS, ends);
	bind_socket(FD_UDP, AF_INET, SOCK_DGRAM, AT_UDP);
	bind_socket(FD_UNIX_DATAGRAM, AF_UNIX, SOCK_DGRAM, AT_UNIX_DATAGRAM);
	bind_socket(FD_TCP_LISTENER, AF_INET, SOCK_STREAM, AT_TCP);
	bind_socket(FD_UNIX_LISTENER, AF_UNIX, SOCK_STREAM, AT_UNIX_STREAM);
	place(FD_TCP, socket(AF_INET, SOCK_STREAM, 0));
	must(connect(FD_TCP, (void *)&ARENA->addresses[AT_TCP], sizeof(struct sockaddr_in)));
	place(FD_TCP + 1, accept(FD_TCP_LISTENER, NULL, NULL));
	place(FD_TCP_CLIENT, socket(AF_INET, SOCK_STREAM, 0));
	place(FD_UNIX_CLIENT, socket(AF_UNIX, SOCK_STREAM, 0));
	for (int fd = FD_UNIX_STREAM; fd < FD_SURPLUS; fd++)
		vary_socket(fd);
}

static void create_files(void)
{
	const struct itimerspec ticks = { { 0, 3000000 }, { 0, 3000000 } };
	int ends[2];

	place(FD_ROOT, open("/", O_RDONLY));
	place(FD_FILE, open("file", O_RDWR | O_CREAT, 0666));
	place(FD_OTHER_FILE, open("other", O_RDWR | O_CREAT | O_APPEND, 0666));
	must(mkfifo("fifo", 0666));
	place(FD_EVENT, eventfd(0, 0));
	place(FD_TIMER, timerfd_create(CLOCK_MONOTONIC, 0));
	must(timerfd_settime(FD_TIMER, 0, &ticks, NULL));
	for (int fd = FD_PIPES; fd < FD_UNIX_STREAM; fd += 2) {
		must(pipe(ends));
		place_pair(fd, ends);
	}
	must(fcntl(FD_PIPES, F_SETPIPE_SZ, 4096));
}

static void fill_message(struct msghdr *message, char *control)
{
	struct cmsghdr *header = (void *)control;
	int fd = world_pick(ANY_FD);

	*message = (struct msghdr){ .msg_iov = (void *)world_pick(VECTOR),
				    .msg_iovlen = one_in(16) ? 2000 : below(PARTS + 1) };
	if (one_in(3)) {
		message->msg_name = (void *)world_pick(ADDRESS);
		message->msg_namelen = world_pick(ADDRESS_LENGTH);
	}
	if (one_in(4)) {
		*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		message->msg_control = control;
		message->msg_controllen = CMSG_SPACE(sizeof(fd));
	}
}

/* An exec keeps the descriptors, but forgets the addresses of their sockets. */
void world_map(void)
{
	if (mmap(ARENA, sizeof(*ARENA), PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != ARENA)
		must(-1);
	memset(ARENA->long_path, '-', sizeof(ARENA->long_path) - 1);
	for (int i = 0; i < PARTS; i++) {
		for (int part = 0; part < PARTS; part++)
			ARENA->vectors[i][part] =
				(struct iovec){ (void *)world_pick(BUFFER), world_pick(LENGTH) };
		fill_message(&ARENA->messages[i], ARENA->control[i]);
		ARENA->lengths[i] = world_pick(ADDRESS_LENGTH);
		ARENA->naps[i].tv_nsec = below(2000000);
		ARENA->polled[i] =
			(struct pollfd){ world_pick(one_in(4) ? ANY_FD : POLLED_FD), POLLIN, 0 };
	}
}

void world_open_inside(void)
{
	create_files();
	create_sockets();
}

/* Changes a structure that a call in flight may read again. */
void world_scribble(void)
{
	((volatile char *)ARENA)[below(offsetof(struct arena, addresses))] = random_bits();
}

void world_close_surplus(void)
{
	close_range(FD_SURPLUS, DEVICE_FD - 1, 0);
}

/* None of these is a valid pointer, or one of the fuzzer's own descriptors. */
uint64_t world_edge(void)
{
	return ONE_OF(0, 1, -1, -4096, 4095, INT_MAX, INT_MIN, 1ULL << 32, 1ULL << 63,
		      0xffff888000000000);
}

static uint64_t between(int first, int end)
{
	return first + below(end - first);
}

uint64_t world_pick(enum kind kind)
{
	switch (kind) {
	case SMALL:
		return below(4);
	case ANY_FD:
		return between(FD_NULL, FD_SURPLUS + 4);
	case POLLED_FD:
		return between(FD_EVENT, FD_TCP_LISTENER);
	case SOCKET_FD:
		return between(FD_UNIX_STREAM, FD_TCP_LISTENER);
	case TCP_FD:
		return ONE_OF(FD_TCP, FD_TCP + 1, FD_TCP_CLIENT);
	case UDP_FD:
		return FD_UDP;
	case PIPE_FD:
		return between(FD_PIPES, FD_UNIX_STREAM);
	case LISTENER_FD:
		return ONE_OF(FD_TCP_LISTENER, FD_UNIX_LISTENER);
	case CLIENT_FD:
		return between(FD_TCP_CLIENT, FD_SURPLUS + 4);
	case FILE_FD:
		return ONE_OF(FD_NULL, FD_ZERO, FD_FILE, FD_OTHER_FILE);
	case DIRECTORY_FD:
		return ONE_OF(AT_FDCWD, FD_ROOT, FD_PROC);
	case EVENT_FD:
		return FD_EVENT;
	case BUFFER:
	case ADDRESS_OUT:
		return (uintptr_t)ARENA->data + below(sizeof(ARENA->data));
	case LENGTH:
		return below(one_in(16) ? 70000 : 200);
	case OFFSET:
		return one_in(2) ? -1ULL : below(one_in(16) ? 1 << 20 : 8192);
	case VECTOR:
		return (uintptr_t)ANY_OF(ARENA->vectors);
	case MESSAGE:
		return (uintptr_t)&ANY_OF(ARENA->messages);
	case MESSAGE_FLAGS:
		return ONE_OF(0, 0, 0, MSG_WAITALL, MSG_DONTWAIT, MSG_NOSIGNAL) |
		       (one_in(8) ? ONE_OF(MSG_PEEK, MSG_OOB, MSG_ERRQUEUE, MSG_ZEROCOPY) : 0);
	case ADDRESS:
		return one_in(4) ? 0 : (uintptr_t)&ANY_OF(ARENA->addresses);
	case UDP_ADDRESS:
		return one_in(8) ? world_pick(ADDRESS) : (uintptr_t)&ARENA->addresses[AT_UDP];
	case ADDRESS_LENGTH:
		return one_in(16) ? ONE_OF(-1, 0, 200) : sizeof(struct sockaddr_in);
	case LENGTH_OUT:
		return (uintptr_t)&ANY_OF(ARENA->lengths);
	case FAMILY:
		return ONE_OF(AF_INET, AF_UNIX);
	case SOCKET_TYPE:
		return SOCK_STREAM;
	case PATH:
		return (uintptr_t)(one_in(16) ? ARENA->long_path : ANY_OF(paths));
	case OPEN_FLAGS:
		return ONE_OF(O_RDONLY, O_WRONLY, O_RDWR | O_CREAT, O_PATH, O_NONBLOCK);
	case COMMAND:
		return ONE_OF(F_GETFL, F_GETFD, F_GETPIPE_SZ, F_SETOWN, FIONREAD, TIOCSTI);
	case FUTEX:
		return (uintptr_t)&ARENA->futex;
	case FUTEX_COMMAND:
		return ONE_OF(FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET,
			      FUTEX_LOCK_PI);
	case WAIT_OPTIONS:
		return WNOWAIT | ONE_OF(WEXITED, WSTOPPED, WEXITED | WNOHANG, __WNOTHREAD);
	case NAP:
		return (uintptr_t)&ANY_OF(ARENA->naps);
	case POLL_SET:
		return (uintptr_t)ARENA->polled;
	case POLL_TIMEOUT:
		return ONE_OF(-1, -1, 0, 1);
	default:
		return 0;
	}
}
