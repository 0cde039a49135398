/*
 * The process's way to the module: the trigger pages, a mapping of /dev/memsc.
 * It takes no descriptor, outlasts a chroot or a change of user, and passes to
 * a forked child. All of this is signal-safe.
 */
#ifndef MEMSC_DEVICE_H
#define MEMSC_DEVICE_H

#include "arch.h"
#include "memsc_sends_abi.h"

/* Null until they have been mapped. */
extern memsc_hidden const char *memsc_device_pages;

static inline bool memsc_device_is_open(void)
{
	return __atomic_load_n(&memsc_device_pages, __ATOMIC_RELAXED);
}

/*
 * Maps the pages, if that has not been done, and holds a descriptor meanwhile.
 * Returns 0 or -errno, which under valgrind is -EOPNOTSUPP.
 */
memsc_hidden int memsc_device_open(void);

/*
 * Makes one of the device's ioctls, through msync(). It first maps the pages if
 * they are missing, or are those of a process that CRIU has restored. Returns
 * what the ioctl does, or -errno: -ENODEV if they cannot be mapped.
 */
memsc_hidden long memsc_device_ioctl(unsigned int command, void *argument);

/* MEMSC_IOC_GRANT on an open device, through a page fault: no filter can kill for that. */
memsc_hidden int memsc_device_grant(struct memsc_grant *grant);

/*
 * The same on any @pages, for which @position is zero at first. Returns
 * MEMSC_TRIGGER_PENDING if the module has not answered.
 */
memsc_hidden int memsc_trigger_grant(const char *pages, unsigned int *position,
				     struct memsc_grant *grant);

#endif
