/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MEMSC_DEVICE_H
#define MEMSC_DEVICE_H

#include <linux/fs.h>

long memsc_device_ioctl(struct file *device, unsigned int command, unsigned long value);
int memsc_device_register(void);
void memsc_device_unregister(void);

#endif
