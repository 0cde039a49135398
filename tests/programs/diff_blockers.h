/* SPDX-License-Identifier: MIT */
/* One call for each way in which a forwarded call can block. */
#ifndef DIFF_BLOCKERS_H
#define DIFF_BLOCKERS_H

#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "diff_scenario.h"

struct blocker {
	const char *name;
	const char *sleeps_in; /* part of a kernel function's name */
	void (*prepare)(void);
	long (*call)(void);
	void (*release)(void); /* works from a forked process too */
};

/* The call blocks on the first, and is released through the second. */
static int ends[2];
static char bytes[4096];
static const struct sockaddr_un address = { AF_UNIX, "socket" };

static void make_pipe(void)
{
	MUST(pipe(ends));
}

static void make_full_pipe(void)
{
	int fds[2];

	MUST(pipe(fds));
	ends[0] = fds[1];
	ends[1] = fds[0];
	MUST(fcntl(ends[0], F_SETPIPE_SZ, sizeof(bytes)));
	MUST(write(ends[0], bytes, sizeof(bytes)));
}

static void make_sockets(void)
{
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static void make_sockets_with_timeout(void)
{
	struct timeval hour = { 3600, 0 };

	make_sockets();
	MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof(hour)));
}

static void make_eventfd(void)
{
	ends[0] = MUST(eventfd(0, 0));
	ends[1] = MUST(dup(ends[0]));
}

static int listen_here(void)
{
	int fd = MUST(socket(AF_UNIX, SOCK_STREAM, 0));

	unlink(address.sun_path);
	MUST(bind(fd, (const struct sockaddr *)&address, sizeof(address)));
	MUST(listen(fd, 0));
	return fd;
}

static long connect_here(int fd)
{
	return connect(fd, (const struct sockaddr *)&address, sizeof(address));
}

static void make_listener(void)
{
	ends[0] = listen_here();
	ends[1] = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
}

static void make_full_listener(void)
{
	int first = MUST(socket(AF_UNIX, SOCK_STREAM, 0));

	ends[0] = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	ends[1] = listen_here();
	MUST(connect_here(first));
	close(first);
}

static long set_record_lock(int fd, short type)
{
	struct flock lock = { .l_type = type };

	return fcntl(fd, F_OFD_SETLKW, &lock);
}

static void make_locked_file(void)
{
	unlink("lock");
	ends[0] = create("lock");
	ends[1] = create("lock");
	MUST(flock(ends[1], LOCK_EX));
	MUST(set_record_lock(ends[1], F_WRLCK));
}

static void make_fifo(void)
{
	unlink("fifo");
	MUST(mkfifo("fifo", 0600));
	ends[0] = MUST(open("fifo", O_PATH));
	ends[1] = MUST(dup(ends[0]));
}

static long call_read(void)
{
	return read(ends[0], bytes, sizeof(bytes));
}

static long call_write(void)
{
	return write(ends[0], bytes, 8);
}

static long call_recv(void)
{
	return recv(ends[0], bytes, sizeof(bytes), 0);
}

static long call_accept(void)
{
	return accept(ends[0], NULL, NULL);
}

static long call_connect(void)
{
	return connect_here(ends[0]);
}

static long call_flock(void)
{
	return flock(ends[0], LOCK_EX);
}

static long call_record_lock(void)
{
	return set_record_lock(ends[0], F_WRLCK);
}

static long call_open(void)
{
	return open("fifo", O_RDONLY);
}

static void send_bytes(void)
{
	MUST(write(ends[1], "8 bytes.", 8));
}

static void take_bytes(void)
{
	MUST(read(ends[1], bytes, sizeof(bytes)));
}

static void connect_client(void)
{
	MUST(connect_here(ends[1]));
}

static void accept_client(void)
{
	close(MUST(accept(ends[1], NULL, NULL)));
}

static void unlock(void)
{
	MUST(flock(ends[1], LOCK_UN));
	MUST(set_record_lock(ends[1], F_UNLCK));
}

static void open_writer(void)
{
	close(ends[1]);
	ends[1] = MUST(open("fifo", O_RDWR));
}

static const struct blocker blockers[] = {
	{ "read", "pipe_read", make_pipe, call_read, send_bytes },
	{ "write", "pipe_write", make_full_pipe, call_write, take_bytes },
	{ "recv", "unix_stream_read", make_sockets, call_recv, send_bytes },
	{ "recv with a timeout", "unix_stream_read", make_sockets_with_timeout, call_recv,
	  send_bytes },
	{ "eventfd", "eventfd_read", make_eventfd, call_read, send_bytes },
	{ "accept", "unix_accept", make_listener, call_accept, connect_client },
	{ "connect", "unix_stream_connect", make_full_listener, call_connect, accept_client },
	{ "flock", "sys_flock", make_locked_file, call_flock, unlock },
	{ "record lock", "fcntl_setlk", make_locked_file, call_record_lock, unlock },
	{ "open", "fifo_open", make_fifo, call_open, open_writer },
};

#define FOR_EACH_BLOCKER(blocker)                                                            \
	for (const struct blocker *blocker = blockers; blocker < blockers + COUNT(blockers); \
	     blocker++)

static inline void close_ends(void)
{
	close(ends[0]);
	close(ends[1]);
}

#endif
