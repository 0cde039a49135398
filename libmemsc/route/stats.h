/* SPDX-License-Identifier: MIT */
/* Counts of forwarded, deferred and trapped calls, as `memsc run --stats` prints them. */
#ifndef MEMSC_STATS_H
#define MEMSC_STATS_H

#include <stddef.h>

#include "arch.h"
#include "memsc_abi.h"

/* What became of a call. The values between the first two are bounces. */
enum memsc_outcome {
	MEMSC_FORWARDED = 0,
	MEMSC_TRAP_NOT_TRANSPARENT = MEMSC_BOUNCE_LIMIT,
	MEMSC_TRAP_UNCONFINED,
	MEMSC_TRAP_ALONE,
	MEMSC_TRAP_NO_MODULE,
	MEMSC_TRAP_NO_PERMISSION,
	MEMSC_TRAP_NO_RING,
	MEMSC_TRAP_SIGNAL,
	MEMSC_TRAP_SUSPENDED,
	MEMSC_TRAP_HANDLERS,
	MEMSC_TRAP_BATCHED,
	MEMSC_TRAP_LIGHT_LOAD,
	MEMSC_TRAP_DIRECT,
	MEMSC_TRAP_NO_CHANNEL,
	MEMSC_TRAP_NO_DEVICE,
	MEMSC_DEFERRED = 63,
	MEMSC_OUTCOMES = 64,
};

/* What the user has asked for, and a program has then made impossible. */
enum memsc_unmet {
	MEMSC_UNMET_PRELOAD,
	MEMSC_UNMET_GLIBC_THREADS,
	MEMSC_UNMET_SCHEDULER,
	MEMSC_UNMET_METHOD,
	MEMSC_UNMET_LIBRARY,
	MEMSC_UNMET_KINDS,
};

#define MEMSC_STATS_MAGIC 0x317473636d656dULL
/* Threads spread over the shards, so that they seldom share a cache line. */
#define MEMSC_STATS_SHARDS 16
/* Calls with lower numbers are also counted one by one. */
#define MEMSC_STATS_CALLS 512

/*
 * The variable holds the id of a System V shared memory segment with a struct memsc_stats. After a
 * space comes the number of seccomp filters that the segment's maker has.
 */
#define MEMSC_STATS_VARIABLE "MEMSC_STATS_SHM"

struct memsc_stats {
	__u64 magic;
	__u64 threads; /* that have counted so far */
	__u64 unmet; /* a bit for each enum memsc_unmet */
	__u64 reserved[5];
	__u64 counts[MEMSC_STATS_SHARDS][MEMSC_OUTCOMES];
	__u64 trapped[MEMSC_STATS_SHARDS][MEMSC_STATS_CALLS]; /* only the command reads these */
};

memsc_hidden __u64 memsc_stats_total(const struct memsc_stats *stats, unsigned int outcome);

#define MEMSC_ADVICE_LINES 2

/* What the user could do if no call was served. Returns the number of lines. */
memsc_hidden unsigned int memsc_stats_advise(const struct memsc_stats *stats,
					     const char *lines[MEMSC_ADVICE_LINES]);

#define MEMSC_STATS_TEXT_SIZE 4096

/*
 * Writes the report, whole lines with no terminator. @commonest names the calls that trapped most,
 * or is null. Returns the length.
 */
memsc_hidden size_t memsc_stats_format(const struct memsc_stats *stats, const char *commonest,
				       char text[MEMSC_STATS_TEXT_SIZE]);

/* What to try for MEMSC_TRAP_UNCONFINED. */
#define MEMSC_UNCONFINED_ADVICE "try --policy always, or --cpus with CPUs that isolcpus= names"

/* Why a call trapped, in a few words. */
memsc_hidden const char *memsc_outcome_text(unsigned int outcome);

memsc_hidden const char *memsc_unmet_text(enum memsc_unmet unmet);

#endif
