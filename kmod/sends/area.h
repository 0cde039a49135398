/* SPDX-License-Identifier: GPL-2.0 */
/* An outbox's mappings: the area that has its channels, and the segments that have their buffers. */
#ifndef MEMSC_SENDS_AREA_H
#define MEMSC_SENDS_AREA_H

#include <linux/mm_types.h>

#include "outbox.h"

/* The outbox's offset in the device. A ring's offset is its id, and this is above every id. */
#define MEMSC_OUTBOX_PAGE_OFFSET BIT_ULL(32)

int memsc_area_mmap(struct vm_area_struct *vma);
unsigned long memsc_area_create(struct file *device);
struct memsc_sends *memsc_area_find(unsigned long address);
int memsc_area_map_buffer(struct memsc_sends *outbox, unsigned long address, unsigned int index);

#endif
