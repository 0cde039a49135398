/* SPDX-License-Identifier: MIT */
/* The loops of the benchmarks that repeat one call. They are inline, to add nothing to it. */
#ifndef MEMSC_BENCH_BATCH_H
#define MEMSC_BENCH_BATCH_H

#include <memsc.h>

#include "bench.h"

#define MAX_BATCH 64

/* Submits @batch calls, each prepared by @post from its place in the batch, and collects them. */
static inline __attribute__((always_inline)) void run_batch(long batch, memsc_idx (*post)(long),
							    long wanted)
{
	memsc_idx calls[MAX_BATCH];

	for (long i = 0; i < batch; i++)
		calls[i] = post(i);
	memsc_submit();
	for (long i = 0; i < batch; i++)
		bench_expect("a forwarded call", memsc_retval(calls[i]), wanted);
}

static inline __attribute__((always_inline)) void time_batches(struct trial *trial, long batch,
							       memsc_idx (*post)(long), long wanted)
{
	long count;

	while ((count = trial_next(trial, batch)))
		for (; count; count -= batch)
			run_batch(batch, post, wanted);
}

/* Every trap that libmemsc has made for the thread's ring. */
static inline long traps_so_far(void)
{
	struct memsc_counters counters;

	bench_expect("memsc_get_counters", memsc_get_counters(&counters), 0);
	return (long)(counters.trapped + counters.doorbells + counters.sleeps + counters.yields);
}

static inline memsc_idx post_getppid(long index __attribute__((unused)))
{
	return memsc_prepare(SYS_getppid);
}

#endif
