/* SPDX-License-Identifier: MIT */
/* The calls whose arguments depend on a command, and those that compete with other clients. */
#ifndef MEMSC_DOMAIN_COMMANDS_H
#define MEMSC_DOMAIN_COMMANDS_H

#include "basics.h"

long command_fcntl(const long args[6]);
long command_ioctl(const long args[6]);
long command_setsockopt(const long args[6]);
long command_getsockopt(const long args[6]);

/* flock() and bind(). */
long command_claim(long nr, const long args[6]);

#endif
