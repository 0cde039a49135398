/* SPDX-License-Identifier: MIT */
/* The names that a path is made of. */
#ifndef MEMSC_DOMAIN_NAMES_H
#define MEMSC_DOMAIN_NAMES_H

#include <fcntl.h>

#include "basics.h"

#define FD_LINKS "/proc/self/fd/"
#define CWD_LINK "/proc/self/cwd"

static inline const char *skip_slashes(const char *path)
{
	while (*path == '/')
		path++;
	return path;
}

static inline const char *end_of_name(const char *name)
{
	while (*name && *name != '/')
		name++;
	return name;
}

/* How a name changes the depth. */
static inline int step_of(const char *name, const char *end)
{
	if (name[0] != '.' || end - name > 2)
		return 1;
	return end - name == 1 ? 0 : name[1] == '.' ? -1 : 1;
}

/* /proc's link to a descriptor, or to the working directory for AT_FDCWD. */
static inline void put_link(char link[32], int fd)
{
	struct memsc_text text = { link, link + 32 };

	memsc_put(&text, fd == AT_FDCWD ? CWD_LINK : FD_LINKS);
	if (fd != AT_FDCWD)
		memsc_put_number(&text, (unsigned int)fd, 0);
	memsc_put_char(&text, '\0');
}

#endif
