/* SPDX-License-Identifier: GPL-2.0 */
/* The file behind a mapping, in the device's place. */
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

#endif
