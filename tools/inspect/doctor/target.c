// SPDX-License-Identifier: MIT
/* Whether memsc can serve the program or the process that the user has named. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "finding.h"
#include "layout.h"
#include "obstacle.h"
#include "program.h"
#include "sample.h"
#include "stats.h"
#include "textio.h"

static const char *fix_for(enum binary_kind kind)
{
	switch (kind) {
	case BINARY_STATIC:
	case BINARY_OTHER_LOADER:
		return "link it with memsc-gcc, or dynamically with glibc";
	case BINARY_GO:
		return "call libmemsc through cgo, from a locked thread";
	case BINARY_PRIVILEGED:
		return "use a copy without those, from an account that has the rights it needs";
	case BINARY_32_BIT:
	case BINARY_FOREIGN:
		return "use a 64-bit build for this processor";
	case BINARY_UNREADABLE:
		return "give yourself permission to read it";
	default:
		return "install or build the program again";
	}
}

/* Returns whether memsc can serve it. */
static bool report_kind(const char *path, enum binary_kind kind)
{
	const char *obstacle = binary_obstacle(kind);

	if (obstacle)
		found_problem("program", format("%s %s", path, obstacle), fix_for(kind));
	else if (kind == BINARY_GLIBC)
		found_ok("program",
			 format("%s uses glibc, which the preload library serves", path));
	else if (kind == BINARY_STOCK_MUSL)
		found_ok("program", format("%s uses musl, which memsc run replaces", path));
	else
		found_ok("program",
			 format("%s has the patched musl, and needs no memsc run", path));
	return !obstacle;
}

void check_program(char *name)
{
	char *command[] = { name, NULL };
	struct program program;
	int error = program_find(&program, command);

	if (error)
		found_problem(
			"program", format("cannot run '%s': %s", program.binary, strerror(error)),
			strchr(program.binary, '\r') ? "remove the CR from the script's #! line" :
			error == ENOENT		     ? "install it, or give its path" :
						       "name a file that you may execute");
	else if (report_kind(program.binary, program.kind) && program.kind == BINARY_GLIBC)
		check_glibc();
}

/* The file system IDs are the last of the four. */
static unsigned long file_id(const struct subject *subject, const char *name)
{
	return strtoul(strrchr(subject_field(subject, name), '\t') ?: "", NULL, 10);
}

static bool may_open(const struct subject *subject, const struct stat *device)
{
	char *groups =
		format(" %lu %s ", file_id(subject, "Gid"), subject_field(subject, "Groups"));

	return !file_id(subject, "Uid") || file_id(subject, "Uid") == device->st_uid ||
	       (device->st_mode & S_IWOTH) || strstr(groups, format(" %u ", device->st_gid));
}

/* Why a process that has the library has mapped nothing. */
static void explain_idleness(const struct subject *subject)
{
	struct stat device;

	if (stat(format("%s/root" MEMSC_DEVICE, subject->directory), &device))
		found_problem(
			"process", MEMSC_DEVICE " is missing where it runs",
			"pass the device in (for a service, with private-devices.conf), and restart it; see memsc-install(7)");
	else if (!may_open(subject, &device))
		found_problem("process", "it is not in the group memsc",
			      "add its user to the group, and restart it");
	else
		found_note(
			"process",
			"it has not been a busy TCP sender, and has no thread on isolated CPUs",
			"none, if it is a server under light load; memsc run --stats gives any other reason");
}

static void check_confinement(const struct subject *subject, bool uses_device)
{
	const char *tracer = subject_field(subject, "TracerPid");

	if (strtol(tracer, NULL, 10))
		found_problem("tracer", format("process %s traces it, so its calls trap", tracer),
			      obstacle_fix(MEMSC_BOUNCE_TRACED));
	if (!strtol(subject_field(subject, "Seccomp"), NULL, 10))
		found_ok("seccomp", format("%s is under no filter", subject->name));
	else if (uses_device)
		found_ok("seccomp", format("%s uses the module under its filter", subject->name));
	else
		found_note("seccomp",
			   format("%s has a filter, which may keep memsc out", subject->name),
			   obstacle_fix(MEMSC_BOUNCE_SECCOMP));
}

void check_process(const struct subject *subject)
{
	char *exe = format("%s/exe", subject->directory), path[PATH_MAX] = "";
	const char *maps = read_text("%s/maps", subject->directory);
	unsigned int mapped = subject_mappings(subject);
	enum binary_kind kind;

	if (!maps) {
		found_problem("process", format("cannot examine it: %s", strerror(errno)),
			      format("sudo memsc doctor %d", subject->pid));
		return;
	}
	if (readlink(exe, path, sizeof(path) - 1) < 0) {
		found_problem("process", "it has ended, or is a thread of the kernel",
			      "name a running program's process");
		return;
	}
	kind = binary_classify(exe);
	/* Whatever its kind, a program may have made a ring through libmemsc. */
	if (mapped & MAPS_RING)
		found_ok("process", format("%s has a ring", path));
	else if (mapped & MAPS_OUTBOX)
		found_ok("process", format("%s has an outbox for deferred sends", path));
	else if (mapped)
		found_ok("process",
			 format("%s is ready to defer sends, and has not yet done so", path));
	else if (!report_kind(path, kind))
		return;
	else if (kind == BINARY_PATCHED_MUSL || strstr(maps, strrchr(LAYOUT_PRELOAD, '/')) ||
		 strstr(maps, "/libmemsc.so"))
		explain_idleness(subject);
	else
		found_problem("process", "it was not started on memsc",
			      "restart it with memsc run, or with the drop-in of memsc-install(7)");
	check_confinement(subject, mapped & (MAPS_RING | MAPS_OUTBOX));
}

void check_counts(const struct subject *subject)
{
	struct snapshot sample = sample_take(subject->pid);
	const struct memsc_stat *counts = sample.processes;
	unsigned int commonest = 0;
	__u64 bounced = 0;
	char *text;

	if (!sample.count)
		return;
	for (unsigned int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++) {
		bounced += counts->bounces[reason];
		if (counts->bounces[reason] > counts->bounces[commonest])
			commonest = reason;
	}
	text = format("%llu forwarded, %llu deferred and %llu handed back", calls_forwarded(counts),
		      counts->deferred, bounced);
	if (counts->batched)
		text = format("%llu made in batches, %s", counts->batched, text);
	if (bounced > counts->calls + counts->deferred)
		found_note("calls",
			   format("%s, mostly because: %s", text, memsc_outcome_text(commonest)),
			   obstacle_fix(commonest));
	else
		found_ok("calls", text);
}
