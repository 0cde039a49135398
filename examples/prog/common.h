/* SPDX-License-Identifier: MIT */
/* What the examples' main programs share. */
#ifndef COMMON_H
#define COMMON_H

#include <arpa/inet.h>
#include <err.h>
#include <memsc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline struct memsc_prog *open_program(const char *pin, const struct memsc_program *fallback)
{
	struct memsc_prog *prog;
	int error = memsc_prog_open(&prog, pin, fallback);

	if (error)
		errx(1, "cannot open the program %s: %s", pin, strerror(-error));
	if (memsc_prog_fallback_reason(prog))
		warnx("running in user space: %s", memsc_prog_fallback_reason(prog));
	return prog;
}

static inline long number(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > most)
		errx(2, "'%s' is not a number from 0 to %ld", text, most);
	return value;
}

static inline struct sockaddr_in loopback(const char *port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(number(port, 65535)),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* Binds a UDP socket and prints its port, which the kernel chooses if @port is 0. */
static inline int bound_socket(const char *port)
{
	struct sockaddr_in address = loopback(port);
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		err(1, "cannot bind to port %s", port);
	printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
	fflush(stdout);
	return fd;
}

#endif
