/* SPDX-License-Identifier: MIT */
/* Child processes that set themselves up, pause, do their work, and pause again, all in step. */
#ifndef MEMSC_BENCH_GROUP_H
#define MEMSC_BENCH_GROUP_H

#include "bench.h"

#define GROUP_STEPS 2

struct group {
	long count;
	pid_t *children;
	int step;
	int start[GROUP_STEPS][2], end[GROUP_STEPS][2];
};

/* Forks the children, and returns when each @child has reached its one group_pause(). */
void group_start(struct group *group, long count, void (*child)(struct group *group));
void group_pause(struct group *group);

/* Lets them go on, and waits until each @child has returned. They stay alive. */
void group_resume(struct group *group);
void group_await(struct group *group);

/* Lets them exit, and dies if one has failed. */
void group_finish(struct group *group);

#endif
