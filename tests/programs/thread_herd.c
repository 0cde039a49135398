// SPDX-License-Identifier: MIT
/*
 * usage: thread_herd accept|epoll THREADS
 *
 * Prints the nanoseconds that a connection takes while so many threads wait for it. In the
 * lock-step guest that is a count of instructions.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 50
#define STACK_SIZE 65536

static struct sockaddr_un address = { AF_UNIX, "\0thread_herd" };
static struct epoll_event arrival = { .events = EPOLLIN | EPOLLET };
static int listener, set = -1;
static sem_t done;

static void *serve(void *unused __attribute__((unused)))
{
	for (;;) {
		struct epoll_event event;

		sem_post(&done);
		if (set >= 0 && epoll_wait(set, &event, 1, -1) != 1)
			err(1, "epoll_wait");
		if (close(accept(listener, NULL, NULL)))
			err(1, "accept");
	}
}

static long time_connections(int count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < count; i++) {
		int client = socket(AF_UNIX, SOCK_STREAM, 0);

		if (connect(client, (struct sockaddr *)&address, sizeof(address)))
			err(1, "connect");
		close(client);
		sem_wait(&done);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / count;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: thread_herd accept|epoll THREADS");
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1))
		err(1, "cannot listen");
	if (!strcmp(argv[1], "epoll")) {
		set = epoll_create1(0);
		epoll_ctl(set, EPOLL_CTL_ADD, listener, &arrival);
	}
	sem_init(&done, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (int i = atoi(argv[2]); i > 0; i--) {
		if (pthread_create(&thread, &small, serve, NULL))
			errx(1, "cannot start a thread");
		sem_wait(&done);
	}
	/* The first event on an epoll set wakes each thread once. */
	time_connections(CONNECTIONS);
	usleep(20000);
	printf("%ld\n", time_connections(CONNECTIONS));
	return 0;
}
