// SPDX-License-Identifier: MIT
/*
 * usage: null_calls DIRECTORY BATCH MILLISECONDS
 *
 * Prints the nanoseconds for each lseek() on the directory: through the C library if BATCH is 1, and
 * otherwise through libmemsc, in batches of that size.
 */
#include <err.h>
#include <fcntl.h>
#include <memsc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"

static long run_batch(int fd, long size)
{
	memsc_idx calls[MEMSC_DEFAULT_CALLS];
	long results = 0;

	if (size == 1)
		return lseek(fd, 0, SEEK_CUR);
	for (long i = 0; i < size; i++)
		calls[i] = memsc_prepare(SYS_lseek, fd, 0L, SEEK_CUR);
	memsc_submit();
	for (long i = 0; i < size; i++)
		results |= memsc_retval(calls[i]);
	return results;
}

int main(int argc, char **argv)
{
	long size = argc == 4 ? strtol(argv[2], NULL, 10) : 0, calls = 0;
	__u64 start, end;
	int fd;

	if (size < 1 || size > MEMSC_DEFAULT_CALLS)
		errx(2, "usage: null_calls DIRECTORY BATCH MILLISECONDS");
	fd = open(argv[1], O_RDONLY);
	start = memsc_now();
	end = start + strtol(argv[3], NULL, 10) * MEMSC_MILLISECOND;
	for (; memsc_now() < end; calls += size)
		if (run_batch(fd, size))
			errx(1, "a call has failed");
	printf("%.1f\n", (double)(memsc_now() - start) / calls);
	return 0;
}
