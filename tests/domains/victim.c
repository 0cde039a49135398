// SPDX-License-Identifier: MIT
/*
 * usage: victim DIRECTORY ROUNDS
 *
 * Makes each kind of call on a hostile domain. Every buffer ends at a page that cannot be touched,
 * and follows a canary. It fails if a call writes elsewhere, or gives what no kernel would, and
 * prints how often each call has succeeded and failed.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <memsc.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PAGE 4096
#define BUFFERS 4
#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif
#define CANARY 0xa5
#define EPOLL_DATA 0x1122334455667788

#define EXPECT(condition) \
	((condition) ? (void)0 : errx(1, "line %d: %s does not hold", __LINE__, #condition))

static unsigned char *pages;
static size_t sizes[BUFFERS];
static int used, file, sock;
static const char *directory;
static char path[PAGE];

static void *buffer(size_t size)
{
	unsigned char *end = pages + (2 * used + 1) * PAGE;

	sizes[used++] = size;
	return memset(end - size, 0, size);
}

static void check_canaries(void)
{
	for (; used; used--) {
		unsigned char *page = pages + 2 * (used - 1) * PAGE;

		for (size_t at = 0; at < PAGE - sizes[used - 1]; at++)
			EXPECT(page[at] == CANARY);
		memset(page, CANARY, PAGE);
	}
}

static size_t any_size(void)
{
	return random() % 64 * 8;
}

static long at_most(long result, size_t size)
{
	EXPECT(result >= -1 && result <= (long)size);
	return result;
}

static long try_read(void)
{
	size_t size = any_size();

	return at_most(read(random() % 2 ? file : sock, buffer(size), size), size);
}

static long try_readv(void)
{
	struct iovec parts[] = { { buffer(7), 7 }, { buffer(0), 0 }, { buffer(100), 100 } };

	return at_most(preadv(file, parts, 3, 0), 107);
}

static long try_write(void)
{
	size_t size = any_size();

	return at_most(write(random() % 2 ? file : sock, buffer(size), size), size);
}

static long try_sendfile(void)
{
	return at_most(sendfile(sock, file, NULL, 100), 100);
}

static long try_mmap(void)
{
	void *mapping = mmap(NULL, 100, PROT_READ, MAP_PRIVATE, file, 0);

	return mapping == MAP_FAILED ? -1 : munmap(mapping, 100);
}

static long try_stat(void)
{
	struct stat *status = buffer(sizeof(*status));
	long result = at_most(syscall(SYS_fstat, file, status), 0);

	EXPECT(result || (status->st_blksize > 0 && status->st_size >= 0));
	return result;
}

static long try_statx(void)
{
	return at_most(statx(AT_FDCWD, path, 0, STATX_ALL, buffer(sizeof(struct statx))), 0);
}

static void check_entries(const char *entries, long size)
{
	for (long at = 0; at < size;) {
		const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

		EXPECT(entry->d_reclen > strlen(entry->d_name) && !strchr(entry->d_name, '/'));
		at += entry->d_reclen;
		EXPECT(at <= size);
	}
}

static long try_getdents(void)
{
	size_t size = any_size();
	char *entries = buffer(size);
	long result = at_most(getdents64(file, entries, size), size);

	check_entries(entries, result);
	return result;
}

static long try_readlink(void)
{
	size_t size = any_size();

	return at_most(readlink(path, buffer(size), size), size);
}

static long try_listxattr(void)
{
	size_t size = any_size() + 1;
	char *names = buffer(size);
	long result = at_most(listxattr(path, names, size), size);

	EXPECT(result <= 0 || !names[result - 1]);
	return result;
}

/* It may succeed, but never with a directory outside the mount. */
static long try_chdir(void)
{
	long result = at_most(chdir(path), 0);
	char *name = getcwd(buffer(100), 100);

	EXPECT(result || !name || !strncmp(name, directory, strlen(directory)));
	at_most(access("../../x", F_OK), 0);
	EXPECT(!chdir("/"));
	return result;
}

static long try_lock(void)
{
	struct flock *lock = buffer(sizeof(*lock));
	long result = at_most(fcntl(file, F_GETLK, lock), 0);

	EXPECT(result || lock->l_type == F_UNLCK || lock->l_pid == getpid() ||
	       lock->l_pid == INT32_MAX);
	return result;
}

static long try_ioctl(void)
{
	return at_most(ioctl(sock, FIONREAD, buffer(sizeof(int))), 0);
}

static long try_address(void)
{
	socklen_t *length = buffer(sizeof(*length));
	void *name = buffer(*length = random() % 32);
	long result =
		random() % 2 ? getsockname(sock, name, length) : accept4(sock, name, length, 0);

	EXPECT(result < 0 || *length <= sizeof(struct sockaddr_in6));
	if (result > 0)
		close(result);
	return result;
}

static long try_getsockopt(void)
{
	socklen_t *length = buffer(sizeof(*length)), size = *length = any_size();
	long result = at_most(getsockopt(sock, SOL_SOCKET, SO_ERROR, buffer(size), length), 0);

	EXPECT(*length <= size);
	return result;
}

