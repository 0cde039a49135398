// SPDX-License-Identifier: MIT
/* The clients' side of a server under test: its port, and connections to it. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "service.h"

#define LONGEST_TEXT 16384

static struct sockaddr_in address;

const char *service_port(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	/* Set SO_REUSEADDR after bind(), which would otherwise pick a port that others share. */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		die_errno("cannot reserve a port on the loopback address");
	return format("%d", ntohs(address.sin_port));
}

int service_try_connect(void)
{
	struct timeval patience = { SERVICE_PATIENCE_S };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		die_errno("cannot make a TCP socket");
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	if (errno != ECONNREFUSED)
		die_errno("cannot connect to the server");
	close(fd);
	return -1;
}

int service_connect(struct service *service)
{
	int64_t since = bench_now();
	int fd;

	while ((fd = service_try_connect()) < 0)
		service_pause(service, since, "listen");
	return fd;
}

size_t service_receive(int connection, char *bytes, size_t room)
{
	ssize_t size;

	/* With a receive timeout, even SIGSTOP and SIGCONT make recv() fail with EINTR. */
	do
		size = recv(connection, bytes, room, 0);
	while (size < 0 && errno == EINTR);
	if (size < 0 && errno == EAGAIN)
		die("the server has not replied within %d s", SERVICE_PATIENCE_S);
	if (size < 0)
		die_errno("cannot receive the server's reply");
	if (!size)
		die("the server has closed a connection");
	return size;
}

const char *service_field(const char *path, const char *label)
{
	static char text[LONGEST_TEXT];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	char *field;

	if (size < 0)
		die_errno("cannot read %s", path);
	close(fd);
	text[size] = '\0';
	field = strstr(text, label);
	if (!field)
		return NULL;
	field += strlen(label);
	field[strcspn(field, "\n")] = '\0';
	return field;
}
