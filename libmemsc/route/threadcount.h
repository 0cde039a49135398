/* SPDX-License-Identifier: MIT */
/* The value of MEMSC_THREADS, for the C library and the command alike. */
#ifndef MEMSC_THREADCOUNT_H
#define MEMSC_THREADCOUNT_H

#include "text.h"

/* Each has a ring, and one thread owns them all. */
#define MEMSC_MAX_THREADS 256
#define MEMSC_THREADS_AUTO (~0U)
#define MEMSC_THREADS_EXPECTED "auto or a number from 0 to 256"

/* 0 stands for ordinary threads. False if @text is no valid value. */
static inline bool memsc_parse_threads(const char *text, unsigned int *count)
{
	const char *start = memsc_skip_space(text);

	*count = MEMSC_THREADS_AUTO;
	if (memsc_is_word(start, "auto"))
		return true;
	*count = 0;
	for (text = start; *text >= '0' && *text <= '9' && *count <= MEMSC_MAX_THREADS; text++)
		*count = *count * 10 + *text - '0';
	return text != start && !*memsc_skip_space(text) && *count <= MEMSC_MAX_THREADS;
}

#endif
