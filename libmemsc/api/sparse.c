// SPDX-License-Identifier: MIT
#include "sparse.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "calls.h"
#include "clock.h"
#include "complete.h"
#include "device.h"
#include "fallback/probe.h"
#include "room.h"

/* Lone calls in a row after which the owner takes over. */
#define LONE_CALLS 8
/* One in so many goes to the module all the same, which then brings @gap_us up to date. */
#define REVIEW_CALLS 64
/* Copying more than this takes about as long as waking a worker. */
#define MOST_BYTES 16384

static bool is_lone(const struct memsc_ring *ring, __u64 now)
{
	__u64 gap_us = __atomic_load_n(&ring->queue.client.control->gap_us, __ATOMIC_RELAXED);

	return gap_us && now - ring->last_lone_call > gap_us * 1000;
}

static void count(struct memsc_ring *ring, bool lone, __u64 now)
{
	ring->lone_calls = lone ? ring->lone_calls + 1 : 0;
	ring->last_lone_call = now;
	ring->may_trap = ring->lone_calls >= LONE_CALLS;
}

void memsc_sparse_note_doorbell(struct memsc_ring *ring)
{
	if (ring->backend == MEMSC_BACKEND_KMOD && !ring->backend_named) {
		__u64 now = memsc_now();

		count(ring, is_lone(ring, now), now);
	}
}

/* Whatever its arguments. A filter may kill for a call that the program itself never makes. */
static bool filters_allow(long nr)
{
	struct memsc_question question = { .nr = nr };

	return !memsc_device_ioctl(MEMSC_IOC_ASK, &question) && question.verdict == MEMSC_ALLOWED;
}

/* 0 if it is no socket, or the filters forbid asking about one. */
static int socket_domain(long fd)
{
	return filters_allow(__NR_getsockopt) ? memsc_socket_option(fd, SO_DOMAIN) : 0;
}

/*
 * Whether a send is only queued, and whole or not at all. A worker that sent the rest would take a
 * failure for that of a new call, and raise SIGPIPE or consume the socket's error.
 */
static bool sends_whole(long fd, int domain, long size)
{
	int type;

	if (domain != AF_UNIX && domain != AF_INET && domain != AF_INET6)
		return false;
	type = memsc_socket_option(fd, SO_TYPE);
	return type == SOCK_DGRAM || (type == SOCK_STREAM && memsc_socket_takes(fd, size));
}

/*
 * The rest of a write to a file could raise a SIGXFSZ that the whole would not have. fstat() would
 * wait for a network file system's server.
 */
static bool is_pipe_or_device(long fd)
{
	struct statx status = { 0 };

	return filters_allow(__NR_statx) &&
	       !memsc_trap(__NR_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE,
			   &status) &&
	       (S_ISFIFO(status.stx_mode) || S_ISCHR(status.stx_mode) ||
		!(status.stx_mode & S_IFMT));
}

/* A direct read waits for the disk in spite of RWF_NOWAIT. */
static bool reads_through_cache(long fd)
{
	long flags = filters_allow(__NR_fcntl) ? memsc_trap(__NR_fcntl, fd, F_GETFL) : -EPERM;

	return flags >= 0 && !(flags & O_DIRECT);
}

/* These two return -EAGAIN if the call has had no effect, and is left to a worker. */
static long transfer(long nr, long substitute_nr, const long args[6])
{
	long result;

	if (!filters_allow(nr) || !filters_allow(substitute_nr))
		return -EAGAIN;
	result = memsc_call_nowait(nr, args, substitute_nr == __NR_sendto, 0);
	if (substitute_nr == __NR_sendto)
		return result;
	/* The file does not know the flag. */
	return result == -EOPNOTSUPP || result == -EINVAL ? -EAGAIN : result;
}

static long attempt(long nr, const long args[6])
{
	bool small = args[2] > 0 && args[2] <= MOST_BYTES;
	int domain;

	switch (nr) {
	case __NR_write:
		if (!small)
			return -EAGAIN;
		domain = socket_domain(args[0]);
		if (!domain && is_pipe_or_device(args[0]))
			return transfer(nr, __NR_pwritev2, args);
		return sends_whole(args[0], domain, args[2]) ? transfer(nr, __NR_sendto, args) :
							       -EAGAIN;
	case __NR_pread64:
		if (!small || args[3] < 0 || !reads_through_cache(args[0]))
			return -EAGAIN;
		return transfer(nr, __NR_preadv2, args);
	case __NR_sendto:
		if (!small || ((int)args[3] & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)) ||
		    !sends_whole(args[0], socket_domain(args[0]), args[2]) || !filters_allow(nr))
			return -EAGAIN;
		return memsc_trap(nr, args[0], args[1], args[2], args[3] | MSG_DONTWAIT, args[4],
				  args[5]);
	case __NR_getpid:
	case __NR_getppid:
	case __NR_getuid:
	case __NR_geteuid:
	case __NR_getgid:
	case __NR_getegid:
		return filters_allow(nr) ? memsc_trap(nr) : -EAGAIN;
	default:
		return -EAGAIN;
	}
}

/* Whether a call that is made now would start before one that was posted earlier on its stream. */
static bool overtakes(struct memsc_ring *ring, enum memsc_stream_id stream)
{
	if (stream == MEMSC_UNORDERED)
		return !memsc_queue_all_taken(&ring->queue);
	/* One that has ended must also be reaped first. */
	memsc_complete(ring);
	/* That may have prepared a shot, which only posting this call will submit. */
	return memsc_any_ordered(ring) || ring->unsubmitted;
}

bool memsc_make_in_owner(int sysno, long args[6], long *result)
{
	long done = attempt(sysno, args);

	if (done == -EAGAIN)
		return false;
	*result = done;
	if (done <= 0 || done >= args[2] || !(memsc_traits(sysno) & MEMSC_T_FD0))
		return true;
	args[1] += done;
	args[2] -= done;
	if (sysno == __NR_pread64)
		args[3] += done;
	return false;
}

bool memsc_sparse_try(struct memsc_ring *ring, enum memsc_stream_id stream, int sysno, long args[6],
		      long *result)
{
	__u64 now = memsc_now();

	*result = 0;
	if (!is_lone(ring, now) || !memsc_client_asleep(&ring->queue.client)) {
		count(ring, false, now);
		return false;
	}
	if (ring->lone_calls % REVIEW_CALLS == 0 || overtakes(ring, stream) ||
	    !memsc_make_in_owner(sysno, args, result))
		return false;
	count(ring, true, memsc_now());
	return true;
}
