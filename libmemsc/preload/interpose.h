/* SPDX-License-Identifier: MIT */
/* Serves a program through the interposed symbols, where glibc cannot be rewritten. */
#ifndef MEMSC_PRELOAD_INTERPOSE_H
#define MEMSC_PRELOAD_INTERPOSE_H

#include "symbols.h"

/* False if glibc is too old, or another library interposes too. */
memsc_hidden bool interpose_start(void);

/* As memsc_route(), but a failure gives -1 and sets errno. */
memsc_hidden bool interpose_offer_unless(long nr, const long args[6], const volatile int *stop,
					 long *result);

static inline bool interpose_offer(long nr, const long args[6], long *result)
{
	return interpose_offer_unless(nr, args, 0, result);
}

memsc_hidden symbol_handler interpose_plain, interpose_checked_read, interpose_fcntl,
	interpose_at_cwd, interpose_stat, interpose_lstat, interpose_no_address,
	interpose_closefrom, interpose_fclose, interpose_syscall, interpose_identity,
	interpose_clone, interpose_new_thread, interpose_dup2;

#endif
