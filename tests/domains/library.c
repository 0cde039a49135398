// SPDX-License-Identifier: MIT
/* Uses files and sockets through libmemsc, beside the C library, and prints the results. */
#include <fcntl.h>
#include <memsc.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#define BATCH 32

static void use_files(void)
{
	char text[BATCH + 1] = "", letters[BATCH];
	struct memsc_step chain[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"a", O_RDONLY }, NULL },
		{ SYS_read, MEMSC_STEP_REF(0), { 0, (long)text, BATCH }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, NULL },
	};
	long fd = memsc_retval(memsc_add(SYS_openat, AT_FDCWD, "a", O_RDWR | O_CREAT, 0600));
	memsc_idx calls[BATCH];
	long written = 0;

	for (int i = 0; i < BATCH; i++) {
		letters[i] = 'A' + i;
		calls[i] = memsc_prepare(SYS_write, fd, &letters[i], 1L);
	}
	memsc_submit();
	for (int i = 0; i < BATCH; i++)
		written += memsc_retval(calls[i]);
	printf("written %ld, at %ld\n", written, (long)lseek(fd, 0, SEEK_CUR));
	printf("chain %ld\n", memsc_retval(memsc_add_chain(chain, 3, MEMSC_FOREVER)));
	printf("%s\n", text);
}

static void use_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	memsc_idx accepting, reading;
	char text[8] = "";
	long server;

	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }))
		perror("broken");
	accepting = memsc_add_async(SYS_accept4, listener, NULL, NULL, 0);
	printf("accepted early: %d\n", memsc_ready(accepting));
	printf("connect %ld\n",
	       memsc_retval(memsc_add(SYS_connect, client, &address, sizeof(address))));
	server = memsc_retval(accepting);
	printf("timed %ld\n", memsc_retval(memsc_add_timed(1000000, SYS_read, server, text, 7L)));
	reading = memsc_add_async(SYS_read, server, text, 7L);
	printf("write %ld\n", (long)write(client, "hello", 5));
	printf("read %ld\n", memsc_retval(reading));
	printf("%s\n", text);
}

int main(void)
{
	use_files();
	use_sockets();
	return 0;
}
