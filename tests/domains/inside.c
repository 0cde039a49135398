// SPDX-License-Identifier: MIT
/*
 * usage: inside SOCKET PROGRAM [ARGUMENT...]
 *
 * Runs a program inside a domain, by having a new server execute it, and prints the seconds until its
 * end. The server is root and has init's files, so the disk is /disk. The output goes to /disk/output.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "clock.h"
#include "protocol.h"

static struct domain_answer answer;
static struct domain_board *board;
static int fds[DOMAIN_FDS];

static void take_channel(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	long control[CMSG_SPACE(sizeof(fds)) / sizeof(long)];
	struct iovec part = { &answer, sizeof(answer) };
	struct msghdr message = { NULL, 0, &part, 1, control, sizeof(control), 0 };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(fd, &address, sizeof(address)) ||
	    write(fd, (char[]){ DOMAIN_ASK_OPEN }, 1) < 0 || recvmsg(fd, &message, 0) <= 0 ||
	    answer.error)
		errx(1, "no channel from %s", path);
	memcpy(fds, CMSG_DATA((struct cmsghdr *)control), sizeof(fds));
	board = mmap(NULL, DOMAIN_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
		     fds[DOMAIN_FD_MEMORY], 0);
}

/* Returns when the call, the server or the domain has ended. */
static long call(int nr, long a0, long a1, long a2)
{
	struct domain_channel *channel = domain_channel(board, answer.channel);
	struct pollfd events[] = { { fds[DOMAIN_FD_DOORBELL], 0, 0 },
				   { fds[DOMAIN_FD_INTERRUPT], POLLIN, 0 } };

	channel->asleep = 1;
	channel->entry = (struct memsc_entry){ .nr = nr, .args = { a0, a1, a2 } };
	__atomic_store_n(&channel->entry.state, MEMSC_POSTED, __ATOMIC_SEQ_CST);
	__atomic_fetch_or(&board->posted[answer.channel / 64], 1ULL << answer.channel % 64,
			  __ATOMIC_SEQ_CST);
	send(events[0].fd, "", 1, MSG_NOSIGNAL);
	while (poll(events, 2, -1) > 0 && !events[0].revents) {
		eventfd_read(events[1].fd, &(eventfd_t){ 0 });
		if (__atomic_load_n(&channel->gone, __ATOMIC_ACQUIRE))
			break;
		if (__atomic_load_n(&channel->entry.state, __ATOMIC_ACQUIRE) == MEMSC_DONE)
			return channel->entry.result;
	}
	return 0;
}

/* Returns the server's address of the copy. */
static long put(const void *bytes, size_t size)
{
	static size_t used;
	char *copy = memcpy(domain_channel(board, answer.channel)->arena + used, bytes, size);

	used += (size + 7) & ~7UL;
	return DOMAIN_ADDRESS + (copy - (char *)board);
}

static long put_text(const char *text)
{
	return put(text, strlen(text) + 1);
}

int main(int argc, char **argv)
{
	long words[argc];
	__u64 start;

	if (argc < 3)
		errx(2, "usage: inside SOCKET PROGRAM [ARGUMENT...]");
	take_channel(argv[1]);
	for (int i = 2; i <= argc; i++)
		words[i - 2] = argv[i] ? put_text(argv[i]) : 0;
	for (int fd = 0; fd < 3; fd++)
		call(SYS_open, put_text("/disk/output"), O_RDWR | O_CREAT | O_TRUNC | O_APPEND,
		     0666);
	start = memsc_now();
	if (call(SYS_execve, words[0], put(words, sizeof(words)), 0))
		errx(1, "cannot execute %s", argv[2]);
	printf("%.6f\n", (memsc_now() - start) / 1e9);
	return 0;
}
