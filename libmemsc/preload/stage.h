/* SPDX-License-Identifier: MIT */
/*
 * When and how the library starts to serve a process. Rewriting costs more than
 * a short program could gain, so the library first lies dormant, and counts the
 * calls of its interposed symbols.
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

/* Notes one call while dormant. It may wake the library, and does if @urgent. */
memsc_hidden void stage_count(bool urgent);

#endif
