/* SPDX-License-Identifier: MIT */
/* Under --net, each epoll set has a remote half, which holds its remote sockets. */
#ifndef MEMSC_DOMAIN_EPOLLS_H
#define MEMSC_DOMAIN_EPOLLS_H

#include "process.h"

/* epoll_create() and epoll_create1(). */
long epolls_create(long nr, const long args[6]);

long epolls_control(const long args[6]);

/* epoll_wait(), epoll_pwait() and epoll_pwait2(). */
long epolls_wait(long nr, const long args[6]);

/* The entry of a set that has no remote half yet. */
struct remote_file epolls_new_set(void);

#endif
