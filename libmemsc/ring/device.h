/* SPDX-License-Identifier: MIT */
/* The process's descriptor for /dev/memsc. All of this is signal-safe. */
#ifndef MEMSC_DEVICE_H
#define MEMSC_DEVICE_H

#include "arch.h"

/* Negative while the device is not open. A forked child keeps it. */
extern memsc_hidden int memsc_device_fd;

/* Opens the device on a high number, if it is not open. 0 or -errno. */
memsc_hidden int memsc_device_open(void);

/* Moves the descriptor to another high number, or failing that closes it. */
memsc_hidden void memsc_device_move(void);

/*
 * An ioctl on the device, which is opened again if the program has closed it.
 * -ENODEV if that fails.
 */
memsc_hidden long memsc_device_ioctl(unsigned int command, void *argument);

#endif
