/* SPDX-License-Identifier: MIT */
/* What user space can learn of a thread's rights. Landlock's domain is not among that. */
#ifndef MEMSC_RIGHTS_H
#define MEMSC_RIGHTS_H

#include "arch.h"
#include "memsc_abi.h"

/* What decides which of the process's memory the calling thread's calls can reach. */
memsc_hidden unsigned long memsc_memory_rights(void);

/* Whether the call depends on no right but those that memsc_same_rights() compares. */
memsc_hidden bool memsc_rights_show_in_proc(const struct memsc_entry *entry);

/*
 * Whether the calling thread has the IDs, capabilities, seccomp filters, security label and
 * descriptors of the thread @tid, which is its creator or itself. False if /proc cannot tell.
 */
memsc_hidden bool memsc_same_rights(int tid);

#endif
