/* SPDX-License-Identifier: MIT */
/* Tells whether the client would be loaded into a program, and see all of its calls. */
#ifndef MEMSC_DOMAIN_PROGRAMS_H
#define MEMSC_DOMAIN_PROGRAMS_H

#include "basics.h"
#include "binary.h"

/* Null if so, or if the kernel will refuse the local file anyway. Else it completes "It ...". */
const char *program_obstacle(int at, const char *path, struct memsc_binary *binary);

#endif
