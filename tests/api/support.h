/* SPDX-License-Identifier: MIT */
/* Small tools for the tests of the direct API. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <kselftest_harness.h>
#include <memsc.h>

#define MS 1000000L
#define HOUR (3600000 * MS)

/* For a call that sleeps. It stays valid until the thread's next use of this. */
static inline const struct timespec *milliseconds(long count)
{
	static __thread struct timespec time;

	time.tv_sec = count / 1000;
	time.tv_nsec = count % 1000 * MS;
	return &time;
}

/* For a state that is reached without our help. The harness's time limit ends a wait in vain. */
#define AWAIT(condition)     \
	while (!(condition)) \
	usleep(1000)

/* Makes an ordered or an unordered call, and waits for it. */
#define CALL(name, ...) memsc_retval(memsc_add(SYS_##name, ##__VA_ARGS__))
#define ASYNC(name, ...) memsc_retval(memsc_add_async(SYS_##name, ##__VA_ARGS__))

/* This also gives the server time to get well into the call. */
#define EXPECT_BLOCKED(idx) EXPECT_EQ(-ETIMEDOUT, memsc_wait_for(idx, 10 * MS))

#define MUST(expression) must(expression, #expression)

static inline long must(long result, const char *expression)
{
	if (result < 0)
		err(1, "%s gave %ld", expression, result);
	return result;
}

struct channel {
	int in, out;
};

static inline struct channel make_pipe(void)
{
	int fds[2];

	MUST(pipe(fds));
	return (struct channel){ fds[0], fds[1] };
}

static inline struct channel make_sockets(void)
{
	int fds[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	return (struct channel){ fds[0], fds[1] };
}

static inline struct channel make_terminal(void)
{
	int master = MUST(posix_openpt(O_RDWR | O_NOCTTY));

	MUST(unlockpt(master));
	return (struct channel){ (int)MUST(open(ptsname(master), O_RDWR | O_NOCTTY)), master };
}

static inline int make_listener(struct sockaddr_in *address, int backlog)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t size = sizeof(*address);

	memset(address, 0, size);
	address->sin_family = AF_INET;
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	MUST(bind(fd, (struct sockaddr *)address, size));
	MUST(listen(fd, backlog));
	MUST(getsockname(fd, (struct sockaddr *)address, &size));
	return fd;
}

static inline void put(int fd, const char *text)
{
	MUST(write(fd, text, strlen(text)));
}

/* Returns the file, open for reading and writing at its start. */
static inline int make_file(const char *path, const char *text)
{
	int fd = MUST(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));

	MUST(pwrite(fd, text, strlen(text), 0));
	return fd;
}

static inline int bytes_in(int fd)
{
	int bytes = 0;

	MUST(ioctl(fd, FIONREAD, &bytes));
	return bytes;
}

static inline bool is_readable(int fd, int timeout_ms)
{
	struct pollfd event = { fd, POLLIN, 0 };

	return MUST(poll(&event, 1, timeout_ms));
}

static inline int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

/* The module's workers and the library's helpers. */
static inline int count_servers(void)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *task;
	int count = 0;

	while ((task = readdir(tasks))) {
		char path[300], name[7] = "";
		int fd;

		snprintf(path, sizeof(path), "%s/comm", task->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY);
		if (fd < 0)
			continue;
		count +=
			task->d_name[0] != '.' && read(fd, name, 6) == 6 && !strcmp(name, "memsc-");
		close(fd);
	}
	closedir(tasks);
	return count;
}

/* Open descriptors for the same file as @fd, itself included. */
static inline int count_copies(const struct stat *file)
{
	DIR *fds = opendir("/proc/self/fd");
	struct dirent *fd;
	struct stat other;
	int count = 0;

	while ((fd = readdir(fds)))
		count += !fstatat(dirfd(fds), fd->d_name, &other, 0) &&
			 other.st_dev == file->st_dev && other.st_ino == file->st_ino;
	closedir(fds);
	return count;
}

static inline void allow_files(rlim_t count)
{
	struct rlimit limit;

	MUST(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	if (limit.rlim_max < count)
		limit.rlim_max = count;
	MUST(setrlimit(RLIMIT_NOFILE, &limit));
}

static inline void pin_to(int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(sched_setaffinity(0, sizeof(one), &one));
}

static inline void set_parameter(const char *name, const char *value)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/sys/module/memsc/parameters/%s", name);
	fd = MUST(open(path, O_WRONLY));
	put(fd, value);
	close(fd);
}

static inline struct memsc_counters counters(void)
{
	struct memsc_counters values;

	MUST(memsc_get_counters(&values));
	return values;
}

static inline uint64_t bounces(const char *reason)
{
	for (unsigned int i = 0; i < MEMSC_BOUNCE_REASONS; i++)
		if (memsc_bounce_reason(i) && !strcmp(memsc_bounce_reason(i), reason))
			return counters().bounced[i];
	errx(1, "no bounce is called %s", reason);
}

static inline void *in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	void *result;

	MUST(-pthread_create(&thread, NULL, function, argument));
	MUST(-pthread_join(thread, &result));
	return result;
}

static inline int status_of(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	return status;
}

#endif
