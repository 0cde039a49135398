/* SPDX-License-Identifier: MIT */
/*
 * When and how the library starts to serve a process. It lies dormant, and
 * changes nothing, until one of the process's threads could forward. In most
 * processes that is never.
 */
#ifndef MEMSC_PRELOAD_STAGE_H
#define MEMSC_PRELOAD_STAGE_H

#include "arch.h"

enum stage {
	STAGE_LOADED, /* before the constructor */
	STAGE_DORMANT,
	STAGE_WAKING,
	STAGE_INTERPOSING,
	STAGE_PASSING, /* glibc is rewritten, or there is nothing to forward to */
};

extern memsc_hidden enum stage stage_current;

static inline enum stage stage_now(void)
{
	return __atomic_load_n(&stage_current, __ATOMIC_ACQUIRE);
}

memsc_hidden void stage_set(enum stage stage);

/* Rewrites glibc, or starts to interpose. @envp may be null. */
memsc_hidden void stage_start_serving(char **envp);

/* For a dormant library: reviews the calling thread, and wakes if that is to forward. */
memsc_hidden void stage_review(void);

/* For a dormant library: starts serving now, if the module is loaded. */
memsc_hidden void stage_wake(void);

#endif
