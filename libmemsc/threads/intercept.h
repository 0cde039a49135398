/* SPDX-License-Identifier: MIT */
/* Where each system call of a fiber arrives. */
#ifndef MEMSC_INTERCEPT_H
#define MEMSC_INTERCEPT_H

#include "fibers.h"

memsc_hidden long memsc_intercept(const struct memsc_syscall *call);

#endif
