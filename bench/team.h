/* SPDX-License-Identifier: MIT */
/* Hand-written threads on memsc's cores: the caller, and one more on each dedicated core. */
#ifndef MEMSC_BENCH_TEAM_H
#define MEMSC_BENCH_TEAM_H

#include "bench.h"

#define VARIANT_TEAM (VARIANT_NATIVE | VARIANT_TWO_CPUS)

/* Starts the threads, which spin between runs until the trial ends. */
void team_start(void);

/* Calls @work for each item below @items, on whichever thread is free, and waits for them all. */
void team_run(long items, void (*work)(long item));

/* Starts the threads, and times @work, which does @batch operations. No batch waits for another. */
void team_time_batches(struct trial *trial, long batch, void (*work)(long item));

#endif
