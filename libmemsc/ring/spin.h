/* SPDX-License-Identifier: MIT */
/* The one loop that waits for another CPU without entering the kernel. */
#ifndef MEMSC_SPIN_H
#define MEMSC_SPIN_H

#include "arch.h"

/*
 * Most calls end within this many loads of their state. Pausing between those
 * would only delay seeing it.
 */
#define MEMSC_EAGER_SPINS 4096

/*
 * Tests @condition until it holds: once, then up to @eager more times at full
 * speed, then up to @pauses more times with a pause before each. Returns
 * whether it held. It must read shared memory with atomic loads.
 */
#define memsc_spin_until(condition, eager, pauses)                           \
	({                                                                   \
		unsigned int spin_eager_ = (eager), spin_pauses_ = (pauses); \
		bool spin_held_;                                             \
                                                                             \
		while (!(spin_held_ = (condition)) && spin_eager_--)         \
			;                                                    \
		while (!spin_held_ && spin_pauses_--) {                      \
			memsc_pause();                                       \
			spin_held_ = (condition);                            \
		}                                                            \
		spin_held_;                                                  \
	})

#endif
