// SPDX-License-Identifier: MIT
/* A key-value server whose whole loop is one trap. kv.h has the protocol. */
#include <errno.h>

#include "common.h"
#include "kv.h"

int main(int argc, char **argv)
{
	struct memsc_prog *prog;
	long fd, result;

	if (argc != 2)
		errx(2, "usage: kv PORT");
	prog = open_program("kv", &kv_program);
	fd = bound_socket(argv[1]);
	do
		result = memsc_prog_run(prog, &fd, 1);
	while (result == -EINTR);
	errx(1, "the server has stopped: %s", strerror((int)-result));
}
