// SPDX-License-Identifier: MIT
#include "wouldblock.h"

#include <asm/ioctls.h>
#include <asm/stat.h>
#include <linux/fcntl.h>
#include <linux/poll.h>

#include "calls.h"
#include "room.h"

/* The kernel's headers leave these to the C library. */
#define MODE_TYPE 0170000
#define MODE_CHARACTER_DEVICE 0020000

/*
 * Whether the call is a transfer or an accept whose arguments allow it to wait. Calls with two
 * files, and preadv2() and pwritev2(), are left out: they have further flags against waiting.
 */
static bool may_wait(long nr, const long *args)
{
	unsigned int traits = memsc_traits(nr);

	if (!memsc_may_wait(traits, args) || (traits & (MEMSC_T_FD1 | MEMSC_T_FD2)) ||
	    nr == __NR_preadv2 || nr == __NR_pwritev2)
		return false;
	return (traits & MEMSC_T_MSG2) || args[2] || nr == __NR_accept || nr == __NR_accept4;
}

/* A terminal's read may be set up to return without input. */
static bool is_device(int fd)
{
	struct stat status = { 0 };

	memsc_trap(__NR_fstat, fd, &status);
	return (status.st_mode & MODE_TYPE) == MODE_CHARACTER_DEVICE;
}

/* poll() stops reporting room well before a write would have to wait. */
static bool is_full(int fd)
{
	enum memsc_room room = memsc_socket_room(fd);
	int bytes = 0;
	long size;

	if (room != MEMSC_ROOM_UNKNOWN)
		return room == MEMSC_ROOM_NONE;
	size = memsc_trap(__NR_fcntl, fd, F_GETPIPE_SZ);
	return size > 0 && !memsc_trap(__NR_ioctl, fd, FIONREAD, &bytes) && bytes == size;
}

bool memsc_would_block(long nr, const long *args)
{
	bool reads = memsc_traits(nr) & MEMSC_T_IN;
	struct pollfd file = { .fd = (int)args[0], .events = reads ? POLLIN : POLLOUT };
	long mode;

	if (!may_wait(nr, args))
		return false;
	mode = memsc_trap(__NR_fcntl, file.fd, F_GETFL);
	if (mode < 0 || (mode & O_NONBLOCK) ||
	    (mode & O_ACCMODE) == (reads ? O_WRONLY : O_RDONLY) || memsc_poll_now(&file))
		return false;
	return reads ? !is_device(file.fd) : is_full(file.fd);
}
