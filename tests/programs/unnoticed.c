// SPDX-License-Identifier: MIT
/*
 * `unnoticed SCENARIO trapped|deferred|forwarded` sends until the module has served the process in
 * that way, and then does something that a worker among its threads would spoil.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../libmemsc/ring/arch.h"
#include "memsc_abi.h"

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))
#define GROUP "/sys/fs/cgroup/unnoticed/"

static const char *way;
static int device, connection;

/* A socket that is bound can connect to itself. */
static void connect_to_self(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	connection = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(connection, (void *)&address, size) &&
	      !getsockname(connection, (void *)&address, &size) &&
	      !connect(connection, (void *)&address, size));
}

static struct memsc_stat counts(void)
{
	struct memsc_stat stat = { .pid = getpid() };

	/* This fails for a process that the module does not know. */
	ioctl(device, (int)MEMSC_IOC_STAT, &stat);
	return stat;
}

static void work(void)
{
	struct memsc_stat before = counts(), after;
	char bytes[100];

	do {
		for (size_t i = 0; i < sizeof(bytes); i++)
			CHECK(send(connection, "x", 1, 0) == 1);
		CHECK(recv(connection, bytes, sizeof(bytes), MSG_WAITALL) == sizeof(bytes));
		after = counts();
	} while (strcmp(way, "deferred") ? !strcmp(way, "forwarded") && !after.workers :
					   after.deferred == before.deferred);
}

static void enters_namespaces_past_the_c_library(void)
{
	int mounts = open("/proc/self/ns/mnt", O_RDONLY);

	work();
	CHECK(!memsc_trap(__NR_setns, mounts, CLONE_NEWNS));
	work();
	CHECK(!memsc_trap(__NR_unshare, CLONE_NEWUSER));
}

/* As SELinux's setcon(), whose write is refused in a process that unshare(CLONE_VM) is refused in. */
static void sets_its_security_context(void)
{
	int fd;

	work();
	fd = open("/proc/thread-self/attr/current", O_RDWR);
	CHECK(fd >= 0 && write(fd, "none", 4) < 0);
	CHECK(!memsc_trap(__NR_unshare, CLONE_VM));
}

static volatile sig_atomic_t answers;

static void answer(int signal __attribute__((unused)))
{
	answers++;
}

/* As a stack dumper does. The only thread answers before its call returns. */
static void signal_every_thread(const char *path)
{
	DIR *tasks = opendir(path);
	int asked = 0;

	answers = 0;
	for (struct dirent *task; (task = readdir(tasks));)
		if (atoi(task->d_name))
			asked += !memsc_trap(__NR_tgkill, getpid(), atoi(task->d_name), SIGUSR1);
	CHECK(asked && answers == asked);
}

static void signals_every_thread(void)
{
	char path[32];

	signal(SIGUSR1, answer);
	work();
	signal_every_thread("/proc/self/task");
	work();
	snprintf(path, sizeof(path), "/proc/%d/task/", getpid());
	signal_every_thread(path);
}

/* A call that bounces off the operator's switch starts the back-off, and the worker lingers. */
static void sets_its_security_context_while_backing_off(void)
{
	int enabled = open("/sys/module/memsc/parameters/enabled", O_WRONLY), fd;

	work();
	CHECK(memsc_trap(__NR_write, enabled, "N", 1) == 1);
	fd = open("/dev/null", O_RDONLY);
	CHECK(memsc_trap(__NR_write, enabled, "Y", 1) == 1);
	CHECK(fd >= 0 && memsc_trap(__NR_unshare, CLONE_VM));
	CHECK(open("/proc/thread-self/attr/current", O_RDWR) >= 0);
	CHECK(!memsc_trap(__NR_unshare, CLONE_VM));
}

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	CHECK(write(fd, text, strlen(text)) > 0);
	close(fd);
}

static void work_and_keep_room_for_one(void)
{
	put(GROUP "pids.max", "max");
	put(GROUP "cgroup.procs", "0");
	work();
	put(GROUP "pids.max", "2");
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void forks_the_last_task(void)
{
	pid_t child;

	work_and_keep_room_for_one();
	child = fork();
	if (!child)
		_exit(0);
	CHECK(child > 0 && wait(NULL) == child);
}

static void starts_the_last_thread(void)
{
	pthread_t thread;

	work_and_keep_room_for_one();
	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL));
}

static long long nanoseconds(clockid_t clock)
{
	struct timespec time;

	CHECK(!clock_gettime(clock, &time));
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void uses_only_its_own_cpu_time(void)
{
	long long process;

	work();
	process = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
	CHECK(process <= nanoseconds(CLOCK_THREAD_CPUTIME_ID));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "namespaces", enters_namespaces_past_the_c_library },
		{ "context", sets_its_security_context },
		{ "backoff", sets_its_security_context_while_backing_off },
		{ "signals", signals_every_thread },
		{ "fork", forks_the_last_task },
		{ "thread", starts_the_last_thread },
		{ "time", uses_only_its_own_cpu_time },
	};

	CHECK(argc == 3);
	way = argv[2];
	device = open(MEMSC_DEVICE, O_RDWR);
	CHECK(device >= 0);
	connect_to_self();
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "no such scenario");
}
