// SPDX-License-Identifier: MIT
/*
 * A descendant may have closed every descriptor and changed its user before it executes a program,
 * so the file has a name and anyone may write it. What keeps others out is that the name is random,
 * in a directory that they cannot list.
 */
#include "statsfile.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

static void remove_file(struct stats_file *file)
{
	unlink(file->path);
	rmdir(dirname(file->path));
	free(file->path);
}

void stats_file_create(struct stats_file *file, const char *parent)
{
	static const struct memsc_stats empty = { .magic = MEMSC_STATS_MAGIC };
	unsigned long long name[2];
	char *directory;
	int fd;

	if (getrandom(name, sizeof(name), 0) != sizeof(name))
		die_errno("getrandom");
	directory = make_temporary_directory(parent);
	file->path = format("%s/%016llx%016llx", directory, name[0], name[1]);
	fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* It must not stand in for a closed stderr. */
	file->fd = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (file->fd < 0 || write(fd, &empty, sizeof(empty)) != sizeof(empty) || fchmod(fd, 0666) ||
	    chmod(directory, 0711)) {
		warn("cannot keep statistics in %s", directory);
		remove_file(file);
		exit(EXIT_TROUBLE);
	}
	close(fd);
	free(directory);
}

bool stats_file_collect(struct stats_file *file, struct memsc_stats *stats)
{
	ssize_t size = pread(file->fd, stats, sizeof(*stats), 0);

	close(file->fd);
	remove_file(file);
	return size == sizeof(*stats) && stats->magic == MEMSC_STATS_MAGIC;
}
