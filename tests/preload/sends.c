// SPDX-License-Identifier: MIT
/* Sends over loopback, for MEMSC_SENDS=defer. */
#include <netinet/in.h>
#include <unistd.h>

#include "probe.h"

SCENARIO(sends)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = socket(AF_INET, SOCK_STREAM, 0), near = socket(AF_INET, SOCK_STREAM, 0), far;
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	CHECK(!bind(listener, &address, size) && !listen(listener, 1));
	CHECK(!getsockname(listener, &address, &size) && !connect(near, &address, size));
	CHECK((far = accept(listener, NULL, NULL)) >= 0);
	for (int sent = 0, received; sent < MANY_CALLS; sent++) {
		CHECK(write(near, &sent, sizeof(sent)) == sizeof(sent));
		CHECK(read(far, &received, sizeof(received)) == sizeof(sent) && received == sent);
	}
}
