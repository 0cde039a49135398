// SPDX-License-Identifier: MIT
/* Times a cache line's round trip, the least that a call served by another core can take. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "machine.h"

enum {
	IDLE,
	ASKED,
	FINISHED
};

/* Two lines, as the prefetcher moves them in pairs. */
static struct {
	_Alignas(128) atomic_int state;
} line;

static void *answer(void *unused)
{
	int state;

	bench_pin(machine.worker_cpu);
	while ((state = atomic_load_explicit(&line.state, memory_order_acquire)) != FINISHED)
		if (state == ASKED)
			atomic_store_explicit(&line.state, IDLE, memory_order_release);
	return unused;
}

static void run(struct trial *trial, const struct variant *variant __attribute__((unused)))
{
	pthread_t thread;
	long count;
	int error;

	if (machine.simulated)
		trial_skip(trial, "there are no caches");
	error = pthread_create(&thread, NULL, answer, NULL);
	if (error)
		die("cannot start a thread: %s", strerror(error));
	while ((count = trial_next(trial, 1))) {
		while (count--) {
			atomic_store_explicit(&line.state, ASKED, memory_order_release);
			while (atomic_load_explicit(&line.state, memory_order_acquire) != IDLE)
				;
		}
	}
	atomic_store(&line.state, FINISHED);
	pthread_join(thread, NULL);
}

const struct variant cache_line_variant = {
	.name = "cache line",
	.run = run,
	.flags = VARIANT_TWO_CPUS,
};
