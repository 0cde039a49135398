/* SPDX-License-Identifier: MIT */
/* All in a header, because the programs under tests/programs link with no support library. */
#ifndef SLOWDOWN_H
#define SLOWDOWN_H

#include <err.h>
#include <stdlib.h>

/* How many times slower than usual this guest is. */
static inline unsigned int slowdown(void)
{
	const char *text = getenv("MEMSC_TEST_SLOWDOWN") ?: "1";
	char *end;
	long factor = strtol(text, &end, 10);

	if (*end || factor < 1 || factor > 1000)
		errx(2, "MEMSC_TEST_SLOWDOWN: '%s' is not a number from 1 to 1000", text);
	return factor;
}

#endif
