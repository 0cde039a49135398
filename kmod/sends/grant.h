/* SPDX-License-Identifier: GPL-2.0 */
/* MEMSC_IOC_GRANT, with which a thread asks for a socket's channel. */
#ifndef MEMSC_SENDS_GRANT_H
#define MEMSC_SENDS_GRANT_H

#include <linux/fs.h>

#include "memsc_sends_abi.h"

long memsc_grant(struct file *device, struct memsc_grant __user *argument);

#endif
