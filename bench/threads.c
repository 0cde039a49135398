// SPDX-License-Identifier: MIT
/* Rings that nobody uses must cost the busy one nothing. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"

#define STACK_SIZE 65536
/* For helpers and workers that are still polling to give up. */
#define SETTLE_NS 20000000

static sem_t registered;

static void *stay_idle(void *unused)
{
	run_batch(1, post_getppid, getppid());
	sem_post(&registered);
	pause();
	return unused;
}

static void run(struct trial *trial, const struct variant *variant)
{
	pthread_attr_t attributes;

	sem_init(&registered, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (long i = 0; i < bench_size(variant->parameter); i++) {
		pthread_t thread;
		int error = pthread_create(&thread, &attributes, stay_idle, NULL);

		if (error)
			trial_skip(trial, "cannot start thread %ld: %s", i + 1, strerror(error));
		sem_wait(&registered);
	}
	bench_sleep(SETTLE_NS);
	/* Only now, or the threads would have seen one CPU and chosen to trap. */
	bench_pin(machine.caller_cpu);
	time_batches(trial, 1, post_getppid, getppid());
}

BENCHMARK(threads_benchmark) = {
	.name = "threads",
	.summary = "getppid beside 1,000 idle registered threads",
	.operation = "call",
	.order = 80,
	.rounds = 11,
	.variants = {
		{ "alone", run, VARIANT_RING | VARIANT_UNPINNED, 0 },
		{ "beside-1000", run, VARIANT_RING | VARIANT_UNPINNED, 1000 },
	},
	.rows = { { "beside-1000", "alone" } },
};
