// SPDX-License-Identifier: MIT
#include "count.h"

#include <linux/mman.h>
#include <linux/shm.h>

#include "config.h"
#include "filter.h"

struct memsc_stats *memsc_counts;
static bool counts_are_shared;

static struct memsc_stats *map_private(void)
{
	long address = memsc_trap(__NR_mmap, 0, sizeof(struct memsc_stats), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memsc_failed(address))
		return 0;
	memsc_trap(__NR_madvise, address, sizeof(struct memsc_stats), MADV_WIPEONFORK);
	return (struct memsc_stats *)address;
}

/*
 * A daemon may start programs long after the reader has gone, so an id that is
 * unused or has passed to another segment is no error.
 */
static struct memsc_stats *attach(long id)
{
	long address = memsc_trap(__NR_shmat, id, 0, 0);
	struct memsc_stats *stats = (struct memsc_stats *)address;
	struct shmid64_ds segment = { 0 };

	if (memsc_failed(address))
		return 0;
	memsc_trap(__NR_shmctl, id, IPC_STAT, &segment);
	if (segment.shm_segsz == sizeof(*stats) && stats->magic == MEMSC_STATS_MAGIC)
		return stats;
	if (!memsc_filters_refuse(__NR_shmdt))
		memsc_trap(__NR_shmdt, address);
	return 0;
}

void memsc_count_init(const char *segment)
{
	counts_are_shared = segment;
	if (counts_are_shared && !memsc_filters_refuse(__NR_shmat) &&
	    !memsc_filters_refuse(__NR_shmctl))
		memsc_counts = attach(memsc_parse_number(segment, __INT_MAX__));
	else if (memsc_config.stats && !counts_are_shared && !memsc_filters_refuse(__NR_mmap) &&
		 !memsc_filters_refuse(__NR_madvise))
		memsc_counts = map_private();
}

void memsc_count_report(void)
{
	/* Too large for a small thread's stack. */
	static char text[MEMSC_STATS_TEXT_SIZE] memsc_seldom_used;
	static bool busy;
	struct memsc_stats *stats = memsc_counts;

	if (!stats || counts_are_shared || memsc_filters_refuse(__NR_write) ||
	    __atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
		return;
	memsc_trap(__NR_write, 2, text, memsc_stats_format(stats, text));
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
			__atomic_store_n(&stats->counts[shard][outcome], 0, __ATOMIC_RELAXED);
	__atomic_clear(&busy, __ATOMIC_RELEASE);
}
