// SPDX-License-Identifier: MIT
/*
 * send_load tcp|udp SENDS PAUSE [close|range|raw]: makes that many sends, PAUSE microseconds
 * apart, and prints how many were deferred and whether it has mapped the device. With
 * the last argument, a second thread closes the socket in that way after every tenth send.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../../libmemsc/ring/arch.h"
#include "memsc_abi.h"

/* A socket that is bound can connect to itself. */
static int connect_to_self(int type)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, type, 0);

	if (bind(fd, (void *)&address, size) || getsockname(fd, (void *)&address, &size) ||
	    connect(fd, (void *)&address, size) ||
	    (type == SOCK_STREAM &&
	     setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int))))
		err(1, "cannot connect");
	return fd;
}

static const char *way_to_close;

static void *close_it(void *fd)
{
	if (!strcmp(way_to_close, "raw"))
		return (void *)memsc_trap(__NR_close, fd);
	if (!strcmp(way_to_close, "range"))
		return (void *)syscall(__NR_close_range, fd, fd, 0);
	return (void *)(long)close((long)fd);
}

static void close_in_thread(long fd)
{
	pthread_t thread;
	void *error;

	if (pthread_create(&thread, NULL, close_it, (void *)fd) || pthread_join(thread, &error) ||
	    error)
		errx(1, "cannot close in a thread");
}

static bool has_mapped_device(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096];

	if (!maps)
		err(1, "/proc/self/maps");
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, " " MEMSC_DEVICE))
			return true;
	return false;
}

int main(int argc, char **argv)
{
	struct memsc_stat stat = { .pid = getpid() };
	int fd, device, pause;

	if (argc != 4 && argc != 5)
		errx(2, "usage: send_load tcp|udp SENDS PAUSE [close|range|raw]");
	fd = connect_to_self(strcmp(argv[1], "tcp") ? SOCK_DGRAM : SOCK_STREAM);
	pause = atoi(argv[3]);
	way_to_close = argv[4];
	for (int left = atoi(argv[2]); left > 0; left--) {
		if (send(fd, "x", 1, 0) != 1)
			err(1, "send");
		if (pause)
			usleep(pause);
		if (way_to_close && left % 10 == 1) {
			close_in_thread(fd);
			fd = connect_to_self(SOCK_STREAM);
		}
	}
	close(fd);
	device = open(MEMSC_DEVICE, O_RDWR);
	if (device < 0)
		err(1, MEMSC_DEVICE);
	/* This fails for a process that the module does not know. */
	ioctl(device, (int)MEMSC_IOC_STAT, &stat);
	printf("%llu %s\n", stat.deferred, has_mapped_device() ? "mapped" : "unmapped");
	return 0;
}
