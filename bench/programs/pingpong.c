// SPDX-License-Identifier: MIT
/* An ordinary program, which knows nothing of memsc. */
#include <err.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	int ping[2], pong[2], status;
	unsigned char byte;
	pid_t child;

	if (count < 1)
		errx(2, "give the number of round trips");
	if (pipe(ping) || pipe(pong))
		err(1, "pipe");
	child = fork();
	if (child < 0)
		err(1, "fork");
	close(child ? ping[0] : ping[1]);
	close(child ? pong[1] : pong[0]);
	if (!child) {
		while (read(ping[0], &byte, 1) == 1)
			if (write(pong[1], &byte, 1) != 1)
				err(1, "write");
		return 0;
	}

	for (long i = 0; i < count; i++) {
		unsigned char sent = (unsigned char)i;

		if (write(ping[1], &sent, 1) != 1 || read(pong[0], &byte, 1) != 1 || byte != sent)
			errx(1, "round trip %ld failed", i);
	}
	close(ping[1]);
	return waitpid(child, &status, 0) != child || status;
}
