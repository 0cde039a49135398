// SPDX-License-Identifier: MIT
/* An echo server on the loopback address, with a thread for each connection. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common.h"

static void *serve(void *argument)
{
	int fd = (int)(long)argument;
	char buffer[1024];
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		if (write(fd, buffer, size) != size)
			err(1, "write");
	if (size < 0)
		err(1, "read");
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	long port = number_argument(argc, argv, 1, "the port");
	long count = number_argument(argc, argv, 2, "the number of connections");
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	pthread_t *threads = zeroed(count, sizeof(*threads));
	int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, (int)count))
		err(1, "cannot listen on port %ld", port);
	for (long i = 0; i < count; i++) {
		int fd = accept(listener, NULL, NULL);

		if (fd < 0)
			err(1, "accept");
		threads[i] = start_thread(serve, fd);
	}
	join_threads(threads, count);
	free(threads);
	return 0;
}
