/* SPDX-License-Identifier: MIT */
/* The calls that a single kernel would make without a copy. */
#ifndef MEMSC_DOMAIN_COPIES_H
#define MEMSC_DOMAIN_COPIES_H

#include "basics.h"

long copy_sendfile(const long args[6]);
long copy_range(const long args[6]);

/* mmap() of a remote file makes a copy, and so refuses a mapping that could change the file. */
long copy_mapping(const long args[6]);

#endif
