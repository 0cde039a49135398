// SPDX-License-Identifier: MIT
/* Jobs with deadlines, in a binary heap of slot numbers that starts at index 1. */
#include <sys/timerfd.h>

#include "state.h"

static struct memsc_job *at(struct memsc_fallback *pool, unsigned int index)
{
	return &pool->jobs[pool->timers[index]];
}

static void put(struct memsc_fallback *pool, struct memsc_job *job, unsigned int index)
{
	pool->timers[index] = job->slot;
	job->timer = index;
}

/* Fills the hole at @index with @job, moving the hole up or down to where the job belongs. */
static void settle(struct memsc_fallback *pool, struct memsc_job *job, unsigned int index)
{
	for (; index > 1 && at(pool, index / 2)->deadline > job->deadline; index /= 2)
		put(pool, at(pool, index / 2), index);
	for (unsigned int child; (child = 2 * index) <= pool->nr_timers; index = child) {
		if (child < pool->nr_timers &&
		    at(pool, child + 1)->deadline < at(pool, child)->deadline)
			child++;
		if (at(pool, child)->deadline >= job->deadline)
			break;
		put(pool, at(pool, child), index);
	}
	put(pool, job, index);
}

/* Has the epoll set report an event at @when, or sooner. */
void memsc_alarm_by(struct memsc_fallback *pool, __u64 when)
{
	const struct itimerspec setting = { .it_value = memsc_timespec(when) };

	if (pool->epoll < 0 || when >= pool->alarm)
		return;
	pool->alarm = when;
	memsc_trap(__NR_timerfd_settime, pool->timerfd, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* Does nothing for a job that needs no timer, or has one. */
void memsc_timer_add(struct memsc_fallback *pool, struct memsc_job *job)
{
	if (job->deadline == MEMSC_NEVER || job->timer)
		return;
	settle(pool, job, ++pool->nr_timers);
	memsc_alarm_by(pool, job->deadline);
}

void memsc_timer_remove(struct memsc_fallback *pool, struct memsc_job *job)
{
	struct memsc_job *last;

	if (!job->timer)
		return;
	last = at(pool, pool->nr_timers--);
	if (last != job)
		settle(pool, last, job->timer);
	job->timer = 0;
}

struct memsc_job *memsc_timer_first(struct memsc_fallback *pool)
{
	return pool->nr_timers ? at(pool, 1) : NULL;
}
