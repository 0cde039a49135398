/* SPDX-License-Identifier: MIT */
/* The programs in this directory are built against stock musl, and know nothing of memsc. */
#ifndef MEMSC_BENCH_THREADED_COMMON_H
#define MEMSC_BENCH_THREADED_COMMON_H

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static inline long number_argument(int argc, char **argv, int index, const char *meaning)
{
	long number = index < argc ? strtol(argv[index], NULL, 10) : 0;

	if (number < 1)
		errx(2, "argument %d must be %s", index, meaning);
	return number;
}

static inline void *zeroed(long count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

static inline pthread_t start_thread(void *(*run)(void *), long argument)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, run, (void *)argument);

	if (error)
		errx(1, "cannot start a thread: %s", strerror(error));
	return thread;
}

static inline void join_threads(const pthread_t *threads, long count)
{
	for (long i = 0; i < count; i++) {
		int error = pthread_join(threads[i], NULL);

		if (error)
			errx(1, "cannot join a thread: %s", strerror(error));
	}
}

#endif
