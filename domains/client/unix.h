/* SPDX-License-Identifier: MIT */
/* Keeps a domain's paths and descriptors away from Unix sockets, which are local. */
#ifndef MEMSC_DOMAIN_UNIX_H
#define MEMSC_DOMAIN_UNIX_H

/* For a call on a local descriptor. Returns LOCAL, or the call's result. */
long unix_check(long nr, const long args[6]);

#endif
