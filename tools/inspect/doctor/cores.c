// SPDX-License-Identifier: MIT
/* Whether a worker has a core to run on beside the process. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "cli.h"
#include "finding.h"
#include "module.h"
#include "settings.h"
#include "textio.h"

static char *spell(const cpu_set_t *set)
{
	char *list = "";

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, set))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set))
			cpu++;
		list = format(first == cpu ? "%s%s%d" : "%s%s%d-%d", list, *list ? "," : "", first,
			      cpu);
	}
	return list;
}

/* The CPUs that the process's workers may use. Without /sys, all are assumed. */
static cpu_set_t cpuset_of(const struct subject *subject)
{
	const char *group = read_text("%s/cpuset", subject->directory) ?: "/";
	cpu_set_t set = parse_cpus(
		read_text("/sys/fs/cgroup%s/cpuset.cpus.effective", group)		  ?:
			read_text("/sys/fs/cgroup/cpuset%s/cpuset.effective_cpus", group) ?:
			read_text("/sys/devices/system/cpu/online"));

	if (!CPU_COUNT(&set))
		memset(&set, ~0, sizeof(set));
	return set;
}

static bool are_isolated(const cpu_set_t *cores)
{
	cpu_set_t at_boot = parse_cpus(read_text(MEMSC_ISOLCPUS_FILE));
	cpu_set_t isolated = parse_cpus(read_text("/sys/fs/cgroup/cpuset.cpus.isolated"));

	CPU_OR(&isolated, &isolated, &at_boot);
	CPU_AND(&isolated, &isolated, cores);
	return CPU_EQUAL(&isolated, cores);
}

bool has_dedicated_core(const struct subject *subject, const struct memsc_info *info)
{
	cpu_set_t cpuset = cpuset_of(subject), dedicated = module_cores(info);

	CPU_AND(&cpuset, &cpuset, &dedicated);
	return CPU_COUNT(&cpuset);
}

void check_cores(const struct subject *subject, const struct memsc_info *info)
{
	cpu_set_t own = parse_cpus(subject_field(subject, "Cpus_allowed_list"));
	cpu_set_t cpuset = cpuset_of(subject), dedicated = module_cores(info), usable, both;
	const char *list = spell(&dedicated);

	CPU_AND(&own, &own, &cpuset);
	CPU_AND(&usable, &dedicated, &cpuset);
	CPU_OR(&both, &own, &usable);

	if (CPU_COUNT(&both) < 2)
		found_problem(
			"cores",
			format("%s would share CPU %s with its workers, so it traps", subject->name,
			       spell(&both)),
			format("give it a dedicated core (%s) and at least one other CPU", list));
	else if (!CPU_COUNT(&usable))
		found_note(
			"cores",
			format("the cpuset of %s has no dedicated core, so workers use its CPUs",
			       subject->name),
			format("add CPU %s to the cpuset (AllowedCPUs= in a systemd unit)", list));
	else if (!are_isolated(&usable))
		found_note("cores", format("dedicated: %s, where other tasks may run too", list),
			   format("for steady latency, boot with isolcpus=%s", list));
	else
		found_ok("cores", format("dedicated and isolated: %s", list));
}

void check_policy(void)
{
	const char *given = memsc_unless_blank(getenv("MEMSC_ISOLATED_CPUS"));
	cpu_set_t isolated = parse_cpus(given ?: read_text(MEMSC_ISOLATED_FILE));

	if (CPU_COUNT(&isolated))
		found_ok("policy", format("by default, only threads confined to CPU %s forward",
					  spell(&isolated)));
	else
		found_ok("policy", "no CPU is isolated, so forwarding needs --policy always");
}
