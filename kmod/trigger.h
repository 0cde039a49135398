/* SPDX-License-Identifier: GPL-2.0 */
/* The trigger pages: a page fault in place of an ioctl, for a process that holds no descriptor. */
#ifndef MEMSC_TRIGGER_H
#define MEMSC_TRIGGER_H

#include <linux/mm_types.h>

int memsc_trigger_mmap(struct vm_area_struct *vma);
void memsc_trigger_exit(void);

#endif
