/* SPDX-License-Identifier: MIT */
/*
 * New processes. The parent makes the child's state and mirrors beforehand, since it may close a file
 * at once. The call itself then traps, as it may change stacks, and each side acts at its next call.
 */
#ifndef MEMSC_DOMAIN_FORKS_H
#define MEMSC_DOMAIN_FORKS_H

#include "basics.h"

/* The innermost fork that this thread has yet to act on, or whose vfork child it is. */
extern __thread struct fork *pending_fork;

/* For fork(), vfork(), clone() and clone3(). Returns LOCAL, or the error with which it is to fail. */
long forks_prepare(long nr, const long args[6]);

/* Before any call, if there is a pending fork. */
void forks_notice(void);

#endif
