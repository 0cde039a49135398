// SPDX-License-Identifier: MIT
/*
 * A parallel du: prints the KiB that a tree takes, as `du -sl` does. While this thread lists
 * directories, many lstat calls are in flight.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <memsc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define IN_FLIGHT 256

struct file {
	struct file *next;
	struct stat status;
	char path[];
};

static struct file *directories; /* found, and not yet listed */
static long long blocks;
static int exit_status;

static void complain(const char *path, long error)
{
	warnx("%s: %s", path, strerror((int)error));
	exit_status = 1;
}

/* Waits for at least one call. False if none was pending. */
static bool collect(void)
{
	struct memsc_completion done[64];
	int count = memsc_reap(done, 64, MEMSC_FOREVER);

	for (int i = 0; i < count; i++) {
		struct file *file = (struct file *)(uintptr_t)done[i].user;

		if (done[i].result < 0)
			complain(file->path, -done[i].result);
		blocks += file->status.st_blocks;
		if (S_ISDIR(file->status.st_mode)) {
			file->next = directories;
			directories = file;
		} else {
			free(file);
		}
	}
	return count > 0;
}

static void measure(const char *directory, const char *name)
{
	size_t size = strlen(directory) + strlen(name) + 2;
	struct file *file = calloc(1, sizeof(*file) + size);
	memsc_idx call;

	if (!file)
		err(1, "cannot allocate");
	snprintf(file->path, size, "%s%s%s", directory, *directory ? "/" : "", name);
	while ((call = memsc_add_async(SYS_newfstatat, AT_FDCWD, file->path, &file->status,
				       AT_SYMLINK_NOFOLLOW)) == -EAGAIN)
		collect();
	if (memsc_set_user(call, (uintptr_t)file) < 0)
		errx(1, "cannot post a call: %s", strerror((int)-call));
}

static void list(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;

	if (!directory) {
		complain(path, errno);
		return;
	}
	for (errno = 0; (entry = readdir(directory)); errno = 0)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			measure(path, entry->d_name);
	if (errno)
		complain(path, errno);
	closedir(directory);
}

int main(int argc, char **argv)
{
	int error = memsc_reserve(IN_FLIGHT);

	if (argc != 2)
		errx(2, "usage: du PATH");
	if (error)
		errx(1, "cannot make a ring: %s", strerror(-error));
	measure("", argv[1]);
	while (directories || collect()) {
		struct file *directory = directories;

		if (!directory)
			continue;
		directories = directory->next;
		list(directory->path);
		free(directory);
	}
	printf("%lld\t%s\n", (blocks + 1) / 2, argv[1]);
	return exit_status;
}
