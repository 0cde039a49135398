/* SPDX-License-Identifier: MIT */
/* A process and its descendants, as /proc shows them at one moment. */
#ifndef MEMSC_TOOLS_TREE_H
#define MEMSC_TOOLS_TREE_H

#include <stddef.h>
#include <sys/types.h>

struct tree_member {
	pid_t pid, parent;
	double reaped_cpu; /* the seconds of the children that it has waited for */
};

struct tree {
	struct tree_member
		*members; /* the root first, and parents before children; from malloc() */
	size_t count; /* 0 if there is no such process */
};

/* A PID as the user has given it. Refuses the id of a further thread, as `top -H` shows them. */
pid_t parse_process(const char *text);

/* The calling process is left out, unless it is @root. */
struct tree tree_of(pid_t root);

/* The CPU seconds of all of a process's threads so far, or 0 if it is gone. */
double process_cpu(pid_t pid);

/* The same for the whole tree, with the children that it has waited for. */
double tree_cpu(const struct tree *tree);

#endif
