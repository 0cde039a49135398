// SPDX-License-Identifier: MIT
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "device.h"
#include "memsc_abi.h"

/* The one memory device whose reads wait. */
#define KMSG_MINOR 11

long memsc_call_nowait(long nr, const long args[6], bool socket, int message_flags)
{
	bool writes = memsc_traits(nr) & MEMSC_T_OUT,
	     full = nr == __NR_preadv2 || nr == __NR_pwritev2;
	bool plain = nr == __NR_read || nr == __NR_write || nr == __NR_pread64;
	struct iovec buffer = { (void *)args[1], args[2] };

	/* Older kernels' sockets do not know RWF_NOWAIT. */
	if (plain && socket)
		return memsc_trap(writes ? __NR_sendto : __NR_recvfrom, args[0], args[1], args[2],
				  MSG_DONTWAIT | message_flags);
	return memsc_trap(writes ? __NR_pwritev2 : __NR_preadv2, args[0],
			  plain ? (long)&buffer : args[1], plain ? 1 : args[2],
			  full || nr == __NR_pread64 ? args[3] : -1, 0,
			  (full ? args[5] : 0) | MEMSC_RWF_NOWAIT);
}

static enum memsc_file kind_of(const struct stat *status)
{
	switch (status->st_mode & S_IFMT) {
	case S_IFREG:
		return MEMSC_FILE_REGULAR;
	case S_IFSOCK:
		return MEMSC_FILE_SOCKET;
	case S_IFIFO:
		return MEMSC_FILE_PIPE;
	case 0:
		return MEMSC_FILE_EVENTS;
	case S_IFCHR:
		if (major(status->st_rdev) != MEM_MAJOR || minor(status->st_rdev) == KMSG_MINOR)
			return MEMSC_FILE_DEVICE;
		return MEMSC_FILE_PASSIVE;
	default:
		return MEMSC_FILE_PASSIVE;
	}
}

enum memsc_file memsc_file_of(long fd)
{
	struct stat status = { 0 };
	long error = memsc_trap(__NR_fstat, fd, &status);
	enum memsc_file file = kind_of(&status);
	struct winsize size;

	/* A file of which nothing is known gets the treatment that suits any. */
	if (error)
		return error == -EBADF ? MEMSC_FILE_NONE : MEMSC_FILE_DEVICE;
	if (file == MEMSC_FILE_DEVICE && !memsc_trap(__NR_ioctl, fd, TIOCGWINSZ, &size))
		return MEMSC_FILE_TERMINAL;
	return file;
}

int memsc_open_flags_index(long nr)
{
#ifdef __NR_open
	if (nr == __NR_open)
		return 1;
#endif
	return nr == __NR_openat ? 2 : 0;
}

enum memsc_file memsc_file_to_open(long nr, const long args[6])
{
	bool at = nr == __NR_openat || nr == __NR_openat2;
	int index = memsc_open_flags_index(nr);
	long flags = index ? args[index] : 0;
	struct stat status = { 0 };

	if ((flags & (O_NONBLOCK | O_PATH | O_DIRECTORY)) ||
	    (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return MEMSC_FILE_PASSIVE;
	if (memsc_trap(__NR_newfstatat, at ? args[0] : AT_FDCWD, args[at], &status, 0))
		return MEMSC_FILE_NONE;
	return kind_of(&status);
}

int memsc_file_events(long fd, bool writes)
{
	struct pollfd event = { .fd = (int)fd, .events = writes ? POLLOUT : POLLIN | POLLRDHUP };
	long result = event.fd < 0 ? -EBADF : memsc_poll_now(&event);

	/* Even a poll that does not wait fails if it finds no event and a signal is pending. */
	return result < 0 && result != -EINTR ? POLLERR : event.revents;
}

bool memsc_file_never_waits(long fd, bool writes)
{
	long flags = memsc_trap(__NR_fcntl, fd, F_GETFL);

	if (flags < 0)
		return flags == -EBADF;
	return (flags & (O_NONBLOCK | O_PATH)) ||
	       (flags & O_ACCMODE) == (writes ? O_RDONLY : O_WRONLY);
}

static void read_option(long fd, int name, void *value, socklen_t size)
{
	memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, name, value, &size);
}

int memsc_socket_option(long fd, int name)
{
	int value = 0;

	read_option(fd, name, &value, sizeof(value));
	return value;
}

bool memsc_socket_has_timeout(long fd, bool writes)
{
	struct timeval timeout = { 0 };

	read_option(fd, writes ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, sizeof(timeout));
	return timeout.tv_sec || timeout.tv_usec;
}

bool memsc_socket_lingers(long fd)
{
	struct linger linger = { 0 };

	read_option(fd, SO_LINGER, &linger, sizeof(linger));
	return linger.l_onoff && linger.l_linger;
}

bool memsc_filter_refuses(long nr, const long args[6])
{
	struct memsc_question question = { .nr = nr, .known = (1 << 6) - 1 };

	memcpy(question.args, args, sizeof(question.args));
	return !memsc_device_ioctl(MEMSC_IOC_ASK, &question) && question.verdict == MEMSC_REFUSED;
}
