/* SPDX-License-Identifier: MIT */
/*
 * Notices a fork, however it was made. A child inherits the pointers to its
 * parent's rings but not the mappings, so each ring records the epoch that it
 * was made in, and the kernel wipes the current epoch in every child.
 */
#ifndef MEMSC_EPOCH_H
#define MEMSC_EPOCH_H

#include "arch.h"

extern memsc_hidden unsigned long *memsc_epoch_word;

/* Zero until memsc_epoch_begin() has run in this process. */
static inline unsigned long memsc_epoch(void)
{
	return __atomic_load_n(__atomic_load_n(&memsc_epoch_word, __ATOMIC_ACQUIRE),
			       __ATOMIC_RELAXED);
}

/* While the epoch is not zero: the rest of its page, which a child likewise finds zeroed. */
static inline void *memsc_epoch_storage(void)
{
	return (char *)memsc_epoch_word + 128;
}

/* This process's epoch, which no ancestor had; zero when out of memory. */
memsc_hidden unsigned long memsc_epoch_begin(void);

#endif
