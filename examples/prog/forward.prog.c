// SPDX-License-Identifier: MIT
#include <errno.h>
#include <memsc_prog.h>
#include <poll.h>

#include "forward.h"

MEMSC_LICENSE("Dual MIT/GPL");

/* Each of these two forwards one packet. A negative result is the error from receiving it. */
memsc_function long pass_on(struct forward *area, long in, long out)
{
	long packet = memsc_packet_receive(in, 0);

	if (packet >= 0 && memsc_packet_send(out, packet, 0, 0) < 0)
		area->dropped++;
	return packet;
}

memsc_function long copy_on(struct forward *area, long in, long out)
{
	long buffer = memsc_address(area, buffer);
	long size = memsc_call(SYS_recvfrom, in, buffer, sizeof(area->buffer));

	if (size >= 0 && memsc_call(SYS_sendto, out, buffer, size) < 0)
		area->dropped++;
	return size;
}

MEMSC_PROGRAM(forward, struct forward, (int in, int out, long limit, bool copies), .version = 1)
{
	memsc_for(i, 0, FORWARD_BATCH) {
		long result = copies ? copy_on(area, in, out) : pass_on(area, in, out);

		if (result == -EAGAIN)
			return memsc_restart_on(in, POLLIN);
		if (result < 0)
			return result;
		if (++area->packets == limit)
			return 0;
	}
	return memsc_restart();
}
