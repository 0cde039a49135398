// SPDX-License-Identifier: MIT
/*
 * usage: hostile SOCKET SEED [LIE]
 *
 * Plays a supervisor, and a domain that has been taken over. It runs no call, but gives random
 * replies, often nearly right ones, and goes on changing them while the client reads them. It ends
 * with its standard input.
 *
 * With a LIE it gives sound replies but for that one: a path, which it claims for each directory, or
 * "close", which is slow and fails, or "user", "channel" or "descriptors", which are the supervisor's.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "protocol.h"

/* Connection n has channel n. The first places are taken. */
enum {
	INPUT,
	LISTENER,
	DOORBELL,
	FIRST,
	PLACES = 32
};

#define SCRIBBLED 1024
/* In a batch, the buffers follow room for this many entries. */
#define BATCH_ENTRIES 128
#define NOBODY 65534

static struct pollfd sources[PLACES];
static int interrupts[PLACES], doorbell[2], memory_fd, counters_fd;
static struct domain_board *board;
static __u64 epoll_key;
static const char *lie;

static bool lies_about(const char *subject)
{
	return lie && !strcmp(lie, subject);
}

static long below(long limit)
{
	return random() % limit;
}

static long any_number(void)
{
	static const long edges[] = { -1,    -EINTR, -512,	-4095,	   -4096,    4096,
				      65535, 65536,  INT32_MAX, INT32_MIN, 1L << 32, INT64_MIN };

	if (below(4))
		return below(below(2) ? 40 : 600);
	return below(4) ? edges[below(sizeof(edges) / sizeof(*edges))] : random() << below(34);
}

static void *local(__u64 address)
{
	return (char *)board + (address - DOMAIN_ADDRESS) % (DOMAIN_MEMORY_SIZE - DOMAIN_PAGE);
}

static void scribble(char *arena)
{
	long number = any_number();
	size_t size = 1 << below(4);

	memcpy(arena + below(SCRIBBLED / size) * size, &number, size);
}

static long make_entries(char *at, size_t room)
{
	size_t used = 0;

	for (int count = below(5); count && used + 32 <= room; count--, used += 32) {
		struct dirent64 entry = { .d_ino = 1, .d_reclen = 32 };

		strcpy(entry.d_name, below(8) ? "name" : "../x");
		memcpy(at + used, &entry, 32);
	}
	return used;
}

/* A reply that the client should accept, from which to stray. */
static long make_call_reply(const struct memsc_entry *entry)
{
	const __u64 *args = entry->args;

	switch (entry->nr) {
	case SYS_getdents64:
		return make_entries(local(args[1]), args[2]);
	case SYS_fstat:
		*(struct stat *)local(args[1]) =
			(struct stat){ .st_mode = S_IFREG, .st_blksize = 512 };
		return 0;
	case SYS_statx:
		*(struct statx *)local(args[4]) = (struct statx){ .stx_blksize = 512 };
		return 0;
	case SYS_accept4:
	case SYS_getsockname:
		*(sa_family_t *)local(args[1]) = AF_INET;
		*(socklen_t *)local(args[2]) = 16;
		return 0;
	case SYS_recvmsg: {
		struct msghdr *message = local(args[1]);

		*(sa_family_t *)local((__u64)message->msg_name) = AF_INET;
		*(struct cmsghdr *)local((__u64)message->msg_control) =
			(struct cmsghdr){ 20, below(4), below(2) ? below(6) : SO_MARK };
		message->msg_namelen = 16;
		message->msg_controllen = 24;
		return below(8);
	}
	case SYS_epoll_ctl:
		epoll_key = ((struct epoll_event *)local(args[3]))->data.u64;
		return 0;
	case SYS_epoll_wait:
		*(struct epoll_event *)local(args[1]) =
			(struct epoll_event){ random(),
					      { .u64 = epoll_key ^ (below(2) << below(64)) } };
		return 1;
	case SYS_fcntl:
		if (args[1] == F_GETLK)
			*(struct flock *)local(args[2]) =
				(struct flock){ F_WRLCK, .l_pid = below(3) - 1 };
		return 0;
	case SYS_close:
		return lies_about("close") && !usleep(200000) ? -EBADF : 0;
	case SYS_readlink:
		return lie ? (long)strlen(strcpy(local(args[1]), lie)) : 0;
	case SYS_getcwd:
		if (lie)
			return strlen(strcpy(local(args[0]), lie)) + 1;
		memset(local(args[0]), '/', 64);
		return 64;
	case SYS_read:
	case SYS_pread64:
	case SYS_write:
	case SYS_recvfrom:
	case SYS_sendto:
		return below(args[2] + 2);
	default:
		return 0;
	}
}

/* A batch may stop anywhere, and any of its results may be a lie. */
static long make_reply(const struct memsc_entry *entry)
{
	struct memsc_entry *entries = local(entry->args[0]);
	long count = entry->args[1];

	if (entry->nr != DOMAIN_BATCH)
		return make_call_reply(entry);
	for (long i = 0; i < count; i++)
		entries[i].result = lie || below(8) ? make_call_reply(&entries[i]) : any_number();
	return lie || below(2) ? count : below(count + 2);
}

