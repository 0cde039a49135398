/* SPDX-License-Identifier: MIT */
/* Serves a program through the interposed symbols, where glibc cannot be rewritten. */
#ifndef MEMSC_PRELOAD_INTERPOSE_H
#define MEMSC_PRELOAD_INTERPOSE_H

#include "symbols.h"

/* False if glibc is too old, or another library interposes too. */
memsc_hidden bool interpose_start(void);

memsc_hidden symbol_handler interpose_plain, interpose_checked_read, interpose_fcntl,
	interpose_at_cwd, interpose_stat, interpose_lstat, interpose_no_address,
	interpose_closefrom, interpose_fclose, interpose_syscall, interpose_identity,
	interpose_clone, interpose_new_thread, interpose_dup2, interpose_inner_open;

#endif
