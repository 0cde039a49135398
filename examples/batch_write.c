// SPDX-License-Identifier: MIT
/* Batched writes: prints the numbers from 1 to COUNT, with a write() for each and no trap. */
#include <err.h>
#include <errno.h>
#include <memsc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCH MEMSC_DEFAULT_CALLS

int main(int argc, char **argv)
{
	/* A buffer must stay as it is until its call has ended, so each call has its own. */
	static char lines[BATCH][24];
	memsc_idx calls[BATCH];
	long lengths[BATCH], count = -1;
	char *end = NULL;

	if (argc == 2)
		count = strtol(argv[1], &end, 10);
	if (count < 0 || end == argv[1] || *end)
		errx(2, "usage: batch_write COUNT");

	for (long done = 0; done < count;) {
		int posted = 0;

		/* The writes run in this order, and may start while the next lines are formatted. */
		for (; posted < BATCH && done < count; posted++) {
			lengths[posted] = snprintf(lines[posted], sizeof(*lines), "%ld\n", ++done);
			calls[posted] = memsc_prepare(SYS_write, STDOUT_FILENO, lines[posted],
						      lengths[posted]);
		}
		memsc_submit();
		/* If memsc_prepare() failed, its error comes out here. */
		for (int i = 0; i < posted; i++) {
			long written = memsc_retval(calls[i]);

			errno = written < 0 ? (int)-written : ENOSPC;
			if (written != lengths[i])
				err(1, "cannot write");
		}
	}
	return 0;
}
