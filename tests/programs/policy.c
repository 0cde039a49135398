// SPDX-License-Identifier: MIT
/*
 * `policy SCENARIO ISOLATED ORDINARY` checks which threads the default policy
 * forwards. The last two arguments are CPUs. The kernel's accounts tell who made the calls.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

/* Twice the most calls between two reviews of a thread. */
#define MANY_CALLS 8192
#define NOBODY 65534

static int isolated, ordinary, zero;

static const char *contents(const char *path)
{
	static __thread char text[1 << 14];
	int fd = open(path, O_RDONLY);
	size_t length = 0;

	CHECK(fd >= 0);
	for (long size; (size = read(fd, text + length, sizeof(text) - 1 - length)) > 0;)
		length += size;
	close(fd);
	text[length] = '\0';
	return text;
}

static long field(const char *path, const char *name)
{
	return atol(strstr(contents(path), name) + strlen(name));
}

static long own_writes(void)
{
	return field("/proc/thread-self/io", "syscw:");
}

static long forwarded_among(long calls)
{
	long before = own_writes();

	for (long i = 0; i < calls; i++)
		CHECK(write(zero, "", 1) == 1);
	return calls - (own_writes() - before);
}

static bool has_descriptor(void)
{
	DIR *directory = opendir("/proc/self/fd");
	bool found = false;

	for (struct dirent *entry; (entry = readdir(directory));) {
		char target[32] = "";

		if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0)
			found |= !strcmp(target, "/dev/memsc");
	}
	closedir(directory);
	return found;
}

/* The trigger pages, which stay, are read-only. */
static bool has_ring(void)
{
	char *lines = (char *)contents("/proc/self/maps");

	for (char *line; (line = strsep(&lines, "\n"));)
		if (strstr(line, " rw-s ") && strstr(line, "/dev/memsc"))
			return true;
	return false;
}

static void expect_no_trace(int threads)
{
	CHECK(!has_ring() && !has_descriptor());
	CHECK(field("/proc/self/status", "Threads:") <= threads);
	CHECK(forwarded_among(MANY_CALLS) == 0);
}

/* Another task may take the worker's core for a while, so some calls may trap. */
static void expect_forwarding(void)
{
	CHECK(has_ring());
	while (forwarded_among(100) < 100)
		;
}

static cpu_set_t only(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return set;
}

static void by_libc(cpu_set_t set)
{
	CHECK(!sched_setaffinity(0, sizeof(set), &set));
}

static void by_pthread(cpu_set_t set)
{
	CHECK(!pthread_setaffinity_np(pthread_self(), sizeof(set), &set));
}

static void by_syscall(cpu_set_t set)
{
	CHECK(!syscall(SYS_sched_setaffinity, 0, sizeof(set), &set));
}

static void by_another_process(cpu_set_t set)
{
	pid_t parent = getpid(), child = fork();
	int status;

	if (!child)
		_exit(sched_setaffinity(parent, sizeof(set), &set));
	CHECK(waitpid(child, &status, 0) == child && !status);
	forwarded_among(MANY_CALLS);
}

static void follow(void (*move)(cpu_set_t))
{
	cpu_set_t both = only(isolated);

	CPU_SET(ordinary, &both);
	for (int round = 0; round < 2; round++) {
		move(only(isolated));
		expect_forwarding();
		move(round ? both : only(ordinary));
		expect_no_trace(1);
	}
}

static void moves_itself(void)
{
	expect_no_trace(1);
	follow(by_libc);
	follow(by_pthread);
	follow(by_syscall);
}

static void is_moved_from_outside(void)
{
	expect_no_trace(1);
	follow(by_another_process);
}

static pthread_barrier_t turn;

static void *follow_sibling(void *unused)
{
	for (int step = 0; step < 2; step++) {
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
		forwarded_among(MANY_CALLS);
		if (step)
			expect_no_trace(2);
		else
			expect_forwarding();
	}
	return unused;
}

static void is_moved_by_a_sibling(void)
{
	pthread_t thread;

	CHECK(!pthread_barrier_init(&turn, NULL, 2));
	CHECK(!pthread_create(&thread, NULL, follow_sibling, NULL));
	for (int step = 0; step < 2; step++) {
		cpu_set_t set = only(step ? ordinary : isolated);

		pthread_barrier_wait(&turn);
		CHECK(forwarded_among(100) == 0);
		CHECK(!pthread_setaffinity_np(thread, sizeof(set), &set));
		pthread_barrier_wait(&turn);
	}
	CHECK(!pthread_join(thread, NULL));
}

static void *start_confined(void *unused)
{
	expect_forwarding();
	return unused;
}

/* musl has no attribute for it, so there the thread inherits its place. */
static void starts_a_confined_thread(void)
{
	cpu_set_t set = only(isolated);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
#ifdef __GLIBC__
	CHECK(!pthread_attr_setaffinity_np(&attributes, sizeof(set), &set));
#else
	by_libc(set);
#endif
	CHECK(!pthread_create(&thread, &attributes, start_confined, NULL));
	by_libc(only(ordinary));
	CHECK(!pthread_join(thread, NULL));
	CHECK(!has_ring() && !has_descriptor());
}

static void drops_root_when_confined(void)
{
	by_libc(only(isolated));
	CHECK(!setgid(NOBODY) && !setuid(NOBODY));
	by_libc(only(ordinary));
	CHECK(!has_ring());
	by_libc(only(isolated));
	CHECK(has_ring());
}

static void *do_nothing(void *unused)
{
	return unused;
}

/* For a moment that would take the lowest free number from the other threads. */
static void opens_no_device_once_it_has_threads(void)
{
	int events = inotify_init1(IN_NONBLOCK);
	struct inotify_event event;
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
	CHECK(inotify_add_watch(events, "/dev/memsc", IN_OPEN) >= 0);
	by_libc(only(isolated));
	expect_forwarding();
	CHECK(read(events, &event, sizeof(event)) < 0);
}

static void ignore(int signal __attribute__((unused)))
{
}

static void stays_unconfined(void)
{
	struct rlimit limit = { 512, 512 };
	pthread_t thread;

	CHECK(signal(SIGUSR1, ignore) != SIG_ERR && !setrlimit(RLIMIT_NOFILE, &limit));
	CHECK(!unshare(CLONE_NEWNS) && !chroot("/") && !setgid(0) && !setuid(0));
	expect_no_trace(1);
	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
	/* The kernel may still count the thread. */
	expect_no_trace(2);
}

#define SCENARIO(name)      \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(stays_unconfined),
		{ "starts_confined", expect_forwarding },
		SCENARIO(moves_itself),
		SCENARIO(is_moved_from_outside),
		SCENARIO(is_moved_by_a_sibling),
		SCENARIO(starts_a_confined_thread),
		SCENARIO(drops_root_when_confined),
		SCENARIO(opens_no_device_once_it_has_threads),
	};

	CHECK(argc == 4);
	isolated = atoi(argv[2]);
	ordinary = atoi(argv[3]);
	zero = open("/dev/zero", O_WRONLY);
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "no such scenario");
}
