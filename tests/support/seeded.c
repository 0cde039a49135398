// SPDX-License-Identifier: MIT
#include "seeded.h"

#include <stdlib.h>

static __thread unsigned short state[3];

void seed_thread(uint64_t seed)
{
	/* Neighbouring seeds would otherwise start alike. */
	seed *= 0x9e3779b97f4a7c15;
	for (int i = 0; i < 3; i++)
		state[i] = seed >> 16 * (i + 1);
}

/* The generator's low bits repeat soon, so each draw gives only its upper ones. */
uint64_t random_bits(void)
{
	uint64_t bits = 0;

	for (int i = 0; i < 3; i++)
		bits = bits << 22 | (uint32_t)jrand48(state) >> 10;
	return bits;
}
