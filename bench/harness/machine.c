// SPDX-License-Identifier: MIT
#include "machine.h"

#include <errno.h>
#include <linux/magic.h>
#include <memsc.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cpulist.h"
#include "load.h"
#include "module.h"
#include "placement.h"
#include "platform.h"

#define QUICK_DIVISOR 50
#define SIMULATED_DIVISOR 20

struct machine machine;
static cpu_set_t allowed, callers;

long bench_size(long full)
{
	return machine.quick ? (full + QUICK_DIVISOR - 1) / QUICK_DIVISOR : full;
}

long bench_span(long full)
{
	if (machine.quick || !machine.simulated)
		return bench_size(full);
	return (full + SIMULATED_DIVISOR - 1) / SIMULATED_DIVISOR;
}

static bool is_dedicated(const struct memsc_info *info, int cpu)
{
	return info->cpus[cpu / 64] >> cpu % 64 & 1;
}

/* The workers get the first dedicated core, else the last CPU. The caller gets the first other. */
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

static int choose_isolated_cpu(const struct memsc_info *info, const char *isolated_list)
{
	unsigned long isolated[MEMSC_MAX_CPUS / 64], tickless[MEMSC_MAX_CPUS / 64];
	char tickless_list[MEMSC_CPU_LIST_SIZE];

	memsc_read_cpu_list("/sys/devices/system/cpu/nohz_full", tickless_list);
	if (!memsc_parse_cpus(isolated_list, isolated) ||
	    !memsc_parse_cpus(tickless_list, tickless))
		return -1;
	for (int cpu = 0; cpu < MEMSC_MAX_CPUS; cpu++)
		if ((isolated[cpu / 64] & tickless[cpu / 64]) >> cpu % 64 & 1 &&
		    !is_dedicated(info, cpu))
			return cpu;
	return -1;
}

/* The type of the last mount that @directory lies below. */
static json_t *file_system(const char *directory)
{
	char *path = allocated(realpath(directory, NULL));
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	json_t *type = json_string("unknown");
	const struct mntent *mount;

	if (!mounts)
		die_errno("cannot read /proc/self/mounts");
	while ((mount = getmntent(mounts))) {
		size_t length = strcmp(mount->mnt_dir, "/") ? strlen(mount->mnt_dir) : 0;

		if (!strncmp(path, mount->mnt_dir, length) && path[length] == '/')
			json_string_set(type, mount->mnt_type);
	}
	endmntent(mounts);
	free(path);
	return type;
}

/* The name of libmemsc's backend. A child finds it out, so that this process never has workers. */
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

json_t *machine_probe(const char *scratch, const char *disk_scratch)
{
	struct memsc_info info;
	const char *problem = module_query(&info);
	json_t *dedicated = json_array();
	char isolated[MEMSC_CPU_LIST_SIZE];
	struct utsname system;
	struct statfs files;

	machine.has_module = !problem;
	if (problem)
		memset(&info, 0, sizeof(info));
	machine.simulated = !strcmp(platform_kind(), "simulated");
	choose_cpus(&info);
	placement_choose(&info);
	memsc_read_cpu_list(MEMSC_ISOLCPUS_FILE, isolated);
	machine.isolated_cpu = choose_isolated_cpu(&info, isolated);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (is_dedicated(&info, cpu))
			json_array_append_new(dedicated, json_integer(cpu));
	uname(&system);
	return allocated(json_pack(
		"{ss so ss si so ss si si sb ss? ss sb so sI}", "platform", platform_kind(),
		"processor", platform_processor(), "kernel", system.release, "cpus", machine.cpus,
		"dedicated_cpus", dedicated, "isolated_cpus", isolated, "caller_cpu",
		machine.caller_cpu, "worker_cpu", machine.worker_cpu, "module", machine.has_module,
		"module_problem", problem, "backend", backend(), "tmpfs",
		!statfs(scratch, &files) && files.f_type == TMPFS_MAGIC, "disk_file_system",
		file_system(disk_scratch), "cpu_step_ns", (json_int_t)load_init()));
}
