/* SPDX-License-Identifier: MIT */
/*
 * A reaper is a child that runs a command, adopts its orphans, and ends them all. So a daemon stays
 * in the reaper's tree, and nothing outlives this process, even if that is killed.
 */
#ifndef MEMSC_TOOLS_REAPER_H
#define MEMSC_TOOLS_REAPER_H

#include "child.h"

struct reaper {
	pid_t pid; /* 0 once it has been waited for */
	int log;
	struct ending *shared; /* the command's, as the reaper has seen it */
};

/*
 * The caller has called child_block_signals(), which gave @mask. The reaper ends with the command;
 * but with @may_detach, a command that succeeds leaves it waiting for the orphans. At the end, the
 * tree gets SIGTERM, and SIGKILL after @grace seconds.
 */
struct reaper reaper_start(const struct child *child, const sigset_t *mask, bool may_detach,
			   int grace);

/* Does not wait. */
bool reaper_has_ended(struct reaper *reaper);

/* Ends the tree, waits for that, and returns the command's ending with @most bytes of its output. */
struct ending reaper_finish(struct reaper *reaper, size_t most);

#endif
