/* SPDX-License-Identifier: GPL-2.0 */
/* The device's requests, whether they come by ioctl() or through the trigger pages. */
#ifndef MEMSC_IOCTL_H
#define MEMSC_IOCTL_H

#include <linux/fs.h>

long memsc_device_ioctl(struct file *device, unsigned int command, unsigned long value);

#endif
