/* SPDX-License-Identifier: MIT */
/* Closing and duplicating. Each local descriptor has one of its own in the mirror. */
#ifndef MEMSC_DOMAIN_DESCRIPTORS_H
#define MEMSC_DOMAIN_DESCRIPTORS_H

#include "basics.h"

long descriptor_close(int fd);
long descriptor_close_range(unsigned int first, unsigned int last, unsigned int flags);

/* dup(), and fcntl() with F_DUPFD or F_DUPFD_CLOEXEC. */
long descriptor_duplicate(long nr, const long args[6]);

/* dup2() and dup3(). */
long descriptor_replace(long nr, const long args[6]);

#endif
