/* SPDX-License-Identifier: MIT */
/*
 * Memory that a running workload shares with the harness. The workload only counts; the harness
 * reads the counts twice, so start-up and shutdown stay out of the time.
 */
#ifndef MEMSC_BENCH_SCOREBOARD_H
#define MEMSC_BENCH_SCOREBOARD_H

#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* In the working directory. */
#define SCOREBOARD_FILE "scoreboard"
#define SCOREBOARD_LANES 100
#define SCOREBOARD_LATENCIES (1 << 20)

struct scoreboard {
	/* Operations so far. A lane has one writer at a time, and a cache line to itself. */
	struct {
		_Alignas(64) atomic_long done;
	} lanes[SCOREBOARD_LANES];
	atomic_long sampled;
	_Atomic int64_t latencies[SCOREBOARD_LATENCIES];
	/* Far from what is written often. */
	atomic_bool timing;
	atomic_bool over;
};

static inline struct scoreboard *scoreboard_open(void)
{
	int fd = open(SCOREBOARD_FILE, O_RDWR | O_CLOEXEC);
	struct scoreboard *board;

	if (fd < 0)
		err(1, "only memsc bench runs this: %s", SCOREBOARD_FILE);
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (board == MAP_FAILED)
		err(1, "cannot map %s", SCOREBOARD_FILE);
	close(fd);
	return board;
}

static inline long scoreboard_lane(struct scoreboard *board, long lane)
{
	return atomic_load_explicit(&board->lanes[lane].done, memory_order_relaxed);
}

static inline void scoreboard_count(struct scoreboard *board, long lane)
{
	atomic_store_explicit(&board->lanes[lane].done, scoreboard_lane(board, lane) + 1,
			      memory_order_relaxed);
}

static inline int64_t scoreboard_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/*
 * The clock can cost more than an operation, so only each @period-th @serial is timed. Give the
 * result to scoreboard_end().
 */
static inline int64_t scoreboard_begin(long serial, long period)
{
	return serial % period ? 0 : scoreboard_now();
}

static inline void scoreboard_end(struct scoreboard *board, int64_t began)
{
	int64_t latency;
	long slot;

	if (!began)
		return;
	latency = scoreboard_now() - began;
	if (!board->timing)
		return;
	slot = board->sampled++;
	if (slot < SCOREBOARD_LATENCIES)
		board->latencies[slot] = latency;
}

#endif
