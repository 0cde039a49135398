// SPDX-License-Identifier: MIT
/* Has a worker bounce two unordered entries whose numbers are beyond those of system calls. */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "memsc_abi.h"

int main(void)
{
	static const int numbers[] = { MEMSC_NR_RUN, 60000 };
	struct memsc_create ring = { .abi_version = MEMSC_ABI_VERSION,
				     .flags = MEMSC_RING_UNORDERED };
	int device = open(MEMSC_DEVICE, O_RDWR);
	struct memsc_entry *entry;

	if (ioctl(device, MEMSC_IOC_CREATE, &ring))
		err(1, "cannot make a ring");
	entry = (void *)(uintptr_t)(ring.address + ring.entries_offset);
	/* The unordered stream starts at slot 1. */
	for (int i = 0; i < 2; i++) {
		struct memsc_enter enter = { .id = ring.id,
					     .flags = MEMSC_ENTER_WAIT_SLOT,
					     .slot = i + 1 };

		(++entry)->nr = numbers[i];
		entry->next = i + 2;
		__atomic_store_n(&entry->state, MEMSC_POSTED, __ATOMIC_RELEASE);
		if (ioctl(device, MEMSC_IOC_ENTER, &enter) < 0 || entry->state != MEMSC_BOUNCED)
			errx(1, "entry %d has not bounced", numbers[i]);
	}
	return 0;
}
