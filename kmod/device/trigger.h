/* SPDX-License-Identifier: GPL-2.0 */
/* The trigger pages: a mapping that takes the device's ioctls, for a process with no descriptor. */
#ifndef MEMSC_TRIGGER_H
#define MEMSC_TRIGGER_H

#include <linux/mm_types.h>

int memsc_trigger_mmap(struct vm_area_struct *vma);
void memsc_trigger_exit(void);

#endif
