/* SPDX-License-Identifier: MIT */
/*
 * A call holds the files of its descriptors, as it would in the kernel. Another thread may close or
 * replace a descriptor meanwhile, but the mirror's stays, and so its number goes to no other file.
 */
#ifndef MEMSC_DOMAIN_HOLDS_H
#define MEMSC_DOMAIN_HOLDS_H

#include "files.h"

/* The most descriptors that a call has. */
#define HOLDS_PER_CALL 2

/* Holds the descriptors of a call, in @holds, if the process has threads. */
void holds_begin(struct file_hold holds[HOLDS_PER_CALL], long nr, const long args[6]);

/* Ends all of the thread's holds. */
void holds_end(void);

/* Closes a file of the mirror that has left the table, or has its last hold do so. */
long holds_close(struct remote_file file);

#endif
