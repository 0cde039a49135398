/* SPDX-License-Identifier: MIT */
/* Random choices that follow from a seed. Each thread has a sequence of its own. */
#ifndef SEEDED_H
#define SEEDED_H

#include <stdbool.h>
#include <stdint.h>

void seed_thread(uint64_t seed);
uint64_t random_bits(void);

static inline uint64_t below(uint64_t limit)
{
	return random_bits() % limit;
}

static inline bool one_in(uint64_t times)
{
	return !below(times);
}

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define ANY_OF(array) ((array)[below(COUNT_OF(array))])
#define ONE_OF(...) ANY_OF(((const uint64_t[]){ __VA_ARGS__ }))

#endif
