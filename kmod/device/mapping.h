/* SPDX-License-Identifier: GPL-2.0 */
/* A ring as the process sees it. */
#ifndef MEMSC_MAPPING_H
#define MEMSC_MAPPING_H

#include <linux/fs.h>

#include "ring/ring.h"

int memsc_mapping_create(struct file *device, struct memsc_kring *ring,
			 struct memsc_create *layout);
int memsc_mapping_mmap(struct file *device, struct vm_area_struct *vma);

#endif