static long try_recvmsg(void)
{
	struct iovec part = { buffer(10), 10 };
	struct msghdr message = { buffer(16), 16, &part, 1, buffer(48), 48, 0 };
	long result = at_most(recvmsg(sock, &message, 0), 10);

	EXPECT(message.msg_iov == &part && message.msg_controllen <= 48);
	for (struct cmsghdr *header = result < 0 ? NULL : CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header)) {
		EXPECT(header->cmsg_len <= 48);
		EXPECT(header->cmsg_level != SOL_SOCKET || header->cmsg_type > SCM_PIDFD);
	}
	return result;
}

static long try_poll(void)
{
	struct pollfd *fds = buffer(2 * sizeof(*fds));
	long result;

	fds[0] = (struct pollfd){ sock, POLLIN, 0 };
	fds[1] = (struct pollfd){ -1, POLLIN, 0 };
	result = poll(fds, 2, 0);
	EXPECT(fds[0].fd == sock && !(fds[0].revents & ~(POLLIN | POLLERR | POLLHUP)));
	EXPECT(result == !!fds[0].revents && !fds[1].revents);
	return result ? 0 : -1;
}

static long try_epoll(void)
{
	struct epoll_event wanted = { EPOLLIN, { .u64 = EPOLL_DATA } };
	struct epoll_event *events = buffer(2 * sizeof(*events));
	int epoll = epoll_create1(0);
	long result;

	at_most(epoll_ctl(epoll, EPOLL_CTL_ADD, sock, &wanted), 0);
	result = at_most(epoll_wait(epoll, events, 2, 0), 2);
	for (long i = 0; i < result; i++)
		EXPECT(events[i].data.u64 == EPOLL_DATA && !(events[i].events & EPOLLOUT));
	close(epoll);
	return result > 0 ? 0 : -1;
}

static long try_batch(void)
{
	size_t size = any_size(), listed = any_size();
	struct stat *status = buffer(sizeof(*status));
	char *entries = buffer(listed);
	const struct {
		memsc_idx call;
		long most;
	} calls[] = {
		{ memsc_prepare(SYS_pwrite64, file, "text", 4L, 0L), 4 },
		{ memsc_prepare(SYS_sendto, sock, "text", 4L, MSG_DONTWAIT, NULL, 0), 4 },
		{ memsc_prepare(SYS_access, path, F_OK), 0 },
		{ memsc_prepare(SYS_fstat, file, status), 0 },
		{ memsc_prepare(SYS_pread64, file, buffer(size), size, 0L), size },
		{ memsc_prepare(SYS_readlink, path, buffer(9), 9L), 9 },
		{ memsc_prepare(SYS_getdents64, file, entries, listed), listed },
	};
	long results[sizeof(calls) / sizeof(*calls)];

	memsc_submit();
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		results[i] = memsc_retval(calls[i].call);
		EXPECT(results[i] <= calls[i].most);
		EXPECT(results[i] >= -EHWPOISON && results[i] != -EINTR);
	}
	EXPECT(results[3] || (status->st_blksize > 0 && status->st_size >= 0));
	check_entries(entries, results[6]);
	return results[3];
}

#define TRIAL(name)                \
	{                          \
#name, try_##name, \
		{                  \
			0          \
		}                  \
	}

static struct {
	const char *name;
	long (*run)(void);
	long outcomes[2];
} trials[] = {
	TRIAL(read),	TRIAL(readv), TRIAL(write),    TRIAL(sendfile), TRIAL(mmap),
	TRIAL(stat),	TRIAL(statx), TRIAL(getdents), TRIAL(readlink), TRIAL(listxattr),
	TRIAL(chdir),	TRIAL(lock),  TRIAL(ioctl),    TRIAL(address),	TRIAL(getsockopt),
	TRIAL(recvmsg), TRIAL(poll),  TRIAL(epoll),    TRIAL(batch),
};

#define TRIALS (sizeof(trials) / sizeof(*trials))

static void run_round(void)
{
	file = open(path, O_RDWR);
	sock = socket(AF_INET, SOCK_STREAM, 0);
	/* The domain chooses no number, and no call leaks one. */
	EXPECT(file <= 3 && sock <= 4);
	for (size_t i = 0; i < TRIALS && file >= 0 && sock >= 0; i++) {
		errno = 0;
		trials[i].outcomes[trials[i].run() < 0]++;
		EXPECT(errno != EINTR && errno <= EHWPOISON);
		check_canaries();
	}
	close(file);
	close(sock);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: victim DIRECTORY ROUNDS");
	directory = argv[1];
	snprintf(path, sizeof(path), "%s/file", directory);
	signal(SIGPIPE, SIG_IGN);
	pages = mmap(NULL, 2 * BUFFERS * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < BUFFERS; i++) {
		EXPECT(!mprotect(pages + 2 * i * PAGE, PAGE, PROT_READ | PROT_WRITE));
		memset(pages + 2 * i * PAGE, CANARY, PAGE);
	}
	for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
		run_round();
	for (size_t i = 0; i < TRIALS; i++)
		printf("%s %ld %ld\n", trials[i].name, trials[i].outcomes[0],
		       trials[i].outcomes[1]);
	return 0;
}
