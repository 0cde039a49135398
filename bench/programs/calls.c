// SPDX-License-Identifier: MIT
/*
 * usage: calls read|write FD GAP_US
 *
 * An ordinary program, which knows nothing of memsc. It reads or writes a byte at a time, and after
 * its first calls sleeps between them, if there is a gap.
 */
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "scoreboard.h"

int main(int argc, char **argv)
{
	struct scoreboard *board = scoreboard_open();
	bool reads = argc > 1 && !strcmp(argv[1], "read");
	char byte = 0;
	long gap;
	int fd;

	if (argc != 4)
		errx(2, "give read or write, a descriptor, and the gap in microseconds");
	fd = (int)strtol(argv[2], NULL, 10);
	gap = strtol(argv[3], NULL, 10);
	while (!board->over) {
		if ((reads ? read(fd, &byte, 1) : write(fd, &byte, 1)) != 1)
			err(1, "%s", argv[1]);
		scoreboard_count(board, 0);
		if (gap && scoreboard_lane(board, 0) > FIRST_CALLS)
			usleep(gap);
	}
	return 0;
}
