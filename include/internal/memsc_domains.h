/* SPDX-License-Identifier: MIT */
/* What `memsc run` tells the client of service domains. */
#ifndef MEMSC_DOMAINS_H
#define MEMSC_DOMAINS_H

/*
 * A line for each --mount and --net: the path of the domain's socket, a tab, and the mount's
 * canonical directory, which for --net is empty.
 */
#define MEMSC_DOMAINS_VARIABLE "MEMSC_DOMAINS"
#define MEMSC_MAX_MOUNTS 8

#endif
