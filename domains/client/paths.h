/* SPDX-License-Identifier: MIT */
/* Decides whose a path is. Symbolic links are followed by the kernel that has them, and stay there. */
#ifndef MEMSC_DOMAIN_PATHS_H
#define MEMSC_DOMAIN_PATHS_H

#include "transport.h"

struct place {
	int service; /* or NO_SERVICE */
	unsigned int epoch;
	int at; /* a directory of that service's mirror, or a local one */
	const char *path; /* may be null */
	char *scratch;
};

/* place_release() must follow, whatever this returns. */
long place_find(struct place *place, int at, const char *path);
void place_release(struct place *place);

/* Stores the canonical path of a mirror's directory, or of AT_FDCWD, in PATH_MAX bytes. */
long path_of_directory(struct call *call, int remote, char *path);

#endif
