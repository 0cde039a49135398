// SPDX-License-Identifier: MIT
#include "machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <memsc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "module.h"
#include "platform.h"

#define QUICK_DIVISOR 50

struct machine machine;
static cpu_set_t allowed, callers;

long bench_size(long full)
{
	return machine.quick ? (full + QUICK_DIVISOR - 1) / QUICK_DIVISOR : full;
}

int64_t machine_idle_ns(void)
{
	enum {
		IDLE = 3,
		IOWAIT = 4,
		STEAL = 7
	};
	int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	char text[256] = "", *at = text + strlen("cpu");
	int64_t ticks = 0;
	ssize_t size;

	if (fd < 0)
		return -1;
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	for (int field = 0; field <= STEAL; field++) {
		int64_t value = strtoll(at, &at, 10);

		if (field == IDLE || field == IOWAIT || field == STEAL)
			ticks += value;
	}
	return size > 0 && ticks ? ticks * (1000000000 / sysconf(_SC_CLK_TCK)) : -1;
}

static bool is_dedicated(const struct memsc_info *info, int cpu)
{
	return info->cpus[cpu / 64] >> cpu % 64 & 1;
}

/* The workers' is the first dedicated core, else the last CPU. The caller's is the first other. */
static void choose_cpus(const struct memsc_info *info)
{
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		die_errno("cannot read this process's CPUs");
	machine.cpus = CPU_COUNT(&allowed);
	machine.worker_cpu = machine.caller_cpu = -1;
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if ((machine.cpus > 1 && is_dedicated(info, cpu)) ||
		    (CPU_ISSET(cpu, &allowed) && machine.worker_cpu < 0))
			machine.worker_cpu = cpu;
	}
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed) || cpu == machine.worker_cpu)
			continue;
		if (machine.caller_cpu < 0 ||
		    (is_dedicated(info, machine.caller_cpu) && !is_dedicated(info, cpu)))
			machine.caller_cpu = cpu;
	}
	if (machine.caller_cpu < 0)
		machine.caller_cpu = machine.worker_cpu;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !is_dedicated(info, cpu) &&
		    cpu != machine.worker_cpu)
			CPU_SET(cpu, &callers);
	CPU_SET(machine.caller_cpu, &callers);
}

void bench_use_all_cpus(void)
{
	if (sched_setaffinity(0, sizeof(allowed), &allowed))
		die_errno("cannot use all CPUs");
}

void bench_use_caller_cpus(void)
{
	if (sched_setaffinity(0, sizeof(callers), &callers))
		die_errno("cannot leave the dedicated cores");
}

/* The kernel's list of isolated CPUs, which is empty if there are none. */
static json_t *isolated_cpus(void)
{
	FILE *file = fopen("/sys/devices/system/cpu/isolated", "re");
	char list[256] = "";

	if (file) {
		if (!fgets(list, sizeof(list), file))
			list[0] = '\0';
		fclose(file);
	}
	return json_stringn(list, strcspn(list, "\n"));
}

/* A child asks, so that this process never has workers. */
static const char *backend(void)
{
	int *shared = bench_shared(sizeof(*shared));
	pid_t child = bench_fork();
	int answer;

	if (!child) {
		*shared = memsc_register() ?: memsc_get_backend();
		_exit(0);
	}
	bench_reap(child, "the test of libmemsc");
	answer = *shared;
	munmap(shared, sizeof(*shared));
	if (answer == -EINVAL)
		die("MEMSC_BACKEND must be auto, kmod, thread or trap, not '%s'",
		    getenv("MEMSC_BACKEND"));
	if (answer < 0)
		die("cannot make a ring: %s", strerror(-answer));
	return memsc_backend_name(answer);
}

json_t *machine_probe(const char *scratch)
{
	struct memsc_info info;
	const char *problem = module_query(&info);
	json_t *dedicated = json_array();
	struct utsname system;
	struct statfs files;

	machine.has_module = !problem;
	if (problem)
		memset(&info, 0, sizeof(info));
	choose_cpus(&info);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (is_dedicated(&info, cpu))
			json_array_append_new(dedicated, json_integer(cpu));
	uname(&system);
	return allocated(json_pack(
		"{ss so ss si so so si si sb ss? ss sb}", "platform", platform_kind(), "processor",
		platform_processor(), "kernel", system.release, "cpus", machine.cpus,
		"dedicated_cpus", dedicated, "isolated_cpus", isolated_cpus(), "caller_cpu",
		machine.caller_cpu, "worker_cpu", machine.worker_cpu, "module", machine.has_module,
		"module_problem", problem, "backend", backend(), "tmpfs",
		!statfs(scratch, &files) && files.f_type == TMPFS_MAGIC));
}
