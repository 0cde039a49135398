// SPDX-License-Identifier: MIT
/* Whether a process's TCP sends can be deferred. */
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "checks.h"
#include "cli.h"
#include "config.h"
#include "finding.h"
#include "textio.h"

#define CGROUPS "/sys/fs/cgroup"
#define PARAMETERS "/sys/module/memsc/parameters"
#define SPACE_LIMIT "\nMax address space"

/* Whether the cgroup at @path gives less than the whole machine, under either version. */
static bool has_quota(const char *path)
{
	char *text = read_text(CGROUPS "%s/cpu.max", path), *end;
	long quota;

	if (!text)
		text = format("%s %s", read_text(CGROUPS "/cpu%s/cpu.cfs_quota_us", path) ?: "",
			      read_text(CGROUPS "/cpu%s/cpu.cfs_period_us", path) ?: "");
	quota = strtol(text, &end, 10);
	return quota > 0 && quota < strtol(end, NULL, 10) * get_nprocs();
}

/* The subject's cgroup, or the one above it, that has such a quota. Null if there is none. */
static const char *find_quota(const struct subject *subject)
{
	const char *groups = format("\n%s", read_text("%s/cgroup", subject->directory) ?: "");
	const char *line = strstr(groups, ":cpu,")	   ?:
				   strstr(groups, ":cpu:") ?:
							     strstr(groups, "\n0::");
	char *path, *slash;

	if (!line)
		return NULL;
	line += strcspn(line, "/");
	path = format("%.*s", (int)strcspn(line, "\n"), line);
	/* A container's root may have one too. */
	while (!has_quota(path)) {
		slash = strrchr(path, '/');
		if (!slash)
			return NULL;
		*slash = '\0';
	}
	return *path ? path : "/";
}

static bool has_limited_space(const struct subject *subject)
{
	const char *line = strstr(read_text("%s/limits", subject->directory) ?: "", SPACE_LIMIT);

	if (!line)
		return false;
	line += strlen(SPACE_LIMIT);
	return line[strspn(line, " ")] != 'u';
}

bool check_sends(const struct subject *subject, const struct memsc_info *info)
{
	const char *quota = find_quota(subject);
	int setting = subject_setting(subject, MEMSC_SET_SENDS);
	bool asked = setting == MEMSC_SENDS_DEFER;
	void (*report)(const char *, const char *, const char *) =
		asked ? found_problem : found_note;
	bool possible = false;

	if (subject_setting(subject, MEMSC_SET_THREADS) > 0)
		report("sends", "none are deferred under MEMSC_THREADS",
		       "unset that, to defer them");
	else if (setting == MEMSC_SENDS_DIRECT)
		report("sends", "none are deferred, as MEMSC_SENDS=direct asks",
		       "unset that, to defer them");
	else if (!(info->features & MEMSC_FEATURE_SENDS))
		report("sends", "none are deferred: that is switched off",
		       "echo Y | sudo tee " PARAMETERS "/sends");
	else if (!has_dedicated_core(subject, info))
		report("sends",
		       format("none are deferred: the cpuset of %s has no dedicated core",
			      subject->name),
		       "add one of those in " PARAMETERS "/cpus to the cpuset");
	else if (quota)
		report("sends", format("none are deferred: the cgroup %s has a CPU quota", quota),
		       "limit it by a cpuset instead (AllowedCPUs= for CPUQuota= in a systemd unit)");
	else if (has_limited_space(subject) && !(subject_mappings(subject) & MAPS_OUTBOX))
		report("sends",
		       format("none are deferred: %s has a limited address space", subject->name),
		       "lift 'ulimit -v' (LimitAS= in a systemd unit), and limit its memory by a cgroup");
	else
		possible = true;
	if (possible)
		found_ok("sends", "the module's settings and the limits allow deferring them");
	return possible;
}
