/* SPDX-License-Identifier: MIT */
/* What a series of timings allows one to say. It assumes nothing about their distribution. */
#ifndef MEMSC_TOOLS_SUMMARY_H
#define MEMSC_TOOLS_SUMMARY_H

/* With fewer, even a win in every pair happens by chance more than one time in twenty. */
#define LEAST_PAIRS 6
#define MOST_PAIRS 1000

struct summary {
	double median, least, most;
	double low, high; /* the true median is between these, with 95% confidence or more */
};

enum verdict {
	VERDICT_SLOWER,
	VERDICT_SAME,
	VERDICT_FASTER,
};

/* Sorts @values. */
struct summary summarise(double *values, int count);

/* @speed summarises the pairs' ratios, which are above 1 where memsc was faster. */
enum verdict judge(const struct summary *speed);

#endif
