/* SPDX-License-Identifier: MIT */
/* memsc stat --domains: each thread's calls to service domains. It needs no module. */
#ifndef MEMSC_TOOLS_REMOTE_H
#define MEMSC_TOOLS_REMOTE_H

#include <stdbool.h>
#include <sys/types.h>

/* Reports on the tree of @pid, or with 0 on all, @count times or for ever. Returns the exit status. */
int remote_stat(pid_t pid, double interval, long count, bool json);

#endif
