// SPDX-License-Identifier: MIT
#include "group.h"

#include <stdlib.h>
#include <unistd.h>

/*
 * A step starts when the parent closes one pipe, and has ended when every child has closed another.
 * A child that dies closes them all, so nobody waits for it.
 */
static void wait_for_close(int fd)
{
	char byte;

	if (read(fd, &byte, 1) < 0)
		die_errno("cannot read a pipe");
}

void group_start(struct group *group, long count, void (*child)(struct group *group))
{
	*group = (struct group){ .count = count };
	group->children = allocated(calloc(count, sizeof(*group->children)));
	for (int step = 0; step < GROUP_STEPS; step++)
		if (pipe(group->start[step]) || pipe(group->end[step]))
			die_errno("cannot make a pipe");
	for (long i = 0; i < count; i++) {
		group->children[i] = bench_fork();
		if (group->children[i])
			continue;
		for (int step = 0; step < GROUP_STEPS; step++)
			close(group->start[step][1]);
		child(group);
		group_pause(group);
		_exit(0);
	}
	for (int step = 0; step < GROUP_STEPS; step++)
		close(group->end[step][1]);
	group_await(group);
}

void group_pause(struct group *group)
{
	close(group->end[group->step][1]);
	wait_for_close(group->start[group->step++][0]);
}

void group_resume(struct group *group)
{
	close(group->start[group->step++][1]);
}

void group_await(struct group *group)
{
	wait_for_close(group->end[group->step][0]);
}

void group_finish(struct group *group)
{
	group_resume(group);
	for (long i = 0; i < group->count; i++)
		bench_reap(group->children[i], "a child process");
	free(group->children);
}
