// SPDX-License-Identifier: MIT
#include "standing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "layout.h"
#include "memsc_abi.h"
#include "obstacle.h"
#include "textio.h"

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

static struct standing conclude(struct standing standing, const char *state, const char *fix)
{
	standing.kind = fix ? STANDING_UNSERVED : STANDING_SERVED;
	standing.text = format("%s %s", standing.path, state);
	standing.fix = fix;
	return standing;
}

static struct standing judge(const struct subject *subject, struct standing standing,
			     const char *maps)
{
	unsigned int mapped = subject_mappings(subject);
	struct stat device;

	/* Whatever its kind, a program may have made a ring through libmemsc. */
	if (mapped & MAPS_RING)
		return conclude(standing, "has a ring", NULL);
	if (mapped & MAPS_OUTBOX)
		return conclude(standing, "has an outbox for deferred sends", NULL);
	if (mapped)
		return conclude(standing, "is ready to defer sends, and has not yet done so", NULL);
	if (memsc_binary_obstacle(standing.binary))
		return conclude(standing, memsc_binary_obstacle(standing.binary),
				binary_fix(standing.binary));
	if (standing.binary != BINARY_PATCHED_MUSL && !strstr(maps, strrchr(LAYOUT_PRELOAD, '/')) &&
	    !strstr(maps, "/libmemsc.so"))
		return conclude(standing,
				"was not started on memsc, or a launcher cleared its environment",
				LAUNCHER_FIX);
	/* A program that has moved to the patched musl shows that as its executable. */
	if (standing.binary == BINARY_STOCK_MUSL && !strstr(maps, "/libmemsc.so"))
		return conclude(standing, "could not move from stock musl to the patched one",
				binary_fix(standing.binary));
	if (subject_setting(subject, MEMSC_SET_DISABLE) > 0)
		return conclude(standing, "has MEMSC_DISABLE set", "unset that, and restart it");
	if (stat(format("%s/root" MEMSC_DEVICE, subject->directory), &device))
		return conclude(standing,
				"is on memsc, but " MEMSC_DEVICE " is missing where it runs",
				HIDDEN_DEVICE_FIX);
	if (!may_open(subject, &device))
		return conclude(standing, "is on memsc, but not in the group memsc",
				"add its user to the group, and restart it");
	return conclude(standing, "is on memsc, and has not yet needed the module", NULL);
}

struct standing standing_of(const struct subject *subject)
{
	char *exe = format("%s/exe", subject->directory), path[PATH_MAX] = "";
	char *maps = read_text("%s/maps", subject->directory);
	struct memsc_binary binary;
	struct standing standing = {
		.kind = STANDING_NO_PROGRAM,
		.text = "it has ended, or is a thread of the kernel",
		.fix = "name a running program's process",
	};

	if (!maps && errno != ENOENT && errno != ESRCH) {
		standing.kind = STANDING_UNKNOWN;
		standing.text = format("cannot examine it: %s", strerror(errno));
		standing.fix = format("sudo memsc doctor %d", subject->pid);
	} else if (maps && subject->status && readlink(exe, path, sizeof(path) - 1) > 0) {
		standing.path = format("%s", path);
		standing.binary = memsc_binary_read(&binary, AT_FDCWD, exe);
		standing = judge(subject, standing, maps);
	}
	free(maps);
	return standing;
}
