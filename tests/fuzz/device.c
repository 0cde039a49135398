// SPDX-License-Identifier: MIT
/* The two ways to make an ioctl: on the descriptor, and through msync() on the trigger pages. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"

#define PAGE MEMSC_TRIGGER_PAGE_SIZE
#define SIZE (MEMSC_TRIGGER_PAGES * PAGE)

static char *pages;

/* A forked child uses its parent's. */
void device_map(void)
{
	if (!pages)
		pages = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, DEVICE_FD, 0);
	REQUIRE(pages != MAP_FAILED, "cannot map the trigger pages: %s", strerror(errno));
}

long device_ioctl(unsigned long command, void *argument)
{
	struct memsc_trigger trigger = { (uintptr_t)&trigger, command, MEMSC_TRIGGER_PENDING,
					 (uintptr_t)argument };
	long result;

	if (pages == MAP_FAILED || one_in(2)) {
		result = ioctl(DEVICE_FD, command, argument);
		COUNT(ioctls);
		return result < 0 ? -errno : result;
	}
	if (syscall(SYS_msync, pages + below(MEMSC_TRIGGER_PAGES) * PAGE, 1, MS_SYNC, &trigger))
		return -errno;
	REQUIRE(trigger.result != MEMSC_TRIGGER_PENDING, "msync() has not answered %#lx", command);
	COUNT(msyncs);
	return trigger.result;
}

/* Other threads may be asleep in a request. */
void device_sync_oddly(void)
{
	struct memsc_trigger trigger = { one_in(4) ? world_edge() : (uintptr_t)&trigger,
					 ONE_OF(MEMSC_IOC_RETIRE, MEMSC_IOC_ENTER, 0),
					 ONE_OF(MEMSC_TRIGGER_PENDING, 0), 0 };

	if (pages == MAP_FAILED)
		return;
	switch (below(4)) {
	case 0:
		(void)mmap(pages, SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, DEVICE_FD, 0);
		break;
	case 1:
		mlock(pages, SIZE);
		madvise(pages, SIZE, ONE_OF(MADV_DONTNEED, MADV_WILLNEED, MADV_REMOVE));
		munlock(pages, SIZE);
		break;
	default:
		/* A long range takes in rings and outboxes too. */
		syscall(SYS_msync, pages - below(2) * (64 << 20), ONE_OF(1, SIZE, 128 << 20),
			ONE_OF(MS_SYNC, MS_SYNC, below(8)),
			one_in(4) ? world_edge() : (uintptr_t)&trigger);
	}
}
