/* SPDX-License-Identifier: MIT */
/* Jobs that wait without a thread: parked on a file, or with a timer. All needs the ring's lock. */
#ifndef MEMSC_FALLBACK_EVENTS_H
#define MEMSC_FALLBACK_EVENTS_H

#include <limits.h>
#include <sys/epoll.h>

#include "job.h"

#define FILES_PER_CHUNK 65536
#define EVENT_BATCH 256

struct event_batch {
	int epoll;
	long count;
	struct epoll_event found[EVENT_BATCH];
};

struct fallback_events {
	struct memsc_list ready; /* jobs that can go on */
	int epoll, timerfd, wakeup; /* all or none are open; the last wakes the monitor */
	/*
	 * An epoll set around @epoll that only the owner polls, or -1. A signalfd is ready only for
	 * the thread that has the signal, and any other that polls a set discards the event.
	 */
	int owner_epoll;
	int program_epoll; /* the ring's set around that, or -1 */
	bool has_signalfds;
	struct memsc_timer *timers;
	__u64 alarm; /* what @timerfd is set to */
	unsigned int nr_chunks; /* beyond which @chunks has none */
	struct parked_file *chunks[INT_MAX / FILES_PER_CHUNK + 1]; /* by descriptor */
};

/* Zeros that take memory only where they are written, and are not a forked child's. Or NULL. */
memsc_hidden void *memsc_map_sparse(size_t size);

/* Opens the descriptors if need be. Returns 0 or -errno. */
memsc_hidden int memsc_events_open(struct fallback_events *events);
/* No job may be parked. */
memsc_hidden void memsc_events_close(struct fallback_events *events);
/* Adds @fd to the owner's set, which it makes if need be. Returns 0 or -errno. */
memsc_hidden int memsc_events_show_owner(struct fallback_events *events, int fd);
/* Adds the owner's set, now or when it is made, to @epoll, unless that is -1. */
memsc_hidden void memsc_events_show_program(struct fallback_events *events, int epoll);

/* After ATTEMPT_PARKS. False if the job must be attempted again. This may make others ready. */
memsc_hidden bool memsc_events_park(struct fallback_events *events, struct fallback_job *job);
/* Stops watching a file for shots. */
memsc_hidden void memsc_events_leave_file(struct fallback_events *events, int fd);
/* Makes a job ready for each file that is. An event may be stale: the job attempts its call again. */
memsc_hidden void memsc_events_poll(struct fallback_events *events, int epoll);
/* The two halves of that. The first needs no lock, and may wait for an event. */
memsc_hidden void memsc_events_fetch(struct event_batch *batch, int epoll, bool sleeps);
memsc_hidden void memsc_events_deliver(struct fallback_events *events,
				       const struct event_batch *batch);

/* Has the epoll set report an event at @when, or sooner. */
memsc_hidden void memsc_events_alarm_by(struct fallback_events *events, __u64 when);
/* Replaces the job's timer. With MEMSC_NEVER it has none. */
memsc_hidden void memsc_events_set_timer(struct fallback_events *events, struct fallback_job *job,
					 __u64 when);
/*
 * A job that is past its deadline at @now, or has been stopped and whose timer has expired. This may
 * make others ready.
 */
memsc_hidden struct fallback_job *memsc_events_overdue(struct fallback_events *events, __u64 now);

#endif
