/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_TOOLS_LISTENING_H
#define MEMSC_TOOLS_LISTENING_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Whether the process has a listening TCP or Unix socket, or a UDP one that is bound and has no
 * peer. False also if its descriptors may not be read. It makes no connection.
 */
bool is_listening(pid_t pid);

#endif
