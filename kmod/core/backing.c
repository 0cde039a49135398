// SPDX-License-Identifier: GPL-2.0
/*
 * CRIU refuses a process that maps a device, but saves one that maps shared memory. So a mapping
 * that the library can do without gets an empty file of shared memory, which holds none of its
 * pages. A restored process finds zeros there, and asks for a new mapping.
 */
#include "backing.h"

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>

#include "compat/compat.h"

int memsc_backing_release(struct inode *inode, struct file *backing)
{
	fput(memsc_backing_device(backing));
	return 0;
}

/*
 * For the device's mmap method. The mapping then starts at offset 0, and /proc/PID/maps shows @name
 * after a slash. Returns 0 or -errno.
 */
int memsc_backing_attach(struct vm_area_struct *vma, const char *name, loff_t size,
			 const struct file_operations *operations)
{
	struct file *backing = compat_shmem_file(name, size);

	if (IS_ERR(backing))
		return PTR_ERR(backing);
	/* The device is open, and so holds the module. */
	__module_get(THIS_MODULE);
	replace_fops(backing, operations);
	backing->private_data = get_file(vma->vm_file);
	vma_set_file(vma, backing);
	fput(backing);
	vma->vm_pgoff = 0;
	return 0;
}
