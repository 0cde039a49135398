/* SPDX-License-Identifier: MIT */
#ifndef SLOWDOWN_H
#define SLOWDOWN_H

#include "number.h"

/* How many times slower than usual this guest is. */
static inline unsigned int slowdown(void)
{
	return parse_number("MEMSC_TEST_SLOWDOWN", getenv("MEMSC_TEST_SLOWDOWN") ?: "1", 1, 1000);
}

#endif
