/* SPDX-License-Identifier: MIT */
/*
 * New processes. The parent makes the child's state and mirrors beforehand, since it may close a file
 * at once. Until the clone is done, its handlers are postponed and its remote descriptors stay put.
 */
#ifndef MEMSC_DOMAIN_FORKS_H
#define MEMSC_DOMAIN_FORKS_H

#include "basics.h"

/* See struct memsc_diverter. */
long forks_before(unsigned long flags);
void forks_after(long result);

/*
 * For fork(), vfork(), clone() and clone3(). One whose child cannot return through the client's
 * functions is left to trap. forks_after() must then follow if forks_are_pending().
 */
long forks_call(long nr, const long args[6]);
bool forks_are_pending(void);

#endif
