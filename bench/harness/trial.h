/* SPDX-License-Identifier: MIT */
/* One run of one variant, in a process of its own. */
#ifndef MEMSC_BENCH_TRIAL_H
#define MEMSC_BENCH_TRIAL_H

#include "bench.h"

struct sample {
	int64_t elapsed_ns;
	int64_t cpu_ns; /* of all cores */
	long operations; /* 0 if nothing was timed */
	uint64_t forwarded;
	uint64_t calls; /* 0 if the variant does not use memsc */
	int64_t program_cpu_ns; /* 0 if unknown */
	double p99_ns; /* 0 if unknown */
	double server_cores, client_load; /* 0 if it is no server */
	double values[BENCH_MAX_VALUES];
	const char *names[BENCH_MAX_VALUES]; /* of the values, or null */
	char skipped[160]; /* the reason, or empty */
};

/* Dies if the trial fails. */
void trial_run(const struct variant *variant, int round, struct sample *sample);

static inline double sample_time(const struct sample *sample)
{
	return (double)sample->elapsed_ns / (double)sample->operations;
}

#endif
