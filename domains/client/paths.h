/* SPDX-License-Identifier: MIT */
/* Decides whose a path is. A local symbolic link may lead into a mount, but a domain's stays there. */
#ifndef MEMSC_DOMAIN_PATHS_H
#define MEMSC_DOMAIN_PATHS_H

#include "transport.h"
#include "walks.h"

struct path_place {
	int service; /* or NO_SERVICE */
	unsigned int epoch;
	int at; /* a directory of that service's mirror, or a local one */
	const char *path; /* may be null */
	char *scratch;
	/*
	 * 1 for the mount's directory, and 1 more for each name below it; 0 if unknown. It is counted
	 * from the program's own paths, so that a domain cannot lead a ".." out of the mount.
	 */
	unsigned int level;
	enum last_name last;
	bool is_link; /* the path is /proc's link to @at */
};

/* place_release() must follow, whatever this returns. */
long place_find(struct path_place *place, int at, const char *path, enum last_name last);
void place_release(struct path_place *place);

/* Whether the local kernel would take @path for something other than the client does. */
bool path_is_diverted(const char *path);

/* The level that @path leads to from @level, if it stays in the mount. */
unsigned int path_level(unsigned int level, const char *path);

/* readlink() for a place that @is_link. */
long place_read_link(const struct path_place *place, char *buffer, int size);

/* Stores the canonical path of a mirror's directory, or of AT_FDCWD, in PATH_MAX bytes. */
long path_of_directory(struct remote_call *call, int remote, char *path);

#endif
