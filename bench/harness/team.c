// SPDX-License-Identifier: MIT
#include "team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "placement.h"

static struct {
	void (*work)(long item);
	long items;
	atomic_long runs; /* that have been started */
	atomic_int busy; /* threads, apart from the caller */
	atomic_long next_item;
} team;

static void take_items(void)
{
	for (long item; (item = team.next_item++) < team.items;)
		team.work(item);
}

static void *serve(void *cpu)
{
	bench_pin(*(int *)cpu);
	for (long runs = 0;; runs++) {
		team.busy--;
		while (team.runs == runs)
			;
		take_items();
	}
	return NULL;
}

void team_start(void)
{
	team.busy = placement.dedicated_count;
	for (int i = 0; i < placement.dedicated_count; i++) {
		pthread_t thread;
		int error = pthread_create(&thread, NULL, serve, &placement.dedicated[i]);

		if (error)
			die("cannot start a thread: %s", strerror(error));
	}
	/* They start on this thread's core. */
	while (team.busy)
		sched_yield();
}

void team_run(long items, void (*work)(long item))
{
	team.work = work;
	team.items = items;
	team.next_item = 0;
	team.busy = placement.dedicated_count;
	team.runs++;
	take_items();
	while (team.busy)
		;
}

void team_time_batches(struct trial *trial, long batch, void (*work)(long item))
{
	long count;

	team_start();
	while ((count = trial_next(trial, batch)))
		team_run(count / batch, work);
}
