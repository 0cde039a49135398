/* SPDX-License-Identifier: MIT */
/* Tells whether the client would be loaded into a program, and see all of its calls. */
#ifndef MEMSC_DOMAIN_PROGRAMS_H
#define MEMSC_DOMAIN_PROGRAMS_H

#include "basics.h"

#define PROGRAM_SCRATCH 8192

/* Null if so, or if the kernel will refuse the local file anyway. Otherwise the reason. */
const char *program_obstacle(int at, const char *path, char scratch[PROGRAM_SCRATCH]);

#endif
