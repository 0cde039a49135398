// SPDX-License-Identifier: MIT
/*
 * Two threads, "heavy" and "light", that take turns and do the same work in the ratio 3:1.
 *
 *	thread_split calls|sends|waits|computes ROUNDS
 *
 * A unit of work computes, touches a new page, and then reads into new pages, or sends. It prints the
 * process's CPU time in nanoseconds. With "waits" the turn passes through a socket.
 * With "computes" the threads run at once, for ever, and make no call.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define UNIT_CALLS 8
#define UNIT_STEPS 40000
#define SEND_SIZE 64

struct side {
	const char *name;
	int units;
	sem_t turn;
	int turn_socket; /* or 0 */
	struct side *other;
	int in, out;
};

static const char *mode;
static long rounds;

static void compute(void)
{
	for (volatile int step = 0; step < UNIT_STEPS; step++)
		;
}

static void connect_to_self(struct side *side)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	side->out = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) ||
	    connect(side->out, (void *)&address, size))
		err(1, "connect");
	side->in = accept(listener, NULL, NULL);
}

/* Each call is the first to touch its page, so whoever runs it takes a fault. */
static void call(const struct side *side, char *page)
{
	static const char bytes[SEND_SIZE];

	if (side->out && write(side->out, bytes, SEND_SIZE) != SEND_SIZE)
		err(1, "write");
	if (read(side->in, page, SEND_SIZE) != SEND_SIZE)
		err(1, "read");
}

static void await_turn(struct side *side)
{
	char byte;

	if (side->turn_socket ? recv(side->turn_socket, &byte, 1, 0) != 1 : sem_wait(&side->turn))
		err(1, "waiting for the turn");
}

static void pass_turn(struct side *side)
{
	if (side->turn_socket ? send(side->turn_socket, "", 1, 0) != 1 :
				sem_post(&side->other->turn))
		err(1, "passing the turn");
}

static void *work(void *argument)
{
	struct side *side = argument;
	size_t size = rounds * side->units * (1 + UNIT_CALLS) * PAGE;
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	madvise(page, size, MADV_NOHUGEPAGE);
	prctl(PR_SET_NAME, side->name);
	if (!strcmp(mode, "computes")) {
		dprintf(STDOUT_FILENO, "%s\n", side->name);
		for (;;)
			compute();
	}
	for (long round = 0; round < rounds; round++) {
		await_turn(side);
		for (int unit = 0; unit < side->units; unit++) {
			compute();
			*(volatile char *)page = 1;
			page += PAGE;
			for (int i = 0; i < UNIT_CALLS; i++, page += PAGE)
				call(side, page);
		}
		pass_turn(side);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct side sides[2] = { { "heavy", 3, .other = &sides[1] },
				 { "light", 1, .other = &sides[0] } };
	int sockets[2] = { 0 };
	pthread_t threads[2];
	struct timespec cpu;

	if (argc != 3)
		errx(2, "usage: thread_split calls|sends|waits|computes ROUNDS");
	mode = argv[1];
	rounds = atol(argv[2]);
	if (!strcmp(mode, "waits") && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		err(1, "socketpair");
	for (int i = 0; i < 2; i++) {
		sem_init(&sides[i].turn, 0, 0);
		sides[i].turn_socket = sockets[i];
		if (!strcmp(mode, "sends"))
			connect_to_self(&sides[i]);
		else
			sides[i].in = open("/dev/zero", O_RDONLY);
	}
	pass_turn(&sides[1]);
	for (int i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, work, &sides[i]))
			errx(1, "cannot start a thread");
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	/* The clock lags by up to a tick for a worker that is still polling. */
	usleep(20000);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	printf("%lld\n", cpu.tv_sec * 1000000000LL + cpu.tv_nsec);
	return 0;
}
