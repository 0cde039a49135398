// SPDX-License-Identifier: MIT
#include "listening.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"
#include "textio.h"

/* The files of /proc/PID/net. A listening socket's line has @state in that column, counted from 0. */
static const struct table {
	const char *file;
	int state_column, inode_column;
	const char *state;
} tables[] = {
	{ "tcp", 3, 9, "0A" },	      { "tcp6", 3, 9, "0A" }, /* TCP_LISTEN */
	{ "udp", 3, 9, "07" },	      { "udp6", 3, 9, "07" }, /* TCP_CLOSE */
	{ "unix", 3, 6, "00010000" }, /* __SO_ACCEPTCON */
};

/* 0 unless the line is of a listening socket. */
static ino_t listening_inode(const struct table *table, char *line)
{
	char *rest, *word = strtok_r(line, " ", &rest);

	for (int column = 0; word; column++, word = strtok_r(NULL, " ", &rest)) {
		if (column == table->state_column && strcmp(word, table->state) != 0)
			break;
		if (column == table->inode_column)
			return strtoul(word, NULL, 10);
	}
	return 0;
}

static bool is_listed(pid_t pid, const ino_t *inodes, size_t count, const struct table *table)
{
	char *text = read_text("/proc/%d/net/%s", pid, table->file), *rest = text, *line;
	bool found = false;

	while (!found && (line = strsep(&rest, "\n"))) {
		ino_t inode = listening_inode(table, line);

		for (size_t i = 0; inode && i < count; i++)
			found |= inodes[i] == inode;
	}
	free(text);
	return found;
}

bool is_listening(pid_t pid)
{
	char *path = format("/proc/%d/fd", pid);
	DIR *descriptors = opendir(path);
	const struct dirent *entry;
	ino_t *sockets = NULL;
	bool found = false;
	size_t count = 0;

	free(path);
	if (!descriptors)
		return false;
	while ((entry = readdir(descriptors))) {
		struct stat file;

		if (fstatat(dirfd(descriptors), entry->d_name, &file, 0) || !S_ISSOCK(file.st_mode))
			continue;
		sockets = allocated(reallocarray(sockets, count + 1, sizeof(*sockets)));
		sockets[count++] = file.st_ino;
	}
	closedir(descriptors);
	for (size_t i = 0; count && !found && i < ARRAY_SIZE(tables); i++)
		found = is_listed(pid, sockets, count, &tables[i]);
	free(sockets);
	return found;
}
