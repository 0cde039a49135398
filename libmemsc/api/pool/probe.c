// SPDX-License-Identifier: MIT
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include "calls.h"
#include "device.h"
#include "memsc_abi.h"
#include "room.h"

#define TRANSFERS (MEMSC_T_IN | MEMSC_T_OUT)

/* The file's events for a transfer, or POLLERR if there is no telling. */
static int events_of(long fd, bool writes)
{
	struct pollfd event = { .fd = (int)fd, .events = writes ? POLLOUT : POLLIN };
	long result = event.fd < 0 ? -EBADF : memsc_poll_now(&event);

	/* Even a poll that does not wait fails if it finds no event and a signal is pending. */
	return result < 0 && result != -EINTR ? POLLERR : event.revents;
}

/* POLLERR alone may be only a notice in a socket's error queue, which ends no wait. */
static bool is_ready(long fd, bool writes)
{
	return events_of(fd, writes) & ~POLLERR;
}

/* Zero if the socket has no such option. */
static int socket_option(long fd, int name)
{
	int value = 0;
	socklen_t size = sizeof(value);

	memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, name, &value, &size);
	return value;
}

static long status_flags(long fd)
{
	return memsc_trap(__NR_fcntl, fd, F_GETFL);
}

/* With these status flags, a transfer fails instead of waiting. */
static bool never_waits(long flags, bool writes)
{
	return flags < 0 || (flags & (O_NONBLOCK | O_PATH)) ||
	       (flags & O_ACCMODE) == (writes ? O_RDONLY : O_WRONLY);
}

bool memsc_file_would_wait(long fd, bool writes)
{
	return !events_of(fd, writes) && !never_waits(status_flags(fd), writes);
}

static long message_flags(long nr, const long args[6])
{
	unsigned int traits = memsc_traits(nr);

	return traits & MEMSC_T_MSG2 ? args[2] : traits & MEMSC_T_MSG3 ? args[3] : 0;
}

static bool accepts(long nr)
{
	return nr == __NR_accept || nr == __NR_accept4;
}

