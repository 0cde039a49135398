// SPDX-License-Identifier: MIT
#include "summary.h"

#include <stdlib.h>

#define RISK 0.05
/* A steady difference below this can come from the layout of memory alone. */
#define LEAST_RATIO 1.02

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/*
 * How many values the sign test drops at each end. Each is below the true median with probability
 * one half, so the chance that at most n do is a binomial tail.
 */
static int outliers(int count)
{
	double term = 1, tail;
	int n = 0;

	for (int i = 0; i < count; i++)
		term /= 2;
	for (tail = term;; n++) {
		term = term * (count - n) / (n + 1);
		tail += term;
		if (2 * tail > RISK)
			return n;
	}
}

struct summary summarise(double *values, int count)
{
	int skipped = outliers(count);

	qsort(values, count, sizeof(*values), ascending);
	return (struct summary){
		.median = (values[(count - 1) / 2] + values[count / 2]) / 2,
		.least = values[0],
		.most = values[count - 1],
		.low = values[skipped],
		.high = values[count - 1 - skipped],
	};
}

enum verdict judge(const struct summary *speed)
{
	if (speed->low > 1 && speed->median >= LEAST_RATIO)
		return VERDICT_FASTER;
	if (speed->high < 1 && speed->median <= 1 / LEAST_RATIO)
		return VERDICT_SLOWER;
	return VERDICT_SAME;
}
