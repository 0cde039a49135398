/* SPDX-License-Identifier: MIT */
/* Holding the kernel up in a page fault. */
#ifndef STALL_H
#define STALL_H

#include <linux/userfaultfd.h>

#include "raw.h"

/* A page whose faults wait until the returned descriptor is closed. */
static inline int stall(void **page)
{
	int faults = syscall(SYS_userfaultfd, 0);
	struct uffdio_register range = { .range.len = 4096, .mode = UFFDIO_REGISTER_MODE_MISSING };

	*page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	range.range.start = PTR(*page);
	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(faults, UFFDIO_REGISTER, &range))
		err(1, "cannot use userfaultfd");
	return faults;
}

#endif
