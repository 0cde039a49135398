// SPDX-License-Identifier: MIT
/*
 * For test_api_costs.py, in the lock-step guest, whose clock counts instructions. Prints what a
 * completion, more room, a ring's end and a process's end cost for each read, beside so many on
 * one pipe.
 */
#include <sys/mman.h>

#include "../api/support.h"

#define COMPLETIONS 50

static struct channel channel;
static char byte;

static void post_reads(int count)
{
	MUST(memsc_reserve(count + 1));
	for (int i = 0; i < count; i++)
		MUST(memsc_add_async(SYS_read, channel.in, &byte, 1L));
	MUST(ASYNC(getppid));
}

static int64_t completion(int pending)
{
	struct memsc_completion done;
	int64_t start;

	post_reads(pending);
	start = now();
	for (int i = 0; i < COMPLETIONS; i++) {
		put(channel.out, "x");
		if (memsc_reap(&done, 1, MEMSC_FOREVER) != 1 || done.result != 1)
			errx(1, "a read has failed");
		MUST(memsc_add_async(SYS_read, channel.in, &byte, 1L));
	}
	return (now() - start) / COMPLETIONS;
}

/* As a server does that makes room for each new connection. */
static int64_t growing(int pending)
{
	int64_t start = now();

	for (int i = 1; i <= pending; i++)
		MUST(memsc_reserve(pending + i));
	return (now() - start) / pending;
}

static int64_t unregistering(int pending)
{
	int64_t start = now();

	memsc_unregister();
	return (now() - start) / pending;
}

static int64_t exiting(int pending)
{
	int64_t *start = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = MUST(fork());

	if (!child) {
		post_reads(pending);
		*start = now();
		_exit(0);
	}
	if (status_of(child))
		errx(1, "the child has failed");
	return (now() - *start) / pending;
}

int main(int, char **argv)
{
	int pending = atoi(argv[1]);

	channel = make_pipe();
	printf("%ld", completion(pending));
	printf(" %ld", growing(pending));
	printf(" %ld", unregistering(pending));
	printf(" %ld\n", exiting(pending));
	return 0;
}
