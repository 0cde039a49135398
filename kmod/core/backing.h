/* SPDX-License-Identifier: GPL-2.0 */
/* What the module's mappings share: a file behind each in the device's place, and a fixed address. */
#ifndef MEMSC_BACKING_H
#define MEMSC_BACKING_H

#include <linux/fs.h>
#include <linux/mm_types.h>

int memsc_backing_attach(struct vm_area_struct *vma, const char *name, loff_t size,
			 const struct file_operations *operations);

/* The open device through which the mapping was made. */
static inline struct file *memsc_backing_device(const struct file *backing)
{
	return backing->private_data;
}

/* For the operations of a backing file. */
int memsc_backing_release(struct inode *inode, struct file *backing);

/* For the operations of a mapping, which must stay whole and where it is. */
static inline int memsc_refuse_split(struct vm_area_struct *vma, unsigned long address)
{
	return -EINVAL;
}

static inline int memsc_refuse_move(struct vm_area_struct *vma)
{
	return -EINVAL;
}

#endif
