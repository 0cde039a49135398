// SPDX-License-Identifier: MIT
/* Prints the regular files of at least BYTES bytes, with one trap for each 60 KiB of paths. */
#include <fcntl.h>
#include <limits.h>

#include "common.h"
#include "walk.h"

static void begin(struct walk *area, const char *directory)
{
	size_t length = strlen(directory);
	int fd = open(directory, O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		err(1, "%s", directory);
	length = snprintf(area->path, sizeof(area->path), "%s%s", directory,
			  directory[length - 1] == '/' ? "" : "/");
	area->levels[area->depth++] = (struct walk_level){ .fd = fd, .path_size = (long)length };
}

int main(int argc, char **argv)
{
	struct memsc_prog *prog;
	struct walk *area;
	long least, result;
	int exit_status = 0;

	if (argc != 3)
		errx(2, "usage: walk DIRECTORY BYTES");
	least = number(argv[2], LONG_MAX);
	prog = open_program("walk", &walk_program);
	area = memsc_prog_area(prog);
	begin(area, argv[1]);
	do {
		result = memsc_prog_run(prog, &least, 1);
		if (result < 0)
			errx(1, "the walk has stopped: %s", strerror((int)-result));
		for (long at = 0; at < area->used; at += (long)strlen(area->found + at) + 1)
			puts(area->found + at);
		area->used = 0;
		if (result == WALK_TROUBLE) {
			warnx("%s: %s", area->path, strerror((int)-area->error));
			exit_status = 1;
		}
	} while (result != WALK_DONE);
	memsc_prog_close(prog);
	return exit_status;
}
