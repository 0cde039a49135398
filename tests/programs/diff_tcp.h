/* SPDX-License-Identifier: MIT */
/*
 * Connections for differential tests, and the proof that sends were deferred.
 * The module may have any send trap, for instance when its sender was starved.
 * So a scenario is repeated in rounds, which must all say the same, until each
 * of its proofs has held once.
 */
#ifndef DIFF_TCP_H
#define DIFF_TCP_H

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "diff_scenario.h"
#include "memsc_sends_abi.h"

#define MOST_ROUNDS 50
#define MOST_PROOFS 128
/* A prime, so that bytes from another place in a channel never match. */
#define PERIOD 65521
#define LARGEST_SEND 65536

/* Shared by all the processes of a scenario, which take turns to use it. */
static struct {
	unsigned int count; /* so far in this round */
	struct {
		int line;
		bool held;
	} list[MOST_PROOFS];
} * proofs;

static int device;
static char pattern[PERIOD + LARGEST_SEND];

static inline bool should_defer(void)
{
	return !strcmp(getenv("MEMSC_SENDS") ?: "", "defer");
}

static inline void note_proof(int line, bool held)
{
	unsigned int index = proofs->count++;

	ASSURE(index < MOST_PROOFS);
	proofs->list[index].line = line;
	proofs->list[index].held |= held;
}

#define PROVE(condition) note_proof(__LINE__, condition)

/* The module's count for this process, which takes in all that has been sent on @fd. */
static inline long deferred_sends(int fd)
{
	struct memsc_stat stat = { .pid = getpid() };
	int queued;

	ioctl(fd, SIOCOUTQ, &queued);
	ASSURE(!ioctl(device, (int)MEMSC_IOC_STAT, &stat) || errno == ESRCH);
	return stat.deferred;
}

/* The statement that follows has at least @sends deferred, on @fd or on sockets that it closes. */
#define DEFERS(fd, sends)                                     \
	for (long before_ = deferred_sends(fd); before_ >= 0; \
	     PROVE(deferred_sends(fd) - before_ >= (sends)), before_ = -1)

/* It never has any deferred. */
#define TRAPS(fd)                                             \
	for (long before_ = deferred_sends(fd); before_ >= 0; \
	     ASSURE(deferred_sends(fd) == before_), before_ = -1)

/* The line of a proof that has not held yet, or 0. */
static inline int missing_proof(void)
{
	for (unsigned int i = 0; i < proofs->count; i++)
		if (!proofs->list[i].held)
			return proofs->list[i].line;
	return 0;
}