/* Opening a FIFO waits for its other end, and opening a device may wait for anything. */
static bool open_may_wait(long nr, const long args[6])
{
	bool at = nr == __NR_openat || nr == __NR_openat2;
	long flags = nr == __NR_openat ? args[2] : 0;
	struct stat status = { 0 };

#ifdef __NR_open
	if (nr == __NR_open)
		flags = args[1];
#endif
	if ((flags & (O_NONBLOCK | O_PATH | O_DIRECTORY)) ||
	    (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return false;
	if (memsc_trap(__NR_newfstatat, at ? args[0] : AT_FDCWD, args[at], &status, 0))
		return false;
	return S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
}

/* For calls with MEMSC_T_WAITS, apart from opens. */
static bool waits(long nr, const long args[6])
{
	switch (nr) {
	case __NR_fcntl:
		return (int)args[1] == F_SETLKW || (int)args[1] == F_OFD_SETLKW;
	case __NR_flock:
		return !(args[1] & (LOCK_NB | LOCK_UN));
	case __NR_connect:
		return !never_waits(status_flags(args[0]), true);
#ifdef __NR_poll
	case __NR_poll:
		return (int)args[2];
	case __NR_epoll_wait:
		return (int)args[3];
#endif
	default:
		return true;
	}
}

/* A transfer that ends at once on a pipe, socket or device that is ready. */
static bool is_brief(long nr, const long args[6], bool writes)
{
	/* These wait for the addressee, of which a poll knows nothing. */
	if (nr == __NR_sendto && args[4] &&
	    ((args[3] & MSG_FASTOPEN) || socket_option(args[0], SO_DOMAIN) == AF_UNIX))
		return false;
	if (writes)
		return (nr == __NR_write || nr == __NR_sendto) && (size_t)args[2] <= PIPE_BUF;
	return nr != __NR_recvmmsg && !(message_flags(nr, args) & MSG_WAITALL);
}

static bool is_signalfd(long fd)
{
	char path[40], target[32] = "";

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", (int)fd);
	memsc_trap(__NR_readlinkat, AT_FDCWD, path, target, sizeof(target) - 1);
	return !strcmp(target, "anon_inode:[signalfd]");
}

bool memsc_safe_for_owner(long nr, const long args[6], bool ordered, bool alone)
{
	unsigned int traits = memsc_traits(nr);
	bool writes = traits & MEMSC_T_OUT;
	struct stat status = { 0 };

	if (traits & MEMSC_T_OPENS)
		return !open_may_wait(nr, args);
	if (traits & MEMSC_T_WAITS)
		return !waits(nr, args);
	if (!(traits & TRANSFERS))
		return memsc_safe_unprobed(nr, ordered);
	if (traits & (MEMSC_T_FD1 | MEMSC_T_FD2))
		return false;
	if ((message_flags(nr, args) & MSG_DONTWAIT) || memsc_trap(__NR_fstat, args[0], &status) ||
	    S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode) ||
	    never_waits(status_flags(args[0]), writes))
		return true;
	if (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR)
		return is_ready(args[0], writes);
	/* Eventfd and its kin have no type. A signalfd depends on who calls, so the owner does. */
	if (!(status.st_mode & S_IFMT))
		return is_ready(args[0], writes) && (alone || is_signalfd(args[0]));
	/* Another process can get in between, a risk that only ordered calls take. */
	return ordered && alone && is_brief(nr, args, writes) && is_ready(args[0], writes);
}

bool memsc_filter_refuses(long nr, const long args[6])
{
	struct memsc_question question = { .nr = nr, .known = (1 << 6) - 1 };

	memcpy(question.args, args, sizeof(question.args));
	return !memsc_device_ioctl(MEMSC_IOC_ASK, &question) && question.verdict == MEMSC_REFUSED;
}

static bool socket_parks(long nr, const long args[6], bool writes)
{
	struct timeval timeout = { 0 };
	socklen_t size = sizeof(timeout);

	memsc_trap(__NR_getsockopt, args[0], SOL_SOCKET, writes ? SO_SNDTIMEO : SO_RCVTIMEO,
		   &timeout, &size);
	/* A read that asks for less than the low-water mark ends before a poll would. */
	return !timeout.tv_sec && !timeout.tv_usec &&
	       !!socket_option(args[0], SO_ACCEPTCONN) == accepts(nr) &&
	       !(message_flags(nr, args) & (MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN)) &&
	       (writes || accepts(nr) || socket_option(args[0], SO_RCVLOWAT) <= 1);
}

/* Whether only readiness can end the call. Anything unusual is simply made, on a thread. */
static bool parks(long nr, const long args[6], bool writes, mode_t type)
{
	bool plain = nr == __NR_read || nr == __NR_write || nr == __NR_readv || nr == __NR_writev;

	if (plain)
		return args[2] &&
		       (S_ISFIFO(type) || (S_ISSOCK(type) && socket_parks(nr, args, writes)));
	if (accepts(nr) || (memsc_traits(nr) & (MEMSC_T_MSG2 | MEMSC_T_MSG3)) ||
	    nr == __NR_sendfile)
		return S_ISSOCK(type) && socket_parks(nr, args, writes);
	return false;
}

enum memsc_outlook memsc_probe(long nr, const long args[6], struct memsc_need *need)
{
	unsigned int traits = memsc_traits(nr);
	bool writes = traits & MEMSC_T_OUT;
	struct stat status = { 0 };
	long flags;

	/* Few opens block, and the monitor finds those. */
	if (traits & MEMSC_T_OPENS)
		return MEMSC_RUNS;
	if (!(traits & TRANSFERS))
		return (traits & MEMSC_T_WAITS) && waits(nr, args) ? MEMSC_BLOCKS : MEMSC_RUNS;
	if ((message_flags(nr, args) & MSG_DONTWAIT) || events_of(args[0], writes))
		return MEMSC_RUNS;
	flags = status_flags(args[0]);
	if (never_waits(flags, writes) || memsc_trap(__NR_fstat, args[0], &status) ||
	    (writes && S_ISSOCK(status.st_mode) && memsc_socket_room(args[0]) == MEMSC_ROOM_SOME))
		return MEMSC_RUNS;
	if (!parks(nr, args, writes, status.st_mode))
		return MEMSC_BLOCKS;
	*need = (struct memsc_need){
		.fd = (int)args[0],
		.access = (int)flags & O_ACCMODE,
		.writes = writes,
		.device = status.st_dev,
		.inode = status.st_ino,
	};
	return MEMSC_PARKS;
}

bool memsc_same_file(const struct memsc_need *need)
{
	struct stat status = { 0 };

	return !memsc_trap(__NR_fstat, need->fd, &status) && status.st_dev == need->device &&
	       status.st_ino == need->inode && (status_flags(need->fd) & O_ACCMODE) == need->access;
}
