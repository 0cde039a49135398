/* SPDX-License-Identifier: GPL-2.0 */
/* Operations for a mapping that must stay whole and where it is. */
#ifndef MEMSC_FIXED_AREA_H
#define MEMSC_FIXED_AREA_H

#include <linux/errno.h>
#include <linux/mm_types.h>

static inline int memsc_refuse_split(struct vm_area_struct *vma, unsigned long address)
{
	return -EINVAL;
}

static inline int memsc_refuse_move(struct vm_area_struct *vma)
{
	return -EINVAL;
}

#endif
