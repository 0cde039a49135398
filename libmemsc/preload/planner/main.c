// SPDX-License-Identifier: MIT
/* memsc-plan: works out how the preload library can rewrite a glibc. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sites.h"

static const char usage[] =
	"usage: memsc-plan [--list] [--output FILE | --directory DIR] LIBC\n"
	"\n"
	"Works out how libmemsc-preload.so can rewrite the glibc in the file LIBC.\n"
	"\n"
	"  --directory DIR  write DIR/BUILD-ID.plan; the library looks in the\n"
	"                   directory memsc beside it, or in $MEMSC_PLANS\n"
	"  --output FILE    write FILE\n"
	"  --list           print each system call instruction: its address, its\n"
	"                   number, the need for it, and the paths to it that are\n"
	"                   patched (all, some or none)\n";

static char *path_in(const char *directory, const struct plan *plan)
{
	char name[PLAN_NAME_SIZE], *path;

	if (mkdir(directory, 0755) && errno != EEXIST)
		err(1, "cannot make %s", directory);
	plan_name(name, plan->build_id);
	if (asprintf(&path, "%s/%s", directory, name) < 0)
		errx(1, "out of memory");
	return path;
}

/* Programs may start at any moment, so the file appears whole. */
static void save(const struct plan *plan, const char *path)
{
	size_t size = plan_size(plan);
	struct stat status;
	char *temporary;
	FILE *file;
	int fd;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		errx(1, "cannot write %s: it is not a regular file", path);
	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		errx(1, "out of memory");
	fd = mkstemp(temporary);
	if (fd < 0)
		err(1, "cannot write %s", path);
	file = fdopen(fd, "w");
	if (!file || fchmod(fd, 0644) || fwrite(plan, size, 1, file) != 1 || fclose(file) ||
	    rename(temporary, path)) {
		warn("cannot write %s", path);
		unlink(temporary);
		exit(1);
	}
	free(temporary);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "directory", required_argument, NULL, 'd' },
		{ "output", required_argument, NULL, 'o' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *directory = NULL, *output = NULL;
	const struct plan *plan;
	FILE *listing = NULL;
	struct image image;
	struct code code;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (option) {
		case 'd':
			directory = optarg;
			break;
		case 'o':
			output = optarg;
			break;
		case 'l':
			listing = stdout;
			break;
		case 'h':
			fputs(usage, stdout);
			return 0;
		default:
			errx(2, "see --help");
		}
	}
	if (optind != argc - 1)
		errx(2, "name one C library (see --help)");
	if (directory && output)
		errx(2, "--directory and --output exclude each other");
	if (!directory && !output && !listing)
		errx(2, "give --directory, --output or --list (see --help)");

	image_load(&image, argv[optind]);
	code_read(&code, &image);
	plan = sites_plan(&code, listing);
	if (directory || output)
		save(plan, directory ? path_in(directory, plan) : output);
	if (fflush(stdout))
		err(1, "cannot write the list");
	return 0;
}
