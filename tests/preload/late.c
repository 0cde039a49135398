// SPDX-License-Identifier: MIT
/* For a glibc before 2.34: a program that is not linked with libpthread. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "probe.h"

/* What a plug-in that is linked with libpthread would call: the preload library's stub, if any. */
#define THREADS(name) ((typeof(name) *)dlvsym(RTLD_DEFAULT, #name, "GLIBC_2.2.5"))

static int channel[2];

static void *read_until_cancelled(void *silent)
{
	char byte;

	CHECK(write(channel[1], "x", 1) == 1);
	for (;;)
		CHECK(read(*(int *)silent, &byte, 1) == 1);
	return NULL;
}

SCENARIO(no_threads)
{
	CHECK(!dlopen("libpthread.so.0", RTLD_LAZY | RTLD_NOLOAD));
	await_forwarding();
}

SCENARIO(late_threads)
{
	pthread_t thread;
	int silent[2];
	void *result;
	char byte;

	scenario_no_threads();
	CHECK(dlopen("libpthread.so.0", RTLD_LAZY | RTLD_GLOBAL));
	CHECK(!pipe(channel) && !pipe(silent));
	CHECK(!THREADS(pthread_create)(&thread, NULL, read_until_cancelled, silent));
	CHECK(read(channel[0], &byte, 1) == 1);
	CHECK(!THREADS(pthread_cancel)(thread) && !THREADS(pthread_join)(thread, &result));
	CHECK(result == PTHREAD_CANCELED);
	CHECK(write(silent[1], "x", 1) == 1 && read(silent[0], &byte, 1) == 1);
}
