// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/memsc. A descriptor has no state: it only lets a thread make rings for itself and act on
 * those, so passing or inheriting one gives no hold on anyone else's.
 */
#include "device.h"

#include <linux/compat.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>

#include "call/seccomp.h"
#include "ioctl.h"
#include "mapping.h"
#include "sends/area.h"
#include "trigger.h"

static ssize_t device_read(struct file *device, char __user *buffer, size_t size, loff_t *position)
{
	if (size != sizeof(struct memsc_question) || in_compat_syscall())
		return -EINVAL;
	return memsc_seccomp_answer((void __user *)buffer) ?: size;
}

static int device_mmap(struct file *device, struct vm_area_struct *vma)
{
	if (!vma->vm_pgoff)
		return memsc_trigger_mmap(vma);
	if (vma->vm_pgoff == MEMSC_OUTBOX_PAGE_OFFSET)
		return memsc_area_mmap(vma);
	return memsc_mapping_mmap(device, vma);
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = nonseekable_open,
	.read = device_read,
	.unlocked_ioctl = memsc_device_ioctl,
	.mmap = device_mmap,
	.fsync = noop_fsync, /* or a ring would end a program's msync() of all its memory */
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "memsc",
	.fops = &operations,
	.mode = 0660,
};

int __init memsc_device_register(void)
{
	return misc_register(&device);
}

void memsc_device_unregister(void)
{
	misc_deregister(&device);
}
