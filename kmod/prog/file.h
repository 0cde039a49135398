/* SPDX-License-Identifier: GPL-2.0 */
/* The descriptor through which a process has an instance. */
#ifndef MEMSC_PROG_FILE_H
#define MEMSC_PROG_FILE_H

#include "instance.h"

long memsc_instance_open(u64 path, struct memsc_open_program __user *argument);
struct memsc_instance *memsc_instance_claim(int fd);
void memsc_instance_release(struct memsc_instance *instance);

#endif
