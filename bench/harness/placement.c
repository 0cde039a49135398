// SPDX-License-Identifier: MIT
/* Hyperthreads of one core slow each other, so the server, the workers and the clients share none. */
#include "placement.h"

#include <stdlib.h>

struct placement placement;

/* The first number in one of the files that describe a CPU. */
static long topology(int cpu, const char *file)
{
	char *path = format("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, file);
	long number = access(path, R_OK) ? cpu : strtol(service_field(path, ""), NULL, 10);

	free(path);
	return number;
}

static void remove_core(cpu_set_t *cpus, int member)
{
	long core = topology(member, "thread_siblings_list");

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus) && topology(cpu, "thread_siblings_list") == core)
			CPU_CLR(cpu, cpus);
}

/* The first of @cpus in the dedicated cores' package, else the first of all, else -1. */
static int nearest(const cpu_set_t *cpus)
{
	long package = topology(placement.dedicated[0], "physical_package_id");
	int first = -1;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, cpus))
			continue;
		if (topology(cpu, "physical_package_id") == package)
			return cpu;
		if (first < 0)
			first = cpu;
	}
	return first;
}

/* Chooses the clients' CPUs. They share a core's hyperthreads only when whole cores run out. */
static void choose_clients(cpu_set_t *spare)
{
	cpu_set_t unused_cores = *spare;

	while (placement.client_count < SERVICE_MAX_CLIENTS && CPU_COUNT(spare)) {
		int cpu = nearest(CPU_COUNT(&unused_cores) ? &unused_cores : spare);

		placement.clients[placement.client_count++] = cpu;
		remove_core(&unused_cores, cpu);
		CPU_CLR(cpu, spare);
	}
}

void placement_choose(const struct memsc_info *info)
{
	cpu_set_t spare;

	if (sched_getaffinity(0, sizeof(spare), &spare))
		die_errno("cannot read this process's CPUs");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (info->cpus[cpu / 64] >> cpu % 64 & 1)
			placement.dedicated[placement.dedicated_count++] = cpu;
	if (!placement.dedicated_count)
		placement.dedicated[placement.dedicated_count++] = machine.worker_cpu;
	for (int i = 0; i < placement.dedicated_count; i++)
		remove_core(&spare, placement.dedicated[i]);
	placement.server = CPU_COUNT(&spare) ? nearest(&spare) : machine.caller_cpu;
	remove_core(&spare, placement.server);
	choose_clients(&spare);

	if (placement.client_count < PLACEMENT_MIN_CLIENTS)
		placement.shortage = format(
			"too few CPUs: it needs %d (the server's, %d dedicated, %d for clients), not counting hyperthreads",
			1 + placement.dedicated_count + PLACEMENT_MIN_CLIENTS,
			placement.dedicated_count, PLACEMENT_MIN_CLIENTS);
	if (!placement.client_count)
		placement.clients[placement.client_count++] = placement.server;
}
