/* SPDX-License-Identifier: MIT */
#ifndef WALK_H
#define WALK_H

#include <memsc.h>
#include <sys/stat.h>

#define WALK_DEPTH 128
#define WALK_PATH 4096

enum {
	WALK_DONE,
	WALK_FULL,
	WALK_TROUBLE
};

/* A directory that is being read. */
struct walk_level {
	long fd;
	long path_size; /* of its own path, with a slash */
	long at, end; /* in its listing */
};

struct walk {
	long depth; /* levels in use */
	long error; /* after WALK_TROUBLE, the -errno for @path */
	long used; /* bytes of @found */
	struct stat status;
	struct walk_level levels[WALK_DEPTH];
	_Alignas(8) char listings[WALK_DEPTH][4096];
	char path[WALK_PATH + 256];
	char found[65536]; /* paths, each ended by a zero */
};

/*
 * walk(least) continues the walk that the area describes, and collects the regular files of at
 * least @least bytes. After WALK_FULL or WALK_TROUBLE, empty @found and run it again.
 */
extern const struct memsc_program walk_program;

#endif
