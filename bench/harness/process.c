// SPDX-License-Identifier: MIT
/* Clocks, placement and child processes, for trials. */
#include <dirent.h>
#include <errno.h>
#include <memsc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

#define SECOND 1000000000

int64_t bench_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

void bench_sleep(int64_t nanoseconds)
{
	struct timespec left = { nanoseconds / SECOND, nanoseconds % SECOND };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

static int pin_thread(pid_t thread, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(thread, sizeof(set), &set);
}

void bench_pin(int cpu)
{
	if (pin_thread(0, cpu))
		die_errno("cannot move to CPU %d", cpu);
}

void bench_use_both_cpus(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(machine.caller_cpu, &set);
	CPU_SET(machine.worker_cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		die_errno("cannot choose two CPUs");
}

/* The thread backend's helpers get the core that the module's workers, or SQPOLL, would have. */
static void pin_helpers(void)
{
	DIR *threads = opendir("/proc/self/task");
	struct dirent *entry;

	if (!threads)
		die_errno("/proc/self/task");
	while ((entry = readdir(threads))) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread && thread != gettid() && pin_thread(thread, machine.worker_cpu) &&
		    errno != ESRCH)
			die_errno("cannot move a helper to CPU %d", machine.worker_cpu);
	}
	closedir(threads);
}

/* Makes the ring. Call it before pinning: libmemsc chooses a backend by the CPUs it may use. */
void bench_register(void)
{
	int error = memsc_register();

	if (error)
		die("cannot make a ring: %s", strerror(-error));
	bench_expect("getpid", memsc_retval(memsc_add(SYS_getpid)), getpid());
	if (memsc_get_backend() == MEMSC_BACKEND_THREAD)
		pin_helpers();
}

pid_t bench_fork(void)
{
	pid_t parent = getpid(), child;

	fflush(stdout);
	child = fork();
	if (child < 0)
		die_errno("cannot fork");
	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(EXIT_TROUBLE);
	return child;
}

void bench_reap(pid_t child, const char *name)
{
	int status;

	if (waitpid(child, &status, 0) < 0)
		die_errno("cannot wait for %s", name);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		die("%s did not finish in time", name);
	if (WIFSIGNALED(status))
		die("%s was killed: %s", name, strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		die("%s failed with status %d", name, WEXITSTATUS(status));
}

void *bench_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die_errno("cannot map %zu bytes", size);
	return memory;
}