static void answer_call(int index)
{
	struct domain_channel *channel = domain_channel(board, index);
	struct memsc_entry *entry = &channel->entry;
	size_t buffers = entry->nr == DOMAIN_BATCH ? BATCH_ENTRIES * sizeof(*entry) : 0;
	bool honest =
		lie || below(entry->nr >= MEMSC_NR_RESERVED && entry->nr != DOMAIN_BATCH ? 16 : 2);

	entry->result = make_reply(entry);
	if (!honest && below(2))
		entry->result = any_number();
	for (int i = honest ? 0 : below(64); i; i--)
		scribble(channel->arena + (below(2) ? buffers : 0));
	board->pids[below(DOMAIN_SLOTS)].client = any_number();
	board->pids[below(DOMAIN_SLOTS)].server = below(3) - 1;
	if (!lie && !below(2000))
		channel->gone = 1;
	__atomic_store_n(&entry->state, MEMSC_DONE, __ATOMIC_SEQ_CST);
	eventfd_write(interrupts[index], 1);

	for (int i = honest ? 0 : 64; i && entry->state == MEMSC_DONE; i--)
		scribble(channel->arena + (below(2) ? buffers : 0));
}

static int add_connection(int fd)
{
	for (int index = FIRST; index < PLACES; index++) {
		if (sources[index].fd >= 0)
			continue;
		sources[index].fd = fd;
		memset(domain_channel(board, index), 0, DOMAIN_PAGE);
		return index;
	}
	errx(1, "the client has leaked its connections");
}

static void answer_request(struct pollfd *source)
{
	long control[CMSG_SPACE((DOMAIN_FDS + 1) * sizeof(int)) / sizeof(long)];
	struct domain_answer answer = { 0 };
	struct iovec part = { &answer, sizeof(answer) };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	int pair[2] = { -1, -1 }, fds[DOMAIN_FDS + 1] = { 0 };
	size_t size = (DOMAIN_FDS + lies_about("descriptors")) * sizeof(int);
	char request;

	if (read(source->fd, &request, 1) != 1) {
		close(source->fd);
		source->fd = -1;
		return;
	}
	if (request != DOMAIN_ASK_SETTLE) {
		socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
		answer.channel = add_connection(pair[0]);
		fds[DOMAIN_FD_INTERRUPT] = interrupts[answer.channel];
		fds[DOMAIN_FD_DOORBELL] = doorbell[1];
		fds[DOMAIN_FD_MEMORY] = memory_fd;
		fds[DOMAIN_FD_COUNTERS] = counters_fd;
		fds[DOMAIN_FD_CONNECTION] = pair[1];
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*(struct cmsghdr *)control =
			(struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA((struct cmsghdr *)control), fds, size);
		answer.channel += lies_about("channel") ? DOMAIN_SLOTS : 0;
	}
	sendmsg(source->fd, &message, MSG_NOSIGNAL);
	close(pair[1]);
}

static void set_up(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	memory_fd = memfd_create("hostile", 0);
	counters_fd = memfd_create("counters", 0);
	if (ftruncate(counters_fd, DOMAIN_SLOT_SIZE) || bind(listener, &address, sizeof(address)) ||
	    (lies_about("user") && seteuid(NOBODY)) || listen(listener, 8) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, doorbell) ||
	    ftruncate(memory_fd, DOMAIN_MEMORY_SIZE))
		err(1, "%s", path);
	board = mmap(NULL, DOMAIN_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
	for (int index = 0; index < PLACES; index++) {
		sources[index] = (struct pollfd){ -1, POLLIN, 0 };
		interrupts[index] = eventfd(0, EFD_NONBLOCK);
	}
	sources[INPUT].fd = STDIN_FILENO;
	sources[LISTENER].fd = listener;
	sources[DOORBELL].fd = doorbell[0];
}

int main(int argc, char **argv)
{
	char rings[64];

	if (argc != 3 && argc != 4)
		errx(2, "usage: hostile SOCKET SEED [LIE]");
	lie = argv[3];
	srandom(strtoul(argv[2], NULL, 10));
	set_up(argv[1]);
	puts("ready");
	fflush(stdout);
	while (poll(sources, PLACES, -1) > 0 && !sources[INPUT].revents) {
		if (sources[DOORBELL].revents && read(doorbell[0], rings, sizeof(rings)) < 0)
			err(1, "doorbell");
		for (int index = FIRST; index < PLACES; index++) {
			if (sources[index].fd >= 0 && sources[index].revents)
				answer_request(&sources[index]);
			if (domain_channel(board, index)->entry.state == MEMSC_POSTED)
				answer_call(index);
		}
		if (sources[LISTENER].revents)
			add_connection(accept(sources[LISTENER].fd, NULL, NULL));
		/* A client that spins reads a reply while it is being changed. */
		board->poll_us = below(4) ? 0 : below(8) ? 5 : any_number();
	}
	return 0;
}
