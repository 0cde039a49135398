// SPDX-License-Identifier: MIT
/*
 * The commands of the systemd drop-in. Environment= can only replace a unit's LD_PRELOAD, so
 * "start" appends the library to the value that it has inherited, in a file that the drop-in names
 * in EnvironmentFile=. systemd reads that file anew for each command.
 *
 * This runs as root with the unit's environment. It is linked statically, so that it loads none of
 * the unit's libraries.
 */
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memsc_abi.h"

#define DIRECTORY "/run/memsc"

/* EnvironmentFile= takes a pattern, in which the backslashes of a unit's name only quote. */
static char *file_of(const char *unit)
{
	char *path, *backslash;

	if (strchr(unit, '/'))
		errx(EXIT_FAILURE, "'%s' is not the name of a unit", unit);
	if (asprintf(&path, DIRECTORY "/%s.env", unit) < 0)
		err(EXIT_FAILURE, NULL);
	while ((backslash = strchr(path, '\\')))
		memmove(backslash, backslash + 1, strlen(backslash));
	return path;
}

static void put_quoted(const char *text, FILE *file)
{
	for (; *text; text++) {
		if (strchr("\"\\`$", *text))
			putc('\\', file);
		putc(*text, file);
	}
}

static void write_environment(const char *path, const char *library)
{
	const char *inherited = getenv("LD_PRELOAD") ?: "";
	FILE *file;

	umask(022);
	if (mkdir(DIRECTORY, 0755) && errno != EEXIST)
		err(EXIT_FAILURE, "cannot make " DIRECTORY);
	file = fopen(path, "w");
	if (!file)
		err(EXIT_FAILURE, "cannot write %s", path);
	fputs("LD_PRELOAD=\"", file);
	put_quoted(inherited, file);
	if (!strstr(inherited, library)) {
		fputs(*inherited ? ":" : "", file);
		put_quoted(library, file);
	}
	fputs("\"\n", file);
	if (fclose(file))
		err(EXIT_FAILURE, "cannot write %s", path);
}

/* A process looks for the device only once, so udev must have given it to the group by then. */
static void await_device(void)
{
	if (access(MEMSC_DEVICE, F_OK))
		return;
	clearenv();
	execlp("udevadm", "udevadm", "wait", "--timeout=30", MEMSC_DEVICE, NULL);
	err(EXIT_FAILURE, "cannot run udevadm");
}

int main(int argc, char **argv)
{
	bool starts = argc == 4 && !strcmp(argv[1], "start");
	char *path;

	if (!starts && (argc != 3 || strcmp(argv[1], "stop") != 0))
		errx(EXIT_FAILURE, "usage: memsc-service start UNIT LIBRARY | stop UNIT");
	path = file_of(argv[2]);
	if (starts) {
		write_environment(path, argv[3]);
		await_device();
	} else if (unlink(path) && errno != ENOENT) {
		err(EXIT_FAILURE, "cannot remove %s", path);
	}
	free(path);
	return 0;
}
