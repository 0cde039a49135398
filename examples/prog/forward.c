// SPDX-License-Identifier: MIT
/* A UDP forwarder. Its run is one ring entry, which leaves this thread free to report on it. */
#include <errno.h>

#include "common.h"
#include "forward.h"

#define REPORT_NS 10000000000

int main(int argc, char **argv)
{
	const volatile struct forward *area;
	struct sockaddr_in target;
	struct memsc_prog *prog;
	long sockets[2], result;

	if (argc != 3)
		errx(2, "usage: forward PORT TO-PORT");
	prog = open_program("forward", &forward_program);
	area = memsc_prog_area(prog);
	target = loopback(argv[2]);
	sockets[1] = socket(AF_INET, SOCK_DGRAM, 0);
	if (sockets[1] < 0 || connect((int)sockets[1], (struct sockaddr *)&target, sizeof(target)))
		err(1, "cannot connect to port %s", argv[2]);
	sockets[0] = bound_socket(argv[1]);
	do {
		memsc_idx run = memsc_add_prog(prog, sockets, 2, MEMSC_FOREVER);

		while (memsc_wait_for(run, REPORT_NS))
			warnx("%ld packets, %ld dropped", area->packets, area->dropped);
		result = memsc_retval(run);
	} while (result == -EINTR);
	errx(1, "the forwarder has stopped: %s", strerror((int)-result));
}
