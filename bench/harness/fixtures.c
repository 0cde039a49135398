// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench.h"

void make_file(const char *path, size_t size)
{
	static char block[65536];
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		die_errno("cannot create %s", path);
	/* Not zeros, which some programs treat as holes. */
	if (!block[0])
		memset(block, 'x', sizeof(block));
	while (size) {
		ssize_t written = write(fd, block, size < sizeof(block) ? size : sizeof(block));

		if (written < 0)
			die_errno("cannot write %s", path);
		size -= written;
	}
	close(fd);
}

void make_text_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file || fputs(text, file) < 0 || fclose(file))
		die_errno("cannot write %s", path);
}

void make_directory(const char *path, long files, size_t size)
{
	if (mkdir(path, 0755))
		die_errno("cannot create %s", path);
	for (long i = 0; i < files; i++) {
		char *file = format("%s/%ld", path, i);

		make_file(file, size);
		free(file);
	}
}

void make_tree(const char *path, long directories, long files, size_t size)
{
	make_directory(path, 0, 0);
	for (long i = 0; i < directories; i++) {
		char *directory = format("%s/%ld", path, i);

		make_directory(directory, files, size);
		free(directory);
	}
}
