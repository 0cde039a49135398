// SPDX-License-Identifier: MIT
#include "count.h"

#include <linux/mman.h>
#include <linux/shm.h>

#include "config.h"
#include "gate.h"
#include "status.h"

struct memsc_stats *memsc_counts;
unsigned int memsc_unconfined_reason = MEMSC_TRAP_UNCONFINED;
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
	if (memsc_filters_verdict(MEMSC_FOR_DETACHING) == MEMSC_ALLOWED)
		memsc_trap(__NR_shmdt, address);
	return 0;
}

/*
 * Any descendant of `memsc run --stats` comes here, also one that has been put in a sandbox. Where
 * the module cannot be asked, only the @tested_filters under which the command itself has attached
 * the segment are safe. Filters are never removed, so their number identifies them.
 */
static bool may_attach(long tested_filters)
{
	if (memsc_gate_verdict(MEMSC_FOR_SHARED_COUNTS) == MEMSC_REFUSED)
		return false;
	return memsc_filters_known() ||
	       (tested_filters > 0 && memsc_status_read().filters == tested_filters);
}

void memsc_count_init(const char *segment)
{
	counts_are_shared = segment;
	if (segment) {
		long id = memsc_scan_number(&segment, __INT_MAX__);

		if (may_attach(memsc_parse_number(segment, __INT_MAX__)))
			memsc_counts = attach(id);
	} else if (memsc_config.stats &&
		   memsc_gate_verdict(MEMSC_FOR_OWN_COUNTS) != MEMSC_REFUSED) {
		memsc_counts = map_private();
	}
}

void memsc_count_report(void)
{
	/* Too large for a small thread's stack. */
	static char text[MEMSC_STATS_TEXT_SIZE] memsc_seldom_used;
	static bool busy;
	struct memsc_stats *stats = memsc_counts;

	if (!stats || counts_are_shared ||
	    memsc_filters_verdict(MEMSC_FOR_REPORT) == MEMSC_REFUSED ||
	    __atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
		return;
	memsc_trap(__NR_write, 2, text, memsc_stats_format(stats, 0, text));
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
			__atomic_store_n(&stats->counts[shard][outcome], 0, __ATOMIC_RELAXED);
	__atomic_clear(&busy, __ATOMIC_RELEASE);
}
