/* SPDX-License-Identifier: MIT */
/*
 * Follows a local path name by name, as the kernel will, to see whether it reaches the directory that
 * a mount hides. That costs a readlinkat() for each name, and takes no descriptor but in /proc.
 */
#ifndef MEMSC_DOMAIN_WALKS_H
#define MEMSC_DOMAIN_WALKS_H

#include "services.h"

/* What a call does if its path's last name is a symbolic link. */
enum last_name {
	LAST_FOLLOWED,
	LAST_READ, /* follows it only if a slash comes after it */
	LAST_CHANGED, /* makes, moves or removes the name, and never follows it */
};

struct local_walk {
	int service; /* whose mount it has reached, or NO_SERVICE */
	/* Empty, or the canonical path of a link in /proc to a stand-in or to a mount's directory. */
	char link[PATH_MAX];
	bool follows; /* the call would follow that link */
	const char *rest; /* of the path, after either */
	char path[PATH_MAX], text[PATH_MAX];
};

/* For the call's path with that @index, 0 or 1. */
enum last_name walk_last_name(long nr, const long args[6], int index);

/* Returns 0 or -errno. It leaves a path that leads nowhere for the kernel to refuse. */
long walk_path(struct local_walk *walk, int at, const char *path, enum last_name last);

#endif