static inline void run_in_rounds(void (*round)(void))
{
	int rounds = 0, status;
	bool any = false;
	pid_t child;

	proofs = mmap(NULL, sizeof(*proofs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	ASSURE(proofs != MAP_FAILED);
	device = MUST(open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC));
	do {
		say("-- round");
		proofs->count = 0;
		IN_CHILD(child)
			round();
		MUST(waitpid(child, &status, 0));
		if (status) {
			print_line(STDERR_FILENO, "broken: a round has status %#x", status);
			return;
		}
	} while (should_defer() && missing_proof() && ++rounds < MOST_ROUNDS);

	for (unsigned int i = 0; i < proofs->count; i++)
		any |= proofs->list[i].held;
	if (any && missing_proof())
		print_line(STDERR_FILENO, "sends: trapped at line %d", missing_proof());
	else
		print_line(STDERR_FILENO, "sends: %s", any ? "deferred" : "trapped");
}

#define IN_ROUNDS(name)                      \
	static void name##_round(void);      \
	SCENARIO(name)                       \
	{                                    \
		run_in_rounds(name##_round); \
	}                                    \
	static void name##_round(void)

static __attribute__((constructor)) void make_pattern(void)
{
	unsigned int state = 1;

	for (int i = 0; i < PERIOD; i++)
		pattern[i] = (char)((state = state * 1103515245 + 12345) >> 16);
	for (int i = PERIOD; i < PERIOD + LARGEST_SEND; i++)
		pattern[i] = pattern[i - PERIOD];
}

/* A connection on which the pattern goes from @near to @far. */
struct link {
	int near, far;
	size_t sent, received;
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline void set_option(int fd, int level, int name, int value)
{
	MUST(setsockopt(fd, level, name, &value, sizeof(value)));
}

static inline union address address_of(int fd)
{
	union address address;

	MUST(getsockname(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

static inline int listen_on_loopback(int family)
{
	int fd = MUST(socket(family, SOCK_STREAM, 0));
	union address address = { .v6.sin6_family = family };

	if (family == AF_INET)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		address.v6.sin6_addr = in6addr_loopback;
	MUST(bind(fd, &address.any, sizeof(address)));
	MUST(listen(fd, 1000));
	return fd;
}

static inline void connect_to(int fd, int listener)
{
	union address address = address_of(listener);

	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	MUST(connect(fd, &address.any, sizeof(address)));
}

/* The near end gets the lowest free number. */
static inline struct link link_over(int family)
{
	struct link link = { .near = MUST(socket(family, SOCK_STREAM, 0)) };
	int listener = listen_on_loopback(family);

	connect_to(link.near, listener);
	link.far = MUST(accept(listener, NULL, NULL));
	close(listener);
	return link;
}

static inline struct link new_link(void)
{
	return link_over(AF_INET);
}

static inline char *next_bytes(const struct link *link)
{
	return pattern + link->sent % PERIOD;
}

/* Takes the result of a send of next_bytes(), and returns it. */
static inline long count_sent(struct link *link, long result)
{
	if (result > 0)
		link->sent += result;
	return result;
}

static inline void put_on(int fd, struct link *link, size_t size)
{
	ASSURE(count_sent(link, write(fd, next_bytes(link), size)) == (long)size);
}

static inline void put(struct link *link, size_t size)
{
	put_on(link->near, link, size);
}

/* Reads once, and checks the bytes. Returns as read(). */
static inline long take_some(struct link *link)
{
	static char buffer[LARGEST_SEND];
	long size = read(link->far, buffer, sizeof(buffer));

	if (size > 0) {
		ASSURE(!memcmp(buffer, pattern + link->received % PERIOD, size));
		link->received += size;
	}
	return size;
}

/* Waits for all that has been sent, which must come with no further call on the near end. */
static inline void take(struct link *link)
{
	while (link->received < link->sent)
		ASSURE(take_some(link) > 0);
	ASSURE(link->received == link->sent);
}

/* Returns the length of the whole stream, or -1 if it ends in an error. */
static inline long take_to_end(struct link *link)
{
	long size;

	while ((size = take_some(link)) > 0)
		;
	return size ?: (long)link->received;
}

/* Closes the near end, and says how long the stream has been. */
static inline void finish(struct link *link)
{
	MUST(close(link->near));
	SHOW(take_to_end(link));
	MUST(close(link->far));
}

static inline struct link deferring_link(void)
{
	struct link link = new_link();

	DEFERS(link.near, 1)
		put(&link, 10);
	take(&link);
	return link;
}

enum way {
	BY_WRITE,
	BY_WRITEV,
	BY_SEND,
	BY_SENDTO,
	BY_SENDMSG,
	WAYS,
};

/* The ways before BY_SEND have no flags. */
static inline long send_by(enum way way, struct link *link, size_t size, int flags)
{
	char *data = next_bytes(link);
	struct iovec parts[] = { { data, size / 3 },
				 { NULL, 0 },
				 { data + size / 3, size - size / 3 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT(parts) };

	switch (way) {
	case BY_WRITE:
		return count_sent(link, write(link->near, data, size));
	case BY_WRITEV:
		return count_sent(link, writev(link->near, parts, COUNT(parts)));
	case BY_SEND:
		return count_sent(link, send(link->near, data, size, flags));
	case BY_SENDTO:
		return count_sent(link, sendto(link->near, data, size, flags, NULL, 0));
	default:
		return count_sent(link, sendmsg(link->near, &message, flags));
	}
}

#endif
