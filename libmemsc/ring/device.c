// SPDX-License-Identifier: MIT
#include "device.h"

#include <errno.h>
#include <linux/fcntl.h>

#include "memsc_abi.h"

/* Higher numbers would make every fork copy a larger descriptor table. */
#define HIGHEST_FD 1023
/* How far down to look for a free number before looking upwards. */
#define FD_CANDIDATES 8
#define RESOURCE_NOFILE 7

int memsc_device_fd = -1;

static long duplicate_high(long fd)
{
	unsigned long limit[2] = { HIGHEST_FD + 1, 0 };
	long top, copy = -EMFILE;

	memsc_trap(__NR_prlimit64, 0, RESOURCE_NOFILE, 0, limit);
	top = limit[0] > HIGHEST_FD ? HIGHEST_FD : (long)limit[0] - 1;
	for (long low = top; low > top - FD_CANDIDATES && low > 2; low--) {
		copy = memsc_trap(__NR_fcntl, fd, F_DUPFD_CLOEXEC, low);
		if (copy != -EMFILE)
			break;
	}
	return copy;
}

static bool replace_fd(int old, int fd)
{
	return __atomic_compare_exchange_n(&memsc_device_fd, &old, fd, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED);
}

int memsc_device_open(void)
{
	long low, high;

	if (__atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED) >= 0)
		return 0;
	low = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);
	if (low < 0)
		return (int)low;
	high = duplicate_high(low);
	memsc_trap(__NR_close, low);
	if (high < 0)
		return (int)high;
	if (!replace_fd(-1, (int)high))
		memsc_trap(__NR_close, high);
	return 0;
}

void memsc_device_move(void)
{
	int old = __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED);
	long high;

	if (old < 0)
		return;
	high = duplicate_high(old);
	if (replace_fd(old, high < 0 ? -1 : (int)high))
		memsc_trap(__NR_close, old);
	else if (high >= 0)
		memsc_trap(__NR_close, high);
}

static bool takes_ioctls(int fd)
{
	long flags = memsc_trap(__NR_fcntl, fd, F_GETFL);

	return flags >= 0 && !(flags & O_PATH);
}

long memsc_device_ioctl(unsigned int command, void *argument)
{
	/* One try on the old number, one after a move, one on a new open. */
	for (int tries = 0; tries < 3; tries++) {
		int fd = __atomic_load_n(&memsc_device_fd, __ATOMIC_RELAXED);
		long result = memsc_trap(__NR_ioctl, fd, command, argument);

		/* The module itself never answers with these two. */
		if (result != -EBADF && result != -ENOTTY)
			return result;
		/* Only a seccomp filter says so of no descriptor at all. */
		if (result == -ENOTTY && memsc_trap(__NR_ioctl, -1, command, argument) == result)
			return result;
		/* A filter again, or another thread has just opened the number. */
		if (result == -EBADF && takes_ioctls(fd))
			continue;
		replace_fd(fd, -1);
		if (memsc_device_open())
			break;
	}
	return -ENODEV;
}
