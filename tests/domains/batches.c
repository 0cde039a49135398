// SPDX-License-Identifier: MIT
/*
 * usage: batches [lseek|write|pread|stat|send ROUNDS]
 *
 * Makes batches of ordered calls through libmemsc, and prints results that must be the same in a
 * domain as locally. With arguments it makes only that many batches of that call, and prints its id.
 */
#include <err.h>
#include <fcntl.h>
#include <memsc.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BATCH 64
#define LARGE (300 * 1000L)
#define LARGE_CALLS 24

static memsc_idx calls[BATCH];
static int count;

#define ADD(...) (calls[count++] = memsc_prepare(__VA_ARGS__))

static void show(const char *name)
{
	memsc_submit();
	printf("%s:", name);
	for (int i = 0; i < count; i++)
		printf(" %ld", memsc_retval(calls[i]));
	printf("\n");
	count = 0;
}

static long create(const char *name)
{
	return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
}

static void connect_pair(long ends[2])
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, &address, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, &address, &(socklen_t){ sizeof(address) }) ||
	    connect(ends[0], &address, sizeof(address)))
		err(1, "cannot connect");
	ends[1] = accept(listener, NULL, NULL);
}

static void keep_order_past_errors_and_local_calls(void)
{
	long fd = create("order"), local = syscall(SYS_memfd_create, "local", 0);
	char text[16] = "";

	ADD(SYS_write, fd, "ab", 2L);
	ADD(SYS_lseek, fd, -9L, SEEK_SET);
	ADD(SYS_mkdir, "d", 0700);
	ADD(SYS_rename, "order", "d/order");
	ADD(SYS_access, "order", F_OK);
	ADD(SYS_write, fd, "c", 1L);
	ADD(SYS_sendfile, local, fd, &(off_t){ 0 }, 9L);
	ADD(SYS_write, fd, "d", 1L);
	ADD(SYS_pread64, local, text, 9L, 0L);
	ADD(SYS_write, fd, NULL, 1L);
	ADD(SYS_close, fd);
	ADD(SYS_lseek, fd, 0L, SEEK_CUR);
	show("order");
	puts(text);
}

static void use_what_an_earlier_call_has_read(void)
{
	long from = create("from"), to = create("to");
	char buffer[8] = "stale", name[8] = "stale", copy[8] = "";

	ADD(SYS_pwrite64, from, "fresh", 5L, 0L);
	ADD(SYS_read, from, buffer, 5L);
	ADD(SYS_write, to, buffer, 5L);
	ADD(SYS_pread64, to, copy, 5L, 0L);
	ADD(SYS_pread64, from, name + 1, 4L, 0L);
	ADD(SYS_mkdir, name, 0700);
	ADD(SYS_access, "sfres", F_OK);
	show("dependent");
	puts(copy);
}

static void wait_for_a_fifo_without_the_poster(void)
{
	long fd = create("beside"), fifo = mkfifo("fifo", 0600) ?: open("fifo", O_RDWR);
	char byte = 0;

	ADD(SYS_write, fd, "1", 1L);
	ADD(SYS_read, fifo, &byte, 1L);
	ADD(SYS_write, fd, "2", 1L);
	ADD(SYS_write, fd, "3", 1L);
	memsc_submit();
	memsc_cancel(calls[2]);
	printf("ready early: %d\n", memsc_ready(calls[3]));
	printf("written: %ld\n", (long)write(fifo, "x", 1));
	show("fifo");
	printf("%c at %ld\n", byte, (long)lseek(fd, 0, SEEK_CUR));
}

static volatile sig_atomic_t signals;

static void count_signal(int signal __attribute__((unused)))
{
	signals++;
}

/* They fill the arena several times, and the socket's buffers too. */
static void send_every_byte_once(void)
{
	static char source[LARGE_CALLS * LARGE], sink[sizeof(source)];
	long ends[2];

	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = i % 251;
	connect_pair(ends);
	for (int i = 0; i < LARGE_CALLS; i++)
		ADD(SYS_write, ends[0], source + i * LARGE, LARGE);
	ADD(SYS_shutdown, ends[0], SHUT_WR);
	ADD(SYS_sendto, ends[0], "x", 1L, MSG_NOSIGNAL, NULL, 0);
	memsc_submit();
	printf("received %ld\n", (long)recv(ends[1], sink, sizeof(sink), MSG_WAITALL));
	show("sends");
	printf("differ: %d\n", memcmp(source, sink, sizeof(source)));
	signal(SIGPIPE, count_signal);
	ADD(SYS_write, ends[0], "x", 1L);
	show("broken pipe");
	printf("signals: %d\n", signals);
}

static void be_submitted_by_a_later_call(void)
{
	long fd = create("submitted");

	ADD(SYS_write, fd, "x", 1L);
	memsc_retval(memsc_add_async(SYS_getppid));
	while (!lseek(fd, 0, SEEK_CUR))
		usleep(1000);
	show("submitted");
}

static void repeat(const char *name, long rounds)
{
	long fd = create("repeated"), ends[2];
	struct stat status[BATCH];

	connect_pair(ends);
	for (; rounds > 0; rounds--) {
		for (count = 0; count < BATCH;) {
			if (!strcmp(name, "lseek"))
				ADD(SYS_lseek, fd, 0L, SEEK_CUR);
			else if (!strcmp(name, "pread"))
				ADD(SYS_pread64, fd, status, 8L, 0L);
			else if (!strcmp(name, "stat"))
				ADD(SYS_stat, "repeated", status + rounds % BATCH);
			else
				ADD(SYS_write, strcmp(name, "send") ? fd : ends[0], "x", 1L);
		}
		memsc_submit();
		for (int i = 0; i < BATCH; i++)
			if (memsc_retval(calls[i]) < 0)
				errx(1, "a call has failed");
	}
	printf("%d\n", getpid());
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		repeat(argv[1], strtol(argv[2], NULL, 10));
		return 0;
	}
	keep_order_past_errors_and_local_calls();
	use_what_an_earlier_call_has_read();
	wait_for_a_fifo_without_the_poster();
	send_every_byte_once();
	be_submitted_by_a_later_call();
	return 0;
}
