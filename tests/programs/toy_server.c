// SPDX-License-Identifier: MIT
/*
 * toy_server serve|detach PORT: a master that listens on loopback, and a worker that sends each byte
 * back. The byte 'k' makes the worker kill them both. With "detach", the first process exits at once.
 *
 * toy_server load PORT COUNT BYTE: sends that byte so many times, and awaits each answer.
 */
#include <err.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __attribute__((noreturn)) void work(int listener)
{
	for (;;) {
		int client = accept(listener, NULL, NULL);
		char byte;

		while (read(client, &byte, 1) == 1) {
			if (byte == 'k') {
				kill(getppid(), SIGKILL);
				pause();
			}
			if (write(client, &byte, 1) != 1)
				break;
		}
		close(client);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (argc < 3)
		errx(2, "usage: toy_server serve|detach PORT, or toy_server load PORT COUNT BYTE");
	address.sin_port = htons(atoi(argv[2]));
	if (argc == 5) {
		if (connect(fd, (void *)&address, sizeof(address)))
			err(1, "connect");
		for (int left = atoi(argv[3]); left > 0; left--)
			if (write(fd, argv[4], 1) != 1 || read(fd, argv[4], 1) != 1)
				errx(1, "no answer");
		return 0;
	}
	if (!strcmp(argv[1], "detach") && (fork() || setsid() < 0))
		return 0;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (bind(fd, (void *)&address, sizeof(address)) || listen(fd, 8))
		err(1, "cannot listen");
	if (!fork())
		work(fd);
	for (;;)
		pause();
}
